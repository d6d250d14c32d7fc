"""A game as a service: real processes over loopback UDP, and the virtual network for what depends on delay.

Cost. One `tickwire serve` worker holds rooms of the Arena demo, at 30 ticks and 15 frames a second, behind one relay.
Each room has four players, played from this process by the demo's own bot. The processor time of the worker and of
the relay is read from the system over ten seconds, and divided by the rooms.

Fleet. Two relays share a real Redis or Valkey, and each has one worker. 400 bots ask the two relays in turn for rooms
of four, and each sends a command a second. A bot is lost if it is not in, or is dropped. A command is lost if the
bot's entity does not count it in the end. All of it must fit on two cores, so the game only counts, at 5 ticks a
second, and bots update 5 times a second. This shows that the parts hold together, and not what a room costs.

Rush. On that fleet, 200 clients are made before any is updated, and all ask for a room of four.

First frame. On the virtual network, with 60 updates a second, the players are 50 ms from the relay each way, and the
worker is 1 ms from it. Half of the players open a room, and the others join one.
"""

import shutil
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager

import psutil

import tickwire as tw
from bench.figures import Figure, Skipped
from tests.relay.rig import RelayProcess, free_tcp_port, scrape
from tests.relay.test_fleet import Redis, eventually
from tests.service.games import Do, Parlour
from tests.service.rig import Player, Service, WorkerProcess
from tickwire.cli.daemon import allow_many_sockets
from tickwire.demos.arena.bot import bot as arena_bot
from tickwire.demos.arena.rules import Arena
from tickwire.model.declaration import spec_of
from tickwire.net import RealMedium
from tickwire.service.bots import Crowd

SEATS = 4
SLOW_RATE = 5


def measure():
    allow_many_sockets()
    yield from first_frame()
    yield from cost()
    if not (shutil.which("redis-server") or shutil.which("valkey-server")):
        yield Skipped("A fleet", "it needs redis-server or valkey-server")
        return
    with fleet() as relays:
        yield from rush(relays)
        yield from hundred_rooms(relays)


def first_frame(players=20):
    for loss in (0, 0.05):
        service, waits = Service(tw.testing.Network(latency=0.001)), []
        service.worker()
        for number in range(players):
            player = service.connect()
            service.net.link(player.client, latency=0.05, loss=loss)
            waits.append(service.run(15, lambda player=player: player.client.latest))
            if number % 2:
                for each in service.parties[2:]:
                    each.client.close()
        name = f"From connect to the first frame, 100 ms round trip, {loss:.0%} loss"
        note = f"the median of {players}; the longest is {max(waits):.2f} s"
        yield Figure(name, statistics.median(waits), "s", at_most=None if loss else 1, note=note)


def play(crowd, seconds, until=lambda: False):
    ends_at = time.monotonic() + seconds
    while time.monotonic() < ends_at and not until():
        crowd.update()
        crowd.wait()


def cpu_seconds(command):
    return sum(psutil.Process(command.process.pid).cpu_times()[:2])


