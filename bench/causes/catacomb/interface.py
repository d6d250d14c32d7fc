"""Draws the dungeon on a surface, and handles the keys and the options screen."""

import random

import local
import pygame
from level import TILE, WALL


class Window:
    def __init__(self):
        self.screen = pygame.Surface((640, 320))
        self.zoom = 1
        self.overlay = None
        self.captions = []

    def click(self, button, game):
        if button == "mute":
            local.prefs.volume = 0
        elif button == "gore":
            local.prefs.gore = not local.prefs.gore
        elif button == "particles":
            local.prefs.particles += 2
        elif button == "fps":
            local.prefs.fps = 144
        elif button == "zoom":
            self.zoom = 2
            local.camera.size = 320, 160
        elif button == "shift":
            pygame.key.set_mods(pygame.key.get_mods() ^ pygame.KMOD_LSHIFT)
        elif button == "space":
            local.held_keys ^= {pygame.K_SPACE}
        elif button in ("map", "bag"):
            self.overlay = button

    def draw(self, game, player):
        hero = game.heroes[player]
        local.camera.center = hero.rect.center
        local.camera.clamp_ip(self.screen.get_rect())
        for sprite in [*game.loot, *game.monsters, *game.heroes.values(), *game.bolts]:
            self.draw_sprite(sprite)
        for bolt in game.bolts:
            for _ in range(local.prefs.particles):
                self.screen.set_at((bolt.rect.x + random.randint(-4, 4), bolt.rect.y), "yellow")
        if self.overlay == "map":
            self.draw_map(game.level, hero)
        elif self.overlay == "bag":
            self.captions = sorted(hero.stats.bag)
        self.overlay = None

    def draw_sprite(self, sprite):
        if getattr(sprite, "image", None) is None:
            sprite.image = pygame.Surface((sprite.rect.width * self.zoom, sprite.rect.height * self.zoom))
        place = sprite.rect.move(-local.camera.x, -local.camera.y)
        self.screen.blit(sprite.image, place)

    def draw_map(self, level, hero):
        inner = level.tiles[1:-1, 1:-1].copy()
        inner[hero.rect.centery // TILE - 1, hero.rect.centerx // TILE - 1] = 9
        for y, x in zip(*(inner >= WALL).nonzero(), strict=True):
            self.screen.set_at((x, y), "white")
