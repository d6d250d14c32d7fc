"""Hole punching for one member of a room: a direct path to each peer that the match has let in. Sans-IO."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tickwire.net.addresses import is_loopback
from tickwire.relay.direct_path import DirectPath, Outgoing, may_probe
from tickwire.relay.member import RoomMember
from tickwire.relay.packets import DATA_HEADER_BYTES
from tickwire.relay.probes import DIRECT, MAX_OFFERED_ADDRESSES, decode_note, encode_note
from tickwire.transport import Address, Connection, Entropy
from tickwire.transport.connection import LINGER_SECONDS


@dataclass
class _Peer:
    connection: Connection
    path: DirectPath
    closed_at: float = math.inf


class Puncher:
    """`local_addresses` are those of the socket, which a peer behind the same router needs."""

    def __init__(
        self, member: RoomMember, local_addresses: Callable[[], Sequence[Address]], entropy: Entropy
    ) -> None:
        self._member = member
        self._local_addresses = local_addresses
        self._entropy = entropy
        self._peers: dict[bytes, _Peer] = {}
        self._paths: dict[Connection, DirectPath] = {}
        self._outbox: list[Outgoing] = []

    @property
    def is_busy(self) -> bool:
        return any(peer.path.is_busy for peer in self._peers.values())

    def is_direct(self, peer: bytes) -> bool:
        return peer in self._peers and self._peers[peer].path.address is not None

    def knows(self, connection: Connection) -> bool:
        return connection in self._paths

    def add(self, peer: bytes, connection: Connection) -> None:
        """A path lasts as long as the connection that vouches for it, or until that peer has a newer one."""
        path = self._paths[connection] = DirectPath(
            self._member.id,
            self._own_addresses,
            lambda note: connection.send_note(encode_note(note)),
            self._entropy,
            self._outbox,
        )
        self._peers[peer] = _Peer(connection, path)

    def read_note(self, connection: Connection, data: bytes) -> None:
        if (path := self._paths.get(connection)) and (note := decode_note(data)):
            path.read_note(note)

    def send(self, payload: bytes, peer: bytes) -> bool:
        """Whether it is surely on its way. If not, it must go through the relay too."""
        known = self._peers.get(peer)
        if known is None or known.path.address is None:
            return False
        self._outbox.append(Outgoing(DIRECT + self._member.id + payload, known.path.address))
        return known.path.is_sure(self._member.now)

    def receive(self, datagram: bytes, source: Address) -> tuple[bytes, bytes] | None:
        """Returns the payload and the sender's id, unless it is a probe."""
        sender = datagram[len(DIRECT) : DATA_HEADER_BYTES]
        peer = self._peers.get(sender)
        if peer and datagram.startswith(DIRECT) and peer.path.has_heard(source):
            return datagram[DATA_HEADER_BYTES:], sender
        if not (peer and peer.path.receive(datagram, source, self._member.now)):
            self._member.drops["punch"] += 1
        return None

    def update(self) -> None:
        now = self._member.now
        for member_id, peer in list(self._peers.items()):
            if peer.connection.closure:
                # The path stays for the connection's last packets, since the relay may be gone.
                peer.closed_at = min(peer.closed_at, now)
                if now - peer.closed_at > LINGER_SECONDS:
                    del self._peers[member_id]
                continue
            peer.path.update(peer.connection.rtt, now)
            if peer.path.address:
                self._member.keep_route(member_id)
        self._paths = {connection: path for connection, path in self._paths.items() if not connection.closure}

    def transmit(self) -> list[Outgoing]:
        sent = self._outbox.copy()
        self._outbox.clear()
        return sent

    def _own_addresses(self) -> list[Address]:
        seen = self._member.seen_addresses
        is_local = any(is_loopback(host) for host, _ in seen)
        addresses = dict.fromkeys([*seen, *self._local_addresses()])
        return [each for each in addresses if "%" not in each[0] and may_probe(each, is_local)][
            :MAX_OFFERED_ADDRESSES
        ]
