"""One lockstep match over loopback UDP between an x86, a Windows and an Arm player, each with another Python."""

import json
import subprocess
from contextlib import ExitStack

from platforms.pythons import PYTHONS

TIMEOUT_SECONDS = 900


def play():
    """Prints what each player saw, and returns whether all played to the same end with no desync."""
    host, *guests = pythons = [PYTHONS[name] for name in ("newest", "windows", "arm")]
    for python in pythons:
        python.install()
    with ExitStack() as stack:

        def start(python, *arguments):
            process = stack.enter_context(python.start("-m", "platforms.player", *arguments))
            stack.callback(process.kill)
            return process

        players = [start(host)]
        port = players[0].stdout.readline().decode().strip()
        if not port.isdigit():
            print(port, players[0].stdout.read().decode(errors="replace"))
            return False
        players += [start(guest, port) for guest in guests]
        # The host comes last, since it would wait for ever for a guest that has crashed.
        outcomes = []
        for player in reversed(players):
            try:
                output = player.communicate(timeout=TIMEOUT_SECONDS)[0].decode(errors="replace").strip()
            except subprocess.TimeoutExpired:
                print(f"{player.args} did not finish in {TIMEOUT_SECONDS} s")
                return False
            print(output, flush=True)
            if player.returncode:
                return False
            outcomes.append(json.loads(output.splitlines()[-1]))
    all_played = all(each["kickers"] == [0, 1, 2] and not each["desyncs"] for each in outcomes)
    return all_played and len({each["checksum"] for each in outcomes}) == 1
