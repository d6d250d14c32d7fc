"""The router's clock, and the two strategies for when a tick is sealed.

In lockstep the router seals on its own clock, and tells the peers of any time that it stood still.

Under rollback peers run level with the router's clock, and each promises as it goes to stamp no more commands before
some tick. The router announces commands at once and seals a tick when all have promised past it. It does not seal over
a late player, as it does in lockstep, since that would move a command which its sender has already seen run.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

from tickwire.base.pacing import FULL_SPEED_PERCENT, Throttle
from tickwire.lockstep import messages as m
from tickwire.lockstep.clock import EPSILON_TICKS
from tickwire.lockstep.limits import MAX_CATCH_UP_SECONDS
from tickwire.lockstep.log import Log
from tickwire.lockstep.member import Member, Phase, broadcast, player_ids
from tickwire.lockstep.sequencer import Sequencer

CLOCK_SYNC_INTERVAL_SECONDS = 1 / 30 - 1e-6


class Sealing(ABC):
    """`waiting_for` has those who hold the match up, and for how many seconds of this machine's running time."""

    announces_early: bool

    def __init__(self, config: m.MatchConfig, log: Log, members: list[Member], now: float) -> None:
        self.sequencer = Sequencer(log, config, members, announce_early=self.announces_early)
        self.waiting_for: dict[Member, float] = {}
        self.throttle = Throttle()
        self._config = config
        self._log = log
        self._members = members
        self._position = float(log.end)  # In ticks.
        self._running = False
        self._stopped_seconds = 0.0
        self._now = now

    @abstractmethod
    def seal_due(self, now: float, players: list[Member], seal: Callable[[], bool]) -> None:
        """Calls `seal` for each tick that is due and that `players` allow, until it returns False."""

    @abstractmethod
    def before_seal(self) -> None: ...

    @abstractmethod
    def prepare_pause(self) -> bool:
        """Whether a pause may begin with the tick that is being sealed."""

    @abstractmethod
    def publish_clock(self, now: float, players: list[Member]) -> None: ...

    def seconds_to_next_tick(self) -> float:
        """Infinite while the clock waits for a message."""
        if not self._running or self.waiting_for:
            return math.inf
        return (1 - (self._position + EPSILON_TICKS) % 1) / (self._config.tick_rate * self._speed)

    def stalled_by(self) -> list[Member]:
        """A player who is still loading at the start, or is only briefly late, is no news yet."""
        return [member for member, waited in self.waiting_for.items() if waited > self._config.max_lag]

    def stand_still(self, now: float, waiting_for: list[Member]) -> None:
        self._advance(now, self._log.end)
        self._wait_for(waiting_for)

    def rewind(self) -> None:
        """A pause has begun, which the clock may have passed."""
        self._stopped_seconds += max(0.0, self._position - self._log.end) / self._config.tick_rate
        self._position, self._running = float(self._log.end), False

    def seconds_left(self, member: Member) -> float:
        """Until a member that is waited for times out: by silence, or by talking without catching up."""
        return max(0.0, self._config.timeout - max(member.link.silence, self.waiting_for[member]))

    @property
    def _speed(self) -> float:
        return self.throttle.percent / FULL_SPEED_PERCENT

    def _advance(self, now: float, limit: float) -> None:
        rate = self._config.tick_rate
        wanted = self._position + (now - self._now) * rate * self._speed
        most = self._position + max(MAX_CATCH_UP_SECONDS * rate, 2)
        self._position = max(self._position, min(wanted, most, limit))
        self._running = self._position < limit
        self._stopped_seconds += (wanted - self._position) / rate
        for member in self.waiting_for:
            self.waiting_for[member] += min(now - self._now, MAX_CATCH_UP_SECONDS)
        self._now = now

    def _may_follow_another(self, member: Member) -> bool:
        """This machine has slept or was given up on, and another may be sealing these ticks."""
        return member.link.unheard_seconds > self._config.patience_seconds or not member.connected

    def _is_due(self) -> bool:
        return self._position + EPSILON_TICKS >= self._log.end + 1

    def _wait_for(self, members: list[Member]) -> None:
        self.waiting_for = {member: self.waiting_for.get(member, 0.0) for member in members}


class LockstepSealing(Sealing):
    """Seals on the clock, which stops only while a player is over `max_lag` behind."""

    announces_early = False

    def seal_due(self, now: float, players: list[Member], seal: Callable[[], bool]) -> None:
        lagging = [member for member in players if self._lags(member)]
        self._advance(now, self._log.end + 1 if lagging else math.inf)
        while not lagging and self._is_due() and seal():
            pass
        self._wait_for(lagging)

    def before_seal(self) -> None:
        if self._stopped_seconds:
            self.sequencer.broadcast(m.ClockDelay(self._stopped_seconds))
        self._stopped_seconds = 0.0

    def prepare_pause(self) -> bool:
        return True

    def publish_clock(self, now: float, players: list[Member]) -> None:
        """The seals themselves carry it."""

    def stalled_by(self) -> list[Member]:
        overdue = super().stalled_by()
        return [member for member in self.waiting_for if member.phase is Phase.ACTIVE or member in overdue]

    def _lags(self, member: Member) -> bool:
        """One who is waited for must make up half, or play would flicker."""
        if self._may_follow_another(member):
            return True
        allowed_seconds = self._config.max_lag / (1 + (member in self.waiting_for))
        return member.seconds_behind(self._log.end, self._config.tick_rate) > allowed_seconds


class RollbackSealing(Sealing):
    """Seals a tick once no player can still stamp a command for it. The clock runs up to a window ahead."""

    announces_early = True
    _pause_tick: int | None = None
    _published_at, _published_running = -math.inf, False

    def seal_due(self, now: float, players: list[Member], seal: Callable[[], bool]) -> None:
        self._advance(now, self._log.end + self._config.window + 1)
        while self._is_due() and not self._awaited(players) and seal():
            pass
        self._wait_for([] if self._running else self._awaited(players))

    def before_seal(self) -> None:
        """Peers learn of a stop from the clock itself."""

    def prepare_pause(self) -> bool:
        """Peers may have predicted a whole window ahead. Pausing beyond that takes back none of their ticks."""
        if self._pause_tick is None:
            self._pause_tick = self._log.end + self._config.window - 1
            self.sequencer.broadcast(m.PauseAhead(self._pause_tick + 1))
        if self._log.end >= self._pause_tick:
            self._pause_tick = None
        return self._pause_tick is None

    def publish_clock(self, now: float, players: list[Member]) -> None:
        if (
            now - self._published_at >= CLOCK_SYNC_INTERVAL_SECONDS
            or self._running != self._published_running
        ):
            self._published_at, self._published_running = now, self._running
            sync = m.ClockSync(self._position, self._running, player_ids(self._awaited(players)))
            broadcast(self._members, sync, reliable=False)

    def _awaited(self, players: list[Member]) -> list[Member]:
        if self._log.state.paused_by is not None:
            return []
        return [each for each in players if each.promise <= self._log.end or self._may_follow_another(each)]
