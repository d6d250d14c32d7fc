"""Smooth shapes, text and sparks."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import pygame
from pygame import Color, Surface, Vector2

from tickwire.demos.rounds import COLOURS
from tickwire.pygame import font

ColourLike = Color | str
Place = Vector2 | tuple[float, float]

NIGHT, FLOOR, RULE = "#0b1020", "#151c31", "#27324f"
WHITE, GREY, GOOD = "#eef2ff", "#8b97b8", "#80ed99"
# More than fit on the screen. The oldest go first.
MAX_SPARKS = 600


def colour_of(index: int) -> Color:
    return Color(COLOURS[index % len(COLOURS)])


def mix(a: ColourLike, b: ColourLike, share_of_b: float) -> Color:
    return Color(a).lerp(b, pygame.math.clamp(share_of_b, 0, 1))


def disc(surface: Surface, colour: ColourLike, centre: Place, radius: float, width: int = 0) -> None:
    pygame.draw.aacircle(surface, colour, centre, radius, width)


def polygon(surface: Surface, colour: ColourLike, points: Sequence[Place]) -> None:
    # The fill takes whole pixels only, and the smooth edge must lie on the same ones.
    corners = [(round(x), round(y)) for x, y in points]
    pygame.draw.polygon(surface, colour, corners)
    pygame.draw.aalines(surface, colour, True, corners)


def stroke(surface: Surface, colour: ColourLike, start: Place, end: Place, radius: float) -> None:
    """A thick line with round ends."""
    start, end = Vector2(start), Vector2(end)
    if start != end:
        side = (end - start).normalize().rotate(90) * (radius - 0.5)
        polygon(surface, colour, [start + side, end + side, end - side, start - side])
    disc(surface, colour, start, radius)
    disc(surface, colour, end, radius)


def bar(surface: Surface, colour: ColourLike, area: pygame.Rect, share: float) -> None:
    pygame.draw.rect(surface, RULE, area, border_radius=area.height // 2)
    filled = pygame.Rect(area.topleft, (area.width * share, area.height))
    pygame.draw.rect(surface, colour, filled, border_radius=area.height // 2)


def panel(surface: Surface, area: pygame.Rect, edge: ColourLike = RULE) -> None:
    glass = Surface(area.size, pygame.SRCALPHA)
    pygame.draw.rect(glass, NIGHT + "eb", glass.get_rect(), border_radius=10)
    surface.blit(glass, area)
    pygame.draw.rect(surface, edge, area, 1, border_radius=10)


@cache
def grid(size: tuple[int, int]) -> Surface:
    surface = Surface(size)
    surface.fill(FLOOR)
    width, height = size
    colour = mix(FLOOR, RULE, 0.4)
    for x in range(0, width, 40):
        pygame.draw.line(surface, colour, (x, 0), (x, height))
    for y in range(20, height, 40):
        pygame.draw.line(surface, colour, (0, y), (width, y))
    return surface


@lru_cache(maxsize=256)
def lettering(words: str, size: int, rgb: tuple[int, ...]) -> Surface:
    # pygame's own font is unevenly spaced at small sizes, so it is drawn large and shrunk.
    large = font(None, size * 4)
    if not large.size(words)[0]:  # pygame raises on a name made of invisible characters
        return Surface((0, 0))
    return pygame.transform.smoothscale_by(large.render(words, True, rgb), 1 / 4)


def text(surface: Surface, words: str, size: int, colour: ColourLike = WHITE, **anchor: Place) -> pygame.Rect:
    """`anchor` is one attribute of a Rect, such as `center=(10, 20)`."""
    image = lettering(words, size, tuple(Color(colour)))
    return surface.blit(image, image.get_rect(**anchor))


@dataclass
class Spark:
    colour: ColourLike
    head: Vector2
    tail: Vector2
    velocity: Vector2
    radius: float
    lifetime: float
    age: float = 0.0


class Sparks:
    """Decoration. It is not game state, so it may use the global `random` and real time."""

    def __init__(self) -> None:
        self._sparks: list[Spark] = []

    def beam(self, colour: ColourLike, start: Place, end: Place, radius: float, seconds: float) -> None:
        self._sparks.append(Spark(colour, Vector2(end), Vector2(start), Vector2(), radius, seconds))

    def burst(self, colour: ColourLike, centre: Place, count: int, speed: float) -> None:
        for _ in range(count):
            velocity = Vector2(speed * random.uniform(0.3, 1), 0).rotate_rad(random.uniform(0, math.tau))
            head = centre + velocity * 0.04
            self._sparks.append(Spark(colour, head, Vector2(centre), velocity, 2, random.uniform(0.2, 0.45)))

    def draw(self, surface: Surface, seconds: float) -> None:
        self._sparks = [spark for spark in self._sparks[-MAX_SPARKS:] if spark.age < spark.lifetime]
        for spark in self._sparks:
            spent = spark.age / spark.lifetime
            radius = max(spark.radius * (1 - spent), 1)
            stroke(surface, mix(spark.colour, FLOOR, 0.6 * spent * spent), spark.tail, spark.head, radius)
            spark.head += spark.velocity * seconds
            spark.tail += spark.velocity * seconds
            spark.age += seconds
