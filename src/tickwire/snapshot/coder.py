"""Writes the symbols and numbers of many frames at once, each under its own model, and reads those of one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tickwire.snapshot.arithmetic import SLOT_BITS, STEPS_PER_BIT, Decoder, Slots, encode
from tickwire.snapshot.arrays import Cells, spread
from tickwire.snapshot.models import SYMBOL_BITS, Model
from tickwire.snapshot.symbols import RAW_BITS_OF_SYMBOL, from_symbols, magnitudes, to_symbols

# More calls than a frame takes. With the number of frames it must fit 15 bits, which NumPy sorts by radix.
_MAX_PARTS = 16

_RAW_BITS: list[int] = RAW_BITS_OF_SYMBOL.tolist()
_SYMBOL_MASK = (1 << SYMBOL_BITS) - 1


class Writer:
    """`owners` says which frame each value is for. Within a frame they are read back in the order written."""

    def __init__(self, frame_count: int) -> None:
        self._frame_count = frame_count
        self._places: list[Cells] = []
        # A context and a symbol. Raw bits need no model, and stand here as their slot, negated.
        self._codes: list[Cells] = []

    def symbols(self, owners: Cells, contexts: Cells, symbols: Cells) -> None:
        self._put(owners, contexts << SYMBOL_BITS | symbols)

    def numbers(self, owners: Cells, contexts: Cells, values: Cells, guesses: Cells | None = None) -> None:
        """Each value goes as its distance from the nearest guess in its column of `guesses`, or from zero."""
        symbols, raw = to_symbols(*((0, values) if guesses is None else _nearest(values - guesses)))
        self.symbols(owners, contexts, symbols)
        bit_counts = RAW_BITS_OF_SYMBOL.take(symbols)
        which = bit_counts.nonzero()[0]
        if not len(which):
            return
        raw, bit_counts = raw.take(which), bit_counts.take(which)
        if bit_counts.max() > SLOT_BITS:
            # They go in pieces no finer than the coder's slots, lowest first.
            numbers, pieces = spread((bit_counts + SLOT_BITS - 1) // SLOT_BITS)
            bit_counts = np.minimum(bit_counts.take(numbers) - pieces * SLOT_BITS, SLOT_BITS)
            raw, which = raw.take(numbers) >> pieces * SLOT_BITS & (1 << bit_counts) - 1, which.take(numbers)
        self._put(
            owners.take(which), -(bit_counts * (STEPS_PER_BIT << SLOT_BITS) | raw << SLOT_BITS - bit_counts)
        )

    def finish(self, models: Sequence[Model], context_count: int) -> list[tuple[bytes, Cells]]:
        """Each frame's bytes, and its codes, of which those above zero are there to learn from."""
        places = np.concatenate(self._places, dtype=np.int16, casting="unsafe")
        order = places.argsort(kind="stable")
        codes = np.concatenate(self._codes).take(order)
        ends = places.take(order).searchsorted(np.arange(1, self._frame_count + 1) * _MAX_PARTS - 1, "right")
        spans = list(map(slice, [0, *ends.tolist()], ends.tolist()))
        contexts, symbols, slots = codes >> SYMBOL_BITS, codes & _SYMBOL_MASK, np.empty_like(codes)
        for model, span in zip(models, spans, strict=False):
            slots[span] = model.codebook(context_count).look_up(contexts[span], symbols[span])
        slots = np.where(codes < 0, -codes, slots)
        frames = encode(slots & (1 << SLOT_BITS) - 1, slots >> SLOT_BITS, ends)
        return [(data, codes[span]) for data, span in zip(frames, spans, strict=False)]

    def _put(self, owners: Cells, codes: Cells) -> None:
        self._places.append(owners * _MAX_PARTS + len(self._places))
        self._codes.append(codes)


class Reader:
    """Raises ProtocolError for bytes that no Writer gives under this model."""

    def __init__(self, model: Model, data: bytes) -> None:
        self._model = model
        self._decoder = Decoder(data)

    def symbols(self, contexts: list[int]) -> Cells:
        return np.array(self._decoder.symbols(map(self._model.__getitem__, contexts), []), np.int64)

    def chained_symbols(self, contexts: list[int], shifts: list[Any]) -> Cells:
        """Where there is a list in `shifts`, its entry for the symbol before is added to the context."""
        found: list[int] = []

        def tables() -> Iterator[Slots]:
            for context, shift in zip(contexts, shifts, strict=True):
                yield self._model[context + shift[found[-1]] if shift else context]

        return np.array(self._decoder.symbols(tables(), found), np.int64)

    def numbers(self, contexts: list[int], guesses: Cells | None = None) -> Cells:
        found = self._decoder.symbols(map(self._model.__getitem__, contexts), [])
        symbols, raw = np.array((found, self._decoder.raw(map(_RAW_BITS.__getitem__, found))), np.int64)
        nearest, distances = from_symbols(symbols, raw)
        if guesses is not None:
            distances += guesses.take(nearest * len(found) + np.arange(len(found)))
        return distances


def _nearest(distances: Cells) -> tuple[Cells, Cells]:
    """For each column of three, the first row that is nearest to zero, and what it holds. `argmin` is slower."""
    first, second, third = magnitudes(distances)
    rows = np.maximum(second < first, (third < np.minimum(first, second)) * 2)
    return rows, distances.take(rows * len(rows) + np.arange(len(rows)))
