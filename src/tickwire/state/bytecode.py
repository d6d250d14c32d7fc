"""Finds the names that a function uses as values: those it keeps, passes or returns, and does not just call.

It reads the code that is loaded, since a frozen or typed-in game has no source file, and a file may have been
edited since. It follows the operand stack, which evens out the ways in which versions of Python compile a call.
"""

import dis
import inspect
import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from types import CodeType
from typing import Literal, NamedTuple


class Expression(NamedTuple):
    """A name and the attributes taken from it.

    Of a name that is computed, `on_*` is any with that prefix, and `*` is any that the game spells out.
    """

    root: Literal["global", "local", "import", "text", "unknown"]
    name: str = ""
    attributes: tuple[str, ...] = ()
    packed: bool = False  # it has gone into a tuple or a subscript, whose fate it shares

    def dot(self, attribute: str) -> "Expression":
        base = _UNKNOWN if self.packed or self.root == "text" else self
        return base._replace(attributes=(*base.attributes, attribute))


# All that one place on the stack may hold. After a branch there are several.
_Operand = frozenset[Expression]

_UNKNOWN = Expression("unknown")
_OTHER: _Operand = frozenset({_UNKNOWN})
_INSPECTORS = {"isinstance", "issubclass", "callable", "hasattr", "super", "__build_class__"}
_ANNOTATIONS_FLAG = 4
# These tuples hold the beginnings of instruction names.
_SKIPPED = ("PRECALL", "KW_NAMES", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "RESUME", "MAKE_CELL", "COPY_FREE")
_ENDS_BLOCK = ("RETURN_VALUE", "RETURN_CONST", "RAISE", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD")
_PUSHES_NOTHING = (
    *("STORE", "DELETE", "POP", "JUMP", "END_FOR", "LIST_APPEND", "LIST_EXTEND", "SET_ADD", "SET_UPDATE"),
    *("MAP_ADD", "DICT", *_ENDS_BLOCK),
)
_ONLY_LOOKS = (
    *("COMPARE", "IS_OP", "CONTAINS", "POP", "JUMP", "TO_BOOL", "UNARY", "FORMAT", "CONVERT", "CHECK_E"),
    *("MATCH", "RAISE", "DELETE"),
)


@lru_cache(maxsize=16_384)
def values_in(code: CodeType) -> frozenset[Expression]:
    """What `code`, and the functions within it, use as values."""
    return frozenset(_values_in(code, {}))


def _values_in(code: CodeType, imported: dict[str, _Operand]) -> Iterator[Expression]:
    if code.co_name == "__annotate__":
        return
    walk = _StackWalk(code, imported)
    # What a class body keeps is found in the class.
    if code.co_flags & inspect.CO_OPTIMIZED:
        walk.run()
    yield from walk.used
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            for value in _values_in(inner, walk.imported):
                shadowed = value.root == "local" and value.name not in inner.co_freevars
                yield value._replace(root="unknown", name="") if shadowed else value


class _StackWalk:
    def __init__(self, code: CodeType, imported: dict[str, _Operand]) -> None:
        self._code = code
        self._cells = {*code.co_cellvars, *code.co_freevars}
        self.used: set[Expression] = set()
        self.imported = dict(imported)
        self._stack: list[_Operand] = []

    def run(self) -> None:
        branches: dict[int, list[_Operand]] = {}
        for step in dis.get_instructions(self._code):
            self._stack = _merge(self._stack, branches.pop(step.offset, []))
            if step.opname.startswith(_SKIPPED):
                continue
            if step.opcode in dis.hasjrel:
                taken = dis.stack_effect(step.opcode, step.arg, jump=True)
                kept = self._stack[:taken] if taken < 0 else self._stack + [_OTHER] * taken
                branches[step.argval] = _merge(kept, branches.get(step.argval, []))
            self._execute(step)
            if step.opname.startswith(_ENDS_BLOCK):
                self._stack = []

    def _execute(self, step: dis.Instruction) -> None:
        name, stack, number = step.opname, self._stack, step.arg or 0
        effect = dis.stack_effect(step.opcode, step.arg, jump=False)
        if name == "CALL":
            stack.append(self._call(self._pop(number + 2)))
        elif name in ("CALL_KW", "CALL_FUNCTION_EX"):
            stack.append(self._call(self._pop(1 - effect)))
        elif name in ("COPY", "SWAP"):
            top = self._pop(number)
            stack += [*top, top[0]] if name == "COPY" else [top[-1], *top[1:-1], top[0]]
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            stack += [self._attribute(self._pop(1)[0], step.argval), *[_OTHER] * effect]
        elif name == "LOAD_SUPER_ATTR":
            self._pop(3)
            stack += [_one("global", "super", step.argval), *[_OTHER] * (effect + 2)]
        elif name.startswith(("LOAD_FAST", "STORE_FAST")) or name in ("LOAD_DEREF", "STORE_DEREF"):
            self._move_locals(step)
        elif name == "LOAD_GLOBAL":
            pushed = [_one("global", step.argval), *[_OTHER] * (effect - 1)]
            # The empty place that a call needs lies below the function until 3.12, and above it from 3.13.
            stack += pushed if sys.version_info >= (3, 13) else pushed[::-1]
        elif name == "LOAD_CONST" and type(step.argval) is str:
            stack.append(_one("text", step.argval))
        elif name == "LOAD_BUILD_CLASS":
            stack.append(_one("global", "__build_class__"))
        elif name in ("IMPORT_NAME", "IMPORT_FROM"):
            self._pop(1 - effect)
            stack.append(_one("import", "", step.argval) if effect > 0 else _one("import", ""))
        elif name == "RETURN_VALUE":
            self._use(*self._pop(1))
        elif name.startswith(_PUSHES_NOTHING):
            self._consume(step, self._pop(-effect))
        # From Python 3.15 on, GET_ITER leaves two operands in place of the one that it uses.
        elif effect > 0 and not name.startswith(("UNPACK", "GET_ITER")):
            stack += [_OTHER] * effect
        else:
            stack += [self._consume(step, self._pop(max(1, 1 - effect))), *[_OTHER] * effect]

    def _move_locals(self, step: dis.Instruction) -> None:
        """One instruction may move two variables."""
        moves = [word for word in step.opname.split("_") if word in ("LOAD", "STORE")]
        variables = step.argval if isinstance(step.argval, tuple) else [step.argval]
        for move, variable in zip(moves, variables, strict=True):
            if move == "LOAD" and variable in self._cells and step.opname != "LOAD_DEREF":
                self._stack.append(_OTHER)  # the cell, for a closure, and not its value
            elif move == "LOAD":
                self._stack.append(self.imported.get(variable) or _one("local", variable))
            elif self._stack and all(each.root == "import" for each in self._stack[-1]):
                self.imported[variable] = self._stack.pop()
            else:
                self._use(*self._pop(1))

    def _consume(self, step: dis.Instruction, operands: list[_Operand]) -> _Operand:
        name = step.opname
        if name == "BUILD_TUPLE":
            return _pack(*operands)
        if name == "BINARY_SUBSCR" or (name == "BINARY_OP" and step.argrepr == "[]"):
            if operands[0] == _one("global", "globals"):
                return _OTHER.union(*(_one("global", "globals", text) for text in _names_in(operands[1])))
            self._use_packed(operands[0])
            return _pack(operands[1])
        if name.endswith("_SLICE"):
            self._use_packed(operands[0])
            if name == "STORE_SLICE":
                self._use(*operands[:2])
            return _OTHER
        if name in ("BINARY_OP", "BUILD_STRING"):
            texts = {each._replace(name=f"{each.name}*") for each in operands[0] if each.root == "text"}
            held = {each for operand in operands for each in operand if each.packed}
            return frozenset(texts | held) or _OTHER
        if name in ("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE") and (step.arg or 0) & _ANNOTATIONS_FLAG:
            # Only the defaults lie below the annotations.
            self._use(*operands[: ((step.arg or 0) & (_ANNOTATIONS_FLAG - 1)).bit_count()])
        elif name == "STORE_ATTR":
            self._use(operands[0])
            self._use_packed(operands[1])
        elif not name.startswith(_ONLY_LOOKS):
            self._use(*operands)
        return _OTHER

    def _call(self, operands: list[_Operand]) -> _Operand:
        callee, arguments = operands[0] | operands[1], operands[2:]
        self._use_packed(callee)
        self.used.update(each for each in callee if each.attributes[-1:] == ("__subclasses__",))
        called = {each.name for each in callee if each.root == "global" and not each.attributes}
        if called & _INSPECTORS:
            return _one("global", "super") if "super" in called else _OTHER
        if "globals" in called:
            return _one("global", "globals")
        if "type" in called and len(arguments) == 1:
            return self._attribute(arguments[0], "__class__")
        if "getattr" in called and len(arguments) > 1:
            texts = _names_in(arguments[1])
            return _OTHER.union(*(self._attribute(arguments[0], text) for text in texts), *arguments[2:])
        self._use(*arguments)
        return _OTHER

    def _attribute(self, owner: _Operand, name: str) -> _Operand:
        self._use_packed(owner)
        return frozenset(each.dot(name) for each in owner)

    def _use(self, *operands: _Operand) -> None:
        self.used.update(each for operand in operands for each in operand if each.root != "text")

    def _use_packed(self, operand: _Operand) -> None:
        self._use(frozenset(each for each in operand if each.packed))

    def _pop(self, count: int) -> list[_Operand]:
        """An exception handler starts with operands that the walk has not seen."""
        return [self._stack.pop() if self._stack else _OTHER for _ in range(count)][::-1]


def _one(root: Literal["global", "local", "import", "text"], name: str, *attributes: str) -> _Operand:
    return frozenset({Expression(root, name, attributes)})


def _names_in(operand: _Operand) -> list[str]:
    """A variable may hold any string that the game spells out. Of the result of a call, nothing is known."""
    return [
        each.name if each.root == "text" and not each.packed and each.name.strip("_*") else "*"
        for each in operand - _OTHER
    ]


def _pack(*operands: _Operand) -> _Operand:
    return _OTHER.union(each._replace(packed=True) for operand in operands for each in operand)


def _merge(one: list[_Operand], other: list[_Operand]) -> list[_Operand]:
    if not one or not other:
        return one or other
    pairs = zip_longest(reversed(one), reversed(other), fillvalue=_OTHER)
    return [first | second for first, second in pairs][::-1]
