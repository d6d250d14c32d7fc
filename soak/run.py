"""One seed, from its plan to its outcome."""

import random
import traceback
from collections import Counter
from dataclasses import dataclass

from soak.chaos import Chaos
from soak.checker import ViolationError
from soak.plan import Plan
from soak.recovery import recover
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
    stage = Stage(seed, plan, chance)
    rule = failure = None
    try:
        chaos = Chaos(stage)
        chaos.begin()
        while stage.now < plan.chaos_seconds:
            chaos.frame()
            stage.frame()
        chaos.heal()
        recover(stage)
    except ViolationError as violation:
        rule, failure = violation.rule, str(violation)
    except Exception as error:
        rule, failure = "exception", f"exception: {error!r}"
        stage.trace.append(traceback.format_exc())
    return Outcome(seed, plan, rule, failure, stage.trace, stage.tally, stage.queues_seen, stage.traffic)
