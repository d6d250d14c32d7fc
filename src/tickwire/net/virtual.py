"""A network and a clock that exist only in memory, and do the same for the same seed.

Each session is on a machine of its own, so any number may use port 7777. `"localhost:7777"` and `"127.0.0.1:7777"`
reach the newest host on that port. Every other name is unknown. A host with `bind="192.0.2.1"` has that address, and a
second one on the same port finds it busy.
"""

import heapq
import ipaddress
import itertools
import math
import random
from collections.abc import Callable, Iterable
from typing import Literal

from tickwire.base.arguments import is_whole, whole_number
from tickwire.base.errors import ArgumentError, Error
from tickwire.base.step_hook import before_step
from tickwire.net.access import AccessLink, Hold
from tickwire.net.addresses import MAX_PORT, check_bind, is_internal, is_loopback, parse_ip
from tickwire.net.computer import CLOCK_SLACK_SECONDS, Computer
from tickwire.net.conditions import Bottleneck, Conditions, Path, as_number, check_conditions, check_seconds
from tickwire.net.medium import MAX_DATAGRAMS_PER_READ, Medium, Socket
from tickwire.transport import Address

Tap = Callable[[bytes, Address, Address], object]

# Datagrams on their way to one socket or unread in it. More are lost, as in a full receive buffer.
MAX_WAITING_DATAGRAMS = 16384

_FIRST_MACHINE = ipaddress.IPv4Address("10.0.0.1")
_FIRST_FREE_PORT = 49152
_DIRECTIONS = {"both": ("up", "down"), "up": ("up",), "down": ("down",)}


