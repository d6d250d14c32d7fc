"""Writes the frames of many clients in one pass. delta.py has their layout."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tickwire.base.varints import varints
from tickwire.snapshot import delta
from tickwire.snapshot.arrays import Cells, Flags, locate, opens_run
from tickwire.snapshot.baselines import EVENT_MASK, IDS, LEFT, STAMPS, VERSIONS, Baseline
from tickwire.snapshot.coder import Writer
from tickwire.snapshot.models import Model
from tickwire.snapshot.patches import FORMS, Patch, make_patch
from tickwire.snapshot.schema import QUAD
from tickwire.snapshot.store import Store, Versions
from tickwire.snapshot.symbols import CHANGED, REPLACED, SAME


class Encoded(NamedTuple):
    """`result` is what the client will hold. `written` has the contexts and symbols, to learn from.

    It `has_motion` if a float that blends has changed.
    """

    data: bytes
    result: Baseline
    written: Cells
    has_motion: bool


class Encoder:
    def __init__(self, store: Store, world: Versions) -> None:
        self._store = store
        self._world = world
        # By old and new blob, for this tick and the one before: a frame repeats what is not yet acknowledged.
        self._patches: dict[tuple[int, int], Patch] = {}
        self._older_patches = self._patches
        self._tick = 0

    def encode(
        self, tick: int, seen: Flags, baselines: Sequence[Baseline], models: Sequence[Model]
    ) -> list[Encoded]:
        """`seen` has a row for each frame, and a column for each row of the world and one more. It is used up."""
        if tick != self._tick:
            self._tick, self._older_patches, self._patches = tick, self._patches, {}
        batch = _Batch(self._store, self._world, tick, seen, baselines)
        writer = Writer(len(baselines))
        batch.write_rows(writer)
        tails, work, motion = self._write_cells(writer, batch)
        codes = writer.finish(models, delta.context_count(self._store.schema))
        frames = []
        for (code, written), result, tail, cost, moves in zip(
            codes, batch.results(), tails, work, motion, strict=True
        ):
            if self._store.schema.has_blobs:
                code = varints(len(tail)) + tail + code
            frames.append(Encoded(code.ljust(cost // delta.MAX_EXPANSION, b"\0"), result, written, moves > 0))
        return frames

    def _write_cells(self, writer: Writer, batch: "_Batch") -> tuple[list[bytes], list[int], list[int]]:
        """For each frame: its long patches, the cells and bytes that its client must build, and its moving floats."""
        store, count = self._store, len(batch.ticks)
        sources = delta.Sources.of(store, batch.table, batch.changed, batch.fresh_tags)
        owners = batch.coded_owners.take(sources.rows)
        cells = store.quads.take(batch.coded_versions.take(sources.rows) + sources.depths, axis=0)
        flags = cells != sources.cells
        masks, earlier = delta.masks_of(flags), sources.earlier_masks()
        contexts = sources.mask_contexts(earlier)
        if not store.schema.has_single_quads:
            contexts[1:] += delta.MASK_SHIFTS[earlier[:-1], masks[:-1]] * (sources.depths[1:] > 0)
        writer.symbols(owners, contexts, masks)

        places = flags.ravel().nonzero()[0]
        value_owners, numbers = owners.take(places >> 2), cells.take(places)
        elapsed, spans = (batch.tick - batch.ticks).take(value_owners), batch.spans.take(value_owners)
        values = sources.values(store.schema, places, elapsed, spans)
        patches = list(map(self._patch, values.old_blobs, numbers.take(values.blobs).tolist()))
        numbers[values.blobs] = [len(patch.data) * FORMS + patch.form for patch in patches]
        writer.numbers(value_owners, values.contexts, numbers, values.guesses)

        fresh = owners[sources.rows.searchsorted(len(batch.changed)) :]
        work: list[int] = (np.bincount(fresh, minlength=count) * QUAD).tolist()
        tails: list[list[bytes]] = [[] for _ in range(count)]
        if patches:
            patch_owners, short = value_owners.take(values.blobs), []
            for owner, patch in zip(patch_owners.tolist(), patches, strict=True):
                work[owner] += patch.size_bytes
                is_short = len(patch.data) <= delta.MAX_CODED_PATCH_BYTES
                short.append(patch.data if is_short else b"")
                tails[owner].append(b"" if is_short else patch.data)
            lengths, data = list(map(len, short)), np.frombuffer(b"".join(short), np.uint8).astype(np.int64)
            writer.symbols(patch_owners.repeat(lengths), values.byte_contexts.repeat(lengths), data)
        moving = value_owners.compress(store.schema.blends.take(values.columns))
        return list(map(b"".join, tails)), work, np.bincount(moving, minlength=count).tolist()

    def _patch(self, old: int, new: int) -> Patch:
        if (key := (old, new)) not in self._patches:
            blobs = self._store.blobs
            self._patches[key] = self._older_patches.get(key) or make_patch(blobs[old], blobs[new])
        return self._patches[key]


class _Batch:
    """The baselines side by side in one table, and what has become of each row. An *owner* is a frame's number."""

    def __init__(
        self, store: Store, world: Versions, tick: int, seen: Flags, baselines: Sequence[Baseline]
    ) -> None:
        self._store, self._baselines, self.tick = store, baselines, tick
        self.table = table = np.concatenate([baseline.table for baseline in baselines], axis=1)
        self.ticks, self.spans, self._sizes, busy_from = np.array(
            [(each.tick, each.span, each.table.shape[1], delta.busy_from(each.tick)) for each in baselines]
        ).T
        self._owners = np.arange(len(baselines)).repeat(self._sizes)
        width, unheld = seen.shape[1], seen.ravel()

        # A row's place is where it is, or would be, in `seen`.
        world_rows, exists = locate(table[IDS], world.ids)
        self._places = self._owners * width + world_rows
        in_view = unheld.take(self._places) & exists
        held = self._places.compress(in_view)
        unheld[held] = False
        self._new_places = unheld.nonzero()[0]
        self._new_owners, new_rows = np.divmod(self._new_places, width)
        self._new_ids, self._new_versions = world.ids.take(new_rows), world.versions.take(new_rows)
        self._new_counts = np.bincount(self._new_owners, minlength=len(baselines))
        self._in_view = np.diff(held.searchsorted(np.arange(len(baselines) + 1) * width)) + self._new_counts

        old = table[VERSIONS]
        versions = np.where(in_view, np.append(world.versions, 0).take(world_rows), old)
        statuses = in_view.astype(np.int8)
        self._judge(statuses, (versions != old).nonzero()[0], versions)
        # A row that is equal under another version takes it, so that it is not compared again.
        table[VERSIONS] = np.where(statuses == SAME, versions, old)
        is_busy = table[STAMPS] >= busy_from.repeat(self._sizes)
        has_news = statuses != (table[STAMPS] & EVENT_MASK != LEFT)
        self._busy, self._idle = is_busy.nonzero()[0], (has_news > is_busy).nonzero()[0]
        self._rows = rows = np.concatenate((self._busy, self._idle))
        self._statuses, self._versions = statuses.take(rows).astype(np.int64), versions.take(rows)

        self.changed, replaced = (rows.compress(self._statuses == each) for each in (CHANGED, REPLACED))
        coded = np.concatenate((self.changed, replaced))
        self.coded_owners = np.concatenate((self._owners.take(coded), self._new_owners))
        self.coded_versions = np.concatenate((versions.take(coded), self._new_versions))
        self.fresh_tags = store.tags.take(self.coded_versions[len(self.changed) :])

    def _judge(self, statuses: Cells, rows: Cells, versions: Cells) -> None:
        """A row with another version may yet be equal, and a frame must not show that it changed while hidden."""
        store, old, new = self._store, self.table[VERSIONS].take(rows), versions.take(rows)
        tags = store.tags.take(new)
        is_replaced = tags != store.tags.take(old)
        old = np.where(is_replaced, new, old)
        which, depths = store.schema.spread(tags)
        before, after = (store.quads.take(each.take(which) + depths, axis=0) for each in (old, new))
        statuses[rows.take(which.compress((before != after).view(np.uint32).ravel()))] = CHANGED
        statuses[rows.compress(is_replaced)] = REPLACED

    def write_rows(self, writer: Writer) -> None:
        count, idle, new_owners = len(self.ticks), self._idle, self._new_owners
        idle_owners = self._owners.take(idle)
        counts = np.concatenate((np.bincount(idle_owners, minlength=count), self._new_counts))
        contexts = np.array((delta.IDLE_COUNT, delta.NEW_COUNT)).repeat(count)
        writer.numbers(np.arange(2 * count) % count, contexts, counts)

        # Counted among the idle rows alone, from the frame's first.
        firsts = self._sizes.cumsum() - self._sizes
        ranks, first_ranks = (rows - self._busy.searchsorted(rows) for rows in (idle, firsts))
        idle_gaps = ranks - np.where(
            opens_run(idle_owners), first_ranks.take(idle_owners), np.roll(ranks, 1) + 1
        )
        last_ids = np.append(self.table[IDS], 0).take(np.where(self._sizes, firsts + self._sizes - 1, -1))
        is_first = opens_run(new_owners)
        id_gaps = self._new_ids - np.where(is_first, last_ids.take(new_owners), np.roll(self._new_ids, 1))
        writer.numbers(
            np.concatenate((idle_owners, new_owners)),
            np.concatenate(
                (np.full(len(idle), delta.IDLE_GAP), np.where(is_first, delta.FIRST_ID, delta.NEXT_ID))
            ),
            np.concatenate((idle_gaps, id_gaps)),
        )

        owners = self._owners.take(self._rows)
        contexts = delta.status_contexts(self._store, self.table, self._rows, self.ticks.take(owners))
        writer.symbols(owners, contexts, self._statuses)
        tags = self.fresh_tags
        writer.numbers(self.coded_owners[len(self.changed) :], np.full(len(tags), delta.TAG), tags)

    def results(self) -> list[Baseline]:
        remembers, table, places = self._store.schema.remembers, self.table, self._places
        delta.advance(table, self.tick, self._rows, self._statuses, self._versions, remembers)
        if len(self._new_ids):
            table = np.concatenate(
                (table, delta.arrivals(self._new_ids, self._new_versions, self.tick)), axis=1
            )
            places = np.concatenate((places, self._new_places))
        order = places.argsort(kind="stable")
        if not remembers:
            order = order.compress((table[STAMPS] & EVENT_MASK != LEFT).take(order))
        table = table.take(order, axis=1)
        ends = (self._sizes + self._new_counts if remembers else self._in_view).cumsum().tolist()
        return [
            Baseline.after(before, self.tick, table[:, start:end].copy(), in_view, remembers)
            for before, start, end, in_view in zip(
                self._baselines, [0, *ends], ends, self._in_view.tolist(), strict=False
            )
        ]
