from dataclasses import dataclass

import tickwire as tw

FIRST_BAD_TICK = 3


@dataclass
class Unit:
    id: int = 0
    hp: float = 100


@tw.game()
class GalleryGame:
    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.units = [Unit(number) for number in range(12)]
        self.value = 0

    def step(self, tick):
        if tick.number >= FIRST_BAD_TICK:
            self.act(tick)

    def act(self, tick):
        pass
