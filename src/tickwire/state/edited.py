"""Codecs for classes that were edited since a capture was taken.

Each reads what the old code wrote. Each also writes as the old code did, which lets a replay's checksums be compared.
"""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import Flag
from functools import partial
from itertools import repeat
from types import CodeType, FunctionType
from typing import Any

from tickwire.state import containers, values
from tickwire.state.assignments import (
    Assignments,
    Factory,
    is_immutable,
    is_set_on_self,
    may_attach,
    may_lack,
)
from tickwire.state.attributes import Attributes, class_member
from tickwire.state.codec import ColumnReader, ColumnWriter, Reading, Unfinished, Writing
from tickwire.state.columns import Column, map_distinct
from tickwire.state.conversions import (
    declaration,
    flag_converter,
    perhaps_renamed,
    rename_all,
    shown,
)
from tickwire.state.definitions import Definition
from tickwire.state.paths import ABSENT, SAME, RefusalError
from tickwire.state.renames import Renames

_log = logging.getLogger("tickwire")


def _warn_of_removal(cls: type, name: str) -> None:
    _log.warning(
        "%s.%s no longer exists, so its stored values are left out. To confirm that, declare %s",
        cls.__name__,
        shown(name),
        declaration(cls.__name__, name, None),
    )


@dataclass
class Plan:
    """What becomes of the objects that were captured with one list of attributes."""

    # Today's name for each captured attribute, or None to leave it out.
    targets: dict[str, str | None]
    defaults: dict[str, Factory] = field(default_factory=dict)
    # New attributes for which the class has no value, each with the reason and the cure.
    unknown: dict[str, str] = field(default_factory=dict)
    # Captured attributes that the class has lost, and those that it has gained. Both at once may be a rename.
    gone: list[str] = field(default_factory=list)
    gained: list[str] = field(default_factory=list)
    # Those that count as gone, though the class still names them.
    demoted: list[str] = field(default_factory=list)
    # Captured attributes that would hide what is now a constant of the class.
    obsolete: list[str] = field(default_factory=list)

    def problem(self, cls: type, present: Collection[str]) -> str | None:
        """What is wrong with an object that has the attributes `present`."""
        gone = [name for name in self.gone if name in present]
        if gone and self.gained and not any(name in present for name in self.gained):
            old = next((old for old, new in self.targets.items() if new == gone[0]), gone[0])
            if old != gone[0]:
                return (
                    f"renamed= makes {shown(gone[0])} of {shown(old)}, but {cls.__name__} has no such attribute. If "
                    f"you meant {self.gained[0]}, correct the entry to {declaration(cls.__name__, old, self.gained[0])}"
                )
            how = "the class no longer sets as it did" if old in self.demoted else "the class no longer has"
            keep = f'. If it is still in use, give "{shown(old)}"' if old in self.targets.values() else ""
            return perhaps_renamed(cls.__name__, gone, self.gained, how) + keep
        if name := next((name for name in self.unknown if name not in present), None):
            return f"this {cls.__name__} was captured before the class had {name}, {self.unknown[name]}"
        return None

    def complete(self, attributes: Attributes, column: Column, present: Collection[str]) -> None:
        for name, default in self.defaults.items():
            if name not in present:
                try:
                    made = [default() for _ in column]
                except Exception as error:
                    raise RefusalError(f"the default of its new attribute {name} raised {error!r}") from error
                attributes.put(column, name, made)


