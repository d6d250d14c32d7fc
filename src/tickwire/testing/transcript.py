"""The first run of a check, kept in a folder so that other processes can be compared with it."""

import zlib
from pathlib import Path

import msgspec

from tickwire.base.errors import ArgumentError
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.state import digest

# Of temporary disk space: an hour of a 1,000-unit game is more, and minutes of one are plenty.
MAX_TRANSCRIPT_BYTES = 1 << 30


def checksum_of(state: Checkpoint) -> int:
    """A match checks the result of `tick.end` too."""
    return digest(state.game + (state.result or b""))


class Transcript(msgspec.Struct):
    """State 0 is the first, and state n follows `tick_inputs[n - 1]`."""

    file: str
    tick_inputs: list[TickInput] = []
    checksums: list[int] = []
    offsets: list[int] = msgspec.field(default_factory=lambda: [0])

    def add(self, state: Checkpoint) -> None:
        if self.offsets[-1] > MAX_TRANSCRIPT_BYTES:
            raise ArgumentError(
                f"the states of {len(self.tick_inputs):,} ticks fill the check's 1 GB of disk space. Check fewer ticks."
            )
        with Path(self.file).open("ab") as file:
            self.offsets.append(self.offsets[-1] + file.write(zlib.compress(state.encode(), 1)))
        self.checksums.append(checksum_of(state))

    def state(self, index: int) -> Checkpoint:
        with Path(self.file).open("rb") as file:
            file.seek(self.offsets[index])
            return Checkpoint.decode(
                zlib.decompress(file.read(self.offsets[index + 1] - self.offsets[index]))
            )
