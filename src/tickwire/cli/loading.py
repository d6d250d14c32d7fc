"""Imports the game, or the bot, that the user names on the command line."""

import difflib
import os
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from tickwire.base.errors import ArgumentError, Error
from tickwire.cli.main_loop import giving_up_on_a_main_loop
from tickwire.model.declaration import GameSpec, spec_of
from tickwire.testing.importing import HEADLESS_VARIABLES, import_file, search_first


def load_game(target: str) -> GameSpec:
    """The game in "game.py:Game" or "package.module:Game". A module's only game need not be named."""
    source, name = split_target(target)
    module = _import(source)
    games = [key for key, value in vars(module).items() if _is_game(value)]
    if not name and len(games) != 1:
        cure = f"Name one, as in {source}:{games[0]}" if games else "Put @tw.game() above its class."
        raise ArgumentError(f"{source} has {', '.join(games) or 'no game'}. {cure}")
    return spec_of(_attribute(module, source, name or games[0], games))


def load_function(target: str) -> Any:
    """The function in "bots.py:play" or "package.module:play"."""
    source, name = split_target(target)
    if not name:
        raise ArgumentError(f"name the function too, as in {source}:bot")
    module = _import(source)
    function = _attribute(module, source, name, difflib.get_close_matches(name, vars(module)))
    if not callable(function):
        raise ArgumentError(f"{target} is not a function")
    return function


def require_pygame() -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    cure = "Install it with: pip install pygame-ce"
    try:
        import pygame
    except ImportError:
        raise Error(f"a window needs pygame-ce. {cure}") from None
    if not hasattr(pygame.draw, "aacircle"):
        raise Error(
            f"a window needs a recent pygame-ce, so first run: pip uninstall pygame pygame-ce\n{cure}"
        )


def split_target(target: str) -> tuple[str, str]:
    source, _, name = target.rpartition(":")
    # The colon of a Windows drive is followed by a path, not by a name.
    if not source or name.endswith(".py") or "/" in name or "\\" in name:
        return target, ""
    return source.rstrip(":"), name


def _is_game(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "__tickwire_spec__")


def _attribute(module: ModuleType, source: str, name: str, suggestions: list[str]) -> Any:
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            hint = f" Did you mean {' or '.join(suggestions)}?" if suggestions else ""
            raise ArgumentError(f"{source} has no {name}.{hint}")
        found = getattr(found, part)
    return found


def _import(source: str) -> ModuleType:
    is_file = source.endswith((".py", ".pyw")) or "/" in source or "\\" in source
    if is_file and not Path(source).is_file():
        raise ArgumentError(f"there is no file {source}. Name the game as in game.py:Game or module:Game.")
    if not is_file and not all(source.split(".")):
        raise ArgumentError(f"{source!r} names no module. Name the game as in game.py:Game or module:Game.")
    for variable, value in HEADLESS_VARIABLES.items():
        os.environ.setdefault(variable, value)
    try:
        with giving_up_on_a_main_loop(source):
            if is_file:
                return import_file(Path(source).resolve())
            search_first(Path.cwd())
            return import_module(source)
    except SystemExit:
        raise ArgumentError(
            f'{source} exits when it is imported. Put its main loop under `if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
            raise ArgumentError(
                f"there is no module {source}, here or installed. For a file, write its path: game.py:Game."
            ) from None
        raise ArgumentError(f"importing {source} raised {_describe(error)}") from error


def _describe(error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    place = f" (at {Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
