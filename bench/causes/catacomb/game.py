"""Catacomb: friends with crossbows hold out against a dungeon's monsters."""

import logging
from dataclasses import dataclass

import pygame
from actors import Hero, Loot, Monster
from level import BESTIARY, LETTERS, Level

import tickwire as tw

log = logging.getLogger("catacomb")


@dataclass(frozen=True)
class Controls:
    dx: int = 0
    dy: int = 0
    aim: int = 0
    fire: bool = False


@tw.game(input=Controls)
class Game:
    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.ticks = 0
        self.level = Level()
        self.monsters, self.bolts, self.loot = (pygame.sprite.Group() for _ in range(3))
        starts = [(x, y) for letter, x, y in self.level.marks if letter == "@"]
        self.heroes = {player: Hero(*starts[player % 3]) for player in setup.players}
        self.lairs = [(LETTERS[c], x, y) for c, x, y in self.level.marks if c in LETTERS]
        for kind, x, y in self.lairs:
            Monster(kind, x, y, self.monsters)
        self.timers = []
        self.after(25, self.reinforce)

    def after(self, ticks, callback):
        self.timers.append((self.ticks + ticks, callback))

    def awake(self):
        for monster in self.monsters:
            if monster.stunned:
                monster.stunned -= 1
            else:
                yield monster

    def step(self, tick):
        self.ticks += 1
        for player, hero in self.heroes.items():
            hero.control(self, tick.inputs.get(player, Controls()))
            for item in pygame.sprite.spritecollide(hero, self.loot, dokill=True):
                hero.stats.bag.append(item.name)
        self.level.sniff(self.heroes.values())
        for monster in self.awake():
            monster.think(self)
        self.bolts.update(self)
        due = [callback for when, callback in self.timers if when <= self.ticks]
        self.timers = [timer for timer in self.timers if timer[0] > self.ticks]
        for callback in due:
            callback()

    def reinforce(self):
        kind, x, y = self.rng.choice(self.lairs)
        Monster(kind, x, y, self.monsters)
        log.debug("a %s comes out at %d, %d", kind, x, y)
        self.after(25, self.reinforce)

    def drop_loot(self, kind, place):
        name = self.rng.choice(BESTIARY[kind]["loot"])
        Loot(name, *place, self.loot)
