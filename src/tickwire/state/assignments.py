"""Which attributes a class's code gives its instances. It reads the loaded code, as `bytecode` does."""

import dataclasses
import dis
import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from types import CodeType, FunctionType, MemberDescriptorType
from typing import Any

from tickwire.state import layouts, names, registry
from tickwire.state.attributes import class_member, constant
from tickwire.state.callbacks import is_handwritten

Factory = Callable[[], Any]

_CONSTRUCTORS = ("__init__", "__post_init__", "__attrs_post_init__", "model_post_init")
_DISPLAYS: dict[str, Callable[[list[Any]], Any]] = {
    "BUILD_LIST": list,
    "BUILD_SET": set,
    "BUILD_TUPLE": tuple,
    "BUILD_MAP": lambda parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    "BUILD_CONST_KEY_MAP": lambda parts: dict(zip(parts[-1], parts[:-1], strict=True)),
    "LIST_EXTEND": lambda parts: [*parts[0], *parts[1]],
    "SET_UPDATE": lambda parts: {*parts[0], *parts[1]},
}
_EMPTY: dict[str, Factory] = {kind.__name__: kind for kind in (list, dict, set, frozenset, tuple, bytearray)}
_STORE_ATTR, _DELETE_ATTR = dis.opmap["STORE_ATTR"], dis.opmap["DELETE_ATTR"]


class Assignments:
    """`initial` are the attributes that a new instance may have, in order, and `later` those that it may get."""

    def __init__(self, cls: type) -> None:
        self._cls = cls
        self._bases = [base for base in cls.__mro__ if not layouts.is_built_in(base)]
        self._fields = _declared_fields(cls)
        self._constructors = [code for name in _CONSTRUCTORS for code in self._chain(name)]
        self._constructing = self._with_helpers(self._constructors)
        assigned = [name for code in self._constructing for name in _stored_on_self(code)]
        self.initial = list(filter(self._is_stored, dict.fromkeys([*self._fields, *assigned])))
        self.later = sorted(set(filter(self._is_stored, self._all_names())).difference(self.initial))

    def default(self, name: str) -> Factory | None:
        """What makes the value with which every new instance starts, if that takes no knowledge of the instance."""
        touching = [code for code in self._constructing if name in code.co_names or name in code.co_consts]
        if not any(_STORE_ATTR in code.co_code[::2] or name in code.co_consts for code in touching):
            return self._fields.get(name)
        if name in self._fields and all(
            name not in code.co_consts and name not in _stored_on_self(code) for code in touching
        ):
            return self._fields[name]
        only = touching[0]
        if len(touching) == 1 and only in self._constructors and _always_stores(only, name):
            spaces = list(map(names.globals_of, self._bases))
            empty = {k: made for k, made in _EMPTY.items() if not any(k in space for space in spaces)}
            return _literal(only, name, empty)
        return None

    def has_fallback(self, name: str) -> bool:
        """Whether the class has a value that instances without one can share."""
        return (
            name not in self._fields
            and self._is_class_data(name)
            and is_immutable(class_member(self._cls, name))
        )

    def is_constant(self, name: str) -> bool:
        """Whether it has a value in the class's body, and no method sets it."""
        methods = (code for base in self._bases for member in vars(base).values() for code in _codes(member))
        return name not in self._fields and self._is_class_data(name) and not is_set_on_self(methods, name)

    def _is_class_data(self, name: str) -> bool:
        return any(name in vars(base) and _is_data(vars(base)[name]) for base in self._bases)

    def cure(self, name: str) -> str:
        """How to give older objects a new attribute that has no `default`."""
        upgrade = "in the function for @tw.game(upgrade=...), with a new version="
        if any(name in _stored_on_self(code) or name in code.co_consts for code in self._constructing):
            if name in self._fields:
                return f"Its constructor works that field out, so a default will not do. Set it {upgrade}"
        elif name in self._fields:
            return f"Give the field a plain default or a default_factory, or set it {upgrade}"
        if hasattr(self._cls, "__slots__") and type(class_member(self._cls, name)) is MemberDescriptorType:
            return f"Set it {upgrade}"
        return (
            f"If one number, text, tuple or None suits all older objects, put that in the class's body, as in "
            f"`{name} = None`. Otherwise set it {upgrade}"
        )

    def overrides(self) -> list[str]:
        """`Class.name` for each method, and each attribute of a constructor, that a base of that class has too."""
        found: list[str] = []
        seen: set[str] = set()
        for base in reversed(self._bases):
            own = {name for name, member in vars(base).items() if type(member) is FunctionType}
            own.update(_annotated(base))
            for name in _CONSTRUCTORS:
                own.update(*map(_stored_on_self, _codes(vars(base).get(name))))
            found += [f"{base.__name__}.{name}" for name in sorted(own & seen) if not name.startswith("__")]
            seen |= own
        return found

    def is_certain(self, name: str) -> bool:
        """Whether the constructor leaves no instance without it."""
        init = class_member(self._cls, "__init__")
        if not is_handwritten(init):
            field = getattr(self._cls, "__dataclass_fields__", {}).get(name)
            made = field and (field.init or field.default_factory is not dataclasses.MISSING)
            return bool(made) and name in self._fields and type(init) is FunctionType
        intercepts = is_handwritten(class_member(self._cls, "__setattr__"))
        return not intercepts and _always_stores(inspect.unwrap(init).__code__, name)

    def is_inherited(self, name: str) -> bool:
        """Whether a captured attribute is the business of a built-in base, such as a sprite's `rect`."""
        members = (
            member for base in self._cls.__mro__ if base not in self._bases for member in vars(base).values()
        )
        is_set = any(name in code.co_names for member in members for code in _codes(member))
        return is_set or not name.isidentifier() or not self._is_stored(name)

    def _chain(self, name: str) -> Iterator[CodeType]:
        """A method, and those that it overrides for as long as each seems to call the next."""
        for base in self._bases:
            if name in vars(base):
                codes = list(_codes(vars(base)[name]))
                yield from codes
                if not any(name in code.co_names for code in codes):
                    return

    def _with_helpers(self, codes: list[CodeType]) -> list[CodeType]:
        reached = list(codes)
        for code in reached:
            for name in _used_on_self(code, ("LOAD_METHOD", "LOAD_ATTR", "STORE_ATTR")):
                if not isinstance(class_member(self._cls, name), cached_property):
                    reached += [helper for helper in self._chain(name) if helper not in reached]
        return reached

    def _all_names(self) -> Iterator[str]:
        for base in self._bases:
            for name, member in list(vars(base).items()):
                is_default = _is_data(member) and not name.startswith("__")
                if (is_default and name != "_abc_impl") or isinstance(member, cached_property):
                    yield name
                for code in _codes(member):
                    yield from _stored_on_self(code)

    def _is_stored(self, name: str) -> bool:
        """A property, or another descriptor, may keep the value under any name."""
        member = class_member(self._cls, name)
        return isinstance(member, cached_property | MemberDescriptorType) or not hasattr(
            type(member), "__set__"
        )


