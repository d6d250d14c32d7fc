"""Lists, dicts and tuples of any length, as MessagePack. Each is one blob, so it travels as a patch.

Their shapes are those of commands, with other leaves: an entity may hold NaN, a NumPy number or any text.
"""

import dataclasses
import enum
import math
from collections import OrderedDict
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from tickwire.base.decoding import Decoder
from tickwire.model.schema import items_of
from tickwire.model.shapes import Choice, Many, Maybe, Record, Row, Scalar, Shape, ShapeError, Table
from tickwire.snapshot.blobs import Blob
from tickwire.snapshot.fields import Style, style_of

_read_plain = Decoder[Any](Any, lambda _: ShapeError("is not MessagePack"))
_INT64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class Packed(NamedTuple):
    """`witness` is what shows, next time, that `value` has not changed in place."""

    value: Any
    witness: Any
    blob: Blob


class Document:
    """One field. On the wire a float with a precision is a whole number of steps, and in a file it is a float."""

    def __init__(self, shape: Shape, style: Style, *, in_steps: bool) -> None:
        self.shape = with_entity_leaves(shape, style, in_steps, {})
        parts = list(parts_of(shape))
        self.is_mutable = any(map(_is_mutable, parts))
        # `==` overlooks the order of a dict and the sign of a zero, and a dataclass may define it as it likes.
        self._compares_exactly = not any(isinstance(p, Table | Record) or p == Scalar(float) for p in parts)
        self._has_fingerprint = all(map(_has_distinct_values, parts))
        self._tables = [part for part in parts_of(self.shape) if isinstance(part, _Table)]
        self._blank = None if isinstance(shape, Maybe) else []  # type: ignore[var-annotated]

    def pack(self, value: Any, before: Packed | None) -> Packed:
        """Raises ShapeError."""
        if before and before.value is value and not self.is_mutable:
            return before
        if self._compares_exactly:
            if before and _equal(value, before.witness):
                return before._replace(value=value)
            plain = self.shape.pack(value, 0)
            witness = self.shape.unpack(plain, 0)
        else:
            is_telling = self._has_fingerprint and not any(table.has_own_order for table in self._tables)
            witness = _fingerprint(value) if is_telling else None
            if before and witness and witness == before.witness:
                return before._replace(value=value)
            plain = self.shape.pack(value, 0)
        return Packed(value, witness, Blob(msgspec.msgpack.encode(plain)))

    def unpack(self, blob: bytes) -> Any:
        """Raises ShapeError."""
        return self.shape.unpack(_read_plain(blob) if blob else self._blank, 0)


def parts_of(shape: Shape) -> Iterator[Shape]:
    """The shape and all that it holds, each once."""
    found = [shape]
    for part in found:
        yield part
        found += [item for item in items_of(part) if item not in found]


def with_entity_leaves(shape: Shape, style: Style, in_steps: bool, records: dict[Record, Record]) -> Shape:
    def convert(item: Shape, style: Style = style) -> Shape:
        return with_entity_leaves(item, style, in_steps, records)

    match shape:
        case Scalar(kind):
            return _Float(float, style.precision, in_steps) if kind is float else _Leaf(kind)
        case Maybe(item):
            return Maybe(convert(item))
        case Many(kind, item):
            return _Many(kind, convert(item))
        case Row(items):
            return dataclasses.replace(shape, items=tuple(map(convert, items)))
        case Table():
            # Rounding could make two keys one.
            return _Table(convert(shape.key, Style()), convert(shape.value))
        case Record():
            if shape not in records:
                record = records[shape] = Record(shape.kind)
                record.names = shape.names
                styles = map(style_of, dataclasses.fields(shape.kind))
                record.items = list(map(convert, shape.items, styles))
            return records[shape]
    return shape


