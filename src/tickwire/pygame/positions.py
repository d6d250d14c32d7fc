"""Finds the positions in a game's state, and knows how to put others in their place for a moment.

It runs on every tick, so it works by columns: all the objects of one class that are held in one way, at once.
"""

import copy
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import cache, lru_cache, partial
from itertools import chain, compress, repeat
from operator import attrgetter, is_, itemgetter, setitem
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import pygame

from tickwire.portable import OrderedSet
from tickwire.state.columns import consume

# More things than this, held in one way, are a map or a swarm, and would eat the frame.
MAX_SMOOTHED_ALIKE = 2000
# The search goes breadth first, and stops after this many columns.
MAX_SEARCHED_COLUMNS = 300

# How things are held: names and classes. The items of a list or a group share `ANY_ITEM`, and of a dict `ANY_KEY`.
Route = tuple[object, ...]
ANY_ITEM, ANY_KEY = 0, 1
# A list of numbers for each axis.
Axes = list[list[float]]
Writer = Callable[[Axes], None]

_RECTS = (pygame.Rect, getattr(pygame, "FRect", pygame.Rect))
_NUMBERS = frozenset({int, float})
_LEAVES = _NUMBERS | {bool, str, bytes, type(None), pygame.Surface, pygame.Color}
_CLOSED = type, ModuleType, FunctionType, MethodType, Enum
# A dict with more names than this is a collection, and no record.
_MOST_FIELDS = 32
_COORDINATE = re.compile(r"(.*_|pos|cent(er|re))?[xy]")
_POSITION = re.compile(r"(.*_)?(pos|position|place|location|cent(er|re))s?")
_NO_POSITION = re.compile(
    r"(^|_)(vel|veloc.*|speeds?|dirs?|directions?|acc|accel.*|forces?|gravity|aim|facing|heading|forward|sizes?"
    r"|scale|normal|delta|move|movement|target|goal|v|d|dv)(_|$)"
)
# A sprite's groups may be the interface's, and a group's rectangles are where it last drew.
_SKIPPED = frozenset({"_Sprite__g", "spritedict", "lostsprites", "_spritelist", "_spritelayers"})


class Positions(NamedTuple):
    """Those of one route. Each has an owner, which lives on from tick to tick, and a label of its dict keys."""

    route: Route
    owners: list[Any]
    labels: list[Any]
    axes: Axes
    # Whole numbers that are not a rectangle's may be cells of a board.
    may_be_cells: bool
    # Given which of them are meant, it returns what sets their numbers.
    writer: Callable[[Sequence[object]], Writer]


class _Column(NamedTuple):
    """Each value is `holder[key]` or an attribute of it. A holder of None cannot take another value."""

    route: Route
    values: list[Any]
    owners: list[Any]
    labels: list[Any]
    holders: list[Any]
    keys: list[Any]

    def where(self, chosen: Sequence[object]) -> "_Column":
        return (
            self if all(chosen) else _Column(self.route, *(list(compress(each, chosen)) for each in self[1:]))
        )

    @property
    def name(self) -> str:
        return next((step for step in reversed(self.route) if type(step) is str), "")


def positions_in(state: object) -> list[Positions]:
    found: list[Positions] = []
    waiting = deque([_Column((), [state], [state], [()], [None], [None])])
    seen: set[int] = set()
    for _ in range(MAX_SEARCHED_COLUMNS):
        if not waiting:
            break
        mixed = waiting.popleft()
        classes = list(map(type, mixed.values))
        for cls in dict.fromkeys(classes):
            if cls in _LEAVES or issubclass(cls, _CLOSED):
                continue
            column = mixed.where(list(map(is_, classes, repeat(cls))))._replace(route=(*mixed.route, cls))
            if values := _values_in(column, cls):
                found.append(values)
            elif issubclass(cls, (*_RECTS, pygame.Vector2)):
                if not _meaning_of(column.name).is_other and (column := _unseen(column, seen)).values:
                    found.append(_shapes_in(column))
            elif (column := _unseen(column, seen)).values:
                for each in _inside(column, cls):
                    found.append(each) if isinstance(each, Positions) else waiting.append(each)
    return found


def _unseen(column: _Column, seen: set[int]) -> _Column:
    ids = list(map(id, column.values))
    if seen.isdisjoint(ids) and len(set(ids)) == len(ids):
        seen.update(ids)
        return column
    chosen = []
    for each in ids:
        chosen.append(each not in seen)
        seen.add(each)
    return column.where(chosen)


def _inside(column: _Column, cls: Any) -> Iterator[_Column | Positions]:
    things = column.values
    if issubclass(cls, pygame.sprite.AbstractGroup):
        yield from _items(column, [tuple(group.sprites()) for group in things], ANY_ITEM)
    if issubclass(cls, list | tuple | deque | OrderedSet):
        yield from _items(column, things, ANY_ITEM)
    elif issubclass(cls, dict):
        is_record = max(map(len, things)) <= _MOST_FIELDS and {str}.issuperset(map(type, chain(*things)))
        yield from _fields(column, things) if is_record else _items(column, things, ANY_KEY)
    else:
        if cls.__dictoffset__:
            yield from _fields(column, list(map(vars, things)))
        if slots := _slots_of(cls):
            yield from _fields(column, things, slots)


