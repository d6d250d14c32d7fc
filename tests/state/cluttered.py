"""A pygame game as it is before a port: its state holds much that cannot be captured."""

import collections
import os

import pygame

import tickwire as tw


class Enemy(pygame.sprite.Sprite):
    def __init__(self, *groups):
        super().__init__(*groups)
        self.image = pygame.Surface((1, 1))
        self.frames = {"walk": [self.image, self.image]}
        self.rect = self.image.get_rect()
        self.on_death = lambda: None


class Pickup:
    def __init__(self):
        self.chime = pygame.mixer.Sound(buffer=bytes(64))


class Hud:
    def __init__(self):
        self.font = pygame.font.Font(None, 12)
        self.scores = collections.defaultdict(lambda: 0)


@tw.game()
class Cluttered:
    def __init__(self, setup):
        self.turns = 0
        self.furnish(3)

    def furnish(self, enemies):
        pygame.font.init()
        pygame.mixer.init()
        self.clock = pygame.time.Clock()
        self.enemies = pygame.sprite.Group(Enemy() for _ in range(enemies))
        self.pickups = {Pickup(), Pickup()}
        self.hud = Hud()
        with open(os.devnull, "w", encoding="utf-8") as self.log:
            pass

    def step(self, tick):
        self.turns += 1


@tw.game()
class ClutteredLater(Cluttered):
    def __init__(self, setup):
        self.turns = 0

    def step(self, tick):
        if tick.number == 5:
            self.furnish(3)


@tw.game()
class ClutteredBitByBit:
    def __init__(self, setup):
        pygame.font.init()
        self.hud, self.passing = Hud(), []

    def step(self, tick):
        pygame.mixer.init()
        self.passing = {3: [Enemy()], 9: [Pickup()]}.get(tick.number, [])
