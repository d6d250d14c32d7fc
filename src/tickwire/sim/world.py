"""One running copy of a game."""

from typing import Any

import msgspec

from tickwire.errors import CommandError, FormatError, StepError
from tickwire.model.commands import is_input
from tickwire.model.declaration import Rules
from tickwire.model.inputs import InputQueue
from tickwire.model.tick import Emission, Outcome, Player, Setup, Tick
from tickwire.sim.checkpoint import Checkpoint, Orders
from tickwire.state import capture, restore


def first_checkpoint(
    rules: Rules, *, seed: int, tick_rate: int, options: bytes, players: dict[int, str], host: int = 0
) -> Checkpoint:
    """Builds the game. Play starts from a restored copy, so state that cannot be captured fails at once.

    The orders of tick 0 must list `players` as joined.
    """
    founders = dict(sorted(players.items()))
    setup = Setup(seed, tick_rate, rules.decode_options(options), {i: Player(n) for i, n in founders.items()})
    return Checkpoint(seed, tick_rate, options, 0, founders, host, {}, capture(rules.game_class(setup)))


class World:
    """A game restored from a checkpoint, and stepped on from there. `tick` counts the ticks run."""

    def __init__(self, rules: Rules, checkpoint: Checkpoint) -> None:
        self.rules = rules
        self.game: Any = restore(checkpoint.game, rules.game_class)
        if not isinstance(self.game, rules.game_class):
            raise FormatError(f"the checkpoint holds no {rules.game_class.__name__}")
        self.tick = checkpoint.tick
        self.players = dict(checkpoint.players)
        self.host = checkpoint.host
        self.ended = checkpoint.result is not None
        self.result: Any = None if checkpoint.result is None else restore(checkpoint.result, rules.game_class)
        self._origin = msgspec.structs.replace(checkpoint, game=b"")
        self._result_capture = checkpoint.result
        self._inputs = {player: InputQueue(rules.input) for player in self.players}
        try:
            for player, queue in self._inputs.items():
                queue.load([rules.input.decode(value) for value in checkpoint.inputs.get(player, ())])
        except CommandError as error:
            raise FormatError(f"the checkpoint's held input does not fit this game: {error}") from None

    def checkpoint(self) -> Checkpoint:
        encode = self.rules.input.encode
        return msgspec.structs.replace(
            self._origin,
            tick=self.tick,
            players=dict(self.players),
            host=self.host,
            inputs={player: list(map(encode, queue.dump())) for player, queue in self._inputs.items()},
            game=capture(self.game),
            result=self._result_capture,
        )

    def step(self, orders: Orders) -> list[Emission]:
        """Runs one tick. Raises CommandError for orders that do not decode, and StepError if the game raises."""
        values = [(player, is_input(data), self.rules.decode(data)) for player, data in orders.payloads]
        if orders.reload:
            self.game = restore(capture(self.game), self.rules.game_class)
        self._change_seats(orders)
        for player, held, value in values:
            if held and player in self._inputs:
                self._inputs[player].push(value)
        commands = tuple((player, value) for player, held, value in values if not held)
        outcome = Outcome()
        tick: Tick[Any, Any] = Tick(
            self.tick,
            1 / self._origin.tick_rate,
            commands,
            {player: self._inputs[player].next_tick() for player in self.players},
            {player: Player(name) for player, name in self.players.items()},
            self.host,
            tuple(player for player, _ in orders.joined),
            orders.left,
            outcome,
            self._entities if self.rules.replicated else None,
        )
        try:
            self.game.step(tick)
            if outcome.ended:
                self._result_capture = capture(outcome.result)
        except Exception as error:
            raise StepError(self.tick, commands) from error
        self.tick += 1
        self.ended, self.result = outcome.ended, outcome.result
        return outcome.emissions

    def _entities(self, player: int) -> Any:
        """Here every player sees the game itself, so a snapshot game can be checked and replayed too."""
        return self.game.entities()

    def _change_seats(self, orders: Orders) -> None:
        for player in orders.left:
            self.players.pop(player, None)
            self._inputs.pop(player, None)
        if orders.joined:
            self.players = dict(sorted({**self.players, **dict(orders.joined)}.items()))
            self._inputs.update({player: InputQueue(self.rules.input) for player, _ in orders.joined})
        if orders.host is not None:
            self.host = orders.host
