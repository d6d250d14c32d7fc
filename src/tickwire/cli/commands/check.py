"""`tickwire check`: finds desyncs before there is a network.

`--json` prints one object: `game`, `ok`, `ticks`, `ticks_again`, `passed` (the ways tried), `skipped`, `cost`,
`reports`, `report` (the first) and `faults`, each with `kind`, `name`, `tick`, `where` and `cause`. `cost` is null if
the check failed, and `_cost_as_json` has its keys.
"""

import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tickwire.base.errors import ArgumentError, Error
from tickwire.base.text import printable
from tickwire.cli.output import EXIT_DIFFERS, console, print_json

if TYPE_CHECKING:
    from tickwire.testing.cost import Cost
    from tickwire.testing.processes import Progress
    from tickwire.testing.result import Result

_BAR_STEPS = 20
_CLASSES_SHOWN = 8
# In a pipe or a log file, a line of progress comes this often.
_PROGRESS_SECONDS = 2


class _Terminated(BaseException):
    """Neither the game's `except Exception` nor the check's stops it."""


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    game: Annotated[str, typer.Argument(help="game.py:Game or module:Game")],
    ticks: Annotated[
        int | None, typer.Option(min=1, help="How many to play: 600, or all of a replay.", show_default=False)
    ] = None,
    players: Annotated[int | None, typer.Option(help="How many play. The default is 2.")] = None,
    seed: Annotated[int | None, typer.Option(help="Of the game and the commands. The default is 0.")] = None,
    tick_rate: Annotated[int | None, typer.Option(help="Ticks a second. The default is 30.")] = None,
    options: Annotated[str | None, typer.Option(help="The game's options, as a JSON object.")] = None,
    bot: Annotated[str | None, typer.Option(help="bots.py:play, a function of (game, player, rng).")] = None,
    replay: Annotated[Path | None, typer.Option(help="Play the commands of this recorded match.")] = None,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Play every tick again in each way, and in more processes.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Play a game in several ways that must agree, and name the line if they don't. Exits with 1 on a fault."""
    from tickwire.cli.loading import load_function, load_game
    from tickwire.desync.sites import OwnCode, Site
    from tickwire.replay.reader import Recording
    from tickwire.replay.runner import FittedRecording
    from tickwire.testing import scripts
    from tickwire.testing.checker import run_check
    from tickwire.testing.options import parse_options

    if replay and any(value is not None for value in (players, seed, tick_rate, options, bot)):
        raise ArgumentError(
            "a replay has its own players, seed, options, tick rate and commands. Give --replay alone."
        )
    # The game is played many times over, and what it prints would bury the result.
    with _stopping_on_sigterm(), open(os.devnull, "w", encoding="utf-8") as void, redirect_stdout(void):
        spec = load_game(game)
        if replay:
            recording = Recording.read(replay)
            fitted, start = FittedRecording(recording, spec), recording.first.tick
            length = recording.ticks - start
            script = scripts.from_replay(
                fitted.checkpoint(start), fitted.tick_inputs(start), min(ticks or length, length)
            )
        else:
            script = scripts.from_bot(
                spec,
                ticks=ticks or scripts.DEFAULT_TICKS,
                players=2 if players is None else players,
                seed=seed or 0,
                options=None if options is None else parse_options(spec, options),
                bot=load_function(bot) if bot else None,
                tick_rate=scripts.TICK_RATE if tick_rate is None else tick_rate,
            )
        try:
            with _progress_bar() if console(stderr=True).is_terminal else _progress_lines() as progress:
                result = run_check(spec, script, progress, thorough=thorough, stopwatch=time.perf_counter)
        except Error as error:
            own = OwnCode(spec.game_class)
            walked = traceback.walk_tb(error.__traceback__)
            if lines := [str(Site.of(frame.f_code, line)) for frame, line in walked if own.runs_in(frame)]:
                raise Error(f"{error}\nAt {', called from '.join(reversed(lines))}.") from None
            raise
        except (Exception, SystemExit) as error:
            # Left to Python, it would exit with the code of a desync, or of a pass.
            traceback.print_exc()
            raise Error(f"the check could not go on, because of the {type(error).__name__} above.") from None
    (_print_json if as_json else _print_text)(spec.game_class.__name__, result)
    if result.report:
        raise typer.Exit(EXIT_DIFFERS)


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """Left to Python, SIGTERM would leave the check's other processes and its temporary files behind."""

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        raise _Terminated

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except _Terminated:
        raise typer.Exit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _progress_lines() -> Iterator["Progress"]:
    shown_at = time.monotonic()

    def show(doing: str, done: float) -> None:
        nonlocal shown_at
        if time.monotonic() >= shown_at + _PROGRESS_SECONDS:
            shown_at = time.monotonic()
            print(f"{doing}: {done:.0%}", file=sys.stderr, flush=True)

    yield show


