"""`tickwire replay --watch`: runs the game's script as far as its match, and shows a replay there instead."""

import inspect
import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import tickwire as tw
from tickwire.base.errors import ArgumentError, Error
from tickwire.cli.loading import require_pygame, split_target
from tickwire.cli.scripts import run_script

DEFAULT_SCRIPT = "main.py"
DEFAULT_SIZE = 960, 540


class _Stop(BaseException):
    """Leaves the script, past its own `except Exception`."""

    def __init__(self, error: Error | None) -> None:
        self.error = error


def watch_replay(file: Path, target: str | None) -> None:
    source, name = split_target(target or DEFAULT_SCRIPT)
    if not Path(source).is_file():
        raise ArgumentError(
            f"there is no file {source}. Name the script that draws the game, as in --game main.py"
        )
    if not file.is_file():
        raise ArgumentError(
            f"there is no replay {file}. `tickwire dev` keeps its replays in .tickwire/replays."
        )
    require_pygame()
    import pygame

    import tickwire.pygame as kit
    from tickwire.pygame.flags import FLAGS_VARIABLE
    from tickwire.pygame.viewer import watch

    file = file.absolute()

    def show(
        game: type, draw: Any, *, size: Any = DEFAULT_SIZE, smooth: bool = True, **settings: Any
    ) -> NoReturn:
        try:
            watch(file, game, draw, size, smooth, settings)
        except Error as error:
            raise _Stop(error) from None
        raise _Stop(None)

    def show_in_own_loop(game: type, *_: object, **settings: Any) -> NoReturn:
        window, draw = pygame.display.get_surface(), _draw_in(vars(sys.modules["__main__"]), source)
        show(game, draw, size=window.get_size() if window else DEFAULT_SIZE, **settings)

    vars(kit).update(run=show, Menu=show_in_own_loop)
    # A game that builds an `App` itself, or extends it, gets this as a flag.
    os.environ[FLAGS_VARIABLE] = shlex.join(["--watch", str(file)])
    vars(tw).update(dict.fromkeys(("host", "join", "serve", "connect"), show_in_own_loop))
    try:
        names = run_script(Path(source), [])
        games = [
            value for key, value in names.items() if hasattr(value, "__tickwire_spec__") and name in (key, "")
        ]
        if len(games) != 1:
            raise ArgumentError(
                f"{source} opened no match. Name the script that you run to play, with --game."
            )
        show(games[0], _draw_in(names, source))
    except _Stop as stop:
        if stop.error:
            raise stop.error from None


def _draw_in(names: Mapping[str, Any], source: str) -> Any:
    try:
        inspect.signature(names["draw"]).bind(None, None)
    except (KeyError, TypeError, ValueError):
        cure = "Define or import one above the line that opens the match, or name another script with --game."
        raise _Stop(ArgumentError(f"{source} has no function draw(screen, session). {cure}")) from None
    return names["draw"]
