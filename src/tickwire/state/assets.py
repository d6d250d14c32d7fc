"""Objects that state may point to, and that are captured as a key."""

import weakref
from collections.abc import Iterable
from enum import Enum
from functools import cache
from typing import Any, TypeVar

from tickwire.base.errors import ArgumentError
from tickwire.state import layouts, registry
from tickwire.state.envelope import SCALARS

T = TypeVar("T")

# Sheets of animations by character, action and direction are far shallower. It also ends a cycle.
MAX_ASSET_DEPTH = 8

_kept_alive: list[Any] = []


def asset(key: str | int | tuple[Any, ...], obj: T) -> T:
    """Lets state point to `obj`, such as an image or a sound, and returns it.

    It is captured as `key`: a str, an int or a tuple of those, which must be the same on every machine. If
    `obj` is a list, tuple or dict of such things, as an animation is, state may point to each of them too.
    Declare assets when the program starts: a player who joins late never runs the game's `__init__`. When a
    key is declared again, both objects are captured as that key, and a restore gives the newer.
    """
    if not _is_key(key):
        raise ArgumentError(f"an asset's key is a str, an int or a tuple of those, not {key!r}")
    _declare(ascii(key), obj)
    for name, part in _foreign_parts(ascii(key), obj):
        _declare(name, part)
    return obj


def _is_key(key: object) -> bool:
    return all(map(_is_key, key)) if type(key) is tuple else isinstance(key, str | int)


def _declare(name: str, obj: Any) -> None:
    registry.assets[name] = obj
    # A scalar has no identity to go by, and is captured as itself.
    if type(obj) not in SCALARS and id(obj) not in registry.asset_keys:
        registry.asset_keys[id(obj)] = name
        registry.asset_classes.add(type(obj))
        try:
            weakref.finalize(obj, registry.asset_keys.pop, id(obj), None)
        except TypeError:
            _kept_alive.append(obj)  # so that its id passes to nothing else


def _foreign_parts(name: str, obj: Any) -> list[tuple[str, Any]]:
    """The items that could not be captured, and the lists and dicts that hold them. The rest stay state."""
    can_capture = cache(layouts.can_capture)
    found: list[tuple[str, Any]] = []
    holds_foreign: dict[int, bool] = {}

    def search(name: str, holder: Any, depth: int) -> bool:
        if id(holder) not in holds_foreign and depth < MAX_ASSET_DEPTH:
            holds_foreign[id(holder)] = False
            for key, item in _items(holder):
                cls: Any = type(item)
                if cls in SCALARS:
                    continue
                inner = f"{name}[{key}]"
                if not can_capture(cls) or search(inner, item, depth + 1):
                    holds_foreign[id(holder)] = True
                    if not isinstance(item, tuple):
                        found.append((inner, item))
        return holds_foreign.get(id(holder), False)

    search(name, obj, 0)
    return found


def _items(holder: Any) -> Iterable[tuple[Any, Any]]:
    """Each under a key that reads the same on every machine."""
    if isinstance(holder, dict):
        return [
            (f"{type(key).__name__}.{key.name}" if isinstance(key, Enum) else ascii(key), item)
            for key, item in holder.items()
            if isinstance(key, Enum) or _is_key(key)
        ]
    return enumerate(holder) if isinstance(holder, list | tuple) else ()
