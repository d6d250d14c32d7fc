"""Every version of an entity that a baseline holds. A baseline is then only a few numbers for each entity.

A *version* is the place of its first quad. An entity that does not change keeps its version, however many clients
and frames hold it, so the work of a frame is spent on what has changed.
"""

from collections.abc import Iterable

import numpy as np

from tickwire.snapshot.arrays import NO_CELLS, Cells, distinct, locate
from tickwire.snapshot.blobs import Blob, Blobs
from tickwire.snapshot.schema import QUAD, Schema, Snapshot

# The store may grow by so much before unused versions are swept out, and by more if much was in use last time.
_MIN_GROWTH_QUADS = 4096
_MIN_GROWTH_BYTES = 1 << 20
_GROWTH_FACTOR = 3

_ODD = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93, 0xFF51AFD7ED558CCD],
    np.uint64,
)
_HALF = np.uint64(32)


class Store:
    """`blanks` has an all-zero version for each tag. `tags` and `digests` are indexed by version."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.blobs: Blobs = {0: Blob()}
        self.blob_bytes = self._size = 0
        self._max_blob_bytes = _MIN_GROWTH_BYTES
        self._max_size = _MIN_GROWTH_QUADS
        self.quads = np.zeros((0, QUAD), np.int64)
        self.tags = self.digests = NO_CELLS
        tags = np.arange(len(schema.quad_counts))
        self.blanks = self.add(
            np.zeros_like(tags), tags, np.zeros((schema.quad_counts.sum(), QUAD), np.int64)
        )

    def add(self, ids: Cells, tags: Cells, quads: Cells) -> Cells:
        """The versions of entities whose quads lie end to end."""
        start, end = self._size, self._size + len(quads)
        if end > len(self.quads):
            self._move(np.arange(start), 2 * end)
        counts = self.schema.quad_counts.take(tags)
        firsts = counts.cumsum() - counts
        versions: Cells = firsts + start
        self.quads[start:end], self.tags[versions], self._size = quads, tags, end
        if len(ids):
            self.digests[versions] = _digests(ids, tags, quads, counts, firsts)
        return versions

    def add_blob(self, blob: Blob) -> None:
        if blob.cell not in self.blobs:
            self.blobs[blob.cell] = blob
            self.blob_bytes += len(blob) + 256

    @property
    def needs_sweep(self) -> bool:
        return self._size >= self._max_size or self.blob_bytes > self._max_blob_bytes

    def sweep(self, holders: Iterable[Cells]) -> None:
        """Keeps the versions in these arrays, and renumbers them in place. Snapshots keep what they had."""
        holders, schema = list(holders), self.schema
        is_held = np.zeros(self._size, np.bool_)
        for versions in self.blanks, *holders:
            is_held[versions] = True
        kept = is_held.nonzero()[0]
        tags = self.tags.take(kept)
        rows, depths = schema.spread(tags)
        renumbered = np.empty(self._size, np.int64)
        renumbered[kept] = (depths == 0).nonzero()[0]
        for versions in holders:
            versions[...] = renumbered.take(versions)
        self._max_size = _GROWTH_FACTOR * len(rows) + _MIN_GROWTH_QUADS
        self._move(kept.take(rows) + depths, min(2 * self._size, self._max_size))
        is_blob = schema.is_blob.take(schema.first_slots.take(tags).take(rows) + depths, axis=0)
        blobs, self.blobs, self.blob_bytes = self.blobs, {}, 0
        for cell in 0, *distinct(self.quads[: self._size][is_blob]).tolist():
            self.add_blob(blobs[cell])
        self._max_blob_bytes = _GROWTH_FACTOR * self.blob_bytes + _MIN_GROWTH_BYTES

    def _move(self, kept: Cells, capacity: int) -> None:
        quads = np.empty((capacity, QUAD), np.int64)
        tags, digests = np.empty((2, capacity), np.int64)
        self._size = size = len(kept)
        quads[:size], tags[:size], digests[:size] = (
            self.quads.take(kept, 0),
            self.tags[kept],
            self.digests[kept],
        )
        self.quads, self.tags, self.digests = quads, tags, digests


class Versions:
    """The server's newest world, by row: each entity's id, its version, and the tick on which that was made."""

    def __init__(self, store: Store) -> None:
        self.ids = self.versions = self.made_at = NO_CELLS
        self._store = store

    def update(self, world: Snapshot) -> None:
        store, schema = self._store, self._store.schema
        places, is_same = locate(world.ids, self.ids)
        versions, made_at = store.blanks.take(world.tags), np.full(len(world.ids), world.tick)
        if len(self.ids):
            known = self.versions.take(places, mode="clip")
            is_same &= store.tags.take(known) == world.tags
            versions = np.where(is_same, known, versions)
        rows, depths = schema.spread(world.tags)
        quads = world.quads.take(world.starts.take(rows) + depths, axis=0)
        # Four flags are read as one number, which is several times quicker than `any`.
        differs = (quads != store.quads.take(versions.take(rows) + depths, axis=0)).view(np.uint32).ravel()
        is_same[rows.compress(differs)] = False
        changed = (~is_same).nonzero()[0]
        new_quads = quads.compress(~is_same.take(rows), axis=0)
        versions[changed] = store.add(world.ids.take(changed), world.tags.take(changed), new_quads)
        if len(self.ids):
            made_at = np.where(is_same, self.made_at.take(places, mode="clip"), made_at)
        self.ids, self.versions, self.made_at = world.ids, versions, made_at
        for cell in [cell for cell in world.blobs if cell not in store.blobs]:
            store.add_blob(world.blobs[cell])


def _digests(ids: Cells, tags: Cells, quads: Cells, counts: Cells, firsts: Cells) -> Cells:
    """A view's checksum is the sum of its entities' digests, so only those that change are hashed."""
    cells = quads.view(np.uint64)
    mixed = (cells ^ cells >> _HALF) @ _ODD[:QUAD]
    # Each quad counts by its place in the entity.
    mixed += (np.arange(len(quads)) + ((ids << 16) + ids + (tags << 8) - firsts).repeat(counts)).view(
        np.uint64
    )
    for _ in range(2):
        mixed *= _ODD[QUAD]
        mixed ^= mixed >> _HALF
    digests: Cells = np.add.reduceat(mixed, firsts).view(np.int64)
    return digests
