"""The game's source files, parsed once in a process: as near as can be to the code that was imported."""

import ast
import linecache
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cache, cached_property
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, ModuleType

from tickwire.desync.sites import OwnCode
from tickwire.desync.statements import RESULT, Definition, Function, Uses, head_of, statements_in
from tickwire.desync.work import Work, finish

# Far more than a hobby game has. Those that the game's own module imports most directly come first.
MAX_SOURCE_FILES = 400

# Estimates, in microseconds, for each line of a file and for each statement.
_FILE_COST, _STATEMENT_COST = 15, 60


class Privacy(Enum):
    """Where a value came from that only its own machine may show."""

    environment = "environment"
    file = "file"


_PRIVATE_SOURCES = {
    name: privacy
    for privacy, names in [
        (Privacy.environment, "environ getenv getlogin getuser gethostname expanduser argv parse_args"),
        (
            Privacy.file,
            "open read read_text read_bytes readline readlines load loadtxt genfromtxt ConfigParser",
        ),
    ]
    for name in names.split()
}


_SET_BY_NAME = frozenset({"vars", "setattr", "globals", "update"})
_FILE_NAME = re.compile(r"[\w -]{1,60}\.\w{1,5}$")
_MAX_FILE_NAMES = 8


def file_names_in(nodes: Iterable[ast.AST]) -> tuple[str, ...]:
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    names = {found[0].lower() for text in texts if (found := _FILE_NAME.search(text))}
    return tuple(sorted(names)[:_MAX_FILE_NAMES])


def privacy_of(uses: Uses, private_names: dict[str, Privacy]) -> Privacy | None:
    names = {name.lstrip(".") for name in uses.loads} & {*private_names, "environ", "argv"} | uses.calls
    found = (_PRIVATE_SOURCES.get(name) or private_names.get(name) for name in sorted(names))
    return next(filter(None, found), None)


