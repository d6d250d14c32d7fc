"""One member's side of a room, across all the relays that it knows. Sans-IO.

It routes as a learning switch does. A peer is sent to through the relay by which it was last heard. When a
peer or the relay falls silent, the member enters the room on every relay and sends through all of them
until it hears the peer again, then leaves those that it does not need. The peer does the same, so the two
meet wherever both can reach, and the relays need not agree on anything.
"""

from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tickwire.net import format_address
from tickwire.relay import packets
from tickwire.relay.link import SILENCE_SECONDS, Link
from tickwire.relay.packets import DATA, DATA_HEADER_BYTES, Challenge, Post, Reason, Welcome
from tickwire.transport import HANDSHAKE_TIMEOUT, Address, Entropy
from tickwire.transport.timing import Clock

# Addresses of relays: those that were given, and those to which a fleet has referred.
MAX_GIVEN_LINKS = 16
MAX_REFERRED_LINKS = 8
# Twice the largest room.
MAX_ROUTES = 1024
# A handshake's first packets, kept until a relay is there to take them.
MAX_HELD_DATAGRAMS = 16

# An invite outlives its host, so a joiner dials these ids too. Each comes to stand for one member that says it
# hosts. The handshake shows which of them does, and the transport then follows that member's answers.
SUCCESSOR_IDS = tuple(
    number.to_bytes(packets.MEMBER_BYTES) for number in range(1 + packets.MAX_EARLIER_HOSTS)
)

# Just inside the transport's handshake timeout, so that the player reads the more exact message.
GIVE_UP_SECONDS = HANDSHAKE_TIMEOUT - 0.3
_ALONE_GIVE_UP_SECONDS = 30.0
_LINGER_SECONDS = 10.0
_OFFER_SECONDS = 1.0
_ASK_SUCCESSOR_SECONDS = 0.5

_REFUSALS = {
    Reason.version: "runs another release of tickwire. Update the older of the two",
    Reason.token: 'wants its access token. The host must pass relay="TOKEN@host:port" with the right one',
    Reason.rooms: "has no room for another match. Try later, or use another relay",
    Reason.peers: "has no room for another player. Try later, or use another relay",
    Reason.stopping: "is shutting down. Try later, or use another relay",
    Reason.network: (
        "serves only its own networks, and this machine is outside them. Whoever runs it must start it with "
        '--token TOKEN, and the host then passes relay="TOKEN@host:port", or with --open to serve anyone'
    ),
    Reason.worker_token: (
        "does not take this token from a worker. Pass --relay TOKEN@host:port with the relay's --worker-token, "
        "or with its --token if it has none"
    ),
    Reason.no_workers: (
        "has no token by which to know a worker. Start it with --worker-token TOKEN, and pass "
        "--relay TOKEN@host:port here"
    ),
    Reason.workers: "has no room for another worker. Use another relay of the fleet",
}


def relay_problem(refusals: Mapping[Address, Reason | None], given: Iterable[Address] = ()) -> str:
    """Why none of these addresses serves. With none, the names of the `given` relays were not found."""
    if not refusals:
        names = " or ".join(repr(host) for host, _ in given)
        return f"the relay's name {names} is unknown. Check its spelling and your connection."
    for address, refusal in refusals.items():
        if refusal:
            return f"the relay at {format_address(address)} {_REFUSALS[refusal]}."
    return (
        f"no answer from the relay at {' or '.join(map(format_address, refusals))}. Check the address, "
        "that `tickwire relay` runs there, and that firewalls let its UDP port through."
    )


@dataclass(slots=True)
class _Route:
    link: Link
    heard_at: float
    offer_at: float = 0.0


