"""Connecting, closing, and the faults that other netcode has shipped."""

import pytest

from tests.transport.pair import CLIENT, HOST, TYPICAL, Pair
from tickwire.base.errors import ArgumentError, EndReason
from tickwire.transport import MAX_MESSAGE_BYTES, MAX_UNRELIABLE_BYTES, Endpoint, fingerprint


def test_the_first_message_rides_behind_the_handshake():
    for seed in range(10):
        pair = Pair(seed, **TYPICAL)
        client = pair.dial(expect=fingerprint(pair.host.key.public))
        client.send(b"hello")
        assert pair.until(lambda pair=pair: pair.host.messages == [b"hello"]) < 0.36
        host = pair.host.connection
        assert (host.remote_key, host.handshake_hash) == (pair.client.key.public, client.handshake_hash)
        assert 0.08 < host.rtt < 0.14
        assert 0.08 < client.rtt < 0.14
        pair.run(1)
        assert not pair.host.endpoint.drops + pair.client.endpoint.drops


def test_a_dead_address_gives_way_to_the_next():
    pair = Pair(**TYPICAL)
    connection = pair.dial([("::1", 7777), HOST])
    assert pair.until(lambda: connection.established) < 0.6
    assert connection.address == HOST


def test_no_answer_ends_with_advice():
    pair = Pair(loss=1)
    connection = pair.dial()
    assert pair.until(lambda: connection.closure) == pytest.approx(5, abs=0.1)
    assert connection.closure.reason == EndReason.unreachable
    assert all(word in connection.closure.message for word in ("firewall", "7777", "bind"))


def test_a_host_with_another_key_never_learns_who_dialled():
    pair = Pair()
    connection = pair.dial(expect=bytes(16))
    pair.run(1)
    assert (connection.closure.reason, pair.host.connection) == (EndReason.unreachable, None)


@pytest.mark.parametrize("seed", range(8))
def test_one_transmit_after_close_delivers_the_last_messages_and_the_reason(seed):
    pair = Pair(seed, loss=0.1, **TYPICAL).connect()
    messages = [bytes([n]) * 500 for n in range(8)]
    for message in messages:
        pair.client.connection.send(message)
    pair.client.connection.close(EndReason.kicked, "é" * 2000, b"next")
    pair.client.connection.send(b"too late")
    pair.update()
    pair.client.frozen = True
    pair.run(0.5)
    closure = pair.host.connection.closure
    assert (closure.reason, closure.payload, closure.by_peer) == (EndReason.kicked, b"next", True)
    assert set(closure.message) == {"é"}
    assert pair.host.messages == messages


def test_silence_times_out_but_idleness_and_ones_own_freeze_do_not():
    pair = Pair(**TYPICAL).connect()
    host = pair.host.connection
    host.timeout = 2
    pair.run(10)
    pair.now += 3600
    pair.run(1)
    assert host.closure is None
    pair.link(loss=1)
    assert 1.5 < pair.until(lambda: host.closure) < 2.4
    assert host.closure.reason == EndReason.timeout


def test_an_ack_that_waited_through_ones_own_freeze_is_no_measure_of_the_round_trip():
    pair = Pair(latency=0.05).connect()
    host = pair.host.connection
    pair.run(2, lambda _: (host.send(b"down"), pair.client.connection.send(b"up")))
    before = host.rtt
    pair.now += 3600
    pair.update()
    assert host.rtt == before


def test_a_reconnect_from_the_same_address_works_and_old_packets_are_drops():
    pair = Pair(**TYPICAL).connect()
    old = pair.host.connection
    old.send(b"old")
    pair.client.endpoint.close()
    pair.update()
    pair.client.endpoint = Endpoint(pair.chance.randbytes, pair.now)
    pair.connect().host.connection.send(b"new")
    pair.run(0.5)
    assert (old.closure.reason, pair.client.messages) == (EndReason.closed, [b"new"])
    assert pair.client.endpoint.drops["destination"] > 0


def test_replies_follow_a_new_address_and_a_straggler_does_not_move_them_back():
    pair = Pair(**TYPICAL).connect()
    for address in (CLIENT[0], 50001), ("203.0.113.4", 9):
        pair.client.connection.send(b"delayed")
        [(straggler, _)] = pair.client.endpoint.transmit()
        old, pair.client.address = pair.client.address, address
        pair.run(0.6)
        pair.host.endpoint.receive(straggler, old)
        assert pair.host.connection.address == address
        assert pair.transfer(30_000) < 0.3


def test_a_host_may_answer_from_another_of_its_addresses():
    pair = Pair()
    connection = pair.dial()
    for _ in range(3):
        for datagram, _ in pair.client.endpoint.transmit():
            pair.host.endpoint.receive(datagram, CLIENT)
        for datagram, _ in pair.host.endpoint.transmit():
            pair.client.endpoint.receive(datagram, ("192.0.2.99", 7777))
    assert connection.established


def test_an_oversized_message_raises_and_an_oversized_backlog_closes():
    connection = Pair().connect().client.connection
    with pytest.raises(ArgumentError, match="262,144"):
        connection.send(bytes(MAX_MESSAGE_BYTES + 1))
    with pytest.raises(ArgumentError, match="4,400"):
        connection.send_unreliable(bytes(MAX_UNRELIABLE_BYTES + 1))
    for _ in range(65):
        connection.send(bytes(MAX_MESSAGE_BYTES))
    assert "cannot keep up" in connection.closure.message
