"""Turns a session's running totals into recent rates, for the terminal."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import tickwire as tw

PING_SECONDS = 1.0
READING_SECONDS = 0.25
# Twenty seconds.
MAX_READINGS = 80


@dataclass(frozen=True)
class Reading:
    at: float
    delay: float | None  # from send() until the command has run and its effect is back
    rtt: float
    loss: float
    bytes_sent: int
    bytes_received: int
    rollbacks: int


class Meter:
    def __init__(self) -> None:
        self.readings: deque[Reading] = deque(maxlen=MAX_READINGS)
        self._next_ping_at = 0.0
        self.delay: float | None = None

    def ping_is_due(self, now: float) -> bool:
        due = now >= self._next_ping_at
        if due:
            self._next_ping_at = now + PING_SECONDS
        return due

    def read(self, now: float, endpoint: tw.Session[Any] | tw.Server[Any] | tw.Client) -> None:
        if endpoint.active and (not self.readings or now - self.readings[-1].at >= READING_SECONDS):
            stats = endpoint.stats
            totals = stats.bytes_sent, stats.bytes_received, stats.rollbacks
            self.readings.append(Reading(now, self.delay, stats.rtt, stats.loss, *totals))

    def rate(self, total: str) -> float:
        """How fast a total grew, each second, over the readings."""
        old, new = self.readings[0], self.readings[-1]
        return float(getattr(new, total) - getattr(old, total)) / (new.at - old.at) if new is not old else 0.0
