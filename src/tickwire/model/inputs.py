"""Held input: switches (bool and enum fields) keep every change for a tick, the rest take their latest value."""

from collections.abc import Iterator
from typing import Any

from tickwire.model.commands import Codec
from tickwire.model.shapes import Choice, Maybe, Record, Scalar

# A second of flipping one switch faster than the tick rate. Past it the oldest changes merge, since input
# that lags further behind the hand is worse than a lost tap.
MAX_WAITING_INPUTS = 32
# Changes that a link holds up for this long beyond its round trip are merged, and not played one by one.
OVERDUE_SECONDS = 0.2


class InputQueue:
    """One player's input: the value of the last tick, and the changes that no tick has seen yet."""

    def __init__(self, codec: Codec) -> None:
        self._record = codec.records[0] if codec.records else None
        self._switch_paths = list(_switch_paths(self._record)) if self._record else []
        # Packed, so that no game can keep or change what later ticks are built from.
        self._values: list[Any] = [self._record.pack(self._record.kind())] if self._record else []

    def push(self, value: Any, *, overdue: bool = False) -> None:
        """If `overdue`, all the changes that wait become one tap of each switch, and then `value`."""
        assert self._record is not None
        packed = self._record.pack(value)
        if len(self._values) > 1 and not self._flips(self._values[-1], packed):
            self._values.pop()
        self._values.append(packed)
        if overdue and len(self._values) > 3:
            self._values[1:-1] = [self._taps()]
        elif len(self._values) > MAX_WAITING_INPUTS + 1:
            del self._values[1]

    def default(self) -> Any:
        return self._record.kind() if self._record else None

    def next_tick(self) -> Any:
        """The input for one more tick, as a new object."""
        if self._record is None:
            return None
        values = self._values
        flipped: set[tuple[int, ...]] = set()
        while len(values) > 1 and not flipped & (flips := self._flips(values[0], values[1])):
            flipped |= flips
            del values[0]
        packed = values[-1]
        if len(values) > 1:
            for path in self._switch_paths:
                packed = _with(packed, path, _at(values[0], path))
        return self._record.unpack(packed)

    def dump(self) -> list[Any]:
        return [self._record.unpack(value) for value in self._values] if self._record else []

    def load(self, values: list[Any]) -> None:
        if self._record and values:
            self._values = [self._record.pack(value) for value in values]

    def flips_a_switch(self, before: Any, after: Any) -> bool:
        assert self._record is not None
        return bool(self._flips(self._record.pack(before), self._record.pack(after)))

    def _taps(self) -> Any:
        """The newest value, but with each switch flipped that has gone and come back since the last tick."""
        first, *between, taps = self._values
        for path in self._switch_paths:
            if (resting := _at(first, path)) == _at(taps, path):
                flipped = [_at(each, path) for each in between if _at(each, path) != resting]
                taps = _with(taps, path, flipped[-1]) if flipped else taps
        return taps

    def _flips(self, before: Any, after: Any) -> set[tuple[int, ...]]:
        return {path for path in self._switch_paths if _at(before, path) != _at(after, path)}


def _switch_paths(record: Record) -> Iterator[tuple[int, ...]]:
    for index, shape in enumerate(record.items):
        inner = shape.item if isinstance(shape, Maybe) else shape
        if isinstance(inner, Choice) or inner == Scalar(bool):
            yield (index,)
        elif isinstance(shape, Record):
            yield from ((index, *path) for path in _switch_paths(shape))


def _at(packed: Any, path: tuple[int, ...]) -> Any:
    for index in path:
        packed = packed[index]
    return packed


def _with(packed: Any, path: tuple[int, ...], value: Any) -> Any:
    if not path:
        return value
    index = path[0]
    return [*packed[:index], _with(packed[index], path[1:], value), *packed[index + 1 :]]
