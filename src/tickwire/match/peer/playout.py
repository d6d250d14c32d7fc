"""Runs the log on this machine's game."""

import math
from collections.abc import Callable

from tickwire.desync.work import SLICE_MICROSECONDS, cost_of
from tickwire.lockstep import log
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.limits import MAX_CATCH_UP_SECONDS
from tickwire.match.peer.checkpoint_loader import CheckpointLoader
from tickwire.match.peer.checksum_reporter import ChecksumReporter
from tickwire.match.peer.diagnosis import Examiner
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.peer.runners import LockstepRunner, RollbackRunner
from tickwire.match.tick_input import events_before, events_between, step, tick_input_for
from tickwire.model.events import Event, Paused, Started
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World


class Playout:
    """`state` and `world` are at the last confirmed tick run. `world` is None until a state is loaded.

    Until it is `started`, a late joiner runs ticks in silence. One who loads the match afresh is then told what has
    changed since the state that was `shown_before`.
    """

    def __init__(
        self,
        me: LocalPlayer,
        follower: Follower,
        examiner: Examiner,
        emit: Callable[[Event], None],
        shown_before: log.LogState | None,
    ) -> None:
        self.state = follower.log.state.copy()
        self.world: World | None = None
        self.loader = CheckpointLoader(me.spec, follower)
        self.reporter: ChecksumReporter | None = None
        self.runner = (RollbackRunner if follower.config.window else LockstepRunner)(
            follower, self._wants_prediction, me.clock.stopwatch
        )
        self.started = False
        # The tick that this machine's clock has reached. Under rollback it is beyond the confirmed one.
        self.present = self.state.tick
        # Ticks that were due in the last update, and had to wait for the next.
        self.backlog = 0
        self._shown_before = shown_before
        self._me = me
        self._follower = follower
        self._examiner = examiner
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

    def last_whole(self) -> tuple[World, log.LogState] | None:
        """The confirmed game and its log state. If Ctrl-C cut a step short, the game is rebuilt up to that step."""
        world = self.world
        if world and not world.is_whole:
            world = self.reporter.history.rebuild() if self.reporter else None
        if world is None:
            return None
        return world, self.state.after(
            self._follower.log[tick] for tick in range(self.state.tick, world.tick)
        )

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
            (self._recorder.repaired if self.world else self._recorder.begin)(
                world.reload_point() if self.is_loading else world.checkpoint()
            )

    def target(self, now: float) -> int:
        """The tick that `advance` would reach."""
        due = min(self._follower.due(now), self.runner.limit())
        return max(self.present, min(due, self.present + self._most_ticks))

    def advance(self, now: float) -> None:
        self.runner.budget.begin()
        if self.loader.incoming:
            self._fast_forward(self.loader.incoming)
        if self.world:
            self._run_due(self.world, now)
        self.runner.budget.end()

    def _run_due(self, world: World, now: float) -> None:
        follower, runner = self._follower, self.runner
        self.present = self.target(now)
        self.loader.send_requested(world)
        first_tick, end = world.tick, min(self.present, follower.log.end, world.tick + self._most_ticks)
        while self.state.tick < end and not world.ended:
            if world.tick == first_tick and self.reporter:
                runner.before_ticks(self.reporter.history)
            elif world.tick > first_tick and not runner.budget.allows_tick():
                break
            self._run_confirmed(world)
            self.loader.send_requested(world)
        if world.ended and follower.player is None and self.reporter:
            self.reporter.check_own_ending(self.state.tick)
        due = follower.due(now)
        # A computer that only just keeps up has a few ticks waiting for good.
        slack_ticks = follower.config.max_lag / 2 * follower.config.tick_rate if self.state.tick < end else 0
        if min(due, follower.log.end) - self.state.tick <= slack_ticks or world.ended:
            self._caught_up(world)
        for effect in runner.run_ahead(world, self.present, due) if self.started else ():
            self._emit(effect)
        self.backlog = runner.backlog(world, due)

    def keep_own_game(self) -> None:
        """No checkpoint is coming: the host has changed, or nobody is left to give one."""
        self.loader.stop_waiting()
        self.loader.forget_requests()
        if self.reporter:
            self.reporter.introduce()

    def _fast_forward(self, incoming: World) -> None:
        held = self._follower.log
        most_ticks = 2 * self._most_ticks
        if self.started and incoming.reloaded:
            # Someone is looking, so a large game takes it slowly even where the stopwatch tells nothing.
            most_ticks = min(most_ticks, max(3, 4 * SLICE_MICROSECONDS // cost_of(incoming.reloaded[0].game)))
        self.loader.catch_up(self.state.tick, most_ticks, self.runner.budget)
        # The ticks before the new state are passed over if there is no game to run them, or they are many.
        is_far = self.state.tick + self._most_ticks < incoming.tick <= held.end
        skips = self.world is None or self.world.ended or is_far
        while skips and self.state.tick < min(incoming.tick, held.end):
            self._pass_over(held[self.state.tick])
        if incoming.tick == self.state.tick or (incoming.ended and incoming.tick < self.state.tick):
            self.world, self.reporter = incoming, None
            self.loader.stop_waiting()
            self.present = max(self.present, self.state.tick)
            self.runner.discard_prediction()

    def _pass_over(self, sealed: log.SealedTick) -> None:
        if self.world:
            tick_input = tick_input_for(sealed, self.world)
            self._announce(sealed, tick_input, self.world)
            self.world.change_seats(tick_input)
        self.state.apply(sealed)
        if self.started and self.state.paused_by is not None:
            self._emit(Paused(self.state.paused_by))

    def _caught_up(self, world: World) -> None:
        follower = self._follower
        if self.reporter is None and not self.is_loading:
            self.reporter = ChecksumReporter(
                world, follower, self._examiner, self._recorder, self._me.clock.stopwatch
            )
            self.reporter.introduce()
        # During a pause no join can be sealed, and a player who has returned may want to end the pause.
        paused = self.state.paused_by is not None
        if not self.started and (follower.player is None or follower.player in world.players or paused):
            self._start()

    def _start(self) -> None:
        self.started = True
        for event in Started(), *events_between(self._shown_before, self.state):
            self._emit(event)
        if self.state.tick or self._follower.first_sequence:
            self._me.input.forget_sent()

    def _run_confirmed(self, world: World) -> None:
        tick, player, reporter = world.tick, self._follower.player, self.reporter
        sealed = self._follower.log[tick]
        tick_input = tick_input_for(sealed, world)
        if tick and player in world.arrivals(tick_input):
            self._me.input.forget_sent() if self.started else self._start()
        self._announce(sealed, tick_input, world)
        for notice in sealed.notices:
            match notice:
                case log.Reload(repair=True) if self._recorder and not self.is_loading:
                    self._recorder.repaired(world.reload_point())
                case log.Agreed() if reporter:
                    reporter.settle(notice)
        self.runner.budget.count_step()
        emissions = step(world, tick_input)
        self.state.apply(sealed)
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

    def _announce(self, sealed: log.SealedTick, tick_input: TickInput, world: World) -> None:
        if self._recorder:
            self._recorder.tick(tick_input)
        for event in events_before(sealed, tick_input, world) if self.started and sealed.notices else ():
            self._emit(event)

    def _wants_prediction(self, tick: int) -> bool:
        return self.reporter is not None and self.reporter.history.wants_prediction(
            tick, self.state.check_every
        )