class Network:
    """Pass it as `network=`, and move its clock with `advance`. Each session is on a machine of its own.

    The same `seed` gives the same run. A datagram takes `latency` seconds one way, plus or minus up to
    `jitter`. `loss`, `duplicate` and `corrupt` are shares of datagrams, from 0 to 1. With `burst`, the loss
    comes in outages of that many seconds. `bandwidth` caps the bytes a second that each machine sends, and
    datagrams longer than `mtu` bytes vanish.
    """

    def __init__(
        self,
        seed: int = 0,
        latency: float = 0.0,
        jitter: float = 0.0,
        loss: float = 0.0,
        duplicate: float = 0.0,
        corrupt: float = 0.0,
        *,
        burst: float = 0.0,
        bandwidth: float | None = None,
        mtu: int | None = None,
    ) -> None:
        if not is_whole(seed):
            raise ArgumentError(f"seed= must be a whole number, not {seed!r}")
        timing = {"latency": latency, "jitter": jitter, "burst": burst, "bandwidth": bandwidth}
        faults = {"loss": loss, "duplicate": duplicate, "corrupt": corrupt, "mtu": mtu}
        self._switch = _Switch(Conditions(**check_conditions(timing | faults)), random.Random(f"fate {seed}"))
        self._entropy = random.Random(f"entropy {seed}")
        # Keyed by id, and holding the owner so that the id stays its own.
        self._owners: dict[int, tuple[object, Socket]] = {}
        self._computers: dict[int, Computer] = {}

    @property
    def now(self) -> float:
        """The time in seconds. It starts at 0."""
        return self._switch.now

    def advance(self, seconds: float) -> None:
        """Moves the clock on by `seconds`. It calls no `update()`, but lets closed sessions send their last packets."""
        if not 0 <= as_number(seconds) < math.inf:
            raise ArgumentError(f"advance() takes seconds, 0 or more, not {seconds!r}")
        self._switch.now += seconds
        for socket, work in list(self._switch.lingering.items()):
            if socket in self._switch.lingering and not work():
                self._switch.lingering.pop(socket, None)

    def link(self, session: object, **conditions: float | None) -> None:
        """Overrides `conditions`, such as `loss=0.1`, for all traffic to and from `session`.

        They are those that `Network` takes. Those not named stay as they are.
        """
        checked = check_conditions(conditions)
        for socket in self._sockets_of([session]):
            socket.overrides.update(checked)
            self._switch.forget_paths(socket)

    def slow(self, session: object, *, step: float = 0.0, frame: float = 0.0) -> None:
        """Puts `session` on a slow computer, or with no more arguments on a fast one again.

        Each call of the game's step takes `step` seconds there, and each frame at least `frame` seconds.
        Until that time has passed on this network's clock, its `update()` does nothing.
        """
        costs = check_seconds("step", step), check_seconds("frame", frame)
        self._sockets_of([session])
        computer = self._computers.setdefault(id(session), Computer())
        computer.step_seconds, computer.frame_seconds = costs

    def hold(
        self,
        session: object,
        seconds: float,
        *,
        every: float | None = None,
        direction: Literal["both", "up", "down"] = "both",
    ) -> None:
        """Holds back the datagrams of `session` for the next `seconds`, then lets them all go, as Wi-Fi does.

        A hold begins again `every` so many seconds, until `hold(session, 0)`. A `direction` of "up" holds
        only what the session sends, and "down" only what it receives.
        """
        seconds = check_seconds("seconds", seconds)
        every_seconds = math.inf if every is None else as_number(every)
        if not every_seconds > seconds:
            raise ArgumentError(f"every= must be None or more than the hold's {seconds:g} s, not {every!r}")
        if direction not in tuple(_DIRECTIONS):
            raise ArgumentError(f'direction= must be "both", "up" or "down", not {direction!r}')
        for socket in self._sockets_of([session]):
            socket.access.holds |= dict.fromkeys(
                _DIRECTIONS[direction], Hold(self.now, seconds, every_seconds)
            )

    def spike(self, session: object, seconds: float, *, latency: float) -> None:
        """For the next `seconds`, what is sent to or by `session` takes `latency` seconds longer."""
        spike = check_seconds("latency", latency), self.now + check_seconds("seconds", seconds)
        for socket in self._sockets_of([session]):
            socket.access.spike_seconds, socket.access.spike_until = spike

    def uplink(self, session: object, bandwidth: float | None, *, queue: float = 1.0) -> None:
        """Makes all that `session` sends wait in one queue, as in a home router. What it receives does not.

        `bandwidth` is in bytes a second, IP and UDP headers included, and None lifts the cap. A datagram that
        would wait for more than `queue` seconds is lost.
        """
        cap = check_conditions({"bandwidth": bandwidth})["bandwidth"], check_seconds("queue", queue)
        for socket in self._sockets_of([session]):
            socket.access.uplink_bytes_per_second, socket.access.queue_seconds = cap

    def isolate(self, session: object) -> None:
        """Loses all that is sent to or by `session` from now until `heal()`."""
        self.partition([session])

    def partition(self, *groups: Iterable[object]) -> None:
        """Until `heal()`, the sessions in each of the lists `groups` reach only each other."""
        if not all(isinstance(group, Iterable) for group in groups):
            raise ArgumentError("partition() takes lists of sessions, as in partition([a, b], [c])")
        self._switch.cuts += [set(self._sockets_of(group)) for group in groups]

    def heal(self) -> None:
        """Ends isolation and partitions. Conditions stay."""
        self._switch.cuts.clear()

    def rebind(self, session: object, *, same_ip: bool = False) -> None:
        """Gives `session` a new address without telling it, as a NAT may. The old one is dead.

        With `same_ip`, only its port changes.
        """
        for socket in self._sockets_of([session]):
            self._switch.move(socket, same_ip)

    def drifting(self, rate: float) -> Medium:
        """This network as seen by a machine whose clock runs at `rate`. Pass the result as `network=`."""
        if not 0 < as_number(rate) < math.inf:
            raise ArgumentError(f"drifting() takes a rate above 0, such as 1.001, not {rate!r}")
        return _Drifting(self, rate)

    def tap(self, observer: Tap | None) -> None:
        """Calls `observer` with the data, source and destination of each datagram sent. None stops that.

        The datagram is lost if it returns False.
        """
        if observer is not None and not callable(observer):
            raise ArgumentError(f"tap() takes a function or None, not {observer!r}")
        self._switch.tap = observer

    def inject(self, data: bytes, source: Address, destination: Address) -> None:
        """Delivers `data` from the address `source` to the address `destination` at once.

        It bypasses the tap, the conditions and any partition.
        """
        if receiver := self._switch.sockets.get(destination):
            receiver.deliver(self.now, bytes(data), source)

    # The rest is the Medium that sessions use.

    def stopwatch(self) -> float:
        """Work takes no time here unless it calls `advance` or is `slow`, so a busy computer changes nothing."""
        working = self._switch.working
        return self.now + working.ahead_seconds if working else self.now

    def run_update(self, owner: object, update: Callable[[], None]) -> None:
        """Calls `update` on the computer of the session `owner`, unless that is still busy."""
        computer = self._computers.get(id(owner))
        if computer and not computer.begin_update(self.now):
            return
        # A test's step may update other sessions, which must not be charged to this one.
        outer, self._switch.working = self._switch.working, computer
        token = before_step.set(computer.charge_step if computer else None)
        try:
            update()
        finally:
            before_step.reset(token)
            self._switch.working = outer
            if computer:
                computer.end_update(self.now)

    def entropy(self, count: int, /) -> bytes:
        """`count` random bytes, which follow from the seed."""
        return self._entropy.randbytes(count)

    def open(self, bind: str | None, port: int) -> Socket:
        """A socket at the IP address `bind`, or on a new machine for None. A `port` of 0 picks a free one."""
        bind, port = check_bind(bind), whole_number("port", port, 0, MAX_PORT)
        ip = parse_ip(bind or "")
        if bind and not ip and not is_loopback(bind):
            raise Error(f"cannot bind {bind!r}: a virtual network has no names. Give an IP address or None.")
        socket = self._switch.attach(None if not ip or ip.is_loopback or ip.is_unspecified else str(ip), port)
        self.claim(socket, socket)
        return socket

    def open_broadcast(self, port: int) -> Socket:
        """A socket on a new machine that receives the broadcasts to `port`."""
        return self.open(None, port)

    def resolve(self, host: str, port: int) -> list[Address]:
        """The addresses of `host` with `port`. Loopback is the newest socket on that port, and a name has none."""
        ip = parse_ip(host)
        if is_loopback(host) or (ip and ip.is_unspecified):
            newest = self._switch.on_port(port)[-1:]
            return [newest[0].address if newest else ("127.0.0.1", port)]
        return [(str(ip), port)] if ip else []

    def is_own_network(self, host: str) -> bool:
        """Whether `host` is not a global address. There are no subnets here, so a global one is the internet."""
        return is_internal(host)

    def claim(self, owner: object, socket: Socket) -> None:
        """Notes that `socket` is that of the session `owner`, so that `link` and the others can find it."""
        self._owners[id(owner)] = owner, socket

    def wait(self, socket: Socket, seconds: float) -> None:
        """Returns at once, whatever `socket` and `seconds` are, since only `advance` moves this clock."""

    async def wait_async(self, socket: Socket, seconds: float) -> None:
        """As `wait` with `socket` and `seconds`, but it lets other tasks run."""
        import asyncio

        await asyncio.sleep(0)

    def linger(self, socket: Socket, work: Callable[[], bool]) -> None:
        """Calls `work` now and in each `advance`, until it returns False or the address of `socket` is needed."""
        if work():
            self._switch.lingering[socket] = work

    def _sockets_of(self, sessions: Iterable[object]) -> list["_VirtualSocket"]:
        sockets = []
        for session in sessions:
            if id(session) not in self._owners:
                raise ArgumentError(f"{session!r} is not on this network. Pass a session made with network=.")
            sockets.append(self._owners[id(session)][1])
        return [socket for socket in sockets if isinstance(socket, _VirtualSocket)]