def _items(column: _Column, holders: list[Any], step: int) -> Iterator[_Column]:
    counts = list(map(len, holders))
    if not 0 < sum(counts) <= MAX_SMOOTHED_ALIKE:
        return
    values = list(chain.from_iterable(map(dict.values, holders) if step == ANY_KEY else holders))
    if _LEAVES.issuperset(map(type, values)):
        return

    def spread(each: list[Any]) -> list[Any]:
        return list(chain.from_iterable(map(repeat, each, counts)))

    keys = list(chain.from_iterable(map(dict.keys, holders) if step == ANY_KEY else map(range, counts)))
    labels = spread(column.labels)
    if step == ANY_KEY and _LEAVES.issuperset(map(type, keys)):
        labels = list(zip(labels, keys, strict=True))
    replaceable = spread(holders) if isinstance(holders[0], list | deque | dict) else [None] * len(values)
    yield _Column((*column.route, step), values, values, labels, replaceable, keys)


def _fields(
    column: _Column, holders: list[Any], slots: tuple[str, ...] = ()
) -> Iterator[_Column | Positions]:
    """`holders` are dicts, or the objects that have these `slots`."""
    may_change = not _is_value(column.route[-1])
    axes: dict[str, list[Any]] = {}
    for name in slots or dict.fromkeys(chain.from_iterable(holders)):
        if name in _SKIPPED:
            continue
        values = list(map(getattr if slots else dict.get, holders, repeat(name), repeat(None)))
        classes = set(map(type, values))
        if not classes <= _LEAVES:
            replaceable = holders if may_change else [None] * len(values)
            yield _Column(
                (*column.route, name), values, column.values, column.labels, replaceable, [name] * len(values)
            )
        elif classes <= _NUMBERS and may_change and _meaning_of(name).is_coordinate:
            axes[name] = values
    if axes:
        writer = partial(_field_writer, object.__setattr__ if slots else setitem, holders, tuple(axes))
        numbers = list(axes.values())
        yield Positions(
            (*column.route, *axes), column.values, column.labels, numbers, _are_whole(numbers), writer
        )


def _shapes_in(column: _Column) -> Positions:
    axes = [list(map(attrgetter(axis), column.values)) for axis in "xy"]
    writer = partial(_field_writer, setattr, column.values, ("x", "y"))
    return Positions(column.route, column.owners, column.labels, axes, False, writer)


def _values_in(column: _Column, cls: Any) -> Positions | None:
    """Pairs and frozen records, which are shown by putting copies in their place."""
    meaning, first = _meaning_of(column.name), column.values[0]
    names: tuple[Any, ...] = ()
    if cls in (tuple, list):
        if meaning.is_position and set(map(len, column.values)) == {2}:
            names = 0, 1
    elif _is_value(cls) and not meaning.is_other:
        fields = getattr(cls, "_fields", None) or (*_slots_of(cls), *getattr(first, "__dict__", ()))
        names = tuple(name for name in fields if _meaning_of(name).is_coordinate)
    if not names or column.holders[0] is None:
        return None
    axes: list[list[Any]] = [
        list(
            map(itemgetter(name), column.values)
            if type(name) is int
            else map(getattr, column.values, repeat(name), repeat(None))
        )
        for name in names
    ]
    if not _NUMBERS.issuperset(map(type, chain(*axes))):
        return None
    writer = partial(_copy_writer, column, names, axes)
    return Positions(column.route, column.owners, column.labels, axes, _are_whole(axes), writer)


def _field_writer(put: Any, holders: list[Any], names: tuple[str, ...], chosen: Sequence[object]) -> Writer:
    """It goes past properties and `__setattr__`, which are the game's code."""
    meant = list(compress(holders, chosen))

    def write(axes: Axes) -> None:
        for name, numbers in zip(names, axes, strict=True):
            consume(map(put, meant, repeat(name), numbers))

    return write


def _copy_writer(column: _Column, names: tuple[Any, ...], true: Axes, chosen: Sequence[object]) -> Writer:
    meant = list(
        compress(
            zip(column.holders, column.keys, column.values, zip(*true, strict=True), strict=True), chosen
        )
    )

    def write(axes: Axes) -> None:
        for (holder, key, value, own), numbers in zip(meant, zip(*axes, strict=True), strict=True):
            shown = value if numbers == own else _copy_with(value, names, numbers)
            put: Any = setitem if isinstance(holder, dict | list | deque) else object.__setattr__
            put(holder, key, shown)

    return write


def _copy_with(value: Any, names: tuple[Any, ...], numbers: tuple[float, ...]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(numbers)
    changes = dict(zip(names, numbers, strict=True))
    if hasattr(value, "_replace"):
        return value._replace(**changes)
    shown = copy.copy(value)
    consume(map(object.__setattr__, repeat(shown), names, numbers))
    return shown


class _Meaning(NamedTuple):
    is_coordinate: bool
    is_position: bool
    is_other: bool


@lru_cache(maxsize=1024)
def _meaning_of(name: str) -> _Meaning:
    if _NO_POSITION.search(name):
        return _Meaning(False, False, True)
    return _Meaning(bool(_COORDINATE.fullmatch(name)), bool(_POSITION.fullmatch(name)), False)


@cache
def _slots_of(cls: Any) -> tuple[str, ...]:
    members = (item for base in cls.__mro__ if "__slots__" in vars(base) for item in vars(base).items())
    return tuple(name for name, member in members if isinstance(member, MemberDescriptorType))


def _is_value(cls: Any) -> bool:
    """Its hash follows from its fields, so it is replaced by a copy and never changed."""
    return cls.__hash__ not in (None, object.__hash__)


def _are_whole(axes: Axes) -> bool:
    return float not in map(type, chain(*axes))