@contextmanager
def _progress_bar() -> Iterator["Progress"]:
    import rich.progress

    stderr = console(stderr=True)
    columns = rich.progress.BarColumn(), rich.progress.TextColumn("{task.description}", markup=False)
    # Redrawn from here and not by a thread, which the check's tracing would have to share the process with.
    with rich.progress.Progress(*columns, console=stderr, transient=True, auto_refresh=False) as bar:
        task, shown = bar.add_task("", total=_BAR_STEPS), ("", 0)

        def show(doing: str, done: float) -> None:
            nonlocal shown
            if shown != (shown := (doing, int(done * _BAR_STEPS))):
                bar.update(task, description=doing, completed=shown[1], refresh=True)

        yield show


def _print_text(name: str, result: "Result") -> None:
    if result.report:
        print(result.failure_text())
        return
    if result.ticks_again < result.ticks:
        print(
            f"{printable(name)} passed. All {result.ticks:,} ticks were watched, and a sample came out the same when"
        )
    else:
        print(f"{printable(name)} passed. Its {result.ticks:,} ticks came out the same when")
    for variant in result.passed:
        print(f"  {variant}")
    if result.ticks_again < result.ticks:
        print(f"The sample was about {result.ticks_again:,} ticks. --thorough plays them all again.")
    if result.skipped:
        print(f"It was checked in this process only: {printable(result.skipped)}")
    if result.cost:
        _print_cost(result.cost)


def _print_cost(cost: "Cost") -> None:
    from tickwire.testing.cost import ROLLBACK_TICKS

    rows = [(printable(name, 30), times[:2]) for name, times in cost.by_class[:_CLASSES_SHOWN]]
    if rest := [times for _, times in cost.by_class[_CLASSES_SHOWN:]]:
        sums = sum(times.step_seconds for times in rest), sum(times.capture_seconds for times in rest)
        rows.append((f"{len(rest)} more", sums))
    print(f"\n{'An average tick, on this computer':<34}{'step':>11}{'capture':>11}")
    for name, (step, capture) in [*rows, ("In all", cost.mean[:2])]:
        print(f"  {name:<32}{1000 * step:8.2f} ms{1000 * capture:8.2f} ms")
    print(
        f"\nAt {cost.tick_rate} ticks a second, a tick and its drawing have {1000 / cost.tick_rate:.1f} ms."
    )
    for mode, work in (
        ("lockstep", "a step and a capture"),
        ("rollback", f"a rollback of {ROLLBACK_TICKS} ticks"),
    ):
        verdict = "fits" if cost.fits(mode) else "does not fit"
        print(
            f"  {mode.capitalize()} {verdict}: a busy tick takes {1000 * cost.needed_seconds[mode]:.1f} ms, for {work}."
        )
    if not cost.fits("rollback"):
        print("Start with the class at the top, or lower the tick rate.")


def _cost_as_json(cost: "Cost") -> dict[str, object]:
    return {
        "tick_rate": cost.tick_rate,
        "ticks_timed": cost.ticks_timed,
        **cost.mean._asdict(),
        "classes": [
            {"name": name, "step_seconds": times.step_seconds, "capture_seconds": times.capture_seconds}
            for name, times in cost.by_class
        ],
        **{
            mode: {"seconds": seconds, "fits": cost.fits(mode)}
            for mode, seconds in cost.needed_seconds.items()
        },
    }


def _print_json(name: str, result: "Result") -> None:
    from tickwire.desync.report import report_as_json

    print_json(
        {
            "game": name,
            "ok": result.report is None,
            "ticks": result.ticks,
            "ticks_again": result.ticks_again,
            "passed": result.passed,
            "skipped": result.skipped or None,
            "cost": result.cost and _cost_as_json(result.cost),
            "report": result.report and report_as_json(result.report),
            "reports": list(map(report_as_json, result.reports)),
            "faults": [
                {
                    "kind": fault.kind,
                    "name": fault.name,
                    "tick": fault.tick,
                    "where": fault.site and str(fault.site),
                    "cause": fault.advice,
                }
                for fault in result.faults
            ],
        }
    )
