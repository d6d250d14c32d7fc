"""Runs code with a look at the state after each of the game's own lines, or only now and then in a long tick."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from tickwire.desync.sites import OwnCode, Place

# A function that has been called this often in a tick is hot: it is the bulk of the work, and can be passed over.
HOT_CALLS = 24
# A tracer that skims looks once in this many positions.
SKIM_STRIDE = 128


class Tracer:
    """`position` counts the game's calls, and its lines outside hot ones. So every run of a tick counts alike,
    whichever hot calls it enters.
    """

    def __init__(self, own: OwnCode) -> None:
        self.position = 0
        # Before this position, no hot call is entered.
        self._wake_at: float = 0
        self._own = own
        self._calls: dict[int, int] = {}

    @contextmanager
    def tracing(self) -> Iterator[None]:
        previous = sys.gettrace()
        self.position, self._calls = 0, {}
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code_id = id(frame.f_code)
        try:
            calls = self._calls[code_id]
        except KeyError:
            calls = self._calls[code_id] = int(self._own.runs_in(frame))
        if not calls:
            return None
        self._calls[code_id] = calls + 1
        self.position = position = self.position + 1
        if calls > HOT_CALLS and position < self._wake_at:
            return None
        return self._enter(frame, calls)

    def _enter(self, frame: FrameType, calls: int) -> Any:
        """The trace function for this frame, which is call number `calls` of its code.

        It must take itself off on return, or a generator would keep it when it is next resumed and passed over.
        """
        raise NotImplementedError


class LineTracer(Tracer):
    """Calls `look` with the line that just ran, and the frame that runs next.

    What a library does counts as done by the line that called it. Each line takes `cost` from the `budget`. Once
    that is spent the code runs on unwatched or, given `skim`, with a call of that every few lines.
    """

    def __init__(
        self,
        own: OwnCode,
        look: Callable[[Place | None, FrameType], None],
        budget: int,
        skim: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(own)
        self.moment = 0
        self.budget = budget
        self.cost = 1
        self._look = look
        self._skim = skim
        self._place: Place | None = None
        self._callers: list[tuple[Place | None, bool]] = []

    @contextmanager
    def tracing(self) -> Iterator[None]:
        self._place, self._wake_at = None, 0
        self._callers.clear()
        with super().tracing():
            yield

    def _enter(self, frame: FrameType, calls: int) -> Any:
        if self.budget > 0:
            self._callers.append((self._place, calls <= HOT_CALLS))
            return self._on_line
        self._wake()
        return self._on_skimmed_line if calls <= HOT_CALLS else None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        caller, is_counted = self._callers[-1] if self._callers else (None, False)
        if self.budget <= 0:
            # Each open frame comes here once more, from the innermost out.
            del self._callers[-1:]
            frame.f_trace = self._on_skimmed_line if is_counted and event != "return" else None
            self.position += is_counted and event == "line"
            self._wake()
            return None
        self._look(self._place, frame)
        if event == "line":
            self._place = frame.f_code, frame.f_lineno, caller
            self.moment += 1
            self.position += is_counted
        elif event == "return":
            self._place, frame.f_trace = caller, None
            del self._callers[-1:]
        self.budget -= self.cost
        return None

    def _on_skimmed_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            self.position = position = self.position + 1
            if position >= self._wake_at:
                self._wake()
        elif event == "return":
            frame.f_trace = None

    def _wake(self) -> None:
        if self._skim is None:
            self._wake_at = math.inf
            sys.settrace(None)
        elif self.position >= self._wake_at:
            self.moment += SKIM_STRIDE
            self._wake_at = self.position + SKIM_STRIDE * self.cost
            self._skim()
