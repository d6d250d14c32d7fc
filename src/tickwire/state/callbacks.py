"""Which functions, methods and constructors a capture may refer to: those that the game uses as values."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import is_dataclass
from enum import Enum
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from tickwire.state import layouts, registry
from tickwire.state.attributes import class_member
from tickwire.state.paths import OWNER, Label, RefusalError
from tickwire.state.uses import ANY_CLASS, Namespace, Uses

_RUN_BY_A_CONSTRUCTOR = ("__new__", "__init__", "__post_init__", "__setattr__", "__del__")


class Callbacks:
    """The verdicts for one game. `roots` gives its namespaces and classes, and `is_own` tells its modules."""

    def __init__(
        self,
        game: type,
        listed: Iterable[Any],
        roots: Callable[[], Iterable[Any]],
        is_own: Callable[[Namespace], bool],
    ) -> None:
        self._game = game
        self._allowed = {id(entry): entry for entry in listed}
        self._survey: Callable[[], Uses] = lambda: Uses(game, roots(), is_own)
        self._uses: Uses | None = None

    def require(self, value: Any, labels: Sequence[Label] = ()) -> None:
        """Raises RefusalError unless state may hold this function or class, in the place that `labels` lead to."""
        if id(value) in self._allowed:
            return
        if isinstance(value, type):
            if not has_constructor(value):
                self._allowed[id(value)] = value
                return
            moves = (label for label in reversed(labels) if label[0] not in ("among", "at"))
            move = next(moves, ("",))[0]
            if move == "item" and next(moves, None) is OWNER:
                return  # it is there for a class method, which is checked by itself
            if move == "member" and self._is_used(ANY_CLASS):
                return  # a key, as in `parts[type(part)] = part`
        if not self._is_used(value):
            what = "class" if isinstance(value, type) else "function"
            raise RefusalError(
                f"the code of {self._game.__name__} never uses the {what} {value.__qualname__} as a value, so "
                f"its state may not hold it. If it is meant to, list it: @tw.game(types=({value.__qualname__},))"
            )

    def source(self) -> list[CodeType]:
        """All the functions of the game's that are loaded."""
        self._uses = self._uses or self._survey()
        return self._uses.codes

    def _is_used(self, value: Any) -> bool:
        if id(value) in self._allowed:
            return True
        if self._uses is None or not self._uses.include(value):
            self._uses = self._survey()  # more may have been loaded since the last
            if not self._uses.include(value):
                return False
        self._allowed[id(value)] = value
        return True


@lru_cache(maxsize=4096)
def has_constructor(cls: type) -> bool:
    """Whether calling the class may do more than store its arguments."""
    if issubclass(cls, Enum) or (cls.__module__.startswith("tickwire.") and is_dataclass(cls)):
        return False
    if cls in registry.converters or is_handwritten(class_member(type(cls), "__call__")):
        return True
    return any(
        layouts.is_native(base)
        or any(is_handwritten(vars(base).get(name)) for name in _RUN_BY_A_CONSTRUCTOR)
        or any(isinstance(member, property) and member.fset for member in vars(base).values())
        for base in cls.__mro__
        if not layouts.is_built_in(base) and base.__module__ not in ("typing", "abc")
    ) and not layouts.is_built_in(cls)


def is_handwritten(member: Any) -> bool:
    """Whether a method is written in Python, and not by `dataclass` or `namedtuple`."""
    function = member.__func__ if isinstance(member, staticmethod) else member
    return (
        type(function) is FunctionType
        and not function.__code__.co_qualname.startswith("__create_fn__.")
        and not str(function.__globals__.get("__name__")).startswith("namedtuple_")
    )
