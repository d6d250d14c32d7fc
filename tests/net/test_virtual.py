import itertools

import pytest

import tickwire as tw
from tests.lobby.parties import Guest, Host, run, settle
from tests.match.games import Diary
from tickwire.base.errors import ArgumentError, EndReason, Error
from tickwire.net.virtual import Network


def sockets(net, count=2):
    return [net.open(None, 0) for _ in range(count)]


def arrivals(net, sender, receiver, count=1, size=8, gap=0.001, wait=1.0):
    """Sends numbered datagrams, and returns each that arrives with the time of its arrival."""
    got, started = [], net.now
    for step in range(count + round(wait / gap)):
        if step < count:
            sender.send(step.to_bytes(size), receiver.addresses[0])
        got += [(int.from_bytes(data), net.now - started) for data, _ in receiver.receive()]
        net.advance(gap)
    return got


def test_a_seed_decides_everything():
    def story(seed):
        net = Network(seed, latency=0.05, jitter=0.02, loss=0.2, duplicate=0.1, corrupt=0.1)
        return arrivals(net, *sockets(net), count=200), net.entropy(16)

    assert story(1) == story(1)
    assert all(one != other for one, other in zip(story(1), story(2), strict=True))


def test_delay_is_the_latency_give_or_take_the_jitter():
    net = Network(latency=0.05, jitter=0.01)
    got = arrivals(net, *sockets(net), count=2000)
    delays = [at - number * 0.001 for number, at in got]
    assert (min(delays), max(delays)) == pytest.approx((0.04, 0.06), abs=0.0011)
    assert [number for number, _ in got] != list(range(2000))


@pytest.mark.parametrize(("fault", "share"), [("loss", 0.8), ("duplicate", 1.2), ("corrupt", 0.8)])
def test_each_fault_is_applied_once_even_if_both_ends_set_it(fault, share):
    net = Network()
    one, other = sockets(net)
    net.link(one, **{fault: 0.2})
    net.link(other, **{fault: 0.1})
    for _ in range(3000):
        one.send(b"intact", other.addresses[0])
    assert sum(data == b"intact" for data, _ in other.receive()) / 3000 == pytest.approx(share, abs=0.03)


def test_bursts_lose_the_same_share_in_whole_outages():
    net = Network(loss=0.2, burst=0.1)
    numbers = [number for number, _ in arrivals(net, *sockets(net), count=20_000, gap=0.01)]
    assert len(numbers) / 20_000 == pytest.approx(0.8, abs=0.03)
    assert {(after - before - 1) % 10 for before, after in itertools.pairwise(numbers)} == {0}


def test_a_capped_link_is_shared_and_its_queue_is_short():
    net = Network()
    one, two, narrow = sockets(net, 3)
    net.link(narrow, bandwidth=100_000)
    for _ in range(100):
        one.send(bytes(1000), narrow.addresses[0])
        two.send(bytes(1000), narrow.addresses[0])
    net.advance(0.05)
    assert len(narrow.receive()) == 5
    net.advance(10)
    assert len(narrow.receive()) in (5, 6)


def test_longer_than_the_mtu_vanishes():
    net = Network(mtu=1200)
    assert arrivals(net, *sockets(net), size=1200)
    assert not arrivals(net, *sockets(net), size=1201)


def test_a_link_replaces_the_networks_conditions_both_ways_for_one_endpoint():
    net = Network(latency=0.1)
    near, far, plain = sockets(net, 3)
    net.link(near, latency=0.01)
    net.link(near, jitter=0.0)
    pairs = [(near, plain), (plain, near), (plain, far)]
    assert [arrivals(net, *pair)[0][1] for pair in pairs] == pytest.approx([0.01, 0.01, 0.1])
    net.link(far, latency=0.3)
    assert arrivals(net, near, far)[0][1] == pytest.approx(0.3)


def test_isolation_and_partitions_last_until_healed():
    net = Network()
    a, b, c, d = everyone = sockets(net, 4)

    def reached():
        return {
            frozenset(pair) for pair in itertools.permutations(everyone, 2) if arrivals(net, *pair, wait=0)
        }

    net.partition([a, b], [c, d])
    assert reached() == {frozenset((a, b)), frozenset((c, d))}
    net.isolate(a)
    assert reached() == {frozenset((c, d))}
    net.heal()
    assert len(reached()) == 6


