"""A snapshot server's whole side of a match: it admits clients, runs the game for them, and lets them go."""

import math
from collections.abc import Callable

from tickwire.base.errors import EndReason
from tickwire.base.identity import SNAPSHOT_MODE
from tickwire.base.pacing import LagCause
from tickwire.base.text import printable
from tickwire.lobby import Admission, JoinRequest, Keyring, Listing, RefusalError, SeatTable
from tickwire.lobby.chat import ID_BYTES, MAX_CHAT_CHARS, host_limit
from tickwire.model.commands import MAX_COMMAND_BYTES
from tickwire.model.events import Chat, Ended, Event
from tickwire.server.channel import LaneChannel
from tickwire.snapshot.authority import Authority
from tickwire.snapshot.client_state import ClientState
from tickwire.snapshot.messages import Said
from tickwire.transport import Connection, Endpoint, TokenBucket

# How long a finished server waits for slow clients to take the last frame and the result.
MAX_FINISH_SECONDS = 3.0
# A client's largest message is a USERFRAME just under the size of the largest input, with one more input.
MAX_CLIENT_MESSAGE_BYTES = 3 * MAX_COMMAND_BYTES

_FINISHING_SECONDS = 0.1


class Room:
    rollbacks = 0

    def __init__(
        self,
        authority: Authority,
        endpoint: Endpoint,
        keyring: Keyring,
        max_players: int,
        is_own_network: Callable[[str], bool],
        absent_after: float | None,
    ) -> None:
        self._absent_after = absent_after or math.inf
        self._chat_limits: dict[int, TokenBucket] = {}
        self._drops = endpoint.drops
        self.authority = authority
        self.keyring = keyring
        self.events: list[Event] = []
        self.ended = False
        self._identity = authority.spec.identity(SNAPSHOT_MODE)
        self._clock = endpoint.clock
        self._admission = Admission(endpoint, keyring, self._identity, is_own_network)
        self._entropy = endpoint.entropy
        self._seats = SeatTable({}, max_players)
        self._channels: dict[int, LaneChannel] = {}
        self._finished_at: float | None = None

    @property
    def connections(self) -> list[Connection]:
        return [channel.connection for channel in self._channels.values()]

    @property
    def roster(self) -> dict[int, tuple[str, float, float, LagCause]]:
        """A player's lag is how long a frame has waited for its acknowledgement, beyond the round trip."""
        roster = {}
        for player, channel in self._channels.items():
            client = self.authority.clients[player]
            behind = max(0.0, client.frames.unacknowledged_seconds(self._clock.now) - channel.rtt)
            cause = LagCause.of(channel.rtt, channel.connection.silence, is_slow=client.is_slow)
            roster[player] = client.name, channel.rtt, behind, cause
        return roster

    @property
    def due_at(self) -> float:
        return (
            self._clock.now + _FINISHING_SECONDS
            if self.authority.ended
            else self.authority.due_at(self._clock.now)
        )

    def listing(self) -> Listing:
        identity, max_players = self._identity, self._seats.max_players
        return Listing(identity, identity.game, len(self._channels), max_players, self.keyring.locked)

    def update(self) -> None:
        """If the game raises, the caller must `end` the match."""
        authority, now = self.authority, self._clock.now
        authority.receive()
        for player, channel in self._channels.items():
            client = authority.clients[player]
            client.is_silent = channel.connection.silence >= self._absent_after
            if client.said:
                self._pass_on_chat(player, client)
        self._release_closed()
        for request in self._admission.poll():
            try:
                self._admit(request)
            except RefusalError as refusal:
                request.refuse(refusal.reason, str(refusal))
        if not authority.ended:
            self.events += authority.run(now)
        # The ticks may have removed some.
        self._release_closed()
        if authority.ended:
            self._finished_at = now if self._finished_at is None else self._finished_at
            delivered = all(channel.delivered for channel in self._channels.values())
            if delivered or now > self._finished_at + MAX_FINISH_SECONDS:
                self._end(authority.ended, authority.ended.message)

    def kick(self, player: int) -> bool:
        """False if there is no such player."""
        if known := player in self._channels:
            self.authority.clients[player].remove(EndReason.kicked, "the server removed you from the match")
            self._release_closed()
            assert self.keyring.keys is not None
            self.keyring.keys = self.keyring.keys.replaced(self._entropy, self.keyring.keys.kicks + 1)
        return known

    def close(self, message: str) -> None:
        self._end(self.authority.ended or Ended(EndReason.closed, message), "the server was closed")

    def end(self, reason: EndReason, message: str, for_others: str = "") -> None:
        self._end(Ended(reason, message), for_others)

    def _admit(self, request: JoinRequest) -> None:
        if self.authority.ended:
            raise RefusalError(EndReason.finished, "the match is over")
        player, connection = self._seats.choose(None, self._channels), request.connection
        self._seats.assign(player, connection.remote_key)
        request.admit()
        connection.timeout, connection.receive_limit_bytes = self.authority.timeout, MAX_CLIENT_MESSAGE_BYTES
        self._channels[player], self._chat_limits[player] = LaneChannel(connection), host_limit()
        self.authority.admit(player, self._channels[player], request.name)

    def _pass_on_chat(self, player: int, client: ClientState) -> None:
        lines, client.said = client.said, []
        for say in lines:
            if (
                len(say.text) > MAX_CHAT_CHARS
                or len(say.id) > ID_BYTES
                or not self._chat_limits[player].take(self._clock.now)
            ):
                self._drops["chat"] += 1
                continue
            self.authority.tell_all(Said(player, client.name, say.id, say.text).encode())
            self.events.append(Chat(player, client.name, printable(say.text)))

    def _release_closed(self) -> None:
        for player, channel in list(self._channels.items()):
            if closure := channel.connection.closure:
                del self._channels[player], self._chat_limits[player]
                self._seats.forget(player)
                if client := self.authority.clients.get(player):
                    client.leave(closure.reason)

    def _end(self, ending: Ended, for_others: str) -> None:
        if self.ended:  # by `close` inside the game's step
            return
        for channel in self._channels.values():
            channel.close(ending.reason, for_others)
        self._channels.clear()
        self.events.append(ending)
        self.ended = True
