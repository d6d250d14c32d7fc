"""How records lie in a replay file: each in a checked, compressed block that is whole by itself.

The file is the line `tickwire replay 2`, then blocks. Integers are little-endian. A block has these fields, by their
size in bytes:

- 4: The length of the body.
- 2: The low 16 bits of the CRC-32 of those four bytes, so that a damaged length does not pass for a cut.
- length: The body: one record as a raw deflate stream. Its preset dictionary is the last 32,768 bytes of all earlier
  records.
- 4: The CRC-32 of the body.

Reading stops without an error at a block that is cut short, or that runs into a tail of zeros as a power cut can
leave. Any other failed check is damage.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from tickwire.base import envelope
from tickwire.base.errors import FormatError

FORMAT_VERSION = 2
HEADER = envelope.header("replay", FORMAT_VERSION)

# The largest state that a match can transfer, 64 MB, with room for the rest of its checkpoint.
MAX_RECORD_BYTES = 65 << 20
# All records, unpacked. Eight players who move a mouse on every tick fill this in ten hours.
MAX_REPLAY_BYTES = 256 << 20

# All that deflate can refer back to.
_HISTORY_BYTES = 32 << 10
# A running match waits for the compressor, so anything larger gets the fastest level.
SMALL_RECORD_BYTES = 16 << 10
# What a block counts for beyond its record, so that the limit bounds the number of blocks too.
_BLOCK_COST_BYTES = 64
_U32 = struct.Struct("<I")
_HEAD_BYTES = 6


class BlockWriter:
    def __init__(self) -> None:
        self._history = b""
        self._room_bytes = MAX_REPLAY_BYTES

    def fits(self, record: bytes) -> bool:
        return len(record) <= min(MAX_RECORD_BYTES, self._room_bytes - _BLOCK_COST_BYTES)

    def pack(self, record: bytes) -> bytes:
        level = 9 if len(record) <= SMALL_RECORD_BYTES else 1
        deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS, zdict=self._history)
        body = deflater.compress(record) + deflater.flush()
        self._history = _remember(self._history, record)
        self._room_bytes -= len(record) + _BLOCK_COST_BYTES
        return framed(body)


def framed(body: bytes) -> bytes:
    return _head(len(body)) + body + _U32.pack(zlib.crc32(body))


def read_records(file: BinaryIO) -> Iterator[bytes]:
    """The records of the whole blocks. They stop without an error where a crash or a cut left off."""
    envelope.read_header(file.readline(envelope.MAX_HEADER_BYTES), "replay", FORMAT_VERSION)
    history, room_bytes = b"", MAX_REPLAY_BYTES
    while (body := read_body(file)) is not None:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS, zdict=history)
        try:
            record = envelope.inflate(inflater, body, MAX_RECORD_BYTES)
        except zlib.error:
            record = b""
        room_bytes -= len(record) + _BLOCK_COST_BYTES
        if len(record) > MAX_RECORD_BYTES:
            raise too_large("a record", MAX_RECORD_BYTES)
        if room_bytes < 0:
            raise too_large("its content", MAX_REPLAY_BYTES)
        if not record or not inflater.eof or inflater.unused_data:
            raise damaged("a block does not unpack")
        history = _remember(history, record)
        yield record


def damaged(problem: str, kind: str = "replay") -> FormatError:
    return FormatError(f"the {kind} is damaged: {problem}. Get another copy.")


def too_large(part: str, limit: int, unit: str = "bytes", kind: str = "replay") -> FormatError:
    return FormatError(
        f"the {kind} is too large: {part} passes the limit of {limit:,} {unit}. No recording does that."
    )


def _head(body_bytes: int) -> bytes:
    # The length has its own check, or a damaged one would pass for a file that was cut short.
    length = _U32.pack(body_bytes)
    return length + _U32.pack(zlib.crc32(length))[:2]


def _remember(history: bytes, record: bytes) -> bytes:
    return (history + record[-_HISTORY_BYTES:])[-_HISTORY_BYTES:]


def read_body(file: BinaryIO, kind: str = "replay") -> bytes | None:
    """What `framed` was given, or None at the end of the whole blocks. `kind` names the file in errors."""
    head = file.read(_HEAD_BYTES)
    if len(head) < _HEAD_BYTES:
        return None
    (body_bytes,) = _U32.unpack_from(head)
    if head != _head(body_bytes):
        _require_unwritten(file, found=head, expected=_head(body_bytes), kind=kind)
        return None
    # Deflate makes nothing more than a little longer.
    if body_bytes > MAX_RECORD_BYTES + (MAX_RECORD_BYTES >> 6):
        raise too_large("a record", MAX_RECORD_BYTES, kind=kind)
    body, check = file.read(body_bytes), file.read(_U32.size)
    if len(check) < _U32.size:
        return None
    if check != (expected := _U32.pack(zlib.crc32(body))):
        _require_unwritten(file, found=check, expected=expected, kind=kind)
        return None
    return body


def _require_unwritten(file: BinaryIO, *, found: bytes, expected: bytes, kind: str) -> None:
    """A power cut can leave a file that ends in zeros. Any other failed check is damage."""
    written = found.rstrip(b"\0")
    if not expected.startswith(written) or file.read(MAX_RECORD_BYTES).strip(b"\0"):
        raise damaged("a block fails its checksum", kind)