class _Drifting:
    def __init__(self, network: Network, rate: float) -> None:
        self._network = network
        self._rate = rate
        self.stopwatch = network.stopwatch
        self.run_update = network.run_update
        self.entropy = network.entropy
        self.open = network.open
        self.open_broadcast = network.open_broadcast
        self.resolve = network.resolve
        self.claim = network.claim
        self.wait, self.wait_async, self.linger = network.wait, network.wait_async, network.linger
        self.is_own_network = network.is_own_network

    @property
    def now(self) -> float:
        return self._network.now * self._rate


class _Switch:
    """Knows which socket has which address, and carries datagrams between them."""

    def __init__(self, conditions: Conditions, rng: random.Random) -> None:
        self.now = 0.0
        self.working: Computer | None = None  # The slow computer whose update is running.
        self.tap: Tap | None = None
        self.cuts: list[set[_VirtualSocket]] = []
        self.sockets: dict[Address, _VirtualSocket] = {}
        self.lingering: dict[Socket, Callable[[], bool]] = {}
        self._conditions = conditions
        self._rng = rng
        self._paths: dict[tuple[_VirtualSocket, _VirtualSocket], Path] = {}
        self._machines = itertools.count()
        self._ports = itertools.cycle(range(_FIRST_FREE_PORT, 65536))

    def attach(self, host: str | None, port: int) -> "_VirtualSocket":
        # On a real network, `close()` would not have returned before the port was free.
        for closed in [each for each in self.lingering if (host, port) in each.addresses]:
            del self.lingering[closed]
            closed.close()
        address = self._free_address(host, port)
        self.sockets[address] = _VirtualSocket(self, address)
        return self.sockets[address]

    def detach(self, socket: "_VirtualSocket") -> None:
        del self.sockets[socket.address]
        self.forget_paths(socket)

    def move(self, socket: "_VirtualSocket", same_ip: bool) -> None:
        if not socket.closed:
            old, socket.address = (
                socket.address,
                self._free_address(socket.address[0] if same_ip else None, 0),
            )
            self.sockets[socket.address] = self.sockets.pop(old)

    def on_port(self, port: int) -> list["_VirtualSocket"]:
        return [socket for address, socket in self.sockets.items() if address[1] == port]

    def forget_paths(self, socket: "_VirtualSocket") -> None:
        self._paths = {ends: path for ends, path in self._paths.items() if socket not in ends}

    def carry(self, data: bytes, sender: "_VirtualSocket", to: Address) -> None:
        if self.tap and self.tap(data, sender.address, to) is False:
            return
        sent_at = self.now + max(0.0, self.working.ahead_seconds) if self.working else self.now
        departure = sender.access.departure(len(data), sent_at)
        if departure is None:
            return
        receiver = self.sockets.get(to)
        if receiver is None and to[0] == "127.0.0.1" and (hosts := self.on_port(to[1])):
            # Dialled before the host was there. Its answers must come from the address that was dialled.
            receiver = hosts[-1]
            sender.aliases[receiver.address] = to
        if receiver is None or (self.cuts and any((sender in cut) != (receiver in cut) for cut in self.cuts)):
            return
        path = self._paths.get((sender, receiver)) or self._new_path(sender, receiver)
        extra_latency = max(sender.access.extra_latency(sent_at), receiver.access.extra_latency(sent_at))
        for arrival, copy in path.carry(data, departure):
            receiver.deliver(arrival + extra_latency, copy, sender.address)

    def _new_path(self, sender: "_VirtualSocket", receiver: "_VirtualSocket") -> Path:
        conditions = self._conditions.overridden(sender.overrides, receiver.overrides)
        capped_by_receiver = receiver.overrides.get("bandwidth") == conditions.bandwidth
        bottleneck = receiver.downlink if capped_by_receiver else sender.uplink
        path = self._paths[sender, receiver] = Path(conditions, bottleneck, self._rng)
        return path

    def _free_address(self, host: str | None, port: int) -> Address:
        if host and (host, port) in self.sockets:
            raise Error(f"UDP port {port} is already in use on {host}. Choose another; 0 picks a free one.")
        while True:
            address = host or str(_FIRST_MACHINE + next(self._machines)), port or next(self._ports)
            if address not in self.sockets:
                return address


