"""What both ends know once a frame is decoded, and may code the next frame against.

Beside the entities that is how each had just changed. It all follows from the frame and its own baseline,
never from frames that merely happened to arrive, so both ends hold the same.
"""

from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
import xxhash

from tickwire.snapshot.columns import Cells, Flags
from tickwire.snapshot.schema import EntityType, Snapshot, Table, take_rows

# Entities of one class that are remembered out of view. Each costs a symbol in every frame.
MAX_REMEMBERED = 256
# Ages stop here. An entity out of view for so many ticks is forgotten.
MAX_AGE_TICKS = 4096

# What last happened to a row. NEW is only for those that the frame being coded introduces.
MOVED, ARRIVED, LEFT, NEW = range(4)


class Tracked(NamedTuple):
    """One class's rows. `trend` is each cell's change in the frame, and `ages` the ticks since `events`."""

    table: Table
    trend: Cells
    events: Cells
    ages: Cells

    @classmethod
    def of_new(cls, kind: EntityType, ids: Cells) -> "Tracked":
        table = kind.blank(ids)
        return cls(table, table.cells, np.full(len(ids), NEW, np.int64), np.zeros(len(ids), np.int64))

    def take(self, rows: Cells | Flags) -> "Tracked":
        return Tracked(self.table.take(rows), take_rows(self.trend, rows), self.events[rows], self.ages[rows])

    def with_new(self, kind: EntityType, ids: Cells) -> "Tracked":
        """With blank rows for `ids` too."""
        if not len(ids):
            return self
        new = Tracked.of_new(kind, ids)
        pairs = zip((*self.table, *self[1:]), (*new.table, *new[1:]), strict=True)
        parts: list[Any] = list(map(np.concatenate, pairs))
        return Tracked(Table(*parts[:3]), *parts[3:]).take(parts[0].argsort(kind="stable"))

    def after(self, elapsed: int, present: Flags, rows: Cells, changed: Table, remember: bool) -> "Tracked":
        """The table `elapsed` ticks on, when `rows` have become `changed` and only `present` are in view."""
        cells, blobs = self.table.cells.copy(), self.table.blobs.copy()
        cells[rows], blobs[rows] = changed.cells, changed.blobs
        trend = cells - self.table.cells
        # Without memory nothing older than the last frame counts, so clients that missed different frames
        # soon hold equal baselines again, and share encodings.
        ages = np.minimum(self.ages + elapsed, MAX_AGE_TICKS if remember else 1)
        events = self.events.copy() if remember else np.full(len(ages), MOVED, np.int64)
        events[rows], ages[rows] = MOVED, 0
        crossed = (present != (self.events < LEFT)).nonzero()[0]
        if len(crossed):
            events[crossed], ages[crossed], trend[crossed] = np.where(present[crossed], ARRIVED, LEFT), 0, 0
        track = Tracked(Table(self.table.ids, cells, blobs), trend, events, ages)
        return track if present.all() else track._forgetting(present, MAX_REMEMBERED if remember else 0)

    def _forgetting(self, present: Flags, room: int) -> "Tracked":
        absent = (~present & (self.ages < MAX_AGE_TICKS)).nonzero()[0]
        kept = present.copy()
        kept[absent[self.ages[absent].argsort(kind="stable")[:room]]] = True
        return self if kept.all() else self.take(kept)


class Baseline:
    """`span` is the number of ticks that the trends cover."""

    def __init__(self, tick: int, span: int, tracks: tuple[Tracked, ...]) -> None:
        self.tick = tick
        self.span = span
        self.tracks = tracks

    @cached_property
    def snapshot(self) -> Snapshot:
        views = [(track.table, track.events < LEFT) for track in self.tracks]
        return Snapshot(self.tick, tuple(t if present.all() else t.take(present) for t, present in views))

    @cached_property
    def digest(self) -> bytes:
        """Equal digests code alike."""
        state = xxhash.xxh3_128(msgspec.msgpack.encode([self.tick, self.span]))
        for table, *history in self.tracks:
            for part in (table.ids, table.cells, *history):
                state.update(np.ascontiguousarray(part, "<i8").ravel().data)
            state.update(msgspec.msgpack.encode(table.blobs.ravel().tolist()))
        return state.digest()
