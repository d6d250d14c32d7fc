"""How much may be in flight, judged once a round trip by delivery rate and queueing delay.

Loss alone does not shrink the window, because the links that games meet lose packets while idle.

The window starts at 48 kB. It grows to three times what a round trip delivers, and shrinks to the delivery rate when
the round trip rises by 30 ms and one update. Loss shrinks it only above a third. Bulk data is paced, and yields up to
three quarters of the window to ordered data.
"""

import math

from tickwire.transport.timing import Clock

# A typical game state leaves in the first round trip.
INITIAL_WINDOW_BYTES = 48_000
MIN_WINDOW_BYTES = 1200
MAX_FLIGHT_BYTES = 1 << 20
# The queue that a transfer may keep at the bottleneck, which is what it adds to small messages.
TARGET_QUEUE_SECONDS = 0.03
# Acks that stop for this long, beyond two round trips, mean an outage and not a slow link.
OUTAGE_SECONDS = 0.4
# For this long after it has filled a queue, the window grows gently and repeats are few.
CONGESTION_MEMORY_SECONDS = 2.0
# Delay that outlasts this many rounds at the smallest window is the path's own.
DRAIN_ROUNDS = 4


class CongestionWindow:
    def __init__(self, clock: Clock, rtt: float) -> None:
        self._clock = clock
        self.size_bytes = INITIAL_WINDOW_BYTES
        self.congested_until = -math.inf  # While the link is known to be the limit.
        self.delivered_bytes = 0  # These two are counted over the current round.
        self.lost_bytes = 0
        self._base_rtt = rtt
        self._least_rtt = math.inf
        self._drained_rounds = 0
        self._round_began = self._acked_at = clock.now

    def on_ack(self, sent_at: float, rtt: float, flight_bytes: int, jitter: float) -> None:
        """Takes the newest acknowledged packet, with what was in flight when it left."""
        now = self._clock.now
        if rtt < self._base_rtt:
            self._base_rtt = rtt
        elif flight_bytes <= MIN_WINDOW_BYTES and now >= self.congested_until:
            # With so little in flight the delay is not of our making: the path may have changed.
            # A small step, since a queue that others have left looks the same.
            excess = rtt - self._base_rtt
            self._base_rtt += (excess if excess < TARGET_QUEUE_SECONDS else TARGET_QUEUE_SECONDS) / 8.0
        if rtt < self._least_rtt:
            self._least_rtt = rtt
        outage = now - self._acked_at > OUTAGE_SECONDS + 2.0 * rtt
        self._acked_at = now
        if outage or (sent_at >= self._round_began and now > self._round_began):
            # Ordinary play is too light to say anything about a window that has room for it.
            is_light = (
                self.delivered_bytes + self.lost_bytes < MIN_WINDOW_BYTES
                and self.size_bytes >= 2 * MIN_WINDOW_BYTES
            )
            if not outage and (self._drained_rounds or not is_light):
                self._resize(now - self._round_began, jitter)
            self._round_began = now
            self._least_rtt = math.inf
            self.delivered_bytes = self.lost_bytes = 0

    def _resize(self, round_seconds: float, jitter: float) -> None:
        delivered, size = self.delivered_bytes, float(self.size_bytes)
        offered = delivered + self.lost_bytes
        # Packets are only read once an update, which looks like a queue of that length. So does jitter.
        target = TARGET_QUEUE_SECONDS + self._clock.step + jitter
        self._drained_rounds = self._drained_rounds + 1 if size == MIN_WINDOW_BYTES else 0
        if self._drained_rounds >= DRAIN_ROUNDS:
            self._base_rtt = self._least_rtt
        queue = self._least_rtt - self._base_rtt
        busy = offered >= size / 2
        if queue > target and (busy or offered > 2 * MIN_WINDOW_BYTES):
            self.congested_until = self._clock.now + CONGESTION_MEMORY_SECONDS
            size = delivered / round_seconds * (self._base_rtt + target)
        elif busy and queue > target / 2:
            return
        elif busy and self._clock.now < self.congested_until:
            size *= 1.125
        elif busy:
            # What a round delivers was sent in the one before, so this about doubles the window.
            size = max(size / 2, delivered * (3 if self.lost_bytes < offered / 8 else 1.5))
        else:
            return
        self.size_bytes = int(min(max(size, MIN_WINDOW_BYTES), MAX_FLIGHT_BYTES))
