"""A snapshot as its difference from a baseline. For each replicated class, in this order:

| Part | One symbol or number for each | Context |
|---|---|---|
| New ids | The count, then the gaps between them | Which of the three it is |
| Statuses | Row: gone, the same or changed | What last happened to the row, and how long ago |
| Masks | Four columns of a changed row: which changed | Which did in the baseline, and the mask before |
| Values | Changed cell: its distance from zero, its old value or its trend | Column, and the size of the trend |
| Bytes | Byte of a changed blob | Column |
"""

from typing import NamedTuple

import numpy as np

from tickwire.base.errors import ProtocolError
from tickwire.model.shapes import ShapeError
from tickwire.snapshot.baselines import LEFT, Baseline, Tracked
from tickwire.snapshot.coder import Reader, Writer
from tickwire.snapshot.columns import Cells, Flags
from tickwire.snapshot.comparison import Comparison, Flagged, TableDelta
from tickwire.snapshot.models import Model
from tickwire.snapshot.schema import (
    MAX_BLOB_BYTES,
    MAX_CELLS,
    EntityType,
    Schema,
    Snapshot,
    Table,
    among,
    take_rows,
)
from tickwire.snapshot.symbols import (
    ALPHABETS,
    BYTE,
    CHANGED,
    GONE,
    MASK,
    MASK_BITS,
    NUMBER,
    SAME,
    STATUS,
    magnitudes,
)

# New cells and blob bytes that one byte of a frame may stand for, so that a few bytes cannot make a client
# build a world. A frame that packs tighter is padded with zeros, which the decoder ignores.
MAX_EXPANSION = 256

_AGE_STEPS = (1, 2, 4, 8, 32, 256)
_TREND_STEPS = (1, 4, 16, 64, 1024)
# How many steps each number has reached, up to the last step.
_AGE_CLASSES, _TREND_CLASSES = (
    np.searchsorted(steps, np.arange(steps[-1] + 1), "right") for steps in (_AGE_STEPS, _TREND_STEPS)
)
_BIT_VALUES = 1 << np.arange(MASK_BITS)
_MASKS = 1 << MASK_BITS
_CONTEXTS_PER_COLUMN = 32


class Encoded(NamedTuple):
    """`result` is what the client will hold. `contexts` and `symbols` are there to learn from."""

    data: bytes
    result: Baseline
    contexts: Cells
    symbols: Cells


class DeltaCodec:
    """In a game that hides entities, one that returns to view is coded against how it was last seen."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._remember = schema.hides
        self._parts: list[_TableCodec] = []
        first_slot = 1
        for kind in schema.kinds:
            self._parts.append(_TableCodec(kind, first_slot))
            first_slot += (len(kind.columns) + MASK_BITS) * _CONTEXTS_PER_COLUMN
        no_ids = np.zeros(0, np.int64)
        self.empty = Baseline(0, 1, tuple(Tracked.of_new(kind, no_ids) for kind in schema.kinds))

    def compare(self, snapshot: Snapshot, baseline: Baseline) -> Comparison:
        elapsed = snapshot.tick - baseline.tick
        deltas = tuple(
            part.compare(known, table, elapsed, self._remember)
            for part, known, table in zip(self._parts, baseline.tracks, snapshot.tables, strict=True)
        )
        return Comparison(deltas, Baseline(snapshot.tick, elapsed, tuple(d.result for d in deltas)))

    def encode(self, snapshot: Snapshot, baseline: Baseline, model: Model) -> Encoded:
        return self.write(self.compare(snapshot, baseline), baseline, model)

    def write(self, comparison: Comparison, baseline: Baseline, model: Model) -> Encoded:
        """`comparison` is with this baseline, or with another of its tick that has the same rows."""
        writer, elapsed, work = Writer(model), comparison.result.span, 0
        for part, known, delta in zip(self._parts, baseline.tracks, comparison.deltas, strict=True):
            part.write_ids(writer, known, delta.new_ids)
            track = known.with_new(part.kind, delta.new_ids)
            work += len(delta.new_ids) * (len(part.kind.columns) + 1)
            if len(track.ages):
                writer.symbols(part.status_contexts(track), delta.statuses)
            if len(delta.rows):
                work += part.write_rows(writer, track.take(delta.rows), delta, elapsed, baseline.span)
        data = writer.finish().ljust(work // MAX_EXPANSION, b"\0")
        return Encoded(data, comparison.result, *writer.written())

    def decode(self, data: bytes, tick: int, baseline: Baseline, model: Model) -> Baseline:
        """Raises ProtocolError for what `encode` cannot have written. `tick` is after the baseline's."""
        reader, elapsed, tracks = Reader(model, data), tick - baseline.tick, []
        budget = _Budget(len(data))
        for part, known in zip(self._parts, baseline.tracks, strict=True):
            track = known.with_new(part.kind, part.read_ids(reader, known, budget))
            if len(track.ages):
                statuses = reader.symbols(part.status_contexts(track))
                rows = (statuses == CHANGED).nonzero()[0]
                before = track.take(rows)
                changed = before.table
                if len(rows):
                    changed = part.read_rows(reader, before, elapsed, baseline.span, budget)
                part.check(changed, track.table.take((statuses == SAME) & (track.events >= LEFT)))
                track = track.after(elapsed, statuses != GONE, rows, changed, self._remember)
            tracks.append(track)
        result = Baseline(tick, elapsed, tuple(tracks))
        if excess := self._schema.excess(result.snapshot.tables):
            raise ProtocolError(excess)
        return result


