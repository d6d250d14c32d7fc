"""The game that the targets play, with every kind of field that a declaration may have."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

import tickwire as tw
from tickwire.model.declaration import spec_of


class Team(enum.Enum):
    red = "red"
    blue = "blue"


class Gear(enum.Flag):
    hat = 1
    boots = 2


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Keys:
    right: bool = False
    aim: float = 0.0
    team: Team | None = None


@dataclass(frozen=True)
class Hit:
    damage: int = 7


@dataclass(frozen=True)
class Finish:
    result: str = "draw"


@dataclass(frozen=True)
class Order:
    text: str = "é"
    data: bytes = b"\0"
    gear: Gear = Gear.hat
    keys: Keys | None = None
    path: tuple[Point, ...] = (Point(1.0, 2.0),)
    pair: tuple[int, bool] = (1, True)
    units: list[int] = field(default_factory=lambda: [1, 2])
    shares: dict[str, float] = field(default_factory=lambda: {"gold": 0.5})


@dataclass(frozen=True)
class Options:
    hp: int = 100


@dataclass
class Ship:
    x: float = tw.field(default=0.0, precision=0.01, jump=50.0)
    heading: float = tw.field(default=0.0, blend="angle")
    hp: int = 100


@dataclass(frozen=True)
class Sign:
    lit: bool = False
    text: str = ""
    data: bytes = b""
    gear: Gear = Gear.hat
    owner: int | None = None
    trail: tuple[tuple[float, Team, str | None], ...] = ()
    ship: Ship | None = None
    fleets: dict[str, list[Ship]] = field(default_factory=dict)


@tw.game(commands=(Hit, Finish, Order), input=Keys, options=Options, replicated=(Ship, Sign), version="1")
class Game:
    """Its `step` takes any valid command or input from a player in the match."""

    def __init__(self, setup):
        self.hp = setup.options.hp
        self.ticks = 0
        self.ships = {}

    def step(self, tick):
        self.ticks += 1
        for player, keys in tick.inputs.items():
            self.ships[player] = self.predict(self.ships.get(player, Ship()), keys, tick.dt)
        for player, command in tick.commands:
            assert player in tick.players
            if isinstance(command, Hit):
                self.hp -= command.damage
                tick.emit(("hit", Team.red))
            elif isinstance(command, Finish):
                tick.end(command.result)

    def entities(self):
        count = self.ticks % 4
        trail, ship = ((0.5, Team.red, "x"),), Ship(hp=count) if count else None
        fleets = {"red": [Ship(hp=hp) for hp in range(4 + count)]}
        sign = Sign(count > 1, "é" * count, bytes(count), Gear(count), count or None, trail, ship, fleets)
        return {**self.ships, 10_000 + count // 2: sign}

    def avatar(self, player):
        return player

    @staticmethod
    def predict(ship, keys, dt):
        ship.x += 100 * dt * keys.right
        return ship


SPEC = spec_of(Game)
