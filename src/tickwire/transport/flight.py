"""The packets that are on their way, and what each ack says became of them."""

from collections import deque

from tickwire.base.errors import ProtocolError
from tickwire.transport.congestion import MIN_WINDOW_BYTES, CongestionWindow
from tickwire.transport.frames import ACK_DELAY_UNIT_SECONDS, ACK_HEADER, ACK_MARK, MAX_ACK_DELAY_UNITS
from tickwire.transport.quality import PathQuality
from tickwire.transport.streams import SendStream
from tickwire.transport.timing import Clock
from tickwire.transport.uplink import Share

# Several full windows. In a long outage the oldest are written off.
MAX_TRACKED_PACKETS = 4096
# How late an overtaken packet may be before its data is sent again. It widens for a while if too short.
MIN_REORDER_SECONDS = 0.022
MAX_REORDER_SECONDS = 0.25

# The stream, the start and end in it, and how many of those bytes count as in flight: repeats do not.
Span = tuple[SendStream, int, int, int]
# The sequence number, the time, the spans, and the bytes then in flight.
Sent = tuple[int, float, list[Span], int]

_ACK_HEADER_BYTES, _read_ack_header = ACK_HEADER.size, ACK_HEADER.unpack_from


class Flight:
    def __init__(self, clock: Clock, rtt: float) -> None:
        self._clock = clock
        self.quality = PathQuality(rtt)
        self.share = Share(self.quality, clock.now)
        self.window = CongestionWindow(clock, rtt)
        self._packets: deque[Sent] = deque()
        self._missing: list[Sent] = []  # Sent again already, but not yet counted: they may only be late.
        self._newest = -1
        self._newest_sent_at = 0.0
        self._reorder_seconds = MIN_REORDER_SECONDS

    def add(self, packet: Sent) -> None:
        self._packets.append(packet)
        if len(self._packets) > MAX_TRACKED_PACKETS:
            self._lose(self._packets.popleft())

    def read_ack(self, payload: bytes, last_sent: int) -> int:
        """Acts on the ack that opens `payload`, and returns its length."""
        bitmap_bytes = payload[0] - ACK_MARK
        end = _ACK_HEADER_BYTES + bitmap_bytes
        if end > len(payload):
            raise ProtocolError("an ack is cut short")
        _, short_newest, delay_units = _read_ack_header(payload)
        newest = last_sent - (last_sent - short_newest & 0xFFFF)
        if newest < 0:
            raise ProtocolError("it acknowledged a packet that was never sent")
        if (self._missing or (self._packets and self._packets[0][0] <= newest)) and newest >= self._newest:
            arrived = int.from_bytes(payload[_ACK_HEADER_BYTES:end], "little") << 1 | 1
            self._settle(newest, arrived, newest - 8 * bitmap_bytes, delay_units)
        return end

    def _settle(self, newest: int, arrived: int, oldest_reported: int, delay_units: int) -> None:
        packets, window, now = self._packets, self.window, self._clock.now
        overtaken, arrivals, latest = [], 0, None
        while packets and packets[0][0] <= newest:
            packet = packets.popleft()
            if packet[0] == newest:
                latest, self._newest, self._newest_sent_at = packet, newest, packet[1]
            elif not arrived >> newest - packet[0] & 1:
                overtaken.append(packet)
                continue
            arrivals += 1
            for stream, start, end, counted in packet[2]:
                stream.flight_bytes -= counted
                window.delivered_bytes += counted
                stream.acknowledge(start, end)
        self.quality.count_arrivals(arrivals)
        self.share.acked_at = now
        delay = delay_units * ACK_DELAY_UNIT_SECONDS
        # When the peer wrote this ack, a packet sent at this time would just have reached it.
        horizon = self._newest_sent_at + delay
        if self._missing:
            self._review_missing(newest, arrived, oldest_reported, horizon)
        if overtaken:
            self._detect_losses(overtaken, oldest_reported, horizon)
        if latest is not None and delay_units < MAX_ACK_DELAY_UNITS and not self._clock.after_freeze:
            rtt = now - horizon if now > horizon else 0.0
            self.share.sample_rtt(rtt)
            self.quality.sample_rtt(rtt)
            if self._reorder_seconds > MIN_REORDER_SECONDS:
                self._reorder_seconds *= 0.99
            # A steady queue keeps packets in order, so reordering measures jitter alone.
            window.on_ack(latest[1], rtt, latest[3], self._reorder_seconds - MIN_REORDER_SECONDS)

    def _detect_losses(self, overtaken: list[Sent], oldest_reported: int, horizon: float) -> None:
        undecided = []
        for packet in overtaken:
            if packet[0] < oldest_reported:  # Its acks may be what was lost, so it is not counted.
                self._lose(packet)
            elif packet[1] < horizon - self._reorder_seconds:
                self._lose(packet)
                self._missing.append(packet)
            else:
                undecided.append(packet)
        self._packets.extendleft(reversed(undecided))

    def _review_missing(self, newest: int, arrived: int, oldest_reported: int, horizon: float) -> None:
        missing, self._missing = self._missing, []
        for packet in missing:
            sequence, sent_at, spans, flight_bytes = packet
            if arrived >> newest - sequence & 1:
                self._reorder_seconds = min(self._reorder_seconds * 1.25, MAX_REORDER_SECONDS)
                for stream, start, end, counted in spans:
                    self.window.delivered_bytes += counted
                    self.window.lost_bytes -= min(counted, self.window.lost_bytes)
                    stream.acknowledge(start, end)
            elif sequence < oldest_reported or sent_at < horizon - MAX_REORDER_SECONDS:
                self.quality.count_loss(sequence, self._clock.now, under_load=flight_bytes > MIN_WINDOW_BYTES)
            else:
                self._missing.append(packet)

    def _lose(self, packet: Sent) -> None:
        for stream, start, end, counted in packet[2]:
            stream.flight_bytes -= counted
            self.window.lost_bytes += counted
            stream.lose(start, end)
