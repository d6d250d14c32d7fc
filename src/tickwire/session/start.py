"""`tw.host` and `tw.join`: check the arguments, then wire a match to a socket."""

import os
from collections.abc import Sequence
from typing import Any, TypeVar

from tickwire.base.arguments import flag, optional_text, seconds, whole_number
from tickwire.base.errors import ArgumentError
from tickwire.desync.fingerprints import files_of
from tickwire.lobby import Keyring, clean_name
from tickwire.lobby.tickets import Admit
from tickwire.lockstep import messages
from tickwire.lockstep.limits import MAX_PLAYERS, MAX_SPECTATORS
from tickwire.match.match import Match
from tickwire.match.origin import Origin
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.save import Save
from tickwire.match.settings import GameConfig, Lockstep, Rollback, SyncCheck
from tickwire.match.states import Hosting, Joining
from tickwire.model.declaration import GameSpec, spec_of
from tickwire.net import MAX_PORT, Medium, NoSocket
from tickwire.net.addresses import check_bind
from tickwire.relay.tunnel import parse_relays
from tickwire.replay.recorder import Recorder
from tickwire.session.arguments import (
    MAX_TICK_RATE,
    absence_seconds,
    checked_listed,
    checked_password,
    checked_ticket,
    choose_seed,
    host_keyring,
    medium_of,
)
from tickwire.session.autosave import Autosave
from tickwire.session.identity import joiner_key, load_identity
from tickwire.session.io import DEFAULT_PORT, SessionIO
from tickwire.session.placement import Room
from tickwire.session.recording import open_recording
from tickwire.session.resuming import DEFAULT_TICK_RATE, require_as_saved, save_bytes
from tickwire.session.session import Session
from tickwire.transport import Address

G = TypeVar("G")
Path = str | os.PathLike[str]

# Options travel in the one message that welcomes a joiner. A map belongs in a command or in the game's files.
MAX_OPTIONS_BYTES = 200_000


def host(
    Game: type[G],  # noqa: N803
    *,
    players: int = 1,
    max_players: int | None = None,
    spectators: int = 0,
    port: int = DEFAULT_PORT,
    bind: str | None = None,
    name: str | None = None,
    password: str | None = None,
    seed: int | None = None,
    options: Any = None,
    tick_rate: int = DEFAULT_TICK_RATE,
    sync: Lockstep | Rollback = Lockstep(),  # noqa: B008
    check: SyncCheck = SyncCheck(),  # noqa: B008
    timeout: float = 30.0,
    max_lag: float = 1.0,
    absent_after: float | None = 5.0,
    record: Path | None = None,
    resume: bytes | Path | None = None,
    autosave: Path | None = None,
    identity: Path | None = None,
    hold_seats: bool = True,
    relay: str | Sequence[str] | None = None,
    punch: bool = False,
    advertise: bool = False,
    listed: bool = False,
    public: bool = False,
    admit: Admit | None = None,
    network: Medium | None = None,
) -> Session[G]:
    """Hosts a match in lockstep or rollback, and plays in it.

    Args:
        Game: The class that has `@tw.game`.
        players: The match starts once this many are in, the host included.
        max_players: How many may play at once, counting late joiners. By default it equals `players`.
            A match that nobody can join opens no socket.
        spectators: How many may watch without playing.
        port: The UDP port to listen on. 0 picks a free one.
        bind: The address of this machine to listen on. By default it listens on all of them.
        name: The host's name, as the other players see it.
        password: What a joiner without an invite must know.
        seed: Reaches the game as `setup.seed`. By default one is picked at random.
        options: An instance of the game's `options=` dataclass. It reaches the game as `setup.options`.
        tick_rate: How many times a second `step` runs.
        sync: `tw.Lockstep()` runs a tick once its commands are final. `tw.Rollback()` guesses them, and corrects.
        check: A `tw.SyncCheck`: how often the machines compare their games, and what follows a difference.
        timeout: The seconds of silence after which a player is dropped.
        max_lag: The seconds that a player may fall behind before everyone waits.
        absent_after: The seconds of silence or lag after which the match goes on without a player, who keeps
            the seat until `timeout`. With None, everyone waits.
        record: The path of a new replay file.
        resume: The bytes of `session.save()`, or the path of a file that holds them. The seed, options and tick
            rate are then the save's, and others are refused. A save does not remember the password: without one,
            only the invite and the seats get in.
        autosave: The path of a save that is replaced every minute and on `close()`. A file there that is not a
            save of this match is refused.
        identity: The path of this player's key file, which is made on first use. Its holder gets the seat that
            they had in the save, or a new one. Without it, the host takes the seat of whoever saved.
        hold_seats: Whether the players of a save who are not there stay in the game, as absent. With False they
            have left and take no room, and get their old id when they return.
        relay: "[token@]host:port" of a relay, or a list of them, for players who cannot reach the host directly.
        punch: Whether to try for a direct path, and keep the relay in reserve. Both ends must pass True, and each
            then learns the other's IP address.
        advertise: Whether `tw.discover` lists the match on the local network.
        listed: Whether `tw.discover(Game, relay=...)` lists the match while it has room. It implies `public`.
        public: Whether anyone on the internet may join by address. Otherwise only machines on this one's own
            networks may, and others need the invite, a seat or the password.
        admit: A function of a joiner's name and ticket, which is None if it gave none. It returns the name to seat
            the player under, or raises `tw.Error`, whose message the player reads. It implies `public`.
        network: A `tw.testing.Network`, to play in memory in place of the real network.
    """
    spec, medium = spec_of(Game), medium_of(network)
    players = whole_number("players", players, 1, MAX_PLAYERS)
    name, password = clean_name(optional_text("name", name)), optional_text("password", password)
    # Here, since a match that nobody can join opens no socket.
    whole_number("port", port, 0, MAX_PORT)
    check_bind(bind)
    if relay is not None:
        parse_relays(relay)
    if not isinstance(sync, Lockstep | Rollback):
        raise ArgumentError(f"sync= takes tw.Lockstep() or tw.Rollback(), not {sync!r}")
    if not isinstance(check, SyncCheck):
        raise ArgumentError(f"check= takes tw.SyncCheck(), not {check!r}")
    hold_seats, punch = flag("hold_seats", hold_seats), flag("punch", punch)
    save = None if resume is None else Save.decode(save_bytes(resume), spec)
    origin = Origin(
        spec,
        medium.entropy,
        save,
        name,
        None if identity is None else load_identity(identity),
    )
    listed = checked_listed(listed, relay)
    keyring = host_keyring(origin.keys, password, public, admit, listed=listed, was_locked=origin.locked)
    if saved := origin.checkpoint:
        require_as_saved(spec, saved, seed, options, tick_rate)
        seed, encoded_options, tick_rate = saved.seed, saved.options, saved.tick_rate
    else:
        seed, encoded_options = choose_seed(seed, medium.entropy), _encode_options(spec, options)
    config = messages.MatchConfig(
        whole_number("tick_rate", tick_rate, 1, MAX_TICK_RATE),
        sync.delay if isinstance(sync, Rollback) else sync.run_ahead or 0,
        sync.window if isinstance(sync, Rollback) else 0,
        seconds("timeout", timeout),
        seconds("max_lag", max_lag),
        whole_number(
            "max_players",
            max(players, origin.max_players) if max_players is None else max_players,
            players,
            MAX_PLAYERS,
        ),
        whole_number("spectators", spectators, 0, MAX_SPECTATORS),
        messages.encode(
            GameConfig(
                seed,
                encoded_options,
                check.every,
                check.repair,
                check.max_repairs,
                flag("advertise", advertise),
                check.report_dir is not None,
                listed,
            )
        ),
        keyring.locked,
        keyring.public,
        absence_seconds(absent_after),
        hold_seats,
        keyring.screened,
    )
    saver = (
        None if autosave is None else Autosave(autosave, record, origin.keys.match_id, medium.now, Save.read)
    )

    if config.max_players == 1 and not config.spectators:
        io = SessionIO(medium, NoSocket())
    else:
        io = SessionIO.listening(
            medium, bind=bind, port=port, relay=relay, match_id=origin.keys.match_id, punch=punch
        )
    recording = open_recording(record, io)
    me = LocalPlayer(
        spec,
        io.endpoint,
        origin.key,
        name,
        keyring,
        Recorder(spec) if recording else None,
        medium.is_own_network,
        has_identity=identity is not None,
        files=files_of(Game) if io.address else None,
    )
    return Session(
        io, Match(me, Hosting.begin(me, config, origin, players)), recording, check.report_dir, saver
    )


