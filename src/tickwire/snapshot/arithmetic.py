"""Arithmetic coding by lengths, which NumPy encodes with no loop over the symbols.

Each symbol narrows an interval to its own slot in it. A range coder multiplies the interval's width by the
symbol's probability, so each step waits for the last. Here the width is looked up from the length of the code so
far, in fractions of a bit, and one `cumsum` gives that for every symbol. Only whole numbers are used, so every
machine agrees.

No symbol waits for the one before it, so one pass serves all clients' frames. The decoder is a loop in Python, since a
client reads only its own frame. Other coders were not chosen:

- A compiled one, such as constriction: It has no wheel for several platforms, and takes a call for each frame and
  context.
- A range coder or rANS in Python: Each symbol needs the state that the last one left, so the server would loop over
  every client's symbols.
- Huffman or Exp-Golomb codes: They encode as quickly, but spend a whole bit on a symbol that is nearly certain, as
  most are.
"""

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain, repeat

import numpy as np

from tickwire.base.errors import ProtocolError
from tickwire.snapshot.arrays import Cells

# An interval has 2**SLOT_BITS places, at which slots start.
SLOT_BITS = 26
# Lengths are in steps of 2**-10 of a bit. Rounding up wastes half a step for each symbol.
_STEP_BITS = 10
STEPS_PER_BIT = 1 << _STEP_BITS
_STEPS_PER_BYTE = 8 * STEPS_PER_BIT
_MANTISSA_BITS = 23
# The interval before any symbol is all that this many bytes can hold.
_WINDOW_BYTES = 7

# Where each symbol's slot starts, then where the last ends; each symbol's length; and a guide to the slots.
Slots = tuple[list[int], list[int], "array[int]"]
# The guide has the first symbol of each stretch of 2**_GUIDE_BITS places, which mostly spares a search.
_GUIDE_BITS = SLOT_BITS - 8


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


def listed_slots(weights: Cells) -> Slots:
    starts, lengths = slots_for(weights)
    guide = starts.searchsorted(np.arange(0, 1 << SLOT_BITS, 1 << _GUIDE_BITS), "right") - 1
    return [*starts.tolist(), 1 << SLOT_BITS], lengths.tolist(), array("H", guide.tolist())


def encode(starts: Cells, lengths: Cells, ends: Cells) -> list[bytes]:
    """A code for each run of symbols up to one of `ends`, none of them empty.

    Each is the shortest bytes that, followed by zeros, lie in its last interval.
    """
    after = lengths.cumsum()
    run_ends = after.take(ends - 1)
    totals = np.diff(run_ends, prepend=0)
    # The codes lie one behind the other in a single number, each with room for its last interval.
    rooms_bytes = totals // _STEPS_PER_BYTE + _WINDOW_BYTES
    ends_bytes = rooms_bytes.cumsum()
    origins = (ends_bytes - rooms_bytes) * _STEPS_PER_BYTE - (run_ends - totals)
    before = after - lengths + origins.repeat(np.diff(ends, prepend=0))
    # What is added at one byte lies within one interval, so it fits a word. Python's ints do the carrying.
    sums = np.zeros((int(ends_bytes[-1]) // 8 + 1) * 8, np.int64)
    np.add.at(sums, before >> (_STEP_BITS + 3), starts * _WIDTHS.take(before & (_STEPS_PER_BYTE - 1)))
    number = 0
    for words in np.ascontiguousarray(sums.reshape(-1, 8).T, ">i8"):
        number = (number << 8) + int.from_bytes(words.tobytes())
    data, codes = number.to_bytes(len(sums) - 1 + _WINDOW_BYTES), []
    widths = _WIDTHS.take(totals & (_STEPS_PER_BYTE - 1)) << SLOT_BITS
    for end_bytes, size_bytes, width in zip(
        ends_bytes.tolist(), rooms_bytes.tolist(), widths.tolist(), strict=True
    ):
        highest = int.from_bytes(data[end_bytes - size_bytes : end_bytes]) + width - 1
        spare_bits = 8 * _WINDOW_BYTES
        while highest & (1 << spare_bits) - 1 >= width:
            spare_bits -= 8
        codes.append((highest >> spare_bits << spare_bits).to_bytes(size_bytes).rstrip(b"\0"))
    return codes


class Decoder:
    """Raises ProtocolError for bytes that lie in no slot."""

    def __init__(self, data: bytes) -> None:
        self._offset = int.from_bytes(data[:_WINDOW_BYTES].ljust(_WINDOW_BYTES, b"\0"))
        self._next_byte = chain(data[_WINDOW_BYTES:], repeat(0)).__next__
        self._step = 0

    def symbols(self, tables: Iterable[Slots], found: list[int]) -> list[int]:
        """Adds one symbol under each table to `found`, before it asks for the next table."""
        offset, step, next_byte = self._offset, self._step, self._next_byte
        try:
            for starts, lengths, guide in tables:
                width = _WIDTH_LIST[step]
                place = offset // width
                symbol = guide[place >> _GUIDE_BITS]
                if place >= starts[symbol + 1]:
                    symbol = bisect_right(starts, place, symbol) - 1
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

    def raw(self, bit_counts: Iterable[int]) -> list[int]:
        """A number of each size, whose values all have equal slots. A long one comes in pieces, lowest first."""
        offset, step, next_byte, found = self._offset, self._step, self._next_byte, []
        if offset >= _WIDTH_LIST[step] << SLOT_BITS:
            raise ProtocolError("the frame is not valid under its model")
        for bit_count in bit_counts:
            if not bit_count:
                found.append(0)
                continue
            number = shift = 0
            while shift < bit_count:
                piece_bits = bit_count - shift if bit_count - shift < SLOT_BITS else SLOT_BITS
                piece, offset = divmod(offset, _WIDTH_LIST[step] << (SLOT_BITS - piece_bits))
                number, shift = number | piece << shift, shift + piece_bits
                step += piece_bits * STEPS_PER_BIT
                while step >= _STEPS_PER_BYTE:
                    offset = offset << 8 | next_byte()
                    step -= _STEPS_PER_BYTE
            found.append(number)
        self._offset, self._step = offset, step
        return found
