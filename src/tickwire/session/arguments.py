"""The arguments that `host`, `join`, `serve` and `connect` have in common."""

from tickwire.base.arguments import whole_number
from tickwire.base.errors import ArgumentError
from tickwire.net import Medium, RealMedium
from tickwire.transport import Entropy

# Ten times what any display shows, for tests and benchmarks that play faster than people do.
MAX_TICK_RATE = 2000


def medium_of(network: Medium | None) -> Medium:
    if network is None:
        return RealMedium()
    if isinstance(network, type) or not hasattr(network, "claim"):
        raise ArgumentError(f"network= takes a tw.testing.Network() or None, not {network!r}")
    return network


def choose_seed(seed: int | None, entropy: Entropy) -> int:
    if seed is None:
        return int.from_bytes(entropy(6))
    return whole_number("seed", seed, -(2**63), 2**64 - 1)
