"""Compiles the game's functions again with a probe at each expression that could differ between machines.

Python's profiling hook would slow every call, and sees no operator, no argument and none of NumPy's ufuncs.
"""

import ast
import sys
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tickwire.desync.hazards import HAZARD_NAMES, classify
from tickwire.state import ABSENT
from tickwire.testing.origins import machine_fact
from tickwire.testing.sources import Function, Source, Sources, identifier_of


class Role(Enum):
    """What a probe is given, and so what it returns in the expression's place."""

    callee = auto()  # a function about to be called
    iterable = auto()  # something about to be gone through
    operator = auto()  # both operands
    variable = auto()  # the value of a name
    attribute = auto()  # the object whose attribute is read
    machine_fact = auto()  # os.environ or the like


class Slots:
    """The compiled code calls the attributes of this object, so a probe can be replaced without compiling."""


# Makes the probe for an expression, and returns the name of its slot.
Attach = Callable[[Role, Source, ast.expr], str]

_PLACEHOLDER = "\0tickwire probes"
# Those that go through an argument in its order. `sorted`, `min` and `max` do so among equal keys.
_CONSUMERS = frozenset(
    [
        "list",
        "tuple",
        "iter",
        "enumerate",
        "zip",
        "map",
        "filter",
        "sorted",
        "min",
        "max",
        "sum",
        "join",
        "extend",
        "deque",
        "fromkeys",
        "OrderedSet",
        "update",
        "dict",
        "Counter",
        "chain",
        "islice",
        "product",
        "combinations",
        "permutations",
        "reduce",
        "nsmallest",
        "nlargest",
        "fromiter",
        "Group",
    ]
)
# The position of that argument. Another is kept as it is.
_GO_THROUGH_ONE = {"fromkeys": 0, "sum": 0, "reduce": 1}
# Given a hazard, these call it and do not keep it.
_CALLERS = ("map", "filter", "starmap", "reduce", "sorted", "sort", "min", "max", "nsmallest", "nlargest")
_COMMON_METHODS = {name for cls in (list, dict, set, str, deque) for name in dir(cls)}


class Instrumentation:
    """The game's functions run with probes inside `applied()`, and as they were written at any other time."""

    def __init__(self, sources: Sources, attach: Attach) -> None:
        self.slots = Slots()
        self._sources = sources
        self._attach = attach
        self._compiled: dict[str, tuple[frozenset[str], dict[tuple[str, int], CodeType]]] = {}
        self._swaps: list[tuple[FunctionType, CodeType, CodeType]] = []

    def compile(self, watched: Collection[str]) -> None:
        """Reads of variables and attributes get a probe only if their names are `watched`."""
        defined = {n.name for s in self._sources for n in s.nodes if isinstance(n, ast.FunctionDef)}
        for source in self._sources:
            names = frozenset(source.identifiers.intersection(watched))
            if source.file not in self._compiled or self._compiled[source.file][0] != names:
                tree = _Rewriter(source, self._attach, names, defined).copy(source.tree)
                module = compile(ast.fix_missing_locations(tree), source.file, "exec", dont_inherit=True)
                self._compiled[source.file] = names, self._functions_in(module)
        self._swaps = []
        for function in self._sources.functions():
            if (code := function.__code__).co_filename in self._compiled:
                probed = self._compiled[code.co_filename][1].get((code.co_qualname, code.co_firstlineno))
                if probed and probed.co_freevars == code.co_freevars:
                    self._swaps.append((function, code, probed))

    @contextmanager
    def applied(self) -> Iterator[None]:
        for function, _, probed in self._swaps:
            function.__code__ = probed
        try:
            yield
        finally:
            for function, written, _ in self._swaps:
                function.__code__ = written

    def _functions_in(self, module: CodeType) -> dict[tuple[str, int], CodeType]:
        """Those with a probe, by name and first line. Two lambdas on one line cannot be told apart."""
        counts: Counter[tuple[str, int]] = Counter()
        found = {}

        def bind(code: CodeType) -> CodeType:
            constants = [
                bind(each) if type(each) is CodeType else self.slots if _is_placeholder(each) else each
                for each in code.co_consts
            ]
            key = code.co_qualname, code.co_firstlineno
            counts[key] += 1
            if any(new is not old for new, old in zip(constants, code.co_consts, strict=True)):
                code = found[key] = code.replace(co_consts=tuple(constants))
            return code

        bind(module)
        return {key: code for key, code in found.items() if counts[key] == 1}


def _is_placeholder(constant: object) -> bool:
    return type(constant) is str and constant == _PLACEHOLDER


