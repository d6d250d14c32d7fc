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
from soak.stage import Stage


@dataclass(frozen=True)
class Outcome:
    """`rule` names the rule that was broken, if any, and `failure` says how."""

    seed: int
    plan: Plan
    rule: str | None
    failure: str | None
    trace: list[str]
    tally: Counter[str]
    queues_seen: set[str]
    traffic: int


def run(seed):
    chance = random.Random(f"soak {seed}")
    plan = Plan.draw(seed, chance)
    with tempfile.TemporaryDirectory() as folder, closing(Stage(seed, plan, chance, Path(folder))) as stage:
        rule, failure = _play(stage)
    return Outcome(seed, plan, rule, failure, stage.trace, stage.tally, stage.queues_seen, stage.traffic)


def _play(stage):
    try:
        chaos = Chaos(stage)
        chaos.begin()
        while not chaos.is_over:
            chaos.frame()
            stage.frame()
        chaos.heal()
        recover(stage)
        verify_replays(stage)
    except ViolationError as violation:
        return violation.rule, str(violation)
    except Exception as error:
        stage.trace.append(traceback.format_exc())
        return "exception", f"exception: {error!r}"
    return None, None
