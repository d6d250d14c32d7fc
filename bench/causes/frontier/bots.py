"""A computer player."""

import rules
from game import March, Train


def think(game, player, rng):
    orders = []
    if game.ticks % 15 == 3:
        orders.append(Train(rng.choice(list(rules.KINDS))))
    if game.ticks % 25 == 5:
        fighters = [unit.id for unit in game.army(player) if unit.kind != "worker"]
        orders.append(March(fighters[:4], rng.randint(9, 12), rng.randint(5, 8)))
    return orders
