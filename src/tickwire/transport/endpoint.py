"""All the connections of one socket: checks each datagram, and hands it to the one that it is for.

docs/internals/wire.md gives the order of the checks. Handshake packets can also count as `version`, `handshake` (a
wrong kind, body or Noise message) or `busy` (a limit). An encrypted packet for a connection that has ended counts as
`closed`, except for spare copies of the peer's CLOSE.

A restarted server has no key with which to sign a RESET. So a client heeds one only if it quotes a packet that went
out in the present silence, and only once the server has been silent for a second.
"""

import math
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from tickwire.base.errors import EndReason
from tickwire.transport.connection import Connection
from tickwire.transport.datagrams import (
    ENCRYPTED_HEADER,
    ENCRYPTED_MARK,
    ID_BITS,
    ID_MASK,
    MAX_DATAGRAM_BYTES,
    MIN_DATAGRAM_BYTES,
    NOWHERE,
    QUOTED_BYTES,
    WIRE_VERSION,
    Address,
    DropError,
    Handshake,
    Kind,
    Outbox,
)
from tickwire.transport.dialler import Dialler
from tickwire.transport.keys import Entropy, KeyPair
from tickwire.transport.listener import LaterError, Listener
from tickwire.transport.timing import Clock, Stopwatch
from tickwire.transport.uplink import Uplink

# Far more players and spectators than one Python process can serve.
MAX_CONNECTIONS = 1024
# Handshake replies in one update, so that a flood cannot fill the socket's buffer ahead of the players.
MAX_REPLIES = 256
# Handshake packets, past their cookie, that wait for a later update's key exchanges.
MAX_WAITING_HANDSHAKES = 128

_POLL_SECONDS = 0.01
_DUE_AT = attrgetter("due_at")
# What stands above the connection id, less the size, in an encrypted packet.
_MARK_ABOVE_ID = ENCRYPTED_MARK >> ID_BITS
_read_header = ENCRYPTED_HEADER.unpack_from


