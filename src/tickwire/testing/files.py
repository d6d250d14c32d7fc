"""Tells a level that came with the game from a file that another machine may not have as it is here."""

import os
import time
from pathlib import Path
from typing import Any

from tickwire.desync.fingerprints import PERSONAL_NAME

_MEDIA_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".wav", ".ogg", ".mp3", ".ttf", ".otf")


class FileReads:
    def __init__(self, game_file: str | None) -> None:
        self._folders = [Path.cwd().resolve(), *([Path(game_file).resolve().parent] if game_file else [])]
        self._started = time.time()
        self._first_ticks: dict[Path, int] = {}

    def is_fault(self, tick: int, name: str, arguments: list[Any], options: dict[str, Any]) -> bool:
        """Only loading the game's own data passes: a file in its folder, read once, that nothing has written."""
        mode = options.get("mode", arguments[1] if name == "open" and arguments[1:] else "r")
        given = arguments[0] if arguments else options.get("file")
        if not isinstance(given, str | bytes | os.PathLike) or set(str(mode)) & set("wax"):
            return False
        path = Path(os.fsdecode(given)).resolve()
        if path.suffix.lower() in _MEDIA_SUFFIXES:
            return False
        is_shipped = any(map(path.is_relative_to, self._folders)) and not PERSONAL_NAME.search(path.name)
        is_untouched = path.exists() and not self._started <= path.stat().st_mtime <= time.time()
        return not (is_shipped and is_untouched and self._first_ticks.setdefault(path, tick) == tick)
