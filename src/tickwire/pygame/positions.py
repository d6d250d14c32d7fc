"""Finds the positions in a game's state, and knows how to put others in their place for a moment."""

import copy
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cache, lru_cache, partial
from types import MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import pygame

from tickwire.portable import OrderedSet

# The search goes breadth first and stops after this many objects, so a large map cannot eat the frame.
MAX_SEARCHED_OBJECTS = 5000

Numbers = tuple[float, ...]
# Where a thing is held. Items of lists and groups come and go, so they all share `ANY_ITEM`.
Route = tuple[object, ...]
ANY_ITEM = ...

_RECTS = (pygame.Rect, getattr(pygame, "FRect", pygame.Rect))
_SHAPES = (*_RECTS, pygame.Vector2)
_NUMBERS = frozenset({int, float})
_LEAVES = _NUMBERS | {bool, str, bytes, type(None), pygame.Surface, pygame.Color}
_COORDINATE = re.compile(r"(.*_|pos|cent(er|re))?[xy]")
_POSITION = re.compile(r"(.*_)?(pos|position|place|location|cent(er|re))s?")
_OTHER_VECTOR = re.compile(
    r"vel|speed|dir|acc|force|gravity|aim|facing|heading|forward|size|scale|normal|delta|move|(^|_)(v|d|dv)(_|$)"
)
# A sprite's groups may be the interface's, and a group's rectangles are where it last drew.
_SKIPPED = frozenset({"_Sprite__g", "spritedict", "lostsprites", "_spritelist", "_spritelayers"})


class Position(NamedTuple):
    """`anchor` is the same from tick to tick, for as long as `owner` lives on."""

    route: Route
    anchor: object
    owner: object
    numbers: Numbers
    # Whole numbers that are not a rectangle's may be cells of a board.
    may_be_cell: bool
    # Shows other numbers, and returns what undoes that.
    show: Callable[[Numbers], Callable[[], None]]


def positions_in(state: object) -> list[Position]:
    found: list[Position] = []
    waiting: deque[tuple[Any, Route]] = deque([(state, ())])
    seen = {id(state)}
    while waiting:
        holder, route = waiting.popleft()
        fields = _fields_of(holder)
        if fields and (axes := _axes_in(fields)) and (type(holder) is dict or not _is_value(type(holder))):
            numbers = tuple(fields[name] for name in axes)
            show = partial(_show_fields, holder, {name: fields[name] for name in axes})
            found.append(
                Position((*route, type(holder), axes), id(holder), holder, numbers, _are_whole(numbers), show)
            )
        for key, step, value in _contents(holder, fields):
            if type(value) in _LEAVES or step in _SKIPPED:
                continue
            inner = (*route, step)
            if key is not _FIXED and (position := _held_position(holder, key, value, inner)):
                found.append(position)
            elif id(value) not in seen and len(seen) < MAX_SEARCHED_OBJECTS and _is_searched(value.__class__):
                seen.add(id(value))
                waiting.append((value, inner))
    return found


# The key of an item that cannot be replaced.
_FIXED = object()


def _contents(holder: Any, fields: dict[Any, Any]) -> Iterator[tuple[Any, Any, Any]]:
    """Each value, with its key in the holder and its step in a route."""
    for key, value in fields.items():
        if type(value) not in _LEAVES:
            yield key, key if type(key) in _LEAVES or _is_value(type(key)) else ANY_ITEM, value
    items: Iterable[Any] = ()
    if isinstance(holder, pygame.sprite.AbstractGroup):
        items = holder.sprites()
    elif isinstance(holder, list | tuple | deque | OrderedSet) and not _LEAVES.issuperset(map(type, holder)):
        items = holder
    is_replaceable = isinstance(holder, list | deque)
    for index, item in zip(range(MAX_SEARCHED_OBJECTS), items, strict=False):
        yield index if is_replaceable else _FIXED, ANY_ITEM, item


def _fields_of(holder: Any) -> dict[Any, Any]:
    if isinstance(holder, dict):
        return holder if len(holder) <= MAX_SEARCHED_OBJECTS else {}
    if isinstance(holder, list | tuple | deque | OrderedSet):
        return {}
    fields: dict[str, Any] = getattr(holder, "__dict__", {})
    if slots := _slots_of(holder.__class__):
        return fields | {name: getattr(holder, name) for name in slots if hasattr(holder, name)}
    return fields


@cache
def _slots_of(cls: Any) -> tuple[str, ...]:
    members = (item for base in cls.__mro__ if "__slots__" in vars(base) for item in vars(base).items())
    return tuple(name for name, member in members if isinstance(member, MemberDescriptorType))


