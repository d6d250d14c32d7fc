"""The three games, and how each is hosted and joined."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tickwire as tw
from tickwire.demos.arena import bot as arena_bot
from tickwire.demos.arena.level import SPAWNS
from tickwire.demos.arena.rules import Arena
from tickwire.demos.duel import bot as duel_bot
from tickwire.demos.duel.rules import Duel
from tickwire.demos.skirmish import bot as skirmish_bot
from tickwire.demos.skirmish.rules import BASE_SITES, Skirmish


@dataclass(frozen=True)
class Demo:
    name: str
    game: type[Any]
    bot: Callable[[Any, int, tw.Random], list[object]]
    sync: tw.Lockstep | tw.Rollback | None  # None: snapshots
    tick_rate: int
    usual_players: int
    max_players: int

    @property
    def mode(self) -> str:
        return type(self.sync).__name__.lower() if self.sync else "snapshots"

    def host(self, **settings: Any) -> tw.Session[Any]:
        assert self.sync is not None
        return tw.host(self.game, sync=self.sync, tick_rate=self.tick_rate, **settings)

    def serve(self, **settings: Any) -> tw.Server[Any]:
        return tw.serve(self.game, tick_rate=self.tick_rate, **settings)

    def join(self, address: Any, **settings: Any) -> tw.Session[Any] | tw.Client:
        if self.sync:
            return tw.join(self.game, address, **settings)
        return tw.connect(self.game, address, **settings)


SKIRMISH = Demo("skirmish", Skirmish, skirmish_bot.bot, tw.Lockstep(), 30, 4, len(BASE_SITES))
DUEL = Demo("duel", Duel, duel_bot.bot, tw.Rollback(window=12, delay=2), 60, 2, 2)
ARENA = Demo("arena", Arena, arena_bot.bot, None, 30, 4, len(SPAWNS))
DEMOS = {demo.name: demo for demo in (SKIRMISH, DUEL, ARENA)}
