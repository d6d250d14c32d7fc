"""Play on slow computers and poor links, and after a crash, on the rig of `bench.rig`.

All of it is on the virtual clock, the slow steps too. Unless a function says otherwise, a match has a host and two
guests, 30 ticks a second, and 25 ± 3 ms each way. Each figure is the worst of three matches. A gap is the time for
which a picture stands still: between two ticks, or on a client between two changes of what it draws. Delay runs from
a guest's `send()` to the update that shows the order on its screen. Under rollback that takes no packet, so there it
is the other guest's screen.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass

import tickwire as tw
from bench.figures import Figure
from bench.rig import FRAME_SECONDS, Army, Order, Rig

SYNC = {"lockstep": tw.Lockstep(), "rollback": tw.Rollback()}
MODES = [*SYNC, "snapshots"]
SEEDS = range(3)
MBIT_BYTES_PER_SECOND = 125_000
# Longer than any gap of ordinary play.
FREEZE_SECONDS = 0.25


@dataclass(frozen=True)
class Keys:
    left: bool = False
    right: bool = False


@dataclass(frozen=True)
class Board:
    ticks: float = 0.0  # A float, so that a client blends it.
    serial: int = 0
    is_going_right: bool = False


@dataclass(frozen=True)
class Tile:
    data: bytes = b""


@tw.game(commands=(Order,), input=Keys, options=Army, replicated=(Board, Tile))
class Course:
    def __init__(self, setup):
        chance = random.Random(0)
        self.tiles = {1 + n: Tile(chance.randbytes(1000)) for n in range(setup.options.ballast_bytes // 1000)}
        self.board = Board()

    def step(self, tick):
        serial = max([self.board.serial, *(order.serial for _, order in tick.commands)])
        self.board = Board(tick.number + 1.0, serial, Keys(right=True) in tick.inputs.values())

    def entities(self):
        return {0: self.board, **self.tiles}


@tw.game(commands=(Order,))
class Gong:
    """It is hit 100 times, every 20 ticks. Each order puts the next hit off by a tick."""

    def __init__(self, setup):
        self.due, self.hits = 20, 0

    def step(self, tick):
        self.due += len(tick.commands)
        if tick.number >= self.due and self.hits < 100:
            self.due, self.hits = self.due + 20, self.hits + 1
            tick.emit("hit")


class FrameCounter(tw.testing.Network):
    """Counts the updates that each computer had time for."""

    def __init__(self, **conditions):
        super().__init__(**conditions)
        self.frames = Counter()

    def run_update(self, owner, update):
        super().run_update(owner, lambda: (self.frames.update([owner]), update()))


def board(session):
    if isinstance(session, tw.Client):
        return session.entities.get(0, Board())
    return session.game.board if session.game else Board()


class Match(Rig):
    """A running `Course` in any mode."""

    def __init__(self, mode, seed, *, players=3, link=(0.025, 0.003), loss=0.0, **settings):
        super().__init__(Course, seed=seed, latency=link[0], jitter=link[1], loss=loss, network=FrameCounter)
        self.mode = mode
        self.advances = defaultdict(list)
        self.on_gap = lambda session, began_at: self.advances[session].append((began_at, self.net.now))
        self.start(players, warm_up_seconds=3, max_players=8, **settings)

    def host(self, players, **settings):
        if self.mode in SYNC:
            # Captures take no time on this clock, so the check would not find its interval by itself.
            return super().host(
                players=players, sync=SYNC[self.mode], check=tw.SyncCheck(every=30), **settings
            )
        return self.add(tw.serve(Course, seed=1, network=self.net, **settings))

    def join(self):
        if self.mode in SYNC:
            return super().join()
        return self.add(tw.connect(Course, self.sessions[0].address, network=self.net))

    def shown(self, session):
        return board(session).ticks

    def watch(self, sessions, seconds):
        """Plays on. Gives the fewest ticks a second that one of `sessions` showed, and all gaps as (start, end)."""
        before = [self.shown(session) for session in sessions]
        self.advances.clear()
        self.run(seconds)
        ticks = min(self.shown(session) - was for session, was in zip(sessions, before, strict=True))
        unfinished = [(self.advances[session][-1][1], self.net.now) for session in sessions]
        return ticks / seconds, [gap for session in sessions for gap in self.advances[session]] + unfinished

    def time_orders(self):
        """From now on the first guest sends 20 orders a second. The list fills with when each left, and its delay."""
        sender, watcher = self.sessions[1], self.sessions[2 if self.mode == "rollback" else 1]
        sent_at, delays = [], []

        def update(session):
            if session is sender and self.net.frames[sender] % 3 == 0:
                sent_at.append(self.net.now)
                sender.send(Order(len(sent_at)))
            events = session.update()
            if session is watcher:
                delays.extend((at, self.net.now - at) for at in sent_at[len(delays) : board(watcher).serial])
            return events

        self.update = update
        return delays


def longest_ms(gaps):
    return 1000 * max(end - start for start, end in gaps)


def percentile(delays, share, start, end):
    ordered = sorted(delay for at, delay in delays if start <= at < end)
    return ordered[round(share * (len(ordered) - 1))]


def heavy_step(mode, seed):
    """At 60 ticks a second, each step takes the host 17 ms. A plain loop would draw a frame for each."""
    match, step_seconds = Match(mode, seed, tick_rate=60), 0.017
    host = match.sessions[0]
    match.net.slow(host, step=step_seconds)
    match.run(5)
    before = match.net.frames[host]
    ticks, gaps = match.watch(match.sessions, 10)
    return (match.net.frames[host] - before) / 10 * step_seconds, ticks, longest_ms(gaps)


def slow_machine(mode, seed):
    """A guest, or the server, has time for 24 ticks a second."""
    match = Match(mode, seed)
    slow = match.sessions[mode in SYNC]
    match.net.slow(slow, step=1 / 24)
    match.run(10)
    ticks, gaps = match.watch([session for session in match.sessions if session is not slow], 60)
    return 100 * ticks / 30, longest_ms(gaps)


def speed_beside_slow_frames(mode, seed):
    """At 60 ticks a second and 50 ms each way, a guest draws 8 frames a second."""
    match = Match(mode, seed, link=(0.05, 0.003), tick_rate=60)
    host, slow, other = match.sessions
    match.net.slow(slow, frame=1 / 8)
    match.run(5)
    return 100 * match.watch([host, other], 20)[0] / 60


def seconds_raised_after_a_spike(mode, seed):
    """A guest's link is 200 ms slower each way for 1 s. Raised is over a tick above the longest delay before."""
    match = Match(mode, seed)
    delays = match.time_orders()
    match.run(10)
    normal = percentile(delays, 1, match.since, match.net.now)
    match.net.spike(match.sessions[1], 1, latency=0.2)
    over_at = match.net.now + 1
    match.run(21)
    return max([0, *(at - over_at for at, delay in delays if delay > normal + 1 / 30)])


