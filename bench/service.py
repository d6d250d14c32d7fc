"""A game as a service.

But for the first frame, relays, workers and bots share this process and talk over loopback UDP. Their clock moves 5 ms
when all have had their turn. 400 clients need more than two cores in real time, and this way a busy machine changes
nothing in the work. So these figures show cost and correctness, and no delay.

First frame. On the virtual network, with 60 updates a second, the players are 50 ms from the relay each way, and the
worker is 1 ms from it. Half of the players open a room, and the others join one.

Cost. A worker holds five rooms of four bots, at 30 ticks and 15 frames a second, behind one relay. One game is the
Arena demo, a shooter with prediction and rewind. The other, Parlour, only counts its players' ten commands a second,
and so shows the least that a busy room costs. The processor time of each party's updates is summed over ten seconds
of play. Waking from sleep is left out.

Fleet. Two relays share a real Redis or Valkey, and each has one worker, which runs Parlour at 10 ticks a second. Bots
ask the two relays in turn for rooms of four, and each sends a command a second. 200 ask in the same instant. Then, on a
new fleet, 400 come within two seconds and play for five. A bot is lost if it is not in, or is dropped. A command is
lost if the game has not counted it in the end.
"""

import shutil
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing

import tickwire as tw
from bench.figures import Figure, Skipped
from tests.relay.test_fleet import Redis, eventually
from tests.service.games import Do, Parlour
from tests.service.rig import Service
from tickwire.cli.daemon import allow_many_sockets
from tickwire.demos.arena.bot import bot as arena_bot
from tickwire.demos.arena.rules import Arena
from tickwire.model.declaration import spec_of
from tickwire.net import RealMedium, format_address
from tickwire.relay.fleet import RedisDirectory
from tickwire.relay.forwarder import Forwarder
from tickwire.relay.server import RelayServer
from tickwire.service.bots import TURNS_PER_SECOND, Crowd
from tickwire.service.worker import State, Worker

SEATS = 4
STEP_SECONDS = 0.005


def measure():
    allow_many_sockets()
    yield from first_frame()
    yield from cost(Arena, arena_bot)
    yield from cost(Parlour, lambda *_: Do("wave"))
    if not (shutil.which("redis-server") or shutil.which("valkey-server")):
        yield Skipped("A fleet", "it needs redis-server or valkey-server")
        return
    yield from fleet("200 who ask at once", 200, joins_per_second=1e9, seconds=0)
    yield from fleet("400 who play", 400, joins_per_second=200, seconds=5)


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


class Stepped(RealMedium):
    """Real sockets, on a clock that `run` moves. `spent` has the processor time of each of the `parties`."""

    now = 0.0

    def __init__(self):
        self.parties, self.spent = [], Counter()

    def wait(self, socket, seconds):
        self.now += seconds

    def run(self, seconds, until=lambda: False):
        ends_at = self.now + seconds
        while self.now < ends_at and not until():
            for party in self.parties:
                began_at = time.thread_time()
                party.update()
                self.spent[party] += time.thread_time() - began_at
            self.now += STEP_SECONDS


def open_service(stack, game, relay_count=1, redis_url=None, **settings):
    """Returns the medium, the relays, and a worker for each."""
    medium, relays, workers = Stepped(), [], []
    for _ in range(relay_count):
        socket = medium.open("127.0.0.1", 0)
        directory = redis_url and stack.enter_context(closing(RedisDirectory(redis_url, socket.addresses[0])))
        relays.append(
            RelayServer(medium, socket, Forwarder(medium.entropy, token="key", directory=directory))
        )
        name = f"key@{format_address(socket.addresses[0])}"
        workers.append(Worker(game, name, bind="127.0.0.1", max_players=SEATS, network=medium, **settings))
        stack.callback(relays[-1].close)
        stack.callback(workers[-1].close)
    medium.parties = [*relays, *workers]
    medium.run(5, lambda: all(worker.state is State.SERVING for worker in workers))
    return medium, relays, workers


def add_bots(stack, medium, relays, game, **settings):
    def connect(number):
        return tw.connect(
            game, tw.Room(), relay=format_address(relays[number % len(relays)].address), network=medium
        )

    crowd = stack.enter_context(closing(Crowd(spec_of(game), connect, medium, **settings)))
    medium.parties.append(crowd)
    medium.run(30, lambda: crowd.has_arrived)
    return crowd


def cost(game, bot, rooms=5, seconds=10):
    with ExitStack() as stack:
        medium, [relay], [worker] = open_service(stack, game)
        crowd = add_bots(stack, medium, [relay], game, count=SEATS * rooms, joins_per_second=50, bot=bot)
        # Past the demo's countdown.
        medium.run(4)
        medium.spent.clear()
        forwarder = relay.forwarder
        forwarder.forwarded = forwarder.forwarded_bytes = 0
        medium.run(seconds)
        felt, room_seconds = crowd.experience(), rooms * seconds
        datagrams, size = forwarder.forwarded / room_seconds, forwarder.forwarded_bytes / room_seconds
    assert (felt.joined, felt.rooms, felt.failures, felt.stalls) == (SEATS * rooms, rooms, [], 0)
    assert felt.ticks_per_second.worst > 29
    for name, party, note in (
        (f"A room of four in {game.__name__}, on its worker", worker, ""),
        ("The same on its relay", relay, f"; {datagrams:.0f} datagrams and {size:,.0f} bytes a second"),
        ("Its four bots", crowd, ""),
    ):
        share = medium.spent[party] / room_seconds
        yield Figure(name, 100 * share, "% of a core", note=f"{1 / share:.0f} rooms to a core{note}")


def fleet(name, count, joins_per_second, seconds):
    is_talking = True

    def bot(entities, player, rng):
        return Do("wave") if is_talking and rng.random() < 1 / TURNS_PER_SECOND else None

    with ExitStack() as stack:
        redis = Redis(stack.enter_context(tempfile.TemporaryDirectory()))
        redis.start()
        stack.callback(redis.kill)
        eventually(redis.is_listening)
        medium, relays, workers = open_service(stack, Parlour, 2, redis.url, tick_rate=10)
        eventually(lambda: sum(map(redis.client.hlen, redis.client.keys("tickwire:table:workers:*"))) == 2)
        settings = {"count": count, "joins_per_second": joins_per_second, "frames_per_second": 10}
        crowd = add_bots(stack, medium, relays, Parlour, bot=bot, **settings)
        medium.run(seconds)
        is_talking = False
        medium.run(1)
        felt, servers = crowd.experience(), [room.server for worker in workers for room in worker.rooms]
        sizes = [len(server.roster) for server in servers]
        heard = sum(sum(server.game.commands.values()) for server in servers)
        shares = " and ".join(str(len(worker.rooms)) for worker in workers)
    lost = max(count - sum(sizes), count - felt.joined, sum(each.bots for each in felt.failures))
    yield Figure(f"Lost of {name}", lost, "", at_most=0)
    yield Figure(
        "Players in their fullest room",
        max(sizes),
        "",
        at_most=SEATS,
        note=f"the workers have {shares} rooms",
    )
    yield Figure(
        "Their commands lost", felt.commands_sent - heard, "", at_most=0, note=f"of {felt.commands_sent:,}"
    )
