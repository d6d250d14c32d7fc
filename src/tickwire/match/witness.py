"""A peer's checksums in rounds of half a second, and the evidence behind them."""

import math
import statistics
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from tickwire.base.errors import FormatError
from tickwire.desync.blame import Evidence, examine, reproduces
from tickwire.match import notes, packing
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.sim.digests import combine
from tickwire.sim.world import World
from tickwire.state import capture, checksum, digest, require_restorable

Stopwatch = Callable[[], float]

# The share of the time that an adaptive check aims for. The rest of 5% is for garbage collection and extras.
CHECK_BUDGET = 0.03
# A state this cheap, as a share of a tick, is captured a second time to catch changes between ticks.
CHEAP_SHARE = 0.01
# However dear the state, it is checked this often.
MAX_CHECK_INTERVAL_SECONDS = 10
# Captures kept as evidence. Past it the oldest agreed ones go, and then new ones are not kept.
MAX_EVIDENCE_BYTES = 64 << 20
MIN_STATES_KEPT = 3
# Agreed rounds are kept this long where a spectator, who trails, may yet dispute them.
ROUNDS_KEPT_FOR_SPECTATORS = 8
# Rounds wait this long for a verdict only in a match with nobody left to vote.
MAX_OPEN_ROUNDS = 1024
# Under rollback, the guessed game of a dear state is compared once in this many checks.
_DEAR_WITNESS_INTERVAL = 8


