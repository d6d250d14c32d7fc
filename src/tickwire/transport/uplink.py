"""One window for all of an endpoint's transfers, which keeps the queue short on the line that they share with play.

A connection's own window cannot do that, since it takes the queue of the other transfers for part of its path.
The uplink's queue is the delay that all transfers have in common. Until one shows, the window is in slow start.
From then on it follows the rule of FAST TCP:

    window = the window one round trip ago * the round trip that is wanted / the round trip that is measured

The window applies while small messages come or go. A transfer is bulk data, or an ordered message of over 4,000 bytes
with whatever is before it. Other messages never wait for this window, and other connections' packets leave first in
each update. The transfers take turns at what is left.

- Slow start: The window starts at 175 kB/s times the idle round trip, and grows by each byte that leaves the network,
  until the queue passes 7 ms plus the jitter.
- Pace: 1.25 windows in an idle round trip.
- The idle round trip: Taken when the first transfer begins. A joiner's rests on few packets, so it is adjusted over
  0.5 s until its queue equals the players'. It falls when the path gets shorter. It rises when the delay outlasts a
  round trip at the smallest window.
- Silence: A peer with no ack for 0.5 s and two round trips gets no share, and its bytes in flight do not count.
- The end: After 2 s with no transfer, the next starts afresh. After 2 s with no small message, only the connections'
  own windows apply.

The first round trip is blind, and that costs something on either side. On a line well under 1 Mbit/s it fills the
queue for a moment. On a fast line, a message of some tens of kilobytes takes up to a round trip or two longer than it
would in one burst.
"""

import math
from collections import deque

from tickwire.transport.congestion import MIN_WINDOW_BYTES
from tickwire.transport.quality import PathQuality
from tickwire.transport.timing import Clock

# What transfers may add to the round trip, beyond half of its jitter.
UPLINK_QUEUE_SECONDS = 0.007
# The first round trip is blind. At this rate it queues for less than one more on a line of 1 Mbit/s.
INITIAL_BYTES_PER_SECOND = 175_000
# Slow start begins again when the queue has been under its target for this long.
FULL_MEMORY_SECONDS = 0.5
# The window sets the rate. The pace is a little above it, and only spreads the packets out.
PACE_GAIN = 1.25
MIN_PIECE_BYTES = 400
# The queue that a transfer sees is brought in line with the players' over this long.
CALIBRATION_SECONDS = 0.5
# Play or transfers that pause for this long are over.
IDLE_SECONDS = 2.0
# A peer whose acks are this late has none of its bytes in the queue, and must not hold up the others.
SILENCE_SECONDS = 0.5


class Share:
    """One connection, as the uplink sees it."""

    def __init__(self, quality: PathQuality, now: float) -> None:
        self.has_transfer = False
        self.flight_bytes = 0  # Of the transfer.
        self.served_at = -math.inf
        self.rtt = self._last_rtt = quality.rtt  # It follows a change sooner than `quality.rtt`.
        self.jitter = quality.rtt_deviation
        self.idle_rtt = math.inf  # Unknown until `calibrate`.
        self.acked_at = now
        self._quality = quality

    @property
    def queue_seconds(self) -> float:
        return self.rtt - self.idle_rtt

    def sample_rtt(self, rtt: float) -> None:
        # As in RFC 3550, from one sample to the next, so that a standing queue is not taken for jitter.
        self.jitter += (abs(rtt - self._last_rtt) - self.jitter) / 16
        self.rtt += (rtt - self.rtt) / 2
        self._last_rtt = rtt

    def calibrate(self, queue_seconds: float) -> None:
        """Takes the mean round trip so far to include this much of a queue."""
        self.idle_rtt = self._quality.rtt - queue_seconds

    def is_silent(self, now: float) -> bool:
        return now - self.acked_at > SILENCE_SECONDS + 2 * self._quality.rtt


def _clearest(shares: list[Share]) -> Share:
    """What any other sees beyond this one's queue is on its own path, and not on the uplink."""
    return min(shares, key=lambda share: share.queue_seconds - share.jitter)


