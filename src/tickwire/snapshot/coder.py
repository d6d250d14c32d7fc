"""Writes and reads the symbols and numbers of one frame under a model."""

import numpy as np

from tickwire.snapshot.arithmetic import SLOT_BITS, STEPS_PER_BIT, Decoder, encode
from tickwire.snapshot.columns import Cells
from tickwire.snapshot.models import Model
from tickwire.snapshot.symbols import RAW_BITS_OF_SYMBOL, from_symbols, magnitudes, to_symbols

# Raw bits go through the coder in pieces no finer than its slots.
_SHIFTS = np.arange(0, 64, SLOT_BITS, dtype=np.int64)
_NOTHING, _ZERO = np.zeros(0, np.int64), np.zeros(1, np.int64)


class Writer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._contexts = [_NOTHING]
        self._symbols = [_NOTHING]
        self._starts = [_NOTHING]
        self._lengths = [_NOTHING]

    def symbols(self, contexts: Cells, symbols: Cells) -> None:
        """Tables are read back a row at a time."""
        self._contexts.append(contexts.ravel())
        self._symbols.append(symbols.ravel())
        self._put(*self._model.codebook.look_up(self._contexts[-1], self._symbols[-1]))

    def numbers(self, contexts: Cells, values: Cells, guesses: Cells | None = None) -> None:
        """Each value goes as its distance from the nearest guess in its column of `guesses`, or from zero."""
        if guesses is None:
            nearest, distances = np.zeros_like(values), values
        else:
            nearest, distances = _nearest(values - guesses)
        symbols, raw = to_symbols(nearest, distances)
        self.symbols(contexts, symbols)
        owners, shifts, bit_counts = _pieces(symbols)
        if len(owners):
            starts = (raw[owners] >> shifts & ((1 << bit_counts) - 1)) << (SLOT_BITS - bit_counts)
            self._put(starts, bit_counts * STEPS_PER_BIT)

    def count(self, context: Cells, count: int) -> None:
        """One number that is mostly zero, which is symbol 0 and needs no arithmetic."""
        if count:
            self.numbers(context, np.array([count], np.int64))
        else:
            self.symbols(context, _ZERO)

    def written(self) -> tuple[Cells, Cells]:
        """Every context and symbol so far, to learn from."""
        return np.concatenate(self._contexts), np.concatenate(self._symbols)

    def finish(self) -> bytes:
        return encode(np.concatenate(self._starts), np.concatenate(self._lengths))

    def _put(self, starts: Cells, lengths: Cells) -> None:
        self._starts.append(starts)
        self._lengths.append(lengths)


class Reader:
    """Raises ProtocolError for bytes that no Writer gives under this model."""

    def __init__(self, model: Model, data: bytes) -> None:
        self._model = model
        self._decoder = Decoder(data)

    def symbols(self, contexts: Cells) -> Cells:
        return np.array(self._decoder.symbols(map(self._model.__getitem__, contexts.tolist())), np.int64)

    def numbers(self, contexts: Cells, guesses: Cells | None = None) -> Cells:
        return self._numbers(self.symbols(contexts), guesses)

    def count(self, context: Cells) -> int:
        symbols = self.symbols(context)
        return int(self._numbers(symbols, None)[0]) if symbols[0] else 0

    def _numbers(self, symbols: Cells, guesses: Cells | None) -> Cells:
        raw = np.zeros(len(symbols), np.int64)
        owners, shifts, bit_counts = _pieces(symbols)
        if len(owners):
            np.add.at(raw, owners, np.array(self._decoder.raw(bit_counts.tolist()), np.int64) << shifts)
        nearest, distances = from_symbols(symbols, raw)
        return distances if guesses is None else guesses[nearest, np.arange(len(symbols))] + distances


def _nearest(distances: Cells) -> tuple[Cells, Cells]:
    """For each column of three, the first row that is nearest to zero, and what it holds. `argmin` is slower."""
    first, second, third = magnitudes(distances)
    rows = np.maximum(second < first, (third < np.minimum(first, second)) * 2)
    return rows, distances.take(rows * len(rows) + np.arange(len(rows)))


def _pieces(symbols: Cells) -> tuple[Cells, Cells, Cells]:
    """For each piece of raw bits: its symbol's index, its lowest bit, and how many bits it has."""
    bit_counts = RAW_BITS_OF_SYMBOL[symbols]
    if bit_counts.max(initial=0) <= SLOT_BITS:
        owners = (bit_counts > 0).nonzero()[0]
        return owners, _ZERO, bit_counts[owners]
    places, owners = (bit_counts > _SHIFTS[:, None]).nonzero()
    shifts = _SHIFTS[places]
    return owners, shifts, np.minimum(bit_counts[owners] - shifts, SLOT_BITS)
