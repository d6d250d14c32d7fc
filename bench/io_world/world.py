"""A pond in the manner of the .io games. Fish eat plankton, while drifters and bubbles move about them."""

import math
import random
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

import tickwire as tw

TILE = 250
# A player sees this many tiles to each side of its own.
REACH = 2
BITE = 30

# The CPU time of the game's own methods, which is no part of the server's.
game_seconds = Counter()


@dataclass(frozen=True)
class Size:
    """`scale` multiplies the pond's area and all that is in it but the fish, so that views stay the same."""

    players: int = 50
    scale: int = 1
    by_area: bool = False


def coordinate():
    return tw.field(default=0.0, precision=0.1)


@dataclass
class Fish:
    x: float = coordinate()
    y: float = coordinate()
    weight: int = 10
    name: str = ""


@dataclass
class Plankton:
    x: float = coordinate()
    y: float = coordinate()
    colour: int = 0


@dataclass
class Rock:
    x: float = coordinate()
    y: float = coordinate()
    size: int = 100


@dataclass
class Drifter:
    x: float = coordinate()
    y: float = coordinate()
    heading: float = tw.field(default=0.0, precision=0.01, blend="angle")
    health: int = 100


@dataclass
class Bubble:
    x: float = coordinate()
    y: float = coordinate()
    blower: int = 0


CLASSES = Fish, Plankton, Rock, Drifter, Bubble
COUNTS = {Plankton: 4300, Rock: 100, Drifter: 350, Bubble: 200}
STRIDES = {Fish: 6, Drifter: 3, Bubble: 10}


@contextmanager
def timed(name):
    started = time.process_time()
    yield
    game_seconds[name] += time.process_time() - started


def tile_of(entity):
    return int(entity.x) // TILE, int(entity.y) // TILE


@tw.game(options=Size, replicated=CLASSES)
class Pond:
    """Fish n is player n's. The pond steers it, so the moves do not depend on the network."""

    def __init__(self, setup):
        self.size, self.chance = setup.options, random.Random(setup.seed)
        self.side = round(22 * math.sqrt(self.size.scale)) * TILE
        self.things, self.courses, self.tiles, self.made = {}, {}, defaultdict(dict), 0
        for player in range(self.size.players):
            self.make(Fish).name = f"player{player}"
        for kind, count in COUNTS.items():
            for _ in range(count * self.size.scale):
                self.make(kind)

    def make(self, kind):
        thing = kind(self.chance.uniform(0, self.side - 1), self.chance.uniform(0, self.side - 1))
        if kind is Plankton:
            thing.colour = self.chance.randrange(256)
        elif kind is Bubble:
            thing.blower = self.chance.randrange(50)
        self.things[self.made] = self.tiles[tile_of(thing)][self.made] = thing
        if kind in STRIDES:
            self.steer(self.made, thing)
        self.made += 1
        return thing

    def renew(self, key):
        thing = self.things.pop(key)
        del self.tiles[tile_of(thing)][key]
        self.courses.pop(key, None)
        self.make(type(thing))

    def steer(self, key, thing):
        heading, stride = self.chance.uniform(0, math.tau), STRIDES[type(thing)]
        self.courses[key] = [
            stride * math.cos(heading),
            stride * math.sin(heading),
            self.chance.randint(10, 60),
        ]
        if isinstance(thing, Drifter):
            thing.heading, thing.health = heading, self.chance.randint(1, 100)

    def move(self, key, course):
        thing = self.things[key]
        del self.tiles[tile_of(thing)][key]
        thing.x = max(0.0, min(self.side - 1.0, thing.x + course[0]))
        thing.y = max(0.0, min(self.side - 1.0, thing.y + course[1]))
        self.tiles[tile_of(thing)][key] = thing
        course[2] -= 1
        if not course[2]:
            self.renew(key) if isinstance(thing, Bubble) else self.steer(key, thing)

    def step(self, tick):
        with timed("step"):
            for key, course in list(self.courses.items()):
                self.move(key, course)
            for fish in map(self.things.get, range(self.size.players)):
                for key, thing in list(self.tiles[tile_of(fish)].items()):
                    if (
                        isinstance(thing, Plankton)
                        and max(abs(thing.x - fish.x), abs(thing.y - fish.y)) < BITE
                    ):
                        fish.weight += 1
                        self.renew(key)

    def entities(self):
        return self.things

    def visible(self, player):
        started, fish, seen = time.process_time(), self.things[player], []
        if self.size.by_area:
            side = (2 * REACH + 1) * TILE
            return tw.Area(fish.x - side / 2, fish.y - side / 2, side, side)
        column, row = tile_of(fish)
        for across in range(column - REACH, column + REACH + 1):
            for down in range(row - REACH, row + REACH + 1):
                seen += self.tiles.get((across, down), ())
        game_seconds["visible"] += time.process_time() - started
        return seen
