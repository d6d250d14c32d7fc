"""`.rep` files: a header, then records up to the end of the file, with no count, checksum or trailer.

u32 frame | i32 message number | i32 player index | the message's arguments
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from tickwire.base.errors import FormatError
from tickwire.classic._layout import DWORD, LONG, Cursor, write_field
from tickwire.classic.generals.message_names import CLEAR_GAME_DATA, NETWORK_MESSAGES
from tickwire.classic.generals.messages import ARGUMENTS, GameMessage, compile_runs
from tickwire.classic.generals.replay_header import read_replay_header

# Real headers take about 500 bytes. This is also how much of the file is in memory at a time.
MAX_HEADER_BYTES = _CHUNK_BYTES = 1 << 16

_RECORD_START = struct.Struct("<IiiB")
_RECORDED_MESSAGES = frozenset([CLEAR_GAME_DATA, *NETWORK_MESSAGES])


class Record(NamedTuple):
    """One entry of a replay: a `message` that executed on `frame`.

    `player` is the engine's index of who sent it, which is not their slot.
    """

    frame: int
    player: int
    message: GameMessage


def encode_record(record: Record) -> bytes:
    """The bytes of `record` in a replay file."""
    return (
        write_field(record, "frame", DWORD)
        + write_field(record.message, "number", LONG)
        + write_field(record, "player", LONG)
        + write_field(record.message, "arguments", ARGUMENTS)
    )


class ReplayReader:
    """Reads `header` from the binary `file` at once, then yields each `Record` as it is iterated, in one pass.

    A file that a crash cut off ends quietly after its last whole record. When iteration is over, `complete`
    says whether the closing record was there, and `leftover_bytes` is what followed the last whole one.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        start = b""
        while len(start) < MAX_HEADER_BYTES and (more := file.read(MAX_HEADER_BYTES - len(start))):
            start += more
        cursor = Cursor(start, "replay header")
        self.header = read_replay_header(cursor)
        self.complete = False
        self.leftover_bytes = 0
        self._records = self._read_records(start, cursor.offset)

    def __iter__(self) -> Iterator[Record]:
        return self._records

    def _read_records(self, data: bytes, at: int) -> Iterator[Record]:
        # The loop runs once a record, so it binds its names first and skips the NamedTuples' constructors.
        unpack_start, start_bytes, new = _RECORD_START.unpack_from, _RECORD_START.size, tuple.__new__
        data_offset = last_frame = last_number = 0
        while True:
            end = len(data)
            while (runs_at := at + start_bytes) <= end:
                frame, number, player, run_count = unpack_start(data, at)
                if number not in _RECORDED_MESSAGES or (frame < last_frame and number != CLEAR_GAME_DATA):
                    if self._only_zeros_follow(data[at:], last_number):
                        return
                    problem = f"message {number} on frame {frame} cannot follow frame {last_frame}"
                    raise _damage(data_offset + at, problem)
                values_at = runs_at + 2 * run_count
                if values_at > end:
                    break
                try:
                    size, read_arguments = compile_runs(data[runs_at:values_at])
                except ValueError as error:
                    raise _damage(data_offset + at, str(error)) from None
                if values_at + size > end:
                    break
                yield new(
                    Record, (frame, player, new(GameMessage, (number, read_arguments(data, values_at))))
                )
                at, last_frame, last_number = values_at + size, frame, number
            more = self._file.read(_CHUNK_BYTES)
            if not more:
                self._finish(last_number, end - at)
                return
            data, data_offset, at = data[at:] + more, data_offset + at, 0

    def _only_zeros_follow(self, rest: bytes, last_number: int) -> bool:
        """After a power cut, a file system may show zeros where the last writes never reached the disk."""
        leftover_bytes = len(rest)
        # They may begin inside the frame or the number of the record that gave them away.
        rest = rest[5:]
        while rest and not rest.strip(b"\0"):
            rest = self._file.read(_CHUNK_BYTES)
            leftover_bytes += len(rest)
        if not rest:
            self._finish(last_number, leftover_bytes)
        return not rest

    def _finish(self, last_number: int, leftover_bytes: int) -> None:
        self.complete = last_number == CLEAR_GAME_DATA
        self.leftover_bytes = leftover_bytes


def _damage(offset: int, problem: str) -> FormatError:
    return FormatError(f"replay record, offset {offset}: damaged, {problem}")
