"""The file that `record=` names."""

import logging
import os
import zlib
from contextlib import closing, suppress
from pathlib import Path

from tickwire.base.errors import ArgumentError, Error
from tickwire.session.io import SessionIO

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
        self._recording = True
        self._written_crc = 0

    def write(self, data: bytes) -> None:
        unwritten = memoryview(data)
        try:
            while unwritten and self._recording:
                if self._is_rewritten():
                    self._stop("something else has written to the file, and it is left as it is")
                    return
                count = self._file.write(unwritten)
                self._written_crc = zlib.crc32(unwritten[:count], self._written_crc)
                unwritten = unwritten[count:]
        except OSError as error:
            self._stop(_cut_short(error))

    def close(self) -> None:
        try:
            with closing(self._file):
                # Some network drives count no links for any file.
                if self._recording and not os.fstat(self._file.fileno()).st_nlink and not self._is_at_path():
                    self._stop("the file was removed or replaced during the match, so the replay is lost")
        except OSError as error:  # a network drive may admit only now that it is full
            self._stop(_cut_short(error))
        self._recording = False

    def discard(self) -> None:
        """Closes the file. If its name still leads to just what was written here, frees it for the next attempt."""
        self._recording = False
        # Asked while the file is open, since a new file may get the inode of a closed one.
        is_own = not self._file.closed and self._is_at_path() and self._holds_what_was_written()
        self.close()  # Windows removes no open file.
        if is_own:
            with suppress(OSError):
                os.remove(self._path)

    def _is_at_path(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), os.lstat(self._path))
        except OSError:
            return False

    def _is_rewritten(self) -> bool:
        """A copy onto the name goes into this very file, and does not replace it."""
        return os.fstat(self._file.fileno()).st_size != self._file.tell()

    def _holds_what_was_written(self) -> bool:
        try:
            return not self._is_rewritten() and zlib.crc32(Path(self._path).read_bytes()) == self._written_crc
        except OSError:
            return False

    def _stop(self, why: str) -> None:
        if self._recording:
            _log.warning("recording to %r stopped: %s.", self._path, why)
        self._recording = False


def open_recording(path: str | os.PathLike[str] | None, io: SessionIO) -> RecordingFile | None:
    try:
        return None if path is None else RecordingFile(path)
    except BaseException:
        io.close()
        raise


def _cut_short(error: OSError) -> str:
    return f"{error.strerror or error}. The replay plays up to here, and the match goes on"


def _explain(name: str, error: Exception) -> str:
    if os.path.isdir(name):
        return "it is a folder. Name a new file in it."
    if isinstance(error, FileExistsError):
        return "the file exists, and a replay never overwrites one. Choose another name, or remove it first."
    if isinstance(error, FileNotFoundError):
        return "its folder does not exist. Create the folder first."
    return f"{getattr(error, 'strerror', None) or error}. Choose a path that you can write to."