class SourceFile:
    def __init__(self, path: str, tree: ast.Module) -> None:
        self.path = path
        self.tree = tree
        self.last_line = tree.body[-1].end_lineno or 0 if tree.body else 0

    @cached_property
    def functions(self) -> dict[tuple[int, str], list[Function]]:
        """By first line and name, as a code object gives them."""
        script = ast.parse("def script(): ...").body[0]
        assert isinstance(script, ast.FunctionDef)
        script.body = self.tree.body
        found = {(1, "<module>"): [Function(script, "<module>")]}
        waiting: list[tuple[ast.AST, str]] = [(self.tree, Path(self.path).stem.lower())]
        for node, name in waiting:
            if isinstance(node, Definition | ast.ClassDef):
                own_name = getattr(node, "name", "<lambda>")
                name = f"{name}.{own_name}"
                if isinstance(node, Definition):
                    line = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
                    found.setdefault((line, own_name), []).append(Function(node, name))
            waiting += [(child, name) for child in ast.iter_child_nodes(node)]
        return found

    @cached_property
    def texts(self) -> set[str | bytes]:
        constants = (node.value for node in ast.walk(self.tree) if isinstance(node, ast.Constant))
        return {value for value in constants if isinstance(value, str | bytes)}

    @cached_property
    def numbers(self) -> set[int | float]:
        constants = (node.value for node in ast.walk(self.tree) if isinstance(node, ast.Constant))
        return {value for value in constants if isinstance(value, int | float)}

    def imports(self, package: str) -> Iterator[str]:
        for node, *_ in statements_in(self.tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


@cache
def source_file(path: str) -> SourceFile | None:
    """None for a program that has no source, as in a bundle."""
    try:
        lines = linecache.getlines(path)
        return SourceFile(path, ast.parse("".join(lines))) if lines else None
    except (SyntaxError, ValueError, RecursionError):
        return None


def function_of(code: CodeType) -> Function | None:
    file = source_file(code.co_filename)
    candidates = file.functions.get((code.co_firstlineno, code.co_name), []) if file else []
    # Two lambdas may share a line.
    return min(candidates, key=lambda each: not set(each.parameters) <= set(code.co_varnames), default=None)


class GameSources:
    """The game's module, what it imports of the game's own, and the script that runs it. `files` is by module."""

    def __init__(self, game_class: type) -> None:
        own, home = OwnCode(game_class), sys.modules.get(game_class.__module__)
        self.folder = _folder_of(home)
        self.files: dict[str, SourceFile] = {}
        # Set if something is loaded into variables that the source does not name, as with `setattr`.
        self.loads_unnamed: Privacy | None = None
        self._files_behind: dict[frozenset[str], tuple[str, ...]] = {}
        # Each statement, with the function that it lies in.
        self._statements: list[tuple[str, Uses, ast.stmt]] = []
        main = sys.modules.get("__main__")
        is_loose = home is not None and not home.__package__
        self._add_imported(own, game_class.__module__)
        self._rule_paths = {file.path for file in self.files.values()}
        if is_loose and _folder_of(main) == self.folder:
            self._add_imported(own, "__main__")

    def _add_imported(self, own: OwnCode, first: str) -> None:
        waiting = [first]
        for name in waiting:
            module = sys.modules.get(name)
            path = getattr(module, "__file__", None)
            is_new = path and name not in self.files and len(self.files) < MAX_SOURCE_FILES
            if module and path and is_new and own.has_module(name, path) and (file := source_file(path)):
                self.files[name] = file
                waiting += file.imports(module.__package__ or "")

    def analyse(self) -> Work[None]:
        """Learns what the rest of this class tells.

        It takes as many slices when that is known already, so that a seed gives one run whatever ran before it.
        """
        is_known, statements = bool(self._statements), []
        for file in self.files.values():
            yield _FILE_COST * file.last_line
            file.functions  # noqa: B018
            for node, function, _ in statements_in(file.tree):
                yield _STATEMENT_COST
                statements.append((function, Uses([] if is_known else [head_of(node)]), node))
        self._statements = self._statements or statements
        yield _FILE_COST * len(statements)
        self.private_names, self.changing_names, self._rule_functions  # noqa: B018

    def analyse_now(self) -> None:
        if not self._statements:
            finish(self.analyse())

    @cached_property
    def private_names(self) -> dict[str, Privacy]:
        """The variables, attributes and functions whose values come from the environment or a file."""
        found: dict[str, Privacy] = {}
        in_functions: dict[str, dict[str, Privacy]] = {}
        # A value may be handed on before the statement that loads it, and seldom through more hands than this.
        for _ in range(3):
            for function, uses, _ in self._statements:
                variables = in_functions.setdefault(function, {}) if function else found
                if not (privacy := privacy_of(uses, found | variables if function else found)):
                    continue
                if uses.calls & _SET_BY_NAME or ".__dict__" in uses.loads:
                    self.loads_unnamed = privacy
                variables |= dict.fromkeys(uses.binds - {RESULT}, privacy)
                found |= dict.fromkeys(self._kept_by(function, uses), privacy)
        return found

    def files_behind(self, names: list[str]) -> tuple[str, ...]:
        """The file names that are written in the statements which lead to these variables."""
        wanted = set(names) & self.private_names.keys()
        if (key := frozenset(wanted)) in self._files_behind:
            return self._files_behind[key]
        nodes: list[ast.AST] = []
        for _ in range(3):
            for function, uses, node in self._statements:
                if not wanted.isdisjoint(self._kept_by(function, uses) | uses.binds):
                    nodes += ast.walk(head_of(node))
                    wanted |= {name.lstrip(".") for name in uses.loads} - {"self"}
        return self._files_behind.setdefault(key, file_names_in(nodes))

    def has_literal(self, value: object) -> bool:
        return isinstance(value, int | float) and any(
            abs(value) in file.numbers for file in self.files.values()
        )

    def _kept_by(self, function: str, uses: Uses) -> set[str]:
        """The names under which a statement's value outlives its function."""
        kept = {
            chain.name.lstrip(".")
            for chain in uses.written
            if chain.steps or chain.root in self._module_names
        }
        return kept | {function} if RESULT in uses.binds else kept

    @cached_property
    def changing_names(self) -> set[str]:
        """The variables and attributes that some function, or the main loop, sets or changes."""
        names: set[str] = set()
        for function, uses, node in self._statements:
            if isinstance(node, ast.Global):
                names.update(node.names)
            elif function or node.col_offset:
                names |= {chain.name.lstrip(".") for chain in uses.written if chain.name in uses.changes}
        return names

    @cached_property
    def local_attributes(self) -> set[str]:
        """The names given to `@tw.local`, each with a dot before it."""
        classes = (node for _, _, node in self._statements if isinstance(node, ast.ClassDef))
        calls = (each for node in classes for each in node.decorator_list if isinstance(each, ast.Call))
        names = (name for call in calls if ast.unparse(call.func).endswith("local") for name in call.args)
        return {f".{name.value!s}" for name in names if isinstance(name, ast.Constant)}

    @cached_property
    def texts(self) -> set[str | bytes]:
        return set().union(*(file.texts for file in self.files.values()))

    def _reach(self, functions: Iterable[str]) -> set[str]:
        """These names of functions, and of all that they may call."""
        found = list(set(functions) & self._by_function.keys())
        for name in found:
            found += self._by_function[name][0] & self._by_function.keys() - set(found)
        return set(found)

    def may_be_rule(self, code: CodeType) -> bool:
        """Whether `step` may call it, going by names."""
        self.analyse_now()
        return code.co_filename in self._rule_paths and code.co_name in self._rule_functions

    @cached_property
    def _rule_functions(self) -> set[str]:
        return self._reach(["step"])

    def changed_by(self, uses: Uses) -> set[str]:
        return uses.changes.union(*(self._by_function[name][1] for name in self._reach(uses.calls)))

    @cached_property
    def _module_names(self) -> set[str]:
        return {name for function, uses, _ in self._statements if not function for name in uses.binds}

    @cached_property
    def _by_function(self) -> dict[str, tuple[set[str], set[str]]]:
        """What the functions of each name call or pass on, and what they change."""
        found: dict[str, tuple[set[str], set[str]]] = {}
        for function, uses, _ in self._statements:
            if function:
                calls, changes = found.setdefault(function, (set(), set()))
                calls |= uses.calls | {name.lstrip(".") for name in uses.loads}
                changes |= uses.changes
        return found


sources_of: Callable[[type], GameSources] = cache(GameSources)


def _folder_of(module: ModuleType | None) -> Path | None:
    path = getattr(module, "__file__", None)
    return Path(path).resolve().parent if path else None
