"""One field of many entities, as columns of 64-bit cells, and back.

A number, bool or enum is one column. A fixed tuple is its items' columns, and an optional is a column of
flags before its item's. Text, bytes and tuples of any length are a column of blobs, whose cells hold lengths.
"""

import enum
import math
import struct
from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from tickwire.base.decoding import Decoder
from tickwire.model.shapes import Choice, Many, Maybe, Row, Scalar, Shape, ShapeError
from tickwire.snapshot.fields import Style

Cells = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Blobs = NDArray[np.object_]

_WHOLE_LIMIT = 1 << 31
_SINGLES_START = 1 << 33


class Column(NamedTuple):
    """`style` is set for floats. `guard` counts back to the column that says whether this one is None."""

    is_blob: bool = False
    style: Style | None = None
    guard: int = 0


class Layout(Protocol):
    """Both methods raise ShapeError. `join` is given floats as floats, so that they may be blended first."""

    @property
    def columns(self) -> Sequence[Column]: ...

    def split(self, values: list[Any]) -> list[Any]: ...

    def join(self, columns: Iterator[list[Any]]) -> list[Any]: ...


def layout_of(shape: Shape, style: Style) -> Layout:
    match shape:
        case Scalar(kind) if kind is float:
            return _Reals(style)
        case Scalar(kind):
            return _Integers(kind) if kind in (int, bool) else _Strings(kind)
        case Maybe(item):
            return _Optionals(layout_of(item, style))
        case Row(items):
            return _Tuples(shape, [layout_of(item, style) for item in items])
        case Many(_, item):
            return _Sequences(layout_of(item, style))
    assert isinstance(shape, Choice)
    return _Members(shape)


def swap_exact(bits: Cells) -> Cells:
    """Turns the bits of floats into cells, and cells back into bits: it is its own inverse.

    Whole numbers trade places with the small integers, and floats that fit 32 bits with a range of that
    size, so that both have short differences. What they displace (denormals and some NaNs) stays exact.
    """
    values = bits.view(np.float64)
    with np.errstate(all="ignore"):
        singles = values.astype(np.float32)
        swapped = np.where(singles == values, singles.view(np.uint32).astype(np.int64) + _SINGLES_START, bits)
        swapped = np.where(_is_whole(values), values.astype(np.int64), swapped)
        stood_for = bits.astype(np.uint32).view(np.float32).astype(np.float64)
        was_single = (bits >> 32 == _SINGLES_START >> 32) & ~np.isnan(stood_for) & ~_is_whole(stood_for)
    swapped = np.where(was_single, stood_for.view(np.int64), swapped)
    was_whole = (bits > -_WHOLE_LIMIT) & (bits < _WHOLE_LIMIT)
    return np.where(was_whole, bits.astype(np.float64).view(np.int64), swapped)


def _is_whole(values: Floats) -> Flags:
    is_minus_zero = (values == 0) & np.signbit(values)
    whole: Flags = (np.abs(values) < _WHOLE_LIMIT) & (np.rint(values) == values) & ~is_minus_zero
    return whole


def floats_of(cells: Cells, style: Style) -> Floats:
    if style.precision is None:
        return swap_exact(cells).view(np.float64)
    steps = 1 / style.precision
    with np.errstate(over="ignore"):
        # Dividing gives 0.3 where multiplying gives 0.30000000000000004.
        floats: Floats = (
            np.divide(cells, steps) if steps.is_integer() else np.multiply(cells, style.precision)
        )
    return floats


def require_types(values: list[Any], name: str, *accepted: type) -> None:
    for kind in set(map(type, values)):
        if not issubclass(kind, accepted) or (kind is bool and bool not in accepted):
            raise ShapeError(f"must be {name}, not {kind.__name__}")


def _packed(values: list[Any], code: str) -> NDArray[Any]:
    """`struct` reads Python's numbers about twice as fast as NumPy does."""
    return np.frombuffer(
        struct.Struct(f"{len(values)}{code}").pack(*values), np.int64 if code == "q" else np.float64
    )


def integer_cells(values: list[Any]) -> Cells:
    require_types(values, "int", int, np.integer)
    try:
        return _packed(values, "q")
    except struct.error:
        raise ShapeError("must fit 64 bits, from -2**63 to 2**63 - 1") from None


class _Integers:
    columns = (Column(),)

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def split(self, values: list[Any]) -> list[Any]:
        if self._kind is int:
            return [integer_cells(values)]
        require_types(values, "bool", bool, np.bool_)
        return [np.array(values, np.int64)]

    def join(self, columns: Iterator[list[Any]]) -> list[Any]:
        return next(columns) if self._kind is int else list(map(bool, next(columns)))


