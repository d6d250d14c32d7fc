"""One machine's part in explaining a desync: compare the states, then run the same ticks again, traced."""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from tickwire.desync.finding import MAX_PATH_CHARS, Finding, Mismatch, Timing
from tickwire.desync.flow_recorder import FlowRecorder
from tickwire.desync.hazards import MAX_HAZARDS, CallWatch, Hazard
from tickwire.desync.sites import OwnCode, Site, plain
from tickwire.desync.sources import sources_of
from tickwire.desync.targets import WatchPlanner, choose, compare, is_generator, track_moves
from tickwire.desync.values import Value
from tickwire.desync.variables import Variables
from tickwire.desync.work import SLICE_MICROSECONDS, Work, cost_of, finish
from tickwire.desync.write_log import Target, WriteRecorder
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.sim.world import World, setup_of
from tickwire.state import Difference, capture, digest, restore
from tickwire.state.diff import OTHER_OBJECT

# The lines after which the differing paths are looked at, in all and in one update. Then a tick is only skimmed.
MAX_TRACED_LINES = 120_000
MAX_LINES_PER_SLICE = 4000
# Ten seconds between checks at 60 ticks a second, and the catching up after a repair.
MAX_REPLAYED_TICKS = 1200

# Of ticks longer than this, no more are traced than must be.
_MAX_CHEAP_POSITIONS = 20_000
# Estimates, in microseconds.
_WATCHED_LINE_COST, _RECORDED_LINE_COST = 4, 30


@dataclass
class Evidence:
    """What one machine kept about the first checked tick on which the states differed."""

    # Its state after the last checked tick that matched, or its first state. None if no longer kept.
    before: Checkpoint | None
    # From `before.tick` through the bad tick.
    tick_inputs: Sequence[TickInput]
    # Its state after that tick. If the first states differ, its first state.
    after: Checkpoint
    # A capture taken just before the step, if that differed from `before`.
    between: bytes | None = None
    # It was compared just before the step, and had not changed.
    untouched: bool = False

    @property
    def timing(self) -> Timing:
        if self.between:
            return Timing.touched
        return Timing.untouched if self.untouched else Timing.unknown


class Replayed(msgspec.Struct, frozen=True, array_like=True):
    """The checksum of a side's state before the ticks, and after each when it ran them again."""

    before: int | None = None
    checksums: Annotated[list[int], msgspec.Meta(max_length=MAX_REPLAYED_TICKS)] = []


def reproduces(
    spec: GameSpec, before: Checkpoint, tick_inputs: Sequence[TickInput], checksum: int
) -> Work[bool]:
    """Whether running `tick_inputs` again from `before` gives a game with that checksum."""
    return (yield from _checksums(spec, before, tick_inputs, each_tick=False)) == [checksum]


def replay(spec: GameSpec, evidence: Evidence) -> Work[Replayed]:
    """Between sparse checks, two sides find by this the one tick to trace."""
    before, tick_inputs = evidence.before, evidence.tick_inputs[:MAX_REPLAYED_TICKS]
    if before is None:
        return Replayed()
    checksums = (yield from _checksums(spec, before, tick_inputs, each_tick=True)) if tick_inputs[1:] else []
    return Replayed(digest(before.game), checksums)


def _checksums(
    spec: GameSpec, before: Checkpoint, tick_inputs: Sequence[TickInput], *, each_tick: bool
) -> Work[list[int]]:
    checksums, cost = [], cost_of(before.game)
    with suppress(Exception, SystemExit):
        yield cost
        world = World(spec, before)
        for number, tick_input in enumerate(tick_inputs, 1):
            yield cost
            world.step(tick_input)
            if each_tick or number == len(tick_inputs):
                yield cost
                checksums.append(digest(capture(world.game)))
    return checksums


