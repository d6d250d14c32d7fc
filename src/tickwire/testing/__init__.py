"""For a game's own tests: a virtual network."""

from tickwire.net.virtual import Network

__all__ = ["Network"]
