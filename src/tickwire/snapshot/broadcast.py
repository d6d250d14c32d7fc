"""Sends the world to all clients: what does not depend on the client is done once, and the rest in one pass.

The server reads only the entities that somebody sees, and keeps each version of an entity once. A baseline is a few
numbers for each entity, which lead to those versions. The baselines of all clients are laid side by side, and compared
and coded in the same NumPy calls, whatever the number of clients and classes. Without `visible`, clients with the same
baseline share one encoding.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tickwire.snapshot.arrays import Cells, distinct, locate
from tickwire.snapshot.client_state import ClientState
from tickwire.snapshot.delta import context_count
from tickwire.snapshot.encoder import Encoded, Encoder
from tickwire.snapshot.frames import Content, FrameSender
from tickwire.snapshot.lives import Lives
from tickwire.snapshot.misfits import Misfits
from tickwire.snapshot.models import Learner
from tickwire.snapshot.reading import WorldReader, ids_of, require_mapping
from tickwire.snapshot.schema import Schema, Snapshot
from tickwire.snapshot.store import Store, Versions
from tickwire.snapshot.views import Sight, Sights, View

# One pass takes this many clients, or fewer whose views are large. It bounds the memory of a pass.
MAX_CLIENTS_PER_PASS = 64
MAX_ROWS_PER_PASS = 200_000

_PHASES = 16


class _Share(NamedTuple):
    """One client's rows of the world, or None for all."""

    rows: Cells | None
    content: Content


