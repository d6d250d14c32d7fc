"""Reads a server's recording, a block at a time, so that it may be longer than memory holds."""

import struct
import zlib
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec

from tickwire.base import envelope
from tickwire.base.decoding import Count, Decoder
from tickwire.base.errors import CommandError, FormatError, ProtocolError
from tickwire.base.text import printable
from tickwire.model import schema as declared
from tickwire.model.declaration import GameSpec
from tickwire.model.shapes import Shape, ShapeError
from tickwire.model.translation import Translation
from tickwire.replay.blocks import damaged, read_body
from tickwire.server.recording import (
    BLOCK_HEAD,
    FORMAT_VERSION,
    KIND,
    Heading,
    as_commands,
)
from tickwire.snapshot.blobs import MAX_BLOB_BYTES
from tickwire.snapshot.documents import scale_of, with_entity_leaves
from tickwire.snapshot.fields import Style
from tickwire.snapshot.patches import apply_patch
from tickwire.snapshot.schema import MAX_CELLS, Schema
from tickwire.state.limits import MAX_DEFINITION_CHARS
from tickwire.state.stored import OlderCode

# Unpacked: a second of changes, and a keyframe of the largest world.
MAX_BLOCK_BYTES = 48 << 20
# The declarations, the definitions of the classes, and a number for each field. A larger heading is damage.
MAX_HEADING_BYTES = 2 * declared.MAX_SCHEMA_CHARS + MAX_DEFINITION_CHARS

# A byte of a block may stand for a hundred once decoded, so a tick is decoded in parts, none larger than a world.
_CELLS = msgspec.Meta(max_length=MAX_CELLS)
_Parts = Annotated[list[msgspec.Raw], msgspec.Meta(max_length=0xFFFF)]

_BITS, _FLOAT = struct.Struct("<q"), struct.Struct("<d")
_TOO_LARGE = "its world is larger than a server's can be"
_NUMBERS = "int", "bool", "float"
# What a field reads as if its value could not be recorded.
_BLANKS = {"str": "", "bytes": b"", declared.ENUM: 0, declared.FLAG: 0, declared.LIST: [], declared.DICT: []}


class _Block(NamedTuple):
    first_tick: int
    offset: int
    is_keyframe: bool


