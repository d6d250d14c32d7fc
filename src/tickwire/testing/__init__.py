"""For a game's own tests: a virtual network and the determinism check."""

from tickwire.net.virtual import Network
from tickwire.testing.checker import check

__all__ = ["Network", "check"]
