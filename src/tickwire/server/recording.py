"""A server's recording: the whole world on every tick, as changes, with a keyframe now and then.

It does not depend on the wire, which may change with any release.

A recording is the line `tickwire recording 1`, then blocks framed as a replay's are. The first is a MessagePack
heading, which describes the classes. Each of the others has its first tick (8 bytes), its number of ticks (2) and
whether it opens with a keyframe (1), little-endian, then a zlib stream of the changes of each tick. A block of no
ticks marks the end.
"""

import dataclasses
import struct
import zlib
from typing import Annotated, Any

import msgspec
import numpy as np

from tickwire.base import envelope
from tickwire.base.decoding import Count, Packed
from tickwire.model import schema as declared
from tickwire.model.commands import Codec
from tickwire.model.declaration import GameSpec
from tickwire.model.shapes import Record, Scalar, Shape
from tickwire.replay.blocks import framed
from tickwire.snapshot.arrays import Cells, locate
from tickwire.snapshot.columns import Documents, Layout, layout_of
from tickwire.snapshot.documents import Document
from tickwire.snapshot.exact import swap_exact
from tickwire.snapshot.fields import Style, style_of
from tickwire.snapshot.misfits import Misfits
from tickwire.snapshot.patches import make_patch
from tickwire.snapshot.reading import WorldReader, require_mapping
from tickwire.snapshot.schema import LIVES, QUAD, EntityType, Schema, Snapshot
from tickwire.state.stored import definitions_of

KIND, FORMAT_VERSION = "recording", 1
# A block goes to the file after a second, or sooner once it has this many bytes.
MAX_WAITING_BYTES = 1 << 20
# The least time between keyframes, and so about the most that a seek has to play through.
KEYFRAME_SECONDS = 10

# A block's first tick, its number of ticks, and whether it opens with a keyframe. No ticks mark the end.
BLOCK_HEAD = struct.Struct("<QH?")

NUMBERS = Scalar(int), Scalar(bool), Scalar(float)


class Heading(msgspec.Struct, frozen=True):
    """`schema` describes the classes, and `precisions` has one for each of their fields."""

    game: str
    schema: str
    definitions: str
    precisions: list[list[Annotated[float, msgspec.Meta(gt=0, lt=1e300)] | None]]


class Changes(Packed, frozen=True):
    """The entities of one class that are new or have changed. `ids` are differences, each from the one before.

    A number's column has differences from the old values, or from zeros. Any other field's has patches, each with
    its form as its first byte, or nothing where there is no change.
    """

    kind: Count
    ids: list[int]
    columns: list[list[int | bytes]]


class TickRecord(Packed, frozen=True):
    """The `removed` go first. An entity that changes its class is among them."""

    removed: list[int]
    changes: list[Changes]


def as_commands(spec: GameSpec, records: list[Record]) -> GameSpec:
    """Entities are fitted to an edited game as commands are."""
    nothing = Codec("", ())
    return dataclasses.replace(spec, commands=Codec("replicated", records, 1), input=nothing, options=nothing)


