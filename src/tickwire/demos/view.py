"""What each game adds to the window."""

from abc import ABC, abstractmethod
from typing import Any

import pygame

from tickwire.demos.paint import Sparks


class View(ABC):
    """A view reads the world and never writes to it. It keeps ids, since the game may be replaced."""

    goal: str
    keys: str

    def __init__(self) -> None:
        self.sparks = Sparks()

    @abstractmethod
    def control(self, events: list[pygame.Event], world: Any, me: int) -> list[object]:
        """The commands and the input that this frame's keys and clicks ask for."""

    @abstractmethod
    def show(self, effect: object) -> None: ...

    @abstractmethod
    def draw(self, field: pygame.Surface, world: Any, me: int, alpha: float) -> None: ...


class Keys:
    """The keys that are down, or were tapped within this frame."""

    def __init__(self, events: list[pygame.Event]) -> None:
        self._held = pygame.key.get_pressed()
        self._tapped = {event.key for event in events if event.type == pygame.KEYDOWN}

    def any(self, *keys: int) -> bool:
        return any(self._held[key] or key in self._tapped for key in keys)

    def directions(self) -> tuple[bool, bool, bool, bool]:
        """Left, right, up and down, by letter or by arrow."""
        return (
            self.any(pygame.K_a, pygame.K_LEFT),
            self.any(pygame.K_d, pygame.K_RIGHT),
            self.any(pygame.K_w, pygame.K_UP),
            self.any(pygame.K_s, pygame.K_DOWN),
        )
