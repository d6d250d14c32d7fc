"""`tw.host` and `tw.join`: check the arguments, then wire a match to a socket."""

import os
import time
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from tickwire.base.arguments import optional_text, seconds, whole_number
from tickwire.base.errors import ArgumentError, FormatError
from tickwire.lobby import MatchKeys, clean_name, parse_seat
from tickwire.lobby.keys import stretch
from tickwire.lockstep import messages
from tickwire.lockstep.limits import MAX_PLAYERS, MAX_SPECTATORS
from tickwire.lockstep.log import LogState
from tickwire.match.match import Match, Self
from tickwire.match.save import Save
from tickwire.match.settings import GameConfig, Lockstep, Rollback, SyncCheck
from tickwire.model.declaration import GameSpec, spec_of
from tickwire.net import Medium
from tickwire.replay.recorder import Recorder
from tickwire.session.common import MAX_TICK_RATE, choose_seed
from tickwire.session.io import DEFAULT_PORT, SessionIO, medium_of
from tickwire.session.recording import RecordingFile
from tickwire.session.session import Session
from tickwire.sim.checkpoint import Checkpoint
from tickwire.sim.world import World
from tickwire.transport import Entropy, KeyPair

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
    tick_rate: int = 30,
    sync: Lockstep | Rollback = Lockstep(),  # noqa: B008
    check: SyncCheck = SyncCheck(),  # noqa: B008
    timeout: float = 30.0,
    max_lag: float = 1.0,
    record: Path | None = None,
    resume: bytes | None = None,
    relay: str | Iterable[str] | None = None,
    advertise: bool = False,
    network: Medium | None = None,
) -> Session[G]:
    """Hosts a match, which starts once `players` are in. More may come, up to `max_players`.

    With `resume`, the seed, options and tick rate are the save's. A match that nobody can join opens no socket.
    """
    spec, medium = spec_of(Game), medium_of(network)
    players = whole_number("players", players, 1, MAX_PLAYERS)
    name, password = clean_name(optional_text("name", name)), optional_text("password", password)
    whole_number("port", port, 0, 65535)
    if not isinstance(sync, Lockstep | Rollback):
        raise ArgumentError(f"sync= takes tw.Lockstep() or tw.Rollback(), not {sync!r}")
    if not isinstance(check, SyncCheck):
        raise ArgumentError(f"check= takes tw.SyncCheck(), not {check!r}")
    start = _Start(spec, medium.entropy, password, resume)
    if start.checkpoint:
        seed, encoded_options, tick_rate = (
            start.checkpoint.seed,
            start.checkpoint.options,
            start.checkpoint.tick_rate,
        )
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
            max(players, start.seats) if max_players is None else max_players,
            players,
            MAX_PLAYERS,
        ),
        whole_number("spectators", spectators, 0, MAX_SPECTATORS),
        messages.encode(GameConfig(seed, encoded_options, check.every, check.repair, check.max_repairs)),
    )

    session: Session[G] = Session()
    if config.max_players == 1 and not config.spectators:
        io = SessionIO.offline(session, medium)
    else:
        listing = session._listing if advertise else None
        io = SessionIO.listening(session, medium, bind=bind, port=port, relay=relay, advertise=listing)
    match = _connect_up(session, io, spec, start.key, name, record)
    session._report_dir = check.report_dir
    match.participant.saved_world = start.world
    match.found(config, start.keys, start.state, start.player, players, medium.now)
    return session


def join(
    Game: type[G],  # noqa: N803
    address: str | tuple[str, int],
    *,
    name: str | None = None,
    password: str | None = None,
    spectate: bool = False,
    seat: str | None = None,
    record: Path | None = None,
    network: Medium | None = None,
) -> Session[G]:
    """Joins the match at "host:port", a (host, port) tuple or an invite. A failure arrives as `Ended`."""
    spec, medium = spec_of(Game), medium_of(network)
    name, password = clean_name(optional_text("name", name)), optional_text("password", password)
    if spectate and seat is not None:
        raise ArgumentError("a spectator has no seat. Pass either spectate= or seat=.")
    key = KeyPair.generate(medium.entropy) if optional_text("seat", seat) is None else parse_seat(seat or "")
    session: Session[G] = Session()
    io, target = SessionIO.dialling(session, medium, address)
    match = _connect_up(session, io, spec, key, name, record)
    match.dial(target, password, messages.Request(bool(spectate), returning=seat is not None))
    return session


class _Start:
    """What a host starts from: nothing, or a save."""

    def __init__(self, spec: GameSpec, entropy: Entropy, password: str | None, resume: object) -> None:
        self.key = KeyPair.generate(entropy)
        self.player, self.seats, self.state = 0, 1, LogState()
        self.checkpoint: Checkpoint | None = None
        self.world: World | None = None
        saved_keys = None if resume is None else self._resume(spec, resume)
        self.keys = saved_keys or MatchKeys.generate(entropy, password)
        if saved_keys and password is not None:
            password_key = stretch(password, KeyPair(saved_keys.host_secret).public) if password else None
            self.keys = msgspec.structs.replace(saved_keys, password_key=password_key)

    def _resume(self, spec: GameSpec, data: object) -> MatchKeys | None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise ArgumentError(
                f"resume= takes the bytes that session.save() gave, not {type(data).__name__}"
            )
        save = Save.decode(bytes(data), spec)
        self.checkpoint = Checkpoint.decode(save.checkpoint)
        if self.checkpoint.tick_rate > MAX_TICK_RATE:
            raise FormatError("the save is damaged: its tick rate is out of range")
        self.world = World(spec, self.checkpoint)
        # A spectator has no seat, so it takes the host's.
        self.player = self.checkpoint.host if save.player is None else save.player
        self.key = KeyPair(save.seat_secret) if save.seat_secret else self.key
        self.seats, self.state = save.max_players, save.state(self.checkpoint, self.player)
        return save.keys


def _encode_options(spec: GameSpec, options: object) -> bytes:
    encoded = spec.encode_options(options)
    if len(encoded) > MAX_OPTIONS_BYTES:
        raise ArgumentError(f"options= takes {len(encoded):,} bytes, over the limit of {MAX_OPTIONS_BYTES:,}")
    return encoded


def _connect_up(
    session: Session[Any], io: SessionIO, spec: GameSpec, key: KeyPair, name: str, record: Path | None
) -> Match:
    try:
        session._recording = None if record is None else (Recorder(spec), RecordingFile(record))
    except BaseException:
        io.close()
        raise
    recorder = session._recording[0] if session._recording else None
    session._io = io
    session._match = Match(spec, io.endpoint, Self(spec.identity(), key, name), recorder, time.perf_counter)
    return session._match
