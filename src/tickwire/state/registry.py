"""What a game declares about its state: assets, local attributes and foreign types."""

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from tickwire.errors import ArgumentError
from tickwire.state.envelope import SCALARS

if TYPE_CHECKING:
    from tickwire.state.kinds import Kind

T = TypeVar("T")
C = TypeVar("C", bound=type)

assets: dict[str, Any] = {}
asset_keys: dict[int, str] = {}
asset_classes: set[type] = set()
converters: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {}
# How each class is captured. A declaration can change that, so it empties this cache.
kinds: dict[type, "Kind"] = {}

_kept_alive: list[Any] = []


def asset(key: str | int | tuple[Any, ...], obj: T) -> T:
    """Lets state point to `obj`, such as an image or a sound, and returns it. It is captured as its key.

    Declare assets when the program starts: a player who joins late never runs the game's `__init__`.
    When a key is declared again, both objects are captured as that key, and a restore gives the newer.
    """
    if not _is_key(key):
        raise ArgumentError(f"an asset's key is a str, an int or a tuple of those, not {key!r}")
    name = ascii(key)
    assets[name] = obj
    # A scalar has no identity to go by, and is captured as itself.
    if type(obj) not in SCALARS and id(obj) not in asset_keys:
        asset_keys[id(obj)] = name
        asset_classes.add(type(obj))
        try:
            weakref.finalize(obj, asset_keys.pop, id(obj), None)
        except TypeError:
            _kept_alive.append(obj)  # so that its id passes to nothing else
    return obj


def _is_key(key: object) -> bool:
    return all(map(_is_key, key)) if type(key) is tuple else isinstance(key, str | int)


def local(*names: str) -> Callable[[C], C]:
    """A class decorator for attributes that are not state. A restore gives them their default, or None."""
    if not names or not all(isinstance(name, str) and name.isidentifier() for name in names):
        raise ArgumentError('tw.local takes the names of attributes, as in @tw.local("image", "sound")')

    def declare(cls: C) -> C:
        if not isinstance(cls, type):
            raise ArgumentError(f"@tw.local(...) goes on a class, not on {cls!r}")
        declared = (*vars(cls).get("__tickwire_local__", ()), *names)
        type.__setattr__(cls, "__tickwire_local__", declared)
        kinds.clear()
        return cls

    return declare


def register(cls: type[T], *, save: Callable[[T], Any], load: Callable[[Any], T]) -> None:
    """Teaches capture a foreign class. `save` returns something capturable, and `load` builds from that.

    `load` may be given whatever another player sends, so it must not unpickle or evaluate it.
    """
    if not isinstance(cls, type):
        raise ArgumentError(f"tw.register takes a class, not {cls!r}")
    if cls in SCALARS or cls in (bytes, tuple, list, dict):
        raise ArgumentError(f"{cls.__name__} is captured already, and cannot be registered")
    if not callable(save) or not callable(load):
        raise ArgumentError("tw.register needs two functions: save(obj) -> value, and load(value) -> obj")
    converters[cls] = (save, load)
    kinds.clear()
