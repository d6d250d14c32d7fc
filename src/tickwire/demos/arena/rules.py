"""Ships shoot each other among walls. Only the server runs `step`; clients get the entities they can see."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import sqrt, tau

import tickwire as tw
from tickwire.demos import rounds
from tickwire.demos.arena import level
from tickwire.demos.rounds import Options, Ping, Ready, Round, Rounds, Seat

SPEED = 210.0  # pixels a second
FULL_HP, WINNING_SCORE = 3, 5
RELOAD_TICKS, RESPAWN_TICKS = 12, 45


@dataclass(frozen=True)
class Controls:
    left: bool = False
    right: bool = False
    up: bool = False
    down: bool = False
    fire: bool = False
    aim: float = 0.0


@dataclass(frozen=True)
class Ship:
    player: int
    colour: int
    x: float = tw.field(precision=0.125, jump=80)  # a respawn is a jump, not a glide
    y: float = tw.field(precision=0.125, jump=80)
    aim: float = tw.field(default=0.0, precision=0.01, blend="angle")
    hp: int = FULL_HP

    @property
    def place(self) -> level.Point:
        return self.x, self.y


@dataclass(frozen=True)
class Beam:
    colour: int
    source: level.Point
    target: level.Point
    hit: bool
    fatal: bool


Entity = Round | Seat | Ship
ROUND_ID = 0


def seat_id(player: int) -> int:
    return 2 * player + 1


def ship_id(player: int) -> int:
    return 2 * player + 2


@tw.game(
    commands=(Ready, Ping), input=Controls, options=Options, replicated=(Round, Seat, Ship), types=(rounds,)
)
class Arena:
    def __init__(self, setup: tw.Setup) -> None:
        self.rng = tw.Random(setup.seed)
        self.rounds = Rounds(setup, fight_seconds=120)
        self.ships: dict[int, Ship] = {}
        self.busy_until: dict[int, int] = {}  # the tick on which a player may fire, or respawn

    def step(self, tick: tw.Tick[Ready | Ping, Controls]) -> None:
        if self.rounds.step(tick):
            self.ships.clear()
        for player in tick.left:
            self.ships.pop(player, None)
            self.busy_until.pop(player, None)
        for player, controls in tick.inputs.items():
            free = tick.number >= self.busy_until.get(player, 0)
            if player not in self.ships or (self.ships[player].hp == 0 and free):
                self.spawn(self.rounds.seats[player])
            ship = self.ships[player] = self.predict(self.ships[player], controls, tick.dt)
            if controls.fire and free and ship.hp and self.rounds.fighting:
                self.fire(ship, tick)

    @staticmethod
    def predict(ship: Ship, controls: Controls, dt: float) -> Ship:
        """The server moves every ship with this, and each client its own, without waiting."""
        if ship.hp == 0:
            return ship
        dx, dy = controls.right - controls.left, controls.down - controls.up
        stride = SPEED * dt * (sqrt(0.5) if dx and dy else 1.0)
        x = ship.x + dx * stride if level.is_free(ship.x + dx * stride, ship.y) else ship.x
        y = ship.y + dy * stride if level.is_free(x, ship.y + dy * stride) else ship.y
        return replace(ship, x=x, y=y, aim=controls.aim % tau)

    def spawn(self, seat: Seat) -> None:
        def watchers(site: level.Point) -> int:
            return sum(level.in_sight(site, ship.place) for ship in self.ships.values())

        x, y = min(self.rng.sample(level.SPAWNS, len(level.SPAWNS)), key=watchers)
        self.ships[seat.player] = Ship(seat.player, seat.colour, float(x), float(y))

    def fire(self, ship: Ship, tick: tw.Tick[Ready | Ping, Controls]) -> None:
        self.busy_until[ship.player] = tick.number + RELOAD_TICKS
        direction = tw.math.cos(ship.aim), tw.math.sin(ship.aim)
        length, victim = level.clear_distance(ship.place, direction), None
        # Targets are where the shooter saw them, so nobody has to aim ahead of the lag.
        for seen in tick.seen_by(ship.player).values():
            if isinstance(seen, Ship) and seen.player != ship.player and seen.hp:
                reach = level.hit_distance(ship.place, direction, seen.place)
                if reach < length:
                    length, victim = reach, self.ships.get(seen.player)
        fatal = victim is not None and self.wound(victim, self.rounds.seats[ship.player], tick.number)
        end = ship.x + direction[0] * length, ship.y + direction[1] * length
        tick.emit(Beam(ship.colour, ship.place, end, victim is not None, fatal))

    def wound(self, victim: Ship, shooter: Seat, now: int) -> bool:
        self.ships[victim.player] = replace(victim, hp=max(victim.hp - 1, 0))
        if victim.hp != 1:
            return False
        self.busy_until[victim.player] = now + RESPAWN_TICKS
        shooter.score += 1
        if shooter.score == WINNING_SCORE:
            self.rounds.finish(shooter.player)
        return True

    def entities(self) -> dict[int, Entity]:
        return {
            ROUND_ID: self.rounds.current,
            **{seat_id(player): seat for player, seat in self.rounds.seats.items()},
            **{ship_id(player): ship for player, ship in self.ships.items()},
        }

    def visible(self, player: int) -> Iterator[int]:
        """A ship behind a wall is never sent, so only its shots give it away, even to an altered client."""
        yield ROUND_ID
        yield from map(seat_id, self.rounds.seats)
        if viewer := self.ships.get(player):
            for other, ship in self.ships.items():
                if level.in_sight(viewer.place, ship.place):
                    yield ship_id(other)

    def avatar(self, player: int) -> int | None:
        return ship_id(player) if player in self.ships else None
