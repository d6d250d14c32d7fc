"""Range coding of symbols and numbers under a model, ending on a byte rather than on a 32-bit word."""

from collections import deque

import constriction
import numpy as np

from tickwire.errors import ProtocolError
from tickwire.snapshot.columns import Cells
from tickwire.snapshot.models import Model
from tickwire.snapshot.symbols import from_symbols, magnitudes, raw_bit_counts, to_symbols

# Raw bits go through the coder in pieces, as its precision is 24 bits.
_PIECE_BITS = 16
_SHIFTS = np.arange(0, 64, _PIECE_BITS)
_UNIFORM = {bits: constriction.stream.model.Uniform(1 << bits) for bits in range(1, _PIECE_BITS + 1)}
_NOTHING = np.zeros(0, np.int64)


class Writer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._coder = constriction.stream.queue.RangeEncoder()
        self._contexts = [_NOTHING]
        self._symbols = [_NOTHING]

    def symbols(self, contexts: Cells, symbols: Cells) -> None:
        self._contexts.append(contexts)
        self._symbols.append(symbols)
        deque(map(self._coder.encode, symbols.tolist(), map(self._model.__getitem__, contexts.tolist())), 0)

    def numbers(self, contexts: Cells, values: Cells, guesses: Cells | None = None) -> None:
        """Each value goes as its distance from the nearest guess in its column of `guesses`, or from zero."""
        if guesses is None:
            nearest, distances = np.zeros_like(values), values
        else:
            nearest = magnitudes(values - guesses).argmin(axis=0)
            distances = values - guesses[nearest, np.arange(len(values))]
        symbols, raw = to_symbols(nearest, distances)
        self.symbols(contexts, symbols)
        if (bit_counts := raw_bit_counts(symbols)).any():
            widths = _piece_widths(bit_counts)
            pieces = (raw[:, None] >> _SHIFTS & (1 << _PIECE_BITS) - 1)[widths > 0].tolist()
            deque(map(self._coder.encode, pieces, map(_UNIFORM.__getitem__, widths[widths > 0].tolist())), 0)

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
        return self._decode(list(map(self._model.__getitem__, contexts.tolist())))

    def numbers(self, contexts: Cells, guesses: Cells | None = None) -> Cells:
        symbols = self.symbols(contexts)
        raw = bit_counts = raw_bit_counts(symbols)
        if bit_counts.any():
            widths = _piece_widths(bit_counts)
            pieces = np.zeros_like(widths)
            pieces[widths > 0] = self._decode(list(map(_UNIFORM.__getitem__, widths[widths > 0].tolist())))
            raw = (pieces << _SHIFTS).sum(axis=1)
        nearest, distances = from_symbols(symbols, raw)
        return distances if guesses is None else guesses[nearest, np.arange(len(symbols))] + distances

    def _decode(self, distributions: list[object]) -> Cells:
        try:
            return np.fromiter(map(self._coder.decode, distributions), np.int64, len(distributions))
        except (AssertionError, ValueError):
            raise ProtocolError("the frame is not valid under its model") from None


def _piece_widths(bit_counts: Cells) -> Cells:
    widths: Cells = np.minimum(bit_counts[:, None] - _SHIFTS, _PIECE_BITS)
    return widths
