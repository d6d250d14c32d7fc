"""One room of a worker: a server of its own, on a socket of its own, with seats kept for players on their way."""

import math
from typing import Any

from msgspec.structs import replace

from tickwire.lobby import Listing
from tickwire.model.events import Event
from tickwire.relay.packets import Answer, Outcome, room_label
from tickwire.service.log import log
from tickwire.session.server import Server, parts_of
from tickwire.transport import fingerprint

# A player who has been told of its seat gives up on the handshake in about half of this.
RESERVATION_SECONDS = 10.0

# A room reads its socket when a tick is due, and at least this often.
_POLL_SECONDS = 1 / 30
# A handshake has several round trips, and each would wait for the poll.
_ARRIVAL_POLL_SECONDS = 0.005
_ARRIVAL_SECONDS = 1.5


class WorkerRoom:
    """`kind` stands for its options, and is None if it is private. `origin` is that of the player it was opened for."""

    def __init__(self, server: Server[Any], kind: bytes | None, origin: bytes | None, now: float) -> None:
        self.server, self.kind, self.origin = server, kind, origin
        self.is_offered = kind is not None
        self.opened_at = self.due_at = self.needed_at = now
        self._io, self._core = parts_of(server)
        self._reserved_at = -math.inf
        keyring, member = self._core.keyring, self._io.member
        assert keyring.keys is not None
        assert member is not None
        self.label = room_label(keyring.keys.match_id)[:8]
        self.reservations = keyring.reservations
        self._place = keyring.keys.match_id, member.id, fingerprint(keyring.keys.host_key.public)
        member.is_watched = True
        # A neighbour of the worker could otherwise come in by the socket's address.
        keyring.locked |= kind is None
        self._io.publish(keyring, self._listing if kind else None, lambda: self._core.player_connections)

    @property
    def is_empty(self) -> bool:
        return not (self.reservations or self._core.player_connections)

    @property
    def vacancies(self) -> int:
        """Seats for strangers. A room that all have left waits only for them, since its game is no longer new."""
        if not self.is_offered or self._core.ended or self._core.authority.ended or self.is_empty:
            return 0
        return self._core.free_seats

    def reserve(self, claim: bytes, now: float) -> Answer:
        if claim not in self.reservations:
            self.reservations[claim], self._reserved_at = now + RESERVATION_SECONDS, now
            self.due_at = now
        return Answer(claim, Outcome.placed, self._place)

    def update(self, now: float) -> list[Event]:
        """Whatever the game raises ends this room alone."""
        try:
            events = self.server.update()
        except KeyboardInterrupt:
            raise
        except BaseException:
            log.exception("room %s: the game raised an error, which ends this room", self.label)
            events = self.server.update()
        self.reservations.expire(now)
        if not self.is_empty:
            self.needed_at = now
        is_awaited = self.reservations and now - self._reserved_at < _ARRIVAL_SECONDS
        self.due_at = min(self._core.due_at, now + (_ARRIVAL_POLL_SECONDS if is_awaited else _POLL_SECONDS))
        return events

    def _listing(self) -> Listing:
        return replace(self._core.listing(), accepting=self.vacancies > 0)
