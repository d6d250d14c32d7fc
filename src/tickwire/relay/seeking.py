"""A player's question to the relays for a seat in a worker's room. Sans-IO."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from tickwire.base.errors import EndReason
from tickwire.lobby import Invite
from tickwire.net import format_address
from tickwire.relay import packets
from tickwire.relay.inquiry import GivenRelay, Inquiry, Search
from tickwire.relay.member import GIVE_UP_SECONDS
from tickwire.relay.packets import Outcome, Placed, Seek
from tickwire.transport import Address, Entropy
from tickwire.transport.keys import FINGERPRINT_BYTES

# Other relays of a fleet to which one player lets itself be sent.
MAX_REFERRED_RELAYS = 8

# Long enough for a fleet to notice that a relay or a worker has died, and to name another.
_LAST_SECONDS = 12.0
_TURN_SECONDS = 1.5
# After a refusal, the next turn comes this soon.
_RETURN_SECONDS = 0.2
# For each refusal: how long the player goes on asking, since workers come and go, and what it is told then.
_REFUSALS = {
    Outcome.no_worker: (
        3.0,
        EndReason.unreachable,
        "no worker on the relay at {} runs this game. Whoever runs the service starts one with "
        "`tickwire serve game.py:Game --relay TOKEN@host:port`.",
    ),
    Outcome.version: (
        3.0,
        EndReason.version,
        "the workers on the relay at {} run another version of this game. Update the game.",
    ),
    Outcome.full: (
        GIVE_UP_SECONDS,
        EndReason.full,
        "every worker on the relay at {} is full or stopping. Try again later.",
    ),
    Outcome.address_limit: (
        GIVE_UP_SECONDS,
        EndReason.full,
        "players at your address hold as many rooms or seats as the service at {} allows "
        "(--max-address-rooms). Try again later.",
    ),
    Outcome.options: (
        0.0,
        EndReason.refused,
        "the worker on the relay at {} could not read the room's options.",
    ),
    Outcome.failed: (
        0.0,
        EndReason.error,
        "the game raised an error as the service at {} opened a room for it.",
    ),
}


class SeatSearch(Search):
    """The relays take turns at the question, since each that was asked would have a seat kept."""

    def __init__(self, seek: Seek, relays: Sequence[GivenRelay], entropy: Entropy, now: float) -> None:
        super().__init__(relays, entropy, now)
        self._seek = seek
        self._entropy = entropy
        self._given = list(self._inquiries.values())
        self._current: Inquiry | None = None
        self._referral: Inquiry | None = None
        self._turn_at = 0.0
        self._turns: dict[Inquiry, float] = {}
        self._refusal: tuple[Outcome, Address] | None = None

    @property
    def failure(self) -> str | None:
        seconds = self._clock.awake
        if self.invite:
            return None
        if self._refusal:
            patience, reason, message = _REFUSALS[self._refusal[0]]
            if seconds >= patience:
                self.reason = reason
                return message.format(format_address(self._refusal[1]))
        if not self.challenges:
            return self._outage()
        if seconds > _LAST_SECONDS:
            return "the relay answered, but no worker gave this player a seat. Try again later."
        return None

    def _asked(self) -> Iterable[Inquiry]:
        """One with no cookie yet is only asked for that, and the first to give one has the first turn."""
        now = self._clock.awake
        if self._current is None or now - self._turn_at > _TURN_SECONDS:
            ready = (each for each in self._given if each.challenge)
            self._turn_to(min(ready, key=lambda each: self._turns.get(each, -1.0), default=None))
        return [
            each
            for each in self._inquiries.values()
            if each is self._current or (each in self._given and not each.challenge)
        ]

    def _turn_to(self, inquiry: Inquiry | None) -> None:
        self._current, self._referral, self._turn_at = inquiry, None, self._clock.awake
        if inquiry:
            self._turns[inquiry] = inquiry.ask_at = inquiry.answered_at = self._turn_at

    def _question(self, inquiry: Inquiry) -> Seek:
        return replace(self._seek, was_referred=inquiry is self._referral)

    def _answered(self, inquiry: Inquiry, answer: packets.Control) -> None:
        if not isinstance(answer, Placed) or self.invite:
            return
        if answer.place and len(answer.place.body) == FINGERPRINT_BYTES:
            place = answer.place if inquiry in self._given else replace(answer.place, relay=inquiry.address)
            self.invite = Invite(place.body, b"", relay_room=self.room_at([place], inquiry.relay))
        elif inquiry is not self._current:
            return
        elif answer.relay:
            self._follow(inquiry, answer.relay)
        elif answer.outcome in _REFUSALS:
            # What one relay lacks, another of the fleet may have.
            is_local = inquiry is self._referral and answer.outcome in (Outcome.no_worker, Outcome.version)
            self._refusal = self._refusal if is_local else (answer.outcome, inquiry.relay.place)
            self._turn_at = min(self._turn_at, self._clock.awake - _TURN_SECONDS + _RETURN_SECONDS)

    def _follow(self, inquiry: Inquiry, relay: Address) -> None:
        if relay not in self._inquiries and len(self._inquiries) < len(self._given) + MAX_REFERRED_RELAYS:
            self._inquiries[relay] = Inquiry(inquiry.relay, relay, self._entropy)
        if inquiry is not self._referral and relay in self._inquiries:
            self._turn_to(self._inquiries[relay])
            self._referral, self._refusal = self._current, None
