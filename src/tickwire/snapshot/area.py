"""`tw.Area`: the rectangle of the world that a player sees."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

from tickwire.base.errors import ArgumentError


@dataclass(frozen=True)
class Area:
    """What `visible` may return in place of ids: the entities whose `x` and `y` lie in a rectangle.

    `left` and `top` are its lowest x and y, and `width` and `height` are its size. `also` has the ids of entities
    that are seen wherever they are. One with no `x` and `y`, such as an inventory, is seen only through `also`.

    An entity that has just left stays in view for up to a second if it is close by, so the edge does not flicker.
    """

    left: float
    top: float
    width: float
    height: float
    also: Iterable[int] = ()

    def __post_init__(self) -> None:
        for name in "left", "top", "width", "height":
            if type(value := getattr(self, name)) is not float and not isinstance(value, Real):
                raise ArgumentError(f"an Area's {name} must be a number, not {value!r:.80}")
        if not isinstance(self.also, Iterable):
            raise ArgumentError(f"also= takes the ids of entities, as in also=({self.also!r:.80},)")
        object.__setattr__(self, "also", tuple(self.also))


def bounds_of(area: Area) -> tuple[float, float, float, float]:
    """Left, top, right and bottom. Any number will do, since a player may have chosen it."""
    left, top, width, height = map(_float, (area.left, area.top, area.width, area.height))
    return (
        left,
        top,
        width if width == math.inf else left + width,
        height if height == math.inf else top + height,
    )


def _float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
