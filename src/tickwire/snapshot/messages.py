"""What a server and a client say to each other, and what they need of the link between them.

FRAMEs, USERFRAMEs and models start with a byte of their own. The rest is reliable, rare, and MessagePack.
docs/internals/wire-snapshots.md specifies them all.
"""

from typing import Annotated, Protocol

import msgspec

from tickwire.base.decoding import Count, Decoder, Packed
from tickwire.base.errors import EndReason
from tickwire.base.pacing import LagCause, Percent

FRAME, MODEL, USERFRAME, USERFRAME_WITHOUT_BASELINE = range(1, 5)

# The message of `Ended`, at both ends, after `tick.end`.
GAME_OVER = "the game has ended"

_Rate = Annotated[int, msgspec.Meta(ge=1, le=0xFFFF)]


class Channel(Protocol):
    @property
    def rtt(self) -> float: ...

    @property
    def busy(self) -> bool:
        """A large message from `send_latest` is still on its way."""

    @property
    def waiting_bytes(self) -> int:
        """Of `send`, that the link has not taken yet."""

    def send(self, message: bytes) -> bool:
        """Reliable and ordered. False, with nothing queued, if too much is waiting."""

    def send_bulk(self, message: bytes) -> None:
        """Reliable, and holds up nothing else."""

    def send_latest(self, message: bytes, reliably: bool = False) -> bool:
        """For a message that the next one supersedes. It may be lost, unless True is returned."""

    def receive(self) -> list[bytes]: ...

    def close(self, reason: EndReason, message: str) -> None: ...


class ControlMessage(msgspec.Struct, array_like=True):
    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


class Request(Packed, frozen=True):
    """Rides on the lobby's hello. One who is `returning` has given `seat=`."""

    spectate: bool = False
    returning: bool = False
    has_identity: bool = False


class Welcome(ControlMessage, tag=0):
    """A spectator has no `player`. `quiet_seconds` is the longest that either end may say nothing."""

    player: int | None
    tick_rate: _Rate
    send_rate: _Rate
    timeout: Annotated[float, msgspec.Meta(gt=0)]
    quiet_seconds: Annotated[float, msgspec.Meta(ge=0.1, le=1)]
    options: bytes
    players: dict[int, str]


class Joined(ControlMessage, tag=1):
    """For one who is in the game already, it is a new name."""

    player: int
    name: str


class Left(ControlMessage, tag=2):
    player: int
    reason: EndReason


class Emitted(ControlMessage, tag=3):
    tick: int
    capture: bytes
    is_rejection: bool


class Finished(ControlMessage, tag=4):
    capture: bytes


class Command(ControlMessage, tag=5):
    """`tick` is the one it is meant for, and `view` the moment that its sender was drawing, in ticks.

    It has a `serial` if the sender shows something for it, and waits for `Settled`.
    """

    tick: int
    view: float
    payload: bytes
    serial: Count = 0


class ModelHeld(ControlMessage, tag=6):
    number: int


class Say(ControlMessage, tag=7):
    id: bytes
    text: str


class Said(ControlMessage, tag=8):
    player: int | None
    name: str
    id: bytes
    text: str


class Absence(ControlMessage, tag=9):
    player: int
    is_absent: bool


class Speed(ControlMessage, tag=10):
    """The server cannot keep up, and its clock runs at this share of the tick rate."""

    percent: Percent


class Slow(ControlMessage, tag=11):
    """Whether the client's computer is too slow to take each frame as it comes."""

    is_slow: bool


class Settled(ControlMessage, tag=12):
    """The command with that serial ran on the tick with that number, and `step` named that entity for it."""

    serial: int
    tick: int
    entity: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | None


class Lags(ControlMessage, tag=13):
    """The roster's changes: a round trip, how far behind, both in milliseconds, and why. None for a held seat."""

    players: dict[int, tuple[Count, Count, LagCause] | None]


FromClient = Command | ModelHeld | Say | Slow
read_from_server = Decoder[object](
    Welcome | Joined | Left | Emitted | Finished | Said | Absence | Speed | Settled | Lags
)
read_from_client = Decoder[FromClient](FromClient)
