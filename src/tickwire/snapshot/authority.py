"""Runs the game on its own clock and shows each player its share."""

import copy
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from tickwire.base.errors import ArgumentError, EndReason
from tickwire.base.pacing import FULL_SPEED_PERCENT, MatchTime, StepBudget, Throttle, speed_for
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Ended, Event, PlayerAbsent, PlayerBack, PlayerJoined, PlayerLeft, Started
from tickwire.model.tick import Outcome, Player, Setup
from tickwire.sim.tick import run_tick
from tickwire.snapshot.client_state import ClientState
from tickwire.snapshot.delta import DeltaCodec
from tickwire.snapshot.frames import Frame, SharedEncoder
from tickwire.snapshot.messages import (
    GAME_OVER,
    Absence,
    Channel,
    Emitted,
    Finished,
    Joined,
    Left,
    Speed,
    Welcome,
)
from tickwire.snapshot.schema import Schema, Snapshot, entity_ids
from tickwire.state import capture, restore

# After a freeze, one update runs at most this much of the lost time. The rest is never played.
MAX_CATCH_UP_SECONDS = 1.0

# A clock advanced by 1/30 thirty times may fall just short of a second.
_ROUNDING_TICKS = 1e-6


class Authority:
    """`clients` has everyone admitted, and `tick` counts the ticks run."""

    def __init__(
        self,
        spec: GameSpec,
        schema: Schema,
        setup: Setup,
        send_rate: int,
        timeout: float,
        drops: Counter[str],
        stopwatch: Callable[[], float],
    ) -> None:
        self.game: Any = None
        self.tick = 0
        self.clients: dict[int, ClientState] = {}
        self.ended: Ended | None = None
        self.spec = spec
        self._schema = schema
        self._setup = setup
        self._send_rate = min(send_rate, setup.tick_rate)
        self.timeout = timeout
        self._drops = drops
        self._codec = DeltaCodec(schema)
        self._encoder = SharedEncoder(self._codec)
        self._playing: dict[int, Player] = {}
        self._absent: set[int] = set()
        self._budget = StepBudget(stopwatch, setup.tick_rate)
        self._throttle = Throttle()
        self._time = MatchTime()
        self._epoch = 0.0
        self._last_send = -1
        self._events: list[Event] = []

    def admit(self, player: int, channel: Channel, name: str) -> None:
        """The player joins on the next tick."""
        tick_rate = self._setup.tick_rate
        # A model learnt from other players' frames would tell this one about what it may not see.
        encoder = SharedEncoder(self._codec) if self._schema.hides else self._encoder
        client = ClientState(
            name or f"Player {player}", channel, self.spec, self._schema, encoder, tick_rate, self._send_rate
        )
        others = {other: known.name for other, known in self._playing.items()}
        client.tell(Welcome(player, tick_rate, self._send_rate, self.timeout, others).encode())
        for other in sorted(self._absent):
            client.tell(Absence(other, True).encode())
        if self._throttle.percent < FULL_SPEED_PERCENT:
            client.tell(Speed(self._throttle.percent).encode())
        self.clients[player] = client

    def receive(self) -> None:
        for client in self.clients.values():
            client.receive(self.tick, self._drops)

    def due_at(self, now: float) -> float:
        """When the next tick is to run."""
        if self.game is None:
            return now
        return now + (self._epoch + self.tick / self._setup.tick_rate - self._time.at(now)) / self._time.speed

    def run(self, now: float) -> list[Event]:
        """Runs the ticks that are due, then sends if that is due. Raises StepError or StateError."""
        tick_rate = self._setup.tick_rate
        if self.game is None:
            self.game, self._epoch = self.spec.game_class(self._setup), now
            self._events.append(Started())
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
            self.tell_all(Speed(self._throttle.percent).encode())
        send = self.tick * self._send_rate // tick_rate
        if send > self._last_send and not self.ended:
            self._last_send = send
            self._send_frames(now)
        events, self._events = self._events, []
        return events

    def _step(self, now: float) -> None:
        joined, left = self._change_seats()
        taken = {player: self.clients[player].take(self.tick) for player in self._playing}
        outcome, values, result = run_tick(
            self.game,
            self._rebuild,
            number=self.tick,
            dt=1 / self._setup.tick_rate,
            commands=tuple((player, command) for player, (sent, _) in taken.items() for command in sent),
            inputs={player: held for player, (_, held) in taken.items()},
            players=dict(self._playing),
            host=None,
            joined=joined,
            left=left,
            absent=self._change_absences(),
            _rewind=self._seen_by,
        )
        for emission, value in zip(outcome.emissions, values, strict=True):
            if emission.reaches(None):
                self._events.append(emission.event(value, self.tick))
            message = Emitted(self.tick, emission.captured, emission.is_rejection).encode()
            for player in filter(emission.reaches, self._playing):
                self.clients[player].tell(message)
        self.tick += 1
        if outcome.ended:
            self.ended = Ended(EndReason.finished, GAME_OVER, outcome.result)
            self._send_frames(now)
            self.tell_all(Finished(result).encode())

    def _rebuild(self, outcome: Outcome) -> tuple[Outcome, list[Any], bytes]:
        """Adds the effects' values and the result's capture. What no client could rebuild fails here."""
        game_class, result = self.spec.game_class, b""
        values = [restore(emission.captured, game_class) for emission in outcome.emissions]
        if outcome.ended:
            restore(result := capture(outcome.result), game_class)
        return outcome, values, result

    def _change_seats(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        joined, left = [], []
        for player, client in list(self.clients.items()):
            if player not in self._playing:
                joined.append(player)
                self._playing[player] = Player(client.name)
                self._events.append(PlayerJoined(player, client.name))
                self.tell_all(Joined(player, client.name).encode())
            elif client.leaving and not client.has_commands:
                left.append(player)
                del self._playing[player], self.clients[player]
                self._events.append(PlayerLeft(player, client.leaving))
                self.tell_all(Left(player, client.leaving).encode())
        return tuple(joined), tuple(left)

    def _change_absences(self) -> tuple[int, ...]:
        absent = {player for player in self._playing if self.clients[player].is_silent}
        for player in sorted((absent ^ self._absent) & self._playing.keys()):
            self._events.append((PlayerAbsent if player in absent else PlayerBack)(player))
            self.tell_all(Absence(player, player in absent).encode())
        self._absent = absent
        return tuple(sorted(absent))

    def tell_all(self, message: bytes) -> None:
        for client in self.clients.values():
            client.tell(message)

    def _send_frames(self, now: float) -> None:
        """The last frame of a match is reliable, as no other follows to make up for its loss."""
        world = self._schema.snapshot(self.tick, self.game.entities())
        for player in self._playing:
            client = self.clients[player]
            if client.leaving or not (self.ended or client.frames.ready(now)):
                continue
            view = self._view(world, player)
            client.show(view)
            message = client.frames.message(Frame(view, client.input.held, self._avatar(player)), now)
            if self.ended:
                client.tell(message)
            else:
                client.channel.send_latest(message)
                client.frames.offer_model()
        for encoder in {client.frames.encoder for client in self.clients.values()}:
            encoder.finish_send()

    def _view(self, world: Snapshot, player: int) -> Snapshot:
        if not self._schema.hides:
            return world
        return world.showing(np.sort(entity_ids(self.game.visible(player), f"visible({player})")))

    def _avatar(self, player: int) -> int | None:
        avatar = self.game.avatar(player) if self._schema.predicts else None
        return None if avatar is None else int(entity_ids([avatar], f"avatar({player})")[0])

    def _seen_by(self, player: int) -> dict[int, Any]:
        if player not in self._playing:
            raise ArgumentError(f"seen_by takes the id of a player in tick.players, not {player!r}")
        picture = self.clients[player].seen(self.tick)
        if picture is None:
            return {}
        seen = self._schema.build(picture)
        # A player draws its own avatar in the present.
        if (avatar := self._avatar(player)) in seen and avatar in (present := self.game.entities()):
            seen[avatar] = copy.copy(present[avatar])
        return seen
