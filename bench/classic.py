"""How fast a Generals replay is read.

The reader turns the 1.3 MB replay, from memory, into a list of records with every argument decoded. The peer
is `json.loads` on the same records as nested arrays, with no keys and no spaces. Each takes its best of 15
alternating rounds. Collections of garbage take much of both times, so the ratio is also given without them.
Memory is the traced peak of a pass that keeps no record.
"""

import gc
import io
import json
import tracemalloc
from collections import deque

from bench.figures import SHARED_DATA, Figure, Skipped, best_seconds
from tickwire.classic.generals import ReplayReader

REPLAY = SHARED_DATA / "generals" / "replays" / "zh104_golden1.rep"
NAME = "Reading a 1.3 MB Generals replay"


def measure():
    if not REPLAY.is_file():
        yield Skipped(NAME, "the outside recordings in ../shared/data are absent")
        return
    data = REPLAY.read_bytes()

    def read():
        return list(ReplayReader(io.BytesIO(data)))

    count, as_json = len(read()), json.dumps(read(), separators=(",", ":"))
    contenders = read, lambda: json.loads(as_json)
    ours, theirs = best_seconds(*contenders)
    note = f"{count:,} records, {ours * 1000:.0f} ms against {theirs * 1000:.0f} ms"
    yield Figure(NAME, ours / theirs, "x json.loads", at_most=5, note=note)

    gc.disable()
    try:
        ours, theirs = best_seconds(*contenders)
    finally:
        gc.enable()
    yield Figure("The same, garbage collector off", ours / theirs, "x json.loads", at_most=5)

    tracemalloc.start()
    deque(ReplayReader(io.BytesIO(data)), maxlen=0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Figure("Memory while streaming it", peak_bytes / len(data), "x the file")
