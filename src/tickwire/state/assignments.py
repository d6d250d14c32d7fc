"""Which attributes a class's code gives its instances. It reads the loaded code, as `bytecode` does."""

import dataclasses
import dis
import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from types import CodeType, FunctionType, MemberDescriptorType
from typing import Any

from tickwire.state import layouts
from tickwire.state.attributes import class_member, constant
from tickwire.state.callbacks import is_handwritten

Factory = Callable[[], Any]

_CONSTRUCTORS = ("__init__", "__post_init__", "__attrs_post_init__", "model_post_init")
_EMPTY: dict[str, Factory] = {"BUILD_LIST": list, "BUILD_MAP": dict}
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
            return _literal(only, name)
        return None

    def has_fallback(self, name: str) -> bool:
        """Whether the class has a value for instances without one, which no constructor would have replaced."""
        return name not in self._fields and any(
            name in vars(base) and _is_data(vars(base)[name]) for base in self._bases
        )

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
                is_default = _is_data(member) and not name.startswith("__") and not name.isupper()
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


def may_lack(codes: Iterable[CodeType], name: str) -> bool:
    """Whether this code may leave an object without an attribute that its constructor sets."""
    return any(
        "__new__" in code.co_names
        or ("__class__" in code.co_names and "__class__" in _stored(code))
        or (name in code.co_names and _DELETE_ATTR in code.co_code[::2])
        or (name in code.co_consts and not {"delattr", "__delattr__", "pop"}.isdisjoint(code.co_names))
        for code in codes
    )


def may_attach(codes: Iterable[CodeType], name: str) -> bool:
    """Whether this code may set an attribute on an object from outside its class."""
    for code in filter(_is_written_by_hand, codes):
        if name in code.co_consts and not {"setattr", "__setattr__", "__dict__"}.isdisjoint(code.co_names):
            return True
        if name in code.co_names:
            in_method = len(code.co_qualname.rpartition("<locals>.")[2].split(".")) > 1
            if _stored(code).count(name) > (_stored_on_self(code).count(name) if in_method else 0):
                return True
    return False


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


def _literal(code: CodeType, name: str) -> Factory | None:
    """For `self.name = 9`, `= []` and the like, if the function does nothing else with it."""
    steps = _steps(code)
    found: dict[str, Factory] = {}
    for place, step in enumerate(steps):
        if step.argval != name or not isinstance(step.argval, str) or "FAST" in step.opname:
            continue
        value, owner = steps[place - 2 : place] if place > 1 else (step, step)
        is_plain_store = step.opname == "STORE_ATTR" and _loads_self(owner, code)
        if not is_plain_store or owner.is_jump_target or isinstance(owner.argval, tuple):
            return None
        if value.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            found[repr(value.argval)] = constant(value.argval)
        elif value.opname in _EMPTY and not value.arg:
            found[value.opname] = _EMPTY[value.opname]
        else:
            return None
    return next(iter(found.values())) if len(found) == 1 else None