class RecordingReader:
    """`open_file` is called for each read. Raises FormatError for what is not a sound recording of this game."""

    def __init__(self, open_file: Callable[[], BinaryIO], spec: GameSpec) -> None:
        self._open_file = open_file
        self._blocks: list[_Block] = []
        self.ticks, self.complete = 0, False
        with open_file() as file:
            envelope.read_header(file.readline(envelope.MAX_HEADER_BYTES), KIND, FORMAT_VERSION)
            if len(body := read_body(file, KIND) or b"") > MAX_HEADING_BYTES:
                raise _damaged(f"its heading takes over {MAX_HEADING_BYTES:,} bytes")
            heading = _read_heading(body)
            self._index(file)
        name, renames = spec.game_class.__name__, OlderCode(spec.game_class, [heading.definitions]).renames
        if renames.of_declared(heading.game, [name]) != name:
            raise FormatError(
                f"the recording is from another game: {printable(heading.game, 100)}, not {name}. Pass that game's "
                "class, or if the class was renamed, declare that in @tw.game(renamed=...)."
            )
        self.first_tick = self._blocks[0].first_tick
        records, self._old = Schema(spec).records, declared.Schema.decode(heading.schema)
        self._translation = Translation(as_commands(spec, records), self._old, renames, _as_recorded)
        self._records = list(map(_as_recorded, records))
        self._precisions = heading.precisions
        # By id: the recorded class, and the fields as numbers and MessagePack.
        self._world: dict[int, tuple[int, list[Any]]] = {}
        self._cells = self._blob_bytes = self._blank_cells = 0
        # The block that the world is in, the ticks of it that are still to come, and the world's tick.
        self._at: tuple[int, list[msgspec.Raw], int] | None = None

    def entities_at(self, tick: int) -> dict[int, Any]:
        at, self._at, self._blank_cells = self._at, None, 0
        try:
            self._at = self._play_to(tick, at)
            built = ((entity, self._build(*self._world[entity])) for entity in sorted(self._world))
            return {entity: each for entity, each in built if each is not None}
        except CommandError as error:
            raise FormatError(f"the recording does not fit this game: {error}") from None
        except (ShapeError, ProtocolError, LookupError, TypeError, ValueError, RecursionError, zlib.error):
            raise _damaged("its changes do not fit its world") from None

    def _index(self, file: BinaryIO) -> None:
        offset = file.tell()
        while not self.complete and (body := read_body(file, KIND)) is not None:
            if len(body) < BLOCK_HEAD.size:
                raise _damaged("a block is cut short")
            first_tick, count, is_keyframe = BLOCK_HEAD.unpack_from(body)
            if count and not (first_tick == self.ticks + 1 if self._blocks else is_keyframe):
                raise _damaged("its blocks are out of order")
            if count:
                self._blocks.append(_Block(first_tick, offset, is_keyframe))
                self.ticks = first_tick + count - 1
            self.complete, offset = not count, file.tell()
        if not self._blocks:
            raise FormatError("the recording ends before its first tick. The server stopped within a second.")

    def _play_to(
        self, tick: int, at: tuple[int, list[msgspec.Raw], int] | None
    ) -> tuple[int, list[msgspec.Raw], int]:
        keyframe = bisect_right(self._blocks, tick, key=lambda block: block.first_tick) - 1
        while not self._blocks[keyframe].is_keyframe:
            keyframe -= 1
        if at is None or at[2] > tick or at[0] < keyframe:
            at = keyframe - 1, [], self._blocks[keyframe].first_tick - 1
        number, records, reached = at
        with self._open_file() as file:
            for _ in range(tick - reached):
                if not records:
                    number += 1
                    records = self._load(file, self._blocks[number])
                self._apply(*_read_tick(records.pop()))
        return number, records, tick

    def _load(self, file: BinaryIO, block: _Block) -> list[msgspec.Raw]:
        file.seek(block.offset)
        packed = (read_body(file, KIND) or b"")[BLOCK_HEAD.size :]
        if len(body := envelope.inflate(zlib.decompressobj(), packed, MAX_BLOCK_BYTES)) > MAX_BLOCK_BYTES:
            raise _damaged(f"a block unpacks to over {MAX_BLOCK_BYTES:,} bytes")
        if block.is_keyframe:
            self._world, self._cells, self._blob_bytes = {}, 0, 0
        return _read_ticks(body)[::-1]

    def _apply(self, removed: list[int], changes: list[msgspec.Raw]) -> None:
        for entity in removed:
            fields = self._world.pop(entity)[1]
            self._cells -= len(fields) + 1
            self._blob_bytes -= sum(len(each) for each in fields if isinstance(each, bytes))
        cells = 0
        for kind, ids, columns in map(_read_changes, changes):
            cells += len(ids) * (len(columns) + 1)
            if cells > MAX_CELLS:
                raise _damaged(_TOO_LARGE)
            self._change(kind, ids, columns)

    def _change(self, kind: int, ids: list[int], encoded: list[msgspec.Raw]) -> None:
        columns = [_read_column(each, len(ids)) for each in encoded]
        entity, blank = 0, [0 if each.sort in _NUMBERS else b"" for each in self._fields_of(kind)]
        for gap, *row in zip(ids, *columns, strict=True):
            entity = _wrapped(entity + gap)
            self._cells += (len(blank) + 1) * (entity not in self._world)
            old = self._world.get(entity, (0, blank))[1]
            self._world[entity] = kind, [self._changed(*pair) for pair in zip(old, row, strict=True)]
            if self._cells > MAX_CELLS or self._blob_bytes > 2 * MAX_BLOB_BYTES:
                raise _damaged(_TOO_LARGE)

    def _changed(self, old: Any, change: Any) -> Any:
        if isinstance(old, int):
            return _wrapped(old + change)
        if not change:
            return old
        new = apply_patch(old, change[0], change[1:], MAX_BLOB_BYTES, MAX_BLOB_BYTES)[0]
        self._blob_bytes += len(new) - len(old)
        return new

    def _fields_of(self, kind: int) -> list[declared.Type]:
        return [self._old.types[item] for item in self._old.types[self._old.commands[kind]].items]

    def _build(self, kind: int, fields: list[Any]) -> Any:
        plain = list(map(self._plain, self._fields_of(kind), self._precisions[kind], fields))
        translated = self._translation.fields(self._old.commands[kind], plain)
        # The server counts the depth of a value from its field, not from its entity.
        return translated and self._records[translated[0]].unpack(translated[1], -1)

    def _plain(self, field: declared.Type, precision: float | None, value: Any) -> Any:
        if field.sort not in _NUMBERS:
            return _read_plain(value) if value else self._blank(field)
        if field.sort != "float":
            return bool(value) if field.sort == "bool" else value
        multiplier, divisor = scale_of(precision or 1.0)
        return value * multiplier / divisor if precision else _FLOAT.unpack(_BITS.pack(value))[0]

    def _blank(self, field: declared.Type) -> Any:
        """For a value that could not be recorded."""
        self._blank_cells += 1
        if self._blank_cells > MAX_CELLS:
            raise _damaged(_TOO_LARGE)
        if field.sort in (declared.RECORD, declared.TUPLE):
            return [self._plain(self._old.types[item], None, 0) for item in field.items]
        return _BLANKS.get(field.sort)


def _read_column(encoded: msgspec.Raw, length: int) -> list[int | bytes]:
    if len(column := _read_cells(memoryview(encoded))) != length:
        raise ValueError("another number of entities")
    return column


def _as_recorded(shape: Shape) -> Shape:
    return with_entity_leaves(shape, Style(), False, {})


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


_damaged = partial(damaged, kind=KIND)
_read_heading = Decoder[Heading](Heading, lambda _: _damaged("its heading is cut short or unreadable"))
_read_ticks = Decoder[list[msgspec.Raw]](_Parts, _damaged)
# A `TickRecord`, one of its `Changes`, and one column of that.
_read_tick = Decoder[Any](tuple[Annotated[list[int], _CELLS], _Parts], _damaged)
_read_changes = Decoder[Any](
    tuple[Count, Annotated[list[int], _CELLS, msgspec.Meta(min_length=1)], _Parts], _damaged
)
_read_cells = Decoder[list[int | bytes]](Annotated[list[int | bytes], _CELLS], _damaged)
_read_plain = Decoder[Any](Any, _damaged)
