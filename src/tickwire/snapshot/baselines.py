"""What both ends know once a frame is decoded, and may code the next frame against.

Beside the entities that is how each had just changed. It all follows from the frame and its own baseline, never
from frames that merely happened to arrive, so both ends hold the same.
"""

import numpy as np

from tickwire.snapshot.arrays import Cells
from tickwire.snapshot.schema import Snapshot
from tickwire.snapshot.store import Store

# Entities that are remembered out of view, if the schema `remembers`. Past it, the older half are forgotten.
MAX_REMEMBERED = 256

# What last happened to a row. NEW is only for those that the frame being coded introduces.
MOVED, ARRIVED, LEFT, NEW = range(4)
EVENT_BITS = 2
EVENT_MASK = (1 << EVENT_BITS) - 1

# The rows of a baseline's table. EARLIER has the version before this frame, and STAMPS the last event and its tick.
IDS, VERSIONS, EARLIER, STAMPS = range(4)


class Baseline:
    """`table` has a column for each entity, in order of id. `span` is the ticks since the frame's own baseline."""

    __slots__ = ("span", "table", "tick")

    def __init__(self, tick: int, span: int, table: Cells) -> None:
        self.tick, self.span, self.table = tick, span, table

    @classmethod
    def after(cls, before: "Baseline", tick: int, table: Cells, in_view: int, remembers: bool) -> "Baseline":
        if table.shape[1] - in_view > MAX_REMEMBERED * remembers:
            stamps = table[STAMPS]
            gone = (stamps & EVENT_MASK == LEFT).nonzero()[0]
            is_kept = np.ones(len(stamps), np.bool_)
            if remembers:
                gone = gone.take(stamps.take(gone).argsort(kind="stable"))[: -MAX_REMEMBERED // 2]
            is_kept[gone] = False
            table = table.compress(is_kept, axis=1)
        return cls(tick, tick - before.tick, table)

    def unchanged_at(self, tick: int, remembers: bool) -> "Baseline":
        table = self.table.copy()
        table[EARLIER] = table[VERSIONS]
        if not remembers:
            table[STAMPS] = 0
        return Baseline(tick, tick - self.tick, table)

    def snapshot(self, store: Store) -> Snapshot:
        rows = (self.table[STAMPS] & EVENT_MASK != LEFT).nonzero()[0]
        ids, versions = self.table[IDS].take(rows), self.table[VERSIONS].take(rows)
        return Snapshot(self.tick, ids, store.tags.take(versions), versions, store.quads, store.blobs)

    @property
    def held_versions(self) -> Cells:
        return self.table[VERSIONS:STAMPS]


EMPTY = Baseline(0, 1, np.zeros((4, 0), np.int64))
