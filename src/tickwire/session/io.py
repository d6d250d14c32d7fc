"""A medium, a socket and an endpoint, joined. All three modes do their I/O through it."""

from collections.abc import Callable, Iterable
from functools import partial

from tickwire.lobby import Invite, Listing, MatchKeys, Target, looks_like_code
from tickwire.lobby.beacon import DISCOVERY_PORT, Advertiser
from tickwire.net import Medium, NoSocket, Socket, is_loopback, parse_address
from tickwire.net.udp import UdpSocket
from tickwire.relay.member import SUCCESSOR_IDS
from tickwire.relay.tunnel import Tunnel, member_address, new_room, parse_relays, resolve_relays
from tickwire.transport import Address, Endpoint, fingerprint

DEFAULT_PORT = 7777

# A relay and the local network are told this often that the match is still there.
_UPKEEP_SECONDS = 0.25


class SessionIO:
    """`claim(session)` tells a virtual network whose socket this is."""

    def __init__(self, medium: Medium, socket: Socket, tunnel: Tunnel | None = None) -> None:
        self.claim = partial(medium.claim, socket=socket)
        self.medium = medium
        self.endpoint = Endpoint(medium.entropy, medium.now, medium.stopwatch)
        self._socket = tunnel or socket
        self._udp = socket if isinstance(socket, UdpSocket) else None
        self._tunnel = tunnel
        self._advertiser: Advertiser | None = None
        self._closed = False

    @classmethod
    def listening(
        cls,
        medium: Medium,
        *,
        bind: str | None,
        port: int,
        relay: str | Iterable[str] | None = None,
        match_id: bytes,
    ) -> "SessionIO":
        room = None if relay is None else new_room(parse_relays(relay), match_id)
        socket = medium.open(bind, port)
        tunnel = Tunnel(socket, medium, room, resolve_relays(room, medium)) if room else None
        return cls(medium, socket, tunnel)

    @classmethod
    def dialling(cls, medium: Medium, address: object) -> tuple["SessionIO", Target]:
        if isinstance(address, str) and looks_like_code(address):
            invite = Invite.parse(address)
            if invite.relay_room and invite.relay_room.host:
                relays = resolve_relays(invite.relay_room, medium)
                socket = _open_towards(medium, relays)
                io = cls(medium, socket, Tunnel(socket, medium, invite.relay_room, relays))
                members = tuple(map(member_address, (invite.relay_room.host, *SUCCESSOR_IDS)))
                return io, Target(members, invite.fingerprint, invite.token)
            target = Target(_resolve(medium, invite.addresses), invite.fingerprint, invite.token)
        else:
            host, port = parse_address(address, DEFAULT_PORT)
            target = Target(_resolve(medium, [(host, port)]), unknown_name=host)
        return cls(medium, _open_towards(medium, target.addresses)), target

    @property
    def address(self) -> Address | None:
        return next(iter(self._socket.addresses), None)

    @property
    def failure(self) -> str | None:
        """Why nobody can be reached through the relay, once that is certain."""
        return self._tunnel.failure if self._tunnel else None

    @property
    def send_failure(self) -> str | None:
        """Why nobody answers, if the cause is on this machine."""
        return self._udp.send_failure if self._udp else None

    def read(self) -> float:
        """Feeds the endpoint what has arrived, and returns the time."""
        now = self.medium.now
        self.endpoint.advance(now)
        for datagram, source in self._socket.receive():
            self.endpoint.receive(datagram, source)
        if self._tunnel and (drops := self._tunnel.member.drops):
            self.endpoint.drops.update(drops)
            drops.clear()
        return now

    def write(self) -> None:
        for datagram, destination in self.endpoint.transmit():
            self._socket.send(datagram, destination)
        if self._advertiser and (beacon := self._advertiser.beacon(self.medium.now)):
            self._socket.broadcast(beacon, DISCOVERY_PORT)

    def set_hosting(self, hosting: bool, listing: Callable[[], Listing] | None = None) -> None:
        """The host is the relay's member to which older invites lead, and advertises the `listing` if there is one."""
        if self._tunnel:
            self._tunnel.member.hosting = hosting
        if hosting and listing:
            self._advertiser = self._advertiser or Advertiser(self.medium.entropy(8), listing)
        elif self._advertiser:
            self._socket.broadcast(self._advertiser.closing_beacon(), DISCOVERY_PORT)
            self._advertiser = None

    def wait(self, until: float) -> None:
        if not self._closed:
            self.medium.wait(self._socket, self._seconds_until(until))

    async def wait_async(self, until: float) -> None:
        # Even when closed, it lets other tasks run.
        await self.medium.wait_async(NoSocket() if self._closed else self._socket, self._seconds_until(until))

    def linger(self, work: Callable[[], bool]) -> None:
        """Keeps the socket open for as long as `work` returns True, and then closes it."""

        def turn() -> bool:
            self.read()
            stays = work()
            self.write() if stays else self.close()
            return stays

        self.set_hosting(False)
        try:
            self.medium.linger(self._socket, turn)
        except BaseException:
            self.close()
            raise

    def invite(self, keys: MatchKeys, host: Address | None = None) -> str:
        """To this socket, or to the host at that address."""
        host_key = fingerprint(keys.host_key.public)
        if self._tunnel and (room := self._tunnel.room_with(host)):
            return Invite(host_key, keys.token, relay_room=room).text()
        addresses = (host,) if host else self._socket.addresses
        # On the guest's machine, loopback is somebody else.
        outward = tuple(address for address in addresses if not is_loopback(address[0]))
        return Invite(host_key, keys.token, outward or addresses).text()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.set_hosting(False)
            self.endpoint.close()
            self.write()
            self._socket.close()

    def _seconds_until(self, until: float) -> float:
        seconds = max(0.0, min(until, self.endpoint.due_at) - self.medium.now)
        return min(seconds, _UPKEEP_SECONDS) if self._tunnel or self._advertiser else seconds


def _resolve(medium: Medium, places: Iterable[Address]) -> tuple[Address, ...]:
    return tuple(dict.fromkeys(address for place in places for address in medium.resolve(*place)))


def _open_towards(medium: Medium, destinations: Iterable[Address]) -> Socket:
    """A match on this machine stays off the network, which also spares its players a firewall prompt."""
    local = all(is_loopback(host) for host, _ in destinations)
    return medium.open("localhost" if local else None, 0)
