"""Every network command. A class's own fields are its body, in the order of the wire."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

from tickwire.classic._layout import (
    BYTE,
    DWORD,
    F32,
    I32,
    U8,
    U16,
    U32,
    WORD,
    Cursor,
    Terminated,
    read_fields,
    write_field,
    write_fields,
)
from tickwire.classic.generals.messages import GameMessage, MessageCodec

TYPES: dict[int, type["Command"]] = {}


class _CountedText:
    def read(self, cursor: Cursor) -> str:
        return cursor.take(2 * BYTE.read(cursor)).decode("utf-16-le", "surrogatepass")

    def write(self, value: str) -> bytes:
        units = value.encode("utf-16-le", "surrogatepass")
        return BYTE.write(len(units) // 2) + units


class _CountedBytes:
    def read(self, cursor: Cursor) -> bytes:
        return cursor.take(DWORD.read(cursor))

    def write(self, value: bytes) -> bytes:
        return DWORD.write(len(value)) + value


_Text = Annotated[str, _CountedText()]
_FileName = Annotated[str, Terminated("utf-8")]


@dataclass(frozen=True, kw_only=True)
class Command:
    """What all commands share. A field that `tags` leaves out is not sent, and decodes as 0.

    `frame` (tag F) is the frame on which it executes. `relay` (R) has a bit for each slot that should get it.
    `slot` (P) is who sent it first. `id` (C), with the slot, is what an ack names.

    Each class has its type's `number` (T) and `name`, and the `tags` of its header in order. `needs_ack` says
    whether it is acknowledged, `synchronized` whether it is tied to its frame, and `direct` whether it
    bypasses the packet router.
    """

    frame: int = 0
    relay: int = 0
    slot: int = 0
    id: int = 0

    number: ClassVar[int]
    name: ClassVar[str]
    tags: ClassVar[str]
    needs_ack: ClassVar[bool]
    synchronized: ClassVar[bool]
    direct: ClassVar[bool]

    def __init_subclass__(
        cls, number: int | None = None, tags: str = "", synchronized: bool = False, direct: bool = False
    ) -> None:
        if number is not None:
            cls.number, cls.name, cls.tags = number, cls.__name__.upper(), tags
            cls.needs_ack, cls.synchronized, cls.direct = "C" in tags, synchronized, direct
            TYPES[number] = cls

    @classmethod
    def _read_body(cls, cursor: Cursor, **header: int) -> Self:
        return read_fields(cls, cursor, **header)

    def _write_body(self) -> bytes:
        return write_fields(self)


@dataclass(frozen=True)
class Ack(Command):
    """The base of the three acks. `slot` acknowledges the command `acked_id` that `original_slot` sent."""

    acked_id: U16
    original_slot: U8


class AckBoth(Ack, number=0, tags="TP"):
    """Received, and there is nobody left to forward it to."""


class AckStage1(Ack, number=1, tags="TP"):
    """The router has it, and has yet to forward it."""


class AckStage2(Ack, number=2, tags="TP"):
    """Everyone to whom the router forwarded it has it."""


@dataclass(frozen=True)
class FrameInfo(Command, number=3, tags="TFRPC", synchronized=True):
    """Announces that the sender has `command_count` synchronized commands for `frame`."""

    command_count: U16


@dataclass(frozen=True)
class GameCommand(Command, number=4, tags="TFRPC", synchronized=True):
    """Carries one game `message`: something that a player did."""

    message: Annotated[GameMessage, MessageCodec()]


@dataclass(frozen=True)
class PlayerLeave(Command, number=5, tags="TRFPC", synchronized=True):
    """The player in `leaving_slot` leaves when `frame` runs."""

    leaving_slot: U8


@dataclass(frozen=True)
class RunAheadMetrics(Command, number=6, tags="TRPC"):
    """Tells the packet router the sender's average latency, `latency_seconds`, and frames a second, `fps`."""

    latency_seconds: F32
    fps: U16


@dataclass(frozen=True)
class RunAhead(Command, number=7, tags="TRFPC", synchronized=True):
    """From `frame` on, commands execute `run_ahead` frames later, at `frame_rate` frames a second."""

    run_ahead: U16
    frame_rate: U8


