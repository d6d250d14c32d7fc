"""Runs the game on its own clock and shows each client its share."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from tickwire.base.errors import ArgumentError, EndReason, Error
from tickwire.base.pacing import FULL_SPEED_PERCENT, MatchTime, StepBudget, Throttle, speed_for
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Ended, Event, PlayerAbsent, PlayerBack, PlayerJoined, PlayerLeft, Started
from tickwire.model.inputs import InputQueue
from tickwire.model.tick import Emission, Outcome, Player, Setup
from tickwire.sim.tick import run_tick
from tickwire.snapshot import messages as m
from tickwire.snapshot.broadcast import Broadcaster
from tickwire.snapshot.client_state import ClientState, Rates, Sent
from tickwire.snapshot.columns import Purpose
from tickwire.snapshot.misfits import Misfits
from tickwire.snapshot.reading import ids_of
from tickwire.snapshot.schema import Schema
from tickwire.state import capture, restore

# After a freeze, one update runs at most this much of the lost time. The rest is never played.
MAX_CATCH_UP_SECONDS = 1.0
# With this much waiting for one client's link, everyone's commands are slowed, in case the game echoes them.
CONGESTED_BYTES = 1 << 20
# Past this, that client's effects are left out, since the alternative is to drop it.
MAX_WAITING_EFFECT_BYTES = 12 << 20

# A clock advanced by 1/30 thirty times may fall just short of a second.
_ROUNDING_TICKS = 1e-6


@dataclass
class Start:
    """Where a server begins. From a save it has a `game`, with `players` in it and `commands` that are yet to run."""

    setup: Setup
    game: Any = None
    tick: int = 0
    players: dict[int, str] = field(default_factory=dict)
    commands: list[tuple[int, Any]] = field(default_factory=list)
    ending: Ended | None = None


class Authority:
    """`clients` has the players who are connected, and `playing` those who are in the game.

    `tick` counts the ticks run. One who is playing and has no client holds a seat of a save, and is absent.
    """

    def __init__(
        self,
        spec: GameSpec,
        schema: Schema,
        start: Start,
        send_rate: int,
        max_players: int,
        drops: Counter[str],
        stopwatch: Callable[[], float],
    ) -> None:
        self.spec, self.setup, self.tick = spec, start.setup, start.tick
        self.game: Any = None
        # False inside `step`, and for good if that was cut short.
        self.is_whole = True
        self.clients: dict[int, ClientState] = {}
        self.spectators: list[ClientState] = []
        self.playing = {player: Player(name) for player, name in start.players.items()}
        self.ended: Ended | None = None
        self.misfits = Misfits()
        # Each is called with the game and `tick`, at the start and after each tick.
        self.observers: list[Callable[[Any, int], object]] = []
        self._start = start
        self._schema = schema
        self._max_players = max_players
        self._rates = Rates(start.setup.tick_rate, min(send_rate, start.setup.tick_rate))
        self._drops = drops
        self._inputs = InputQueue(spec.input)
        self._broadcaster = Broadcaster(schema, start.setup.tick_rate, self.misfits)
        self._absent: set[int] = set()
        self._released: dict[int, EndReason] = {}
        self._budget = StepBudget(stopwatch, start.setup.tick_rate)
        self._throttle = Throttle()
        self._time = MatchTime()
        self._epoch = 0.0
        self._last_send = self._serial = -1
        self._events: list[Event] = []

    @property
    def everyone(self) -> list[ClientState]:
        return [*self.clients.values(), *self.spectators]

    @property
    def waiting_commands(self) -> list[tuple[int, Any]]:
        return [
            *self._start.commands,
            *(
                (player, sent.value)
                for player, each in self._playing_clients.items()
                for sent in each.commands
            ),
        ]

    def admit(
        self, player: int | None, channel: m.Channel, name: str, timeout: float, quiet_seconds: float
    ) -> ClientState:
        """A player joins on the next tick, or takes the place of its own earlier client."""
        self._serial += 1
        learner = self._broadcaster.learner_for(self._serial)
        client = ClientState(
            self._serial, player, name, channel, self.spec, self._schema, learner, self._rates
        )
        options = self.spec.encode_options(self.setup.options)
        names = {other: known.name for other, known in self.playing.items()}
        client.tell(m.Welcome(player, *self._rates, timeout, quiet_seconds, options, names).encode())
        for other in sorted(self._absent):
            client.tell(m.Absence(other, True).encode())
        if self._throttle.percent < FULL_SPEED_PERCENT:
            client.tell(m.Speed(self._throttle.percent).encode())
        if player is None:
            self.spectators.append(client)
            return client
        client.inherit(self.clients[player].commands if player in self.clients else ())
        self.clients[player] = client
        self._released.pop(player, None)
        if player in self.playing:
            self.playing[player] = Player(name)
            self.tell_all(m.Joined(player, name).encode())
        return client

    def release(self, player: int, reason: EndReason) -> None:
        """A player who has no client leaves the game."""
        self._released[player] = reason

    def due_at(self, now: float) -> float:
        """When the next tick is to run."""
        if self.game is None:
            return now
        return now + (self._epoch + self.tick / self._rates.tick_rate - self._time.at(now)) / self._time.speed

    def run(self, now: float) -> list[Event]:
        """Runs the ticks that are due, then sends if that is due. Raises StepError or StateError."""
        tick_rate, send_rate = self._rates
        if self.game is None:
            self._begin(now)
        due = int((self._time.at(now) - self._epoch) * tick_rate + _ROUNDING_TICKS) + 1 - self.tick
        skipped = max(0, due - int(MAX_CATCH_UP_SECONDS * tick_rate))
        self._epoch += skipped / tick_rate
        backlog = due - skipped
        self._budget.begin()
        while backlog > 0 and not self.ended and self._budget.allows_step():
            self._budget.count_step()
            self._step(now)
            backlog -= 1
        self._budget.end()
        if self._throttle.review(now, speed_for(backlog / tick_rate)):
            self._time.set_speed(now, self._throttle.percent)
            self.tell_all(m.Speed(self._throttle.percent).encode())
        send = self.tick * send_rate // tick_rate
        if send > self._last_send and not self.ended:
            self._last_send = send
            self._send_frames(now)
        events, self._events = self._events, []
        return events

    def receive(self) -> None:
        for client in self.everyone:
            client.receive(self.tick, self._drops)

    def tell_all(self, message: bytes) -> None:
        for client in self.everyone:
            client.tell(message)

    def require_whole(self) -> None:
        if self.game is None:
            raise Error("there is nothing to save before the server has started. Call update() first.")
        if not self.is_whole:
            raise Error("the game is in the middle of a step, or raised in one, so it cannot be saved")

    @property
    def _playing_clients(self) -> dict[int, ClientState]:
        return {player: client for player, client in self.clients.items() if player in self.playing}

    def _begin(self, now: float) -> None:
        start = self._start
        self.game = self.spec.game_class(start.setup) if start.game is None else start.game
        self._epoch, self.ended = now - self.tick / self._rates.tick_rate, start.ending
        self._events += [Started(), *(PlayerJoined(player, name) for player, name in start.players.items())]
        for observer in self.observers:
            observer(self.game, self.tick)

    def _step(self, now: float) -> None:
        joined, left = self._change_seats()
        sent, inputs = self._take_turns()
        self.is_whole, self._start.commands = False, []
        outcome, values, result = run_tick(
            self.game,
            self._rebuild,
            Outcome(on_excess=self._leave_out_effect),
            number=self.tick,
            dt=1 / self._rates.tick_rate,
            commands=tuple((player, command.value) for player, command in sent),
            inputs=inputs,
            players=dict(self.playing),
            host=None,
            joined=joined,
            left=left,
            absent=self._change_absences(),
            _rewind=self._seen_by,
        )
        for emission, value in zip(outcome.emissions, values, strict=True):
            self._deliver(emission, value)
        for index, (player, command) in enumerate(sent):
            if command.serial:
                self.clients[player].tell(
                    m.Settled(command.serial, self.tick, self._spawn_of(outcome, index)).encode()
                )
                self.clients[player].effects_told += 1
        self.tick, self.is_whole = self.tick + 1, True
        for observer in self.observers:
            observer(self.game, self.tick)
        if outcome.ended:
            self.ended = Ended(EndReason.finished, m.GAME_OVER, outcome.result)
            self._send_frames(now)
            self.tell_all(m.Finished(result).encode())

    def _take_turns(self) -> tuple[list[tuple[int, Sent]], dict[int, Any]]:
        """The commands and the inputs of the next tick. Those of a save come first."""
        sent, inputs = [(player, Sent(0, 0, value, 0, 0)) for player, value in self._start.commands], {}
        is_congested = None
        for player in self.playing:
            if (client := self.clients.get(player)) is None:
                inputs[player] = self._inputs.default()
                continue
            if is_congested is None and client.commands:
                is_congested = any(each.channel.waiting_bytes > CONGESTED_BYTES for each in self.everyone)
            commands, inputs[player] = client.take(self.tick, bool(is_congested))
            if commands:
                sent += ((player, command) for command in commands)
        return sent, inputs

    def _rebuild(self, outcome: Outcome) -> tuple[Outcome, list[Any], bytes]:
        """Adds the effects' values and the result's capture. What no client could rebuild fails here."""
        game_class, result = self.spec.game_class, b""
        values = [restore(emission.captured, game_class) for emission in outcome.emissions]
        if outcome.ended:
            restore(result := capture(outcome.result), game_class)
        return outcome, values, result

    def _deliver(self, emission: Emission, value: Any) -> None:
        if emission.reaches(None):
            self._events.append(emission.event(value, self.tick))
        message = m.Emitted(self.tick, emission.captured, emission.is_rejection).encode()
        receivers: Iterable[ClientState] = (
            self.everyone
            if emission.to is None
            else [self.clients[p] for p in emission.to if p in self.clients]
        )
        for client in receivers:
            if client.channel.waiting_bytes > MAX_WAITING_EFFECT_BYTES:
                self._drops["effect"] += 1
                problem = f"has over {MAX_WAITING_EFFECT_BYTES >> 20} MB of effects waiting"
                self.misfits.report(
                    f"the link to client({client.player})", problem, "Further ones are left out"
                )
            else:
                client.tell(message)
                client.effects_told += 1

    def _leave_out_effect(self, problem: str) -> None:
        """A flood of commands may be the cause, so it must not end the match."""
        self._drops["effect"] += 1
        self.misfits.report("step", f"emits {problem}", "Further ones are left out")

    def _spawn_of(self, outcome: Outcome, index: int) -> int | None:
        if index not in outcome.spawns:
            return None
        ids, unfit = ids_of(
            [outcome.spawns[index]], "tick.spawned(command, {})", "It names none", self.misfits
        )
        return None if unfit else int(ids[0])

    def _change_seats(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        joined, leaving = [], {}
        for player, client in self.clients.items():
            if player not in self.playing:
                joined.append(player)
            elif client.leaving and not client.commands:
                leaving[player] = client.leaving
        # A leave follows the player's last command, so that `step` never sees a command from nobody.
        if self._released and not self._start.commands:
            leaving, self._released = leaving | self._released, {}
        # A seat is given away as soon as its link closes, so a newcomer may have to wait for that leave.
        del joined[max(0, self._max_players - len(self.playing) + len(leaving)) :]
        for player in joined:
            name = self.clients[player].name
            self.playing = dict(sorted({**self.playing, player: Player(name)}.items()))
            self._events.append(PlayerJoined(player, name))
            self.tell_all(m.Joined(player, name).encode())
        for player, reason in leaving.items():
            del self.playing[player]
            self.clients.pop(player, None)
            self._events.append(PlayerLeft(player, reason))
            self.tell_all(m.Left(player, reason).encode())
        return tuple(sorted(joined)), tuple(sorted(leaving))

    def _change_absences(self) -> tuple[int, ...]:
        clients = self.clients
        absent = {player for player in self.playing if player not in clients or clients[player].is_silent}
        if absent != self._absent:
            for player in sorted((absent ^ self._absent) & self.playing.keys()):
                self._events.append((PlayerAbsent if player in absent else PlayerBack)(player))
                self.tell_all(m.Absence(player, player in absent).encode())
            self._absent = absent
        return tuple(sorted(absent))

    def _send_frames(self, now: float) -> None:
        clients = [*self._playing_clients.values(), *self.spectators]
        self._broadcaster.send(self.game, self.tick, now, clients, is_last=self.ended is not None)

    def _seen_by(self, player: int) -> dict[int, Any]:
        if player not in self.playing:
            raise ArgumentError(f"seen_by takes the id of a player in tick.players, not {player!r}")
        picture = self.clients[player].seen(self.tick) if player in self.clients else None
        if picture is None:
            return {}
        seen = picture.entities(Purpose.DRAWN)
        # A player draws its own avatar in the present.
        avatar = self.game.avatar(player) if self._schema.predicts else None
        if avatar in seen and avatar in (present := self.game.entities()):
            seen[avatar] = copy.copy(present[avatar])
        return seen
