"""One machine's part in explaining a desync: compare the states, then run the same ticks again, traced."""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tickwire.desync.finding import MAX_PATH_CHARS, Finding, Mismatch, Timing
from tickwire.desync.hazards import MAX_HAZARDS, CallWatch, Hazard
from tickwire.desync.sites import OwnCode, Site, plain
from tickwire.desync.targets import WatchPlanner, choose, compare, is_generator, track_moves
from tickwire.desync.values import Value
from tickwire.desync.variables import Variables
from tickwire.desync.write_log import Target, WriteRecorder
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.sim.world import World, setup_of
from tickwire.state import Difference, capture, digest, restore

# A few tenths of a second, which a match survives as one dropped frame. It covers a tick of 10,000 simple units.
MAX_TRACED_LINES = 120_000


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


def reproduces(spec: GameSpec, before: Checkpoint, tick_inputs: Sequence[TickInput], checksum: int) -> bool:
    """Whether running `tick_inputs` again from `before` gives a game with that checksum."""
    try:
        world = World(spec, before)
        for tick in tick_inputs:
            world.step(tick)
        return digest(capture(world.game)) == checksum
    except (Exception, SystemExit):
        return False


def examine(
    spec: GameSpec,
    evidence: Evidence,
    other: bytes,
    *,
    right: bool,
    max_lines: int = MAX_TRACED_LINES,
    world: Callable[[], World] | None = None,
) -> Finding:
    """This side's view, given the other side's capture. It works on copies, and raises nothing.

    `world` makes the game to run again, where a restored `evidence.before` would not do.
    """
    before, after = evidence.before, evidence.after
    finding = Finding(
        before=digest(before.game) if before else None,
        after=digest(after.game),
        other=digest(other),
        timing=evidence.timing,
        at_start=after.tick == 0 and evidence.between is None,
    )
    task = "compare the states"
    try:
        if (before or after).tick == 0:
            finding.init = _init_site(spec.game_class)
        captures = (after.game, other) if right else (other, after.game)
        expected, actual = (restore(data, spec.game_class) for data in captures)
        differences = compare(expected, actual)
        chosen, planner = choose(differences), WatchPlanner(expected, actual, right=right)
        finding.total, finding.mismatches = len(differences), list(map(_mismatch, chosen))
        if before and evidence.between:
            games = (restore(data, spec.game_class) for data in (before.game, evidence.between))
            finding.touched = list(map(_mismatch, choose(compare(*games))))
        task = "run the ticks again"
        targets = [planner.target(m.path, d) for m, d in zip(finding.mismatches, chosen, strict=True)]
        rerun = _Rerun(spec, targets, max_lines, finding)
        if finding.at_start:
            rerun.construct(after)
        elif before:
            rerun.play(world or functools.partial(World, spec, before), evidence.tick_inputs)
        else:
            finding.problem = "no longer had its state from before the desync"
    except (Exception, SystemExit) as error:
        finding.problem = f"could not {task} ({type(error.__cause__ or error).__name__})"
    return finding


def _mismatch(difference: Difference) -> Mismatch:
    expected, actual = Value.of(difference.expected), Value.of(difference.actual)
    return Mismatch(
        plain(difference.path, MAX_PATH_CHARS), expected, actual, is_generator(difference), difference.note
    )


def _init_site(game_class: Any) -> Site | None:
    code = getattr(inspect.unwrap(game_class.__init__), "__code__", None)
    return code and Site.of(code, code.co_firstlineno)


class _Rerun:
    """Runs the game's code under watch, and adds what it saw to a finding."""

    def __init__(self, spec: GameSpec, targets: list[Target], max_lines: int, finding: Finding) -> None:
        self._spec = spec
        self._targets = targets
        self._max_lines = max_lines
        self._finding = finding
        self._own = OwnCode(spec.game_class)

    def construct(self, first: Checkpoint) -> None:
        setup = setup_of(self._spec, first)
        game: Any = object.__new__(self._spec.game_class)
        self._watch(itertools.repeat(game).__next__, {0: functools.partial(game.__init__, setup)})

    def play(self, make_world: Callable[[], World], tick_inputs: Sequence[TickInput]) -> None:
        world = make_world()
        # A reload puts new objects in the place of all that would be tracked.
        if not any(tick.reload for tick in tick_inputs):
            dry_run, first_tick = world, world.tick
            self._targets = track_moves(
                self._targets, dry_run.game, lambda: list(map(dry_run.step, tick_inputs))
            )
            world = make_world() if dry_run.tick != first_tick else dry_run
        steps = {tick: functools.partial(world.step, one) for tick, one in enumerate(tick_inputs, world.tick)}
        self._watch(functools.partial(getattr, world, "game"), steps)

    def _watch(self, game: Callable[[], Any], runs: Mapping[int, Callable[[], object]]) -> None:
        finding, variables = self._finding, Variables(self._spec.game_class, self._own)
        calls, recorder = CallWatch(self._own), WriteRecorder(self._own, game, self._targets, self._max_lines)
        try:
            for tick, run in runs.items():
                calls.tick = tick
                with calls.watching(), recorder.watching(tick):
                    run()
        finally:
            finding.trails, finding.sites = recorder.write_logs(), list(recorder.sites)
            changed = [Hazard(kind, plain(name), calls.tick) for kind, name in variables.changes()]
            finding.hazards = sorted(calls.hazards + changed, key=lambda h: not h.is_fault)[:MAX_HAZARDS]
        finding.rerun = digest(capture(game()))
