"""Questions to relays from a machine that is in no room: where a code leads, and which matches are listed. Sans-IO."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tickwire.base.errors import EndReason
from tickwire.lobby import Invite, RelayRoom
from tickwire.lobby.invite import MAX_INVITE_ADDRESSES
from tickwire.lobby.short_codes import CodeKey
from tickwire.net import format_address
from tickwire.relay import packets
from tickwire.relay.member import GIVE_UP_SECONDS, MAX_GIVEN_LINKS, relay_problem
from tickwire.relay.packets import Browse, Challenge, Find, Found, Page, Place, Reason, Refusal, Seek
from tickwire.transport import Address, Clock, Entropy

# Listings that are read from one relay. More than anyone scrolls through.
MAX_LISTED_MATCHES = 1024

_RETRY_SECONDS = 0.2
# An address that has long been silent may be no relay at all.
_UNANSWERED_RETRY_SECONDS = 2.0
# A code that is a moment old may not have reached this relay yet.
_UNKNOWN_CODE_SECONDS = 1.5
_REFRESH_SECONDS = 1.0
_FORGET_SECONDS = 5.0
_UNSET_NONCE = bytes(packets.NONCE_BYTES)


class GivenRelay(NamedTuple):
    """An entry of `relay=`: its `place` as it was written, its token, and the addresses that its name has."""

    place: Address
    token: str
    addresses: Sequence[Address]


class Inquiry:
    """With one address of a relay. It repeats its question, with the relay's cookie once it has one."""

    def __init__(self, relay: GivenRelay, address: Address, entropy: Entropy) -> None:
        self.relay, self.address = relay, address
        self.refusal: Reason | None = None
        self.ask_at = self.answered_at = 0.0
        self._nonce = entropy(packets.NONCE_BYTES)
        self.challenge: Challenge | None = None

    def request(self, query: Find | Browse | Seek, now: float) -> list[tuple[bytes, Address]]:
        if now < self.ask_at:
            return []
        is_eager = now - self.answered_at < GIVE_UP_SECONDS
        self.ask_at = now + (_RETRY_SECONDS if is_eager else _UNANSWERED_RETRY_SECONDS)
        cookie = self.challenge.cookie if self.challenge else b""
        return [(packets.encode(replace(query, nonce=self._nonce, cookie=cookie)), self.address)]

    def receive(self, datagram: bytes, now: float) -> packets.Control | None:
        """The relay's answer to the question, if this is one."""
        packet = packets.decode(datagram)
        if packet is None or packet.nonce != self._nonce:
            return None
        if isinstance(packet, Challenge):
            self.ask_at = self.ask_at if self.challenge else now
            self.challenge = packet
        elif isinstance(packet, Refusal):
            self.refusal = packet.reason
        else:
            self.refusal, self.answered_at = None, now
            return packet
        return None


class Inquiries:
    """The same kind of question, to every address of the relays that were given."""

    def __init__(self, relays: Sequence[GivenRelay], entropy: Entropy, now: float) -> None:
        pairs = [(relay, address) for relay in relays for address in relay.addresses][:MAX_GIVEN_LINKS]
        self._relays = relays
        self._inquiries = {address: Inquiry(relay, address, entropy) for relay, address in pairs}
        self._clock = Clock(now)

    @property
    def challenges(self) -> dict[Address, Challenge]:
        return {address: each.challenge for address, each in self._inquiries.items() if each.challenge}

    def update(self, arrived: Iterable[tuple[bytes, Address]], now: float) -> list[tuple[bytes, Address]]:
        """Returns what to send."""
        self._clock.advance(now)
        for datagram, source in arrived:
            inquiry = self._inquiries.get(source)
            if inquiry and (answer := inquiry.receive(datagram, self._clock.awake)):
                self._answered(inquiry, answer)
        return [
            sent for each in self._asked() for sent in each.request(self._question(each), self._clock.awake)
        ]

    def room_at(self, places: Sequence[Place], asked: GivenRelay) -> RelayRoom:
        """The relays that hold the room come first. The rest are for when those die."""
        room, grant = places[0].room, places[0].grant
        relays = {place.relay or asked.place: grant for place in places} | {asked.place: grant}
        for other in self._relays:
            relays.setdefault(other.place, packets.grant_for(other.token, room) if other.token else grant)
        return RelayRoom(room, tuple(relays.items())[:MAX_INVITE_ADDRESSES], places[0].host)

    def _asked(self) -> Iterable[Inquiry]:
        return self._inquiries.values()

    def _question(self, inquiry: Inquiry) -> Find | Browse | Seek:
        raise NotImplementedError

    def _answered(self, inquiry: Inquiry, answer: packets.Control) -> None:
        raise NotImplementedError

    def _outage(self) -> str | None:
        """Why no relay answers, once that is certain."""
        inquiries = self._inquiries.values()
        is_silent = all(self._clock.awake - each.answered_at > GIVE_UP_SECONDS for each in inquiries)
        if not (is_silent or all(each.refusal for each in inquiries)):
            return None
        refusals = {each.address: each.refusal for each in inquiries}
        return relay_problem(refusals, [relay.place for relay in self._relays])


