"""A snapshot client's whole side of a match: it joins, follows the frames, and notices a silent server."""

from tickwire.base.errors import EndReason
from tickwire.lobby import JoinAttempt, clean_name
from tickwire.lobby.chat import MAX_CHAT_CHARS, ChatLog, Line
from tickwire.lobby.linger import Linger
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Chat, Ended, Event, Resumed, Stalled
from tickwire.server.channel import LaneChannel
from tickwire.server.roster import Roster
from tickwire.snapshot.messages import Say
from tickwire.snapshot.replica import Replica
from tickwire.snapshot.schema import Schema
from tickwire.transport import Endpoint, KeyPair

# A server that is silent for this long has stalled.
_STALL_SECONDS = 1.0
# Anyone who sees the traffic can forge word of a restart, so it counts only after this much silence.
_RESTART_SECONDS = 1.0
_RESTARTED = "the server has stopped or was restarted, or this client was away too long. Connect again."


class RoomClient:
    rollbacks = 0

    def __init__(
        self, spec: GameSpec, schema: Schema, endpoint: Endpoint, attempt: JoinAttempt, key: KeyPair
    ) -> None:
        self.key = key
        self._channel = LaneChannel(attempt.connection)
        self._chat = ChatLog(endpoint.entropy)
        self.replica = Replica(spec, schema, self._channel, endpoint.drops)
        self.connections = [attempt.connection]
        self.events: list[Event] = []
        self.ended = self._stalled = False
        self._attempt = attempt
        self._clock = endpoint.clock

    @property
    def due_at(self) -> float:
        return self.replica.due_at

    @property
    def roster(self) -> Roster:
        names, lags = self.replica.names, self.replica.lags
        return {
            player: (names[player], lag[0] / 1000, lag[1] / 1000, lag[2])
            for player in sorted(lags)
            if (lag := lags[player])
        }

    def chat(self, text: str) -> bool:
        line = self._chat.say(text, self._clock.now) if self.replica.welcome and not self.ended else None
        return line is not None and self._channel.send(Say(line.id, line.text).encode())

    def update(self) -> None:
        replica, connection = self.replica, self._attempt.connection
        if self._attempt.poll():
            self.events += replica.update(self._clock.now)
        # Like the other events, these wait for Started.
        while replica.said and replica.latest:
            said = replica.said.pop(0)
            if (text := self._chat.hear(said.player, Line(said.id, said.text[:MAX_CHAT_CHARS]))) is not None:
                self.events.append(Chat(said.player, clean_name(said.name), text))
        if replica.ended:
            self._end(replica.ended)
        elif connection.closure:
            self.end(connection.closure.reason, connection.closure.message)
        elif replica.welcome and connection.is_forgotten and connection.silence >= _RESTART_SECONDS:
            self.end(EndReason.timeout, _RESTARTED)
        elif welcome := replica.welcome:
            connection.timeout, connection.quiet_seconds = welcome.timeout, welcome.quiet_seconds
            stalled = replica.latest is not None and connection.silence > _STALL_SECONDS
            if stalled != self._stalled:
                self._stalled = stalled
                self.events.append(
                    Stalled((), connection.timeout - connection.silence) if stalled else Resumed()
                )

    def leave(self, message: str) -> "LastCommands":
        self.end(EndReason.closed, message)
        return LastCommands(self._channel, Linger(self._clock))

    def end(self, reason: EndReason, message: str, for_others: str = "") -> None:
        """The server learns only that the client has closed."""
        self._end(Ended(reason, message))

    def _end(self, ending: Ended) -> None:
        self.events += [] if self.ended else [*self.replica.last_effects(), ending]
        self.ended = True


class LastCommands:
    """A client that has closed stays until the server has what it sent."""

    def __init__(self, channel: LaneChannel, linger: Linger) -> None:
        self._channel = channel
        self._linger = linger

    @property
    def ended(self) -> bool:
        connection = self._channel.connection
        return self._channel.delivered or not connection.established or self._linger.is_over([connection])

    def update(self) -> None:
        self._channel.receive()
