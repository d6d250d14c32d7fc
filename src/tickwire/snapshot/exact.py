"""Floats with no precision, as cells that keep every bit and still have short differences."""

import numpy as np

from tickwire.snapshot.arrays import Cells, Flags, Floats

_WHOLE_LIMIT = 1 << 31
_SINGLES_START = 1 << 33


def swap_exact(bits: Cells) -> Cells:
    """Turns the bits of floats into cells, and cells back into bits: it is its own inverse.

    Whole numbers trade places with the small integers, and floats that fit 32 bits with a range of that
    size, so that both have short differences. What they displace (denormals and some NaNs) stays exact.
    """
    values = bits.view(np.float64)
    with np.errstate(all="ignore"):
        singles = values.astype(np.float32)
        swapped = np.where(singles == values, singles.view(np.uint32).astype(np.int64) + _SINGLES_START, bits)
        swapped = np.where(_is_whole(values), values.astype(np.int64), swapped)
        stood_for = bits.astype(np.uint32).view(np.float32).astype(np.float64)
        was_single = (bits >> 32 == _SINGLES_START >> 32) & ~np.isnan(stood_for) & ~_is_whole(stood_for)
    swapped = np.where(was_single, stood_for.view(np.int64), swapped)
    was_whole = (bits > -_WHOLE_LIMIT) & (bits < _WHOLE_LIMIT)
    return np.where(was_whole, bits.astype(np.float64).view(np.int64), swapped)


def _is_whole(values: Floats) -> Flags:
    is_minus_zero = (values == 0) & np.signbit(values)
    whole: Flags = (np.abs(values) < _WHOLE_LIMIT) & (np.rint(values) == values) & ~is_minus_zero
    return whole
