"""The real network made worse on purpose, for demos and benchmarks."""

import math
import random
from collections import deque
from collections.abc import Callable, Iterable

from tickwire.base.errors import ArgumentError
from tickwire.net.medium import Medium, Socket
from tickwire.net.udp import RealMedium
from tickwire.transport import Address

# 20 MB in flight. Past it datagrams are lost, as in a router whose queue is full.
MAX_DELAYED_DATAGRAMS = 16_384
# What is held back leaves only when the socket is used.
_MAX_WAIT_SECONDS = 0.005


class ImpairedMedium:
    """Its sockets lose a share of what they send and hold the rest back. Pass it as `network=`.

    There are no threads, so a datagram leaves on the socket's first use after its delay.
    """

    def __init__(
        self, loss: float = 0.0, delay_seconds: float = 0.0, seed: int = 0, *, medium: Medium | None = None
    ) -> None:
        if not 0 <= loss <= 1:
            raise ArgumentError(f"the loss must be from 0 to 1, such as 0.05 for 5%, not {loss!r}")
        if not 0 <= delay_seconds < math.inf:
            raise ArgumentError(f"the delay must be a number of seconds, 0 or more, not {delay_seconds!r}")
        self._medium = RealMedium() if medium is None else medium
        self.stopwatch = self._medium.stopwatch
        self.run_update = self._medium.run_update
        self.is_own_network = self._medium.is_own_network
        self.linger = self._medium.linger
        self._loss = loss
        self._delay_seconds = delay_seconds
        self._random = random.Random(seed)

    @property
    def now(self) -> float:
        return self._medium.now

    def entropy(self, count: int, /) -> bytes:
        return self._medium.entropy(count)

    def open(self, bind: str | None, port: int) -> Socket:
        return _ImpairedSocket(self._medium.open(bind, port), self._medium, self._departure)

    def open_broadcast(self, port: int) -> Socket:
        return self._medium.open_broadcast(port)

    def resolve(self, host: str, port: int) -> list[Address]:
        return self._medium.resolve(host, port)

    def claim(self, owner: object, socket: Socket) -> None:
        self._medium.claim(owner, socket.inner if isinstance(socket, _ImpairedSocket) else socket)

    def wait(self, socket: Socket, seconds: float) -> None:
        self._medium.wait(socket, min(seconds, _MAX_WAIT_SECONDS))

    async def wait_async(self, socket: Socket, seconds: float) -> None:
        await self._medium.wait_async(socket, min(seconds, _MAX_WAIT_SECONDS))

    def _departure(self) -> float | None:
        """When a datagram sent now leaves, if it does."""
        return None if self._random.random() < self._loss else self.now + self._delay_seconds


class _ImpairedSocket:
    def __init__(self, inner: Socket, clock: Medium, departure: Callable[[], float | None]) -> None:
        self.inner = inner
        self.system_sockets = inner.system_sockets
        self._clock = clock
        self._departure = departure
        self._delayed: deque[tuple[float, bytes, Address]] = deque()

    @property
    def addresses(self) -> tuple[Address, ...]:
        return self.inner.addresses

    def send(self, data: bytes, to: Address) -> None:
        due = self._departure()
        if due is not None and len(self._delayed) < MAX_DELAYED_DATAGRAMS:
            self._delayed.append((due, data, to))
        self._release(self._clock.now)

    def send_near(self, data: bytes, to: Address, hops: int) -> None:
        self.inner.send_near(data, to, hops)

    def broadcast(self, data: bytes, port: int) -> None:
        self.inner.broadcast(data, port)

    def receive(self) -> Iterable[tuple[bytes, Address]]:
        self._release(self._clock.now)
        return self.inner.receive()

    def close(self) -> None:
        # CLOSE frames are among what waits. They go early, since closing must not block.
        self._release(math.inf)
        self.inner.close()

    def _release(self, until: float) -> None:
        while self._delayed and self._delayed[0][0] <= until:
            _, data, to = self._delayed.popleft()
            self.inner.send(data, to)
