"""The game loop: read the keys, update the session, draw."""

import pygame

import tickwire as tw
from tickwire.demos import fault, paint
from tickwire.demos.arena.draw import ArenaView
from tickwire.demos.duel.draw import DuelView
from tickwire.demos.link import Link
from tickwire.demos.paint import BAD, GOOD, GREY, NIGHT, WHITE
from tickwire.demos.rounds import HEIGHT, WIDTH, Phase, Ready
from tickwire.demos.skirmish.draw import SkirmishView
from tickwire.demos.view import View
from tickwire.demos.window import hud, netgraph
from tickwire.demos.window.screen import FRAME_RATE, asks_to_quit

VIEWS: dict[str, type[View]] = {"skirmish": SkirmishView, "duel": DuelView, "arena": ArenaView}
NOTICE_SECONDS, REPORT_SECONDS = 4.0, 12.0


class Window:
    def __init__(self, screen: pygame.Surface, link: Link, *, invites: bool = False) -> None:
        self.link = link
        self.view = VIEWS[link.demo.name]()
        self.hints = [self.view.goal, self.view.keys, "N: network graph     Esc: quit"]
        if link.session:
            self.hints[2] = "X: plant a desync     " + self.hints[2]
        if invites:
            self.hints.append("C: copy the invite that a friend needs to join")
        self.invites = invites
        self.clock = pygame.Clock()
        self.screen = screen
        self.field = screen.subsurface(0, 0, WIDTH, HEIGHT)
        self.bar = screen.subsurface(0, HEIGHT, WIDTH, hud.BAR_HEIGHT)
        self.graph_is_shown = False
        self.notice, self.notice_colour, self.notice_seconds = "", WHITE, 0.0
        self.report, self.report_seconds = "", 0.0
        self.ended: tw.Ended | None = None
        self.known_names: dict[int, str] = {}  # as of the last frame, so a player who just left is in it
        self.now = 0.0

    def run_frame(self) -> bool:
        """Returns False once the player quits."""
        seconds = self.clock.tick(FRAME_RATE) / 1000
        events = pygame.event.get()
        self.frame(events, seconds)
        pygame.display.flip()
        return not any(map(asks_to_quit, events))

    def frame(self, events: list[pygame.Event], seconds: float) -> None:
        self.now += seconds
        self.notice_seconds -= seconds
        self.report_seconds -= seconds
        link = self.link
        if link.world is not None and link.endpoint.player is not None and link.endpoint.active:
            link.act(self.view.control(events, link.world, link.endpoint.player))
            for event in events:
                if event.type == pygame.KEYDOWN:
                    self.press(event.key, link.endpoint.player)
        for match_event in link.update(self.now):
            self.notice_event(match_event)
        self.draw(seconds)

    def press(self, key: int, me: int) -> None:
        current, seats = self.link.scoreboard()
        if key in (pygame.K_RETURN, pygame.K_KP_ENTER) and me in seats:
            self.link.act([Ready(not seats[me].ready)])
        elif key == pygame.K_n:
            self.graph_is_shown = not self.graph_is_shown
        elif key == pygame.K_c and self.invites:
            pygame.scrap.put_text(self.link.host.invite or "")
            self.say("The invite is on the clipboard", GREY)
        elif key == pygame.K_x and self.report_seconds > 0:
            self.report_seconds = self.notice_seconds = 0.0
        elif key == pygame.K_x and self.link.session:
            if current.phase is Phase.FIGHT:
                fault.plant(self.link.tick)
            else:
                self.say("Start a round first, so that there is something to get wrong", GREY)

    def notice_event(self, event: tw.Event) -> None:
        match event:
            case tw.Effect(value):
                self.view.show(value)
            case tw.PlayerJoined(player, name) if player > (self.link.endpoint.player or 0):
                self.say(f"{name} joined", GREY)
            case tw.PlayerLeft(player, reason):
                self.say(f"{self.names((player,))} left ({reason})", GREY)
            case tw.PlayerAbsent(player):
                self.say(f"Playing on without {self.names((player,))}", BAD)
            case tw.PlayerBack(player):
                self.say(f"{self.names((player,))} is back", GOOD)
            case tw.Stalled(players, seconds_left):
                self.say(f"Waiting for {self.names(players) or 'the host'}", BAD, seconds_left)
            case tw.Resumed():
                self.notice_seconds = 0.0
            case tw.Desync(report=report):
                # The headline, the cause and the first difference. More would hide the fight.
                self.report = "\n".join(str(report).split("\n\n")[:3])
                self.report_seconds = REPORT_SECONDS
            case tw.Repaired(tick, players):
                self.say(
                    f"Repaired {self.names(players)} on tick {tick}. X closes this.", GOOD, REPORT_SECONDS
                )
            case tw.HostChanged(player):
                self.say(f"{self.names((player,))} is now the host", GREY)
            case tw.Ended():
                self.ended = self.ended or event

    def names(self, players: tuple[int, ...]) -> str:
        return ", ".join(self.known_names.get(player, f"player {player}") for player in players)

    def say(self, words: str, colour: str, seconds: float = NOTICE_SECONDS) -> None:
        self.notice, self.notice_colour, self.notice_seconds = words, colour, seconds

    def draw(self, seconds: float) -> None:
        self.screen.fill(NIGHT)
        link, me = self.link, self.link.endpoint.player
        if link.world is not None and me is not None:
            self.view.draw(self.field, link.world, me, link.session.alpha if link.session else 1.0)
            self.view.sparks.draw(self.field, seconds)
            current, seats = link.scoreboard()
            self.known_names = {player: seat.name for player, seat in seats.items()}
            hud.draw_bar(self.bar, current, seats, me)
            if current.waiting and not self.ended:
                hud.draw_lobby(self.field, link.demo.name.title(), current, seats, me, self.hints)
            elif current.phase is Phase.COUNTDOWN:
                hud.draw_countdown(self.field, current.seconds_left)
        elif not self.ended:
            paint.text(self.field, "Connecting...", 36, GREY, center=self.field.get_rect().center)
        if self.graph_is_shown:
            netgraph.draw(self.field, link)
        if self.notice_seconds > 0:
            hud.draw_notice(self.field, self.notice, self.notice_colour, bottom=HEIGHT - 8)
        if self.report_seconds > 0:
            hud.draw_notice(self.field, self.report, BAD, top=8, mono=True)  # above the duellists' heads
        if self.ended:
            words = f"The match ended: {self.ended.message or self.ended.reason}\nPress Esc to quit."
            hud.draw_notice(self.field, words, BAD, bottom=HEIGHT // 2)
