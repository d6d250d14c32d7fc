"""The search for a direct path to one peer, and the watch on it once it is found. Sans-IO.

Each side offers its addresses, and sends the other's a probe that dies just past its own router. Only when both have
done so do real probes go out: one that reaches a router too early makes it give its player another port.

Eight real probes go to each address over 1.2 s. They begin once the other's Opened has come, and no sooner than half a
round trip after one's own went, so that both sides begin together. No probe goes to a port below 1,024, or to a
multicast, link-local or reserved address, or to loopback unless the relay is there. A search that fails is made twice
more, after 5 s and 40 s.

Each address has a random token. An answer goes to where the question came from and repeats its token, so it proves
that the peer receives at that address. The first address to be proved becomes the path, and is asked every 0.25 s.
After 0.55 s with no answer it is asked every 0.1 s, and traffic takes the relay as well. After 1.2 s it is given up.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from tickwire.net.addresses import is_loopback, parse_ip
from tickwire.relay.probes import KEY_BYTES, TOKEN_BYTES, Note, Offer, Opened, Probe, Willing
from tickwire.transport import Address, Entropy, TokenBucket

# The waits between the probes to one address, of which there is one more than these.
_PROBE_GAPS_SECONDS = (0.05, 0.05, 0.1, 0.15, 0.2, 0.25, 0.4)
_NEAR_PROBES = 2
_NEAR_HOPS = 2
# Probes from an address that are answered before it has answered one itself.
MAX_UNPROVEN_REPLIES = 4
# Attempts with one peer, whichever side begins them.
MAX_ATTEMPTS_AT_ONCE = 3
MAX_ATTEMPTS_PER_SECOND = 1 / 60
# Addresses that were not offered, and from which a probe came. A router that picks random ports causes those.
MAX_LEARNED_AT_ONCE = 4
MAX_LEARNED_PER_SECOND = 0.1
MAX_CANDIDATES = 16

# The second is long enough for a Linux router to forget a probe that came too early.
_RETRY_SECONDS = (5.0, 35.0)
_KEEPALIVE_SECONDS = 0.25
# Unanswered for this long, the game's traffic takes the relay as well, and the path is asked more often.
_DOUBT_SECONDS = 0.55
_DOUBT_KEEPALIVE_SECONDS = 0.1
_DEAD_SECONDS = 1.2
# No player has a lower port, and other services do.
_LOWEST_PORT = 1024


class Outgoing(NamedTuple):
    """With `hops`, it is to die at that router."""

    datagram: bytes
    to: Address
    hops: int | None = None


class _Phase(Enum):
    RESTING = auto()
    OFFERED = auto()
    OPENED = auto()


@dataclass
class _Candidate:
    """An address at which the peer may be. It is `heard` once a probe has come from it, and `proven` by an answer."""

    token: bytes
    heard: bool = False
    proven: bool = False
    replies_left: int = MAX_UNPROVEN_REPLIES
    probe_at: float = math.inf
    probes: int = 0

    def search(self, start_at: float) -> None:
        self.probe_at, self.probes = start_at, 0


class DirectPath:
    """`tell` sends a note to the peer. `own_addresses` are shown only to a peer that has said that it is willing."""

    def __init__(
        self,
        own_id: bytes,
        own_addresses: Callable[[], Sequence[Address]],
        tell: Callable[[Note], None],
        entropy: Entropy,
        outbox: list[Outgoing],
    ) -> None:
        self.address: Address | None = None
        self._own_id, self._own_addresses = own_id, own_addresses
        self._tell, self._entropy, self._outbox = tell, entropy, outbox
        self._key, self._peer_key = entropy(KEY_BYTES), b""
        self._phase = _Phase.RESTING
        self._attempt = self._failures = 0
        self._offer, self._opened = Offer(0, ()), Opened(0)
        self._offered: list[Address] = []
        self._candidates: dict[Address, _Candidate] = {}
        self._attempts = TokenBucket(MAX_ATTEMPTS_PER_SECOND, MAX_ATTEMPTS_AT_ONCE, -math.inf)
        self._learning = TokenBucket(MAX_LEARNED_PER_SECOND, MAX_LEARNED_AT_ONCE, -math.inf)
        self._sent = 0
        # Of the peer's questions, and of its answers. They are counted apart, since they often overtake each other.
        self._newest = {False: 0, True: 0}
        self._attempt_at = self._opened_at = self._answered_at = self._asked_at = -math.inf
        tell(Willing(self._key))

    def is_sure(self, now: float) -> bool:
        return self.address is not None and now - self._answered_at < _DOUBT_SECONDS

    @property
    def is_busy(self) -> bool:
        """Whether its timers need an update every few hundredths of a second."""
        return self.address is not None or any(each.probe_at < math.inf for each in self._candidates.values())

    def has_heard(self, source: Address) -> bool:
        return source in self._candidates and self._candidates[source].heard

    def read_note(self, note: Note) -> None:
        match note:
            case Willing(key):
                self._peer_key = self._peer_key or key
            case Offer():
                self._offer = note
            case Opened():
                self._opened = note

    def receive(self, datagram: bytes, source: Address, now: float) -> bool:
        """False for what is not a new probe of the peer's."""
        probe = Probe.decode(datagram, self._key) if self._peer_key else None
        if probe is None or probe.number <= self._newest[probe.is_answer]:
            return False
        self._newest[probe.is_answer] = probe.number
        if probe.is_answer:
            self._answered(probe.token, now)
        else:
            self._asked(probe.token, source, now)
        return True

    def update(self, rtt: float, now: float) -> None:
        """`rtt` is that of the way by which the notes travel."""
        if not self._peer_key:
            return
        self._negotiate(rtt, now)
        if self.address and now - self._answered_at >= _DEAD_SECONDS:
            self._candidates[self.address].search(now)
            self.address, self._failures, self._attempt_at = None, 0, now + _RETRY_SECONDS[0]
        if self.address is None:
            self._probe_candidates(now)
        elif now - self._asked_at >= (_KEEPALIVE_SECONDS if self.is_sure(now) else _DOUBT_KEEPALIVE_SECONDS):
            self._asked_at = now
            self._ask(self.address)

    def _negotiate(self, rtt: float, now: float) -> None:
        is_due = self._offer.attempt > self._attempt or (self.address is None and now >= self._attempt_at)
        if is_due and self._attempts.take(now):
            self._phase, self._attempt = _Phase.OFFERED, max(self._offer.attempt, self._attempt + 1)
            self._attempt_at = now + (*_RETRY_SECONDS, math.inf)[min(self._failures, len(_RETRY_SECONDS))]
            self._failures += 1
            self._tell(Offer(self._attempt, tuple(self._own_addresses())))
        if self._phase is _Phase.OFFERED and self._offer.attempt == self._attempt:
            self._phase, self._opened_at = _Phase.OPENED, now
            is_local = any(is_loopback(host) for host, _ in self._own_addresses())
            self._offered = [
                each for each in dict.fromkeys(self._offer.addresses) if may_probe(each, is_local)
            ]
            for address in self._offered:
                self._candidate(address).replies_left = MAX_UNPROVEN_REPLIES
                for _ in range(_NEAR_PROBES):
                    self._ask(address, _NEAR_HOPS)
            self._tell(Opened(self._attempt))
        if self._phase is _Phase.OPENED and self._opened.attempt == self._attempt:
            self._phase = _Phase.RESTING
            # The peer starts when this side's note arrives. Starting together helps behind a second NAT, which the
            # near probes do not pass.
            for address in self._offered:
                self._candidate(address).search(max(now, self._opened_at + rtt / 2))

    def _probe_candidates(self, now: float) -> None:
        for address, candidate in self._candidates.items():
            if now >= candidate.probe_at:
                candidate.probe_at = now + (*_PROBE_GAPS_SECONDS, math.inf)[candidate.probes]
                candidate.probes += 1
                self._ask(address)

    def _asked(self, token: bytes, source: Address, now: float) -> None:
        """The answer goes to where the probe came from, which need not be an address that was offered."""
        if source not in self._candidates:
            if not self._learning.take(now):
                return
            self._candidate(source).search(now + _PROBE_GAPS_SECONDS[0])
        candidate = self._candidates[source]
        candidate.heard = True
        if not candidate.proven:
            if not candidate.replies_left:
                return
            candidate.replies_left -= 1
        self._send(source, token, is_answer=True)
        if not (candidate.proven and self.is_sure(now)):
            self._ask(source)

    def _answered(self, token: bytes, now: float) -> None:
        for address, candidate in self._candidates.items():
            if candidate.token == token:
                candidate.proven = True
                if address == self.address or not self.is_sure(now):
                    self.address, self._answered_at = address, now

    def _candidate(self, address: Address) -> _Candidate:
        """Past the limit, the one that was wanted longest ago goes."""
        candidate = self._candidates.pop(address, None) or _Candidate(self._entropy(TOKEN_BYTES))
        if len(self._candidates) >= MAX_CANDIDATES:
            del self._candidates[next(each for each in self._candidates if each != self.address)]
        self._candidates[address] = candidate
        return candidate

    def _ask(self, address: Address, hops: int | None = None) -> None:
        self._send(address, self._candidates[address].token, is_answer=False, hops=hops)

    def _send(self, to: Address, token: bytes, *, is_answer: bool, hops: int | None = None) -> None:
        self._sent += 1
        datagram = Probe(self._own_id, is_answer, self._sent, token).encode(self._peer_key)
        self._outbox.append(Outgoing(datagram, to, hops))


def may_probe(address: Address, is_local: bool) -> bool:
    """Only where a player could be. Loopback is such a place if the whole match `is_local` to this machine."""
    ip = parse_ip(address[0])
    if ip is None or address[1] < _LOWEST_PORT:
        return False
    if ip.is_loopback:
        return is_local
    return not (ip.is_multicast or ip.is_unspecified or ip.is_link_local or ip.is_reserved)
