"""What a session needs from the world outside it, so that the real and the virtual network can swap."""

import socket as system
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from tickwire.transport import Address

# A flood cannot hold up the game's loop for long, and 256 players at full rate stay well below it.
MAX_DATAGRAMS_PER_READ = 4096


class Socket(Protocol):
    """Datagrams in and out. Nothing blocks and nothing raises: an error is a lost datagram."""

    @property
    def addresses(self) -> tuple[Address, ...]:
        """Where others may reach it, best first."""

    @property
    def system_sockets(self) -> Sequence[system.socket]:
        """Those that become readable when something arrives."""

    def send(self, data: bytes, to: Address) -> None: ...

    def send_near(self, data: bytes, to: Address, hops: int) -> None:
        """Sends what is to die at the router with that number, counted from this machine."""

    def broadcast(self, data: bytes, port: int) -> None:
        """Sends to whoever listens for broadcasts to `port` on the local networks of this socket."""

    def receive(self) -> Iterable[tuple[bytes, Address]]:
        """What has arrived, up to `MAX_DATAGRAMS_PER_READ`."""

    def close(self) -> None: ...


class Medium(Protocol):
    @property
    def now(self) -> float: ...

    def stopwatch(self) -> float:
        """Seconds, for timing this machine's own work."""

    def run_update(self, owner: object, update: Callable[[], None]) -> None:
        """Calls a session's `update`, unless a virtual network has made its computer slow and that is busy."""

    def entropy(self, count: int, /) -> bytes: ...

    def open(self, bind: str | None, port: int) -> Socket:
        """`bind=None` means all addresses and `port=0` any free port. Raises `Error` if it cannot."""

    def open_broadcast(self, port: int) -> Socket:
        """A socket that receives the broadcasts to `port`, which any number of programs may share."""

    def resolve(self, host: str, port: int) -> list[Address]:
        """Empty if the name is unknown."""

    def is_own_network(self, host: str) -> bool:
        """Whether `host` is an address that is not global, or one in a subnet of this machine."""

    def claim(self, owner: object, socket: Socket) -> None:
        """Notes whose socket it is, so that a virtual network can be told about sessions."""

    def wait(self, socket: Socket, seconds: float) -> None:
        """Sleeps until something arrives on `socket`, for `seconds` at most."""

    async def wait_async(self, socket: Socket, seconds: float) -> None: ...

    def linger(self, socket: Socket, work: Callable[[], bool]) -> None:
        """Calls `work` now and whenever something may have arrived, until it returns False."""


class NoSocket:
    """Stands in where nobody can join."""

    addresses: tuple[Address, ...] = ()
    system_sockets = ()

    def send(self, data: bytes, to: Address) -> None:
        pass

    def send_near(self, data: bytes, to: Address, hops: int) -> None:
        pass

    def broadcast(self, data: bytes, port: int) -> None:
        pass

    def receive(self) -> Iterable[tuple[bytes, Address]]:
        return ()

    def close(self) -> None:
        pass
