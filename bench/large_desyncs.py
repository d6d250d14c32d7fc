"""A desync in a large game: whether field and line are named, and the dearest `update()` on the way.

Three players run in one process, and every unit moves on every tick. One machine reads another setting in a helper,
once, for one unit. An update is timed in CPU time, from the fault until all have the report and the repair. It includes
the game's own steps. It leaves out the garbage collector, which here walks three machines' objects, and which the note
gives. The bound is three captures of the state, or 50 ms if that is more.
"""

import gc
import time
from dataclasses import dataclass

import tickwire as tw
from bench.figures import Figure

FAULT_TICK = 50


class Menu:
    detail = 4


@dataclass(frozen=True)
class Flock:
    size: int = 0


class Sheep:
    def __init__(self, number):
        self.number, self.x, self.y, self.wool = number, number * 0.5, 0.0, 100

    def graze(self):
        self.x += 0.25

    def shear(self, amount):
        self.wool -= amount


def clippings():
    return sum(range(Menu.detail))


@tw.game(options=Flock)
class Pasture:
    def __init__(self, setup):
        self.sheep = [Sheep(number) for number in range(setup.options.size)]

    def step(self, tick):
        for sheep in self.sheep:
            sheep.graze()
        if tick.number == FAULT_TICK:
            self.sheep[-7].shear(clippings())


class Stopwatch:
    """CPU time, less that of the garbage collector."""

    def __init__(self):
        self.collecting_seconds = self.longest_collection_seconds = self._began = 0.0

    def on_collection(self, phase, _):
        if phase == "start":
            self._began = time.process_time()
        else:
            seconds = time.process_time() - self._began
            self.collecting_seconds += seconds
            self.longest_collection_seconds = max(self.longest_collection_seconds, seconds)

    def read(self):
        return time.process_time() - self.collecting_seconds


def play(size):
    net, watch, told, dearest = tw.testing.Network(latency=0.05), Stopwatch(), {}, 0.0
    # About what the adaptive check picks. The virtual network has no stopwatch for it to go by.
    every = max(2, size // 2500)
    host = tw.host(Pasture, players=3, options=Flock(size), check=tw.SyncCheck(every=every), network=net)
    sessions = [host, *(tw.join(Pasture, host.address, network=net) for _ in range(2))]
    odd, fault_at, mended_at = sessions[2], None, None
    gc.callbacks.append(watch.on_collection)
    while sum(kind is tw.Repaired for _, kind in told) < len(sessions) and net.now < 90:
        net.advance(1 / 60)
        for session in sessions:
            Menu.detail, began = 6 if session is odd else 4, watch.read()
            for event in session.update():
                told.setdefault((session, type(event)), event)
            dearest = max(dearest, watch.read() - began) if fault_at else 0.0
        if odd.tick > FAULT_TICK < host.tick:
            fault_at = fault_at or net.now
            if odd.game.sheep[-7].wool == host.game.sheep[-7].wool:
                mended_at = mended_at or net.now
    gc.callbacks.remove(watch.on_collection)
    report, began = told[host, tw.Desync].report, watch.read()
    for _ in range(5):
        tw.capture(host.game)
    capture_seconds = (watch.read() - began) / 5
    line = f"large_desyncs.py:{clippings.__code__.co_firstlineno + 1}"
    is_named = (report.cause_at, report.differences[0].path) == (line, f"game.sheep[{size - 7}].wool")
    note = f"repaired after {mended_at - fault_at:.1f} s, reported after {net.now - fault_at:.1f} s"
    yield Figure(f"Field and line named, {size:,} units", float(is_named), "", at_least=1, note=note)
    note = (
        f"{1000 * dearest:.0f} ms, a capture {1000 * capture_seconds:.1f} ms, "
        f"the longest collection {1000 * watch.longest_collection_seconds:.0f} ms"
    )
    share = dearest / max(3 * capture_seconds, 0.05)
    yield Figure(f"Dearest update, {size:,} units", share, "x the bound", at_most=1, note=note)


def measure():
    for size in 1000, 10_000, 100_000:
        yield from play(size)
