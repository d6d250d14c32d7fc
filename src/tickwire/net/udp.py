"""The real network: UDP sockets, the monotonic clock and the system's entropy."""

import errno
import ipaddress
import math
import os
import select
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, lru_cache

from tickwire.base.arguments import whole_number
from tickwire.base.errors import Error
from tickwire.net.addresses import MAX_HOST_CHARS, MAX_PORT, check_bind, is_internal, parse_ip
from tickwire.net.interfaces import own_interfaces
from tickwire.net.medium import MAX_DATAGRAMS_PER_READ, Socket
from tickwire.transport import Address

# Holds seconds of traffic while a game's loop is frozen. Some systems refuse a size, where Linux caps it.
_BUFFER_SIZES_BYTES = (4 << 20, 1 << 20, 256 << 10)
# More than any datagram of ours, so that a longer one is seen to be too long.
READ_BYTES = 2048
# The port that the system picks for IPv4 may be taken for IPv6.
_PORT_ATTEMPTS = 8
# As many as a full relay sends to.
_REMEMBERED_HOSTS = 16384
# A laptop changes networks, yet strangers must not make it list its adapters for every datagram.
_SUBNETS_KEPT_SECONDS = 5.0

_POLL_SECONDS = 0.004

_HOP_LIMITS = {
    socket.AF_INET: (socket.IPPROTO_IP, socket.IP_TTL),
    socket.AF_INET6: (socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS),
}
_WILDCARDS = ("0.0.0.0", "::")
_LOOPBACKS = ("127.0.0.1", "::1")
_BUSY = (errno.EADDRINUSE, 10048)
# Windows says "access denied" of a port that another program holds for itself, or that the system has reserved.
_WSAEACCES = 10013
_LAST_PRIVILEGED_PORT = 1023


