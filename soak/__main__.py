"""Runs a range of seeds, or replays one with its trace. Exits with 1 if any fails."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from soak.arguments import positive
from soak.run import run


def replay(seed):
    outcome = run(seed)
    print(outcome.plan, *outcome.trace, f"checksum of all datagrams: {outcome.traffic:08x}", sep="\n")
    print(f"seed {seed}: {outcome.failure or 'passed'}")
    return outcome.failure is None


def summarise(outcomes):
    counts, rules = Counter(), Counter()
    for outcome in outcomes:
        counts += outcome.counts
        rules[outcome.rule] += 1
        if outcome.failure:
            print(f"seed {outcome.seed} ({outcome.plan.mode}): {outcome.failure}", flush=True)
    passed = rules.pop(None, 0)
    print("Seen:", ", ".join(f"{count:,} {what}" for what, count in counts.most_common()))
    print(f"{passed:,} passed, {rules.total():,} failed")
    if rules:
        print("Replay one with: python -m soak --seed SEED")
    return not rules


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
        with ProcessPoolExecutor(options.jobs) as pool:
            passed = summarise(pool.map(run, seeds))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
