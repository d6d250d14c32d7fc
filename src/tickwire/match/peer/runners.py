"""The two strategies for running ticks: show only confirmed ones, or predict ahead and roll back.

Under rollback the interface only ever holds the guessed copy of the game. Each machine compares that copy with its own
confirmed one when the guesses prove right: at each check under the same conditions, and otherwise at every eighth, so
the tick named may be late. If they differ it replaces the guessed copy, and everyone gets `Desync` and `Repaired` as
usual; it counts towards `max_repairs`. A change between ticks is always an inference there. A stray write that a
rollback wipes out first did no harm and is not reported.

Under rollback each tick costs two steps. A machine that cannot afford them copies its confirmed game in place of the
second, when its stopwatch says that the copy is cheaper.
"""

import math
from collections.abc import Callable
from functools import partial

from tickwire.base.pacing import StepBudget
from tickwire.lockstep.follower import Follower
from tickwire.match.peer.checksum_history import ChecksumHistory
from tickwire.model.events import Event
from tickwire.model.tick import Emission
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.prediction import Prediction
from tickwire.sim.world import World
from tickwire.transport.timing import Stopwatch

# For the frames in which a promise waits at the router, and the seal at another peer.
_SPARE_TICKS = 3


class LockstepRunner:
    """The player sees the confirmed game. `prediction` stays None."""

    sends_input_before_each_tick = False
    _steps_per_tick = 1

    def __init__(
        self, follower: Follower, wants_capture: Callable[[int], bool], stopwatch: Stopwatch
    ) -> None:
        self.budget = StepBudget(stopwatch, follower.config.tick_rate, self._steps_per_tick)
        self.prediction: Prediction | None = None
        self.is_held_by_window = False
        self._follower = follower
        self._wants_capture = wants_capture

    def limit(self) -> int:
        """The tick that the game on screen may not pass."""
        return self._follower.log.end

    def before_ticks(self, history: ChecksumHistory) -> None:
        """The interface has had the confirmed game since its last tick."""
        history.look_for_outside_writes()

    def confirm(self, tick: int, tick_input: TickInput) -> bytes | None:
        """The confirmed game has run `tick`. Returns a capture of a predicted game that should now equal it."""
        return None

    def effects(self, world: World, tick: int, emissions: list[Emission]) -> list[Event]:
        reaching = (each for each in emissions if each.reaches(self._follower.player))
        return [each.event(each.copy_of_value(world.spec.game_class), tick) for each in reaching]

    def run_ahead(self, world: World, present: int, due: int) -> list[Event]:
        return []

    def backlog(self, world: World, due: int) -> int:
        """The ticks up to `due` that could have run, had there been time."""
        backlog = min(due, self._follower.log.end) - world.tick
        if self.prediction and not self.prediction.is_blocked:
            backlog = max(backlog, min(due, self.limit()) - self.prediction.world.tick)
        return 0 if world.ended else max(0, backlog)

    def lead(self) -> int:
        """How many ticks after the present one a command is to run."""
        return self._follower.config.run_ahead

    def discard_prediction(self) -> None:
        if self.prediction:
            self.prediction.discard()


class RollbackRunner(LockstepRunner):
    """Once the match has started, the player sees a second game, which runs up to a window ahead."""

    # That is the last chance for input to take effect exactly `delay` ticks on.
    sends_input_before_each_tick = True
    _steps_per_tick = 2

    def limit(self) -> int:
        follower, sealed = self._follower, self._follower.log.end
        if follower.log.state.paused_by is not None:
            return sealed
        return int(min(sealed + follower.config.window, max(follower.pause_tick, sealed)))

    def before_ticks(self, history: ChecksumHistory) -> None:
        """The interface reaches only the predicted game, which `confirm` compares."""

    def confirm(self, tick: int, tick_input: TickInput) -> bytes | None:
        return self.prediction.confirm(tick, tick_input) if self.prediction else None

    def effects(self, world: World, tick: int, emissions: list[Emission]) -> list[Event]:
        if self.prediction is None:
            return super().effects(world, tick, emissions)
        return self.prediction.confirmed_effects(tick, emissions)

    def run_ahead(self, world: World, present: int, due: int) -> list[Event]:
        follower, limit = self._follower, self.limit()
        self.is_held_by_window = due > limit == follower.log.end + follower.config.window and not world.ended
        self.prediction = self.prediction or Prediction(
            world, follower.player, self._wants_capture, self.budget
        )
        target = world.tick if world.ended else min(present, limit, world.tick + follower.config.window)
        return self.prediction.run_to(target, world, partial(self._guess, world))

    def lead(self) -> int:
        """Nobody can seal past this machine's last promise. So between rare updates it must promise further ahead."""
        follower, config = self._follower, self._follower.config
        frame_ticks = self.budget.rest_of_frame_seconds * config.tick_rate
        if frame_ticks < 2:
            return config.run_ahead
        others = (
            rtt_ms for player, (rtt_ms, *_) in follower.lag_report.lags.items() if player != follower.player
        )
        trip_ticks = (follower.link.rtt + max(others, default=0) / 1000) / 2 * config.tick_rate
        missing = frame_ticks + trip_ticks + _SPARE_TICKS - config.window - config.run_ahead
        return config.run_ahead + max(0, min(math.ceil(missing), int(frame_ticks)))

    def _guess(self, world: World, tick: int) -> TickInput:
        return TickInput(self._follower.guess(tick), tuple(world.players.items() if tick == 0 else ()))
