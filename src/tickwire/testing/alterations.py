"""The two answers that two machines might give to one question: `flipped` picks which."""

import dataclasses
import enum
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tickwire.desync.values import describe
from tickwire.state import ABSENT

# A larger set comes out in another order in any other process, so it need not be put in a known one first.
MAX_SORTED_MEMBERS = 16


def hash_varies(value: Any) -> bool:
    """Whether another process gives it another hash: it does for text and for an object's address."""
    cls: Any = type(value)
    if cls.__hash__ in (tuple.__hash__, frozenset.__hash__):
        return any(map(hash_varies, value))
    if cls.__hash__ in (str.__hash__, bytes.__hash__, object.__hash__, enum.Enum.__hash__) or value is None:
        return True
    if dataclasses.is_dataclass(cls) and _is_generated(cls.__hash__):
        return any(hash_varies(getattr(value, f.name)) for f in dataclasses.fields(cls) if f.compare)
    return False


def hashes_by_address(value: Any) -> bool:
    cls: Any = type(value)
    return cls.__hash__ is object.__hash__


def order_varies(members: Iterable[Any]) -> bool:
    return any(map(hash_varies, itertools.islice(members, MAX_SORTED_MEMBERS)))


def _is_generated(method: Any) -> bool:
    return getattr(getattr(method, "__code__", None), "co_filename", "").startswith("<")


def members_of(members: Iterable[Any], *, flipped: bool) -> list[Any]:
    ordered = list(members)
    if len(ordered) <= MAX_SORTED_MEMBERS:
        ordered.sort(key=describe)
    return ordered[::-1] if flipped else ordered


class Entries:
    """Stands for what `os.scandir` returns, which is also a context manager."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> "Entries":
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> "Entries":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def listing(found: Iterable[Any], *, is_walk: bool, flipped: bool) -> Any:
    if is_walk:
        return _walk(found, flipped)
    ordered = sorted(found, key=os.fspath, reverse=flipped)
    return ordered if isinstance(found, list) else Entries(ordered)


def _walk(folders: Iterable[Any], flipped: bool) -> Iterator[Any]:
    for folder in folders:
        # In place, since the walk goes on through the folders in the order of that list.
        folder[1].sort(reverse=flipped)
        folder[2].sort(reverse=flipped)
        yield folder


class Addresses:
    """Numbers objects in the order in which they are asked about. It keeps them, so no number is used twice."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[int, Any]] = {}

    def of(self, value: Any, *, flipped: bool) -> int:
        number = self._known.setdefault(id(value), (len(self._known), value))[0]
        # Multiples of 16, as real ones are, that rise in one and fall in the other.
        return 0x7F3A_1C40_0010 - 80 * number if flipped else 0x5591_8B20_0000 + 48 * number


def other_number(value: Any) -> Any:
    """A result far from this one, to see whether it matters at all. ABSENT if it is no number, vector or array."""
    if isinstance(value, float) or type(value).__module__ == "numpy":
        return value * 1.7 + 0.9
    return value * 1.7 if hasattr(value, "epsilon") else ABSENT


def holds_floats(value: Any, depth: int = 3) -> bool:
    """A table that was rounded to whole numbers, or holds images, has lost the bits that could differ."""
    if isinstance(value, dict | list | tuple):
        items = itertools.islice(value.values() if isinstance(value, dict) else value, MAX_SORTED_MEMBERS)
        return depth > 0 and any(holds_floats(item, depth - 1) for item in items)
    if type(value).__module__ == "numpy":
        return getattr(getattr(value, "dtype", None), "kind", None) == "f"
    return isinstance(value, float) or hasattr(value, "epsilon")


def other_value(value: Any, keys: Sequence[Any] = ()) -> Any:
    """What a setting, or its entries `keys`, might be on another machine. ABSENT if there is no telling."""
    if keys and type(value) is dict:
        entries = {key: other_value(value.get(key)) for key in keys}
        return value | {key: entry for key, entry in entries.items() if entry is not ABSENT}
    if isinstance(value, enum.Enum):
        return next((member for member in type(value) if member is not value), ABSENT)
    if value is None:
        return 1
    if type(value) is bool:
        return not value
    if type(value) in (int, float):
        return value + 1
    return ("" if value else "1") if type(value) is str else ABSENT
