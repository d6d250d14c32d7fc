"""Columns: lists of values of one class. Capture works on them, so that the loops over values run in C."""

import gc
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import accumulate, groupby, pairwise
from operator import iconcat
from typing import Any

from tickwire.state.envelope import SCALARS
from tickwire.state.paths import RefusalError

Column = list[Any]


class CollectorPaused:
    """A walk makes no garbage, and the collector would scan its growing stack and results again and again."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._was_enabled:
            gc.enable()


def consume(calls: Iterable[Any]) -> None:
    """Exhausts a `map`, which is a loop at the speed of C."""
    deque(calls, 0)


def flatten(parts: Iterable[Iterable[Any]]) -> Column:
    return reduce(iconcat, parts, [])


def cut(flat: Any, lengths: list[int]) -> Iterator[Any]:
    """Undoes `flatten`."""
    return iter([flat[start:end] for start, end in pairwise(accumulate(lengths, initial=0))])


def map_distinct(function: Callable[[Any], Any], column: Column) -> Iterator[Any]:
    """Calls `function` at once, and once for each distinct value. A refusal gets the place of its value."""
    results = {}
    for value in dict.fromkeys(column):
        try:
            results[value] = function(value)
        except RefusalError as refusal:
            raise RefusalError(refusal.problem, column.index(value)) from None
    return map(results.__getitem__, column)


def is_one_class(column: Column) -> bool:
    """Whether all values have exactly one type. `groupby` is the quickest loop, and stops at an odd one."""
    runs = groupby(column, type)
    next(runs, None)
    return next(runs, None) is None


def is_plain(column: Column) -> bool:
    """Whether it holds only scalars, bytes and tuples of those.

    Nothing else from a capture may be indexed, iterated or printed: to index a forged `defaultdict` is to
    call a function of the sender's choice.
    """
    while not (classes := set(map(type, column))) <= SCALARS:
        if not classes <= SCALARS | {bytes, tuple}:
            return False
        column = flatten(value for value in column if type(value) is tuple)
    return True


def group(keys: list[Any], column: Column) -> tuple[list[int], dict[Any, Column]]:
    """Splits a column by key. Gives each value's group number, and the groups in order of appearance."""
    groups: dict[Any, Column] = defaultdict(list)
    for key, value in zip(keys, column, strict=True):
        groups[key].append(value)
    numbers = {key: number for number, key in enumerate(groups)}
    return list(map(numbers.__getitem__, keys)), groups
