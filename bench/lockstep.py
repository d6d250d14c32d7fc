"""Lockstep's delay, stall and bytes at 30 ticks a second, on the rig of `bench.rig`.

The players send 13 commands of 25 bytes a second in all, at random moments. After 10 s, 120 s are measured.
Delay runs from `send()` to the update that executes the command on its sender, over the clients. Bytes are UDP
payload. Each delay, stall and tick figure is the worst of matches with 2, 4 and 8 players.
"""

import time
from dataclasses import dataclass
from statistics import fmean

from bench.figures import Figure
from bench.rig import FRAME_SECONDS, Order, Rig

COMMANDS_PER_SECOND = 13
# Loss: (delay in ms, stall in %, bytes up, bytes down).
TARGETS = {0: (160, 0.25, 1000, 2300), 0.05: (165, 0.75, 1200, 4000), 0.2: (185, 1.5, 1400, 4500)}


@dataclass
class Result:
    delays_ms: dict
    stall_percent: float
    ticks_percent: float
    up: float
    down: float
    host_cpu_seconds: float
    host_bytes: int

    @property
    def delay_ms(self):
        return fmean(delay for delays in self.delays_ms.values() for delay in delays)


def play(players, *, seconds=120, prepare=lambda rig: None, **conditions):
    rig = Rig(**conditions)
    host, *clients = rig.start(players, warm_up_seconds=0)
    prepare(rig)
    pending = {session: [] for session in rig.sessions}
    delays_ms = {session: [] for session in rig.sessions}
    serials, host_cpu_seconds = iter(range(256, 10**9)), [0.0]

    def update(session):
        if rig.rng.random() < COMMANDS_PER_SECOND * FRAME_SECONDS / players:
            pending[session].append((serial := next(serials), rig.net.now))
            session.send(Order(serial))
        started = time.process_time()
        events = session.update()
        host_cpu_seconds[0] += (time.process_time() - started) * (session is host)
        while pending[session] and pending[session][0][0] <= session.game.serials.get(session.player, 0):
            delays_ms[session].append(1000 * (rig.net.now - pending[session].pop(0)[1]))
        return events

    rig.update = update
    rig.run(10)
    rig.start_measuring()
    host_cpu_seconds[0] = 0.0
    before = {session: (session.tick, session.stats) for session in rig.sessions}
    for delays in delays_ms.values():
        delays.clear()
    rig.run(seconds)
    return Result(
        {index: delays_ms[client] for index, client in enumerate(clients)},
        rig.stall_percent(clients),
        min(100 * (client.tick - before[client][0]) / (30 * seconds) for client in clients),
        fmean(client.stats.bytes_sent - before[client][1].bytes_sent for client in clients) / seconds,
        fmean(client.stats.bytes_received - before[client][1].bytes_received for client in clients) / seconds,
        host_cpu_seconds[0],
        host.stats.bytes_sent - before[host][1].bytes_sent,
    )


def by_loss():
    for loss, (delay_ms, stall_percent, up, down) in TARGETS.items():
        results = [play(players, loss=loss) for players in (2, 4, 8)]
        label = f"{loss:.0%} loss"
        yield Figure(f"Mean delay, {label}", max(r.delay_ms for r in results), "ms", at_most=delay_ms)
        yield Figure(f"Stall, {label}", max(r.stall_percent for r in results), "%", at_most=stall_percent)
        yield Figure(f"Ticks run, {label}", min(r.ticks_percent for r in results), "%", at_least=99.5)
        yield Figure(f"Up per client, 8 players, {label}", results[-1].up, "B/s", at_most=up)
        yield Figure(f"Down per client, 8 players, {label}", results[-1].down, "B/s", at_most=down)


def one_bad_link():
    def near_delay_ms(prepare):
        delays_ms = play(5, latency=0.02, jitter=0.004, prepare=prepare).delays_ms
        return fmean(delay for index in range(3) for delay in delays_ms[index])

    alone = near_delay_ms(lambda rig: None)
    beside = near_delay_ms(lambda rig: rig.net.link(rig.sessions[4], latency=0.15, loss=0.2))
    name = "Delay that a player at 300 ms and 20% loss adds to three at 40 ms"
    yield Figure(name, beside - alone, "ms", at_most=10, note=f"from {alone:.0f} ms")


def bursts():
    results = [play(players, loss=0.05, burst=0.1) for players in (2, 4, 8)]
    stalls = [result.stall_percent for result in results]
    note = "2, 4 and 8 players: " + ", ".join(f"{stall:.2f}" for stall in stalls)
    yield Figure("Mean delay, 5% loss in 100 ms bursts", max(r.delay_ms for r in results), "ms", at_most=260)
    yield Figure("Stall, 5% loss in 100 ms bursts", max(stalls), "%", at_most=2, note=note)


def host_scaling():
    few, many = (play(players, seconds=20) for players in (8, 32))
    cpu, sent = many.host_cpu_seconds / few.host_cpu_seconds, many.host_bytes / few.host_bytes
    note = f"CPU {cpu:.2f}x, bytes {sent:.2f}x; {many.host_cpu_seconds / 20:.1%} of a core at 32"
    yield Figure(
        "Growth of host CPU over that of its bytes, 8 to 32 players", cpu / sent, "x", at_most=1, note=note
    )


def measure():
    for part in (by_loss, one_bad_link, bursts, host_scaling):
        yield from part()
