"""Ships shoot each other among walls. Only the server runs `step`; clients get the entities they can see."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from math import sqrt, tau

import tickwire as tw
from tickwire.demos import rounds
from tickwire.demos.arena import level
from tickwire.demos.arena.level import WALLS, Platform, Wall
from tickwire.demos.rounds import HEIGHT, WIDTH, Options, Ping, Ready, Round, Rounds, Seat

SPEED, BOLT_SPEED = 210.0, 720.0  # pixels a second
RADAR_REACH = 130  # pixels to each side
FULL_HP, WINNING_SCORE = 3, 5
RELOAD_SECONDS, RESPAWN_TICKS = 0.4, 45
# Jitter brings shots closer together than they were fired, so one may come this much early.
RELOAD_GRACE_SECONDS = 0.15


@dataclass(frozen=True)
class Controls:
    left: bool = False
    right: bool = False
    up: bool = False
    down: bool = False
    aim: float = 0.0


@dataclass(frozen=True)
class Fire:
    aim: float


@dataclass(frozen=True)
class Ship:
    player: int
    colour: int
    x: float = tw.field(precision=0.125, jump=80)  # a respawn is a jump, not a glide
    y: float = tw.field(precision=0.125, jump=80)
    aim: float = tw.field(default=0.0, precision=0.01, blend="angle")
    hp: int = FULL_HP
    offset: float | None = tw.field(default=None, precision=0.125)  # from the platform, while riding it

    @property
    def place(self) -> level.Point:
        return self.x, self.y


@dataclass(frozen=True)
class Bolt:
    player: int
    colour: int
    x: float = tw.field(precision=0.125)
    y: float = tw.field(precision=0.125)
    aim: float = tw.field(precision=0.01, blend="none")
    # Pixels to the wall ahead. One's own bolt is drawn ahead of the server's, so there it can fall below zero.
    range_left: float = tw.field(precision=0.125)

    @classmethod
    def leaving(cls, ship: Ship, fire: Fire, walls: Iterable[Wall]) -> "Bolt":
        bolt = cls(ship.player, ship.colour, ship.x, ship.y, fire.aim % tau, 0.0)
        return replace(bolt, range_left=level.clear_distance(walls, bolt.place, bolt.direction))

    @property
    def place(self) -> level.Point:
        return self.x, self.y

    @property
    def direction(self) -> level.Point:
        return tw.math.cos(self.aim), tw.math.sin(self.aim)

    def moved(self, distance: float) -> "Bolt":
        dx, dy = self.direction
        return replace(
            self, x=self.x + dx * distance, y=self.y + dy * distance, range_left=self.range_left - distance
        )


@dataclass
class Scoreboard:
    """One entity holds it all, and only what changes in it is sent."""

    current: Round
    seats: dict[int, Seat]


@dataclass(frozen=True)
class Impact:
    colour: int
    place: level.Point
    hit: bool
    fatal: bool


Entity = Scoreboard | Wall | Platform | Ship | Bolt
Tick = tw.Tick[Ready | Ping | Fire, Controls]
# Ships have the ids after these, and bolts those below zero.
SCOREBOARD_ID, PLATFORM_ID = 0, 1
WALLS_BY_ID = dict(enumerate(WALLS, 2))


def ship_id(player: int) -> int:
    return 2 + len(WALLS) + player


def shown_bolt(world: Mapping[int, Entity], player: int, fire: Fire) -> Callable[[float], Bolt] | None:
    """What a client draws from the click until the server's bolt takes over."""
    ship = world.get(ship_id(player))
    if not isinstance(ship, Ship):
        return None
    bolt = Bolt.leaving(ship, fire, level.walls_of(world))
    return lambda seconds: bolt.moved(BOLT_SPEED * seconds)


