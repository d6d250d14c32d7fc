"""Lets a virtual network charge a slow computer for each call of a game's `step`, wherever that call is made."""

from collections.abc import Callable
from contextvars import ContextVar

before_step: ContextVar[Callable[[], None] | None] = ContextVar("before_step", default=None)
