"""Runs a game's script as `python main.py` would."""

import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from tickwire.base.errors import Error

_PACKAGE = str(Path(__file__).parents[1]) + os.sep


def run_script(script: Path, arguments: list[str]) -> dict[str, Any]:
    """Returns its globals. If it raises, the traceback shows the game's own lines, and the process ends."""
    path = str(script.resolve())
    sys.argv = [path, *arguments]
    sys.path.insert(0, str(Path(path).parent))
    try:
        return runpy.run_path(path, run_name="__main__")
    except Exception as error:
        report = traceback.TracebackException.from_exception(error)
        # tickwire's own errors say all there is to say. Any other may be a fault of tickwire's.
        is_own = isinstance(error, Error)
        for each in (report, report.__cause__) if is_own else (report,):
            if each:
                each.stack[:] = _from_the_game(each.stack, keeps_end=not is_own)
        print("".join(report.format()), end="", file=sys.stderr)
        raise SystemExit(1) from None


def _from_the_game(stack: list[traceback.FrameSummary], *, keeps_end: bool) -> list[traceback.FrameSummary]:
    is_games = [not frame.filename.startswith(("<frozen runpy", runpy.__file__, _PACKAGE)) for frame in stack]
    return [
        frame
        for index, frame in enumerate(stack)
        if is_games[index] or (keeps_end and not any(is_games[index:]))
    ]