@tw.game(
    commands=(Ready, Ping, Fire),
    input=Controls,
    options=Options,
    replicated=(Scoreboard, Wall, Platform, Ship, Bolt),
    types=(rounds,),
)
class Arena:
    def __init__(self, setup: tw.Setup) -> None:
        self.rng = tw.Random(setup.seed)
        self.rounds = Rounds(setup, fight_seconds=120)
        self.platform = Platform.after(0)
        self.ships: dict[int, Ship] = {}
        self.bolts: dict[int, Bolt] = {}
        self.bolts_fired = 0
        self.loaded_at: dict[int, float] = {}  # seconds
        self.respawn_tick: dict[int, int] = {}

    def step(self, tick: Tick) -> None:
        if self.rounds.step(tick):
            self.ships.clear()
        for player in tick.left:
            for table in self.ships, self.loaded_at, self.respawn_tick:
                table.pop(player, None)
        self.platform = Platform.after(tick.number * tick.dt)
        scenery = self.scenery()
        for player, controls in tick.inputs.items():
            if player not in self.ships or (
                self.ships[player].hp == 0 and tick.number >= self.respawn_tick[player]
            ):
                self.spawn(self.rounds.seats[player])
            self.ships[player] = self.predict(self.ships[player], controls, tick.dt, scenery)
        self.bolts = {key: moved for key, bolt in self.bolts.items() if (moved := self.fly(bolt, tick))}
        for player, command in tick.commands:
            if isinstance(command, Fire) and player in self.ships:
                self.fire(self.ships[player], command, tick)

    @staticmethod
    def predict(ship: Ship, controls: Controls, dt: float, world: Mapping[int, Entity]) -> Ship:
        """The server moves every ship with this, and each client its own, without waiting."""
        walls, platform = level.walls_of(world), world[PLATFORM_ID]
        assert isinstance(platform, Platform)
        if ship.hp == 0:
            return replace(ship, offset=None)
        dx, dy = controls.right - controls.left, controls.down - controls.up
        stride = SPEED * dt * (sqrt(0.5) if dx and dy else 1.0)
        x = (ship.x if ship.offset is None else platform.x + ship.offset) + dx * stride
        x = x if level.is_free(walls, x, ship.y) else ship.x
        y = ship.y + dy * stride if level.is_free(walls, x, ship.y + dy * stride) else ship.y
        offset = x - platform.x if platform.carries(x, y) else None
        return replace(ship, x=x, y=y, aim=controls.aim % tau, offset=offset)

    def spawn(self, seat: Seat) -> None:
        def watchers(site: level.Point) -> int:
            return sum(level.in_sight(WALLS, site, ship.place) for ship in self.ships.values())

        x, y = min(self.rng.sample(level.SPAWNS, len(level.SPAWNS)), key=watchers)
        self.ships[seat.player] = Ship(seat.player, seat.colour, float(x), float(y))

    def fire(self, ship: Ship, command: Fire, tick: Tick) -> None:
        now, loaded_at = tick.number * tick.dt, self.loaded_at.get(ship.player, 0.0)
        if ship.hp and self.rounds.fighting and now >= loaded_at - RELOAD_GRACE_SECONDS:
            self.loaded_at[ship.player] = max(now, loaded_at) + RELOAD_SECONDS
            self.bolts_fired += 1
            self.bolts[-self.bolts_fired] = Bolt.leaving(ship, command, WALLS)
            tick.spawned(command, -self.bolts_fired)

    def fly(self, bolt: Bolt, tick: Tick) -> Bolt | None:
        """The bolt one tick later, or None if it is spent."""
        if not (
            self.rounds.fighting
            and bolt.player in self.ships
            and 0 <= bolt.x <= WIDTH
            and 0 <= bolt.y <= HEIGHT
        ):
            return None
        direction, distance, victim = bolt.direction, bolt.range_left, None
        # Targets are where the shooter sees them, so nobody has to aim ahead of the lag.
        for seen in tick.seen_by(bolt.player).values():
            if isinstance(seen, Ship) and seen.player != bolt.player and seen.hp:
                reach = level.hit_distance(bolt.place, direction, seen.place)
                if reach < distance:
                    distance, victim = reach, self.ships.get(seen.player)
        if distance > BOLT_SPEED * tick.dt:
            return bolt.moved(BOLT_SPEED * tick.dt)
        fatal = victim is not None and self.wound(victim, self.rounds.seats[bolt.player], tick.number)
        tick.emit(Impact(bolt.colour, bolt.moved(distance).place, victim is not None, fatal))
        return None

    def wound(self, victim: Ship, shooter: Seat, now: int) -> bool:
        self.ships[victim.player] = replace(victim, hp=max(victim.hp - 1, 0))
        if victim.hp != 1:
            return False
        self.respawn_tick[victim.player] = now + RESPAWN_TICKS
        shooter.score += 1
        if shooter.score == WINNING_SCORE:
            self.rounds.finish(shooter.player)
        return True

    def scenery(self) -> dict[int, Entity]:
        return {PLATFORM_ID: self.platform, **WALLS_BY_ID}

    def movers(self) -> dict[int, Ship | Bolt]:
        return {**{ship_id(player): ship for player, ship in self.ships.items()}, **self.bolts}

    def entities(self) -> dict[int, Entity]:
        return {
            SCOREBOARD_ID: Scoreboard(self.rounds.current, self.rounds.seats),
            **self.scenery(),
            **self.movers(),
        }

    def visible(self, player: int) -> tw.Area:
        """What is on the radar or in sight. Nothing else is sent, so even an altered client cannot show it."""
        always, viewer = [SCOREBOARD_ID, *self.scenery()], self.ships.get(player)
        if viewer is None:
            return tw.Area(0, 0, 0, 0, also=always)
        in_sight = [
            key
            for key, mover in self.movers().items()
            if mover.player == player or level.in_sight(WALLS, viewer.place, mover.place)
        ]
        side = 2 * RADAR_REACH
        return tw.Area(viewer.x - RADAR_REACH, viewer.y - RADAR_REACH, side, side, also=always + in_sight)

    def avatar(self, player: int) -> int | None:
        return ship_id(player) if player in self.ships else None
