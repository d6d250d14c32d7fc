"""The command line of a game that the kit runs: all that the menus do, with no clicks."""

import argparse
import logging
import os
import shlex
import sys
from collections.abc import Sequence

# More flags, from whatever starts the game, such as `tickwire dev`.
FLAGS_VARIABLE = "TICKWIRE_FLAGS"
# The flags that stand for the setting of the same name.
SETTING_FLAGS = (
    "name",
    "password",
    "players",
    "port",
    "bind",
    "relay",
    "punch",
    "listed",
    "advertise",
    "public",
    "spectate",
    "record",
    "identity",
)

_log = logging.getLogger("tickwire")


def parse_flags(argv: Sequence[str] | None, title: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=f"{title}. With no flags it opens its menu.", allow_abbrev=False
    )
    start = parser.add_argument_group("skip the menu").add_mutually_exclusive_group()
    start.add_argument("--solo", action="store_true", help="play alone")
    start.add_argument("--host", action="store_true", help="host a match")
    start.add_argument("--join", metavar="INVITE", help="join by invite, code or address")
    start.add_argument("--find", action="store_true", help="open the list of matches")
    start.add_argument("--rejoin", action="store_true", help="return to the last match")
    start.add_argument("--watch", metavar="FILE", help="watch a replay")
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("--resume", metavar="FILE", help="host this save, or with --solo play it alone")
    add("--name", help="what the others see you as")
    add("--password", help="what a joiner without an invite must know")
    add("--players", type=int, metavar="N", help="start once this many are in")
    add("--port", type=int, metavar="N", help="host on this UDP port")
    add("--bind", metavar="ADDRESS", help="host on this address alone")
    add("--relay", metavar="HOST:PORT", help="the relay for codes and for friends on the internet")
    add("--punch", action=switch, help="try a direct path, which shows friends each other's address")
    add("--listed", action=switch, help="list the match on the relay, for anyone to join")
    add("--advertise", action=switch, help="list the match on the local network")
    add("--public", action=switch, help="let anyone on the internet join by address")
    add("--spectate", action=switch, help="join to watch")
    add("--record", metavar="FILE", help="record a replay")
    add("--identity", metavar="FILE", help="this player's key file")
    given = sys.argv[1:] if argv is None else argv
    flags, others = parser.parse_known_args([*given, *shlex.split(os.environ.get(FLAGS_VARIABLE, ""))])
    if flags.resume and (flags.join is not None or flags.find or flags.rejoin or flags.watch):
        parser.error("--resume goes with --host or --solo")
    if unknown := [each.partition("=")[0] for each in others if each.startswith("--")]:
        # The game may have flags of its own.
        _log.warning("the kit has no flag %s. --help lists its flags.", ", ".join(unknown))
    return flags
