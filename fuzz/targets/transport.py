"""Datagrams before and after decryption. The first byte of each piece says how it is delivered."""

import random
import zlib

from fuzz.inputs import accepts, join, split
from tickwire.base.errors import EndReason
from tickwire.transport import MAX_DATAGRAM_BYTES, Connection, Endpoint, KeyPair
from tickwire.transport.datagrams import (
    ENCRYPTED_HEADER,
    ID_BITS,
    MAX_PAYLOAD_BYTES,
    MIN_DATAGRAM_BYTES,
    DropError,
)
from tickwire.transport.encryption import Decryptor, Encryptor
from tickwire.transport.noise import Secrets
from tickwire.transport.timing import Clock
from tickwire.transport.uplink import Uplink

# Only labels: nothing here has a socket.
HOST, CLIENT, ELSEWHERE = ("192.0.2.1", 7777), ("192.0.2.2", 50000), ("192.0.2.3", 50000)
HOST_KEY, CLIENT_KEY = KeyPair(b"h" * 32), KeyPair(b"c" * 32)
UP_KEY, DOWN_KEY = b"u" * 32, b"d" * 32

# The 11 bits of an encrypted datagram's header that give its size.
SIZE_MASK = 0x7FF

TO_CLIENT, AS_IT_IS, MOVED, LATE, AFTER_A_GAP, OVERTAKEN = (1 << bit for bit in range(6))
STEP_SECONDS, LATE_SECONDS = 0.01, 0.7


def datagram(data):
    """To a listening and a dialling endpoint. Their keys are always the same, so a true handshake succeeds."""
    host, client = _endpoints()
    now = 0.0
    client.transmit()
    for how, packet in _deliveries(data):
        now += LATE_SECONDS if how & LATE else STEP_SECONDS
        endpoint, source = (client, HOST) if how & TO_CLIENT else (host, CLIENT)
        endpoint.advance(now)
        endpoint.receive(
            packet if how & AS_IT_IS else _mend_checks(packet), ELSEWHERE if how & MOVED else source
        )
        _require_sendable(endpoint.transmit())
    return bool(host.accept())


def datagram_seeds():
    host, client = _endpoints()
    pieces, now = [], 0.0
    flying = [(0, packet) for packet, _ in client.transmit()]
    while flying:
        how, packet = flying.pop(0)
        pieces.append(bytes([how]) + packet)
        now += STEP_SECONDS
        endpoint, source = (client, HOST) if how else (host, CLIENT)
        endpoint.advance(now)
        endpoint.receive(packet, source)
        flying += [(how ^ TO_CLIENT, answer) for answer, _ in endpoint.transmit()]
    return [join(pieces)]


def decrypted(data):
    """Payloads under the right key, to a connection that has data of its own in flight."""
    clock, encryptor = Clock(0.0), Encryptor(UP_KEY, 1)
    connection = _busy_connection(clock, DOWN_KEY, UP_KEY)
    connection.transmit([])
    newest, accepted = 0, True

    def read(delivery):
        packet, source = delivery
        connection.read(packet, ENCRYPTED_HEADER.unpack_from(packet)[1], source)

    for how, payload in _deliveries(data):
        clock.advance(clock.now + (LATE_SECONDS if how & LATE else STEP_SECONDS))
        newest += 1500 if how & AFTER_A_GAP else 1
        encryptor.next_sequence = max(newest - 3, 0) if how & OVERTAKEN else newest
        delivery = encryptor.encrypt(payload[:MAX_PAYLOAD_BYTES]), ELSEWHERE if how & MOVED else CLIENT
        accepted &= accepts(read, delivery, DropError)
        for message in connection.receive():
            connection.send(message)
        outbox = []
        connection.transmit(outbox)
        _require_sendable(outbox)
    return accepted


def decrypted_seeds():
    clock, decryptor = Clock(0.0), Decryptor(UP_KEY)
    near, far = _busy_connection(clock, DOWN_KEY, UP_KEY), _busy_connection(clock, UP_KEY, DOWN_KEY)
    pieces = []
    for step in range(4):
        down, up = [], []
        near.transmit(down)
        for packet, _ in down[::2]:
            far.read(packet, ENCRYPTED_HEADER.unpack_from(packet)[1], CLIENT)
        if step == 3:
            far.close(EndReason.kicked, "goodbye", b"payload")
        clock.advance(clock.now + STEP_SECONDS)
        far.transmit(up)
        pieces += [
            b"\0" + decryptor.decrypt(each, ENCRYPTED_HEADER.unpack_from(each)[1], 0.0)[0] for each, _ in up
        ]
    return [join(pieces), pieces[1], pieces[-1]]


def _deliveries(data):
    return [(piece[0], piece[1:]) for piece in split(data) if piece]


def _endpoints():
    host, client = (Endpoint(random.Random(seed).randbytes, 0.0) for seed in (1, 2))
    host.listen(HOST_KEY)
    client.dial([HOST], CLIENT_KEY).send(b"hello")
    return host, client


def _busy_connection(clock, send_key, receive_key):
    connection = Connection(clock, Uplink(clock), CLIENT, random.Random(0).randbytes)
    secrets = Secrets(send_key=send_key, receive_key=receive_key, remote_key=b"", handshake_hash=b"")
    connection.establish(secrets, 1, CLIENT, 0.05)
    connection.send(b"ordered")
    connection.send_bulk(bytes(1300))
    connection.send_unreliable(b"once")
    connection.send_unreliable(bytes(1200))
    return connection


def _mend_checks(packet):
    """Mends the size, and the CRC of a handshake packet."""
    if not MIN_DATAGRAM_BYTES <= len(packet) <= SIZE_MASK:
        return packet
    if packet[0] >= 0x40:
        word = int.from_bytes(packet[:4]) & ~(SIZE_MASK << ID_BITS) | len(packet) << ID_BITS
        return word.to_bytes(4) + packet[4:]
    covered = packet[:2] + len(packet).to_bytes(2) + packet[4:-4]
    return covered + zlib.crc32(b"tickwire" + covered).to_bytes(4)


def _require_sendable(outbox):
    assert all(len(packet) <= MAX_DATAGRAM_BYTES for packet, _ in outbox), "an answer is too long to send"
