"""Arithmetic beyond a float's precision, from which the maths functions take their constants and tables.

Python's integers are exact, and the quotient of two is correctly rounded, so all this is the same everywhere.
A fixed-point number here is an integer that counts units of 2**-BITS.
"""

BITS = 160
ONE = 1 << BITS

_SPLITTER = 134217729.0  # 2**27 + 1


def arctangent(numerator: int, denominator: int, bits: int = BITS) -> int:
    """atan of a ratio from 0 to 1, by Euler's series."""
    square = numerator * numerator
    norm = square + denominator * denominator
    term = (numerator * denominator << bits) // norm
    total = index = 0
    while term:
        total += term
        index += 2
        term = term * index * square // ((index + 1) * norm)
    return total


def logarithm(numerator: int, denominator: int) -> int:
    """log of a ratio, as twice an inverse hyperbolic tangent."""
    if numerator < denominator:
        return -logarithm(denominator, numerator)
    gap, span = numerator - denominator, numerator + denominator
    term = (gap << BITS) // span
    total, index = 0, 1
    while term:
        total += term // index
        index += 2
        term = term * gap * gap // (span * span)
    return 2 * total


def quarter_turn(bits: int = BITS) -> int:
    """pi / 2, by Machin's formula."""
    return 8 * arctangent(1, 5, bits) - 2 * arctangent(1, 239, bits)


def as_pair(fixed: int, bits: int = BITS) -> tuple[float, float]:
    """The nearest float, and what it leaves over."""
    high = fixed / (1 << bits)
    numerator, denominator = high.as_integer_ratio()
    return high, (fixed - (numerator << bits) // denominator) / (1 << bits)


def as_short_pair(fixed: int, places: int) -> tuple[float, float]:
    """Like `as_pair`, but the first has few binary places, so that its small multiples are exact."""
    high = fixed >> (BITS - places) << (BITS - places)
    return high / ONE, (fixed - high) / ONE


def two_sum(a: float, b: float) -> tuple[float, float]:
    """a + b, and its rounding error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def two_product(a: float, b: float) -> tuple[float, float]:
    """a * b, and its rounding error, by Dekker's method. Neither may be near overflow."""
    product = a * b
    scaled = a * _SPLITTER
    a_high = scaled - (scaled - a)
    scaled = b * _SPLITTER
    b_high = scaled - (scaled - b)
    a_low, b_low = a - a_high, b - b_high
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def divide(high: float, low: float, by_high: float, by_low: float) -> tuple[float, float]:
    """The quotient of two pairs, as a pair."""
    quotient = high / by_high
    product, error = two_product(quotient, by_high)
    return quotient, ((high - product) - error + low - quotient * by_low) / by_high


def real(x: float) -> float:
    """`x` as a float. Like the functions of `math`, and unlike `float`, it refuses text."""
    if not hasattr(x, "__float__") and not hasattr(x, "__index__"):
        raise TypeError(f"must be real number, not {type(x).__name__}")
    return float(x)
