"""What arrives, how soon, and at what cost, in virtual time."""

import pytest

from tests.transport.pair import TYPICAL, Pair, percentile
from tickwire.transport import MAX_MESSAGE_BYTES, MAX_UNRELIABLE_BYTES


@pytest.mark.parametrize("seed", range(9))
def test_every_lane_keeps_its_promise_on_a_bad_link(seed):
    step, latency = (1 / 60, 1 / 30, 0.1)[seed % 3], (0, 0.05, 0.15)[seed // 3]
    pair = Pair(
        seed, step, latency=latency, jitter=latency / 2, loss=0.2, duplicate=0.1, corrupt=0.02
    ).connect()
    host, chance = pair.host.connection, pair.chance
    lanes = [(host.send, 3000, []), (host.send_bulk, 20_000, []), (host.send_unreliable, 4399, [])]

    def send(index):
        pair.client.frozen = 1 < index * step < 3 and seed % 2
        lane = chance.randrange(3)
        method, largest, sent = lanes[lane]
        sent.append(
            bytes([lane]) + chance.randbytes(chance.choice([8, 126, 127, chance.randrange(8, largest)]))
        )
        method(sent[-1])

    pair.run(5, send)
    pair.until(lambda: not host.backlog_bytes)
    ordered, bulk, unreliable = ([m for m in pair.client.messages if m[0] == lane] for lane in range(3))
    assert (ordered, bulk) == (lanes[0][2], lanes[1][2])
    assert 0 < len(unreliable) == len(set(unreliable) & set(lanes[2][2]))
    assert max(len(datagram) for _, datagram, _ in pair.host.sent + pair.client.sent) <= 1168


@pytest.mark.parametrize(("loss", "up", "down"), [(0, 1000, 2300), (0.05, 1200, 4000), (0.2, 1400, 4500)])
def test_a_match_stays_within_its_bytes(loss, up, down):
    pair = Pair(loss=loss, **TYPICAL).connect()
    pair.play(10)
    sent_up, sent_down = pair.play(60)
    assert sent_up < up
    assert sent_down < down
    assert pair.host.connection.loss == pytest.approx(loss, rel=0.5)
    assert pair.host.connection.rtt == pytest.approx(0.115, abs=0.02)


@pytest.mark.parametrize(
    ("conditions", "share", "seconds"),
    [({"loss": 0.05}, 0.99, 0.08), ({"loss": 0.2}, 0.99, 0.1), ({"loss": 0.05, "burst": 0.1}, 0.99, 0.18)],
)
def test_lost_messages_do_not_wait_for_a_round_trip(conditions, share, seconds):
    pair = Pair(**conditions, **TYPICAL).connect()
    pair.tick(10)
    assert percentile(pair.tick(120), share) < seconds


def test_a_transfer_recovers_when_the_path_gets_longer():
    pair = Pair(latency=0.01).connect()
    pair.host.connection.send_bulk(bytes(3_000_000))
    pair.run(0.3)
    pair.link(latency=0.15)
    assert pair.until(lambda: pair.client.got) < 15


def test_reordering_is_not_taken_for_loss():
    pair = Pair(latency=0.1, jitter=0.05).connect()
    pair.tick(20)
    assert pair.host.connection.loss < 0.01


def test_traffic_resumes_at_once_after_an_outage_and_the_backlog_drains():
    pair = Pair(**TYPICAL).connect()
    pair.link(loss=1)
    pair.run(29, lambda _: pair.host.connection.send(bytes(200)))
    pair.link(**TYPICAL)
    assert pair.until(lambda: pair.client.got) < 0.2
    assert pair.until(lambda: len(pair.client.got) == 29 * 60) < 1


def test_a_heavy_ordered_load_is_carried_and_not_repeated():
    pair = Pair(loss=0.05, **TYPICAL).connect()
    pair.run(4, lambda _: [pair.host.connection.send(bytes(833)) for _ in range(10)])
    assert pair.until(lambda: len(pair.client.got) == 2400) < 0.6
    assert pair.host.endpoint.bytes_sent < 1.2 * 2400 * 833


@pytest.mark.parametrize(("size", "seconds"), [(40_000, 0.4), (1_000_000, 2.5), (5_000_000, 6)])
def test_bulk_is_quick_despite_loss(size, seconds):
    pair = Pair(loss=0.05, **TYPICAL).connect()
    assert pair.transfer(size) < seconds
    assert size < pair.client.connection.bulk_bytes_received <= size + 4


def test_bulk_on_a_slow_link_outlasts_the_timeout_and_lets_small_messages_by():
    pair = Pair(bandwidth=20_000, **TYPICAL).connect()
    pair.host.connection.timeout = pair.client.connection.timeout = 3
    pair.host.connection.send_bulk(bytes(300_000))
    pair.tick(2)
    assert percentile(pair.tick(12), 0.9) < 0.16
    assert 0 < pair.client.connection.bulk_bytes_received < 300_000
    assert pair.until(lambda: not pair.host.connection.backlog_bytes) < 10


def test_offsets_and_sequence_numbers_wrap_under_load():
    pair = Pair(loss=0.01).connect()
    host = pair.host.connection
    for _ in range(66_000):  # Most of the way round goes unheard.
        host.send_unreliable(b"")
        [(datagram, _)] = pair.host.endpoint.transmit()
        if datagram[4:6] == b"\x80\0":
            pair.client.endpoint.receive(datagram, pair.host.address)
    pair.client.connection.receive()
    messages = [bytes([n]) * MAX_MESSAGE_BYTES for n in range(66)]
    for message in messages:
        host.send(message)
        pair.until(lambda: host.backlog_bytes < 2**20)
    pair.until(lambda: not host.backlog_bytes)
    assert pair.client.messages == messages


def test_the_largest_unreliable_message_arrives_whole():
    pair = Pair(**TYPICAL).connect()
    message = pair.chance.randbytes(MAX_UNRELIABLE_BYTES)
    pair.host.connection.send_unreliable(message)
    pair.run(0.2)
    assert pair.client.messages == [message]