class UdpSocket:
    """One port on IPv4, IPv6 or both. Each family has its own system socket, so either works alone."""

    def __init__(self, sockets: Sequence[socket.socket]) -> None:
        self.system_sockets = tuple(sockets)
        self._by_family = {each.family: each for each in sockets}
        self._bound: list[Address] = [each.getsockname()[:2] for each in sockets]
        self._has_sent = False
        self._refusal: tuple[OSError, str] | None = None

    @property
    def send_failure(self) -> str | None:
        """Why nothing has left this machine, if the system has refused every send."""
        if self._has_sent or self._refusal is None:
            return None
        error, host = self._refusal
        cure = "Check its network connection, and that its own firewall lets this program out."
        if error.errno == errno.EHOSTUNREACH:
            cure += (
                " On macOS, switch on this program, or the terminal or editor that runs it, in System Settings > "
                "Privacy & Security > Local Network."
            )
        return f"This computer could not send anything to {host}: {error.strerror}. {cure}"

    @cached_property
    def addresses(self) -> tuple[Address, ...]:
        port = self._bound[0][1]
        versions = [4 if host == "0.0.0.0" else 6 for host, _ in self._bound if host in _WILDCARDS]
        if not versions:
            return tuple(self._bound)
        hosts = [str(each.ip) for each in own_interfaces() if each.version in versions]
        return tuple((host, port) for host in dict.fromkeys(hosts or [_LOOPBACKS[4 not in versions]]))

    def send(self, data: bytes, to: Address) -> None:
        try:
            self._by_family[_numeric_family(to[0])].sendto(data, to)
            self._has_sent = True
        except OSError as error:
            self._refusal = error, to[0]
        except (KeyError, OverflowError):
            return

    def send_near(self, data: bytes, to: Address, hops: int) -> None:
        family = _numeric_family(to[0])
        option = _HOP_LIMITS.get(family)
        if option and (sender := self._by_family.get(family)):
            with suppress(OSError):
                usual = sender.getsockopt(*option)
                sender.setsockopt(*option, hops)
                self.send(data, to)
                sender.setsockopt(*option, usual)

    def broadcast(self, data: bytes, port: int) -> None:
        for host in self._broadcast_hosts:
            with suppress(OSError):
                sender = self._by_family[socket.AF_INET]
                # Allowed only for this call, so that no invite can make the game's traffic a broadcast.
                sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                self.send(data, (host, port))
                sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 0)

    @cached_property
    def _broadcast_hosts(self) -> list[str]:
        mine = {host for host, _ in self.addresses}
        networks = [each.network for each in own_interfaces() if each.version == 4 and str(each.ip) in mine]
        return list(dict.fromkeys(str(network.broadcast_address) for network in networks))

    def receive(self) -> list[tuple[bytes, Address]]:
        arrived = []
        for each in self._by_family.values():
            for _ in range(MAX_DATAGRAMS_PER_READ // len(self._by_family)):
                try:
                    data, source = each.recvfrom(READ_BYTES)
                except BlockingIOError:
                    break
                except OSError:
                    # Windows reports here that an earlier send bounced. More may wait behind the error.
                    continue
                arrived.append((data, source if len(source) == 2 else _ipv6_address(source)))
        return arrived

    def close(self) -> None:
        for each in self._by_family.values():
            with suppress(OSError):
                each.close()
        self._by_family = {}
        self._broadcast_hosts = []


class RealMedium:
    _subnets: Sequence[ipaddress.IPv4Network | ipaddress.IPv6Network] = ()
    _subnets_expire_at = -math.inf

    @property
    def now(self) -> float:
        # Also monotonic. Before Python 3.13, time.monotonic() moves in steps of 16 ms on Windows.
        return time.perf_counter()

    def stopwatch(self) -> float:
        return self.now

    def run_update(self, owner: object, update: Callable[[], None]) -> None:
        update()

    def entropy(self, count: int, /) -> bytes:
        return os.urandom(count)

    def open(self, bind: str | None, port: int) -> UdpSocket:
        bind, port = check_bind(bind), whole_number("port", port, 0, MAX_PORT)
        hosts = self._hosts_to_bind(bind)
        attempts_left = 1 if port else _PORT_ATTEMPTS
        while True:
            try:
                return UdpSocket(_bind_all(hosts, port))
            except OSError as error:
                attempts_left -= 1
                if not attempts_left:
                    raise _explain(error, bind, port) from error

    def open_broadcast(self, port: int) -> UdpSocket:
        try:
            return UdpSocket([_bind("0.0.0.0", port, shared=True)])
        except OSError as error:
            raise Error(
                f"cannot listen for matches on UDP port {port}: {error.strerror}. "
                "Close the program that holds it, or join by address."
            ) from error

    def resolve(self, host: str, port: int) -> list[Address]:
        if ip := parse_ip(host):
            if ip.is_unspecified:
                return [(_LOOPBACKS[ip.version == 6], port)]
            if "%" not in host:
                return [(str(ip), port)]
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError):
            return []
        addresses = (_ipv6_address(at) if len(at) == 4 else (str(at[0]), port) for *_, at in found)
        return list(dict.fromkeys(addresses))

    def is_own_network(self, host: str) -> bool:
        if is_internal(host):
            return True
        if self.now >= self._subnets_expire_at:
            self._subnets = [each.network for each in own_interfaces() if each.network.prefixlen]
            self._subnets_expire_at = self.now + _SUBNETS_KEPT_SECONDS
        ip = parse_ip(host)
        return ip is not None and any(ip in subnet for subnet in self._subnets)

    def claim(self, owner: object, socket: Socket) -> None:
        pass

    def wait(self, socket: Socket, seconds: float) -> None:
        if socket.system_sockets:
            select.select(socket.system_sockets, (), (), seconds)
        else:  # Windows cannot select on nothing.
            time.sleep(seconds)

    async def wait_async(self, socket: Socket, seconds: float) -> None:
        import asyncio

        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        with ExitStack() as readers:
            try:
                for each in socket.system_sockets:
                    loop.add_reader(each.fileno(), readable.set)
                    readers.callback(loop.remove_reader, each.fileno())
            except NotImplementedError:  # Windows' default loop watches no sockets but its own.
                seconds = min(seconds, _POLL_SECONDS)
            timer = loop.call_later(seconds, readable.set)
            readers.callback(timer.cancel)
            await readable.wait()

    def linger(self, socket: Socket, work: Callable[[], bool]) -> None:
        while work():
            self.wait(socket, _POLL_SECONDS)

    def _hosts_to_bind(self, bind: str | None) -> Sequence[str]:
        """At most one of each family, IPv4 first."""
        if bind in (None, "::"):
            return _WILDCARDS
        if bind == "localhost":
            return _LOOPBACKS
        if ip := parse_ip(bind):
            return [str(ip)]
        by_family = {_family(host): host for host, _ in reversed(self.resolve(bind, 0))}
        if not by_family:
            raise Error(f"cannot bind {bind!r}: the name is unknown. Give an address of this machine.")
        return [by_family[family] for family in sorted(by_family)]


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


