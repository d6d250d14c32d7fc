"""`tw.field`: how the floats of a replicated field are rounded and blended."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from tickwire.base.arguments import is_number
from tickwire.base.errors import ArgumentError

Blend = Literal["linear", "angle", "none"]


class Style(NamedTuple):
    precision: float | None = None
    blend: Blend = "linear"
    jump: float | None = None


def field(
    *,
    default: Any = dataclasses.MISSING,
    default_factory: Callable[[], Any] | None = None,
    precision: float | None = None,
    blend: Blend = "linear",
    jump: float | None = None,
) -> Any:
    """A dataclass field whose floats travel as multiples of `precision`, or exactly if it is None.

    `default` is its default value, if it has one. For a list or a dict, `default_factory` makes a new one for each
    instance, as in `default_factory=list`. `blend` says how it is drawn between frames: along a line
    ("linear"), along the shorter arc ("angle", in radians) or not at all ("none"). A change greater than
    `jump` is a teleport: the entity is drawn before it or after it, never on the way.
    """
    if blend not in ("linear", "angle", "none"):
        raise ArgumentError(f'blend= must be "linear", "angle" or "none", not {blend!r}')
    style = Style(_above_zero("precision", precision), blend, _above_zero("jump", jump))
    if default_factory is None:
        return dataclasses.field(default=default, metadata={"tickwire": style})
    if not callable(default_factory) or default is not dataclasses.MISSING:
        raise ArgumentError(
            "default_factory= takes a function, such as list, and stands in place of default="
        )
    return dataclasses.field(default_factory=default_factory, metadata={"tickwire": style})


def style_of(declared: "dataclasses.Field[Any]") -> Style:
    style: Style = declared.metadata.get("tickwire", Style())
    return style


def _above_zero(argument: str, value: object) -> float | None:
    if value is None:
        return None
    if not is_number(value) or not 0 < value < math.inf:
        raise ArgumentError(f"{argument}= must be a number above 0, or None, not {value!r}")
    return float(value)
