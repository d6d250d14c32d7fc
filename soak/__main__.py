"""Runs a range of seeds, or replays one with its trace. Exits with 1 if any fails."""

import argparse
import gc
import logging
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from soak.arguments import positive
from soak.recovery import ALL_DROPPED, NOBODY_LEFT
from soak.run import run

# Of the seeds, those in which the faults may leave no session and no save, so that play must begin anew.
MAX_NOBODY_LEFT_SHARE = 0.05


def replay(seed):
    outcome = run(seed)
    print(outcome.plan, *outcome.trace, f"checksum of all datagrams: {outcome.traffic:08x}", sep="\n")
    print(f"seed {seed}: {outcome.failure or 'passed'}")
    return outcome.failure is None


def summarise(outcomes):
    counts, rules, cpu_seconds = Counter(), Counter(), 0.0
    for outcome in outcomes:
        counts += outcome.counts
        rules[outcome.rule] += 1
        cpu_seconds += outcome.cpu_seconds
        if outcome.failure:
            print(f"seed {outcome.seed} ({outcome.plan.mode}): {outcome.failure}", flush=True)
    seeds, passed = rules.total(), rules.pop(None, 0)
    share = counts[NOBODY_LEFT] / seeds
    print("Seen:", ", ".join(f"{count:,} {what}" for what, count in counts.most_common()))
    print(f"{counts[ALL_DROPPED] / seeds:.1%} lost every session, and went on from a save")
    print(f"{share:.1%} left nobody alive and no save, and at most {MAX_NOBODY_LEFT_SHARE:.0%} may")
    print(f"{passed:,} passed, {rules.total():,} failed, at {cpu_seconds / seeds:.2f} s of CPU each")
    if rules:
        print("Replay one with: python -m soak --seed SEED")
    return not rules and share <= MAX_NOBODY_LEFT_SHARE


def prepare_process():
    """The faults cause warnings by the thousand. The collector need not walk the imported modules again and again."""
    logging.getLogger("tickwire").setLevel(logging.ERROR)
    gc.freeze()
    gc.set_threshold(50_000)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    parser.add_argument("--seeds", type=positive, default=100, help="how many seeds to run (100)")
    parser.add_argument("--first", type=int, default=0, help="the first of them (0)")
    parser.add_argument("--jobs", type=positive, default=1, help="how many processes run them (1)")
    parser.add_argument("--seed", type=int, help="replay this seed alone, and print its faults and events")
    options = parser.parse_args(arguments)
    seeds = range(options.first, options.first + options.seeds)
    if options.seed is not None:
        passed = replay(options.seed)
    elif options.jobs == 1:
        passed = summarise(map(run, seeds))
    else:
        with ProcessPoolExecutor(options.jobs, initializer=prepare_process) as pool:
            passed = summarise(pool.map(run, seeds))
    return 0 if passed else 1


if __name__ == "__main__":
    prepare_process()
    sys.exit(main())
