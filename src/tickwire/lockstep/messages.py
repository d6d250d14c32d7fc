"""What peers and the router say to each other. Messages are ordered and reliable unless they say otherwise."""

import hashlib
from typing import Annotated

import msgspec

from tickwire.base.decoding import Count, Decoder, Packed
from tickwire.base.errors import EndReason
from tickwire.lobby import MatchKeys
from tickwire.lockstep.limits import MAX_BEHIND_SECONDS, MAX_LEAD_TICKS, MAX_PLAYERS, MAX_SPECTATORS
from tickwire.lockstep.log import LogState, Notice, PlayerId, SealedTick

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
Lead = Annotated[int, msgspec.Meta(ge=0, le=MAX_LEAD_TICKS)]
Offset = Annotated[int, msgspec.Meta(ge=0, le=2 * MAX_LEAD_TICKS + 1)]


class MatchConfig(Packed, frozen=True):
    """The host's settings. `window` is 0 in lockstep, and `setup` belongs to the layer above."""

    tick_rate: Annotated[int, msgspec.Meta(ge=1, le=100_000)]
    run_ahead: Lead
    window: Lead
    timeout: Seconds
    max_lag: Seconds
    max_players: Annotated[int, msgspec.Meta(ge=1, le=MAX_PLAYERS)]
    spectators: Annotated[int, msgspec.Meta(ge=0, le=MAX_SPECTATORS)]
    setup: bytes

    @property
    def kept_seconds(self) -> float:
        """The most of its log that a router keeps."""
        return max(MAX_BEHIND_SECONDS, self.timeout, 2 * self.max_lag)


class Handover(Packed, frozen=True):
    """Rides on a host's close. The successor waits for the `awaited`. `rank` grows if the successor closes too."""

    successor: PlayerId
    awaited: Annotated[tuple[PlayerId, ...], msgspec.Meta(max_length=MAX_PLAYERS)]
    rank: Count = 0


# Either way.


class MatchMessage(Packed, frozen=True, tag=0):
    """For the layer above."""

    body: bytes


# From the router.


class Command(Packed, frozen=True, tag=1):
    """A command for the tick `offset` after the next to be sealed. With `is_bulk`, `payload` is its id."""

    player: Count
    offset: Offset
    payload: bytes
    is_bulk: bool = False


class Seal(Packed, frozen=True, tag=2):
    """The FRAMEINFO: how many commands of each player the next tick has."""

    counts: dict[Count, Count] = {}  # noqa: RUF012
    notices: tuple[Notice, ...] = ()


class Seek(Packed, frozen=True, tag=3):
    """The next seal is that of `tick`."""

    tick: Count


class BulkCommand(Packed, frozen=True, tag=4):
    """A big command, on the bulk lane."""

    id: bytes
    payload: bytes


class Welcome(Packed, frozen=True, tag=5):
    """The first message. Only players get `keys`, with which they can succeed the host.

    A peer that `resumes` keeps its game and log from an earlier host. Any other waits for `LogStart`.
    """

    player: Count | None
    host: Count
    epoch: Count
    config: MatchConfig
    token: bytes
    keys: MatchKeys | None
    next_sequence: Count
    resumes: bool


class LogStart(Packed, frozen=True, tag=6):
    """The log starts here. With `build` the peer constructs the game; otherwise a checkpoint follows."""

    state: LogState
    build: bool


class PlayerEntry(Packed, frozen=True):
    name: str
    key: bytes
    address: tuple[str, int] | None


class PlayerList(Packed, frozen=True, tag=7):
    """The replicated list of connected players, at the addresses that the router sees.

    The rest is what a successor must know and the log may not say yet, since nothing is sealed during a pause.
    """

    players: dict[Count, PlayerEntry] = {}  # noqa: RUF012
    accepting: bool = True
    next_id: Count = 0
    kicked: frozenset[Count] = frozenset()
    departures: dict[Count, EndReason] = {}  # noqa: RUF012