class AttributeEdit:
    """`old` is None for a capture that has no definitions.

    `source` gives the game's code, and `former_owner` the name of a class that has lost a given attribute.
    """

    def __init__(
        self,
        attributes: Attributes,
        assignments: Assignments,
        old: Definition | None,
        new: Definition,
        renames: Renames,
        source: Callable[[], list[CodeType]],
        former_owner: Callable[[str], str | None],
    ) -> None:
        self._attributes = attributes
        self._cls = attributes.cls
        self._assignments = assignments
        self._old = old
        self._new = new
        self._renames = renames
        self._source = source
        self._former_owner = former_owner
        self._current = dict.fromkeys([*new.initial, *new.later])
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._old_names = renames.old_members(self._cls, self._current.__contains__)
        self._added: set[str] = set()
        self._known: set[str | None] = set()
        self._order: dict[str, int] = {}
        # Attributes that the class still names, though a constructor that set them no longer does.
        self._demoted: set[str] = set()
        # Those of them that are now constants of the class, which no code assigns.
        self._constants: list[str] = []
        # An attribute that the old code gave every instance, and that today's does not.
        self.lost: str | None = None
        # Whether any object has come back other than it was captured.
        self.has_acted = False
        if old:
            today = {name: self._rename(name) for name in (*old.initial, *old.later)}
            self._known = set(today.values())
            self._added = self._current.keys() - self._known
            self._old_names = {k: v for k, v in self._old_names.items() if k not in self._known}
            self._old_names |= {new: name for name, new in today.items() if new}
            self.lost = next((name for name in old.initial if today[name] not in self._current), None)
            kept = [self._old_names[name] for name in new.initial if name in self._known]
            demoted = [
                n for n in old.initial if today[n] == n and n in new.later and not renames.keeps(self._cls, n)
            ]
            self._demoted = {*demoted, *renames.lost_overrides(self._cls, old.overrides, new.overrides)}
            self._constants = list(filter(self._is_constant, demoted))
            if self._constants or [n for n in kept if n in old.initial] != [
                n for n in old.initial if n in kept
            ]:
                self._order = {name: rank for rank, name in enumerate(old.initial)}

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        captured = tuple(reader.take_attribute_names())
        plan = self._plans.get(captured) or self._plans.setdefault(captured, self._plan(captured))
        present = set(filter(None, plan.targets.values()))
        if (problem := plan.problem(self._cls, [*present, *plan.gone])) and (
            reader.unfinished is None or not present.issuperset(plan.gone)
        ):
            raise RefusalError(problem)
        for name in captured:
            part = yield len(column), ("attr", name)
            if (target := plan.targets[name]) and (
                reader.unfinished is not None or name not in plan.obsolete
            ):
                self._attributes.put(column, target, part)
        if reader.unfinished is not None and (problem or plan.obsolete):
            self._leave_to_upgrade(plan, column, present, reader.unfinished)
        else:
            plan.complete(self._attributes, column, present)

    def as_captured(self, found: dict[str, Any]) -> dict[str, Any]:
        """An object's attributes as the old code would have had them."""
        if self._constants:
            found = {name: class_member(self._cls, name) for name in self._constants} | found
        old = {
            self._old_names.get(name, name): held for name, held in found.items() if name not in self._added
        }
        ranked = iter(sorted(old.keys() & self._order, key=self._order.__getitem__))
        return {name: old[name] for name in (next(ranked) if n in self._order else n for n in old)}

    def _leave_to_upgrade(
        self, plan: Plan, column: Column, present: set[str], unfinished: Unfinished
    ) -> None:
        """The upgrade gets the new defaults, unless that would hide whether it has carried a lost value over."""
        plan.complete(self._attributes, column, present)
        for obj in column:
            found = self._attributes.of(obj)
            untouched = {}
            for name in plan.defaults if plan.gone else ():
                if is_immutable(found[name]):
                    self._attributes.remove(obj, name)
                else:
                    untouched[name] = found[name], repr(found[name])
            unfinished[id(obj)] = obj, partial(self._finish, plan, untouched)

    def _finish(self, plan: Plan, untouched: dict[str, tuple[Any, str]], obj: Any) -> None:
        present = self._attributes.of(obj)
        same = [n for n, (held, text) in untouched.items() if present.get(n) is held and repr(held) == text]
        if problem := plan.problem(self._cls, present.keys() - same):
            converted = (
                ". If the upgrade has dealt with it, `del` it there" if present.keys() & plan.gone else ""
            )
            raise RefusalError(f"after the upgrade, {problem}{converted}")
        plan.complete(self._attributes, [obj], present)
        for name in present.keys() & plan.obsolete:
            self._attributes.remove(obj, name)

    def _rename(self, name: str) -> str | None:
        return self._renames.of_member(self._cls, name, self._current.__contains__)

    def _is_constant(self, name: str) -> bool:
        return self._assignments.is_constant(name) and not may_attach(self._source(), name, or_update=True)

    def _plan(self, captured: tuple[str, ...]) -> Plan:
        for name in captured if self._renames.table else ():
            if moved := self._renames.moved_out(self._cls, name):
                raise RefusalError(
                    f"renamed= cannot move {self._cls.__name__}.{shown(name)} to {moved}, which is on another object. "
                    "Remove that entry, and copy the value in the function for @tw.game(upgrade=...), with a new "
                    "version="
                )
        plan = Plan(rename_all(self._renames, self._cls, captured, self._current))
        present = set(plan.targets.values())
        strays = {
            old: new
            for old, new in plan.targets.items()
            if new and new not in self._current and new not in self._attributes.local
        }
        if self._old:
            fresh = (name for name in self._current if name not in self._known and name not in present)
            plan.gained = [name for name in fresh if not (name.isupper() and self._is_constant(name))]
            self._added -= present
        else:
            self._infer(plan, present, strays)
        for name in plan.gained:
            self._provide(plan, name)
        unmatched = self._renames.unmatched(self._cls, captured, [n for n in strays if strays[n] == n])
        plan.gained += [name for name in unmatched if name not in present and name not in plan.gained]
        plan.gone = [new for old, new in strays.items() if self._is_gone(old, new, bool(plan.gained))]
        unchanged = [name for name in captured if plan.targets[name] == name and name in self._current]
        plan.demoted = list(filter(self._is_demoted, unchanged)) if plan.gained else []
        plan.gone += plan.demoted
        plan.obsolete = [name for name in captured if name in self._constants]
        for old, new in strays.items():
            self._place(plan, old, new)
        self.lost = self.lost or next((old for old, new in plan.targets.items() if new is None), None)
        self.has_acted |= bool(plan.gained) or any(old != new for old, new in plan.targets.items())
        return plan

    def _infer(self, plan: Plan, present: Collection[str | None], strays: Collection[str]) -> None:
        """Takes for an edit only what today's code could not have brought about."""
        missing = [name for name in self._new.initial if name not in present]
        certain = list(filter(self._assignments.is_certain, missing))
        is_edited = certain and any(map(self._is_unheard_of, strays))
        plan.gained = [name for name in certain if is_edited or not may_lack(self._source(), name)]
        self._added.update(plan.gained)

    def _is_unheard_of(self, name: str) -> bool:
        is_mentioned = any(name in code.co_names or name in code.co_consts for code in self._source())
        return not (is_mentioned or name in self._attributes.slots or self._assignments.is_inherited(name))

    def _is_demoted(self, name: str) -> bool:
        return not self._renames.keeps(self._cls, name) and (name in self._demoted or self._is_constant(name))

    def _provide(self, plan: Plan, name: str) -> None:
        """Finds the value for a new attribute."""
        if owner := self._former_owner(name):
            plan.unknown[name] = (
                f"which {owner} has lost. If it has moved, copy the value in the function for @tw.game(upgrade=...), "
                f"with a new version=. If the two are unrelated, declare {declaration(owner, name, None)}"
            )
        elif name in self._new.initial:
            if default := self._assignments.default(name):
                plan.defaults[name] = default
            elif not self._assignments.has_fallback(name):
                plan.unknown[name] = (
                    f"and nothing says what value it should get. {self._assignments.cure(name)}"
                )

    def _is_gone(self, old: str, name: str, has_gained: bool) -> bool:
        """Whether an attribute that the class does not name is out of use, and not one that other code sets."""
        if self._renames.keeps(self._cls, name):
            return False
        if self._old and (name in self._known or name != old):
            return True
        if not has_gained or name in self._attributes.slots or self._assignments.is_inherited(name):
            return False
        # Without definitions, it may have been the class's own, and `other.name = 1` may be about another class.
        source = self._source()
        return not may_attach(source, name) or (not self._old and is_set_on_self(source, name))

    def _place(self, plan: Plan, old: str, name: str) -> None:
        """An attribute that the class does not know stays on its object where it can, for an upgrade to read."""
        if name not in self._attributes.slots and not self._attributes.dict_of:
            if name != old:
                raise RefusalError(
                    f"renamed= makes {name} of {shown(old)}, and {self._cls.__name__} has no such slot"
                )
            plan.targets[old], plan.gone = None, list(dict.fromkeys([*plan.gone, name]))
            if not plan.gained:
                _warn_of_removal(self._cls, old)
        elif name in plan.gone and type(class_member(self._cls, name)) is FunctionType:
            raise RefusalError(
                f"this {self._cls.__name__} has an attribute {name}, which would hide the method that now has "
                f"that name. Drop it with {declaration(self._cls.__name__, old, None)}, or give it a new name there"
            )


