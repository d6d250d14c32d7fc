"""pygame's vector, with the same bits on every machine.

A C compiler for Arm fuses `a * b + c` into one operation that rounds once, and each system has its own `sin` and
`pow`. So whatever has a sum of products or calls those is done again here in Python, which rounds every step.
What is one operation for each axis, such as `+`, `/` and `round`, is left to pygame.
"""

from collections.abc import Callable, Sequence
from math import sqrt
from typing import Any, Self, overload

from pygame import Vector2 as _Base

from tickwire import math

# A vector, or any sequence of two numbers.
Pair = Any

_new, _set, _scaled = _Base.__new__, _Base.update, _Base.__mul__
_QUARTER_TURN = math.pi / 2
_SINE_AND_COSINE_OF_QUARTERS = ((0.0, 1.0), (1.0, 0.0), (0.0, -1.0), (-1.0, 0.0))


def _pair(other: Any) -> tuple[float, float]:
    if isinstance(other, _Base):
        return other.x, other.y
    try:
        x, y = other
        # Unlike float(), it refuses text. A NumPy scalar would bring its own precision.
        return math.ldexp(x, 0), math.ldexp(y, 0)
    except (TypeError, ValueError):
        raise TypeError(f"expected a vector or two numbers, not {other!r}") from None


class Vector2(_Base):
    """A `pygame.Vector2` whose every method gives the same bits on every machine, and with either pygame.

    Use it for whatever `step` moves. pygame takes it wherever it takes its own. A swizzle such as `v.yx` is
    answered by pygame before any subclass is asked, and so is a plain `pygame.Vector2`.
    """

    __slots__ = ()

    def _like(self, x: float, y: float) -> Self:
        vector = _new(type(self))
        _set(vector, x, y)
        return vector

    @overload  # type: ignore[override]
    def __mul__(self, other: float) -> Self: ...
    @overload
    def __mul__(self, other: _Base | Sequence[float]) -> float: ...
    def __mul__(self, other: Any) -> Any:
        if type(other) is float or type(other) is int or not hasattr(other, "__len__"):
            return _scaled(self, other)
        return self.dot(other)

    __rmul__ = __mul__

    def __imul__(self, other: Any) -> Any:  # type: ignore[misc]
        return self.dot(other) if hasattr(other, "__len__") else _Base.__imul__(self, other)

    # These two make the result one of ours when pygame's own vector is on the left.
    def __radd__(self, other: Any) -> Self:
        return _Base.__add__(self, other)

    def __rsub__(self, other: Any) -> Self:
        return _Base.__add__(-self, other)

    def dot(self, other: Pair, /) -> float:
        """The dot product with `other`."""
        x, y = _pair(other)
        return self.x * x + self.y * y

    def cross(self, other: Pair, /) -> float:
        """The cross product with `other`."""
        x, y = _pair(other)
        return self.x * y - self.y * x

    def length(self) -> float:
        """The vector's length."""
        x, y = self.x, self.y
        return sqrt(x * x + y * y)

    def length_squared(self) -> float:
        """The square of the vector's length."""
        x, y = self.x, self.y
        return x * x + y * y

    magnitude, magnitude_squared = length, length_squared

    def distance_to(self, other: Pair, /) -> float:
        """The distance to the point `other`."""
        return sqrt(self.distance_squared_to(other))

    def distance_squared_to(self, other: Pair, /) -> float:
        """The square of the distance to the point `other`."""
        x, y = _pair(other)
        x, y = x - self.x, y - self.y
        return x * x + y * y

    def is_normalized(self) -> bool:
        """Whether the length is 1, to within `epsilon`."""
        return abs(self.length_squared() - 1) < self.epsilon

    def normalize(self) -> Self:
        """A vector of length 1 in the same direction."""
        x, y = self.x, self.y
        if not (length := sqrt(x * x + y * y)):
            raise ValueError("a vector of length zero cannot be normalized")
        vector = _new(type(self))
        _set(vector, x / length, y / length)
        return vector

    def normalize_ip(self) -> None:
        """Makes the length 1."""
        _set(self, self.normalize())

    def scale_to_length(self, value: float, /) -> None:
        """Makes the length `value`."""
        if (length := self.length()) < self.epsilon:
            raise ValueError("a vector of length zero cannot be scaled")
        _Base.__imul__(self, float(value) / length)

    def clamp_magnitude(self, *limits: float) -> Self:
        """A copy whose length is within `limits`: a maximum, or a minimum and a maximum."""
        vector = self.copy()
        vector.clamp_magnitude_ip(*limits)
        return vector

    def clamp_magnitude_ip(self, *limits: float) -> None:
        """Brings the length within `limits`: a maximum, or a minimum and a maximum."""
        least, most = _pair((0, *limits) if len(limits) == 1 else limits)
        if not 0 <= least <= most:
            raise ValueError("the limits cannot be negative, nor the minimum above the maximum")
        square = self.length_squared()
        if square > most * most:
            _Base.__imul__(self, most / sqrt(square))
        elif square < least * least:
            if not square:
                raise ValueError("a vector of length zero cannot be made longer")
            _Base.__imul__(self, least / sqrt(square))

    def move_towards(self, target: Pair, max_distance: float, /) -> Self:
        """The point `max_distance` nearer to `target`, or `target` if that is nearer."""
        vector = self.copy()
        vector.move_towards_ip(target, max_distance)
        return vector

    def move_towards_ip(self, target: Pair, max_distance: float, /) -> None:
        """Moves `max_distance` nearer to `target`, and no further than it."""
        (x, y), reach = _pair(target), float(max_distance)
        dx, dy = x - self.x, y - self.y
        distance = sqrt(dx * dx + dy * dy)
        if reach and distance:
            share = reach / distance
            _set(self, (x, y) if distance <= reach else (self.x + dx * share, self.y + dy * share))

    def reflect(self, normal: Pair, /) -> Self:
        """The vector after a bounce off a surface that faces along `normal`."""
        x, y = _pair(normal)
        if (square := x * x + y * y) < self.epsilon:
            raise ValueError("the normal cannot have length zero")
        length = sqrt(square)
        x, y = x / length, y / length
        along = self.x * x + self.y * y
        return self._like(self.x - 2 * x * along, self.y - 2 * y * along)

    def reflect_ip(self, normal: Pair, /) -> None:
        """Bounces off a surface that faces along `normal`."""
        _set(self, self.reflect(normal))

    def project(self, other: Pair, /) -> Self:
        """The part of the vector that lies along `other`."""
        x, y = _pair(other)
        if (square := x * x + y * y) < self.epsilon:
            raise ValueError("nothing can be projected onto a vector of length zero")
        share = (self.x * x + self.y * y) / square
        return self._like(x * share, y * share)

    def lerp(self, other: Pair, share: float, /) -> Self:
        """The point that is `share` of the way to `other`, from 0 to 1."""
        (x, y), share = _pair(other), float(share)
        if share < 0 or share > 1:
            raise ValueError(f"the share must be from 0 to 1, not {share}")
        return self._like(self.x * (1 - share) + x * share, self.y * (1 - share) + y * share)

    def smoothstep(self, other: Pair, share: float, /) -> Self:
        """As `lerp` to `other`, but it starts and stops gently. `share` is brought within 0 to 1."""
        share = min(max(float(share), 0.0), 1.0)
        return self.lerp(other, share * share * (3 - 2 * share))

    def slerp(self, other: Pair, share: float, /) -> Self:
        """The vector turned and scaled `share` of the way to `other`. Below 0 it turns the long way round."""
        end, share = self._like(*_pair(other)), float(share)
        if abs(share) > 1:
            raise ValueError(f"the share must be from -1 to 1, not {share}")
        length, end_length = self.length(), end.length()
        if min(length, end_length) < self.epsilon:
            raise ValueError("a vector of length zero has no direction to turn from or to")
        angle = math.atan2(self.cross(end), self.dot(end))
        if abs(angle) < self.epsilon:
            return self.lerp(end, abs(share))
        if math.pi - abs(angle) < self.epsilon:
            raise ValueError("there is no shorter way round between opposite vectors")
        if share < 0:
            angle, share = angle - math.copysign(math.tau, angle), -share
        return self.rotate_rad(angle * share) * (((end_length - length) * share + length) / length)

    def rotate(self, angle: float, /) -> Self:
        """A copy turned by `angle` degrees, from the x axis towards the y axis."""
        return self.rotate_rad(math.radians(angle))

    def rotate_rad(self, angle: float, /) -> Self:
        """A copy turned by `angle` radians. Within `epsilon` of a right angle, the turn is exact."""
        angle = math.fmod(angle, math.tau)
        quarters = round(angle / _QUARTER_TURN)
        if abs(angle - quarters * _QUARTER_TURN) < self.epsilon:
            sine, cosine = _SINE_AND_COSINE_OF_QUARTERS[quarters % 4]
        else:
            sine, cosine = math.sin(angle), math.cos(angle)
        x, y = self.x, self.y
        return self._like(cosine * x - sine * y, sine * x + cosine * y)

    def rotate_ip(self, angle: float, /) -> None:
        """Turns by `angle` degrees."""
        _set(self, self.rotate(angle))

    def rotate_rad_ip(self, angle: float, /) -> None:
        """Turns by `angle` radians."""
        _set(self, self.rotate_rad(angle))

    rotate_ip_rad = rotate_rad_ip

    @property
    def angle_rad(self) -> float:
        """The angle from the x axis, in radians."""
        return math.atan2(self.y, self.x)

    @property
    def angle(self) -> float:
        """The angle from the x axis, in degrees."""
        return math.degrees(self.angle_rad)

    def angle_to(self, other: Pair, /) -> float:
        """The angle of `other` less that of this vector, in degrees."""
        x, y = _pair(other)
        return math.degrees(math.atan2(y, x) - self.angle_rad)

    def as_polar(self) -> tuple[float, float]:
        """The length, and the angle in degrees."""
        return self.length(), self.angle

    def from_polar(self, polar: Pair, /) -> None:
        """Takes the length and the angle in degrees that `polar` holds."""
        length, degrees = _pair(polar)
        angle = math.radians(degrees)
        _set(self, length * math.cos(angle), length * math.sin(angle))

    def elementwise(self) -> Any:
        """Makes the next operator work on each axis by itself."""
        return _Elementwise(self)


class _Elementwise:
    """Passes each operator on to pygame's own, but for `**`, which would call the system's `pow`."""

    def __init__(self, vector: Vector2) -> None:
        self.vector = vector

    def __pow__(self, power: Any) -> Vector2:
        return self.vector._like(*map(math.pow, self.vector, _each(power)))

    def __rpow__(self, base: Any) -> Vector2:
        return self.vector._like(*map(math.pow, _each(base), self.vector))


def _each(operand: Any) -> tuple[float, float]:
    operand = operand.vector if isinstance(operand, _Elementwise) else operand
    return _pair(operand if hasattr(operand, "__len__") else (operand, operand))


def _passed_on(name: str) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        own, *others = (_Base.elementwise(o.vector) if isinstance(o, _Elementwise) else o for o in operands)
        return getattr(own, name)(*others)

    return apply


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod"):
    for _side in ("", "r"):
        setattr(_Elementwise, f"__{_side}{_name}__", _passed_on(f"__{_side}{_name}__"))
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "abs", "neg", "pos", "bool"):
    setattr(_Elementwise, f"__{_name}__", _passed_on(f"__{_name}__"))
