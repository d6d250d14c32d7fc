"""`@tw.game(renamed=...)`: what the names in an older file are called today.

- An entry for a base class covers its subclasses.
- Where two classes have one name, put the module before it: `"red.Unit": "armies.RedUnit"`.
- `None` drops an attribute, a flag, or every command of a class.
- For a class that you deleted, give `None` for the class and for the attribute that held its objects, or take them out
  in `upgrade`. Keep the old class if it is an enum, extends a built-in type such as a tuple, or the state holds one of
  its methods.
- An entry cannot move a value to another class. Copy it in `upgrade`.
- A file remembers which entries the game had when it was written. So you may give an old name to something new.
- A renamed function or method must still be one that your code uses as a value.

If a class has lost one attribute and gained another, tickwire does not guess. Declare a rename, drop the old one, or
keep it under its own name. It also asks if one class has gained the very attribute that another has lost, or if the
state holds a method that its class no longer overrides. An asset's key is not renamed here: declare the asset under
its old key too.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from tickwire.base.errors import ArgumentError
from tickwire.state import names

_EXAMPLE = 'as in renamed={"Flare": "Torch", "Scout.stamina": "energy", "Scout.mana": None}'


def check_renamed(renamed: Any) -> dict[str, str | None]:
    """A copy of the argument, which must map dotted names to dotted names or None."""
    if not isinstance(renamed, Mapping):
        raise ArgumentError(f"renamed= takes a dict from old names to new ones, {_EXAMPLE}")
    for old, new in renamed.items():
        if not _is_name(old) or not (new is None or _is_name(new)):
            raise ArgumentError(f"renamed= has {old!r}: {new!r}. Give each name as text, {_EXAMPLE}")
    return dict(renamed)


def _is_name(text: Any) -> bool:
    return isinstance(text, str) and text.isprintable() and all(text.split(".")) and " " not in text


def renamed_in(game: type) -> dict[str, str | None]:
    return getattr(game, "__tickwire_renamed__", {})


class Renames:
    """The table as it bears on one file.

    `applied` are the keys that the table had already when the file was written. In that file such a name is
    not an old one, if the code has it too: so a name can be used again, and two can be swapped.
    """

    def __init__(self, table: Mapping[str, str | None], applied: Collection[str]) -> None:
        self.table = table
        self._pending = {old: new for old, new in table.items() if old not in applied}

    def of_class(self, prefixes: Iterable[str], name: str, exists: Callable[[str], bool]) -> str | None:
        """Today's name of a class or function. A key may spell it with any of `prefixes` before it."""
        return self._follow([*prefixes, ""], name, exists, lambda new: new)

    def of_declared(self, name: str, declared: Collection[str]) -> str | None:
        """The same for a command or the game itself, which a file knows without its module."""
        return self._follow([""], name, declared.__contains__, _last_part)

    def of_member(self, owner: type, name: str, exists: Callable[[str], bool]) -> str | None:
        """Today's name of an attribute, method or enum member of `owner`. None if it is dropped."""
        return self._follow(self._prefixes(owner), name, exists, _last_part) if self.table else name

    def old_members(self, owner: type, exists: Callable[[str], bool]) -> dict[str, str]:
        """Maps today's names to those in the file. Of several, the first in the table counts."""
        prefixes = self._prefixes(owner)
        olds = [_last_part(key) for key in self._pending if key.removesuffix(_last_part(key)) in prefixes]
        return {new: old for old in reversed(olds) if (new := self.of_member(owner, old, exists))}

    def keeps(self, owner: type, name: str) -> bool:
        """Whether an entry gives a member its own name, to say that it is still in use."""
        return any(self.table.get(prefix + name) == name for prefix in self._prefixes(owner))

    def concerns(self, owner: type) -> bool:
        """Whether an entry that is newer than the file is about a member of `owner`."""
        return any(key.startswith(tuple(self._prefixes(owner))) for key in self._pending)

    def moved_out(self, owner: type, name: str) -> str | None:
        """The new name of a member, if its entry puts it in another class."""
        prefixes = self._prefixes(owner)
        for new in (self._pending.get(prefix + name) for prefix in prefixes):
            if new and "." in new and new.removesuffix(_last_part(new)) not in prefixes:
                return new
        return None

    def unmatched(self, owner: type, held: Collection[str], strays: Collection[str]) -> list[str]:
        """The new names in entries that miss an object, and that may be meant for one of its `strays`."""
        prefixes = self._prefixes(owner) if strays and self._pending else []
        found = []
        for key, new in self._pending.items():
            old = _last_part(key)
            is_owners = key.removesuffix(old) in prefixes
            if new and (old not in held if is_owners else "." in key and old in strays):
                found.append(_last_part(new))
        return found

    def lost_overrides(self, cls: type, old: Collection[str], new: Collection[str]) -> set[str]:
        """The members that a class overrode and no longer does, where no entry explains that."""
        lost = Counter(map(_last_part, old)) - Counter(map(_last_part, new))
        still = {
            f"{spelled}.{name}"
            for base in cls.__mro__
            for spelled in (base.__name__, *self.earlier_names(base.__name__))
            for name in lost.keys() & vars(base)
            if callable(vars(base)[name])
        }
        gone = {_last_part(key) for key in old if key not in still}
        return {name for name in gone if name in lost and not self.keeps(cls, name)}

    def earlier_names(self, name: str) -> list[str]:
        """All that a class or function of this plain name may have been called."""
        found = [name]
        for later in found:
            olds = (_last_part(old) for old, new in self.table.items() if new and _last_part(new) == later)
            found += [old for old in olds if old not in found]
        return found[1:]

    def _prefixes(self, owner: type) -> list[str]:
        """The ways in which a key may begin that is about a member of this class or of a base."""
        found = []
        for base in owner.__mro__[:-1]:
            spelled = self.earlier_names(base.__name__)
            if base.__name__ not in self._pending:  # else it stands for another class in this file
                spelled += base.__name__, base.__qualname__
            module = names.class_name(base)[1]
            found += [f"{prefix}{name}." for prefix in (f"{module}.", "") for name in spelled]
        return found

    def _follow(
        self, prefixes: list[str], name: str, exists: Callable[[str], bool], trim: Callable[[str], str]
    ) -> str | None:
        """A name that was changed twice may be listed as two steps."""
        for step in range(len(self.table)):
            key = next((prefix + name for prefix in prefixes if prefix + name in self.table), None)
            if key is None or ((step or key not in self._pending) and exists(name)):
                break
            if (new := self.table[key]) is None:
                return None
            name = trim(new)
        return name


def _last_part(name: str) -> str:
    return name.rpartition(".")[2]
