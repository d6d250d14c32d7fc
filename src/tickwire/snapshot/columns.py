"""One field of many entities, as columns of 64-bit cells, and back.

A number, bool or enum is one column. A fixed tuple or a dataclass is its items' columns, and an optional is a column
of flags before its item's. Anything of any length is one column, whose cells lead to blobs.
"""

import dataclasses
import enum
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np

from tickwire.base.errors import ArgumentError
from tickwire.model.shapes import Choice, Maybe, Record, Row, Scalar, Shape, ShapeError
from tickwire.snapshot.arrays import packed
from tickwire.snapshot.blobs import Blob, Memo
from tickwire.snapshot.documents import Document, parts_of, text_of
from tickwire.snapshot.fields import Style, style_of


class Purpose(enum.Enum):
    """Each purpose has its own copy of a list or a dict, so that a change by one does not reach the others."""

    DRAWN = enum.auto()
    LATEST = enum.auto()
    # A new copy each time.
    PREDICTED = enum.auto()


class Column(NamedTuple):
    """`style` is set for floats. `guard` counts back to the column that says whether this one is None."""

    path: str = ""
    is_blob: bool = False
    style: Style | None = None
    guard: int = 0
    # Whether some cells stand for no value.
    is_fallible: bool = False


class Layout(Protocol):
    """Both methods raise ShapeError.

    `split` gives 8 bytes for each value in each column, and a float as its bits. It leaves NumPy alone where it can,
    so that finding that nothing has changed costs little. `join` is given floats as floats, and blobs as blobs.
    """

    @property
    def columns(self) -> Sequence[Column]: ...

    def split(self, values: list[Any], memo: Memo) -> list[bytes]: ...

    def join(self, columns: Iterator[list[Any]], purpose: Purpose) -> list[Any]: ...


def layout_of(shape: Shape, style: Style) -> Layout:
    match shape:
        case Scalar(kind) if kind is float:
            return _Reals(style)
        case Scalar(kind):
            return _Integers(kind) if kind in (int, bool) else _Strings(kind)
        case Choice():
            return _Members(shape)
        case Maybe(item) if not _nests_without_end(item, ()):
            return _Optionals(layout_of(item, style))
        case Row(items):
            return _Tuples(shape, [layout_of(item, style) for item in items])
        case Record():
            return Records(shape)
    return Documents(Document(shape, style, in_steps=True))


def _nests_without_end(shape: Shape, within: tuple[Shape, ...], *, may_be_none: bool = True) -> bool:
    if shape in within:
        return True
    items = [shape.item] if isinstance(shape, Maybe) and may_be_none else getattr(shape, "items", ())
    return any(_nests_without_end(item, (*within, shape), may_be_none=may_be_none) for item in items)


def _require_types(values: list[Any], name: str, *accepted: type) -> None:
    for kind in set(map(type, values)):
        if not issubclass(kind, accepted):
            raise ShapeError(f"must be {name}, not {kind.__name__}")


def integer_bytes(values: list[Any]) -> bytes:
    try:
        return packed(values, "q")
    except (struct.error, TypeError):
        _require_types(values, "int", int, np.integer)
        raise ShapeError("must fit 64 bits, from -2**63 to 2**63 - 1") from None


class _Integers:
    columns = (Column(),)

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def split(self, values: list[Any], memo: Memo) -> list[bytes]:
        if self._kind is int:
            return [integer_bytes(values)]
        _require_types(values, "bool", bool, np.bool_)
        return [packed(list(map(bool, values)), "q")]

    def join(self, columns: Iterator[list[Any]], purpose: Purpose) -> list[Any]:
        return next(columns) if self._kind is int else list(map(bool, next(columns)))


class _Reals:
    def __init__(self, style: Style) -> None:
        self.columns = (Column(style=style),)

    def split(self, values: list[Any], memo: Memo) -> list[bytes]:
        try:
            return [packed(values, "d")]
        except (struct.error, TypeError, OverflowError):
            _require_types(values, "float", float, int, np.floating, np.integer)
            raise ShapeError("is too large for a float") from None

    def join(self, columns: Iterator[list[Any]], purpose: Purpose) -> list[Any]:
        return next(columns)


