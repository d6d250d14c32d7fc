"""The window. The game draws a picture of its own size, which is fitted into a window of any size."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pygame
from pygame import Rect, Surface

from tickwire.base.errors import ArgumentError, Error

FRAME_RATE = 60
# Beyond what a screen shows.
MAX_PICTURE_SIDE = 16_384

Events = list[pygame.event.Event]


class Canvas:
    def __init__(self, size: tuple[int, int]) -> None:
        is_pair = isinstance(size, tuple | list) and len(size) == 2
        if not is_pair or not all(isinstance(side, int) and 0 < side <= MAX_PICTURE_SIDE for side in size):
            raise ArgumentError(
                f"size= takes a width and a height in pixels, such as (960, 540), not {size!r}"
            )
        self.surface = Surface(size, depth=32)
        self._area = self.surface.get_rect()

    def fit(self, window: Surface) -> None:
        self._area = self.surface.get_rect().fit(window.get_rect())

    def show(self, window: Surface) -> None:
        picture, size = self.surface, self._area.size
        if size != window.get_size():
            window.fill("black")
        if size != picture.get_size():
            # A small picture is pixel art, which must stay sharp.
            is_sharp = size[0] >= 2 * picture.get_width()
            picture = (pygame.transform.scale if is_sharp else pygame.transform.smoothscale)(picture, size)
        window.blit(picture, self._area)

    def translated(self, event: pygame.event.Event) -> pygame.event.Event:
        """With the mouse's place in the picture."""
        if (
            event.type in (pygame.MOUSEMOTION, pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP)
            and "pos" in event.dict
        ):
            return pygame.event.Event(event.type, event.dict | {"pos": self._in_picture(event.pos)})
        return event

    @contextmanager
    def as_display(self) -> Iterator[None]:
        """Game code asks pygame itself where the mouse is, and what to draw on."""
        get_pos, get_surface = pygame.mouse.get_pos, pygame.display.get_surface

        def mouse_in_picture(desktop: bool = False) -> tuple[int, int]:
            return get_pos(True) if desktop else self._in_picture(get_pos())

        pygame.mouse.get_pos, pygame.display.get_surface = mouse_in_picture, lambda: self.surface
        try:
            yield
        finally:
            pygame.mouse.get_pos, pygame.display.get_surface = get_pos, get_surface

    def _in_picture(self, place: tuple[int, int]) -> tuple[int, int]:
        area: Rect = self._area
        width, height = self.surface.get_size()
        return (
            int((place[0] - area.left) * width // max(area.width, 1)),
            int((place[1] - area.top) * height // max(area.height, 1)),
        )


def require_pygame_ce() -> None:
    if not hasattr(pygame, "system") or not hasattr(pygame.scrap, "put_text"):
        raise Error(
            "the kit's screens need pygame-ce. Run: pip uninstall pygame, then: pip install pygame-ce"
        )


def run_window(size: tuple[int, int], title: str, frame: Callable[[Surface, Events, float], bool]) -> None:
    """Calls `frame` with the window, its events and the seconds since the last call, until it returns False."""
    pygame.init()
    # With no display SDL falls back on a driver that shows nothing, and the player would wait for ever.
    is_asked_for = bool(os.environ.get("SDL_VIDEODRIVER"))
    if not pygame.display.get_init() or (
        pygame.display.get_driver() in ("offscreen", "dummy") and not is_asked_for
    ):
        raise Error("a window needs a display, and none was found. Run the game on a desktop.")
    try:
        pygame.display.set_caption(title)
        window = pygame.display.set_mode(size, pygame.RESIZABLE)
        clock, goes_on = pygame.time.Clock(), True
        while goes_on:
            seconds, events = clock.tick(FRAME_RATE) / 1000, pygame.event.get()
            if any(event.type == pygame.KEYDOWN and event.key == pygame.K_F11 for event in events):
                if pygame.display.is_fullscreen():
                    # set_mode alone would leave a window as large as the screen.
                    pygame.display.toggle_fullscreen()
                    pygame.display.set_mode(size, pygame.RESIZABLE)
                else:
                    pygame.display.set_mode(pygame.display.get_desktop_sizes()[0], pygame.FULLSCREEN)
            window = pygame.display.get_surface() or window
            goes_on = frame(window, events, seconds)
            pygame.display.flip()
    finally:
        # Not pygame.quit(), which would spoil the fonts and sounds that the game still holds.
        pygame.display.quit()
