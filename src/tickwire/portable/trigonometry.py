"""The circular functions and their inverses, from operations that IEEE 754 defines exactly."""

import math
from functools import cache

from tickwire.portable.exact import (
    BITS,
    ONE,
    arctangent,
    as_pair,
    as_short_pair,
    divide,
    quarter_turn,
    real,
    two_product,
    two_sum,
)

_QUARTER = quarter_turn()
_QUARTER_PAIR = as_pair(_QUARTER)
_QUARTER_1 = as_short_pair(_QUARTER, 32)[0]
_QUARTER_2, _QUARTER_3 = as_short_pair(_QUARTER & (ONE >> 32) - 1, 64)
_QUARTERS_PER_RADIAN = ONE / _QUARTER
# Multiples of the first two parts are exact below this.
_QUICK_RADIANS = 1e6
# A smaller remainder has lost too many bits to cancellation.
_QUICK_REMAINDER = 1e-6
# Enough for the largest float, and for the float that is closest to a multiple of pi / 2.
_WIDE_BITS = 1024 + 2 * BITS
# Below this, x is its own sine, tangent and their inverses.
_TINY = 1e-9
_ATAN_STEPS = 16

_S3, _S5, _S7, _S9, _S11, _S13, _S15, _S17 = ((-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9))
_C4, _C6, _C8, _C10, _C12, _C14, _C16 = ((-1) ** n / math.factorial(2 * n) for n in range(2, 9))

_wide_quarter = cache(quarter_turn)


def _reduce(x: float) -> tuple[int, float, float]:
    """x as a number of quarter turns, and a pair within pi / 4 of zero."""
    if -_QUICK_RADIANS < x < _QUICK_RADIANS:
        quarters = round(x * _QUARTERS_PER_RADIAN)
        if not quarters:
            return 0, x, 0.0
        high, low = two_sum(x - quarters * _QUARTER_1, -quarters * _QUARTER_2)
        if abs(high) > _QUICK_REMAINDER:
            low -= quarters * _QUARTER_3
            total = high + low
            return quarters, total, (high - total) + low
    if x != x:
        return 0, x, 0.0
    if math.isinf(x):
        raise ValueError("math domain error")
    numerator, denominator = x.as_integer_ratio()
    quarter = _wide_quarter(_WIDE_BITS)
    quarters, rest = divmod((numerator << _WIDE_BITS) // denominator + quarter // 2, quarter)
    return quarters, *as_pair(rest - quarter // 2, _WIDE_BITS)


def _sine(r: float, r_low: float) -> tuple[float, float]:
    z = r * r
    series = _S3 + z * (_S5 + z * (_S7 + z * (_S9 + z * (_S11 + z * (_S13 + z * (_S15 + z * _S17))))))
    return r, r * z * series + r_low * (1.0 - 0.5 * z)


def _cosine(r: float, r_low: float) -> tuple[float, float]:
    z = r * r
    series = _C4 + z * (_C6 + z * (_C8 + z * (_C10 + z * (_C12 + z * (_C14 + z * _C16)))))
    head = 1.0 - 0.5 * z
    return head, ((1.0 - head) - 0.5 * z) + (z * z * series - r * r_low)


def _turned_sine(quarters: int, r: float, r_low: float) -> float:
    high, low = _cosine(r, r_low) if quarters & 1 else _sine(r, r_low)
    return -(high + low) if quarters & 2 else high + low


def sin(x: float, /) -> float:
    """The sine of `x` radians."""
    x = real(x)
    return x if -_TINY < x < _TINY else _turned_sine(*_reduce(x))


def cos(x: float, /) -> float:
    """The cosine of `x` radians."""
    quarters, r, r_low = _reduce(real(x))
    return _turned_sine(quarters + 1, r, r_low)


def tan(x: float, /) -> float:
    """The tangent of `x` radians."""
    x = real(x)
    if -_TINY < x < _TINY:
        return x
    quarters, r, r_low = _reduce(x)
    sine, cosine = two_sum(*_sine(r, r_low)), two_sum(*_cosine(r, r_low))
    high, low = divide(*cosine, *sine) if quarters & 1 else divide(*sine, *cosine)
    return -(high + low) if quarters & 1 else high + low


@cache
def _atan_of_step(step: int) -> tuple[float, float]:
    return as_pair(arctangent(step, _ATAN_STEPS))


def _atan(t: float, t_low: float) -> tuple[float, float]:
    """For t from 0 to 1: atan(c) from a table, plus atan((t - c) / (1 + t * c)) from a series."""
    step = round(t * _ATAN_STEPS)
    centre = step / _ATAN_STEPS
    below, below_low = two_sum(1.0, t * centre)
    u, u_low = divide(t - centre, t_low, below, below_low)
    u, u_low = two_sum(u, u_low)
    z = u * u
    tail = u * z * (-1 / 3 + z * (1 / 5 + z * (-1 / 7 + z * (1 / 9 + z * (-1 / 11)))))
    table, table_low = _atan_of_step(step)
    high, low = two_sum(table, u)
    return high, low + (table_low + u_low + tail)


def _angle(y: float, y_low: float, x: float, x_low: float, leftward: bool) -> float:
    """The angle of a point above the axis. `x` is its distance to the right, or to the left."""
    if y <= x:
        high, low = _atan(*divide(y, y_low, x, x_low))
        quarters, sign = (2, -1.0) if leftward else (0, 1.0)
    else:
        high, low = _atan(*divide(x, x_low, y, y_low))
        quarters, sign = 1, 1.0 if leftward else -1.0
    total, error = two_sum(quarters * _QUARTER_PAIR[0], sign * high)
    return total + (error + (quarters * _QUARTER_PAIR[1] + sign * low))


def atan2(y: float, x: float, /) -> float:
    """The angle of the point (`x`, `y`) in radians, from -pi to pi."""
    y, x = real(y), real(x)
    if x != x or y != y:
        return math.nan
    leftward = math.copysign(1.0, x) < 0.0
    rise, run = abs(y), abs(x)
    if math.inf in (rise, run):
        rise, run = float(rise == math.inf), float(run == math.inf)
    if rise == 0.0:
        run = 1.0
    if not leftward and rise < run * _TINY:
        return math.copysign(rise / run, y)
    scale = -math.frexp(max(rise, run))[1]
    return math.copysign(_angle(math.ldexp(rise, scale), 0.0, math.ldexp(run, scale), 0.0, leftward), y)


def atan(x: float, /) -> float:
    """The angle in radians whose tangent is `x`."""
    return atan2(x, 1.0)


def _other_leg(x: float) -> tuple[float, float]:
    """sqrt(1 - x * x) as a pair."""
    if abs(x) > 1.0:
        raise ValueError("math domain error")
    square, square_low = two_product(x, x)
    rest, rest_low = two_sum(1.0, -square)
    rest, rest_low = two_sum(rest, rest_low - square_low)
    root = math.sqrt(rest)
    back, back_low = two_product(root, root)
    return root, ((rest - back) - back_low + rest_low) / (2.0 * root) if root else 0.0


def asin(x: float, /) -> float:
    """The angle in radians whose sine is `x`."""
    x = real(x)
    if x != x or -_TINY < x < _TINY:
        return x
    return math.copysign(_angle(abs(x), 0.0, *_other_leg(x), leftward=False), x)


def acos(x: float, /) -> float:
    """The angle in radians whose cosine is `x`."""
    x = real(x)
    return x if x != x else _angle(*_other_leg(x), abs(x), 0.0, leftward=x < 0.0)
