"""The arrays that the snapshot mode works in, and the few moves on them that recur."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NO_CELLS: Cells = np.zeros(0, np.int64)

# Below this many, a binary search for each is quicker than building a hash table.
_FEW = 1000


def packed(values: Sequence[Any], code: str) -> bytes:
    """`struct` reads Python's numbers about twice as fast as NumPy does."""
    return struct.Struct(f"{len(values)}{code}").pack(*values)


def locate(wanted: Cells, ids: Cells) -> tuple[Cells, Flags]:
    """For each of `wanted`, where it is or would be in the sorted `ids`, and whether it is there."""
    if not len(ids):
        return np.zeros(len(wanted), np.int64), np.zeros(len(wanted), np.bool_)
    if len(wanted) < max(_FEW, len(ids) // 4):
        rows = ids.searchsorted(wanted)
        return rows, ids.take(rows, mode="clip") == wanted
    mask = (2 << len(ids).bit_length()) - 1
    by_low_bits = np.zeros(mask + 1, np.int64)
    by_low_bits[ids & mask] = np.arange(len(ids))
    rows = by_low_bits.take(wanted & mask)
    found = ids.take(rows) == wanted
    missed = (~found).nonzero()[0]
    rows[missed] = searched = ids.searchsorted(again := wanted.take(missed))
    found[missed] = ids.take(searched, mode="clip") == again
    return rows, found


def spread(counts: Cells) -> tuple[Cells, Cells]:
    """For runs of these lengths laid end to end: each item's run, and its place in that run."""
    runs = np.arange(len(counts)).repeat(counts)
    return runs, np.arange(len(runs)) - (counts.cumsum() - counts).take(runs)


def distinct(numbers: Cells) -> Cells:
    """Sorted. `np.unique` is several times slower."""
    ordered = np.sort(numbers)
    return ordered.compress(opens_run(ordered))


def opens_run(numbers: Cells) -> Flags:
    """Which differ from the one before them."""
    opens = np.ones(len(numbers), np.bool_)
    np.not_equal(numbers[1:], numbers[:-1], out=opens[1:])
    return opens
