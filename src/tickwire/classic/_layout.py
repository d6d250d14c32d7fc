"""Binary layouts, declared as dataclasses: each field that is annotated with a codec is on the wire, in order."""

import struct
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, Protocol, TypeVar, cast, get_type_hints

from tickwire.base.errors import ArgumentError, FormatError

T = TypeVar("T")

# What `struct`, `bytes` and the text encodings raise for a value of the wrong type or range.
UNFIT_VALUE_ERRORS = (struct.error, ValueError, TypeError, OverflowError, AttributeError)


class Cursor:
    """Reads forwards through bytes. Its errors name the offset."""

    def __init__(self, data: bytes, subject: str) -> None:
        self.data = bytes(data)
        self.subject = subject
        self.offset = 0

    @property
    def remaining(self) -> int:
        return len(self.data) - self.offset

    def error(self, problem: str, offset: int | None = None) -> FormatError:
        return FormatError(f"{self.subject}, offset {self.offset if offset is None else offset}: {problem}")

    def take(self, size: int) -> bytes:
        if size > self.remaining:
            raise self.error(f"cut short, {size} more byte(s) expected and {self.remaining} left")
        self.offset += size
        return self.data[self.offset - size : self.offset]

    def expect_end(self) -> None:
        if self.remaining:
            raise self.error(f"{self.remaining} byte(s) too many")


class Codec(Protocol):
    def read(self, cursor: Cursor) -> Any: ...

    def write(self, value: Any) -> bytes: ...


class Number:
    def __init__(self, struct_format: str) -> None:
        self._struct = struct.Struct(struct_format)

    def read(self, cursor: Cursor) -> Any:
        return self._struct.unpack(cursor.take(self._struct.size))[0]

    def write(self, value: float) -> bytes:
        return self._struct.pack(value)


@dataclass(frozen=True)
class Raw:
    """Exactly `size` bytes, or with no size all that are left."""

    size: int | None = None

    def read(self, cursor: Cursor) -> bytes:
        return cursor.take(cursor.remaining if self.size is None else self.size)

    def write(self, value: bytes) -> bytes:
        if self.size not in (None, len(value)):
            raise ValueError(f"it takes {self.size} bytes, not {len(value)}")
        return bytes(memoryview(value))


@dataclass(frozen=True)
class Terminated:
    """Text that ends in a NUL. What the encoding cannot decode survives as lone surrogates."""

    encoding: str
    errors: str = "surrogateescape"
    nul: bytes = b"\0"

    def read(self, cursor: Cursor) -> str:
        end = cursor.data.find(self.nul, cursor.offset)
        while end >= 0 and (end - cursor.offset) % len(self.nul):
            end = cursor.data.find(self.nul, end + 1)
        if end < 0:
            raise cursor.error("cut short, the text that starts here has no end")
        text = cursor.take(end - cursor.offset).decode(self.encoding, self.errors)
        cursor.take(len(self.nul))
        return text

    def write(self, value: str) -> bytes:
        if "\0" in value:
            raise ValueError("a NUL would end the text early")
        return value.encode(self.encoding, self.errors) + self.nul


@dataclass(frozen=True)
class Repeated:
    """A tuple of exactly `count` items, or with no count as many as are left."""

    item: Codec
    count: int | None = None

    def read(self, cursor: Cursor) -> tuple[Any, ...]:
        items: list[Any] = []
        while cursor.remaining if self.count is None else len(items) < self.count:
            items.append(self.item.read(cursor))
        return tuple(items)

    def write(self, value: tuple[Any, ...]) -> bytes:
        if self.count not in (None, len(value)):
            raise ValueError(f"it takes {self.count} items, not {len(value)}")
        return b"".join(map(self.item.write, value))


@dataclass(frozen=True)
class Nested:
    layout: type

    def read(self, cursor: Cursor) -> Any:
        return read_fields(self.layout, cursor)

    def write(self, value: object) -> bytes:
        if not isinstance(value, self.layout):
            raise TypeError(f"it takes a {self.layout.__name__}")
        return write_fields(value)


BYTE, WORD, DWORD, LONG = map(Number, ("<B", "<H", "<I", "<i"))

U8 = Annotated[int, BYTE]
U16 = Annotated[int, WORD]
U32 = Annotated[int, DWORD]
I32 = Annotated[int, LONG]
F32 = Annotated[float, Number("<f")]


def read_fields(layout: type[T], cursor: Cursor, **others: object) -> T:
    """An instance of `layout`. `others` are its fields that are not on the wire here."""
    codecs = _codecs(cast(type, layout))
    return layout(**{name: codec.read(cursor) for name, codec in codecs}, **others)


def write_fields(value: Any) -> bytes:
    return b"".join([write_field(value, name, codec) for name, codec in _codecs(value.__class__)])


def write_field(owner: object, name: str, codec: Codec) -> bytes:
    value = getattr(owner, name)
    try:
        return codec.write(value)
    except UNFIT_VALUE_ERRORS as error:
        raise ArgumentError(f"{type(owner).__name__}.{name} cannot be {value!r:.60}: {error}") from None


@cache
def _codecs(layout: Any) -> list[tuple[str, Codec]]:
    hints = get_type_hints(layout, include_extras=True)
    named = [(field.name, hints[field.name]) for field in fields(layout)]
    return [(name, hint.__metadata__[0]) for name, hint in named if hasattr(hint, "__metadata__")]
