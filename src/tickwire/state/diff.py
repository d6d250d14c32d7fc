"""Finds where two states differ. It sees exactly what a capture does."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count, islice
from math import copysign, inf
from typing import Any

from tickwire.state import layouts, numpy_types, registry
from tickwire.state.align import align
from tickwire.state.codec import TypeCodec
from tickwire.state.columns import CollectorPaused, Column, consume, is_one_class
from tickwire.state.envelope import SCALARS, Name
from tickwire.state.keys import constant_name, exact_key, sort_members
from tickwire.state.layouts import ClassLayout, layout_of
from tickwire.state.paths import ABSENT, RefusalError, Step, format_path
from tickwire.state.writer import capture

# More than anyone reads, and it bounds the time and memory that two unrelated states take.
MAX_DIFFERENCES = 10_000
# The same bound for differences that lie deep: the steps of all their paths together.
MAX_DIFFERENCE_STEPS = 500_000

# A path as a linked list, which costs nothing to extend: the path before, a step, and its rank among its
# siblings.
_PathNode = tuple["_PathNode", Step, int] | None
_Entry = tuple[Any, Any, _PathNode]

OTHER_OBJECT = "it points to another object, or to a copy"

_CONTAINERS = (list, dict, tuple)
# This many siblings are worth comparing by columns.
_MIN_COLUMN_ITEMS = 16
# A large container is compared this many items at a time.
_PART_ITEMS = 2048
_VALUES_PER_OBJECT = 10


@dataclass(frozen=True)
class Difference:
    """One place where two states differ.

    `path` names the place as Python would, such as `game.units[7].hp`, and `steps` is the same path as data.
    `expected` and `actual` are the two values there. `where` is the line of code to blame, such as
    "units.py:42", or None if it is not known. `note` says what differs when the two values do not show it.
    """

    path: str
    expected: Any
    actual: Any
    where: str | None = None
    steps: tuple[Step, ...] = ()
    note: str = ""


def diff(expected: Any, actual: Any) -> list[Difference]:
    """Where `actual` differs from `expected`, in the order of the state.

    The list is empty exactly when their checksums are equal.

    A value that is missing prints as `<absent>`. An index in a path is the one in `actual`, unless the item is only in
    `expected`. One entity more or less is one difference. The items of two lists are matched by their `id` attribute
    if they have one, and by their contents if not. A random generator or a set is one difference at its own path.
    """
    if capture(expected) == capture(actual):
        return []
    comparison = Comparison(expected, actual)
    with CollectorPaused():
        consume(comparison.run())
    return comparison.differences


def _same_scalar(expected: Any, actual: Any) -> bool:
    if type(expected) is not type(actual) or type(expected) not in SCALARS:
        return False
    if expected == actual:
        return type(expected) is not float or copysign(1, expected) == copysign(1, actual)
    return bool(expected != expected and actual != actual)


def _same_scalars(expected: Column, actual: Column) -> bool:
    return SCALARS.issuperset(map(type, expected + actual)) and capture(expected) == capture(actual)


class Comparison:
    """Pairs each mutable object with one on the other side. A second partner means that sharing differs.

    The contents of big containers are paired first. So `game.units` decides which unit is which, and a
    `game.leader` that points to another unit is one difference and not one for each field.
    """

    def __init__(self, expected: Any, actual: Any) -> None:
        """Of two states whose captures differ."""
        self._roots = expected, actual
        self._queue: list[tuple[float, int, Callable[..., Iterator[int]], tuple[Any, ...]]] = []
        self._serial = count()
        self._steps = 0
        self._partners: dict[int, Any] = {}
        self._taken: dict[int, Any] = {}
        self._found: list[tuple[list[int], Difference]] = []

    def run(self) -> Iterator[int]:
        """It may be paused at each yield, which gives the number of values that it looks at next."""
        self._visit(*self._roots, None, 0)
        while self._queue and not self._is_full():
            _, _, compare, arguments = heappop(self._queue)
            yield from compare(*arguments)

    @property
    def differences(self) -> list[Difference]:
        found = [difference for _, difference in sorted(self._found, key=lambda entry: entry[0])]
        return found or [Difference("game", *self._roots, note="its objects are linked in another way")]

    def _is_full(self) -> bool:
        return len(self._found) >= MAX_DIFFERENCES or self._steps >= MAX_DIFFERENCE_STEPS

    def _report(self, expected: Any, actual: Any, path: _PathNode, note: str = "") -> None:
        if self._is_full():
            return
        steps, ranks = [], []
        while path:
            path, step, rank = path
            steps.append(step)
            ranks.append(rank)
        steps.reverse()
        self._steps += len(steps)
        self._found.append(
            (ranks[::-1], Difference(format_path(steps), expected, actual, None, tuple(steps), note))
        )

    def _visit(self, expected: Any, actual: Any, path: _PathNode, siblings: float) -> None:
        if type(expected) in SCALARS or type(actual) in SCALARS:
            if not _same_scalar(expected, actual):
                self._report(expected, actual, path)
        elif expected is ABSENT or actual is ABSENT:
            self._report(expected, actual, path)
        else:
            heappush(self._queue, (-siblings, next(self._serial), self._compare, (expected, actual, path)))

    def _compare(self, expected: Any, actual: Any, path: _PathNode) -> Iterator[int]:
        yield _VALUES_PER_OBJECT
        names = constant_name(expected), constant_name(actual)
        if any(names):
            if names[0] != names[1]:
                self._report(expected, actual, path)
            return
        layout, other = layout_of(type(expected)), layout_of(type(actual))
        if layout.name != other.name:
            self._report(expected, actual, path)
        elif layout.shared and not self._pair(expected, actual, path):
            return
        elif layout.codec.form == "whole":
            if capture(expected) != capture(actual):
                self._report(expected, actual, path)
        elif layout.codec.form == "array":
            self._compare_arrays(layout, expected, actual, path)
        else:
            self._compare_fields(layout.fields(expected), other.fields(actual), expected, actual, path)
            if compare := _CONTENTS.get(layout.codec.form):
                yield from (
                    compare(self, layout.codec.contents(expected), other.codec.contents(actual), path) or ()
                )

    def _pair(self, expected: Any, actual: Any, path: _PathNode) -> bool:
        """Whether the two meet for the first time."""
        if id(expected) not in self._partners and id(actual) not in self._taken:
            self._partners[id(expected)] = actual
            self._taken[id(actual)] = expected
            return True
        if self._partners.get(id(expected)) is not actual:
            self._report(expected, actual, path, OTHER_OBJECT)
        return False

    def _compare_fields(
        self, left: dict[str, Any], right: dict[str, Any], expected: Any, actual: Any, path: _PathNode
    ) -> None:
        if list(left) != list(right):
            if _order_differs(left, right):
                self._report(expected, actual, path, "its attributes were first set in another order")
            left = left | {name: ABSENT for name in right if name not in left}
        for rank, (name, mine) in enumerate(left.items()):
            self._visit_field(mine, right.get(name, ABSENT), path, name, rank)

    def _visit_field(self, expected: Any, actual: Any, owner: _PathNode, name: str, rank: int) -> None:
        if not _same_scalar(expected, actual):
            siblings = inf if type(expected) in _CONTAINERS else 0
            self._visit(expected, actual, (owner, ("attr", name), rank), siblings)

    def _compare_sequences(
        self, expected: Sequence[Any], actual: Sequence[Any], path: _PathNode, move: str = "item"
    ) -> Iterator[int]:
        yield len(expected) // 8
        expected, actual = list(expected), list(actual)
        if len(expected) >= _MIN_COLUMN_ITEMS and _same_scalars(expected, actual):
            return
        entries = (
            (
                ABSENT if mine is None else expected[mine],
                ABSENT if theirs is None else actual[theirs],
                (path, (move, mine if theirs is None else theirs), rank),
            )
            for rank, (mine, theirs) in enumerate(align(expected, actual))
            if mine is None or theirs is None or not _same_scalar(expected[mine], actual[theirs])
        )
        yield from self._visit_all(entries, max(len(expected), len(actual)))

    def _visit_all(self, entries: Iterator[_Entry], siblings: int) -> Iterator[int]:
        while part := list(islice(entries, _PART_ITEMS)):
            yield 2 * len(part)
            self._visit_part(part, siblings)

    def _visit_part(self, entries: list[_Entry], siblings: int) -> None:
        both = [entry for entry in entries if entry[0] is not ABSENT and entry[1] is not ABSENT]
        if len(both) >= _MIN_COLUMN_ITEMS:
            heappush(self._queue, (-siblings, next(self._serial), self._compare_by_columns, (both, siblings)))
            entries = [entry for entry in entries if entry[0] is ABSENT or entry[1] is ABSENT]
        for entry in entries:
            self._visit(*entry, siblings)

    def _compare_by_columns(self, entries: list[_Entry], siblings: int) -> Iterator[int]:
        """Compares instances of one class by columns, which skips the equal fields at little cost."""
        yield 2 * len(entries)
        left, right = (_columns([entry[side] for entry in entries]) for side in (0, 1))
        if left is None or right is None or left[0] != right[0] or list(left[1]) != list(right[1]):
            for entry in entries:
                self._visit(*entry, siblings)
            return
        rows = [row for row, entry in enumerate(entries) if self._pair(*entry)]
        for rank, (name, mine) in enumerate(left[1].items()):
            theirs = right[1][name]
            if _same_scalars(mine, theirs):
                continue
            yield len(rows)
            for row in rows:
                self._visit_field(mine[row], theirs[row], entries[row][2], name, rank)

    def _compare_members(self, expected: Any, actual: Any, path: _PathNode) -> Iterator[int]:
        return self._compare_sequences(expected, actual, path, "member")

    def _compare_sets(self, expected: Any, actual: Any, path: _PathNode) -> None:
        left, right = (list(map(exact_key, sort_members(members))) for members in (expected, actual))
        if left != right:
            self._report(expected, actual, path)

    def _compare_saved(self, expected: Any, actual: Any, path: _PathNode) -> None:
        self._visit(expected, actual, (path, ("saved", None), 0), inf)

    def _compare_mappings(
        self, expected: dict[Any, Any], actual: dict[Any, Any], path: _PathNode
    ) -> Iterator[int]:
        yield len(expected)
        left = _by_exact_key(expected)
        yield len(actual)
        right = _by_exact_key(actual)
        yield len(actual) // 2
        if left is None or right is None:
            self._compare_by_position(expected, actual, path)
            return
        if _order_differs(left, right):
            self._report(expected, actual, path, "its keys are in another order")
        yield len(actual) // 2
        entries = (
            (left.get(exact, _NO_ENTRY)[1], right.get(exact, _NO_ENTRY)[1], (path, ("item", key), rank))
            for rank, (exact, (key, _)) in enumerate((left | right).items())
        )
        yield from self._visit_all(entries, max(len(left), len(right)))

    def _compare_by_position(self, expected: dict[Any, Any], actual: dict[Any, Any], path: _PathNode) -> None:
        left, right = list(expected.items()), list(actual.items())
        for rank, (mine, theirs) in enumerate(align(list(expected), list(actual))):
            place = mine if theirs is None else theirs
            my_key, my_value = _NO_ENTRY if mine is None else left[mine]
            their_key, their_value = _NO_ENTRY if theirs is None else right[theirs]
            self._visit(my_key, their_key, (path, ("member", place), rank), len(left) - 0.5)
            if mine is not None and theirs is not None:
                self._visit(my_value, their_value, (path, ("value", place), rank), len(left) - 0.5)

    def _compare_arrays(self, layout: ClassLayout, expected: Any, actual: Any, path: _PathNode) -> None:
        if layout.fields(expected) != layout.fields(actual):
            self._report(expected, actual, path, "its shape or dtype differs")
            return
        numpy = sys.modules["numpy"]
        if expected.dtype.hasobject:
            places, compare = range(expected.size), self._visit
        else:
            left, right = (numpy_types.canonical(a).reshape(-1, 1).view("u1") for a in (expected, actual))
            places, compare = numpy.flatnonzero((left != right).any(axis=1))[:MAX_DIFFERENCES], None
        for place in places:
            index = tuple(map(int, numpy.unravel_index(place, expected.shape)))
            below = (path, ("item", index[0] if len(index) == 1 else index), int(place))
            if compare:
                compare(expected[index], actual[index], below, expected.size)
            else:
                self._report(expected[index], actual[index], below)


_NO_ENTRY = (ABSENT, ABSENT)
_CONTENTS: dict[str, Callable[[Comparison, Any, Any, _PathNode], Iterator[int] | None]] = {
    "sequence": Comparison._compare_sequences,
    "members": Comparison._compare_members,
    "set": Comparison._compare_sets,
    "mapping": Comparison._compare_mappings,
    "saved": Comparison._compare_saved,
}


def _columns(values: Column) -> tuple[Name, dict[str, Column]] | None:
    """The attributes of mutable instances that are all alike."""
    cls = type(values[0])
    if not is_one_class(values) or cls in SCALARS or cls in registry.asset_classes:
        return None
    layout = layouts.cache.get(cls)
    if not (layout and layout.shared and layout.attributes and type(layout.codec) is TypeCodec):
        return None
    columns = layout.attributes.uniform_columns(values) if layout.attributes.verbatim else None
    return None if columns is None else (layout.name, columns)


def _order_differs(left: dict[Any, Any], right: dict[Any, Any]) -> bool:
    return [key for key in left if key in right] != [key for key in right if key in left]


def _by_exact_key(mapping: dict[Any, Any]) -> dict[Any, tuple[Any, Any]] | None:
    """The entries under keys that tell 1 from 1.0. None if some keys have only their identity."""
    try:
        entries = {
            entry[0] if type(entry[0]) in (int, str) else exact_key(entry[0]): entry
            for entry in mapping.items()
        }
    except RefusalError:
        return None
    return entries if len(entries) == len(mapping) else None