class LagReport(Packed, frozen=True, tag=8):
    """Unreliable. All peers hold the ticks before `stable`. `lags` is (round trip, behind) in milliseconds."""

    stable: Count
    lags: dict[Count, tuple[Count, Count]]


class Waiting(Packed, frozen=True, tag=9):
    """Sealing has stopped for `players`, or goes on if there are none."""

    players: tuple[Count, ...]
    seconds_left: Seconds


class ClockDelay(Packed, frozen=True, tag=10):
    """Lockstep: the router's clock stood still for this long before the next seal."""

    seconds: Seconds


class ClockSync(Packed, frozen=True, tag=11):
    """Rollback, unreliable: the router's clock in ticks, and whose commands the next seal needs."""

    position: Seconds
    running: bool
    awaited: tuple[Count, ...] = ()


class PauseAhead(Packed, frozen=True, tag=12):
    """Rollback: a pause is coming, so guess no tick from `tick` on."""

    tick: Count


# To the router.


class Submit(Packed, frozen=True, tag=13):
    """A command for tick `stamp` or later. A big one takes the bulk lane; `sequence` restores the order."""

    sequence: Count
    stamp: Count
    payload: bytes


class Progress(Packed, frozen=True, tag=14):
    """Ticks run, and ticks held beyond them. Unreliable in lockstep.

    Under rollback it is ordered, as it promises that no later command is stamped before `promise`.
    """

    tick: Count
    held: Count = 0
    promise: Count = 0


class BulkAck(Packed, frozen=True, tag=15):
    bulk_id: bytes


class Resend(Packed, frozen=True, tag=16):
    tick: Count


class PauseRequest(Packed, frozen=True, tag=17):
    paused: bool


# Between peers that look for a new host.


class ElectionStatus(Packed, frozen=True, tag=18):
    """`vote` is (candidate, the candidate's `ballot`). A peer's ballot grows whenever its own vote changes."""

    epoch: Count
    searching: bool
    lost: bool
    has_game: bool
    log_epoch: Count
    log_end: Count
    ballot: Count
    vote: tuple[Count, Count] | None
    handover: Handover | None


class Request(Packed, frozen=True):
    """Rides on the lobby's hello. A `migrating` peer was in the match and is losing its router: this is its status."""

    spectate: bool = False
    returning: bool = False
    migrating: ElectionStatus | None = None


class TailRequest(Packed, frozen=True, tag=19):
    log_epoch: Count
    log_end: Count


class Tail(Packed, frozen=True, tag=20):
    """On the bulk lane: the ticks that the asker lacks. Empty if the two logs do not join."""

    start: Count
    ticks: list[SealedTick]


FromRouter = (
    MatchMessage
    | Command
    | Seal
    | Seek
    | BulkCommand
    | Welcome
    | LogStart
    | PlayerList
    | LagReport
    | Waiting
    | ClockDelay
    | ClockSync
    | PauseAhead
)
ToRouter = MatchMessage | Submit | Progress | BulkAck | Resend | PauseRequest
BetweenPeers = ElectionStatus | TailRequest | Tail

_encoder = msgspec.msgpack.Encoder()
# What was said in an election may still be on its way when the link becomes a router's.
read_from_router = Decoder[FromRouter | BetweenPeers](FromRouter | BetweenPeers)
read_to_router = Decoder[ToRouter | BetweenPeers](ToRouter | BetweenPeers)
read_request = Decoder[Request](Request)
read_handover = Decoder[Handover](Handover)


def encode(message: Packed) -> bytes:
    """The three messages that go many times a second leave off their empty last fields, which have defaults."""
    if not isinstance(message, Seal | Command | Progress):
        return _encoder.encode(message)
    fields = [message.__struct_config__.tag, *msgspec.structs.astuple(message)]
    for _ in message.__struct_defaults__:
        if not fields[-1]:
            fields.pop()
    return _encoder.encode(fields)


def bulk_command_id(label: object, payload: bytes) -> bytes:
    """A sender can work out the id of its own bulk command, so the router need not send it back."""
    return hashlib.blake2b(repr(label).encode() + payload, digest_size=12).digest()
