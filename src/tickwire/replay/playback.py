"""`tw.Replay`: a recorded match, at any of its ticks."""

import os
from dataclasses import dataclass
from typing import Generic, TypeVar

from tickwire.base.errors import ArgumentError, StateError, StepError
from tickwire.model.declaration import spec_of
from tickwire.replay.keyframes import Keyframes
from tickwire.replay.reader import Recording
from tickwire.replay.records import shorten
from tickwire.replay.runner import Runner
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
        self._keyframes = Keyframes(self.tick_rate)
        # Whether every copy restored from a keyframe has played on as the original did.
        self._restores_agree = True
        # The original is restored only where the match's own game was. All keyframes are taken of it.
        self._runner = self._start_at(self.first_tick)
        self._original: Runner | None = self._runner
        self._copy: _Copy | None = None
        # The original that ran the tick on which the match itself raised.
        self._crash: tuple[Runner, StepError] | None = None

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
        if self._crash and tick == self.ticks and origin < tick:
            self._runner, error = self._crash
            raise error
        original = self._original
        if original and (original.start.tick != origin or original.world.tick > tick):
            # It confirms the ticks just before it, which no other keyframe may.
            self._keyframes.keep(original.world)
            original = None
        if (original and original.world.tick == tick) or not self._show_copy(origin, tick):
            self._play_original(original or self._start_at(origin), tick)
        return self.game

    def _start_at(self, origin: int) -> Runner:
        return Runner(self._recording, self._spec, self._recording.checkpoint(origin))

    def _play_original(self, original: Runner, tick: int) -> None:
        self._runner = original
        self._original = self._copy = None  # and stays so if a tick is left half done
        try:
            while original.world.tick < tick:
                original.step()
                if self._is_keyframe(original.world.tick):
                    self._keyframes.keep(original.world)
        except StepError as error:
            if self._recording.reason == "error" and error.tick == self.ticks - 1:
                self._crash = original, error
            raise
        self._original = original

    def _is_keyframe(self, tick: int) -> bool:
        """The last ticks before a repair and before the end are, since nothing later can confirm them."""
        return (
            tick % self._keyframes.spacing_ticks == 0
            or tick >= self.ticks - 1
            or self._recording.origin(tick + 1) > tick
        )

    def _show_copy(self, origin: int, tick: int) -> bool:
        """Reaches a tick that an original has passed, from the keyframe before it."""
        ahead = self._keyframes.next_digest(tick)
        if ahead is None or self._recording.origin(ahead[0]) != origin:
            return False
        start = max(self._keyframes.latest(tick) or origin, origin)
        if not self._restores_agree and start != tick:
            return False
        copy, self._copy = self._copy, None  # and stays so if a tick is left half done
        try:
            if not (copy and copy.runner.start.tick == start and copy.runner.world.tick <= tick):
                source = self._recording if start == origin else self._keyframes
                copy = _Copy(Runner(self._recording, self._spec, source.checkpoint(start)))
            _play(copy.runner, tick)
            # The match never restored the game at a keyframe, and a restored set or physics space may
            # behave unlike its original. So what comes of one counts only if a checksum bears it out.
            agrees = start in (origin, tick) or self._confirm(copy, *ahead)
        except (StepError, StateError):
            agrees = False
        if agrees and copy:
            self._copy, self._runner = copy, copy.runner
        elif self._restores_agree:
            # A keyframe of the very tick needs no step, so it is right for any game.
            self._restores_agree = False
            self._keyframes.spacing_ticks = 1
        return agrees

    def _confirm(self, copy: "_Copy", keyframe_tick: int, keyframe_digest: int) -> bool:
        """By the nearer of the next recorded checksum and the next keyframe's."""
        tick = copy.runner.world.tick
        if tick <= copy.confirmed_tick:
            return True
        recorded = self._recording.next_digest(tick - 1)
        if recorded and recorded[0] + 1 < keyframe_tick:
            copy.confirmed_tick = recorded[0] + 1
            return shorten(self._checksum_at(copy, copy.confirmed_tick)) == recorded[1]
        copy.confirmed_tick = keyframe_tick
        return self._checksum_at(copy, keyframe_tick) == keyframe_digest

    def _checksum_at(self, copy: "_Copy", tick: int) -> int:
        """For a later tick a second copy runs ahead. Two copies restored from one keyframe agree."""
        if tick == copy.runner.world.tick:
            return checksum(copy.runner.world.game)
        copy.lookahead = copy.lookahead or Runner(self._recording, self._spec, copy.runner.start)
        _play(copy.lookahead, tick)
        return checksum(copy.lookahead.world.game)


@dataclass
class _Copy:
    """A game that plays on from a keyframe, and how far a checksum has borne it out."""

    runner: Runner
    lookahead: Runner | None = None
    confirmed_tick: int = -1


def _play(runner: Runner, tick: int) -> None:
    while runner.world.tick < tick:
        runner.step()