def cost(rooms=10, seconds=10):
    relay_port, worker_port = free_tcp_port(), free_tcp_port()
    flags = "--max-players", str(SEATS), "--metrics-port", str(worker_port)
    with (
        RelayProcess("--metrics-port", str(relay_port)) as relay,
        WorkerProcess(relay.name, *flags, game="tickwire.demos.arena.rules:Arena") as worker,
    ):

        def read():
            forwarded = scrape(relay_port)
            return [
                time.monotonic(),
                cpu_seconds(worker),
                cpu_seconds(relay),
                forwarded["tickwire_relay_forwarded_datagrams_total"],
                forwarded["tickwire_relay_forwarded_bytes_total"],
            ]

        def connect(_):
            return tw.connect(Arena, tw.Room(), relay=relay.name)

        crowd = Crowd(
            spec_of(Arena), connect, RealMedium(), count=SEATS * rooms, joins_per_second=20, bot=arena_bot
        )
        with closing(crowd):
            play(crowd, 30, lambda: crowd.has_arrived)
            # Past the demo's countdown.
            play(crowd, 5)
            before = read()
            play(crowd, seconds)
            elapsed, *used = (new - old for new, old in zip(read(), before, strict=True))
            felt, memory = crowd.experience(), psutil.Process(worker.process.pid).memory_info().rss
    assert (felt.joined, felt.rooms, felt.failures) == (SEATS * rooms, rooms, [])
    on_worker, on_relay, datagrams, size = (each / elapsed / rooms for each in used)
    note = f"{1 / on_worker:.0f} rooms to a core; {memory / 1e6:.0f} MB with {rooms} rooms"
    yield Figure("A room of four on its worker", 100 * on_worker, "% of a core", note=note)
    note = f"{datagrams:.0f} datagrams and {size:,.0f} bytes a second"
    yield Figure("The same on its relay", 100 * on_relay, "% of a core", note=note)
    yield Figure("Ticks that those rooms ran", felt.ticks_per_second.median, "a second", at_least=29)


@contextmanager
def fleet():
    with ExitStack() as stack:
        redis = Redis(stack.enter_context(tempfile.TemporaryDirectory()))
        redis.start()
        stack.callback(redis.kill)
        eventually(redis.is_listening)
        relays = [stack.enter_context(RelayProcess("--token", "key", "--redis", redis.url)) for _ in "12"]
        flags = "--max-players", str(SEATS), "--tick-rate", str(SLOW_RATE), "--empty-seconds", "0"
        for relay in relays:
            stack.enter_context(WorkerProcess(f"key@{relay.name}", *flags))
        yield [relay.name for relay in relays]


def rush(relays, count=200):
    began_at = time.monotonic()
    players = [Player(tw.connect(Parlour, tw.Room(), relay=relays[number % 2])) for number in range(count)]
    while not all(player.is_settled for player in players) and time.monotonic() < began_at + 60:
        for player in players:
            player.update()
        time.sleep(0.05)
    elapsed = time.monotonic() - began_at
    rooms = Counter(player.client.code for player in players if player.is_settled and not player.ended)
    for player in players:
        player.client.close()
    note = f"all had an answer after {elapsed:.1f} s"
    yield Figure(f"Lost of {count} who ask at once", count - rooms.total(), "", at_most=0, note=note)
    yield Figure(
        "Players in the fullest room", max(rooms.values()), "", at_most=SEATS, note=f"of {len(rooms)} rooms"
    )


def hundred_rooms(relays, rooms=100, seconds=10):
    clients, is_talking = [], True

    def connect(number):
        clients.append(tw.connect(Parlour, tw.Room(), relay=relays[number % 2]))
        return clients[-1]

    def bot(entities, player, rng):
        return Do("wave") if is_talking and rng.random() < 1 / SLOW_RATE else None

    def counted():
        return sum(each.latest.entities[each.player].commands for each in clients if each.latest)

    count = SEATS * rooms
    settings = {"count": count, "joins_per_second": 40, "bot": bot, "frames_per_second": SLOW_RATE}
    with closing(Crowd(spec_of(Parlour), connect, RealMedium(), **settings)) as crowd:
        play(crowd, 60, lambda: crowd.has_arrived)
        play(crowd, seconds)
        is_talking = False
        play(crowd, 3)
        felt, heard = crowd.experience(), counted()
    lost = count - sum(bool(each.latest) for each in clients) or sum(each.bots for each in felt.failures)
    note = f"in {felt.rooms} rooms of at most {felt.fullest_room}; {felt.stalls} stalls"
    yield Figure(f"Lost of {count} bots on two relays and two workers", lost, "", at_most=0, note=note)
    yield Figure(
        "Commands lost", felt.commands_sent - heard, "", at_most=0, note=f"of {felt.commands_sent:,}"
    )
