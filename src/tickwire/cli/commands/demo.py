"""`tickwire demo`: three small games, between bots in the terminal or by hand in a window."""

import secrets
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tickwire.base.errors import ArgumentError
from tickwire.cli.loading import require_pygame
from tickwire.cli.output import EXIT_DIFFERS, console, print_json

if TYPE_CHECKING:
    from tickwire.cli.demo.messages import Plan

# Past these a handshake or a short match seldom finishes, and the demo would show only a timeout.
MAX_LOSS_PERCENT, MAX_DELAY_MS = 40, 400
# An hour. Bots show nothing new after the first few minutes.
MAX_SECONDS = 3600
# Time for the report and the repair to arrive before the match ends, on a fair link.
MIN_DESYNC_SECONDS = 4
BOT_SECONDS, BOT_LOSS_PERCENT, BOT_DELAY_MS = 10, 5, 40


class Game(StrEnum):
    skirmish = "skirmish"
    duel = "duel"
    arena = "arena"


def register(app: typer.Typer) -> None:
    app.command()(demo)


def _option(name: str, words: str, metavar: str | None = None, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=words, show_default=False, rich_help_panel=panel)


_in_terminal = partial(_option, panel="In the terminal")
_in_window = partial(_option, panel="In a window")


def demo(
    game: Annotated[Game, typer.Argument(help="Lockstep, rollback or snapshots.")] = Game.skirmish,
    players: Annotated[int | None, _option("--players", "How many play, or may join a host.", "N")] = None,
    loss: Annotated[float | None, _option("--loss", "Loss to add: 5, or 0 in a window.", "PERCENT")] = None,
    delay: Annotated[float | None, _option("--delay", "Delay each way: 40, or 0 in a window.", "MS")] = None,
    seed: Annotated[int | None, _option("--seed", "Seeds the game, the bots and the losses.", "N")] = None,
    seconds: Annotated[float | None, _in_terminal("--seconds", "The match's length: 10.", "N")] = None,
    desync: Annotated[bool, _in_terminal("--desync", "Plant a fault; see it named and repaired.")] = False,
    no_repair: Annotated[bool, _in_terminal("--no-repair", "Report a desync, but leave it.")] = False,
    json: Annotated[bool, _in_terminal("--json", "Print only the result, as JSON.")] = False,
    play: Annotated[bool, _in_window("--play", "Play against bots.")] = False,
    host: Annotated[bool, _in_window("--host", "Host a match for friends.")] = False,
    join: Annotated[str | None, _in_window("--join", "Join by host:port or invite.", "ADDRESS")] = None,
    find: Annotated[bool, _in_window("--find", "Pick a match on the local network.")] = False,
    name: Annotated[str | None, _in_window("--name", "What the others see you as.", "NAME")] = None,
    bind: Annotated[str | None, _in_window("--bind", "Host on this address alone.", "ADDRESS")] = None,
    port: Annotated[int | None, _in_window("--port", "Host on this UDP port: 7777.", "N")] = None,
    relay: Annotated[str | None, _in_window("--relay", "Play through a relay.", "HOST:PORT")] = None,
) -> None:
    """Watch bots play over UDP, each in its own process, or play in a window."""
    from tickwire.cli.demo.messages import Plan
    from tickwire.demos.catalog import DEMOS

    chosen, window = DEMOS[game], _given(play=play, host=host, join=join, find=find)
    if len(window) > 1:
        raise ArgumentError(f"choose one of {' and '.join(window)}")
    if window:
        _refuse("is for bots in the terminal", seconds=seconds, desync=desync, no_repair=no_repair, json=json)
    else:
        _refuse("needs a window: add --play, --host, --join or --find", name=name)
    if not host:
        _refuse("needs --host", bind=bind, port=port)
    if play or not window:
        _refuse("needs --host, --join or --find", relay=relay)
    if join is not None or find:
        _refuse("is the host's to choose", players=players, seed=seed)
    if chosen.sync is None:
        _refuse(
            "is for skirmish and duel: only the server runs the arena", desync=desync, no_repair=no_repair
        )
    shortest = MIN_DESYNC_SECONDS if desync else 1
    usual_players = chosen.max_players if host else chosen.usual_players
    plan = Plan(
        chosen.name,
        int(_within("--players", players, usual_players, 2, chosen.max_players)),
        None if window else _within("--seconds", seconds, BOT_SECONDS, shortest, MAX_SECONDS),
        _within("--loss", loss, 0 if window else BOT_LOSS_PERCENT, 0, MAX_LOSS_PERCENT) / 100,
        _within("--delay", delay, 0 if window else BOT_DELAY_MS, 0, MAX_DELAY_MS) / 1000,
        int(_within("--seed", seed, secrets.randbits(32) if window else 1, 0, 2**32)),
        desync,
        not no_repair,
    )
    if not window:
        raise typer.Exit(0 if _bots_agree(plan, json) else EXIT_DIFFERS)
    require_pygame()
    from tickwire.cli.demo import windowed
    from tickwire.session.io import DEFAULT_PORT

    if play:
        windowed.play_bots(plan, name)
    elif host:
        windowed.host(plan, name, windowed.HostAddress(bind, DEFAULT_PORT if port is None else port, relay))
    else:
        windowed.join(plan, name, join, relay)


def _bots_agree(plan: "Plan", json: bool) -> bool:
    from tickwire.cli.demo import bot_match, terminal

    match = bot_match.MatchProgress(plan)
    if json:
        bot_match.play(match, show=lambda: None)
        print_json(match.summary())
    else:
        terminal.watch(match, console())
    return match.in_sync


def _given(**flags: object) -> list[str]:
    return [
        f"--{name.replace('_', '-')}"
        for name, value in flags.items()
        if value is not None and value is not False
    ]


def _refuse(why: str, **flags: object) -> None:
    if given := _given(**flags):
        raise ArgumentError(f"{given[0]} {why}")


def _within(flag: str, value: float | None, default: float, lowest: int, highest: int) -> float:
    if value is not None and not lowest <= value <= highest:
        allowed = str(lowest) if lowest == highest else f"from {lowest} to {highest}"
        raise ArgumentError(f"{flag} must be {allowed} here, not {value}")
    return default if value is None else value
