"""Limits how often something happens."""

import math


class TokenBucket:
    """Allows `burst` at once and `rate` a second after that. It starts full."""

    __slots__ = ("_burst", "_filled_at", "_rate", "_tokens")

    def __init__(self, rate: float, burst: float) -> None:
        self._rate = rate
        self._burst = burst
        self._tokens = burst
        self._filled_at = -math.inf

    def has(self, now: float, cost: float = 1) -> bool:
        if now > self._filled_at:
            self._tokens = min(self._burst, self._tokens + (now - self._filled_at) * self._rate)
            self._filled_at = now
        return self._tokens >= cost

    def take(self, now: float, cost: float = 1) -> bool:
        if not self.has(now, cost):
            return False
        self._tokens -= cost
        return True
