"""A lobby, a countdown, a winner and a rematch. They are ordinary game state, shared by the three games."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import count
from typing import Any

import tickwire as tw

WIDTH, HEIGHT = 960, 600
COLOURS = ("#4cc9f0", "#ff6b6b", "#ffd166", "#80ed99", "#c792ea", "#ff9f43", "#f78fb3", "#c8d6e5")


@dataclass(frozen=True)
class Options:
    min_players: int = 2
    countdown_seconds: int = 3
    match_ticks: int | None = None  # counted from the first round. None: play until the players leave


@dataclass(frozen=True)
class Ready:
    ready: bool = True


@dataclass(frozen=True)
class Ping:
    """A command that comes back to its sender as an effect, to show how long a command takes."""

    sent_at: float


class Phase(Enum):
    LOBBY = auto()
    COUNTDOWN = auto()
    FIGHT = auto()
    RESULT = auto()


@dataclass
class Seat:
    player: int
    name: str
    colour: int
    ready: bool = False
    score: int = 0
    wins: int = 0


@dataclass
class Round:
    phase: Phase = Phase.LOBBY
    seconds_left: int = 0
    winner: int | None = None

    @property
    def waiting(self) -> bool:
        return self.phase in (Phase.LOBBY, Phase.RESULT)


class Rounds:
    def __init__(self, setup: tw.Setup, fight_seconds: int) -> None:
        self.options: Options = setup.options
        self.tick_rate = setup.tick_rate
        self.fight_seconds = fight_seconds
        self.seats: dict[int, Seat] = {}
        self.current = Round()
        self.ticks_left = 0
        self.ticks_played = 0

    @property
    def fighting(self) -> bool:
        return self.current.phase is Phase.FIGHT

    def step(self, tick: tw.Tick[Any, Any]) -> bool:
        """Returns True when a round begins, for the game to lay out its field."""
        self._seat_players(tick)
        for player, command in tick.commands:
            if isinstance(command, Ping):
                tick.emit(command, to=player)
            elif isinstance(command, Ready) and self.current.waiting and player in self.seats:
                self.seats[player].ready = command.ready
        if self.current.phase is not Phase.LOBBY:
            self.ticks_played += 1
            if self.ticks_played == self.options.match_ticks:
                tick.end()
        if not self.current.waiting:
            self._run_clock()
        elif len(self.seats) >= self.options.min_players and all(seat.ready for seat in self.seats.values()):
            for seat in self.seats.values():
                seat.ready, seat.score = False, 0
            self._enter(Phase.COUNTDOWN, self.options.countdown_seconds)
            return True
        return False

    def finish(self, winner: int | None) -> None:
        self.current = Round(Phase.RESULT, winner=winner)
        if winner in self.seats:
            self.seats[winner].wins += 1

    def leader(self) -> int | None:
        """The player with the best score, or None for a draw."""
        best = max((seat.score for seat in self.seats.values()), default=0)
        leaders = [player for player, seat in self.seats.items() if seat.score == best]
        return leaders[0] if len(leaders) == 1 else None

    def _seat_players(self, tick: tw.Tick[Any, Any]) -> None:
        for player in tick.left:
            self.seats.pop(player, None)
        for player, who in tick.players.items():
            if player not in self.seats:
                taken = [seat.colour for seat in self.seats.values()]
                self.seats[player] = Seat(player, who.name, next(c for c in count() if c not in taken))

    def _enter(self, phase: Phase, seconds: int) -> None:
        self.current = Round(phase, seconds)
        self.ticks_left = seconds * self.tick_rate

    def _run_clock(self) -> None:
        self.ticks_left -= 1
        self.current.seconds_left = -(-self.ticks_left // self.tick_rate)
        if self.fighting and (self.ticks_left <= 0 or len(self.seats) < 2):
            self.finish(self.leader())
        elif self.ticks_left <= 0:
            self._enter(Phase.FIGHT, self.fight_seconds)


def clamp(value: float, lowest: float, highest: float) -> float:
    return float(max(lowest, min(value, highest)))
