"""One seed, from its plan to its outcome."""

import random
import tempfile
import traceback
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from soak.chaos import Chaos
from soak.checker import ViolationError
from soak.plan import Plan
from soak.recovery import recover, verify_replays
from soak.simulation import Simulation


@dataclass(frozen=True)
class Outcome:
    """`rule` names the rule that was broken, if any, and `failure` says how."""

    seed: int
    plan: Plan
    rule: str | None
    failure: str | None
    trace: list[str]
    counts: Counter[str]
    queues_seen: set[str]
    traffic: int


def run(seed):
    rng = random.Random(f"soak {seed}")
    plan = Plan.draw(seed, rng)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Simulation(seed, plan, rng, Path(folder))) as simulation,
    ):
        rule, failure = _play(simulation)
    return Outcome(
        seed,
        plan,
        rule,
        failure,
        simulation.trace,
        simulation.counts,
        simulation.queues_seen,
        simulation.traffic,
    )


def _play(simulation):
    try:
        chaos = Chaos(simulation)
        chaos.begin()
        while not chaos.is_over:
            chaos.frame()
            simulation.frame()
        chaos.heal()
        recover(simulation)
        verify_replays(simulation)
    except ViolationError as violation:
        return violation.rule, str(violation)
    except Exception as error:
        simulation.trace.append(traceback.format_exc())
        return "exception", f"exception: {error!r}"
    return None, None
