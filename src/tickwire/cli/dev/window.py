"""One window's process. It runs the game's script, unchanged."""

import io
import os
import pdb
import sys
import threading
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec
import psutil

from tickwire.cli.dev.job import EXIT_SECONDS, POLL_SECONDS, Job
from tickwire.cli.dev.seating import Seating
from tickwire.cli.scripts import run_script


def stop_when_told(job: Job, stop: threading.Event) -> None:
    """Or when the command has been killed."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(job.parent)
        while parent.status() != psutil.STATUS_ZOMBIE and not job.note(f"stop-{job.index}").exists():
            time.sleep(POLL_SECONDS)
    stop.set()
    time.sleep(EXIT_SECONDS)
    os._exit(0)


def share_the_terminal(job: Job) -> None:
    """All windows reach a breakpoint in `step`, and they would all read the keyboard. The first one keeps it."""
    has_terminal: bool | None = None

    def stop_here(*_: object, **__: object) -> None:
        nonlocal has_terminal
        if has_terminal is None:
            try:
                job.note("debugger").touch(exist_ok=False)
                has_terminal = True
            except FileExistsError:
                has_terminal = False
                print("This window skips its breakpoints, since another one has the debugger.")
        if has_terminal:
            pdb.Pdb(nosigint=True).set_trace(sys._getframe(1))

    sys.breakpointhook = stop_here


def main() -> None:
    job, stop = msgspec.json.decode(sys.argv[1], type=Job), threading.Event()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # With PYTHONUNBUFFERED, another window's line could come between the parts of one print.
        sys.stdout.reconfigure(line_buffering=True, write_through=False)
    threading.Thread(target=stop_when_told, args=(job, stop), daemon=True).start()
    Seating(job, stop).install()
    if "PYTHONBREAKPOINT" not in os.environ:
        share_the_terminal(job)
    if find_spec("pygame"):
        from tickwire.cli.dev import tiling

        tiling.install(job.index, job.players)
    run_script(Path(job.script), job.arguments)


if __name__ == "__main__":
    main()
