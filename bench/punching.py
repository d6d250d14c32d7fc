"""The move to a direct path and back, on the rig of `bench.rig`, behind the simulated routers of the tests.

Every leg takes 50 ms, so the round trip is 200 ms through the relay and 100 ms past it. Each figure is the worst of
24 lockstep matches of two: three for each of four pairs of routers, at 0% and at 5% loss. The move counts from the
guest's being let in, and the fall-back from the moment at which the path starts to lose everything. Both last until
`stats.route` has changed at both ends. The guest sends a command in every update.
"""

from itertools import count, product

import tickwire as tw
from bench.figures import Figure
from bench.rig import Rig
from tests.relay.nats import Router
from tests.relay.rig import Say, Tally, virtual_relay

PAIRS = [("firewalled", "firewalled"), ("bare", "bare"), ("firewalled", "bare"), ("random", "open")]


def match(kinds, loss, seed):
    rig = Rig(Tally, seed=seed, loss=loss)
    relay, sent = virtual_relay(rig.net, "192.0.2.1"), count()
    homes = [Router(rig.net, 1 + number, kind).machine() for number, kind in enumerate(kinds)]
    host = rig.add(tw.host(Tally, players=2, relay=relay.name, punch=True, network=homes[0]))
    guest = rig.add(tw.join(Tally, host.invite, punch=True, network=homes[1]))

    def update(session, is_talking=True):
        relay.update()
        if is_talking and session is guest and guest.tick:
            guest.send(Say(next(sent)))
        return session.update()

    def change_to(route):
        """The seconds that it takes, and the longest gap between two ticks then and in the second after."""
        began_at, gaps = rig.net.now, [0.0]
        rig.on_gap = lambda _, gap_began_at: gaps.append(rig.net.now - gap_began_at)
        rig.until(lambda: host.stats.route == guest.stats.route == route)
        seconds = rig.net.now - began_at
        rig.run(1)
        return seconds, max(gaps)

    rig.update = update
    rig.until(lambda: guest.player is not None)
    moved = change_to("direct")
    rig.run(2 + rig.rng.random())
    rig.net.tap(lambda _, source, to: relay.address in (source, to))
    fell_back = change_to("relay")
    rig.update = lambda session: update(session, is_talking=False)
    rig.run(2)
    commands = next(sent)
    return *moved, *fell_back, commands - len(host.game.said[guest.player]), commands


def measure():
    results = list(
        zip(
            *(
                match(kinds, loss, seed)
                for seed, (kinds, loss, _) in enumerate(product(PAIRS, (0.0, 0.05), range(3)))
            ),
            strict=True,
        )
    )
    moved, gap_moving, fell_back, gap_falling = map(max, results[:4])
    yield Figure("A match is on the direct path after", moved, "s", at_most=2)
    yield Figure("Longest gap between ticks meanwhile", gap_moving, "s")
    yield Figure("It is back on the relay after", fell_back, "s", at_most=2)
    yield Figure("Longest gap between ticks when the path dies", gap_falling, "s", at_most=2)
    yield Figure(
        "Commands lost by both moves", sum(results[4]), "", at_most=0, note=f"of {sum(results[5]):,}"
    )
