"""Decides what a connection sends in each update: new data, repeats, repairs, probes and acks.

A receiver depends on none of these rules.

- Repetition: New ordered bytes go in 2, 3 or 4 consecutive packets, for loss under 2%, under 10% and above. Under 2%
  the repeat waits up to 40 ms for a packet that goes anyway. Above 10% a fifth copy goes if newer bytes do. While
  losses come in runs, bytes repeat until acknowledged, up to 16 times. While a queue is full, twice.
- Repair: Bytes go again when an ack shows that every copy was lost. While acks are overdue, the oldest go again every
  60 ms, with no back-off.
- Acks: In the first packet of each update. Alone, 70 ms after the last packet, or at once for bulk data, a PING or the
  end of an outage.
- Keep-alive: A PING after 0.25 s with nothing sent. In the snapshot mode it is a bare ack after 0.45 s, and unreliable
  messages draw no ack of their own.
- Closing: Unacknowledged ordered bytes and the CLOSE go three times at once, then every 0.1 s for half a second.

An ack's bitmap reaches back far enough for each arrival to appear in eight acks. It says nothing about older packets.
A sequence number is never used twice: data that is sent again goes in a new packet. transport/congestion.py and
transport/uplink.py set the pace.
"""

import math
from collections import deque

from tickwire.transport import frames
from tickwire.transport.encryption import Decryptor, Encryptor
from tickwire.transport.flight import Flight
from tickwire.transport.packer import MAX_SPAN_BYTES, Packer
from tickwire.transport.quality import HIGH_LOSS_COPIES
from tickwire.transport.streams import SendStream
from tickwire.transport.timing import Clock
from tickwire.transport.uplink import MIN_PIECE_BYTES, Share, Uplink

KEEPALIVE_SECONDS = 0.25
# Just over 1/15 s, so that a peer which sends 15 times a second never needs a packet for an ack alone.
ACK_DELAY_SECONDS = 0.07
# On a clean link a repeat waits this long for a packet that goes anyway: just over one tick at 30 Hz.
PIGGYBACK_SECONDS = 0.04
# Copies closer than this would share one fate, however fast the game's loop runs.
COPY_SPACING_SECONDS = 0.008
# After a train of packets, a ping draws an ack that shows whether its tail arrived.
PROBE_SECONDS = 0.03
RETRANSMIT_SECONDS = 0.06

# Repeats in one update. This is what keeps repetition from multiplying a heavy load.
MAX_REPEAT_BYTES = 512
# The oldest bytes that go out again and again while acks are overdue.
MAX_RETRANSMIT_BYTES = 256
# Repairs at the end of a transfer are sent twice, up to this much, as a second loss costs a round trip.
MAX_REPAIR_COPY_BYTES = 6 * MAX_SPAN_BYTES
# For each lane in one update, so that a burst fits a socket's default buffer.
MAX_BURST_BYTES = 64 * MAX_SPAN_BYTES
# For each lane. It keeps a fast loop well below the peer's flood limit.
MAX_BYTES_PER_SECOND = 8_000_000
# Unacknowledged messages that go with a CLOSE: far more than a round trip of play.
MAX_FLUSH_BYTES = 32_000
# Ordinary play fits in this, so it is never held back by a window that a transfer has shrunk.
MIN_ORDERED_WINDOW_BYTES = 4000

_PING = frames.frame(frames.PING)


