"""Ends the command when importing a script has started its main loop."""

import ast
import functools
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from tickwire.cli.output import EXIT_BAD_INPUT, print_error
from tickwire.testing.sources import Source, identifier_of

# An import that has stayed in one loop of frames for this long has started the game. So has any that takes this long.
MAX_LOOP_SECONDS = 4
MAX_IMPORT_SECONDS = 120

_LOOK_SECONDS = 0.25
# A loop that calls one of these waits for time or for a person. One that fills a big table does not.
_WAITS = (
    "flip",
    "tick",
    "tick_busy_loop",
    "sleep",
    "wait",
    "delay",
    "input",
    "poll",
    "select",
    "event",
    "display",
    "active",
)
_WAITING_CALLS = ("input", "mainloop", "run_forever")


@contextmanager
def giving_up_on_a_main_loop(name: str) -> Iterator[None]:
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(name, threading.get_ident(), done), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(name: str, thread: int, done: threading.Event) -> None:
    loop, since = None, 0
    for look in range(round(MAX_IMPORT_SECONDS / _LOOK_SECONDS)):
        if done.wait(_LOOK_SECONDS):
            return
        if (now := _loop_in(sys._current_frames()[thread])) != loop:
            loop, since = now, look
        if loop and (look - since) * _LOOK_SECONDS >= MAX_LOOP_SECONDS:
            break
    doing = f"runs its main loop, at {loop}" if loop else f"has not ended after {MAX_IMPORT_SECONDS} s"
    print_error(
        f'importing {name} {doing}. Put the loop, or the call of it, under `if __name__ == "__main__":`.'
    )
    sys.stderr.flush()
    # An exception would not reach a thread that waits in C, and the loop might catch it.
    os._exit(EXIT_BAD_INPUT)


def _loop_in(frame: FrameType) -> str | None:
    """The outermost loop of frames that the stack is in, within the import."""
    stack = list(traceback.walk_stack(frame))[::-1]
    names = [each.f_code.co_name for each, _ in stack]
    imports = [n for n, name in enumerate(names) if name in ("import_file", "import_module")]
    games_line = None
    for each, line in stack[imports[0] if imports else len(stack) :]:
        # A library that is still being imported is not the game's loop, and is slow to parse.
        file = each.f_code.co_filename
        is_kits = each.f_globals.get("__name__", "").startswith("tickwire.pygame.")
        if each.f_code.co_name == "<module>" and not is_kits:
            games_line = f"{Path(file).name}:{line}"
        if each.f_code.co_name != "<module>" or "site-packages" not in file:
            for first, last in _loops_of(file):
                if first <= (line or 0) <= last:
                    return games_line if is_kits else f"{Path(file).name}:{first}"
    return None


@functools.cache
def _loops_of(file: str) -> list[tuple[int, int]]:
    source = Source.read(file, {})
    return [
        (node.lineno, node.end_lineno or node.lineno)
        for node in (source.nodes if source else ())
        if (isinstance(node, ast.While) and any(identifier_of(part) in _WAITS for part in ast.walk(node)))
        or (isinstance(node, ast.Call) and identifier_of(node.func) in _WAITING_CALLS)
    ]
