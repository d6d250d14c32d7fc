"""A game that shows each player who else is in its room, and fails when asked to."""

import sys
from dataclasses import dataclass, field

import tickwire as tw


@dataclass(frozen=True)
class Rules:
    level: int = 1
    handicaps: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Do:
    what: str


@dataclass(frozen=True)
class Lean:
    back: bool = False


@dataclass(frozen=True)
class Guest:
    name: str
    commands: int
    leans: bool


@tw.game(commands=(Do,), input=Lean, options=Rules, replicated=(Guest,))
class Parlour:
    def __init__(self, setup):
        self.pace = 1 / setup.options.level
        self.guests = {}
        self.commands = {}

    def step(self, tick):
        for player, do in tick.commands:
            self.commands[player] = self.commands.get(player, 0) + 1
            if do.what.startswith("raise"):
                raise ValueError(do.what)
            if do.what == "exit":
                sys.exit(3)
            if do.what == "end":
                tick.end("over")
        self.guests = {
            player: Guest(known.name, self.commands.get(player, 0), tick.inputs[player].back)
            for player, known in tick.players.items()
        }

    def entities(self):
        return self.guests


def admit(name, ticket):
    if ticket != "paid":
        raise tw.Error("Buy the game first.")
    return name.upper()
