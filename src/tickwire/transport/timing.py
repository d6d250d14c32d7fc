"""The time that an endpoint was told, and rate limits."""

import math
from collections.abc import Callable

Stopwatch = Callable[[], float]

AT_ONCE = -math.inf
# A longer gap between updates means that this process was frozen, which says nothing about its peers.
MAX_STEP_SECONDS = 0.5


class Clock:
    """Shared by an endpoint, its connections and the match above them. It moves once an update."""

    def __init__(self, now: float, stopwatch: Stopwatch = float) -> None:
        self.now = now
        self.stopwatch = stopwatch  # Runs on within an update, to time work. By default it reads zero.
        self.awake = 0.0  # Time with the freezes left out. Timeouts run on it.
        self.step = 1 / 60  # The latest gap between updates.
        self.after_freeze = False  # Whether this update ends a freeze, so that what arrives has been waiting.

    def advance(self, now: float) -> None:
        gap = now - self.now
        if gap > 0.0:
            self.now = now
            self.after_freeze = was_frozen = gap > MAX_STEP_SECONDS
            self.step = step = MAX_STEP_SECONDS if was_frozen else gap
            self.awake += step


class TokenBucket:
    def __init__(self, per_second: float, burst: float, now: float) -> None:
        self._per_second = per_second
        self._burst = self._tokens = burst
        self._filled_at = now

    def take(self, now: float, amount: float = 1) -> bool:
        """Whether the rate allows this much more. A refusal costs nothing."""
        if now > self._filled_at:
            tokens = self._tokens + (now - self._filled_at) * self._per_second
            self._tokens = tokens if tokens < self._burst else self._burst
            self._filled_at = now
        if self._tokens < amount:
            return False
        self._tokens -= amount
        return True
