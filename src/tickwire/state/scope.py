"""Which classes and functions a game's state may hold, and what each name in a capture stands for.

Nothing is imported: a name is looked for among what the process has loaded already.

In a frozen program the game's folder also holds its libraries, so their classes are allowed too. A folder with an
`__init__.py` is part of the name, so all players must call it the same.
"""

import dataclasses
import os
import sys
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from tickwire.base.text import printable
from tickwire.state import caches, layouts, names, registry
from tickwire.state.callbacks import Callbacks
from tickwire.state.envelope import ASSET, CLASS, FUNCTION, Name
from tickwire.state.paths import RefusalError

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_MATHS_MODULES = ("tickwire.math", "tickwire.portable")
# A frozen program has these in the game's folder.
_LIBRARIES = ("tickwire", "numpy", "pygame")
_SHOWN_NAME_CHARS = 200
_NAMESAKES = {
    ("numpy", "bool"): ("numpy", "bool_"),
    ("numpy", "bool_"): ("numpy", "bool_"),
    ("pygame", "RenderPlain"): ("pygame.sprite", "RenderPlain"),
    ("pygame", "RenderClear"): ("pygame.sprite", "RenderClear"),
}


class MissingError(RefusalError):
    """No class or function of that name is loaded."""


class Scope:
    def __init__(self, game: type, declared: tuple[Any, ...]) -> None:
        self.game = game
        self._home = names.globals_of(game)
        self._classes = [game, *(entry for entry in declared if isinstance(entry, type))]
        self._modules = [entry.__name__ for entry in declared if isinstance(entry, ModuleType)]
        self._modules += _MATHS_MODULES
        self._namespaces = [self._home, *(vars(entry) for entry in declared if isinstance(entry, ModuleType))]
        self._folder = _own_folder(self._home)
        self._found: dict[Name, tuple[Any, type | None]] = {}
        self._functions = [entry for entry in declared if isinstance(entry, FunctionType)]
        self._namespaces += map(names.home_of, self._functions)
        self._own_files: dict[tuple[str, str], bool] = {}
        self.callbacks = Callbacks(game, declared, self._roots, self._is_source)

    def track_caches(self) -> None:
        """Drawing code may reach an object before any capture has met its class."""
        for cls in self._own_classes():
            caches.track(cls)

    def resolve(self, name: Name) -> Any:
        """The class, function or asset. Raises RefusalError if there is none, or it is not allowed."""
        if name[0] == ASSET:
            for load in () if name[1] in registry.assets else registry.asset_loaders:
                load(name[1], self._home)
            if name[1] not in registry.assets:
                raise RefusalError(
                    f"the asset {printable(name[1], _SHOWN_NAME_CHARS)} is not declared on this machine: call "
                    "tw.asset for it when the program starts, not only in the game's __init__ or step"
                )
            return registry.assets[name[1]]
        latest = names.latest.get(name)
        known = self._found.get(name)
        if known is None or known[1] is not latest:
            find = {CLASS: self._find_class, FUNCTION: self._find_function}[name[0]]
            known = self._found[name] = find(name), latest
        return known[0]

    def _find_class(self, name: Name) -> type:
        _, module, qualname = name
        _load_lazy_parts(module)
        if namesake := _in_other_release(module, qualname):
            return namesake
        latest = names.latest.get(name)
        if latest is not None and layouts.is_built_in(latest):
            return latest
        alike = [cls for cls in names.all_classes() if qualname in (cls.__qualname__, cls.__name__)]
        named = [cls for cls in alike if isinstance(cls.__module__, str) and names.class_name(cls) == name]
        allowed = [cls for cls in named if self._allows_class(cls)]
        if not allowed:
            raise self._refuse("class", name, exists=bool(named))
        if len(allowed) == 1:
            return allowed[0]
        # One file was loaded twice, or one function ran twice. Take the class that this game's code sees.
        enclosed = _enclosed_classes(self.game)
        return max(
            reversed(allowed),
            key=lambda cls: (
                cls in self._classes,
                names.look_up(self._home, qualname) is cls,
                cls in enclosed,
                cls is latest,
                names.look_up(names.globals_of(cls), qualname) is cls,
            ),
        )

    def _find_function(self, name: Name) -> FunctionType:
        exists = False
        for namespace in self._loaded_namespaces():
            function = names.look_up(namespace, name[2])
            if type(function) is FunctionType and names.home_of(function) is namespace:
                allowed = function in self._functions or self.allows_module(namespace)
                if allowed and names.module_name(namespace) == name[1]:
                    return function
                exists = exists or names.module_name(namespace) == name[1]
        raise self._refuse("function", name, exists)

    def _own_classes(self) -> list[type]:
        modules = {space.get("__name__") for space in filter(self._is_source, self._loaded_namespaces())}
        return [*(cls for cls in names.all_classes() if _module_of(cls) in modules), *self._classes]

    def namesakes(self, sort: str, qualname: str) -> dict[Name, set[str]]:
        """The game's classes or functions that are so called, each with the modules of the game that have it."""
        spaces = filter(self._is_source, self._loaded_namespaces())
        held = [(names.look_up(space, qualname), space) for space in spaces]
        found: dict[Name, set[str]] = {}
        if sort == CLASS:
            classes = self._own_classes()
            found = {names.class_name(cls): set() for cls in classes if cls.__qualname__ == qualname}
        for value, space in held:
            if sort == FUNCTION and type(value) is FunctionType and value.__qualname__ == qualname:
                found.setdefault(names.function_name(value), set()).add(names.module_name(space))
            elif isinstance(value, type) and names.class_name(value) in found:
                found[names.class_name(value)].add(names.module_name(space))
        return found

    def _loaded_namespaces(self) -> list[Mapping[str, Any]]:
        modules = [vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType]
        return [*self._namespaces, *modules]

    def _roots(self) -> list[Any]:
        return [*self._classes, *filter(self._is_source, self._loaded_namespaces())]

    def _is_source(self, namespace: Mapping[str, Any]) -> bool:
        """Whether what this module uses as a value counts as the game's use."""
        name, file = key = str(namespace.get("__name__")), str(namespace.get("__file__"))
        if key not in self._own_files:
            # Most loaded modules are libraries far away, and comparing paths is slow.
            near = self._folder is not None and os.path.abspath(file).startswith(str(self._folder))
            own = self.allows_module(namespace) if near else self._is_named(namespace)
            self._own_files[key] = own and (
                name == self.game.__module__ or name.partition(".")[0] not in _LIBRARIES
            )
        return self._own_files[key]

    def _allows_class(self, cls: type) -> bool:
        if cls in self._classes or layouts.is_built_in(cls):
            return True
        if cls.__module__.startswith("tickwire.") and (
            dataclasses.is_dataclass(cls) or issubclass(cls, Enum | tuple)
        ):
            return True
        return self.allows_module(names.globals_of(cls))

    def _is_named(self, namespace: Mapping[str, Any]) -> bool:
        name = f"{namespace.get('__name__')}."
        return name == f"{self.game.__module__}." or any(name.startswith(f"{own}.") for own in self._modules)

    def allows_module(self, namespace: Mapping[str, Any]) -> bool:
        if self._is_named(namespace):
            return True
        file = names.file_of(namespace)
        if file is None or self._folder is None or not file.is_relative_to(self._folder):
            return False
        if _is_frozen() and str(namespace.get("__name__")).partition(".")[0] in sys.stdlib_module_names:
            return False
        below = [folder for folder in file.parents if self._folder in folder.parents]
        return not any(map(_holds_installed_code, below))

    def _refuse(self, what: str, name: Name, exists: bool) -> RefusalError:
        full = printable(".".join(name[1:]), _SHOWN_NAME_CHARS)
        if not exists:
            return MissingError(
                f"the {what} {full} is not loaded here: run the same version of the game, import its module "
                "first, and if it is not the game's own, list it in @tw.game(types=...)"
            )
        return RefusalError(
            f"the {what} {full} is not one of {self.game.__name__}'s own: allow it with "
            f"@tw.game(types=({name[2]},))"
        )