@cache
def _is_searched(cls: Any) -> bool:
    return not issubclass(cls, (type, ModuleType, Enum, type(_is_value), *_SHAPES))


def _is_value(cls: Any) -> bool:
    """Its hash follows from its fields, so it is replaced by a copy and never changed."""
    return cls.__hash__ not in (None, object.__hash__)


def _axes_in(fields: dict[Any, Any]) -> tuple[str, ...]:
    return tuple(name for name in _coordinates_among(tuple(fields)) if type(fields[name]) in _NUMBERS)


def _coordinates_among(keys: tuple[Any, ...]) -> tuple[str, ...]:
    return _coordinate_names(keys) if type(keys[0]) is str else ()


@lru_cache(maxsize=512)
def _coordinate_names(keys: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(
        k for k in keys if type(k) is str and _COORDINATE.fullmatch(k) and not _OTHER_VECTOR.search(k)
    )


@lru_cache(maxsize=1024)
def _meaning_of(name: str) -> tuple[bool, bool]:
    """Whether a vector of that name is a position, and whether a pair of numbers is."""
    is_other = bool(_OTHER_VECTOR.search(name))
    return not is_other, not is_other and bool(_POSITION.fullmatch(name))


def _held_position(holder: Any, key: Any, value: Any, route: Route) -> Position | None:
    """A rectangle, a vector, a pair or a frozen record, which is shown by putting a copy in its place."""
    name = next((step for step in reversed(route) if type(step) is str), "")
    vector_counts, pair_counts = _meaning_of(name)
    axes: tuple[Any, ...] = ()
    if isinstance(value, _RECTS) or (isinstance(value, pygame.Vector2) and vector_counts):
        axes = "x", "y"
    elif type(value) in (tuple, list):
        if pair_counts and len(value) == 2 and _NUMBERS.issuperset(map(type, value)):
            axes = 0, 1
    elif vector_counts and _is_value(type(value)) and _is_searched(value.__class__):
        fields = value._asdict() if hasattr(value, "_asdict") else _fields_of(value)
        axes = _axes_in(fields) if fields else ()
    if not axes or (type(holder) is not dict and _is_value(type(holder))):
        return None
    numbers = tuple(value[axis] if type(axis) is int else getattr(value, axis) for axis in axes)
    anchor, owner = (id(value), value) if route[-1] is ANY_ITEM else ((id(holder), key), holder)
    may_be_cell = not isinstance(value, _SHAPES) and _are_whole(numbers)
    show = partial(_show_copy, holder, key, value, axes)
    return Position((*route, type(value), axes), anchor, owner, numbers, may_be_cell, show)


def _are_whole(numbers: Numbers) -> bool:
    return float not in map(type, numbers)


def _like(original: float, number: float) -> float:
    return round(number) if type(original) is int else number


def _put(holder: Any, key: Any, value: Any) -> None:
    """Past properties and `__setattr__`, which are the game's code."""
    if isinstance(holder, dict | list | deque):
        holder[key] = value
    elif key in getattr(holder, "__dict__", ()):
        vars(holder)[key] = value
    else:
        object.__setattr__(holder, key, value)


def _put_all(holder: Any, values: dict[Any, Any]) -> None:
    for key, value in values.items():
        _put(holder, key, value)


def _show_fields(holder: Any, true: dict[str, float], numbers: Numbers) -> Callable[[], None]:
    _put_all(holder, {name: _like(true[name], number) for name, number in zip(true, numbers, strict=True)})
    return partial(_put_all, holder, true)


def _show_copy(
    holder: Any, key: Any, true: Any, axes: tuple[Any, ...], numbers: Numbers
) -> Callable[[], None]:
    if isinstance(true, _SHAPES):
        return _show_shape(holder, key, true, numbers)
    if type(true) in (tuple, list):
        shown = type(true)(map(_like, true, numbers))
    else:
        changed = {axis: _like(getattr(true, axis), n) for axis, n in zip(axes, numbers, strict=True)}
        if hasattr(true, "_replace"):
            shown = true._replace(**changed)
        else:
            shown = copy.copy(true)
            _put_all(shown, changed)
    _put(holder, key, shown)
    return partial(_put, holder, key, true)


def _show_shape(holder: Any, key: Any, true: Any, numbers: Numbers) -> Callable[[], None]:
    """One that has attributes of its own, as in `class Ball(pygame.Rect)`, is a thing, and is moved itself."""
    x, y = true.x, true.y
    shown = true if getattr(true, "__dict__", None) else true.copy()
    shown.x, shown.y = _like(x, numbers[0]), _like(y, numbers[1])
    _put(holder, key, shown)

    def put_back() -> None:
        true.x, true.y = x, y
        _put(holder, key, true)

    return put_back