class Broadcaster:
    def __init__(self, schema: Schema, tick_rate: int, misfits: Misfits) -> None:
        self._schema = schema
        self._misfits = misfits
        self._reader, self._lives = WorldReader(schema, misfits), Lives(tick_rate)
        self._sights = Sights(tick_rate, misfits)
        self._store = Store(schema)
        self._versions = Versions(self._store)
        self._encoder = Encoder(self._store, self._versions)
        self._shared_learner = Learner(context_count(schema))
        self._world: Snapshot | None = None
        self._sight: Sight | None = None
        self._shares: list[_Share] = []
        self._sends = 0

    def learner_for(self, serial: int) -> Learner:
        """A model learnt from other clients' frames would tell this one about what it may not see."""
        phase = serial * 7 % _PHASES / _PHASES
        return Learner(context_count(self._schema), phase) if self._schema.hides else self._shared_learner

    def send(
        self, game: Any, tick: int, now: float, clients: Sequence[ClientState], *, is_last: bool
    ) -> None:
        """The last frame of a match is reliable, as no other follows to make up for its loss."""
        viewers = [each for each in clients if not each.leaving]
        if not viewers:
            return
        # Also for those that get no frame now, since they must learn later which ids were used again.
        world = self._look(game, tick, viewers)
        waiting: list[tuple[FrameSender, Cells | None]] = []
        for client, (rows, content) in zip(viewers, self._shares, strict=False):
            if not (is_last or client.frames.ready(now)):
                continue
            client.shown.append((world, rows))
            avatar = self._avatar(game, client.player) if self._schema.predicts else None
            if client.frames.look(
                tick, now, content, (client.input.held, avatar, client.effects_told), is_last
            ):
                if client.frames.needs_delta:
                    waiting.append((client.frames, rows))
                else:
                    client.frames.send(None)
        for sender, encoded in (
            self._encode_each(tick, waiting) if self._schema.hides else self._share(tick, waiting)
        ):
            sender.send(encoded)
        if self._store.needs_sweep:
            baselines = {baseline for client in clients for baseline in client.frames.baselines}
            self._store.sweep([self._versions.versions, *(baseline.held_versions for baseline in baselines)])

    def _avatar(self, game: Any, player: int | None) -> int | None:
        avatar = None if player is None else game.avatar(player)
        if avatar is None or (type(avatar) is int and -(2**63) <= avatar < 2**63):
            return avatar
        ids, unfit = ids_of([avatar], f"avatar({player})", "Nothing is predicted", self._misfits)
        return None if unfit else int(ids[0])

    def _look(self, game: Any, tick: int, clients: Sequence[ClientState]) -> Snapshot:
        """Reads only the entities that somebody sees, and works out each client's share."""
        entities, sight = require_mapping(game.entities()), None
        if self._schema.hides:
            views = [View(each.serial, each.player, game.visible(each.player)) for each in clients]
            sight = self._sights.resolve(tick, views, entities)
        world = self._reader.read(tick, entities, sight.wanted if sight else None)
        if self._world and world.quads is self._world.quads:
            world = self._world.at(tick)
            self._lives.notice_removals(tick, entities)
            if sight is self._sight and len(clients) == len(self._shares):
                return world
        else:
            world = self._lives.mark(world)
            self._lives.notice_removals(tick, entities)
            self._versions.update(world)
        self._world, self._sight = world, sight
        marks = np.zeros((2, len(world.ids) + 1), np.int64)
        marks[:, :-1] = self._store.digests.take(self._versions.versions), self._versions.made_at
        if sight:
            self._shares = list(_shares_of(sight, len(clients), world.ids, marks))
        else:
            self._shares = [_Share(None, tuple(marks.sum(axis=1).tolist()))] * len(clients)
        return world

    def _encode_each(
        self, tick: int, waiting: list[tuple[FrameSender, Any]]
    ) -> Iterator[tuple[FrameSender, Encoded]]:
        width = len(self._versions.ids) + 1
        sizes = [len(rows) for _, rows in waiting]
        step = _pass_size(max(sizes, default=0))
        for start in range(0, len(waiting), step):
            senders, rows = zip(*waiting[start : start + step], strict=True)
            seen = np.zeros((len(senders), width), np.bool_)
            offsets = np.arange(0, seen.size, width).repeat(sizes[start : start + step])
            seen.ravel()[np.concatenate(rows) + offsets] = True
            for sender, encoded in zip(senders, self._encode(tick, seen, senders), strict=True):
                sender.learner.observe(encoded.written)
                yield sender, encoded

    def _share(
        self, tick: int, waiting: list[tuple[FrameSender, Any]]
    ) -> Iterator[tuple[FrameSender, Encoded]]:
        """Clients that see everything hold equal baselines whenever the last two ticks of those are equal."""
        alike: dict[tuple[int, int, int], list[FrameSender]] = {}
        for sender, _ in waiting:
            alike.setdefault((sender.baseline.tick, sender.baseline.span, sender.model.number), []).append(
                sender
            )
        groups, width, encodings = list(alike.values()), len(self._versions.ids) + 1, list[Encoded]()
        for start in range(0, len(groups), step := _pass_size(width)):
            senders = [group[0] for group in groups[start : start + step]]
            seen = np.ones((len(senders), width), np.bool_)
            seen[:, -1] = False
            encodings += self._encode(tick, seen, senders)
        if encodings:
            # One encoding of each send is learnt from, in turn, since the others say much the same.
            self._sends += 1
            self._shared_learner.observe(encodings[self._sends % len(encodings)].written)
        return (
            (sender, encoded) for group, encoded in zip(groups, encodings, strict=True) for sender in group
        )

    def _encode(self, tick: int, seen: Any, senders: Sequence[FrameSender]) -> list[Encoded]:
        return self._encoder.encode(
            tick, seen, [each.baseline for each in senders], [each.model for each in senders]
        )


def _pass_size(rows: int) -> int:
    return max(1, min(MAX_CLIENTS_PER_PASS, MAX_ROWS_PER_PASS // (rows + 1)))


def _shares_of(sight: Sight, count: int, ids: Cells, marks: Cells) -> Iterator[_Share]:
    """`marks` has what is summed for each row, and a last column of zeros."""
    rows, exists = locate(sight.ids, ids)
    # Every view gets the last column, so none is empty. Ids that do not exist go there too.
    bits = len(ids).bit_length()
    lasts = np.arange(count) << bits | len(ids)
    places = np.concatenate((sight.owners << bits | np.where(exists, rows, len(ids)), lasts))
    places = distinct(places.astype(np.int32) if count << bits < 2**31 else places)
    ends, rows = places.searchsorted(lasts), (places & (1 << bits) - 1).astype(np.int64)
    starts = np.concatenate(([0], ends[:-1] + 1))
    contents = np.add.reduceat(marks.take(rows, axis=1), starts, axis=1).T.tolist()
    for start, end, content in zip(starts.tolist(), ends.tolist(), contents, strict=True):
        yield _Share(rows[start:end], tuple(content))
