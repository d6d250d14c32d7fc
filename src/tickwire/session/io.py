"""A medium, a socket and an endpoint, joined. All three modes do their I/O through it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from tickwire.base.errors import EndReason
from tickwire.lobby import Invite, Keyring, Listing, MatchKeys, PendingTarget, Target
from tickwire.lobby.beacon import DISCOVERY_PORT, Advertiser
from tickwire.lobby.messages import CODE_NOTE
from tickwire.lobby.short_codes import is_code
from tickwire.net import Medium, NoSocket, Socket, is_loopback
from tickwire.net.udp import UdpSocket
from tickwire.relay.inquiry import CodeSearch, GivenRelay, Search
from tickwire.relay.member import SUCCESSOR_IDS, RoomMember
from tickwire.relay.packets import Challenge
from tickwire.relay.tunnel import (
    Tunnel,
    look_up_relays,
    member_address,
    new_room,
    parse_relays,
    resolve_relays,
)
from tickwire.session.destination import Code, read_destination, target_at
from tickwire.transport import Address, Connection, Endpoint, Entropy, fingerprint

DEFAULT_PORT = 7777

# A relay and the local network are told this often that the match is still there.
_UPKEEP_SECONDS = 0.25
_PUNCHING_SECONDS = 0.05


class _Publication(NamedTuple):
    keyring: Keyring
    listing: Callable[[], Listing] | None
    clients: Callable[[], Iterable[Connection]]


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
        self._search: Search | None = None
        self._publication: _Publication | None = None
        self._told_codes: dict[Connection, str | None] = {}
        self._heard_code: str | None = None
        self._closed = False

    @classmethod
    def listening(
        cls,
        medium: Medium,
        *,
        bind: str | None,
        port: int,
        relay: str | Sequence[str] | None = None,
        match_id: bytes,
        punch: bool = False,
    ) -> "SessionIO":
        room = None if relay is None else new_room(parse_relays(relay), match_id)
        socket = medium.open(bind, port)
        tunnel = Tunnel(socket, medium, room, resolve_relays(room, medium), punch=punch) if room else None
        return cls(medium, socket, tunnel)

    @classmethod
    def dialling(
        cls, medium: Medium, address: object, relay: str | Sequence[str] | None = None, *, punch: bool = False
    ) -> tuple["SessionIO", Target | PendingTarget]:
        """Only a code needs the `relay`. An invite names its own."""
        if relay is not None:
            parse_relays(relay)
        destination = read_destination(address, DEFAULT_PORT, has_relay=relay is not None)
        if isinstance(destination, Code):
            return cls.searching(
                medium, look_up_relays(relay, medium), partial(CodeSearch, destination.text), punch=punch
            )
        if isinstance(destination, Invite) and destination.relay_room:
            relays = resolve_relays(destination.relay_room, medium)
            io = cls(medium, open_towards(medium, relays))
            return io, io._enter(destination, relays, punch)
        target = target_at(destination, medium)
        return cls(medium, open_towards(medium, target.addresses)), target

    @classmethod
    def searching(
        cls,
        medium: Medium,
        given: list[GivenRelay],
        begin: Callable[[list[GivenRelay], Entropy, float], Search],
        *,
        punch: bool,
    ) -> tuple["SessionIO", PendingTarget]:
        """For a joiner who must first ask the relay where to go."""
        io = cls(medium, open_towards(medium, [each for relay in given for each in relay.addresses]))
        io._search = search = begin(given, medium.entropy, medium.now)
        return io, lambda: io._enter_found(search, given, punch)

    @property
    def member(self) -> RoomMember | None:
        return self._tunnel.member if self._tunnel else None

    @property
    def address(self) -> Address | None:
        return next(iter(self._socket.addresses), None)

    @property
    def failure(self) -> str | None:
        """Why nobody can be reached through the relay, once that is certain."""
        way = self._search or self._tunnel
        return way.failure if way else None

    @property
    def failure_reason(self) -> EndReason:
        return self._search.reason if self._search else EndReason.unreachable

    @property
    def code(self) -> str | None:
        keys = self._publication.keyring.keys if self._publication else None
        return self._tunnel.code(keys) if self._tunnel and keys else self._heard_code

    @property
    def send_failure(self) -> str | None:
        """Why nobody answers, if the cause is on this machine."""
        return self._udp.send_failure if self._udp else None

    def route(self, connections: Sequence[Connection]) -> Literal["direct", "relay"]:
        """That of the worst link. With none yet, it is the way by which one would begin."""
        tunnel, links = self._tunnel, [each for each in connections if each.established]
        is_relayed = (
            any(tunnel.is_relayed(each.address) for each in links)
            if tunnel and links
            else tunnel or self._search
        )
        return "relay" if is_relayed else "direct"

    def read(self) -> float:
        """Feeds the endpoint what has arrived, and returns the time."""
        now = self.medium.now
        self.endpoint.advance(now)
        if self._search:
            for datagram, relay in self._search.update(self._socket.receive(), now):
                self._socket.send(datagram, relay)
            return now
        for datagram, source in self._socket.receive():
            self.endpoint.receive(datagram, source)
        if self._tunnel and (drops := self._tunnel.member.drops):
            self.endpoint.drops.update(drops)
            drops.clear()
        return now

    def tend(self, connections: Sequence[Connection]) -> None:
        """Once an update, after the match has read them. `connections` are those of the peers that are in it."""
        if not self._tunnel:
            return
        self._tunnel.punch(connections)
        self._tunnel.report_gone(connections)
        for connection in connections:
            while connection.notes:
                self._read_note(connection.notes.popleft())
        if (publication := self._publication) and (keys := publication.keyring.keys):
            self._tunnel.publish(keys, publication.listing)
            self._tell_code(publication.clients())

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

    def publish(
        self,
        keyring: Keyring,
        listing: Callable[[], Listing] | None = None,
        clients: Callable[[], Iterable[Connection]] = tuple,
    ) -> None:
        """The `code` follows these keys. A host keeps it on the relay, with the `listing` if there is one.

        It also tells it to the `clients`, who hold no keys. The code lets them in again, so leave spectators out.
        """
        self._publication = _Publication(keyring, listing, clients)

    def wait(self, until: float) -> None:
        if not self._closed:
            self.medium.wait(self._socket, self._seconds_until(until))

    async def wait_async(self, until: float) -> None:
        # Even when closed, it lets other tasks run.
        await self.medium.wait_async(NoSocket() if self._closed else self._socket, self._seconds_until(until))

    def linger(self, work: Callable[[], bool]) -> None:
        """Keeps the socket open while `work` returns True, and then until the peers have heard of the close.

        One burst of loss can take every copy of a CLOSE, and with it a host's handover. Loopback has no such
        loss, and a peer there may be in this very thread.
        """

        def turn() -> bool:
            self.read()
            is_working = work()
            if not is_working:
                self.endpoint.close()
            self.write()
            if not is_working and all(is_loopback(each.address[0]) for each in self.endpoint.closing):
                self.close()
            return not self._closed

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

    def _enter(
        self,
        invite: Invite,
        relays: dict[Address, bytes],
        punch: bool,
        challenges: dict[Address, Challenge] | None = None,
    ) -> Target:
        room = invite.relay_room
        assert room is not None
        assert room.host is not None
        self._socket = self._tunnel = Tunnel(
            self._socket, self.medium, room, relays, punch=punch, challenges=challenges
        )
        return Target(
            tuple(map(member_address, (room.host, *SUCCESSOR_IDS))), invite.fingerprint, invite.token
        )

    def _enter_found(self, search: Search, given: list[GivenRelay], punch: bool) -> Target | None:
        """No name is looked up, since `update()` must not block. A relay names the others by their IP addresses."""
        if (invite := search.invite) is None:
            return None
        assert invite.relay_room is not None
        self._search = None
        relays, known = invite.relay_room.relays, {relay.place: relay.addresses for relay in given}
        grants = {each: grant for place, grant in relays for each in known.get(place, [place])}
        return self._enter(invite, grants, punch, search.challenges)

    def _read_note(self, note: bytes) -> None:
        if note.startswith(CODE_NOTE) and not self._publication:
            code = note.removeprefix(CODE_NOTE).decode(errors="replace")
            self._heard_code = code if is_code(code) else None

    def _tell_code(self, clients: Iterable[Connection]) -> None:
        code, told = self.code, self._told_codes
        self._told_codes = dict.fromkeys(clients, code)
        for client in self._told_codes:
            if told.get(client) != code:
                client.send_note(CODE_NOTE + (code or "").encode())

    def _seconds_until(self, until: float) -> float:
        seconds = max(0.0, min(until, self.endpoint.due_at) - self.medium.now)
        if self._tunnel and self._tunnel.puncher and self._tunnel.puncher.is_busy:
            return min(seconds, _PUNCHING_SECONDS)
        return min(seconds, _UPKEEP_SECONDS) if self._tunnel or self._search or self._advertiser else seconds


def open_towards(medium: Medium, destinations: Iterable[Address]) -> Socket:
    """A match on this machine stays off the network, which also spares its players a firewall prompt."""
    local = all(is_loopback(host) for host, _ in destinations)
    return medium.open("localhost" if local else None, 0)
