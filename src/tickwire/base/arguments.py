"""Checks of the arguments that users pass, with messages that name the argument."""

from tickwire.base.errors import ArgumentError

# Thirty years, for those who mean "never".
MAX_DURATION_SECONDS = 1e9


def whole_number(argument: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not lowest <= value <= highest:
        raise ArgumentError(f"{argument}= must be a whole number from {lowest} to {highest}, not {value!r}")
    return int(value)


def seconds(argument: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= MAX_DURATION_SECONDS:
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
