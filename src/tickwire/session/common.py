"""What sessions, servers and clients have in common: an identity, a seed, a roster and statistics."""

from dataclasses import dataclass

from tickwire.base.arguments import whole_number
from tickwire.transport import Connection, Endpoint, Entropy

# Ten times what any display shows, for tests and benchmarks that play faster than people do.
MAX_TICK_RATE = 2000


@dataclass(frozen=True)
class Stats:
    """`rtt` (seconds) and `loss` (0 to 1) are those of the worst link. Bytes are UDP payload."""

    rtt: float
    loss: float
    bytes_sent: int
    bytes_received: int
    drops: dict[str, int]
    rollbacks: int = 0

    @classmethod
    def gather(cls, endpoint: Endpoint, links: list[Connection], rollbacks: int = 0) -> "Stats":
        rtt = max((link.rtt for link in links), default=0.0)
        loss = max((link.loss for link in links), default=0.0)
        return cls(rtt, loss, endpoint.bytes_sent, endpoint.bytes_received, endpoint.drops.copy(), rollbacks)


@dataclass(frozen=True)
class RosterEntry:
    """A player as the host sees it, in seconds: `rtt` is its link's share of any lag, `behind` its computer's."""

    name: str
    rtt: float
    behind: float


def choose_seed(seed: int | None, entropy: Entropy) -> int:
    if seed is None:
        return int.from_bytes(entropy(6))
    return whole_number("seed", seed, -(2**63), 2**64 - 1)
