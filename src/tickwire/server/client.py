"""A snapshot client's whole side of a match: it joins, follows the frames, and notices a silent server."""

from tickwire.base.errors import EndReason
from tickwire.lobby import JoinAttempt
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Ended, Event, Resumed, Stalled
from tickwire.server.channel import LaneChannel
from tickwire.snapshot.replica import Replica
from tickwire.snapshot.schema import Schema
from tickwire.transport import Endpoint

# A server that is silent for this long, beyond the wait between two frames, has stalled.
_STALL_SECONDS = 0.75


class RoomClient:
    rollbacks = 0

    def __init__(self, spec: GameSpec, schema: Schema, endpoint: Endpoint, attempt: JoinAttempt) -> None:
        self.replica = Replica(spec, schema, LaneChannel(attempt.connection), endpoint.drops)
        self.connections = [attempt.connection]
        self.events: list[Event] = []
        self.ended = self._stalled = False
        self._attempt = attempt
        self._clock = endpoint.clock

    def update(self) -> None:
        replica, connection = self.replica, self._attempt.connection
        if self._attempt.poll():
            self.events += replica.update(self._clock.now)
        if replica.ended:
            self._end(replica.ended)
        elif connection.closure:
            self.end(connection.closure.reason, connection.closure.message)
        elif welcome := replica.welcome:
            connection.timeout = welcome.timeout
            stalled = (
                replica.latest is not None and connection.silence > _STALL_SECONDS + 1 / welcome.send_rate
            )
            if stalled != self._stalled:
                self._stalled = stalled
                self.events.append(
                    Stalled((), connection.timeout - connection.silence) if stalled else Resumed()
                )

    def close(self) -> None:
        self.end(EndReason.closed, "this client was closed")

    def end(self, reason: EndReason, message: str, for_others: str = "") -> None:
        """The server learns only that the client has closed."""
        self._end(Ended(reason, message))

    def _end(self, ending: Ended) -> None:
        self.events += [] if self.ended else [ending]
        self.ended = True
