"""What a server and a client say to each other, and what they need of the link between them.

FRAMEs, USERFRAMEs and models start with a byte of their own. The rest is reliable, rare, and MessagePack.
docs/wire-snapshots.md specifies them all.
"""

from typing import Annotated, Protocol

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.base.errors import EndReason
from tickwire.base.pacing import Percent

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

    def send(self, message: bytes) -> bool:
        """Reliable and ordered. False, with nothing queued, if too much is waiting."""

    def send_bulk(self, message: bytes) -> None:
        """Reliable, and holds up nothing else."""

    def send_latest(self, message: bytes) -> None:
        """For a message that the next one supersedes. It may be lost."""

    def receive(self) -> list[bytes]: ...

    def close(self, reason: EndReason, message: str) -> None: ...


class ControlMessage(msgspec.Struct, array_like=True):
    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


class Welcome(ControlMessage, tag=0):
    player: int
    tick_rate: _Rate
    send_rate: _Rate
    timeout: Annotated[float, msgspec.Meta(gt=0)]
    players: dict[int, str]


class Joined(ControlMessage, tag=1):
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
    """`tick` is the one it is meant for, and `view` the moment that its sender was drawing, in ticks."""

    tick: int
    view: float
    payload: bytes


class ModelHeld(ControlMessage, tag=6):
    number: int


class Say(ControlMessage, tag=7):
    id: bytes
    text: str


class Said(ControlMessage, tag=8):
    player: int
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


FromClient = Command | ModelHeld | Say | Slow
read_from_server = Decoder[object](Welcome | Joined | Left | Emitted | Finished | Said | Absence | Speed)
read_from_client = Decoder[FromClient](FromClient)
