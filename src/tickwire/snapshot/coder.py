"""Range coding of symbols and numbers under a model, ending on a byte rather than on a 32-bit word."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import constriction
import numpy as np
from numpy.typing import NDArray

from tickwire.base.errors import ProtocolError
from tickwire.snapshot.columns import Cells
from tickwire.snapshot.models import Model
from tickwire.snapshot.symbols import RAW_BITS_OF_SYMBOL, from_symbols, magnitudes, to_symbols

# Raw bits go through the coder in pieces, as its precision is 24 bits.
_PIECE_BITS = 16
_SHIFTS = np.arange(0, 64, _PIECE_BITS, dtype=np.int64)
_UNIFORM = constriction.stream.model.Uniform()
# From this many symbols on, sorting them by context saves more calls into the coder than it costs.
_SORTED_FROM = 96
_NOTHING, _ZERO = np.zeros(0, np.int64), np.zeros(1, np.int64)


class Writer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._coder = constriction.stream.queue.RangeEncoder()
        self._contexts = [_NOTHING]
        self._symbols = [_NOTHING]

    def symbols(self, contexts: Cells, symbols: Cells) -> None:
        """Tables are read back a row at a time."""
        self._contexts.append(contexts.ravel())
        self._symbols.append(symbols.ravel())
        if contexts.shape[-1] < _SORTED_FROM:
            distributions = map(self._model.__getitem__, self._contexts[-1].tolist())
            deque(map(self._coder.encode, self._symbols[-1].tolist(), distributions), maxlen=0)
            return
        for row, values in (
            zip(contexts, symbols, strict=True) if contexts.ndim > 1 else [(contexts, symbols)]
        ):
            order, runs = _runs(row)
            ordered = values[order].astype(np.int32)
            for context, start, end in runs:
                self._coder.encode(ordered[start:end], self._model[context])

    def numbers(self, contexts: Cells, values: Cells, guesses: Cells | None = None) -> None:
        """Each value goes as its distance from the nearest guess in its column of `guesses`, or from zero."""
        if guesses is None:
            nearest, distances = np.zeros_like(values), values
        else:
            nearest, distances = _nearest(values - guesses)
        symbols, raw = to_symbols(nearest, distances)
        self.symbols(contexts, symbols)
        owners, shifts, sizes = _pieces(symbols)
        if len(owners):
            self._coder.encode((raw[owners] >> shifts & sizes - 1).astype(np.int32), _UNIFORM, sizes)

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
        """The shortest bytes that, followed by zeros, lie in the coder's final interval."""
        position, (lower, width) = self._coder.pos()
        words = self._coder.get_compressed()[: position + 1].astype(">u4").tobytes()
        # Those words are the interval's lower end, rounded up to drop the last of its words.
        lowest: int = (int.from_bytes(words) << 32) - (-lower % (1 << 32))
        for spare_bits in range(64, -1, -8):
            point = -(-lowest >> spare_bits) << spare_bits
            if point < lowest + width:
                break
        return point.to_bytes(len(words) + 4).rstrip(b"\0")


class Reader:
    """Raises ProtocolError for bytes that no Writer gives under this model."""

    def __init__(self, model: Model, data: bytes) -> None:
        self._model = model
        words = np.frombuffer(data + bytes(8 + -len(data) % 4), ">u4").astype(np.uint32)
        self._coder = constriction.stream.queue.RangeDecoder(words)

    def symbols(self, contexts: Cells) -> Cells:
        with _as_protocol_error():
            if len(contexts) < _SORTED_FROM:
                distributions = map(self._model.__getitem__, contexts.tolist())
                return np.fromiter(map(self._coder.decode, distributions), np.int64, len(contexts))
            order, runs = _runs(contexts)
            symbols = np.empty_like(contexts)
            for context, start, end in runs:
                symbols[order[start:end]] = self._coder.decode(self._model[context], end - start)
            return symbols

    def numbers(self, contexts: Cells, guesses: Cells | None = None) -> Cells:
        return self._numbers(self.symbols(contexts), guesses)

    def count(self, context: Cells) -> int:
        symbols = self.symbols(context)
        return int(self._numbers(symbols, None)[0]) if symbols[0] else 0

    def _numbers(self, symbols: Cells, guesses: Cells | None) -> Cells:
        raw = np.zeros(len(symbols), np.int64)
        owners, shifts, sizes = _pieces(symbols)
        if len(owners):
            with _as_protocol_error():
                np.add.at(raw, owners, self._coder.decode(_UNIFORM, sizes) << shifts)
        nearest, distances = from_symbols(symbols, raw)
        return distances if guesses is None else guesses[nearest, np.arange(len(symbols))] + distances


@contextmanager
def _as_protocol_error() -> Iterator[None]:
    try:
        yield
    except AssertionError:
        raise ProtocolError("the frame is not valid under its model") from None


def _nearest(distances: Cells) -> tuple[Cells, Cells]:
    """For each column of three, the first row that is nearest to zero, and what it holds. `argmin` is slower."""
    first, second, third = magnitudes(distances)
    rows = np.maximum(second < first, (third < np.minimum(first, second)) * 2)
    return rows, distances.take(rows * len(rows) + np.arange(len(rows)))


def _runs(contexts: Cells) -> tuple[Cells, Iterator[tuple[int, int, int]]]:
    """The order that sorts the contexts, and in that order each context with its start and its end."""
    # NumPy sorts 16-bit keys by radix, in linear time.
    keys = contexts.astype(np.uint16) if contexts.max() < 1 << 16 else contexts
    order = keys.argsort(kind="stable")
    ordered = contexts[order]
    starts = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist()]
    return order, zip(ordered[starts].tolist(), starts, [*starts[1:], len(order)], strict=True)


def _pieces(symbols: Cells) -> tuple[Cells, Cells, NDArray[np.int32]]:
    """For each piece of raw bits: its symbol's index, its lowest bit, and how many values it can take."""
    bit_counts = RAW_BITS_OF_SYMBOL[symbols]
    if bit_counts.max(initial=0) <= _PIECE_BITS:
        owners = (bit_counts > 0).nonzero()[0]
        return owners, _ZERO, (1 << bit_counts[owners]).astype(np.int32)
    places, owners = (bit_counts > _SHIFTS[:, None]).nonzero()
    shifts = _SHIFTS[places]
    return owners, shifts, (1 << np.minimum(bit_counts[owners] - shifts, _PIECE_BITS)).astype(np.int32)
