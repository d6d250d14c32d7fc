"""A client's two places on the server's timeline: the past that it draws, and the future that it predicts."""

import math
from collections import deque

from tickwire.base.pacing import without_spikes
from tickwire.snapshot.history import MAX_SPARSE_SEND_RATE

# The most that jitter and loss may add to the drawing delay. Past it, guessing is the lesser evil.
MAX_JITTER_DELAY_SECONDS = 0.4
# Input is sent at most this much earlier than an average trip needs.
MAX_JITTER_LEAD_SECONDS = 0.15
# Motion this much too fast or too slow goes unnoticed.
MAX_SLEW = 0.1
# A clock that is further off than this jumps forwards or waits. It never goes back.
MAX_SLEWED_SECONDS = 0.25

_SAMPLES = 64
_MARGIN_SECONDS = 0.015
_SETTLING_SECONDS = 0.5


class ServerClockEstimate:
    """`view` and `lead` are in ticks. Every sample is the local time less the server's time of a frame."""

    def __init__(self, tick_rate: int, send_rate: int) -> None:
        self.view = self.lead = 0.0
        self._tick_rate = tick_rate
        self._interval = math.ceil(tick_rate / send_rate) / tick_rate
        self._arrivals: deque[float] = deque(maxlen=_SAMPLES)
        # Taken when the frame after it came: drawing any sooner than that would have had to guess.
        self._next_frames: deque[float] = deque(maxlen=_SAMPLES)
        self._view_offset = self._lead_offset = 0.0
        self._newest_tick = 0
        self._is_sparse = send_rate <= MAX_SPARSE_SEND_RATE
        self._now: float | None = None

    def skip_to(self, tick: int) -> None:
        """The server had nothing to send up to this tick, so the wait says nothing about the link."""
        self._newest_tick = tick

    def observe(self, now: float, tick: int) -> None:
        """The newest frame of an update."""
        gap_seconds = (tick - self._newest_tick) / self._tick_rate if self._arrivals else math.inf
        self._arrivals.append(now - tick / self._tick_rate)
        recent = list(self._arrivals)[-3:]
        if min(recent) > min(self._arrivals) + MAX_SLEWED_SECONDS:
            # The server lost time, or the route changed.
            self._arrivals = deque(recent, _SAMPLES)
            self._next_frames.clear()
        elif gap_seconds < self._interval + MAX_JITTER_DELAY_SECONDS:
            self._next_frames.append(now - self._newest_tick / self._tick_rate)
        self._newest_tick = tick
        if calm := without_spikes(self._arrivals, 1 / self._interval):
            self._arrivals = deque(calm, _SAMPLES)
            latest = max(calm) + self._interval
            self._next_frames = deque((each for each in self._next_frames if each <= latest), _SAMPLES)

        usual, late = _quantiles(self._arrivals, 0.5, 0.95)
        self._lead_offset = usual - min(late - usual, MAX_JITTER_LEAD_SECONDS) - _MARGIN_SECONDS
        least = usual + self._interval
        if self._is_sparse:
            self._view_offset = least
            return
        # Until the link has shown itself, allow for a lost frame.
        needed = (
            _quantiles(self._next_frames, 0.95)[0] if len(self._next_frames) >= 8 else least + self._interval
        )
        self._view_offset = min(max(needed, least), least + MAX_JITTER_DELAY_SECONDS) + _MARGIN_SECONDS

    def advance(self, now: float, rtt: float, view_limit: float, lead_limit: float) -> None:
        view, lead = now - self._view_offset, now - self._lead_offset + rtt
        if self._now is not None:
            view = _approach(self.view / self._tick_rate, view, now - self._now)
            lead = _approach(self.lead / self._tick_rate, lead, now - self._now)
        self._now = now
        self.view = min(view * self._tick_rate, view_limit)
        self.lead = max(min(lead * self._tick_rate, lead_limit), self._newest_tick)


def _approach(current: float, target: float, elapsed: float) -> float:
    error = target - (current + elapsed)
    if abs(error) > MAX_SLEWED_SECONDS:
        return max(current, target)
    return (
        current
        + elapsed
        + min(elapsed, _SETTLING_SECONDS) * max(-MAX_SLEW, min(error / _SETTLING_SECONDS, MAX_SLEW))
    )


def _quantiles(samples: deque[float], *shares: float) -> list[float]:
    ordered = sorted(samples)
    return [ordered[int(share * len(ordered))] for share in shares]
