"""Watches the value at one path, cheaply enough to look after every line."""

from collections.abc import Callable, Sequence
from functools import partial
from types import MemberDescriptorType
from typing import Any

from xxhash import xxh32_intdigest

from tickwire.desync.values import contents_of, describe, form_of, is_mutable
from tickwire.portable import Random
from tickwire.state import ABSENT, Step, follow

Reader = Callable[[], object]

# What a look costs, in traced lines: at a value that must be read out whole, and for each item of a collection.
_READ_OUT_COST = 4
_ITEMS_PER_LINE = 300


class Probe:
    """Until one of `readers` returns another object than it did, `digest` holds. Most of them run in C."""

    def __init__(self, root: Callable[[], Any], steps: Sequence[Step]) -> None:
        self._root = root
        self._steps = steps
        self._serials: dict[int, tuple[int, object]] = {}
        self.settle()

    def is_stale(self) -> bool:
        try:
            return any(
                read() is not reading for read, reading in zip(self.readers, self.readings, strict=True)
            )
        except Exception:  # an item is gone, or a game's __eq__ raised
            return True

    def settle(self) -> None:
        self.readers: list[Reader] = [self._root]
        self.size = 0
        value, steps = self._root(), list(self._steps)
        while steps and (reader := _reader(value, *steps[0])):
            self.readers.append(reader)
            value = follow(value, [steps.pop(0)])
        leaf = follow(value, steps)
        outline = self._outline(leaf)
        self.digest = xxh32_intdigest(outline.encode(errors="backslashreplace"))
        self.cost = self.size // _ITEMS_PER_LINE
        if steps and value is not ABSENT:
            self._read_out(lambda: self._outline(follow(value, steps)) == outline)
        elif type(leaf) in (list, set):
            self.readers.append(partial(leaf.__eq__, leaf.copy()))
        elif type(leaf) is Random:
            self.readers.append(leaf.getstate)
        elif is_mutable(leaf) and form_of(leaf) != "fields":
            self._read_out(lambda: self._outline(leaf) == outline)
        self.readings = [read() for read in self.readers]

    def _read_out(self, unchanged: Reader) -> None:
        self.readers.append(unchanged)
        self.cost = _READ_OUT_COST + self.size // 8

    def _outline(self, value: Any) -> str:
        """For a collection, which items it holds and in what order. What is inside them has its own path."""
        form = form_of(value)
        if form not in ("sequence", "members", "mapping", "set"):
            return describe(value)
        items = [self._name(item) for item in contents_of(value)]
        self.size = len(items)
        return repr(sorted(items) if form == "set" else items)

    def _name(self, item: object) -> str:
        known = self._serials.get(id(item))
        if known is None:
            if not is_mutable(item):
                return describe(item)
            known = self._serials[id(item)] = len(self._serials), item
        return f"#{known[0]}"


def _reader(holder: Any, move: str, key: Any) -> Reader | None:
    """A direct way to read one step, if it has one."""
    if move == "item" and isinstance(holder, dict):
        return partial(dict.get, holder, key, ABSENT)
    if move == "item" and type(holder) in (list, tuple) and type(key) is int:
        return partial(holder.__getitem__, key) if key < len(holder) else lambda: key < len(holder)
    if move == "attr" and form_of(holder) == "fields":
        if type(getattr(type(holder), key, None)) is MemberDescriptorType:
            return partial(getattr, holder, key, ABSENT)
        attributes = getattr(holder, "__dict__", None)
        if type(attributes) is dict and attributes.get(key, ABSENT) is follow(holder, [(move, key)]):
            return partial(attributes.get, key, ABSENT)
    return None
