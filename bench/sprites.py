"""A top-down pygame game for `bench.state` and `bench.rollback`. Most of its sprites are tiles that never change.

A tile has an image, two rectangles and a kind, and is in one or two groups. A monster also has two vectors and some
numbers. pickle is taught to write an image as its key, as tickwire does.
"""

import copyreg
import io
import pickle
from dataclasses import dataclass

import pygame

import tickwire as tw

KINDS = ("grass", "wall", "tree", "monster")
IMAGES = {kind: tw.asset(("bench", kind), pygame.Surface((16, 16))) for kind in KINDS}
_KIND_OF = {image: kind for kind, image in IMAGES.items()}


@dataclass(frozen=True)
class Size:
    sprites: int = 5000
    moving: int = 100


@dataclass(frozen=True)
class Push:
    force: int = 0


class Tile(pygame.sprite.Sprite):
    def __init__(self, kind, place, *groups):
        super().__init__(*groups)
        self.kind = kind
        self.image = IMAGES[kind]
        self.rect = self.image.get_rect(topleft=place)
        self.hitbox = self.rect.inflate(0, -4)


class Monster(Tile):
    def __init__(self, place, rng, *groups):
        super().__init__("monster", place, *groups)
        self.place = pygame.Vector2(place)
        self.velocity = pygame.Vector2(rng.uniform(-50, 50), rng.uniform(-50, 50))
        self.health, self.frame = 100, 0.0

    def update(self, dt, force):
        self.place += self.velocity * dt
        self.place.x += force
        self.rect.center = self.hitbox.center = round(self.place.x), round(self.place.y)
        self.frame += dt


@tw.game(input=Push, options=Size)
class Level:
    def __init__(self, setup):
        self.rng = rng = tw.Random(setup.seed)
        self.visible, self.obstacles, self.monsters = (pygame.sprite.Group() for _ in range(3))
        for number in range(setup.options.sprites - setup.options.moving):
            kind, place = rng.choice(KINDS[:3]), (number % 70 * 16, number // 70 * 16)
            Tile(kind, place, self.visible, *[self.obstacles] * (kind != "grass"))
        for _ in range(setup.options.moving):
            self.spawn()

    def spawn(self):
        Monster((self.rng.randrange(1000), self.rng.randrange(1000)), self.rng, self.visible, self.monsters)

    def step(self, tick):
        """One monster dies and one is born on each tick, so the shape of the state changes too."""
        self.monsters.update(tick.dt, sum(push.force for push in tick.inputs.values()))
        self.rng.choice(self.monsters.sprites()).kill()
        self.spawn()


def image_of(kind):
    return IMAGES[kind]


def pickled_copy(game):
    file = io.BytesIO()
    pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = copyreg.dispatch_table | {
        pygame.Surface: lambda image: (image_of, (_KIND_OF[image],))
    }
    pickler.dump(game)
    return pickle.loads(file.getbuffer())
