"""The transport does what docs/internals/wire.md says, and survives what it does not allow."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.transport import specified as wire
from tests.transport.specified import ADDRESS, Peer, frame, handshake, listening, parse_handshake, stream
from tickwire.base.errors import EndReason
from tickwire.transport import KeyPair

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def test_the_handshake_agrees_with_another_noise_implementation():
    peer = Peer()
    assert peer.connection.handshake_hash == peer.noise.get_handshake_hash()
    assert peer.connection.remote_key == KeyPair(b"s" * 32).public


def test_an_ack_names_exactly_what_arrived_and_how_long_it_waited():
    peer, arrived = Peer(), [0, 1, 4, 19, 11, 20]
    for sequence in arrived:
        peer.send(frame(wire.PING), sequence)
    [(_, acked, delay, _)] = peer.read(after=0.031)
    assert (acked, delay) == (set(arrived), pytest.approx(0.03))


def test_only_the_packet_missing_from_an_ack_is_sent_again():
    peer = Peer()
    peer.connection.send_bulk(bytes(range(250)) * 20)
    pieces = {number: frames[-1][1] for number, _, _, frames in peer.read()}
    assert b"".join(body[3:] for body in pieces.values()) == b"\x88\x27" + bytes(range(250)) * 20
    [(probe, *_)] = peer.read(after=0.05)
    peer.send(wire.ack(probe, *(number for number in pieces if number != 2)))
    repairs = peer.frames(wire.BULK)
    assert repairs[0][:3] == pieces[2][:3]
    assert b"".join(body[3:] for body in repairs) == pieces[2][3:]


def test_a_run_of_messages_shares_one_frame_and_is_repeated():
    peer = Peer()
    peer.connection.send(b"ab")
    assert peer.frames(wire.ORDERED) == [b"\0\0\0\2ab"]
    peer.connection.send(b"c")
    assert peer.frames(wire.ORDERED) == [b"\0\0\0\2ab\1c"]


def test_overlapping_and_reordered_frames_give_each_message_once():
    peer, data = Peer(), b"\3one\0\x80\1" + bytes(128) + b"\3two"
    for start, end in (100, 139), (6, 50), (0, 6), (0, 8), (40, 120), (0, 139):
        peer.send(stream(wire.ORDERED, start, data[start:end]))
    peer.send(frame(wire.FRAGMENT, b"\0\7\1\2tail") + frame(wire.FRAGMENT, b"\0\7\0\2head"))
    assert peer.connection.receive() == [b"one", b"", bytes(128), b"two", b"headtail"]


def test_a_close_waits_for_what_it_overtook_and_is_made_printable():
    peer = Peer()
    peer.send(frame(wire.CLOSE, struct.pack(">QBH", 3, 6, 2) + b"kickedxy\x1b[2J\n"))
    assert peer.connection.closure is None
    peer.send(stream(wire.ORDERED, 0, b"\2hi"))
    closure = peer.connection.closure
    assert (closure.reason, closure.payload, closure.message) == ("kicked", b"xy", "\\x1b[2J\\n")
    assert peer.connection.receive() == [b"hi"]


def test_sequence_numbers_wrap():
    peer = Peer()
    for sequence in 60_000, 65_536, 65_535, 120_000, 131_073:
        peer.send(frame(wire.UNRELIABLE, b"x"), sequence)
    assert len(peer.connection.receive()) == 5


def test_each_check_has_its_own_counter():
    peer = Peer()
    good = peer.encrypt(frame(wire.UNRELIABLE, b"once"))
    peer.endpoint.receive(good, ADDRESS)
    for reason, datagram in [
        ("length", good[:19]),
        ("length", good + bytes(1200)),
        ("foreign", b"\x80" + good),
        ("size", good[:-1]),
        ("size", peer.hello + b"x"),
        ("integrity", good[:-1] + bytes([good[-1] ^ 1])),
        ("integrity", peer.hello[:30] + bytes([peer.hello[30] ^ 1]) + peer.hello[31:]),
        ("replay", good),
        ("replay", peer.hello),
        ("replay", peer.finish),
        ("destination", good[:3] + bytes([good[3] ^ 1]) + good[4:]),
        ("handshake", handshake(9, 0, 0, b"")),
    ]:
        peer.endpoint.drops.clear()
        peer.endpoint.receive(datagram, ADDRESS)
        assert peer.endpoint.drops == {reason: 1}
    assert (peer.connection.receive(), peer.connection.closure) == ([b"once"], None)


def hello_with_cookie(endpoint, number, source):
    first = KeyPair(number.to_bytes(2) * 16).public
    endpoint.receive(handshake(wire.HELLO, 0, number, bytes(20) + first), source)
    return handshake(wire.HELLO, 0, number, parse_handshake(endpoint.transmit()[-1][0])[3] + bytes(4) + first)


@pytest.mark.parametrize(("source", "now"), [(("192.0.2.9", 10), 0), (ADDRESS, 21)])
def test_a_cookie_from_another_address_or_time_draws_only_a_smaller_reply(source, now):
    endpoint, _ = listening()
    hello = hello_with_cookie(endpoint, 1, ADDRESS)
    endpoint.advance(now)
    endpoint.receive(hello, source)
    [(reply, _)] = endpoint.transmit()
    assert reply[0] == wire.COOKIE
    assert len(reply) < len(hello)


def test_a_flood_of_handshakes_is_limited_and_leaves_room_for_others():
    endpoint, _ = listening()
    for number in range(100):
        endpoint.advance(number / 50)
        endpoint.receive(hello_with_cookie(endpoint, number, ADDRESS), ADDRESS)
    assert endpoint.drops == {"busy": 68}
    others = [(f"198.51.100.{number}", 1) for number in range(100)]
    for hello, source in [(hello_with_cookie(endpoint, 1, source), source) for source in others]:
        endpoint.receive(hello, source)
    replies = []
    for _ in range(10):
        replies.append([reply[0] for reply, _ in endpoint.transmit()])
        endpoint.advance(99 / 50)
    assert replies == [[wire.WELCOME] * 8] * 4 + [[]] * 6


def test_another_version_is_told_so_in_both_directions():
    endpoint, key = listening()
    endpoint.receive(handshake(wire.HELLO, 0, 5, b"", version=1), ADDRESS)
    assert parse_handshake(endpoint.transmit()[0][0]) == (wire.VERSION, 5, 0, b"")
    connection = endpoint.dial([ADDRESS], key)
    [(hello, _)] = endpoint.transmit()
    endpoint.receive(handshake(wire.VERSION, int.from_bytes(hello[8:12]), 0, b"", version=1), ADDRESS)
    assert connection.closure.reason == EndReason.version
    assert "version 1" in connection.closure.message


def test_a_new_address_draws_no_bulk_until_it_answers_the_challenge():
    peer, elsewhere = Peer(), ("203.0.113.5", 5)
    peer.connection.send_bulk(bytes(100_000))
    before = peer.endpoint.bytes_sent
    peer.send(frame(wire.PING), source=elsewhere)
    challenges = [body for _ in range(60) for body in peer.frames(wire.CHALLENGE)]
    assert peer.endpoint.bytes_sent - before < 150
    peer.send(frame(wire.RESPONSE, challenges[0]), source=elsewhere)
    assert sum(map(len, peer.frames(wire.BULK))) > 5000


def test_moving_with_every_packet_does_not_multiply_what_is_sent():
    peer = Peer()
    sent, received = peer.endpoint.bytes_sent, peer.endpoint.bytes_received
    for index in range(200):
        peer.connection.send(bytes(100))
        peer.send(frame(wire.PING), source=("203.0.113.5", 1 + index))
        peer.read()
    assert peer.endpoint.bytes_sent - sent < 3.2 * (peer.endpoint.bytes_received - received)


def test_an_admitted_peer_has_the_whole_window_and_no_more():
    peer = Peer()
    peer.connection.receive_limit_bytes = 2**26
    peer.send(stream(wire.BULK, 2**20 - 1, b"x"))
    assert peer.connection.closure is None
    peer.send(stream(wire.BULK, 2**20, b"x"))
    assert peer.connection.closure.reason == EndReason.protocol


@pytest.mark.parametrize(
    "payloads",
    [
        [stream(wire.ORDERED, 0, b"\x81\x40")],
        [stream(wire.BULK, 0, b"\xff" * 5)],
        [stream(wire.BULK, 2**16, b"x")],
        [frame(wire.FRAGMENT, b"\0\0\0\5")],
        [frame(9)],
        [frame(wire.UNRELIABLE, b"cut")[:-1]],
        [wire.ack(9)],
        [frame(wire.UNRELIABLE, bytes(1100))] * 3900,
        [b""] * 30_001,
    ],
)
def test_breaking_a_rule_or_a_limit_closes_the_connection(payloads):
    peer = Peer()
    for payload in payloads:
        peer.send(payload)
    assert peer.connection.closure.reason == EndReason.protocol
    assert b"protocol" in peer.frames(wire.CLOSE)[0]


@seeded
@given(st.binary(max_size=1300), st.integers(0, 2000), st.integers(1, 255))
def test_garbage_and_damage_are_counted_drops(garbage, place, change):
    peer = Peer()
    peer.endpoint.receive(garbage, ADDRESS)
    for good in peer.hello, peer.finish, peer.encrypt(frame(wire.UNRELIABLE, garbage[:1000])):
        damaged = bytearray(good)
        damaged[place % len(good)] ^= change
        peer.endpoint.receive(bytes(damaged), ADDRESS)
    assert peer.endpoint.drops.total() == 4
    assert (peer.connection.receive(), peer.connection.closure) == ([], None)


def test_a_key_of_low_order_is_a_drop():
    endpoint, _ = listening()
    endpoint.receive(handshake(wire.HELLO, 0, 1, bytes(52)), ADDRESS)
    cookie = parse_handshake(endpoint.transmit()[0][0])[3]
    endpoint.receive(handshake(wire.HELLO, 0, 1, cookie + bytes(36)), ADDRESS)
    assert (endpoint.drops, endpoint.transmit()) == ({"handshake": 1}, [])


bodies = st.binary(max_size=24)
payload_parts = st.one_of(
    bodies,
    st.builds(frame, st.integers(0, 8), bodies),
    st.builds(stream, st.sampled_from([wire.ORDERED, wire.BULK]), st.integers(-5, 40), bodies),
    st.builds(lambda newest, rest: struct.pack(">BH", 0x81, newest) + rest, st.integers(0, 12), bodies),
)


@seeded
@given(st.lists(payload_parts, max_size=8))
def test_authentic_garbage_is_at_worst_a_protocol_closure(payloads):
    peer = Peer()
    peer.connection.send_bulk(bytes(9000))
    for payload in payloads:
        peer.connection.send(b"tick")
        peer.read()
        peer.send(payload)
    closure = peer.connection.closure
    assert closure is None or closure.by_peer or closure.reason == EndReason.protocol