class Search(Inquiries):
    """Call `update` until there is an `invite` or a `failure`, which ends the session for that `reason`."""

    invite: Invite | None = None
    reason = EndReason.unreachable

    @property
    def failure(self) -> str | None:
        raise NotImplementedError


class CodeSearch(Search):
    def __init__(self, code: str, relays: Sequence[GivenRelay], entropy: Entropy, now: float) -> None:
        super().__init__(relays, entropy, now)
        self._key = CodeKey(code)
        self._find = Find(_UNSET_NONCE, packets.VERSION, b"", self._key.handle)
        self._last_answers: dict[Address, Found] = {}

    @property
    def failure(self) -> str | None:
        answers = self._last_answers
        if self.invite or not answers:
            return None if self.invite else self._outage()
        is_limited = any(each.is_limited for each in answers.values())
        is_certain = len(answers) == len({relay.place for relay in self._relays}) and not any(
            each.is_limited or each.is_early for each in answers.values()
        )
        if self._clock.awake < (_UNKNOWN_CODE_SECONDS if is_certain else GIVE_UP_SECONDS):
            return None
        names = " or ".join(map(format_address, answers))
        if is_limited:
            return (
                f"the relay at {names} was sent too many wrong codes to check this one. Wait a minute and try "
                "again, or ask the host for the invite."
            )
        if any(each.is_early for each in answers.values()):
            return f"the relay at {names} has only just started, and does not know this code yet. Try again."
        return (
            f"no match has the code {self._key.code} on the relay at {names}. Check it with the host, and that you "
            "both use the same relay. The match may be over."
        )

    def _question(self, inquiry: Inquiry) -> Find:
        return self._find

    def _answered(self, inquiry: Inquiry, answer: packets.Control) -> None:
        if not isinstance(answer, Found):
            return
        self._last_answers[inquiry.relay.place] = answer
        opened = {
            place: secrets for place in answer.places if (secrets := self._key.open(place.room, place.body))
        }
        if opened:
            fingerprint, token = next(iter(opened.values()))
            self.invite = Invite(fingerprint, token, relay_room=self.room_at(list(opened), inquiry.relay))


class _Reading:
    """One relay's list, by room. A pass over it that is under way has `seen` the rooms up to the cursor."""

    def __init__(self) -> None:
        self.places: dict[bytes, Place] = {}
        self.seen: set[bytes] = set()
        self.cursor = b""


class Browser(Inquiries):
    """Reads the relays' lists page by page, again and again."""

    def __init__(self, topic: bytes, relays: Sequence[GivenRelay], entropy: Entropy, now: float) -> None:
        super().__init__(relays, entropy, now)
        self._topic = topic
        self._readings = {inquiry: _Reading() for inquiry in self._inquiries.values()}

    @property
    def failure(self) -> str | None:
        return self._outage()

    @property
    def places(self) -> dict[bytes, tuple[Place, GivenRelay]]:
        """By room, each with the first relay that lists it."""
        found: dict[bytes, tuple[Place, GivenRelay]] = {}
        for inquiry, reading in self._readings.items():
            if self._clock.awake - inquiry.answered_at < _FORGET_SECONDS:
                for room, place in reading.places.items():
                    found.setdefault(room, (place, inquiry.relay))
        return found

    def _question(self, inquiry: Inquiry) -> Browse:
        return Browse(_UNSET_NONCE, packets.VERSION, b"", self._topic, self._readings[inquiry].cursor)

    def _answered(self, inquiry: Inquiry, answer: packets.Control) -> None:
        reading = self._readings[inquiry]
        if not isinstance(answer, Page) or answer.after != reading.cursor:
            return
        seen_before = len(reading.seen)
        for place in answer.places:
            if len(reading.seen) < MAX_LISTED_MATCHES:
                reading.places[place.room] = place
                reading.seen.add(place.room)
        if answer.next and seen_before < len(reading.seen) < MAX_LISTED_MATCHES:
            reading.cursor, inquiry.ask_at = answer.next, self._clock.awake
        else:
            reading.places = {room: place for room, place in reading.places.items() if room in reading.seen}
            reading.seen, reading.cursor = set(), b""
            inquiry.ask_at = self._clock.awake + _REFRESH_SECONDS