class _Reals:
    def __init__(self, style: Style) -> None:
        self.columns = (Column(style=style),)
        self._precision = style.precision

    def split(self, values: list[Any]) -> list[Any]:
        require_types(values, "float", float, int, np.floating, np.integer)
        try:
            floats = _packed(values, "d")
        except (struct.error, OverflowError):
            raise ShapeError("is too large for a float") from None
        if self._precision is None:
            return [swap_exact(floats.view(np.int64))]
        with np.errstate(all="ignore"):
            steps = np.rint(floats / self._precision)
        if not (fits := np.abs(steps) < 2.0**63).all():
            culprit = floats[fits.argmin()]
            problem = "too large" if math.isfinite(culprit) else "not finite"
            raise ShapeError(f"is {culprit}, which is {problem} for precision={self._precision}")
        return [steps.astype(np.int64)]

    def join(self, columns: Iterator[list[Any]]) -> list[Any]:
        return next(columns)


class _Members:
    columns = (Column(),)

    def __init__(self, shape: Choice) -> None:
        self._shape = shape

    def split(self, values: list[Any]) -> list[Any]:
        require_types(values, self._shape.kind.__name__, self._shape.kind)
        # By identity, since an enum's hash is computed in Python.
        members: dict[int, enum.Enum] = dict(zip(map(id, values), values, strict=True))
        codes = {key: self._shape.pack(member, 0) for key, member in members.items()}
        return [integer_cells(list(map(codes.__getitem__, map(id, values))))]

    def join(self, columns: Iterator[list[Any]]) -> list[Any]:
        codes = next(columns)
        members = {code: self._shape.unpack(code, 0) for code in set(codes)}
        return list(map(members.__getitem__, codes))


class _Strings:
    columns = (Column(is_blob=True),)

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def split(self, values: list[Any]) -> list[Any]:
        require_types(values, self._kind.__name__, self._kind)
        if self._kind is bytes:
            return [list(map(bytes, values))]
        return [[text.encode("utf-8", "surrogatepass") for text in values]]

    def join(self, columns: Iterator[list[Any]]) -> list[Any]:
        if self._kind is bytes:
            return next(columns)
        try:
            return [blob.decode("utf-8", "surrogatepass") for blob in next(columns)]
        except UnicodeDecodeError:
            raise ShapeError("is not UTF-8") from None


class _Optionals:
    def __init__(self, item: Layout) -> None:
        self._item = item
        guarded = (column._replace(guard=column.guard or n) for n, column in enumerate(item.columns, 1))
        self.columns = (Column(), *guarded)

    def split(self, values: list[Any]) -> list[Any]:
        given = [value is not None for value in values]
        flags = np.array(given, np.bool_)
        columns: list[Any] = [flags.astype(np.int64)]
        parts = self._item.split(list(compress(values, given)))
        for column, part in zip(self._item.columns, parts, strict=True):
            spread = np.full(len(values), b"", object) if column.is_blob else np.zeros(len(values), np.int64)
            spread[flags] = np.array(part, spread.dtype)
            columns.append(spread.tolist() if column.is_blob else spread)
        return columns

    def join(self, columns: Iterator[list[Any]]) -> list[Any]:
        given = next(columns)
        items = iter(self._item.join(list(compress(column, given)) for column in columns))
        return [next(items) if flag else None for flag in given]


class _Tuples:
    def __init__(self, shape: Row, items: list[Layout]) -> None:
        self._build = shape.build
        self._items = items
        # A named tuple may have no items, and a column of zeros then keeps count of the rows.
        self.columns = [column for item in items for column in item.columns] or [Column()]

    def split(self, values: list[Any]) -> list[Any]:
        require_types(values, "tuple", tuple)
        for length in set(map(len, values)) - {len(self._items)}:
            raise ShapeError(f"must have {len(self._items)} items, not {length}")
        parts = (item.split([value[n] for value in values]) for n, item in enumerate(self._items))
        return list(chain.from_iterable(parts)) or [np.zeros(len(values), np.int64)]

    def join(self, columns: Iterator[list[Any]]) -> list[Any]:
        if not self._items:
            return [self._build([]) for _ in next(columns)]
        rows: Any = zip(*[item.join(columns) for item in self._items], strict=True)
        return list(map(self._build, rows))


class _Sequences:
    """The blob is a MessagePack array of the items' cells, a row each."""

    columns = (Column(is_blob=True),)

    def __init__(self, item: Layout) -> None:
        self._item = item
        row: Any = tuple.__class_getitem__(tuple(bytes if c.is_blob else int for c in item.columns))
        self._decode = Decoder[Any](list[row], lambda _: ShapeError("is not a tuple of the declared items"))

    def split(self, values: list[Any]) -> list[Any]:
        require_types(values, "tuple", tuple)
        parts = self._item.split(list(chain.from_iterable(values)))
        rows = zip(*(part if isinstance(part, list) else part.tolist() for part in parts), strict=True)
        return [[msgspec.msgpack.encode(list(islice(rows, len(value)))) for value in values]]

    def join(self, columns: Iterator[list[Any]]) -> list[Any]:
        groups = list(map(self._decode, next(columns)))
        rows = list(chain.from_iterable(groups))
        parts = [[row[n] for row in rows] for n in range(len(self._item.columns))]
        plain = (
            floats_of(integer_cells(part), column.style).tolist() if column.style else part
            for column, part in zip(self._item.columns, parts, strict=True)
        )
        items = iter(self._item.join(plain))
        return [tuple(islice(items, len(group))) for group in groups]
