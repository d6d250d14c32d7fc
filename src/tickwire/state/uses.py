"""Which functions and classes a game uses as values, in its functions or in the tables of its modules and classes.

These count as a use:

- Storing, passing or returning it in a function of the game's own modules, or of a module in `types=`. Not: calling
  it, importing it, comparing it, or reading its attributes.
- Keeping it in a list, dict, `partial` or object of a module or class, as a decorator that registers it does. Not: a
  decorator that only wraps it.
- A default argument, or a dataclass field's default. Not: a `default_factory`, an annotation, a base class,
  `isinstance`, `except` or `case`.
- `self.flinch`, for that class and its subclasses; `other.flinch`, for every method of that name. Not: an attribute of
  the same name on `self` in another class.
- Keeping `getattr(self, "on_" + name)`, for the methods with that prefix; keeping `getattr(self, name)` or
  `globals()[name]`, for those whose names your code has as strings. Not: calling the result at once; a name computed
  in another way.
- `cls`, `type(self)` and `Base.__subclasses__()`, for those classes; `type(other)`, for any class as a dict key or set
  member. Not: `type(other)` kept anywhere else.

An enum, and a class with no constructor of its own such as a plain dataclass, need no use. In a frozen program, uses
in bundled libraries other than NumPy and pygame count too. Import a module that names callbacks when the program
starts, since a player who joins late needs it too.
"""

import gc
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial, partialmethod
from itertools import filterfalse
from operator import is_not
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from tickwire.portable import OrderedSet
from tickwire.state import names
from tickwire.state.bytecode import Expression, values_in

Namespace = Mapping[str, Any]

# Stands for the result of `type(x)`, where nothing says what `x` is.
ANY_CLASS = object()

_TABLES = (
    *(list, tuple, dict, set, frozenset, deque, OrderedSet, ChainMap, UserDict, UserList),
    *(MappingProxyType, SimpleNamespace, partial, partialmethod, MethodType),
)


