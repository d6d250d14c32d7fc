"""The walls, and what they stop."""

from math import inf, sqrt

from tickwire.demos.rounds import HEIGHT, WIDTH

Point = tuple[float, float]

RADIUS = 15
# Left, top, right, bottom.
WALLS = (
    (190, 120, 220, 260),
    (740, 340, 770, 480),
    (170, 420, 320, 450),
    (640, 150, 790, 180),
    (445, 265, 515, 335),
    (400, 100, 490, 130),
    (470, 470, 560, 500),
)
SPAWNS = ((70, 70), (890, 530), (890, 70), (70, 530), (330, 300), (630, 300), (560, 60), (400, 540))


def is_free(x: float, y: float) -> bool:
    """Whether a ship fits there."""
    return (RADIUS <= x <= WIDTH - RADIUS and RADIUS <= y <= HEIGHT - RADIUS) and not any(
        left - RADIUS < x < right + RADIUS and top - RADIUS < y < bottom + RADIUS
        for left, top, right, bottom in WALLS
    )


def clear_distance(origin: Point, direction: Point) -> float:
    """How far a ray goes before it meets a wall, in lengths of `direction`."""
    nearest = float(WIDTH + HEIGHT)
    for wall in WALLS:
        enters, leaves = 0.0, inf
        for start, pace, low, high in zip(origin, direction, wall[:2], wall[2:], strict=True):
            if pace:
                near, far = sorted(((low - start) / pace, (high - start) / pace))
                enters, leaves = max(enters, near), min(leaves, far)
            elif not low <= start <= high:
                leaves = -inf
        if enters <= leaves:
            nearest = min(nearest, enters)
    return nearest


def in_sight(origin: Point, target: Point) -> bool:
    return clear_distance(origin, (target[0] - origin[0], target[1] - origin[1])) >= 1


def hit_distance(origin: Point, direction: Point, ship: Point) -> float:
    """How far a ray of unit `direction` goes before it meets a ship. Infinite for a miss."""
    dx, dy = ship[0] - origin[0], ship[1] - origin[1]
    along, aside = dx * direction[0] + dy * direction[1], dx * direction[1] - dy * direction[0]
    return (
        max(along - sqrt(RADIUS * RADIUS - aside * aside), 0.0) if along > 0 and abs(aside) < RADIUS else inf
    )
