"""Images, sounds and fonts that state may hold. Each is captured as its path from the game's folder."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote, unquote

import pygame

from tickwire.base.arguments import whole_number
from tickwire.base.errors import ArgumentError, Error
from tickwire.model.tick import running_tick
from tickwire.state import asset, names, registry

FilePath = str | os.PathLike[str]

# Taller than any screen.
MAX_FONT_SIZE = 2000
# How many files a restore may load by itself, since another machine chooses their names. Each font keeps
# a file open. Past either limit, the restore says that the asset is not declared.
MAX_ASSETS_ON_DEMAND = 10_000
MAX_FONTS_ON_DEMAND = 100

_NAME = re.compile(r"'(image|sound|font)(\d{0,4}):([\w.~/%-]*)'", re.ASCII)
_loaded: dict[str, Any] = {}


class Sound(pygame.mixer.Sound):
    """A rollback runs a tick again, and a server has no listeners. So under `step`, playing is an effect."""

    def play(self, *arguments: Any, **keywords: Any) -> Any:
        tick = running_tick.get()
        if tick is None:
            return super().play(*arguments, **keywords)
        if arguments or keywords:
            raise ArgumentError(
                "play() takes no arguments under step. Emit an effect, and play the sound in on_event."
            )
        tick.emit(self)
        return None


def image(path: FilePath) -> pygame.Surface:
    """The image at `path`, from the game's folder. It is loaded once, and state may hold it."""
    return cast(pygame.Surface, _load("image", path, sys._getframe(1).f_globals))


def sound(path: FilePath) -> pygame.mixer.Sound:
    """The sound at `path`, from the game's folder. It is loaded once, and state may hold it.

    Its `play()` under `step` emits it as an `Effect`, which the kit plays once on every machine.
    """
    return cast(Sound, _load("sound", path, sys._getframe(1).f_globals))


def font(path: FilePath | None, size: int) -> pygame.font.Font:
    """The font at `path`, from the game's folder, in that `size`. It is loaded once, and state may hold it.

    None is pygame's own font.
    """
    size = whole_number("size", size, 1, MAX_FONT_SIZE)
    return cast(pygame.font.Font, _load("font", path, sys._getframe(1).f_globals, size))


def _load(kind: str, path: FilePath | None, caller: Mapping[str, Any], size: int | None = None) -> Any:
    if path is None and kind == "font":
        return _declared(kind, size, Path(), "")
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise ArgumentError(f"{kind}() takes the path of a file, not {path!r}")
    folders = _folders(caller.get("__file__"), caller.get("__package__"))
    return _declared(kind, size, folders[0], _relative_name(folders, os.fspath(path)))


@cache
def _folders(file: str | None, package: str | None) -> tuple[Path, ...]:
    """The folder from which a module's outermost package is imported, and then that package's own."""
    folder, inner = Path(os.path.realpath(file)).parent if file else Path.cwd(), []
    depth = len(package.split(".")) if package else 0
    while folder.name.isidentifier() and (depth > 0 or (folder / "__init__.py").is_file()):
        folder, inner, depth = folder.parent, [folder], depth - 1
    return folder, *inner


@lru_cache(maxsize=4096)
def _relative_name(folders: tuple[Path, ...], path: str) -> str:
    for folder in reversed(folders):
        file = folder / path.replace("\\", "/")
        if os.path.isfile(file):
            real = os.path.realpath(file) if os.path.isabs(path) else file
            with suppress(ValueError):
                return Path(os.path.relpath(real, folders[0])).as_posix()
            raise Error(f"{path!r} is on another drive than the game. Move it into {str(folders[-1])!r}.")
    raise Error(f"there is no file {path!r}. A path starts at the game's folder, {str(folders[-1])!r}.")


def _declared(kind: str, size: int | None, root: Path, name: str) -> Any:
    key = f"{kind}{size or ''}:{quote(name)}"
    place = f"{root}/{key}"
    if place not in _loaded:
        try:
            loaded = _LOADERS[kind](root / name if name else None, size)
        except (pygame.error, OSError, ValueError) as error:
            raise Error(
                f"{name!r} could not be loaded as {'an' if kind == 'image' else 'a'} {kind}: {error}"
            ) from None
        if not _loaded:
            # Fonts and sounds do not outlive pygame.quit().
            pygame.register_quit(_loaded.clear)
        _loaded[place] = asset(key, loaded)
    return _loaded[place]


def _read_image(file: Path, _: None) -> pygame.Surface:
    """What `convert_alpha` would give, but with no window, as on a server."""
    loaded = pygame.image.load(file)
    converted = pygame.Surface(loaded.get_size(), pygame.SRCALPHA, 32)
    converted.blit(loaded, (0, 0))
    return converted


def _read_sound(file: Path, _: None) -> Sound:
    try:
        pygame.mixer.init()
    except pygame.error:
        # A machine with no speakers must still hold the same state as the others.
        os.environ["SDL_AUDIODRIVER"] = "dummy"
        pygame.mixer.init()
    return Sound(file)


def _read_font(file: Path | None, size: int) -> pygame.font.Font:
    pygame.font.init()
    return pygame.font.Font(file, size)


_LOADERS: dict[str, Callable[[Any, Any], Any]] = {
    "image": _read_image,
    "sound": _read_sound,
    "font": _read_font,
}


def _load_on_demand(name: str, home: Mapping[str, Any]) -> None:
    """A late joiner restores sprites whose `__init__` it never ran. Only files of the game's folder are read."""
    parts = _NAME.fullmatch(name)
    if parts is None or names.file_of(home) is None or len(_loaded) >= MAX_ASSETS_ON_DEMAND:
        return
    kind, size, path = parts[1], int(parts[2] or 0), unquote(parts[3])
    root = _folders(home["__file__"], home.get("__package__"))[0]
    if (
        kind == "font"
        and sum(isinstance(each, pygame.font.Font) for each in _loaded.values()) >= MAX_FONTS_ON_DEMAND
    ):
        return
    # Only as `image` itself would name it, or one file could be loaded under endless spellings.
    file = Path(os.path.abspath(root / path))
    is_inside = (
        file.is_relative_to(root) and file.relative_to(root).as_posix() == path and os.path.isfile(file)
    )
    if (kind == "font") == (0 < size <= MAX_FONT_SIZE) and (is_inside or (kind == "font" and not path)):
        with suppress(Error):
            _declared(kind, size or None, root if path else Path(), path)


registry.asset_loaders.append(_load_on_demand)
