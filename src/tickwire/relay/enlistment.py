"""A worker's side of its talk with the relays: it reports its load, takes their orders and answers them. Sans-IO."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tickwire.relay import packets
from tickwire.relay.inquiry import GivenRelay
from tickwire.relay.link import SILENCE_SECONDS
from tickwire.relay.member import MAX_GIVEN_LINKS, MAX_REFERRED_LINKS, relay_problem
from tickwire.relay.packets import (
    MAX_ANSWERS,
    Answer,
    Challenge,
    Enlisted,
    Load,
    Order,
    Reason,
    Refusal,
    Report,
)
from tickwire.transport import Address, Clock, Entropy

# Five of these may be lost before the relay takes the worker for dead.
_REPORT_SECONDS = 0.45
# A change of load that answers no order waits this long, so that a busy worker sends few reports.
_CHANGE_SECONDS = 0.05
# A standby is kept until a relay that was given has been back for this long.
_STANDBY_SECONDS = 5.0


@dataclass(eq=False)
class RelayContact:
    address: Address
    token: str
    nonce: bytes
    is_given: bool
    challenge: Challenge | None = None
    refusal: Reason | None = None
    heard_at: float = -math.inf
    challenged_at: float = -math.inf
    sent_at: float = -math.inf
    sent_load: Load | None = None
    answers: list[Answer] = field(default_factory=list)


class Enlistment:
    """It reports to every relay that was given, and while none of those answers, to the standbys that they named."""

    def __init__(self, game: bytes, relays: Sequence[GivenRelay], entropy: Entropy, now: float) -> None:
        self.id = entropy(packets.MEMBER_BYTES)
        self.drops: Counter[str] = Counter()
        self._game = game
        self._entropy = entropy
        self._clock = Clock(now)
        self._contacts: dict[Address, RelayContact] = {}
        self._sequence = 0
        self._alone_at = -math.inf
        self.set_relays(relays)

    @property
    def up(self) -> list[RelayContact]:
        return [each for each in self._contacts.values() if self._is_up(each)]

    @property
    def is_refused(self) -> bool:
        """Whether all the relays that answer turn this worker down, for a reason that waiting will not cure."""
        refusals = {each.refusal for each in self._contacts.values() if each.refusal or each.challenge}
        return bool(refusals) and not refusals & {None, Reason.stopping, Reason.workers}

    @property
    def problem(self) -> str:
        refusals = {address: each.refusal for address, each in self._contacts.items() if each.is_given}
        return relay_problem(refusals, self._places)

    def set_relays(self, relays: Sequence[GivenRelay]) -> None:
        """Again whenever their names have been looked up anew."""
        self._places = [relay.place for relay in relays]
        given = [(address, relay.token) for relay in relays for address in relay.addresses][:MAX_GIVEN_LINKS]
        old, self._contacts = self._contacts, {}
        for address, token in given:
            self._contacts[address] = old.get(address) or self._new_contact(address, token, is_given=True)
        self._contacts |= {address: each for address, each in old.items() if not each.is_given}

    def receive(
        self, arrived: Iterable[tuple[bytes, Address]], now: float
    ) -> list[tuple[Order, RelayContact]]:
        """Answer each order by adding to its contact's `answers`."""
        self._clock.advance(now)
        orders = []
        for datagram, source in arrived:
            contact = self._contacts.get(source)
            packet = packets.decode(datagram) if contact else None
            if not (contact and packet and packet.nonce == contact.nonce):
                self.drops["relay"] += 1
            elif isinstance(packet, Order):
                orders.append((packet, contact))
            else:
                self._read(packet, contact)
        return orders

    def transmit(self, load: Load) -> list[tuple[bytes, Address]]:
        now, outbox = self._clock.awake, []
        if now > SILENCE_SECONDS and not any(each.is_given for each in self.up):
            self._alone_at = now
        for contact in self._contacts.values():
            interval = _CHANGE_SECONDS if load != contact.sent_load else _REPORT_SECONDS
            is_wanted = contact.is_given or now - self._alone_at < _STANDBY_SECONDS
            is_due = is_wanted and now - contact.sent_at >= interval
            while is_due or contact.answers:
                outbox.append((self._report(contact, load), contact.address))
                is_due, contact.sent_at, contact.sent_load = False, now, load
        return outbox

    def _report(self, contact: RelayContact, load: Load) -> bytes:
        answers, contact.answers = tuple(contact.answers[:MAX_ANSWERS]), contact.answers[MAX_ANSWERS:]
        cookie = contact.challenge.cookie if contact.challenge else b""
        self._sequence += 1
        report = Report(
            contact.nonce, packets.VERSION, cookie, self.id, self._sequence, self._game, load, answers
        )
        report.proof = report.proof_under(contact.token)
        return packets.encode(report)

    def _read(self, packet: packets.Control, contact: RelayContact) -> None:
        match packet:
            case Challenge() if not self._has_alias(contact, packet):
                contact.sent_at = contact.sent_at if contact.challenge == packet else -math.inf
                contact.challenge, contact.challenged_at = packet, self._clock.awake
            case Challenge():
                contact.challenge = None
            case Refusal(_, reason):
                contact.refusal, contact.heard_at = reason, -math.inf
            case Enlisted(_, standbys):
                contact.refusal, contact.heard_at = None, self._clock.awake
                self._learn(standbys, contact.token)

    def _has_alias(self, contact: RelayContact, challenge: Challenge) -> bool:
        """A relay holds a worker at one address, so reports by its IPv4 and its IPv6 would undo each other."""
        return any(
            each is not contact
            and each.challenge
            and each.challenge.relay == challenge.relay
            and self._clock.awake - max(each.heard_at, each.challenged_at) < SILENCE_SECONDS
            for each in self._contacts.values()
        )

    def _learn(self, standbys: Iterable[Address], token: str) -> None:
        for address in standbys:
            if address not in self._contacts:
                self._contacts[address] = self._new_contact(address, token, is_given=False)
        known = [each for each in self._contacts.values() if not each.is_given]
        for contact in sorted(known, key=self._is_up)[:-MAX_REFERRED_LINKS]:
            del self._contacts[contact.address]

    def _new_contact(self, address: Address, token: str, *, is_given: bool) -> RelayContact:
        return RelayContact(address, token, self._entropy(packets.NONCE_BYTES), is_given)

    def _is_up(self, contact: RelayContact) -> bool:
        return self._clock.awake - contact.heard_at < SILENCE_SECONDS
