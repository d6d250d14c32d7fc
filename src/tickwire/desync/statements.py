"""What each statement of the game reads and changes, as far as its text tells. Nothing here is compiled or run.

In the sets of names, an attribute has a dot before it, and a variable has none.
"""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from xxhash import xxh32_intdigest

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# Among the names that a branch decides: what its function returns.
RESULT = "return"

_READ_ONLY = frozenset(
    {"get", "items", "values", "keys", "index", "count", "copy", "sprites", "join", "format"}
)
_CHANGE_THEIR_ARGUMENT = frozenset({"heappush", "heappop", "heapify", "shuffle", "insort", "setattr", "next"})
# What these make of a set does not depend on its order.
_ORDER_BLIND = frozenset(
    {"len", "set", "frozenset", "any", "all", "bool", "isinstance", "sorted", "min", "max"}
)
_BLOCKS = "body", "orelse", "finalbody", "handlers", "cases"
_JUMPS = ast.Return, ast.Continue, ast.Break, ast.Raise
_BRANCHES = ast.If, ast.While, ast.For, ast.Match, ast.match_case, ast.ExceptHandler


class Chain(NamedTuple):
    """A variable, and the attributes and items taken from it, such as `menu.keys[player].left`.

    A step is ("attr", name) or ("item", key). A key is a `Chain`, a list of keys for a tuple, a constant, or
    `Ellipsis` if it takes running code to tell.
    """

    root: str
    steps: tuple[tuple[str, Any], ...]
    text: str
    line: int
    is_called: bool = False
    is_iterated: bool = False

    @property
    def names(self) -> list[str]:
        return [self.root, *(key for move, key in self.steps if move == "attr")]

    @property
    def name(self) -> str:
        """The last attribute, or the variable if there is none."""
        return next((f".{key}" for move, key in reversed(self.steps) if move == "attr"), self.root)


@dataclass(eq=False)
class Statement:
    """A simple statement, or the head of a compound one. `key` is the same wherever its text is."""

    key: int
    line: int
    nodes: list[ast.AST]
    # For a branch: the lines that run only if it is taken, and all the code that it decides.
    body_lines: range = range(0)
    decided: tuple[ast.AST, ...] = ()

    @cached_property
    def uses(self) -> "Uses":
        return Uses(self.nodes)

    @cached_property
    def decides(self) -> "Uses":
        return Uses(self.decided)


