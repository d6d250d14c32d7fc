"""The transport beside pyenet (ENet: C, unencrypted) and aioquic (QUIC, one stream).

Delivery time: 30 messages of 32 bytes a second over 50 +- 10 ms one way. A message's time ends when the
datagram that completes it arrives; one that is not there 30 s after the last was sent counts as infinite.
Bytes are the UDP payload of both ends. tickwire sends at 60 Hz and aioquic every 2 ms, both in virtual time.
ENet reads its own clock, so it runs in real time, on ten connections through a loopback proxy with the same
link model.

Cost: 32-byte messages through loopback sockets, in CPU time with both ends counted, best of several turns.
"Batched" queues 1,000 messages between updates. "Per datagram" queues one, and counts acks as datagrams.

Serving: one endpoint with 50 connections and no sockets, at 60 updates a second. The CPU time is that endpoint's
alone. In turn its clients are idle, are each sent 200 unreliable bytes, and each send it 8. Keepalives count as part
of being idle, and an idle update is taken off the other two.

Bulk: the median time, over seeds, for one message on the same link at 5% loss, from a new connection.
"""

import contextlib
import datetime
import heapq
import math
import os
import random
import socket
import ssl
import statistics
import time
from importlib.util import find_spec

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from bench.figures import Figure, Skipped
from tests.transport.pair import TYPICAL, Pair, percentile
from tickwire.net.conditions import Bottleneck, Conditions, Path
from tickwire.transport import Endpoint, KeyPair

MESSAGE_BYTES = 32
LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 30


def loopback_socket(stack):
    sock = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    sock.bind((LOOPBACK, 0))
    sock.setblocking(False)
    return sock


def drain(sock):
    try:
        while True:
            yield sock.recvfrom(2048)
    except (BlockingIOError, ConnectionError):
        return


def lossy_path(loss, seed):
    return Path(Conditions(loss=loss, **TYPICAL), Bottleneck(), random.Random(seed))


def quic_pair():
    from aioquic.quic.configuration import QuicConfiguration
    from aioquic.quic.connection import QuicConnection
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=bench")
    today = datetime.datetime.now(datetime.UTC)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, today, today).sign(key, None)
    client = QuicConnection(configuration=QuicConfiguration(is_client=True, verify_mode=ssl.CERT_NONE))
    server = QuicConnection(
        configuration=QuicConfiguration(is_client=False, certificate=certificate, private_key=key),
        original_destination_connection_id=client.original_destination_connection_id,
    )
    return client, server


def quic_datagrams(connection, now):
    timer = connection.get_timer()
    if timer is not None and timer <= now:
        connection.handle_timer(now)
    return connection.datagrams_to_send(now)


def quic_stream_bytes(connection):
    return sum(len(getattr(event, "data", b"")) for event in iter(connection.next_event, None))


def tickwire_delays(loss):
    """Each of these three gives the sorted times, and the bytes sent for each message."""
    delays, sent_bytes = [], 0
    for seed in range(10):
        pair = Pair(seed, loss=loss, **TYPICAL).connect()
        endpoints = pair.host.endpoint, pair.client.endpoint
        pair.tick(2)
        sent_bytes -= sum(endpoint.bytes_sent for endpoint in endpoints)
        delays += pair.tick(120)
        sent_bytes += sum(endpoint.bytes_sent for endpoint in endpoints)
    return sorted(delays), sent_bytes / len(delays)


