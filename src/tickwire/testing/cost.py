"""What a tick costs on this computer, from a sample of the ticks that a check has played.

A method's time counts for the class of its object, together with the functions and libraries that it calls. Lists,
rectangles and the like count for the class that holds them. A busy tick is one that nine in ten are no slower than.
"""

import statistics
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

from tickwire.desync.sites import OwnCode
from tickwire.match.settings import Rollback
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World
from tickwire.state.timing import capture_seconds_by_class
from tickwire.testing.sampling import spread
from tickwire.testing.transcript import Transcript
from tickwire.transport.timing import Stopwatch

MAX_TIMED_TICKS = 30
# The least time counts, since the others include whatever else the computer was doing.
TIMINGS_OF_A_TICK = 3
# A mode must fit this share of the ticks. A rare slow one, as when a level is built, is only a hitch.
FITTING_SHARE = 0.9
ROLLBACK_TICKS = Rollback().window


class Times(NamedTuple):
    step_seconds: float
    capture_seconds: float
    copy_seconds: float = 0.0


@dataclass(frozen=True)
class Cost:
    """`mean` is shared out in `by_class`, dearest first. `needed_seconds` has a busy tick's time in each mode."""

    tick_rate: int
    ticks_timed: int
    mean: Times
    by_class: list[tuple[str, Times]]
    needed_seconds: dict[str, float]

    def fits(self, mode: str) -> bool:
        return self.needed_seconds[mode] * self.tick_rate <= 1


def measure_cost(
    spec: GameSpec, transcript: Transcript, stopwatch: Stopwatch, progress: Callable[[float], None]
) -> Cost:
    """The transcript must have a tick."""
    sample = spread(range(len(transcript.tick_inputs)), MAX_TIMED_TICKS)
    times: list[Times] = []
    stepping, capturing = Counter[type](), Counter[type]()
    for index in sample:
        progress(len(times) / len(sample))
        state, tick_input = transcript.state(index), transcript.tick_inputs[index]
        tries = []
        for _ in range(TIMINGS_OF_A_TICK):
            original = World(spec, state)
            began = stopwatch()
            world = original.copy()
            copied = stopwatch()
            world.step(tick_input)
            stepped = stopwatch()
            world.checkpoint()
            tries.append((stepped - copied, stopwatch() - stepped, copied - began))
            del world  # or freeing it would count as part of the next copy
        times.append(Times(*map(min, zip(*tries, strict=True))))
        profiled = World(spec, state)
        stepping.update(_shared_out(times[-1].step_seconds, _step_by_class(profiled, tick_input, stopwatch)))
        capturing.update(
            _shared_out(times[-1].capture_seconds, capture_seconds_by_class(profiled.game, stopwatch))
        )
    by_class = [
        (cls.__name__, Times(stepping[cls] / len(times), capturing[cls] / len(times)))
        for cls in {**stepping, **capturing}
    ]
    needed = {
        "lockstep": [step + capture for step, capture, _ in times],
        # The confirmed game steps and is copied, and the copy runs the whole window again.
        "rollback": [(1 + ROLLBACK_TICKS) * step + copy for step, _, copy in times],
    }
    return Cost(
        state.tick_rate,
        len(times),
        Times(*map(statistics.fmean, zip(*times, strict=True))),
        sorted(by_class, key=lambda row: -sum(row[1])),
        {mode: sorted(seconds)[int(FITTING_SHARE * (len(seconds) - 1))] for mode, seconds in needed.items()},
    )


def _shared_out(seconds: float, weights: Mapping[type, float]) -> dict[type, float]:
    """Watching slows the work down, so only the proportions of a watched run count."""
    total = sum(weights.values())
    return {cls: seconds * weight / total for cls, weight in weights.items() if weight}


def _step_by_class(world: World, tick_input: TickInput, stopwatch: Stopwatch) -> dict[type, float]:
    """A method's time goes to the class of its object, with that of the functions and libraries that it calls."""
    own, seconds = OwnCode(world.spec.game_class), dict[type, float]()
    payers, since = [type(world.game)], stopwatch()

    def watch(frame: FrameType, event: str, _: Any) -> None:
        nonlocal since
        seconds[payers[-1]] = seconds.get(payers[-1], 0.0) + stopwatch() - since
        if event == "call":
            is_method = frame.f_code.co_varnames[:1] == ("self",) and own.runs_in(frame)
            payers.append(type(frame.f_locals.get("self", world.game)) if is_method else payers[-1])
        elif event == "return":
            payers.pop()
        since = stopwatch()

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        world.step(tick_input)
    finally:
        sys.setprofile(previous)
    return seconds
