"""The two strategies for running ticks: show only confirmed ones, or predict ahead and roll back."""

from collections.abc import Callable
from functools import partial

from tickwire.lockstep.follower import Follower
from tickwire.match.peer.checksum_history import ChecksumHistory
from tickwire.model.events import Effect
from tickwire.model.tick import Emission
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.prediction import Prediction
from tickwire.sim.world import World


class LockstepRunner:
    """The player sees the confirmed game. `prediction` stays None."""

    sends_input_before_each_tick = False

    def __init__(self, follower: Follower, wants_capture: Callable[[int], bool]) -> None:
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

    def effects(self, world: World, tick: int, emissions: list[Emission]) -> list[Effect]:
        reaching = (each for each in emissions if each.reaches(self._follower.player))
        return [Effect(each.copy_of_value(world.spec.game_class), tick) for each in reaching]

    def run_ahead(self, world: World, present: int, due: int) -> list[Effect]:
        return []

    def discard_prediction(self) -> None:
        if self.prediction:
            self.prediction.discard()


class RollbackRunner(LockstepRunner):
    """Once the match has started, the player sees a second game, which runs up to a window ahead."""

    # That is the last chance for input to take effect exactly `delay` ticks on.
    sends_input_before_each_tick = True

    def limit(self) -> int:
        follower, sealed = self._follower, self._follower.log.end
        if follower.log.state.paused_by is not None:
            return sealed
        return int(min(sealed + follower.config.window, max(follower.pause_tick, sealed)))

    def before_ticks(self, history: ChecksumHistory) -> None:
        """The interface reaches only the predicted game, which `confirm` compares."""

    def confirm(self, tick: int, tick_input: TickInput) -> bytes | None:
        return self.prediction.confirm(tick, tick_input) if self.prediction else None

    def effects(self, world: World, tick: int, emissions: list[Emission]) -> list[Effect]:
        if self.prediction is None:
            return super().effects(world, tick, emissions)
        return self.prediction.new_effects(tick, emissions, confirmed=True)

    def run_ahead(self, world: World, present: int, due: int) -> list[Effect]:
        follower, limit = self._follower, self.limit()
        self.is_held_by_window = due > limit == follower.log.end + follower.config.window and not world.ended
        self.prediction = self.prediction or Prediction(world, follower.player, self._wants_capture)
        target = world.tick if world.ended else min(present, limit)
        return self.prediction.run_to(target, world, partial(self._guess, world))

    def _guess(self, world: World, tick: int) -> TickInput:
        return TickInput(self._follower.guess(tick), tuple(world.players.items() if tick == 0 else ()))
