"""Exponentials, logarithms and powers, from operations that IEEE 754 defines exactly."""

import math
from functools import cache

from tickwire.portable.exact import ONE, as_pair, as_short_pair, divide, logarithm, real, two_product, two_sum

_LN2 = logarithm(2, 1)
_LN2_HIGH, _LN2_LOW = as_short_pair(_LN2, 40)
_PER_LN2 = ONE / _LN2
_LN2_PAIR = as_pair(_LN2)
_LN10_PAIR = as_pair(3 * _LN2 + logarithm(5, 4))
_EXP_TERMS = tuple(1 / math.factorial(n) for n in range(14, 1, -1))
_LOG_STEPS = 128
# exp overflows above 709.8, and is zero below -745.2.
_EXP_RANGE = 750.0


def _exp(high: float, low: float) -> float:
    """exp(high + low) = 2**k * exp(r), with r within ln(2) / 2 of zero."""
    if high > _EXP_RANGE:
        raise OverflowError("math range error")
    if high < -_EXP_RANGE:
        return 0.0
    k = round(high * _PER_LN2)
    r, r_low = two_sum(high - k * _LN2_HIGH, low - k * _LN2_LOW)
    series = 0.0
    for term in _EXP_TERMS:
        series = series * r + term
    head = 1.0 + r
    value = head + ((1.0 - head) + r + (r * r * series + r_low * head))
    if k >= -1021:
        return math.ldexp(value, k)
    # Some C libraries round a subnormal result of ldexp wrongly, and none a product.
    return math.ldexp(value, k + 100) * (1 / 2**100)


def exp(x: float, /) -> float:
    """e to the power of `x`."""
    x = real(x)
    return x if x != x or x == math.inf else _exp(x, 0.0)


@cache
def _log_of_step(step: int) -> tuple[float, float]:
    return as_short_pair(logarithm(step, _LOG_STEPS), 40)


def _log(x: float, doublings: int = 0) -> tuple[float, float]:
    """log(x * 2**doublings) to about 70 bits: x is 2**k * c * (1 + s) / (1 - s), with c from a table."""
    mantissa, k = math.frexp(x)
    if mantissa < 0.75:
        mantissa, k = mantissa * 2.0, k - 1
    k += doublings
    step = round(mantissa * _LOG_STEPS)
    centre = step / _LOG_STEPS
    s, s_low = divide(mantissa - centre, 0.0, *two_sum(mantissa, centre))
    z = s * s
    tail = 2.0 * s_low + s * z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9))))
    table_high, table_low = _log_of_step(step)
    high, low = two_sum(k * _LN2_HIGH + table_high, 2.0 * s)
    return two_sum(high, low + (tail + (k * _LN2_LOW + table_low)))


def _checked_log(x: float) -> tuple[float, float]:
    if isinstance(x, int) and x.bit_length() > 1000 and x > 0:
        doublings = x.bit_length() - 1
        return _log(x / (1 << doublings), doublings)
    x = real(x)
    if x <= 0.0:
        raise ValueError("math domain error")
    return _log(x) if x < math.inf else (x, 0.0)


def _ratio(above: tuple[float, float], below: tuple[float, float]) -> float:
    if not math.isfinite(above[0] + below[0]):
        return above[0] / below[0]
    high, low = divide(*above, *below)
    return high + low


def log(x: float, base: float | None = None, /) -> float:
    """The logarithm of `x` to `base`, or the natural logarithm without one."""
    return _checked_log(x)[0] if base is None else _ratio(_checked_log(x), _checked_log(base))


def log2(x: float, /) -> float:
    """The logarithm of `x` to base 2."""
    return _ratio(_checked_log(x), _LN2_PAIR)


def log10(x: float, /) -> float:
    """The logarithm of `x` to base 10."""
    return _ratio(_checked_log(x), _LN10_PAIR)


def power(x: float, y: float, /) -> float:
    """`x` to the power of `y`, as a float."""
    x, y = real(x), real(y)
    if x == 0.0 or y == 0.0 or not (math.isfinite(x) and math.isfinite(y)):
        return math.pow(x, y)  # 0, 1, infinity, NaN or an error, as the C standard lays down
    if x < 0.0 and not y.is_integer():
        raise ValueError("math domain error")
    sign = -1.0 if x < 0.0 and y % 2.0 else 1.0
    high, low = _log(abs(x))
    if high == 0.0 or abs(y * high) > _EXP_RANGE:
        return sign * _exp(y * high, 0.0)
    product, error = two_product(y, high)
    return sign * _exp(product, error + y * low)
