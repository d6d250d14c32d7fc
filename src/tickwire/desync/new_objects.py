"""Follows new objects before they are put in the game, so that the line which adds one is not blamed for it."""

from types import FrameType
from typing import Any

from tickwire.desync.lookup import has_readable_locals
from tickwire.desync.sites import Place
from tickwire.state import ABSENT, follow


class NewObjects:
    """Remembers which line last set the attribute `name` of each `cls` that a function held in a variable."""

    def __init__(self, cls: type, name: str) -> None:
        self._cls = cls
        self._name = name
        self._seen: dict[int, tuple[object, Any, Place | None]] = {}

    def look(self, place: Place | None, frame: FrameType) -> None:
        code = frame.f_code
        if self._name not in code.co_names or not has_readable_locals(code):
            return
        variables = frame.f_locals
        for child in [value for value in variables.values() if type(value) is self._cls]:
            value, known = self._read(child), self._seen.get(id(child))
            if known is None or known[1] is not value:
                # `self.x = x` only passes on what the caller chose.
                parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
                passed_on = any(variables.get(name, ABSENT) is value for name in parameters)
                self._seen[id(child)] = child, value, place if known and not passed_on else None

    def setter_of(self, child: object) -> Place | None:
        """The line that gave it the value it has."""
        _, value, place = self._seen.get(id(child), (None, ABSENT, None))
        return place if value is self._read(child) else None

    def _read(self, child: object) -> Any:
        return follow(child, [("attr", self._name)])
