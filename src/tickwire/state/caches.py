"""Tells what a `cached_property` worked out for the game's rules, which is state, from what it did for others.

Python keeps both in the same place, so each such property is replaced with one that marks the second sort. The
rules never get a marked value: they work out their own, as they would on a machine that draws nothing.

On a frozen dataclass or a named tuple a cached value is never state, since these are values. Reading a replaced
property costs a Python call, as a `property` does, and `vars(obj)` shows drawing's values in a wrapper. Clearing one
with `del` or `vars(obj).pop` works as before. `copy.deepcopy` leaves drawing's values out of the copy.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from types import CodeType, FrameType, MemberDescriptorType
from typing import Any, TypeVar

from tickwire.state import registry
from tickwire.state.paths import ABSENT

F = TypeVar("F", bound=Callable[..., Any])

# Where attrs keeps a hash, which differs between processes. None there means that it is yet to be computed.
ATTRS_HASH = "_attrs_cached_hash"
# Caches that their libraries keep up to date, and that tracking does not cover. A graph's views of its edges hold
# a built-in method, and a sorted list builds an index when it is first read by position.
_NEVER_STALE: dict[tuple[str, str], dict[str, Callable[[], Any] | None]] = {
    ("networkx", "Graph"): dict.fromkeys(["edges", "in_edges", "out_edges"]),
    ("sortedcontainers", "SortedList"): {"_index": list, "_offset": int},
}

# By id, since a code object is slow to hash.
_rules: dict[int, CodeType] = {}


def runs_rules(function: F) -> F:
    """Declares that all which `function` calls is the game's `__init__` or `step`."""
    _rules[id(function.__code__)] = function.__code__
    return function


def _is_called_by_rules() -> bool:
    """The stack also shows a `step` that a game's own test calls, and keeps a drawing thread apart."""
    frame: FrameType | None = sys._getframe(2)
    while frame and id(frame.f_code) not in _rules:
        frame = frame.f_back
    return frame is not None


class NotState:
    """A cached value that the rules did not ask for."""

    __slots__ = ("value",)

    def __init__(self, value: Any = ABSENT) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        """A deep copy of the object starts without the value, which may be something that cannot be copied."""
        return NotState, ()

    def __eq__(self, other: object) -> bool:
        """For a class that compares `vars(self)`."""
        return bool(self.value == (other.value if type(other) is NotState else other))

    def __repr__(self) -> str:
        return repr(self.value)


class TrackedProperty(cached_property[Any]):
    """Stands in for a `cached_property`."""

    def __init__(self, function: Callable[[Any], Any], name: str) -> None:
        super().__init__(function)
        self.attrname = self._name = name

    def __get__(self, obj: Any, owner: type | None = None) -> Any:
        if obj is None:
            return self
        held = self._held(obj)
        if held is not ABSENT and type(held) is not NotState:
            return held
        for_rules = _is_called_by_rules()
        if held is not ABSENT:
            if not for_rules and held.value is not ABSENT:
                return held.value
            self.__delete__(obj)
        # A second copy of an asset would not be that asset.
        is_asset = held is not ABSENT and id(held.value) in registry.asset_keys
        value = held.value if is_asset else self.func(obj)
        self.__set__(obj, value if for_rules else NotState(value))
        return value

    def __set__(self, obj: Any, value: Any) -> None:
        obj.__dict__[self._name] = value

    def __delete__(self, obj: Any) -> None:
        if obj.__dict__.pop(self._name, ABSENT) is ABSENT:
            raise AttributeError(f"{type(obj).__name__!r} object has no attribute {self._name!r}")

    def _held(self, obj: Any) -> Any:
        return obj.__dict__.get(self._name, ABSENT)


class TrackedSlot(TrackedProperty):
    """Stands in for the slot into which attrs turns a `cached_property`."""

    def __init__(self, function: Callable[[Any], Any], slot: MemberDescriptorType) -> None:
        super().__init__(function, slot.__name__)
        self.slot = slot

    def __set__(self, obj: Any, value: Any) -> None:
        self.slot.__set__(obj, value)

    def __delete__(self, obj: Any) -> None:
        self.slot.__delete__(obj)

    def _held(self, obj: Any) -> Any:
        with suppress(AttributeError):
            return self.slot.__get__(obj)
        return ABSENT


def track(cls: type) -> list[str]:
    """Replaces the cached properties of a class and its bases, and gives their names."""
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        in_slots = _moved_to_slots(base)
        for name, member in list(vars(base).items()):
            if type(member) is cached_property:
                type.__setattr__(base, name, TrackedProperty(member.func, member.attrname or name))
            elif type(member) is MemberDescriptorType and name in in_slots:
                type.__setattr__(base, name, TrackedSlot(in_slots[name], member))
        members.update(vars(base))
    return [name for name, member in members.items() if issubclass(type(member), TrackedProperty)]


def _moved_to_slots(cls: type) -> dict[str, Any]:
    """attrs hands their functions to a `__getattr__` of its own making, as a default argument."""
    function: Any = vars(cls).get("__getattr__") if "__attrs_attrs__" in vars(cls) else None
    moved = function and function.__code__.co_varnames[2:3] == ("cached_properties",)
    return function.__defaults__[0] if moved else {}


def of_library(cls: type) -> dict[str, Callable[[], Any] | None]:
    """The caches of a library's class that are never state, each with what makes an empty one."""
    for (module, name), found in _NEVER_STALE.items():
        if issubclass(cls, getattr(sys.modules.get(module), name, ())):
            return found
    return {}
