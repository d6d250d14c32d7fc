"""A connection as the snapshot mode uses it: each message takes the lane that suits its size.

A FRAME goes unreliably. It takes the bulk lane if it is over 4,400 bytes, or over 1,100 and four times the one before,
or if it has news and the send rate is 5 or less. A MODEL is bulk, and so is a USERFRAME of over 4,400 bytes. A control
message, and a match's last FRAME, is ordered, or bulk if over 256 KiB. The sender empties one lane before it uses the
other, so these stay in order. The last FRAME is bulk too while its baseline may still be on that lane.
"""

from collections import deque

from tickwire.base.errors import EndReason
from tickwire.snapshot.messages import FRAME
from tickwire.transport import MAX_BULK_BYTES, MAX_MESSAGE_BYTES, MAX_UNRELIABLE_BYTES, Connection

# Commands or effects that wait for one link: sixteen of the largest commands, or minutes of busy play.
MAX_WAITING_BYTES = 16 << 20
# A large frame that would queue behind more than this is skipped: a newer one will be ready before it is sent.
MAX_LATEST_BACKLOG_BYTES = 1 << 20
# A link says nothing for this long at most. It is longer than between two heartbeats, which take its place.
MAX_QUIET_SECONDS = 0.45
# What holding a message costs beyond its bytes, so that the limit bounds small ones too.
_OVERHEAD_BYTES = 64


class LaneChannel:
    def __init__(self, connection: Connection, max_waiting_bytes: int = MAX_WAITING_BYTES) -> None:
        self.connection = connection
        self._max_waiting_bytes = max_waiting_bytes
        self._waiting: deque[bytes] = deque()
        self.waiting_bytes = 0
        self._ordered_in_bulk = self._latest_in_bulk = False

    @property
    def rtt(self) -> float:
        return self.connection.rtt

    @property
    def busy(self) -> bool:
        return self._latest_in_bulk

    @property
    def delivered(self) -> bool:
        return bool(self.connection.closure) or not (self._waiting or self.connection.backlog_bytes)

    def send(self, message: bytes) -> bool:
        if self.waiting_bytes > self._max_waiting_bytes or len(message) > MAX_BULK_BYTES:
            return False
        self._waiting.append(message)
        self.waiting_bytes += len(message) + _OVERHEAD_BYTES
        self._flush()
        return True

    def send_bulk(self, message: bytes) -> None:
        self.connection.send_bulk(message)

    def send_latest(self, message: bytes, reliably: bool = False) -> bool:
        if len(message) <= MAX_UNRELIABLE_BYTES and (self._ordered_in_bulk or not reliably):
            self.connection.send_unreliable(message)
            return False
        # It takes turns with large ordered messages, so that neither starves the other.
        is_jammed = self._ordered_in_bulk or self.connection.bulk_backlog_bytes >= MAX_LATEST_BACKLOG_BYTES
        if self._latest_in_bulk and is_jammed:
            return False
        self.connection.send_bulk(message)
        self._latest_in_bulk = True
        return True

    def receive(self) -> list[bytes]:
        """Called in every update, so it also moves on what waited for acknowledgements."""
        if (self._ordered_in_bulk or self._latest_in_bulk) and not self.connection.bulk_backlog_bytes:
            self._ordered_in_bulk = self._latest_in_bulk = False
        if self._waiting:
            self._flush()
        return self.connection.receive()

    def close(self, reason: EndReason, message: str) -> None:
        self.connection.close(reason, message)

    def _flush(self) -> None:
        """The two reliable lanes keep no order between them, so one empties before the other is used."""
        connection = self.connection
        while self._waiting and not self._ordered_in_bulk:
            backlog_bytes = connection.backlog_bytes - connection.bulk_backlog_bytes
            message = self._waiting[0]
            follows_bulk = self._latest_in_bulk and message[0] == FRAME
            if backlog_bytes + len(message) <= MAX_MESSAGE_BYTES and not follows_bulk:
                connection.send(message)
            elif not backlog_bytes:
                connection.send_bulk(message)
                self._ordered_in_bulk = True
            else:
                return
            self.waiting_bytes -= len(self._waiting.popleft()) + _OVERHEAD_BYTES
