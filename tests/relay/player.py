"""A player in a namespace, on real sockets. It prints what happened, a line at a time."""

import sys
import time

import tickwire as tw
from tests.relay.rig import Talker, Tally


def play(session):
    talker = Talker(session)
    while session.active and not (session.game and len(session.game.said.get(0, [])) > 20 < talker.sent):
        talker.update()
        time.sleep(0.005)
    print(f"heard {sorted(session.game.said)}" if session.active else talker.events[-1].reason, flush=True)
    while session.active:
        session.update()
        time.sleep(0.005)


def host(*relays):
    session = tw.host(Tally, players=2, name="Attic", relay=list(relays) or None, advertise=not relays)
    print(session.invite, flush=True)
    play(session)


def join(address):
    play(tw.join(Tally, address))


def discover():
    with tw.discover(Tally) as one, tw.discover(Tally) as another:
        deadline = time.monotonic() + 30
        while not (one.matches and another.matches) and time.monotonic() < deadline:
            one.update()
            another.update()
            time.sleep(0.005)
        [match] = one.matches
    print(match.name, *match.address, flush=True)
    join(match.address)


if __name__ == "__main__":
    {"host": host, "join": join, "discover": discover}[sys.argv[1]](*sys.argv[2:])
