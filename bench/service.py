"""A game as a service: real processes over loopback UDP, and the virtual network for what depends on delay.

Cost. A worker holds five rooms at 30 ticks and 15 frames a second, behind one relay. Each room has four players,
played by bots. One game is the Arena demo, a shooter with prediction and rewind. The other, Parlour, only counts its
players' ten commands a second, and so shows the least that a busy room costs. All share this process and talk over
loopback UDP, on a clock that moves 5 ms when all have had their turn, so that a busy machine changes nothing in the
work. The processor time of the worker's and of the relay's updates is summed over ten seconds of play. Waking from
sleep is left out.

Fleet. Two `tickwire relay` processes share a real Redis or Valkey, and each has one `tickwire serve` worker. 400 bots
in four processes ask the two relays in turn for rooms of four, and each sends a command a second. A bot is lost if it
is not in, or is dropped. A command is lost if the bot's entity does not count it in the end. All of it must fit on two
cores, so the game only counts, at 2 ticks a second, and bots update 4 times a second. This shows that the parts hold
together, and not what a room costs.

Rush. On that fleet, 200 clients are made before any is updated, and all ask for a room of four.

First frame. On the virtual network, with 60 updates a second, the players are 50 ms from the relay each way, and the
worker is 1 ms from it. Half of the players open a room, and the others join one.
"""

import multiprocessing
import shutil
import statistics
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager

import tickwire as tw
from bench.figures import Figure, Skipped
from tests.relay.rig import RelayProcess
from tests.relay.test_fleet import Redis, eventually
from tests.service.games import Do, Parlour
from tests.service.rig import Player, Service, WorkerProcess
from tickwire.cli.daemon import allow_many_sockets
from tickwire.demos.arena.bot import bot as arena_bot
from tickwire.demos.arena.rules import Arena
from tickwire.model.declaration import spec_of
from tickwire.net import RealMedium, format_address
from tickwire.relay.forwarder import Forwarder
from tickwire.relay.server import RelayServer
from tickwire.service.bots import Crowd
from tickwire.service.worker import Worker

SEATS = 4
SLOW_RATE, BOT_RATE, BOT_PROCESSES = 2, 4, 4
STEP_SECONDS = 0.005


def measure():
    allow_many_sockets()
    yield from first_frame()
    yield from cost(Arena, arena_bot)
    yield from cost(Parlour, lambda entities, player, rng: Do("wave"))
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


class Stepped(RealMedium):
    """Real sockets, on a clock that is moved by hand."""

    now = 0.0

    def wait(self, socket, seconds):
        self.now += seconds


def cost(game, bot, rooms=5, seconds=10):
    medium, spent = Stepped(), Counter()
    relay = RelayServer(medium, medium.open("127.0.0.1", 0), Forwarder(medium.entropy))
    name = format_address(relay.address)
    worker = Worker(game, name, bind="127.0.0.1", max_players=SEATS, network=medium)

    def connect(_):
        return tw.connect(game, tw.Room(), relay=name, network=medium)

    def turns(count):
        for _ in range(count):
            for party in (crowd, relay, worker, relay):
                began_at = time.process_time()
                party.update()
                spent[party] += time.process_time() - began_at
            medium.now += STEP_SECONDS

    crowd = Crowd(spec_of(game), connect, medium, count=SEATS * rooms, joins_per_second=50, bot=bot)
    # Past the demo's countdown.
    turns(round(5 / STEP_SECONDS))
    spent.clear()
    relay.forwarder.forwarded = relay.forwarder.forwarded_bytes = 0
    turns(round(seconds / STEP_SECONDS))
    felt, room_seconds = crowd.experience(), rooms * seconds
    assert (felt.joined, felt.rooms, felt.failures, felt.stalls) == (SEATS * rooms, rooms, [], 0)
    assert felt.ticks_per_second.worst > 29
    datagrams, size = relay.forwarder.forwarded / room_seconds, relay.forwarder.forwarded_bytes / room_seconds
    for party in (worker, crowd, relay):
        party.close()
    for name, party, note in (
        (f"A room of four in {game.__name__}, on its worker", worker, ""),
        ("The same on its relay", relay, f"; {datagrams:.0f} datagrams and {size:,.0f} bytes a second"),
        ("Its four bots", crowd, ""),
    ):
        share = spent[party] / room_seconds
        yield Figure(name, 100 * share, "% of a core", note=f"{1 / share:.0f} rooms to a core{note}")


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


def hundred_rooms(relays, rooms=100):
    count, processes = SEATS * rooms, multiprocessing.get_context("spawn")
    with processes.Manager() as manager, processes.Pool(BOT_PROCESSES) as pool:
        barriers = manager.Barrier(BOT_PROCESSES), manager.Barrier(BOT_PROCESSES)
        parts = pool.starmap(
            play_bots, [(relays, count // BOT_PROCESSES, barriers)] * BOT_PROCESSES, chunksize=1
        )
    sizes = Counter(code for _, codes, _ in parts for code in codes)
    sent, stalls = sum(felt.commands_sent for felt, *_ in parts), sum(felt.stalls for felt, *_ in parts)
    note = f"in {len(sizes)} rooms of at most {max(sizes.values())}; {stalls} stalls"
    yield Figure(
        f"Lost of {count} bots on two relays and two workers", count - sizes.total(), "", at_most=0, note=note
    )
    yield Figure(
        "Commands lost", sent - sum(heard for *_, heard in parts), "", at_most=0, note=f"of {sent:,}"
    )


def play_bots(relays, count, barriers, seconds=10):
    """Returns what they felt, the rooms of those that are still in, and the commands that the game has counted."""
    clients, is_talking = [], True

    def connect(number):
        clients.append(tw.connect(Parlour, tw.Room(), relay=relays[number % 2]))
        return clients[-1]

    def bot(entities, player, rng):
        return Do("wave") if is_talking and rng.random() < 1 / BOT_RATE else None

    def heard():
        return sum(each.latest.entities[each.player].commands for each in clients if each.latest)

    def play_until_all_are_at(barrier):
        waiting = threading.Thread(target=barrier.wait, daemon=True)
        waiting.start()
        play(crowd, 90, lambda: not waiting.is_alive())

    settings = {"count": count, "joins_per_second": 8, "bot": bot, "frames_per_second": BOT_RATE}
    with closing(Crowd(spec_of(Parlour), connect, RealMedium(), **settings)) as crowd:
        play(crowd, 60, lambda: crowd.has_arrived)
        play_until_all_are_at(barriers[0])
        play(crowd, seconds)
        is_talking = False
        play(crowd, 4)
        result = crowd.experience(), [each.code for each in clients if each.active and each.code], heard()
        play_until_all_are_at(barriers[1])
    return result
