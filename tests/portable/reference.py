"""The true values of the maths functions, to 60 digits or more, by methods other than the library's."""

import decimal
import math
from decimal import Decimal
from functools import cache

DIGITS = 70


def _context(digits):
    return decimal.localcontext(prec=digits, Emin=-99999, Emax=99999)


@cache
def pi():
    """By the arithmetic-geometric mean."""
    with _context(460):
        a, b, t = Decimal(1), Decimal("0.5").sqrt(), Decimal("0.25")
        for step in range(10):
            a, b, t = (a + b) / 2, (a * b).sqrt(), t - 2**step * ((a - b) / 2) ** 2
        return (a + b) ** 2 / (4 * t)


def sin(x, quarter_turns=0):
    with _context(450):
        x = (x + quarter_turns * pi() / 2).remainder_near(2 * pi())
    term = total = +x
    for n in range(2, 90, 2):
        term *= -x * x / (n * (n + 1))
        total += term
    return total


def atan2(y, x):
    if x < 0:
        return pi().copy_sign(y) - atan2(y, -x)
    for _ in range(5):
        x += (x * x + y * y).sqrt()
    return 32 * sum((-1) ** n * (y / x) ** (2 * n + 1) / (2 * n + 1) for n in range(25)) if y else y


FUNCTIONS = {
    "sin": sin,
    "cos": lambda x: sin(x, 1),
    "tan": lambda x: sin(x) / sin(x, 1),
    "atan2": atan2,
    "atan": lambda x: atan2(x, Decimal(1)),
    "asin": lambda x: atan2(x, (1 - x * x).sqrt()),
    "acos": lambda x: atan2((1 - x * x).sqrt(), x),
    "exp": Decimal.exp,
    "log": lambda x, base=None: x.ln() / (base.ln() if base else 1),
    "log2": lambda x: x.ln() / Decimal(2).ln(),
    "log10": Decimal.log10,
    "pow": lambda x, y: (x.ln() * y).exp(),
    "hypot": lambda *sides: sum(side * side for side in sides).sqrt(),
}


def error_in_ulps(name, arguments, result):
    with _context(DIGITS):
        true = FUNCTIONS[name](*map(Decimal, arguments))
        return float(abs(Decimal(result) - true) / Decimal(math.ulp(float(true))))