class Endpoint:
    """Each update calls `advance`, then `receive` for each datagram, and `transmit` last."""

    def __init__(self, entropy: Entropy, now: float, stopwatch: Stopwatch = float) -> None:
        self.drops: Counter[str] = Counter()
        self.bytes_sent = 0
        self.bytes_received = 0
        # Whether a packet for no connection draws a RESET, from which its sender learns of a restart.
        self.answers_strays = False
        self.entropy = entropy
        self.clock = Clock(now, stopwatch)
        self._uplink = Uplink(self.clock)
        self._connections: dict[int, Connection] = {}
        self._diallers: list[Dialler] = []
        self._dialling_ids: set[int] = set()
        self._listener: Listener | None = None
        self._accepted: list[Connection] = []
        self._replies: Outbox = []
        self._waiting: list[tuple[bytes, Address]] = []

    def listen(self, *keys: KeyPair) -> None:
        """Answers under the key that a dialler expects, or else under the first."""
        if self._listener is None:
            self._listener = Listener(self.clock, self._uplink, self.entropy, self._new_id, keys)
        self._listener.keys = keys

    def new_connection(self) -> Connection:
        """One to `dial` later, when it is known where."""
        return Connection(self.clock, self._uplink, NOWHERE, self.entropy)

    def dial(
        self,
        addresses: Sequence[Address],
        key: KeyPair,
        *,
        expect: bytes | None = None,
        connection: Connection | None = None,
    ) -> Connection:
        """Tries the addresses, best first. `expect` is the fingerprint that the listener's key must have."""
        connection = connection or self.new_connection()
        dialler = Dialler(self.clock, connection, self.entropy, self._new_dialling_id, addresses, key, expect)
        self._diallers.append(dialler)
        return dialler.connection

    def accept(self) -> list[Connection]:
        """The inbound connections whose handshake has finished since the last call."""
        accepted, self._accepted = self._accepted, []
        return accepted

    def advance(self, now: float) -> None:
        self.clock.advance(now)
        if self._waiting:
            waiting, self._waiting = self._waiting, []
            self._receive_held(waiting)

    @property
    def due_at(self) -> float:
        """When `transmit` next has something to do, unless a datagram comes first."""
        now = self.clock.now
        soonest = min(map(_DUE_AT, self._connections.values()), default=math.inf)
        # Handshakes and transfers keep their own timers, and are looked at in every update.
        polls = soonest == now or ((self._diallers or self._waiting) and soonest > now)
        return now + _POLL_SECONDS if polls else soonest

    def receive(self, datagram: bytes, source: Address) -> None:
        """Never raises: a datagram that fails a check is counted in `drops`."""
        size = len(datagram)
        self.bytes_received += size
        try:
            if size < MIN_DATAGRAM_BYTES or size > MAX_DATAGRAM_BYTES:
                raise DropError("length")
            word, short_sequence = _read_header(datagram)
            if word >> ID_BITS != _MARK_ABOVE_ID + size:
                if word >= ENCRYPTED_MARK:
                    raise DropError("foreign" if word >= 2 * ENCRYPTED_MARK else "size")
                self._handshake(Handshake.decode(datagram), source)
            elif connection := self._connections.get(word & ID_MASK):
                connection.read(datagram, short_sequence, source)
            elif not (self._listener and self._listener.hold(word & ID_MASK, datagram, source)):
                self._answer_stray(word & ID_MASK, datagram, source)
                raise DropError("destination")
        except LaterError:
            if len(self._waiting) < MAX_WAITING_HANDSHAKES:
                self._waiting.append((datagram, source))
            else:
                self.drops["busy"] += 1
        except DropError as drop:
            self.drops[drop.reason] += 1

    def transmit(self) -> Outbox:
        outbox, self._replies = self._replies, []
        if self._listener:
            self._listener.end_update()
        if self._diallers:
            self._run_diallers(outbox)
        now, has_transfers = self.clock.now, False
        for connection in self._connections.values():
            if connection.has_transfer:
                has_transfers = True
            elif now >= connection.due_at and not connection.transmit(outbox):
                self._forget(connection)
        if has_transfers:
            self._transmit_transfers(outbox)
        for datagram, _ in outbox:
            self.bytes_sent += len(datagram)
        return outbox

    def close(self) -> None:
        """Stops listening and closes what is open. One more `transmit` yields the CLOSE frames."""
        self._listener = None
        for connection in [*self._connections.values(), *(dialler.connection for dialler in self._diallers)]:
            connection.close(EndReason.closed)

    @property
    def closing(self) -> list[Connection]:
        """Those whose CLOSE is still being repeated."""
        return [connection for connection in self._connections.values() if connection.is_closing]

    def _transmit_transfers(self, outbox: Outbox) -> None:
        """They go after the players' packets, and the one that has waited longest goes first."""
        waiting = [connection for connection in self._connections.values() if connection.has_transfer]
        shares = {each: share for each in self._connections.values() if (share := each.uplink_share())}
        self._uplink.begin(list(shares.values()))
        for connection in sorted(waiting, key=lambda each: shares[each].served_at if each in shares else 0.0):
            connection.transmit(outbox)

    def _forget(self, spent: Connection) -> None:
        """Makes a new table, since `transmit` is going through the old one."""
        self._connections = {own_id: each for own_id, each in self._connections.items() if each is not spent}

    def _receive_held(self, held: Sequence[tuple[bytes, Address]]) -> None:
        for datagram, source in held:
            self.bytes_received -= len(datagram)  # They were counted as they arrived.
            self.receive(datagram, source)

    def _handshake(self, packet: Handshake, source: Address) -> None:
        if packet.kind == Kind.HELLO:
            self._answer(packet, source)
        elif packet.version != WIRE_VERSION and packet.kind != Kind.VERSION:
            raise DropError("version")
        elif packet.kind == Kind.RESET:
            quoted = packet.from_id.to_bytes(QUOTED_BYTES)
            # Only a dialler has use for one, and looking through a server's many connections would invite a flood.
            if self._listener or not any(
                each.take_reset(packet.to_id, quoted) for each in self._connections.values()
            ):
                raise DropError("destination")
        elif packet.to_id & ID_MASK in self._connections:
            raise DropError("replay")
        elif packet.kind != Kind.FINISH:
            self._pass_to_dialler(packet)
        elif self._listener:
            connection, early = self._listener.finish(packet)
            self._connections[packet.to_id & ID_MASK] = connection
            self._accepted.append(connection)
            self._receive_held(early)
        else:
            raise DropError("destination")

    def _answer_stray(self, connection_id: int, datagram: bytes, source: Address) -> None:
        """The answer is the shortest of datagrams, so it amplifies nothing. Joiners' replies keep half the room."""
        if self.answers_strays and len(self._replies) < MAX_REPLIES // 2:
            reset = Handshake(Kind.RESET, connection_id, int.from_bytes(datagram[-QUOTED_BYTES:]))
            self._replies.append((reset.encode(), source))

    def _answer(self, hello: Handshake, source: Address) -> None:
        if self._listener is None:
            raise DropError("destination")
        if len(self._replies) >= MAX_REPLIES:
            raise DropError("busy")
        if hello.version != WIRE_VERSION:
            self._replies.append((Handshake(Kind.VERSION, hello.from_id, 0).encode(), source))
            raise DropError("version")
        has_room = max(len(self._connections), len(self._accepted)) < MAX_CONNECTIONS
        self._replies.append((self._listener.answer(hello, source, has_room=has_room).encode(), source))

    def _pass_to_dialler(self, packet: Handshake) -> None:
        for dialler in self._diallers:
            if packet.to_id in dialler.attempts and not dialler.done:
                dialler.read(packet)
                if dialler.connection.established:
                    self._connections[packet.to_id & ID_MASK] = dialler.connection
                return
        raise DropError("destination")

    def _run_diallers(self, outbox: Outbox) -> None:
        for dialler in list(self._diallers):
            dialler.transmit(outbox)
            if dialler.done:
                self._diallers.remove(dialler)
                self._dialling_ids -= {own_id & ID_MASK for own_id in dialler.ids}

    def _new_id(self) -> int:
        """32 random bits, whose low ones are a connection id that is not in use."""
        own_id = int.from_bytes(self.entropy(4))
        taken = (self._connections, self._dialling_ids, self._listener.pending if self._listener else ())
        while any(own_id & ID_MASK in ids for ids in taken):
            own_id = own_id + 1 & 0xFFFFFFFF
        return own_id

    def _new_dialling_id(self) -> int:
        own_id = self._new_id()
        self._dialling_ids.add(own_id & ID_MASK)
        return own_id
