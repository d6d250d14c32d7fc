"""Names for classes and functions that are the same however the program was started.

A module is named after its file, so that `__main__`, `__mp_main__` and a file loaded from a path agree with
the same file imported by name.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import FunctionType
from typing import Any
from weakref import WeakValueDictionary

from tickwire.state.envelope import CLASS, FUNCTION, Name
from tickwire.state.paths import RefusalError

# The class that was last captured under each name. It settles which is meant when a function has run twice.
latest: "WeakValueDictionary[Name, type]" = WeakValueDictionary()

# Captures name tickwire's own public classes by the modules that they were released in.
_STORED_MODULES = {
    "tickwire.base.errors": "tickwire.errors",
    "tickwire.pygame.vector": "tickwire.pygame",
    "tickwire.session.stats": "tickwire.session.common",
}

_HEAP_TYPE = 1 << 9
LIBRARY_FOLDER = os.path.dirname(getattr(os, "__file__", ""))


def class_name(cls: type) -> Name:
    package = cls.__module__.partition(".")[0]
    if package in ("numpy", "pygame") or in_standard_library(cls):
        # Their inner modules move between releases.
        return CLASS, package, cls.__name__
    if cls.__module__.startswith("tickwire.portable"):
        return CLASS, package, cls.__name__
    return CLASS, _STORED_MODULES.get(cls.__module__) or module_name(globals_of(cls)), cls.__qualname__


def function_name(function: FunctionType) -> Name:
    home = home_of(function)
    if look_up(home, function.__qualname__) is not function:
        raise RefusalError(
            f"the function {function.__qualname__} cannot be found again by name: in place of a lambda or a "
            "nested function, use one defined at the top of a module, a method, or a functools.partial"
        )
    return FUNCTION, module_name(home), function.__qualname__


def home_of(function: FunctionType) -> Mapping[str, Any]:
    """The namespace that defined a function. A decorator's wrapper has the globals of the decorator."""
    while type(inner := vars(function).get("__wrapped__")) is FunctionType:
        if inner.__qualname__ != function.__qualname__:
            break
        function = inner
    return function.__globals__


def look_up(namespace: Mapping[str, Any], qualname: str) -> Any:
    """What a dotted name stands for, or None. It runs no code."""
    found = None
    for part in qualname.split("."):
        found = namespace.get(part)
        namespace = vars(found) if isinstance(found, type) else {}
    return found.__func__ if isinstance(found, staticmethod) else found


def in_standard_library(cls: type) -> bool:
    if cls.__module__.partition(".")[0] not in sys.stdlib_module_names:
        return False
    module = sys.modules.get(cls.__module__)
    file = getattr(module, "__file__", None)
    if file and file.endswith(".py") and not file.startswith(LIBRARY_FOLDER):
        return False  # a game's own module that shadows one
    # Classes made by `make_dataclass` and the like claim the module that made them.
    made = cls.__module__ in ("types", "abc", "builtins") and is_heap_type(cls)
    return not made or any(cls is held for held in vars(module).values())


def is_heap_type(cls: type) -> bool:
    """True of every class written in Python, and of some written in C."""
    return bool(cls.__flags__ & _HEAP_TYPE)


def functions_of(cls: type) -> Iterator[FunctionType]:
    return (member for member in vars(cls).values() if isinstance(member, FunctionType))


def closure_of(function: FunctionType) -> dict[str, Any]:
    """The variables of enclosing functions that it uses, and that have a value."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def all_classes() -> list[type]:
    """Every class in the process. Among siblings, the newer comes later."""
    found = {id(object)}
    classes: list[type] = [object]
    for cls in classes:
        subclasses: list[type] = type.__subclasses__(cls)
        for subclass in subclasses:
            if id(subclass) not in found:
                found.add(id(subclass))
                classes.append(subclass)
    return classes


def globals_of(cls: type) -> Mapping[str, Any]:
    """The namespace of the module that defined a class, which need not be in `sys.modules`."""
    imported: Mapping[str, Any] = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    if look_up(imported, cls.__qualname__) is cls:
        return imported
    if own := next(_namespaces(cls), None):
        return own
    if imported and "<locals>" in cls.__qualname__:
        return imported
    siblings = [other for other in all_classes() if vars(other).get("__module__") == cls.__module__]
    spaces = [space for sibling in siblings for space in _namespaces(sibling)]
    holders = [space for space in spaces if look_up(space, cls.__qualname__) is cls]
    return next(filter(None, [*holders, imported, *spaces]), {"__name__": cls.__module__})


def _namespaces(cls: type) -> Iterator[Mapping[str, Any]]:
    for function in functions_of(cls):
        if function.__globals__.get("__name__") == cls.__module__:
            yield function.__globals__


def file_of(namespace: Mapping[str, Any]) -> Path | None:
    file = namespace.get("__file__")
    return Path(os.path.abspath(file)) if isinstance(file, str) else None


def module_name(namespace: Mapping[str, Any]) -> str:
    name = str(getattr(namespace.get("__spec__"), "name", None) or namespace.get("__name__"))
    file = file_of(namespace)
    if file is None:
        return "__main__" if name == "__mp_main__" else name
    file = _as_on_disk(file)
    stem = file.name.partition(".")[0]
    path = [*file.parent.parts, *([] if stem == "__init__" else [stem])]
    parts = name.split(".")
    if path[-len(parts) :] != parts:
        parts = path[-1:]
    elif any(isinstance(held, type) and "__tickwire_types__" in vars(held) for held in namespace.values()):
        # A game's own file is also run by path, and then plain folders above it are no part of its name.
        while len(parts) > 1 and not _is_regular_package(name.rsplit(".", len(parts) - 1)[0]):
            del parts[0]
    while len(parts) < len(path) - 1 and os.path.isfile(Path(*path[: -len(parts)], "__init__.py")):
        parts = path[-len(parts) - 1 :]
    return ".".join(parts)


@lru_cache(maxsize=4096)
def _as_on_disk(path: Path) -> Path:
    """Windows and macOS open main.py for `python Main.py`, and `__file__` keeps what was typed."""
    if path.parent == path:
        return path
    folder, alike = _as_on_disk(path.parent), []
    with suppress(OSError):
        alike = [name for name in os.listdir(folder) if name.casefold() == path.name.casefold()]
    return folder / (alike[0] if len(alike) == 1 else path.name)


def _is_regular_package(name: str) -> bool:
    return getattr(sys.modules.get(name), "__file__", None) is not None