def gap_frames_under_holds(seed):
    """A guest's packets are held for 150 ms every 3 s, both ways. Gaps are rounded to whole frames."""
    match = Match("rollback", seed)
    match.net.hold(match.sessions[1], 0.15, every=3.01)
    return round(longest_ms(match.watch(match.sessions, 45)[1]) / 1000 / FRAME_SECONDS)


def stale_input_ms(mode, seed):
    """Nothing gets out from a guest for 3 s. It taps left, then holds right. The host's game must show that."""
    match = Match(mode, seed)
    host, guest, _ = match.sessions
    match.net.hold(guest, 3, direction="up")
    back_at = match.net.now + 3
    for tap in range(28):
        guest.set_input(Keys(left=tap % 2 == 0))
        match.run(0.1)
    guest.set_input(Keys(right=True))
    match.until(lambda: board(host).is_going_right)
    return 1000 * (match.net.now - back_at)


def download(mode, seed, joiners):
    """Each joiner loads 400 kB through the host's 1 Mbit/s, which queues up to 3 s. Delay is the 90th percentile."""
    match = Match(mode, seed, options=Army(ballast_bytes=400_000))
    match.net.uplink(match.sessions[0], MBIT_BYTES_PER_SECOND, queue=3)
    delays = match.time_orders()
    match.run(5)
    began_at, late = match.net.now, [match.join() for _ in range(joiners)]
    match.until(lambda: all(map(match.shown, late)))
    loaded_at = match.net.now
    match.run(4)
    quiet, busy = percentile(delays, 0.9, match.since, began_at), percentile(delays, 0.9, began_at, loaded_at)
    return busy / quiet, 1000 * quiet, 1000 * busy, loaded_at - began_at