@lru_cache(maxsize=_REMEMBERED_HOSTS)
def _numeric_family(host: str) -> socket.AddressFamily:
    """AF_UNSPEC for a name. Addresses also come from peers, and a look-up would hold up the game."""
    return _family(host) if len(host) <= MAX_HOST_CHARS and parse_ip(host) else socket.AF_UNSPEC


def _ipv6_address(raw: tuple[str, int, int, int]) -> Address:
    host, port, _, scope = raw
    return (f"{host.partition('%')[0]}%{scope}" if scope else host), port


def _bind_all(hosts: Sequence[str], port: int) -> list[socket.socket]:
    """A family that the machine lacks is left out. A busy port is an error in either."""
    bound: list[socket.socket] = []
    errors: list[OSError] = []
    for host in hosts:
        try:
            bound.append(_bind(host, bound[0].getsockname()[1] if bound else port))
        except OSError as error:
            errors.append(error)
    busy = [error for error in errors if error.errno in _BUSY or _is_held_on_windows(error)]
    if busy or not bound:
        for each in bound:
            each.close()
        raise (busy or errors)[0]
    return bound


def _bind(host: str, port: int, *, shared: bool = False) -> socket.socket:
    made = socket.socket(_family(host), socket.SOCK_DGRAM)
    try:
        made.setblocking(False)
        if made.family == socket.AF_INET6:
            made.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        # Each exists only on some systems. Without the last, Windows lets a second host take a busy port.
        for name in ("SO_REUSEADDR", "SO_REUSEPORT") if shared else ("SO_EXCLUSIVEADDRUSE",):
            with suppress(AttributeError, OSError):
                made.setsockopt(socket.SOL_SOCKET, getattr(socket, name), 1)
        for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
            for size in _BUFFER_SIZES_BYTES:
                with suppress(OSError):
                    made.setsockopt(socket.SOL_SOCKET, option, size)
                    break
        made.bind((host, port))
    except OSError:
        made.close()
        raise
    return made


def _is_held_on_windows(error: OSError) -> bool:
    return _WSAEACCES in (error.errno, getattr(error, "winerror", None))


def _explain(error: OSError, bind: str | None, port: int) -> Error:
    if error.errno in _BUSY:
        return Error(
            f"UDP port {port} is already in use. Close the program that holds it (an earlier run of this one?), "
            "or choose another port; 0 picks a free one."
        )
    is_denied = isinstance(error, PermissionError)
    if _is_held_on_windows(error) or (is_denied and port > _LAST_PRIVILEGED_PORT):
        return Error(
            f"UDP port {port} is already in use, or the system has reserved it. Close the program that holds it, "
            "or choose another port; 0 picks a free one."
        )
    if is_denied and port:
        return Error(
            f"this program may not use UDP port {port}. Choose a port above {_LAST_PRIVILEGED_PORT}."
        )
    if is_denied:
        return Error("this program may not use the network. Check this computer's firewall or sandbox.")
    return Error(
        f"cannot listen on {bind or 'this machine'}, UDP port {port}: {error.strerror or error}. "
        "bind must be an address of this machine, not of its router; leave it out to listen on all of them."
    )
