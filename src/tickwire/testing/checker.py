"""The determinism check: plays a game once, then again in every way that a real match would."""

import functools
import os
import random
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from tickwire.desync.blame import Evidence, examine
from tickwire.desync.explanation import explain
from tickwire.desync.finding import Finding
from tickwire.desync.report import Report, report_of
from tickwire.desync.report_data import ReportData
from tickwire.model.declaration import GameSpec, spec_of
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World
from tickwire.testing import variants
from tickwire.testing.bots import Bot
from tickwire.testing.first_run import FirstRun, record
from tickwire.testing.processes import WORKER_VARIABLE, NoProcessError, Processes
from tickwire.testing.reruns import FIRST_MACHINE, Crash, Deviation, Rerun, RerunPlan, construct
from tickwire.testing.scripts import DEFAULT_TICKS, Script, from_bot
from tickwire.testing.transcript import Transcript
from tickwire.testing.variants import Variant

# A fresh process gets this long to import the game, and PATIENCE times as long as the first run took.
STARTUP_SECONDS = 60
TIMEOUT_FACTOR = 20

_RANDOM_COMMANDS_CAUSE = (
    "The commands were made up, as a player's could be: step must ignore those that make no sense, such as an id "
    "that does not exist. To choose the commands yourself, give the check a bot."
)
_EXIT_CAUSE = "step ends the program. Call tick.end(), and leave the main loop when the session has ended."

# Given what is being done, and how much of it is done, from 0 to 1.
Progress = Callable[[str, float], None]


@dataclass
class Result:
    """`report` is None if nothing was found. `skipped` says why some variants could not be tried."""

    ticks: int = 0
    passed: list[str] = field(default_factory=list)
    skipped: str = ""
    report: Report | None = None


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
        raise AssertionError(str(result.report))
    if result.skipped:
        warnings.warn(
            f"{game_class.__name__} was checked in this process only: {result.skipped}", stacklevel=2
        )


def run_check(spec: GameSpec, script: Script, progress: Progress = lambda task, done: None) -> Result:
    callers_state = random.getstate()
    try:
        with tempfile.TemporaryDirectory(prefix="tickwire-check-") as folder:
            return _Check(spec, script, Transcript(str(Path(folder, "states"))), progress).run()
    finally:
        random.setstate(callers_state)


