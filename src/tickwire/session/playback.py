"""`tw.Playback`: a server's recording, joined to its file. NumPy is imported only once one is opened."""

import os
from typing import Any, BinaryIO

from tickwire.base.arguments import whole_number
from tickwire.base.errors import Error
from tickwire.model.declaration import spec_of
from tickwire.session.files import path_argument


class Playback:
    """What `tw.serve(Game, record=path)` wrote: all the entities on every tick. No rule of the game is run.

    `path` is the file, and `Game` is the game's class. Raises `FormatError` for a file that is damaged or foreign.
    """

    def __init__(self, path: str | os.PathLike[str], Game: type) -> None:  # noqa: N803
        from tickwire.server.playback import RecordingReader

        self._path = path_argument("path", path, "server.recording")
        self._reader = RecordingReader(self._open, spec_of(Game))

    @property
    def ticks(self) -> int:
        """The last tick that was recorded: `server.tick` at the end."""
        return self._reader.ticks

    @property
    def first_tick(self) -> int:
        """The first tick that was recorded. It is 0 unless the server resumed a save."""
        return self._reader.first_tick

    @property
    def complete(self) -> bool:
        """False if the server crashed, or is still running. The file then lacks up to its last second."""
        return self._reader.complete

    def seek(self, tick: int) -> dict[int, Any]:
        """The entities by id, as they were when `server.tick` was `tick`. It may go forwards or backwards."""
        return self._reader.entities_at(whole_number("tick", tick, self.first_tick, self.ticks))

    def _open(self) -> BinaryIO:
        try:
            return self._path.open("rb")
        except OSError as error:
            raise Error(
                f"cannot open the recording {str(self._path)!r}: {error.strerror}. Check the path."
            ) from None
