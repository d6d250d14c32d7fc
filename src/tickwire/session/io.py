"""A medium, a socket and an endpoint, joined. All three modes do their I/O through it."""

from collections.abc import Callable, Iterable

from tickwire.base.errors import ArgumentError
from tickwire.lobby import Invite, Listing, MatchKeys, Target, looks_like_code
from tickwire.lobby.beacon import DISCOVERY_PORT, Advertiser
from tickwire.net import Medium, NoSocket, RealMedium, Socket, is_loopback, parse_address
from tickwire.relay.tunnel import Tunnel, member_address, new_room, parse_relays, resolve_relays
from tickwire.transport import Address, Endpoint, KeyPair, fingerprint

DEFAULT_PORT = 7777


class SessionIO:
    """`network` is a user's `network=` argument, and `owner` the session that a virtual network knows it by."""

    def __init__(self, owner: object, medium: Medium, socket: Socket, tunnel: Tunnel | None = None) -> None:
        medium.claim(owner, socket)
        self.medium = medium
        self.endpoint = Endpoint(medium.entropy, medium.now)
        self._socket = tunnel or socket
        self._tunnel = tunnel
        self._advertiser: Advertiser | None = None
        self._closed = False

    @classmethod
    def listening(
        cls,
        owner: object,
        network: Medium | None,
        *,
        bind: str | None,
        port: int,
        relay: str | Iterable[str] | None = None,
        advertise: Callable[[], Listing] | None = None,
    ) -> "SessionIO":
        medium = medium_of(network)
        room = None if relay is None else new_room(parse_relays(relay), medium)
        socket = medium.open(bind, port)
        tunnel = Tunnel(socket, medium, room, resolve_relays(room, medium)) if room else None
        io = cls(owner, medium, socket, tunnel)
        if advertise:
            io._advertiser = Advertiser(medium.entropy(8), advertise)
        return io

    @classmethod
    def dialling(cls, owner: object, network: Medium | None, address: object) -> tuple["SessionIO", Target]:
        medium = medium_of(network)
        if isinstance(address, str) and looks_like_code(address):
            invite = Invite.parse(address)
            if invite.relay_room and invite.relay_room.host:
                relays = resolve_relays(invite.relay_room, medium)
                socket = _open_towards(medium, relays)
                io = cls(owner, medium, socket, Tunnel(socket, medium, invite.relay_room, relays))
                return io, Target((member_address(invite.relay_room.host),), invite.fingerprint, invite.token)
            target = Target(_resolve(medium, invite.addresses), invite.fingerprint, invite.token)
        else:
            host, port = parse_address(address, DEFAULT_PORT)
            target = Target(_resolve(medium, [(host, port)]), unknown_name=host)
        return cls(owner, medium, _open_towards(medium, target.addresses)), target

    @classmethod
    def offline(cls, owner: object, network: Medium | None) -> "SessionIO":
        return cls(owner, medium_of(network), NoSocket())

    @property
    def address(self) -> Address | None:
        return next(iter(self._socket.addresses), None)

    @property
    def failure(self) -> str | None:
        """Why nobody can be reached through the relay, once that is certain."""
        return self._tunnel.failure if self._tunnel else None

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

    def take_over(self) -> None:
        """On a relay, makes this the member to which the match's older invites lead."""
        if self._tunnel:
            self._tunnel.member.hosting = True

    def invite(self, keys: MatchKeys, host: Address | None = None) -> str:
        """To this wire, or to the host at that address."""
        host_key = fingerprint(KeyPair(keys.host_secret).public)
        if self._tunnel and (room := self._tunnel.room_with(host)):
            return Invite(host_key, keys.token, relay_room=room).text()
        addresses = (host,) if host else self._socket.addresses
        # On the guest's machine, loopback is somebody else.
        outward = tuple(address for address in addresses if not is_loopback(address[0]))
        return Invite(host_key, keys.token, outward or addresses).text()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            if self._advertiser:
                self._socket.broadcast(self._advertiser.farewell(), DISCOVERY_PORT)
                self._advertiser = None
            self.endpoint.close()
            self.write()
            self._socket.close()


def medium_of(network: Medium | None) -> Medium:
    if network is None:
        return RealMedium()
    if isinstance(network, type) or not hasattr(network, "claim"):
        raise ArgumentError(f"network= takes a tw.testing.Network() or None, not {network!r}")
    return network


def _resolve(medium: Medium, places: Iterable[Address]) -> tuple[Address, ...]:
    return tuple(dict.fromkeys(address for place in places for address in medium.resolve(*place)))


def _open_towards(medium: Medium, destinations: Iterable[Address]) -> Socket:
    """A match on this machine stays off the network, which also spares its players a firewall prompt."""
    local = all(is_loopback(host) for host, _ in destinations)
    return medium.open("localhost" if local else None, 0)
