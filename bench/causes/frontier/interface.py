"""Draws the match as rows of text, and handles the player's clicks."""

import logging

import audio
import rules
import settings


class Window:
    def __init__(self):
        self.selection = []
        self.panel = []

    def click(self, button, game):
        if button == "mute":
            settings.sound = not settings.sound
        elif button == "detail":
            settings.detail = (settings.detail + 1) % 3
        elif button == "hints":
            settings.hints = not settings.hints
        elif button == "language":
            settings.language = "de"
        elif button == "verbose":
            logging.basicConfig(level=logging.INFO, filename="frontier.log")
        elif button == "select":
            self.selection = [unit.id for unit in game.army(settings.me)[3:12]]
        elif button == "shop":
            size = len(game.army(settings.me))
            self.panel = [f"{kind}: {rules.price(kind, size + 4)}" for kind in rules.KINDS]
        elif button == "scores":
            camp = game.camps[settings.me]
            self.panel = [f"{kind}s lost: {camp.losses.get(kind, 0)}" for kind in rules.KINDS]

    def draw(self, game, player):
        settings.me = player
        picture = dict.fromkeys(game.terrain.forest, "^") if settings.detail else {}
        for unit in sorted(game.units, key=lambda unit: unit.cell[1]):
            unit.selected = unit.id in self.selection
            if unit.selected:
                self.draw_route(picture, unit)
            picture[unit.cell] = unit.kind[0].upper() if unit.owner == player else unit.kind[0]
        rows = ["".join(picture.get((x, y), " ") for x in range(rules.WIDTH)) for y in range(rules.HEIGHT)]
        audio.waiting.clear()
        return [*rows, f"Gold: {game.camps[player].gold}", *self.panel, *game.news[-2:]]

    def draw_route(self, picture, unit):
        route = [unit.cell, *unit.path]
        for cell in route:
            picture.setdefault(cell, ".")
