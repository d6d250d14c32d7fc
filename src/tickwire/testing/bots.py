"""Players for the check: the game's own bot, or one that makes commands up from their annotations."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tickwire.desync.values import contents_of, fields_of, form_of
from tickwire.model.declaration import GameSpec
from tickwire.model.shapes import Choice, Many, Maybe, Record, Row, Scalar, Shape, Table
from tickwire.portable import Random
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World

Bot = Callable[[Any, int, Random], Any]

COMMAND_CHANCE = 0.3
INPUT_CHANCE = 0.15
# Enough to find the ids of a game's first few hundred entities, at little cost a tick.
MAX_VALUES_SEARCHED = 500
SEARCH_EVERY_TICKS = 16
# Past this depth lists are empty and optionals None, so that a recursive dataclass ends.
MAX_NESTING = 4
_WORDS = ("", "a", "left", "hello there", "\u00e9p\u00e9e")


class BotPlayers:
    """Asks a bot what each player does on the next tick."""

    def __init__(self, spec: GameSpec, bot: Bot, seed: int) -> None:
        self._spec = spec
        self._bot = bot
        self._rng = Random(seed)

    def next_input(self, world: World) -> TickInput:
        inputs = [record.kind for record in self._spec.input.records]
        payloads = tuple(
            (player, (self._spec.input if type(value) in inputs else self._spec.commands).encode(value))
            for player in world.players
            for value in moves_in(self._bot(world.game, player, self._rng))
        )
        return TickInput(payloads, joined=tuple(world.players.items()) if world.tick == 0 else ())


def moves_in(answer: Any) -> Iterator[Any]:
    """A bot may answer with one value, None, `(commands, input)`, or any other nesting of those."""
    if isinstance(answer, list | tuple | Iterator):
        for item in answer:
            yield from moves_in(item)
    elif answer is not None:
        yield answer


class RandomBot:
    """A bot for any game. Its values are modest, and often ids that it saw in the state."""

    def __init__(self, spec: GameSpec) -> None:
        self._spec = spec
        self._turns = 0
        self._seen: dict[type, list[Any]] = {}

    def __call__(self, game: Any, player: int, rng: Random) -> list[Any]:
        if self._turns % SEARCH_EVERY_TICKS == 0 and self._spec.commands.records:
            found = list(dict.fromkeys(_names_in(game)))
            self._seen = {kind: [value for value in found if type(value) is kind] for kind in (int, str)}
        self._turns += player == 0
        chances = (self._spec.commands, COMMAND_CHANCE), (self._spec.input, INPUT_CHANCE)
        records = [
            rng.choice(codec.records) for codec, chance in chances if codec.records and rng.random() < chance
        ]
        return [record.unpack(self._packed(record, rng, 0)) for record in records]

    def _packed(self, shape: Shape, rng: Random, depth: int) -> Any:
        def several(items: Iterable[Shape]) -> list[Any]:
            return [self._packed(item, rng, depth + 1) for item in items]

        length = rng.randrange(4) if depth < MAX_NESTING else 0
        match shape:
            case Scalar(kind):
                return self._scalar(kind, rng)
            case Choice():
                return shape.pack(rng.choice(shape.members), 0)
            case Maybe(item):
                return several([item])[0] if length else None
            case Many(_, item):
                return several([item] * length)
            case Table():
                return several([Row((shape.key, shape.value))] * length)
        assert isinstance(shape, Row | Record)
        return several(shape.items)

    def _scalar(self, kind: type, rng: Random) -> Any:
        if self._seen.get(kind) and rng.random() < 0.5:
            return rng.choice(self._seen[kind])
        if kind is bool:
            return rng.random() < 0.5
        if kind is int:
            return rng.choice((rng.randrange(3), rng.randrange(10), rng.randrange(-1, 100)))
        if kind is float:
            return rng.choice(
                (rng.uniform(-1, 1), rng.uniform(0, 20), rng.uniform(0, 600), float(rng.randrange(3)))
            )
        return rng.choice(_WORDS) if kind is str else rng.randbytes(rng.randrange(5))


def _names_in(game: Any) -> Iterator[Any]:
    """Dict keys, and the attributes by which commands usually name things."""
    pending = deque([game])
    for _ in range(MAX_VALUES_SEARCHED):
        if not pending:
            return
        value = pending.popleft()
        if isinstance(value, dict):
            yield from (
                key for key in itertools.islice(value, MAX_VALUES_SEARCHED) if type(key) in (int, str)
            )
            value = list(value.values())
        elif form_of(value) == "members":
            value = list(contents_of(value))
        elif fields := fields_of(value):
            yield from (
                fields[name] for name in ("id", "name", "kind") if type(fields.get(name)) in (int, str)
            )
            value = list(fields.values())
        if isinstance(value, list | tuple):
            pending += (
                item for item in value[:MAX_VALUES_SEARCHED] if not isinstance(item, int | float | str)
            )
