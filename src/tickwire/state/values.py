"""Types that are captured as a few named parts or as one stand-in value."""

import gc
import random
import struct
from collections.abc import Callable
from enum import Flag
from functools import partial
from itertools import repeat
from operator import attrgetter
from types import FunctionType, MappingProxyType, MethodType
from typing import Any

from tickwire.state.codec import ColumnReader, ColumnWriter, Form, Reading, TypeCodec, Writing
from tickwire.state.columns import Column, consume, is_plain, map_distinct
from tickwire.state.conversions import no_member
from tickwire.state.paths import OWNER, SAME, RefusalError


class Record(TypeCodec):
    """A mutable object of a few numbers, written in C. Its `update` sets those in `names`, but not the `extra` ones."""

    def __init__(self, base: type, names: str, extra: str = "") -> None:
        self.base = base
        self._setters = [getattr(base, name).__set__ for name in extra.split()]
        names = f"{names} {extra}"
        self.getters = {name: getattr(base, name).__get__ for name in names.split()}

    def fields(self, value: Any) -> dict[str, Any]:
        return {name: get(value) for name, get in self.getters.items()}

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        cls = type(column[0])
        for name, get in self.getters.items():
            is_inherited = (
                cls.__getattribute__ is self.base.__getattribute__ and getattr(cls, name) is get.__self__
            )
            writer.put_scalars(list(map(attrgetter(name) if is_inherited else get, column)))
        return iter(())

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        parts = []
        for name in self.getters:
            parts.append(reader.take_if_scalars(len(column)) or plain((yield len(column), ("attr", name))))
        updated = len(parts) - len(self._setters)
        consume(map(self.base.update, column, *parts[:updated]))
        for put, part in zip(self._setters, parts[updated:], strict=True):
            consume(map(put, column, part))


class Converted(TypeCodec):
    """An immutable value, captured as `save(value)` and rebuilt by `load(cls, saved)`."""

    shared = False
    form: Form = "whole"

    def __init__(self, save: Callable[[Any], Any], load: Callable[[Any, Any], Any]) -> None:
        self.save = save
        self.load = load

    def contents(self, value: Any) -> Any:
        return self.save(value)

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        yield list(map(self.save, column)), SAME

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        return list(map(self.load, repeat(cls), plain((yield count, SAME))))


class Wrapper(Converted):
    """An immutable value that points to others, which may be mutable. Its `load` checks what it reads."""

    form = "saved"

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        return list(map(self.load, repeat(cls), (yield count, SAME)))


class Method(TypeCodec):
    """A bound method, captured as its object and its name."""

    shared = False
    form = "saved"

    def contents(self, value: Any) -> Any:
        return _save_method(value)

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        saved: Column = [None] * len(column)
        for index, method in enumerate(column):
            try:
                saved[index] = self.contents(method)
                writer.require_callback(method.__func__)
            except RefusalError as refusal:
                writer.refuse(refusal, index)
        yield saved, OWNER

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        owners, functions = [], []
        for saved in (yield count, OWNER):
            owner, name = exactly(tuple, saved)
            owners.append(owner)
            try:
                functions.append(self.function(class_of(owner), exactly(str, name)))
            except RefusalError as refusal:
                raise RefusalError(refusal.problem, len(functions)) from None
        return list(map(MethodType, map_distinct(reader.admit_callback, functions), owners))

    def function(self, cls: type, name: str) -> Any:
        function = _find_function(cls, name)
        if function is None:
            raise RefusalError(no_member(cls, "method", name))
        return exactly(FunctionType, function)


