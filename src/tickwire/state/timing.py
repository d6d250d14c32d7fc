"""Which classes a capture spends its time on."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from tickwire.state import layouts
from tickwire.state.codec import Writing
from tickwire.state.columns import Column
from tickwire.state.paths import owner_of
from tickwire.state.writer import Writer


def capture_seconds_by_class(game: Any, stopwatch: Callable[[], float]) -> dict[type, float]:
    """Lists, rectangles and the like count for the class that holds them."""
    writer = _TimedWriter(type(game), stopwatch)
    writer.capture(game)
    return writer.seconds


class _TimedWriter(Writer):
    def __init__(self, root_class: type, stopwatch: Callable[[], float]) -> None:
        super().__init__(root_class)
        self.seconds: dict[type, float] = defaultdict(float)
        self._stopwatch, self._since = stopwatch, stopwatch()
        self._root_class = self._payer = root_class

    def _begin(self, column: Column) -> Writing | None:
        owner = owner_of(self.labels, lambda cls: not layouts.is_built_in(cls))[0] or self._root_class
        self._charge(owner)
        return self._then_back_to(owner, super()._begin(column))

    def _then_back_to(self, owner: type, writing: Writing | None) -> Writing:
        yield from writing or ()
        self._charge(owner)

    def _begin_class(self, cls: type, column: Column) -> Writing | None:
        if not layouts.is_built_in(cls) and (layout := layouts.cache.get(cls)) and layout.attributes:
            self._charge(cls)
        return super()._begin_class(cls, column)

    def _charge(self, payer: type) -> None:
        """The time from here on is this class's."""
        self.seconds[self._payer] += self._stopwatch() - self._since
        self._payer, self._since = payer, self._stopwatch()