def ticks_per_round(tick_rate: int) -> int:
    return max(1, tick_rate // 2)


@dataclass
class _Check:
    checksum: int
    state: Checkpoint | None
    between: bytes | None = None
    untouched: bool = False
    # Under rollback, the guessed game where it should have equalled `state` and did not.
    guessed: bytes | None = None


class ChecksumHistory:
    """Watches one world from where it stands. `fixed_every` is the game's own choice of interval, if any."""

    def __init__(
        self, world: World, tick_rate: int, fixed_every: int | None, kept_rounds: int, stopwatch: Stopwatch
    ):
        self._world = world
        self._tick_rate = tick_rate
        self._round_ticks = ticks_per_round(tick_rate)
        self._fixed_every = fixed_every
        self._kept_rounds = kept_rounds
        self._stopwatch = stopwatch
        self._costs_seconds: deque[float] = deque(maxlen=7)
        self._timed_checkpoint()
        origin = self._timed_checkpoint()
        # By tick. The first entry is the state before the first tick watched.
        self._checks = {world.tick - 1: _Check(digest(origin.game), origin)}
        self._largest_bytes = len(origin.game)
        self._tick_inputs: dict[int, TickInput] = {}
        self._between: bytes | None = None
        self._untouched = True
        self._ending: notes.Ending | None = None
        self._ballots: dict[int, notes.RoundDigest] = {}
        # Only whole rounds are voted on.
        self._first_round = self._first_open_round = -(-world.tick // self._round_ticks)

    def introduce(self) -> list[notes.ToHost]:
        """What a host that knows nothing of this peer needs to hear."""
        if self._world.ended and self._ending is None:
            self._close_round(self._world.tick - 1)
        return [notes.Ready(self._first_open_round, self._wanted_every()), *self._ballots.values()]

    @property
    def last_round(self) -> int | None:
        return max(self._ballots, default=None)

    def is_checked(self, tick: int, every: int) -> bool:
        return tick % every == 0 and tick >= self._first_round * self._round_ticks

    def wants_guess(self, tick: int, every: int) -> bool:
        """Whether the guessed game after `tick` is worth comparing too."""
        return self.is_checked(tick, every) and (
            self._looks_twice() or tick // every % _DEAR_WITNESS_INTERVAL == 0
        )

    def look_for_tampering(self) -> None:
        """Before a step, when the interface has had the game since the last one."""
        last = self._checks.get(self._world.tick - 1)
        self._untouched = False
        if last and self._looks_twice():
            found = capture(self._world.game)
            self._untouched = digest(found) == last.checksum
            self._between = None if self._untouched else found

    def after_step(self, tick_input: TickInput, every: int) -> notes.RoundDigest | None:
        world, tick = self._world, self._world.tick - 1
        self._tick_inputs[tick] = tick_input
        if self.is_checked(tick, every) or world.ended:
            state = self._timed_checkpoint()
            require_restorable(state.game, world.spec.game_class)
            self._keep(tick, _Check(digest(state.game), state, self._between, self._untouched))
            self._untouched = True
        self._between = None
        ends_round = (tick + 1) % self._round_ticks == 0 and tick >= self._first_round * self._round_ticks
        return self._close_round(tick) if ends_round or world.ended else None

    def matches_guess(self, guessed: bytes) -> bool:
        """Compares the game that the player saw after the last tick with the confirmed one."""
        check = self._checks.get(self._world.tick - 1)
        if check is None or digest(guessed) == check.checksum:
            return True
        check.guessed = guessed if check.state else None
        return False

    def stray_in(self, round_number: int, agreed: int) -> notes.PredictionMismatch | None:
        """Once the players agree with this peer's confirmed game, a guessed one that differed was at fault."""
        ballot = self._ballots.get(round_number)
        for tick, _ in self._checksums(round_number) if ballot and ballot.digest == agreed else ():
            state, guessed = self._checks[tick].state, self._checks[tick].guessed
            if state and guessed:
                spec, lead_up = self._world.spec, self._lead_up(tick, tick)
                seen = msgspec.structs.replace(state, game=guessed)
                right = examine(spec, Evidence(*lead_up, state, untouched=True), guessed, right=True)
                return notes.PredictionMismatch(
                    tick, right, examine(spec, Evidence(*lead_up, seen), state.game, right=False)
                )
        return None

    def settle(self, round_number: int, agreed: int) -> list[tuple[int, int]] | None:
        """Takes the players' digest of a round. Returns this peer's checksums in it, or None if they differ."""
        ballot, checksums = self._ballots.get(round_number), self._checksums(round_number)
        self._forget_through(round_number)
        if ballot is None:
            return []
        return checksums if ballot.digest == agreed else None

    def unsettled(self) -> list[tuple[int, int]]:
        first_tick = self._first_open_round * self._round_ticks
        return [(tick, check.checksum) for tick, check in self._checks.items() if tick >= first_tick]

    def testify(self, inquiry: notes.ChecksumRequest) -> notes.TickChecksums:
        checksums = self._checksums(inquiry.round)
        repeatable = True
        if inquiry.rerun and checksums:
            before, tick_input = self._lead_up(checksums[0][0], checksums[-1][0])
            repeatable = before is None or reproduces(self._world.spec, before, tick_input, checksums[-1][1])
        ballot = self._ballots.get(inquiry.round)
        return notes.TickChecksums(
            inquiry.case, dict(checksums), ballot.ending if ballot else None, repeatable
        )

    def exhibit(self, request: notes.StateRequest) -> notes.StateDump:
        check = self._checks.get(request.tick)
        game = packing.pack(check.state.game) if check and check.state else b""
        return notes.StateDump(request.case, request.tick, request.right, game)

    def examine(self, other: notes.StateDump) -> notes.TraceResult:
        check = self._checks.get(other.tick)
        try:
            other_game = packing.unpack(other.game)
        except FormatError:
            check = None
        if check is None or check.state is None:
            return notes.TraceResult(other.case, None)
        evidence = Evidence(
            *self._lead_up(other.tick, other.tick), check.state, check.between, check.untouched
        )
        return notes.TraceResult(
            other.case, examine(self._world.spec, evidence, other_game, right=not other.right)
        )

    def _lead_up(self, first_tick: int, last_tick: int) -> tuple[Checkpoint | None, list[TickInput]]:
        """The last state kept from before `first_tick`, and the orders from there through `last_tick`."""
        previous = max((tick for tick in self._checks if tick < first_tick), default=None)
        if previous is None:
            return None, []
        return self._checks[previous].state, [
            self._tick_inputs[tick] for tick in range(previous + 1, last_tick + 1)
        ]

    def _checksums(self, round_number: int) -> list[tuple[int, int]]:
        ticks = range(round_number * self._round_ticks, (round_number + 1) * self._round_ticks)
        return [(tick, self._checks[tick].checksum) for tick in ticks if tick in self._checks]

    def _close_round(self, tick: int) -> notes.RoundDigest:
        number = max(tick // self._round_ticks, self._first_round)
        if self._world.ended:
            self._ending = max(tick, 0), checksum(self._world.result)
        ballot = notes.RoundDigest(
            number, combine(self._checksums(number)), self._wanted_every(), self._ending
        )
        self._ballots[number] = ballot
        if len(self._ballots) > MAX_OPEN_ROUNDS:
            self._forget_through(min(self._ballots))
        return ballot

    def _keep(self, tick: int, check: _Check) -> None:
        self._checks[tick] = check
        self._largest_bytes = max(self._largest_bytes, _size(check))
        if self._largest_bytes * len(self._checks) <= MAX_EVIDENCE_BYTES:
            return
        first_open_tick = self._first_open_round * self._round_ticks
        agreed = [kept for number, kept in self._checks.items() if number < first_open_tick]
        # The last agreed state is where a re-run starts.
        for spare in [*(each for each in agreed[:-1] if each.state), check]:
            sizes = [_size(kept) for kept in self._checks.values() if kept.state]
            if sum(sizes) > MAX_EVIDENCE_BYTES and len(sizes) > MIN_STATES_KEPT:
                spare.state = spare.between = spare.guessed = None

    def _forget_through(self, round_number: int) -> None:
        self._first_open_round = max(self._first_open_round, round_number + 1)
        self._ballots = {number: ballot for number, ballot in self._ballots.items() if number > round_number}
        boundary = (round_number + 1 - self._kept_rounds) * self._round_ticks
        older = [tick for tick in self._checks if tick < boundary]
        for tick in older[:-1]:
            del self._checks[tick]
        if older:
            self._tick_inputs = {
                tick: tick_input for tick, tick_input in self._tick_inputs.items() if tick > older[-1]
            }

    def _timed_checkpoint(self) -> Checkpoint:
        started = self._stopwatch()
        state = self._world.checkpoint()
        self._costs_seconds.append(self._stopwatch() - started)
        return state

    def _cost_share(self) -> float:
        """Of one tick's time. The median ignores a moment in which the machine was busy with something else."""
        return statistics.median_low(self._costs_seconds) * self._tick_rate

    def _looks_twice(self) -> bool:
        return self._fixed_every == 1 or self._cost_share() <= CHEAP_SHARE

    def _wanted_every(self) -> int:
        affordable = max(1, math.ceil(self._cost_share() / CHECK_BUDGET))
        return self._fixed_every or min(affordable, MAX_CHECK_INTERVAL_SECONDS * self._tick_rate)


def _size(check: _Check) -> int:
    return (
        (len(check.state.game) if check.state else 0) + len(check.between or b"") + len(check.guessed or b"")
    )
