"""The listening side of the handshake."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tickwire.transport.connection import Connection
from tickwire.transport.cookie import COOKIE_BYTES, Cookies
from tickwire.transport.datagrams import ID_MASK, Address, DropError, Handshake, Kind, prologue, stamp
from tickwire.transport.dialler import HANDSHAKE_TIMEOUT
from tickwire.transport.keys import KEY_HINT_BYTES, Entropy, KeyPair, fingerprint, key_hint
from tickwire.transport.noise import Responder
from tickwire.transport.timing import Clock, TokenBucket
from tickwire.transport.uplink import Uplink

# Key exchanges take a few percent of a core at this rate.
MAX_HANDSHAKES_PER_SECOND = 100
MAX_HANDSHAKE_BURST = 32
# A handshake has two. More wait for the next update, so that a burst does not cost the host a frame.
MAX_KEY_EXCHANGES_PER_UPDATE = 8
# Unfinished handshakes. One host gets enough for a room of players behind one router, but cannot take all.
MAX_PENDING = 256
MAX_PENDING_PER_HOST = 32
# Encrypted packets that overtook the FINISH. Keeping them saves the first message a round trip.
MAX_EARLY_PACKETS = 4
# Each may cost a key exchange, and a true dialler sends none.
MAX_BAD_FINISHES = 4


class LaterError(Exception):
    """This update has had its key exchanges. The packet is to be offered again in the next."""


@dataclass
class Pending:
    own_id: int
    remote_id: int
    address: Address
    key: bytes
    noise: Responder
    early: list[tuple[bytes, Address]] = field(default_factory=list)
    bad_finishes: int = 0


class Listener:
    def __init__(
        self,
        clock: Clock,
        uplink: Uplink,
        entropy: Entropy,
        new_id: Callable[[], int],
        keys: Sequence[KeyPair],
    ) -> None:
        self.keys = keys
        self.pending: dict[int, Pending] = {}  # By connection id.
        self.exchanges_left = MAX_KEY_EXCHANGES_PER_UPDATE
        self._clock, self._uplink = clock, uplink
        self._entropy = entropy
        self._new_id = new_id
        self._cookies = Cookies(entropy)
        self._rate = TokenBucket(MAX_HANDSHAKES_PER_SECOND, MAX_HANDSHAKE_BURST, clock.now)
        # By cookie, oldest first, with the time at which each expires. Finished ones stay, to expose replays.
        self._welcomed: dict[bytes, tuple[Pending, float]] = {}

    def answer(self, hello: Handshake, source: Address, *, has_room: bool) -> Handshake:
        now = self._clock.now
        cookie, rest = hello.body[:COOKIE_BYTES], hello.body[COOKIE_BYTES:]
        hint, first_message = rest[:KEY_HINT_BYTES], rest[KEY_HINT_BYTES:]
        context = hello.from_id.to_bytes(4) + rest
        if not self._cookies.verify(cookie, source, now, context):
            return Handshake(Kind.COOKIE, hello.from_id, 0, self._cookies.issue(source, now, context))
        if cookie in self._welcomed:
            pending, _ = self._welcomed[cookie]
            if pending.own_id & ID_MASK not in self.pending:
                raise DropError("replay")
        elif has_room and self._may_begin(source):
            self.exchanges_left -= 1
            own_id, ephemeral = self._new_id(), KeyPair.generate(self._entropy)
            asked = (key for key in self.keys if key_hint(fingerprint(key.public), hello.from_id) == hint)
            key = next(asked, self.keys[0])
            noise = Responder(prologue(hello.from_id), key, ephemeral, first_message, own_id.to_bytes(4))
            pending = self.pending[own_id & ID_MASK] = Pending(
                own_id, hello.from_id, source, key.public, noise
            )
            self._welcomed[cookie] = (pending, self._clock.awake + HANDSHAKE_TIMEOUT)
        else:
            raise DropError("busy")
        return Handshake(
            Kind.WELCOME, hello.from_id, 0, pending.noise.second_message, stamp(now), hello.stamp_ms
        )

    def finish(self, packet: Handshake) -> tuple[Connection, list[tuple[bytes, Address]]]:
        """The new connection, and the encrypted packets that came for it early."""
        pending = self.pending.get(packet.to_id & ID_MASK)
        if pending is None or (pending.own_id, pending.remote_id) != (packet.to_id, packet.from_id):
            raise DropError("destination")
        if pending.bad_finishes >= MAX_BAD_FINISHES:
            raise DropError("busy")
        self._require_turn()
        self.exchanges_left -= 1
        pending.bad_finishes += 1
        secrets = pending.noise.finish(packet.body)
        del self.pending[packet.to_id & ID_MASK]
        connection = Connection(self._clock, self._uplink, pending.address, self._entropy)
        connection.establish(secrets, pending.remote_id, pending.address, packet.round_trip(self._clock.now))
        connection.local_key = pending.key
        return connection, pending.early

    def hold(self, connection_id: int, datagram: bytes, source: Address) -> bool:
        pending = self.pending.get(connection_id)
        if pending is None or len(pending.early) >= MAX_EARLY_PACKETS:
            return False
        pending.early.append((datagram, source))
        return True

    def end_update(self) -> None:
        self.exchanges_left = MAX_KEY_EXCHANGES_PER_UPDATE
        while self._welcomed:
            cookie, (pending, expires_at) = next(iter(self._welcomed.items()))
            if self._clock.awake < expires_at:
                return
            del self._welcomed[cookie]
            if self.pending.get(pending.own_id & ID_MASK) is pending:
                del self.pending[pending.own_id & ID_MASK]

    def _require_turn(self) -> None:
        if not self.exchanges_left:
            raise LaterError

    def _may_begin(self, source: Address) -> bool:
        self._require_turn()
        return (
            len(self.pending) < MAX_PENDING
            and sum(other.address[0] == source[0] for other in self.pending.values()) < MAX_PENDING_PER_HOST
            and self._rate.take(self._clock.now)
        )
