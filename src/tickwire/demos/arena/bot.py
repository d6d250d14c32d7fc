"""Roams, and shoots roughly at the nearest ship in sight. It knows only what a client is sent."""

from collections.abc import Mapping
from math import atan2, dist

import tickwire as tw
from tickwire.demos.arena import level
from tickwire.demos.arena.rules import ROUND_ID, Controls, Entity, Ship, seat_id, ship_id
from tickwire.demos.rounds import Ready, Round, Seat

DECISIONS_PER_TICK = 1 / 7
AIM_ERROR_RADIANS = 0.1
HEADINGS = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]


def bot(entities: Mapping[int, Entity], player: int, rng: tw.Random) -> list[object]:
    current, seat, me = (entities.get(key) for key in (ROUND_ID, seat_id(player), ship_id(player)))
    if not (isinstance(current, Round) and isinstance(seat, Seat) and isinstance(me, Ship)):
        return []
    if current.waiting and not seat.ready:
        return [Ready(), Controls()]
    if current.waiting or rng.random() > DECISIONS_PER_TICK:
        return []
    rivals = [e for e in entities.values() if isinstance(e, Ship) and e.player != player and e.hp]
    rival = min(rivals, key=lambda rival: dist(me.place, rival.place), default=None)
    headings = [(dx, dy) for dx, dy in HEADINGS if level.is_free(me.x + 40 * dx, me.y + 40 * dy)] or HEADINGS
    if rival:
        dx, dy = rng.choice(headings)
        aim = atan2(rival.y - me.y, rival.x - me.x) + rng.uniform(-AIM_ERROR_RADIANS, AIM_ERROR_RADIANS)
    else:
        wanted = me.aim + rng.uniform(-0.8, 0.8)
        dx, dy = max(headings, key=lambda heading: tw.math.cos(atan2(heading[1], heading[0]) - wanted))
        aim = atan2(dy, dx)
    return [Controls(left=dx < 0, right=dx > 0, up=dy < 0, down=dy > 0, fire=rival is not None, aim=aim)]