def sounds(seed):
    """Two players at 60 ticks a second and 80 ms each way, with a window of 12. Their counts, and the rollbacks."""
    rig = Rig(Gong, seed=seed, latency=0.08, jitter=0.003, network=tw.testing.Network)
    host, guest = rig.start(2, warm_up_seconds=0, tick_rate=60, sync=tw.Rollback(window=12))
    while host.game.hits < 100:
        guest.send(Order(0))
        rig.run(0.77)
    rig.run(1)
    heard = [sum(isinstance(event, tw.Effect) for _, event in rig.events[each]) for each in (host, guest)]
    return max(heard, key=lambda count: abs(count - 100)), host.stats.rollbacks


def seconds_lost_to_a_crash(mode, seed, victim):
    """Four players at 50 ± 10 ms and 5% loss, with `absent_after=3`. From the crash to the end of the last freeze."""
    match = Match(mode, seed, players=4, link=(0.05, 0.01), loss=0.05, absent_after=3)
    crashed, crashed_at = match.sessions[victim], match.net.now
    match.stopped.add(crashed)
    match.net.isolate(crashed)
    _, gaps = match.watch([session for session in match.sessions if session is not crashed], 12)
    return max([0, *(end - crashed_at for start, end in gaps if end - start > FREEZE_SECONDS)])


def computers():
    for mode in MODES:
        rates, ticks, gaps = zip(*(heavy_step(mode, seed) for seed in SEEDS), strict=True)
        name = f"Frame rate when a step outlasts its tick, {mode}"
        note = f"{min(ticks):.0f} ticks a second; longest gap {max(gaps):.0f} ms"
        yield Figure(name, min(rates), "x the plain loop", at_least=0.7, note=note)
    for mode in MODES:
        speeds, gaps = zip(*(slow_machine(mode, seed) for seed in SEEDS), strict=True)
        name = f"Longest gap beside a machine that manages 80%, {mode}"
        yield Figure(name, max(gaps), "ms", at_most=100, note=f"all play at {min(speeds):.0f}%")
    for mode in MODES:
        speed = min(speed_beside_slow_frames(mode, seed) for seed in SEEDS)
        yield Figure(f"Speed beside a player at 8 frames a second, {mode}", speed, "%", at_least=99)


def links():
    for mode in MODES:
        seconds = max(seconds_raised_after_a_spike(mode, seed) for seed in SEEDS)
        yield Figure(f"Delay stays raised after a spike of 1 s, {mode}", seconds, "s", at_most=3)
    gap_ms = max(map(gap_frames_under_holds, SEEDS)) * 1000 / 60
    yield Figure("Longest gap when Wi-Fi holds packets for 150 ms, rollback", gap_ms, "ms", at_most=50)
    for mode in MODES:
        stale_ms = max(stale_input_ms(mode, seed) for seed in SEEDS)
        yield Figure(f"Old input plays after an uplink stall, {mode}", stale_ms, "ms", at_most=250)


def downloads():
    for mode in MODES:
        for joiners, who in (1, "a joiner downloads"), (3, "three joiners download"):
            ratio, quiet_ms, busy_ms, seconds = max(download(mode, seed, joiners) for seed in SEEDS)
            note = f"from {quiet_ms:.0f} to {busy_ms:.0f} ms; in after {seconds:.1f} s"
            yield Figure(f"Delay while {who} at 1 Mbit/s, {mode}", ratio, "x", at_most=1.5, note=note)


def effects():
    count, rollbacks = max(map(sounds, SEEDS), key=lambda result: abs(result[0] - 100))
    name = "Sounds for 100 hits that rollbacks move by a tick"
    yield Figure(name, count, "", at_most=100, at_least=100, note=f"{rollbacks} rollbacks")


def crashes():
    for who, victim, modes, target in ("guest", 1, MODES, 3.5), ("host", 0, SYNC, 5):
        for mode in modes:
            seconds = max(seconds_lost_to_a_crash(mode, seed, victim) for seed in SEEDS)
            yield Figure(f"A crashed {who} costs the others, {mode}", seconds, "s", at_most=target)


def measure():
    for part in (computers, links, downloads, effects, crashes):
        yield from part()
