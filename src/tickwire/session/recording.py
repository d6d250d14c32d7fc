"""The file that `record=` names."""

import logging
import os
from contextlib import suppress

from tickwire.base.errors import ArgumentError, Error

_log = logging.getLogger("tickwire")


class RecordingFile:
    """Created at once, so that a wrong path fails before the match. Nothing fails after that."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ArgumentError(f'record= must be a path, such as "match.replay", not {path!r}')
        name = os.fspath(path)
        try:
            # Absolute, since the game may change its working directory before `discard`.
            self._path = os.path.abspath(name)
            # Unbuffered, so that what was written outlives a crash of this process.
            self._file = open(name, "xb", buffering=0)  # noqa: SIM115
        except (OSError, ValueError) as error:
            raise Error(f"cannot record to {name!r}: {_explain(name, error)}") from None

    def write(self, data: bytes) -> None:
        unwritten = memoryview(data)
        try:
            while unwritten and not self._file.closed:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            self._report(error)
            with suppress(OSError):
                self._file.close()

    def close(self) -> None:
        try:
            self._file.close()
        except OSError as error:  # a network drive may admit only now that it is full
            self._report(error)

    def discard(self) -> None:
        """Closes and removes the file, so that its name is free for the next attempt."""
        self.close()
        # Only once: by a second call the name may be another recording's.
        path, self._path = self._path, ""
        with suppress(OSError):
            os.remove(path)

    def _report(self, error: OSError) -> None:
        _log.warning(
            "recording to %r stopped: %s. The replay plays up to here, and the match goes on.",
            self._path,
            error.strerror or error,
        )


def _explain(name: str, error: Exception) -> str:
    if os.path.isdir(name):
        return "it is a folder. Name a new file in it."
    if isinstance(error, FileExistsError):
        return "the file exists, and a replay never overwrites one. Choose another name, or remove it first."
    if isinstance(error, FileNotFoundError):
        return "its folder does not exist. Create the folder first."
    return f"{getattr(error, 'strerror', None) or error}. Choose a path that you can write to."
