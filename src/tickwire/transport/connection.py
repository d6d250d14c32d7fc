"""A connection as its owner sees it: messages in, messages out, and how it ended."""

from collections import deque
from collections.abc import Callable

from tickwire.base.errors import ArgumentError, EndReason, ProtocolError
from tickwire.base.text import printable
from tickwire.transport import frames
from tickwire.transport.closure import MAX_CLOSE_BODY_BYTES, MAX_CLOSE_PAYLOAD_BYTES, Closure
from tickwire.transport.datagrams import QUOTED_BYTES, Address, DropError, Outbox
from tickwire.transport.inbox import Inbox
from tickwire.transport.keys import Entropy
from tickwire.transport.link import Link
from tickwire.transport.noise import Secrets
from tickwire.transport.route import Route
from tickwire.transport.sender import MIN_ORDERED_WINDOW_BYTES, Lanes
from tickwire.transport.timing import AT_ONCE, Clock
from tickwire.transport.unreliable import FRAGMENT_BYTES, MAX_UNRELIABLE_BYTES, fragment
from tickwire.transport.uplink import Share, Uplink

# Anything longer would hold up the messages behind it, and belongs on the bulk lane.
MAX_MESSAGE_BYTES = 256 << 10
# A 64 MB state and its wrapping.
MAX_BULK_BYTES = (64 << 20) + (64 << 10)
# A full timeout of the heaviest ordered traffic, 500 kB/s.
MAX_BACKLOG_BYTES = 16 << 20
MAX_BULK_BACKLOG_BYTES = 2 * MAX_BULK_BYTES
# In one update. Further unreliable messages are lost, as they might be on the way.
MAX_QUEUED_FRAMES = 1024
# All that a stranger needs in order to ask for admission, with a ticket.
INITIAL_RECEIVE_LIMIT_BYTES = 8192
# Notes that nobody has read. Past it the oldest goes, and a longer one is an ordinary message.
MAX_UNREAD_NOTES = 8
MAX_NOTE_BYTES = 512
NOTE_MARK = b"\x00tickwire: note"

# A RESET must quote one of the last so many packets that were sent after this much silence.
MAX_UNANSWERED_PACKETS = 32
MIN_RESET_SILENCE_SECONDS = 0.6

CLOSE_COPIES = 3
CLOSE_RESEND_SECONDS = 0.1
CLOSING_SECONDS = 0.55
# A closed connection keeps its id this long, to recognise what was still on its way.
LINGER_SECONDS = 2.0


