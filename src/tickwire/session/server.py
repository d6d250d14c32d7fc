"""`tw.serve`: a snapshot room, joined to a socket. NumPy is imported only once one is made."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

from tickwire.base.arguments import flag, is_whole, seconds, whole_number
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
from tickwire.session.autosave import Autosave
from tickwire.session.base import Leaving, SessionBase
from tickwire.session.io import DEFAULT_PORT, SessionIO
from tickwire.session.recording import RecordingFile, open_recording
from tickwire.session.resuming import DEFAULT_TICK_RATE, Default, require_as_saved, save_bytes
from tickwire.session.stats import RosterEntry, roster_of
from tickwire.sim.checkpoint import Checkpoint
from tickwire.state import capture
from tickwire.transport import Address

if TYPE_CHECKING:
    from tickwire.server.recording import Recorder
    from tickwire.server.room import RoomServer

G = TypeVar("G")
Path = str | os.PathLike[str]

# More than one Python process can send frames to at a playable rate.
MAX_CLIENTS = 1024

_DEFAULT_MAX_PLAYERS = Default(16)


class Server(SessionBase["RoomServer"], Generic[G]):
    """Runs the game and sends it to whoever connects. Made by `tw.serve`."""

    def __init__(
        self,
        io: SessionIO,
        room: "RoomServer",
        recording: "tuple[Recorder, RecordingFile] | None",
        autosave: Autosave | None,
    ) -> None:
        """Not for games: call `tw.serve`."""
        super().__init__(io, room)
        self._recording = recording
        self._autosave = autosave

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

    @property
    def accepting(self) -> bool:
        """Whether new players may join, if there is room. Those who have a seat may always return."""
        return self._core.seats.accepting

    @accepting.setter
    def accepting(self, accepting: bool) -> None:
        self._core.seats.accepting = flag("accepting", accepting)

    def save(self) -> bytes:
        """The game and its seats as they are now, for `tw.serve(Game, resume=...)`. It holds secrets.

        Commands that have arrived and not run yet are saved too, and run first.
        """
        return self._core.save()

    def kick(self, player: int) -> None:
        """Removes `player` for good, connected or not. That player knows the invite, so it changes."""
        if not (is_whole(player) and self._core.kick(player)):
            raise ArgumentError(f"there is no player {player!r} to kick. The ids are in `server.roster`.")

    def _leave(self, message: str) -> Leaving:
        self._core.close(message)
        return self._core

    def _flush(self) -> None:
        if self._autosave and self._core.is_worth_saving:
            self._autosave.update(self._io.endpoint.clock.now, self._core.save, is_last=not self.active)
        if self._recording:
            recorder, file = self._recording
            if not self.active:
                recorder.finish()
            file.write(recorder.take())
            if not self.active:
                file.discard() if self.game is None else file.close()
        super()._flush()


def parts_of(server: Server[G]) -> "tuple[SessionIO, RoomServer]":
    """For a worker, which has more to say to its rooms than a game has to its server."""
    return server._io, server._core


def serve(
    Game: type[G],  # noqa: N803
    *,
    port: int = DEFAULT_PORT,
    bind: str | None = None,
    max_players: int = _DEFAULT_MAX_PLAYERS,
    spectators: int = 0,
    password: str | None = None,
    seed: int | None = None,
    options: object = None,
    tick_rate: int = DEFAULT_TICK_RATE,
    send_rate: int = 15,
    timeout: float = 30.0,
    absent_after: float | None = 5.0,
    record: Path | None = None,
    resume: bytes | Path | None = None,
    autosave: Path | None = None,
    hold_seats: bool = True,
    relay: str | Sequence[str] | None = None,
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
        max_players: How many may play at once. A resumed server keeps its old number, unless this is given.
        spectators: How many may watch without playing.
        password: What a client without an invite must know.
        seed: Reaches the game as `setup.seed`. By default one is picked at random.
        options: An instance of the game's `options=` dataclass. It reaches the game as `setup.options`.
        tick_rate: How many times a second `step` runs.
        send_rate: How many times a second each client is sent the entities.
        timeout: The seconds of silence after which a client is dropped.
        absent_after: The seconds of silence after which a player is in `tick.absent`, and its input reads as the
            defaults. With None, its last input holds until `timeout`.
        record: The path of a new file, to which all the entities are written on every tick. `tw.Playback` reads it.
        resume: The bytes of `server.save()`, or the path of a file that holds them. The seed, options and tick
            rate are then the save's. A save does not remember the password: without one, only the invite and the
            seats get in.
        autosave: The path of a save that is replaced every minute and on `close()`. A file there that is not a
            save of this world is refused.
        hold_seats: Whether the players of a save stay in the game, as absent, until they return. With False they
            have left and take no room, and get their old id when they return.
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
    from tickwire.server.recording import Recorder
    from tickwire.server.room import RoomConfig, RoomServer
    from tickwire.server.save import ServerSave
    from tickwire.server.seats import RoomSeats
    from tickwire.snapshot.authority import Authority, Start
    from tickwire.snapshot.schema import Schema

    spec, medium = spec_of(Game), medium_of(network)
    schema, save = Schema(spec), None if resume is None else ServerSave.decode(save_bytes(resume), spec)
    max_players = save.max_players if save and isinstance(max_players, Default) else max_players
    max_players = whole_number("max_players", max_players, 1, MAX_CLIENTS)
    send_rate = whole_number("send_rate", send_rate, 1, MAX_TICK_RATE)
    config = RoomConfig(
        whole_number("spectators", spectators, 0, MAX_CLIENTS - max_players),
        seconds("timeout", timeout),
        absence_seconds(absent_after),
        flag("hold_seats", hold_seats),
    )
    if save:
        require_as_saved(spec, Checkpoint.decode(save.checkpoint), seed, options, tick_rate)
        start, keys = save.start(spec), save.keys
        seats = save.seat_table(start.players, max_players)
    else:
        tick_rate, options = (
            whole_number("tick_rate", tick_rate, 1, MAX_TICK_RATE),
            spec.encode_options(options),
        )
        start = Start(Setup(choose_seed(seed, medium.entropy), tick_rate, spec.decode_options(options), {}))
        keys, seats = MatchKeys.generate(medium.entropy), RoomSeats({}, (), max_players)
    listed, advertise, was_locked = (
        checked_listed(listed, relay),
        flag("advertise", advertise),
        bool(save and save.locked),
    )
    keyring = host_keyring(keys, password, public, admit, listed=listed, was_locked=was_locked)
    saver = (
        None if autosave is None else Autosave(autosave, record, keys.match_id, medium.now, ServerSave.read)
    )

    io = SessionIO.listening(
        medium, bind=bind, port=port, relay=relay, match_id=keys.match_id, punch=flag("punch", punch)
    )
    authority, recording = (
        Authority(spec, schema, start, send_rate, max_players, io.endpoint.drops, medium.stopwatch),
        None,
    )
    recorder = None if record is None else Recorder(spec, start.setup.tick_rate, authority.misfits)
    if recorder and (file := open_recording(record, io)):
        recording = recorder, file
        authority.observers.append(recorder.observe)
    if saver:
        # A game that cannot be saved fails at once, and not a minute into play.
        authority.observers.append(lambda game, tick: tick - start.tick > 1 or capture(game))
    room = RoomServer(authority, io.endpoint, keyring, seats, config, medium.is_own_network)
    io.set_hosting(True, room.listing if advertise else None)
    io.publish(keyring, room.listing if listed else None, lambda: room.player_connections)
    return Server(io, room, recording, saver)
