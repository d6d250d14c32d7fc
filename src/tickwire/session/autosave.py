"""The file that `autosave=` names."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tickwire.base.errors import ArgumentError, Error, FormatError
from tickwire.session.files import path_argument, read_save_file, scratch_file

AUTOSAVE_SECONDS = 60.0

_log = logging.getLogger("tickwire")


class Autosave:
    """It is checked at once, so that a wrong path fails before the match. After that a failure is a warning."""

    def __init__(
        self, path: object, record: object, match_id: bytes, now: float, read: Callable[[bytes], Any]
    ) -> None:
        """`record` is the argument of that name. `read` turns a file's bytes into a save, which has `keys`."""
        self._read = read
        # Through a link, so that it is the save that is replaced and not the link.
        self._path = Path(os.path.realpath(path_argument("autosave", path, "world.save")))
        if isinstance(record, str | os.PathLike) and Path(os.path.realpath(record)) == self._path:
            raise ArgumentError("autosave= and record= name the same file. Give each its own.")
        self._match_id = match_id
        self._due_at = now + AUTOSAVE_SECONDS
        try:
            self._require_own()
            with scratch_file(self._path, b""):
                pass
        except OSError as error:
            raise Error(
                f"cannot autosave to {str(self._path)!r}: {error.strerror}. "
                "Name a file in a folder that you can write to."
            ) from None

    def update(self, now: float, save: Callable[[], bytes], *, is_last: bool) -> None:
        if now < self._due_at and not is_last:
            return
        self._due_at = now + AUTOSAVE_SECONDS
        try:
            self._require_own()
            with scratch_file(self._path, save()) as scratch:
                scratch.replace(self._path)
        except (OSError, Error) as error:
            _log.warning("the match could not be saved to %r: %s", str(self._path), error)

    def _require_own(self) -> None:
        try:
            keys = self._read(read_save_file(self._path)).keys
        except FileNotFoundError:
            return
        except FormatError:
            keys = None
        if keys is None or keys.match_id != self._match_id:
            raise Error(
                f"autosave= will not replace {str(self._path)!r}, which is not a save of this match. "
                "To go on with that save, pass it as resume= too. Otherwise choose another name."
            )
