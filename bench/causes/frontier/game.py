"""Frontier: dig gold, train an army, and be the last one standing."""

import logging
from collections import defaultdict
from dataclasses import dataclass

import audio
import rules
from terrain import Terrain
from units import Unit

import tickwire as tw

log = logging.getLogger("frontier")


@dataclass(frozen=True)
class March:
    units: list[int]
    x: int
    y: int


@dataclass(frozen=True)
class Train:
    kind: str


class Camp:
    def __init__(self, cell):
        self.cell = cell
        self.gold = 150
        self.queue = []
        self.losses = defaultdict(int)
        self.upgrades = {"carts", "bows", "shields", "drums"}

    def deliver(self, gold):
        self.gold += gold
        audio.play("coins")


@tw.game(commands=(March, Train))
class Game:
    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.ticks = 0
        self.terrain = Terrain(self.rng)
        self.camps = {player: Camp(rules.CAMPS[player % 3]) for player in setup.players}
        self.units = []
        self.next_id = 0
        self.news = []
        for player in self.camps:
            for kind in rules.ARMY:
                self.spawn(player, kind)

    def army(self, player):
        return [unit for unit in self.units if unit.owner == player]

    def spawn(self, player, kind):
        x, y = self.camps[player].cell
        cell = (x + self.rng.randint(-2, 2), y + self.rng.randint(-2, 2))
        self.next_id += 1
        self.units.append(Unit(self.next_id, player, kind, cell))

    def step(self, tick):
        self.ticks += 1
        for player, command in tick.commands:
            self.obey(player, command)
        for unit in self.units:
            unit.update(self)
        self.bury()
        if self.ticks % 20 == 0:
            self.payday()

    def obey(self, player, command):
        camp = self.camps[player]
        if isinstance(command, March):
            goal = (command.x % rules.WIDTH, command.y % rules.HEIGHT)
            for unit in [unit for unit in self.army(player) if unit.id in command.units]:
                unit.path = self.terrain.find_path(unit.cell, goal)
        elif command.kind in rules.KINDS:
            cost = rules.price(command.kind, len(self.army(player)))
            if camp.gold >= cost:
                camp.gold -= cost
                camp.queue.append(command.kind)

    def bury(self):
        for unit in [unit for unit in self.units if unit.hp <= 0]:
            log.info("player %d lost a %s", unit.owner, unit.kind)
            self.camps[unit.owner].losses[unit.kind] += 1
            self.units.remove(unit)

    def payday(self):
        for player, camp in self.camps.items():
            camp.gold += 15 + len(camp.upgrades)
            if camp.queue and len(self.units) < rules.MAX_UNITS:
                kind = camp.queue.pop(0)
                self.spawn(player, kind)
                self.news = [*self.news[-4:], f"Player {player} trained a {kind}"]
