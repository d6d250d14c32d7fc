"""The two strategies for when a peer runs each tick. Only the router's clock counts; these follow it.

A position is in ticks: at 7.25, seven ticks are due and the picture is a quarter of the way on.

In lockstep a peer trails the seals by the 95th percentile of their lateness, outages excluded, or by more where bursts
of loss make a long tail. It changes speed by 5% at most.
"""

import math
from collections import deque
from itertools import islice

from tickwire.base.pacing import without_spikes
from tickwire.lockstep import messages as m

# Absorbs rounding, so that a tick due at exactly this update is not put off to the next.
EPSILON_TICKS = 1e-4
# Play speeds up or slows down by at most this share, which nobody sees.
MAX_SLEW = 0.05
# Lateness beyond this is an outage, which no buffer should try to hide.
OUTAGE_SECONDS = 0.3

_LATENESS_SAMPLES = 300
_LATENESS_PERCENTILE = 0.95
# Loss in bursts gives a thin but long tail. Up to this percentile, a seal may be late by one drawn frame at most.
_TAIL_PERCENTILE = 0.97
_UNNOTICED_SECONDS = 1 / 60
_RECENT_SAMPLES = 15
# Of the trail that a spike has left, no more than this is slewed away. The rest is skipped.
_MAX_SLEWED_SECONDS = 0.1
# Under rollback, a larger error is closed at once instead of slewed away.
_JUMP_TICKS = 3.0
_LATE_TICKS = 1.5
_SYNC_WEIGHT = 0.1


def _slewed(value: float, target: float, most: float) -> float:
    return value + max(-most, min(most, target - value))


class LockstepClock:
    """Trails the seals by a high percentile of their lateness, so that few ticks wait for theirs."""

    def __init__(self, tick_rate: int, *, local: bool) -> None:
        self._tick_rate = tick_rate
        self._local = local
        self._stopped_seconds = 0.0
        # Each is a seal's arrival on this machine's clock, less its place on the router's.
        self._lateness: deque[float] = deque(maxlen=_LATENESS_SAMPLES)
        self._arrived: list[float] = []
        self._target = self._trail = 0.0
        self._now: float | None = None

    def due(self, now: float, sealed_ticks: int) -> int:
        """How many ticks should have run by now."""
        position = self.position(now)
        return sealed_ticks if self._local else int(min(position, sealed_ticks))

    def observe(self, message: m.ClockDelay | m.ClockSync, rtt: float, now: float) -> None:
        if isinstance(message, m.ClockDelay):
            self._stopped_seconds += message.seconds

    def promise(self, stamp: int) -> int:
        """What to promise the router, when no command will be stamped before `stamp`. This one needs none."""
        return 0

    def sealed(self, tick: int, now: float) -> None:
        self._arrived.append(now - self._stopped_seconds - (tick + 1) / self._tick_rate)

    def position(self, now: float) -> float:
        if self._arrived:
            self._learn()
        if not self._lateness:
            return math.inf
        if self._now is None or self._target < self._trail - OUTAGE_SECONDS:
            self._trail = self._target
        else:
            self._trail = _slewed(self._trail, self._target, MAX_SLEW * (now - self._now))
        self._now = now
        return (now - self._stopped_seconds - self._trail) * self._tick_rate + EPSILON_TICKS

    def _learn(self) -> None:
        arrived, self._arrived = self._arrived, []
        after_outage = not self._lateness or arrived[0] > min(self._lateness) + OUTAGE_SECONDS
        self._lateness.extend(arrived[-1:] if after_outage else arrived)
        recent = list(islice(reversed(self._lateness), _RECENT_SAMPLES))
        if len(recent) == _RECENT_SAMPLES and min(recent) > self._trail + OUTAGE_SECONDS:
            # The route has changed for good, and what came before says nothing about it.
            self._lateness = deque(reversed(recent), maxlen=_LATENESS_SAMPLES)
            self._trail = min(recent)
        if calm := without_spikes(self._lateness, self._tick_rate):
            self._lateness = deque(calm, maxlen=_LATENESS_SAMPLES)
            self._trail = min(self._trail, max(calm) + _MAX_SLEWED_SECONDS)
        ordered = sorted(self._lateness)
        usual = [lateness for lateness in ordered if lateness <= ordered[0] + OUTAGE_SECONDS]
        if self._local:
            self._target = usual[0]
        else:
            tail = usual[int(_TAIL_PERCENTILE * len(usual))] - _UNNOTICED_SECONDS
            self._target = max(usual[int(_LATENESS_PERCENTILE * len(usual))], tail)


class RollbackClock:
    """Every peer runs the same tick at the same moment, so none does all the rolling back."""

    def __init__(self, tick_rate: int) -> None:
        self._tick_rate = tick_rate
        self._position = self._estimate = 0.0
        self._running = False
        self._now: float | None = None
        self._late_since: float | None = None

    def due(self, now: float, sealed_ticks: int) -> int:
        return max(int(self.position(now)), sealed_ticks)

    def sealed(self, tick: int, now: float) -> None:
        """Seals trail this clock, so they say nothing about it."""

    def promise(self, stamp: int) -> int:
        return stamp

    def observe(self, message: m.ClockDelay | m.ClockSync, rtt: float, now: float) -> None:
        if not isinstance(message, m.ClockSync):
            return
        self._advance(now)
        running = message.running
        sample = message.position + running * rtt / 2 * self._tick_rate
        if running and self._running and sample < self._estimate - _LATE_TICKS:
            # A message that was held up on its way says nothing about the clock, unless all are that late.
            self._late_since = now if self._late_since is None else self._late_since
            if now - self._late_since < OUTAGE_SECONDS:
                return
        else:
            self._late_since = None
        if running and self._running and abs(sample - self._estimate) < _JUMP_TICKS:
            self._estimate += _SYNC_WEIGHT * (sample - self._estimate)
        else:
            self._estimate = sample
        self._running = running
        if not running or abs(self._estimate - self._position) > _JUMP_TICKS:
            self._position = self._estimate

    def position(self, now: float) -> float:
        self._advance(now)
        return self._position + EPSILON_TICKS

    def _advance(self, now: float) -> None:
        if self._running and self._now is not None:
            ticks = (now - self._now) * self._tick_rate
            self._estimate += ticks
            self._position = _slewed(self._position + ticks, self._estimate, MAX_SLEW * ticks)
        self._now = now