class _Members:
    columns = (Column(is_fallible=True),)

    def __init__(self, shape: Choice) -> None:
        self._shape = shape

    def split(self, values: list[Any], memo: Memo) -> list[bytes]:
        # By identity, since an enum's hash is computed in Python.
        members: dict[int, enum.Enum] = dict(zip(map(id, values), values, strict=True))
        codes = {key: self._shape.pack(member, 0) for key, member in members.items()}
        return [integer_bytes(list(map(codes.__getitem__, map(id, values))))]

    def join(self, columns: Iterator[list[Any]], purpose: Purpose) -> list[Any]:
        codes = next(columns)
        members = {code: self._shape.unpack(code, 0) for code in set(codes)}
        return list(map(members.__getitem__, codes))


class _Strings:
    def __init__(self, kind: type) -> None:
        self._kind = kind
        self.columns = (Column(is_blob=True, is_fallible=kind is str),)

    def split(self, values: list[Any], memo: Memo) -> list[bytes]:
        is_text = self._kind is str
        _require_types(values, self._kind.__name__, *((str,) if is_text else (bytes, bytearray)))
        values = values if is_text else list(map(bytes, values))
        before, kept = memo.of(self)
        for value in set(values).difference(kept):
            kept[value] = before.get(value) or Blob(
                value.encode("utf-8", "surrogatepass") if is_text else value
            )
        return [packed(memo.cells(list(map(kept.__getitem__, values))), "q")]

    def join(self, columns: Iterator[list[Any]], purpose: Purpose) -> list[Any]:
        kind, blobs = self._kind, next(columns)
        for blob in blobs:
            if kind not in blob.values:
                blob.values[kind] = text_of(blob) if kind is str else bytes(blob)
        return [blob.values[kind] for blob in blobs]


class Documents:
    columns = (Column(is_blob=True, is_fallible=True),)

    def __init__(self, document: Document) -> None:
        self._document = document

    def split(self, values: list[Any], memo: Memo) -> list[bytes]:
        before, kept = memo.of(self)
        # A value that the game builds anew each time is most likely where its forerunner was.
        in_order = list(before.values()) if len(before) == len(values) else repeat(None)
        for value, forerunner in zip(values, in_order, strict=False):
            if id(value) not in kept:
                kept[id(value)] = self._document.pack(value, before.get(id(value), forerunner))
        return [packed(memo.cells([kept[id(value)].blob for value in values]), "q")]

    def join(self, columns: Iterator[list[Any]], purpose: Purpose) -> list[Any]:
        document, blobs = self._document, next(columns)
        if document.is_mutable and purpose is Purpose.PREDICTED:
            return list(map(document.unpack, blobs))
        key = self, document.is_mutable and purpose is Purpose.LATEST
        for blob in blobs:
            if key not in blob.values:
                blob.values[key] = document.unpack(blob)
        return [blob.values[key] for blob in blobs]


class _Optionals:
    def __init__(self, item: Layout) -> None:
        self._item = item
        guarded = (column._replace(guard=column.guard or n) for n, column in enumerate(item.columns, 1))
        self.columns = (Column(), *guarded)

    def split(self, values: list[Any], memo: Memo) -> list[bytes]:
        given = [value is not None for value in values]
        return [packed(given, "q"), *spread_out(self._item.split(list(compress(values, given)), memo), given)]

    def join(self, columns: Iterator[list[Any]], purpose: Purpose) -> list[Any]:
        given = next(columns)
        items = iter(self._item.join((list(compress(column, given)) for column in columns), purpose))
        return [next(items) if flag else None for flag in given]


def spread_out(columns: list[bytes], given: list[bool]) -> list[bytes]:
    """The columns of the values that are `given`, with zeros for the others."""
    if all(given):
        return columns
    cells = np.zeros((len(columns), len(given)), np.int64)
    cells[:, given] = np.frombuffer(b"".join(columns), np.int64).reshape(len(columns), sum(given))
    return [column.tobytes() for column in cells]


