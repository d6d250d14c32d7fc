import traceback
from types import SimpleNamespace

import pytest

from tests.lobby.parties import IDENTITY, Guest, Host, run
from tests.relay.rig import virtual_relay
from tickwire.base.errors import ArgumentError
from tickwire.lobby import Admission, Invite, JoinAttempt, Keyring, Target
from tickwire.net import format_address
from tickwire.net.virtual import Network
from tickwire.relay.forwarder import Forwarder
from tickwire.relay.settings import Limits
from tickwire.transport import KeyPair

SECRET = b"attack at dawn, by the north road"


class Match:
    """A host and two guests that can reach nothing but the relays."""

    def __init__(self, net, relays, given=None):
        self.net, self.relays = net, relays
        self.host = Host(net, relay=given or [relay.name for relay in relays])
        self.guests = [Guest(net, self.host.invite) for _ in range(2)]
        self.players = [self.host, *self.guests]
        self.seen = []
        net.tap(self.only_relays)
        self.run(5, lambda: all(guest.admitted for guest in self.guests))

    def only_relays(self, data, source, destination):
        self.seen.append(data)
        return 7778 in (source[1], destination[1])

    def run(self, seconds, until=None):
        return run(self.net, self.players + self.relays, seconds, until)

    def exchange(self, seconds):
        """Each guest and the host must hear from the other within that time."""
        for player in self.players:
            player.inbox.clear()
        for guest in [*self.guests, *self.host.guests]:
            guest.connection.send(SECRET)
        return self.run(seconds, lambda: [len(player.inbox) for player in self.players[:3]] == [2, 1, 1])


def rooms_on(relays):
    return [len(relay.forwarder.rooms) for relay in relays]


def test_an_invite_works_at_once_and_the_relay_sees_only_ciphertext_that_fits_any_path():
    net = Network(latency=0.02)
    match = Match(net, [virtual_relay(net)])
    match.exchange(0.5)
    match.host.guests[0].connection.send_bulk(SECRET * 5000)
    match.run(10, lambda: any(SECRET * 5000 in guest.inbox for guest in match.guests))
    assert not any(SECRET in data or IDENTITY.game.encode() in data for data in match.seen)
    assert 1100 < max(map(len, match.seen)) <= 1200
    for player in match.players:
        player.io.close()
    run(net, match.relays, 0.1)
    assert rooms_on(match.relays) == [0]


@pytest.mark.parametrize("seed", range(5))
def test_a_match_moves_when_its_relay_dies_and_keeps_its_addresses(seed):
    net = Network(seed, latency=0.02, jitter=0.005, loss=0.05)
    match = Match(net, [virtual_relay(net) for _ in range(3)])
    match.run(15)
    assert rooms_on(match.relays) == [1, 0, 0]
    addresses = [guest.connection.address for guest in match.host.guests]
    del match.relays[0]
    match.exchange(4)
    match.run(15)
    assert rooms_on(match.relays) == [1, 0]
    assert [guest.connection.address for guest in match.host.guests] == addresses
    late = Guest(net, match.host.invite)
    match.players.append(late)
    match.run(3, lambda: late.admitted)


def test_a_relay_that_stops_gracefully_is_left_without_waiting_for_silence():
    net = Network(latency=0.02)
    match = Match(net, [virtual_relay(net) for _ in range(2)])
    match.run(15)
    match.relays.pop(0).close()
    match.exchange(0.8)


def test_a_player_who_alone_loses_the_relay_is_met_on_another():
    net = Network(latency=0.02)
    match = Match(net, [virtual_relay(net) for _ in range(2)])
    match.run(15)
    broken = {match.guests[0].io.address, match.relays[0].address}
    net.tap(lambda data, *ends: match.only_relays(data, *ends) and set(ends) != broken)
    match.exchange(4)
    match.run(20)
    match.exchange(0.3)
    assert set(match.relays[1].forwarder.rooms.by_address) == {
        match.host.address,
        match.guests[0].io.address,
    }


def test_a_restarted_relay_and_a_rebound_nat_cost_only_a_moment():
    net = Network(latency=0.02)
    match = Match(net, [virtual_relay(net, "192.0.2.8", token="key")], "key@192.0.2.8")
    net.isolate(match.relays[0])
    match.relays[0].close()
    match.relays[0] = virtual_relay(net, "192.0.2.8", token="key")
    match.exchange(2)
    for player in match.players:
        net.rebind(player)
        match.exchange(2)
    assert len(match.relays[0].forwarder.rooms.by_address) == 3


def test_the_access_token_is_neither_in_the_invite_nor_on_the_wire():
    net = Network()
    relay = virtual_relay(net, token="p@ss word")
    match = Match(net, [relay], f"p@ss word@{relay.name}")
    assert not any(b"p@ss" in data for data in match.seen)
    assert "p@ss" not in repr(Invite.parse(match.host.invite))


def test_a_full_relay_is_passed_over():
    net = Network(latency=0.02)
    relays = [virtual_relay(net, limits=Limits(rooms=0)), virtual_relay(net)]
    Match(net, relays).exchange(0.5)


def test_a_guest_can_pass_the_invite_on():
    net = Network(latency=0.02)
    match = Match(net, [virtual_relay(net)])
    guest = match.guests[0]
    assert guest.io.invite(match.host.keys, guest.connection.address) == match.host.invite


def test_a_player_who_came_directly_plays_on_without_the_relay():
    net = Network(latency=0.02)
    host = Host(net, relay="192.0.2.9")
    guest = Guest(net, host.address)
    run(net, [host, guest], 8)
    assert (guest.admitted, host.io.failure) == (True, None)


