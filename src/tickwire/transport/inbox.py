"""Turns the frames that carry messages into whole messages, which wait here for the owner."""

from tickwire.base.errors import ProtocolError
from tickwire.transport import frames
from tickwire.transport.streams import ReceiveStream
from tickwire.transport.unreliable import Reassembler

# Beyond one message of the largest size. Both lanes' windows, released at once, come to half of it.
MAX_UNREAD_BYTES = 4 << 20


class Inbox:
    def __init__(self) -> None:
        self.ordered = ReceiveStream()
        self.bulk = ReceiveStream()
        self._fragments = Reassembler()
        self._messages: list[bytes] = []
        self._unread_bytes = 0

    def add(self, kind: int, body: bytes, limit_bytes: int) -> None:
        if kind <= frames.BULK:
            if len(body) <= frames.OFFSET_BYTES:
                raise ProtocolError("a frame of a stream is empty")
            stream = self.ordered if kind == frames.ORDERED else self.bulk
            offset, data = int.from_bytes(body[: frames.OFFSET_BYTES]), body[frames.OFFSET_BYTES :]
            self._unread_bytes += stream.insert(offset, data, limit_bytes, self._messages)
        elif (message := body if kind == frames.UNRELIABLE else self._fragments.add(body)) is not None:
            self._messages.append(message)
            self._unread_bytes += len(message) + frames.HEADER_BYTES
        if self._unread_bytes > MAX_UNREAD_BYTES + limit_bytes:
            raise ProtocolError("it sent messages faster than they are read")

    def take(self) -> list[bytes]:
        messages, self._messages, self._unread_bytes = self._messages, [], 0
        return messages
