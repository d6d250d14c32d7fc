"""The usual traps of a pygame game."""

from dataclasses import dataclass

import pygame

import tickwire as tw
from tests.desync.gallery.base import GalleryGame

IMAGES = {}


def image_of(size):
    if size not in IMAGES:
        IMAGES[size] = pygame.Surface((size, size))
    return IMAGES[size]


@tw.local("image")
class Shot(pygame.sprite.Sprite):
    everyone = pygame.sprite.Group()


class GroupOnClass(GalleryGame):
    def act(self, tick):
        Shot(Shot.everyone)  # blamed


class Alien(pygame.sprite.Sprite):
    containers = ()

    def __init__(self):
        super().__init__(*self.containers)  # blamed


class Containers(GalleryGame):
    def __init__(self, setup):
        super().__init__(setup)
        self.aliens = pygame.sprite.Group()
        Alien.containers = (self.aliens,)

    def act(self, tick):
        Alien()


class GetTicks(GalleryGame):
    def act(self, tick):
        self.value = pygame.time.get_ticks() < 0  # blamed


class Keyboard(GalleryGame):
    def act(self, tick):
        self.value += pygame.key.get_pressed()[pygame.K_LEFT]  # blamed


class Rotate(GalleryGame):
    def act(self, tick):
        self.value = round(pygame.Vector2(10, 0).rotate(30).x)  # blamed


@dataclass(frozen=True)
class Keys:
    left: bool = False


@tw.game(input=Keys)
class SpritesFixed(GalleryGame):
    def __init__(self, setup):
        super().__init__(setup)
        self.shots = pygame.sprite.Group()
        self.heading = pygame.Vector2(1, 0)

    def act(self, tick):
        Shot(self.shots).image = image_of(tick.number % 3)
        self.value += tick.inputs[0].left
        angle = tick.number * tick.dt
        self.heading.update(tw.math.cos(angle), tw.math.sin(angle))