class _Check:
    def __init__(self, spec: GameSpec, script: Script, transcript: Transcript, progress: Progress) -> None:
        self._spec = spec
        self._script = script
        self._transcript = transcript
        self._progress = progress
        self._result = Result()

    def run(self) -> Result:
        started = time.monotonic()
        first_run = self._record()
        self._result.ticks = len(self._transcript.tick_inputs)
        if first_run.changed_by_bot is not None:
            data: ReportData | None = self._blame_bot(first_run.changed_by_bot)
        else:
            timeout_seconds = STARTUP_SECONDS + TIMEOUT_FACTOR * (time.monotonic() - started)
            found = None if first_run.crash else self._in_this_process()
            # Of the faults found so far, only these could show in another process and not in this one.
            only_rounding = all(hazard.is_rounding for hazard in first_run.hazards)
            if only_rounding and not (found or first_run.crash):
                found = self._in_others(timeout_seconds)
            data = self._explain(*found, first_run) if found else self._without_difference(first_run)
        self._result.report = report_of(data, self._spec.game_class) if data else None
        return self._result

    def _record(self) -> FirstRun:
        script = self._script

        def next_input(world: World) -> TickInput | None:
            done = world.tick - script.first.tick
            self._progress("playing", done / max(script.ticks, 1))
            return script.next_input(world) if done < script.ticks else None

        first = script.first if script.first.tick else construct(self._spec, script.first, FIRST_MACHINE)
        return record(self._spec, first, next_input, self._transcript, watch_bot=script.has_bot)

    def _in_this_process(self) -> tuple[Variant, Deviation] | None:
        for variant in variants.IN_THIS_PROCESS:
            run = Rerun(self._spec, self._transcript, variant.plan)
            if variant.plan.empty_caches and not run.caches:
                continue
            if deviation := run.compare(functools.partial(self._progress, variant.name)):
                return variant, deviation
            self._result.passed.append(variant.name)
        return None

    def _in_others(self, timeout_seconds: float) -> tuple[Variant, Deviation] | None:
        wanted = variants.in_other_processes(self._result.ticks)
        try:
            processes = Processes(self._spec.game_class, self._transcript, timeout_seconds)
            with closing(processes.run(wanted)) as results:
                for number, variant in enumerate(wanted):
                    self._progress(variant.name, number / len(wanted))
                    if deviation := next(results):
                        break
                    self._result.passed.append(variant.name)
                else:
                    return None
            if variant is wanted[0]:
                _require_comparable(processes, deviation)
            return _narrow(processes, variant, deviation)
        except NoProcessError as error:
            self._result.skipped = str(error)
            return None

    def _explain(self, variant: Variant, deviation: Deviation, first_run: FirstRun) -> ReportData:
        state = self._transcript.state(deviation.index)
        tick = max(state.tick - 1, 0)
        if deviation.crash:
            headline = f"Desync on tick {tick}: the game raised an error only when {variant.name}."
            return _crashed(tick, headline, deviation.crash, variant.cause, first_run)
        run = Rerun(self._spec, self._transcript, RerunPlan(start=0), FIRST_MACHINE)
        expected = run.examine(deviation.index, state, deviation.game, right=True)
        expected.hazards = first_run.hazards + [h for h in expected.hazards if h.site and not h.is_fault]
        headline = f"Desync on tick {tick}: the game differs when {variant.name}."
        return explain(tick, {}, headline, expected, deviation.finding, variant.cause)

    def _without_difference(self, first_run: FirstRun) -> ReportData | None:
        if crash := first_run.crash:
            tick = self._script.first.tick + self._result.ticks
            cause = _RANDOM_COMMANDS_CAUSE if self._script.has_random_bot and crash.commands else ""
            if crash.error.startswith("SystemExit"):
                cause = _EXIT_CAUSE
            headline = f"Check failed on tick {tick}: step raised an error."
            return _crashed(tick, headline, crash, cause, first_run)
        if not (hazards := first_run.hazards):
            return None
        first = hazards[0]
        headline = f"Check failed on tick {first.tick}: step uses {first.name}, which machines do not share."
        detail = "No run differed yet, but a longer match or another machine can."
        return ReportData(
            first.tick, {}, headline, site=first.site, detail=detail, cause=first.advice, hazards=hazards
        )

    def _blame_bot(self, changed_by_bot: bytes) -> ReportData:
        before = self._transcript.state(self._result.ticks)
        evidence = Evidence(before, [], replace(before, game=changed_by_bot), between=changed_by_bot)
        wrong = examine(self._spec, evidence, before.game, right=False)
        headline = f"Desync on tick {before.tick}: the bot changed the game, which only step may do."
        return explain(before.tick, {}, headline, Finding(), wrong)


def _crashed(tick: int, headline: str, crash: Crash, cause: str, first_run: FirstRun) -> ReportData:
    hazards = first_run.hazards
    cause = min(hazards, key=lambda hazard: str(hazard.site) != str(crash.site)).advice if hazards else cause
    notes = [f"That tick's commands: {crash.commands}"] if crash.commands else []
    return ReportData(
        tick, {}, headline, site=crash.site, detail=crash.error, cause=cause, hazards=hazards, notes=notes
    )


def _require_comparable(processes: Processes, deviation: Deviation) -> None:
    """A test may patch the game or set it up. Then fresh processes all agree, and it is this one that differs."""
    for seeds in variants.CONTROL_SEEDS:
        with closing(processes.run([Variant(hash_seed=seed) for seed in seeds])) as results:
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
