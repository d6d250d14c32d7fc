"""Runs the log on this machine's game."""

import math
from collections.abc import Callable

from tickwire.errors import CommandError, ProtocolError
from tickwire.lockstep import log
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.limits import MAX_CATCH_UP_SECONDS
from tickwire.match import notes, packing
from tickwire.match.orders import events_before, orders_for
from tickwire.match.settings import read_charter
from tickwire.match.witness import ROUNDS_KEPT_FOR_SPECTATORS, Stopwatch, Witness
from tickwire.model.events import Effect, Event, Paused, Started
from tickwire.model.tick import Emission
from tickwire.replay.recorder import Recorder
from tickwire.sim.checkpoint import Orders
from tickwire.sim.prediction import Prediction
from tickwire.sim.world import World


class Playhead:
    """`standing` and `world` are at the last confirmed tick run. `world` is None until a state is loaded.

    Until it is `started`, a late joiner runs ticks in silence.
    """

    def __init__(
        self,
        follower: Follower,
        emit: Callable[[Event], None],
        recorder: Recorder | None,
        stopwatch: Stopwatch,
    ) -> None:
        self.standing = follower.log.standing.copy()
        self.world: World | None = None
        self.witness: Witness | None = None
        self.prediction: Prediction | None = None
        self.started = False
        # The tick that this machine's clock has reached. Under rollback it is beyond the confirmed one.
        self.present = self.standing.tick
        self.is_held_by_window = False
        # The tick of the checkpoint that this peer waits for, and those that it owes to others.
        self.awaited_tick: int | None = None
        self.donation_ticks: set[int] = set()
        self.on_seated: Callable[[], None] = lambda: None
        self._follower = follower
        self._emit = emit
        self._recorder = recorder
        self._stopwatch = stopwatch
        self._incoming: World | None = None
        self._has_drifted = False
        # A little more than the router makes up in one update, so that this peer gains on it.
        self._most_ticks = math.ceil(MAX_CATCH_UP_SECONDS * follower.terms.tick_rate) + 2

    @property
    def has_ended(self) -> bool:
        return self.world is not None and self.world.ended

    @property
    def has_run_all(self) -> bool:
        """A sealed tick may still wait at the gate for a big command."""
        follower = self._follower
        end = follower.log.end if follower.link.closure else follower.ledger.cursor
        return self.world is None or self.has_ended or self.standing.tick >= end

    @property
    def is_between_ticks(self) -> bool:
        """False inside `step`, and for good if `step` was cut short."""
        return self.world is not None and (self.world.ended or self.world.tick == self.standing.tick)

    @property
    def oldest_tick_needed(self) -> int:
        return min(self.standing.tick, self.standing.tick if self.awaited_tick is None else self.awaited_tick)

    def await_checkpoint(self, tick: int) -> None:
        self.awaited_tick, self._incoming = tick, None

    def load(self, world: World) -> None:
        """Takes a first or a repaired state. It replaces the running game once it has caught up with it."""
        self._incoming = world
        if self._recorder:
            (self._recorder.repaired if self.world else self._recorder.begin)(world.checkpoint())

    def target(self, now: float) -> int:
        """The tick that `advance` would reach."""
        follower = self._follower
        due = min(follower.due(now), self._guess_limit())
        return max(self.present, min(due, self.present + self._most_ticks))

    def advance(self, now: float) -> None:
        follower = self._follower
        if self._incoming:
            self._fast_forward(self._incoming)
        world = self.world
        if world is None:
            return
        self.present = self.target(now)
        self._donate(world)
        first_tick = world.tick
        while self.standing.tick < min(self.present, follower.log.end) and not world.ended:
            if self.witness and world.tick == first_tick and not follower.terms.window:
                self.witness.look_for_tampering()
            self._run_confirmed(world)
            self._donate(world)
        if world.ended and follower.player is None:
            self._doubt_ending()
        limit, due = self._guess_limit(), follower.due(now)
        if self.present >= min(due, limit) or world.ended:
            self._caught_up(world)
        if follower.terms.window and self.started:
            self.is_held_by_window = (
                due > limit == follower.log.end + follower.terms.window and not world.ended
            )
            self._predict(world, min(self.present, limit))

    def keep_own_game(self) -> None:
        """No checkpoint is coming: the host has changed, or nobody is left to give one."""
        self.awaited_tick = self._incoming = None
        self.donation_ticks.clear()
        self._introduce()

    def _introduce(self) -> None:
        self._has_drifted = False
        for note in self.witness.introduce() if self.witness else ():
            self._post(note)

    def _guess_limit(self) -> int:
        follower = self._follower
        if follower.log.standing.paused_by is not None:
            return follower.log.end
        return int(min(follower.log.end + follower.terms.window, max(follower.halt_tick, follower.log.end)))

    def _fast_forward(self, incoming: World) -> None:
        held = self._follower.log
        for _ in range(2 * self._most_ticks):
            if incoming.tick < self.standing.tick and not incoming.ended:
                _step(incoming, orders_for(held[incoming.tick], incoming))
        # With no game to run, or one that ended by mistake, the ticks before the new state are passed over.
        while (self.world is None or self.world.ended) and self.standing.tick < min(incoming.tick, held.end):
            sealed = held[self.standing.tick]
            if self.world:
                self._announce(sealed, orders_for(sealed, self.world))
            self.standing.apply(sealed)
        if incoming.tick == self.standing.tick or (incoming.ended and incoming.tick < self.standing.tick):
            self.world, self._incoming, self.witness, self.awaited_tick = incoming, None, None, None
            self.present = max(self.present, self.standing.tick)
            if self.prediction:
                self.prediction.discard()

    def _caught_up(self, world: World) -> None:
        follower = self._follower
        if self.witness is None and self.awaited_tick is None:
            terms = follower.terms
            kept_rounds = ROUNDS_KEPT_FOR_SPECTATORS if terms.spectators else 0
            self.witness = Witness(
                world, terms.tick_rate, read_charter(terms.setup).every, kept_rounds, self._stopwatch
            )
            self._introduce()
        # During a pause no join can be sealed, and a player who has returned may want to end the pause.
        paused = self.standing.paused_by is not None
        if not self.started and (follower.player is None or follower.player in world.players or paused):
            self._start()

    def _start(self) -> None:
        self.started = True
        self._emit(Started())
        if self.standing.paused_by is not None:
            self._emit(Paused(self.standing.paused_by))
        if self.standing.tick:
            self.on_seated()

    def _run_confirmed(self, world: World) -> None:
        tick, player = world.tick, self._follower.player
        sealed = self._follower.log[tick]
        orders = orders_for(sealed, world)
        if tick and any(joiner == player for joiner, _ in orders.joined):
            self.on_seated() if self.started else self._start()
        self._announce(sealed, orders)
        for notice in sealed.notices:
            self._check_notice(notice, world)
        self.standing.apply(sealed)
        emissions = _step(world, orders)
        guessed = self.prediction.confirm(tick, orders) if self.prediction else None
        ballot = self.witness and self.witness.after_step(orders, self.standing.check_every)
        if guessed and self.prediction and self.witness and not self.witness.matches_guess(guessed):
            self.prediction.discard()
        if ballot and player is not None:
            self._post(ballot)
        if self.started:
            for effect in self._effects(world, tick, emissions):
                self._emit(effect)
            if self.standing.paused_by is not None:
                self._emit(Paused(self.standing.paused_by))

    def _announce(self, sealed: log.SealedTick, orders: Orders) -> None:
        if self._recorder:
            self._recorder.tick(orders)
        for event in events_before(sealed, orders) if self.started and sealed.notices else ():
            self._emit(event)

    def _check_notice(self, notice: log.Notice, world: World) -> None:
        match notice:
            case log.Reload(repair=True) if self._recorder and self.awaited_tick is None:
                self._recorder.repaired(world.checkpoint())
            case log.Agreed(round_number, digest) if self.witness:
                if stray := self.witness.stray_in(round_number, digest):
                    self._post(stray)
                checksums = self.witness.settle(round_number, digest)
                if checksums and self._recorder:
                    self._recorder.checked(checksums, digest)
                if checksums is None:
                    self._drifted(round_number)

    def _doubt_ending(self) -> None:
        """A spectator has no vote, so it learns that its game ended by mistake from the rounds that follow."""
        last_round = self.witness.last_round if self.witness else None
        for sealed in self._follower.log.since(self.standing.tick):
            for notice in sealed.notices:
                if isinstance(notice, log.Agreed) and last_round is not None and notice.round > last_round:
                    self._drifted(last_round)

    def _drifted(self, round_number: int) -> None:
        if self._follower.player is None and not self._has_drifted:
            self._post(notes.Drifted(round_number))
        self._has_drifted = True

    def record_unsettled(self) -> None:
        """At the end, the last checksums go into the replay though nobody has confirmed them."""
        if self._recorder and self.witness and not self._has_drifted and self.awaited_tick is None:
            self._recorder.checked(self.witness.unsettled(), None)

    def _effects(self, world: World, tick: int, emissions: list[Emission]) -> list[Effect]:
        if self.prediction:
            return self.prediction.new_effects(tick, emissions, confirmed=True)
        reaching = (each for each in emissions if each.reaches(self._follower.player))
        return [Effect(each.copy_of_value(world.rules.game_class), tick) for each in reaching]

    def _predict(self, world: World, target: int) -> None:
        if self.prediction is None:
            self.prediction = Prediction(world, self._follower.player, self._wants_guess)
        for effect in self.prediction.run_to(world.tick if world.ended else target, world, self._guess):
            self._emit(effect)

    def _wants_guess(self, tick: int) -> bool:
        return self.witness is not None and self.witness.wants_guess(tick, self.standing.check_every)

    def _guess(self, tick: int) -> Orders:
        founders = self.world.players.items() if self.world and tick == 0 else ()
        return Orders(self._follower.guess(tick), tuple(founders))

    def _donate(self, world: World) -> None:
        for tick in [tick for tick in self.donation_ticks if tick <= world.tick or world.ended]:
            self.donation_ticks.remove(tick)
            self._post(notes.Donation(tick, packing.pack(world.checkpoint().encode())))

    def _post(self, note: notes.ToHost) -> None:
        notes.post(self._follower.link, note)


def _step(world: World, orders: Orders) -> list[Emission]:
    try:
        return world.step(orders)
    except CommandError as error:
        raise ProtocolError(f"it sealed an invalid command ({error})") from None
