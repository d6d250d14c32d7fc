"""Notices when a source file of the game is saved."""

import ast
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

# A script in a home folder has everything for a neighbour. The nearest folders are watched.
MAX_WATCHED_FOLDERS = 500

_NOT_THE_GAME = frozenset({"__pycache__", "node_modules", "site-packages", "build", "dist"})


class Sources:
    def __init__(self, script: Path) -> None:
        self.folder = script.resolve().parent
        while (self.folder / "__init__.py").is_file() and (self.folder.parent / "__init__.py").is_file():
            self.folder = self.folder.parent
        self._stamps = self._look()

    def changed(self) -> list[Path]:
        """Since the last call."""
        before, self._stamps = self._stamps, self._look()
        return sorted({path for path, _ in before.items() ^ self._stamps.items()})

    def _look(self) -> dict[Path, tuple[int, int]]:
        stamps, folders = {}, [str(self.folder)]
        for folder in islice(folders, MAX_WATCHED_FOLDERS):
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.startswith(".") or entry.name in _NOT_THE_GAME:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders += [] if os.path.exists(Path(entry, "pyvenv.cfg")) else [entry.path]
                    elif entry.name.endswith((".py", ".pyw")):
                        with suppress(OSError):
                            stamps[Path(entry)] = entry.stat().st_mtime_ns, entry.stat().st_size
        return stamps


def syntax_error_in(path: Path) -> str | None:
    try:
        ast.parse(path.read_bytes(), path.name)
    except (SyntaxError, ValueError) as error:
        return f"{path.name}:{getattr(error, 'lineno', None) or 1}: {getattr(error, 'msg', error)}"
    except OSError:
        pass
    return None
