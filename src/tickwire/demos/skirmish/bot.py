"""Keeps a small army at home, takes beacons with a middling one, and attacks a base with a big one."""

import tickwire as tw
from tickwire.demos.rounds import HEIGHT, WIDTH, Ready
from tickwire.demos.skirmish.rules import Base, Beacon, Move, Skirmish, distance

ORDERS_PER_TICK = 1 / 20
ARMY_FOR_A_RAID, ARMY_FOR_AN_ATTACK = 7, 16


def bot(game: Skirmish, player: int, rng: tw.Random) -> list[object]:
    if game.rounds.current.waiting:
        return [Ready()] if player in game.rounds.seats and not game.rounds.seats[player].ready else []
    army = game.army(player)
    if not army or rng.random() > ORDERS_PER_TICK:
        return []
    targets: list[Base | Beacon] = [beacon for beacon in game.beacons if beacon.owner != player]
    if len(army) >= ARMY_FOR_AN_ATTACK or not targets:
        targets = [base for base in game.bases.values() if base.owner != player]
    elif len(army) < ARMY_FOR_A_RAID:
        targets = [game.bases[player]]
    veteran = game.units[army[0]]
    target = min(targets, key=lambda target: distance(veteran, target), default=veteran)
    x, y = target.x + (WIDTH / 2 - target.x) / 8, target.y + (HEIGHT / 2 - target.y) / 8
    return [Move(army, x + rng.uniform(-20, 20), y + rng.uniform(-20, 20))]
