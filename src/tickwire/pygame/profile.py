"""What the kit keeps for a player between runs: an identity, a name, the last match, saves and reports."""

import logging
import os
import re
import time
from pathlib import Path

import msgspec
import pygame

from tickwire.base.errors import Error
from tickwire.session.files import scratch_file, unused_path
from tickwire.state import names

FOLDER_VARIABLE = "TICKWIRE_DATA"
# More windows of one game than a computer can run.
MAX_PROFILES = 64

_log = logging.getLogger("tickwire")


class Memory(msgspec.Struct):
    name: str = ""
    # None until the player has chosen.
    punch: bool | None = None
    # The invite of a match that may still be going on.
    last_match: str = ""


class Profile:
    """Two windows on one computer are two players, so each takes the first profile that no other holds."""

    def __init__(self, game_class: type, title: str | None) -> None:
        import filelock

        try:
            self.folder = _folder_of(game_class, title)
            for number in range(1, MAX_PROFILES + 1):
                own = self.folder / f"player-{number}"
                own.mkdir(parents=True, exist_ok=True)
                self._lock = filelock.FileLock(own / "lock", thread_local=False)
                try:
                    self._lock.acquire(blocking=False)
                except filelock.Timeout:
                    continue
                break
            else:
                raise Error(f"the game is open {MAX_PROFILES} times already. Close one of its windows.")
        except (OSError, pygame.error) as error:
            raise Error(
                f"the player's files have no place: {error}. Set {FOLDER_VARIABLE} to a folder that you can write to."
            ) from None
        self.identity, self._file = own / "identity.key", own / "profile.json"
        self.reports = self.folder / "reports"
        try:
            self.memory = msgspec.json.decode(self._file.read_bytes(), type=Memory)
        except (OSError, ValueError):
            self.memory = Memory()

    def remember(self, **changes: object) -> None:
        memory = msgspec.structs.replace(self.memory, **changes)
        if memory != self.memory:
            self.memory = memory
            try:
                with scratch_file(self._file, msgspec.json.encode(memory)) as scratch:
                    scratch.replace(self._file)
            except OSError as error:
                _log.warning("the player's settings could not be saved: %s", error)

    def saves(self) -> list[Path]:
        """The newest first."""
        return sorted((self.folder / "saves").glob("*.save"), key=lambda path: path.stem, reverse=True)

    def add_save(self, data: bytes) -> Path:
        path = unused_path(self.folder / "saves" / time.strftime("%Y-%m-%d %H.%M.%S.save"))
        path.parent.mkdir(exist_ok=True)
        with scratch_file(path, data) as scratch:
            return scratch.replace(path)

    def close(self) -> None:
        self._lock.release()


def _folder_of(game_class: type, title: str | None) -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen).absolute()
    # Many games call their class Game.
    file = names.file_of(names.globals_of(game_class))
    name = title or f"{file.parent.name if file else ''} {game_class.__name__}"
    return Path(pygame.system.get_pref_path("tickwire", re.sub(r"\W+", "-", name).strip("-")[:80] or "game"))
