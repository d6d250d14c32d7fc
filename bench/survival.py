"""Late join, a new host and spectators, at 5% loss on the rig of `bench.rig`.

Each figure is the worst of 10 matches, half in lockstep and half under rollback. The joiner's 1 MB cannot be
compressed, and the others' stall is over the 10 s from its `tw.join`. A survivor runs again when it confirms
a tick that the new host sealed; the timeout is 5 s and counts from the crash. Spectators join a lockstep match
of four in its first 6 s, and the stall is the mean of three such minutes.
"""

from statistics import fmean

import tickwire as tw
from bench.figures import Figure
from bench.rig import Army, Rig

TIMEOUT_SECONDS = 5
MODES = [tw.Lockstep(), tw.Rollback()]


def late_join(seed):
    rig = Rig(seed=seed, loss=0.05)
    options = Army(ballast_bytes=1_000_000)
    others = rig.start(3, max_players=4, options=options, sync=MODES[seed % 2], warm_up_seconds=5)
    joiner = rig.join()
    rig.run(10)
    return rig.first(joiner, tw.Started) - rig.since, rig.stall_percent(others)


def seconds_without_a_host(seed, *, crash):
    rig = Rig(seed=seed, loss=0.05)
    host, *survivors = rig.start(5, timeout=TIMEOUT_SECONDS, sync=MODES[seed % 2], warm_up_seconds=2)
    rig.stopped.add(host)
    rig.net.isolate(host) if crash else host.close()
    # The old host's leave is sealed by the new one.
    rig.until(lambda: all(rig.first(session, tw.PlayerLeft) for session in survivors))
    return rig.net.now - rig.since - crash * TIMEOUT_SECONDS


def stall_percent_with(spectators, seed):
    rig = Rig(seed=seed, loss=0.05)
    players = rig.start(4, spectators=spectators)
    watchers = []
    for _ in range(spectators):
        watchers.append(rig.join(spectate=True))
        rig.run(0.2)
    rig.run(60 - 0.2 * spectators)
    assert all(watcher.tick > players[0].tick - 30 for watcher in watchers)
    return rig.stall_percent(players)


def measure():
    playing_after, stall = map(max, zip(*map(late_join, range(10)), strict=True))
    yield Figure("A joiner with 1 MB of state plays after", playing_after, "s", at_most=5)
    yield Figure("Stall of the others meanwhile", stall, "%", at_most=1.5)
    for name, crash, target in [("the timeout of a crashed host", True, 2), ("the host's close()", False, 1)]:
        worst = max(seconds_without_a_host(seed, crash=crash) for seed in range(10))
        yield Figure(f"Four survivors run again after {name}", worst, "s", at_most=target)
    alone, watched = (fmean(stall_percent_with(count, seed) for seed in range(3)) for count in (0, 30))
    note = f"{alone:.3f}% without; the runs lose different packets, so 0.1 is allowed for chance"
    yield Figure("Stall that thirty spectators add", watched - alone, "%", at_most=0.1, note=note)
