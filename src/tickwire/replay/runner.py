"""A game that follows a recording forwards."""

from tickwire.base.errors import CommandError, FormatError
from tickwire.model.declaration import GameSpec
from tickwire.replay.blocks import too_large
from tickwire.replay.reader import Recording
from tickwire.sim.checkpoint import MAX_ROSTER, Checkpoint
from tickwire.sim.world import World


class Runner:
    """Plays on from `start`. It is of no more use once `step` has raised."""

    def __init__(self, recording: Recording, spec: GameSpec, start: Checkpoint) -> None:
        self.start = start
        self.world = World(spec, start)
        self._recording = recording
        self._tick_inputs = recording.tick_inputs(start.tick)

    def step(self) -> None:
        """Runs one tick. A repair is adopted just before, so the tick ahead of it shows its own result."""
        tick = self.world.tick
        if self.start.tick < tick == self._recording.origin(tick):
            self.world = World(self.world.spec, self._recording.checkpoint(tick))
        try:
            self.world.step(next(self._tick_inputs))
        except CommandError as error:
            raise FormatError(
                f"tick {self.world.tick} of the replay does not fit this game: {error}"
            ) from None
        if len(self.world.players) > MAX_ROSTER:
            raise too_large("its roster", MAX_ROSTER, "players")
