"""The relay, over loopback UDP.

Cost. A sender fills a socket's buffer with 100 datagrams of 64 bytes, and the time to forward them is taken
for the relay's loop and for a bare `recvfrom`/`sendto` loop in turn. The best of 300 rounds counts. The same
is done with one datagram at a time, where the relay's wait and its bookkeeping are not shared.

Load. A four-player lockstep match is played through a relay on the virtual network, to count its datagrams
and their mean size. Then this process plays that traffic for 200 rooms, from 800 sockets, through one
`tickwire relay` process for a minute. Memory and CPU time come from that process's own metrics.

Failover. Four sessions send a command every frame through one of two relay processes, which is then killed.
The pause is the longest gap between ticks on any of them.

Disturbance. 20 rooms play as above, while another process sends one kind of nuisance for five seconds. It
sends from ::1 and the rooms from 127.0.0.1, since the relay's limits go by address.
"""

import multiprocessing
import os
import selectors
import socket
import statistics
import struct
import time

import tickwire as tw
from bench.figures import Figure, Skipped
from tests.lobby.parties import run
from tests.relay.rig import (
    Occupant,
    RelayProcess,
    Talker,
    Tally,
    all_heard,
    free_tcp_port,
    scrape,
    virtual_relay,
)
from tickwire.net import RealMedium
from tickwire.relay import packets
from tickwire.relay.forwarder import Forwarder
from tickwire.relay.server import RelayServer
from tickwire.relay.settings import Limits

MEDIUM = RealMedium()
NUISANCE_PER_SECOND = 20_000
STAMP = struct.Struct("d")


def measure():
    yield from forwarding_cost()
    rate, size = traffic_of_a_match()
    yield from load(rate, size)
    yield from failover()
    yield from disturbance(rate, size)


class Keeping(RealMedium):
    """Keeps the system socket of what it opened last, so that the load can be sent with no wrapper."""

    def open(self, bind, port):
        opened = super().open(bind, port)
        [self.system_socket] = opened.system_sockets
        return opened


def occupy(relay, rooms, size, others=(), bind="127.0.0.1"):
    """Returns each room as a list of occupants, once all are in."""
    medium, filled = Keeping(), []
    for _ in range(rooms):
        room = os.urandom(packets.ROOM_BYTES)
        filled.append([])
        for _ in range(size):
            occupant = Occupant(medium, relay, room, bind=bind)
            occupant.system_socket = medium.system_socket
            filled[-1].append(occupant)
        run(
            None, [*filled[-1], *others], 10, lambda: all(packets.Welcome in each.said for each in filled[-1])
        )
    return filled


def forwarding_cost():
    listener = MEDIUM.open("127.0.0.1", 0)
    server = RelayServer(MEDIUM, listener, Forwarder(MEDIUM.entropy, Limits(rate=10**9)))
    [(sender, receiver)] = occupy(server.address, 1, 2, [server])
    datagram, destination = packets.DATA + receiver.id + bytes(55), receiver.socket.addresses[0]
    bare = socket.socket(type=socket.SOCK_DGRAM)
    bare.bind(("127.0.0.1", 0))
    bare.setblocking(False)

    def bare_loop():
        try:
            while True:
                data, _ = bare.recvfrom(2048)
                bare.sendto(data, destination)
        except BlockingIOError:
            pass

    def relay_loop():
        MEDIUM.wait(listener, 1)
        server.update()

    def seconds_each(loop, address, batch):
        for _ in range(batch):
            sender.socket.send(datagram, address)
        started = time.perf_counter()
        loop()
        elapsed = time.perf_counter() - started
        assert sum(data.startswith(packets.DATA) for data, _ in receiver.socket.receive()) == batch
        return elapsed / batch

    server.update()
    for batch, name, limit in (
        (100, "Cost of a forwarded datagram", 2),
        (1, "The same, one at a time", None),
    ):
        rounds = [
            (
                seconds_each(relay_loop, server.address, batch),
                seconds_each(bare_loop, bare.getsockname(), batch),
            )
            for _ in range(300)
        ]
        ours, theirs = map(min, zip(*rounds, strict=True))
        note = f"{ours * 1e6:.1f} us against {theirs * 1e6:.1f} us"
        yield Figure(name, ours / theirs, "x a bare loop", at_most=limit, note=note)
    for each in (bare, listener, sender.socket, receiver.socket):
        each.close()


