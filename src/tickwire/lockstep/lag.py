"""What the router does about a player who lags: it slows the match to that player's pace, or goes on without them."""

import math
from dataclasses import dataclass

from tickwire.base.pacing import FULL_SPEED_PERCENT, LAGGING_SILENCE_SECONDS, LagCause, speed_for
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import MAX_CATCH_UP_SECONDS
from tickwire.lockstep.log import Log
from tickwire.lockstep.member import Member, Phase

# The match slows this far for a guest. One that needs more counts as lagging, and becomes absent.
MIN_GUEST_SPEED_PERCENT = 50
# An absent player who would need longer than this to run the log is sent a checkpoint.
MAX_LOG_CATCH_UP_SECONDS = 3.0

_MEASURING_SECONDS = 1.0
# A player that is catching up at this many times the tick rate needs no help.
_GAINING_SPEED = 1.25


@dataclass
class _Record:
    measured_at: float
    measured_tick: int
    # The ticks that it ran in a whole second with ticks waiting, as a share of the tick rate. None until then.
    top_speed: float | None = None
    late_seconds: float = 0.0
    slow_at: float = -math.inf


class LagMonitor:
    def __init__(self, config: m.MatchConfig, log: Log, host: int, members: list[Member], now: float) -> None:
        self._config = config
        self._log = log
        self._host = host
        self._members = members
        self._records: dict[Member, _Record] = {}
        self._now = now

    def review(self, now: float, waiting_for: dict[Member, float]) -> None:
        """Moves players between ACTIVE, ABSENT and CATCHING_UP."""
        elapsed, self._now = min(now - self._now, MAX_CATCH_UP_SECONDS), now
        self._records = {
            member: self._records.get(member) or _Record(now, member.tick)
            for member in self._members
            if member.player is not None
        }
        for member, record in self._records.items():
            self._measure(member, record)
            too_slow = self._speed_for(member) < self._least_speed(member)
            record.late_seconds = record.late_seconds + elapsed if too_slow or member in waiting_for else 0.0
            if member.phase in (Phase.CATCHING_UP, Phase.ABSENT) and not too_slow and self._is_near(member):
                member.move(Phase.ACTIVE)
            elif member.phase in (Phase.ACTIVE, Phase.CATCHING_UP) and self.may_go_on_without(member):
                member.move(Phase.ABSENT)

    def may_go_on_without(self, member: Member) -> bool:
        config = self._config
        if not config.plays_on or member.player == self._host or member not in self._records:
            return False
        late_seconds = self._records[member].late_seconds if member.phase is Phase.ACTIVE else 0.0
        return max(member.silence, late_seconds) >= config.patience_seconds and not self._is_cut_off()

    def wanted_speed(self) -> int:
        """In percent of the tick rate."""
        wanted = FULL_SPEED_PERCENT
        for member, record in self._records.items():
            if member.backlog and member.silence < LAGGING_SILENCE_SECONDS:
                top_speed = record.top_speed or 0.0
                needs_help = (
                    self._least_speed(member) <= FULL_SPEED_PERCENT * top_speed and top_speed < _GAINING_SPEED
                )
                if member.phase is Phase.ACTIVE or (needs_help and member.phase is not Phase.ABSENT):
                    wanted = min(wanted, max(self._speed_for(member), self._least_speed(member)))
        return wanted

    def needs_checkpoint(self, member: Member) -> bool:
        """Whether an absent player is fast enough to play, but not to make up what it missed."""
        speed = self._records[member].top_speed if member in self._records else None
        if member.phase is not Phase.ABSENT or speed is None:
            return False
        if self._log.state.is_present(member.player) and member.player not in self._log.state.absent:
            return False  # The game is to hear of the absence first.
        unrun_seconds = (member.held - member.tick) / self._config.tick_rate
        is_hopeless = unrun_seconds > max(self._config.max_lag, (speed - 1) * MAX_LOG_CATCH_UP_SECONDS)
        return is_hopeless and FULL_SPEED_PERCENT * speed >= MIN_GUEST_SPEED_PERCENT

    def cause(self, member: Member) -> LagCause:
        record = self._records.get(member)
        is_slow = record is not None and self._now - record.slow_at < _MEASURING_SECONDS
        unreceived_seconds = (
            (self._log.end - member.held) / self._config.tick_rate if member.gets_log else 0.0
        )
        delay = max(member.link.rtt, unreceived_seconds / 2)
        return LagCause.of(delay, member.silence, is_slow=is_slow)

    def _measure(self, member: Member, record: _Record) -> None:
        now = self._now
        if self._speed_for(member) < FULL_SPEED_PERCENT:
            record.slow_at = now
        if not member.backlog or member.silence > LAGGING_SILENCE_SECONDS:
            record.measured_at, record.measured_tick, record.top_speed = now, member.tick, None
        elif now - record.measured_at >= _MEASURING_SECONDS:
            ticks_per_second = (member.tick - record.measured_tick) / (now - record.measured_at)
            record.measured_at, record.measured_tick = now, member.tick
            record.top_speed = ticks_per_second / self._config.tick_rate

    def _speed_for(self, member: Member) -> int:
        return speed_for(member.backlog / self._config.tick_rate, self._config.max_lag)

    def _least_speed(self, member: Member) -> int:
        return MIN_GUEST_SPEED_PERCENT if self._config.plays_on and member.player != self._host else 0

    def _is_near(self, member: Member) -> bool:
        config = self._config
        is_heard = member.silence < min(LAGGING_SILENCE_SECONDS, config.patience_seconds)
        return is_heard and member.seconds_behind(self._log.end, config.tick_rate) <= config.max_lag / 2

    def _is_cut_off(self) -> bool:
        """A host that has lost most of the players may be the one who is missing, and they may have elected another."""
        players = [member for member in self._records if member.phase is Phase.ACTIVE]
        silence = min(LAGGING_SILENCE_SECONDS, self._config.patience_seconds / 2)
        return sum(member.silence > silence for member in players) > len(players) / 2
