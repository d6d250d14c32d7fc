"""Entities between and beyond two snapshots. A picture is a guess: it is drawn, and never a baseline."""

import math
from typing import NamedTuple

import numpy as np

from tickwire.snapshot.arrays import NO_CELLS, Cells, Floats, distinct, locate
from tickwire.snapshot.pictures import Picture, Table
from tickwire.snapshot.schema import QUAD, Snapshot

# A wrong guess fades out over this long: too slow to see as a pop, too quick to feel as a drift.
FADE_SECONDS = 0.15


class _Motion(NamedTuple):
    """For each quad of the entities that two pictures share: its two places, and how its floats moved.

    `jumped` has the later picture's rows of those that were teleported.
    """

    quads_before: Cells
    quads_after: Cells
    change: Floats
    jumped: Cells


def _shared_quads(before: Table, after: Table) -> tuple[Cells, Cells]:
    old, new = before.snapshot, after.snapshot
    if not len(old.ids):
        return NO_CELLS, NO_CELLS
    rows, found = locate(new.ids, old.ids)
    found &= old.tags.take(rows, mode="clip") == new.tags
    quads = found.take(after.rows).nonzero()[0]
    return quads + (old.starts.take(rows, mode="clip") - new.starts).take(after.rows.take(quads)), quads


def _motion(before: Picture, after: Picture, *, may_jump: bool = True) -> _Motion:
    schema, (old, new) = after.table.schema, _shared_quads(before.table, after.table)
    slots, jumped = after.table.slots.take(new), NO_CELLS
    with np.errstate(all="ignore"):
        change = after.floats.take(new, axis=0) - before.floats.take(old, axis=0)
        change[~np.isfinite(change)] = 0
        if schema.has_guards:
            guards, cells = schema.guards.take(slots, axis=0), np.arange(QUAD)
            was, now = (
                each.snapshot.quads.take(quads[:, None] * QUAD + cells - guards)
                for each, quads in ((before, old), (after, new))
            )
            change[(was != now) & (guards > 0)] = 0
        if schema.has_angles:
            change -= np.rint(change / math.tau) * math.tau * schema.is_angle.take(slots, axis=0)
        if schema.has_jumps and may_jump:
            rows = after.table.rows.take(new)
            jumped = rows.compress(
                (np.abs(change) > schema.jumps.take(slots, axis=0)).view(np.uint32).ravel()
            )
            if len(jumped):
                change[np.isin(rows, jumped)] = 0
        change *= schema.blends.take(slots, axis=0)
    moving = (change != 0).view(np.uint32).ravel().nonzero()[0]
    return _Motion(old.take(moving), new.take(moving), change.take(moving, axis=0), jumped)


def moving_rows(before: Picture, after: Picture) -> Cells:
    return distinct(after.table.rows.take(_motion(before, after).quads_after))


def _shifted(picture: Picture, quads: Cells, change: Floats, fraction: float) -> Picture:
    if not len(quads):
        return picture
    floats, moving = picture.floats.copy(), picture.floats.take(quads, axis=0)
    with np.errstate(all="ignore"):
        shift = change * fraction
        # Adding zero would turn -0.0 into 0.0.
        floats[quads] = np.where(shift, moving + shift, moving)
    return Picture(picture.table, floats)


def _with_rows_of(before: Picture, after: Picture, kept: Cells, taken: Cells) -> Picture:
    """The rows `kept` of one picture, and the rows `taken` of the other."""
    old, new = before.snapshot, after.snapshot
    pairs = (old.ids, new.ids), (old.tags, new.tags), (old.starts, new.starts + len(old.quads))
    ids, tags, starts = (np.concatenate((first.take(kept), second.take(taken))) for first, second in pairs)
    both = Snapshot(
        old.tick, ids, tags, starts, np.concatenate((old.quads, new.quads)), old.blobs | new.blobs
    )
    return Picture.of(before.table.schema, both.take(ids.argsort()))


class Segment:
    """The straight line through two pictures, which may be one and the same.

    If it `was_guessed` across, an entity that proves to be gone or replaced has no true place to return to.
    """

    def __init__(self, before: Picture, after: Picture, *, was_guessed: bool = False) -> None:
        self.ticks = before.snapshot.tick, after.snapshot.tick
        self.after = after
        self._span = max(1, self.ticks[1] - self.ticks[0])
        motion = _motion(before, after)
        if was_guessed or len(motion.jumped):
            # A teleport shows at once. Waiting could pull the entity back from where it was guessed to be.
            old, new = before.snapshot, after.snapshot
            rows, found = locate(old.ids, new.ids)
            switches = found & np.isin(rows, motion.jumped)
            if was_guessed and len(new.ids):
                switches |= found & (new.tags.take(rows, mode="clip") != old.tags)
            kept = ~switches & found if was_guessed else ~switches
            if not kept.all():
                before = _with_rows_of(before, after, kept.nonzero()[0], rows.compress(switches))
                motion = _motion(before, after)
        self._before, self._motion = before, motion

    def at(self, tick: float) -> Picture:
        """What does not blend is the older snapshot's, until the newer one's tick."""
        if tick >= self.ticks[1]:
            return self.from_newer(tick)
        fraction = max(0.0, tick - self.ticks[0]) / self._span
        return _shifted(self._before, self._motion.quads_before, self._motion.change, fraction)

    def from_newer(self, tick: float) -> Picture:
        fraction = max(-1.0, (tick - self.ticks[1]) / self._span)
        return _shifted(self.after, self._motion.quads_after, self._motion.change, fraction)


class Correction:
    """The gap between what was drawn and what is now known, which closes over `duration` from `seconds` on.

    A gap that is no error, but a change of timeline, may be wider than a field's `jump`.
    """

    def __init__(self, drawn: Picture, known: Picture, seconds: float, duration: float | None = None) -> None:
        self._known, self._duration = known.table, duration or FADE_SECONDS
        self.ends_at = seconds + self._duration
        motion = _motion(drawn, known, may_jump=duration is None)
        self._gaps = np.zeros_like(known.floats)
        self._gaps[motion.quads_after] = motion.change
        if not len(motion.change):
            self.ends_at = -math.inf

    def apply(self, picture: Picture, seconds: float) -> Picture:
        if seconds >= self.ends_at:
            return picture
        known, quads = _shared_quads(self._known, picture.table)
        return _shifted(
            picture, quads, self._gaps.take(known, axis=0), (seconds - self.ends_at) / self._duration
        )
