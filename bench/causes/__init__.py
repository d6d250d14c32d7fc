"""How often a desync report names the line that the author must change.

Bugs are planted, one at a time, in two small games: an RTS of plain classes, and a pygame dungeon. A model wrote the
games and the bugs, and marked each cause, without sight of the tracer.

Live, each machine is a process with its own folder and environment. They share virtual time, and their datagrams go
through pipes. A bug counts as named if `cause_at` is a marked line in every player's first report. A write from outside
`step` may take until the second. The check plays 120 ticks with a bot that also draws and clicks, and leaves out the
bugs that no run on one machine could show. It has not caught a bug if it says the same of the game without it.
An alarm is a desync, or a failed check, in a game with no bug.

`python -m bench.causes` runs chosen bugs and prints each verdict.
"""

from bench.causes.cases import load
from bench.causes.rig import play_live, run_check
from bench.figures import Figure

WAYS = {"live": play_live, "check": run_check}


def verdicts(cases, way):
    return ((case, WAYS[way](case)) for case in cases if way == "live" or not case.unseen_by_check)


def share(name, outcomes, at_least):
    note = f"{sum(outcomes)} of {len(outcomes)} bugs"
    return Figure(name, 100 * sum(outcomes) / len(outcomes), "%", at_least=at_least, note=note)


def figures(way, results):
    where = "live" if way == "live" else "in the check"
    if bugs := [verdict for case, verdict in results if not case.sound]:
        yield share(f"Bugs caught {where}", [verdict.caught for verdict in bugs], 100)
        yield share(f"Cause named {where}", [verdict.named for verdict in bugs], 90)
    if alarms := [verdict.caught for case, verdict in results if case.sound]:
        yield Figure(
            f"Alarms on sound games {where}", sum(alarms), "", at_most=0, note=f"in {len(alarms)} runs"
        )


def measure():
    for way in WAYS:
        yield from figures(way, list(verdicts(load(), way)))
