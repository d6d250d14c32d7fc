"""The part of a connection that exists once there are keys: it reads encrypted packets and writes them."""

import math
from collections.abc import Callable

from tickwire.base.errors import ProtocolError
from tickwire.transport import frames
from tickwire.transport.closure import Closure, decode_close, encode_close
from tickwire.transport.datagrams import Address, DropError
from tickwire.transport.encryption import Decryptor, Encryptor
from tickwire.transport.flight import Flight
from tickwire.transport.inbox import Inbox
from tickwire.transport.noise import Secrets
from tickwire.transport.route import CHALLENGE_BYTES, Route
from tickwire.transport.sender import MAX_FLUSH_BYTES, MAX_REPEAT_BYTES, Lanes, Sender
from tickwire.transport.timing import Clock, TokenBucket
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
        self._encryptor = Encryptor(secrets.send_key, remote_id)
        self._decryptor = Decryptor(secrets.receive_key)
        self.flight = Flight(clock, rtt)
        self.sender = Sender(clock, self._encryptor, self._decryptor, self.flight, lanes, uplink)
        self.heard_at, self.heard_at_now = clock.awake, clock.now
        # Makes the dialler's last handshake packet, which is repeated until the listener is heard.
        self.finish: Callable[[], bytes] | None = None
        self._finish_at = -math.inf
        self._rate = TokenBucket(MAX_PACKETS_PER_SECOND, MAX_PACKETS_PER_SECOND, clock.now)
        self.peer_close: tuple[Closure, int, float] | None = None  # With its stream's end, and a deadline.
        self._response = b""

    def read(self, datagram: bytes, short_sequence: int, source: Address, limit_bytes: int) -> None:
        clock, sender, route = self._clock, self.sender, self._route
        payload, ahead = self._decryptor.decrypt(datagram, short_sequence, clock.now)
        self.heard_at, self.heard_at_now = clock.awake, clock.now
        self.finish = None
        if not self._rate.take(clock.now):
            raise ProtocolError(f"it sent more than {MAX_PACKETS_PER_SECOND:,} packets a second")
        if route.challenge or source != route.address:
            route.heard(source, len(datagram), newest=ahead > 0)
        if ahead > OUTAGE_PACKETS:
            sender.prompt_acks = TRAIN_ACKS
        at, size = 0, len(payload)
        if size and payload[0] >= frames.ACK_MARK:
            at = self.flight.read_ack(payload, self._encryptor.next_sequence - 1)
        while at < size:
            start = at + frames.HEADER_BYTES
            header = payload[at] << 8 | payload[at + 1] if start <= size else 0
            kind, length = header >> frames.LENGTH_BITS, header & frames.LENGTH_MASK
            at = start + length
            if at > size:
                raise ProtocolError("a frame is cut short")
            sender.ack_owed = True
            if frames.ORDERED <= kind <= frames.FRAGMENT:
                self._inbox.add(kind, payload[start:at], limit_bytes)
                if kind != frames.BULK:
                    self._uplink.played_at = clock.now
                if kind == frames.BULK or (length > MAX_REPEAT_BYTES and kind == frames.ORDERED):
                    sender.prompt_acks = TRAIN_ACKS
            else:
                self._control(kind, payload[start:at])

    def discard(self, datagram: bytes, short_sequence: int) -> None:
        """Takes a packet after the closure. Spare copies of the peer's CLOSE are expected, so not drops."""
        _, ahead = self._decryptor.decrypt(datagram, short_sequence, self._clock.now)
        self.finish = None
        if self.peer_close is None or ahead < 0:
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
            self.peer_close = self.peer_close or (*decode_close(body), self._clock.awake + CLOSE_WAIT_SECONDS)
        elif kind == frames.CHALLENGE and len(body) == CHALLENGE_BYTES:
            self._response = body
        elif kind == frames.RESPONSE and len(body) == CHALLENGE_BYTES:
            self._route.answered(body)
        else:
            raise ProtocolError(f"it sent a frame of kind {kind} and {len(body)} bytes")
