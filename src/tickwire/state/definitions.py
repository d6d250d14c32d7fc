"""What a stored capture records of the game's classes, so that a later edit of them can be seen."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Flag
from typing import Annotated, Any

import msgspec

from tickwire.base.errors import FormatError
from tickwire.state import layouts, names
from tickwire.state.assignments import Assignments
from tickwire.state.envelope import CLASS, FUNCTION, Name
from tickwire.state.layouts import ClassLayout, layout_of
from tickwire.state.limits import MAX_DEFINITION_CHARS, MAX_NAMES
from tickwire.state.paths import RefusalError

_BOUNDED = msgspec.Meta(max_length=MAX_NAMES)
_Words = Annotated[tuple[str, ...], _BOUNDED]


class Definition(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """One class.

    `initial` are the attributes that a new instance may have, in the order of a capture, and `later` those that it
    may get. `parts` are a named tuple's fields or a flag's members, and `bits` are those members' values in hex.
    `overrides` are as `Assignments.overrides` gives them.
    """

    module: str
    name: str
    kind: str
    shared: bool
    initial: _Words = ()
    later: _Words = ()
    parts: _Words = ()
    bits: Annotated[tuple[Annotated[str, msgspec.Meta(pattern="^[0-9a-f]+$")], ...], _BOUNDED] = ()
    overrides: _Words = ()


class Definitions(msgspec.Struct, frozen=True, array_like=True):
    """`renamed` are the keys of the game's `renamed=`, or None if the game was not known."""

    classes: Annotated[tuple[Definition, ...], _BOUNDED]
    functions: Annotated[tuple[tuple[str, str], ...], _BOUNDED]
    renamed: _Words | None

    def names(self) -> list[Name]:
        classes = ((CLASS, each.module, each.name) for each in self.classes)
        return [*classes, *((FUNCTION, *each) for each in self.functions)]


def encode(
    classes: Iterable[type], functions: Iterable[Name], renamed: Mapping[str, str | None] | None
) -> str:
    """Empty if there is nothing that could be edited."""
    defined = tuple(map(_define, filter(can_be_edited, classes)))
    # An entry that keeps a name may become a rename later, which must then apply to this file.
    keys = None if renamed is None else tuple(k for k, new in renamed.items() if new != k.rpartition(".")[2])
    named = tuple((name[1], name[2]) for name in functions)
    return msgspec.json.encode(Definitions(defined, named, keys)).decode() if defined or named else ""


def decode(texts: Sequence[str]) -> Definitions:
    """A replay has them in several parts, as its match met new classes."""
    if sum(map(len, texts)) > MAX_DEFINITION_CHARS:
        raise FormatError(
            f"the definitions of the file's classes take over {MAX_DEFINITION_CHARS:,} characters"
        )
    try:
        parts = [msgspec.json.decode(text, type=Definitions) for text in texts]
    except (msgspec.DecodeError, RecursionError):
        raise FormatError("the definitions of the file's classes are damaged") from None
    return Definitions(
        tuple(each for part in parts for each in part.classes),
        tuple(each for part in parts for each in part.functions),
        parts[0].renamed if parts else (),
    )


def can_be_edited(cls: type) -> bool:
    is_tickwires = cls.__module__.startswith("tickwire.") and not cls.__module__.startswith("tickwire.demos.")
    return not (is_tickwires or layouts.is_built_in(cls) or names.in_standard_library(cls))


def _define(cls: type) -> Definition:
    try:
        return definition_of(layout_of(cls))
    except RefusalError:  # state may name such a class, and holds no instance of it
        _, module, name = names.class_name(cls)
        return Definition(module, name, "", False)


@layouts.derived
def assignments_of(layout: ClassLayout) -> Assignments:
    return Assignments(layout.cls)


@layouts.derived
def definition_of(layout: ClassLayout) -> Definition:
    cls: Any = layout.cls
    initial: list[str] = []
    later: list[str] = []
    if attributes := layout.attributes:
        found = assignments_of(layout)
        in_slots = [name for name in attributes.slots if name in found.initial]
        initial = [
            name for name in dict.fromkeys([*in_slots, *found.initial]) if name not in attributes.local
        ]
        later = [name for name in found.later if name not in attributes.local]
    bits = flag_members(cls) if layout.kind == layouts.FLAG else {}
    parts = cls._fields if layout.kind == layouts.NAMED_TUPLE else bits
    return Definition(
        layout.name[1],
        layout.name[2],
        layout.kind,
        layout.shared,
        tuple(initial),
        tuple(later),
        tuple(parts),
        tuple(f"{value:x}" for value in bits.values()),
        tuple(assignments_of(layout).overrides() if attributes else ()),
    )


def flag_members(cls: type[Flag]) -> dict[str, int]:
    """The members that are not just others combined, or other names for them."""
    found, covered = {}, 0
    for name, member in sorted(cls.__members__.items(), key=lambda item: item[1]._value_.bit_count()):
        if member._value_ > 0 and member._value_ & ~covered:
            found[name] = member._value_
            covered |= member._value_
    return found
