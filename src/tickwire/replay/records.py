"""The records of a replay. Each is a letter for its kind, then MessagePack.

A record's array may lack trailing fields that are empty, false or nil.

- `T`: The game's class name, its `version`, a digest of its declarations. First.
- `C`: A checkpoint: seed, tick rate, options, tick, `{id: name}`, host, `{id: [held input]}`, the captured game, the
  captured result or nil, `[id]` who are absent. Second. A later one is a repair's winning state, which replaces the
  game before its tick runs, wherever it lies in the file.
- `D`: The definitions of the classes that the state has newly come to hold, and in the first the schema of the
  commands, input and options, both as JSON text. After the first checkpoint.
- `S`: A batch of ticks: their count, `{offset: tick input}` for those that have any, `[check]`. The ticks, in order.
- `E`: The `tw.EndReason`, as text. Last. It makes the replay complete.

- tick input: `[[player, command or input]]`, `[[id, name]]` who join, `[id]` who leave, the new host or nil, whether
  the game is replaced by a restored copy first, `[id]` who become absent, `[id]` who are back.
- check: `[gap]`, the low 16 bits of each tick's checksum as bytes, the combined checksum, whether all machines agreed
  on it.

Each gap leads from one checked tick to the next; the very first counts from the tick before the replay's first. A
checksum is `tw.checksum` of the game after that tick. The combined one is XXH3-64 over the pairs of tick and checksum,
as 64-bit integers. So 16 bits find the first wrong tick, and 64 make sure that no difference passes. Ticks on which
the recording machine was wrong have no checks.

Format 1 is the same, but has no `D` records, no absences and no overdue input.
"""

from typing import Annotated, Any

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.base.errors import FormatError
from tickwire.replay.blocks import damaged, too_large
from tickwire.sim.checkpoint import MAX_ROSTER_NAME_CHARS, Checkpoint, HeldInputs, Ids, Names, TickInput

# Six days at 30 ticks a second.
MAX_TICKS = 1 << 24
# Half a second at the highest tick rate. It also bounds the ticks of a check, and the checks of a batch.
MAX_BATCH_TICKS = 1024
# One tick on which thirty players each land a command of the largest size.
MAX_BATCH_BYTES = 32 << 20
# The commands, joins and leaves of one tick: twice what 64 players may send. Each takes 100 bytes decoded.
MAX_TICK_ITEMS = 32_768
# The header and the ending, which hold a few words.
MAX_TEXT_RECORD_BYTES = 64 << 10
# All records of the game's declarations and classes together: tens of thousands of classes.
MAX_CODE_BYTES = 4_000_000

# A tick of this size decodes to a few megabytes at most, so its items are counted only when it is played.
_SMALL_TICK_BYTES = 256 << 10
_MAX_TICK_FIELDS = 16

_BOUNDED = msgspec.Meta(max_length=MAX_BATCH_TICKS)


class ReplayHeader(msgspec.Struct, frozen=True, array_like=True):
    """Which game was played. It is only ever compared with the class that the caller brings."""

    game: str
    version: str
    declarations: bytes


class Code(msgspec.Struct, frozen=True, array_like=True):
    """The classes that the state has come to hold since the last such record. The first has the schema too."""

    definitions: str
    schema: str = ""


class Check(msgspec.Struct, frozen=True, array_like=True):
    """The checksums of some ticks: 16 bits of each, to find the first wrong one, and 64 bits over all."""

    # From each checked tick to the next. The very first counts from the tick before the replay's first.
    gaps: Annotated[list[Annotated[int, msgspec.Meta(ge=1)]], _BOUNDED]
    short_digests: bytes
    combined: int
    agreed: bool


class TickBatch(msgspec.Struct, frozen=True, array_like=True):
    """The next `count` ticks, and the checks that came in meanwhile. Ticks without tick input are left out."""

    count: int
    tick_inputs: dict[int, TickInput]
    checks: list[Check]


class End(msgspec.Struct, frozen=True, array_like=True):
    # Text, so that a reason added later leaves the file readable.
    reason: str


class BatchOutline(msgspec.Struct, frozen=True, array_like=True):
    """A `TickBatch` as it is read: each tick input stays encoded until it is played."""

    count: Annotated[int, msgspec.Meta(ge=0, le=MAX_BATCH_TICKS)]
    tick_inputs: Annotated[dict[int, msgspec.Raw], _BOUNDED]
    checks: Annotated[list[Check], _BOUNDED]


