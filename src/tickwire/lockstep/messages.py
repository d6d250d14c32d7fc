"""What peers and the router say to each other. Messages are ordered and reliable unless they say otherwise."""

import hashlib
from typing import Annotated, Any, Generic, TypeVar

import msgspec

from tickwire.decoding import DECODE_ERRORS
from tickwire.errors import EndReason, ProtocolError
from tickwire.lobby import MatchKeys
from tickwire.lockstep.limits import MAX_BEHIND_SECONDS, MAX_LEAD_TICKS, MAX_PLAYERS, MAX_SPECTATORS
from tickwire.lockstep.log import Count, Notice, Packed, PlayerId, SealedTick, Standing

T = TypeVar("T")
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
Lead = Annotated[int, msgspec.Meta(ge=0, le=MAX_LEAD_TICKS)]
Offset = Annotated[int, msgspec.Meta(ge=0, le=2 * MAX_LEAD_TICKS + 1)]


class Terms(Packed, frozen=True):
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
    """Rides on a host's close. The heir waits for the `awaited`. `rank` grows if the heir closes too."""

    heir: PlayerId
    awaited: Annotated[tuple[PlayerId, ...], msgspec.Meta(max_length=MAX_PLAYERS)]
    rank: Count = 0


# Either way.


class Note(Packed, frozen=True, tag=0):
    """For the layer above."""

    body: bytes


# From the router.


class Command(Packed, frozen=True, tag=1):
    """A command for the tick `offset` after the next to be sealed. With `parcel`, `payload` is a parcel's id."""

    player: Count
    offset: Offset
    payload: bytes
    parcel: bool = False


class Seal(Packed, frozen=True, tag=2):
    """The FRAMEINFO: how many commands of each player the next tick has."""

    counts: dict[Count, Count] = {}  # noqa: RUF012
    notices: tuple[Notice, ...] = ()


class Seek(Packed, frozen=True, tag=3):
    """The next seal is that of `tick`."""

    tick: Count


class Parcel(Packed, frozen=True, tag=4):
    """A big command, on the bulk lane."""

    id: bytes
    payload: bytes


class Welcome(Packed, frozen=True, tag=5):
    """The first message. Only players get `keys`, with which they can succeed the host.

    A peer that `resumes` keeps its game and log from an earlier host. Any other waits for `Begin`.
    """

    player: Count | None
    host: Count
    epoch: Count
    terms: Terms
    token: bytes
    keys: MatchKeys | None
    next_sequence: Count
    resumes: bool


class Begin(Packed, frozen=True, tag=6):
    """The log starts here. With `build` the peer constructs the game; otherwise a checkpoint follows."""

    standing: Standing
    build: bool


class Entry(Packed, frozen=True):
    name: str
    key: bytes
    address: tuple[str, int] | None


class Directory(Packed, frozen=True, tag=7):
    """The replicated list of connected players, at the addresses that the router sees.

    The rest is what a successor must know and the log may not say yet, since nothing is sealed during a pause.
    """

    players: dict[Count, Entry] = {}  # noqa: RUF012
    accepting: bool = True
    next_id: Count = 0
    kicked: frozenset[Count] = frozenset()
    departures: dict[Count, EndReason] = {}  # noqa: RUF012


class Vitals(Packed, frozen=True, tag=8):
    """Unreliable. All peers hold the ticks before `stable`. `lags` is (round trip, behind) in milliseconds."""

    stable: Count
    lags: dict[Count, tuple[Count, Count]]


class Waiting(Packed, frozen=True, tag=9):
    """Sealing has stopped for `players`, or goes on if there are none."""

    players: tuple[Count, ...]
    seconds_left: Seconds


class Slip(Packed, frozen=True, tag=10):
    """Lockstep: the router's clock stood still for this long before the next seal."""

    seconds: Seconds


class Beat(Packed, frozen=True, tag=11):
    """Rollback, unreliable: the router's clock in ticks, and whose commands the next seal needs."""

    position: Seconds
    running: bool
    awaited: tuple[Count, ...] = ()


class Halt(Packed, frozen=True, tag=12):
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


class Holding(Packed, frozen=True, tag=15):
    parcel: bytes


class Resend(Packed, frozen=True, tag=16):
    tick: Count


class WishPause(Packed, frozen=True, tag=17):
    paused: bool


# Between peers that look for a new host.


class Status(Packed, frozen=True, tag=18):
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
    """Rides on the lobby's hello. An `orphan` was in the match and is losing its router: this is its status."""

    spectate: bool = False
    returning: bool = False
    orphan: Status | None = None


class WantTail(Packed, frozen=True, tag=19):
    log_epoch: Count
    log_end: Count


class Tail(Packed, frozen=True, tag=20):
    """On the bulk lane: the ticks that the asker lacks. Empty if the two logs do not join."""

    start: Count
    ticks: list[SealedTick]


class Reader(Generic[T]):
    """Decodes one type, or one union, from a peer."""

    def __init__(self, kind: Any) -> None:
        self._decoder = msgspec.msgpack.Decoder(kind)

    def __call__(self, data: bytes) -> T:
        try:
            decoded: T = self._decoder.decode(data)
        except DECODE_ERRORS:
            raise ProtocolError("it sent a malformed or misplaced message") from None
        return decoded


FromRouter = (
    Note
    | Command
    | Seal
    | Seek
    | Parcel
    | Welcome
    | Begin
    | Directory
    | Vitals
    | Waiting
    | Slip
    | Beat
    | Halt
)
ToRouter = Note | Submit | Progress | Holding | Resend | WishPause
BetweenPeers = Status | WantTail | Tail

_encoder = msgspec.msgpack.Encoder()
# What was said in an election may still be on its way when the link becomes a router's.
read_from_router = Reader[FromRouter | BetweenPeers](FromRouter | BetweenPeers)
read_to_router = Reader[ToRouter | BetweenPeers](ToRouter | BetweenPeers)
read_request = Reader[Request](Request)
read_handover = Reader[Handover](Handover)


def encode(message: Packed) -> bytes:
    """The three messages that go many times a second leave off their empty last fields, which have defaults."""
    if not isinstance(message, Seal | Command | Progress):
        return _encoder.encode(message)
    fields = [message.__struct_config__.tag, *msgspec.structs.astuple(message)]
    for _ in message.__struct_defaults__:
        if not fields[-1]:
            fields.pop()
    return _encoder.encode(fields)


def parcel_id(label: object, payload: bytes) -> bytes:
    """A sender can work out the id of its own parcel, so the router need not send it back."""
    return hashlib.blake2b(repr(label).encode() + payload, digest_size=12).digest()
