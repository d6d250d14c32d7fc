"""Carries the fields and members of a class over from an older definition of it. State and commands share this."""

from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Flag

from tickwire.base.text import printable
from tickwire.state.paths import RefusalError
from tickwire.state.renames import Renames

_SHOWN_CHARS = 100
_SHOWN_NAMES = 5


def shown(name: str) -> str:
    """A name that a file gave."""
    return printable(name, _SHOWN_CHARS)


def declaration(owner: str, old: str, new: str | None) -> str:
    value = "None" if new is None else f'"{new}"'
    return f'@tw.game(renamed={{"{shown(owner)}.{shown(old)}": {value}}})'


def rename_all(
    renames: Renames, cls: type, olds: Iterable[str], current: Collection[str]
) -> dict[str, str | None]:
    """Today's name for each of the old ones, of which no two may end up alike."""
    found: dict[str, str | None] = {}
    taken: dict[str, str] = {}
    for old in olds:
        found[old] = new = renames.of_member(cls, old, current.__contains__)
        if new is not None and taken.setdefault(new, old) != old:
            raise RefusalError(
                f"this {cls.__name__} has both {shown(taken[new])} and {shown(old)}, and renamed= makes {shown(new)} "
                f"of each. Drop one of them with {declaration(cls.__name__, new, None)}"
            )
    return found


def perhaps_renamed(owner: str, gone: list[str], new: list[str], how: str = "the class no longer has") -> str:
    """The problem with a class that has lost some attributes and gained others."""
    lost, gained = (", ".join(map(shown, names[:_SHOWN_NAMES])) for names in (gone, new))
    return (
        f"this {shown(owner)} has {lost}, which {how}, and lacks {gained}. If it was renamed, "
        f"declare {declaration(owner, gone[0], new[0])}. If it was removed, give None as the new name"
    )


def no_member(cls: type, what: str, name: str) -> str:
    return (
        f"{cls.__name__} no longer has the {what} {shown(name)}. Run the same version of the game or, if it was "
        f"renamed, declare {declaration(cls.__name__, name, 'new_name')}"
    )


def flag_converter(renames: Renames, cls: type[Flag], old: Mapping[str, int]) -> Callable[[int], int]:
    """Turns bits that had the `old` members into those that mean the same today."""
    today = {name: member._value_ for name, member in cls.__members__.items()}
    renamed = {name: renames.of_member(cls, name, today.__contains__) for name in old}

    def convert(bits: int) -> int:
        converted, unnamed = 0, bits
        for name, value in old.items():
            if bits & value == value:
                if (new := renamed[name]) is not None and new not in today:
                    raise RefusalError(no_member(cls, "member", name))
                converted, unnamed = converted | (0 if new is None else today[new]), unnamed & ~value
        if clash := [name for name, value in today.items() if 0 < value != old.get(name) and unnamed & value]:
            raise RefusalError(
                f"this {cls.__name__} has a bit that had no name, and that now means {clash[0]}. Give that member "
                "another value"
            )
        return converted | unnamed

    return convert
