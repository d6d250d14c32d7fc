"""The source of the game's own modules, as syntax trees."""

import ast
import builtins
import functools
import gc
import inspect
import linecache
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from tickwire.desync.sites import OwnCode, Site
from tickwire.state import ABSENT, local

# Objects looked through for the game's functions, nearest to its modules first.
MAX_OBJECTS_SEARCHED = 100_000

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Source:
    """One file. `namespace` holds its global variables."""

    def __init__(self, file: str, text: str, namespace: Mapping[str, Any]) -> None:
        self.file = file
        self.text = text
        self.namespace = namespace
        self.tree = ast.parse(text, file)
        self.nodes = list(ast.walk(self.tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self._locals: dict[ast.AST, set[str]] = {}

    @classmethod
    def read(cls, file: str, namespace: Mapping[str, Any]) -> "Source | None":
        with suppress(SyntaxError, ValueError, RecursionError):
            if text := "".join(linecache.getlines(file)):
                return cls(file, text, namespace)
        return None

    @functools.cached_property
    def identifiers(self) -> set[str]:
        return {name for node in self.nodes if (name := identifier_of(node))}

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """What holds `node`, innermost first."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def function_of(self, node: ast.AST) -> Function | None:
        return next((each for each in self.around(node) if isinstance(each, Function)), None)

    def is_global(self, name: ast.Name) -> bool:
        scopes = (each for each in self.around(name) if isinstance(each, Function))
        return not any(name.id in self._locals_of(scope) for scope in scopes)

    def resolve(self, node: ast.AST) -> Any:
        """What a global name such as `math.sin` stands for now, or ABSENT. No code of the game is run."""
        if isinstance(node, ast.Name) and self.is_global(node):
            return self.namespace.get(node.id, vars(builtins).get(node.id, ABSENT))
        if isinstance(node, ast.Attribute) and (owner := self.resolve(node.value)) is not ABSENT:
            return inspect.getattr_static(owner, node.attr, ABSENT)
        return ABSENT

    def site_of(self, node: ast.expr | ast.stmt) -> Site:
        named = (each for each in self.around(node) if isinstance(each, ast.FunctionDef | ast.ClassDef))
        function = ".".join(reversed([each.name for each in named]))
        # In a chain of calls over several lines, Python counts each on the line of its name.
        line = node.end_lineno or 0 if isinstance(node, ast.Attribute) else node.lineno
        quote = linecache.getline(self.file, line).strip()
        return Site(Path(self.file).name, line, function, quote).bounded()

    def imports(self) -> Iterator[tuple[str, str, str | None]]:
        """Each as the name that it binds, a module, and the attribute taken from that module."""
        for node in self.nodes:
            if isinstance(node, ast.Import):
                yield from ((alias.asname or alias.name, alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    relative = "." * node.level + (node.module or "")
                    module = resolve_name(relative, self.namespace.get("__package__"))
                    yield from ((alias.asname or alias.name, module, alias.name) for alias in node.names)

    def local_attributes(self) -> set[str]:
        """The names given to `@tw.local`."""
        calls = (n for n in self.nodes if isinstance(n, ast.Call) and self.resolve(n.func) is local)
        written = {str(each.value) for call in calls for each in call.args if isinstance(each, ast.Constant)}
        classes = (value for value in self.namespace.values() if issubclass(type(value), type))
        return written.union(*(vars(cls).get("__tickwire_local__", ()) for cls in classes))

    def _locals_of(self, function: ast.AST) -> set[str]:
        if function not in self._locals:
            nodes = list(ast.walk(function))
            bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
            bound |= {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
            bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
            declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
            self._locals[function] = bound - declared
        return self._locals[function]


def identifier_of(node: ast.AST) -> str | None:
    """The last word of `name` or of `some.name`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


class Sources:
    """The modules given, and those of the game's own that they import."""

    def __init__(self, game_class: type, own: OwnCode, modules: Iterable[ModuleType]) -> None:
        self.game_file: str | None = getattr(sys.modules.get(game_class.__module__), "__file__", None)
        self._game_class = game_class
        self._own = own
        self._wanted = {module.__name__ for module in modules}
        self._found: dict[str, Source | None] = {}
        self._module_count = 0
        self.refresh()

    def __iter__(self) -> Iterator[Source]:
        return filter(None, self._found.values())

    def refresh(self) -> bool:
        """Takes in modules that a function has imported since. Returns whether there were any."""
        if self._module_count == len(sys.modules):
            return False
        self._module_count, known = len(sys.modules), len(self._found)
        while new := sorted(filter(self._is_own, self._wanted - self._found.keys())):
            for name in new:
                module = sys.modules[name]
                source = self._found[name] = Source.read(str(module.__file__), vars(module))
                for _, imported, attribute in source.imports() if source else ():
                    self._wanted |= {imported, f"{imported}.{attribute}"}
        return len(self._found) > known

    def functions(self) -> Iterator[FunctionType]:
        """Those that the modules hold: in classes, decorators, tables and objects too."""
        found: list[Any] = [self._game_class]
        found += (value for s in self for name, value in s.namespace.items() if not name.startswith("__"))
        seen = set()
        for value in found:
            cls = type(value)
            if id(value) in seen or issubclass(cls, ModuleType):
                continue
            seen.add(id(value))
            if cls is FunctionType:
                yield value
                found += (*(value.__closure__ or ()), *(value.__defaults__ or ()), *vars(value).values())
            elif issubclass(cls, type):
                if value is self._game_class or value.__module__ in self._found:
                    found += (*vars(value).values(), *value.__bases__)
            elif len(found) < MAX_OBJECTS_SEARCHED:
                found += filter(gc.is_tracked, gc.get_referents(value))

    def _is_own(self, name: str) -> bool:
        file = getattr(sys.modules.get(name), "__file__", None)
        return isinstance(file, str) and self._own.has_module(name, file)
