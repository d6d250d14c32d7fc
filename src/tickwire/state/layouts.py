"""Decides how the instances of each class are captured."""

import collections
import io
import random
from abc import ABC
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, Flag
from functools import lru_cache, partial
from types import (
    BuiltinFunctionType,
    FunctionType,
    MappingProxyType,
    MethodDescriptorType,
    MethodType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any, Generic, TypeVar, cast
from weakref import ReferenceType

from tickwire.portable import Random
from tickwire.state import containers, names, numpy_types, partials, pygame_types, registry, values
from tickwire.state.attributes import Attributes
from tickwire.state.codec import TypeCodec
from tickwire.state.envelope import Name
from tickwire.state.paths import RefusalError

F = TypeVar("F", bound=Callable[..., Any])

# The kinds of class. Any other has the name of the built-in class that it extends.
OBJECT, NAMED_TUPLE, ENUM, FLAG, REGISTERED = "object", "named tuple", "enum", "flag", "registered class"


class _Namespace(TypeCodec):
    base = SimpleNamespace


class _Generator(TypeCodec):
    form = "whole"


# These serve their subclasses too.
_CODECS: dict[type, TypeCodec] = {
    codec.base: codec
    for codec in (
        containers.Sequence(),
        containers.Tuple(),
        containers.Deque(),
        containers.Array(),
        containers.Set(),
        containers.FrozenSet(),
        containers.Members(),
        containers.Dict(),
        containers.Ordered(),
        containers.DefaultDict(),
        containers.Bytes(),
        containers.ByteArray(),
        values.MersenneTwister(),
        _Namespace(),
        TypeCodec(),
    )
} | {
    int: values.scalar_subclass(int, int.__int__),
    float: values.scalar_subclass(float, float.__float__),
    str: values.scalar_subclass(str, str.__str__),
    complex: values.COMPLEX,
}
_EXACT_CODECS: dict[type, TypeCodec] = {
    range: values.RANGE,
    MethodType: values.Method(),
    MappingProxyType: values.PROXY,
    partial: partials.Partial(),
}
# By name, so that tickwire need not import them.
_NUMBER_CODECS = {("fractions", "Fraction"): values.FRACTION, ("decimal", "Decimal"): values.DECIMAL}
# The attributes of the rest of the standard library vary with the version of Python.
_PLAIN_LIBRARY_CLASSES = {
    random.Random,
    collections.Counter,
    collections.ChainMap,
    collections.UserDict,
    collections.UserList,
}


@dataclass(frozen=True, eq=False, slots=True)
class ClassLayout:
    """How the instances of one class are captured: their contents by `codec`, then their `attributes`."""

    cls: type
    name: Name
    codec: TypeCodec
    attributes: Attributes | None
    shared: bool  # mutable, so that its identity is state
    kind: str  # classes of one kind can read each other's captures

    def fields(self, value: Any) -> dict[str, Any]:
        """All the parts of `value` that read as attributes."""
        found = self.codec.fields(value)
        return found | self.attributes.of(value) if self.attributes else found


cache: dict[type, ClassLayout] = {}
_derived_caches: list[Any] = []


def derived(function: F) -> F:
    """Remembers the answers of a function that depends on layouts, for as long as those hold."""
    _derived_caches.append(lru_cache(maxsize=1024)(function))
    return cast(F, _derived_caches[-1])


def forget() -> None:
    """A declaration can change how a class is captured."""
    cache.clear()
    for function in _derived_caches:
        function.cache_clear()


def layout_of(cls: type) -> ClassLayout:
    """Raises RefusalError for a class that cannot be captured."""
    layout = cache.get(cls)
    if layout is None:
        layout = cache[cls] = _classify(cls)
    return layout


def can_capture(cls: type) -> bool:
    """It remembers nothing, since it is asked while the game's modules are still loading."""
    if cls is not FunctionType and not issubclass(cls, type):
        try:
            _classify(cls)
        except RefusalError:
            return False
    return True


def is_built_in(cls: type) -> bool:
    """Whether every game's state may hold this class."""
    return (
        cls in _CODECS
        or cls in _PLAIN_LIBRARY_CLASSES
        or cls in (bool, Random)
        or pygame_types.is_built_in(cls)
        or (not issubclass(cls, Enum) and _exact_codec(cls) is not None)
    )


def _exact_codec(cls: type) -> TypeCodec | None:
    if cls in registry.converters:
        return values.Registered(cls, *registry.converters[cls])
    if issubclass(cls, Enum):
        return values.Enumeration(cls)
    return (
        _EXACT_CODECS.get(cls)
        or _NUMBER_CODECS.get((cls.__module__, cls.__name__))
        or numpy_types.codec_of(cls)
    )


def _classify(cls: Any) -> ClassLayout:
    name = names.class_name(cls)
    if codec := _exact_codec(cls):
        is_enum = isinstance(codec, values.Enumeration)
        kind = (FLAG if issubclass(cls, Flag) else ENUM) if is_enum else REGISTERED
        return ClassLayout(cls, name, codec, None, codec.shared, kind)
    codecs = _CODECS | pygame_types.codecs()
    base = next(base for base in cls.__mro__ if base in codecs)
    foreign = any(is_native(other) for other in cls.__mro__ if other not in base.__mro__)
    if foreign or cls is object or (names.in_standard_library(cls) and not is_built_in(cls)):
        raise RefusalError(_explain(cls))
    codec, kind = codecs[base], pygame_types.kind_of(cls) or base.__name__
    if base is tuple and getattr(cls, "_fields", None):
        codec, kind = containers.NamedTuple(cls._fields), NAMED_TUPLE
    elif issubclass(cls, Random):
        codec = _Generator()
    attributes = None
    if cls is not base or base is SimpleNamespace:
        attributes = pygame_types.attributes_class(cls)(cls, base.__mro__)
    options = vars(cls).get("__dataclass_params__")
    frozen = base is object and options is not None and options.frozen and options.eq
    shared = codec.shared and not frozen
    if attributes and not shared:
        attributes.leave_caches_out()
    return ClassLayout(cls, name, codec, attributes, shared, kind)


def is_native(cls: type) -> bool:
    """Whether the class is written in C, and so may hold more than its attributes."""
    if cls in (Generic, ABC):
        return False
    return (
        not names.is_heap_type(cls)
        or getattr(vars(cls).get("__new__"), "__self__", None) is cls
        or any(
            isinstance(member, WrapperDescriptorType | MethodDescriptorType) and member.__objclass__ is cls
            for member in vars(cls).values()
        )
    )


def _explain(cls: type) -> str:
    package = cls.__module__.partition(".")[0]
    what = cls.__name__ if package == "builtins" else f"{package}.{cls.__name__}"
    outside = 'declare it with tw.asset(key, obj), or leave the attribute out with @tw.local("name")'
    if cure := pygame_types.cure_for(cls, outside):
        return f"a {what} is not state: {cure}"
    if issubclass(cls, io.IOBase):
        return (
            "an open file is not state: keep what you read from it, or keep the file outside the game and write "
            "to it from the main loop"
        )
    if hasattr(cls, "__next__") and package in ("builtins", "itertools"):
        return f"a {what} cannot be captured part-way: keep a list, or a number that says how far it has got"
    if cls is BuiltinFunctionType:
        return "a built-in function cannot be captured: wrap it in a function at the top of a module"
    if cls is ReferenceType:
        return "a weak reference cannot be captured: keep the object's id, or an ordinary reference"
    if package == "_cffi_backend":
        return "this is memory of a C library: teach capture the object that owns it with tw.register"
    return (
        f"a {what} cannot be captured. If it is state, teach it with tw.register({cls.__name__}, save=..., "
        f"load=...). If not, {outside}"
    )