class Uses:
    """A survey of what is loaded now. It runs none of the game's code, and reads a function only when it must."""

    def __init__(self, game: type, roots: Iterable[Any], is_own: Callable[[Namespace], bool]) -> None:
        self._game = game
        self._is_own = is_own
        self._used: dict[int, Any] = {}
        self._modules: dict[int, ModuleType] = {}  # those used as values
        self._attributes: set[str] = set()  # those taken from objects of unknown class
        self._looked_up: dict[int, Any] = {}  # what a computed name may reach
        self._constants: list[Any] = []
        self._namespaces: list[Namespace] = []
        self._classes: list[type] = []
        self._own_classes: dict[int, bool] = {}
        self._unread: list[tuple[FunctionType, type | None]] = []
        # Each with the class that it is a member of.
        self._pending: list[tuple[Any, type | None]] = [(root, None) for root in roots]
        seen = {}
        for value, owner in self._pending:
            if (key := (id(value), id(owner))) not in seen:
                seen[key] = value
                self._visit(value, owner)
        self._pending.clear()
        self._by_name: dict[str, list[Any]] = {}
        for cls in self._classes:
            for name, member in vars(cls).items():
                self._by_name.setdefault(name, []).append(member)

    def include(self, value: Any) -> bool:
        """Whether this function or class, or ANY_CLASS, is used as a value."""
        name = getattr(value, "__name__", "type")
        self._unread.sort(key=lambda entry: name in entry[0].__code__.co_names)
        while not self._has_found(value):
            if not self._unread:
                return False
            function, owner = self._unread.pop()
            for expression in values_in(function.__code__):
                found = self._evaluate(expression, function, owner)
                if expression.attributes[-1:] == ("*",):
                    self._looked_up.update((id(each), each) for each in map(_unwrap, found))
                else:
                    self._note(found)
        return True

    def _has_found(self, value: Any) -> bool:
        if id(value) in self._used:
            return True
        name = getattr(value, "__name__", None)
        if id(value) in self._looked_up and name in self._texts:
            return True
        if name not in self._attributes:
            return False
        if type(value) is FunctionType and "." in value.__qualname__:
            return not self._is_own(names.home_of(value))  # a method of a library's class
        return any(vars(module).get(str(name)) is value for module in self._modules.values())

    @cached_property
    def _texts(self) -> set[str]:
        """The strings that the game spells out, in its functions and its tables."""
        return {part for part in self._parts if type(part) is str}

    @property
    def codes(self) -> list[CodeType]:
        return [part for part in self._parts if type(part) is CodeType]

    @cached_property
    def _parts(self) -> list[Any]:
        parts = self._constants
        for part in parts:
            if type(part) is CodeType:
                parts += part.co_consts
            elif type(part) in (tuple, frozenset) or (type(part) is dict and not gc.is_tracked(part)):
                parts += gc.get_referents(part)
        return parts

    def _visit(self, value: Any, owner: type | None) -> None:
        cls = type(value)
        if cls is FunctionType:
            self._visit_function(value, owner)
        elif issubclass(cls, type):
            if self._is_own_class(value):
                self._classes.append(value)
                self._follow(value.__bases__)
                self._follow(_members(vars(value)), value)
        elif cls is dict and "__builtins__" in value:
            if self._is_own(value):
                self._namespaces.append(value)
                self._follow(_members(value))
        elif issubclass(cls, _TABLES) or self._is_own_class(cls):
            # What a running game holds is its state, which proves nothing about its source.
            if self._game not in cls.__mro__:
                self._keep(filter(partial(is_not, cls), gc.get_referents(value)))
        elif cls is staticmethod:
            self._follow([value.__func__])
        elif issubclass(cls, classmethod | property | cached_property) or cls.__module__ == "functools":
            parts = gc.get_referents(value)
            parts += [inner for part in parts if type(part) is dict for inner in part.values()]
            self._follow((part for part in parts if type(part) is FunctionType), owner)

    def _visit_function(self, function: FunctionType, owner: type | None) -> None:
        # A decorator's wrapper holds the function that it wraps.
        enclosed = names.closure_of(function).values()
        self._follow((each for each in enclosed if issubclass(type(each), FunctionType | type)), owner)
        self._follow([vars(function).get("__wrapped__")], owner)
        if self._is_own(function.__globals__):
            self._unread.append((function, owner))
            self._constants.append(function.__code__)
            self._follow(
                [function.__globals__, *(each for each in enclosed if type(each) is not FunctionType)]
            )
            self._keep([*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()])
            self._keep(_members(vars(function)))

    def _is_own_class(self, cls: type) -> bool:
        if id(cls) not in self._own_classes:
            written = names.is_heap_type(cls) and isinstance(vars(cls).get("__module__"), str)
            self._own_classes[id(cls)] = written and self._is_own(names.globals_of(cls))
        return self._own_classes[id(cls)]

    def _follow(self, values: Iterable[Any], owner: type | None = None) -> list[Any]:
        """Returns those that may lead to a function. A large table of numbers costs no loop in Python."""
        values = list(values)
        self._constants += filterfalse(gc.is_tracked, values)
        followed = list(filter(gc.is_tracked, values))
        self._pending += [(value, owner) for value in followed]
        return followed

    def _keep(self, values: Iterable[Any]) -> None:
        self._note(self._follow(values))

    def _note(self, values: Iterable[Any]) -> None:
        for value in map(_unwrap, values):
            if type(value) is ModuleType:
                self._modules[id(value)] = value
            elif value is ANY_CLASS or issubclass(type(value), FunctionType | type):
                self._used[id(value)] = value

    def _evaluate(self, expression: Expression, function: FunctionType, owner: type | None) -> list[Any]:
        """All that an expression in `function` may stand for."""
        root, name, attributes, _ = expression
        code, enclosed = function.__code__, names.closure_of(function)
        is_self = root == "local" and code.co_argcount and name == code.co_varnames[0]
        found: list[Any] = []
        if owner and (is_self or (root, name) == ("global", "super")):
            found = [cls for cls in self._classes if owner in cls.__mro__]
            member = vars(owner).get(function.__name__)
            if not attributes and not isinstance(member, classmethod):
                return []
        elif (root, name) == ("global", "globals") and attributes:
            found, attributes = _matches(function.__globals__, attributes[0]), attributes[1:]
        elif root == "global" and name in function.__globals__:
            found = [function.__globals__[name]]
        elif root == "local" and name in enclosed:
            found = [enclosed[name]]
        elif root == "import" and attributes:
            found = [each for space in self._namespaces for each in _matches(space, attributes[0])]
            attributes = attributes[1:]
        for attribute in attributes:
            found = [each for holder in found or [None] for each in self._attribute(holder, attribute)]
        return found

    def _attribute(self, holder: Any, name: str) -> Iterator[Any]:
        if issubclass(type(holder), ModuleType):
            yield from _matches(vars(holder), name)
        elif not issubclass(type(holder), type):
            # An object that the code does not name may be of any class.
            self._attributes.add(name)
            for members in _matches(self._by_name, name):
                yield from members
            if name == "__class__":
                yield ANY_CLASS
        elif name == "__class__":
            yield holder
        elif name == "__subclasses__":
            yield from (cls for cls in self._classes if holder in cls.__mro__[1:])
        else:
            for base in holder.__mro__:
                yield from _matches(vars(base), name)


def _unwrap(member: Any) -> Any:
    return member.__func__ if type(member) in (MethodType, staticmethod, classmethod) else member


def _members(namespace: Namespace) -> list[Any]:
    """Leaves out what Python and tickwire file there, such as annotations."""
    return [
        value
        for name, value in list(namespace.items())
        if not str(name).startswith("__") or type(value) in (FunctionType, classmethod, staticmethod)
        if name not in ("__wrapped__", "__annotate__", "__annotate_func__")
    ]


def _matches(namespace: Namespace, name: str) -> list[Any]:
    prefix, star, _ = name.partition("*")
    if star:
        return [value for key, value in namespace.items() if key.startswith(prefix)]
    return [namespace[name]] if name in namespace else []
