"""Reads one frame. delta.py has its layout. All that no encoder writes raises ProtocolError."""

import numpy as np

from tickwire.base.errors import ProtocolError
from tickwire.base.varints import Cursor
from tickwire.model.shapes import ShapeError
from tickwire.snapshot import delta
from tickwire.snapshot.arrays import NO_CELLS, Cells
from tickwire.snapshot.baselines import EVENT_MASK, IDS, LEFT, STAMPS, VERSIONS, Baseline
from tickwire.snapshot.blobs import MAX_BLOB_BYTES, Blob
from tickwire.snapshot.coder import Reader
from tickwire.snapshot.columns import Purpose
from tickwire.snapshot.models import Model
from tickwire.snapshot.patches import FORMS, apply_patch
from tickwire.snapshot.pictures import Picture
from tickwire.snapshot.schema import MAX_CELLS, QUAD, Snapshot
from tickwire.snapshot.store import Store
from tickwire.snapshot.symbols import CHANGED, REPLACED


def decode(store: Store, data: bytes, tick: int, baseline: Baseline, model: Model) -> Baseline:
    """`tick` is after the baseline's. What fails leaves only unused versions in the store."""
    return _Decoding(store, data, tick, baseline, model).result()


class _Decoding:
    def __init__(self, store: Store, data: bytes, tick: int, baseline: Baseline, model: Model) -> None:
        self._store, self._schema, self._tick, self._baseline = store, store.schema, tick, baseline
        self._budget = (len(data) + 1) * delta.MAX_EXPANSION
        if store.schema.has_blobs:
            cursor = Cursor(data)
            self._long_patches, data = Cursor(cursor.take(cursor.varint())), cursor.rest()
        self._reader = Reader(model, data)

    def result(self) -> Baseline:
        store, schema, table = self._store, self._schema, self._baseline.table
        rows, new_ids = self._read_rows(table)
        statuses = self._reader.symbols(
            delta.status_contexts(store, table, rows, self._baseline.tick).tolist()
        )
        changed, replaced = (statuses == CHANGED).nonzero()[0], (statuses == REPLACED).nonzero()[0]
        coded = np.concatenate((changed, replaced))
        versions = table[VERSIONS].take(rows)
        fresh_tags = self._read_tags(len(replaced) + len(new_ids))
        sources = delta.Sources.of(store, table, rows.take(changed), fresh_tags)
        places = self._read_cells(sources)
        ids = np.concatenate((table[IDS].take(rows.take(coded)), new_ids))
        tags = np.concatenate((store.tags.take(versions.take(changed)), fresh_tags))
        made = store.add(ids, tags, sources.cells)
        if len(doubtful := self._doubtful(sources, places, tags, len(changed))):
            self._check(Snapshot(self._tick, ids, tags, made, store.quads, store.blobs).take(doubtful))

        versions[coded], table = made[: len(coded)], table.copy()
        delta.advance(table, self._tick, rows, statuses, versions, schema.remembers)
        if len(new_ids):
            table = np.concatenate((table, delta.arrivals(new_ids, made[len(coded) :], self._tick)), axis=1)
            table = table.take(table[IDS].argsort(kind="stable"), axis=1)
            if np.count_nonzero(table[IDS, 1:] == table[IDS, :-1]):
                raise ProtocolError("the frame repeats an id")
        is_large = table.shape[1] * schema.slot_count > MAX_CELLS
        if is_large and schema.quad_counts.take(store.tags.take(table[VERSIONS])).sum() > MAX_CELLS:
            raise ProtocolError("the world is too large")
        in_view = int(np.count_nonzero(table[STAMPS] & EVENT_MASK != LEFT))
        return Baseline.after(self._baseline, self._tick, table, in_view, schema.remembers)

    def _read_rows(self, table: Cells) -> tuple[Cells, Cells]:
        """The rows that have a status, and the new ids."""
        is_busy = table[STAMPS] >= delta.busy_from(self._baseline.tick)
        rows = is_busy.nonzero()[0]
        idle_count, new_count = self._reader.numbers([delta.IDLE_COUNT, delta.NEW_COUNT]).tolist()
        if not (0 <= idle_count <= len(is_busy) - len(rows) and 0 <= new_count * QUAD <= self._budget):
            raise ProtocolError("the frame claims more than it holds")
        if not idle_count + new_count:
            return rows, NO_CELLS
        contexts = [delta.IDLE_GAP] * idle_count + [delta.FIRST_ID] * (new_count > 0)
        gaps = self._reader.numbers(contexts + [delta.NEXT_ID] * (new_count - 1))
        if idle_count:
            idle, skipped = (~is_busy).nonzero()[0], gaps[:idle_count].tolist()
            if min(skipped) < 0 or sum(skipped) + idle_count > len(idle):
                raise ProtocolError("the frame names a row that does not exist")
            rows = np.concatenate((rows, idle.take((gaps[:idle_count] + 1).cumsum() - 1)))
        return rows, gaps[idle_count:].cumsum() + (table[IDS, -1] if len(is_busy) else 0)

    def _read_tags(self, count: int) -> Cells:
        if not count:
            return NO_CELLS
        tags = self._reader.numbers([delta.TAG] * count)
        if tags.view(np.uint64).max() >= len(self._schema.quad_counts):
            raise ProtocolError("the frame names a class that does not exist")
        self._budget -= int(self._schema.quad_counts.take(tags).sum()) * QUAD
        if self._budget < 0:
            raise ProtocolError("the frame claims more than it holds")
        return tags

    def _read_cells(self, sources: delta.Sources) -> Cells:
        """Writes them into `sources`, and returns their places."""
        earlier = sources.earlier_masks()
        contexts = sources.mask_contexts(earlier).tolist()
        if self._schema.has_single_quads:
            masks = self._reader.symbols(contexts)
        else:
            # Each mask but an entity's last moves the context of the next.
            shifts = delta.MASK_SHIFTS.tolist()
            follows = zip([0, *earlier.tolist()], sources.depths.tolist(), strict=False)
            masks = self._reader.chained_symbols(
                contexts, [depth and shifts[mask] for mask, depth in follows]
            )
        places = delta.MASK_FLAGS.take(masks, axis=0).ravel().nonzero()[0]
        values = sources.values(self._schema, places, self._tick - self._baseline.tick, self._baseline.span)
        numbers = self._reader.numbers(values.contexts.tolist(), values.guesses)
        if len(values.blobs):
            numbers[values.blobs] = self._read_blobs(values, numbers.take(values.blobs).tolist())
        sources.cells.put(places, numbers)
        return places

    def _read_blobs(self, values: delta.Values, headers: list[int]) -> list[int]:
        cells, room_bytes = [], MAX_BLOB_BYTES
        for old, context, header in zip(
            values.old_blobs, values.byte_contexts.tolist(), headers, strict=True
        ):
            length, form = divmod(header, FORMS)
            if not 0 <= length <= self._budget:
                raise ProtocolError("the frame claims more than it holds")
            if length > delta.MAX_CODED_PATCH_BYTES:
                patch = self._long_patches.take(length)
            else:
                patch = bytes(self._reader.symbols([context] * length).tolist())
            limit_bytes = min(self._budget, MAX_BLOB_BYTES)
            data, size_bytes = apply_patch(self._store.blobs[old], form, patch, limit_bytes, room_bytes)
            self._budget, room_bytes = self._budget - size_bytes, room_bytes - len(data)
            self._store.add_blob(blob := Blob(data))
            cells.append(blob.cell)
        return cells

    def _doubtful(self, sources: delta.Sources, places: Cells, tags: Cells, changed_count: int) -> Cells:
        """The entities that might not be built. One that could be, and has changed only in floats, still can."""
        is_doubtful = self._schema.is_fallible.take(tags)
        if is_doubtful[:changed_count].any():
            is_float = self._schema.is_float.take(sources.slots, axis=0).take(places)
            only_moved = np.arange(len(tags)) < changed_count
            only_moved[sources.rows.take(places.compress(~is_float) >> 2)] = False
            is_doubtful &= ~only_moved
        return is_doubtful.nonzero()[0]

    def _check(self, made: Snapshot) -> None:
        """A frame is acknowledged only if entities can be built from it."""
        try:
            Picture.of(self._schema, made).entities(Purpose.DRAWN)
        except ShapeError as misfit:
            raise ProtocolError(f"a value in the frame {misfit}") from None
