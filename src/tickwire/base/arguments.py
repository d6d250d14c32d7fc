"""Checks of the arguments that users pass, with messages that name the argument."""

from typing import TypeGuard

from tickwire.base.errors import ArgumentError

# Thirty years, for those who mean "never".
MAX_DURATION_SECONDS = 1e9


def is_whole(value: object) -> TypeGuard[int]:
    """To Python, True is the number 1. Passed in place of a number, it is a mistake."""
    return isinstance(value, int) and not isinstance(value, bool)


def is_number(value: object) -> TypeGuard[float]:
    return is_whole(value) or isinstance(value, float)


def whole_number(argument: str, value: object, lowest: int, highest: int) -> int:
    if not is_whole(value) or not lowest <= value <= highest:
        raise ArgumentError(f"{argument}= must be a whole number from {lowest} to {highest}, not {value!r}")
    return int(value)


def seconds(argument: str, value: object) -> float:
    if not is_number(value) or not 0 < value <= MAX_DURATION_SECONDS:
        raise ArgumentError(f"{argument}= must be a number of seconds above 0 and up to 1e9, not {value!r}")
    return float(value)


def flag(argument: str, value: object) -> bool:
    """Text such as "no" would count as true."""
    if value not in (None, False, True):
        raise ArgumentError(f"{argument}= must be True or False, not {value!r}")
    return bool(value)


def optional_text(argument: str, value: object) -> str | None:
    if value is not None and not isinstance(value, str):
        raise ArgumentError(f"{argument}= must be text or None, not {type(value).__name__}")
    return value
