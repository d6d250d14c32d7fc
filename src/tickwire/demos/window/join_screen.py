"""Lists the matches on the local network, and takes a typed or pasted address."""

from contextlib import closing
from typing import Any

import pygame

import tickwire as tw
from tickwire.demos import paint
from tickwire.demos.catalog import Demo
from tickwire.demos.paint import BAD, GOOD, GREY, RULE, WHITE
from tickwire.demos.rounds import HEIGHT, WIDTH
from tickwire.demos.window import hud
from tickwire.demos.window.screen import FRAME_RATE, asks_to_quit

# As many as the panel has room for. The rest can be joined by address.
MAX_MATCHES_SHOWN = 6
# Several times the longest invite.
MAX_TYPED_CHARS = 2000
PANEL = pygame.Rect(170, 60, 620, 450)


def row_area(index: int) -> pygame.Rect:
    return pygame.Rect(PANEL.left + 40, PANEL.top + 120 + 38 * index, PANEL.width - 80, 34)


class JoinScreen:
    def __init__(self, screen: pygame.Surface, demo: Demo, name: str | None, network: Any = None) -> None:
        self.screen, self.demo, self.name, self.network = screen, demo, name, network
        self.finder = tw.discover(demo.game, network=network)
        self.matches: list[Any] = []
        self.chosen = 0
        self.typed = self.problem = ""

    def run(self) -> tw.Session[Any] | tw.Client | None:
        """Returns the player's end of the chosen match, or None if the player quits."""
        clock = pygame.Clock()
        with closing(self.finder):
            while not any(map(asks_to_quit, events := pygame.event.get())):
                if end := self.frame(events):
                    return end
                pygame.display.flip()
                clock.tick(FRAME_RATE)
        return None

    def frame(self, events: list[pygame.Event]) -> tw.Session[Any] | tw.Client | None:
        for event in events:
            if address := self.read(event):
                try:
                    return self.demo.join(address, name=self.name, network=self.network)
                except tw.Error as error:
                    self.problem = str(error)
        self.finder.update()
        self.matches = list(self.finder.matches)[:MAX_MATCHES_SHOWN]
        self.chosen %= len(self.matches) or 1
        self.draw()
        return None

    def read(self, event: pygame.Event) -> Any:
        """The address that this event settles on, if any."""
        if event.type == pygame.TEXTINPUT:
            self.write(event.text)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            return next(
                (m.address for i, m in enumerate(self.matches) if row_area(i).collidepoint(event.pos)), None
            )
        elif event.type != pygame.KEYDOWN:
            return None
        elif event.key == pygame.K_v and event.mod & (pygame.KMOD_CTRL | pygame.KMOD_META):
            self.typed = ""
            self.write(pygame.scrap.get_text())
        elif event.key == pygame.K_BACKSPACE:
            self.typed, self.problem = self.typed[:-1], ""
        elif event.key in (pygame.K_UP, pygame.K_DOWN):
            self.chosen = (self.chosen + (1 if event.key == pygame.K_DOWN else -1)) % (len(self.matches) or 1)
        elif event.key in (pygame.K_RETURN, pygame.K_KP_ENTER):
            return self.typed or (self.matches[self.chosen].address if self.matches else None)
        return None

    def write(self, words: str) -> None:
        self.typed, self.problem = (
            (self.typed + "".join(filter(str.isprintable, words)))[:MAX_TYPED_CHARS],
            "",
        )

    def draw(self) -> None:
        screen, middle = self.screen, WIDTH // 2
        screen.blit(paint.grid(screen.get_size()), (0, 0))
        paint.panel(screen, PANEL)
        paint.text(screen, f"Join {self.demo.name}", 60, center=(middle, PANEL.top + 48))
        heading = "On the local network" if self.matches else "Looking for matches on the local network..."
        paint.text(screen, heading, 22, GREY, center=(middle, PANEL.top + 98))
        for index, match in enumerate(self.matches):
            area = row_area(index)
            paint.panel(screen, area, GOOD if index == self.chosen and not self.typed else RULE)
            paint.text(screen, match.name[:24] or "A match", 24, midleft=(area.left + 14, area.centery))
            details = f"{match.address[0]}:{match.address[1]}     {match.players} of {match.max_players}"
            paint.text(screen, details, 20, GREY, midright=(area.right - 14, area.centery))
        box = row_area(MAX_MATCHES_SHOWN).move(0, 14)
        paint.panel(screen, box, GOOD if self.typed else RULE)
        words, colour = (
            (self.typed[-44:] + "_", WHITE)
            if self.typed
            else ("or type an address, or paste an invite", GREY)
        )
        paint.text(screen, words, 24, colour, midleft=(box.left + 14, box.centery))
        paint.text(screen, "Enter: join     Esc: quit", 20, GREY, center=(middle, PANEL.bottom - 26))
        if self.problem:
            hud.draw_notice(screen, self.problem, BAD, bottom=HEIGHT + 20)