def test_a_drifting_view_has_its_own_clock_on_the_same_network():
    net = Network(latency=0.01)
    fast = net.drifting(1.25)
    host = Host(net)
    guest = Guest(fast, host.address)
    net.link(guest, latency=0.02)
    settle(net, host, guest)
    assert guest.admitted
    assert fast.now == pytest.approx(net.now * 1.25)


def test_a_tap_sees_and_drops_and_inject_delivers():
    net = Network()
    one, other = sockets(net)
    seen = []
    net.tap(lambda *datagram: seen.append(datagram) or False)
    one.send(b"held", other.addresses[0])
    assert (seen, other.receive()) == ([(b"held", one.addresses[0], other.addresses[0])], [])
    net.inject(*seen[0])
    assert other.receive() == [(b"held", one.addresses[0])]


@pytest.mark.parametrize("address", ["127.0.0.1:7777", "localhost:7777", "localhost", ("::1", 7777)])
@pytest.mark.parametrize("host_first", [True, False])
def test_loopback_reaches_the_host_on_that_port(address, host_first):
    net = Network(latency=0.01)
    host = Host(net, bind=None, port=7777) if host_first else None
    guest = Guest(net, address)
    settle(net, host or Host(net, bind=None, port=7777), guest)
    assert guest.admitted


def test_hosts_on_one_port_are_on_different_machines():
    net = Network()
    hosts = [Host(net, bind=None, port=7777) for _ in range(2)]
    guests = [Guest(net, host.address, name=str(number)) for number, host in enumerate(hosts)]
    run(net, hosts + guests, 1)
    assert [[guest.name for guest in host.guests] for host in hosts] == [["0"], ["1"]]
    Host(net, bind="192.0.2.1", port=7777)
    with pytest.raises(Error, match="already in use"):
        Host(net, bind="192.0.2.1", port=7777)


def test_a_session_without_a_socket_can_be_named_and_a_stranger_cannot():
    net = Network()
    solo = tw.host(Diary, network=net)
    assert solo.address is None
    net.link(solo, loss=1.0)
    net.isolate(solo)
    assert arrivals(net, *sockets(net))
    with pytest.raises(ArgumentError, match="not on this network"):
        net.isolate(object())


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Network(loss=5), "0.05 is 5%"),
        (lambda: Network(latency=-1), "latency="),
        (lambda: Network(jitter=float("nan")), "jitter="),
        (lambda: Network(bandwidth=0), "bandwidth="),
        (lambda: Network(seed=0.05), "seed="),
        (lambda: Network().advance(-1), "seconds"),
        (lambda: Network().link(None, lag=1), "latency, jitter"),
        (lambda: Network().drifting(0), "rate"),
        (lambda: tw.host(Diary, network=Network), "network="),
    ],
)
def test_wrong_arguments_are_named(mistake, words):
    with pytest.raises(ArgumentError, match=words):
        mistake()


def test_replies_follow_a_client_whose_port_and_then_ip_change_and_stay_there():
    net = Network(latency=0.02)
    host = Host(net)
    guest = Guest(net, host.address)
    settle(net, host, guest)
    link = host.guests[0].connection
    for same_ip in (True, False):
        old, delayed = link.address, []
        net.tap(lambda *datagram, delayed=delayed: delayed.append(datagram) or False)
        guest.connection.send_unreliable(b"late")
        guest.update()
        net.tap(None)
        net.rebind(guest, same_ip=same_ip)
        guest.connection.send(b"moved")
        run(net, [host, guest], 1)
        net.inject(*delayed[0])
        link.send(b"reply")
        run(net, [host, guest], 0.1, lambda: guest.inbox)
        assert link.address == guest.io.address != old
        assert (old[0] == link.address[0]) == same_ip
        assert (host.inbox[-2:], guest.inbox.pop()) == ([b"moved", b"late"], b"reply")


def test_a_host_that_answers_from_its_other_address_is_given_up_with_advice():
    net = Network()
    host = Host(net)
    second = ("192.0.2.2", host.address[1])
    guest = Guest(net, second)

    def route(data, source, destination):
        if destination == second:
            net.inject(data, source, host.address)
        # The guest's firewall admits only the address that it contacted.
        return source != host.address

    net.tap(route)
    settle(net, host, guest, seconds=6)
    assert guest.closure.reason == EndReason.unreachable
    assert "bind" in guest.closure.message
