"""The person at this computer, who clicks as the rig says. `play` is the bot for `tickwire check`."""

import json
import os

import bots
from interface import Window

MENU, CLICKS, HABIT = json.loads(os.environ["PLAYER_CLICKS"])
HABIT_TICKS = 20


class Person:
    def __init__(self):
        self.window = Window()
        self.seen_ticks = 0

    def use_menu(self):
        for button in MENU:
            self.window.click(button, None)

    def look(self, game, player):
        self.window.draw(game, player)
        for tick in range(self.seen_ticks + 1, game.ticks + 1):
            if str(tick) in CLICKS:
                self.window.click(CLICKS[str(tick)], game)
            if HABIT and tick % HABIT_TICKS == 0:
                self.window.click(HABIT, game)
        self.seen_ticks = max(self.seen_ticks, game.ticks)


person = None


def play(game, player, rng):
    """Plays for everyone, and sits at the screen of player 1."""
    global person
    if person is None:
        person = Person()
        person.use_menu()
    if player == 1:
        person.seen_ticks = min(person.seen_ticks, game.ticks)
        person.look(game, player)
    return bots.think(game, player, rng)
