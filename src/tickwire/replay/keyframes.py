"""Checkpoints taken during playback, so that seeking need not start over. They lie in a temporary file.

There is one every four seconds of the match. If a restored copy plays on differently, as a set or a physics space may,
the checksum shows it. Playback then runs the match once more and keeps a keyframe of every tick. When they reach their
limit or fill the disk, every other one is dropped. `TMPDIR` can name another folder for the file.
"""

import logging
import tempfile
import weakref
import zlib
from array import array
from bisect import bisect_left, bisect_right
from functools import cached_property
from io import FileIO

from tickwire.base.errors import StateError
from tickwire.sim.checkpoint import Checkpoint
from tickwire.sim.world import World
from tickwire.state import digest

# A seek runs up to twice this: to its tick, and with a second copy to the checksum that confirms it.
KEYFRAME_SECONDS = 4
# Past either limit every other keyframe goes, and new ones lie twice as far apart.
# Each takes 32 bytes of memory. They last 48 days.
MAX_KEYFRAMES = 1 << 20
# On disk, compressed. A state of 10,000 units fills it in about 15 hours.
MAX_KEYFRAME_BYTES = 4 << 30

_log = logging.getLogger("tickwire")


class Keyframes:
    """`spacing_ticks` is how far apart the caller is to take them."""

    def __init__(self, tick_rate: int) -> None:
        self.spacing_ticks = KEYFRAME_SECONDS * tick_rate
        self._room_bytes = MAX_KEYFRAME_BYTES
        self._used_bytes = 0
        # The columns of one table, in order of tick.
        self._ticks, self._digests, self._offsets, self._sizes = (array("Q") for _ in range(4))

    def keep(self, world: World) -> None:
        if not self._room_bytes or self.latest(world.tick) == world.tick:
            return
        try:
            checkpoint = world.checkpoint()
        except StateError:  # the match did not capture every tick, so it may never have met this
            return
        data = zlib.compress(checkpoint.encode(), 1)
        try:
            while len(self._ticks) >= MAX_KEYFRAMES or self._used_bytes + len(data) > self._room_bytes:
                if not self._ticks:
                    return
                self._thin_out()
            self._append(world.tick, digest(checkpoint.game), data)
        except OSError as error:
            _log.warning("seeking in the replay will be slower: its temporary file cannot grow (%s)", error)
            self._room_bytes = self._used_bytes

    def latest(self, tick: int) -> int | None:
        """The tick of the last keyframe at or before `tick`."""
        index = bisect_right(self._ticks, tick)
        return self._ticks[index - 1] if index else None

    def next_digest(self, tick: int) -> tuple[int, int] | None:
        """The tick and the checksum of the first keyframe at or after `tick`."""
        index = bisect_left(self._ticks, tick)
        return (self._ticks[index], self._digests[index]) if index < len(self._ticks) else None

    def checkpoint(self, tick: int) -> Checkpoint:
        index = bisect_left(self._ticks, tick)
        return Checkpoint.decode(zlib.decompress(self._read(self._offsets[index], self._sizes[index])))

    @cached_property
    def _file(self) -> FileIO:
        # Unbuffered, so that a full disk fails the write and not a later read.
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)

    def _append(self, tick: int, checksum: int, data: bytes) -> None:
        self._file.seek(self._used_bytes)
        unwritten = memoryview(data)
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]
        index = bisect_left(self._ticks, tick)
        self._ticks.insert(index, tick)
        self._digests.insert(index, checksum)
        self._offsets.insert(index, self._used_bytes)
        self._sizes.insert(index, len(data))
        self._used_bytes += len(data)

    def _thin_out(self) -> None:
        """Moves every other keyframe towards the start of the file, in the order in which they lie there."""
        self.spacing_ticks *= 2
        ticks, digests, offsets, sizes = self._ticks, self._digests, self._offsets, self._sizes
        self._ticks, self._digests, self._offsets, self._sizes = (array("Q") for _ in range(4))
        self._used_bytes = 0
        for index in sorted(range(1, len(ticks), 2), key=offsets.__getitem__):
            self._append(ticks[index], digests[index], self._read(offsets[index], sizes[index]))
