"""What a window is asked to do, and the files through which the windows and the command tell each other things.

Pipes will not do, since a debugger needs a window's standard input.
"""

from pathlib import Path

import msgspec

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.05
# Time to save, and to finish the recording. A window that is stopped at a breakpoint takes all of it.
EXIT_SECONDS = 2.0


class Job(msgspec.Struct, frozen=True):
    """Window 0 hosts. `folder` lasts for the whole command, and `run` counts its restarts."""

    script: str
    arguments: list[str]
    players: int
    loss: float
    delay_seconds: float
    folder: str = ""
    parent: int = 0
    run: int = 0
    index: int = 0
    replay: str = ""

    @property
    def save(self) -> Path:
        return Path(self.folder, "match.save")

    @property
    def identity(self) -> Path:
        return Path(self.folder, f"player-{self.index}.key")

    def note(self, name: str) -> Path:
        """A file that means something by being there, in this run."""
        return Path(self.folder, f"{self.run}-{name}")


def write_whole(path: Path, data: bytes) -> None:
    """A reader never sees half of it."""
    scratch = path.with_suffix(".part")
    scratch.write_bytes(data)
    scratch.replace(path)
