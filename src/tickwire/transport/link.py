"""The part of a connection that exists once there are keys: it reads encrypted packets and writes them."""

import math
from collections.abc import Callable

from tickwire.base.errors import ProtocolError
from tickwire.transport import frames
from tickwire.transport.closure import Closure, decode_close, encode_close
from tickwire.transport.datagrams import ID_MASK, Address, DropError
from tickwire.transport.encryption import Decryptor, Encryptor
from tickwire.transport.flight import Flight
from tickwire.transport.frames import ACK_MARK, BULK, FRAGMENT, HEADER_BYTES, ORDERED, UNRELIABLE
from tickwire.transport.inbox import MAX_UNREAD_BYTES, Inbox
from tickwire.transport.noise import Secrets
from tickwire.transport.route import CHALLENGE_BYTES, Route
from tickwire.transport.sender import ACK_DELAY_SECONDS, MAX_FLUSH_BYTES, MAX_REPEAT_BYTES, Lanes, Sender
from tickwire.transport.timing import AT_ONCE, Clock, TokenBucket
from tickwire.transport.uplink import Uplink

# Twice what both lanes send at their top rate. A second's worth may come at once.
MAX_PACKETS_PER_SECOND = 30_000
# This many packets missing in a row mean an outage, whose end the sender should hear of at once.
OUTAGE_PACKETS = 4
# A train of packets is acknowledged in this many updates running, which shows the sender its holes early.
TRAIN_ACKS = 3
# How long a CLOSE waits for the messages that it overtook.
CLOSE_WAIT_SECONDS = 0.3
FINISH_RESEND_SECONDS = 0.1

# Packets are charged to the rate limit this many at a time, in advance.
_CHARGED_PACKETS = 50
# A frame's header is two bytes, so the kind and the top of the length share the first.
_KINDS_AND_LENGTHS = [divmod(first << 8, 1 << frames.LENGTH_BITS) for first in range(256)]