class NamedTuple(containers.NamedTuple):
    """`names` are the old fields."""

    def __init__(self, cls: Any, old: tuple[str, ...], renames: Renames) -> None:
        super().__init__(old)
        self._cls = cls
        self._targets = rename_all(renames, cls, old, cls._fields)
        self.lost = next((name for name in old if self._targets[name] not in cls._fields), None)

    def fields(self, value: Any) -> dict[str, Any]:
        today = dict(zip(self._cls._fields, tuple.__iter__(value), strict=True))
        return {old: today.get(new) for old, new in self._targets.items()}

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        writer.put_lengths([len(self.names)] * len(column))
        rows = list(map(self.fields, column))
        for name in self.names:
            yield [row[name] for row in rows], ("attr", name)

    def create(self, reader: ColumnReader, cls: Any, count: int) -> Reading[Column]:
        gone = [old for old, new in self._targets.items() if new is not None and new not in cls._fields]
        gained = [name for name in cls._fields if name not in self._targets.values()]
        if gone and gained:
            raise RefusalError(perhaps_renamed(cls.__name__, gone, gained))
        if unknown := [name for name in gained if name not in cls._field_defaults]:
            raise RefusalError(
                f"this {cls.__name__} was captured before it had {unknown[0]}. Give that a default"
            )
        for name in gone:
            _warn_of_removal(cls, name)
        reader.take_lengths(count)
        parts: dict[str | None, Any] = {name: [cls._field_defaults[name]] * count for name in gained}
        for old, new in self._targets.items():
            parts[new] = yield count, ("attr", old)
        return list(map(tuple.__new__, repeat(cls), zip(*map(parts.get, cls._fields), strict=True)))