class Connection:
    """Made by `Endpoint.dial` and `Endpoint.accept`. Messages may be queued before it is established."""

    def __init__(self, clock: Clock, uplink: Uplink, address: Address, entropy: Entropy) -> None:
        self.established = False
        self.closure: Closure | None = None
        self.remote_key = self.local_key = b""  # The second only where it was accepted.
        self.origin = address  # Proven by the handshake. A later `address` may not be proven yet.
        self.handshake_hash = b""
        self.timeout = 30.0
        self.receive_limit_bytes = INITIAL_RECEIVE_LIMIT_BYTES
        self.due_at = AT_ONCE  # The endpoint need not call `transmit` before this.
        self.has_transfer = False  # If so, the endpoint calls `uplink_share` before `transmit`.
        self._clock, self._uplink = clock, uplink
        self._entropy = entropy
        self._route = Route(address, entropy)
        self._lanes = Lanes()
        self._inbox = Inbox()
        self._link: Link | None = None
        self._began_at = clock.awake
        self.notes: deque[bytes] = deque(maxlen=MAX_UNREAD_NOTES)  # `receive` puts them here.
        self._closing_since: float | None = None
        self._fragmented_messages = 0
        # The ends of packets that went into a silence, each with its start, and the start of one that drew a RESET.
        self._unanswered: deque[tuple[bytes, float]] = deque(maxlen=MAX_UNANSWERED_PACKETS)
        self._forgotten_since: float | None = None

    @property
    def quiet_seconds(self) -> float | None:
        """If set, a sign of life goes only after this long, and neither it nor an unreliable message draws an ack."""
        return self._lanes.quiet_seconds

    @quiet_seconds.setter
    def quiet_seconds(self, seconds: float | None) -> None:
        self._lanes.quiet_seconds = seconds

    @property
    def is_forgotten(self) -> bool:
        """Whether a RESET or a relay's word has come since the peer was last heard. Nothing proves who sent it."""
        return self._link is not None and self._forgotten_since == self._link.heard_at

    @property
    def address(self) -> Address:
        return self._route.address

    @property
    def silence(self) -> float:
        """Seconds since the last authentic packet, not counting time for which this side was frozen."""
        return self._clock.awake - (self._link.heard_at if self._link else self._began_at)

    @property
    def unheard_seconds(self) -> float:
        """`silence` with the freezes counted: after a sleep, the other side may have moved on."""
        return self._clock.now - self._link.heard_at_now if self._link else self.silence

    @property
    def rtt(self) -> float:
        return self._link.flight.quality.rtt if self._link else 0.0

    @property
    def loss(self) -> float:
        """The share of this side's recent packets that did not arrive."""
        return self._link.flight.quality.loss if self._link else 0.0

    @property
    def backlog_bytes(self) -> int:
        return len(self._lanes.ordered.buffer) + len(self._lanes.bulk.buffer)

    @property
    def bulk_backlog_bytes(self) -> int:
        return len(self._lanes.bulk.buffer)

    @property
    def bulk_bytes_received(self) -> int:
        return self._inbox.bulk.received_bytes

    def send(self, message: bytes) -> None:
        """Reliable, and in order."""
        if (size := len(message)) > MAX_MESSAGE_BYTES:
            raise _too_long("a message", message, MAX_MESSAGE_BYTES)
        if self.closure is None:
            stream = self._lanes.ordered
            stream.write(message)
            if size > MIN_ORDERED_WINDOW_BYTES:
                self._lanes.long_message_end = stream.acked + len(stream.buffer)
                self.has_transfer = True
            self.due_at = AT_ONCE
            if len(stream.buffer) > MAX_BACKLOG_BYTES:
                self._overflow(MAX_BACKLOG_BYTES)

    def send_note(self, note: bytes) -> None:
        """As `send`, but for the other end's session, past the match that owns the connection."""
        self.send(NOTE_MARK + note)

    def send_bulk(self, message: bytes) -> None:
        """Reliable, in order among bulk messages, and paced so that it does not hold up `send`."""
        if len(message) > MAX_BULK_BYTES:
            raise _too_long("a bulk message", message, MAX_BULK_BYTES)
        if self.bulk_backlog_bytes + len(message) > MAX_BULK_BACKLOG_BYTES:
            self._overflow(MAX_BULK_BACKLOG_BYTES)
        if self.closure is None:
            self._lanes.bulk.write(message)
            self.has_transfer = True
            self.due_at = AT_ONCE

    def send_unreliable(self, message: bytes) -> None:
        """Sent once. It arrives whole or not at all, and never twice."""
        if len(message) > MAX_UNRELIABLE_BYTES:
            raise _too_long("an unreliable message", message, MAX_UNRELIABLE_BYTES)
        queued = self._lanes.frames
        if self.closure is None and len(queued) < MAX_QUEUED_FRAMES:
            if len(message) <= FRAGMENT_BYTES:
                queued.append(frames.frame(frames.UNRELIABLE, message))
            else:
                queued += fragment(message, self._fragmented_messages)
                self._fragmented_messages += 1
            self.due_at = AT_ONCE

    def receive(self) -> list[bytes]:
        """The whole messages of all lanes, including those that came before a closure."""
        inbox = self._inbox
        messages: list[bytes] = []
        if inbox.messages:
            for message in inbox.messages:
                if message.startswith(NOTE_MARK) and len(message) <= MAX_NOTE_BYTES:
                    self.notes.append(message[len(NOTE_MARK) :])
                else:
                    messages.append(message)
            inbox.messages, inbox.unread_bytes = [], 0
        return messages

    def put_back(self, messages: list[bytes]) -> None:
        """Makes the next `receive` begin with these, which were read on behalf of another layer."""
        self._inbox.messages[:0] = messages

    def close(self, reason: EndReason, message: str = "", payload: bytes = b"") -> None:
        """The next `transmit` carries what `send` has outstanding, and the reason, in several copies."""
        if len(payload) > MAX_CLOSE_PAYLOAD_BYTES:
            raise _too_long("a closure's payload", payload, MAX_CLOSE_PAYLOAD_BYTES)
        if self.closure is None:
            self.closure = Closure(reason, printable(message, MAX_CLOSE_BODY_BYTES), payload)
            self.due_at = AT_ONCE

    # The rest is for the endpoint.

    def aim(self, address: Address) -> None:
        self.origin, self._route = address, Route(address, self._entropy)

    def establish(
        self,
        secrets: Secrets,
        remote_id: int,
        address: Address,
        rtt: float,
        finish: Callable[[], bytes] | None = None,
    ) -> None:
        self._route = Route(address, self._entropy)
        self._link = Link(
            self._clock, secrets, remote_id, rtt, self._route, self._lanes, self._inbox, self._uplink
        )
        self._link.finish = finish
        self.remote_key, self.handshake_hash = secrets.remote_key, secrets.handshake_hash
        self.established = True

    def read(self, datagram: bytes, short_sequence: int, source: Address) -> None:
        link = self._link
        assert link is not None
        if self.closure is not None:
            link.discard(datagram, short_sequence)
            return
        try:
            due_at = link.read(datagram, short_sequence, source, self.receive_limit_bytes)
        except ProtocolError as error:
            self.close(EndReason.protocol, f"The connection was closed on a peer because {error}.")
            raise DropError("protocol") from None
        if due_at < self.due_at:
            self.due_at = due_at
        if link.peer_close:
            self.closure = link.peer_closure()

    def take_reset(self, remote_id: int, quoted: bytes) -> bool:
        link = self._link
        if link is None or link.remote_id != remote_id or (quoted, link.heard_at) not in self._unanswered:
            return False
        self.mark_forgotten()
        return True

    def mark_forgotten(self) -> None:
        self._forgotten_since = self._link.heard_at if self._link else None

    @property
    def is_closing(self) -> bool:
        """Whether its CLOSE has gone out, and is repeated since the peer has not answered."""
        return (
            self._link is not None
            and self._closing_since is not None
            and not self._link.has_peer_closed
            and self._clock.now <= self._closing_since + CLOSING_SECONDS
        )

    def uplink_share(self) -> Share | None:
        """Its share, brought up to date, while the connection is open."""
        share = self._link.sender.uplink_share() if self._link and not self.closure else None
        self.has_transfer = share is not None and share.has_transfer
        return share

    def transmit(self, outbox: Outbox) -> bool:
        """Adds what is due. False once the connection can be forgotten."""
        link, clock = self._link, self._clock
        assert link is not None
        if link.peer_close:
            self.closure = self.closure or link.peer_closure()
        elif clock.awake - link.heard_at > self.timeout:
            self.close(EndReason.timeout, f"Nothing was heard from the other side for {self.timeout:g} s.")
        if self.closure is None:
            packets = link.write()
            if packets and clock.awake - link.heard_at > MIN_RESET_SILENCE_SECONDS:
                self._unanswered.append((packets[-1][-QUOTED_BYTES:], link.heard_at))
            self.due_at = clock.now if link.finish or link.peer_close else link.sender.due_at
        else:
            packets = self._close_packets(link, self.closure)
        for packet in packets:
            outbox.append((packet, self._route.address))
        return self._closing_since is None or clock.now < self._closing_since + LINGER_SECONDS

    def _close_packets(self, link: Link, closure: Closure) -> list[bytes]:
        self.due_at = self._clock.now + CLOSE_RESEND_SECONDS
        if self.is_closing:
            return link.write_close(closure)
        if self._closing_since is not None:
            # The last messages may have crowded it out of a full queue. A peer needs no word of a timeout.
            is_owed = not link.has_peer_closed and closure.reason is not EndReason.timeout
            return link.write_bare_close(closure) if is_owed else []
        self._closing_since = self._clock.now
        if link.has_peer_closed:
            # The answer, which tells the peer that it need not repeat its own.
            return link.write_bare_close(Closure(EndReason.closed))
        return [packet for _ in range(CLOSE_COPIES) for packet in link.write_close(closure)]

    def _overflow(self, limit_bytes: int) -> None:
        self.close(
            EndReason.timeout, f"The link cannot keep up: over {limit_bytes >> 20} MB wait to be sent."
        )


def _too_long(what: str, data: bytes, limit_bytes: int) -> ArgumentError:
    return ArgumentError(f"{what} may have {limit_bytes:,} bytes, and this has {len(data):,}")