class Registered(TypeCodec):
    """A class that the game taught to capture."""

    form = "saved"

    def __init__(self, cls: type, save: Callable[[Any], Any], load: Callable[[Any], Any]) -> None:
        self.name = cls.__qualname__
        self.save = save
        self.load = load
        # By Python's convention, what is hashed and compared by value does not change.
        compared: Any = cls
        self.shared = compared.__hash__ is None or compared.__eq__ is object.__eq__
        self.singly = self.shared

    def contents(self, value: Any) -> Any:
        return self.save(value)

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        saved: Column = [None] * len(column)
        for index, value in enumerate(column):
            try:
                saved[index] = self._save(value)
            except RefusalError as refusal:
                writer.refuse(refusal, index)
        yield saved, ("saved", None)

    def _save(self, value: Any) -> Any:
        try:
            saved = self.save(value)
        except Exception as error:
            raise RefusalError(f"the save registered for {self.name} raised {error!r}") from error
        if type(saved) is type(value):
            raise RefusalError(f"the save registered for {self.name} must return another type")
        return saved

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        waiting = len(reader.postponed)
        saved = yield count, ("saved", None)
        reader.finish_postponed(waiting)
        try:
            return list(map(self.load, saved))
        except Exception as error:
            raise ValueError(f"the load registered for {self.name} raised {error!r}") from error


class Enumeration(Converted):
    def __init__(self, cls: Any) -> None:
        self.save = attrgetter("_value_" if issubclass(cls, Flag) else "_name_")

    def create(self, reader: ColumnReader, cls: Any, count: int) -> Reading[Column]:
        saved = reader.take_if_scalars(count) or plain((yield count, SAME))
        try:
            return list(map(cls if issubclass(cls, Flag) else dict(cls.__members__).__getitem__, saved))
        except KeyError:
            return list(map_distinct(partial(self.member, cls), saved))

    def member(self, cls: Any, name: Any) -> Any:
        if name not in cls.__members__:
            raise RefusalError(no_member(cls, "member", str(name)))
        return cls.__members__[name]


class MersenneTwister(TypeCodec):
    """The generator within `random.Random`. The rest of its state is an ordinary attribute."""

    base: Any = random.Random.__base__
    form = "whole"
    _WORDS = struct.Struct("<625I")

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        writer.put_blobs([self._WORDS.pack(*self.base.getstate(value)) for value in column])
        return iter(())

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        yield from ()
        column = []
        for words in map(self._WORDS.unpack, reader.take_blobs(count)):
            column.append(self.base.__new__(cls))
            self.base.setstate(column[-1], words)
        return column


def scalar_subclass(base: Any, save: Callable[[Any], Any]) -> Converted:
    def load(cls: type, saved: Any) -> Any:
        return base.__new__(cls, exactly(base, saved))

    return Converted(save, load)


def plain(column: Column) -> Column:
    if not is_plain(column):
        raise TypeError("expected plain values")
    return column


def exactly(cls: type, saved: Any) -> Any:
    """Guards what is about to be iterated or converted: a forged `range` could fill the memory."""
    if type(saved) is not cls:
        raise TypeError(f"expected {cls.__name__}")
    return saved


def _save_method(method: Any) -> tuple[Any, str]:
    owner, function = method.__self__, method.__func__
    cls = class_of(owner)
    for base in cls.__mro__:
        for name, member in vars(base).items():
            if _function_of(member) is function and _find_function(cls, name) is function:
                return owner, name
    raise RefusalError(f"the method {function.__qualname__} is not one that its object's class has")


def _function_of(member: Any) -> Any:
    return member.__func__ if isinstance(member, classmethod) else member


def class_of(owner: Any) -> type:
    """Where the methods that are bound to `owner` come from."""
    return owner if isinstance(owner, type) else type(owner)


def _find_function(cls: type, name: str) -> Any:
    for base in cls.__mro__:
        if name in vars(base):
            return _function_of(vars(base)[name])
    return None


def _load_fraction(cls: Any, saved: tuple[int, int]) -> Any:
    return cls(exactly(int, saved[0]), exactly(int, saved[1]))


COMPLEX = Converted(
    lambda value: (value.real, value.imag), lambda cls, saved: complex.__new__(cls, saved[0], saved[1])
)
RANGE = Converted(attrgetter("start", "stop", "step"), lambda _, saved: range(*exactly(tuple, saved)))
FRACTION = Converted(lambda value: (int(value.numerator), int(value.denominator)), _load_fraction)
# The case of the exponent's letter follows the thread's decimal context.
DECIMAL = Converted(lambda value: str(value).upper(), lambda cls, saved: cls(exactly(str, saved)))
# A proxy is a live view, and only the collector can say of what.
PROXY = Wrapper(lambda proxy: gc.get_referents(proxy)[0], lambda _, saved: MappingProxyType(saved))