class Examination:
    """This side's view, given the other side's capture. It works on copies, and raises nothing.

    `world` makes the game to run again, where a restored `evidence.before` would not do. `private_values` has what
    was read that only this machine may show.
    """

    def __init__(
        self,
        spec: GameSpec,
        evidence: Evidence,
        other: bytes,
        *,
        right: bool,
        max_lines: int = MAX_TRACED_LINES,
        world: Callable[[], World] | None = None,
        in_slices: bool = False,
    ) -> None:
        before, after = evidence.before, evidence.after
        self.finding = Finding(
            before=digest(before.game) if before else None,
            after=digest(after.game),
            other=digest(other),
            timing=evidence.timing,
            at_start=after.tick == 0 and evidence.between is None,
        )
        self.private_values: dict[str, str] = {}
        # The attributes at the ends of the paths that differ, as `statements.py` names them.
        self.names: set[str] = set()
        self._spec, self._evidence, self._other, self._right = spec, evidence, other, right
        self._max_lines, self._world, self._in_slices = max_lines, world, in_slices
        self._own = OwnCode(spec.game_class)
        self._cost = cost_of(after.game)
        self._path_names: set[str] = set()

    def run(self, ours: Replayed = Replayed(), theirs: Replayed = Replayed()) -> Work[Finding]:  # noqa: B008
        finding, before, after = self.finding, self._evidence.before, self._evidence.after
        task = "compare the states"
        try:
            if (before or after).tick == 0:
                finding.init = _init_site(self._spec.game_class)
                finding.at_start |= ours.before != theirs.before and None not in (ours.before, theirs.before)
            targets = yield from self._compare()
            task = "run the ticks again"
            if finding.at_start:
                yield from self._trace(_Construction(self._spec, before or after), targets, None)
            elif before:
                pairs = enumerate(zip(ours.checksums, theirs.checksums, strict=False), before.tick)
                tick = next((tick for tick, (mine, other) in pairs if mine != other), None)
                ticks = _Ticks(self._spec, before, self._evidence.tick_inputs, self._world)
                yield from self._trace(ticks, (yield from ticks.track_moves(targets)), tick)
            else:
                finding.problem = "no longer had its state from before the desync"
        except (Exception, SystemExit) as error:
            finding.problem = f"could not {task} ({type(error.__cause__ or error).__name__})"
        return finding

    def _compare(self) -> Work[list[Target]]:
        finding, evidence = self.finding, self._evidence
        if evidence.before and evidence.between:
            _, touched = yield from self._differences(evidence.before.game, evidence.between)
            finding.touched = list(map(_mismatch, choose(touched)))
        captures = evidence.after.game, self._other
        games, differences = yield from self._differences(*(captures if self._right else reversed(captures)))
        yield self._cost
        chosen, planner = choose(differences), WatchPlanner(*games, right=self._right)
        finding.total, finding.mismatches = len(differences), list(map(_mismatch, chosen))
        if chosen and all(difference.note == OTHER_OBJECT for difference in chosen):
            yield SLICE_MICROSECONDS
            variables = Variables(self._spec.game_class, self._own)
            finding.constant = plain(variables.holding(chosen[0].expected, chosen[0].actual), 60)
        for difference in differences:
            names = [f".{key}" for move, key in difference.steps if move == "attr"]
            self.names.update(names[-1:])
            self._path_names.update(names)
        return [planner.target(m.path, d) for m, d in zip(finding.mismatches, chosen, strict=True)]

    def _differences(self, *captures: bytes) -> Work[tuple[list[Any], list[Difference]]]:
        games = []
        for data in captures:
            yield self._cost
            games.append(restore(data, self._spec.game_class))
        return games, (yield from compare(*games)) if len(set(captures)) > 1 else []

    def _trace(
        self, run: "_Ticks | _Construction", targets: list[Target], first_bad: int | None
    ) -> Work[None]:
        sources = sources_of(self._spec.game_class)
        writes = yield from self._log_writes(run, targets, first_bad)
        sources.analyse_now()
        states = [each.game for each in (self._evidence.after, self._evidence.before) if each]
        write_sites = set(map(str, self.finding.sites))
        recorder = FlowRecorder(self._own, sources, states, self.names, self._path_names, write_sites)
        self.finding.flow, self.private_values = recorder.flow, recorder.private_values
        ticks = run.ticks if writes.longest_tick < _MAX_CHEAP_POSITIONS else run.ticks[-1:]
        for tick in ticks if first_bad is None else [first_bad]:
            recorder.begin_tick(tick, writes.windows.get(tick, ()))
            is_done = False
            while not (is_done or recorder.is_full):
                yield from run.go_to(tick)
                yield self._traced_cost(writes, _RECORDED_LINE_COST)
                variables = Variables(self._spec.game_class, self._own)
                try:
                    is_done = recorder.run_pass(run.step, SLICE_MICROSECONDS if self._in_slices else math.inf)
                finally:
                    # However often a tick is traced, what it does to module variables is repeated only once.
                    variables.rewind()

    def _traced_cost(self, writes: WriteRecorder, line_cost: int) -> int:
        """Short ticks share a slice, once one has been seen to be short."""
        known_cost = 2 * self._cost + line_cost * writes.most_lines
        return min(known_cost, SLICE_MICROSECONDS) if writes.most_lines else SLICE_MICROSECONDS

    def _log_writes(
        self, run: "_Ticks | _Construction", targets: list[Target], first_bad: int | None
    ) -> Work[WriteRecorder]:
        finding, first = self.finding, run.ticks[0] if run.ticks else 0
        yield from run.go_to(first)
        yield self._cost
        variables, calls = Variables(self._spec.game_class, self._own), CallWatch(self._own)
        recorder = WriteRecorder(self._own, run.game, targets, self._max_lines)
        most_lines = MAX_LINES_PER_SLICE if self._in_slices else self._max_lines
        try:
            for tick in run.ticks:
                calls.tick = tick
                is_cheap = recorder.lines_left > 0 and recorder.longest_tick < _MAX_CHEAP_POSITIONS
                is_wanted = tick == first_bad or (is_cheap and (first_bad is None or tick > first_bad))
                yield self._traced_cost(recorder, _WATCHED_LINE_COST) if is_wanted else self._cost
                if not is_wanted:
                    run.step()
                    recorder.catch_up(tick)
                    continue
                with ExitStack() as watching_calls, recorder.watching(tick, most_lines, watching_calls.close):
                    watching_calls.enter_context(calls.watching())
                    run.step()
        finally:
            finding.write_logs, finding.sites = recorder.write_logs(), list(recorder.sites)
            changed = [Hazard(kind, plain(name), calls.tick) for kind, name in variables.changes()]
            finding.hazards = sorted(calls.hazards + changed, key=lambda h: not h.is_fault)[:MAX_HAZARDS]
        yield self._cost
        finding.rerun = digest(capture(run.game()))
        return recorder


