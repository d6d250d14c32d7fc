"""Long work in slices, so that a match stays playable while a desync is explained."""

from collections.abc import Generator
from typing import Generic, TypeVar

T = TypeVar("T")

# Before each piece it yields what that piece may cost, in microseconds. The figures are estimates from sizes and
# not readings of a clock, so a match on the virtual network runs the same on every computer.
Work = Generator[int, None, T]

# One update does this much, or one piece if that is more.
SLICE_MICROSECONDS = 8000

_STATE_BYTES_PER_MICROSECOND = 25


def cost_of(state: bytes) -> int:
    """Of capturing or restoring a state of this size, and roughly of running a tick on it."""
    return 300 + len(state) // _STATE_BYTES_PER_MICROSECOND


def finish(work: Work[T]) -> T:
    while True:
        try:
            next(work)
        except StopIteration as done:
            result: T = done.value
            return result


class Task(Generic[T]):
    """`result` is None until the work is done."""

    def __init__(self, work: Work[T]) -> None:
        self.result: T | None = None
        self._work = work
        self._next_microseconds = 0

    def run_slice(self) -> None:
        spent = 0
        try:
            while not spent or spent + self._next_microseconds <= SLICE_MICROSECONDS:
                spent += self._next_microseconds
                self._next_microseconds = next(self._work)
        except StopIteration as done:
            self.result = done.value
