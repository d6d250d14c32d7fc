"""A peer's checksums in rounds of half a second, and the states behind them, kept for a diagnosis."""

import math
import statistics
from collections import deque
from dataclasses import dataclass

from tickwire.desync.blame import Evidence
from tickwire.match import messages
from tickwire.match.rounds import MAX_CHECK_INTERVAL_SECONDS, MAX_OPEN_ROUNDS, ticks_per_round
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.sim.digests import combine
from tickwire.sim.world import World
from tickwire.state import capture, checksum, digest, require_restorable
from tickwire.transport.timing import Stopwatch

# The share of the time that an adaptive check aims for. The rest of 5% is for garbage collection and extras.
CHECK_BUDGET = 0.03
# A state this cheap, as a share of a tick, is captured a second time to catch changes between ticks.
CHEAP_SHARE = 0.01
# Captures kept as evidence. Past it the oldest agreed ones go, and then new ones are not kept.
MAX_EVIDENCE_BYTES = 64 << 20
MIN_STATES_KEPT = 3
# Agreed rounds are kept this long where a spectator, who trails, may yet dispute them.
ROUNDS_KEPT_FOR_SPECTATORS = 8
# Under rollback, the predicted game of a dear state is compared once in this many checks.
_DEAR_PREDICTION_INTERVAL = 8
_LARGE_STATE_BYTES = 200_000


@dataclass
class Check:
    checksum: int
    state: Checkpoint | None
    between: bytes | None = None
    untouched: bool = False
    # Under rollback, the predicted game where it should have equalled `state` and did not.
    predicted: bytes | None = None