class Enumeration(values.Enumeration):
    def __init__(self, cls: Any, renames: Renames) -> None:
        self._renames = renames
        old_names = renames.old_members(cls, cls.__members__.__contains__)
        self.save = lambda member: old_names.get(member._name_, member._name_)

    def create(self, reader: ColumnReader, cls: Any, count: int) -> Reading[Column]:
        return list(map_distinct(partial(self.member, cls), values.plain((yield count, SAME))))

    def member(self, cls: Any, name: Any) -> Any:
        new = self._renames.of_member(cls, values.exactly(str, name), cls.__members__.__contains__)
        if new is None and name not in cls.__members__:
            raise RefusalError(
                f"renamed= drops {cls.__name__}.{shown(name)}, but the state holds it here. In place of None, give "
                "the name of the member that replaces it"
            )
        return super().member(cls, name if new is None else new)


class Flags(values.Enumeration):
    def __init__(self, cls: type[Flag], old: Mapping[str, int], renames: Renames) -> None:
        self._convert = flag_converter(renames, cls, old)
        members = cls.__members__
        today = {name: renames.of_member(cls, name, members.__contains__) or "" for name in old}
        self._pairs = [(members[new]._value_, old[name]) for name, new in today.items() if new in members]
        self._named = sum({member._value_ for member in cls})
        self.save = self._as_captured

    def create(self, reader: ColumnReader, cls: Any, count: int) -> Reading[Column]:
        saved = values.plain((yield count, SAME))
        return list(map_distinct(lambda bits: cls(self._convert(values.exactly(int, bits))), saved))

    def _as_captured(self, flags: Flag) -> int:
        bits, old = flags._value_, 0
        for value, old_value in self._pairs:
            if flags._value_ & value == value:
                bits, old = bits & ~value, old | old_value
        # A member that is new has no old bits, and must not pass for another.
        return -1 if bits & self._named else int(old | bits)


class Method(values.Method):
    """`lost_overrides` gives the methods that a class had, and now only inherits."""

    def __init__(self, renames: Renames, lost_overrides: Callable[[type], Collection[str]]) -> None:
        self._renames = renames
        self._lost_overrides = lost_overrides
        self._names: dict[tuple[type, str], str] = {}
        self._old_names: dict[type, dict[str, str]] = {}

    def contents(self, value: Any) -> Any:
        owner, name = super().contents(value)
        cls = values.class_of(owner)
        if cls not in self._old_names:
            self._old_names[cls] = self._renames.old_members(cls, partial(_has_member, cls))
        return owner, self._old_names[cls].get(name, name)

    def function(self, cls: type, name: str) -> Any:
        if (cls, name) not in self._names:
            new = self._renames.of_member(cls, name, partial(_has_member, cls)) or name
            if new == name and _has_member(cls, name) and name in self._lost_overrides(cls):
                raise RefusalError(
                    f"{cls.__name__} no longer has its own method {name}, only that of a base class. If it was "
                    f"renamed, declare {declaration(cls.__name__, name, 'new_name')}. To use the base's, give "
                    f'"{name}" as the new name'
                )
            self._names[cls, name] = new
        return super().function(cls, self._names[cls, name])


class Removed:
    """The base of what stands in for a class that `renamed=` drops, until the state lets go of its objects."""


def _has_member(cls: type, name: str) -> bool:
    return class_member(cls, name) is not ABSENT
