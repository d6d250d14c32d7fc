"""Runs code with a look at the state after each of the game's own lines."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from tickwire.desync.sites import OwnCode, Place


class LineTracer:
    """Calls `look` with the line that just ran, and the frame that runs next.

    What a library does counts as done by the line that called it. Each line takes `cost` from the `budget`, and
    once that is spent the code runs on unwatched.
    """

    def __init__(self, own: OwnCode, look: Callable[[Place | None, FrameType], None], budget: int) -> None:
        self.moment = 0
        self.budget = budget
        self.cost = 1
        self._own = own
        self._look = look
        self._place: Place | None = None
        self._callers: list[Place | None] = []

    @contextmanager
    def tracing(self) -> Iterator[None]:
        previous = sys.gettrace()
        self._place = None
        self._callers.clear()
        sys.settrace(self._on_call if self.budget > 0 else None)
        try:
            yield
        finally:
            sys.settrace(previous)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if not self._own.runs_in(frame):
            return None
        self._callers.append(self._place)
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        self._look(self._place, frame)
        if event == "line":
            self._place = frame.f_code, frame.f_lineno, self._callers[-1] if self._callers else None
            self.moment += 1
        elif event == "return" and self._callers:
            self._place = self._callers.pop()
        self.budget -= self.cost
        if self.budget <= 0:
            sys.settrace(None)
            return None
        return self._on_line
