"""Roams, and shoots roughly at the nearest ship in sight. It knows only what a client is sent."""

from collections.abc import Mapping
from math import atan2, dist

import tickwire as tw
from tickwire.demos.arena import level
from tickwire.demos.arena.rules import SCOREBOARD_ID, Controls, Entity, Fire, Scoreboard, Ship, ship_id
from tickwire.demos.rounds import Ready

DECISIONS_PER_TICK = 1 / 7
AIM_ERROR_RADIANS = 0.1
HEADINGS = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]


def bot(entities: Mapping[int, Entity], player: int, rng: tw.Random) -> list[object]:
    board, me = entities.get(SCOREBOARD_ID), entities.get(ship_id(player))
    if not (isinstance(board, Scoreboard) and player in board.seats and isinstance(me, Ship)):
        return []
    if board.current.waiting and not board.seats[player].ready:
        return [Ready(), Controls()]
    if board.current.waiting or rng.random() > DECISIONS_PER_TICK:
        return []
    walls = level.walls_of(entities)
    ships = [e for e in entities.values() if isinstance(e, Ship) and e.player != player and e.hp]
    rivals = [ship for ship in ships if level.in_sight(walls, me.place, ship.place)]
    rival = min(rivals, key=lambda rival: dist(me.place, rival.place), default=None)
    headings = [
        (dx, dy) for dx, dy in HEADINGS if level.is_free(walls, me.x + 40 * dx, me.y + 40 * dy)
    ] or HEADINGS
    if rival:
        dx, dy = rng.choice(headings)
        aim = atan2(rival.y - me.y, rival.x - me.x) + rng.uniform(-AIM_ERROR_RADIANS, AIM_ERROR_RADIANS)
    else:
        wanted = me.aim + rng.uniform(-0.8, 0.8)
        dx, dy = max(headings, key=lambda heading: tw.math.cos(atan2(heading[1], heading[0]) - wanted))
        aim = atan2(dy, dx)
    controls = Controls(left=dx < 0, right=dx > 0, up=dy < 0, down=dy > 0, aim=aim)
    return [controls, Fire(aim)] if rival else [controls]
