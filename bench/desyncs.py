"""How fast a desync is named and repaired, and what checking costs, on the rig of `bench.rig`.

Three players hold 1,000 units at 5% loss. One machine, the host in turn too, takes a hit that the others do
not, at a random point of the check's round. Times run from that tick until the last player has the event, and
are the worst of 12 matches. They are virtual: the real time of the slowest `update()` is in the note. Stall is
the others', over the 10 s from the fault.

The check's cost is the real time of all `update()` calls over a solo match's first minute, with the default
check, as a share of that minute. So it includes a `step` that moves 20 units, and all else that tickwire does.
"""

import time

import tickwire as tw
from bench.figures import Figure
from bench.rig import Army, Fault, Rig


def plant_fault(seed):
    rig = Rig(seed=seed, loss=0.05)
    sessions = rig.start(3, options=Army(1000), warm_up_seconds=3)
    wrong = sessions[seed % 3]
    fault_tick, fault_at, slowest_seconds = wrong.tick + 1 + rig.rng.randrange(15), [], [0.0]

    def update(session):
        Fault.from_tick = fault_tick if session is wrong else None
        started = time.perf_counter()
        events = session.update()
        slowest_seconds[0] = max(slowest_seconds[0], time.perf_counter() - started)
        if session is wrong and wrong.tick > fault_tick and not fault_at:
            fault_at.append(rig.net.now)
        return events

    rig.update = update
    rig.run(10)
    Fault.from_tick = None
    reported, repaired = (
        max(rig.first(s, kind) for s in sessions) - fault_at[0] for kind in (tw.Desync, tw.Repaired)
    )
    assert len({session.game.units[7].hp for session in sessions}) == 1
    return reported, repaired, rig.stall_percent([s for s in sessions if s is not wrong]), slowest_seconds[0]


def check_cost_percent(units):
    rig = Rig()
    spent_seconds = [0.0]

    def update(session):
        started = time.perf_counter()
        events = session.update()
        spent_seconds[0] += time.perf_counter() - started
        return events

    rig.update = update
    rig.host(options=Army(units))
    rig.run(60)
    return 100 * spent_seconds[0] / 60


def measure():
    reported, repaired, stall, slowest = map(max, zip(*map(plant_fault, range(12)), strict=True))
    yield Figure(
        "Reported after", reported, "s", at_most=1.5, note=f"slowest update: {1000 * slowest:.0f} ms"
    )
    yield Figure("Repaired after", repaired, "s", at_most=3)
    yield Figure("Stall of the others", stall, "%", at_most=1.5)
    for units in (1000, 10_000):
        yield Figure(f"Time spent checking {units:,} units", check_cost_percent(units), "%", at_most=5)
