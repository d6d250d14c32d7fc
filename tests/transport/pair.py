"""Two endpoints on one virtual link, with every datagram open to the test."""

import heapq
import itertools
import random

from tickwire.net.conditions import Bottleneck, Conditions, Path
from tickwire.transport import MAX_BULK_BYTES, Endpoint, KeyPair

HOST, CLIENT = ("192.0.2.1", 7777), ("192.0.2.2", 50000)
TYPICAL = {"latency": 0.05, "jitter": 0.01}


class Side:
    def __init__(self, address, entropy):
        self.address = address
        self.endpoint = Endpoint(entropy, 0.0)
        self.key = KeyPair.generate(entropy)
        self.connection = None
        self.frozen = False
        self.arriving = []
        self.sent = []  # (time, datagram, destination)
        self.got = []  # (time, message)

    @property
    def messages(self):
        return [message for _, message in self.got]


class Pair:
    def __init__(self, seed=0, step=1 / 60, **conditions):
        self.chance = random.Random(seed)
        self.now = 0.0
        self.step = step
        self.host, self.client = Side(HOST, self.chance.randbytes), Side(CLIENT, self.chance.randbytes)
        self.host.endpoint.listen(self.host.key)
        self._order = itertools.count()
        self.link(**conditions)

    def link(self, **conditions):
        self._paths = {
            side: Path(Conditions(**conditions), Bottleneck(), self.chance)
            for side in (self.host, self.client)
        }

    def dial(self, addresses=(HOST,), **options):
        self.client.connection = self.client.endpoint.dial(addresses, self.client.key, **options)
        return self.client.connection

    def connect(self):
        self.host.connection = None
        self.dial()
        self.until(lambda: self.host.connection)
        for side in self.host, self.client:
            side.connection.receive_limit_bytes = MAX_BULK_BYTES
        return self

    def update(self):
        self.now += self.step
        for side, other in (self.host, self.client), (self.client, self.host):
            if side.frozen:
                continue
            side.endpoint.advance(self.now)
            while side.arriving and side.arriving[0][0] <= self.now:
                arrival, _, datagram, source = heapq.heappop(side.arriving)
                side.endpoint.receive(datagram, source)
                side.connection = next(iter(side.endpoint.accept()), side.connection)
                if side.connection:
                    side.got += [(arrival, message) for message in side.connection.receive()]
            for datagram, to in side.endpoint.transmit():
                side.sent.append((self.now, datagram, to))
                for arrival, copy in (
                    self._paths[side].carry(datagram, self.now) if to == other.address else ()
                ):
                    heapq.heappush(other.arriving, (arrival, next(self._order), copy, side.address))

    def run(self, seconds, each_update=lambda index: None):
        for index in range(round(seconds / self.step)):
            each_update(index)
            self.update()

    def until(self, done, limit=30.0):
        """The seconds that it took."""
        began = self.now
        while not done():
            assert self.now - began < limit
            self.update()
        return self.now - began

    def tick(self, seconds, size=32):
        """The host sends 30 small messages a second. Returns their delivery times, sorted."""
        sent = {}

        def send(index):
            if index % max(1, round(1 / 30 / self.step)) == 0:
                message = self.chance.randbytes(size)
                sent[message] = self.now + self.step
                self.host.connection.send(message)

        self.run(seconds, send)
        self.until(lambda: self.host.connection.backlog_bytes == self.host.connection.bulk_backlog_bytes)
        assert [message for message in self.client.messages if message in sent] == list(sent)
        return sorted(arrival - sent[message] for arrival, message in self.client.got if message in sent)

    def play(self, seconds):
        """The traffic of a lockstep match. Returns the bytes a second up and down."""
        host, client = self.host.connection, self.client.connection
        before = self.client.endpoint.bytes_sent, self.host.endpoint.bytes_sent

        def send(index):
            if index % 2 == 0:
                host.send(b"t")
                if self.chance.random() < 13 / 30:
                    host.send(bytes(30))
            if index % 30 == 0:
                host.send(bytes(14))
                client.send(bytes(16))
            if index % 60 == 0:
                host.send_unreliable(bytes(50))
            if index % 4 == 1:
                client.send_unreliable(bytes(6))
            if self.chance.random() < 1.6 / 60:
                client.send(bytes(32))

        self.run(seconds, send)
        after = self.client.endpoint.bytes_sent, self.host.endpoint.bytes_sent
        return [(end - start) / seconds for start, end in zip(before, after, strict=True)]

    def transfer(self, size, limit=60.0):
        """The seconds that the host takes to get one bulk message across."""
        message = self.chance.randbytes(size)
        self.host.connection.send_bulk(message)
        return self.until(lambda: self.client.got and self.client.got[-1][1] == message, limit)


def percentile(ordered, share):
    return ordered[int(share * len(ordered))]
