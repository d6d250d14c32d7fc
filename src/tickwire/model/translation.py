"""Turns the commands, input and options that older declarations encoded into today's."""

import dataclasses
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.base.errors import CommandError
from tickwire.model import schema
from tickwire.model.commands import MAX_COMMAND_BYTES, OVERDUE, Codec, is_input
from tickwire.model.declaration import GameSpec
from tickwire.model.schema import Schema, Type, items_of, type_of
from tickwire.model.shapes import MAX_DEPTH, Choice, Maybe, Row, Shape, ShapeError
from tickwire.state.conversions import flag_converter, no_member, perhaps_renamed, rename_all, shown
from tickwire.state.paths import RefusalError
from tickwire.state.renames import Renames

# One of today's fields, with the place of the old one or what gives its packed default.
_Field = tuple[str, Shape, int | Callable[[], Any]]

_read_plain = Decoder[Any](Any)


class Translation:
    """Fields and members are matched by name. A difference counts only once a value is met that it concerns.

    Each method raises CommandError, with the cure, for bytes that today's declarations cannot stand for.
    """

    def __init__(
        self,
        spec: GameSpec,
        old: Schema,
        renames: Renames,
        as_stored: Callable[[Shape], Shape] = lambda shape: shape,
    ) -> None:
        """`as_stored` gives the shape that packs a new field's default, if the file allows more than a command does."""
        self._as_stored = as_stored
        self._spec = spec
        self._old = old
        self._renames = renames
        self._is_needed = bool(renames.table) or old != Schema.of(spec)
        self._fields: Callable[[int, Any], list[_Field]] = cache(self._match_fields)

    def payload(self, data: bytes) -> bytes | None:
        """A command or a change of input. None if the game has dropped its class."""
        if not self._is_needed:
            return data
        if is_input(data):
            held = self.input(data.removeprefix(OVERDUE))
            return held and (OVERDUE if data.startswith(OVERDUE) else b"") + held
        return self._translate(data, self._old.commands, self._spec.commands)

    def input(self, data: bytes) -> bytes | None:
        if not self._is_needed:
            return data
        return self._translate(data, self._old.input, self._spec.input) if self._spec.input.records else None

    def options(self, data: bytes) -> bytes:
        if not self._is_needed:
            return data
        if not (self._old.options and self._spec.options.records):
            return self._spec.encode_options(None)
        return self._translate(data, self._old.options, self._spec.options) or b""

    def fields(self, index: int, plain: list[Any]) -> tuple[int, list[Any]] | None:
        """A command of that old type: its class's place today, and its fields. None if its class is dropped."""
        if not self._is_needed:
            return self._old.commands.index(index), plain
        return self._translate_fields(index, plain, self._spec.commands)

    def _translate(self, data: bytes, old_types: list[int], codec: Codec) -> bytes | None:
        plain: Any = len(data) <= MAX_COMMAND_BYTES and _read_plain.or_none(data)
        try:
            tag, *fields = plain
            if type(tag) is not int:
                raise TypeError("no tag")
            place = range(codec.first_tag, codec.first_tag + len(old_types)).index(tag)
            translated = self._translate_fields(old_types[place], fields, codec)
            return translated and msgspec.msgpack.encode([codec.first_tag + translated[0], *translated[1]])
        except (LookupError, TypeError, ValueError, OverflowError):
            raise CommandError("the bytes are not what the file says they are") from None

    def _translate_fields(self, index: int, fields: list[Any], codec: Codec) -> tuple[int, list[Any]] | None:
        try:
            place = self._find_command(self._old.types[index].name) if codec is self._spec.commands else 0
            if place is None:
                return None
            record = codec.records[place]
            return place, self._convert(index, record, fields, record.kind.__name__, 0)
        except RefusalError as refusal:
            raise CommandError(refusal.problem) from None

    def _find_command(self, name: str) -> int | None:
        declared = [record.kind.__name__ for record in self._spec.commands.records]
        new, argument = self._renames.of_declared(name, declared), self._spec.commands.argument
        if new is not None and new not in declared:
            what = "command" if argument == "commands" else "class"
            raise RefusalError(
                f"it holds the {what} {shown(name)}, which {argument}= no longer has. If it was renamed, declare "
                f'@tw.game(renamed={{"{shown(name)}": "NewName"}}). To skip it, give None as the new name'
            )
        if new is not None and declared.count(new) > 1:
            raise RefusalError(f"{argument}= has two classes named {new}. Give each its own name")
        return None if new is None else declared.index(new)

    def _convert(self, index: int, shape: Shape, plain: Any, path: str, depth: int) -> Any:
        old = self._old.types[index]
        if depth > 2 * MAX_DEPTH:
            raise ValueError("too deep")
        if plain is None and isinstance(shape, Maybe):
            return None
        if old.sort == schema.OPTIONAL and plain is not None:
            return self._convert(old.items[0], shape, plain, path, depth + 1)
        if isinstance(shape, Maybe):
            return self._convert(index, shape.item, plain, path, depth)
        return self._convert_value(index, shape, plain, path, depth)

    def _convert_value(self, index: int, shape: Shape, plain: Any, path: str, depth: int) -> Any:
        old, sort, items = self._old.types[index], type_of(shape).sort, items_of(shape)
        if (old.sort, sort) == ("int", "float"):
            return float(int.from_bytes(plain, signed=True) if type(plain) is bytes else plain)
        if old.sort == schema.TUPLE and sort == schema.LIST:
            sort, items = old.sort, items * len(old.items)
        if old.sort == schema.TUPLE and isinstance(shape, Row):
            sort = old.sort
        if old.sort != sort or (sort == schema.TUPLE and len(old.items) != len(items)):
            was = "None" if plain is None else f"of the type {shown(old.name or old.sort)}"
            raise RefusalError(
                f"{path} was {was}, which its annotation no longer allows. Give the field a new name and a default, "
                "and drop the old one with None in @tw.game(renamed=...)"
            )
        if isinstance(shape, Choice):
            return self._convert_member(old, shape, plain)

        def convert_all(indexes: Any, shapes: Any, values: Any) -> list[Any]:
            rows = zip(indexes, shapes, values, strict=True)
            return [self._convert(*row, path, depth + 1) for row in rows]

        if sort == schema.RECORD:
            if len(plain) != len(old.parts):
                raise ValueError("another number of fields")
            return [
                self._convert(old.items[source], item, plain[source], f"{path}.{name}", depth + 1)
                if isinstance(source, int)
                else source()
                for name, item, source in self._fields(index, shape)
            ]
        if sort == schema.DICT:
            return [convert_all(old.items, items, pair) for pair in plain]
        if sort == schema.LIST:
            (old_item,) = old.items
            return convert_all([old_item] * len(plain), items * len(plain), plain)
        return convert_all(old.items, items, plain) if sort == schema.TUPLE else plain

    def _convert_member(self, old: Type, shape: Choice, plain: int) -> int:
        kind: Any = shape.kind
        if plain < 0:
            raise ValueError("no member")
        if old.sort == schema.FLAG:
            return flag_converter(self._renames, kind, dict(zip(old.parts, old.bits, strict=True)))(plain)
        name = self._renames.of_member(kind, old.parts[plain], kind.__members__.__contains__)
        if name not in kind.__members__:
            raise RefusalError(no_member(kind, "member", old.parts[plain]))
        return shape.members.index(kind[name])

    def _match_fields(self, index: int, shape: Any) -> list[_Field]:
        old, kind = self._old.types[index], shape.kind
        targets = rename_all(self._renames, kind, old.parts, shape.names)
        old_places = {name: place for place, name in enumerate(old.parts)}
        places = {new: old_places[name] for name, new in targets.items()}
        gone = [name for name, new in targets.items() if new is not None and new not in shape.names]
        if gone and (gained := [name for name in shape.names if name not in places]):
            raise RefusalError(perhaps_renamed(kind.__name__, gone, gained))
        return [
            (name, item, places[name] if name in places else _default(kind, name, self._as_stored(item)))
            for name, item in zip(shape.names, shape.items, strict=True)
        ]


def _default(kind: Any, name: str, shape: Shape) -> Callable[[], Any]:
    value = getattr(kind, "_field_defaults", {}).get(name, dataclasses.MISSING)
    if field := getattr(kind, "__dataclass_fields__", {}).get(name):
        value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    if value is dataclasses.MISSING:
        raise RefusalError(
            f"it holds a {kind.__name__} from before that had {name}. Give the field a default"
        )
    try:
        packed = shape.pack(value, 0)
    except ShapeError as error:
        raise RefusalError(f"the default of {kind.__name__}.{name}{error.path} {error}") from None
    return lambda: packed
