"""Everything that moves."""

from dataclasses import dataclass, field
from functools import partial

import local
import pygame
from level import BESTIARY, SPIKES, WALL, xp_for

import tickwire as tw


@dataclass
class Stats:
    hp: int = 60
    xp: int = 0
    rank: int = 1
    bag: list = field(default_factory=lambda: ["torch", "bread", "rope"])


def sign(number):
    return (number > 0) - (number < 0)


@tw.local("image")
class Actor(pygame.sprite.Sprite):
    def __init__(self, x, y, size, *groups):
        super().__init__(*groups)
        self.rect = pygame.Rect(x - size // 2, y - size // 2, size, size)


class Hero(Actor):
    def __init__(self, x, y, *groups):
        super().__init__(x, y, 20, *groups)
        self.stats = Stats()
        self.reload = 0

    @property
    def speed(self):
        return 4 if self.stats.hp > 20 else 3

    def control(self, game, controls):
        game.level.slide(self.rect, sign(controls.dx) * self.speed, sign(controls.dy) * self.speed)
        if game.level.at(self.rect.center) == SPIKES:
            self.stats.hp -= 1
        self.reload = max(self.reload - 1, 0)
        if controls.fire and not self.reload:
            self.reload = 7
            Bolt(self, controls.aim % 360, game.bolts)
            local.play_sound("twang")

    def reward(self, xp):
        self.stats.xp += xp
        if self.stats.xp >= xp_for(self.stats.rank):
            self.stats.rank += 1


class Bolt(Actor):
    def __init__(self, hero, aim, *groups):
        super().__init__(*hero.rect.center, 10, *groups)
        angle = tw.math.radians(aim)
        self.x, self.y = hero.rect.center
        self.vx = 11 * tw.math.cos(angle)
        self.vy = 11 * tw.math.sin(angle)
        self.power = 3 + hero.stats.rank
        self.on_kill = hero.reward

    def update(self, game):
        self.x += self.vx
        self.y += self.vy
        self.rect.center = round(self.x), round(self.y)
        victim = pygame.sprite.spritecollideany(self, game.monsters)
        if victim:
            victim.wound(game, self)
        if victim or game.level.at(self.rect.center) == WALL:
            self.kill()


class Monster(Actor):
    def __init__(self, kind, x, y, *groups):
        super().__init__(x, y, 24, *groups)
        self.kind = kind
        self.hp = BESTIARY[kind]["hp"]
        self.stunned = 0

    def think(self, game):
        prey = min(game.heroes.values(), key=lambda hero: tw.math.dist(hero.rect.center, self.rect.center))
        speed = BESTIARY[self.kind]["speed"]
        dx, dy = prey.rect.centerx - self.rect.centerx, prey.rect.centery - self.rect.centery
        game.level.slide(self.rect, sign(dx) * speed, sign(dy) * speed)
        if self.rect.colliderect(prey.rect):
            prey.stats.hp -= BESTIARY[self.kind]["bite"]
            self.stunned = 12

    def wound(self, game, bolt):
        self.hp -= bolt.power
        self.stunned = 4
        local.play_sound("thud")
        if self.hp <= 0:
            self.kill()
            bolt.on_kill(3)
            game.after(3, partial(game.drop_loot, self.kind, self.rect.center))


class Loot(Actor):
    def __init__(self, name, x, y, *groups):
        super().__init__(x, y, 16, *groups)
        self.name = name