def is_immutable(value: Any) -> bool:
    """By Python's convention, what is hashed by value does not change. Nor does an asset."""
    if type(value) is tuple:
        return all(map(is_immutable, value))
    is_named = value is None or isinstance(value, type | FunctionType) or id(value) in registry.asset_keys
    cls: Any = type(value)
    return is_named or cls.__hash__ not in (None, object.__hash__)


def may_lack(codes: Iterable[CodeType], name: str) -> bool:
    """Whether this code may leave an object without an attribute that its constructor sets."""
    return any(
        ("__new__" in code.co_names and code.co_name != "__new__")  # there, `__init__` follows
        or ("__class__" in code.co_names and "__class__" in _stored(code))
        or (name in code.co_names and _DELETE_ATTR in code.co_code[::2])
        or (name in code.co_consts and not {"delattr", "__delattr__", "pop"}.isdisjoint(code.co_names))
        for code in codes
    )


def may_attach(codes: Iterable[CodeType], name: str, *, or_update: bool = False) -> bool:
    """Whether this code may give an object an attribute from outside its class. `+=` can only update one."""
    for code in filter(_is_written_by_hand, codes):
        if name in code.co_consts and not {"setattr", "__setattr__", "__dict__"}.isdisjoint(code.co_names):
            return True
        if name in code.co_names:
            in_method = len(code.co_qualname.rpartition("<locals>.")[2].split(".")) > 1
            for owner, step in pairwise(_steps(code)):
                is_store = (step.opname, step.argval) == ("STORE_ATTR", name)
                is_outside = not (in_method and _loads_self(owner, code))
                if is_store and is_outside and (or_update or owner.opname != "SWAP"):
                    return True
    return False


def is_set_on_self(codes: Iterable[CodeType], name: str) -> bool:
    """Whether some class in this code gives its own instances such an attribute."""
    return any(
        "." in code.co_qualname and name in code.co_names and name in _stored_on_self(code) for code in codes
    )


def _is_written_by_hand(code: CodeType) -> bool:
    return not code.co_qualname.startswith("__create_fn__.") and not code.co_filename.startswith("<attrs")


def _declared_fields(cls: Any) -> dict[str, Factory | None]:
    """Those of a dataclass, an attrs class or a pydantic model, each with what makes its default."""
    found: dict[str, Factory | None] = {}
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        if field.default is not dataclasses.MISSING:
            found[field.name] = constant(field.default)
        else:
            found[field.name] = (
                None if field.default_factory is dataclasses.MISSING else field.default_factory
            )
    for field in getattr(cls, "__attrs_attrs__", ()):
        default: Any = field.default
        if field.converter or repr(default) == "NOTHING" or getattr(default, "takes_self", False):
            found[field.name] = None
        else:
            found[field.name] = default.factory if hasattr(default, "takes_self") else constant(default)
    for name, info in ({} if found else getattr(cls, "__pydantic_fields__", {})).items():
        unknown = info.is_required() or info.default_factory_takes_validated_data
        found[name] = None if unknown else lambda info=info: info.get_default(call_default_factory=True)  # type: ignore[misc]
    return found