class _Rewriter:
    def __init__(self, source: Source, attach: Attach, watched: frozenset[str], defined: set[str]) -> None:
        self._source = source
        self._attach = attach
        self._watched = watched
        self._defined = defined
        # A call of a method with one of these names is taken for harmless, whatever its object.
        rect_methods = dir(getattr(sys.modules.get("pygame"), "Rect", None))
        self._methods = _COMMON_METHODS.union(defined, rect_methods) - HAZARD_NAMES - {"pop"}
        self._has_vectors = "pygame" in sys.modules

    def copy(self, node: Any, in_function: bool = False) -> Any:
        """The tree is copied, so that the probes can go on asking about the original."""
        if isinstance(node, list):
            return [self.copy(each, in_function) for each in node]
        if not isinstance(node, ast.AST):
            return node
        fields = {}
        for name, child in ast.iter_fields(node):
            # Neither an annotation nor the pattern of a `case` may hold a call.
            fixed = name in ("annotation", "returns", "pattern")
            runs = not fixed and (in_function or (name == "body" and isinstance(node, Function)))
            fields[name] = self.copy(child, runs)
        new = ast.copy_location(type(node)(**fields), node)
        if in_function and isinstance(node, ast.AugAssign):
            return self._augmented(node, new)
        if not in_function or not isinstance(node, ast.expr):
            return new
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return new
        new = self._read(node, new)
        if self._is_callee(node):
            new = self._probe(Role.callee, node, new)
        if self._is_iterated(node):
            new = self._probe(Role.iterable, node, new)
        return new

    def _probe(self, role: Role, node: ast.expr, *arguments: ast.expr) -> ast.Call:
        slot = self._attach(role, self._source, node)
        function = ast.Attribute(ast.Constant(_PLACEHOLDER), slot, ast.Load())
        return ast.copy_location(ast.Call(function, list(arguments), []), node)

    def _read(self, node: ast.expr, new: Any) -> Any:
        name = identifier_of(node)
        if isinstance(node, ast.BinOp) and self._may_round(node.left, node.op, node.right):
            return self._probe(Role.operator, node, new.left, new.right)
        if name and machine_fact(self._source, node):
            return self._probe(Role.machine_fact, node, new)
        # Python spells a name with two underscores in another way inside a class.
        if not name or name not in self._watched or name.startswith("__"):
            return new
        if isinstance(node, ast.Attribute):
            return self._probe(Role.attribute, node, new.value)
        return self._probe(Role.variable, node, new)

    def _augmented(self, node: ast.AugAssign, new: Any) -> Any:
        """`x **= y` becomes `x = probe(x, y)`, where reading `x` twice can do no harm."""
        calls = any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(node.target))
        if calls or not isinstance(node.op, ast.Pow | ast.MatMult):
            return new
        left = self.copy(node.target)
        left.ctx = ast.Load()
        value = self._probe(Role.operator, node.target, left, new.value)
        return ast.copy_location(ast.Assign([new.target], value), node)

    def _may_round(self, left: ast.expr, operator: ast.operator, right: ast.expr) -> bool:
        if isinstance(operator, ast.Mult):
            # Of two vectors, it is their dot product.
            sides = (left, right)
            return self._has_vectors and not any(isinstance(side, ast.Constant) for side in sides)
        return isinstance(operator, ast.Pow | ast.MatMult)

    def _is_callee(self, node: ast.expr) -> bool:
        parent = self._source.parents[node]
        call = self._source.parents[parent] if isinstance(parent, ast.keyword) else parent
        if not isinstance(call, ast.Call):
            return False
        known, name = self._source.resolve(node), identifier_of(node)
        if call.func is not node:
            return identifier_of(call.func) in _CALLERS and (name in HAZARD_NAMES or bool(classify(known)))
        if known is ABSENT or not callable(known):
            return isinstance(node, ast.Name) or name not in self._methods
        # What a class holds is bound only as it is read.
        may_bind = isinstance(node, ast.Attribute) and not isinstance(
            self._source.resolve(node.value), ModuleType
        )
        return bool(classify(known)) or (may_bind and name not in self._methods)

    def _is_iterated(self, node: ast.expr) -> bool:
        if isinstance(
            node, ast.Constant | ast.List | ast.Tuple | ast.Starred | ast.GeneratorExp | ast.Lambda
        ):
            return False
        match self._source.parents[node]:
            case ast.For(iter=iterated) | ast.comprehension(iter=iterated):
                return iterated is node
            case ast.Starred() | ast.YieldFrom() | ast.Assign(targets=[ast.Tuple() | ast.List()]):
                return True
            case ast.Call(func=function, args=arguments) if function is not node:
                name = identifier_of(function)
                if (name in ("min", "max") and len(arguments) > 1) or (
                    name in _GO_THROUGH_ONE and arguments.index(node) != _GO_THROUGH_ONE[name]
                ):
                    return False
                # The game's own `update` or `join` must get the set itself.
                return name in _CONSUMERS and name not in self._defined
        return False