class _Budget:
    """How much a frame may still make the client allocate."""

    def __init__(self, frame_bytes: int) -> None:
        self._left = {
            "either": (frame_bytes + 1) * MAX_EXPANSION,
            "cells": MAX_CELLS,
            "bytes": MAX_BLOB_BYTES,
        }

    def spend(self, what: str, amount: int) -> None:
        self._left[what] -= amount
        self._left["either"] -= amount
        if amount < 0 or min(self._left.values()) < 0:
            raise ProtocolError(f"the frame claims too many {what}")


class _TableCodec:
    """One class's share of a frame. Each `write_` method has a `read_` that picks the same contexts."""

    def __init__(self, kind: EntityType, first_slot: int) -> None:
        self.kind = kind
        self._first_slot = first_slot
        self._width = len(kind.columns)
        self._groups = -(-self._width // MASK_BITS)
        self._count_context = self._contexts(NUMBER, np.zeros(1, np.int64))

    def _contexts(self, alphabet: int, slots: Cells) -> Cells:
        return slots * ALPHABETS + (self._first_slot * ALPHABETS + alphabet)

    def status_contexts(self, track: Tracked) -> Cells:
        return self._contexts(STATUS, _AGE_CLASSES.take(track.ages, mode="clip") * 4 + track.events)

    def write_ids(self, writer: Writer, known: Tracked, ids: Cells) -> None:
        writer.count(self._count_context, len(ids))
        if len(ids):
            writer.numbers(self._id_contexts(len(ids)), np.diff(ids, prepend=_last_id(known)))

    def read_ids(self, reader: Reader, known: Tracked, budget: _Budget) -> Cells:
        count = reader.count(self._count_context)
        if not count:
            return known.table.ids[:0]
        budget.spend("cells", count * (self._width + 1))
        ids: Cells = reader.numbers(self._id_contexts(count)).cumsum() + _last_id(known)
        if (ids[1:] <= ids[:-1]).any() or among(ids, known.table.ids).any():
            raise ProtocolError("the frame repeats an id")
        return ids

    def _id_contexts(self, count: int) -> Cells:
        return self._contexts(NUMBER, np.minimum(np.arange(1, count + 1), 2))

    def compare(self, known: Tracked, table: Table, elapsed: int, remember: bool) -> TableDelta:
        new_ids = table.ids[~among(table.ids, known.table.ids)]
        track = known.with_new(self.kind, new_ids)
        present = among(track.table.ids, table.ids)
        old = track.table if len(table.ids) == len(present) else track.table.take(present)
        flags = table.cells != old.cells
        if self.kind.blob_columns:
            flags[:, self.kind.blob_columns] |= table.blobs != old.blobs
        # `flags.any(axis=1)` is several times slower on rows this short.
        differing = np.bincount(Flagged.of(flags).rows).nonzero()[0]
        rows, changed = present.nonzero()[0][differing], table.take(differing)
        flags, statuses = take_rows(flags, differing), present.astype(np.int64) * SAME
        statuses[rows] = CHANGED
        result = track.after(elapsed, present, rows, changed, remember)
        return TableDelta(
            new_ids, statuses, rows, changed, flags, Flagged.of(flags), self._masks(flags), result
        )

    def write_rows(self, writer: Writer, old: Tracked, delta: TableDelta, elapsed: int, span: int) -> int:
        """Returns the number of blob bytes."""
        new, flags, masks, earlier = delta.changed, delta.flags, delta.masks, self._earlier_masks(old)
        before = np.zeros(masks.shape, np.int64)
        before[1:] = _context_shift(masks[:-1], earlier[:-1])
        writer.symbols(self._mask_contexts(earlier) + before, masks)
        contexts, guesses = self._value_contexts(old, delta.flagged, elapsed, span)
        writer.numbers(contexts, new.cells.take(delta.flagged.places), guesses)
        blob_bytes = 0
        for blob, column in enumerate(self.kind.blob_columns):
            data = np.frombuffer(b"".join(new.blobs[flags[:, column], blob]), np.uint8).astype(np.int64)
            writer.symbols(self._contexts(BYTE, np.full(len(data), column)), data)
            blob_bytes += len(data)
        return blob_bytes

    def read_rows(self, reader: Reader, old: Tracked, elapsed: int, span: int, budget: _Budget) -> Table:
        earlier = self._earlier_masks(old)
        masks, contexts = np.zeros_like(earlier), self._mask_contexts(earlier)
        for group in range(self._groups):
            before = _context_shift(masks[group - 1], earlier[group - 1]) if group else 0
            masks[group] = reader.symbols(contexts[group] + before)
        flags = (masks.T[:, :, None] & _BIT_VALUES != 0).reshape(len(old.ages), -1)[:, : self._width]
        cells, blobs = old.table.cells.copy(), old.table.blobs.copy()
        cells[flags] = reader.numbers(*self._value_contexts(old, Flagged.of(flags), elapsed, span))
        for blob, column in enumerate(self.kind.blob_columns):
            rows = flags[:, column].nonzero()[0]
            lengths = cells[rows, column].tolist()
            for length in lengths:
                budget.spend("bytes", length)
            data = reader.symbols(self._contexts(BYTE, np.full(sum(lengths), column))).astype(np.uint8)
            for row, length, end in zip(rows, lengths, np.cumsum(lengths), strict=True):
                blobs[row, blob] = data[end - length : end].tobytes()
        return Table(old.table.ids, cells, blobs)

    def check(self, *tables: Table) -> None:
        """A frame is acknowledged only if entities can be built from it."""
        try:
            for table in tables:
                self.kind.check(table)
        except ShapeError as misfit:
            raise ProtocolError(f"a value in the frame {misfit}") from None

    def _masks(self, flags: Flags) -> Cells:
        """A row for each group of columns, and a column for each entity."""
        padded = np.zeros((len(flags), self._groups * MASK_BITS), np.int64)
        padded[:, : self._width] = flags
        return (padded.reshape(len(flags), self._groups, MASK_BITS) @ _BIT_VALUES).T

    def _earlier_masks(self, old: Tracked) -> Cells:
        """The masks that the rows had in the baseline, or what happened to them instead."""
        return np.where(old.events > 0, _MASKS - 1 + old.events, self._masks(old.trend != 0))

    def _mask_contexts(self, earlier: Cells) -> Cells:
        groups = np.arange(self._groups)[:, None]
        return self._contexts(MASK, groups * (MASK_BITS * _CONTEXTS_PER_COLUMN) + earlier * 3)

    def _value_contexts(self, old: Tracked, flagged: Flagged, elapsed: int, span: int) -> tuple[Cells, Cells]:
        """The contexts of the flagged cells, and their guesses."""
        rows, columns, places = flagged
        values, trend, events = old.table.cells.take(places), old.trend.take(places), old.events[rows]
        sizes = _TREND_CLASSES[np.minimum(magnitudes(trend), _TREND_STEPS[-1]).view(np.int64)]
        slots = (
            3 + columns * _CONTEXTS_PER_COLUMN + np.where(events >= LEFT, len(_TREND_STEPS) + events, sizes)
        )
        guesses = np.zeros((3, len(rows)), np.int64)
        guesses[0] = values
        guesses[1] = values + (trend if elapsed == span else (trend * elapsed + span // 2) // span)
        return self._contexts(NUMBER, slots), guesses


def _context_shift(masks: Cells, earlier: Cells) -> Cells:
    """How a mask moves the next one's context: by whether it is as in the baseline, empty or something else."""
    return np.where(masks == earlier, 0, np.where(masks, 2 * ALPHABETS, ALPHABETS))


def _last_id(track: Tracked) -> np.int64:
    return np.int64(track.table.ids[-1] if len(track.ages) else 0)
