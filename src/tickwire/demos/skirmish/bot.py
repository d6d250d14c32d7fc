"""Takes beacons while its army is small, and attacks a base once it is big."""

import tickwire as tw
from tickwire.demos.rounds import Ready
from tickwire.demos.skirmish.rules import Base, Beacon, Move, Skirmish, distance

ORDERS_PER_TICK = 1 / 20
ARMY_FOR_AN_ATTACK = 12


def bot(game: Skirmish, player: int, rng: tw.Random) -> list[object]:
    if game.rounds.current.waiting:
        return [Ready()] if player in game.rounds.seats and not game.rounds.seats[player].ready else []
    army = game.army(player)
    if not army or rng.random() > ORDERS_PER_TICK:
        return []
    targets: list[Base | Beacon] = [beacon for beacon in game.beacons if beacon.owner != player]
    if len(army) >= ARMY_FOR_AN_ATTACK or not targets:
        targets = [base for base in game.bases.values() if base.owner != player]
    veteran = game.units[army[0]]
    target = min(targets, key=lambda target: distance(veteran, target), default=veteran)
    return [Move(army, target.x + rng.uniform(-25, 25), target.y + rng.uniform(-25, 25))]
