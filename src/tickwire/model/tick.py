"""What a game's `__init__` and `step` are given."""

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from tickwire.base.errors import ArgumentError, Error, StateError
from tickwire.model.events import Effect, Rejected
from tickwire.state import capture, restore

C = TypeVar("C")
I = TypeVar("I")  # noqa: E741

# Far more sounds and sparks than a screen can show. Past it, `step` is in a runaway loop.
MAX_EFFECTS_PER_TICK = 65_536


@dataclass(frozen=True)
class Player:
    """A player, as the game sees one. `name` is what they gave when they hosted or joined."""

    name: str


@dataclass(frozen=True)
class Setup:
    """What a game's `__init__` is given. It is the same on every machine.

    `seed`: a number for `tw.Random(setup.seed)`.
    `tick_rate`: how many ticks run in a second.
    `options`: the host's instance of the game's options dataclass, or None if the game declares none.
    `players`: each `Player` who starts the match, by id, in ascending order. Empty on a snapshot server.
    """

    seed: int
    tick_rate: int
    options: Any
    players: dict[int, Player]


class Emission(NamedTuple):
    value: Any
    to: frozenset[int] | None
    confirmed: bool
    # The value as it was when emitted.
    captured: bytes
    # Then `value` is a command and a reason.
    is_rejection: bool = False

    def reaches(self, player: int | None) -> bool:
        return self.to is None or player in self.to

    def event(self, value: Any, tick: int) -> Effect | Rejected:
        """`value` is a copy of this emission's."""
        return Rejected(*value) if self.is_rejection else Effect(value, tick)

    def copy_of_value(self, game_class: type) -> Any:
        """Later ticks cannot change a copy, and the interface cannot reach the state through it."""
        if type(self.value) in (str, int, float, bool, bytes):
            return self.value
        try:
            return restore(self.captured, game_class)
        except StateError:  # of a class that only this machine needs to know
            return self.value


def _refuse_effect(problem: str) -> None:
    raise Error(f"{problem}. Emit a list as one effect.")


@dataclass
class Outcome:
    """What `step` asked for, beyond changing the game."""

    emissions: list[Emission] = field(default_factory=list)
    ended: bool = False
    result: Any = None
    # By a command's place in `Tick.commands`, the id that `spawned` gave.
    spawns: dict[int, int] = field(default_factory=dict)
    # Is told the problem, in place of each effect past the limit.
    on_excess: Callable[[str], None] = _refuse_effect

    def add(self, emission: Emission) -> None:
        if len(self.emissions) < MAX_EFFECTS_PER_TICK:
            self.emissions.append(emission)
        else:
            self.on_excess(f"more than {MAX_EFFECTS_PER_TICK:,} effects in one tick")


@dataclass(frozen=True)
class Tick(Generic[C, I]):
    """What a game's `step` is given: what the players did on one tick. It is the same on every machine.

    Annotate it as `Tick[C, I]`, where C is the type of the commands and I that of the input.

    `number`: counts the ticks, from 0.
    `dt`: the length of a tick, in seconds.
    `commands`: (player id, command) pairs, by player and then in the order sent.
    `inputs`: every player's held input, by id. The values are None if the game declares no input.
    `players`: each `Player` who is in the match, by id.
    `host`: the host's id, or None on a snapshot server.
    `joined`: the ids of those who came on this tick. On tick 0, those who start the match.
    `left`: the ids of those who went on this tick.
    `absent`: the ids of the players whom the match goes on without. Their `inputs` read as the defaults.
    """

    number: int
    dt: float
    commands: tuple[tuple[int, C], ...]
    inputs: dict[int, I]
    players: dict[int, Player]
    host: int | None
    joined: tuple[int, ...]
    left: tuple[int, ...]
    absent: tuple[int, ...] = ()
    _outcome: Outcome = field(default_factory=Outcome, repr=False)
    _rewind: Callable[[int], Mapping[int, Any]] | None = field(default=None, repr=False)

    def emit(self, value: Any, *, to: int | Iterable[int] | None = None, confirmed: bool = False) -> None:
        """Hands `value` to the interface as an `Effect` event, for a sound or a spark.

        `to` is the id of the player who gets it, or several ids. By default everyone does.
        Under rollback an effect of a guessed tick may prove false. With `confirmed` true, it waits until the
        tick is certain.
        """
        players = frozenset(to if isinstance(to, Iterable) else () if to is None else (to,))
        if not all(isinstance(player, int) for player in players):
            raise ArgumentError(f"to= takes a player's id or several, not {to!r}")
        self._outcome.add(Emission(value, None if to is None else players, confirmed, capture(value)))

    def reject(self, command: C, reason: Any) -> None:
        """Turns down `command`, which is one of `commands`. Its sender alone gets `Rejected`, once the tick is certain.

        `reason` says why, as text such as "not enough gold", or as anything else that `emit` takes.
        """
        sender, value = self.commands[self._place_of(command, "reject")][0], (command, reason)
        self._outcome.add(Emission(value, frozenset([sender]), True, capture(value), is_rejection=True))

    def spawned(self, command: C, id: int) -> None:
        """Says that `command`, which is one of `commands`, has made the entity with that `id`.

        What its sender draws through `client.send(command, show=...)` then blends into that entity. Outside a
        snapshot server it does nothing.
        """
        self._outcome.spawns[self._place_of(command, "spawned")] = id

    def _place_of(self, command: C, method: str) -> int:
        places = [place for place, (_, sent) in enumerate(self.commands) if sent is command]
        places = places or [place for place, (_, sent) in enumerate(self.commands) if sent == command]
        if len({self.commands[place][0] for place in places}) != 1:
            raise ArgumentError(
                f"{method}() cannot tell who sent {command!r}. Pass the command itself, as tick.commands gives it."
            )
        return places[0]

    def end(self, result: Any = None) -> None:
        """Ends the match after this tick, once it is confirmed.

        `result`, such as the winner's id, reaches everyone as `Ended.result`. Only the first call counts.
        """
        if not self._outcome.ended:
            self._outcome.ended, self._outcome.result = True, result

    def seen_by(self, player: int) -> Mapping[int, Any]:
        """The entities, by id, as the player with the id `player` saw them. It is for fair hit tests.

        Only snapshot clients see the past. In a check or a replay, these are the entities as they are now.
        """
        if self._rewind is None:
            raise Error("seen_by needs a game with @tw.game(replicated=...) and an entities() method")
        return self._rewind(player)


running_tick: ContextVar[Tick[Any, Any] | None] = ContextVar("running_tick", default=None)


def current() -> Tick[Any, Any]:
    """The `Tick` that is running, for any code that `step` calls. Elsewhere it raises `tw.Error`."""
    tick = running_tick.get()
    if tick is None:
        raise Error(
            "tw.current() was called while no tick is running. It works only in step and in what step calls. "
            "In the game's __init__ read `setup`, or leave the work to the first tick. In drawing code read the "
            "session."
        )
    return tick
