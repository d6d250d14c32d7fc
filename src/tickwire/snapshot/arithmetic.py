"""Arithmetic coding by lengths, which NumPy encodes with no loop over the symbols.

Each symbol narrows an interval to its own slot in it. A range coder multiplies the interval's width by the
symbol's probability, so each step waits for the last. Here the width is looked up from the length of the code so
far, in fractions of a bit, and one `cumsum` gives that for every symbol. Only whole numbers are used, so every
machine agrees.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain, repeat

import numpy as np

from tickwire.base.errors import ProtocolError
from tickwire.snapshot.columns import Cells

# An interval has 2**SLOT_BITS places, at which slots start.
SLOT_BITS = 26
# Lengths are in steps of 2**-10 of a bit. Rounding up wastes half a step for each symbol.
_STEP_BITS = 10
STEPS_PER_BIT = 1 << _STEP_BITS
_STEPS_PER_BYTE = 8 * STEPS_PER_BIT
_MANTISSA_BITS = 23
# The interval before any symbol is all that this many bytes can hold.
_WINDOW_BYTES = 7

# Where each symbol's slot starts, then where the last ends; and each symbol's length.
Slots = tuple[list[int], list[int]]


def _mantissas() -> Cells:
    """2 ** (_MANTISSA_BITS - step / STEPS_PER_BIT) for the steps of one bit, rounded down."""
    ratio = 1 << 63
    for _ in range(_STEP_BITS):
        ratio = math.isqrt(ratio << 64)
    powers = [1 << 64]
    while len(powers) < STEPS_PER_BIT:
        powers.append(powers[-1] * ratio >> 64)
    return np.array([power >> (64 - _MANTISSA_BITS) for power in powers], np.int64)


_MANTISSAS = _mantissas()
# The width of one place, for each step of a byte. Python divides fastest by numbers of up to 30 bits.
_WIDTHS = np.concatenate([_MANTISSAS << shift for shift in range(7, -1, -1)])
_WIDTH_LIST: list[int] = _WIDTHS.tolist()
# The places that each length needs, longest first. The 4 covers the rounding of the mantissas.
_NEEDED_PLACES = np.concatenate(
    [((_MANTISSAS + 4) << SLOT_BITS >> (_MANTISSA_BITS + bits)) + 1 for bits in range(SLOT_BITS + 1)]
)[::-1].copy()


def slots_for(weights: Cells) -> tuple[Cells, Cells]:
    """The start and the length of each symbol. Every symbol gets a slot, however small its weight."""
    places = 1 + weights * ((1 << SLOT_BITS) - len(weights)) // weights.sum()
    return places.cumsum() - places, len(_NEEDED_PLACES) - _NEEDED_PLACES.searchsorted(places, "right")


def encode(starts: Cells, lengths: Cells) -> bytes:
    """The shortest bytes that, followed by zeros, lie in the last interval."""
    ends = lengths.cumsum()
    before = ends - lengths
    size_bytes, last_step = divmod(int(ends[-1]) if len(ends) else 0, _STEPS_PER_BYTE)
    # What is added at one byte lies within one interval, so it fits a word. Python's ints do the carrying.
    sums = np.zeros((size_bytes // 8 + 1) * 8, np.int64)
    np.add.at(sums, before >> (_STEP_BITS + 3), starts * _WIDTHS.take(before & (_STEPS_PER_BYTE - 1)))
    lowest = 0
    for words in np.ascontiguousarray(sums.reshape(-1, 8).T, ">i8"):
        lowest = (lowest << 8) + int.from_bytes(words.tobytes())
    lowest >>= 8 * (len(sums) - 1 - size_bytes)
    end = lowest + (_WIDTH_LIST[last_step] << SLOT_BITS)
    for spare_bits in range(8 * _WINDOW_BYTES, -1, -8):
        point = -(-lowest >> spare_bits) << spare_bits
        if point < end:
            break
    return point.to_bytes(size_bytes + _WINDOW_BYTES).rstrip(b"\0")


class Decoder:
    """Raises ProtocolError for bytes that lie in no slot."""

    def __init__(self, data: bytes) -> None:
        self._offset = int.from_bytes(data[:_WINDOW_BYTES].ljust(_WINDOW_BYTES, b"\0"))
        self._next_byte = chain(data[_WINDOW_BYTES:], repeat(0)).__next__
        self._step = 0

    def symbols(self, tables: Iterable[Slots]) -> list[int]:
        """One symbol under each table."""
        offset, step, next_byte, found = self._offset, self._step, self._next_byte, []
        try:
            for starts, lengths in tables:
                width = _WIDTH_LIST[step]
                symbol = bisect_right(starts, offset // width) - 1
                found.append(symbol)
                offset -= starts[symbol] * width
                step += lengths[symbol]
                while step >= _STEPS_PER_BYTE:
                    offset = offset << 8 | next_byte()
                    step -= _STEPS_PER_BYTE
        except IndexError:
            raise ProtocolError("the frame is not valid under its model") from None
        self._offset, self._step = offset, step
        return found

    def raw(self, bit_counts: list[int]) -> list[int]:
        """A number of each size, whose values all have equal slots."""
        offset, step, next_byte, found = self._offset, self._step, self._next_byte, []
        if offset >= _WIDTH_LIST[step] << SLOT_BITS:
            raise ProtocolError("the frame is not valid under its model")
        for bit_count in bit_counts:
            number, offset = divmod(offset, _WIDTH_LIST[step] << (SLOT_BITS - bit_count))
            found.append(number)
            step += bit_count * STEPS_PER_BIT
            while step >= _STEPS_PER_BYTE:
                offset = offset << 8 | next_byte()
                step -= _STEPS_PER_BYTE
        self._offset, self._step = offset, step
        return found
