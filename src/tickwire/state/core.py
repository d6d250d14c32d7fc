"""The interface between the column walk and each built-in type.

Capture works on columns: lists of values of one class, so that the loops over values run in C. Writing and
reading are generators that yield the columns they need, and so a deep state takes no Python stack.
"""

import gc
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, repeat
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from tickwire.state.envelope import SCALARS
from tickwire.state.paths import Label

if TYPE_CHECKING:
    from tickwire.state.reader import Reader
    from tickwire.state.writer import Writer

T = TypeVar("T")

Column = list[Any]
Writing = Iterator[tuple[Column, Label]]  # yields the columns to write next
Reading = Generator[tuple[int, Label], Column, T]  # yields the size of a column, and is sent that column
# How `diff` compares the contents. "whole" is one difference, whatever differs within.
Form = Literal["fields", "whole", "sequence", "members", "mapping", "set", "array", "saved"]


class Core:
    """What an object holds apart from its attributes. This base is that of a plain class: nothing."""

    base: Any = object
    # Mutable, so that its identity is state.
    shared = True
    # Built from its parts in one go, so each must be complete before the next begins.
    singly = False
    form: Form = "fields"

    def write(self, writer: "Writer", column: Column) -> Writing:
        return iter(())

    def create(self, reader: "Reader", cls: type, count: int) -> Reading[Column]:
        """Makes the objects. Mutable ones are still empty, so that their contents can point back at them."""
        yield from ()
        return list(map(self.base.__new__, repeat(cls, count)))

    def fill(self, reader: "Reader", column: Column) -> Reading[None]:
        yield from ()

    def fields(self, value: Any) -> dict[str, Any]:
        """The parts that read as attributes."""
        return {}

    def contents(self, value: Any) -> Any:
        """The other parts, as `form` describes them. No method of a subclass is called."""
        return ()


@contextmanager
def collector_paused() -> Iterator[None]:
    """A walk makes no garbage, and the collector would scan its growing stack and results again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def run(calls: Iterable[Any]) -> None:
    """Exhausts a `map`, which is a loop at the speed of C."""
    deque(calls, 0)


def flatten(parts: Iterable[Iterable[Any]]) -> Column:
    flat: Column = []
    run(map(flat.extend, parts))
    return flat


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
    groups: dict[Any, Column] = {key: [] for key in dict.fromkeys(keys)}
    run(map(list.append, map(groups.__getitem__, keys), column))
    numbers = {key: number for number, key in enumerate(groups)}
    return list(map(numbers.__getitem__, keys)), groups
