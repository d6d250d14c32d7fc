"""One seed, from its plan to its outcome."""

import random
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from soak import rooms
from soak.chaos import Chaos
from soak.checker import ViolationError
from soak.plan import Plan
from soak.recovery import finish, recover, verify_replays
from soak.scenes import play_scene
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
    cpu_seconds: float


def run(seed):
    rng, began_at = random.Random(f"soak {seed}"), time.process_time()
    plan = Plan.of(seed)
    kind = rooms.Service if plan.has_rooms else Simulation
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(kind(seed, plan, rng, Path(folder))) as simulation,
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
        simulation.internet.traffic,
        time.process_time() - began_at,
    )


def _play(simulation):
    try:
        chaos = (rooms.ServiceChaos if simulation.plan.has_rooms else Chaos)(simulation)
        chaos.begin()
        while not chaos.is_over:
            chaos.frame()
            simulation.frame()
        chaos.heal()
        (rooms.recover if simulation.plan.has_rooms else _recover_match)(simulation)
    except ViolationError as violation:
        return violation.rule, str(violation)
    except Exception as error:
        simulation.trace.append(traceback.format_exc())
        return "exception", f"exception: {error!r}"
    return None, None


def _recover_match(simulation):
    recover(simulation)
    if simulation.plan.scene:
        play_scene(simulation, simulation.plan.scene)
    if simulation.plan.mode != "snapshot":
        play_scene(simulation, "blame")
    finish(simulation)
    verify_replays(simulation)
