"""Finds the value of a chain such as `menu.keys[player].left` in a running frame, without running any of the game."""

import dis
import os
from collections import deque
from enum import Enum
from functools import _lru_cache_wrapper, lru_cache
from types import (
    CodeType,
    FrameType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
)
from typing import Any, NamedTuple

from tickwire.desync.statements import Chain
from tickwire.state import ABSENT, follow
from tickwire.state.attributes import class_member

_KEYS = frozenset({int, float, str, bytes, bool, type(None)})
_STORED_IN_C = MemberDescriptorType, GetSetDescriptorType, type(Chain.root)


class Place(Enum):
    """Where a value is kept, if not in a local variable or the game."""

    variable = "variable"
    local_attribute = "local attribute"
    environment = "environment"


class Found(NamedTuple):
    """`value` is where the chain ends or, unless `is_whole`, the last that could be reached."""

    value: Any
    place: Place | None
    is_whole: bool = True


@lru_cache(maxsize=1024)
def has_readable_locals(code: CodeType) -> bool:
    """Early 3.13 crashes on `f_locals` while a comprehension's variable hides one that a closure holds."""
    hidden = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_FAST_AND_CLEAR"}
    return hidden.isdisjoint(code.co_cellvars + code.co_freevars)


@lru_cache(maxsize=4096)
def _member_of(cls: type, name: str) -> tuple[Any, bool]:
    """What the class has under that name, and whether it is marked `@tw.local`."""
    return class_member(cls, name), any(
        name in vars(base).get("__tickwire_local__", ()) for base in cls.__mro__
    )


class Scope:
    """The variables of one frame, at one moment."""

    def __init__(self, frame: FrameType, variables: dict[str, Any]) -> None:
        self._frame = frame
        self.variables = variables

    def find(self, chain: Chain) -> Found:
        place, value = None, self.variables.get(chain.root, ABSENT)
        if value is ABSENT:
            place, value = Place.variable, self._frame.f_globals.get(chain.root, ABSENT)
            if value is ABSENT:
                place, value = None, self._frame.f_builtins.get(chain.root, ABSENT)
        for move, key in chain.steps:
            if value is ABSENT:
                break
            if move == "attr":
                part, kept = _attribute(value, key)
            else:
                part, kept = _item(value, self._key(key)), Place.environment if value is os.environ else None
            if part is ...:
                return Found(value, kept or place, is_whole=False)
            value, place = part, kept or place
        return Found(value, place)

    def _key(self, key: Any) -> Any:
        """Ellipsis unless it is plain data, whose hash is not the game's code."""
        if type(key) is Chain:
            found = self.find(key)
            key = found.value if found.is_whole else ...
            return key if _is_plain(key) else ...
        if type(key) is list:
            key = tuple(map(self._key, key))
            return ... if any(each is ... for each in key) else key
        return key


def _is_plain(key: Any) -> bool:
    return type(key) in _KEYS or isinstance(key, Enum) or (type(key) is tuple and all(map(_is_plain, key)))


def _attribute(holder: Any, name: str) -> tuple[Any, Place | None]:
    cls: Any = type(holder)
    if issubclass(cls, ModuleType):
        return vars(holder).get(name, ...), None
    if issubclass(cls, type):
        value = class_member(holder, name)
        is_method = isinstance(value, classmethod | staticmethod) or type(value).__name__.startswith(
            "classmethod"
        )
        return value.__get__(None, holder) if is_method else value, Place.variable
    member, is_local = _member_of(cls, name)
    place = Place.local_attribute if is_local else None
    if type(member) in _STORED_IN_C or type(member) is MethodDescriptorType:
        try:
            # Python 3.11 crashes on some methods if it is not given the class.
            return member.__get__(holder, cls), place
        except Exception:  # an empty slot, or a library's own complaint
            return ABSENT, place
    if (
        cls.__dictoffset__
        and (value := object.__getattribute__(holder, "__dict__").get(name, ABSENT)) is not ABSENT
    ):
        return value, place
    if member is ABSENT or (hasattr(type(member), "__get__") and type(member) is not _lru_cache_wrapper):
        # A Sprite's `rect` is a property that capture knows how to read.
        value = follow(holder, [("attr", name)]) if type(member) is property else ABSENT
        return ... if value is ABSENT else value, place
    # It may have been set since it was first looked up.
    return class_member(cls, name), place or Place.variable


def _item(container: Any, key: Any) -> Any:
    cls = type(container)
    if key is ...:
        return ...
    if issubclass(cls, dict):
        return dict.get(container, key, ABSENT)
    if cls in (set, frozenset):
        return key in container
    if container is os.environ and type(key) is str:
        return os.environ.get(key, ABSENT)
    if cls in (list, tuple, deque) and type(key) is int and -len(container) <= key < len(container):
        return container[key]
    return ...
