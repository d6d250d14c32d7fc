"""A room on a relay, presented as a socket, so that nothing above it knows about relays."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Mapping

from tickwire.base.errors import ArgumentError
from tickwire.lobby import Listing, MatchKeys, RelayRoom
from tickwire.lobby.invite import MAX_INVITE_ADDRESSES
from tickwire.net import Medium, Socket, parse_bare_address
from tickwire.relay import packets
from tickwire.relay.inquiry import GivenRelay
from tickwire.relay.member import SUCCESSOR_IDS, RoomMember, relay_problem
from tickwire.relay.probes import DIRECT, PROBE
from tickwire.relay.publisher import Publisher
from tickwire.relay.punch import Puncher
from tickwire.relay.settings import DEFAULT_PORT
from tickwire.transport import RELAYED_SUFFIX, Address, Connection

_log = logging.getLogger("tickwire")

# It follows from the member's key, so it is the same on every relay.
_MEMBER_HOST = re.compile(f"[0-9a-f]{{{2 * packets.MEMBER_BYTES}}}{re.escape(RELAYED_SUFFIX)}")
# Many times the gap between the transport's keepalives.
_DIRECT_SECONDS = 5.0


def member_address(member_id: bytes) -> Address:
    return member_id.hex() + RELAYED_SUFFIX, 1


def member_at(address: Address) -> bytes | None:
    host = address[0]
    return bytes.fromhex(host.removesuffix(RELAYED_SUFFIX)) if _MEMBER_HOST.fullmatch(host) else None


def parse_relays(relay: object) -> list[tuple[Address, str]]:
    """Each "[token@]host:port" of a `relay=` argument, as an address and a token."""
    entries = [relay] if isinstance(relay, str) else relay
    if (
        not isinstance(entries, list | tuple)
        or not 0 < len(entries) <= MAX_INVITE_ADDRESSES
        or not all(isinstance(entry, str) for entry in entries)
    ):
        raise ArgumentError(
            f'relay= takes "host:port", "token@host:port", or a list of 1 to {MAX_INVITE_ADDRESSES} of those'
        )
    parts = [entry.strip().rpartition("@") for entry in entries]
    try:
        return [(parse_bare_address(place, DEFAULT_PORT), token) for token, _, place in parts]
    except ArgumentError:
        # With a slip in the "@", the token is part of the address, so that is not repeated.
        raise ArgumentError(
            'relay= has an entry that is not an address. Write each as "example.org:7778", '
            '"TOKEN@192.0.2.7:7778" or "TOKEN@[2001:db8::7]:7778", with a port from 1 to 65535.'
        ) from None


def look_up_relays(relay: object, medium: Medium) -> list[GivenRelay]:
    return [GivenRelay(place, token, medium.resolve(*place)) for place, token in parse_relays(relay)]


def new_room(relays: Iterable[tuple[Address, str]], room: bytes) -> RelayRoom:
    return RelayRoom(
        room, tuple((address, packets.grant_for(token, room)) for address, token in relays), None
    )


def resolve_relays(room: RelayRoom, medium: Medium) -> dict[Address, bytes]:
    return {address: grant for place, grant in room.relays for address in medium.resolve(*place)}


class Tunnel:
    """Members of the room have made-up addresses. Traffic with any other address passes through as it is.

    A member keeps its made-up address when a direct path to it is found.
    """

    def __init__(
        self,
        inner: Socket,
        medium: Medium,
        room: RelayRoom,
        relays: dict[Address, bytes],
        *,
        punch: bool = False,
        challenges: Mapping[Address, packets.Challenge] | None = None,
    ) -> None:
        self.member = RoomMember(room.id, relays.items(), medium.entropy, medium.now, seeking=room.host)
        self.system_sockets = inner.system_sockets
        self.puncher = Puncher(self.member, lambda: inner.addresses, medium.entropy) if punch else None
        self._inner = inner
        self._medium = medium
        self._room = room
        self._resolved = bool(relays)
        self._sent_directly_at = -math.inf
        self._warned = False
        self._publisher: Publisher | None = None
        self.member.reuse(challenges or {})
        self.member.update()
        self._flush()

    @property
    def addresses(self) -> tuple[Address, ...]:
        return self._inner.addresses

    @property
    def failure(self) -> str | None:
        if not self._resolved:
            return relay_problem({}, [place for place, _ in self._room.relays])
        # Players who came directly are not to lose their match to a relay that none of them uses.
        return None if self._medium.now - self._sent_directly_at < _DIRECT_SECONDS else self.member.failure

    def room_with(self, host: Address | None) -> RelayRoom | None:
        """How a guest finds this member, or the one at `host`. None if that is no member."""
        host_id = member_at(host) if host else self.member.id
        referred = self.member.referred
        given = self._room.relays[: MAX_INVITE_ADDRESSES - len(referred)]
        return RelayRoom(self._room.id, (*given, *referred), host_id) if host_id else None

    def code(self, keys: MatchKeys) -> str | None:
        """None until a relay has the match's code. It has, if this member came as a guest."""
        return self._publisher_of(keys).code if self._room.host or self.member.has_code else None

    def publish(self, keys: MatchKeys, describe: Callable[[], Listing] | None) -> None:
        """Call it in every update. On the host, it keeps the code and any listing on the relays."""
        if self.member.hosting:
            self.member.post(self._publisher_of(keys).post(describe, self._medium.now))
            self._flush()

    def is_relayed(self, address: Address) -> bool:
        peer = member_at(address)
        return peer is not None and not (self.puncher and self.puncher.is_direct(peer))

    def report_gone(self, connections: Iterable[Connection]) -> None:
        """Call it in every update. Those whose peer the relay says is gone count as forgotten."""
        if gone := self.member.gone_hosts:
            for connection in connections:
                if member_at(connection.address) in gone:
                    connection.mark_forgotten()

    def punch(self, connections: Iterable[Connection]) -> None:
        """Call it in every update, with the connections of the peers that are in the match."""
        if (puncher := self.puncher) is None:
            return
        for connection in connections:
            if connection.established and not (connection.closure or puncher.knows(connection)):
                peer = member_at(connection.address)
                if peer and peer not in SUCCESSOR_IDS:
                    puncher.add(peer, connection)
            for note in connection.notes:
                puncher.read_note(connection, note)
        puncher.update()
        self._flush()

    def send(self, data: bytes, to: Address) -> None:
        if peer := member_at(to):
            if not (self.puncher and self.puncher.send(data, peer)):
                self.member.send(data, peer)
            self._flush()
        else:
            self._sent_directly_at = self._medium.now
            self._inner.send(data, to)

    def send_near(self, data: bytes, to: Address, hops: int) -> None:
        self._inner.send_near(data, to, hops)

    def broadcast(self, data: bytes, port: int) -> None:
        self._inner.broadcast(data, port)

    def receive(self) -> list[tuple[bytes, Address]]:
        self.member.advance(self._medium.now)
        arrived = []
        for datagram, source in self._inner.receive():
            if not datagram or datagram[0] < packets.FIRST_BYTE:
                arrived.append((datagram, source))
            elif unwrapped := self._unwrap(datagram, source):
                arrived.append((unwrapped[0], member_address(unwrapped[1])))
        self.member.update()
        self._flush()
        self._warn_of_outage()
        return arrived

    def close(self) -> None:
        self.member.leave()
        self._flush()
        self._inner.close()

    def _unwrap(self, datagram: bytes, source: Address) -> tuple[bytes, bytes] | None:
        if self.puncher and datagram.startswith((DIRECT, PROBE)):
            return self.puncher.receive(datagram, source)
        return self.member.receive(datagram, source)

    def _publisher_of(self, keys: MatchKeys) -> Publisher:
        if self._publisher is None or self._publisher.keys != keys:
            self._publisher = Publisher(self._room.id, keys)
        return self._publisher

    def _warn_of_outage(self) -> None:
        """Once for each. A failure needs no warning, since it ends the session with the same words."""
        outage = self.member.outage
        if outage and not self._warned and not self.failure:
            _log.warning("Nobody can join or play through the relay until it is back: %s", outage)
        self._warned = bool(outage)

    def _flush(self) -> None:
        for datagram, relay in self.member.transmit():
            self._inner.send(datagram, relay)
        for datagram, to, hops in self.puncher.transmit() if self.puncher else ():
            self._inner.send(datagram, to) if hops is None else self._inner.send_near(datagram, to, hops)
