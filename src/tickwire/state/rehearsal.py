"""Keeps a restore from calling the callbacks that it restores.

A key's `__hash__`, a `__del__` and a registered `load` are the game's code, and run on attributes that the capture
chose. So a capture that has both such code and callbacks is first restored with a stand-in for each callback.
"""

from functools import lru_cache
from typing import Any

from tickwire.state import registry
from tickwire.state.attributes import class_member
from tickwire.state.callbacks import is_handwritten
from tickwire.state.layouts import ClassLayout


@lru_cache(maxsize=4096)
def runs_code(layout: ClassLayout) -> bool:
    """Whether to restore an instance, or to drop it again, may run code of the game's on what the capture chose."""
    cls: Any = layout.cls
    if layout.attributes is None:
        return cls in registry.converters
    hooks = ["__del__", "__getattribute__"]
    if cls.__hash__ not in (None, object.__hash__):
        hooks += "__hash__", "__eq__", "__getattr__"
        if any(
            isinstance(class_member(cls, name), property) for name in getattr(cls, "__dataclass_fields__", ())
        ):
            return True
    return any(is_handwritten(class_member(cls, name)) for name in hooks)


class Rehearsal:
    """Makes the stand-ins of one trial restore, and lists in `called` the callbacks whose stand-ins were called."""

    def __init__(self) -> None:
        self.called: list[Any] = []
        self._stand_ins: dict[int, Any] = {}

    def stand_in(self, callback: Any) -> Any:
        if id(callback) not in self._stand_ins:
            self._stand_ins[id(callback)] = _StandIn(callback, self.called)
        return self._stand_ins[id(callback)]


class _StandIn:
    """Reads, hashes and compares as its callback does."""

    __slots__ = ("callback", "called")

    def __init__(self, callback: Any, called: list[Any]) -> None:
        self.callback = callback
        self.called = called

    def __call__(self, /, *arguments: Any, **keywords: Any) -> None:
        object.__getattribute__(self, "called").append(_callback_of(self))

    def __getattribute__(self, name: str) -> Any:
        return self if name == "__call__" else getattr(_callback_of(self), name)

    def __hash__(self) -> int:
        return hash(_callback_of(self))

    def __eq__(self, other: object) -> bool:
        return other is self or other is _callback_of(self)


def _callback_of(stand_in: _StandIn) -> Any:
    return object.__getattribute__(stand_in, "callback")