class ChecksumHistory:
    """Watches one world from where it stands. `fixed_every` is the game's own choice of interval, if any."""

    def __init__(
        self, world: World, tick_rate: int, fixed_every: int | None, kept_rounds: int, stopwatch: Stopwatch
    ):
        self.world = world
        self._tick_rate = tick_rate
        self._round_ticks = ticks_per_round(tick_rate)
        self._fixed_every = fixed_every
        self._kept_rounds = kept_rounds
        self._stopwatch = stopwatch
        self._costs_seconds: deque[float] = deque(maxlen=7)
        origin = self._timed_checkpoint()
        # The first capture in a process is slow for reasons of its own, which a large state dwarfs.
        if len(origin.game) < _LARGE_STATE_BYTES:
            self._timed_checkpoint()
        # By tick. The first entry is the state before the first tick watched.
        self.checks = {world.tick - 1: Check(digest(origin.game), origin)}
        # All that the checked states have held, for a replay to define.
        self.names: set[tuple[str, ...]] = set()
        self._largest_bytes = len(origin.game)
        self._tick_inputs: dict[int, TickInput] = {}
        self._between: bytes | None = None
        self._untouched = True
        self._ending: messages.Ending | None = None
        self.votes: dict[int, messages.RoundDigest] = {}
        # Only whole rounds are voted on.
        self._first_round = self._first_open_round = -(-world.tick // self._round_ticks)

    def introduce(self) -> list[messages.ToHost]:
        """What a host that knows nothing of this peer needs to hear."""
        if self.world.ended and self._ending is None:
            self._close_round(self.world.tick - 1)
        return [messages.Ready(self._first_open_round, self._wanted_every()), *self.votes.values()]

    @property
    def last_round(self) -> int | None:
        return max(self.votes, default=None)

    def is_checked(self, tick: int, every: int) -> bool:
        return tick % every == 0 and tick >= self._first_round * self._round_ticks

    def wants_prediction(self, tick: int, every: int) -> bool:
        """Whether the predicted game after `tick` is worth comparing too."""
        return self.is_checked(tick, every) and (
            self._captures_twice() or tick // every % _DEAR_PREDICTION_INTERVAL == 0
        )

    def look_for_outside_writes(self) -> None:
        """Before a step, when the interface has had the game since the last one."""
        last = self.checks.get(self.world.tick - 1)
        self._untouched = False
        if last and self._captures_twice():
            found = capture(self.world.game)
            self._untouched = digest(found) == last.checksum
            self._between = None if self._untouched else found

    def after_step(self, tick_input: TickInput, every: int) -> messages.RoundDigest | None:
        world, tick = self.world, self.world.tick - 1
        self._tick_inputs[tick] = tick_input
        if self.is_checked(tick, every) or world.ended:
            state = self._timed_checkpoint()
            self.names.update(require_restorable(state.game, world.spec.game_class, world.game))
            self._keep(tick, Check(digest(state.game), state, self._between, self._untouched))
            self._untouched = True
        self._between = None
        ends_round = (tick + 1) % self._round_ticks == 0 and tick >= self._first_round * self._round_ticks
        return self._close_round(tick) if ends_round or world.ended else None

    def matches_prediction(self, predicted: bytes) -> bool:
        """Compares the game that the player saw after the last tick with the confirmed one."""
        check = self.checks.get(self.world.tick - 1)
        if check is None or digest(predicted) == check.checksum:
            return True
        check.predicted = predicted if check.state else None
        return False

    def settle(self, round_number: int, agreed: int) -> list[tuple[int, int]] | None:
        """Takes the players' digest of a round. Returns this peer's checksums in it, or None if they differ."""
        vote, checksums = self.votes.get(round_number), self.checksums(round_number)
        self._forget_through(round_number)
        if vote is None:
            return []
        return checksums if vote.digest == agreed else None

    def unsettled(self) -> list[tuple[int, int]]:
        first_tick = self._first_open_round * self._round_ticks
        return [(tick, check.checksum) for tick, check in self.checks.items() if tick >= first_tick]

    def lead_up(self, first_tick: int, last_tick: int) -> tuple[Checkpoint | None, list[TickInput]]:
        """The last state kept from before `first_tick`, and the input from there through `last_tick`."""
        previous = max((tick for tick in self.checks if tick < first_tick), default=None)
        if previous is None:
            return None, []
        return self.checks[previous].state, [
            self._tick_inputs[tick] for tick in range(previous + 1, last_tick + 1)
        ]

    def unproven_since(self, tick: int) -> int | None:
        """The tick of the reload that gave this peer its game, if `tick` is the first check since."""
        reloaded, is_first = self.world.reloaded, self._first_open_round == self._first_round
        is_in_step = tick in self.checks and self.checks[tick].between is None
        return reloaded[0].tick if reloaded and is_first and is_in_step and reloaded[0].tick <= tick else None

    def evidence(self, tick: int, since: int | None) -> Evidence | None:
        check = self.checks.get(tick)
        if check is None or check.state is None:
            return None
        if (reloaded := self.world.reloaded) and reloaded[0].tick == since and not check.between:
            return Evidence(reloaded[0], reloaded[1][: max(0, tick + 1 - reloaded[0].tick)], check.state)
        return Evidence(*self.lead_up(tick, tick), check.state, check.between, check.untouched)

    def rebuild(self) -> World | None:
        """A copy of the world as it was before its latest step began, from the last state kept."""
        state = next((check.state for check in reversed(self.checks.values()) if check.state), None)
        if state is None:
            return None
        world = World(self.world.spec, state)
        while world.tick in self._tick_inputs:
            world.step(self._tick_inputs[world.tick])
        return world

    def checksums(self, round_number: int) -> list[tuple[int, int]]:
        ticks = range(round_number * self._round_ticks, (round_number + 1) * self._round_ticks)
        return [(tick, self.checks[tick].checksum) for tick in ticks if tick in self.checks]

    def _close_round(self, tick: int) -> messages.RoundDigest:
        number = max(tick // self._round_ticks, self._first_round)
        if self.world.ended:
            self._ending = max(tick, 0), checksum(self.world.result)
        vote = messages.RoundDigest(
            number, combine(self.checksums(number)), self._wanted_every(), self._ending
        )
        self.votes[number] = vote
        if len(self.votes) > MAX_OPEN_ROUNDS:
            self._forget_through(min(self.votes))
        return vote

    def _keep(self, tick: int, check: Check) -> None:
        self.checks[tick] = check
        self._largest_bytes = max(self._largest_bytes, _size(check))
        if self._largest_bytes * len(self.checks) <= MAX_EVIDENCE_BYTES:
            return
        first_open_tick = self._first_open_round * self._round_ticks
        agreed = [kept for number, kept in self.checks.items() if number < first_open_tick]
        # The last agreed state is where a re-run starts.
        for spare in [*(each for each in agreed[:-1] if each.state), check]:
            sizes = [_size(kept) for kept in self.checks.values() if kept.state]
            if sum(sizes) > MAX_EVIDENCE_BYTES and len(sizes) > MIN_STATES_KEPT:
                spare.state = spare.between = spare.predicted = None

    def _forget_through(self, round_number: int) -> None:
        self._first_open_round = max(self._first_open_round, round_number + 1)
        self.votes = {number: vote for number, vote in self.votes.items() if number > round_number}
        boundary = (round_number + 1 - self._kept_rounds) * self._round_ticks
        older = [tick for tick in self.checks if tick < boundary]
        for tick in older[:-1]:
            del self.checks[tick]
        if older:
            self._tick_inputs = {
                tick: tick_input for tick, tick_input in self._tick_inputs.items() if tick > older[-1]
            }

    def _timed_checkpoint(self) -> Checkpoint:
        started = self._stopwatch()
        state = self.world.checkpoint()
        self._costs_seconds.append(self._stopwatch() - started)
        return state

    def _cost_share(self) -> float:
        """Of one tick's time. The median ignores a moment in which the machine was busy with something else."""
        return statistics.median_low(self._costs_seconds) * self._tick_rate

    def _captures_twice(self) -> bool:
        return self._fixed_every == 1 or self._cost_share() <= CHEAP_SHARE

    def _wanted_every(self) -> int:
        affordable = max(1, math.ceil(self._cost_share() / CHECK_BUDGET))
        return self._fixed_every or min(affordable, MAX_CHECK_INTERVAL_SECONDS * self._tick_rate)


def _size(check: Check) -> int:
    return (
        (len(check.state.game) if check.state else 0)
        + len(check.between or b"")
        + len(check.predicted or b"")
    )
