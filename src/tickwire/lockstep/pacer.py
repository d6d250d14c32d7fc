"""The router's clock, and who holds it up."""

from collections.abc import Iterable

from tickwire.lockstep.clock import EPSILON_TICKS
from tickwire.lockstep.limits import MAX_CATCH_UP_SECONDS
from tickwire.lockstep.member import Member
from tickwire.lockstep.messages import MatchConfig


class Pacer:
    """`position` counts ticks. Time in which it could not advance adds up in `slipped_seconds`."""

    def __init__(self, config: MatchConfig, tick: int, now: float) -> None:
        self.position = float(tick)
        self.running = False
        self.slipped_seconds = 0.0
        # Those whom the match waits for, and for how many seconds of this machine's own running time.
        self.waiting_for: dict[Member, float] = {}
        self._config = config
        self._now = now

    def advance(self, now: float, limit: float) -> None:
        """Moves on to `now`, but not past `limit`."""
        rate = self._config.tick_rate
        elapsed_ticks = (now - self._now) * rate
        wanted = self.position + elapsed_ticks
        most = self.position + max(MAX_CATCH_UP_SECONDS * rate, 2)
        self.position = max(self.position, min(wanted, most, limit))
        self.running = self.position < limit
        self.slipped_seconds += (wanted - self.position) / rate
        for member in self.waiting_for:
            self.waiting_for[member] += min(now - self._now, MAX_CATCH_UP_SECONDS)
        self._now = now

    def rewind(self, tick: int) -> None:
        """A pause begins at `tick`, which the clock may have passed."""
        self.slipped_seconds += max(0.0, self.position - tick) / self._config.tick_rate
        self.position, self.running = float(tick), False

    def is_due(self, tick: int) -> bool:
        return self.position + EPSILON_TICKS >= tick + 1

    def laggards(self, members: Iterable[Member], sealed: int) -> list[Member]:
        """Players over `max_lag` behind. One stays listed until it has made up half, or play would flicker."""
        config = self._config
        return [
            member
            for member in members
            if member.seconds_behind(sealed, config.tick_rate)
            > config.max_lag / (1 + (member in self.waiting_for))
        ]

    def wait_for(self, members: Iterable[Member]) -> None:
        self.waiting_for = {member: self.waiting_for.get(member, 0.0) for member in members}

    def long_holdups(self) -> list[Member]:
        """A player who is still loading at the start, or briefly late under rollback, is no news yet."""
        config = self._config
        return [
            p
            for p, waited in self.waiting_for.items()
            if (p.counts and not config.window) or waited > config.max_lag
        ]

    def seconds_left(self, member: Member) -> float:
        """Until a holdup times out: by silence, or by talking without catching up."""
        return max(0.0, self._config.timeout - max(member.link.silence, self.waiting_for[member]))
