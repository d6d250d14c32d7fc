"""Finds in the source the module and class variables whose values need not be the same on every machine."""

import ast
import inspect
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tickwire.desync.hazards import Kind, classify
from tickwire.desync.sites import Site
from tickwire.state import ABSENT
from tickwire.testing.sources import Source, Sources, identifier_of

# Files beside the game's, such as its main script, that are searched although the check does not import them.
MAX_NEIGHBOURS = 40

_MACHINE_KINDS = (Kind.environment, Kind.clock, Kind.interface)
_ALWAYS_ROUNDING = (Kind.maths, Kind.vector, Kind.array_maths)


class Origin(NamedTuple):
    """`site` gives the variable `name` of `holder` its value. `key` is the entry that it sets, if only one."""

    holder: Any
    name: str
    site: Site
    kind: Kind = Kind.setting
    call: str = ""
    key: Any = ABSENT
    on_import: bool = False

    @property
    def is_shared_by_import(self) -> bool:
        """Whether a module that has `from ... import name` sees what is set."""
        return self.on_import or self.key is not ABSENT

    def is_read_through(self, owner: Any) -> bool:
        if owner is self.holder:
            return True
        cls = owner if isinstance(owner, type) else type(owner)
        return any(base is self.holder for base in cls.__mro__) and self.name not in getattr(
            owner, "__dict__", ()
        )

    @property
    def value(self) -> Any:
        return inspect.getattr_static(self.holder, self.name, ABSENT)


def machine_fact(source: Source, node: ast.AST) -> str | None:
    """The name of what `node` reads, if that is a variable that describes the machine."""
    name, value = identifier_of(node), source.resolve(node)
    if value is os.environ:
        return "os.environ"
    return f"sys.{name}" if name in ("argv", "platform") and value is getattr(sys, name) else None


class Origins:
    """`variables` are by name. `set_only_outside` has the attributes that interface code sets, and `step` cannot."""

    def __init__(self, sources: Sources) -> None:
        self.variables: dict[str, list[Origin]] = {}
        self._set_by_step: set[str] = set()
        self._set_outside: set[str] = set()
        own = list(sources)
        self._functions: dict[str, list[tuple[Source, ast.AST]]] = {}
        for source in own:
            for node in source.nodes:
                if isinstance(node, ast.FunctionDef):
                    self._functions.setdefault(node.name, []).append((source, node))
        on_import = [(s, node) for s in own for node in s.nodes if _runs_on_import(s, node)]
        self._run_on_import = self._reached(
            {identifier_of(n.func) for _, n in on_import if isinstance(n, ast.Call)}
        )
        self._run_by_step = self._reached({"step"})
        # Twice, since one such variable may be worked out from another in a module that comes later.
        for source, node in on_import * 2:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                self._note_computed(source, node, node.value)
        for source in itertools.chain(own, _neighbours(sources.game_file, own)):
            if not Path(source.file).name.startswith(("test_", "conftest")):
                for node in source.nodes:
                    if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Store):
                        self._note_store(source, node, is_loaded=source in own)
        self.set_only_outside = self._set_outside - self._set_by_step

    def keys_of(self, origin: Origin) -> list[Any]:
        """The entries of its variable that are set, if it is a dict."""
        alike = (each for each in self.variables[origin.name] if each.holder is origin.holder)
        return [each.key for each in alike if each.key is not ABSENT]

    def _reached(self, names: set[str | None]) -> set[str | None]:
        """Those functions, and all that they might call, going by names alone."""
        waiting = list(names)
        for name in waiting:
            for _, function in self._functions.get(name or "", ()):
                new = set(map(identifier_of, ast.walk(function))) - names
                names |= new
                waiting += new
        return names - {None}

    def _note_computed(self, source: Source, statement: ast.Assign | ast.AnnAssign, value: ast.expr) -> None:
        found = next(self._hazards_in(source, value, set()), None)
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        for target in itertools.chain.from_iterable(map(ast.walk, targets)) if found else ():
            if found and isinstance(target, ast.Name):
                parent = source.parents[statement]
                is_class = isinstance(parent, ast.ClassDef)
                holder = source.namespace.get(getattr(parent, "name", "")) if is_class else _module_of(source)
                self._add(Origin(holder, target.id, *found, on_import=True))

    def _hazards_in(self, source: Source, tree: ast.AST, seen: set[str]) -> Iterator[tuple[Site, Kind, str]]:
        for node in ast.walk(tree):
            match node:
                case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=float())):
                    yield source.site_of(node), Kind.power, "** on floats"
                case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
                    value, name = source.resolve(node), identifier_of(node) or ""
                    kind, call = classify(value) or (None, "")
                    if kind in _MACHINE_KINDS or machine_fact(source, node):
                        yield source.site_of(node), Kind.setting, ""
                    elif kind in _ALWAYS_ROUNDING:
                        yield source.site_of(node), kind, call
                    for origin in self.variables.get(name, ()):
                        if origin.value is value:
                            yield origin.site, origin.kind, origin.call
                    if inspect.isfunction(value) and name not in seen:
                        seen.add(name)
                        for home, function in self._functions.get(name, ()):
                            if home.namespace is value.__globals__:
                                yield from self._hazards_in(home, function, seen)

    def _note_store(self, source: Source, target: ast.expr, *, is_loaded: bool) -> None:
        function = getattr(source.function_of(target), "name", None)
        if is_loaded and function in self._run_by_step and function != "__init__":
            self._set_by_step.add(identifier_of(target) or "")
            return
        if is_loaded and (_runs_on_import(source, target) or function in (*self._run_on_import, "__init__")):
            return
        key: Any = ABSENT
        node = target
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            key, node = node.slice.value, node.value
        if isinstance(node, ast.Attribute):
            self._set_outside.add(node.attr)
            holder = _holder_of(source, node.value)
        elif isinstance(node, ast.Name) and source.is_global(node) and (is_loaded or key is not ABSENT):
            holder = _module_of(source) if is_loaded else _importer_of(source, node.id)
        else:
            return
        origin = Origin(holder, identifier_of(node) or "", source.site_of(target), key=key)
        value = origin.value
        current = value.get(key, ABSENT) if key is not ABSENT and isinstance(value, dict) else value
        given = getattr(source.parents[target], "value", None)
        is_plain = isinstance(source.parents[target], ast.Assign) and isinstance(given, ast.Constant)
        if holder is not ABSENT and not (is_plain and repr(getattr(given, "value", None)) == repr(current)):
            self._add(origin)

    def _add(self, origin: Origin) -> None:
        if origin.value is not ABSENT:
            self.variables.setdefault(origin.name, []).append(origin)


