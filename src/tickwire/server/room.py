"""A snapshot server's whole side of a match: it admits clients, runs the game for them, and lets them go."""

from collections.abc import Callable

from tickwire.base.errors import EndReason
from tickwire.base.identity import SNAPSHOT_MODE
from tickwire.lobby import Admission, JoinRequest, Keyring, Listing, RefusalError, SeatTable
from tickwire.model.commands import MAX_COMMAND_BYTES
from tickwire.model.events import Ended, Event
from tickwire.server.channel import LaneChannel
from tickwire.snapshot.authority import Authority
from tickwire.transport import Connection, Endpoint

# How long a finished server waits for slow clients to take the last frame and the result.
MAX_LINGER_SECONDS = 3.0
# A client's largest message is a USERFRAME just under the size of the largest input, with one more input.
MAX_CLIENT_MESSAGE_BYTES = 3 * MAX_COMMAND_BYTES


class Room:
    rollbacks = 0

    def __init__(
        self,
        authority: Authority,
        endpoint: Endpoint,
        keyring: Keyring,
        max_players: int,
        is_own_network: Callable[[str], bool],
    ) -> None:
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
    def roster(self) -> dict[int, tuple[str, float, float]]:
        """A player's lag is how long a frame has waited for its acknowledgement, beyond the round trip."""
        roster = {}
        for player, channel in self._channels.items():
            client = self.authority.clients[player]
            behind = max(0.0, client.frames.unacknowledged_seconds(self._clock.now) - channel.rtt)
            roster[player] = client.name, channel.rtt, behind
        return roster

    def listing(self) -> Listing:
        identity, max_players = self._identity, self._seats.max_players
        return Listing(identity, identity.game, len(self._channels), max_players, self.keyring.locked)

    def update(self) -> None:
        """If the game raises, the caller must `end` the match."""
        authority, now = self.authority, self._clock.now
        authority.receive()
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
            if delivered or now > self._finished_at + MAX_LINGER_SECONDS:
                self._end(authority.ended, authority.ended.message)

    def kick(self, player: int) -> bool:
        """False if there is no such player."""
        if known := player in self._channels:
            self.authority.clients[player].remove(EndReason.kicked, "the server removed you from the match")
            self._release_closed()
            assert self.keyring.keys is not None
            self.keyring.keys = self.keyring.keys.replaced(self._entropy, self.keyring.keys.kicks + 1)
        return known

    def close(self) -> None:
        message = "the server was closed"
        self._end(self.authority.ended or Ended(EndReason.closed, message), message)

    def end(self, reason: EndReason, message: str, for_others: str = "") -> None:
        self._end(Ended(reason, message), for_others)

    def _admit(self, request: JoinRequest) -> None:
        if self.authority.ended:
            raise RefusalError(EndReason.finished, "the match is over")
        player, connection = self._seats.choose(None, self._channels), request.connection
        self._seats.assign(player, connection.remote_key)
        request.admit()
        connection.timeout, connection.receive_limit_bytes = self.authority.timeout, MAX_CLIENT_MESSAGE_BYTES
        self._channels[player] = LaneChannel(connection)
        self.authority.admit(player, self._channels[player], request.name)

    def _release_closed(self) -> None:
        for player, channel in list(self._channels.items()):
            if closure := channel.connection.closure:
                del self._channels[player]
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
