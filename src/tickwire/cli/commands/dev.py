"""`tickwire dev`: several windows of a game on a bad link, which restart when a file is saved."""

import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from tickwire.base.errors import ArgumentError

# More than fit on a screen.
MAX_WINDOWS = 16
# Past these a handshake seldom finishes.
MAX_DEV_LOSS_PERCENT, MAX_DEV_DELAY_MS = 50, 1000


def register(app: typer.Typer) -> None:
    app.command()(dev)


def dev(
    script: Annotated[Path, typer.Argument(help="The file that you run to play.")] = Path("main.py"),
    arguments: Annotated[
        list[str] | None, typer.Argument(help="For the script itself, after --.", show_default=False)
    ] = None,
    players: Annotated[int, typer.Option(metavar="N", help="How many windows to open.")] = 2,
    delay: Annotated[float, typer.Option(metavar="MS", help="Delay to add, each way.")] = 0,
    loss: Annotated[float, typer.Option(metavar="PERCENT", help="The share of packets to lose.")] = 0,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start a new match after each edit.")] = False,
) -> None:
    """Open a game in several windows, already joined. They restart when you save a file."""
    from tickwire.cli.dev.job import Job
    from tickwire.cli.dev.supervisor import supervise

    if not script.is_file():
        raise ArgumentError(
            f"there is no file {script}. Name the script that you run, as in: tickwire dev main.py"
        )
    for flag, value, lowest, highest in (
        ("--players", players, 1, MAX_WINDOWS),
        ("--delay", delay, 0, MAX_DEV_DELAY_MS),
        ("--loss", loss, 0, MAX_DEV_LOSS_PERCENT),
    ):
        if not lowest <= value <= highest:
            raise ArgumentError(f"{flag} must be from {lowest} to {highest}, not {value:g}")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="tickwire-dev-", ignore_cleanup_errors=True) as folder:
        job = Job(str(script), arguments or [], players, loss / 100, delay / 1000, folder, os.getpid())
        supervise(job, fresh=fresh)
