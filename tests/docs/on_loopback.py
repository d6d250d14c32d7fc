"""`python on_loopback.py SCRIPT` runs a script whose hosts listen on loopback, whatever it asks for."""

import runpy
import sys
from pathlib import Path

import tickwire as tw


def on_loopback(start):
    def start_on_loopback(game, **arguments):
        if arguments.get("network") is None:
            arguments["bind"] = "127.0.0.1"
        return start(game, **arguments)

    return start_on_loopback


if __name__ == "__main__":
    tw.host, tw.serve = on_loopback(tw.host), on_loopback(tw.serve)
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
