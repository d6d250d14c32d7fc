"""Values as a report holds them: a short text for all, and the value itself for plain data."""

import enum
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from tickwire.base.errors import Error
from tickwire.desync.sites import plain
from tickwire.portable import Random
from tickwire.state import ABSENT, capture, checksum, restore
from tickwire.state.keys import constant_name
from tickwire.state.layouts import ClassLayout, layout_of
from tickwire.state.paths import RefusalError

# Four values for each of a finding's paths stay within a third of its size.
MAX_VALUE_BYTES = 600
MAX_VALUE_CHARS = 200
MAX_ITEMS_DESCRIBED = 8

_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", deque: "[]"}


@dataclass(frozen=True)
class StandIn:
    """In a report, it takes the place of a value that is not small, plain data."""

    text: str

    def __repr__(self) -> str:
        return self.text


class Value(msgspec.Struct, frozen=True):
    text: str
    data: bytes | None = None

    @classmethod
    def of(cls, value: object) -> "Value":
        if value is ABSENT:
            return cls(repr(value))
        data = capture(value) if _is_plain(value, iter(range(MAX_VALUE_BYTES))) else None
        return cls(describe(value), data).bounded()

    def bounded(self) -> "Value":
        fits = self.data is not None and len(self.data) <= MAX_VALUE_BYTES
        return Value(plain(self.text, MAX_VALUE_CHARS), self.data if fits else None)

    def unpack(self, game_class: type | None) -> Any:
        if self.data is None and self.text == repr(ABSENT):
            return ABSENT
        if self.data is not None and len(self.data) <= MAX_VALUE_BYTES:
            with suppress(Error):
                value = restore(self.data, game_class or Value)
                if _is_plain(value, iter(range(MAX_VALUE_BYTES))):
                    return value
        return StandIn(plain(self.text, MAX_VALUE_CHARS))


def _is_plain(value: Any, allowance: Iterator[int], depth: int = 0) -> bool:
    if next(allowance, None) is None or depth > 8:
        return False
    if type(value) in _SCALARS or isinstance(value, enum.Enum):
        return True
    if type(value) is dict:
        return all(_is_plain(pair, allowance, depth + 1) for pair in value.items())
    return type(value) in _BRACKETS and all(_is_plain(item, allowance, depth + 1) for item in value)


def _kind(value: object) -> ClassLayout | None:
    try:
        return None if type(value) in _SCALARS or constant_name(value) else layout_of(type(value))
    except RefusalError:
        return None


def form_of(value: object) -> str:
    """How a capture sees it: "fields", "sequence", "mapping" and so on, or "" if it does not look inside."""
    return kind.codec.form if (kind := _kind(value)) else ""


def is_mutable(value: object) -> bool:
    return kind.shared if (kind := _kind(value)) else False


def fields_of(value: object) -> dict[str, Any]:
    return kind.fields(value) if (kind := _kind(value)) else {}


def contents_of(value: object) -> Any:
    return layout_of(type(value)).codec.contents(value)


def describe(value: Any, depth: int = 2) -> str:
    """Like repr, but short, the same in every process, and without the game's own `__repr__`."""
    cls, form = type(value), form_of(value)
    if not form or isinstance(value, enum.Enum):
        return _describe_atom(value)
    if cls.__module__ in ("numpy", "fractions", "decimal") and not is_mutable(value):
        return repr(value)
    if form == "fields" or hasattr(cls, "_fields"):
        fields = (f"{name}={describe(item, depth - 1)}" for name, item in fields_of(value).items())
        return cls.__name__ + _joined("()", fields, depth)
    if form == "mapping":
        pairs = (f"{describe(k, 1)}: {describe(v, depth - 1)}" for k, v in dict.items(contents_of(value)))
        return _joined("{}", pairs, depth)
    if form in ("sequence", "members", "set"):
        items = (describe(item, depth - 1) for item in contents_of(value))
        return _joined(
            _BRACKETS.get(cls, "[]"), sorted(items) if form == "set" and depth > 0 else items, depth
        )
    if form == "saved":
        return f"{cls.__name__}({describe(contents_of(value), depth - 1) if depth > 0 else '...'})"
    try:
        state = value.getstate() if cls is Random else checksum(value)
    except Error:
        return f"<{cls.__name__}>"
    return f"<{cls.__name__} in state {state:016x}>"


def _describe_atom(value: Any) -> str:
    cls = type(value)
    if value is ABSENT:
        return repr(value)
    if isinstance(value, enum.Enum):
        return f"{cls.__name__}.{value.name}"
    if cls is int and value.bit_length() > 512:
        return f"<an int of {value.bit_length()} bits, ending in {value % 10**12:012}>"
    if cls in (str, bytes) and len(value) > MAX_VALUE_CHARS:
        return f"{value[: MAX_VALUE_CHARS // 2]!r}... (length {len(value)}, checksum {checksum(value):016x})"
    if cls in _SCALARS:
        return repr(value)
    name = constant_name(value)
    return f"<{name[-1] if name else cls.__name__}>"


def _joined(brackets: str, items: Iterable[str], depth: int) -> str:
    shown = list(itertools.islice(items, MAX_ITEMS_DESCRIBED + 1)) if depth > 0 else ["..."]
    if len(shown) > MAX_ITEMS_DESCRIBED:
        shown[-1] = "..."
    return f"{brackets[0]}{', '.join(shown)}{brackets[1]}"
