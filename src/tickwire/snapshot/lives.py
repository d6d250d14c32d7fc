"""Tells an entity from an earlier one that had its id, for a client that missed the frames in between."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tickwire.snapshot.arrays import NO_CELLS, locate
from tickwire.snapshot.schema import LIVES, Snapshot

# An id that stays unused for this long starts afresh. After so long an outage, a client's picture jumps anyway.
MAX_UNUSED_SECONDS = 5.0


class Lives:
    def __init__(self, tick_rate: int) -> None:
        self._sweep_ticks = MAX_UNUSED_SECONDS * tick_rate
        self._swept_at = 0
        self._ids = self._lives = NO_CELLS
        self._lives_by_id: dict[int, int] = {}
        # Ids that are out of every view and still exist. A client that has missed frames may yet hold them.
        self._unseen: set[int] = set()
        # Ids that have left the snapshot, or the world, since the last sweep.
        self._just_gone: set[int] = set()

    def mark(self, snapshot: Snapshot) -> Snapshot:
        """With each entity's life in its tag. `snapshot` may hold only a part of the world."""
        if snapshot.ids is not self._ids:
            rows, stays = locate(self._ids, snapshot.ids)
            gone = self._ids.compress(~stays).tolist()
            self._unseen.update(gone)
            self._just_gone.update(gone)
            lives = np.full(len(snapshot.ids), -1)
            lives[rows.compress(stays)] = self._lives.compress(stays)
            new = (lives < 0).nonzero()[0]
            come = snapshot.ids.take(new).tolist()
            self._unseen.difference_update(come)
            lives[new] = [self._lives_by_id.get(entity, 0) for entity in come]
            self._ids, self._lives = snapshot.ids, lives
        tags = snapshot.tags + self._lives
        return Snapshot(snapshot.tick, snapshot.ids, tags, snapshot.starts, snapshot.quads, snapshot.blobs)

    def notice_removals(self, tick: int, entities: Mapping[int, Any]) -> None:
        """At each send, after `mark` if the snapshot has changed."""
        for entity in self._unseen.difference(entities) if self._unseen else ():
            self._lives_by_id[entity] = (self._lives_by_id.get(entity, 0) + 1) % LIVES
            self._unseen.remove(entity)
            self._just_gone.add(entity)
        if tick > self._swept_at + self._sweep_ticks:
            kept = [entity for entity in self._lives_by_id if entity in self._just_gone or entity in entities]
            self._lives_by_id = {entity: self._lives_by_id[entity] for entity in kept}
            self._unseen &= self._just_gone
            self._swept_at, self._just_gone = tick, set()