class _Leaf(Scalar):
    def pack(self, value: Any, depth: int) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        elif (isinstance(value, bool) and self.kind is int) or (type(value), self.kind) == (bytearray, bytes):
            value = self.kind(value)
        try:
            return super().pack(value, depth)
        except ShapeError:
            if self.kind is str and isinstance(value, str):
                return value.encode("utf-8", "surrogatepass")
            raise

    def unpack(self, plain: Any, depth: int) -> Any:
        return text_of(plain) if self.kind is str and type(plain) is bytes else super().unpack(plain, depth)


@dataclasses.dataclass(frozen=True)
class _Float(Scalar):
    """One that is too large for its precision, or not finite, goes as it is."""

    precision: float | None
    in_steps: bool

    def pack(self, value: Any, depth: int) -> Any:
        if not isinstance(value, float | int | np.floating | np.integer):
            raise ShapeError(f"must be float, not {type(value).__name__}")
        try:
            value = float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
        if self.precision is None or not abs(steps := value / self.precision) < 2.0**63:
            return value
        return round(steps) if self.in_steps else self.unpack(round(steps), depth)

    def unpack(self, plain: Any, depth: int) -> Any:
        if type(plain) is int and self.precision:
            multiplier, divisor = scale_of(self.precision)
            return plain * multiplier / divisor
        if type(plain) is not float:
            raise ShapeError(f"must be float, not {type(plain).__name__}")
        return plain


class _Table(Table):
    """It `has_own_order` once it has held an OrderedDict, whose `move_to_end` shows in no fingerprint."""

    has_own_order = False

    def pack(self, value: Any, depth: int) -> Any:
        self.has_own_order |= isinstance(value, OrderedDict)
        return super().pack(value, depth)


class _Many(Many):
    """Tiles come by the hundred thousand, so whole numbers and enums take no Python call each."""

    def pack(self, value: Any, depth: int) -> Any:
        if isinstance(value, self.kind) and (plain := self._quickly(value, is_packing=True)) is not None:
            return plain
        return super().pack(value, depth)

    def unpack(self, plain: Any, depth: int) -> Any:
        if type(plain) is list and (items := self._quickly(plain, is_packing=False)) is not None:
            return self.kind(items)
        return super().unpack(plain, depth)

    def _quickly(self, items: Any, *, is_packing: bool) -> list[Any] | None:
        item = self.item
        try:
            if isinstance(item, _Leaf) and item.kind in (int, bool):
                return (
                    msgspec.convert(items, list[_INT64])
                    if item.kind is int
                    else msgspec.convert(items, list[bool])
                )
            if isinstance(item, Choice) and not issubclass(item.kind, enum.Flag):
                places = range(len(item.members))
                if is_packing:
                    return list(map(dict(zip(map(id, item.members), places)).__getitem__, map(id, items)))  # noqa: B905
                return list(map(dict(enumerate(item.members)).__getitem__, items))
        except (msgspec.ValidationError, KeyError, TypeError):
            pass  # The slow way says which item it is.
        return None


def scale_of(precision: float) -> tuple[float, float]:
    """What steps are multiplied and divided by. Dividing gives 0.3 where multiplying gives 0.30000000000000004."""
    return (1.0, 1 / precision) if (1 / precision).is_integer() else (precision, 1.0)


def text_of(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        raise ShapeError("is not UTF-8") from None


def _is_mutable(shape: Shape) -> bool:
    if isinstance(shape, Record):
        return not shape.kind.__dataclass_params__.frozen  # type: ignore[attr-defined]
    # A bytearray may stand for bytes.
    return (
        isinstance(shape, Table) or shape == Scalar(bytes) or (isinstance(shape, Many) and shape.kind is list)
    )


def _has_distinct_values(shape: Shape) -> bool:
    """A fingerprint has an enum's value in place of its member, and that value may be None."""
    values = [None, *shape.members] if isinstance(shape, Choice) else []
    return len(set(map(_fingerprint, values))) == len(values)


def _equal(value: Any, copy: Any) -> bool:
    try:
        return (value == copy) is True
    except ValueError:  # It holds a NumPy array.
        return False


def _fingerprint(value: Any) -> bytes | None:
    """Many times quicker than packing, since nothing is checked."""
    try:
        return msgspec.msgpack.encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