def _runs_on_import(source: Source, node: ast.AST) -> bool:
    return not any(
        isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        or (isinstance(each, ast.If) and "__main__" in ast.dump(each.test))
        for each in source.around(node)
    )


def _holder_of(source: Source, node: ast.expr) -> Any:
    """`cls` is the class around it, and `self` that class's one instance in a global variable, if it has one."""
    word = node.id if isinstance(node, ast.Name) else None
    around = next((each.name for each in source.around(node) if isinstance(each, ast.ClassDef)), None)
    if around is None or word not in ("cls", "self"):
        return source.resolve(node)
    cls = source.namespace.get(around, ABSENT)
    instances = [value for value in source.namespace.values() if type(value) is cls]
    return cls if word == "cls" else instances[0] if len(instances) == 1 else ABSENT


def _module_of(source: Source) -> Any:
    return sys.modules.get(source.namespace["__name__"], ABSENT)


def _importer_of(source: Source, name: str) -> Any:
    """The module from which a file that is not loaded would import `name`."""
    modules = (module for bound, module, attribute in source.imports() if bound == name == attribute)
    return sys.modules.get(next(modules, ""), ABSENT)


def _neighbours(game_file: str | None, own: list[Source]) -> Iterator[Source]:
    """The files that import the game's modules. Their names are bound as far as those modules are loaded."""
    files = {Path(source.file) for source in own}
    modules = {source.namespace["__name__"] for source in own}
    package = next((s.namespace.get("__package__") for s in own if s.file == game_file), None)
    beside = sorted(set(Path(game_file).parent.glob("*.py")) - files) if game_file else []
    for file in [file for file in beside if not file.name.startswith("test_")][:MAX_NEIGHBOURS]:
        namespace: dict[str, Any] = {"__package__": package}
        if source := Source.read(str(file), namespace):
            for bound, name, attribute in source.imports():
                if name in modules or f"{name}.{attribute}" in modules:
                    module = sys.modules.get(name)
                    namespace[bound] = (
                        inspect.getattr_static(module, attribute, ABSENT) if attribute else module
                    )
            if len(namespace) > 1:
                yield source
