"""Decides from its arguments whether an operation that can differ between machines did so this time."""

import math
import sys
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from tickwire.desync.hazards import Kind

# Sums of products of whole numbers below this stay far below 2**53, where every order of adding is exact.
_MAX_EXACT_FACTOR = 2**20
_MAX_EXACT_EXPONENT = 64
# For these exponents NumPy multiplies, divides or takes a square root.
_ARRAY_SHORTCUTS = (-1, 0, 0.5, 1, 2)
# With this many arguments, these are given a time and read no clock.
_TIME_ARGUMENTS = {"gmtime": 1, "strftime": 2}
# On whole numbers, these round only once, at a square root or a division.
_EXACT_ON_WHOLE_NUMBERS = ("length", "magnitude", "distance", "dot", "cross", "normalize")


def multiplies_vectors(left: object, right: object) -> bool:
    """Whether `left * right` is pygame's own dot product. A subclass may have one that is portable."""
    vectors = [each for each in (left, right) if hasattr(each, "epsilon")]
    return bool(vectors) and all(is_from_pygame(type(each), "__mul__") for each in vectors)


def is_from_pygame(cls: type, name: str) -> bool:
    """Whether the class has it from pygame's vectors."""
    owner = getattr(getattr(cls, name, None), "__objclass__", None)
    return owner is not None and owner.__module__ == "pygame.math"


def power_differs(base: Any, exponent: Any, result: Any) -> bool:
    if isinstance(result, float):
        return not _is_exact_power(base, exponent, result)
    if _is_inexact_array(result):
        shortcut = isinstance(exponent, int | float) and exponent in _ARRAY_SHORTCUTS
        return not shortcut and not (_is_whole(base) and _is_whole(exponent) and _is_whole(result))
    return isinstance(result, complex) or (hasattr(result, "epsilon") and not _is_whole(result))


def product_differs(operands: Sequence[Any], result: Any) -> bool:
    """A sum of products, which one processor fuses or reorders and another does not."""
    inexact = isinstance(result, float) or _is_inexact_array(result)
    return inexact and not all(map(_is_whole, operands))


def call_differs(kind: Kind, name: str, arguments: Sequence[Any], options: Mapping[str, Any]) -> bool:
    """`arguments` begin with the object whose method it is. They are as they were before the call."""
    if kind is Kind.vector_sum:
        return not (name.startswith(_EXACT_ON_WHOLE_NUMBERS) and all(map(_is_whole, arguments)))
    if kind is Kind.clock and name in _TIME_ARGUMENTS:
        return len(arguments) < _TIME_ARGUMENTS[name]
    if kind is not Kind.array_sort:
        return True
    if name != "argsort":
        return True
    numpy = sys.modules["numpy"]
    given = dict(zip(("a", "axis", "kind"), arguments, strict=False), **options)
    if given.get("stable") or given.get("kind") in ("stable", "mergesort"):
        return False
    ordered = numpy.moveaxis(numpy.sort(given["a"], given.get("axis", -1)), given.get("axis", -1) or 0, 0)
    return bool((ordered[1:] == ordered[:-1]).any())


def _is_exact_power(base: Any, exponent: Any, result: float) -> bool:
    """Every maths library gets a result right that a float can hold exactly."""
    if not all(isinstance(each, int | float) for each in (base, exponent)):
        return _is_whole(base) and _is_whole(exponent) and _is_whole(result)
    if base in (0, 1) or not all(map(math.isfinite, (base, exponent, result))):
        return True
    numerator, denominator = Fraction(exponent).as_integer_ratio()
    small = abs(numerator) <= _MAX_EXACT_EXPONENT and denominator <= 2
    return small and Fraction(base) ** numerator == Fraction(result) ** denominator


def _is_inexact_array(value: Any) -> bool:
    return type(value).__module__ == "numpy" and value.dtype.kind in "fc"


def _is_whole(value: Any) -> bool:
    if isinstance(value, float):
        return value.is_integer() and abs(value) < _MAX_EXACT_FACTOR
    if _is_inexact_array(value):
        return bool(((value == value.round()) & (abs(value) < _MAX_EXACT_FACTOR)).all())
    if isinstance(value, list | tuple) or (hasattr(value, "epsilon") and hasattr(value, "__len__")):
        return all(map(_is_whole, value))
    return True