def quic_delays(loss, seconds=120, step=0.002):
    ends, address = quic_pair(), (LOOPBACK, 1)
    ends[0].connect(address, 0.0)
    paths, clean = [lossy_path(loss, seed) for seed in (0, 1)], lossy_path(0, 2)
    arriving, sent, delays, received, sent_bytes = [], [], [], 0, 0
    for index in range(int((seconds + 2 + PATIENCE_SECONDS) / step)):
        now = index * step
        if 2 + len(sent) / 30 <= now < seconds + 2:
            ends[0].send_stream_data(0, bytes(MESSAGE_BYTES))
            sent.append(now)
        while arriving and arriving[0][0] <= now:
            arrival, to, datagram = heapq.heappop(arriving)
            ends[to].receive_datagram(datagram, address, now)
            received += quic_stream_bytes(ends[to])
            delays += [arrival - at for at in sent[len(delays) : received // MESSAGE_BYTES]]
        for side in (0, 1) if now > 0.07 else (0,):  # A server cannot send before it has heard its client.
            for datagram, _ in quic_datagrams(ends[side], now):
                sent_bytes += len(datagram) * bool(sent)
                for arrival, copy in (paths[side] if sent else clean).carry(datagram, now):
                    heapq.heappush(arriving, (arrival, 1 - side, copy))
    return sorted(delays) + [math.inf] * (len(sent) - len(delays)), sent_bytes / len(sent)


def enet_delays(loss, seconds=12, connections=10):
    with contextlib.ExitStack() as stack:
        links = [EnetLink(stack, seed) for seed in range(connections)]
        began = time.monotonic()
        while (now := time.monotonic() - began) < seconds + 1 + PATIENCE_SECONDS:
            if now > seconds + 1 and all(len(link.delays) == link.sent for link in links):
                break
            for link in links:
                if 1 + link.sent / 30 <= now < seconds + 1:
                    link.send(now, loss)
                link.update(now)
            time.sleep(0.001)
    delays = sorted(d for link in links for d in link.delays + [math.inf] * (link.sent - len(link.delays)))
    return delays, sum(link.sent_bytes for link in links) / len(delays)


class EnetLink:
    def __init__(self, stack, seed):
        self.proxy, self.seed = loopback_socket(stack), seed
        self.ends = Enet(stack, via=self.proxy.getsockname()[1])
        self.ports = self.ends.client.address.port, self.ends.server.address.port
        self.path = lossy_path(0, seed)
        self.arriving, self.delays, self.sent, self.sent_bytes = [], [], 0, 0

    def send(self, now, loss):
        if not self.sent:  # As for aioquic, the handshake is spared.
            self.path = lossy_path(loss, self.seed)
        self.sent += 1
        self.ends.send(repr(now).encode().ljust(MESSAGE_BYTES))

    def update(self, now):
        self.delays += [now - float(message) for message in self.ends.messages()]
        for datagram, (_, port) in drain(self.proxy):
            self.sent_bytes += len(datagram) * bool(self.sent)
            for arrival, copy in self.path.carry(datagram, now):
                heapq.heappush(self.arriving, (arrival, self.ports[port == self.ports[0]], copy))
        while self.arriving and self.arriving[0][0] <= now:
            _, port, datagram = heapq.heappop(self.arriving)
            self.proxy.sendto(datagram, (LOOPBACK, port))


class Enet:
    def __init__(self, stack, via=None):
        import enet

        self.enet = enet
        self.client, self.server = (enet.Host(enet.Address(LOOPBACK.encode(), 0), 1, 1) for _ in range(2))
        self.peer = self.client.connect(enet.Address(LOOPBACK.encode(), via or self.server.address.port), 1)

    @property
    def datagrams(self):
        return self.client.totalSentPackets + self.server.totalSentPackets

    def send(self, message):
        self.peer.send(0, self.enet.Packet(message, self.enet.PACKET_FLAG_RELIABLE))

    def messages(self):
        found = []
        for host in self.client, self.server:
            while (event := host.service(0)).type != self.enet.EVENT_TYPE_NONE:
                if event.type == self.enet.EVENT_TYPE_RECEIVE:
                    found.append(event.packet.data)
        return found

    def update(self):
        return len(self.messages())


class Tickwire:
    def __init__(self, stack):
        self.ends = [(Endpoint(os.urandom, 0.0), loopback_socket(stack)) for _ in range(2)]
        (client, _), (self.server, server_socket) = self.ends
        self.server.listen(KeyPair.generate(os.urandom))
        self.send = client.dial([server_socket.getsockname()], KeyPair.generate(os.urandom)).send
        self.now, self.datagrams, self.inbound = 0.0, 0, None

    def update(self):
        self.now += 1 / 60
        for endpoint, sock in self.ends:
            endpoint.advance(self.now)
            for datagram, source in drain(sock):
                endpoint.receive(datagram, source)
            for datagram, to in endpoint.transmit():
                sock.sendto(datagram, to)
                self.datagrams += 1
        self.inbound = self.inbound or next(iter(self.server.accept()), None)
        return len(self.inbound.receive()) if self.inbound else 0


class Quic:
    def __init__(self, stack):
        self.ends = [(connection, loopback_socket(stack)) for connection in quic_pair()]
        self.client = self.ends[0][0]
        self.client.connect(self.ends[1][1].getsockname(), 0.0)
        self.now, self.datagrams = 0.0, 0

    def send(self, message):
        self.client.send_stream_data(0, message)

    def update(self):
        self.now += 1 / 60
        received = 0
        for connection, sock in self.ends:
            for datagram, source in drain(sock):
                connection.receive_datagram(datagram, source, self.now)
            received += quic_stream_bytes(connection)
            for datagram, to in quic_datagrams(connection, self.now):
                sock.sendto(datagram, to)
                self.datagrams += 1
        return received / MESSAGE_BYTES


class Floor:
    """The sockets and the cipher with no protocol: what any encrypted transport in Python must pay."""

    def __init__(self, stack):
        self.client, self.server = loopback_socket(stack), loopback_socket(stack)
        self.address, self.cipher = self.server.getsockname(), ChaCha20Poly1305(os.urandom(32))
        self.datagrams = 0

    def send(self, message):
        self.client.sendto(self.cipher.encrypt(bytes(12), message, None), self.address)
        self.datagrams += 1

    def update(self):
        arrived = [*drain(self.client), *drain(self.server)]
        return len([self.cipher.decrypt(bytes(12), datagram, None) for datagram, _ in arrived])


class Serving:
    def __init__(self, clients=50):
        self.now, self.server, self.arriving = 0.0, Endpoint(os.urandom, 0.0), []
        self.server.listen(KeyPair.generate(os.urandom))
        self.clients = {(LOOPBACK, port): Endpoint(os.urandom, 0.0) for port in range(1, clients + 1)}
        self.dialled = [
            each.dial([(LOOPBACK, 0)], KeyPair.generate(os.urandom)) for each in self.clients.values()
        ]
        self.accepted = []
        while len(self.accepted) < clients:
            self.update(None, None)
            self.accepted += self.server.accept()

    def update(self, down, up):
        """The server's CPU seconds for each connection."""
        self.now += 1 / 60
        began = time.process_time()
        self.server.advance(self.now)
        for datagram, source in self.arriving:
            self.server.receive(datagram, source)
        for connection in self.accepted:
            connection.receive()
            if down:
                connection.send_unreliable(down)
        outbox = self.server.transmit()
        spent = time.process_time() - began
        for client in self.clients.values():
            client.advance(self.now)
        for datagram, to in outbox:
            self.clients[to].receive(datagram, (LOOPBACK, 0))
        for connection in self.dialled:
            connection.receive()
            if up:
                connection.send_unreliable(up)
        self.arriving = [(data, at) for at, client in self.clients.items() for data, _ in client.transmit()]
        return spent / len(self.clients)


def serving(turns=7, updates=60):
    server, loads = Serving(), [(None, None), (bytes(200), None), (None, bytes(8))]
    times = [
        [statistics.fmean(server.update(*load) for _ in range(updates)) for load in loads]
        for _ in range(turns)
    ]
    idle, sending, receiving = map(min, zip(*times, strict=True))
    yield Figure("Serving 50: an idle connection, each update", 1e6 * idle, "us", note="with its keepalives")
    yield Figure("Serving 50: a datagram sent", 1e6 * (sending - idle), "us", note="with its share of acks")
    yield Figure(
        "Serving 50: a datagram received", 1e6 * (receiving - idle), "us", note="with its share of acks"
    )


def costs(kinds, batch, batches, turns=7):
    """For each kind, the least CPU seconds per message and per datagram."""
    message, best = bytes(MESSAGE_BYTES), dict.fromkeys(kinds, (math.inf, math.inf))
    with contextlib.ExitStack() as stack:
        links = {name: kind(stack) for name, kind in kinds.items()}
        for link in list(links.values()) * 20:
            link.update()
        for name, link in list(links.items()) * turns:
            datagrams, began = link.datagrams, time.process_time()
            for _ in range(batches):
                for _ in range(batch):
                    link.send(message)
                received = 0
                while received < batch:
                    received += link.update()
            spent = time.process_time() - began
            best[name] = min(best[name], (spent / batch / batches, spent / (link.datagrams - datagrams)))
    return best


def measure():
    contenders = {"tickwire": (Tickwire, tickwire_delays)}
    for name, module, *parts in (
        ("pyenet", "enet", Enet, enet_delays),
        ("aioquic", "aioquic", Quic, quic_delays),
    ):
        if find_spec(module):
            contenders[name] = parts
        else:
            yield Skipped(f"Beside {name}", f"{name} is not installed: pip install {name}")
    for loss, target_ms in (0.05, 80), (0.2, 100):
        for name, (_, delays) in contenders.items():
            times, message_bytes = delays(loss)
            note = f"median {1000 * percentile(times, 0.5):.0f} ms; {message_bytes:.0f} bytes a message"
            yield Figure(
                f"Reliable message, 99th percentile, {loss:.0%} loss: {name}",
                1000 * percentile(times, 0.99),
                "ms",
                at_most=target_ms if name == "tickwire" else None,
                note=note + f"; {times.count(math.inf)} never arrived" * (math.inf in times),
            )
    kinds = {name: kind for name, (kind, _) in contenders.items()}
    batched, single = costs(kinds, 1000, 20), costs(kinds | {"floor": Floor}, 1, 300, turns=25)
    for name in kinds:
        yield Figure(f"Batched 32-byte messages: {name}", 1 / batched[name][0], "a second")
        yield Figure(f"CPU per datagram, both ends: {name}", 1e6 * single[name][1], "us")
    yield Figure("CPU per datagram, both ends: sockets and cipher alone", 1e6 * single["floor"][1], "us")
    if "pyenet" in kinds:
        yield Figure(
            "Batched messages, to pyenet", batched["pyenet"][0] / batched["tickwire"][0], "x", at_least=1
        )
    if "aioquic" in kinds:
        yield Figure(
            "CPU per datagram, to aioquic", single["tickwire"][1] / single["aioquic"][1], "x", at_most=0.25
        )
    yield from serving()
    for label, size, target in ("40 kB", 40_000, 0.25), ("1 MB", 1_000_000, 2.5), ("5 MB", 5_000_000, None):
        times = [Pair(seed, loss=0.05, **TYPICAL).connect().transfer(size) for seed in range(15)]
        note = f"slowest of {len(times)}: {max(times):.2f} s"
        yield Figure(f"Bulk transfer of {label}, 5% loss", statistics.median(times), "s", target, note=note)
