"""The two ends of the snapshot mode."""

from tickwire.session.client import Client, connect
from tickwire.session.server import Server, serve

__all__ = ["Client", "Server", "connect", "serve"]
