"""Bases train units, units shoot what is near, and beacons speed up training. The last base standing wins."""

import random
from dataclasses import dataclass
from math import isqrt, sqrt

import tickwire as tw
from tickwire.demos import fault, rounds
from tickwire.demos.rounds import HEIGHT, WIDTH, Options, Ping, Ready, Rounds, clamp

BASE_SITES = ((110, 130), (850, 470), (850, 130), (110, 470), (480, 70), (480, 530))
BEACON_SITES = ((300, 300), (480, 300), (660, 300))
BASE_HP, UNIT_HP = 600.0, 40.0
SPEED = 90.0  # pixels a second
RANGE, BEACON_RANGE, SPACING = 85, 45, 22
RELOAD_TICKS, TRAINING_TICKS = 18, 60
FIRST_ARMY, FULL_ARMY = 10, 24


@dataclass(frozen=True)
class Move:
    units: tuple[int, ...]
    x: float
    y: float


@dataclass(frozen=True)
class Shot:
    colour: int
    source: tuple[float, float]
    target: tuple[float, float]
    fatal: bool


@dataclass
class Thing:
    owner: int
    colour: int
    x: float
    y: float
    hp: float


@dataclass
class Base(Thing):
    training: int = 0


@dataclass
class Unit(Thing):
    goal: tuple[float, float]
    reload: int = 0


@dataclass
class Beacon:
    x: float
    y: float
    owner: int | None = None


def distance(a: Thing | Beacon, b: Thing | Beacon) -> float:
    dx, dy = a.x - b.x, a.y - b.y
    return sqrt(dx * dx + dy * dy)  # sqrt gives the same bits everywhere; math.hypot and ** do not


@tw.game(commands=(Move, Ready, Ping), options=Options, types=(rounds,))
class Skirmish:
    def __init__(self, setup: tw.Setup) -> None:
        self.rng = tw.Random(setup.seed)
        self.rounds = Rounds(setup, fight_seconds=180)
        self.beacons = [Beacon(x, y) for x, y in BEACON_SITES]
        self.bases: dict[int, Base] = {}
        self.units: dict[int, Unit] = {}
        self.next_id = 0

    def step(self, tick: tw.Tick[Move | Ready | Ping, None]) -> None:
        if self.rounds.step(tick):
            self.lay_out()
        for player, command in tick.commands:
            if isinstance(command, Move):
                self.order(player, command)
        for unit in self.units.values():
            self.walk(unit, SPEED * tick.dt if self.rounds.fighting else 0.0)
        if self.rounds.fighting:
            self.fight(tick)
            self.grow()
            if len(self.bases) < 2:
                self.rounds.finish(next(iter(self.bases), None))
        if fault.is_due(tick.number) and self.units:
            unit = max(self.units.values(), key=lambda unit: unit.hp)
            unit.hp -= random.uniform(1, 5)  # a stray arrow

    def lay_out(self) -> None:
        self.bases, self.units = {}, {}
        for beacon in self.beacons:
            beacon.owner = None
        for seat, (x, y) in zip(self.rounds.seats.values(), BASE_SITES, strict=False):
            base = self.bases[seat.player] = Base(seat.player, seat.colour, x, y, BASE_HP)
            for _ in range(FIRST_ARMY):
                self.train(base)

    def train(self, base: Base) -> None:
        x = base.x + (WIDTH / 2 - base.x) / 4 + self.rng.uniform(-45, 45)
        y = base.y + (HEIGHT / 2 - base.y) / 4 + self.rng.uniform(-45, 45)
        unit = self.units[self.next_id] = Unit(base.owner, base.colour, x, y, UNIT_HP, goal=(x, y))
        if self.rounds.fighting:
            unit.x, unit.y = base.x, base.y
        self.next_id += 1

    def order(self, player: int, move: Move) -> None:
        # A command is only a wish: its units may have died since, or belong to someone else.
        squad = [self.units[key] for key in self.army(player) if key in move.units]
        columns = isqrt(len(squad)) + 1
        for index, unit in enumerate(squad):
            row, column = divmod(index, columns)
            x = move.x + (column - (columns - 1) / 2) * SPACING
            y = move.y + (row - (len(squad) - 1) // columns / 2) * SPACING
            unit.goal = clamp(x, 10, WIDTH - 10), clamp(y, 10, HEIGHT - 10)

    def walk(self, unit: Unit, stride: float) -> None:
        dx, dy = unit.goal[0] - unit.x, unit.goal[1] - unit.y
        way = sqrt(dx * dx + dy * dy)
        share = min(stride / way, 1.0) if way > 0.5 else 0.0
        unit.x += dx * share
        unit.y += dy * share

    def fight(self, tick: tw.Tick[Move | Ready | Ping, None]) -> None:
        things: list[Thing] = [*self.units.values(), *self.bases.values()]
        for unit in self.units.values():
            unit.reload -= 1
            if unit.reload > 0:
                continue
            enemies = [thing for thing in things if thing.owner != unit.owner and thing.hp > 0]
            target = min(enemies, key=lambda enemy: distance(unit, enemy), default=None)
            if target is None or distance(unit, target) > RANGE:
                unit.reload = 4  # looking round on every tick would cost more than the rest of the game
                continue
            unit.reload = RELOAD_TICKS
            target.hp -= self.rng.randint(6, 10)
            tick.emit(Shot(unit.colour, (unit.x, unit.y), (target.x, target.y), fatal=target.hp <= 0))
            if target.hp <= 0 and unit.owner in self.rounds.seats:
                self.rounds.seats[unit.owner].score += 1
        self.bases = {key: base for key, base in self.bases.items() if base.hp > 0 and key in tick.players}
        self.units = {
            key: unit for key, unit in self.units.items() if unit.hp > 0 and unit.owner in self.bases
        }

    def grow(self) -> None:
        for beacon in self.beacons:
            near = {unit.owner for unit in self.units.values() if distance(unit, beacon) < BEACON_RANGE}
            if len(near) == 1:
                beacon.owner = near.pop()
        for player, base in self.bases.items():
            base.training += 1 + sum(beacon.owner == player for beacon in self.beacons)
            if base.training >= TRAINING_TICKS and len(self.army(player)) < FULL_ARMY:
                base.training = 0
                self.train(base)

    def army(self, player: int) -> tuple[int, ...]:
        return tuple(key for key, unit in self.units.items() if unit.owner == player)
