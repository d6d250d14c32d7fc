"""The map, and finding a way across it."""

import heapq

from rules import CAMPS, HEIGHT, WIDTH

AROUND = {}


def neighbours(cell):
    if cell not in AROUND:
        x, y = cell
        sides = [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)]
        AROUND[cell] = tuple((a, b) for a, b in sides if 0 <= a < WIDTH and 0 <= b < HEIGHT)
    return AROUND[cell]


def distance(a, b):
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


class Terrain:
    def __init__(self, rng):
        self.mines = {(x + dx, y - 2): 400 for x, y in CAMPS for dx in (-2, 3)}
        self.forest = set()
        for _ in range(30):
            self.forest.add((rng.randrange(WIDTH), rng.randrange(HEIGHT)))

    def cost(self, cell):
        return 4 if cell in self.forest else 1

    def nearest_mine(self, cell):
        open_mines = [mine for mine, gold in self.mines.items() if gold > 0]
        return min(open_mines, key=lambda mine: distance(cell, mine), default=cell)

    def find_path(self, start, goal):
        """A*. If the search gives up, the path leads as near as it got."""
        patience = 60
        queue, came_from, spent = [(0, start)], {}, {start: 0}
        cell = start
        while queue and cell != goal and patience:
            patience -= 1
            _, cell = heapq.heappop(queue)
            for side in neighbours(cell):
                total = spent[cell] + self.cost(side)
                if total < spent.get(side, 999):
                    spent[side], came_from[side] = total, cell
                    heapq.heappush(queue, (total + distance(side, goal), side))
        path = []
        while cell != start:
            path.append(cell)
            cell = came_from[cell]
        return path[::-1]