class Uplink:
    """In each update with a transfer, the endpoint calls `begin`, and then each transfer's sender calls `take`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.played_at = -math.inf  # When a small message last came or went, on any connection.
        self._windows = deque([(-math.inf, 0.0)])  # When and how many bytes, for a round trip back.
        self._queue_seconds = self._credit_bytes = self._room_bytes = 0.0
        self._full_at = -math.inf
        self._flight_bytes = 0

    def begin(self, shares: list[Share]) -> None:
        """Given all connections, works out what those with a transfer may send between them in this update."""
        now, step = self._clock.now, self._clock.step
        transfers = [share for share in shares if share.has_transfer and not share.is_silent(now)]
        if not (transfers and self._has_players):
            self._room_bytes = 0
            return
        if is_new := now - self._windows[-1][0] > IDLE_SECONDS:
            self._queue_seconds = self._flight_bytes = 0
            for share in shares:
                share.calibrate(0.0)
        self._follow_paths(shares, transfers)
        clearest = _clearest(transfers)
        self._queue_seconds = max(0.0, clearest.queue_seconds)
        idle_rtt = max(step, sum(share.idle_rtt for share in transfers) / len(transfers))
        flight_bytes = sum(share.flight_bytes for share in transfers)
        if is_new:
            self._windows = deque([(now - step, INITIAL_BYTES_PER_SECOND * idle_rtt)])
        window = self._next_window(idle_rtt, clearest.jitter, self._flight_bytes - flight_bytes)
        if self._full_at == now and self._windows[0][1] == window == MIN_WINDOW_BYTES:
            for share in shares:  # So little in flight cannot have caused the delay: the paths are longer.
                share.idle_rtt = max(share.idle_rtt, share.rtt)
            self._full_at = -math.inf
        pace = PACE_GAIN * window / idle_rtt
        credit = self._credit_bytes + pace * (now - self._windows[-1][0])
        self._credit_bytes = min(credit, pace * step + MIN_PIECE_BYTES)
        self._room_bytes, self._flight_bytes = min(window - flight_bytes, self._credit_bytes), flight_bytes
        if now == self._windows[-1][0]:
            self._windows.pop()
        self._windows.append((now, window))

    def take(self, share: Share, budget_bytes: int, due_bytes: int) -> int:
        """Cuts a lane's budget to what is left in this update. Of that, the lane will use `due_bytes` at most."""
        if not self._has_players:
            return budget_bytes
        if share.is_silent(self._clock.now) or self._room_bytes < min(due_bytes, MIN_PIECE_BYTES):
            return 0
        budget_bytes = min(budget_bytes, int(self._room_bytes))
        if count := min(budget_bytes, due_bytes):
            share.served_at = self._clock.now
            self._room_bytes -= count
            self._credit_bytes -= count
            self._flight_bytes += count
        return budget_bytes

    @property
    def _has_players(self) -> bool:
        return self._clock.now - self.played_at <= IDLE_SECONDS

    def _follow_paths(self, shares: list[Share], transfers: list[Share]) -> None:
        """Corrects each connection's idle round trip."""
        for share in transfers:
            if share.idle_rtt == math.inf:
                share.calibrate(self._queue_seconds)
        known = [
            share for share in shares if share.idle_rtt < math.inf and not share.is_silent(self._clock.now)
        ]
        for share in known:
            share.idle_rtt = min(share.idle_rtt, share.rtt + share.jitter)
        # A joiner's is a guess from a few packets. The players wait in the same queue, and theirs is well known,
        # but their acks are too few to steer by.
        if players := [share for share in known if not share.has_transfer]:
            queue_seconds = _clearest(players).queue_seconds
            weight = min(1.0, self._clock.step / CALIBRATION_SECONDS)
            for share in transfers:
                share.idle_rtt += weight * (share.queue_seconds - queue_seconds)

    def _next_window(self, idle_rtt: float, jitter: float, settled_bytes: int) -> float:
        now, windows, rtt = self._clock.now, self._windows, idle_rtt + self._queue_seconds
        while len(windows) > 1 and windows[1][0] <= now - rtt:
            windows.popleft()
        (_, earlier), (_, latest) = windows[0], windows[-1]
        # Slow start. A window that is mostly unused shows nothing about the line, and does not grow.
        window = latest + max(0, settled_bytes) if 4 * self._flight_bytes > latest else latest
        # It takes more to end slow start than to stay out of it, since jitter must not end it.
        target, is_full = UPLINK_QUEUE_SECONDS + jitter / 2, now - self._full_at < FULL_MEMORY_SECONDS
        if self._queue_seconds > (target if is_full else UPLINK_QUEUE_SECONDS + jitter):
            self._full_at, is_full = now, True
        if is_full:
            window = min(window, earlier * (idle_rtt + target) / rtt)
        return max(window, MIN_WINDOW_BYTES)