def _annotated(cls: type) -> list[str]:
    """The fields that a dataclass declares itself. One that it inherits is its base's very object."""
    inherited = [
        field for base in cls.__bases__ for field in getattr(base, "__dataclass_fields__", {}).values()
    ]
    return [
        name for name, field in vars(cls).get("__dataclass_fields__", {}).items() if field not in inherited
    ]


def _is_data(member: Any) -> bool:
    return not hasattr(type(member), "__get__") and not isinstance(member, type)


def _codes(member: Any) -> Iterator[CodeType]:
    """Of a method or a property."""
    if isinstance(member, property):
        functions = [member.fget, member.fset]
    else:
        functions = [member.func if isinstance(member, cached_property) else member]
    for function in functions:
        if type(function) is FunctionType:
            code = getattr(inspect.unwrap(function), "__code__", None)
            if code and _is_written_by_hand(code):
                yield code


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _loads_self(step: dis.Instruction, code: CodeType) -> bool:
    """One instruction may move two variables, of which the second ends on top."""
    top = step.argval[-1] if isinstance(step.argval, tuple) and step.argval else step.argval
    is_load = "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF"
    return is_load and code.co_argcount > 0 and top == code.co_varnames[0]


def _used_on_self(code: CodeType, uses: tuple[str, ...]) -> list[str]:
    pairs = pairwise(_steps(code))
    return [step.argval for owner, step in pairs if step.opname in uses and _loads_self(owner, code)]


def _stored(code: CodeType) -> list[str]:
    return [step.argval for step in _steps(code) if step.opname == "STORE_ATTR"]


def _stored_on_self(code: CodeType) -> list[str]:
    return _used_on_self(code, ("STORE_ATTR",)) if _STORE_ATTR in code.co_code[::2] else []


def _always_stores(code: CodeType, name: str) -> bool:
    """Whether no way through the function, by an exception handler either, returns without setting it."""
    steps = list(dis.get_instructions(code))
    places = {step.offset: place for place, step in enumerate(steps)}
    handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    reached = [0]
    for place in reached:
        step = steps[place]
        if (step.opname, step.argval) == ("STORE_ATTR", name):
            continue
        if step.opname.startswith("RETURN_"):
            return False
        onward = [places[each.target] for each in handlers if each.start <= step.offset < each.end]
        if step.opcode in dis.hasjrel:
            onward.append(places[step.argval])
        if not step.opname.startswith(("JUMP_FORWARD", "JUMP_BACKWARD", "RAISE", "RERAISE")):
            onward.append(place + 1)
        reached += [each for each in dict.fromkeys(onward) if each not in reached]
    return name in _stored_on_self(code)


def _literal(code: CodeType, name: str, empty: dict[str, Factory]) -> Factory | None:
    """For `self.name = 9`, `= [0, 0]`, `= set()` and the like, if the function does nothing else with it."""
    steps = [step for step in _steps(code) if step.opname not in ("PRECALL", "PUSH_NULL")]
    found: dict[str, Factory] = {}
    for place, step in enumerate(steps):
        if step.argval != name or not isinstance(step.argval, str) or "FAST" in step.opname:
            continue
        owner, before = steps[place - 1], steps[: place - 1]
        if step.opname != "STORE_ATTR" or not _loads_self(owner, code) or isinstance(owner.argval, tuple):
            return None
        made = _pop_value(before, empty)
        # A jump into the middle means that the value depends on a condition.
        if made is None or any(each.is_jump_target for each in steps[len(before) + 1 : place + 1]):
            return None
        found[repr(made())] = made
    return next(iter(found.values())) if len(found) == 1 else None


def _pop_value(steps: list[dis.Instruction], empty: dict[str, Factory]) -> Factory | None:
    """Takes the instructions of one expression off the end, and gives what makes its value, if it is a literal."""
    step = steps.pop()
    if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return constant(step.argval)
    if (step.opname, step.arg) == ("CALL", 0):
        called = steps.pop()
        return empty.get(called.argval) if called.opname == "LOAD_GLOBAL" else None
    if step.opname not in _DISPLAYS:
        return None
    size = step.arg or 0
    counts = {"BUILD_MAP": 2 * size, "BUILD_CONST_KEY_MAP": size + 1, "LIST_EXTEND": 2, "SET_UPDATE": 2}
    parts: list[Factory] = []
    for _ in range(counts.get(step.opname, size)):
        if (part := _pop_value(steps, empty)) is None:
            return None
        parts.insert(0, part)
    return lambda: _DISPLAYS[step.opname]([make() for make in parts])
