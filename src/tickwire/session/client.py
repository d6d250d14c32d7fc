"""`tw.connect`: the snapshot mode's client, joined to a wire. NumPy is imported only once one is made."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tickwire.base.arguments import optional_text
from tickwire.base.errors import EndReason
from tickwire.base.identity import SNAPSHOT_MODE
from tickwire.lobby import JoinAttempt
from tickwire.model.declaration import spec_of
from tickwire.model.events import Ended, Event, Resumed, Stalled
from tickwire.net import Medium
from tickwire.session.base import End
from tickwire.session.channel import LaneChannel
from tickwire.session.common import Stats
from tickwire.session.io import SessionIO
from tickwire.transport import Address, KeyPair

if TYPE_CHECKING:
    from tickwire.snapshot.replica import Latest

# A server that is silent for this long, beyond the wait between two frames, has stalled.
_STALL_SECONDS = 0.75


class Client(End):
    """Draws what a server sends, and sends it commands and input. Made by `tw.connect`."""

    def __init__(
        self,
        game_class: type,
        address: object,
        name: str | None,
        password: str | None,
        network: Medium | None,
    ) -> None:
        from tickwire.snapshot.replica import Replica
        from tickwire.snapshot.schema import Schema

        spec = spec_of(game_class)
        schema = Schema(spec)
        name, password = optional_text("name", name), optional_text("password", password)
        self._io, target = SessionIO.dialling(self, network, address)
        endpoint, key = self._io.endpoint, KeyPair.generate(self._io.medium.entropy)
        self._attempt = JoinAttempt(
            endpoint, target, key, spec.identity(SNAPSHOT_MODE), name=name or "", password=password
        )
        self._connection = self._attempt.connection
        self._replica = Replica(spec, schema, LaneChannel(self._connection), endpoint.drops)
        self._admitted = self._stalled = False

    @property
    def player(self) -> int | None:
        """None until the server has admitted this client."""
        return self._replica.welcome.player if self._replica.welcome else None

    @property
    def entities(self) -> Mapping[int, Any]:
        """What to draw, as of the last `update()`. Once the match is over, the last frame."""
        latest = self._replica.latest
        return latest.entities if latest and not self.active else self._replica.entities

    @property
    def latest(self) -> "Latest | None":
        """The newest frame, with its `tick` and its exact `entities`. None before the first."""
        return self._replica.latest

    @property
    def stats(self) -> Stats:
        return Stats.gather(self._io.endpoint, [self._connection])

    def send(self, command: object) -> bool:
        """False, with nothing queued, before `Started` and after the end."""
        return self._replica.send(command, self.active)

    def set_input(self, value: object) -> None:
        self._replica.set_input(value)

    def close(self) -> None:
        self._end(Ended(EndReason.closed, "this client was closed"))

    def _update(self, now: float) -> list[Event]:
        self._admitted = self._admitted or self._attempt.poll(now)
        events = self._replica.update(now) if self._admitted else []
        connection, welcome = self._connection, self._replica.welcome
        if self._replica.ended:
            self._end(self._replica.ended)
        elif connection.closure:
            self._end(Ended(connection.closure.reason, connection.closure.message))
        elif failure := self._io.failure:
            self._end(Ended(EndReason.unreachable, failure))
        elif welcome:
            connection.timeout = welcome.timeout
            stalled = self.latest is not None and connection.silence > _STALL_SECONDS + 1 / welcome.send_rate
            if stalled != self._stalled:
                self._stalled = stalled
                events.append(Stalled((), connection.timeout - connection.silence) if stalled else Resumed())
        return events


def connect(
    Game: type,  # noqa: N803
    address: str | Address | None,
    *,
    name: str | None = None,
    password: str | None = None,
    network: Medium | None = None,
) -> Client:
    """Joins the server at "host:port", a tuple or an invite. A failure arrives from `update()` as `Ended`."""
    return Client(Game, address, name, password, network)
