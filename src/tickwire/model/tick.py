"""What a game's `__init__` and `step` are given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from tickwire.base.errors import ArgumentError, Error, StateError
from tickwire.state import capture, restore

C = TypeVar("C")
I = TypeVar("I")  # noqa: E741

# Far more sounds and sparks than a screen can show. Past it, `step` is in a runaway loop.
MAX_EFFECTS_PER_TICK = 65_536


@dataclass(frozen=True)
class Player:
    name: str


@dataclass(frozen=True)
class Setup:
    """What every machine builds the game from."""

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

    def reaches(self, player: int | None) -> bool:
        return self.to is None or player in self.to

    def copy_of_value(self, game_class: type) -> Any:
        """Later ticks cannot change a copy, and the interface cannot reach the state through it."""
        if type(self.value) in (str, int, float, bool, bytes):
            return self.value
        try:
            return restore(self.captured, game_class)
        except StateError:  # of a class that only this machine needs to know
            return self.value


@dataclass
class Outcome:
    """What `step` asked for, beyond changing the game."""

    emissions: list[Emission] = field(default_factory=list)
    ended: bool = False
    result: Any = None


@dataclass(frozen=True)
class Tick(Generic[C, I]):
    """One step's worth of what the players did. It is the same on every machine."""

    number: int
    dt: float
    commands: tuple[tuple[int, C], ...]
    inputs: dict[int, I]
    players: dict[int, Player]
    host: int | None
    joined: tuple[int, ...]
    left: tuple[int, ...]
    _outcome: Outcome = field(default_factory=Outcome, repr=False)
    _rewind: Callable[[int], Mapping[int, Any]] | None = field(default=None, repr=False)

    def emit(self, value: Any, *, to: int | Iterable[int] | None = None, confirmed: bool = False) -> None:
        """Hands `value` to the interface as an `Effect`: everyone's, or that of the players in `to`.

        Under rollback an effect of a guessed tick may prove false, unless it waits with `confirmed=True`.
        """
        players = frozenset(to if isinstance(to, Iterable) else () if to is None else (to,))
        if not all(isinstance(player, int) for player in players):
            raise ArgumentError(f"to= takes a player's id or several, not {to!r}")
        if len(self._outcome.emissions) >= MAX_EFFECTS_PER_TICK:
            raise Error(f"more than {MAX_EFFECTS_PER_TICK:,} effects in one tick. Emit a list as one effect.")
        emission = Emission(value, None if to is None else players, confirmed, capture(value))
        self._outcome.emissions.append(emission)

    def end(self, result: Any = None) -> None:
        """Ends the match after this tick, once it is confirmed. The first call's `result` counts."""
        if not self._outcome.ended:
            self._outcome.ended, self._outcome.result = True, result

    def seen_by(self, player: int) -> Mapping[int, Any]:
        """The entities as `player` saw them, for fair hit tests. Only snapshot clients see the past."""
        if self._rewind is None:
            raise Error("seen_by needs a game with @tw.game(replicated=...) and an entities() method")
        return self._rewind(player)
