"""A shooter written as pygame's tutorials write them, for `bench.checking`. Run it to record a 20 s match."""

import sys
from dataclasses import dataclass

import pygame

import tickwire as tw

FIELD = pygame.Rect(0, 0, 1280, 720)
TICK_RATE, SECONDS = 60, 20
ALIENS = 150
IMAGES = {size: tw.asset(size, pygame.Surface((size, size))) for size in (3, 4, 20, 32)}


@dataclass(frozen=True)
class Keys:
    steer: int = 0
    fire: bool = False


class Body(pygame.sprite.Sprite):
    def __init__(self, size, place, velocity, *groups):
        super().__init__(*groups)
        self.image = IMAGES[size]
        self.rect = self.image.get_rect(center=place)
        self.place, self.velocity = pygame.Vector2(place), pygame.Vector2(velocity)

    def move(self, dt):
        self.place += self.velocity * dt
        self.rect.center = round(self.place.x), round(self.place.y)


class Ship(Body):
    def __init__(self, player, game):
        super().__init__(32, (400 + 400 * player, 680), (0, 0), game.everything)
        self.player, self.reload_ticks = player, 0

    def update(self, game, tick):
        keys = tick.inputs.get(self.player, Keys())
        self.velocity.x = 300 * keys.steer
        self.move(tick.dt)
        self.place.x %= FIELD.width
        self.reload_ticks -= 1
        if keys.fire and self.reload_ticks <= 0:
            self.reload_ticks = 8
            for spread in range(-2, 3):
                Shot(4, self.rect.midtop, (60 * spread, -420), game.everything, game.shots)


class Shot(Body):
    def update(self, game, tick):
        self.move(tick.dt)
        if not FIELD.colliderect(self.rect):
            self.kill()


class Alien(Body):
    def __init__(self, game):
        rng = game.rng
        place, velocity = (
            (rng.randrange(1280), rng.randrange(300)),
            (rng.uniform(-90, 90), rng.uniform(5, 20)),
        )
        super().__init__(20, place, velocity, game.everything, game.aliens)
        self.health = 3

    def update(self, game, tick):
        self.velocity.x += 2 * tw.math.sin(tick.number / 20 + self.place.y)
        self.move(tick.dt)
        self.place.x %= FIELD.width
        self.health -= len(pygame.sprite.spritecollide(self, game.shots, True))
        if self.health <= 0 or self.rect.top > FIELD.bottom:
            game.score += 1
            for _ in range(10):
                Spark(game, self.rect.center)
            self.kill()


class Spark(Body):
    def __init__(self, game, place):
        super().__init__(3, place, (game.rng.uniform(-99, 99), game.rng.uniform(-99, 99)), game.everything)
        self.ticks_left = game.rng.randint(30, 70)

    def update(self, game, tick):
        self.velocity *= 0.97
        self.move(tick.dt)
        self.ticks_left -= 1
        if not self.ticks_left:
            self.kill()


@tw.game(input=Keys)
class Shooter:
    def __init__(self, setup):
        self.rng, self.score = tw.Random(setup.seed), 0
        self.everything, self.aliens, self.shots = (pygame.sprite.Group() for _ in range(3))
        for player in range(2):
            Ship(player, self)

    def step(self, tick):
        while len(self.aliens) < ALIENS:
            Alien(self)
        self.everything.update(self, tick)


def record(path):
    network = tw.testing.Network()
    with tw.host(Shooter, seed=1, tick_rate=TICK_RATE, record=path, network=network) as session:
        while session.tick < TICK_RATE * SECONDS:
            session.set_input(Keys(steer=session.tick // 90 % 3 - 1, fire=True))
            network.advance(1 / TICK_RATE)
            session.update()


if __name__ == "__main__":
    record(sys.argv[1])
