"""Keeps play even, in every mode, when a computer is slow or a link has a bad moment.

A `StepBudget` ends an update's ticks when the frame can spare no more, and what is left is that machine's backlog.
Each peer reports its own. The router's speed is a falling line in the largest backlog, so the two settle where the
slowest machine just keeps up, with no estimate of its power. Peers run their clocks on `MatchTime`, which has that
speed, so nothing else in them knows of it.
"""

import enum
import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Annotated

import msgspec

FULL_SPEED_PERCENT = 100
# The slowest that a match runs. A machine that needs less stalls it.
MIN_SPEED_PERCENT = 5
# An update may always run ticks for this long, which leaves a frame at 60 Hz some time to draw.
MIN_BUDGET_SECONDS = 0.012
# Ticks that are due and have waited this long for the processor slow nobody yet.
HARMLESS_BACKLOG_SECONDS = 0.05
# Lateness that lasts this long and then stops was a spike, which says nothing about the packets to come.
SPIKE_SECONDS = 0.3
# A round trip or a silence longer than these is a bad link, which players feel in any game.
LAGGING_RTT_SECONDS = 0.4
LAGGING_SILENCE_SECONDS = 0.75

Percent = Annotated[int, msgspec.Meta(ge=MIN_SPEED_PERCENT, le=FULL_SPEED_PERCENT)]

# A machine whose steps take more of its time than this cannot keep up, however long its frames get.
_FULL_LOAD = 0.9
# On such a machine, further ticks may lengthen a frame by this share.
_FRAME_STRETCH = 0.35
# The backlog at which the speed would reach zero. A shorter one makes the speed swing on a long round trip.
_STOPPING_BACKLOG_SECONDS = 0.6
_REVIEW_SECONDS = 0.1
_MAX_CHANGE_PERCENT = 15
_SPIKE_HEIGHT_SECONDS = 0.03
_MIN_SPIKE_SAMPLES = 3


class LagCause(enum.IntEnum):
    none = 0
    link = 1
    computer = 2

    @classmethod
    def of(cls, rtt: float, silence: float, *, is_slow: bool) -> "LagCause":
        """A slow computer also reads its packets late, so it is blamed before its round trip."""
        if silence > LAGGING_SILENCE_SECONDS:
            return cls.link
        return cls.computer if is_slow else cls.link if rtt > LAGGING_RTT_SECONDS else cls.none


class StepBudget:
    """Bounds the time that one update spends in `step`, so that a slow game keeps its frame rate.

    `steps_per_tick` is how often each tick is run when no guess is wrong.
    """

    def __init__(self, stopwatch: Callable[[], float], tick_rate: int, steps_per_tick: int = 1) -> None:
        self.stopwatch = stopwatch
        self.tick_rate = tick_rate
        self._steps_per_tick = steps_per_tick
        self._began_at = self._ended_at = stopwatch()
        self._gaps_seconds = 0.0, 0.0
        self._steps = 0

    @property
    def rest_of_frame_seconds(self) -> float:
        """The time between two updates. It is the lesser of the last two, so that one hitch does not count."""
        return min(self._gaps_seconds)

    def begin(self) -> None:
        self._began_at, self._steps = self.stopwatch(), 0
        self._gaps_seconds = self._gaps_seconds[1], self._began_at - self._ended_at

    def count_step(self) -> None:
        self._steps += 1

    @property
    def step_seconds(self) -> float:
        """What a step has taken so far in this update, on average."""
        return (self.stopwatch() - self._began_at) / self._steps if self._steps else 0.0

    @property
    def is_overloaded(self) -> bool:
        return self.step_seconds * self._steps_per_tick * self.tick_rate >= _FULL_LOAD

    def allows_tick(self) -> bool:
        return self.allows_step(self._steps_per_tick)

    def allows_step(self, count: int = 1) -> bool:
        step_seconds, rest = self.step_seconds, self.rest_of_frame_seconds
        tick_seconds = step_seconds * self._steps_per_tick
        if self.is_overloaded:
            allowed_seconds = step_seconds + _FRAME_STRETCH * (rest + step_seconds)
        else:
            # The rest of the frame may be idle, as under a cap of 30 frames a second.
            allowed_seconds = tick_seconds + rest
        return (self._steps + count) * step_seconds <= max(MIN_BUDGET_SECONDS, allowed_seconds)

    def end(self) -> None:
        self._ended_at = self.stopwatch()


def speed_for(backlog_seconds: float, max_lag: float = 1.0) -> int:
    """The match's speed, in percent, while a machine has this much of it waiting for its processor.

    More backlog gives less speed, so the two settle where that machine just keeps up.
    """
    excess = max(0.0, backlog_seconds - HARMLESS_BACKLOG_SECONDS)
    share = 1 - excess / (_STOPPING_BACKLOG_SECONDS * min(max_lag, 1.0))
    return max(MIN_SPEED_PERCENT, round(FULL_SPEED_PERCENT * share))


class Throttle:
    """Moves the match's speed towards what is wanted, in small steps, and ignores a single bad moment."""

    def __init__(self) -> None:
        self.percent = self._wanted = FULL_SPEED_PERCENT
        self._review_at = -math.inf

    def review(self, now: float, wanted_percent: int) -> bool:
        """Whether `percent` has changed."""
        if now < self._review_at:
            return False
        change = max(self._wanted, wanted_percent) - self.percent
        self._review_at, self._wanted = now + _REVIEW_SECONDS, wanted_percent
        self.percent += max(-_MAX_CHANGE_PERCENT, min(_MAX_CHANGE_PERCENT, change))
        return change != 0


class MatchTime:
    """A clock that runs at the match's speed. On it, ticks come at the tick rate however slow the match is."""

    def __init__(self) -> None:
        self.speed = 1.0
        self._changed_at = self._lost_seconds = 0.0

    def at(self, now: float) -> float:
        return now - self._lost_seconds - (now - self._changed_at) * (1 - self.speed)

    def set_speed(self, now: float, percent: int) -> None:
        self._lost_seconds, self._changed_at = now - self.at(now), now
        self.speed = percent / FULL_SPEED_PERCENT


def without_spikes(lateness: Sequence[float], samples_per_second: float) -> list[float] | None:
    """`lateness` less the long runs that were later than its newest samples. None if there is no such run."""
    length = max(_MIN_SPIKE_SAMPLES, round(SPIKE_SECONDS * samples_per_second))
    samples = list(lateness)
    ceiling = max(samples[-length:], default=0.0) + _SPIKE_HEIGHT_SECONDS
    if max(samples, default=0.0) <= ceiling:
        return None
    kept: list[float] = []
    is_after_spike = False
    for is_late, group in groupby(samples, ceiling.__lt__):
        run = list(group)
        if is_late and len(run) >= length:
            is_after_spike = True
            continue
        # What waited behind the spike arrives all at once, each less late than the one before.
        while is_after_spike and len(run) > 1 and run[0] > run[1]:
            del run[0]
        kept, is_after_spike = kept + run, False
    return kept if len(kept) < len(samples) else None
