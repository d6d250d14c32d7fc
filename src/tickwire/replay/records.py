"""The records of a replay. Each is a letter for its kind, then MessagePack."""

from typing import Annotated, Any

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.replay.blocks import damaged, too_large
from tickwire.sim.checkpoint import Checkpoint, TickInput

# Six days at 30 ticks a second. A reader holds ten bytes for each checked tick.
MAX_TICKS = 1 << 24
# Half a second at the highest tick rate. It also bounds the ticks of a check, and the checks of a batch.
MAX_BATCH_TICKS = 1024
# One tick on which thirty players each land a command of the largest size. Decoded, it takes many times more.
MAX_BATCH_BYTES = 32 << 20

_BOUNDED = msgspec.Meta(max_length=MAX_BATCH_TICKS)


class ReplayHeader(msgspec.Struct, frozen=True, array_like=True):
    """Which game was played. It is only ever compared with the class that the caller brings."""

    game: str
    version: str
    declarations: bytes


class Check(msgspec.Struct, frozen=True, array_like=True):
    """The checksums of some ticks: 16 bits of each, to find the first wrong one, and 64 bits over all."""

    # From each checked tick to the next. The very first counts from the tick before the replay's first.
    gaps: Annotated[list[Annotated[int, msgspec.Meta(ge=1)]], _BOUNDED]
    short_digests: bytes
    combined: int
    agreed: bool


class TickBatch(msgspec.Struct, frozen=True, array_like=True):
    """The next `count` ticks, and the checks that came in meanwhile. Ticks without tick input are left out."""

    count: Annotated[int, msgspec.Meta(ge=0, le=MAX_BATCH_TICKS)]
    tick_inputs: Annotated[dict[int, TickInput], _BOUNDED]
    checks: Annotated[list[Check], _BOUNDED]


class End(msgspec.Struct, frozen=True, array_like=True):
    # Text, so that a reason added later leaves the file readable.
    reason: str


Record = ReplayHeader | Checkpoint | TickBatch | End

_LETTERS: dict[type, bytes] = {ReplayHeader: b"T", Checkpoint: b"C", TickBatch: b"S", End: b"E"}
_KINDS: dict[bytes, Any] = {letter: kind for kind, letter in _LETTERS.items()}
_DECODERS = {kind: Decoder[Record](kind, lambda _: damaged("a record is malformed")) for kind in _LETTERS}


def shorten(checksum: int) -> int:
    return checksum & 0xFFFF


def encode(record: Record) -> bytes:
    return _LETTERS[type(record)] + msgspec.msgpack.encode(record)


def is_oversized(data: bytes) -> bool:
    return len(data) > MAX_BATCH_BYTES and _KINDS.get(data[:1]) is not Checkpoint


def decode(data: bytes) -> Record:
    kind = _KINDS.get(data[:1])
    if kind is None:
        raise damaged("it holds a record of an unknown kind")
    if kind is Checkpoint:
        return Checkpoint.decode(data[1:])
    if is_oversized(data):
        raise too_large("a batch of ticks", MAX_BATCH_BYTES)
    return _DECODERS[kind](data[1:])