def join(
    Game: type[G],  # noqa: N803
    address: str | Address | None,
    *,
    name: str | None = None,
    password: str | None = None,
    ticket: str | None = None,
    spectate: bool = False,
    seat: str | None = None,
    identity: Path | None = None,
    record: Path | None = None,
    relay: str | Sequence[str] | None = None,
    punch: bool = False,
    network: Medium | None = None,
) -> Session[G]:
    """Joins a match in lockstep or rollback. It returns at once, and a failure arrives from `update()` as `Ended`.

    Args:
        Game: The class that has `@tw.game`. The host must run the same.
        address: The host's invite or code, "host:port", or a (host, port) tuple. None, as when nobody can join, is
            an error.
        name: This player's name, as the others see it. One who returns to a seat keeps the old name without it.
        password: The host's password. An invite or a seat stands in for it. With a password and no invite, the
            host must prove that it has the same one.
        ticket: Text of up to 4,096 bytes for the host's `admit`, such as a signed token. It travels encrypted.
        spectate: Whether to watch without playing.
        seat: The text of an earlier `session.seat`, to return as the same player.
        identity: The path of this player's key file, which is made on first use. Its holder gets the seat that
            they had before in this match or its save, whoever hosts it.
        record: The path of a new replay file.
        relay: "host:port" of the relay that knows the code, or a list of them. Only a code needs it.
        punch: Whether to try for a direct path, and keep the relay in reserve. Both ends must pass True, and each
            then learns the other's IP address.
        network: A `tw.testing.Network`, to play in memory in place of the real network.
    """
    spec, medium = spec_of(Game), medium_of(network)
    name, password = clean_name(optional_text("name", name)), checked_password(password)
    spectate, ticket = flag("spectate", spectate), checked_ticket(ticket)
    key = joiner_key(medium, spectate, seat, identity)
    if isinstance(address, Room):
        raise ArgumentError("a tw.Room is on a server, so it takes tw.connect and a game with replicated=.")
    io, target = SessionIO.dialling(medium, address, relay, punch=flag("punch", punch))
    recording = open_recording(record, io)
    me = LocalPlayer(
        spec,
        io.endpoint,
        key,
        name,
        Keyring(),
        Recorder(spec) if recording else None,
        medium.is_own_network,
        has_identity=identity is not None,
        files=files_of(Game),
    )
    request = messages.Request(spectate, returning=seat is not None)
    return Session(io, Match(me, Joining.begin(me, target, password, request, ticket)), recording)


def _encode_options(spec: GameSpec, options: object) -> bytes:
    encoded = spec.encode_options(options)
    if len(encoded) > MAX_OPTIONS_BYTES:
        raise ArgumentError(f"options= takes {len(encoded):,} bytes, over the limit of {MAX_OPTIONS_BYTES:,}")
    return encoded
