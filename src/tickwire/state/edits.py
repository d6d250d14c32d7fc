"""How a game's code has changed since a file was written, class by class.

These edits need nothing from the game. After each is what an older file gives.

- A new command class, or commands in another order: The same commands.
- A new field with a default, in a command, the input, the options, a dataclass, a named tuple, an attrs class or a
  pydantic model: The default. A `default_factory` is called for each object.
- A new `self.fuse = 9` in `__init__`, or another value that is written out, such as `["sword"]`, `{"hp": 3}` or
  `set()`: That value, with a fresh copy for each object. `__init__` must always set it, and do nothing else with it.
- A new attribute with a number, text, tuple or `None` as its default in the class's body: That default.
- A removed field or attribute: It stays on the old objects, unused. Where a slot or a tuple's field is gone, it is
  dropped with a warning.
- An attribute that became a constant in the class's body, which no code assigns: The constant.
- Fields, enum members or flags in another order, or with other numbers: The same meaning, since they are matched by
  name.
- A class or function moved to another file, or a renamed file: The one of that name, if the game has just one.
- `slots=True` or `frozen=True` added or removed: The same values.
- In a command, the input or the options: `int` to `float`, `list` to `tuple` and back, or an added `\\| None`: The same
  values.

Any other new attribute is refused, because tickwire does not run your `__init__` to find its value. That includes one
that a helper such as `reset()` sets, one that comes from a parameter, even with a default, and a field that
`__post_init__` assigns. Give a plain class a default in its body, or upgrade the save. A list, dict or set in the
class's body does not count for an attribute that `__init__` sets, since all older objects would share it.

A few harmless edits change a replay's checksums, so that it no longer verifies: `int` to `float` or `list` to `tuple`
for a value that reaches the state, `frozen=True` on a class whose objects are held in two places, a new first name for
an enum member that keeps its old one as an alias, and a `cached_property` that `step` reads turned into a `property`.

Files of release 0.1.0 hold no definitions of classes, and only a digest of the commands. With those:

- Commands added at the end of `commands=`, or fields at the end of the input or options: Works.
- Any other change to commands, input, options or replicated classes: Refused.
- A moved class, a new dataclass field, or `renamed=` for the state: Works. A replay may report a difference if the
  class first appears after its start.
- An attribute added to `__init__`: Noticed if `__init__` always sets it, and none of your code deletes it, sets
  `__class__`, or calls `__new__` to get round `__init__`.
- A renamed attribute: Noticed if `__init__` always sets the new name, and your code no longer mentions the old one.
  Otherwise it may go unnoticed.
- A renamed attribute that has only a default in the class's body, such as `hp = 100`: Not noticed: it goes back to
  that default. Use `renamed=`.
- An attribute moved to another class, or a renamed method that overrode another: Not noticed.
- An attribute that became a constant of the class: Not noticed: older objects keep their value. Drop it with
  `renamed=`.
- A deleted class: Refused. Keep the class.
- None, but drawing read a `cached_property` while recording: That cache went into the replay's fingerprints, so in a
  state with such caches a difference gives a warning and no error.
- A named tuple with more or fewer fields, or a dataclass that became frozen or ceased to be: Refused.
- A named tuple's fields in another order, or renumbered flags: Not noticed: the values change their meaning.
"""

import re
import sys
from contextlib import suppress
from dataclasses import replace
from importlib.machinery import PathFinder, SourceFileLoader
from types import FunctionType, MethodType
from typing import Any

from tickwire.state import caches, definitions, edited, layouts, names, registry
from tickwire.state.attributes import class_member
from tickwire.state.conversions import shown
from tickwire.state.definitions import Definition, assignments_of, can_be_edited, definition_of
from tickwire.state.envelope import ASSET, CLASS, FUNCTION, Name
from tickwire.state.keys import View, constant_name
from tickwire.state.layouts import ClassLayout, layout_of
from tickwire.state.paths import ABSENT, RefusalError
from tickwire.state.renames import Renames, renamed_in
from tickwire.state.scope import MissingError, Scope


class _DroppedError(RefusalError):
    """`renamed=` gives None for a class or function that the file holds."""


