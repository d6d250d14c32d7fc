import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path


def wait_for(process, event):
    """A player gives up by itself after a while, so this cannot hang."""
    return next(line for line in map(json.loads, process.stdout) if line["event"] == event)


def test_the_host_is_killed_and_a_client_restarts_and_rejoins():
    with ExitStack() as stack:

        def launch(port=0, seat=""):
            command = [sys.executable, "-m", "tests.match.player_process", str(port), seat]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
            process = stack.enter_context(subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes))
            stack.callback(process.kill)
            return process

        host = launch()
        port = wait_for(host, "Ready")["port"]
        guests = [launch(port) for _ in range(3)]
        started = {guest: wait_for(guest, "Started") for guest in guests}
        host.kill()
        (new_port,) = {wait_for(guest, "HostChanged")["port"] for guest in guests}
        changed = {guest: wait_for(guest, "PlayerLeft") for guest in guests}
        assert {tuple(map(tuple, line["seats"])) for line in changed.values()} == {(("left", 0),)}

        victim = next(guest for guest in guests if changed[guest]["player"] != changed[guest]["host"])
        victim.kill()
        guests.remove(victim)
        guests.append(launch(new_port, started[victim]["seat"]))
        assert wait_for(guests[-1], "Started")["player"] == started[victim]["player"]
        guests[-1].stdin.write("end draw\n")
        ((_, result),) = {
            (line["checksum"], line["result"]) for line in (wait_for(g, "Ended") for g in guests)
        }
        assert result == "draw"
