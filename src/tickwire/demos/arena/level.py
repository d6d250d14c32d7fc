"""The walls and what they stop, and the platform that glides between them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf, sqrt

import tickwire as tw
from tickwire.demos.rounds import HEIGHT, WIDTH

Point = tuple[float, float]

RADIUS = 15
PLATFORM_WIDTH, PLATFORM_HEIGHT = 120, 56


@dataclass(frozen=True)
class Wall:
    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True)
class Platform:
    x: float = tw.field(precision=0.125)
    y: float = 222.0

    @classmethod
    def after(cls, seconds: float) -> "Platform":
        return cls(440 + 130 * tw.math.sin(seconds / 2))

    def carries(self, x: float, y: float) -> bool:
        return abs(x - self.x) <= PLATFORM_WIDTH / 2 and abs(y - self.y) <= PLATFORM_HEIGHT / 2


WALLS = (
    Wall(190, 120, 220, 260),
    Wall(740, 340, 770, 480),
    Wall(170, 420, 320, 450),
    Wall(640, 150, 790, 180),
    Wall(445, 265, 515, 335),
    Wall(400, 100, 490, 130),
    Wall(470, 470, 560, 500),
)
SPAWNS = ((70, 70), (890, 530), (890, 70), (70, 530), (330, 300), (630, 300), (560, 60), (400, 540))


def walls_of(world: Mapping[int, object]) -> list[Wall]:
    return [entity for entity in world.values() if isinstance(entity, Wall)]


def is_free(walls: Iterable[Wall], x: float, y: float) -> bool:
    """Whether a ship fits there."""
    return (RADIUS <= x <= WIDTH - RADIUS and RADIUS <= y <= HEIGHT - RADIUS) and not any(
        wall.left - RADIUS < x < wall.right + RADIUS and wall.top - RADIUS < y < wall.bottom + RADIUS
        for wall in walls
    )


def clear_distance(walls: Iterable[Wall], origin: Point, direction: Point) -> float:
    """How far a ray goes before it meets a wall, in lengths of `direction`."""
    nearest = float(WIDTH + HEIGHT)
    for wall in walls:
        enters, leaves = 0.0, inf
        lows, highs = (wall.left, wall.top), (wall.right, wall.bottom)
        for start, pace, low, high in zip(origin, direction, lows, highs, strict=True):
            if pace:
                near, far = sorted(((low - start) / pace, (high - start) / pace))
                enters, leaves = max(enters, near), min(leaves, far)
            elif not low <= start <= high:
                leaves = -inf
        if enters <= leaves:
            nearest = min(nearest, enters)
    return nearest


def in_sight(walls: Iterable[Wall], origin: Point, target: Point) -> bool:
    return clear_distance(walls, origin, (target[0] - origin[0], target[1] - origin[1])) >= 1


def hit_distance(origin: Point, direction: Point, ship: Point) -> float:
    """How far a ray of unit `direction` goes before it meets a ship. Infinite for a miss."""
    dx, dy = ship[0] - origin[0], ship[1] - origin[1]
    along, aside = dx * direction[0] + dy * direction[1], dx * direction[1] - dy * direction[0]
    return (
        max(along - sqrt(RADIUS * RADIUS - aside * aside), 0.0) if along > 0 and abs(aside) < RADIUS else inf
    )
