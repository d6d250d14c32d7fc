"""Workers dig for gold, and the others fight."""

import audio
import rules
from terrain import distance

import tickwire as tw


@tw.local("selected")
class Unit:
    selected = False

    def __init__(self, number, owner, kind, cell):
        self.id = number
        self.owner = owner
        self.kind = kind
        self.cell = cell
        self.hp = rules.KINDS[kind]["hp"]
        self.path = []
        self.rest = number % 4
        self.cargo = 0
        self.hits = 0

    @property
    def rank(self):
        return min(self.hits // 3, 3)

    @property
    def reach(self):
        return rules.KINDS[self.kind]["reach"]

    def update(self, game):
        if self.rest:
            self.rest -= 1
        elif self.kind == "worker":
            self.work(game)
        else:
            self.fight(game)

    def walk(self, game, goal):
        if not self.path:
            self.path = game.terrain.find_path(self.cell, goal)[:6]
        if self.path:
            self.cell = self.path.pop(0)
        self.rest = rules.KINDS[self.kind]["pace"] + game.terrain.cost(self.cell) // 2

    def work(self, game):
        camp = game.camps[self.owner]
        if self.cargo and self.cell == camp.cell:
            camp.deliver(self.cargo)
            self.cargo = 0
        elif not self.cargo and game.terrain.mines.get(self.cell, 0) > 0:
            self.cargo = 10
            game.terrain.mines[self.cell] -= self.cargo
        else:
            self.walk(game, camp.cell if self.cargo else game.terrain.nearest_mine(self.cell))

    def enemies(self, game):
        for other in game.units:
            if other.owner != self.owner and other.hp > 0:
                yield other

    def fight(self, game):
        target = min(self.enemies(game), key=lambda other: distance(self.cell, other.cell), default=self)
        if target is self:
            return
        if distance(self.cell, target.cell) > self.reach:
            self.walk(game, target.cell)
            return
        blow = rules.damage(self, target) + game.rng.randint(0, 2)
        target.hurt(blow)
        self.hits += 1
        self.rest = 6

    def hurt(self, amount):
        self.hp -= amount
        audio.play("clang")
