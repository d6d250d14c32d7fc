"""`tw.local`, `tw.register` and what `tw.game` tells state: how a game changes what is captured of a class."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from tickwire.base.errors import ArgumentError
from tickwire.state import caches, layouts, registry
from tickwire.state.envelope import SCALARS
from tickwire.state.scope import Scope

T = TypeVar("T")
C = TypeVar("C", bound=type)


def declare_game(game: Any, types: tuple[Any, ...], renamed: dict[str, str | None]) -> None:
    game.__tickwire_types__, game.__tickwire_renamed__ = types, renamed
    for name in ("__init__", "step"):
        # A decorator's own code may serve other functions too.
        method = inspect.unwrap(vars(game).get(name))
        if type(method) is FunctionType and method.__code__.co_name == name:
            caches.runs_rules(method)
    Scope(game, types).track_caches()


def local(*names: str) -> Callable[[C], C]:
    """A class decorator that leaves the attributes `names` out of the state.

    A restore gives each its default, or None.

    A `cached_property` is computed again. For a property `name`, the attribute behind it is left out if it is called
    `_name` or `__name`.
    """
    if not names or not all(isinstance(name, str) and name.isidentifier() for name in names):
        raise ArgumentError('tw.local takes the names of attributes, as in @tw.local("image", "sound")')

    def declare(cls: C) -> C:
        if not isinstance(cls, type):
            raise ArgumentError(f"@tw.local(...) goes on a class, not on {cls!r}")
        declared = (*vars(cls).get("__tickwire_local__", ()), *names)
        type.__setattr__(cls, "__tickwire_local__", declared)
        layouts.forget()
        return cls

    return declare


def register(cls: type[T], *, save: Callable[[T], Any], load: Callable[[Any], T]) -> None:
    """Teaches capture the foreign class `cls`.

    `save` takes an instance and returns something capturable, and `load` builds an instance from that. `load`
    may be given whatever another player sends, so it must not unpickle or evaluate it.

    What `save` returns may hold other game objects, so long as it does not lead back to the object being saved. `load`
    should store those without reading them, since they may not be complete yet. A registration covers one class and
    not its subclasses. A class that is hashed and compared by value is taken to be immutable; any other keeps its
    sharing.
    """
    if not isinstance(cls, type):
        raise ArgumentError(f"tw.register takes a class, not {cls!r}")
    if cls in SCALARS or cls in (bytes, tuple, list, dict):
        raise ArgumentError(f"{cls.__name__} is captured already, and cannot be registered")
    if not callable(save) or not callable(load):
        raise ArgumentError("tw.register needs two functions: save(obj) -> value, and load(value) -> obj")
    registry.converters[cls] = (save, load)
    layouts.forget()
