"""A computer player, who wanders and shoots at the nearest monster."""

from game import Controls

import tickwire as tw


def think(game, player, rng):
    x, y = game.heroes[player].rect.center
    places = [monster.rect.center for monster in game.monsters]
    a, b = min(places, key=lambda place: tw.math.dist(place, (x, y)), default=(x, y))
    aim = round(tw.math.degrees(tw.math.atan2(b - y, a - x)))
    return [Controls(rng.randint(-1, 1), rng.randint(-1, 1), aim, fire=bool(places))]
