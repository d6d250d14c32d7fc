"""A member's link to one relay. Sans-IO."""

import math

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from tickwire.relay import packets
from tickwire.relay.packets import Challenge, Join, Ping, Post, Posted, Reason, Refusal, Welcome
from tickwire.transport import Address

# A relay that answers none of the pings in this time is taken for dead. That is cheap to be wrong about.
SILENCE_SECONDS = 1.5

# The relay's answers bring its referrals, and the pings keep the membership and any NAT mapping alive.
_PING_SECONDS = 1.0
_QUIET_SECONDS = 0.5
_RETRY_SECONDS = 0.2
_REFUSED_RETRY_SECONDS = 1.0
# An address that has never answered may be no relay at all, so it soon gets little.
_EAGER_SECONDS = 5.0
_UNANSWERED_RETRY_SECONDS = 1.0
# A listing lapses unless it is posted again. A code does not, and is posted again only in case it was lost.
_RELIST_SECONDS = 1.0
_REPOST_SECONDS = 10.0


class Link:
    def __init__(
        self, address: Address, grant: bytes, room: bytes, key: Ed25519PrivateKey, nonce: bytes
    ) -> None:
        self.address = address
        self.grant = grant
        self.nonce = nonce
        self.joined = False
        self.refusal: Reason | None = None
        self.hosts: tuple[bytes, ...] = ()
        self.gone: tuple[bytes, ...] = ()
        self.seen: Address | None = None
        self.relay_id: bytes | None = None
        self.heard_at = -math.inf
        self.needed_at = -math.inf
        self.posted: Posted | None = None
        self._post: Post | None = None
        self._post_at = -math.inf
        self._room = room
        self._key = key
        self._join: Join | None = None
        self._asked_at = self._challenged_at = -math.inf
        self._unanswered_since = math.inf

    @property
    def is_refused(self) -> bool:
        """A relay that stops is most often restarting, so it counts as one that has just fallen silent."""
        return self.refusal not in (None, Reason.stopping)

    def is_up(self, now: float) -> bool:
        return self.joined and now - self.heard_at < SILENCE_SECONDS

    def is_up_or_joining(self, now: float) -> bool:
        return self.is_up(now) or now - self._challenged_at < SILENCE_SECONDS

    def stand_by(self) -> None:
        """Stays out of the room, and only pings, until the next challenge that it is given."""
        self.joined, self._join, self._challenged_at = False, None, -math.inf

    def receive(self, packet: packets.Control, now: float) -> None:
        self._unanswered_since = math.inf
        match packet:
            case Challenge(_, cookie, relay_id):
                self.relay_id, self._challenged_at = relay_id, now
                self.refusal = self.refusal if self.is_refused else None
                if self._join is None:
                    self._asked_at = -math.inf
                public = self._key.public_key().public_bytes_raw()
                self._join = Join(self.nonce, False, cookie, self._room, self.grant, public)
                self._join.signature = self._key.sign(self._join.signed_part())
                self.joined, self._post = False, None
            case Welcome(_, host, _, earlier_hosts, seen, gone):
                self.joined, self.refusal, self.heard_at, self._join = True, None, now, None
                self.hosts = (host, *earlier_hosts) if host else ()
                self.seen, self.gone = seen, gone
            case Posted(_, handle) if self._post and handle == self._post.handle:
                self.posted = packet
                self._post_at = now + (_RELIST_SECONDS if self._post.listing else _REPOST_SECONDS)
            case Refusal(_, reason):
                self.joined, self.refusal, self._challenged_at = False, reason, -math.inf

    def request(self, hosting: bool, is_watched: bool, now: float) -> bytes | None:
        """The ping or the request to join, if one is due."""
        if now - self._asked_at < self._interval(now):
            return None
        self._asked_at = now
        self._unanswered_since = min(self._unanswered_since, now)
        if self._join:
            self._join.hosting, self._join.is_watched = hosting, is_watched
        return packets.encode(self._join or Ping(self.nonce, packets.VERSION, hosting))

    def post(self, post: Post, now: float) -> bytes | None:
        """The host's post, if this relay is due to be sent it."""
        if not self.is_up(now) or (post == self._post and now < self._post_at):
            return None
        self._post, self._post_at = post, now + _RETRY_SECONDS
        return packets.encode(replace(post, nonce=self.nonce))

    def leave(self) -> list[tuple[bytes, Address]]:
        self.stand_by()
        return [(packets.encode(packets.Leave(self.nonce)), self.address)] * packets.CLOSE_COPIES

    def _interval(self, now: float) -> float:
        if self.is_refused:
            return _REFUSED_RETRY_SECONDS
        if self.joined and now - self.heard_at < _QUIET_SECONDS:
            return _PING_SECONDS
        return _RETRY_SECONDS if now - self._unanswered_since < _EAGER_SECONDS else _UNANSWERED_RETRY_SECONDS
