"""One player of the real match, on a real socket. It prints a line of JSON for each event and each checked tick.

After a line on its input it sends no more commands, and the line "end" ends the match.
"""

import json
import random
import select
import sys
import time
from dataclasses import dataclass

import tickwire as tw

TICK_RATE = 20
TIMEOUT_SECONDS = 30.0
ORDERS_PER_SECOND = 2
_FRAME_SECONDS = 0.05
_UNITS = 50


@dataclass(frozen=True)
class Push:
    """The `number`th command of the process that is named `sender`."""

    sender: str
    number: int
    unit: int
    ends: bool = False


@tw.game(commands=(Push,))
class Drift:
    """Its state does not grow, so any growth in memory is tickwire's."""

    def __init__(self, setup):
        self.random = tw.Random(setup.seed)
        self.units = [0] * _UNITS
        self.orders_run = {}
        self.is_in_order = True

    def step(self, tick):
        self.units[tick.number % _UNITS] += self.random.randint(-3, 3)
        for _, push in tick.commands:
            self.is_in_order &= push.number == self.orders_run.get(push.sender, 0)
            self.orders_run[push.sender] = push.number + 1
            self.units[push.unit] += tick.number
            if push.ends:
                tick.end(tick.number)
        if tick.number % TICK_RATE == 0:
            tick.emit(tw.checksum(self), confirmed=True)


def say(what, **details):
    print(json.dumps({"what": what, **details}, default=str), flush=True)


def play(session, name):
    sent, send_at, is_sending, has_code = 0, 0.0, True, False
    while session.active:
        if select.select([sys.stdin], [], [], 0)[0]:
            is_sending = False
            if input() == "end":
                sent += session.send(Push(name, sent, 0, ends=True))
        if is_sending and time.monotonic() >= send_at:
            send_at = time.monotonic() + random.expovariate(ORDERS_PER_SECOND)
            sent += session.send(Push(name, sent, random.randrange(_UNITS)))
        for event in session.update():
            if isinstance(event, tw.Effect):
                say("tick", tick=event.tick, checksum=event.value, route=session.stats.route)
            else:
                say(type(event).__name__, **vars(event), own_id=session.player)
        if session.code and not has_code:
            has_code = True
            say("code", code=session.code)
        time.sleep(_FRAME_SECONDS)
    game = session.game
    lost = sent - game.orders_run.get(name, 0)
    say("result", checksum=tw.checksum(game), sent=sent, lost=lost, is_in_order=game.is_in_order)


def main(name, identity, relay, players, code=None):
    shared = {"identity": identity, "relay": relay, "punch": True}
    if code:
        play(tw.join(Drift, code, **shared), name)
    else:
        play(
            tw.host(Drift, players=int(players), tick_rate=TICK_RATE, timeout=TIMEOUT_SECONDS, **shared), name
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