def scope_of(game: type) -> Scope:
    return _cached_scope(game, tuple(getattr(game, "__tickwire_types__", ())))


@lru_cache(maxsize=64)
def _cached_scope(game: type, declared: tuple[Any, ...]) -> Scope:
    scope = Scope(game, declared)
    scope.track_caches()
    return scope


def _module_of(cls: type) -> str | None:
    module = vars(cls).get("__module__")
    return module if type(module) is str else None


def _load_lazy_parts(module: str) -> None:
    """NumPy loads its generators on first use, and a late joiner has not run the code that uses them."""
    if module == "numpy":
        getattr(sys.modules.get("numpy"), "random", None)


def _in_other_release(package: str, name: str) -> type | None:
    """A class that NumPy 1 and 2, or pygame and pygame-ce, know by different names."""
    module, attribute = _NAMESAKES.get((package, name), ("", ""))
    return getattr(sys.modules.get(module), attribute, None)


def _own_folder(home: Mapping[str, Any]) -> Path | None:
    """The game's outermost package, or the folder of a loose script."""
    file = names.file_of(home)
    if file is None:
        return None
    depth = names.module_name(home).count(".") + (file.stem == "__init__")
    imported_depth = str(home.get("__package__") or "").count(".") + 1
    folder = file.parents[min(max(depth, imported_depth), len(file.parents)) - 1]
    # A lone module that was installed has every other library for a neighbour.
    # So has that of a frozen program, but there nothing else says which modules are the game's.
    shared = folder.name in _INSTALL_FOLDERS or str(folder) == names.LIBRARY_FOLDER
    return None if shared and not _is_frozen() else folder


def _is_frozen() -> bool:
    return bool(getattr(sys, "frozen", False))


def _holds_installed_code(folder: Path) -> bool:
    return (
        folder.name in _INSTALL_FOLDERS
        or os.path.isfile(folder / "pyvenv.cfg")
        or str(folder) == names.LIBRARY_FOLDER
    )


def _enclosed_classes(game: type) -> list[type]:
    """The classes that the game's methods reach through closures."""
    reached: list[Any] = [game]
    for holder in reached:
        if isinstance(holder, type):
            held = [*names.functions_of(holder), *holder.__bases__]
        else:
            held = list(names.closure_of(holder).values())
        reached += [each for each in held if isinstance(each, type | FunctionType) and each not in reached]
    return [each for each in reached if isinstance(each, type)]
