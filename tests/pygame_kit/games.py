"""One small game in the forms that the kit runs."""

from dataclasses import dataclass, replace

import pygame

import tickwire as tw

COLOURS = "tomato", "gold", "cyan"


@dataclass(frozen=True)
class Keys:
    right: bool = False


@dataclass(frozen=True)
class Finish:
    result: str = ""


@dataclass(frozen=True)
class Runner:
    x: float


@tw.game(commands=(Finish,), input=Keys)
class Race:
    def __init__(self, setup):
        self.runners = {}

    def step(self, tick):
        for player, keys in tick.inputs.items():
            runner = self.runners.get(player, Runner(20.0))
            self.runners[player] = replace(runner, x=runner.x + 3 * keys.right)
        for _, finish in tick.commands:
            tick.end(finish.result)


@tw.game(commands=(Finish,), input=Keys, replicated=(Runner,))
class ServedRace(Race):
    def entities(self):
        return self.runners


def runners(session):
    return session.entities if hasattr(session, "entities") else session.game.runners


def draw(screen, session):
    screen.fill("darkgreen")
    for player, runner in runners(session).items():
        pygame.draw.rect(screen, COLOURS[player % 3], (runner.x, 100 + 20 * player, 10, 10))


MODES = {
    "lockstep": {"game": Race},
    "rollback": {"game": Race, "sync": tw.Rollback()},
    "snapshots": {"game": ServedRace},
}
