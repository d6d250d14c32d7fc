"""`tw.connect`: a snapshot client, joined to a socket. NumPy is imported only once one is made."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from tickwire.base.arguments import flag, optional_text
from tickwire.base.errors import ArgumentError, EndReason
from tickwire.base.identity import SNAPSHOT_MODE
from tickwire.lobby import JoinAttempt, PendingTarget, Target, seat_text
from tickwire.lobby.chat import require_text
from tickwire.model.declaration import spec_of
from tickwire.model.events import Ended
from tickwire.net import Medium
from tickwire.session.arguments import checked_password, checked_ticket, medium_of
from tickwire.session.base import Leaving, SessionBase
from tickwire.session.identity import joiner_key
from tickwire.session.io import SessionIO
from tickwire.session.placement import Room, SeatRequest
from tickwire.session.stats import RosterEntry, roster_of
from tickwire.transport import Address

if TYPE_CHECKING:
    from tickwire.server.client import RoomClient
    from tickwire.snapshot.replica import Latest

# How a join ends when the room that a relay named is over, or its worker has died, before the player is in.
_ROOM_WAS_GONE = EndReason.finished, EndReason.unreachable, EndReason.timeout


class Client(SessionBase["RoomClient"]):
    """Draws what a server sends, and sends it commands and input. Made by `tw.connect`."""

    def __init__(
        self,
        io: SessionIO,
        core: "RoomClient",
        ask_again: "Callable[[], tuple[SessionIO, RoomClient]] | None" = None,
    ) -> None:
        """Not for games: call `tw.connect`."""
        super().__init__(io, core)
        self._ask_again = ask_again
        self._input: object = None

    @property
    def player(self) -> int | None:
        """This client's id. None for a spectator, and until the server has admitted it."""
        welcome = self._core.replica.welcome
        return welcome.player if welcome else None

    @property
    def seat(self) -> str | None:
        """A secret with which `tw.connect(..., seat=)` returns to this player's id."""
        return None if self.player is None else seat_text(self._core.key)

    @property
    def options(self) -> Any:
        """The server's instance of the game's `options=` dataclass. None until the server has admitted this client."""
        return self._core.replica.options

    @property
    def roster(self) -> dict[int, RosterEntry]:
        """The players who are connected, by id, with their lag as the server last reported it."""
        return roster_of(self._core.roster)

    @property
    def entities(self) -> Mapping[int, Any]:
        """What to draw, as of the last `update()`. Once the match is over, the last frame."""
        return self.latest.entities if self.latest and not self.active else self._core.replica.entities

    @property
    def latest(self) -> "Latest | None":
        """The newest frame, with its `tick` and its exact `entities`. None before the first."""
        return self._core.replica.latest

    def send(self, command: object, show: Callable[[float], Any] | None = None) -> bool:
        """Queues `command` to run once on the server. False before `Started`, after the end, and for a spectator.

        `show` is a function of the seconds since now, and returns an entity, which is in `entities` at once. When the
        command's tick is drawn, it blends into the entity that `step` named with `tick.spawned`, or vanishes.
        """
        return self._core.replica.send(command, self.active, show)

    def set_input(self, value: object) -> None:
        """Makes `value` this player's held input. It stays as it is until it is set again."""
        self._core.replica.set_input(value)
        self._input = value

    def chat(self, text: str) -> bool:
        """Says `text` to everyone, as a `Chat` event.

        False, with nothing sent, if the text is blank or over 500 characters, if lines come faster than anyone
        types, or if this client is not in a match.
        """
        require_text(text)
        return self._core.chat(text)

    def _update(self) -> None:
        self._core.replica.waited_seconds, self._waited_seconds = self._waited_seconds, 0.0
        super()._update()
        if self._core.ended and self._ask_again and self._io.member and not self._core.replica.welcome:
            self._seek_another_room(self._ask_again)

    def _seek_another_room(self, ask_again: "Callable[[], tuple[SessionIO, RoomClient]]") -> None:
        """Only once. The game has seen nothing of the first."""
        match self._core.events:
            case [Ended(reason)] if reason in _ROOM_WAS_GONE:
                self._ask_again, (self._io, self._core) = None, ask_again()
                self._io.claim(self)
                if self._input is not None:
                    self.set_input(self._input)

    def _leave(self, message: str) -> Leaving:
        return self._core.leave(message)


def connect(
    Game: type,  # noqa: N803
    address: str | Address | Room | None,
    *,
    name: str | None = None,
    password: str | None = None,
    spectate: bool = False,
    seat: str | None = None,
    identity: str | os.PathLike[str] | None = None,
    ticket: str | None = None,
    relay: str | Sequence[str] | None = None,
    punch: bool = False,
    network: Medium | None = None,
) -> Client:
    """Joins a snapshot server. It returns at once, and a failure arrives from `update()` as `Ended`.

    Args:
        Game: The class that has `@tw.game(replicated=...)`. The server must run the same.
        address: The server's invite or code, "host:port", a (host, port) tuple, or a `tw.Room` to ask the relay for.
        name: This player's name, as the others see it.
        password: The server's password. An invite or a seat stands in for it.
        spectate: Whether to watch without playing. A spectator sees `visible(None)`.
        seat: The text of an earlier `client.seat`, to return as the same player.
        identity: The path of this player's key file, which is made on first use. Its holder gets the seat that
            they had before on this server or in its save.
        ticket: Text of up to 4,096 bytes for the host's `admit`, such as a signed token. It travels encrypted.
        relay: "host:port" of the relay that knows the code or has the workers, or a list of them. Only a code
            and a `tw.Room` need it.
        punch: Whether to try for a direct path, and keep the relay in reserve. Both ends must pass True, and each
            then learns the other's IP address.
        network: A `tw.testing.Network`, to play in memory in place of the real network.
    """
    from tickwire.server.client import RoomClient
    from tickwire.snapshot.messages import Request
    from tickwire.snapshot.schema import Schema

    spec, medium = spec_of(Game), medium_of(network)
    spectate, punch = flag("spectate", spectate), flag("punch", punch)
    schema, key = Schema(spec), joiner_key(medium, spectate, seat, identity)
    name, password, ticket = optional_text("name", name), checked_password(password), checked_ticket(ticket)
    request = msgspec.msgpack.encode(Request(spectate, seat is not None, identity is not None))

    def begin(io: SessionIO, target: Target | PendingTarget) -> tuple[SessionIO, RoomClient]:
        attempt = JoinAttempt(
            io.endpoint,
            target,
            key,
            spec.identity(SNAPSHOT_MODE),
            name=name or "",
            password=password,
            request=lambda: request,
            ticket=ticket,
        )
        return io, RoomClient(spec, schema, io.endpoint, attempt, key)

    if not isinstance(address, Room):
        return Client(*begin(*SessionIO.dialling(medium, address, relay, punch=punch)))
    if spectate or seat is not None:
        raise ArgumentError(
            "tw.Room finds a seat for a new player. With spectate= or seat=, give the room's code."
        )
    seat_request = SeatRequest(medium, spec, address, relay, punch=punch)
    return Client(*begin(*seat_request.send(key)), lambda: begin(*seat_request.send(key)))
