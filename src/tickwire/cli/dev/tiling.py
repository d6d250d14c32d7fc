"""Puts the windows side by side, and each player's number in its title."""

import math
import os
from typing import Any

import pygame

Size = tuple[int, int]

# Room for a title bar and a frame, and for the desktop's own bars.
_FRAME = 8, 40
_DESKTOP_BARS = 60


def tile(index: int, count: int, size: Size, desktop: Size, *, may_shrink: bool) -> tuple[Size, Size]:
    """The place and the size of one of `count` windows. Those that cannot shrink overlap, and stay on the screen."""
    room = desktop[0], desktop[1] - _DESKTOP_BARS

    def scale_with(columns: int) -> float:
        cells = columns, math.ceil(count / columns)
        return min(1.0, *((room[axis] / cells[axis] - _FRAME[axis]) / size[axis] for axis in (0, 1)))

    columns = max(range(count, 0, -1), key=scale_with)
    scale = scale_with(columns) if may_shrink else 1.0
    size = max(int(size[0] * scale), 1), max(int(size[1] * scale), 1)

    def offset(axis: int, cell: int, cells: int) -> int:
        whole = size[axis] + _FRAME[axis]
        stride = min(whole, max(room[axis] - whole, 0) // max(cells - 1, 1))
        return max(room[axis] - whole - stride * (cells - 1), 0) // 2 + cell * stride

    left = offset(0, index % columns, columns) + _FRAME[0] // 2
    top = offset(1, index // columns, math.ceil(count / columns)) + _FRAME[1]
    return (left, top), size


def install(index: int, count: int) -> None:
    set_mode, set_caption = pygame.display.set_mode, pygame.display.set_caption
    label = f"player {index}"

    def set_tiled_mode(
        size: Any = (0, 0), flags: int = 0, *arguments: Any, **keywords: Any
    ) -> pygame.Surface:
        pygame.display.init()
        # A later call is the game's answer to the player, who has resized the window or filled the screen.
        if pygame.display.get_surface() is None and all(size):
            flags &= ~pygame.FULLSCREEN
            may_shrink = bool(flags & pygame.RESIZABLE and not flags & pygame.SCALED)
            desktop = pygame.display.get_desktop_sizes()[0]
            place, size = tile(index, count, (int(size[0]), int(size[1])), desktop, may_shrink=may_shrink)
            os.environ["SDL_VIDEO_WINDOW_POS"] = f"{place[0]},{place[1]}"
        window = set_mode(size, flags, *arguments, **keywords)
        if not (title := pygame.display.get_caption()[0]).endswith(label):
            set_labelled_caption(title)
        return window

    def set_labelled_caption(title: str, *arguments: Any) -> None:
        set_caption(f"{title} - {label}", *arguments)

    vars(pygame.display).update(set_mode=set_tiled_mode, set_caption=set_labelled_caption)
