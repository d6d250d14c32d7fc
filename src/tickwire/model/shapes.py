"""Annotations compiled to shapes, which check a value and turn it into plain lists and scalars, and back."""

import dataclasses
import enum
import math
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from itertools import repeat
from typing import Any, Protocol

from tickwire.base.errors import ArgumentError
from tickwire.base.text import quoted_key

# Only a dataclass that holds its own kind nests this deep. A fixed bound gives the same answer on every stack.
MAX_DEPTH = 32


class ShapeError(Exception):
    """A value is not of its shape. `path` grows as the error passes outwards."""

    path = ""


class Shape(Protocol):
    def pack(self, value: Any, depth: int) -> Any: ...

    def unpack(self, plain: Any, depth: int) -> Any: ...

    def describe(self, seen: frozenset[type]) -> str:
        """A text that differs whenever two shapes would read each other's values differently."""


def _require(fits: bool, expected: str, value: Any) -> None:
    if not fits:
        raise ShapeError(f"must be {expected}, not {type(value).__name__}")


def _convert_each(
    converters: Iterable[Callable[[Any, int], Any]],
    values: Iterable[Any],
    depth: int,
    label: Callable[[int], str] = "[{}]".format,
) -> list[Any]:
    if depth >= MAX_DEPTH:
        raise ShapeError(f"is nested more than {MAX_DEPTH} deep")
    converted: list[Any] = []
    try:
        for convert, value in zip(converters, values, strict=False):
            converted.append(convert(value, depth + 1))
    except ShapeError as error:
        error.path = label(len(converted)) + error.path
        raise
    return converted


