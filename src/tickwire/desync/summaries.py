"""Sums a value up in a few parts that are the same in every process, and keeps private text out of them."""

from collections import deque
from enum import Enum
from itertools import islice
from typing import Any

import msgspec
from xxhash import xxh32_intdigest

from tickwire.desync.values import contents_of, describe, fields_of, form_of
from tickwire.portable import Random

# Of a long collection, this many items from its start are looked at, and a few from its end.
MAX_ITEMS_SUMMED = 24
# A larger array is summed up by its shape, and longer text by its start.
MAX_ARRAY_BYTES_SUMMED = 1 << 16
MAX_TEXT_CHARS = 200

_NUMBERS = frozenset({float, bool, type(None)})
_TAIL_ITEMS = 3


class Summariser:
    """Text is public if it is in the state or in the game's source. `is_masked` is set when other text is met."""

    def __init__(self, states: list[bytes], source_texts: set[str | bytes]) -> None:
        self.is_masked = False
        self.items_seen = 0
        # Objects from outside the game, by id. What is read from them counts where it is read.
        self.outside: dict[int, Any] = {}
        self._states = states
        self._source_texts = source_texts
        self._in_state: dict[str | bytes, bool] = {}
        self._masks = True

    def digest(self, values: list[Any]) -> int:
        return xxh32_intdigest(ascii([self._summary(value, 2) for value in values]).encode())

    def mark(self, value: Any) -> int:
        """One byte that depends on all text too. It is too little to test a guess against."""
        outside, self.outside, self._masks = self.outside, {}, False
        try:
            return self.digest([value]) & 0xFF
        finally:
            self.outside, self._masks = outside, True

    def public_text(self, value: Any) -> str:
        """The value as anyone may see it, or nothing if it holds text that is not in the state."""
        return describe(value, 1) if self._may_show(value, 2) else ""

    def _may_show(self, value: Any, depth: int) -> bool:
        if isinstance(value, str | bytes):
            return self._is_in_state(value)
        if type(value) in (list, tuple):
            return depth > 0 and all(self._may_show(item, depth - 1) for item in value[:MAX_ITEMS_SUMMED])
        return type(value) in _NUMBERS or isinstance(value, int | Enum)

    def _is_in_state(self, text: str | bytes) -> bool:
        if len(text) > MAX_TEXT_CHARS or type(text) is not str or not text.isprintable():
            return not text
        if text not in self._in_state:
            encoded = msgspec.msgpack.encode(text)
            self._in_state[text] = not text or any(encoded in state for state in self._states)
            self.items_seen += len(self._states[0]) >> 12
        return self._in_state[text]

    def _summary(self, value: Any, depth: int) -> Any:
        cls = type(value)
        self.items_seen += 1
        if cls in _NUMBERS:
            return value
        if cls is int:
            return value % (2**61 - 1)
        if cls is str or cls is bytes:
            if not self._masks or value in self._source_texts or self._is_in_state(value):
                return value[:MAX_TEXT_CHARS]
            self.is_masked = True
            return "?"
        if id(value) in self.outside:
            return None
        if issubclass(cls, Enum):
            return value._name_
        return value.getstate() if cls is Random else self._summary_of_parts(value, depth)

    def _summary_of_parts(self, value: Any, depth: int) -> Any:
        cls, form = type(value), form_of(value)
        if cls.__module__ == "numpy" and hasattr(value, "dtype"):
            is_plain = value.nbytes <= MAX_ARRAY_BYTES_SUMMED and not value.dtype.hasobject
            return xxh32_intdigest(value.tobytes()) if is_plain else value.shape
        if form in ("sequence", "members", "mapping", "set"):
            items = contents_of(value)
            if not depth or (form == "set" and len(items) > MAX_ITEMS_SUMMED):
                return len(items)
            parts = [
                self._summary(item, depth - 1)
                for item in _ends(items.items() if form == "mapping" else items)
            ]
            return len(items), sorted(map(ascii, parts)) if form == "set" else parts
        if cls.__module__ == "random" and cls.__name__ == "Random":
            return hash(value.getstate()[1])
        fields = fields_of(value).values()
        # Its numbers tell one unit from another. Its position may be one step further down.
        plain = (each for each in fields if depth > 1 or type(each) in _NUMBERS or type(each) is int)
        return cls.__name__, [self._summary(each, 0) for each in islice(plain, MAX_ITEMS_SUMMED)]


def _ends(items: Any) -> list[Any]:
    start = list(islice(items, MAX_ITEMS_SUMMED))
    is_reversible = isinstance(items, list | tuple | deque) or hasattr(items, "__reversed__")
    return (
        start + list(islice(reversed(items), _TAIL_ITEMS))
        if len(items) > len(start) and is_reversible
        else start
    )
