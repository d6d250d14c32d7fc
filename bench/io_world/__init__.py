"""An .io game on a snapshot server, beside Colyseus's encoder on the same moves.

The pond has 5,000 entities in five classes, of which 600 move. Each of 50 players sees about 220. There are 30 ticks
and 15 frames a second, on a virtual network with a round trip of 60 ms. After 5 s to settle, the two take turns of a
second, 20 times, so that a busy spell on the machine hits both alike.

tickwire's time is that of `server.update()` less the game's `step` and `visible`. It includes finding what changed,
encryption, acknowledgements and the virtual network, and its bytes are whole datagrams. The peer is told what
changed and who sees it, and its time and bytes are the encoder's alone.
"""

import time
from collections import Counter

import tickwire as tw
from bench.figures import Figure, Skipped
from bench.io_world.peer import peer, trace
from bench.io_world.world import Pond, Size, game_seconds

TICK_RATE, SEND_RATE, SEED = 30, 15, 1
SETTLING_SECONDS, SECONDS = 5, 20


class Run:
    def __init__(self, size):
        self.network = tw.testing.Network(seed=SEED, latency=0.03)
        self.server = tw.serve(Pond, max_players=size.players, seed=SEED, options=size, network=self.network)
        self.clients = [
            tw.connect(Pond, self.server.address, network=self.network) for _ in range(size.players)
        ]
        self.spent = Counter()
        for _ in range(SETTLING_SECONDS):
            self.second()
        self.spent.clear()

    def second(self):
        received, clock = sum(client.stats.bytes_received for client in self.clients), time.process_time
        # The client that sees nearest to 260 entities is timed on its own.
        timed = min(
            self.clients, key=lambda each: abs(len(each.latest.entities) - 260) if each.latest else 260
        )
        game_seconds.clear()
        for _ in range(TICK_RATE):
            self.network.advance(1 / TICK_RATE)
            started = clock()
            self.server.update()
            self.spent["server"] += clock() - started
            for client in self.clients:
                if client is not timed:
                    client.update()
            started = clock()
            timed.update()
            updated = clock()
            seen = len(timed.entities)
            self.spent.update(drawing=clock() - updated, client=updated - started, seen=seen / TICK_RATE)
        self.spent["server"] -= game_seconds.total()
        self.spent["bytes"] += (sum(each.stats.bytes_received for each in self.clients) - received) / len(
            self.clients
        )
        self.spent["seconds"] += 1

    def each_second(self, name):
        return self.spent[name] / self.spent["seconds"]

    @property
    def share_of_core(self):
        return f"{self.each_second('server'):.1%} of a core"


def beside_the_peer(runs):
    frames = trace(Size(), SEED, (SETTLING_SECONDS + SECONDS) * SEND_RATE, TICK_RATE // SEND_RATE)
    with peer(frames) as play:
        if play:
            play(SETTLING_SECONDS * SEND_RATE)
        costs = []
        for _ in range(SECONDS):
            for run in runs.values():
                run.second()
            costs += [play(SEND_RATE)] if play else []
    if not costs:
        yield Skipped("Server CPU and bytes", "Node, npm or @colyseus/schema could not be had")
        return
    seconds, sent = (sum(each) / SECONDS for each in zip(*costs, strict=True))
    for name, run in runs.items():
        note = f"{run.share_of_core} against {seconds:.1%}"
        yield Figure(
            f"Server CPU, {name}", run.each_second("server") / seconds, "x Colyseus", at_most=2, note=note
        )
        note = f"{run.each_second('bytes'):,.0f} a second against {sent:,.0f}"
        yield Figure(
            f"Bytes to a client, {name}",
            run.each_second("bytes") / sent,
            "x Colyseus",
            at_most=0.5,
            note=note,
        )


def measure():
    sizes = {"views as ids": Size(), "views as Areas": Size(by_area=True)}
    runs = {name: Run(size) for name, size in sizes.items()}
    yield from beside_the_peer(runs)
    run = runs["views as ids"]
    note = f"{run.each_second('seen'):.0f} entities"
    yield Figure(
        "A client's updates, for each frame",
        1000 * run.each_second("client") / SEND_RATE,
        "ms",
        0.5,
        note=note,
    )
    yield Figure(
        "`client.entities`", 1000 * run.each_second("drawing") / TICK_RATE, "ms", at_most=0.5, note=note
    )
    for name, small in runs.items():
        large = Run(Size(scale=10, by_area=sizes[name].by_area))
        small.spent.clear()
        for _ in range(5):
            small.second()
            large.second()
        growth = large.each_second("server") / small.each_second("server")
        yield Figure(f"Ten times the world, {name}", growth, "x", at_most=4, note=large.share_of_core)
