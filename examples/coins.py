# coins.py
import sys
from dataclasses import dataclass

import pygame

import tickwire as tw

FIELD = pygame.Rect(0, 0, 640, 480)
SPEED = 240  # pixels a second


def disc(color, radius):
    image = pygame.Surface((2 * radius, 2 * radius), pygame.SRCALPHA)
    pygame.draw.circle(image, color, (radius, radius), radius)
    return image


COIN = tw.asset("coin", disc("gold", 8))
COLORS = ["tomato", "skyblue", "palegreen", "violet"]
HEROES = [tw.asset(color, disc(color, 16)) for color in COLORS]


class Coin(pygame.sprite.Sprite):
    def __init__(self, x, y):
        super().__init__()
        self.image = COIN
        self.rect = self.image.get_rect(center=(x, y))


class Hero(pygame.sprite.Sprite):
    def __init__(self, player):
        super().__init__()
        self.image = HEROES[player % 4]
        self.rect: pygame.Rect = self.image.get_rect(center=(200 + 80 * (player % 4), FIELD.centery))
        self.before = self.rect.topleft
        self.score = 0

    def update(self, controls, dt):
        dx, dy = controls.right - controls.left, controls.down - controls.up
        self.before = self.rect.topleft
        self.rect.move_ip(round(dx * SPEED * dt), round(dy * SPEED * dt))
        self.rect.clamp_ip(FIELD)


@dataclass(frozen=True)
class Controls:
    left: bool = False
    right: bool = False
    up: bool = False
    down: bool = False


@tw.game(input=Controls)
class Game:
    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.heroes = {}
        self.coins: pygame.sprite.Group = pygame.sprite.Group()
        self.next_coin = 0

    def step(self, tick):
        for player in tick.left:
            del self.heroes[player]
        for player in tick.joined:
            self.heroes[player] = Hero(player)
        for player, hero in self.heroes.items():
            hero.update(tick.inputs[player], tick.dt)
            hero.score += len(pygame.sprite.spritecollide(hero, self.coins, True))
            if hero.score >= 10:
                tick.end(f"The {COLORS[player % 4]} player wins")
        seconds = tick.number * tick.dt
        if seconds >= self.next_coin and len(self.coins) < 10:
            self.coins.add(Coin(self.rng.randrange(FIELD.w), self.rng.randrange(FIELD.h)))
            self.next_coin = seconds + 0.5


def draw(screen, font, game, alpha):
    game.coins.draw(screen)
    for row, (player, hero) in enumerate(game.heroes.items()):
        screen.blit(hero.image, pygame.Vector2(hero.before).lerp(hero.rect.topleft, alpha))
        screen.blit(font.render(f"Score: {hero.score}", True, COLORS[player % 4]), (10, 10 + 24 * row))


def read_controls():
    keys = pygame.key.get_pressed()
    return Controls(keys[pygame.K_LEFT], keys[pygame.K_RIGHT], keys[pygame.K_UP], keys[pygame.K_DOWN])


def main(session):
    pygame.init()
    screen, font, clock = pygame.display.set_mode(FIELD.size), pygame.font.Font(None, 28), pygame.time.Clock()
    while session.active and not any(event.type == pygame.QUIT for event in pygame.event.get()):
        session.set_input(read_controls())
        for event in session.update():
            match event:
                case tw.Desync(report=report):
                    print(report)
                case tw.Ended(message=message, result=result):
                    print(result or message)
        screen.fill("darkslategray")
        if session.game is not None:
            draw(screen, font, session.game, session.alpha)
        pygame.display.flip()
        clock.tick(60)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        session = tw.join(Game, sys.argv[1])
    else:
        session = tw.host(Game, max_players=4, sync=tw.Rollback())
        print("Invite:", session.invite)
    with session:
        main(session)
