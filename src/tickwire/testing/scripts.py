"""What a check plays: a bot's commands, made-up ones, or those of a replay."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tickwire.base.arguments import whole_number
from tickwire.base.errors import ArgumentError
from tickwire.lockstep.limits import MAX_PLAYERS
from tickwire.model.declaration import GameSpec
from tickwire.session.arguments import MAX_TICK_RATE
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.sim.world import World
from tickwire.testing.bots import Bot, BotPlayers, RandomBot

DEFAULT_TICKS = 600
TICK_RATE = 30


@dataclass(frozen=True)
class Script:
    """What to play. If `first` is before tick 0 the game is built anew, with the same setup."""

    first: Checkpoint
    ticks: int
    next_input: Callable[[World], TickInput | None]
    has_bot: bool = False
    has_random_bot: bool = False
    is_replay: bool = False


def from_bot(
    spec: GameSpec,
    *,
    ticks: int,
    players: int,
    seed: int,
    options: object,
    bot: Bot | None,
    tick_rate: int = TICK_RATE,
) -> Script:
    whole_number("ticks", ticks, 1, 2**31)
    whole_number("tick_rate", tick_rate, 1, MAX_TICK_RATE)
    whole_number("seed", seed, -(2**63), 2**64 - 1)
    names = {player: f"Player {player}" for player in range(whole_number("players", players, 1, MAX_PLAYERS))}
    if bot is not None and not callable(bot):
        raise ArgumentError(f"bot= takes a function of (game, player, rng), not {bot!r}")
    setup = Checkpoint(seed, tick_rate, spec.encode_options(options), 0, names, 0, {}, b"")
    return Script(
        setup, ticks, BotPlayers(spec, bot or RandomBot(spec), seed).next_input, bot is not None, bot is None
    )


def from_replay(first: Checkpoint, tick_inputs: Iterable[TickInput], ticks: int) -> Script:
    remaining = iter(tick_inputs)
    return Script(first, ticks, lambda world: next(remaining, None), is_replay=True)
