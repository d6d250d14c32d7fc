"""What a seek costs once a replay has been played through, and what opening a forged file costs.

The match has 10,000 plain units and lasts 20 minutes at 30 ticks a second, with a checksum every 10,000 ticks,
which is the fewest there can be. Seeks go to 40 random ticks and to the last three. Memory is what `tracemalloc`
counts. The forged files are compressed as far as deflate goes. The peer for their time is `zlib` unpacking as
many bytes.
"""

import random
import tempfile
import tracemalloc
import zlib
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import tickwire as tw
from bench.figures import Figure, best_seconds
from bench.state import PlainUnit
from tickwire.replay import blocks, records
from tickwire.replay.records import Check, TickBatch
from tickwire.sim.checkpoint import TickInput

TICK_RATE = 30
TICKS = 20 * 60 * TICK_RATE


@tw.game(types=(PlainUnit,))
class Army:
    steps = 0

    def __init__(self, setup):
        rng = tw.Random(1)
        self.units = [PlainUnit(number, rng) for number in range(10_000)]

    def step(self, tick):
        Army.steps += 1
        self.units[tick.number % len(self.units)].x += 1


@tw.game()
class Empty:
    def __init__(self, setup):
        pass

    def step(self, tick):
        pass


def _record(game, path, ticks):
    network = tw.testing.Network()
    with tw.host(game, check=tw.SyncCheck(every=10_000), record=path, network=network) as session:
        while session.active and session.tick < ticks:
            network.advance(0.2)
            session.update()


def _peak_megabytes(work):
    tracemalloc.start()
    work()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes / 1e6


def _seeking(path):
    _record(Army, path, TICKS)
    replay, costs = tw.Replay(path, Army), []
    played = _peak_megabytes(lambda: replay.seek(replay.ticks))

    def seek_about():
        for tick in [*random.Random(1).sample(range(TICKS), 40), *range(replay.ticks - 2, replay.ticks + 1)]:
            Army.steps = 0
            replay.seek(tick)
            costs.append(Army.steps / TICK_RATE)

    sought = _peak_megabytes(seek_about)
    state = tw.capture(replay.game)
    game = _peak_megabytes(lambda: tw.restore(state, Army))
    yield Figure("Longest seek", max(costs), "s of ticks", at_most=10)
    for name, peak in (("playing through", played), ("seeking", sought)):
        yield Figure(
            f"Memory for {name}", peak / game, "x one restore", note=f"{peak:.1f} MB against {game:.1f} MB"
        )
    keyframe_bytes = len(zlib.compress(state, 1))
    yield Figure(
        "A keyframe on disk", keyframe_bytes / len(state), "x the capture", note=f"{keyframe_bytes:,} B"
    )


def _forged(path, name, batch, copies):
    _record(Empty, path, 1)
    with path.open("rb") as file:
        opening = list(blocks.read_records(file))[:2]
    record, writer = records.encode(batch), blocks.BlockWriter()
    with patch.object(blocks, "SMALL_RECORD_BYTES", blocks.MAX_RECORD_BYTES):
        path.write_bytes(blocks.HEADER + b"".join(map(writer.pack, opening + [record] * copies)))
    outcome = "refused"

    def open_it():
        nonlocal outcome
        with suppress(tw.FormatError):
            tw.Replay(path, Empty)
            outcome = "opened"

    peak, packed = _peak_megabytes(open_it), zlib.compress(record, 9)
    seconds, peer = best_seconds(
        open_it, lambda: sum(len(zlib.decompress(packed)) for _ in range(copies)), rounds=3
    )
    note = f"{path.stat().st_size / 1e3:.0f} kB, {outcome} in {seconds:.2f} s, {seconds / peer:.1f} x zlib"
    yield Figure(f"Memory for a forged file: {name}", peak, "MB", note=note)


def measure():
    def commands(count):
        return TickBatch(1, {0: TickInput(((0, b""),) * count)}, [])

    checks = TickBatch(1024, {}, [Check([1] * 1024, bytes(2048), 0, True)])
    with tempfile.TemporaryDirectory() as folder:
        yield from _seeking(Path(folder, "army"))
        yield from _forged(Path(folder, "crowded"), "8 million commands on one tick", commands(8_000_000), 1)
        yield from _forged(Path(folder, "busy"), "1,000 ticks of 32,768 commands", commands(32_768), 1000)
        yield from _forged(Path(folder, "checked"), "16 million checksums", checks, 16_000)
