"""What `tickwire check` costs on a 20 s replay of a pygame game with some hundreds of sprites.

Times are the CPU's, of the command and every process that it starts. With TICKWIRE_RELEASE set to the `src` folder
of release 0.1.0, that release checks the same match too. It records its own replay, in the format that it reads.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from bench.figures import Figure, Skipped

GAME = Path(__file__).with_name("shooter.py")


def cpu_seconds(source, *arguments):
    variables = {**os.environ, "SDL_VIDEODRIVER": "dummy"} | ({"PYTHONPATH": source} if source else {})
    before = psutil.Process().cpu_times()
    subprocess.run([sys.executable, *map(str, arguments)], env=variables, check=True, capture_output=True)
    after = psutil.Process().cpu_times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def check_seconds(source, *ways):
    with tempfile.TemporaryDirectory() as folder:
        # A copy, so that it is a loose script as a hobbyist's is.
        game, replay = Path(folder, GAME.name), Path(folder, "match.replay")
        game.write_bytes(GAME.read_bytes())
        cpu_seconds(source, game, replay)
        return [
            cpu_seconds(source, "-m", "tickwire", "check", game, "--replay", replay, *way) for way in ways
        ]


def measure():
    name, release = "Checking a 20 s replay", os.environ.get("TICKWIRE_RELEASE")
    if sys.platform != "linux":
        yield Skipped(name, "the CPU time of child processes is known only on Linux")
        return
    default, thorough = check_seconds(None, [], ["--thorough"])
    yield Figure(
        name, thorough / default, "x quicker than --thorough", note=f"{default:.1f} s, and {thorough:.1f} s"
    )
    if release:
        (old,) = check_seconds(release, [])
        yield Figure(name, old / default, "x quicker than 0.1.0", at_least=5, note=f"0.1.0 takes {old:.1f} s")
    else:
        yield Skipped(f"{name}, against 0.1.0", "set TICKWIRE_RELEASE to the src folder of that release")
