"""Rollback: a second copy of the game, which runs ahead of the confirmed one on guesses."""

from collections.abc import Callable
from contextlib import suppress

from tickwire.base.errors import CommandError, StateError, StepError
from tickwire.base.pacing import StepBudget
from tickwire.model.events import Event
from tickwire.model.tick import Emission
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.effects import DeliveredEffects
from tickwire.sim.world import World
from tickwire.state import capture


class Prediction:
    """The confirmed world only ever moves forwards. A rollback is a fresh copy of it, so no guess is captured.

    `wants_capture(tick)` asks for a capture of the predicted game after that tick: it is the one that the
    player's interface can reach, and so the one that it can spoil.
    """

    def __init__(
        self, confirmed: World, player: int | None, wants_capture: Callable[[int], bool], budget: StepBudget
    ) -> None:
        self._budget = budget
        self._copy(confirmed)
        self.rollbacks = 0
        self._wants_capture = wants_capture
        self._guesses: dict[int, TickInput] = {}
        self._captures: dict[int, bytes] = {}
        self._delivered = DeliveredEffects(player, budget.tick_rate)
        self._shown_tick = confirmed.tick
        self._has_stood = False
        # A guess for this tick raised. It is not tried again until something changes.
        self._failed: tuple[int, TickInput] | None = None
        self._stale = False
        self._exposed = True

    @property
    def is_blocked(self) -> bool:
        """Whether it stands because the guessed game has ended or raised."""
        return self.world.ended or self._failed is not None

    def discard(self) -> None:
        """The guessed game is not to be trusted, or the confirmed one was replaced."""
        self._stale = True
        self._delivered.undo()

    def confirm(self, tick: int, tick_input: TickInput) -> bytes | None:
        """Takes the true input of `tick`.

        Returns the capture of the predicted game after it, if one was taken and all guesses up to it held.
        """
        if not self._stale and self.world.tick == tick:
            # On a computer that cannot keep up, a copy may be cheaper than running the tick a second time.
            if self.world.ended or (
                self._budget.is_overloaded and self._budget.step_seconds > self._copy_seconds
            ):
                self.discard()
            else:
                self._step(tick_input)
        if not self._stale and self._guesses.pop(tick, None) != tick_input:
            self._roll_back()
        if self._failed and self._failed[0] <= tick:
            self._failed = None
        captured = self._captures.pop(tick, None)
        return None if self._stale else captured

    def run_to(self, target: int, confirmed: World, guess: Callable[[int], TickInput]) -> list[Event]:
        """Brings the guessed game to `target` ticks, or as near as its end, an exception or the budget allows.

        Whatever the budget, the picture never goes back, and it does not stand for two updates in a row.
        """
        least = self._shown_tick + (self._has_stood or not self._budget.is_overloaded)
        guesses = [guess(tick) for tick in range(confirmed.tick, target)]
        by_tick = dict(enumerate(guesses, confirmed.tick))
        if not self._stale and any(
            by_tick.get(tick) != tick_input for tick, tick_input in self._guesses.items()
        ):
            self._roll_back()
        if self._stale or (self._failed and by_tick.get(self._failed[0]) != self._failed[1]):
            self._failed = None
        effects = self._run(by_tick, confirmed, least)
        if self._stale:
            # A guess raised and left the game half stepped. Stop short of it.
            effects += self._run(by_tick, confirmed, least)
        self._has_stood = self.world.tick == self._shown_tick
        self._exposed, self._shown_tick = True, self.world.tick
        return effects

    def confirmed_effects(self, tick: int, emissions: list[Emission]) -> list[Event]:
        """Those that no guess has delivered."""
        return self._events(self._delivered.confirmed(tick, emissions), tick)

    def _events(self, emissions: list[Emission], tick: int) -> list[Event]:
        return [each.event(each.copy_of_value(self.world.spec.game_class), tick) for each in emissions]

    def _run(self, guesses: dict[int, TickInput], confirmed: World, least: int) -> list[Event]:
        if self._stale:
            self._copy(confirmed)
            self._guesses.clear()
            self._captures.clear()
            self._stale = self._exposed = False
        effects: list[Event] = []
        while (tick := self.world.tick) in guesses and not self.world.ended and not self._stale:
            if (self._failed and self._failed[0] == tick) or not (tick < least or self._budget.allows_step()):
                break
            if emissions := self._step(guesses[tick]):
                effects += self._events(self._delivered.guessed(tick, emissions), tick)
        return effects

    def _copy(self, confirmed: World) -> None:
        began = self._budget.stopwatch()
        self.world: World = confirmed.copy()
        self._copy_seconds: float = self._budget.stopwatch() - began

    def _step(self, tick_input: TickInput) -> list[Emission]:
        tick = self.world.tick
        self._budget.count_step()
        try:
            emissions = self.world.step(tick_input)
        except (StepError, CommandError):
            self._failed = tick, tick_input
            self._roll_back()
            return []
        self._guesses[tick] = tick_input
        if self._exposed and self._wants_capture(tick):
            # State that cannot be captured is an error only once it is confirmed.
            with suppress(StateError):
                self._captures[tick] = capture(self.world.game)
        return emissions

    def _roll_back(self) -> None:
        self.discard()
        self.rollbacks += 1
