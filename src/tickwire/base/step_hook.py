"""Calls that come before each call of a game's `step`, wherever that call is made."""

from collections.abc import Callable
from contextvars import ContextVar

# A virtual network charges a slow computer for the step.
before_step: ContextVar[Callable[[], None] | None] = ContextVar("before_step", default=None)
# The kit looks at a game that a rollback has corrected, before that game moves on.
step_observer: ContextVar[Callable[[], None] | None] = ContextVar("step_observer", default=None)