class Link:
    def __init__(
        self,
        clock: Clock,
        secrets: Secrets,
        remote_id: int,
        rtt: float,
        route: Route,
        lanes: Lanes,
        inbox: Inbox,
        uplink: Uplink,
    ) -> None:
        self._clock, self._uplink = clock, uplink
        self._route, self._lanes, self._inbox = route, lanes, inbox
        self.remote_id = remote_id & ID_MASK
        self._encryptor = Encryptor(secrets.send_key, remote_id)
        self._decryptor = Decryptor(secrets.receive_key)
        self.flight = Flight(clock, rtt)
        self.sender = Sender(clock, self._encryptor, self._decryptor, self.flight, lanes, uplink)
        self.heard_at, self.heard_at_now = clock.awake, clock.now
        # Makes the dialler's last handshake packet, which is repeated until the listener is heard.
        self.finish: Callable[[], bytes] | None = None
        self._finish_at = -math.inf
        self._rate = TokenBucket(MAX_PACKETS_PER_SECOND, MAX_PACKETS_PER_SECOND, clock.now)
        self._prepaid_packets = 0
        self.peer_close: tuple[Closure, int, float] | None = None  # With its stream's end, and a deadline.
        # Also set by a CLOSE that comes after this side's own, which is not read.
        self.has_peer_closed = False
        self._response = b""

    def read(self, datagram: bytes, short_sequence: int, source: Address, limit_bytes: int) -> float:
        """Returns the time by which this packet wants `write` to be called. Most can wait for one that goes anyway."""
        now, sender, inbox = self._clock.now, self.sender, self._inbox
        payload, ahead = self._decryptor.decrypt(datagram, short_sequence, now)
        self.heard_at, self.heard_at_now = self._clock.awake, now
        self.finish = None
        self._prepaid_packets -= 1
        if self._prepaid_packets < 0:
            self._charge_packets()
        is_urgent = False
        if self._route.challenge or source != self._route.address:
            self._route.heard(source, len(datagram), newest=ahead > 0)
            is_urgent = True
        if ahead > OUTAGE_PACKETS:
            sender.prompt_acks = TRAIN_ACKS
        at, size = 0, len(payload)
        if size and payload[0] >= ACK_MARK:
            at = self.flight.read_ack(payload, self._encryptor.next_sequence - 1)
        while at < size:
            start = at + HEADER_BYTES
            kind, length = _KINDS_AND_LENGTHS[payload[at]]
            if start > size or (at := start + length + payload[at + 1]) > size:
                raise ProtocolError("a frame is cut short")
            body = payload[start:at]
            if not (self._lanes.quiet_seconds and UNRELIABLE <= kind <= FRAGMENT):
                sender.ack_due_at = sender.sent_at + ACK_DELAY_SECONDS
            if kind == ORDERED:
                inbox.unread_bytes += inbox.ordered.insert(body, limit_bytes, inbox.messages)
                self._uplink.played_at = now
                if at - start > MAX_REPEAT_BYTES:
                    sender.prompt_acks = TRAIN_ACKS
            elif UNRELIABLE <= kind <= FRAGMENT:
                if (message := body if kind == UNRELIABLE else inbox.fragments.add(body)) is not None:
                    inbox.messages.append(message)
                    inbox.unread_bytes += len(message) + HEADER_BYTES
                self._uplink.played_at = now
            elif kind == BULK:
                inbox.unread_bytes += inbox.bulk.insert(body, limit_bytes, inbox.messages)
                sender.prompt_acks = TRAIN_ACKS
            else:
                self._control(kind, body)
                is_urgent = True
        if inbox.unread_bytes > MAX_UNREAD_BYTES + limit_bytes:
            raise ProtocolError("it sent messages faster than they are read")
        return AT_ONCE if is_urgent or sender.prompt_acks else sender.ack_due_at

    def discard(self, datagram: bytes, short_sequence: int) -> None:
        """Takes a packet after the closure. The peer's answer and its spare copies are expected, so not drops."""
        payload, ahead = self._decryptor.decrypt(datagram, short_sequence, self._clock.now)
        self.finish = None
        if _has_close(payload):
            self.has_peer_closed = True
        elif self.peer_close is None or ahead < 0:
            raise DropError("closed")

    def peer_closure(self) -> Closure | None:
        """The peer's CLOSE, once the messages before it are in or have been waited for long enough."""
        if self.peer_close is None:
            return None
        closure, stream_end, deadline = self.peer_close
        return (
            closure if self._inbox.ordered.complete >= stream_end or self._clock.awake >= deadline else None
        )

    def write(self) -> list[bytes]:
        if self._response:
            self._lanes.frames.insert(0, frames.frame(frames.RESPONSE, self._response))
            self._response = b""
        packets = self._write_unproven() if self._route.challenge else self.sender.packets()
        if self.finish and self._clock.now >= self._finish_at:
            first = self._finish_at == -math.inf
            self._finish_at = self._clock.now + FINISH_RESEND_SECONDS + first * 1.5 * self.flight.quality.rtt
            packets.insert(0, self.finish())
        return packets

    def write_close(self, closure: Closure) -> list[bytes]:
        ordered = self._lanes.ordered
        end = ordered.acked + (0 if self._route.challenge else min(len(ordered.buffer), MAX_FLUSH_BYTES))
        packets = self.sender.close_packets(encode_close(closure, end), end)
        return [self.finish(), *packets] if self.finish else packets

    def write_bare_close(self, closure: Closure) -> list[bytes]:
        end = self._lanes.ordered.acked
        return self.sender.close_packets(encode_close(closure, end), end)

    def _charge_packets(self) -> None:
        if not self._rate.take(self._clock.now, _CHARGED_PACKETS):
            raise ProtocolError(f"it sent more than {MAX_PACKETS_PER_SECOND:,} packets a second")
        self._prepaid_packets += _CHARGED_PACKETS

    def _write_unproven(self) -> list[bytes]:
        route, queued = self._route, self._lanes.frames
        while queued and sum(map(len, queued)) > route.allowance_bytes:
            queued.pop()
        if route.allowance_bytes <= 0:
            return []
        queued.insert(0, frames.frame(frames.CHALLENGE, route.challenge))
        packets = self.sender.packets(route.allowance_bytes // 2)
        route.allowance_bytes -= sum(map(len, packets))
        return packets

    def _control(self, kind: int, body: bytes) -> None:
        if kind == frames.PING:
            self.sender.prompt_acks = self.sender.prompt_acks or 1
        elif kind == frames.CLOSE:
            self.has_peer_closed = True
            self.peer_close = self.peer_close or (*decode_close(body), self._clock.awake + CLOSE_WAIT_SECONDS)
        elif kind == frames.CHALLENGE and len(body) == CHALLENGE_BYTES:
            self._response = body
        elif kind == frames.RESPONSE and len(body) == CHALLENGE_BYTES:
            self._route.answered(body)
        else:
            raise ProtocolError(f"it sent a frame of kind {kind} and {len(body)} bytes")


def _has_close(payload: bytes) -> bool:
    """A packet with a CLOSE has no ack, so its frames begin at once."""
    at = 0
    while at + HEADER_BYTES <= len(payload) and payload[at] < ACK_MARK:
        kind, length = _KINDS_AND_LENGTHS[payload[at]]
        if kind == frames.CLOSE:
            return True
        at += HEADER_BYTES + length + payload[at + 1]
    return False
