"""The map and the bestiary, from the data folder."""

import json
from functools import cache

import numpy as np
from local import FOLDER

TILE = 32
FLOOR, WALL, SPIKES = 0, 1, 2
LETTERS = {"r": "rat", "k": "skeleton", "s": "slime"}
BESTIARY = json.loads((FOLDER / "data" / "monsters.json").read_text())


@cache
def xp_for(rank):
    return sum(4 * n for n in range(1, rank + 1))


class Level:
    def __init__(self):
        rows = (FOLDER / "data" / "level.txt").read_text().split()
        self.tiles = np.array([[{"#": WALL, "^": SPIKES}.get(c, FLOOR) for c in row] for row in rows], "int8")
        self.scent = np.zeros(self.tiles.shape, "int32")
        self.marks = [(c, x * TILE + 16, y * TILE + 16) for y, r in enumerate(rows) for x, c in enumerate(r)]
        self.marks = [mark for mark in self.marks if mark[0] not in "#.^"]

    def at(self, point):
        return int(self.tiles[point[1] // TILE, point[0] // TILE])

    def slide(self, rect, dx, dy):
        for shift in ((dx, 0), (0, dy)):
            if self.at(rect.move(shift).center) != WALL:
                rect.move_ip(shift)

    def sniff(self, heroes):
        """Heroes leave a scent that fades."""
        self.scent = np.maximum(self.scent - 1, 0)
        for hero in heroes:
            self.scent[hero.rect.centery // TILE, hero.rect.centerx // TILE] = 30
