"""One running copy of a game."""

from typing import Any

import msgspec

from tickwire.base.errors import CommandError, FormatError
from tickwire.model.commands import OVERDUE, is_input
from tickwire.model.declaration import GameSpec
from tickwire.model.inputs import InputQueue
from tickwire.model.tick import Emission, Outcome, Player, Setup
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.sim.tick import run_tick
from tickwire.state import capture, copy, require_restorable, restore
from tickwire.state.caches import runs_rules

# Longer than a machine takes to catch up after a repair, and to cast its first vote.
MAX_SECONDS_SINCE_RELOAD = 20


def first_checkpoint(
    spec: GameSpec, *, seed: int, tick_rate: int, options: bytes, players: dict[int, str], host: int = 0
) -> Checkpoint:
    """Builds the game. Play starts from a restored copy, so state that cannot be captured fails at once.

    The tick input of tick 0 must list `players` as joined.
    """
    founders = dict(sorted(players.items()))
    return with_new_game(spec, Checkpoint(seed, tick_rate, options, 0, founders, host, {}, b""))


@runs_rules
def with_new_game(spec: GameSpec, first: Checkpoint) -> Checkpoint:
    """`first`, a checkpoint of tick 0, with a game built anew from its setup."""
    game = spec.game_class(setup_of(spec, first))
    require_restorable(data := capture(game), spec.game_class, game)
    return msgspec.structs.replace(first, inputs={}, game=data, result=None)


def setup_of(spec: GameSpec, first: Checkpoint) -> Setup:
    players = {player: Player(name) for player, name in first.players.items()}
    return Setup(first.seed, first.tick_rate, spec.decode_options(first.options), players)


class World:
    """A game restored from a checkpoint, and stepped on from there. `tick` counts the ticks run."""

    def __init__(
        self, spec: GameSpec, checkpoint: Checkpoint, *, is_reload_point: bool = False, game: Any = None
    ) -> None:
        """`game` stands in for the checkpoint's."""
        self.spec = spec
        # The state before the latest reload and the ticks since, while they are few enough to run again.
        self.reloaded: tuple[Checkpoint, list[TickInput]] | None = (
            (checkpoint, []) if is_reload_point else None
        )
        self.game: Any = restore(checkpoint.game, spec.game_class) if game is None else game
        if not isinstance(self.game, spec.game_class):
            raise FormatError(f"the checkpoint holds no {spec.game_class.__name__}")
        self.tick = checkpoint.tick
        self.players = dict(checkpoint.players)
        self.host = checkpoint.host
        self.absent = tuple(sorted(self.players.keys() & checkpoint.absent))
        # False inside `step`, and for good if that was cut short.
        self.is_whole = True
        self.ended = checkpoint.result is not None
        self.result: Any = None if checkpoint.result is None else restore(checkpoint.result, spec.game_class)
        self._origin = msgspec.structs.replace(checkpoint, game=b"")
        self.result_capture = checkpoint.result
        self._inputs = {player: InputQueue(spec.input) for player in self.players}
        try:
            for player, queue in self._inputs.items():
                queue.load([spec.input.decode(value) for value in checkpoint.inputs.get(player, ())])
        except CommandError as error:
            raise FormatError(f"the checkpoint's held input does not fit this game: {error}") from None

    def checkpoint(self) -> Checkpoint:
        return self._checkpoint(capture(self.game))

    def copy(self) -> "World":
        """As if restored from its checkpoint."""
        return World(self.spec, self._checkpoint(b""), game=copy(self.game, self.spec.game_class))

    def _checkpoint(self, game: bytes) -> Checkpoint:
        encode = self.spec.input.encode
        return msgspec.structs.replace(
            self._origin,
            tick=self.tick,
            players=dict(self.players),
            host=self.host,
            inputs={player: list(map(encode, queue.dump())) for player, queue in self._inputs.items()},
            game=game,
            result=self.result_capture,
            absent=self.absent,
        )

    def reload_point(self) -> Checkpoint:
        """The checkpoint that a reload on the next tick restores. It is captured once, for all who need it."""
        if self.reloaded is None or self.reloaded[0].tick != self.tick:
            self.reloaded = self.checkpoint(), []
        return self.reloaded[0]

    def step(self, tick_input: TickInput) -> list[Emission]:
        """Runs one tick. Raises CommandError if the tick input does not decode, and StepError if the game raises."""
        values = [(player, data, self.spec.decode(data)) for player, data in tick_input.payloads]
        self.is_whole = False
        if tick_input.reload:
            self.game = restore(self.reload_point().game, self.spec.game_class)
        if self.reloaded:
            self.reloaded[1].append(tick_input)
            if len(self.reloaded[1]) > MAX_SECONDS_SINCE_RELOAD * self._origin.tick_rate:
                self.reloaded = None
        joined = tuple(self.arrivals(tick_input))
        self.change_seats(tick_input)
        for player, data, value in values:
            if is_input(data) and player in self._inputs:
                self._inputs[player].push(value, overdue=data.startswith(OVERDUE))
        inputs = {player: self._inputs[player].next_tick() for player in self.players}
        for player in self.absent:
            inputs[player] = self._inputs[player].default()
        return run_tick(
            self.game,
            self._finish_tick,
            Outcome(),
            number=self.tick,
            dt=1 / self._origin.tick_rate,
            commands=tuple((player, value) for player, data, value in values if not is_input(data)),
            inputs=inputs,
            players={player: Player(name) for player, name in self.players.items()},
            host=self.host,
            joined=joined,
            left=tick_input.left,
            absent=self.absent,
            _rewind=self._entities if self.spec.replicated else None,
        )

    def _finish_tick(self, outcome: Outcome) -> list[Emission]:
        if outcome.ended:
            self.result_capture = capture(outcome.result)
        self.tick += 1
        self.ended, self.result = outcome.ended, outcome.result
        self.is_whole = True
        return outcome.emissions

    def _entities(self, player: int) -> Any:
        """Here every player sees the game itself, so a snapshot game can be checked and replayed too."""
        return self.game.entities()

    def arrivals(self, tick_input: TickInput) -> dict[int, str]:
        """The names of those who join on the next tick, without the players who only change theirs."""
        if not tick_input.joined:
            return {}
        staying = self.players.keys() - tick_input.left if self.tick else set()
        return {player: name for player, name in tick_input.joined if player not in staying}

    def change_seats(self, tick_input: TickInput) -> None:
        arrivals = self.arrivals(tick_input)
        for player in tick_input.left:
            self.players.pop(player, None)
            self._inputs.pop(player, None)
        if tick_input.joined:
            self.players = dict(sorted({**self.players, **dict(tick_input.joined)}.items()))
            self._inputs.update({player: InputQueue(self.spec.input) for player in arrivals})
        if tick_input.host is not None:
            self.host = tick_input.host
        if self.absent or tick_input.absent:
            absent = {*self.absent, *tick_input.absent}.difference(tick_input.back)
            self.absent = tuple(player for player in self.players if player in absent)
