"""The attributes of instances: a column for each, among the objects that have the same ones.

The order in which an instance got its attributes is state, because `vars(obj)` shows it.
"""

import copy
import dataclasses
from collections.abc import Callable, Collection, KeysView
from itertools import chain, repeat
from operator import attrgetter, is_
from types import MemberDescriptorType, WrapperDescriptorType
from typing import Any, Protocol

from tickwire.state import caches, registry
from tickwire.state.codec import ColumnReader, ColumnWriter, Reading, Writing
from tickwire.state.columns import Column, consume, group
from tickwire.state.envelope import FIELDS
from tickwire.state.paths import ABSENT, RefusalError
from tickwire.state.setters import MAX_SETTER_NAMES, setter_of


def class_member(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), ABSENT)


def constant(value: Any) -> Callable[[], Any]:
    return lambda: value


class Edit(Protocol):
    """How a class's attributes have changed since a capture was taken."""

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]: ...
    def as_captured(self, found: dict[str, Any]) -> dict[str, Any]: ...


class Attributes:
    """Reads and sets attributes where they are stored, with no property or `__setattr__` involved."""

    # False in a subclass that changes `of`. It must change `uniform_columns` to match.
    verbatim = True

    def __init__(self, cls: Any, codec_bases: Collection[type]) -> None:
        self.cls = cls
        self._edit: Edit | None = None
        self._cached = caches.track(cls)
        self.slots: dict[str, Any] = {
            name: slot
            for base in reversed(cls.__mro__)
            if base not in codec_bases and "__slots__" in vars(base)
            for name, member in sorted(vars(base).items())
            for slot in [member.slot if type(member) is caches.TrackedSlot else member]
            if isinstance(slot, MemberDescriptorType) and slot.__objclass__ is base
        }
        self.dict_of: Any = class_member(cls, "__dict__").__get__ if cls.__dictoffset__ else None
        if self.dict_of and isinstance(cls.__getattribute__, WrapperDescriptorType):
            self.dict_of = attrgetter("__dict__")
        # What is not state, and how a restore fills it in. None leaves that to the class.
        self.local: dict[str, Callable[[], Any] | None] = {"__orig_class__": None}
        for base in cls.__mro__:
            for name in vars(base).get("__tickwire_local__", ()):
                self._make_local(f"_{base.__name__.lstrip('_')}{name}" if name.startswith("__") else name)
        # The caches that the first release captured, and that are now left out.
        self._dropped_caches: list[str] = []
        self._drop(caches.of_library(cls))
        if hasattr(cls, "__attrs_attrs__"):
            self._cached.append(caches.ATTRS_HASH)

    def leave_caches_out(self) -> None:
        """For a value, whose copies would not show what another copy has cached."""
        self._drop(dict.fromkeys(self._cached))

    def _drop(self, empty: dict[str, Callable[[], Any] | None]) -> None:
        self._dropped_caches += [name for name in empty if name not in self.local]
        self.local.update(empty)

    def edited(self, edit: Edit, *, all_caches: bool) -> "Attributes":
        """The same as older code had them. With `all_caches`, that code was the first release."""
        twin = copy.copy(self)
        twin._edit, twin.verbatim = edit, False
        if all_caches:
            twin.local = {name: made for name, made in self.local.items() if name not in self._dropped_caches}
        return twin

    def _make_local(self, name: str) -> None:
        member = class_member(self.cls, name)
        field = getattr(self.cls, "__dataclass_fields__", {}).get(name)
        if name in self._cached:
            self.local[name] = None
        elif field and field.default_factory is not dataclasses.MISSING:
            self.local[name] = field.default_factory
        elif field and field.default is not dataclasses.MISSING:
            self.local[name] = constant(field.default)
        elif isinstance(member, property):
            self.local[name] = None
            owners = [base.__name__.lstrip("_") for base in self.cls.__mro__ if name in vars(base)]
            backings = [f"_{name}", *(f"_{owner}__{name}" for owner in owners)]
            used = getattr(getattr(member.fget, "__code__", None), "co_names", ())
            for backing in [backing for backing in backings if backing in used] or backings:
                self._make_local(backing)
        elif name in self.slots or (member is ABSENT and self.dict_of):
            self.local[name] = lambda: None
        else:
            self.local[name] = None

    def of(self, obj: Any) -> dict[str, Any]:
        """The attributes that are state."""
        found = {}
        for name, slot in self.slots.items():
            try:
                found[name] = slot.__get__(obj)
            except AttributeError:
                continue
        if self.dict_of:
            found.update(self.dict_of(obj))
        for name in self.local:
            found.pop(name, None)
        for name in self._cached:
            if type(found.get(name)) is caches.NotState:
                del found[name]
            elif name == caches.ATTRS_HASH and name in found:
                found[name] = None
        return self._edit.as_captured(found) if self._edit else found

    def one(self, obj: Any, name: str) -> Any:
        if self.slots or not self.dict_of or not self.verbatim or name in self.local or self._cached:
            return self.of(obj).get(name, ABSENT)
        return self.dict_of(obj).get(name, ABSENT)

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        if self.dict_of and issubclass(self.cls, dict):
            self._require_own_dicts(writer, column)
        if (uniform := self.uniform_columns(column)) is None:
            return self._write_unlike(writer, column)
        writer.put([0] * len(column))
        return self._write_columns(writer, uniform)

    def _write_unlike(self, writer: ColumnWriter, column: Column) -> Writing:
        marks, tables = self._sort_out(column)
        writer.put(marks)
        for mark, columns in enumerate(tables):
            writer.labels.append(("among", marks, mark))
            yield from self._write_columns(writer, columns)
            writer.labels.pop()

    def _sort_out(self, column: Column) -> tuple[list[int], list[dict[str, Column]]]:
        """Groups objects by their attributes. Gives each one's group, and each group's columns."""
        if self.dict_of and len(column) > 1:
            marks, groups = group(list(map(tuple, map(self.dict_of, column))), column)
            tables = [table for table in map(self.uniform_columns, groups.values()) if table is not None]
            # Two groups that differ only in what is not state must become one.
            if len(set(map(tuple, tables))) == len(groups):
                return marks, tables
        dicts = list(map(self.of, column))
        marks, groups = group(list(map(tuple, dicts)), dicts)
        return marks, [_transpose(list(names), alike) for names, alike in groups.items()]

    def _require_own_dicts(self, writer: ColumnWriter, column: Column) -> None:
        aliased = list(map(is_, map(self.dict_of, column), column))
        if any(aliased):
            refusal = RefusalError(
                "its items and attributes would part after a restore: in place of `self.__dict__ = self`, "
                "define __getattr__ and __setattr__, or use a types.SimpleNamespace"
            )
            writer.refuse(refusal, aliased.index(True), sum(aliased))

    def uniform_columns(self, column: Column) -> dict[str, Column] | None:
        """The fast way, for objects that all have the same attributes in the same order."""
        if self._edit:
            return None
        columns = {}
        try:
            for name, slot in self.slots.items():
                if name not in self.local:
                    columns[name] = list(map(slot.__get__, column))
        except AttributeError:
            return None
        if self.dict_of:
            dicts = list(map(self.dict_of, column))
            names = list(dicts[0])
            if list(chain.from_iterable(dicts)) != names * len(dicts):
                return None
            columns.update(_transpose(names, dicts))
            for name in self.local:
                columns.pop(name, None)
        for name in self._cached:
            if name == caches.ATTRS_HASH and name in columns:
                columns[name] = [None] * len(column)
            elif caches.NotState in map(type, columns.get(name, ())):
                return None
        return columns

    def _write_columns(self, writer: ColumnWriter, columns: dict[str, Column]) -> Writing:
        layout = (FIELDS, *columns)
        if layout not in writer.names and not _is_printable(layout):
            writer.refuse(RefusalError("the name of one of its attributes is not printable text: use a dict"))
            return
        writer.put_name(layout)
        for name, part in columns.items():
            if not writer.put_if_scalars(part):
                yield part, ("attr", name, self.cls)

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        marks = reader.take(len(column))
        groups = {0: column} if marks.count(0) == len(marks) else group(marks, column)[1]
        for mark, alike in groups.items():
            reader.labels.append(("among", marks, mark))
            if self._edit:
                yield from self._edit.fill(reader, alike)
            else:
                yield from self._fill_alike(reader, alike)
            reader.labels.pop()
        for name, default in self.local.items():
            if default:
                self.put(column, name, [default() for _ in column])

    def _fill_alike(self, reader: ColumnReader, column: Column) -> Reading[None]:
        parts: dict[str, Column] = {}
        count = len(column)
        for name in reader.take_attribute_names():
            if (part := reader.take_if_scalars(count)) is None:
                if registry.converters:  # A registered `load` may look at what an object has so far.
                    self.put_all(column, parts)
                    parts = {}
                part = yield count, ("attr", name)
            parts[name] = part
        self.put_all(column, parts)

    def put_all(self, column: Column, parts: dict[str, Column]) -> None:
        if 0 < len(parts) <= MAX_SETTER_NAMES and self._takes_assignments(parts.keys()):
            setter_of(self.cls, tuple(parts))(zip(column, *parts.values(), strict=True))
        else:
            for name, part in parts.items():
                Attributes.put(self, column, name, part)

    def _takes_assignments(self, names: KeysView[str]) -> bool:
        """Whether `obj.name = value` does what `put` does, for each of them."""
        cls = self.cls
        if cls.__setattr__ is not object.__setattr__ or not (self.dict_of or names <= self.slots.keys()):
            return False
        for base in cls.__mro__:
            for name in names & vars(base).keys():
                if (
                    class_member(cls, name) is not self.slots[name]
                    if name in self.slots
                    else _is_intercepted(cls, name)
                ):
                    return False
        return True

    def put(self, column: Column, name: str, values: Column) -> None:
        if name in self.slots:
            consume(map(self.slots[name].__set__, column, values))
        elif not self.dict_of:
            raise RefusalError(
                f"the capture has an attribute {name!r}, for which {self.cls.__name__} has no slot"
            )
        elif self.cls.__setattr__ is object.__setattr__ and not _is_intercepted(self.cls, name):
            consume(map(setattr, column, repeat(name), values))
        else:
            consume(map(dict.__setitem__, map(self.dict_of, column), repeat(name), values))

    def remove(self, obj: Any, name: str) -> None:
        if name in self.slots:
            self.slots[name].__delete__(obj)
        else:
            del self.dict_of(obj)[name]


def _is_printable(names: tuple[Any, ...]) -> bool:
    try:
        return "".join(names).isprintable()
    except TypeError:
        return False


def _transpose(names: list[str], dicts: list[dict[str, Any]]) -> dict[str, Column]:
    flat, width = list(chain.from_iterable(map(dict.values, dicts))), len(names)
    return {name: flat[start::width] for start, name in enumerate(names)}


def _is_intercepted(cls: type, name: str) -> bool:
    for base in cls.__mro__:
        if name in vars(base):
            member = type(vars(base)[name])
            return hasattr(member, "__set__") or hasattr(member, "__delete__")
    return False
