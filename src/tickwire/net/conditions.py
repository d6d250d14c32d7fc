"""What a virtual link does to the datagrams that cross it."""

import dataclasses
import math
import random
from collections.abc import Mapping

from tickwire.base.arguments import is_number
from tickwire.base.errors import ArgumentError

# A capped link queues this long, or this much if that is more, and drops the rest, as a router does.
MAX_QUEUE_SECONDS = 0.1
MAX_QUEUE_BYTES = 6000

_SHARES = ("loss", "duplicate", "corrupt")
_CAPS = {"bandwidth": "bytes a second", "mtu": "bytes"}


@dataclasses.dataclass(frozen=True)
class Conditions:
    latency: float = 0.0
    jitter: float = 0.0
    loss: float = 0.0
    duplicate: float = 0.0
    corrupt: float = 0.0
    burst: float = 0.0
    bandwidth: float = math.inf
    mtu: float = math.inf

    def overridden(self, one_end: Mapping[str, float], other_end: Mapping[str, float]) -> "Conditions":
        """Where both ends set a condition, the worse one holds."""
        changes = {**one_end, **other_end}
        for name in one_end.keys() & other_end.keys():
            changes[name] = (min if name in _CAPS else max)(one_end[name], other_end[name])
        return dataclasses.replace(self, **changes)


def check_conditions(given: Mapping[str, object]) -> dict[str, float]:
    known = [field.name for field in dataclasses.fields(Conditions)]
    checked = {}
    for name, value in given.items():
        if name not in known:
            raise ArgumentError(f"{name}= is not a condition. There are {', '.join(known)}.")
        number = as_number(value)
        if name in _CAPS:
            number = math.inf if value is None else number
            valid, expected = number > 0, f"{_CAPS[name]} above 0, or None"
        elif name in _SHARES:
            valid, expected = 0 <= number <= 1, "a share from 0 to 1 (0.05 is 5%)"
        else:
            checked[name] = check_seconds(name, value)
            continue
        if not valid:
            raise ArgumentError(f"{name}= must be {expected}, not {value!r}")
        checked[name] = number
    return checked


def check_seconds(name: str, value: object) -> float:
    if not 0 <= (seconds := as_number(value)) < math.inf:
        raise ArgumentError(f"{name}= must be seconds, 0 or more, not {value!r}")
    return seconds


def as_number(value: object) -> float:
    """NaN for what is not a number, since NaN lies in no range."""
    return float(value) if is_number(value) else math.nan


class Bottleneck:
    """One direction of a link with a bandwidth cap."""

    def __init__(self) -> None:
        self._free_at = 0.0

    def cross(self, size: int, bandwidth: float, now: float, queue_seconds: float) -> float | None:
        """When the datagram is across, or None if the queue is full."""
        start = max(now, self._free_at)
        if start - now > queue_seconds:
            return None
        self._free_at = start + size / bandwidth
        return self._free_at


class Path:
    """The way from one socket to another."""

    def __init__(self, conditions: Conditions, bottleneck: Bottleneck, rng: random.Random) -> None:
        self._conditions = conditions
        self._bottleneck = bottleneck
        self._rng = rng
        self._period_ends = -rng.random() * conditions.burst
        self._in_outage = False

    def carry(self, data: bytes, now: float) -> list[tuple[float, bytes]]:
        """The copies that arrive, each with its time."""
        conditions, draw = self._conditions, self._rng.random
        if len(data) > conditions.mtu:
            return []
        if conditions.bandwidth < math.inf:
            queue_seconds = max(MAX_QUEUE_SECONDS, MAX_QUEUE_BYTES / conditions.bandwidth)
            across = self._bottleneck.cross(len(data), conditions.bandwidth, now, queue_seconds)
            if across is None:
                return []
        else:
            across = now
        if conditions.loss and self._loses(now):
            return []
        if conditions.corrupt and data and draw() < conditions.corrupt:
            damaged = bytearray(data)
            damaged[int(draw() * len(data))] ^= 1 << int(draw() * 8)
            data = bytes(damaged)
        copies = [(across + self._delay(), data)]
        if conditions.duplicate and draw() < conditions.duplicate:
            copies.append((across + self._delay(), data))
        return copies

    def _delay(self) -> float:
        latency, jitter = self._conditions.latency, self._conditions.jitter
        return max(0.0, latency + jitter * (2 * self._rng.random() - 1)) if jitter else latency

    def _loses(self, now: float) -> bool:
        """With `burst`, time is cut into periods of that length, and each is lost whole or not at all."""
        loss, burst = self._conditions.loss, self._conditions.burst
        if not burst:
            return self._rng.random() < loss
        if now >= self._period_ends:
            self._period_ends = now + burst - (now - self._period_ends) % burst
            self._in_outage = self._rng.random() < loss
        return self._in_outage
