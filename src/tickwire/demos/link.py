"""One player's end of a match, which looks the same to a window or a bot in all three modes."""

from collections.abc import Iterable
from typing import Any

import tickwire as tw
from tickwire.demos.arena.rules import SCOREBOARD_ID, Fire, shown_bolt
from tickwire.demos.catalog import Demo
from tickwire.demos.meter import Meter
from tickwire.demos.rounds import Ping, Ready, Round, Seat
from tickwire.demos.skirmish.rules import Move

COMMANDS = (Fire, Move, Ping, Ready)
# After a hiccup a bot makes up this many missed turns. More would all be decided on the same picture.
MAX_BOT_TURNS = 4


class Link:
    """`server` is given when this player also runs the snapshot server."""

    def __init__(
        self, demo: Demo, endpoint: tw.Session[Any] | tw.Client, server: tw.Server[Any] | None = None
    ) -> None:
        self.demo = demo
        self.endpoint = endpoint
        self.server = server
        self.session = endpoint if isinstance(endpoint, tw.Session) else None
        self.meter = Meter()
        self._bot_tick = 0

    @property
    def world(self) -> Any:
        """The game, or a snapshot client's entities. None until there is something to draw."""
        if isinstance(self.endpoint, tw.Session):
            return self.endpoint.game
        return self.endpoint.entities or None

    @property
    def host(self) -> tw.Session[Any] | tw.Server[Any]:
        """Of a player who opened the match."""
        host = self.server or self.session
        assert host is not None
        return host

    @property
    def tick(self) -> int:
        clock = self.endpoint if isinstance(self.endpoint, tw.Session) else self.endpoint.latest
        return clock.tick if clock else 0

    def scoreboard(self) -> tuple[Round, dict[int, Seat]]:
        board = self.world.rounds if self.session else self.world[SCOREBOARD_ID]
        return board.current, board.seats

    def update(self, now: float) -> list[tw.Event]:
        self.ping(now)
        events: list[tw.Event] = []
        if self.server:
            # Its own player would otherwise hear only that it is gone, and not why.
            events += [event for event in self.server.update() if isinstance(event, tw.Ended)]
        events += [event for event in self.endpoint.update() if not self.takes_ping(event, now)]
        self.meter.read(now, self.endpoint)
        return events

    def ping(self, now: float) -> None:
        if self.world is not None and self.meter.ping_is_due(now):
            self.endpoint.send(Ping(now))

    def takes_ping(self, event: tw.Event, now: float) -> bool:
        if isinstance(event, tw.Effect) and isinstance(event.value, Ping):
            self.meter.delay = now - event.value.sent_at
            return True
        return False

    def act(self, actions: Iterable[object]) -> None:
        for action in actions:
            if isinstance(action, Fire):
                assert isinstance(self.endpoint, tw.Client)
                assert self.endpoint.player is not None
                self.endpoint.send(action, show=shown_bolt(self.world, self.endpoint.player, action))
            elif isinstance(action, COMMANDS):
                self.endpoint.send(action)
            else:
                self.endpoint.set_input(action)

    def let_bot_play(self, rng: tw.Random) -> None:
        """Gives the bot a turn for each tick since its last."""
        if self.world is not None and self.endpoint.player is not None:
            for _ in range(min(self.tick - self._bot_tick, MAX_BOT_TURNS)):
                self.act(self.demo.bot(self.world, self.endpoint.player, rng))
            self._bot_tick = self.tick

    def close(self) -> None:
        self.endpoint.close()
        if self.server:
            self.server.close()
