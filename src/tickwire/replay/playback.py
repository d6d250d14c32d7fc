"""`tw.Replay`: a recorded match, at any of its ticks."""

import os
from typing import Generic, TypeVar

from tickwire.base.errors import ArgumentError, StepError
from tickwire.model.declaration import spec_of
from tickwire.replay.keyframes import LEAST_SPACING_TICKS, Keyframes
from tickwire.replay.reader import Recording
from tickwire.replay.records import shorten
from tickwire.replay.runner import Runner
from tickwire.sim.checkpoint import Checkpoint
from tickwire.state import checksum

G = TypeVar("G")


class Replay(Generic[G]):
    """A match that was recorded with `record=`, which `seek` shows at any tick.

    `path` is the file, and `game_class` the class that was played. Raises FormatError for a file that is
    damaged, foreign, too new, or from another game or version.

    It opens at `first_tick`, which is 0 unless the recorder joined late or resumed a save, and goes as far as
    `ticks`. `tick_rate` is the match's ticks a second. `complete` is false if the file ends before the match
    did.
    """

    def __init__(self, path: str | os.PathLike[str], game_class: type[G], /) -> None:
        self._spec = spec_of(game_class)
        self._recording = Recording.read(path)
        self._recording.require_game(self._spec)
        self.first_tick = self._recording.first.tick
        self.ticks = self._recording.ticks
        self.tick_rate = self._recording.first.tick_rate
        self.complete = self._recording.reason is not None
        self._keyframes: Keyframes | None = Keyframes()
        self._start_at(self._recording.checkpoint(self.first_tick))

    @property
    def game(self) -> G:
        """The state after `tick` ticks. It may be a new object after any `seek`."""
        game: G = self._runner.world.game
        return game

    @property
    def tick(self) -> int:
        """The ticks run so far, counted as `session.tick` is."""
        return self._runner.world.tick

    def seek(self, tick: int) -> G:
        """Moves to the state after `tick` ticks and returns it. Raises StepError if the game raises."""
        if isinstance(tick, bool) or not isinstance(tick, int) or not self.first_tick <= tick <= self.ticks:
            raise ArgumentError(
                f"seek takes a whole number from {self.first_tick} to {self.ticks} in this replay, not {tick!r}"
            )
        origin = self._recording.origin(tick)
        on_the_way = self._resumable and origin <= self._runner.start.tick and self.tick <= tick
        worth_a_jump = self.tick + LEAST_SPACING_TICKS if on_the_way else origin
        keyframe = self._keyframes and self._keyframes.latest(after=worth_a_jump, up_to=tick)
        if keyframe or not on_the_way:
            self._start_at(keyframe or self._recording.checkpoint(origin))
        # The match never restored the game at a keyframe, and a restored set or physics space may behave
        # unlike its original. So what comes of a keyframe counts only if a recorded checksum bears it out.
        if self._runner.start.tick != origin and not self._reach_and_confirm(tick):
            self._start_at(self._recording.checkpoint(origin))
        self._play_to(tick)
        return self.game

    def _start_at(self, checkpoint: Checkpoint) -> None:
        self._runner = Runner(self._recording, self._spec, checkpoint)
        self._lookahead: Runner | None = None
        self._resumable = True

    def _play_to(self, tick: int) -> None:
        self._resumable = False  # and stays so if a tick is left half done
        while self.tick < tick:
            self._runner.step()
            if self._keyframes:
                self._keyframes.offer(self._runner.world)
        self._resumable = True

    def _reach_and_confirm(self, tick: int) -> bool:
        recorded = self._recording.next_digest(tick - 1)
        if recorded is None:
            return False
        checked_tick, digest = recorded
        if self._recording.origin(checked_tick) > tick:
            return False
        try:
            self._play_to(tick)
            checked = self._runner if checked_tick < tick else self._look_past(checked_tick)
            confirmed = shorten(checksum(checked.world.game)) == digest
        except StepError:
            confirmed = False
        if not confirmed:
            self._keyframes = None
        return confirmed

    def _look_past(self, checked_tick: int) -> Runner:
        """A second copy runs ahead to the next checksum. Two copies restored from one keyframe agree."""
        lookahead = self._lookahead or Runner(self._recording, self._spec, self._runner.start)
        self._lookahead = None  # and stays so if a tick raises
        while lookahead.world.tick <= checked_tick:
            lookahead.step()
        self._lookahead = lookahead
        return lookahead
