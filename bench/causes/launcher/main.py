"""One machine of a live match. Each line of input is a frame's datagrams, and so is each line of output."""

import json
import random
import sys

import bots
import game
from player import Person

import tickwire as tw

FRAME_SECONDS = 1 / 30


def main(seat, players, sync, every, host_ip):
    network = tw.testing.Network(seed=seat)
    outbox, own_address = [], None

    def divert(data, source, destination):
        nonlocal own_address
        own_address = source
        outbox.append((destination[0], bytes(data).hex()))
        return False

    network.tap(divert)
    person, rng, answered_tick = Person(), random.Random(seat), None
    person.use_menu()
    if seat:
        session = tw.join(game.Game, (host_ip, 7777), network=network)
    else:
        mode, check = getattr(tw, sync)(), tw.SyncCheck(every=every)
        session = tw.host(game.Game, players=players, seed=11, sync=mode, check=check, network=network)
        own_address = session.address

    for line in sys.stdin:
        for ip, data in json.loads(line):
            network.inject(bytes.fromhex(data), (ip, 7777), own_address)
        network.advance(FRAME_SECONDS)
        events = session.update()
        if session.active and session.game is not None:
            person.look(session.game, session.player)
            if session.tick != answered_tick:
                answered_tick = session.tick
                for order in bots.think(session.game, session.player, rng):
                    (session.set_input if type(order).__name__ == "Controls" else session.send)(order)
        reports = [event.report for event in events if isinstance(event, tw.Desync)]
        answer = {
            "sent": outbox,
            "ticks": session.confirmed_tick,
            "reports": [(getattr(report, "cause_at", None), str(report)) for report in reports],
            "ended": [repr(event) for event in events if isinstance(event, tw.Ended)],
        }
        print(json.dumps(answer), flush=True)
        outbox.clear()


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
