"""What happens between one virtual machine and the rest of the network: holds, spikes and a narrow uplink."""

import math
from dataclasses import dataclass

from tickwire.net.computer import CLOCK_SLACK_SECONDS
from tickwire.net.conditions import Bottleneck

# IPv4 and UDP. They are a third of a small datagram, and a real line carries them too.
HEADER_BYTES = 28


@dataclass(frozen=True)
class Hold:
    began_at: float = 0.0
    seconds: float = 0.0
    every_seconds: float = math.inf

    def release(self, at: float) -> float:
        """When a datagram that comes by at this time may go on."""
        left = self.seconds - (at - self.began_at + CLOCK_SLACK_SECONDS) % self.every_seconds
        return at + left if left > 0 else at


class AccessLink:
    def __init__(self) -> None:
        self.holds: dict[str, Hold] = {}  # By direction: "up" or "down".
        self.spike_seconds, self.spike_until = 0.0, -math.inf
        self.uplink_bytes_per_second, self.queue_seconds = math.inf, 0.0
        self._uplink = Bottleneck()

    def departure(self, size: int, now: float) -> float | None:
        """When a datagram sent now is out on the network, or None if the uplink's queue is full."""
        if "up" in self.holds:
            now = self.holds["up"].release(now)
        if self.uplink_bytes_per_second == math.inf:
            return now
        return self._uplink.cross(size + HEADER_BYTES, self.uplink_bytes_per_second, now, self.queue_seconds)

    def extra_latency(self, now: float) -> float:
        return self.spike_seconds if now + CLOCK_SLACK_SECONDS < self.spike_until else 0.0

    def holds_arrivals(self, now: float) -> bool:
        return "down" in self.holds and self.holds["down"].release(now) > now
