"""Captures that outlive the code that wrote them. Within a match, captures go without definitions."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from tickwire.base.errors import StateError
from tickwire.state import definitions, edited, envelope, layouts, partials, reader, writer
from tickwire.state.codec import Unfinished, Writing
from tickwire.state.columns import Column
from tickwire.state.edits import Edits
from tickwire.state.paths import RefusalError
from tickwire.state.renames import renamed_in
from tickwire.state.scope import Scope, scope_of


def capture(obj: Any) -> bytes:
    """The exact state of `obj` and all that it holds, as bytes that are the same on every machine.

    Raises one StateError for all the parts that cannot be captured, which gives the path and the cure of each. If
    `obj` is a game, that includes a callback which its code never uses as a value.
    """
    return writer.capture(obj, _define)


@layouts.derived
def _define(game: type | None, *classes: type) -> str:
    return definitions.encode(classes, (), renamed_in(game) if game else None)


def restore(data: bytes, Game: type) -> Any:  # noqa: N803
    """A new copy of what was captured. `data` is what `tw.capture` returned.

    `Game` is the game's class, and the copy may hold only the classes that it allows. If the code was edited
    since, the copy follows the edit. Raises FormatError for damaged data, and StateError for a class, callback or
    asset that is missing or not allowed, or for an edit that `@tw.game(renamed=...)` must explain.
    """
    used: list[Edits] = []

    def edits_of(scope: Scope, defined: str) -> Edits:
        used.append(_edits(scope, defined))
        return used[-1]

    state = reader.read(data, reader.scope_for(Game), edits_of)
    if used and used[0].stand_ins:
        _Finisher(type(state), {}).capture(state)
    return state


_edits = layouts.derived(Edits)


def definitions_of(game: type, held: Iterable[envelope.Name]) -> str:
    """What a save or a replay records of the names that its captures hold. It may be empty."""
    resolve, held = scope_of(game).resolve, list(held)
    classes = []
    for name in held:
        with suppress(RefusalError):  # a restore will say where
            classes += [resolve(name)] if name[0] == envelope.CLASS else []
    functions = [name for name in held if name[0] == envelope.FUNCTION]
    return definitions.encode(classes, functions, renamed_in(game))


class OlderCode:
    """The code that wrote a save or a replay. `defined` has what `definitions_of` gave, if anything."""

    def __init__(self, game: type, defined: Sequence[str]) -> None:
        self._scope: Scope = scope_of(game)
        self._edits = Edits(self._scope, *defined)
        self.renames = self._edits.renames

    @property
    def lost(self) -> str | None:
        """Words for a removed attribute, which keeps `checksum` from giving the old answers."""
        return self._edits.lost

    @property
    def old_caches(self) -> str | None:
        """Words for caches that may do so in a file of the first release, with no edit at all."""
        return self._edits.old_caches

    def update(self, data: bytes, upgrade: Callable[[Any], object] | None = None) -> bytes:
        """An old capture as today's code would have written it. `upgrade` may finish what no rule can."""
        if not upgrade and self._edits.concerns_none_of(envelope.open_names(data)):
            return data
        unfinished: Unfinished = {}
        state = reader.read(data, self._scope, lambda *_: self._edits, unfinished if upgrade else None)
        if upgrade:
            upgrade(state)
        if upgrade or self._edits.stand_ins:
            _Finisher(type(state), unfinished).capture(state)
        return writer.capture(state) if upgrade or self._edits.has_acted else data

    def checksum(self, state: Any) -> int:
        """As the old code would have computed it. A state that it could not have had gets today's."""
        old_writer = writer.Writer(type(state), self._edits)
        old_writer.notes[partials.AS_FIRST_RELEASE] = not self._edits.is_defined
        try:
            return envelope.digest(old_writer.capture(state))
        except StateError:
            return writer.checksum(state)

    def copy(self, state: Any) -> Any:
        """A restored copy, with the caches that the first release would have kept."""
        if self._edits.is_defined or self._edits.has_acted:
            return reader.read(writer.capture(state), self._scope)
        return reader.read(writer.Writer(type(state), self._edits).capture(state), self._scope)


class _Finisher(writer.Writer):
    """Visits the objects that were left to an upgrade, and that the state still holds. Refuses stand-ins."""

    def __init__(self, root_class: type, unfinished: Unfinished) -> None:
        super().__init__(root_class)
        self._left = unfinished

    def _begin_class(self, cls: type, column: Column) -> Writing | None:
        for index, obj in enumerate(column):
            if issubclass(held := obj if isinstance(obj, type) else cls, edited.Removed):
                raise RefusalError(
                    f"renamed= drops the class {held.__name__}, but the state still holds it here. Drop the attribute "
                    "too, with None, or take it out in the function for @tw.game(upgrade=...), with a new version=",
                    index,
                )
            if id(obj) in self._left:
                try:
                    self._left.pop(id(obj))[1](obj)
                except RefusalError as refusal:
                    raise RefusalError(refusal.problem, index) from refusal.__cause__
        return super()._begin_class(cls, column)
