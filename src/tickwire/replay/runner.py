"""A recording as today's game reads it, and a game that follows it forwards."""

from collections.abc import Iterator

from msgspec.structs import astuple, replace

from tickwire.base.errors import CommandError, FormatError
from tickwire.base.identity import MATCH_MODE, Identity
from tickwire.model.declaration import GameSpec
from tickwire.replay.blocks import too_large
from tickwire.replay.reader import Recording
from tickwire.sim.adapter import Adapter
from tickwire.sim.checkpoint import MAX_ROSTER, Checkpoint, TickInput
from tickwire.sim.world import World


class FittedRecording:
    """Raises FormatError unless the match was played with this game, in this version."""

    def __init__(self, recording: Recording, spec: GameSpec) -> None:
        self.recording = recording
        self.spec = spec
        recorded, code = Identity(MATCH_MODE, *astuple(recording.header)), recording.code
        schema = code[0].schema if code else ""
        self._adapter = Adapter(spec, "replay", recorded, schema, [each.definitions for each in code])
        # What the recorded checksums are compared with.
        self.code = self._adapter.code
        self._fitted: tuple[int, Checkpoint] | None = None

    def checkpoint(self, origin: int) -> Checkpoint:
        if self._fitted is None or self._fitted[0] != origin:
            self._fitted = origin, self._adapter.checkpoint(self.recording.checkpoint(origin))
        return self._fitted[1]

    def tick_inputs(self, start: int) -> Iterator[TickInput]:
        for tick, tick_input in enumerate(self.recording.tick_inputs(start), start):
            try:
                payloads = tick_input.payloads and self._adapter.payloads(tick_input.payloads)
            except CommandError as error:
                raise _unfit(tick, error) from None
            yield (
                replace(tick_input, payloads=payloads) if payloads is not tick_input.payloads else tick_input
            )


class Runner:
    """Plays on from `start`. It is of no more use once `step` has raised."""

    def __init__(self, fitted: FittedRecording, start: Checkpoint) -> None:
        self.start = start
        self.world = World(fitted.spec, start)
        self._fitted = fitted
        self._tick_inputs = fitted.tick_inputs(start.tick)

    def step(self) -> None:
        """Runs one tick. A repair is adopted just before, so the tick ahead of it shows its own result."""
        tick = self.world.tick
        if self.start.tick < tick == self._fitted.recording.origin(tick):
            self.world = World(self.world.spec, self._fitted.checkpoint(tick))
        tick_input = next(self._tick_inputs)
        if tick_input.reload:
            self.world.game, tick_input = (
                self._fitted.code.copy(self.world.game),
                replace(tick_input, reload=False),
            )
        try:
            self.world.step(tick_input)
        except CommandError as error:
            raise _unfit(tick, error) from None
        if len(self.world.players) > MAX_ROSTER:
            raise too_large("its roster", MAX_ROSTER, "players")


def _unfit(tick: int, error: CommandError) -> FormatError:
    return FormatError(f"tick {tick} of the replay does not fit this game: {error}")