class Sender:
    def __init__(
        self,
        clock: Clock,
        encryptor: Encryptor,
        decryptor: Decryptor,
        flight: Flight,
        lanes: "Lanes",
        uplink: Uplink,
    ) -> None:
        self._clock = clock
        self._decryptor = decryptor
        self._quality, self._window = flight.quality, flight.window
        self._uplink, self._share, self._lanes = uplink, flight.share, lanes
        self._packer = Packer(clock, encryptor, flight, lanes.ordered, lanes.bulk)
        self._ordered, self._bulk, self._frames = lanes.ordered, lanes.bulk, lanes.frames
        self.due_at = -math.inf  # Nothing need be sent before this, unless something is queued or arrives.
        self.ack_due_at = math.inf
        self.prompt_acks = 0  # How many of the next updates must send an ack.
        self.sent_at = self._paced_at = self._retransmitted_at = -math.inf
        self._repeats: deque[tuple[int, int, int]] = (
            deque()
        )  # A start, an end, and the round that it first went in.
        self._round = 0
        self._head, self._head_since = (
            0,
            clock.now,
        )  # The first unacknowledged offset, and since when it has been.
        self._repair_copies: list[tuple[SendStream, int, int]] = []

    def packets(self, allowance_bytes: int = 2 * MAX_BURST_BYTES) -> list[bytes]:
        now, ordered, bulk = self._clock.now, self._ordered, self._bulk
        copies = ordered_bytes = bulk_bytes = 0
        if ordered.buffer:
            copies, ordered_bytes = self._copies(now), self._ordered_budget(allowance_bytes)
            if ordered_bytes:
                self._uplink.played_at = now
        if bulk.buffer:
            bulk_bytes = min(self._bulk_budget(now), allowance_bytes)
        backlog = ordered.buffer or bulk.buffer
        if self._share.has_transfer:
            ordered_bytes, bulk_bytes = self._fit_uplink(ordered_bytes, bulk_bytes)
        if not (self._frames or ordered_bytes or bulk_bytes) and now < (deadline := self._deadline(copies)):
            self.due_at = now if backlog else deadline
            return []
        packer = self._packer
        packer.payload, packer.datagrams = self._decryptor.ack(now), []
        if self._frames:
            for frame in self._frames:
                packer.add_frame(frame)
            self._frames.clear()
        elif not (ordered_bytes or bulk_bytes) and now >= self.sent_at + self._ping_interval():
            # On a quiet link the ack alone shows that this side is alive, and it draws no answer.
            is_quiet = self._lanes.quiet_seconds and packer.payload and not backlog
            packer.add_frame(b"" if is_quiet else _PING)
        if self._repair_copies:
            self._add_repair_copies()
        if ordered.buffer:
            self._add_ordered(now, ordered_bytes, copies)
        if bulk_bytes:
            self._add_bulk(now, bulk_bytes)
        self.sent_at = now
        self.ack_due_at = math.inf
        if self.prompt_acks:
            self.prompt_acks -= 1
        self.due_at = now if backlog else self._deadline(copies)
        return packer.flush()

    def uplink_share(self) -> Share:
        share, is_long = self._share, self._lanes.has_long_message
        share.has_transfer = is_long or bool(self._bulk.buffer)
        share.flight_bytes = self._bulk.flight_bytes + is_long * self._ordered.flight_bytes
        return share

    def close_packets(self, close_frame: bytes, stream_end: int) -> list[bytes]:
        self._packer.datagrams = []
        self._packer.add_stream(self._ordered, self._ordered.acked, stream_end, stream_end)
        self._packer.add_frame(close_frame)
        return self._packer.flush()

    def _copies(self, now: float) -> int:
        """Also forgets the repeats that are done, and notes whether the lane is moving."""
        ordered, repeats = self._ordered, self._repeats
        copies = 2 if now < self._window.congested_until else self._quality.copies(now)
        # At the worst loss, bytes that would hold up newer ones go once more, in the frame of those.
        extra = copies == HIGH_LOSS_COPIES and (len(repeats) > 1 or ordered.unsent_bytes > 0)
        acked, sent, last_done_round = ordered.acked, ordered.sent, self._round + 1 - copies - extra
        while repeats:
            start, end, first_round = repeats[0]
            if first_round > last_done_round and end > acked and sent - start <= MAX_REPEAT_BYTES:
                break
            repeats.popleft()
        if acked != self._head or acked == sent:
            self._head, self._head_since = acked, now
        return copies

    def _deadline(self, copies: int) -> float:
        """When a packet must go even though there is nothing new for it."""
        if self.prompt_acks or self._repair_copies or (copies > 2 and self._repeats):
            return self.sent_at + COPY_SPACING_SECONDS
        deadline = self.sent_at + self._ping_interval()
        if self.ack_due_at < deadline:
            deadline = self.ack_due_at
        if not copies:
            return deadline
        repeat_at = self.sent_at + PIGGYBACK_SECONDS if self._repeats else math.inf
        return min(deadline, repeat_at, self._retransmit_at())

    def _ping_interval(self) -> float:
        heavy = self._bulk.flight_bytes or self._ordered.flight_bytes > MAX_REPEAT_BYTES
        return PROBE_SECONDS if heavy else self._lanes.quiet_seconds or KEEPALIVE_SECONDS

    def _retransmit_at(self) -> float:
        timeout = self._quality.rtt + 4 * self._quality.rtt_deviation + ACK_DELAY_SECONDS + self._clock.step
        return max(self._head_since + timeout, self._retransmitted_at + RETRANSMIT_SECONDS)

    def _ordered_budget(self, allowance_bytes: int) -> int:
        ordered = self._ordered
        size = len(ordered.buffer)
        if size <= MAX_SPAN_BYTES and allowance_bytes >= MAX_SPAN_BYTES and not ordered.lost.edges:
            return ordered.acked + size - ordered.sent  # Ordinary play: no limit is near.
        if not (ordered.lost.edges or ordered.unsent_bytes):
            return 0
        room = max(self._window.size_bytes, MIN_ORDERED_WINDOW_BYTES) - ordered.flight_bytes
        burst = max(MAX_SPAN_BYTES, int(MAX_BYTES_PER_SECOND * self._clock.step))
        return max(0, min(room, burst, MAX_BURST_BYTES, allowance_bytes))

    def _bulk_budget(self, now: float) -> int:
        bulk, window_bytes, step = self._bulk, self._window.size_bytes, self._clock.step
        if not (bulk.lost.edges or bulk.unsent_bytes):
            return 0
        # The ordered lane comes first, but cannot take the last quarter.
        room = max(window_bytes - self._ordered.flight_bytes, window_bytes // 4) - bulk.flight_bytes
        rate = min(2 * window_bytes / max(self._quality.rtt, step), MAX_BYTES_PER_SECOND)
        credit = min(rate * (now - self._paced_at), max(rate * step, MIN_PIECE_BYTES))
        budget = int(min(room, credit, MAX_BURST_BYTES))
        return budget if budget >= min(MIN_PIECE_BYTES, window_bytes // 4) else 0

    def _fit_uplink(self, ordered_bytes: int, bulk_bytes: int) -> tuple[int, int]:
        """Cuts the budgets of transfers to what the endpoint's uplink allows. Small messages are not held back."""
        if self._lanes.has_long_message:
            ordered_bytes = self._uplink.take(self._share, ordered_bytes, self._ordered.due_bytes)
        return ordered_bytes, self._uplink.take(self._share, bulk_bytes, self._bulk.due_bytes)

    def _add_ordered(self, now: float, budget_bytes: int, copies: int) -> None:
        ordered, packer = self._ordered, self._packer
        new_from = ordered.sent
        start = self._repeats[0][0] if self._repeats else new_from
        if start < ordered.acked:
            start = ordered.acked
        if ordered.lost.edges:
            budget_bytes -= self._add_repairs(ordered, budget_bytes)
        if now - self._head_since > ACK_DELAY_SECONDS and now >= self._retransmit_at():
            self._retransmitted_at = now
            packer.add_frame(_PING)
            packer.add_stream(ordered, ordered.acked, min(ordered.acked + MAX_RETRANSMIT_BYTES, start), start)
        self._round += 1
        end = ordered.take_new(budget_bytes)
        if end > new_from:
            self._repeats.append((new_from, end, self._round))
        packer.add_stream(ordered, start, end, new_from)

    def _add_bulk(self, now: float, budget_bytes: int) -> None:
        bulk = self._bulk
        if self._ordered.buffer:  # A small message should not wait while a slow link takes a full packet.
            self._packer.flush()
        self._paced_at = now
        budget_bytes -= self._add_repairs(bulk, budget_bytes)
        start = bulk.sent
        self._packer.add_stream(bulk, start, bulk.take_new(budget_bytes), start)

    def _add_repairs(self, stream: SendStream, budget_bytes: int) -> int:
        repairs = stream.take_lost(budget_bytes)
        for start, end in repairs:
            self._packer.add_stream(stream, start, end, start)
        total = sum(end - start for start, end in repairs)
        if not stream.unsent_bytes and total <= min(MAX_REPAIR_COPY_BYTES, budget_bytes // 2):
            self._repair_copies += [(stream, start, end) for start, end in repairs]
        return total

    def _add_repair_copies(self) -> None:
        for stream, start, end in self._repair_copies:
            self._packer.add_stream(stream, max(start, stream.acked), end, end)
        self._repair_copies.clear()


class Lanes:
    """What waits to be sent. It exists before the handshake ends, so that messages can be queued early."""

    def __init__(self) -> None:
        self.ordered = SendStream(frames.ORDERED)
        self.bulk = SendStream(frames.BULK)
        self.long_message_end = 0  # Up to this offset, the ordered lane carries a transfer.
        self.frames: list[bytes] = []  # Sent once, in the next update.
        self.quiet_seconds: float | None = None  # See `Connection.quiet_seconds`.

    @property
    def has_long_message(self) -> bool:
        return self.ordered.acked < self.long_message_end
