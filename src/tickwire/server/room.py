"""A snapshot server's whole side of a match: it admits clients, runs the game for them, and lets them go."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tickwire.base.decoding import Decoder
from tickwire.base.errors import EndReason
from tickwire.base.identity import SNAPSHOT_MODE
from tickwire.base.pacing import LagCause
from tickwire.base.text import printable
from tickwire.lobby import Admission, JoinRequest, Keyring, Listing, RefusalError
from tickwire.lobby.chat import ID_BYTES, MAX_CHAT_CHARS, host_limit
from tickwire.lobby.seats import ASK_FOR_INVITE, OWNER_MESSAGE, TAKEN_OVER_MESSAGE, Applicant
from tickwire.model.commands import MAX_COMMAND_BYTES
from tickwire.model.events import Chat, Ended, Event, PlayerLeft
from tickwire.server.channel import MAX_QUIET_SECONDS, MAX_WAITING_BYTES, LaneChannel
from tickwire.server.roster import Roster, RosterPublisher
from tickwire.server.save import ServerSave
from tickwire.server.seats import RoomSeats
from tickwire.snapshot.authority import Authority
from tickwire.snapshot.client_state import ClientState
from tickwire.snapshot.messages import Request, Said
from tickwire.transport import MAX_BULK_BYTES, Connection, Endpoint, TokenBucket

# How long a finished server waits for slow clients to take the last frame and the result.
MAX_FINISH_SECONDS = 3.0
# A client's largest message is a USERFRAME just under the size of the largest input, with one more input.
MAX_CLIENT_MESSAGE_BYTES = 3 * MAX_COMMAND_BYTES

_FINISHING_SECONDS = 0.1
_read_request = Decoder[Request](Request)


@dataclass(frozen=True)
class RoomConfig:
    spectators: int
    timeout: float
    absent_after: float | None
    hold_seats: bool


class _Link(NamedTuple):
    client: ClientState
    channel: LaneChannel
    connection: Connection
    chat_limit: TokenBucket


class RoomServer:
    rollbacks = 0

    def __init__(
        self,
        authority: Authority,
        endpoint: Endpoint,
        keyring: Keyring,
        seats: RoomSeats,
        config: RoomConfig,
        is_own_network: Callable[[str], bool],
    ) -> None:
        self.authority, self.keyring, self.seats = authority, keyring, seats
        self.events: list[Event] = []
        self.ended = False
        self._config = config
        self._absent_after = config.absent_after or math.inf
        self._identity = authority.spec.identity(SNAPSHOT_MODE)
        self._clock, self._drops, self._entropy = endpoint.clock, endpoint.drops, endpoint.entropy
        self._admission = Admission(endpoint, keyring, self._identity, is_own_network)
        self._links: list[_Link] = []
        self._publisher = RosterPublisher()
        self._finished_at: float | None = None
        endpoint.answers_strays = True
        for player in authority.playing:
            if player in seats.kicked or not config.hold_seats:
                authority.release(player, EndReason.kicked if player in seats.kicked else EndReason.closed)

    @property
    def connections(self) -> list[Connection]:
        return [link.connection for link in self._links]

    @property
    def player_connections(self) -> list[Connection]:
        return [link.connection for link in self._players.values()]

    @property
    def roster(self) -> Roster:
        """A player's lag is how long a frame has waited for its acknowledgement, beyond the round trip."""
        roster = {}
        for player, (client, _, connection, _) in sorted(self._players.items()):
            behind = max(0.0, client.frames.unacknowledged_seconds(self._clock.now) - connection.rtt)
            cause = LagCause.of(connection.rtt, connection.silence, is_slow=client.is_slow)
            roster[player] = client.name, connection.rtt, behind, cause
        return roster

    @property
    def due_at(self) -> float:
        now = self._clock.now
        return now + _FINISHING_SECONDS if self.authority.ended else self.authority.due_at(now)

    @property
    def is_worth_saving(self) -> bool:
        return self.authority.game is not None and self.authority.is_whole and not self.authority.ended

    @property
    def free_seats(self) -> int:
        return self.seats.max_players - len(self._taken) - len(self.keyring.reservations)

    def listing(self) -> Listing:
        identity, seats = self._identity, self.seats
        return Listing(
            identity, identity.game, len(self._taken), seats.max_players, self.keyring.locked, seats.accepting
        )

    def save(self) -> bytes:
        return ServerSave.of(self.authority, self.seats, self.keyring).encode()

    def update(self) -> None:
        """If the game raises, the caller must `end` the match."""
        authority, now, has_closures = self.authority, self._clock.now, False
        authority.receive()
        for link in self._links:
            client, connection = link.client, link.connection
            client.is_silent = connection.silence >= self._absent_after
            if client.said:
                self._pass_on_chat(link)
            if connection.closure:
                has_closures = True
        if has_closures:
            self._release_closed()
        for request in self._admission.poll(self.seats.is_known):
            try:
                self._admit(request)
            except RefusalError as refusal:
                request.refuse(refusal.reason, str(refusal))
        if not authority.ended or authority.game is None:
            self._run(now)
        if authority.ended:
            self._finished_at = now if self._finished_at is None else self._finished_at
            delivered = all(link.channel.delivered for link in self._links)
            if delivered or now > self._finished_at + MAX_FINISH_SECONDS:
                self._end(authority.ended, authority.ended.message)

    def kick(self, player: int) -> bool:
        """False if there is no such player. One who has left, or holds a seat of a save, may be kicked too."""
        link, is_taken = self._players.get(player), player in self._taken
        if not is_taken and (player not in self.seats or player in self.seats.kicked):
            return False
        self.seats.kick(player)
        if link:
            link.client.remove(EndReason.kicked, "the server removed you from the match")
        elif is_taken:
            self.authority.release(player, EndReason.kicked)
        for other in self._links:
            # Any of these may be the player who was kicked.
            is_suspect = not self.seats.accepting or (
                link and other.connection.address[0] == link.connection.address[0]
            )
            if other.client.player is None and is_suspect:
                other.client.remove(EndReason.refused, ASK_FOR_INVITE)
        self._release_closed()
        assert self.keyring.keys is not None
        self.keyring.keys = self.keyring.keys.replaced(self._entropy, self.keyring.keys.kicks + 1)
        return True

    def close(self, message: str) -> None:
        self._end(self.authority.ended or Ended(EndReason.closed, message), "the server was closed")

    def end(self, reason: EndReason, message: str, for_others: str = "") -> None:
        self._end(Ended(reason, message), for_others)

    @property
    def _players(self) -> dict[int, _Link]:
        return {link.client.player: link for link in self._links if link.client.player is not None}

    @property
    def _taken(self) -> set[int]:
        """The seats that are in use, or held."""
        held = self.authority.playing.keys() - self.authority.clients.keys() - self.seats.kicked
        return self._players.keys() | (held if self._config.hold_seats else ())

    def _run(self, now: float) -> None:
        for event in (events := self.authority.run(now)):
            if isinstance(event, PlayerLeft):
                self.seats.vacate(event.player, event.reason, self.authority.tick)
        self.events += events
        if now >= self._publisher.due_at and (
            changes := self._publisher.changes(now, self.roster, list(self.authority.playing))
        ):
            self.authority.tell_all(changes)

    def _admit(self, request: JoinRequest) -> None:
        if self.authority.ended:
            raise RefusalError(EndReason.finished, "the match is over")
        if (asked := _read_request.or_none(request.payload)) is None:
            raise RefusalError(EndReason.protocol, "the server could not read the client's request")
        connection, config, players, name = request.connection, self._config, self._players, request.name
        key, player = connection.remote_key, None
        self.keyring.reservations.redeem(key)
        if asked.spectate:
            self.seats.require_room_to_watch(
                len(self._links) - len(players), config.spectators, request.is_invited
            )
        else:
            applicant = Applicant(
                key, name, request.authenticated, request.is_invited, asked.returning, asked.has_identity
            )
            player = self.seats.choose(applicant, players.keys(), self._taken)
            if player not in self._taken and self.free_seats <= 0:
                raise RefusalError(EndReason.full, "the last seats are kept for players who are on their way")
            if older := players.get(player):
                is_same = older.connection.remote_key == key
                older.channel.close(
                    *(EndReason.closed, TAKEN_OVER_MESSAGE) if is_same else (EndReason.refused, OWNER_MESSAGE)
                )
                self._links.remove(older)
            name = self.seats.occupy(player, key, name, has_identity=asked.has_identity)
            self._publisher.forget(player)
        request.admit()
        connection.timeout, connection.receive_limit_bytes = config.timeout, MAX_CLIENT_MESSAGE_BYTES
        connection.quiet_seconds = quiet_seconds = max(
            0.1, min(MAX_QUIET_SECONDS, self._absent_after / 2, config.timeout / 2)
        )
        # Effects stop short of the limit, but the last one to be let in may be of any size.
        channel = LaneChannel(connection, MAX_WAITING_BYTES + MAX_BULK_BYTES)
        client = self.authority.admit(player, channel, name or "Spectator", config.timeout, quiet_seconds)
        client.tell(self._publisher.everything())
        self._links.append(_Link(client, channel, connection, host_limit()))

    def _pass_on_chat(self, link: _Link) -> None:
        client = link.client
        lines, client.said = client.said, []
        for say in lines:
            if (
                len(say.text) > MAX_CHAT_CHARS
                or len(say.id) > ID_BYTES
                or not link.chat_limit.take(self._clock.now)
            ):
                self._drops["chat"] += 1
                continue
            self.authority.tell_all(Said(client.player, client.name, say.id, say.text).encode())
            self.events.append(Chat(client.player, client.name, printable(say.text)))

    def _release_closed(self) -> None:
        for link in self._links.copy():
            if closure := link.connection.closure:
                self._links.remove(link)
                link.client.leave(closure.reason)
                if link.client.player is None:
                    self.authority.spectators.remove(link.client)

    def _end(self, ending: Ended, for_others: str) -> None:
        if self.ended:  # by `close` inside the game's step
            return
        for link in self._links:
            link.channel.close(ending.reason, for_others)
        self._links = []
        self.events.append(ending)
        self.ended = True
