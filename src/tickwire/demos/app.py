"""A demo in the kit, which supplies the window, the menus, chat, notices and the network graph."""

from collections.abc import Sequence
from typing import Any

import pygame

import tickwire as tw
from tickwire.demos import fault, hud
from tickwire.demos.arena.draw import ArenaView
from tickwire.demos.catalog import Demo
from tickwire.demos.duel.draw import DuelView
from tickwire.demos.link import Link
from tickwire.demos.paint import NIGHT
from tickwire.demos.rounds import HEIGHT, WIDTH, Phase, Ready
from tickwire.demos.skirmish.draw import SkirmishView
from tickwire.demos.view import View
from tickwire.pygame import App

VIEWS: dict[str, type[View]] = {"skirmish": SkirmishView, "duel": DuelView, "arena": ArenaView}
SIZE = WIDTH, HEIGHT + hud.BAR_HEIGHT


class DemoApp(App):
    def __init__(self, demo: Demo, argv: Sequence[str], **settings: Any) -> None:
        self.demo, self.view = demo, VIEWS[demo.name]()
        self.hints = [self.view.goal, self.view.keys]
        if demo.sync:
            self.hints.append("X: plant a desync")
            settings["sync"] = demo.sync
        self.now = self.seconds = 0.0
        self.events: list[pygame.Event] = []
        self._end: Link | None = None
        super().__init__(
            demo.game,
            self.draw,
            controls=self.control,
            on_event=self.on_event,
            size=SIZE,
            title=demo.name.title(),
            argv=argv,
            tick_rate=demo.tick_rate,
            **settings,
        )

    def frame(self, window: pygame.Surface, events: list[pygame.Event], seconds: float) -> bool:
        self.now, self.seconds, self.events = self.now + seconds, seconds, []
        return super().frame(window, events, seconds)

    def end_of(self, session: Any) -> Link:
        if self._end is None or self._end.endpoint is not session:
            self._end, self.view = Link(self.demo, session), VIEWS[self.demo.name]()
        return self._end

    def control(self, session: Any) -> None:
        end = self.end_of(session)
        end.ping(self.now)
        if end.world is not None:
            end.act(self.view.control(self.events, end.world, session.player))

    def on_event(self, event: Any, session: Any) -> None:
        end = self.end_of(session)
        assert self.overlay is not None
        if not isinstance(event, tw.Event):
            self.events.append(event)
            if event.type == pygame.KEYDOWN and end.world is not None:
                self.press(event.key, end)
        elif end.takes_ping(event, self.now):
            self.overlay.plot("command delay", "ms", (end.meter.delay or 0) * 1000)
        elif isinstance(event, tw.Effect):
            self.view.show(event.value)

    def press(self, key: int, end: Link) -> None:
        assert self.overlay is not None
        current, seats = end.scoreboard()
        if key in (pygame.K_RETURN, pygame.K_KP_ENTER) and end.endpoint.player in seats:
            end.act([Ready(not seats[end.endpoint.player].ready)])
        elif key == pygame.K_x and end.session:
            if current.phase is Phase.FIGHT:
                fault.plant(end.tick)
            else:
                self.overlay.say("Start a round first, so that there is something to get wrong")

    def draw(self, screen: pygame.Surface, session: Any) -> None:
        end, me = self.end_of(session), session.player
        screen.fill(NIGHT)
        if end.world is None or me is None:
            return
        field = screen.subsurface(0, 0, WIDTH, HEIGHT)
        self.view.draw(field, end.world, me, end.session.alpha if end.session else 1.0)
        self.view.sparks.draw(field, self.seconds)
        current, seats = end.scoreboard()
        hud.draw_bar(screen.subsurface(0, HEIGHT, WIDTH, hud.BAR_HEIGHT), current, seats, me)
        if current.waiting and session.active:
            hud.draw_lobby(field, self.demo.name.title(), current, seats, me, self.hints)
        elif current.phase is Phase.COUNTDOWN:
            hud.draw_countdown(field, current.seconds_left)
