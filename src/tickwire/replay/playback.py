"""`tw.Replay`: a recorded match, at any of its ticks."""

import logging
import os
from dataclasses import dataclass
from itertools import takewhile
from typing import Generic, TypeVar

from tickwire.base.arguments import is_whole
from tickwire.base.errors import ArgumentError, FormatError, StateError, StepError
from tickwire.model.declaration import spec_of
from tickwire.replay.keyframes import Keyframes
from tickwire.replay.reader import Recording
from tickwire.replay.records import shorten
from tickwire.replay.runner import FittedRecording, Runner
from tickwire.state import checksum

G = TypeVar("G")

_log = logging.getLogger("tickwire")


class Replay(Generic[G]):
    """A match that was recorded with `record=`, which `seek` shows at any tick.

    `path` is the file, and `game_class` the class that was played. Raises FormatError for a file that is
    damaged, foreign, too new, or from another game or version. With `verify`, `seek` compares the game with the
    recorded checksums. Pass False to see what edited rules make of the recorded commands.

    It opens at `first_tick`, which is 0 unless the recorder joined late or resumed a save, and goes as far as
    `ticks`. `tick_rate` is the match's ticks a second. `complete` is false if the file ends before the match
    did.
    """

    def __init__(self, path: str | os.PathLike[str], game_class: type[G], /, *, verify: bool = True) -> None:
        spec = spec_of(game_class)
        self._recording = Recording.read(path)
        self._fitted = FittedRecording(self._recording, spec)
        self._verifies = verify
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
        """Moves to the state after `tick` ticks and returns it.

        Raises StepError if the game raises, and FormatError, which names the tick, if it no longer plays as recorded.
        """
        if not is_whole(tick) or not self.first_tick <= tick <= self.ticks:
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
        return Runner(self._fitted, self._fitted.checkpoint(origin))

    def _play_original(self, original: Runner, tick: int) -> None:
        self._runner = original
        self._original = self._copy = None  # and stays so if a tick is left half done
        checks = self._checks_on_the_way(original.world.tick, tick)
        try:
            while original.world.tick < tick:
                original.step()
                if (recorded := checks.get(original.world.tick - 1)) is not None:
                    self._require_as_recorded(original, recorded)
                if self._is_keyframe(original.world.tick):
                    self._keyframes.keep(original.world)
        except StepError as error:
            if self._recording.reason == "error" and error.tick == self.ticks - 1:
                self._crash = original, error
            raise
        self._original = original

    def _checks_on_the_way(self, start: int, stop: int) -> dict[int, int]:
        """A checksum may cost more than many ticks, so these are the last one and about one a second."""
        digests = takewhile(
            lambda pair: pair[0] < stop, self._recording.digests(start if self._verifies else self.ticks)
        )
        return dict({tick // self.tick_rate: (tick, digest) for tick, digest in digests}.values())

    def _matches(self, runner: Runner, short_digest: int) -> bool:
        return shorten(self._fitted.code.checksum(runner.world.game)) == short_digest

    def _require_as_recorded(self, original: Runner, short_digest: int) -> None:
        if not self._verifies or self._matches(original, short_digest):
            return
        lost = self._fitted.code.lost
        if not lost and (caches := self._fitted.code.old_caches):
            self._verifies = False
            _log.warning(
                "from tick %d on, the replay may not play as recorded: its checksums cover %s",
                self._first_difference(original)[1],
                caches,
            )
            return
        equal, tick, self._runner = *self._first_difference(original), self._start_at(original.start.tick)
        span = f" The cause may lie on any tick from {equal + 1} on." if equal + 1 < tick else ""
        cause = (
            f"It was recorded with {lost}, so a changed rule cannot be told from that edit."
            if lost
            else "Either the game's rules or the types of its values have changed since, or it is not deterministic."
        )
        raise FormatError(
            f"the replay no longer plays as recorded: the state first differs after tick {tick}.{span} {cause} "
            "Open it with the code that recorded it, or pass verify=False to tw.Replay to play it all the same."
        )

    def _first_difference(self, original: Runner) -> tuple[int, int]:
        """Plays again, and compares every checksum. Gives the last tick that was equal, and the first that was not."""
        again, last = self._start_at(original.start.tick), original.world.tick - 1
        equal = again.start.tick - 1
        for tick, short_digest in takewhile(lambda pair: pair[0] < last, self._recording.digests(equal + 1)):
            _play(again, tick + 1)
            if not self._matches(again, short_digest):
                return equal, tick
            equal = tick
        return equal, last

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
                source = self._fitted if start == origin else self._keyframes
                copy = _Copy(Runner(self._fitted, source.checkpoint(start)))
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
        recorded = self._recording.next_digest(tick - 1) if self._verifies else None
        if recorded and recorded[0] + 1 < keyframe_tick:
            copy.confirmed_tick = recorded[0] + 1
            return self._matches(self._runner_at(copy, copy.confirmed_tick), recorded[1])
        copy.confirmed_tick = keyframe_tick
        return checksum(self._runner_at(copy, keyframe_tick).world.game) == keyframe_digest

    def _runner_at(self, copy: "_Copy", tick: int) -> Runner:
        """For a later tick a second copy runs ahead. Two copies restored from one keyframe agree."""
        if tick == copy.runner.world.tick:
            return copy.runner
        copy.lookahead = copy.lookahead or Runner(self._fitted, copy.runner.start)
        _play(copy.lookahead, tick)
        return copy.lookahead


@dataclass
class _Copy:
    """A game that plays on from a keyframe, and how far a checksum has borne it out."""

    runner: Runner
    lookahead: Runner | None = None
    confirmed_tick: int = -1


def _play(runner: Runner, tick: int) -> None:
    while runner.world.tick < tick:
        runner.step()