def traffic_of_a_match(seconds=20):
    """Datagrams a second through the relay, and their mean size. Each player sends four commands a second."""
    net = tw.testing.Network(latency=0.02, jitter=0.005)
    relay = virtual_relay(net)
    host = tw.host(Tally, players=4, relay=relay.name, network=net)
    talkers = [Talker(each) for each in (host, *(tw.join(Tally, host.invite, network=net) for _ in range(3)))]
    run(net, [relay, *talkers], 5)
    relay.forwarder.forwarded = relay.forwarder.forwarded_bytes = 0
    for frame in range(60 * seconds):
        for number, talker in enumerate(talkers):
            talker.talking = frame % 15 == 4 * number
        run(net, [relay, *talkers], 0.01)
    assert host.tick > 29 * seconds
    return relay.forwarder.forwarded / seconds, relay.forwarder.forwarded_bytes // relay.forwarder.forwarded


class Traffic:
    """Sends between each room's first member and the others, both ways, evenly spread over time."""

    def __init__(self, relay, rooms, rate, size):
        self.relay = relay
        self.occupants = [occupant for room in occupy(relay, rooms, 4) for occupant in room]
        self.per_second = rate * rooms
        self.padding = bytes(max(0, size - packets.DATA_HEADER_BYTES - STAMP.size))
        self.flows = []
        for guest in (1, 2, 3):
            for one, other in zip(self.occupants[::4], self.occupants[guest::4], strict=True):
                self.flows.append((one.system_socket.sendto, packets.DATA + other.id))
                self.flows.append((other.system_socket.sendto, packets.DATA + one.id))
        self.selector = selectors.DefaultSelector()
        for occupant in self.occupants:
            self.selector.register(occupant.system_socket, selectors.EVENT_READ, occupant)

    def play(self, seconds):
        """Returns the share lost, and the delay of each datagram that arrived."""
        started, sent, pinged, delays = time.perf_counter(), 0, 0, []
        total = int(seconds * self.per_second)
        while sent < total:
            now = time.perf_counter()
            due = min(total, int((now - started) * self.per_second), sent + len(self.flows))
            payload = STAMP.pack(now) + self.padding
            for number in range(sent, due):
                send, header = self.flows[number % len(self.flows)]
                send(header + payload, self.relay)
            sent = due
            while pinged < sent / self.per_second * len(self.occupants):
                self.ping(self.occupants[pinged % len(self.occupants)])
                pinged += 1
            self.read(delays, 0.002)
        ended = time.perf_counter()
        self.achieved_per_second = sent / (ended - started)
        while len(delays) < sent and time.perf_counter() - ended < 1:
            self.read(delays, 0.05)
        return 1 - len(delays) / sent, delays

    def ping(self, occupant):
        occupant.socket.send(occupant.said[packets.Ping], self.relay)

    def read(self, delays, timeout):
        for key, _ in self.selector.select(timeout):
            data = key.fileobj.recv(2048)
            if data.startswith(packets.DATA):
                delays.append(time.perf_counter() - STAMP.unpack_from(data, packets.DATA_HEADER_BYTES)[0])

    def close(self):
        self.selector.close()
        for occupant in self.occupants:
            occupant.socket.close()


def load(rate, size, rooms=200, seconds=60):
    port = free_tcp_port()
    with RelayProcess("--metrics-port", str(port)) as relay:
        traffic = Traffic(relay.address, rooms, rate, size)
        scrape(port)
        traffic.play(3)
        before = scrape(port)
        loss, _ = traffic.play(seconds)
        after = scrape(port)
        traffic.close()
    # If this process cannot keep up, the loss below was measured under less than the load.
    note = f"{rooms} rooms need {traffic.per_second:,.0f}, of {size} bytes"
    sent, needed = traffic.achieved_per_second, 0.99 * traffic.per_second
    yield Figure("Load offered", sent, "datagrams/s", at_least=needed, note=note)
    note = f"over {seconds} s"
    yield Figure(f"Loss with {rooms} four-player rooms", 100 * loss, "%", at_most=0.1, note=note)
    memory, cpu = "process_resident_memory_bytes", "process_cpu_seconds_total"
    if memory not in after:
        yield Skipped("The relay's memory and CPU", "prometheus-client reads them only on Linux")
        return
    growth = (after[memory] - before[memory]) / 1e6
    yield Figure(
        "Growth of the relay's memory", growth, "MB", at_most=1, note=f"from {before[memory] / 1e6:.0f} MB"
    )
    yield Figure("The relay's CPU at that load", 100 * (after[cpu] - before[cpu]) / seconds, "% of a core")


