"""`tickwire replay`: describes a recorded match, and runs it again against its checksums.

`--json` prints one object with `game`, `version`, `seed`, `tick_rate`, `first_tick`, `ticks`, `complete`, `reason`,
`checked_ticks` (a count), `repairs` (ticks), `players` (`id`, `name`, `commands`, `joined`, `left`) and `check`. That
is null without `--game`, and otherwise has `ok`, `last_equal_tick`, `differing_tick`, `error` (`tick`, `message`) and
the final `checksum` in hexadecimal.

An incomplete replay can pass. The file never chooses code to import: only `--game` does. A pygame game gets SDL's
dummy drivers, unless the environment names others.
"""

import sys
import traceback
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tickwire.base.errors import ArgumentError, StepError
from tickwire.base.text import printable
from tickwire.cli.output import EXIT_DIFFERS, console, print_json

if TYPE_CHECKING:
    from tickwire.replay.reader import Recording
    from tickwire.replay.verification import Verification

_SHOWN_CHARS = 100


def register(app: typer.Typer) -> None:
    app.command()(replay)


def replay(
    file: Annotated[Path, typer.Argument(help="A file written by record=.", show_default=False)],
    game: Annotated[
        str | None,
        typer.Option(metavar="game.py:Game", help="Run the match again with this game and check it."),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Play it in a window, drawn by main.py or the script in --game.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Describe a replay. With --game, run it again and name the first tick that differs."""
    from tickwire.replay.reader import Recording

    if watch:
        if as_json:
            raise ArgumentError("choose one of --watch and --json")
        from tickwire.cli.watching import watch_replay

        watch_replay(file, game)
        return
    recording = Recording.read(file)
    facts = _describe(recording)
    verification = None if game is None else _run_again(recording, game)
    if as_json:
        print_json({**facts, "check": verification and _verification_facts(verification)})
    else:
        print(*_description_lines(facts), sep="\n")
        if verification:
            print("", *_verification_lines(verification, recording, game), sep="\n")
    if verification and verification.checksum is None:
        raise typer.Exit(EXIT_DIFFERS)


def _describe(recording: "Recording") -> dict[str, Any]:
    from tickwire.model.commands import is_input

    first = recording.first
    names = dict(first.players)
    commands: Counter[int] = Counter()
    joined: dict[int, int] = {}
    left: dict[int, int] = {}
    for tick, tick_input in recording.busy_ticks():
        left.update(dict.fromkeys(tick_input.left, tick))
        for player, name in tick_input.joined:
            names[player] = name
            if player in left or player not in first.players or not tick:
                joined.setdefault(player, tick)
            left.pop(player, None)
        for player, payload in tick_input.payloads:
            commands[player] += not is_input(payload)
    return {
        "game": recording.header.game,
        "version": recording.header.version,
        "seed": first.seed,
        "tick_rate": first.tick_rate,
        "first_tick": first.tick,
        "ticks": recording.ticks,
        "complete": recording.reason is not None,
        "reason": recording.reason,
        "checked_ticks": recording.checked_count,
        "repairs": list(recording.repairs),
        "players": [
            {"id": i, "name": name, "commands": commands[i], "joined": joined.get(i), "left": left.get(i)}
            for i, name in sorted(names.items())
        ],
    }


def _run_again(recording: "Recording", game: str) -> "Verification":
    from rich.progress import Progress

    from tickwire.cli.loading import load_game
    from tickwire.replay.verification import verify

    screen = console(stderr=True)
    # What the game prints must not get into the result.
    with redirect_stdout(sys.stderr):
        spec = load_game(game)
        with Progress(console=screen, transient=True, disable=not screen.is_terminal) as progress:
            task = progress.add_task("Playing", total=recording.ticks - recording.first.tick)
            return verify(recording, spec, lambda: progress.advance(task))


def _verification_facts(verification: "Verification") -> dict[str, Any]:
    error = verification.error
    return {
        "ok": verification.checksum is not None,
        "last_equal_tick": verification.last_equal_tick,
        "differing_tick": verification.differing_tick,
        "error": error and {"tick": error.tick, "message": repr(error.__cause__)},
        "checksum": None if verification.checksum is None else f"{verification.checksum:016x}",
    }


def _description_lines(facts: dict[str, Any]) -> list[str]:
    length = facts["ticks"] - facts["first_tick"]
    minutes, seconds = divmod(length // facts["tick_rate"], 60)
    start = f", from tick {facts['first_tick']}" if facts["first_tick"] else ""
    version = f", version {_shown(facts['version'])}" if facts["version"] else ""
    ending = "incomplete: the recording was cut off, or is still being written"
    rows = [
        ("Game", _shown(facts["game"]) + version),
        ("Length", f"{length} ticks{start} ({minutes}:{seconds:02} at {facts['tick_rate']} a second)"),
        ("Ending", f"complete: {_shown(facts['reason'])}" if facts["complete"] else ending),
        ("Seed", facts["seed"]),
        ("Checksums", f"for {facts['checked_ticks']} ticks"),
    ]
    if facts["repairs"]:
        rows.append(("Repairs", "at tick " + ", ".join(map(str, facts["repairs"]))))
    for player in facts["players"]:
        parts = [_shown(player["name"]), f"{player['commands']} command(s)"]
        parts += [f"{change} on tick {player[change]}" for change in ("joined", "left") if player[change]]
        rows.append((f"Player {player['id']}", ", ".join(filter(None, parts))))
    return [f"{label:<10} {value}" for label, value in rows]


def _verification_lines(verification: "Verification", recording: "Recording", game: str | None) -> list[str]:
    if verification.error is not None:
        return _error_lines(verification.error, recording)
    if verification.differing_tick is None:
        found = f"Every recorded checksum matches, up to tick {verification.last_equal_tick}"
        if verification.last_equal_tick is None:
            found = "The replay holds no checksum to compare with"
        return [f"{found}. The final checksum is {verification.checksum:016x}."]
    earliest = (
        recording.first.tick if verification.last_equal_tick is None else verification.last_equal_tick + 1
    )
    lines = [f"The state first differs from the recording after tick {verification.differing_tick}."]
    if verification.lost:
        lines.append(f"That may be harmless: its checksums cover {verification.lost}.")
    if earliest < verification.differing_tick:
        lines.append(f"The cause may lie on any tick from {earliest} on: no checksum narrows it further.")
    if not verification.agreed:
        lines.append(
            "No other machine had confirmed that checksum, so the recording machine may have been wrong."
        )
    lines.append(
        "Either the game's code has changed since, or it is not deterministic: "
        f"`tickwire check {game}` looks for that."
    )
    return lines


def _error_lines(error: StepError, recording: "Recording") -> list[str]:
    as_recorded = recording.reason == "error" and error.tick == recording.ticks - 1
    trace = "".join(traceback.format_exception(error.__cause__)).rstrip("\n").split("\n")
    return [
        *map(printable, trace),
        f"step raised on tick {error.tick}"
        + (", where the match itself ended in an error." if as_recorded else "."),
        *(f"  player {player} had sent {printable(repr(sent), 200)}" for player, sent in error.commands[:10]),
    ]


def _shown(text: str) -> str:
    return printable(text, _SHOWN_CHARS)