def examine(
    spec: GameSpec,
    evidence: Evidence,
    other: bytes,
    *,
    right: bool,
    max_lines: int = MAX_TRACED_LINES,
    world: Callable[[], World] | None = None,
) -> Finding:
    """All at once, for when nobody is playing."""
    return finish(Examination(spec, evidence, other, right=right, max_lines=max_lines, world=world).run())


def _mismatch(difference: Difference) -> Mismatch:
    expected, actual = Value.of(difference.expected), Value.of(difference.actual)
    return Mismatch(
        plain(difference.path, MAX_PATH_CHARS), expected, actual, is_generator(difference), difference.note
    )


def _init_site(game_class: Any) -> Site | None:
    code = getattr(inspect.unwrap(game_class.__init__), "__code__", None)
    return code and Site.of(code, code.co_firstlineno)


class _Construction:
    """The game's `__init__`, to be run again as if it were tick 0."""

    ticks = range(1)

    def __init__(self, spec: GameSpec, first: Checkpoint) -> None:
        self._spec, self._first = spec, first
        self._game: Any = None

    def game(self) -> Any:
        return self._game

    def go_to(self, tick: int) -> Work[None]:
        yield 0
        self._game = object.__new__(self._spec.game_class)

    def step(self) -> None:
        self._game.__init__(setup_of(self._spec, self._first))


class _Ticks:
    """Ticks that can be run again and again."""

    def __init__(
        self,
        spec: GameSpec,
        before: Checkpoint,
        tick_inputs: Sequence[TickInput],
        make: Callable[[], World] | None,
    ) -> None:
        self.ticks = range(before.tick, before.tick + len(tick_inputs))
        self._spec, self._before, self._tick_inputs, self._make = spec, before, tick_inputs, make
        self._cost = cost_of(before.game)
        self._world: World | None = None
        # Where the last run was taken up, so that the next need not come all the way again.
        self._nearest = before

    def game(self) -> Any:
        assert self._world is not None
        return self._world.game

    def go_to(self, tick: int) -> Work[None]:
        """To just before it."""
        if self._world is None or self._world.tick > tick or not self._world.is_whole:
            self._world = None
            yield self._cost
            start = self._nearest if self._nearest.tick <= tick else self._before
            self._world = self._make() if self._make else World(self._spec, start)
        if self._world.tick < tick:
            while self._world.tick < tick:
                yield self._cost
                self.step()
            yield self._cost
            self._nearest = self._world.checkpoint()

    def step(self) -> None:
        assert self._world is not None
        self._world.step(self._tick_inputs[self._world.tick - self.ticks.start])

    def track_moves(self, targets: list[Target]) -> Work[list[Target]]:
        # A reload puts new objects in the place of all that would be tracked.
        if any(tick.reload for tick in self._tick_inputs):
            return targets
        yield from self.go_to(self.ticks.start)
        yield self._cost
        return (yield from track_moves(targets, self.game(), self.go_to(self.ticks.stop)))