class _VirtualSocket:
    system_sockets = ()

    def __init__(self, switch: _Switch, address: Address) -> None:
        self.address = address
        self.closed = False
        self.overrides: dict[str, float] = {}
        self.aliases: dict[Address, Address] = {}
        self.uplink, self.downlink = Bottleneck(), Bottleneck()
        self.access = AccessLink()
        self._switch = switch
        self._waiting: list[tuple[float, int, bytes, Address]] = []
        self._order = itertools.count()

    @property
    def addresses(self) -> tuple[Address, ...]:
        return (self.address,)

    def send(self, data: bytes, to: Address) -> None:
        if not self.closed:
            self._switch.carry(bytes(data), self, to)

    def send_near(self, data: bytes, to: Address, hops: int) -> None:
        """There are no routers here, so it goes all the way."""
        self.send(data, to)

    def broadcast(self, data: bytes, port: int) -> None:
        for socket in self._switch.on_port(port):
            self.send(data, socket.address)

    def deliver(self, arrival: float, data: bytes, source: Address) -> None:
        if len(self._waiting) < MAX_WAITING_DATAGRAMS:
            heapq.heappush(
                self._waiting, (arrival, next(self._order), data, self.aliases.get(source, source))
            )

    def receive(self) -> list[tuple[bytes, Address]]:
        if self.access.holds_arrivals(self._switch.now):
            return []
        waiting, now = self._waiting, self._switch.now + CLOCK_SLACK_SECONDS
        arrived: list[tuple[bytes, Address]] = []
        while waiting and waiting[0][0] <= now and len(arrived) < MAX_DATAGRAMS_PER_READ:
            arrived.append(heapq.heappop(waiting)[2:])
        return arrived

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._waiting.clear()
            self._switch.detach(self)
