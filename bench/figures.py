"""What a benchmark reports, and the timing method that they share."""

import gc
import sys
import time
from dataclasses import dataclass
from pathlib import Path

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# On Windows, CPU time moves in steps of 16 ms.
_clock = time.perf_counter if sys.platform == "win32" else time.process_time


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    note: str = ""

    @property
    def met(self):
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


def best_seconds(*contenders, rounds=15):
    """The least CPU time of each function. They take turns, so a busy spell on the machine hits all alike.

    Garbage is collected between turns, or each would pay for the cycles that the one before it left.
    """
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            gc.collect()
            started = _clock()
            contender()
            best[index] = min(best[index], _clock() - started)
    return best
