# coins.py
from dataclasses import dataclass

import pygame

import tickwire as tw
from tickwire.pygame import image, run, sound

FIELD = pygame.Rect(0, 0, 640, 480)


class Thing(pygame.sprite.Sprite):
    def __init__(self, path, place):
        super().__init__()
        self.image = image(path)
        self.rect: pygame.Rect = self.image.get_rect(center=place)


class Hero(Thing):
    score = player = 0

    def update(self, coins):
        self.rect.move_ip(4 * tw.current().inputs[self.player].dx, 0)
        self.rect.clamp_ip(FIELD)
        if pygame.sprite.spritecollide(self, coins, True):
            self.score += 1
            sound("art/ding.wav").play()


@dataclass(frozen=True)
class Keys:
    dx: int = 0


@tw.game(input=Keys)
class Game:
    def __init__(self, setup):
        self.heroes = {}
        self.coins: pygame.sprite.Group = pygame.sprite.Group()
        self.next_coin = 0
        self.rng = tw.Random(setup.seed)

    def step(self, tick):
        for player in tick.left:
            del self.heroes[player]
        for player in tick.joined:
            self.heroes[player] = Hero("art/hero.png", FIELD.center)
            self.heroes[player].player = player
        for player, hero in self.heroes.items():
            hero.update(self.coins)
            if hero.score >= 10:
                tick.end(f"{tick.players[player].name} wins")
        now = tick.number * tick.dt * 1000
        if now >= self.next_coin and len(self.coins) < 10:
            self.coins.add(Thing("art/coin.png", (self.rng.randrange(640), 240)))
            self.next_coin = now + 500


def controls(session):
    held = pygame.key.get_pressed()
    return Keys(held[pygame.K_RIGHT] - held[pygame.K_LEFT])


def draw(screen, session):
    game = session.game
    screen.fill("darkslategray")
    game.coins.draw(screen)
    for hero in game.heroes.values():
        screen.blit(hero.image, hero.rect)


if __name__ == "__main__":
    run(Game, draw, controls=controls, size=FIELD.size, tick_rate=60, max_players=4, sync=tw.Rollback())
