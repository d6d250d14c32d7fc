"""A reliable lane is a stream of bytes, in which each message follows its length.

So a run of messages shares one offset, a long message splits anywhere, and a repeat is only a slice.
"""

import struct

from tickwire.base.errors import ProtocolError
from tickwire.base.varints import read_varint, varints
from tickwire.transport.frames import LENGTH_BITS, OFFSET_BYTES, OFFSET_MASK
from tickwire.transport.ranges import Ranges

# How far a sender may run ahead of the first missing byte: about 3 MB/s on a lossy 100 ms path.
MAX_WINDOW_BYTES = 1 << 20
# A hole takes memory that its sender never paid for, so a peer that may send only short messages, as a
# stranger may, gets a window of this many.
MAX_WINDOW_MESSAGES = 8
# A full window of small packets with every other one lost has fewer holes than this.
MAX_HOLES = 8192
# Seven bits each, which covers the longest message.
MAX_LENGTH_BYTES = 4

_HALF_OFFSETS = (OFFSET_MASK + 1) // 2
_read_offset = struct.Struct(">BH").unpack_from


class SendStream:
    def __init__(self, kind: int) -> None:
        self.empty_header = kind << LENGTH_BITS | OFFSET_BYTES  # Of its frames, less the size of the data.
        self.buffer = bytearray()  # Everything from `acked` on.
        self.acked = 0  # All before this offset has arrived.
        self.sent = 0  # All before this offset has gone out at least once.
        self.flight_bytes = 0
        self.lost = Ranges()
        self._acked_beyond = Ranges()

    @property
    def unsent_bytes(self) -> int:
        return self.acked + len(self.buffer) - self.sent

    @property
    def due_bytes(self) -> int:
        """What could go now: the lost, and as much of the unsent as the receiver takes."""
        return self.lost.size + self.acked + min(len(self.buffer), MAX_WINDOW_BYTES) - self.sent

    def write(self, message: bytes) -> None:
        buffer, length = self.buffer, len(message)
        if length > 0x7F:
            buffer += varints(length)
        else:
            buffer.append(length)
        buffer += message

    def take_new(self, budget_bytes: int) -> int:
        """Moves `sent` on by what the budget and the window allow, and returns it."""
        if budget_bytes > 0:
            size, wanted = len(self.buffer), self.sent + budget_bytes
            limit = self.acked + (size if size < MAX_WINDOW_BYTES else MAX_WINDOW_BYTES)
            self.sent = wanted if wanted < limit else limit
        return self.sent

    def take_lost(self, budget_bytes: int) -> list[tuple[int, int]]:
        taken = []
        while self.lost.edges and budget_bytes > 0:
            start, end = self.lost.edges[:2]
            end = min(end, start + budget_bytes)
            self.lost.remove(start, end)
            budget_bytes -= end - start
            taken.append((start, end))
        return taken

    def acknowledge(self, start: int, end: int) -> None:
        if end <= self.acked:
            return
        if self.lost.edges:
            self.lost.remove(start, end)
        if self._acked_beyond.edges or start > self.acked:
            self._acked_beyond.add(max(start, self.acked), end)
            end = self._acked_beyond.pop_through(self.acked)
        del self.buffer[: end - self.acked]
        self.acked = end

    def lose(self, start: int, end: int) -> None:
        """Queues for sending again whatever part no other copy has delivered."""
        for gap in self._acked_beyond.gaps(max(start, self.acked), end):
            self.lost.add(*gap)


class ReceiveStream:
    def __init__(self) -> None:
        self.complete = 0  # All before this offset has arrived.
        self._buffer = bytearray()  # From the first unfinished message on, with zeros in the holes.
        self._buffer_at = 0
        self._beyond = Ranges()

    @property
    def received_bytes(self) -> int:
        """Also counts what lies beyond a hole."""
        return self.complete + self._beyond.size

    def insert(self, body: bytes, limit_bytes: int, inbox: list[bytes]) -> int:
        """Adds the messages that a frame's `body` completes to `inbox`, and returns their bytes in the stream."""
        size = len(body)
        if size <= OFFSET_BYTES:
            raise ProtocolError("a frame of a stream is empty")
        high, low = _read_offset(body)
        known: int = self.complete - high * 0x10000 - low & OFFSET_MASK
        if known > _HALF_OFFSETS:
            self._patch(self.complete + OFFSET_MASK + 1 - known, body[OFFSET_BYTES:], limit_bytes)
            return 0
        start, buffer = OFFSET_BYTES + known, self._buffer
        if start >= size:
            return 0
        if not buffer:  # Ordinary play: the messages come straight out of the frame.
            rest = _split(body, start, size, limit_bytes, inbox)
            self.complete += size - start
            if rest < size:
                buffer += body[rest:]
            self._buffer_at += rest - start
            return rest - start
        if self._beyond.edges:
            self._patch(self.complete, body[start:], limit_bytes)
        else:
            buffer += body[start:]
            self.complete += size - start
        used = _split(buffer, 0, self.complete - self._buffer_at, limit_bytes, inbox)
        del buffer[:used]
        self._buffer_at += used
        return used

    def _patch(self, start: int, data: bytes, limit_bytes: int) -> None:
        end, window_bytes = start + len(data), min(MAX_WINDOW_BYTES, MAX_WINDOW_MESSAGES * limit_bytes)
        if end - self.complete > window_bytes or len(self._beyond.edges) > 2 * MAX_HOLES:
            raise ProtocolError("it sent too far ahead of what has arrived")
        self._buffer += bytes(max(0, end - self._buffer_at - len(self._buffer)))
        self._buffer[start - self._buffer_at : end - self._buffer_at] = data
        self._beyond.add(start, end)
        self.complete = self._beyond.pop_through(self.complete)


def _split(data: bytes | bytearray, at: int, end: int, limit_bytes: int, inbox: list[bytes]) -> int:
    """Moves the whole messages in `data[at:end]` to `inbox`, and returns where the rest begins."""
    frozen = data if type(data) is bytes else None
    while at < end:
        length, start = data[at], at + 1
        if length > 0x7F:
            length, start = read_varint(data, at, end, MAX_LENGTH_BYTES)
        if length > limit_bytes:
            raise ProtocolError(f"it sent a message of {length:,} bytes, and the limit is {limit_bytes:,}")
        if start + length > end:
            break
        if frozen is None:  # Copied only now, so that a long message is not copied for each of its pieces.
            frozen = bytes(memoryview(data)[:end])
        at = start + length
        inbox.append(frozen[start:at])
    return at
