"""Opens and closes pygame's window."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import pygame

import tickwire as tw
from tickwire.demos import paint
from tickwire.demos.rounds import HEIGHT, WIDTH
from tickwire.demos.window import hud

FRAME_RATE = 60


def open_display() -> None:
    """With no display SDL falls back on a driver that shows nothing, and the player would wait for ever."""
    cure = "Without one, plain `tickwire demo` runs in the terminal."
    try:
        pygame.display.init()
    except pygame.error as error:
        raise tw.Error(f"a window needs a display ({error}). {cure}") from None
    if pygame.display.get_driver() in ("offscreen", "dummy") and not os.environ.get("SDL_VIDEODRIVER"):
        raise tw.Error(f"a window needs a display, and none was found. {cure}")


@contextmanager
def open_screen(title: str) -> Iterator[pygame.Surface]:
    try:
        open_display()
        pygame.font.init()
        pygame.display.set_caption(title)
        yield pygame.display.set_mode((WIDTH, HEIGHT + hud.BAR_HEIGHT))
    finally:
        paint.font.cache_clear()  # fonts do not outlive pygame.quit()
        pygame.quit()


def asks_to_quit(event: pygame.Event) -> bool:
    return event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE)
