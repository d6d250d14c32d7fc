"""Slow computers, holds, spikes and narrow uplinks on the virtual network."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import pytest

import tickwire as tw
from tests.net.test_virtual import arrivals, sockets
from tickwire.base.errors import ArgumentError

in_step = []


@dataclass(frozen=True)
class Dot:
    steps: int = 0


@tw.game(replicated=(Dot,))
class Counting:
    def __init__(self, setup):
        self.steps = 0

    def step(self, tick):
        self.steps += 1
        for action in in_step:
            action()

    def entities(self):
        return {0: Dot(self.steps)}


@pytest.fixture(autouse=True)
def no_actions_left():
    yield
    in_step.clear()


def play(net, sessions, seconds):
    for _ in range(round(seconds * 60)):
        net.advance(1 / 60)
        for session in sessions:
            session.update()


def start(net, mode):
    if mode == "snapshots":
        host = tw.serve(Counting, network=net)
        sessions = host, tw.connect(Counting, host.address, network=net)
    else:
        sync = tw.Rollback() if mode == "rollback" else tw.Lockstep()
        host = tw.host(Counting, players=2, sync=sync, network=net)
        sessions = host, tw.join(Counting, host.address, network=net)
    play(net, sessions, 1)
    return sessions


@pytest.mark.parametrize("mode", ["lockstep", "rollback", "snapshots"])
def test_each_step_moves_the_stopwatch_of_the_slow_computer_alone(mode):
    net = tw.testing.Network(latency=0.02)
    slow, fast = start(net, mode)
    net.slow(slow, step=0.05)
    readings, began = {slow: [], fast: []}, net.now
    in_step.append(lambda: readings[session].append((net.now, net.stopwatch())))
    for _ in range(180):
        net.advance(1 / 60)
        for session in slow, fast:
            session.update()
    times = [stopwatch for _, stopwatch in readings[slow]]
    assert len(times) > 20
    assert min(later - earlier for earlier, later in pairwise([began, *times])) > 0.05 - 1e-6
    # No update began before the work of the one before was done.
    assert all(now > done - 1e-6 for (was, done), (now, _) in pairwise(readings[slow]) if now > was)
    assert all(now == stopwatch for now, stopwatch in readings[fast])
    assert net.stopwatch() == net.now


@pytest.mark.parametrize("mode", ["lockstep", "rollback", "snapshots"])
def test_a_session_bounds_its_updates_by_the_time_that_slow_steps_take(mode):
    net = tw.testing.Network(latency=0.02)
    slow, fast = start(net, mode)
    net.slow(slow, step=0.05)
    steps, began = [], slow.tick
    in_step.append(lambda: steps.append(net.now) if session is slow else None)
    for _ in range(300):
        net.advance(1 / 60)
        for session in slow, fast:
            session.update()
    assert max(Counter(steps).values()) <= 2
    assert len(steps) > 80
    assert 40 < slow.tick - began <= len(steps)


def test_the_stopwatch_of_a_slow_computer_also_follows_advance_inside_a_step():
    net, readings = tw.testing.Network(), []
    solo = tw.host(Counting, network=net)
    net.slow(solo, step=0.002)
    in_step.append(
        lambda: (readings.append(net.stopwatch()), net.advance(0.003), readings.append(net.stopwatch()))
    )
    play(net, [solo], 0.5)
    assert readings[1] - readings[0] == pytest.approx(0.003)


@pytest.mark.parametrize("frames_a_second", [8, 25, 55])
def test_slow_frames_come_at_their_rate_whatever_the_rate_of_the_loop(frames_a_second):
    net = tw.testing.Network()
    server, client = start(net, "snapshots")

    def frames_in_ten_seconds():
        pictures = set()
        for _ in range(600):
            play(net, [server], 1 / 60)
            net.inject(b"", server.address, client_address)
            client.update()
            pictures.add(client.stats.drops["length"])
        return len(pictures)

    addresses = set()
    net.tap(lambda data, source, destination: addresses.add(source))
    play(net, [server, client], 0.5)
    [client_address] = addresses - {server.address}
    net.slow(client, frame=1 / frames_a_second)
    assert frames_in_ten_seconds() == pytest.approx(10 * frames_a_second, abs=1)
    net.slow(client)
    assert frames_in_ten_seconds() > 590


def test_what_a_slow_computer_sends_leaves_when_its_work_is_done():
    def ticks_behind(step):
        net = tw.testing.Network()
        server, client = start(net, "snapshots")
        net.slow(server, step=step)
        behind = 0
        for _ in range(60):
            play(net, [server, client], 1 / 60)
            behind += server.tick - client.latest.tick
        return behind

    assert ticks_behind(0.03) > ticks_behind(0)


@pytest.mark.parametrize(("direction", "up", "down"), [("both", 1, 1), ("up", 1, 0), ("down", 0, 1)])
def test_a_hold_keeps_datagrams_back_and_loses_none(direction, up, down):
    for is_sender, is_held in (True, up), (False, down):
        net = tw.testing.Network()
        held, other = sockets(net)
        net.hold(held, 0.1, every=0.3, direction=direction)
        got = arrivals(net, *((held, other) if is_sender else (other, held)), count=50, gap=0.01)
        expected = [max(n, n // 30 * 30 + 10 * is_held) / 100 for n in range(50)]
        assert [number for number, _ in got] == list(range(50))
        assert [at for _, at in got] == pytest.approx(expected)
        net.hold(held, 0)
        assert [at for _, at in arrivals(net, held, other, count=40, gap=0.01)] == pytest.approx(
            [n / 100 for n in range(40)]
        )


def test_a_spike_adds_latency_both_ways_and_ends_by_itself():
    net = tw.testing.Network(latency=0.02)
    one, other = sockets(net)
    for ends in (one, other), (other, one):
        net.spike(one, 0.1, latency=0.2)
        delays = [at - number / 100 for number, at in sorted(arrivals(net, *ends, count=20, gap=0.01))]
        assert delays == pytest.approx([0.22] * 10 + [0.02] * 10)


def test_an_uplink_is_one_queue_for_all_that_is_sent_and_none_for_what_is_received():
    net = tw.testing.Network()
    host, one, other = sockets(net, 3)
    net.uplink(host, 10_000, queue=2.05)
    for _ in range(30):
        host.send(bytes(972), one.addresses[0])
    assert arrivals(net, one, host, wait=0.2) == [(0, 0)]
    assert arrivals(net, host, other, size=972, wait=3) == [(0, pytest.approx(2, abs=0.005))]
    assert len(one.receive()) == 21
    net.uplink(host, None)
    assert arrivals(net, host, other, size=972) == [(0, 0)]


def test_a_seed_gives_one_run_under_all_of_them():
    def story():
        net, datagrams = tw.testing.Network(seed=4, latency=0.03, jitter=0.01, loss=0.05), []
        net.tap(lambda *datagram: datagrams.append((net.now, *datagram)))
        host, guest = start(net, "rollback")
        net.slow(guest, step=0.004, frame=0.05)
        net.hold(guest, 0.15, every=1)
        net.spike(host, 1, latency=0.1)
        net.uplink(host, 20_000)
        play(net, [host, guest], 3)
        assert guest.tick > 45
        return datagrams

    assert story() == story()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net, one: net.slow(one, step=-1), "step= must be seconds"),
        (lambda net, one: net.slow(one, frame="8"), "frame= must be seconds"),
        (lambda net, one: net.slow(object(), step=1), "not on this network"),
        (lambda net, one: net.hold(one, 1, every=0.5), "every= must be None or more"),
        (lambda net, one: net.hold(one, 1, direction="out"), "direction= must be"),
        (lambda net, one: net.spike(one, None, latency=1), "seconds= must be seconds"),
        (lambda net, one: net.uplink(one, 0), "bandwidth= must be bytes a second"),
        (lambda net, one: net.uplink(one, 1000, queue=-1), "queue= must be seconds"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    net = tw.testing.Network()
    with pytest.raises(ArgumentError, match=message):
        call(net, net.open(None, 0))
