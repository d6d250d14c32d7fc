"""Checkpoints taken during playback, so that seeking back need not start over."""

from tickwire.base.errors import StateError
from tickwire.sim.checkpoint import Checkpoint
from tickwire.sim.world import World

# Past either limit every other keyframe goes, and the rest lie twice as far apart.
MAX_KEYFRAMES = 512
MAX_KEYFRAME_BYTES = 64 << 20
LEAST_SPACING_TICKS = 64


class Keyframes:
    def __init__(self) -> None:
        self._spacing_ticks = LEAST_SPACING_TICKS
        self._by_tick: dict[int, Checkpoint] = {}

    def offer(self, world: World) -> None:
        if world.tick % self._spacing_ticks or world.tick in self._by_tick:
            return
        try:
            self._by_tick[world.tick] = world.checkpoint()
        except StateError:  # the match did not capture every tick, so it may never have met this
            return
        while len(self._by_tick) > MAX_KEYFRAMES or self._bytes() > MAX_KEYFRAME_BYTES:
            self._spacing_ticks *= 2
            self._by_tick = {
                tick: kept for tick, kept in self._by_tick.items() if tick % self._spacing_ticks == 0
            }

    def latest(self, after: int, up_to: int) -> Checkpoint | None:
        last = up_to - up_to % self._spacing_ticks
        for tick in range(last, after, -self._spacing_ticks):
            if tick in self._by_tick:
                return self._by_tick[tick]
        return None

    def _bytes(self) -> int:
        return sum(len(keyframe.game) for keyframe in self._by_tick.values())
