"""Colyseus's encoder in a Node process, on a trace of the pond."""

import json
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import tickwire as tw
from bench.io_world.world import CLASSES, Drifter, Pond

PACKAGE = "@colyseus/schema@5.0.34"


def row_of(key, thing):
    x, y, *others = vars(thing).values()
    if isinstance(thing, Drifter):
        others[0] = round(others[0] * 100)
    return [key, CLASSES.index(type(thing)), round(x * 10), round(y * 10), *others]


def trace(size, seed, frames, ticks_per_frame):
    """For each frame: what changed, what was removed, and what came into and went out of each view."""
    pond = Pond(tw.Setup(seed, 30, size, {}))
    rows, views = {}, [set()] * size.players
    for _ in range(frames):
        for _ in range(ticks_per_frame):
            pond.step(None)
        before, rows = rows, {key: row_of(key, thing) for key, thing in pond.things.items()}
        earlier, views = views, [set(pond.visible(player)) for player in range(size.players)]
        yield {
            "changed": [row for key, row in rows.items() if before.get(key) != row],
            "removed": [row[:2] for key, row in before.items() if key not in rows],
            "views": [
                [list(now - was), list((was - now) & rows.keys())]
                for was, now in zip(earlier, views, strict=True)
            ],
        }


@contextmanager
def peer(frames):
    """Yields a function that plays so many more frames, and returns their CPU seconds and bytes for each client.

    Yields None if Node or the package cannot be had.
    """
    with tempfile.TemporaryDirectory() as folder:
        npm = shutil.which("npm")
        install = [npm, "install", "--silent", "--prefix", folder, PACKAGE]
        if not npm or subprocess.run(install, check=False).returncode:
            yield None
            return
        shutil.copy(Path(__file__).with_suffix(".mjs"), folder)
        Path(folder, "trace.json").write_text(json.dumps(list(frames)))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["node", "peer.mjs", "trace.json"], cwd=folder, text=True, **pipes) as node:

            def play(count):
                print(count, file=node.stdin, flush=True)
                answer = json.loads(node.stdout.readline())
                return answer["seconds"], answer["bytes"]

            yield play
