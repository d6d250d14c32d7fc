"""What a save or a replay records of the game's commands, input and options, whose bytes hold no names."""

import enum
from itertools import product
from typing import Annotated

import msgspec

from tickwire.base.errors import FormatError
from tickwire.model.declaration import GameSpec, describe_codecs, fingerprint_of
from tickwire.model.shapes import Choice, Many, Maybe, Record, Row, Scalar, Shape, Table
from tickwire.state.definitions import flag_members

# A dataclass of five fields takes about 100.
MAX_SCHEMA_CHARS = 1_000_000

ENUM, FLAG, OPTIONAL, LIST, TUPLE, DICT, RECORD = (
    "enum",
    "flag",
    "optional",
    "list",
    "tuple",
    "dict",
    "record",
)

_Index = Annotated[int, msgspec.Meta(ge=0)]


class Type(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """`sort` is one of the above or the name of a scalar. `items` are places in `Schema.types`.

    A class has a `name`, and `parts`, which are its fields or members. `bits` are the values of a flag's.
    """

    sort: str
    items: tuple[_Index, ...] = ()
    name: str = ""
    parts: tuple[str, ...] = ()
    bits: tuple[int, ...] = ()


class Schema(msgspec.Struct, frozen=True, array_like=True):
    """`input` and `options` have one type each, or none."""

    types: list[Type]
    commands: list[_Index]
    input: list[_Index]
    options: list[_Index]

    @classmethod
    def of(cls, spec: GameSpec) -> "Schema":
        return cls._of_records(spec.commands.records, spec.input.records, spec.options.records)

    @classmethod
    def infer(cls, spec: GameSpec, fingerprint: bytes) -> "Schema | None":
        """For a file that has only a digest. It is found if commands and fields were only added, at the end."""
        commands = [spec.commands.records[:count] for count in range(len(spec.commands.records), -1, -1)]
        inputs, options = (_shortened(codec.records) for codec in (spec.input, spec.options))
        described = (zip(each, describe_codecs(each), strict=True) for each in (commands, inputs, options))
        for choice in product(*described):
            records, texts = zip(*choice, strict=True)
            if fingerprint_of(texts, records[1], spec.entities) == fingerprint:
                return cls._of_records(*records)
        return None

    @classmethod
    def decode(cls, text: str) -> "Schema":
        if len(text) > MAX_SCHEMA_CHARS:
            raise FormatError(f"the file's declarations take over {MAX_SCHEMA_CHARS:,} characters")
        try:
            return msgspec.json.decode(text, type=cls)
        except (msgspec.DecodeError, RecursionError):
            raise FormatError("the file's declarations are damaged") from None

    def encode(self) -> str:
        text = msgspec.json.encode(self).decode()
        if len(text) > MAX_SCHEMA_CHARS:
            raise FormatError(
                f"the game's commands, input and options take {len(text):,} characters to describe, and a save or "
                f"a replay holds {MAX_SCHEMA_CHARS:,}. Send an int or a str in place of a very large enum."
            )
        return text

    @classmethod
    def _of_records(cls, *declared: tuple[Record, ...]) -> "Schema":
        places: dict[Shape, int] = {}
        shapes: list[Shape] = []

        def place(shape: Shape) -> int:
            if shape not in places:
                places[shape] = len(shapes)
                shapes.append(shape)
            return places[shape]

        commands, input, options = (list(map(place, records)) for records in declared)
        types = [
            msgspec.structs.replace(type_of(each), items=tuple(map(place, items_of(each)))) for each in shapes
        ]
        return cls(types, commands, input, options)


def type_of(shape: Shape) -> Type:
    """Without its items."""
    match shape:
        case Scalar(kind):
            return Type(kind.__name__)
        case Choice(kind=kind) if issubclass(kind, enum.Flag):
            members = flag_members(kind)
            return Type(FLAG, (), kind.__name__, tuple(members), tuple(members.values()))
        case Choice(kind=kind, members=listed):
            return Type(ENUM, (), kind.__name__, tuple(member.name for member in listed))
        case Record(kind=kind, names=names) | Row(kind=type() as kind, names=names):
            return Type(RECORD, (), kind.__name__, tuple(names))
    return Type({Maybe: OPTIONAL, Many: LIST, Row: TUPLE, Table: DICT}[type(shape)])


def items_of(shape: Shape) -> list[Shape]:
    match shape:
        case Maybe(item) | Many(_, item):
            return [item]
        case Row(items=items) | Record(items=items):
            return list(items)
        case Table(key=key, value=value):
            return [key, value]
    return []


def _shortened(records: tuple[Record, ...]) -> list[tuple[Record, ...]]:
    """The declaration as it is, with ever fewer fields, and none."""
    found: list[tuple[Record, ...]] = []
    for record in records:
        for count in range(len(record.names), -1, -1):
            short = Record(record.kind)
            short.names, short.items = record.names[:count], record.items[:count]
            found.append((short if count < len(record.names) else record,))
    return [*found, ()]
