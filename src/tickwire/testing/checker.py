"""The determinism check: plays a game once, then again in every way that a real match would."""

import functools
import os
import random
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from tickwire.base.errors import StateError
from tickwire.desync.blame import Evidence, Examination
from tickwire.desync.explanation import explain
from tickwire.desync.finding import Finding
from tickwire.desync.hazards import MAX_HAZARDS, Hazard, Kind
from tickwire.desync.report import report_of
from tickwire.desync.report_data import ReportData
from tickwire.desync.work import finish
from tickwire.model.declaration import GameSpec, spec_of
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World, setup_of
from tickwire.state.writer import error_of_all
from tickwire.testing import variants
from tickwire.testing.bots import Bot
from tickwire.testing.cost import measure_cost
from tickwire.testing.first_run import FirstRun
from tickwire.testing.probes import INIT_TICK
from tickwire.testing.processes import WORKER_VARIABLE, NoProcessError, Processes, Progress
from tickwire.testing.reruns import FIRST_MACHINE, Crash, Deviation, Rerun, RerunPlan
from tickwire.testing.result import Result
from tickwire.testing.sampling import Span, share_out, spans_of
from tickwire.testing.scripts import DEFAULT_TICKS, Script, from_bot
from tickwire.testing.transcript import Transcript
from tickwire.testing.trials import Trials
from tickwire.testing.variants import Variant
from tickwire.transport.timing import Stopwatch

# A fresh process gets this long to import the game, and TIMEOUT_FACTOR times as long as the first run took.
STARTUP_SECONDS = 60
TIMEOUT_FACTOR = 20
# Of a replay, each variant plays a twentieth, or as many ticks as the first run played in this much CPU time.
SAMPLE_DIVISOR = 20
SAMPLE_SECONDS = 0.2
MIN_SAMPLE = 16

_OUTSIDE = (Kind.group, Kind.world, Kind.environment, Kind.file)

_RANDOM_COMMANDS_CAUSE = (
    "The commands were made up, as a player's could be: step must ignore those that make no sense, such as an id "
    "that does not exist. To choose the commands yourself, give the check a bot."
)
_EXIT_CAUSE = "step ends the program. Call tick.end(), and leave the main loop when the session has ended."


def check(
    game_class: type,
    *,
    ticks: int = DEFAULT_TICKS,
    players: int = 2,
    seed: int = 0,
    options: object = None,
    bot: Bot | None = None,
) -> None:
    """Raises AssertionError, with a report, unless the game plays out the same wherever it runs.

    `game_class`: the class under `@tw.game`. Define it at the top level of a file, for other processes to import.
    `ticks`: how many ticks to play.
    `players`: how many players take part.
    `seed`: the seed of the game, and of the bot's `rng`.
    `options`: an instance of the game's options dataclass, or None for the defaults.
    `bot`: a function of (game, player, rng) that returns that player's commands and input for one tick.
    Without one, they are made up from their annotations.
    """
    __tracebackhide__ = True
    if WORKER_VARIABLE in os.environ:
        raise SystemExit("another check, started by importing the game's file")
    spec = spec_of(game_class)
    script = from_bot(spec, ticks=ticks, players=players, seed=seed, options=options, bot=bot)
    result = run_check(spec, script)
    if result.report:
        raise AssertionError(result.failure_text())
    if result.skipped:
        warnings.warn(
            f"{game_class.__name__} was checked in this process only: {result.skipped}", stacklevel=2
        )


def run_check(
    spec: GameSpec,
    script: Script,
    progress: Progress = lambda task, done: None,
    *,
    thorough: bool = False,
    stopwatch: Stopwatch | None = None,
) -> Result:
    """With a `stopwatch`, a game that passes is also timed."""
    callers_state = random.getstate()
    try:
        with tempfile.TemporaryDirectory(prefix="tickwire-check-") as folder:
            transcript = Transcript(str(Path(folder, "states")))
            result = _Check(spec, script, transcript, progress, thorough).run()
            if stopwatch and result.ticks and not result.report:
                result.cost = measure_cost(spec, transcript, stopwatch, functools.partial(progress, "timing"))
            return result
    finally:
        random.setstate(callers_state)


