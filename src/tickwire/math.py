"""`math`, with the same bits on every machine and version of Python.

What `math` already computes exactly is passed through. The rest uses only operations that IEEE 754 defines
exactly, is within 2 ulp of the true value, and raises what `math` raises.
"""

import math as _math
from collections.abc import Iterable as _Iterable
from math import (
    ceil,
    comb,
    copysign,
    e,
    fabs,
    factorial,
    floor,
    fmod,
    frexp,
    fsum,
    gcd,
    inf,
    isclose,
    isfinite,
    isinf,
    isnan,
    isqrt,
    lcm,
    ldexp,
    modf,
    nan,
    nextafter,
    perm,
    pi,
    prod,
    remainder,
    sqrt,
    tau,
    trunc,
    ulp,
)

from tickwire.portable.exact import real as _real
from tickwire.portable.exponential import exp, log, log2, log10
from tickwire.portable.exponential import power as pow
from tickwire.portable.trigonometry import acos, asin, atan, atan2, cos, sin, tan

__all__ = [
    "acos", "asin", "atan", "atan2", "ceil", "comb", "copysign", "cos", "degrees", "dist", "e", "exp", "fabs",
    "factorial", "floor", "fmod", "frexp", "fsum", "gcd", "hypot", "inf", "isclose", "isfinite", "isinf",
    "isnan", "isqrt", "lcm", "ldexp", "log", "log2", "log10", "modf", "nan", "nextafter", "perm", "pi", "pow",
    "prod", "radians", "remainder", "sin", "sqrt", "sum", "tan", "tau", "trunc", "ulp",
]  # fmt: skip

# Between these, a sum of squares has neither overflowed nor lost bits to underflow.
_SAFE_SQUARES = (1e-280, 1e280)
_RESCALE = float(2**600)

sum = fsum


def radians(x: float, /) -> float:
    """`x` degrees in radians."""
    return _real(x) * (pi / 180.0)


def degrees(x: float, /) -> float:
    """`x` radians in degrees."""
    return _real(x) * (180.0 / pi)


def hypot(*coordinates: float) -> float:
    """The distance from the origin to the point with these `coordinates`."""
    sides = list(map(_math.fabs, coordinates))
    longest = max((side for side in sides if side == side), default=0.0)
    if longest == inf:
        return inf
    square = longest * longest
    scale = 1 / _RESCALE if square > _SAFE_SQUARES[1] else _RESCALE if square < _SAFE_SQUARES[0] else 1.0
    return sqrt(fsum([(side * scale) * (side * scale) for side in sides])) / scale


def dist(p: _Iterable[float], q: _Iterable[float], /) -> float:
    """The distance between the points `p` and `q`, each given as its coordinates."""
    p, q = tuple(p), tuple(q)
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    return hypot(*[_real(a) - _real(b) for a, b in zip(p, q, strict=True)])
