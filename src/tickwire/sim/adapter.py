"""Fits what a save or a replay holds to the game as it is today."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from tickwire.base.errors import CommandError, Error, FormatError
from tickwire.base.identity import Identity
from tickwire.model.declaration import GameSpec
from tickwire.model.schema import Schema
from tickwire.model.translation import Translation
from tickwire.sim.checkpoint import Checkpoint
from tickwire.state.stored import OlderCode


class Adapter:
    """For one file, of the `kind` "save" or "replay", which `recorded`, `schema` and `definitions` come from.

    Files of format 1 have neither of the last two. Raises FormatError if the file is not this game's.
    """

    def __init__(
        self, spec: GameSpec, kind: str, recorded: Identity, schema: str, definitions: Sequence[str]
    ) -> None:
        self._spec = spec
        self._kind = kind
        self._version = recorded.version
        self._upgrades = kind == "save" and spec.upgrade is not None and recorded.version != spec.version
        self.code = OlderCode(spec.game_class, definitions)
        old = Schema.decode(schema) if schema else Schema.infer(spec, recorded.declarations)
        self._require_same_game(recorded, old is not None)
        assert old is not None
        self._translation = Translation(spec, old, self.code.renames)

    def checkpoint(self, old: Checkpoint) -> Checkpoint:
        """Raises StateError for a part of the game that an edit leaves unclear."""
        try:
            options = self._translation.options(old.options)
            inputs = {
                player: list(filter(None, map(self._translation.input, held)))
                for player, held in old.inputs.items()
            }
        except CommandError as error:
            raise FormatError(f"the {self._kind} does not fit this game: {error}") from None
        game = self.code.update(old.game, self._upgrade if self._upgrades else None)
        result = old.result and self.code.update(old.result)
        return replace(old, options=options, inputs=inputs, game=game, result=result)

    def payloads(self, old: Sequence[tuple[int, bytes]]) -> tuple[tuple[int, bytes], ...]:
        """Commands and changes of input, each with its player. Raises CommandError."""
        translate: Callable[[bytes], bytes | None] = self._translation.payload
        return tuple((player, new) for player, data in old if (new := translate(data)) is not None)

    def commands(self, old: Sequence[tuple[int, bytes]]) -> tuple[tuple[int, bytes], ...]:
        """Those that a save holds. Raises FormatError."""
        try:
            commands = self.payloads(old)
        except CommandError as error:
            raise FormatError(f"the save does not fit this game: {error}") from None
        try:
            for _, payload in commands:
                self._spec.commands.decode(payload)
        except CommandError as error:
            raise FormatError(f"the save is damaged: it holds an invalid command ({error})") from None
        return commands

    def _require_same_game(self, recorded: Identity, is_understood: bool) -> None:
        own = self._spec.identity()
        if self.code.renames.of_declared(recorded.game, [own.game]) == own.game:
            recorded = replace(recorded, game=own.game)
        if self._upgrades:
            recorded = replace(recorded, version=own.version)
        if is_understood:
            recorded = replace(recorded, declarations=own.declarations)
        cure = f"Open it with the code that {'made' if self._kind == 'save' else 'recorded'} it"
        if recorded.game != own.game:
            cure += ", or if the class was renamed, declare that in @tw.game(renamed=...)"
        elif self._kind == "save" and recorded.version != own.version:
            cure += ", or give the game a function that mends such saves: @tw.game(upgrade=...)"
        elif self._kind == "save":
            cure += " and save it again. The new file records enough to follow an edit"
        if problem := own.mismatch(recorded, f"the {self._kind}", f"{cure}."):
            raise FormatError(problem)

    def _upgrade(self, game: Any) -> None:
        assert self._spec.upgrade is not None
        if not isinstance(game, self._spec.game_class):
            raise FormatError(f"the save holds no {self._spec.game_class.__name__}")
        try:
            returned = self._spec.upgrade(game, self._version)
        except Exception as error:
            raise Error(f"upgrade= raised {error!r} on a save of version {self._version!r:.120}") from error
        if returned is not game and isinstance(returned, self._spec.game_class):
            raise Error("upgrade= returned another game. It must change the one that it is given.")
