"""A player in a namespace, on real sockets. It prints what happened, a line at a time."""

import select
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


def punch(relay, code=None):
    """Each line of input is a route and seconds. It plays until it is on that route or they are over, and reports."""
    if code:
        session = tw.join(Tally, code, relay=relay, punch=True)
    else:
        session = tw.host(Tally, players=2, relay=relay, punch=True)
    talker = Talker(session)

    def play_until(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while session.active and not condition() and time.monotonic() < deadline:
            talker.update()
            session.wait(0.01)

    def heard(player):
        return session.game.said.get(player, []) if session.game else []

    play_until(lambda: session.code)
    print(session.code, flush=True)
    while session.active:
        play_until(lambda: session.game and select.select([sys.stdin], [], [], 0)[0])
        route, seconds = input().split()
        play_until(lambda route=route: session.stats.route == route, float(seconds))
        wanted = len(heard(1 - session.player)) + 10
        play_until(lambda wanted=wanted: len(heard(1 - session.player)) > wanted)
        is_whole = len(heard(1 - session.player)) > wanted and all(
            heard(p) == list(range(len(heard(p)))) for p in (0, 1)
        )
        print(session.stats.route, "in order" if is_whole else "with commands lost", flush=True)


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
    {"host": host, "join": join, "discover": discover, "punch": punch}[sys.argv[1]](*sys.argv[2:])
