"""A game whose timers are partials that it holds twice. The stored replay is of it, so it must stay as it is."""

from functools import partial

import tickwire as tw


def explode(game, power):
    game.blasts += power


@tw.game()
class Fuses:
    def __init__(self, setup):
        self.blasts, self.fuse, self.timers = 0, None, []

    def step(self, tick):
        if self.fuse is None:
            self.fuse = partial(explode, self, power=tick.number)
            self.timers += partial(explode, self, power=tick.number), self.fuse
        elif tick.number % 20 == 0:
            self.fuse()
            self.timers.remove(self.fuse)
            self.fuse = None