def test_members_can_dial_each_other_and_the_invite_outlives_the_host_and_the_first_relay():
    net = Network(latency=0.02)
    match = Match(net, [virtual_relay(net) for _ in range(2)])
    successor, voter = match.guests
    successors_address = next(
        each.connection.address
        for each in match.host.guests
        if each.connection.handshake_hash == successor.connection.handshake_hash
    )
    match.host.io.close()
    del match.relays[0]
    admission, arrivals = (
        Admission(successor.io.endpoint, Keyring(match.host.keys), IDENTITY, lambda _: False),
        [],
    )

    def admit_joiners():
        for joining in admission.poll():
            joining.admit()
            arrivals.append(joining.name)

    key = KeyPair.generate(net.entropy)
    target = Target((successors_address,), token=match.host.keys.token)
    voter.attempt = JoinAttempt(voter.io.endpoint, target, key, IDENTITY, name="voter", password=None)
    match.players = [successor, voter, SimpleNamespace(update=admit_joiners)]
    match.run(4, lambda: voter.admitted)

    successor.io.set_hosting(True)
    fresh = successor.io.invite(match.host.keys)
    assert voter.io.invite(match.host.keys, voter.attempt.connection.address) == fresh != match.host.invite
    late = [Guest(net, fresh, name="fresh"), Guest(net, match.host.invite, name="old")]
    match.players += late
    match.run(3, lambda: all(guest.admitted for guest in late))
    assert arrivals == ["voter", "fresh", "old"]
    assert late[1].connection.address == successors_address


def test_a_frozen_host_is_not_told_that_the_relay_is_dead():
    net = Network(latency=0.02)
    relay = virtual_relay(net)
    host = Host(net, relay=relay.name)
    run(net, [host, relay], 0.01)
    net.advance(120)
    failures = set()
    run(net, [host, SimpleNamespace(update=lambda: failures.add(host.io.failure)), relay], 6)
    assert (failures, rooms_on([relay])) == ({None}, [1])


@pytest.mark.parametrize(
    ("relay", "words", "within"),
    [
        ("nowhere.invalid:7778", "'nowhere.invalid' is unknown", 0.1),
        ("192.0.2.9:7778", "no answer from the relay at 192.0.2.9:7778", 5),
        ("192.0.2.8:7778", "access token", 0.2),
        ("wrong@192.0.2.8:7778", "access token", 0.2),
    ],
)
def test_a_relay_that_cannot_be_used_is_a_failure_with_a_cause(relay, words, within):
    net = Network()
    server, host = virtual_relay(net, "192.0.2.8", token="right"), Host(net, relay=relay)
    run(net, [server, host], within, lambda: host.io.failure)
    assert words in host.io.failure


def test_the_invite_to_a_finished_match_says_so_before_the_handshake_times_out():
    net = Network()
    relay = virtual_relay(net)
    host = Host(net, relay=relay.name)
    host.io.close()
    guest = Guest(net, host.invite)
    run(net, [relay, guest], 6, lambda: guest.io.failure)
    assert "may be over" in guest.io.failure
    assert guest.closure is None


@pytest.mark.parametrize(
    "relay",
    [
        "",
        [],
        ["a:1"] * 9,
        ("host", 7778),
        7778,
        "hush@host:port",
        "hush:host:7778",
        "hush host",
        "host@hush!",
    ],
)
def test_a_wrong_relay_argument_is_refused_without_showing_its_token(relay):
    with pytest.raises(ArgumentError) as refusal:
        Host(Network(), relay=relay)
    assert "hush" not in "".join(traceback.format_exception(refusal.value))


class DualStackRelay:
    """One relay at two addresses, which sees each player at two addresses as well."""

    def __init__(self, net):
        self.net, self.forwarder = net, Forwarder(net.entropy)
        self.sockets = {"": net.open(None, 7778), "::ffff:": net.open(None, 7778)}
        self.names = [format_address(each.address) for each in self.sockets.values()]

    def update(self):
        arrived = [
            (data, (prefix + host, port))
            for prefix, socket in self.sockets.items()
            for data, (host, port) in socket.receive()
        ]
        for data, (host, port) in self.forwarder.handle(arrived, self.net.now):
            prefix, colon, ip = host.rpartition(":")
            self.sockets[prefix + colon].send(data, (ip, port))


@pytest.mark.parametrize("seed", range(3))
def test_a_relay_with_two_addresses_loses_nothing_and_either_will_do(seed):
    net = Network(seed, latency=0.02, jitter=0.01)
    relay = DualStackRelay(net)
    match = Match(net, [relay], relay.names)
    for _ in range(100):
        match.exchange(0.2)
        match.run(0.1)
    assert relay.forwarder.drops["stranger"] == 0
    for socket in relay.sockets.values():
        net.tap(lambda _, *ends, dead=socket.address: dead not in ends)
        match.run(3)
        match.exchange(0.5)


def test_a_host_that_plays_on_is_warned_once_for_each_outage_of_its_relay(caplog):
    net = Network(latency=0.02)
    host = Host(net, relay="192.0.2.9")
    players = [host, Guest(net, host.address)]
    run(net, players, 20)
    [warning] = caplog.messages
    assert "no answer from the relay at 192.0.2.9:7778" in warning
    relay = virtual_relay(net, "192.0.2.9")
    players.append(Guest(net, host.invite))
    run(net, [relay, *players], 10)
    assert (players[-1].admitted, len(caplog.messages)) == (True, 1)
    players.pop()
    run(net, players, 3)
    assert len(caplog.messages) == 1
    run(net, players, 20)
    assert caplog.messages == [warning, warning]