class Edits(View):
    """Reads captures that older code wrote, and as a `View` writes them as that code would have.

    `defined` is what the file records of that code. It is empty for a file of the first release.
    """

    def __init__(self, scope: Scope, *defined: str) -> None:
        self._scope = scope
        self.is_defined = any(defined)
        old = definitions.decode(list(filter(None, defined)))
        table = renamed_in(scope.game)
        self.renames = Renames(table, table if old.renamed is None else old.renamed)
        self._old: dict[Name, Definition] = {(CLASS, each.module, each.name): each for each in old.classes}
        self._known = dict.fromkeys(old.names())
        self._moved: dict[Name, Name] = {}
        self._old_names: dict[Name, Name] = {}
        self._layouts: dict[tuple[Name, ClassLayout], ClassLayout] = {}
        self._inferred: list[edited.AttributeEdit] = []
        self._has_adapted = bool(table)
        self._losses: dict[type, Any] = {}
        self._written: dict[type, None] = {}
        self.stand_ins: dict[Name, type] = {}

    @property
    def has_acted(self) -> bool:
        """Whether anything that was read may have come back other than it was captured."""
        return self._has_adapted or bool(self._moved) or any(edit.has_acted for edit in self._inferred)

    @property
    def lost(self) -> str | None:
        """An attribute that the old code's captures had, and those written here cannot. It is for a message."""
        for cls in self._written:
            if cls in self._losses and (name := self._losses[cls].lost):
                return f"{cls.__name__}.{shown(name)}, which the game no longer has"
        return None

    @property
    def old_caches(self) -> str | None:
        """The same for the caches that a capture of the first release may have had."""
        for cls in () if self.is_defined else self._written:
            if can_be_edited(cls) and (cached := caches.track(cls)):
                return f"what drawing left in caches such as {cls.__name__}.{cached[0]}, which is no longer state"
        return None

    def concerns_none_of(self, held: list[Name]) -> bool:
        """Whether a capture of these names is known, without reading it, to need no change."""
        try:
            for name in held:
                if name[0] in (CLASS, FUNCTION):
                    found = self.resolve(name)
                    if name in self._old and self._old[name].kind:
                        self.stored_layout(name, found)
        except (RefusalError, LookupError, ValueError):
            return False
        return self.is_defined and not self.has_acted

    def resolve(self, name: Name) -> Any:
        """What an old name stands for today, as `Scope.resolve` gives it."""
        if name[0] == ASSET or name in self._moved:
            return self._scope.resolve(self._moved.get(name, name))
        if not self.renames.table:
            try:
                return self._scope.resolve(name)
            except MissingError:
                pass
        if name in self.stand_ins:
            return self.stand_ins[name]
        try:
            today = name if self._old_names.get(name) == name else self._find(name)
        except _DroppedError:
            if name not in self._old or self._old[name].kind != layouts.OBJECT:
                raise
            return self.stand_ins.setdefault(name, type(shown(name[2]), (edited.Removed,), {}))
        found = self._scope.resolve(today)
        self._old_names[today] = name
        if today != name:
            self._moved[name] = today
        return found

    def stored_layout(self, name: Name, cls: type) -> ClassLayout:
        """How instances of `cls` lie in a capture that calls the class `name`."""
        key = name, layout_of(cls)
        return self._layouts.get(key) or self._layouts.setdefault(key, self._adapt(*key))

    def layout_of(self, cls: type) -> ClassLayout:
        self._written[cls] = None
        return self.stored_layout(self._old_name(layout_of(cls).name), cls)

    def constant_name(self, value: Any) -> Name | None:
        name = constant_name(value)
        return name if name is None or name[0] == ASSET else self._old_name(name)

    def _old_name(self, name: Name) -> Name:
        if name not in self._old_names:
            own = name[2].rpartition(".")[2]
            earlier = self.renames.earlier_names(own)
            candidates = [old for old in self._known if old[2].rpartition(".")[2] in (own, *earlier)]
            if not self.is_defined:
                candidates += self._guesses(name)
            found = (old for old in candidates if old[0] == name[0] and self._leads_to(old, name))
            self._old_names[name] = next(found, name)
        return self._old_names[name]

    def _guesses(self, name: Name) -> list[Name]:
        """For a file that does not list its names."""
        outer, dot, own = name[2].rpartition(".")
        module, prefix = name[1], outer + dot
        if outer and self._exists((CLASS, module, outer)):
            _, module, outer = self._old_name((CLASS, module, outer))
            prefix = f"{outer}."
        return [(name[0], module, prefix + old) for old in (*self.renames.earlier_names(own), own)]

    def _leads_to(self, old: Name, name: Name) -> bool:
        try:
            return (old == name and not self.renames.table) or self._find(old) == name
        except RefusalError:
            return False

    def _find(self, name: Name) -> Name:
        """Today's name for a class or function. It may be one that `Scope.resolve` refuses."""
        sort, module, qualname = name
        outer, dot, own = qualname.rpartition(".")
        if outer and self.renames.table and (member := self._find_member(module, outer, own)):
            return member

        def locate(text: str) -> Name | None:
            parts = text.split(".")
            spelled = [(sort, ".".join(parts[:cut]), ".".join(parts[cut:])) for cut in range(1, len(parts))]
            exact = filter(self._exists, [(sort, module, outer + dot + text), (sort, module, text), *spelled])
            return next(exact, None) or self._find_moved((sort, module, outer + dot + text), text != own)

        prefixes = f"{module}.{outer}{dot}", outer + dot
        new = self.renames.of_class(prefixes, own, lambda text: locate(text) is not None)
        if new is not None and (found := locate(new)):
            return found
        what = "class" if sort == CLASS else "function"
        if new is None:
            raise _DroppedError(
                f"renamed= drops the {what} {shown(qualname)}, but this file cannot be read without it. Remove that "
                f"entry, and keep the {what} in your code for as long as such files exist"
            )
        if new != own:
            raise RefusalError(
                f"renamed= gives {new!r} for the {what} {shown(qualname)}, and no such {what} of the game's is loaded"
            )
        raise RefusalError(
            f"the {what} {shown(module)}.{shown(qualname)} is not loaded here: run the same version of the game, "
            "import its module first, and if it is not the game's own, list it in @tw.game(types=...). If it was "
            f'renamed, declare @tw.game(renamed={{"{shown(qualname)}": "NewName"}})'
            f', or "module.{shown(own)}" if it has moved, or None if you deleted it'
        )

    def _find_member(self, module: str, outer: str, own: str) -> Name | None:
        """A method or an inner class."""
        try:
            owner = self._scope.resolve(self._find((CLASS, module, outer)))
        except RefusalError:
            return None
        new = self.renames.of_member(owner, own, lambda text: class_member(owner, text) is not ABSENT)
        member = class_member(owner, new or own)
        member = member.__func__ if isinstance(member, staticmethod) else member
        is_named = isinstance(member, type | FunctionType) and id(member) not in registry.asset_keys
        return constant_name(member) if is_named else None

    def _exists(self, name: Name) -> bool:
        try:
            self._scope.resolve(name)
        except RefusalError as refusal:
            return not isinstance(refusal, MissingError)
        return True

    def _find_moved(self, name: Name, is_declared: bool) -> Name | None:
        """The one of that name in another of the game's modules, unless that may have been there all along."""
        sort, module, qualname = name
        namesakes = self._scope.namesakes(sort, qualname) if module.isprintable() else {}
        if imported := [new for new, holders in namesakes.items() if module in holders]:
            return imported[0]
        game = self._scope.game.__name__
        was_the_games = (CLASS, module, game) in self._known or qualname == game
        if not (is_declared or was_the_games) and self._is_yet_to_be_imported(module, qualname):
            return None
        fresh = [new for new in namesakes if is_declared or new not in self._known]
        return fresh[0] if len(fresh) == 1 else None

    def _is_yet_to_be_imported(self, module: str, qualname: str) -> bool:
        """Whether the module's file may still define it. This imports nothing."""
        if module in sys.modules or module == names.class_name(self._scope.game)[1]:
            return False
        folders = spec = None
        for part in module.split("."):
            spec = PathFinder.find_spec(part, folders) if part.isidentifier() else None
            if spec is None:
                return False
            folders = list(spec.submodule_search_locations or ())
        if spec and isinstance(spec.loader, SourceFileLoader):
            outermost = re.escape(qualname.partition(".")[0])
            with suppress(ImportError, SyntaxError, UnicodeError):
                source = spec.loader.get_source(spec.name) or ""
                return bool(re.search(rf"\b(class|def)\s+{outermost}\b|\b{outermost}\s*=", source))
        return True

    def _former_owner(self, attribute: str) -> str | None:
        """A class whose objects all had this attribute, and which has lost it with no entry to say so."""
        for name, old in self._old.items():
            with suppress(RefusalError):
                if attribute in old.initial and (attributes := layout_of(self.resolve(name)).attributes):
                    cls, new = attributes.cls, definition_of(layout_of(attributes.cls))
                    has = {*new.initial, *new.later, *attributes.local}.__contains__
                    is_explained = self.renames.of_member(
                        cls, attribute, has
                    ) != attribute or self.renames.keeps(cls, attribute)
                    if not (has(attribute) or is_explained or name in self.stand_ins):
                        return str(cls.__name__)
        return None

    def _has_lost_overrides(self, name: Name) -> bool:
        try:
            return bool(self._old[name].overrides and self._lost_overrides(self.resolve(name)))
        except RefusalError:  # the walk will say where
            return False

    def _lost_overrides(self, cls: type) -> set[str]:
        old = self._old.get(self._old_name(names.class_name(cls)))
        if not old or not old.overrides:
            return set()
        return self.renames.lost_overrides(cls, old.overrides, definition_of(layout_of(cls)).overrides)

    def _adapt(self, name: Name, layout: ClassLayout) -> ClassLayout:
        cls, old = layout.cls, self._old.get(name)
        if cls is MethodType and (self.renames.table or any(map(self._has_lost_overrides, self._old))):
            return replace(layout, codec=edited.Method(self.renames, self._lost_overrides))
        if old and name in self.stand_ins:
            return replace(layout, name=name, shared=old.shared)
        is_renamed = layout.attributes and self.renames.concerns(cls)
        if old is None and not is_renamed and (self.is_defined or not can_be_edited(cls)):
            return layout if name == layout.name else replace(layout, name=name)
        new = definition_of(layout)
        if old == new and not self.renames.table:
            return layout
        self._has_adapted |= old is not None
        if old and old.kind != new.kind:
            raise RefusalError(
                f"{cls.__name__} was {_with_article(shown(old.kind))} when this was captured, and is now "
                f"{_with_article(new.kind)}. Keep the old class under another name, declare that in "
                "@tw.game(renamed=...), and replace its objects in the function for upgrade="
            )
        shared = old.shared if old and old.kind == layouts.OBJECT else layout.shared
        layout = replace(layout, name=name, shared=shared, codec=self._adapt_codec(layout, old, new))
        if layout.attributes is None:
            return layout
        edit = edited.AttributeEdit(
            layout.attributes,
            assignments_of(layout_of(cls)),
            old,
            new,
            self.renames,
            self._scope.callbacks.source,
            self._former_owner,
        )
        self._losses.setdefault(cls, edit)
        if old is None:
            self._inferred.append(edit)
        return replace(layout, attributes=layout.attributes.edited(edit, all_caches=not self.is_defined))

    def _adapt_codec(self, layout: ClassLayout, old: Definition | None, new: Definition) -> Any:
        cls: Any = layout.cls
        if new.kind == layouts.ENUM:
            return edited.Enumeration(cls, self.renames)
        if old and new.kind == layouts.FLAG:
            bits = {name: int(value, 16) for name, value in zip(old.parts, old.bits, strict=False)}
            return edited.Flags(cls, bits, self.renames)
        if old and new.kind == layouts.NAMED_TUPLE:
            self._losses[cls] = edited.NamedTuple(cls, old.parts, self.renames)
            return self._losses[cls]
        return layout.codec


def _with_article(kind: str) -> str:
    return f"an {kind}" if kind.startswith(("a", "e", "i", "o", "O")) else f"a {kind}"
