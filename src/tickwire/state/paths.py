"""Where a value is within a state: as data, and as text that reads like Python."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from enum import Enum
from itertools import accumulate
from typing import Any

from tickwire.base.text import printable

# One move from a value to a part of it:
#   ("attr", name)     an attribute
#   ("item", key)      an index or a dict key; a tuple of indexes for a NumPy array
#   ("member", n)      the nth member of a set or key of a dict
#   ("value", n)       the nth value of a dict whose keys are objects
#   ("saved", None)    what a registered `save` returns
Step = tuple[str, Any]

# How a column was drawn from the one before it. It lets a fault deep in a column be traced to the root.
#   ("attr", name), ("saved", None)     one part of each value
#   ("attr", name, cls)                 the same, where the game can change that attribute of its class
#   ("item" or "member", lengths)       the contents of each value, end to end
#   ("value", lengths, keys)            the same for dicts
#   ("among", marks, mark)              the values that bear one mark
#   ("at", index)                       a single value
Label = tuple[Any, ...]
SAME: Label = ("same",)
OWNER: Label = ("same", "owner")  # of bound methods: the object and the name

_SHOWN_STEPS = 40
_SHOWN_KEY_CHARS = 80


class _Absent(Enum):
    ABSENT = "absent"

    def __repr__(self) -> str:
        return "<absent>"

    __str__ = __repr__


ABSENT = _Absent.ABSENT


class RefusalError(Exception):
    """The value at `index` of the column in hand cannot be captured or restored."""

    def __init__(self, problem: str, index: int = 0) -> None:
        self.problem = problem
        self.index = index


def format_path(steps: Sequence[Step]) -> str:
    """The path as text. The middle of a very long one is left out."""
    if len(steps) > _SHOWN_STEPS:
        half = _SHOWN_STEPS // 2
        steps = [*steps[:half], ("attr", f"<{len(steps) - 2 * half} more>"), *steps[-half:]]
    path = "game"
    for move, key in steps:
        if move == "attr":
            path += f".{key}"
        elif move == "item":
            path += f"[{_format_key(key)}]"
        elif move == "member":
            path = f"list({path})[{key}]"
        elif move == "value":
            path = f"list({path}.values())[{key}]"
        else:
            path = f"save({path})"
    return printable(path)


def _format_key(key: Any) -> str:
    if isinstance(key, Enum):
        return f"{type(key).__name__}.{key.name}"
    try:
        text = ", ".join(map(repr, key)) if type(key) is tuple and len(key) > 1 else repr(key)
    except Exception:  # a game's own __repr__, or an int with too many digits
        text = f"<{type(key).__name__}>"
    return text if len(text) <= _SHOWN_KEY_CHARS else f"{text[:_SHOWN_KEY_CHARS]}..."


def _reads_as_key(key: Any) -> bool:
    cls: Any = type(key)
    return cls.__repr__ is not object.__repr__


def owner_of(
    labels: Sequence[Label], counts: Callable[[type], bool] = lambda cls: True
) -> tuple[type | None, str]:
    """The nearest class that `counts` and that holds the column which `labels` lead to, and by which attribute."""
    owned = ((label[2], label[1]) for label in reversed(labels) if label[0] == "attr" and len(label) > 2)
    return next((owner for owner in owned if counts(owner[0])), (None, ""))


def trace(labels: Sequence[Label], index: int, may_print: Callable[[Any], bool] = _reads_as_key) -> str:
    """The path of the value at `index` of the column that `labels` lead to."""
    steps: list[Step] = []
    for move, *about in reversed(labels):
        if move in ("attr", "saved"):
            steps.append((move, about[0]))
        elif move == "at":
            index = about[0]
        elif move == "among":
            index = [place for place, mark in enumerate(about[0]) if mark == about[1]][index]
        elif move != "same":
            starts = [0, *accumulate(about[0])]
            owner = bisect_right(starts, index) - 1
            if move == "value" and may_print(about[1][index]):
                steps.append(("item", about[1][index]))
            else:
                steps.append((move, index - starts[owner]))
            index = owner
    return format_path(steps[::-1])
