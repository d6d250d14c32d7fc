"""Finds the libraries that a game's rules use, of those that come in two kinds which compute differently.

NumPy 2 changed the precision of mixed arithmetic. pygame rounds a float that is assigned to a `Rect`, where
pygame-ce cuts it off, and their sprites and vectors differ too. Code that the game's class does not lead to, such
as a function that draws, does not count.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tickwire.state import names
from tickwire.state.envelope import SCALARS
from tickwire.state.scope import Scope, scope_of

_PYGAME_RULES = {"pygame.rect", "pygame.sprite", "pygame.math"}
# For a module that a function imports for itself, and for what a Surface hands out.
_MODULES_BY_WORD = {"numpy": "numpy", "surfarray": "numpy", "get_rect": "pygame.rect"}


def libraries_of(game: type) -> dict[str, str]:
    """Maps each such library to the kind that is installed here, as a person would name it."""
    return _libraries_of(game)


@lru_cache(maxsize=64)
def _libraries_of(game: type) -> dict[str, str]:
    modules, found = _foreign_modules(game), {}
    packages = {module.partition(".")[0] for module in modules} - {
        "tickwire",
        "pygame",
        *sys.stdlib_module_names,
    }
    if "numpy" in packages or any(map(_is_built_on_numpy, packages)):
        import numpy

        found["numpy"] = f"NumPy {numpy.__version__.partition('.')[0]}"
    if modules & _PYGAME_RULES and (pygame := sys.modules.get("pygame")):
        found["pygame"] = "pygame-ce" if getattr(pygame, "IS_CE", False) else "pygame"
    return found


def _is_built_on_numpy(package: str) -> bool:
    numpy = sys.modules.get("numpy")
    parts = (part for name, part in sys.modules.copy().items() if name.partition(".")[0] == package)
    return numpy is not None and any(held is numpy for part in parts for held in _namespace(part).values())


def _foreign_modules(game: type) -> set[str]:
    """Follows the game's own code as far as it goes, and returns the modules at which it ends. It runs no code."""
    scope, modules = scope_of(game), set()
    foreign_class: Callable[[Any], str | None] = cache(partial(_foreign_module, scope))
    reached: list[Any] = [game, *getattr(game, "__tickwire_types__", ())]
    seen = set(map(id, reached))
    for value in reached:
        if foreign := _foreign_module(scope, value):
            modules.add(foreign)
            continue
        if type(value) is FunctionType:
            modules.update(
                _MODULES_BY_WORD[word] for word in _MODULES_BY_WORD.keys() & _words(value.__code__)
            )
        for held in _leads_to(value, is_foreign_kind=bool(foreign_class(type(value)))):
            if type(held) not in SCALARS and id(held) not in seen:
                seen.add(id(held))
                reached.append(held)
    return modules


def _foreign_module(scope: Scope, value: Any) -> str | None:
    if issubclass(type(value), ModuleType):
        return None if scope.allows_module(vars(value)) else str(vars(value).get("__name__"))
    if issubclass(type(value), type):
        is_own = names.is_heap_type(value) and scope.allows_module(names.globals_of(value))
        return None if is_own else str(value.__module__)
    if type(value) is FunctionType:
        return None if scope.allows_module(names.home_of(value)) else str(value.__module__)
    return None


def _leads_to(value: Any, is_foreign_kind: bool) -> Iterator[Any]:
    kind = type(value)
    yield kind
    if kind is FunctionType:
        yield from _named_by(value)
    elif issubclass(kind, type):
        yield from (*value.__bases__, *vars(value).values())
    elif kind in (list, tuple, set, frozenset):
        yield from value
    elif kind is dict:
        yield from (*value, *value.values())
    elif kind in (property, staticmethod, classmethod, partial):
        yield from (getattr(value, part, None) for part in ("fget", "fset", "__func__", "func"))
    elif not is_foreign_kind:
        yield from _namespace(value).values()
    # What a decorator has wrapped, or a cached_property.
    yield from map(_namespace(value).get, ("__wrapped__", "func"))


def _named_by(function: FunctionType) -> Iterator[Any]:
    """What its names may stand for: a global, a module, or a member of a module that it names."""
    words = _words(function.__code__)
    spaces = [function.__globals__, sys.modules]
    for space in spaces:
        for held in (space[word] for word in words if word in space):
            yield held
            if type(held) is ModuleType and not any(vars(held) is known for known in spaces):
                spaces.append(vars(held))
    yield from names.closure_of(function).values()
    yield from function.__defaults__ or ()


def _words(code: CodeType) -> set[str]:
    inner = (_words(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _namespace(value: Any) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}