class Uses(ast.NodeVisitor):
    """`read` and `written` are the values before and after. A name that it `binds` keeps nothing of its old value."""

    def __init__(self, nodes: Iterable[ast.AST]) -> None:
        self.read: list[Chain] = []
        self.written: list[Chain] = []
        self.loads: set[str] = set()
        self.binds: set[str] = set()
        self.changes: set[str] = set()
        self.calls: set[str] = set()
        # Expressions that build a set and go through it.
        self.iterated_sets: list[ast.expr] = []
        self._iterated: set[ast.AST] = set()
        self._hidden: set[str] = set()
        for node in nodes:
            self.visit(node)

    def visit_Name(self, node: ast.Name | ast.Attribute | ast.Subscript, *, is_called: bool = False) -> None:
        chain = _chain_of(node)
        if isinstance(node.ctx, ast.Load):
            if chain and chain.root not in self._hidden:
                self.read.append(chain._replace(is_called=is_called, is_iterated=node in self._iterated))
        elif isinstance(node, ast.Name):
            if node.id not in self._hidden:
                self.binds.add(node.id)
                self.written += filter(None, [chain])
            return
        else:
            self._change(node)
            # To set `pos.x` is to change `pos`.
            if isinstance(node.value, ast.Attribute):
                self.changes.add(f".{node.value.attr}")
        self._load_parts(node)

    visit_Attribute = visit_Subscript = visit_Name  # noqa: N815

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.read += filter(None, [_chain_of(node.target)])
        self.loads.add(_name_of(node.target))
        self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        for part in (node.value, node.target) if node.value else ():
            self.visit(part)

    def visit_Return(self, node: ast.Return | ast.Yield | ast.YieldFrom) -> None:
        self.binds.add(RESULT)
        self.generic_visit(node)

    visit_Yield = visit_YieldFrom = visit_Return  # noqa: N815

    def visit_Compare(self, node: ast.Compare) -> None:
        if isinstance(node.ops[0], ast.In | ast.NotIn) and self._read_item(node.comparators[0], node.left):
            self.visit(node.left)
        else:
            self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        callee, name = node.func, _name_of(node.func).lstrip(".")
        self.calls.add(name)
        match node.args:
            case [holder, ast.Constant(str(attribute)), *_] if name in ("getattr", "hasattr"):
                self.visit(ast.copy_location(ast.Attribute(holder, attribute, ast.Load()), node))
        if name not in _ORDER_BLIND or any(keyword.arg == "key" for keyword in node.keywords):
            self._iterate(*node.args)
        if name in _CHANGE_THEIR_ARGUMENT and node.args:
            self._change(node.args[0])
        if isinstance(callee, ast.Attribute):
            if name == "pop" and not node.args:
                self._iterate(callee.value)
            if not (name == "get" and node.args and self._read_item(callee.value, node.args[0])):
                self.visit(callee.value)
            if name not in _READ_ONLY and _name_of(callee.value) != "self":
                self._change(callee.value)
            if (chain := _chain_of(callee)) and chain.root not in self._hidden:
                self.read.append(chain._replace(is_called=True))
        elif isinstance(callee, ast.Name | ast.Subscript):
            self.visit_Name(callee, is_called=True)
        else:
            self.visit(callee)
        for argument in *node.args, *node.keywords:
            self.visit(argument)

    def visit_For(self, node: ast.For | ast.comprehension) -> None:
        self._iterate(node.iter)
        self.generic_visit(node)

    visit_comprehension = visit_For

    def visit_Starred(self, node: ast.Starred) -> None:
        self._iterate(node.value)
        self.generic_visit(node)

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        targets = (part for each in node.generators for part in ast.walk(each.target))
        self._visit_hiding(node, {part.id for part in targets if isinstance(part, ast.Name)})

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp  # noqa: N815

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._visit_hiding(node, set(parameters_of(node)))

    def _visit_hiding(self, node: ast.AST, names: set[str]) -> None:
        outer, self._hidden = self._hidden, self._hidden | names
        self.generic_visit(node)
        self._hidden = outer

    def _iterate(self, *nodes: ast.expr) -> None:
        self._iterated.update(nodes)
        self.iterated_sets += filter(_builds_set, nodes)

    def _read_item(self, container: ast.expr, key: ast.expr) -> bool:
        """`key in table` and `table.get(key)` depend on one item, and not on the whole table."""
        if not isinstance(container, ast.Name | ast.Attribute):
            return False
        self.visit(ast.copy_location(ast.Subscript(container, key, ast.Load()), container))
        return True

    def _change(self, node: ast.expr) -> None:
        self.changes.add(_name_of(node))
        if (chain := _chain_of(node)) and chain.root not in self._hidden:
            self.written.append(chain)

    def _load_parts(self, node: ast.expr) -> None:
        while isinstance(node, ast.Attribute | ast.Subscript):
            if isinstance(node, ast.Subscript):
                self.visit(node.slice)
            elif isinstance(node.ctx, ast.Load):
                self.loads.add(f".{node.attr}")
            node = node.value
        if isinstance(node, ast.Name):
            self.loads.add(node.id)
        else:
            self.visit(node)


