"""Runs the log on this machine's game."""

import math
from collections.abc import Callable

from tickwire.lockstep import log
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.limits import MAX_CATCH_UP_SECONDS
from tickwire.match.peer.checkpoint_loader import CheckpointLoader
from tickwire.match.peer.checksum_reporter import ChecksumReporter
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.peer.runners import LockstepRunner, RollbackRunner
from tickwire.match.tick_input import events_before, step, tick_input_for
from tickwire.model.events import Event, Paused, Started
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World


class Playout:
    """`state` and `world` are at the last confirmed tick run. `world` is None until a state is loaded.

    Until it is `started`, a late joiner runs ticks in silence.
    """

    def __init__(self, me: LocalPlayer, follower: Follower, emit: Callable[[Event], None]) -> None:
        self.state = follower.log.state.copy()
        self.world: World | None = None
        self.loader = CheckpointLoader(me.spec, follower)
        self.reporter: ChecksumReporter | None = None
        self.runner = (RollbackRunner if follower.config.window else LockstepRunner)(
            follower, self._wants_prediction
        )
        self.started = False
        # The tick that this machine's clock has reached. Under rollback it is beyond the confirmed one.
        self.present = self.state.tick
        self._me = me
        self._follower = follower
        self._emit = emit
        self._recorder = me.recorder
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
        due = min(self._follower.due(now), self.runner.limit())
        return max(self.present, min(due, self.present + self._most_ticks))

    def advance(self, now: float) -> None:
        follower = self._follower
        if self.loader.incoming:
            self._fast_forward(self.loader.incoming)
        world = self.world
        if world is None:
            return
        self.present = self.target(now)
        self.loader.send_requested(world)
        first_tick = world.tick
        while self.state.tick < min(self.present, follower.log.end) and not world.ended:
            if self.reporter and world.tick == first_tick:
                self.runner.before_ticks(self.reporter.history)
            self._run_confirmed(world)
            self.loader.send_requested(world)
        if world.ended and follower.player is None and self.reporter:
            self.reporter.check_own_ending(self.state.tick)
        due = follower.due(now)
        if self.present >= min(due, self.runner.limit()) or world.ended:
            self._caught_up(world)
        for effect in self.runner.run_ahead(world, self.present, due) if self.started else ():
            self._emit(effect)

    def keep_own_game(self) -> None:
        """No checkpoint is coming: the host has changed, or nobody is left to give one."""
        self.loader.stop_waiting()
        self.loader.forget_requests()
        if self.reporter:
            self.reporter.introduce()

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
            self.world, self.reporter = incoming, None
            self.loader.stop_waiting()
            self.present = max(self.present, self.state.tick)
            self.runner.discard_prediction()

    def _caught_up(self, world: World) -> None:
        follower = self._follower
        if self.reporter is None and not self.is_loading:
            self.reporter = ChecksumReporter(world, follower, self._recorder, self._me.clock.stopwatch)
            self.reporter.introduce()
        # During a pause no join can be sealed, and a player who has returned may want to end the pause.
        paused = self.state.paused_by is not None
        if not self.started and (follower.player is None or follower.player in world.players or paused):
            self._start()

    def _start(self) -> None:
        self.started = True
        self._emit(Started())
        if self.state.paused_by is not None:
            self._emit(Paused(self.state.paused_by))
        if self.state.tick or self._follower.first_sequence:
            self._me.input.forget_sent()

    def _run_confirmed(self, world: World) -> None:
        tick, player, reporter = world.tick, self._follower.player, self.reporter
        sealed = self._follower.log[tick]
        tick_input = tick_input_for(sealed, world)
        if tick and any(joiner == player for joiner, _ in tick_input.joined):
            self._me.input.forget_sent() if self.started else self._start()
        self._announce(sealed, tick_input)
        for notice in sealed.notices:
            match notice:
                case log.Reload(repair=True) if self._recorder and not self.is_loading:
                    self._recorder.repaired(world.checkpoint())
                case log.Agreed() if reporter:
                    reporter.settle(notice)
        self.state.apply(sealed)
        emissions = step(world, tick_input)
        predicted = self.runner.confirm(tick, tick_input)
        if reporter:
            reporter.after_step(tick_input, self.state.check_every)
            if predicted and not reporter.history.matches_prediction(predicted):
                self.runner.discard_prediction()
        if self.started:
            for effect in self.runner.effects(world, tick, emissions):
                self._emit(effect)
            if self.state.paused_by is not None:
                self._emit(Paused(self.state.paused_by))

    def _announce(self, sealed: log.SealedTick, tick_input: TickInput) -> None:
        if self._recorder:
            self._recorder.tick(tick_input)
        for event in events_before(sealed, tick_input) if self.started and sealed.notices else ():
            self._emit(event)

    def _wants_prediction(self, tick: int) -> bool:
        return self.reporter is not None and self.reporter.history.wants_prediction(
            tick, self.state.check_every
        )