def failover():
    with RelayProcess() as first, RelayProcess() as second:
        host = tw.host(Tally, players=4, bind="127.0.0.1", port=0, relay=[first.name, second.name])
        talkers = [Talker(each) for each in (host, *(tw.join(Tally, host.invite) for _ in range(3)))]
        moved_at, pause = {}, 0.0

        def play(seconds):
            nonlocal pause
            ends = time.monotonic() + seconds
            while (now := time.monotonic()) < ends:
                for talker in talkers:
                    tick = talker.session.tick
                    talker.update()
                    pause = max(pause, now - moved_at.setdefault(talker, now))
                    if talker.session.tick > tick:
                        moved_at[talker] = now
                time.sleep(1 / 60)

        # Long enough for all to have left the second relay, which is the slower case.
        play(13)
        pause = 0.0
        first.process.kill()
        play(8)
        longest = pause
        for talker in talkers:
            talker.talking = False
        play(2)
        sent = sum(talker.sent for talker in talkers)
        lost = sent - min(sum(map(len, talker.session.game.said.values())) for talker in talkers)
        assert lost or all_heard(talkers), "commands ran twice or out of order"
        for talker in talkers:
            talker.session.close()
    yield Figure("Pause when one of two relays is killed", longest, "s", at_most=5)
    yield Figure("Commands lost by it", lost, "", at_most=0, note=f"of {sent:,}")


def garbage(relay):
    source = MEDIUM.open("::1", 0)
    kinds = (b"", packets.DATA, packets.CONTROL)
    return source, [kinds[length % 3] + os.urandom(length) for length in range(1200)]


def room_requests(relay):
    """Valid ones, each for a new room, so that each that is let through costs a signature check."""
    source, requests = MEDIUM.open("::1", 0), []
    for _ in range(1000):
        occupant = Occupant(MEDIUM, relay, os.urandom(packets.ROOM_BYTES), bind="::1")
        occupant.socket.close()
        occupant.socket = source
        run(None, [occupant], 10, lambda each=occupant: packets.Join in each.said)
        requests.append(occupant.said[packets.Join])
    return source, requests


def noisy_room(relay):
    [(sender, receiver)] = occupy(relay, 1, 2, bind="::1")
    return sender.socket, [packets.DATA + receiver.id + bytes(1168)]


def pester(nuisance, relay, ready, done):
    source, datagrams = nuisance(relay)
    ready.set()
    started, sent = time.perf_counter(), 0
    while not done.wait(0.002):
        due = int((time.perf_counter() - started) * NUISANCE_PER_SECOND)
        for number in range(sent, due):
            source.send(datagrams[number % len(datagrams)], relay)
        sent = due


def disturbance(rate, size):
    try:
        MEDIUM.open("::1", 0).close()
    except tw.Error:
        yield Skipped("Disturbance", "it needs IPv6 loopback as a second address")
        return
    processes = multiprocessing.get_context("spawn")
    with RelayProcess(bind="localhost") as relay:
        port = relay.address[1]
        traffic = Traffic(("127.0.0.1", port), 20, rate, size)
        calm = p99_ms(traffic.play(5)[1])
        for name, nuisance in (
            ("garbage", garbage),
            ("room requests", room_requests),
            ("a noisy room", noisy_room),
        ):
            ready, done = processes.Event(), processes.Event()
            pest = processes.Process(target=pester, args=(nuisance, ("::1", port), ready, done), daemon=True)
            pest.start()
            assert ready.wait(50)
            loss, delays = traffic.play(5)
            done.set()
            pest.join()
            assert pest.exitcode == 0, "the nuisance broke off, so the rooms were measured in peace"
            note = (
                f"{NUISANCE_PER_SECOND:,} a second; 99% within {p99_ms(delays):.1f} ms, {calm:.1f} ms without"
            )
            yield Figure(f"Other rooms' loss beside {name}", 100 * loss, "%", at_most=0.1, note=note)
        traffic.close()


def p99_ms(delays):
    return 1000 * statistics.quantiles(delays, n=100)[-1]
