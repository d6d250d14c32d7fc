"""`tw.serve`: a snapshot room, joined to a socket. NumPy is imported only once one is made."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Generic, TypeVar

from tickwire.base.arguments import flag, seconds, whole_number
from tickwire.base.errors import ArgumentError
from tickwire.lobby import MatchKeys
from tickwire.lobby.tickets import Admit
from tickwire.model.declaration import spec_of
from tickwire.model.tick import Setup
from tickwire.net import Medium
from tickwire.session.arguments import (
    MAX_TICK_RATE,
    absence_seconds,
    checked_listed,
    choose_seed,
    host_keyring,
    medium_of,
)
from tickwire.session.base import SessionBase
from tickwire.session.io import DEFAULT_PORT, SessionIO
from tickwire.session.stats import RosterEntry, roster_of
from tickwire.transport import Address

if TYPE_CHECKING:
    from tickwire.server.room import Room  # noqa: F401

G = TypeVar("G")

# More than one Python process can send frames to at a playable rate.
MAX_CLIENTS = 1024


class Server(SessionBase["Room"], Generic[G]):
    """Runs the game and sends it to whoever connects. Made by `tw.serve`."""

    @property
    def game(self) -> G | None:
        """The game itself, or None until the first `update()`."""
        game: G | None = self._core.authority.game
        return game

    @property
    def tick(self) -> int:
        """The ticks run so far."""
        return self._core.authority.tick

    @property
    def address(self) -> Address | None:
        """Where the server listens, as (host, port)."""
        return self._io.address

    @property
    def invite(self) -> str:
        """Text for `tw.connect` that proves the server and stands in for the password."""
        assert self._core.keyring.keys is not None
        return self._io.invite(self._core.keyring.keys)

    @property
    def roster(self) -> dict[int, RosterEntry]:
        """The players by id. `behind` is how long a frame has waited for its acknowledgement, beyond `rtt`."""
        return roster_of(self._core.roster)

    def kick(self, player: int) -> None:
        """Removes `player`, who is one of the ids in `roster`. That player knows the invite, so `invite` changes."""
        if not self._core.kick(player):
            raise ArgumentError(f"there is no player {player!r} to kick. The ids are in `server.roster`.")

    def _leave(self, message: str) -> None:
        self._core.close(message)


def serve(
    Game: type[G],  # noqa: N803
    *,
    port: int = DEFAULT_PORT,
    bind: str | None = None,
    max_players: int = 16,
    password: str | None = None,
    seed: int | None = None,
    options: object = None,
    tick_rate: int = 30,
    send_rate: int = 15,
    timeout: float = 30.0,
    absent_after: float | None = 5.0,
    relay: str | Iterable[str] | None = None,
    punch: bool = False,
    advertise: bool = False,
    listed: bool = False,
    public: bool = False,
    admit: Admit | None = None,
    network: Medium | None = None,
) -> Server[G]:
    """Runs the game on this machine alone, from the first `update()`, and sends its entities to the clients.

    Args:
        Game: The class that has `@tw.game(replicated=...)` and an `entities` method.
        port: The UDP port to listen on. 0 picks a free one.
        bind: The address of this machine to listen on. By default it listens on all of them.
        max_players: How many may play at once.
        password: What a client without an invite must know.
        seed: Reaches the game as `setup.seed`. By default one is picked at random.
        options: An instance of the game's `options=` dataclass. It reaches the game as `setup.options`.
        tick_rate: How many times a second `step` runs.
        send_rate: How many times a second each client is sent the entities.
        timeout: The seconds of silence after which a client is dropped.
        absent_after: The seconds of silence after which a player is in `tick.absent`, and its input reads as the
            defaults. With None, its last input holds until `timeout`.
        relay: "[token@]host:port" of a relay, or a list of them, for clients who cannot reach the server directly.
        punch: Whether to try for a direct path, and keep the relay in reserve. Both ends must pass True, and each
            then learns the other's IP address.
        advertise: Whether `tw.discover` lists the server on the local network.
        listed: Whether `tw.discover(Game, relay=...)` lists the match while it has room. It implies `public`.
        public: Whether anyone on the internet may join by address. Otherwise only machines on this one's own
            networks may, and others need the invite or the password.
        admit: A function of a joiner's name and ticket, which is None if it gave none. It returns the name to seat
            the player under, or raises `tw.Error`, whose message the player reads. It implies `public`.
        network: A `tw.testing.Network`, to play in memory in place of the real network.
    """
    from tickwire.server.room import Room
    from tickwire.snapshot.authority import Authority
    from tickwire.snapshot.schema import Schema

    spec, medium = spec_of(Game), medium_of(network)
    schema, timeout = Schema(spec), seconds("timeout", timeout)
    max_players = whole_number("max_players", max_players, 1, MAX_CLIENTS)
    send_rate = whole_number("send_rate", send_rate, 1, MAX_TICK_RATE)
    tick_rate = whole_number("tick_rate", tick_rate, 1, MAX_TICK_RATE)
    setup = Setup(
        choose_seed(seed, medium.entropy), tick_rate, spec.decode_options(spec.encode_options(options)), {}
    )
    keyring = host_keyring(
        MatchKeys.generate(medium.entropy), password, public, admit, listed=checked_listed(listed, relay)
    )
    assert keyring.keys is not None
    absent_after, advertise = absence_seconds(absent_after), flag("advertise", advertise)
    io = SessionIO.listening(
        medium, bind=bind, port=port, relay=relay, match_id=keyring.keys.match_id, punch=flag("punch", punch)
    )
    authority = Authority(spec, schema, setup, send_rate, timeout, io.endpoint.drops, medium.stopwatch)
    room = Room(authority, io.endpoint, keyring, max_players, medium.is_own_network, absent_after)
    io.set_hosting(True, room.listing if advertise else None)
    io.publish(keyring, room.listing if listed else None, lambda: room.connections)
    return Server(io, room)