class RoomMember:
    """`relays` pairs each address with its grant, in order of preference. A guest is `seeking` the host's id."""

    def __init__(
        self,
        room: bytes,
        relays: Iterable[tuple[Address, bytes]],
        entropy: Entropy,
        now: float,
        seeking: bytes | None,
    ) -> None:
        self._room = room
        self._entropy = entropy
        self._key = Ed25519PrivateKey.from_private_bytes(entropy(32))
        self.id = packets.member_id(self._key.public_key().public_bytes_raw())
        self.hosting = seeking is None
        # Whether the relays are to tell the others soon after this member has fallen silent.
        self.is_watched = False
        self.drops: Counter[str] = Counter()
        self._links: dict[Address, Link] = {}
        for address, grant in list(relays)[:MAX_GIVEN_LINKS]:
            self._add_link(address, grant)
        self._given = len(self._links)
        self._routes: dict[bytes, _Route] = {}
        self._preferred: Link | None = None
        self._sought = seeking
        self._successors: list[bytes] = []
        self._held: deque[bytes] = deque(maxlen=MAX_HELD_DATAGRAMS)
        self._outbox: list[tuple[bytes, Address]] = []
        self._clock = Clock(now)
        self._now = 0.0
        self._up_at: float | None = None
        self._searched_at = 0.0

    @property
    def referred(self) -> list[tuple[Address, bytes]]:
        """The relays in use that were not given."""
        return [
            (link.address, link.grant) for link in list(self._links.values())[self._given :] if link.joined
        ]

    @property
    def has_code(self) -> bool:
        """Whether some relay took the code when it was last posted there."""
        return any(link.posted and not link.posted.is_taken for link in self._links.values())

    @property
    def now(self) -> float:
        """With this program's freezes left out."""
        return self._now

    @property
    def seen_addresses(self) -> list[Address]:
        """Where the relays hear this member from. Behind a NAT, that is the router."""
        return [link.seen for link in self._links.values() if link.seen and link.is_up(self._now)]

    @property
    def gone_hosts(self) -> set[bytes]:
        """Those that a relay says are gone, unless another has them still."""
        if not any(link.gone for link in self._links.values()):
            return set()
        links = [link for link in self._links.values() if link.is_up(self._now)]
        present = {host for link in links for host in link.hosts if host not in link.gone}
        return {host for link in links for host in link.gone} - present

    def reuse(self, challenges: Mapping[Address, Challenge]) -> None:
        """Cookies that this socket already has from the relays save it a round trip."""
        for address, challenge in challenges.items():
            if link := self._links.get(address):
                self._challenged(link, challenge)

    def keep_route(self, peer: bytes) -> None:
        """Stays on the relay by which the peer was last heard, though nothing comes that way now."""
        if route := self._routes.get(peer):
            route.link.needed_at = self._now

    def post(self, post: Post) -> None:
        """Call it in every update. Each relay that holds the room is sent the post until it has answered."""
        for link in self._links.values():
            if datagram := link.post(post, self._now):
                self._outbox.append((datagram, link.address))

    def advance(self, now: float) -> None:
        self._clock.advance(now)
        # A frozen game loop is not a silent relay.
        self._now = self._clock.awake

    def receive(self, datagram: bytes, source: Address) -> tuple[bytes, bytes] | None:
        """Returns the payload and the sender's id, if it is from a peer."""
        link = self._links.get(source)
        if link and datagram.startswith(DATA) and len(datagram) >= DATA_HEADER_BYTES:
            sender = datagram[len(DATA) : DATA_HEADER_BYTES]
            link.heard_at = link.needed_at = self._now
            self._learn(sender, link)
            return datagram[DATA_HEADER_BYTES:], sender
        packet = packets.decode(datagram) if link else None
        if not (link and packet and packet.nonce == link.nonce):
            self.drops["relay"] += 1
        elif isinstance(packet, Challenge):
            self._challenged(link, packet)
        else:
            link.receive(packet, self._now)
            if isinstance(packet, Welcome):
                self._welcomed(link, packet)
        return None

    def send(self, payload: bytes, peer: bytes) -> None:
        if peer in SUCCESSOR_IDS:
            if (successor := self._successor(SUCCESSOR_IDS.index(peer))) is None:
                return
            peer = successor
        datagram, route = DATA + peer + payload, self._routes.get(peer)
        if route and self._is_alive(route):
            self._outbox.append((datagram, route.link.address))
            if self._preferred and route.link is not self._preferred and self._now >= route.offer_at:
                # A copy through the preferred relay, so that the two move there if both can reach it.
                route.offer_at = self._now + _OFFER_SECONDS
                self._outbox.append((datagram, self._preferred.address))
            return
        self._searched_at = self._now
        if self._up_at is None:
            self._held.append(datagram)
        for link in self._links.values():
            if link.joined:
                self._outbox.append((datagram, link.address))

    def update(self) -> None:
        """Joins, pings and leaves relays as they are needed."""
        now = self._now
        self._preferred = next((link for link in self._links.values() if link.is_up(now)), None)
        if self._preferred:
            self._preferred.needed_at = self._up_at = now
        else:
            self._searched_at = now
        for link in self._links.values():
            if now - max(link.needed_at, self._searched_at) < _LINGER_SECONDS:
                if request := link.request(self.hosting, self.is_watched, now):
                    self._outbox.append((request, link.address))
            elif link.joined:
                self._outbox += link.leave()

    def leave(self) -> None:
        for link in self._links.values():
            if link.joined:
                self._outbox += link.leave()

    def transmit(self) -> list[tuple[bytes, Address]]:
        outbox, self._outbox = self._outbox, []
        return outbox

    def _is_alive(self, route: _Route) -> bool:
        return self._now - route.heard_at < SILENCE_SECONDS and route.link.is_up(self._now)

    def _learn(self, sender: bytes, link: Link) -> None:
        route = self._routes.get(sender)
        if route is None:
            if len(self._routes) >= MAX_ROUTES:
                del self._routes[min(self._routes, key=lambda peer: self._routes[peer].heard_at)]
            self._routes[sender] = _Route(link, self._now)
        elif route.link is link or not self._is_alive(route) or self._rank(link) < self._rank(route.link):
            route.link, route.heard_at = link, self._now

    def _successor(self, index: int) -> bytes | None:
        """None while the host of the invite may yet answer. One that was replaced answers too, as a mere player."""
        hosts = [host for link in self._links.values() if link.joined for host in link.hosts]
        if self._now > _ASK_SUCCESSOR_SECONDS and not (
            self._sought in self._routes and self._sought in hosts
        ):
            for host in hosts:
                if len(self._successors) <= index and host not in (self._sought, self.id, *self._successors):
                    self._successors.append(host)
        return self._successors[index] if index < len(self._successors) else None

    def _rank(self, link: Link) -> int:
        return list(self._links).index(link.address)

    def _challenged(self, link: Link, challenge: Challenge) -> None:
        """A relay holds a member at one address, so joins by its IPv4 and its IPv6 would undo each other."""
        aliases = [
            each for each in self._links.values() if each is not link and each.relay_id == challenge.relay
        ]
        if any(alias.is_up_or_joining(self._now) for alias in aliases):
            link.stand_by()
            return
        for alias in aliases:
            alias.stand_by()
        link.receive(challenge, self._now)

    def _welcomed(self, link: Link, welcome: Welcome) -> None:
        self._outbox += [(datagram, link.address) for datagram in self._held]
        self._held.clear()
        for address in welcome.referrals:
            if address not in self._links and self._free_a_link():
                self._add_link(address, link.grant)

    def _free_a_link(self) -> bool:
        referred = list(self._links.values())[self._given :]
        if len(referred) < MAX_REFERRED_LINKS:
            return True
        unused = next((link for link in referred if not link.is_up(self._now)), None)
        return bool(unused and self._links.pop(unused.address))

    def _add_link(self, address: Address, grant: bytes) -> None:
        self._links[address] = Link(address, grant, self._room, self._key, self._entropy(packets.NONCE_BYTES))

    @property
    def failure(self) -> str | None:
        """Only before the first peer is heard. From then on, the transport's timeouts decide."""
        if self._routes:
            return None
        links = self._links.values()
        late = self._now > GIVE_UP_SECONDS
        if self._up_at is None and (late or all(link.is_refused for link in links)):
            return self._problem()
        if late and self._sought and any(link.refusal for link in links):
            return self._problem()
        if self._now - (self._up_at or 0) > _ALONE_GIVE_UP_SECONDS:
            return self._problem()
        if late and self._sought:
            return (
                "the relay answers, but the host of this invite is not there. The match may be over, or its "
                "game is not calling update(). Ask for a new invite."
            )
        return None

    @property
    def outage(self) -> str | None:
        """Why no relay has been usable for some seconds, whoever has been heard before."""
        return self._problem() if self._now - (self._up_at or 0) > GIVE_UP_SECONDS else None

    def _problem(self) -> str:
        return relay_problem({link.address: link.refusal for link in self._links.values()})