@dataclasses.dataclass(frozen=True)
class Scalar:
    kind: type

    def pack(self, value: Any, depth: int) -> Any:
        accepted = (int, float) if self.kind is float else self.kind
        fits = isinstance(value, accepted) and (self.kind is bool or not isinstance(value, bool))
        _require(fits, self.kind.__name__, value)
        if self.kind is float:
            return _finite(value)
        if self.kind is str:
            return _encodable(value)
        if self.kind is int and not -(2**63) <= value < 2**64:
            return value.to_bytes(value.bit_length() // 8 + 1, signed=True)
        return self.kind(value)

    def unpack(self, plain: Any, depth: int) -> Any:
        if self.kind is int and type(plain) is bytes:
            return int.from_bytes(plain, signed=True)
        _require(type(plain) is self.kind, self.kind.__name__, plain)
        return _finite(plain) if self.kind is float else plain

    def describe(self, seen: frozenset[type]) -> str:
        return self.kind.__name__


def _finite(value: float) -> float:
    try:
        if math.isfinite(value):
            return float(value)
    except OverflowError:
        pass
    raise ShapeError("must be a finite number, not NaN or infinity")


def _encodable(text: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        raise ShapeError("holds a lone surrogate, which is not text; send it as bytes") from None


class Choice:
    """An enum travels as its member's position, and a flag as its bits."""

    def __init__(self, kind: type[enum.Enum]) -> None:
        self.kind = kind
        self.members = list(kind)

    def pack(self, value: Any, depth: int) -> Any:
        _require(type(value) is self.kind, self.kind.__name__, value)
        if not isinstance(value, enum.Flag):
            return self.members.index(value)
        # An IntFlag keeps whatever bits it is given.
        if not 0 <= value.value < 2**64:
            raise ShapeError("must fit 64 bits")
        return value.value

    def unpack(self, plain: Any, depth: int) -> Any:
        _require(type(plain) is int and plain >= 0, self.kind.__name__, plain)
        try:
            return self.kind(plain) if issubclass(self.kind, enum.Flag) else self.members[plain]
        except (ValueError, IndexError):
            raise ShapeError(f"is no member of {self.kind.__name__}") from None

    def describe(self, seen: frozenset[type]) -> str:
        names = (f"{m.name}={m.value}" if isinstance(m, enum.Flag) else m.name for m in self.members)
        return f"{self.kind.__name__}<{','.join(names)}>"


@dataclasses.dataclass(frozen=True)
class Maybe:
    item: Shape

    def pack(self, value: Any, depth: int) -> Any:
        return None if value is None else self.item.pack(value, depth)

    def unpack(self, plain: Any, depth: int) -> Any:
        return None if plain is None else self.item.unpack(plain, depth)

    def describe(self, seen: frozenset[type]) -> str:
        return f"{self.item.describe(seen)}?"


@dataclasses.dataclass(frozen=True)
class Many:
    """A list, or a tuple of any length."""

    kind: type
    item: Shape

    def pack(self, value: Any, depth: int) -> Any:
        _require(isinstance(value, self.kind), self.kind.__name__, value)
        return _convert_each([self.item.pack] * len(value), value, depth)

    def unpack(self, plain: Any, depth: int) -> Any:
        _require(type(plain) is list, "a list", plain)
        return self.kind(_convert_each([self.item.unpack] * len(plain), plain, depth))

    def describe(self, seen: frozenset[type]) -> str:
        return f"{self.kind.__name__}[{self.item.describe(seen)}...]"


@dataclasses.dataclass(frozen=True)
class Row:
    """A tuple of fixed length, named or not."""

    items: tuple[Shape, ...]
    build: Callable[[list[Any]], Any] = tuple
    # Of a named tuple.
    kind: type | None = None
    names: tuple[str, ...] = ()

    def pack(self, value: Any, depth: int) -> Any:
        self._require_length(value, tuple)
        return _convert_each((item.pack for item in self.items), value, depth)

    def unpack(self, plain: Any, depth: int) -> Any:
        self._require_length(plain, list)
        return self.build(_convert_each((item.unpack for item in self.items), plain, depth))

    def _require_length(self, value: Any, kind: type[Any]) -> None:
        _require(isinstance(value, kind), "tuple", value)
        if len(value) != len(self.items):
            raise ShapeError(f"must have {len(self.items)} items, not {len(value)}")

    def describe(self, seen: frozenset[type]) -> str:
        return f"({','.join(item.describe(seen) for item in self.items)})"


class Table:
    """A dict travels as its pairs, in order."""

    def __init__(self, key: Shape, value: Shape) -> None:
        self.key = key
        self.value = value
        self._pairs = Many(list, Row((key, value)))

    def pack(self, value: Any, depth: int) -> Any:
        _require(isinstance(value, dict), "dict", value)
        pairs = list(value.items())
        return _convert_each(repeat(self._pack_pair), pairs, depth, lambda n: f"[{quoted_key(pairs[n][0])}]")

    def _pack_pair(self, pair: tuple[Any, Any], depth: int) -> Any:
        return _convert_each((self.key.pack, self.value.pack), pair, depth, ("'s key", "").__getitem__)

    def unpack(self, plain: Any, depth: int) -> Any:
        try:
            return dict(self._pairs.unpack(plain, depth))
        except TypeError:
            raise ShapeError("has a key that cannot be hashed") from None

    def describe(self, seen: frozenset[type]) -> str:
        return f"dict{self._pairs.item.describe(seen)}"


class Record:
    """A dataclass. It is rebuilt without its constructor, so what arrives equals what was sent."""

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.names: list[str] = []
        self.items: list[Shape] = []

    def pack(self, value: Any, depth: int = 0) -> Any:
        _require(type(value) is self.kind, self.kind.__name__, value)
        values = [getattr(value, name, dataclasses.MISSING) for name in self.names]
        return _convert_each((item.pack for item in self.items), values, depth, self._label)

    def unpack(self, plain: Any, depth: int = 0) -> Any:
        _require(type(plain) is list and len(plain) == len(self.items), self.kind.__name__, plain)
        values = _convert_each((item.unpack for item in self.items), plain, depth, self._label)
        instance: Any = object.__new__(self.kind)
        for name, value in zip(self.names, values, strict=True):
            object.__setattr__(instance, name, value)
        return instance

    def _label(self, index: int) -> str:
        return f".{self.names[index]}"

    def describe(self, seen: frozenset[type] = frozenset()) -> str:
        if self.kind in seen:
            return self.kind.__name__
        seen |= {self.kind}
        fields = (f"{name}:{item.describe(seen)}" for name, item in zip(self.names, self.items, strict=True))
        return f"{self.kind.__name__}({','.join(fields)})"


class ShapeCompiler:
    """Builds the shapes of one declaration. `names` resolves annotations that name local classes."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self._names = dict(names)
        self._records: dict[type, Record] = {}
        self.classes: list[type] = []

    def record(self, kind: type) -> Record:
        if kind not in self._records:
            record = self._records[kind] = Record(kind)
            hints = self._hints(kind)
            for field in dataclasses.fields(kind):
                record.names.append(field.name)
                record.items.append(self._shape(hints[field.name], f"{kind.__name__}.{field.name}"))
        return self._records[kind]

    def _hints(self, kind: type) -> dict[str, Any]:
        self.classes.append(kind)
        try:
            return typing.get_type_hints(kind, localns={**self._names, kind.__name__: kind})
        except NameError as error:
            raise ArgumentError(
                f"an annotation of {kind.__name__} cannot be read ({error}). Define that name before the game."
            ) from None

    def _shape(self, hint: Any, path: str) -> Shape:
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if hint in (bool, int, float, str, bytes):
            return Scalar(hint)
        if isinstance(hint, typing.NewType):
            return self._shape(hint.__supertype__, path)
        if type(hint).__name__ == "TypeAliasType":  # the `type` statement of Python 3.12
            return self._shape(hint.__value__, path)
        if origin in (typing.Union, types.UnionType) and len(arguments) == 2 and type(None) in arguments:
            return Maybe(self._shape(arguments[arguments[0] is type(None)], path))
        if (origin is list and len(arguments) == 1) or (origin is tuple and arguments[1:] == (...,)):
            return Many(origin, self._shape(arguments[0], path))
        if origin is tuple and arguments:
            return Row(tuple(self._shape(argument, path) for argument in arguments))
        if origin is dict and len(arguments) == 2:
            return Table(self._shape(arguments[0], path), self._shape(arguments[1], path))
        if isinstance(hint, type) and (shape := self._class_shape(hint, path)):
            return shape
        raise ArgumentError(
            f"{path} is declared as {hint!r}, which cannot be sent. Use bool, int, float, str, bytes, an enum, "
            "a dataclass, or list[...], tuple[...], dict[..., ...] or `... | None` of those."
        )

    def _class_shape(self, kind: Any, path: str) -> Shape | None:
        if issubclass(kind, enum.Enum):
            self.classes.append(kind)
            return Choice(kind)
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            hints = self._hints(kind)
            named: Any = kind
            items = tuple(self._shape(hints.get(name), f"{path}.{name}") for name in named._fields)
            return Row(items, named._make, kind, named._fields)
        return self.record(kind) if dataclasses.is_dataclass(kind) and isinstance(kind, type) else None