class Recorder:
    def __init__(self, spec: GameSpec, tick_rate: int, misfits: Misfits) -> None:
        self._schema = schema = Schema(spec, _field_layout)
        self._reader = WorldReader(schema, misfits)
        self._tick_rate = tick_rate
        self._nothing = self._last = self._reader.read(0, {})
        self._records: list[bytes] = []
        self._first_tick = self._keyframe_tick = 0
        self._waiting_bytes = self._keyframe_bytes = self._bytes_since_keyframe = 0
        heading = Heading(
            spec.game_class.__name__,
            declared.Schema.of(as_commands(spec, schema.records)).encode(),
            definitions_of(spec.game_class, ()),
            [[style_of(each).precision for each in dataclasses.fields(kind.type)] for kind in schema.kinds],
        )
        self._output = [envelope.header(KIND, FORMAT_VERSION), framed(msgspec.msgpack.encode(heading))]

    def observe(self, game: Any, tick: int) -> None:
        world = self._reader.read(tick, require_mapping(game.entities()))
        is_due = tick - self._keyframe_tick >= KEYFRAME_SECONDS * self._tick_rate
        # A world that hardly changes needs no second keyframe.
        is_worth_it = is_due and self._bytes_since_keyframe >= self._keyframe_bytes and not self._records
        is_keyframe = is_worth_it or not self._keyframe_bytes
        record = msgspec.msgpack.encode(self._difference(self._nothing if is_keyframe else self._last, world))
        if is_keyframe:
            self._keyframe_tick, self._keyframe_bytes, self._bytes_since_keyframe = tick, len(record), 0
        else:
            self._bytes_since_keyframe += len(record)
        self._first_tick, self._last = tick - len(self._records), world
        self._records.append(record)
        self._waiting_bytes += len(record)
        if len(self._records) >= self._tick_rate or self._waiting_bytes >= MAX_WAITING_BYTES:
            self._end_block()

    def finish(self) -> None:
        self._end_block()
        self._output.append(framed(BLOCK_HEAD.pack(self._last.tick + 1, 0, False)))

    def take(self) -> bytes:
        output, self._output = self._output, []
        return b"".join(output)

    def _end_block(self) -> None:
        if self._records:
            head = BLOCK_HEAD.pack(
                self._first_tick, len(self._records), self._first_tick == self._keyframe_tick
            )
            body = msgspec.msgpack.encode(list(map(msgspec.Raw, self._records)))
            self._output.append(framed(head + zlib.compress(body, 1)))
            self._records, self._waiting_bytes = [], 0

    def _difference(self, old: Snapshot, new: Snapshot) -> TickRecord:
        if old.quads is new.quads:
            return TickRecord([], [])
        old_rows, stays = locate(new.ids, old.ids)
        stays[stays] = old.tags.take(old_rows[stays]) == new.tags[stays]
        changes = []
        for code, kind in enumerate(self._schema.kinds):
            rows = (new.tags == code * LIVES).nonzero()[0]
            after, is_old = _cells(kind, new, rows), stays.take(rows)
            before = np.zeros_like(after)
            before[is_old] = _cells(kind, old, old_rows.take(rows[is_old]))
            if len(changed := (~is_old | (before != after).any(axis=1)).nonzero()[0]):
                columns = _columns(kind, before[changed].T, after[changed].T, old, new)
                changes.append(
                    Changes(code, np.diff(new.ids.take(rows[changed]), prepend=0).tolist(), columns)
                )
        return TickRecord(np.delete(old.ids, old_rows[stays]).tolist(), changes)


def _field_layout(shape: Shape, style: Style) -> Layout:
    return layout_of(shape, style) if shape in NUMBERS else Documents(Document(shape, style, in_steps=False))


def _cells(kind: EntityType, snapshot: Snapshot, rows: Cells) -> Cells:
    return snapshot.quads.take(snapshot.starts.take(rows)[:, None] * QUAD + np.arange(len(kind.layout.parts)))


def _columns(
    kind: EntityType, before: Cells, after: Cells, old: Snapshot, new: Snapshot
) -> list[list[int | bytes]]:
    columns = []
    for column, was, now in zip(kind.columns, before, after, strict=False):
        if column.is_blob:
            pairs = zip(was.tolist(), now.tolist(), strict=True)
            columns.append([b"" if a == b else _patch(old.blobs[a], new.blobs[b]) for a, b in pairs])
        elif column.style and column.style.precision is None:
            columns.append((swap_exact(now) - swap_exact(was)).tolist())
        else:
            columns.append((now - was).tolist())
    return columns  # type: ignore[return-value]


def _patch(old: bytes, new: bytes) -> bytes:
    patch = make_patch(old, new)
    return bytes([patch.form]) + patch.data
