"""Games and interfaces that reach into each other. Each `draw` is given the game between two ticks."""

import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

import tickwire as tw
from tests.desync.gallery.base import GalleryGame

# What one machine has and the others don't.
screen = SimpleNamespace(viewer=0, language="en", build=1)
WORDS = {"en": "sword", "fr": "\u00e9p\u00e9e"}


class Drawn(GalleryGame):
    def __init__(self, setup):
        super().__init__(setup)
        self.kills = defaultdict(int)

    @cached_property
    def headcount(self):
        return len(self.units)

    def act(self, tick):
        self.units[0].hp -= self.rng.random()


def draw_sorted(game):
    game.units.sort(key=lambda unit: -unit.id)


def draw_sparks(game):
    return game.rng.random()


def draw_selection(game):
    game.units[3].selected = True


def draw_kills(game):
    return game.kills[1]


def draw_army_size(game):
    if not hasattr(game, "army_size"):
        game.army_size = len(game.units)
    return game.army_size


def draw_fixed(game):
    return sorted(game.units, key=lambda unit: -unit.id), game.kills.get(1, 0), game.headcount


class Viewer(GalleryGame):
    def act(self, tick):
        if tick.number == 3 and screen.viewer != 1:
            self.units[7].hp -= 10  # blamed


class Translated(GalleryGame):
    def act(self, tick):
        self.value = WORDS[screen.language] if tick.number == 3 else self.value  # blamed


class OtherBuild(GalleryGame):
    def act(self, tick):
        self.units[7].hp -= 5 * screen.build * (tick.number == 3)  # blamed


class ScreenFixed(GalleryGame):
    def act(self, tick):
        self.units[7].hp -= 10 * (tick.number == 3)
        self.value = "sword"


@dataclass
class March:
    route: list[int]


@tw.game(commands=(March,))
class KeptCommand(GalleryGame):
    """It cannot go wrong: the sender too runs a decoded copy."""

    def step(self, tick):
        for _, march in tick.commands:
            self.value = march.route


@tw.game(commands=(March,))
class Marching(GalleryGame):
    """Only a route that no made-up command has will reach the fault."""

    def step(self, tick):
        if any(march.route == [40_404] for _, march in tick.commands):
            self.value = tick.number * (time.time() > 0)  # blamed
