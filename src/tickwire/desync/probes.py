"""Watches the value at one path, cheaply enough to look after every line."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from xxhash import xxh32_intdigest

from tickwire.desync.values import contents_of, describe, form_of, is_mutable
from tickwire.portable import OrderedSet, Random
from tickwire.state import ABSENT, Step, follow

Reader = Callable[[], object]

# What a look costs, in traced lines: at a value that must be read out whole, and for each item of a collection.
_READ_OUT_COST = 4
_ITEMS_PER_LINE = 300
_COLLECTIONS = ("sequence", "members", "mapping", "set")


class Probe:
    """Until one of `readers` returns another object than it did, `digest` holds. Most of them run in C."""

    def __init__(self, root: Callable[[], Any], steps: Sequence[Step]) -> None:
        self._root = root
        self._steps = steps
        self._serials: dict[int, tuple[int, object]] = {}
        self._leaf: object = ABSENT
        self._leaf_outline = ""
        self.refresh()

    @property
    def holds_collection(self) -> bool:
        return form_of(self._leaf) in _COLLECTIONS

    def is_stale(self) -> bool:
        try:
            return any(
                read() is not reading for read, reading in zip(self.readers, self.readings, strict=True)
            )
        except Exception:  # an item is gone, or a game's __eq__ raised
            return True

    def refresh(self) -> None:
        self.readers: list[Reader] = [self._root]
        self.size = 0
        value, steps = self._root(), list(self._steps)
        while steps and (readers := _step_readers(value, *steps[0], found := follow(value, steps[:1]))):
            self.readers += readers
            value = found
            del steps[0]
        leaf = follow(value, steps)
        # An object counts as it was when it came. What happens inside it later has its own path.
        if leaf is not self._leaf or form_of(leaf) != "fields":
            self._leaf, self._leaf_outline = leaf, self._outline(leaf)
        outline = self._leaf_outline
        self.digest = xxh32_intdigest(outline.encode(errors="backslashreplace"))
        self.cost = self.size // _ITEMS_PER_LINE if type(leaf) in (list, set) else 0
        if steps and value is not ABSENT:
            self._read_out(lambda: self._outline(follow(value, steps)) == outline)
        elif type(leaf) is Random:
            self.readers.append(leaf.getstate)
        elif is_mutable(leaf) and form_of(leaf) != "fields":
            self.readers += (readers := _content_readers(leaf))
            if not readers:
                self._read_out(lambda: self._outline(leaf) == outline)
        self.readings = [read() for read in self.readers]

    def _read_out(self, unchanged: Reader) -> None:
        self.readers.append(unchanged)
        self.cost = _READ_OUT_COST + self.size // 8

    def _outline(self, value: Any) -> str:
        """For a collection, which items it holds and in what order. What is inside them has its own path."""
        form = form_of(value)
        if form not in _COLLECTIONS:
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


def _step_readers(holder: Any, move: str, key: Any, found: object) -> list[Reader]:
    """Direct ways to tell that one step no longer leads to `found`, if there are any."""
    if move == "item" and isinstance(holder, dict):
        return [partial(dict.get, holder, key, ABSENT)]
    if move == "item" and type(holder) in (list, tuple) and type(key) is int:
        return [partial(holder.__getitem__, key) if key < len(holder) else lambda: key < len(holder)]
    if move == "member" and form_of(holder) in ("members", "mapping"):
        return _content_readers(holder)
    if move != "attr" or form_of(holder) != "fields":
        return []
    if type(getattr(type(holder), key, None)) in (MemberDescriptorType, GetSetDescriptorType):
        read = partial(getattr, holder, key, ABSENT)
        # A field of a C type, such as a Vector2's x, is a new object each time it is read.
        return [read if read() is read() else lambda: read() == found]
    stored = getattr(holder, "__dict__", None)
    if type(stored) is not dict:
        return []
    if stored.get(key, ABSENT) is found:
        return [partial(stored.get, key, ABSENT)]
    # It is worked out from other attributes, as the sprites of a group are.
    sources = [name for name, value in stored.items() if value is found and is_mutable(found)]
    if sources:
        return [partial(stored.get, name) for name in sources]
    contents = [reader for value in stored.values() for reader in _content_readers(value)]
    return [*contents, *(partial(stored.get, name) for name in stored)]


def _content_readers(collection: Any) -> list[Reader]:
    if type(collection) in (list, set):
        return [partial(collection.__eq__, collection.copy())]
    if type(collection) in (dict, defaultdict, Counter, OrderedSet):
        # A new key goes to the end, so these two show a change without a walk through all the keys.
        size, last = len(collection), next(reversed(collection), ABSENT)
        return [lambda: len(collection) == size and next(reversed(collection), ABSENT) is last]
    return []