class Function:
    """`entry` stands for the call itself, which binds the parameters."""

    def __init__(self, node: Definition, name: str) -> None:
        self.name = name
        self.parameters = parameters_of(node)
        self.entry = Statement(xxh32_intdigest(name.encode()), node.lineno, [])
        self._node = node
        self._repeats: Counter[str] = Counter()

    @cached_property
    def by_line(self) -> dict[int, Statement]:
        found: dict[int, Statement] = {}
        body = self._node.body
        self._add(found, body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)])
        return found

    @cached_property
    def uses(self) -> Uses:
        body = self._node.body
        return Uses(body if isinstance(body, list) else [body])

    @cached_property
    def shared_defaults(self) -> set[str]:
        """The parameters whose default is built once, and then kept from call to call."""
        arguments = self._node.args
        positional = zip(
            reversed(arguments.posonlyargs + arguments.args), reversed(arguments.defaults), strict=False
        )
        pairs = *positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        return {name.arg for name, default in pairs if default and not isinstance(default, ast.Constant)}

    def _add(self, found: dict[int, Statement], block: list[Any], later: tuple[ast.AST, ...] = ()) -> None:
        for index, node in enumerate(block):
            head, parts = head_of(node), [part for name in _BLOCKS for part in _block(node, name)]
            first = line_of(node)
            if first in found:  # as in `if done: return`
                found[first].nodes.append(head)
            else:
                text = outline(head)
                self._repeats[text] += 1
                key = xxh32_intdigest(f"{self.name} {self._repeats[text]} {text}".encode())
                statement = found[first] = Statement(key, first, [head])
                last = max(getattr(part, "end_lineno", None) or first for part in ast.walk(head))
                found |= dict.fromkeys(range(first, last + 1), statement)
            rest = *block[index + 1 :], *later
            if isinstance(node, _BRANCHES):
                jumps = any(isinstance(each, _JUMPS) for each in ast.walk(node))
                found[first].decided = *parts, *(rest if jumps else ())
                if body := _block(node, "body"):
                    found[first].body_lines = range(body[0].lineno, body[-1].end_lineno + 1)
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                for name in _BLOCKS:
                    self._add(found, _block(node, name), rest)


def parameters_of(node: Definition) -> list[str]:
    arguments = node.args
    every = *arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg
    return [each.arg for each in every if each]


def line_of(node: Any) -> int:
    line: int = (node.pattern if isinstance(node, ast.match_case) else node).lineno
    return line


def head_of(node: Any) -> ast.AST:
    """A statement without the blocks that it holds."""
    if not any(_block(node, name) for name in _BLOCKS):
        simple: ast.AST = node
        return simple
    head: ast.AST = type(node)(
        **{name: [] if name in _BLOCKS else value for name, value in ast.iter_fields(node)}
    )
    return head


def statements_in(node: ast.AST, scope: str = "", depth: int = 0) -> Iterator[tuple[Any, str, int]]:
    """Each statement in order, with the name of its function, and its depth. Docstrings are left out."""
    for name in _BLOCKS:
        for each in _block(node, name):
            if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)):
                yield each, scope, 2 * depth + (name != "body")
                is_function = isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)
                yield from statements_in(each, each.name if is_function else scope, depth + 1)


def outline(node: Any) -> str:
    """Its meaning as text, with no trace of layout, and none of the Python version that parsed it."""
    if isinstance(node, ast.Constant):
        return ascii(node.value) if not isinstance(node.value, int) else f"{node.value:x}"
    if isinstance(node, ast.AST):
        parts = (outline(value) for name, value in ast.iter_fields(node) if value and name != "ctx")
        return f"{type(node).__name__}({' '.join(parts)})"
    return f"[{' '.join(map(outline, node))}]" if isinstance(node, list) else str(node)


def _block(node: ast.AST, name: str) -> list[Any]:
    block = getattr(node, name, None)
    return block if isinstance(block, list) else []


def _name_of(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    return f".{node.attr}" if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _builds_set(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Sub | ast.BitAnd | ast.BitOr | ast.BitXor) and (
            _builds_set(node.left) or _builds_set(node.right)
        )
    if isinstance(node, ast.Call):
        return _name_of(node.func) in ("set", "frozenset", ".union", ".intersection", ".difference")
    return isinstance(node, ast.Set | ast.SetComp)


def _chain_of(node: ast.expr) -> Chain | None:
    steps: list[tuple[str, Any]] = []
    texts, root = [], node
    while isinstance(root, ast.Attribute | ast.Subscript):
        if isinstance(root, ast.Attribute):
            steps.append(("attr", root.attr))
            texts.append(f".{root.attr}")
        else:
            steps.append(("item", _key_of(root.slice)))
            texts.append(f"[{ast.unparse(root.slice)}]")
        root = root.value
    if not isinstance(root, ast.Name):
        return None
    return Chain(root.id, tuple(reversed(steps)), root.id + "".join(reversed(texts)), node.lineno)


def _key_of(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
            return -value
        case ast.Tuple(items):
            return list(map(_key_of, items))
    return _chain_of(node) or ...
