"""The host follows its own router as any peer does, over a link in memory."""

from tickwire.base.errors import EndReason
from tickwire.transport import Closure, Connection


class LocalLink:
    """The part of a `Connection` that this layer uses, with no delay and no loss."""

    address = None
    rtt = silence = unheard_seconds = 0.0
    backlog_bytes = bulk_backlog_bytes = bulk_bytes_received = 0

    def __init__(self, other: "LocalLink | None" = None) -> None:
        self.other: LocalLink = other or LocalLink(self)
        self.closure: Closure | None = None
        self.timeout = 0.0
        self._inbox: list[bytes] = []

    def send(self, message: bytes) -> None:
        if self.closure is None:
            self.other._inbox.append(message)

    send_bulk = send_unreliable = send

    def receive(self) -> list[bytes]:
        messages, self._inbox = self._inbox, []
        return messages

    @property
    def has_unread(self) -> bool:
        return bool(self._inbox or self.other._inbox)

    def take_first(self) -> bytes:
        return self._inbox.pop(0)

    def close(self, reason: EndReason, message: str = "", payload: bytes = b"") -> None:
        if self.closure is None:
            self.closure = Closure(reason, message, payload, False)
            self.other.closure = Closure(reason, message, payload, True)


Link = Connection | LocalLink