class _Check:
    def __init__(
        self, spec: GameSpec, script: Script, transcript: Transcript, progress: Progress, thorough: bool
    ) -> None:
        self._spec = spec
        self._script = script
        self._transcript = transcript
        self._progress = progress
        self._thorough = thorough
        self._result = Result()
        self._first_run = FirstRun(spec, transcript)

    def run(self) -> Result:
        result, first_run = self._result, self._first_run
        started, cpu_started = time.monotonic(), time.process_time()
        try:
            self._record()
        except StateError as error:
            # Bullets and explosions come later, and the user is to hear of them now.
            if self._script.is_replay or not (whole := error_of_all(self._uncaptured_games())):
                raise
            # Played again, the game may not have come to the same place.
            raise whole if error.path in str(whole) else error from None
        timeout_seconds = STARTUP_SECONDS + TIMEOUT_FACTOR * (time.monotonic() - started)
        result.ticks = result.ticks_again = len(self._transcript.tick_inputs)
        if self._script.is_replay and not self._thorough:
            affordable = (
                result.ticks * SAMPLE_SECONDS / max(time.process_time() - cpu_started, SAMPLE_SECONDS)
            )
            result.ticks_again = min(
                result.ticks, max(int(affordable), result.ticks // SAMPLE_DIVISOR, MIN_SAMPLE)
            )
        is_whole = not (first_run.crash or first_run.changed_by_bot)
        # Before the trials, which fill caches and change variables in ways that no match would.
        found = self._in_this_process() if is_whole else None
        faults = self._faults(found[1] if found else None, differs=bool(found) or not is_whole)
        # Such a fault would only show once more, under a misleading headline.
        would_repeat = any(fault.is_transient or fault.kind in _OUTSIDE for fault in faults)
        if is_whole and not found and not would_repeat:
            found = self._in_others(timeout_seconds)
        result.faults = [replace(fault, tick=max(fault.tick, 0)) for fault in faults]
        reports = [
            self._blame_bot(*first_run.changed_by_bot) if first_run.changed_by_bot else None,
            self._crash_of_first_run(first_run.crash, faults) if first_run.crash else None,
            self._explain(*found, faults) if found else None,
        ]
        listed = result.faults[:MAX_HAZARDS]
        for data in list(filter(None, reports)) or list(map(_without_difference, faults[:1])):
            result.reports.append(report_of(replace(data, hazards=listed), self._spec.game_class))
            listed = []
        return result

    def _record(self) -> None:
        script = self._script

        def next_input(world: World) -> TickInput | None:
            done = world.tick - script.first.tick
            self._progress("playing", done / max(script.ticks, 1))
            return script.next_input(world) if done < script.ticks else None

        first = script.first if script.first.tick else self._first_run.construct(script.first)
        self._first_run.play(first, next_input, has_bot=script.has_bot)

    def _uncaptured_games(self) -> Iterator[object]:
        """A new game, after each tick that it can be played with no capture."""
        spec, script = self._spec, self._script
        with suppress(Exception, SystemExit):
            world = World(spec, script.first, game=spec.game_class(setup_of(spec, script.first)))
            yield world.game
            while world.tick < script.ticks and not world.ended and (given := script.next_input(world)):
                world.step(given)
                yield world.game

    @functools.cached_property
    def _spans(self) -> tuple[Span, ...]:
        ticks_by_read: dict[object, list[int]] = {}
        for tick, reads in self._first_run.reads.items():
            for probe in reads:
                ticks_by_read.setdefault(probe, []).append(tick - self._script.first.tick)
        count = self._result.ticks_again
        return spans_of(self._result.ticks, count, share_out(ticks_by_read.values(), count // 2))

    def _faults(self, deviation: Deviation | None, *, differs: bool) -> list[Hazard]:
        first_run, count = self._first_run, self._result.ticks_again
        progress = functools.partial(self._progress, "trying what another machine might answer")
        trials = Trials(self._spec, self._transcript, first_run, count, progress)
        faults = [*first_run.faults(), *trials.suspects(), *trials.memos(thorough=self._thorough)]
        tick = self._script.first.tick + deviation.index - 1 if deviation and deviation.index else None
        unexplained = all(fault.is_rounding for fault in faults)
        if differs:
            faults += trials.outside_reads(tick, guess=unexplained and tick is not None)
        if tick is not None and not faults:
            # A memo whose keys are the game's objects is as good as empty after a restore, so no trial can tell.
            changes = first_run.set_by_step.items()
            faults += [each.hazard for name, each in changes if tick in first_run.ticks_reading(name)]
        if first_run.crash:
            faults += self._local_behind(first_run.crash)
        unique: dict[object, Hazard] = {}
        for fault in sorted(faults, key=lambda fault: fault.tick):
            unique.setdefault((str(fault.site), fault.name), fault)
        return list(unique.values())

    def _local_behind(self, crash: Crash) -> list[Hazard]:
        """Play starts from a restored copy, in which a local attribute is None."""
        tick, names = self._script.first.tick + self._result.ticks, self._first_run.probes.locals
        reads = self._first_run.reads.get(tick, {}).items()
        empty = [
            p.hazard(Kind.local, names[p], tick) for p, values in reads if p in names and values[-1] is None
        ]
        on_the_line = [hazard for hazard in empty if str(hazard.site) == str(crash.site)]
        return (on_the_line or empty)[-1:] if "None" in crash.error else []

    def _in_this_process(self) -> tuple[Variant, Deviation] | None:
        for variant in variants.in_this_process(((0, self._result.ticks_again),), self._spans):
            run = Rerun(self._spec, self._transcript, variant.plan)
            if variant.plan.empty_caches and not run.caches:
                continue
            if deviation := run.compare(functools.partial(self._progress, variant.name)):
                return variant, deviation
            self._result.passed.append(variant.name)
        return None

    def _in_others(self, timeout_seconds: float) -> tuple[Variant, Deviation] | None:
        wanted = variants.in_other_processes(self._spans)
        try:
            processes = Processes(self._spec.game_class, self._transcript, timeout_seconds, self._progress)
            together = variants.all_at_once(self._spans)
            (unsorted,) = [None] if self._thorough else processes.run([together])
            if not self._thorough and not unsorted:
                self._result.passed += [variant.name for variant in wanted]
                return None
            with closing(processes.run(wanted)) as results:
                for variant in wanted:
                    if deviation := next(results):
                        break
                    self._result.passed.append(variant.name)
                else:
                    return (together, unsorted) if unsorted else None
            if variant is wanted[0]:
                _require_comparable(processes, variant, deviation)
            return _narrow(processes, variant, deviation)
        except NoProcessError as error:
            self._result.skipped = str(error)
            return None

    def _explain(self, variant: Variant, deviation: Deviation, faults: list[Hazard]) -> ReportData:
        state = self._transcript.state(deviation.index)
        tick = max(state.tick - 1, 0)
        faults = [fault for fault in faults if fault.tick < state.tick]
        if deviation.crash:
            headline = f"Desync on tick {tick}: the game raised an error only when {variant.name}."
            return _crashed(tick, headline, deviation.crash, variant.cause, faults)
        run = Rerun(self._spec, self._transcript, RerunPlan(((0, self._result.ticks),)), FIRST_MACHINE)
        expected = run.examine(deviation.index, state, deviation.game, right=True)
        expected.hazards = faults + [h for h in expected.hazards if h.site and not h.is_fault]
        headline = f"Desync on tick {tick}: the game differs when {variant.name}."
        proven = next((fault.advice for fault in reversed(faults) if not fault.is_rounding), variant.cause)
        placed = [fault for fault in faults if fault.site]
        fault = min(placed, key=lambda each: (each.tick != tick, each.is_rounding), default=None)
        return finish(explain(tick, {}, headline, expected, deviation.finding, proven, fault))

    def _crash_of_first_run(self, crash: Crash, faults: list[Hazard]) -> ReportData:
        tick = self._script.first.tick + self._result.ticks
        cause = _RANDOM_COMMANDS_CAUSE if self._script.has_random_bot and crash.commands else ""
        if crash.error.startswith("SystemExit"):
            cause = _EXIT_CAUSE
        # The rest are listed, but have no part in an error.
        faults = [f for f in faults if f.tick == tick or f.is_transient or f.kind in (Kind.group, Kind.world)]
        if cause is _RANDOM_COMMANDS_CAUSE and self._first_run.crash_needs_commands:
            faults = [
                fault for fault in faults if str(fault.site) == str(crash.site) or not fault.is_transient
            ]
        return _crashed(tick, f"Check failed on tick {tick}: step raised an error.", crash, cause, faults)

    def _blame_bot(self, index: int, changed_by_bot: bytes) -> ReportData:
        before = self._transcript.state(index)
        evidence = Evidence(before, [], replace(before, game=changed_by_bot), between=changed_by_bot)
        examination = Examination(self._spec, evidence, before.game, right=False)
        wrong = finish(examination.run())
        wrong.stray = self._first_run.stray_writes.best(examination.names)
        headline = f"Desync on tick {before.tick}: the bot changed the game, which only step may do."
        return finish(explain(before.tick, {}, headline, Finding(), wrong))


def _without_difference(fault: Hazard) -> ReportData:
    who, tick = ("__init__", 0) if fault.tick == INIT_TICK else ("step", fault.tick)
    headline = f"Check failed on tick {tick}: {who} uses {fault.name}, which machines do not share."
    detail = "No run differed yet, but a longer match or another machine can."
    return ReportData(tick, {}, headline, site=fault.site, detail=detail, cause=fault.advice)


def _crashed(tick: int, headline: str, crash: Crash, cause: str, faults: list[Hazard]) -> ReportData:
    nearest = min(
        faults, key=lambda f: (str(f.site) != str(crash.site), f.kind is not Kind.local), default=None
    )
    notes = [f"That tick's commands: {crash.commands}"] if crash.commands else []
    cause = nearest.advice if nearest else cause
    data = ReportData(tick, {}, headline, site=crash.site, detail=crash.error, cause=cause, notes=notes)
    is_elsewhere = nearest and nearest.site and str(nearest.site) != str(crash.site)
    return replace(data, cause_site=nearest.site) if nearest and is_elsewhere else data


def _require_comparable(processes: Processes, variant: Variant, deviation: Deviation) -> None:
    """A test may patch the game or set it up. Then fresh processes all agree, and it is this one that differs."""
    for seeds in variants.CONTROL_SEEDS:
        with closing(processes.run([replace(variant, hash_seed=seed) for seed in seeds])) as results:
            for other in results:
                if other is None or replace(other, finding=None) != replace(deviation, finding=None):
                    return
    crash = deviation.crash
    what = f"raise {crash.error}" if crash else "agree with each other, but not with this one"
    raise NoProcessError(
        f"fresh processes {what}. The game needs something that importing it does not set up."
    )


def _narrow(processes: Processes, variant: Variant, deviation: Deviation) -> tuple[Variant, Deviation]:
    """Of the things that `variant` changes at once, finds one that is enough."""
    for part in variants.parts_of(variant):
        (found,) = processes.run([part])
        if found:
            return part, found
    return variant, deviation
