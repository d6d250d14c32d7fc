"""Snapshot rooms in which little happens: an idle table, a turn-based one, and a large map.

The idle room runs on real sockets for 10 s, in a loop of `update()` and `wait()`, with four clients in another
process. Its time is the whole process's, beside a loop that only wakes as often as the room ticks. The rest runs on
the virtual network, with a round trip of 60 ms. A map's cost is the CPU time of `update()`, and on the client of
`entities` too, called 60 times a second.
"""

import multiprocessing
import random
import select
import socket
import time
from dataclasses import dataclass

import tickwire as tw
from bench.figures import Figure
from bench.snapshots import PICTURE_SECONDS, Match

SIDE = 512
IDLE_SECONDS, IDLE_CLIENTS = 10, 4
LATENCY_SECONDS = 0.03


@dataclass(frozen=True)
class Turn:
    place: int


@dataclass
class Card:
    is_face_up: bool = False


@tw.game(commands=(Turn,), replicated=(Card,))
class Table:
    def __init__(self, setup):
        self.cards = {place: Card() for place in range(52)}

    def step(self, tick):
        for _, turn in tick.commands:
            self.cards[turn.place].is_face_up = True

    def entities(self):
        return self.cards


@dataclass
class Map:
    packed: bytes = b""
    rows: tuple[tuple[int, ...], ...] = ()


@tw.game(commands=(Turn,), replicated=(Map,))
class PackedLand:
    def __init__(self, setup):
        self.tiles = bytearray(random.Random(1).choices(range(8), k=SIDE * SIDE))
        self.map = self.drawn()

    def drawn(self):
        return Map(packed=bytes(self.tiles))

    def step(self, tick):
        for _, turn in tick.commands:
            self.tiles[turn.place] += 1
            self.map = self.drawn()

    def entities(self):
        return {0: self.map}


class NestedLand(PackedLand):
    def drawn(self):
        return Map(rows=tuple(tuple(self.tiles[at : at + SIDE]) for at in range(0, SIDE * SIDE, SIDE)))


def settled(game, **settings):
    """A server and one client, after two seconds."""
    match = Match(game, [{"latency": LATENCY_SECONDS}], **settings)
    match.run(120)
    return match, match.clients[0]


def costs(match, client, seconds):
    """The server's share of a core, the client's, and the bytes that the client received."""
    match.server_seconds = match.client_seconds = 0.0
    received = client.stats.bytes_received
    for _ in range(round(seconds / PICTURE_SECONDS)):
        match.run(1)
        started = time.process_time()
        len(client.entities)
        match.client_seconds += time.process_time() - started
    return (
        match.server_seconds / seconds,
        match.client_seconds / seconds,
        client.stats.bytes_received - received,
    )


def sit(address):
    clients = [tw.connect(Table, address) for _ in range(IDLE_CLIENTS)]
    while any(client.active for client in clients):
        for client in clients:
            client.update()
        time.sleep(PICTURE_SECONDS)


def idle_share(**settings):
    with tw.serve(Table, bind="127.0.0.1", port=0, **settings) as server:

        def run(seconds):
            ends_at, started = time.monotonic() + seconds, time.process_time()
            while time.monotonic() < ends_at:
                server.update()
                server.wait(1.0)
            return (time.process_time() - started) / seconds

        guests = multiprocessing.get_context("spawn").Process(target=sit, args=(server.address,))
        guests.start()
        while len(server.roster) < IDLE_CLIENTS:
            run(0.5)
        run(2)
        share = run(IDLE_SECONDS)
    guests.join()
    return share


def waking_share(tick_rate):
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        started = time.process_time()
        for _ in range(IDLE_SECONDS * tick_rate):
            select.select([silent], [], [], 1 / tick_rate)
    return (time.process_time() - started) / IDLE_SECONDS


def turn_seconds():
    """From the tick that ran a move to the picture that shows it."""
    match, client = settled(Table, tick_rate=2, send_rate=2)
    client.send(Turn(7))
    while not match.server.game.cards[7].is_face_up:
        match.run(1)
    ran_at = match.network.now
    while not client.entities[7].is_face_up:
        match.run(1)
    return match.network.now - ran_at


def measure():
    for tick_rate, send_rate in (30, 15), (10, 10), (2, 2):
        title = f"An idle room of four, {tick_rate} ticks a second"
        share, note = (
            idle_share(tick_rate=tick_rate, send_rate=send_rate),
            f"waking alone takes {waking_share(tick_rate):.2%}",
        )
        yield Figure(title, 100 * share, "% of a core", at_most=0.5, note=note)
    note = f"{1000 * LATENCY_SECONDS:.0f} ms of it on the way"
    yield Figure("From a move to its picture, 2 ticks a second", 1000 * turn_seconds(), "ms", note=note)
    for name, game in ("bytes", PackedLand), ("tuples", NestedLand):
        (match, client), title = settled(game), f"A map of {SIDE} x {SIDE} as {name}"
        server_share, client_share, quiet_bytes = costs(match, client, 4)
        yield Figure(f"{title}, unchanged: the server", 100 * server_share, "% of a core")
        yield Figure(f"{title}, unchanged: a client", 100 * client_share, "% of a core")
        client.send(Turn(SIDE * SIDE // 3))
        yield Figure(
            f"{title}: one changed tile", costs(match, client, 4)[2] - quiet_bytes, "bytes", at_most=100
        )
