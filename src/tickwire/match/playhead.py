"""Runs the log on this machine's game."""

import math
from collections.abc import Callable

from tickwire.lockstep import log
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.limits import MAX_CATCH_UP_SECONDS
from tickwire.match.audit import ChecksumReporter
from tickwire.match.loader import CheckpointLoader
from tickwire.match.tick_input import events_before, step, tick_input_for
from tickwire.match.witness import Stopwatch
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Effect, Event, Paused, Started
from tickwire.model.tick import Emission
from tickwire.replay.recorder import Recorder
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.prediction import Prediction
from tickwire.sim.world import World


class Playout:
    """`state` and `world` are at the last confirmed tick run. `world` is None until a state is loaded.

    Until it is `started`, a late joiner runs ticks in silence.
    """

    def __init__(
        self,
        spec: GameSpec,
        follower: Follower,
        emit: Callable[[Event], None],
        recorder: Recorder | None,
        stopwatch: Stopwatch,
    ) -> None:
        self.state = follower.log.state.copy()
        self.world: World | None = None
        self.loader = CheckpointLoader(spec, follower)
        self.audit: ChecksumReporter | None = None
        self.prediction: Prediction | None = None
        self.started = False
        # The tick that this machine's clock has reached. Under rollback it is beyond the confirmed one.
        self.present = self.state.tick
        self.is_held_by_window = False
        self.on_seated: Callable[[], None] = lambda: None
        self._follower = follower
        self._emit = emit
        self._recorder = recorder
        self._stopwatch = stopwatch
        # A little more than the router makes up in one update, so that this peer gains on it.
        self._most_ticks = math.ceil(MAX_CATCH_UP_SECONDS * follower.config.tick_rate) + 2

    @property
    def has_ended(self) -> bool:
        return self.world is not None and self.world.ended

    @property
    def has_run_all(self) -> bool:
        """A sealed tick may still wait at the gate for a big command."""
        follower = self._follower
        end = follower.log.end if follower.link.closure else follower.buffer.cursor
        return self.world is None or self.has_ended or self.state.tick >= end

    @property
    def is_between_ticks(self) -> bool:
        """False inside `step`, and for good if `step` was cut short."""
        return self.world is not None and (self.world.ended or self.world.tick == self.state.tick)

    @property
    def oldest_tick_needed(self) -> int:
        awaited_tick = self.loader.awaited_tick
        return self.state.tick if awaited_tick is None else min(self.state.tick, awaited_tick)

    @property
    def is_loading(self) -> bool:
        return self.loader.awaited_tick is not None

    def load(self, world: World) -> None:
        """Takes a first or a repaired state. It replaces the running game once it has caught up with it."""
        self.loader.incoming = world
        if self._recorder:
            (self._recorder.repaired if self.world else self._recorder.begin)(world.checkpoint())

    def target(self, now: float) -> int:
        """The tick that `advance` would reach."""
        follower = self._follower
        due = min(follower.due(now), self._guess_limit())
        return max(self.present, min(due, self.present + self._most_ticks))

    def advance(self, now: float) -> None:
        follower = self._follower
        if self.loader.incoming:
            self._fast_forward(self.loader.incoming)
        world = self.world
        if world is None:
            return
        self.present = self.target(now)
        self.loader.donate(world)
        first_tick = world.tick
        while self.state.tick < min(self.present, follower.log.end) and not world.ended:
            if self.audit and world.tick == first_tick and not follower.config.window:
                self.audit.witness.look_for_tampering()
            self._run_confirmed(world)
            self.loader.donate(world)
        if world.ended and follower.player is None and self.audit:
            self.audit.doubt_ending(self.state.tick)
        limit, due = self._guess_limit(), follower.due(now)
        if self.present >= min(due, limit) or world.ended:
            self._caught_up(world)
        if follower.config.window and self.started:
            self.is_held_by_window = (
                due > limit == follower.log.end + follower.config.window and not world.ended
            )
            self._predict(world, min(self.present, limit))

    def keep_own_game(self) -> None:
        """No checkpoint is coming: the host has changed, or nobody is left to give one."""
        self.loader.stop_waiting()
        self.loader.forget_debts()
        if self.audit:
            self.audit.introduce()

    def _guess_limit(self) -> int:
        follower = self._follower
        if follower.log.state.paused_by is not None:
            return follower.log.end
        return int(min(follower.log.end + follower.config.window, max(follower.pause_tick, follower.log.end)))

    def _fast_forward(self, incoming: World) -> None:
        held = self._follower.log
        self.loader.catch_up(self.state.tick, 2 * self._most_ticks)
        # With no game to run, or one that ended by mistake, the ticks before the new state are passed over.
        while (self.world is None or self.world.ended) and self.state.tick < min(incoming.tick, held.end):
            sealed = held[self.state.tick]
            if self.world:
                self._announce(sealed, tick_input_for(sealed, self.world))
            self.state.apply(sealed)
        if incoming.tick == self.state.tick or (incoming.ended and incoming.tick < self.state.tick):
            self.world, self.audit = incoming, None
            self.loader.stop_waiting()
            self.present = max(self.present, self.state.tick)
            if self.prediction:
                self.prediction.discard()

    def _caught_up(self, world: World) -> None:
        follower = self._follower
        if self.audit is None and not self.is_loading:
            self.audit = ChecksumReporter(world, follower, self._recorder, self._stopwatch)
            self.audit.introduce()
        # During a pause no join can be sealed, and a player who has returned may want to end the pause.
        paused = self.state.paused_by is not None
        if not self.started and (follower.player is None or follower.player in world.players or paused):
            self._start()

    def _start(self) -> None:
        self.started = True
        self._emit(Started())
        if self.state.paused_by is not None:
            self._emit(Paused(self.state.paused_by))
        if self.state.tick or self._follower.welcome.next_sequence:
            self.on_seated()

    def _run_confirmed(self, world: World) -> None:
        tick, player = world.tick, self._follower.player
        sealed = self._follower.log[tick]
        tick_input = tick_input_for(sealed, world)
        if tick and any(joiner == player for joiner, _ in tick_input.joined):
            self.on_seated() if self.started else self._start()
        self._announce(sealed, tick_input)
        for notice in sealed.notices:
            match notice:
                case log.Reload(repair=True) if self._recorder and not self.is_loading:
                    self._recorder.repaired(world.checkpoint())
                case log.Agreed() if self.audit:
                    self.audit.settle(notice)
        self.state.apply(sealed)
        emissions = step(world, tick_input)
        guessed = self.prediction.confirm(tick, tick_input) if self.prediction else None
        if self.audit:
            self.audit.after_step(tick_input, self.state.check_every)
            if guessed and self.prediction and not self.audit.witness.matches_guess(guessed):
                self.prediction.discard()
        if self.started:
            for effect in self._effects(world, tick, emissions):
                self._emit(effect)
            if self.state.paused_by is not None:
                self._emit(Paused(self.state.paused_by))

    def _announce(self, sealed: log.SealedTick, tick_input: TickInput) -> None:
        if self._recorder:
            self._recorder.tick(tick_input)
        for event in events_before(sealed, tick_input) if self.started and sealed.notices else ():
            self._emit(event)

    def _effects(self, world: World, tick: int, emissions: list[Emission]) -> list[Effect]:
        if self.prediction:
            return self.prediction.new_effects(tick, emissions, confirmed=True)
        reaching = (each for each in emissions if each.reaches(self._follower.player))
        return [Effect(each.copy_of_value(world.spec.game_class), tick) for each in reaching]

    def _predict(self, world: World, target: int) -> None:
        if self.prediction is None:
            self.prediction = Prediction(world, self._follower.player, self._wants_guess)
        for effect in self.prediction.run_to(world.tick if world.ended else target, world, self._guess):
            self._emit(effect)

    def _wants_guess(self, tick: int) -> bool:
        return self.audit is not None and self.audit.witness.wants_guess(tick, self.state.check_every)

    def _guess(self, tick: int) -> TickInput:
        founders = self.world.players.items() if self.world and tick == 0 else ()
        return TickInput(self._follower.guess(tick), tuple(founders))
