"""The kit's colours, boxes and text."""

from functools import lru_cache

import pygame
from pygame import Rect, Surface

from tickwire.base.text import printable

NIGHT, FLOOR, RAISED, RULE = "#0b1020", "#151c31", "#1e2742", "#2f3b5e"
WHITE, GREY, ACCENT = "#eef2ff", "#97a3c4", "#4cc9f0"
GOOD, WARN, BAD = "#80ed99", "#ffd166", "#ff8585"

# The kit is laid out for a window of this size, and grows with a larger one.
USUAL_WIDTH, USUAL_HEIGHT = 960, 540
# Smaller text cannot be read, so from here on panels scroll.
LEAST_SCALE = 0.75
# More than a line can show.
MAX_LINE_CHARS = 600


def scale_of(surface: Surface) -> float:
    width, height = surface.get_size()
    return max(min(width / USUAL_WIDTH, height / USUAL_HEIGHT), LEAST_SCALE)


def box(
    surface: Surface, area: Rect, fill: str, edge: str | None = None, radius: float = 8, alpha: int = 255
) -> None:
    if area.width > 0 and area.height > 0:
        surface.blit(_box_image(area.size, fill, edge, round(radius), alpha), area)


@lru_cache(maxsize=64)
def _box_image(size: tuple[int, int], fill: str, edge: str | None, radius: int, alpha: int) -> Surface:
    # pygame's round corners are jagged, so they are drawn large and shrunk.
    large = Surface((size[0] * 2, size[1] * 2), pygame.SRCALPHA)
    large.fill((*pygame.Color(edge or fill)[:3], 0))
    pygame.draw.rect(large, (*pygame.Color(fill)[:3], alpha), large.get_rect(), border_radius=radius * 2)
    if edge:
        pygame.draw.rect(large, edge, large.get_rect(), 2 + radius // 8, border_radius=radius * 2)
    return pygame.transform.smoothscale(large, size)


def dim(surface: Surface) -> None:
    surface.fill((110, 110, 130), special_flags=pygame.BLEND_RGB_MULT)


def backdrop(surface: Surface) -> None:
    surface.blit(_backdrop_image(surface.get_size(), round(40 * scale_of(surface))), (0, 0))


@lru_cache(maxsize=1)
def _backdrop_image(size: tuple[int, int], spacing: int) -> Surface:
    corners = Surface((2, 2), depth=32)
    for place, colour in (((0, 0), "#17244d"), ((1, 0), NIGHT), ((0, 1), NIGHT), ((1, 1), "#2b1a4a")):
        corners.set_at(place, colour)
    image = pygame.transform.smoothscale(corners, size)
    for x in range(size[0] // 2 % spacing, size[0], spacing):
        for y in range(size[1] // 2 % spacing, size[1], spacing):
            image.fill((16, 20, 30), (x, y, 2, 2), pygame.BLEND_RGB_ADD)
    return image


# pygame's own font is unevenly spaced at small sizes, so it is drawn this much larger and shrunk.
_OVERSAMPLING = 3


@lru_cache(maxsize=32)
def _font(size: int) -> pygame.font.Font:
    pygame.font.init()
    # Fonts do not outlive pygame.quit().
    pygame.register_quit(_font.cache_clear)
    return pygame.font.Font(None, round(size * 1.45 * _OVERSAMPLING))


@lru_cache(maxsize=2048)
def width_of(words: str, size: float) -> int:
    return -(-_font(round(size)).size(printable(words, MAX_LINE_CHARS))[0] // _OVERSAMPLING)


def _fitting_chars(words: str, size: float, width: float) -> int:
    low, high = 0, min(len(words), MAX_LINE_CHARS)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if width_of(words[:middle], size) <= width else (low, middle - 1)
    return low


def shortened(words: str, size: float, width: float, *, keep_end: bool = False) -> str:
    if len(words) <= MAX_LINE_CHARS and width_of(words, size) <= width:
        return words
    count = _fitting_chars(words[::-1] if keep_end else words, size, width - width_of("…", size))
    return "…" + words[len(words) - count :] if keep_end else words[:count] + "…"


@lru_cache(maxsize=256)
def wrapped(words: str, size: float, width: float) -> tuple[str, ...]:
    lines = []
    for rest in words.split("\n"):
        while (count := max(_fitting_chars(rest, size, width), 1)) < len(rest):
            count = rest.rfind(" ", count // 3, count + 1) + 1 or count
            lines.append(rest[:count].rstrip())
            rest = rest[count:]
        lines.append(rest)
    return tuple(lines)


@lru_cache(maxsize=256)
def _lettering(words: str, size: int, colour: str) -> Surface:
    width = width_of(words, size)
    if not width:  # pygame raises on a name made of invisible characters
        return Surface((0, size))
    large = _font(size).render(printable(words, MAX_LINE_CHARS), True, colour)
    return pygame.transform.smoothscale(large, (width, round(large.get_height() / _OVERSAMPLING)))


def text(
    surface: Surface, words: str, size: float, colour: str = WHITE, **anchor: tuple[float, float]
) -> Rect:
    """One line. `anchor` is one attribute of a Rect, such as `center=(10, 20)`."""
    image = _lettering(words, round(size), colour)
    area = image.get_rect(**anchor)
    surface.blit(image, area)
    return area
