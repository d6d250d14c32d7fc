"""Where the frames that carry messages become whole messages, and wait for the owner."""

from tickwire.transport.streams import ReceiveStream
from tickwire.transport.unreliable import Reassembler

# Beyond one message of the largest size. Both lanes' windows, released at once, come to half of it.
MAX_UNREAD_BYTES = 4 << 20


class Inbox:
    def __init__(self) -> None:
        self.ordered = ReceiveStream()
        self.bulk = ReceiveStream()
        self.fragments = Reassembler()
        self.messages: list[bytes] = []
        self.unread_bytes = 0