@dataclass(frozen=True)
class DestroyPlayer(Command, number=8, tags="TRFPC", synchronized=True):
    """Removes the forces of the disconnected player in `target_slot`."""

    target_slot: U32


class KeepAlive(Command, number=9, tags="TRP"):
    """Keeps an idle link open."""


@dataclass(frozen=True)
class DisconnectChat(Command, number=10, tags="TRP"):
    """A line of chat, `text`, on the disconnect screen."""

    text: _Text


@dataclass(frozen=True)
class Chat(Command, number=11, tags="TFRPC"):
    """A line of chat, `text`. `recipients` has a bit for each slot that may read it."""

    text: _Text
    recipients: I32


@dataclass(frozen=True)
class Progress(Command, number=14, tags="TRP"):
    """The sender has loaded `percent` of the map."""

    percent: U8


class LoadComplete(Command, number=15, tags="TRPC", direct=True):
    """The sender has loaded the map."""


class TimeoutStart(Command, number=16, tags="TRPC", direct=True):
    """Start without those who are still loading."""


@dataclass(frozen=True)
class Wrapper(Command, number=17, tags="TRPC"):
    """One chunk of a command that is too big for a datagram.

    `wrapped_id` is that command's id, and `total_bytes` its size. This is chunk `chunk_number` of
    `chunk_count`, counted from 0, and its `data` belongs at `offset`.
    """

    wrapped_id: int
    chunk_number: int
    chunk_count: int
    total_bytes: int
    offset: int
    data: bytes

    # The length of `data` stands apart from it on the wire, so this body is written out by hand.
    @classmethod
    def _read_body(cls, cursor: Cursor, **header: int) -> Self:
        wrapped_id = WORD.read(cursor)
        number, count, total_bytes, size, offset = (DWORD.read(cursor) for _ in range(5))
        return cls(wrapped_id, number, count, total_bytes, offset, cursor.take(size), **header)

    def _write_body(self) -> bytes:
        counts = [write_field(self, name, DWORD) for name in ("chunk_number", "chunk_count", "total_bytes")]
        place = DWORD.write(len(self.data)) + write_field(self, "offset", DWORD)
        return b"".join([write_field(self, "wrapped_id", WORD), *counts, place, self.data])


@dataclass(frozen=True)
class File(Command, number=18, tags="TRPC", direct=True):
    """A whole file, such as a map: its `filename` and its `data`."""

    filename: _FileName
    data: Annotated[bytes, _CountedBytes()]


@dataclass(frozen=True)
class FileAnnounce(Command, number=19, tags="TRPC", direct=True):
    """The file `filename` will be sent as `file_id`. `recipients` has a bit for each slot that gets it."""

    filename: _FileName
    file_id: U16
    recipients: U8


@dataclass(frozen=True)
class FileProgress(Command, number=20, tags="TRPC", direct=True):
    """The sender has received `percent` of the file `file_id`."""

    file_id: U16
    percent: I32


@dataclass(frozen=True)
class FrameResendRequest(Command, number=21, tags="TFRPC", direct=True):
    """Asks for the commands from `first_frame` on to be sent again."""

    first_frame: U32


class DisconnectKeepAlive(Command, number=23, tags="TRP"):
    """The sender is on the disconnect screen, and still there."""


@dataclass(frozen=True)
class DisconnectPlayer(Command, number=24, tags="TRPC", direct=True):
    """Drops the player in `target_slot` as of `disconnect_frame`."""

    target_slot: U8
    disconnect_frame: U32


class PacketRouterQuery(Command, number=25, tags="TRP"):
    """The game can read it, but never sends it."""


class PacketRouterAck(Command, number=26, tags="TRP"):
    """The answer to a `PacketRouterQuery`."""


@dataclass(frozen=True)
class DisconnectVote(Command, number=27, tags="TRPC", direct=True):
    """A vote to drop the player in `target_slot`, from a voter who is on `vote_frame`."""

    target_slot: U8
    vote_frame: U32


@dataclass(frozen=True)
class DisconnectFrame(Command, number=28, tags="TFRPC", direct=True):
    """The sender cannot get past `stuck_frame`."""

    stuck_frame: U32


@dataclass(frozen=True)
class DisconnectScreenOff(Command, number=29, tags="TFRPC", direct=True):
    """The sender has left the disconnect screen, and plays on from `resumed_frame`."""

    resumed_frame: U32
