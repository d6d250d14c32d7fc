"""Entities between and beyond two snapshots. A picture is a guess: it is drawn, and never a baseline."""

import math
from typing import NamedTuple

import numpy as np

from tickwire.snapshot.columns import Cells, Flags, Floats
from tickwire.snapshot.schema import EntityType, Schema, Snapshot, Table, locate

# A wrong guess fades out over this long: too slow to see as a pop, too quick to feel as a drift.
FADE_SECONDS = 0.15


class Blended(NamedTuple):
    """One class's entities. `floats` stands in for the table's float columns."""

    table: Table
    floats: Floats


Picture = list[Blended]


class _Motion(NamedTuple):
    """For each entity of the later table that the earlier has too: its two rows, and how its floats moved."""

    rows_before: Cells
    rows_after: Cells
    change: Floats
    jumped: Flags


def _motion(kind: EntityType, before: Blended, after: Blended) -> _Motion:
    rows, found = locate(after.table.ids, before.table.ids)
    rows_before, rows_after = rows[found], found.nonzero()[0]
    jumped = np.zeros(len(rows_after), np.bool_)
    with np.errstate(all="ignore"):
        change = after.floats[rows_after] - before.floats[rows_before]
        change[~np.isfinite(change)] = 0
        for index, (column, style) in enumerate(kind.styles.items()):
            moved = change[:, index]
            if guard := kind.columns[column].guard:
                flags = column - guard
                moved[before.table.cells[rows_before, flags] != after.table.cells[rows_after, flags]] = 0
            if style.blend == "angle":
                moved -= np.rint(moved / math.tau) * math.tau
            if style.jump is not None:
                jumped |= np.abs(moved) > style.jump
            if style.blend == "none":
                moved[:] = 0
    change[jumped] = 0
    return _Motion(rows_before, rows_after, change, jumped)


def _shifted(blended: Blended, rows: Cells, change: Floats, fraction: float) -> Blended:
    floats = blended.floats.copy()
    with np.errstate(all="ignore"):
        shift = change * fraction
        # Adding zero would turn -0.0 into 0.0.
        floats[rows] = np.where(shift == 0, floats[rows], floats[rows] + shift)
    return Blended(blended.table, floats)


class Segment:
    """The straight line through two snapshots, which may be one and the same."""

    def __init__(self, schema: Schema, older: Snapshot, newer: Snapshot) -> None:
        self.ticks = older.tick, newer.tick
        self._span = max(1, newer.tick - older.tick)
        self._parts: list[tuple[Blended, Blended, _Motion]] = []
        for kind, old, new in zip(schema.kinds, older.tables, newer.tables, strict=True):
            before, after = Blended(old, kind.floats(old)), Blended(new, kind.floats(new))
            motion = _motion(kind, before, after)
            if motion.jumped.any():
                # A teleport shows at once. Waiting could pull the entity back from where it was guessed to be.
                before = Blended(Table(old.ids, old.cells.copy(), old.blobs.copy()), before.floats)
                here, there = motion.rows_before[motion.jumped], motion.rows_after[motion.jumped]
                before.table.cells[here], before.table.blobs[here] = new.cells[there], new.blobs[there]
                before.floats[here] = after.floats[there]
            self._parts.append((before, after, motion))

    def at(self, tick: float, *, with_departing: bool = True) -> Picture:
        """What does not blend is the older snapshot's, until the newer one's tick."""
        if tick >= self.ticks[1]:
            return self.from_newer(tick)
        fraction = max(0.0, tick - self.ticks[0]) / self._span
        picture = []
        for before, _, motion in self._parts:
            table, floats = _shifted(before, motion.rows_before, motion.change, fraction)
            rows = motion.rows_before
            picture.append(
                Blended(table, floats) if with_departing else Blended(table.take(rows), floats[rows])
            )
        return picture

    def from_newer(self, tick: float) -> Picture:
        fraction = (tick - self.ticks[1]) / self._span
        return [
            _shifted(after, motion.rows_after, motion.change, fraction) for _, after, motion in self._parts
        ]


class Correction:
    """The gap between what was drawn and what is now known, which closes over FADE_SECONDS."""

    def __init__(self, schema: Schema, drawn: Picture, known: Picture, seconds: float) -> None:
        self._started = seconds
        self._gaps = []
        for kind, before, after in zip(schema.kinds, drawn, known, strict=True):
            motion = _motion(kind, before, after)
            self._gaps.append((after.table.ids[motion.rows_after], motion.change))

    def apply(self, picture: Picture, seconds: float) -> Picture:
        left = 1 - (seconds - self._started) / FADE_SECONDS
        if left <= 0:
            return picture
        corrected = []
        for blended, (ids, change) in zip(picture, self._gaps, strict=True):
            rows, found = locate(ids, blended.table.ids)
            corrected.append(_shifted(blended, rows[found], change[found], -left))
        return corrected