class CheckpointOutline(msgspec.Struct, frozen=True, array_like=True):
    """A `Checkpoint` as it is first read: its large parts stay encoded."""

    seed: int
    tick_rate: int
    options: msgspec.Raw
    tick: int
    players: Names
    host: int
    inputs: HeldInputs
    game: msgspec.Raw
    result: msgspec.Raw = msgspec.Raw()
    absent: Ids = ()


Record = ReplayHeader | Code | Checkpoint | TickBatch | End
Outline = ReplayHeader | Code | CheckpointOutline | BatchOutline | End


def _decoder(kind: Any) -> Decoder[Any]:
    return Decoder(kind, lambda problem: damaged(f"a record is malformed or passes a limit ({problem})"))


_LETTERS: dict[type, bytes] = {ReplayHeader: b"T", Code: b"D", Checkpoint: b"C", TickBatch: b"S", End: b"E"}
_OUTLINES: dict[bytes, Decoder[Outline]] = {
    b"T": _decoder(ReplayHeader),
    b"D": _decoder(Code),
    b"C": _decoder(CheckpointOutline),
    b"S": _decoder(BatchOutline),
    b"E": _decoder(End),
}
_read_tick_input: Decoder[TickInput] = _decoder(TickInput)
_TickField = Annotated[list[msgspec.Raw], msgspec.Meta(max_length=MAX_TICK_ITEMS)] | int | bool | None
_read_tick_fields = Decoder[list[Any]](
    Annotated[list[_TickField], msgspec.Meta(max_length=_MAX_TICK_FIELDS)],
    lambda problem: _crowded() if "length" in problem else damaged("a tick is malformed"),
)


def shorten(checksum: int) -> int:
    return checksum & 0xFFFF


def encode(record: Record) -> bytes:
    return _LETTERS[type(record)] + msgspec.msgpack.encode(record)


def outline(data: bytes | memoryview) -> Outline:
    """Decodes no more of a record than it takes to hold it to the limits. Raises FormatError past them."""
    letter = bytes(data[:1])
    if letter not in _OUTLINES:
        raise damaged("it holds a record of an unknown kind")
    if letter == b"S" and len(data) > MAX_BATCH_BYTES:
        raise too_large("a batch of ticks", MAX_BATCH_BYTES)
    if letter in b"TE" and len(data) > MAX_TEXT_RECORD_BYTES:
        raise too_large("its header or ending", MAX_TEXT_RECORD_BYTES)
    if letter == b"D" and len(data) > MAX_CODE_BYTES:
        raise too_large("what it says of the game's code", MAX_CODE_BYTES)
    record = _OUTLINES[letter](memoryview(data)[1:])
    if isinstance(record, BatchOutline) and len(data) > _SMALL_TICK_BYTES:
        for encoded in record.tick_inputs.values():
            if len(encoded) > _SMALL_TICK_BYTES:
                _count_items(encoded)
    return record


def is_within_limits(data: bytes) -> bool:
    try:
        record = outline(data)
        for encoded in record.tick_inputs.values() if isinstance(record, BatchOutline) else ():
            decode_tick_input(encoded)
    except FormatError:
        return False
    return True


def decode_checkpoint(data: bytes | memoryview) -> Checkpoint:
    """For a record whose outline is that of a checkpoint."""
    return Checkpoint.decode(bytes(data[1:]))


def decode_tick_input(encoded: msgspec.Raw) -> TickInput:
    if len(encoded) > MAX_TICK_ITEMS:
        _count_items(encoded)
    tick_input = _read_tick_input(memoryview(encoded))
    if any(len(name) > MAX_ROSTER_NAME_CHARS for _, name in tick_input.joined):
        raise too_large("a player's name", MAX_ROSTER_NAME_CHARS, "characters")
    return tick_input


def _count_items(encoded: msgspec.Raw) -> None:
    fields = _read_tick_fields(memoryview(encoded))
    if sum(len(field) for field in fields if isinstance(field, list)) > MAX_TICK_ITEMS:
        raise _crowded()


def _crowded() -> FormatError:
    return too_large("a tick", MAX_TICK_ITEMS, "commands, joins and leaves")
