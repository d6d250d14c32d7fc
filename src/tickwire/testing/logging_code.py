"""Tells from the source whether a value can only end up in a log or a loudspeaker, and never in the game."""

import ast
import re

from tickwire.testing.sources import Source, identifier_of

_OUTPUT = re.compile(
    r"_?(p?print|log|debug|trace|info|warn|warning|error|exception|critical)(_\w+)?|write|writelines|flush"
)
_LOG_NAME = re.compile(r"(\w*_)?(logs?|traces?|timings?)(_\w*)?", re.IGNORECASE)
_MUTATORS = (
    "append",
    "appendleft",
    "add",
    "extend",
    "insert",
    "update",
    "clear",
    "pop",
    "popleft",
    "discard",
)
_PURE = (
    "abs",
    "bool",
    "float",
    "format",
    "int",
    "len",
    "max",
    "min",
    "repr",
    "round",
    "sorted",
    "str",
    "sum",
)
_PURE_METHODS = ("format", "join", "get")


def is_only_logged(source: Source, node: ast.expr) -> bool:
    """A variable's value may also go back into that variable, as a log's length does to trim it."""
    is_read = isinstance(getattr(node, "ctx", None), ast.Load)
    return _Search(source, ast.unparse(node) if is_read else "").is_harmless(node)


class _Search:
    def __init__(self, source: Source, variable: str) -> None:
        self._source = source
        self._variable = variable
        self._followed: set[str] = set()

    def is_harmless(self, node: ast.AST) -> bool:
        parent = self._source.parents[node]
        match parent:
            case ast.Call(func=function) if function is not node and not self._keeps_nothing(parent):
                return False
            case ast.BoolOp(values=values) if any(map(self._acts, values[values.index(node) + 1 :])):  # type: ignore[arg-type]
                return False
            case ast.IfExp(body=body, orelse=other) if self._acts(body) or self._acts(other):
                return False
            case ast.NamedExpr() | ast.Lambda() | ast.Yield() | ast.YieldFrom():
                return False
            case ast.Expr() | ast.If() | ast.For() | ast.Assign() | ast.AugAssign() | ast.Delete():
                return self._only_logs(parent)
        return not isinstance(parent, ast.stmt) and self.is_harmless(parent)

    def _only_logs(self, statement: ast.AST) -> bool:
        match statement:
            case ast.Expr(value=ast.Call() as call):
                return self._is_output(call)
            case ast.If(body=[ast.Return(value=None)], orelse=[]):
                function = self._source.parents[statement]
                rest = function.body if isinstance(function, ast.FunctionDef) else []
                return statement in rest and all(map(self._only_logs, rest[rest.index(statement) + 1 :]))
            case ast.If() | ast.For():
                return all(map(self._only_logs, statement.body + statement.orelse))
            case ast.With(items=[ast.withitem(context_expr=ast.Call(func=function))]):
                return identifier_of(function) == "open" and all(map(self._only_logs, statement.body))
            case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
                return self._is_variable(target) or (self._is_logged_local(target) and not self._acts(value))
            case ast.Delete(targets=[target]):
                return self._is_variable(target)
        return isinstance(statement, ast.Pass)

    def _is_output(self, call: ast.Call) -> bool:
        name = identifier_of(call.func) or ""
        receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
        if receiver and name in _MUTATORS:
            is_global = isinstance(receiver, ast.Name) and self._source.is_global(receiver)
            is_log = is_global and _LOG_NAME.fullmatch(identifier_of(receiver) or "")
            return bool(is_log) or self._is_variable(receiver)
        if receiver and name == "play":
            return type(self._source.resolve(receiver)).__module__.startswith("pygame")
        return bool(_OUTPUT.fullmatch(name))

    def _keeps_nothing(self, call: ast.Call) -> bool:
        names = _PURE if isinstance(call.func, ast.Name) else _PURE_METHODS
        return identifier_of(call.func) in names or self._is_output(call)

    def _acts(self, node: ast.AST) -> bool:
        """Whether it calls something of the game's, which might change the state."""
        for call in ast.walk(node):
            if isinstance(call, ast.Call) and not self._keeps_nothing(call):
                module = str(getattr(self._source.resolve(call.func), "__module__", None))
                if module not in ("time", "os", "math"):
                    return not isinstance(call.func, ast.Attribute) or call.func.attr not in (
                        "now",
                        "strftime",
                    )
        return False

    def _is_variable(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Subscript):
            node = node.value
        return ast.unparse(node) == self._variable

    def _is_logged_local(self, target: ast.expr) -> bool:
        function = self._source.function_of(target)
        if not isinstance(target, ast.Name) or function is None or self._source.is_global(target):
            return False
        if target.id in self._followed:
            return True
        self._followed.add(target.id)
        nodes = list(ast.walk(function))
        uses = (node for node in nodes if isinstance(node, ast.Name) and node.id == target.id)
        return not any(isinstance(node, ast.Nonlocal) for node in nodes) and all(
            self.is_harmless(use) for use in uses if isinstance(use.ctx, ast.Load)
        )