class Part(NamedTuple):
    """One item of a tuple, or one field of a dataclass."""

    path: str
    getter: Any
    layout: Layout

    def split(self, owners: list[Any], memo: Memo) -> list[bytes]:
        try:
            return self.layout.split(list(map(self.getter, owners)), memo)
        except (ShapeError, AttributeError) as problem:
            misfit = problem if isinstance(problem, ShapeError) else ShapeError("is missing")
            misfit.path = self.path + misfit.path
            raise misfit from None


class _Composite:
    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        # With no parts, a column of zeros keeps count of the rows.
        self.columns = [
            column._replace(path=part.path + column.path) for part in parts for column in part.layout.columns
        ] or [Column()]

    def _split_parts(self, values: list[Any], memo: Memo) -> list[bytes]:
        return [column for part in self.parts for column in part.split(values, memo)] or [
            bytes(8 * len(values))
        ]


class _Tuples(_Composite):
    def __init__(self, shape: Row, items: list[Layout]) -> None:
        super().__init__([Part(f"[{n}]", itemgetter(n), item) for n, item in enumerate(items)])
        self._build = shape.build

    def split(self, values: list[Any], memo: Memo) -> list[bytes]:
        _require_types(values, "tuple", tuple)
        for length in set(map(len, values)) - {len(self.parts)}:
            raise ShapeError(f"must have {len(self.parts)} items, not {length}")
        return self._split_parts(values, memo)

    def join(self, columns: Iterator[list[Any]], purpose: Purpose) -> list[Any]:
        if not self.parts:
            return [self._build([]) for _ in next(columns)]
        rows: Any = zip(*[part.layout.join(columns, purpose) for part in self.parts], strict=True)
        return list(map(self._build, rows))


class Records(_Composite):
    """Dataclasses. They are made without their constructor, so that they equal what was sent."""

    def __init__(self, record: Record, field_layout: Any = layout_of) -> None:
        self.type, self._names = record.kind, record.names
        if _nests_without_end(record, (), may_be_none=False):
            raise ArgumentError(f"{self.type.__name__} holds itself without end. Add `| None` to that field.")
        kind: Any = record.kind
        self._assign = setattr if kind.__setattr__ is object.__setattr__ else object.__setattr__
        parts = []
        for declared, shape in zip(dataclasses.fields(record.kind), record.items, strict=True):
            style = style_of(declared)
            if style.precision or style.jump or style.blend == "angle":
                _require_own_floats(f"{self.type.__name__}.{declared.name}", shape)
            parts.append(Part(f".{declared.name}", attrgetter(declared.name), field_layout(shape, style)))
        super().__init__(parts)

    def split(self, values: list[Any], memo: Memo) -> list[bytes]:
        for kind in set(map(type, values)) - {self.type}:
            raise ShapeError(f"must be {self.type.__name__}, not {kind.__name__}")
        return self._split_parts(values, memo)

    def join(self, columns: Iterator[list[Any]], purpose: Purpose) -> list[Any]:
        fields = [part.layout.join(columns, purpose) for part in self.parts]
        count = len(fields[0] if fields else next(columns))
        records: list[Any] = list(map(object.__new__, repeat(self.type, count)))
        for name, values in zip(self._names, fields, strict=True):
            deque(map(self._assign, records, repeat(name), values), maxlen=0)
        return records


def _require_own_floats(name: str, shape: Shape) -> None:
    parts = list(parts_of(shape))
    if records := [part.kind.__name__ for part in parts if isinstance(part, Record)]:
        raise ArgumentError(
            f"{name} holds a dataclass, so precision=, jump= and blend= do not apply. "
            f"Put tw.field(...) on the float fields of {records[0]} instead."
        )
    if Scalar(float) not in parts:
        raise ArgumentError(
            f'{name} holds no float, so precision=, jump= and blend="angle" do not apply. '
            "Declare it as float, or drop them."
        )
