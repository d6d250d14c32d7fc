"""Whom a relay serves. On the virtual network a global address is only a label."""

import hashlib
import hmac

import pytest

import tickwire as tw
from tests.lobby.parties import run
from tests.relay.rig import Occupant, Tally, virtual_relay
from tests.relay.test_forwarder import RED, Scene
from tickwire.relay import packets
from tickwire.relay.packets import DATA, Join, Ping, Reason

HOME, ABROAD = "192.168.1.20", "11.0.0.1"


class Machine:
    """The virtual network, for a session whose socket is to have this IP address."""

    def __init__(self, net, ip):
        self._net, self._ip = net, ip

    def __getattr__(self, name):
        return getattr(self._net, name)

    def open(self, bind, port):
        return self._net.open(self._ip, 0)


class Party:
    def __init__(self, session):
        self.session, self.events = session, []

    def update(self):
        self.events += self.session.update()


def meet(host_ip, guest_ip, prefix="", **settings):
    net = tw.testing.Network(latency=0.02)
    relay = virtual_relay(net, **settings)
    host = Party(tw.host(Tally, players=2, relay=prefix + relay.name, network=Machine(net, host_ip)))
    guest = Party(tw.join(Tally, host.session.invite, network=Machine(net, guest_ip)))
    run(net, [relay, host, guest], 1)
    return relay.forwarder, host, guest


def assert_told_the_cure(party):
    [ended] = party.events
    assert ended.reason == tw.EndReason.unreachable
    assert all(words in ended.message for words in ("own networks", "--token", "--open"))


def test_strangers_cannot_play_through_a_relay_with_no_token():
    relay, host, guest = meet(ABROAD, "12.0.0.1")
    assert_told_the_cure(host)
    assert_told_the_cure(guest)
    assert (len(relay.rooms), relay.forwarded, list(relay.refusals)) == (0, 0, ["network"])


def test_an_invite_does_not_take_a_stranger_through_it_and_the_host_waits_on():
    relay, host, guest = meet(HOME, ABROAD)
    assert_told_the_cure(guest)
    assert (host.session.active, len(relay.rooms.by_address), relay.forwarded) == (True, 1, 0)


@pytest.mark.parametrize(
    ("ips", "settings"),
    [
        ((HOME, "100.64.0.9"), {}),
        (("fd00::1", "10.0.0.9"), {}),
        ((ABROAD, "12.0.0.1"), {"prefix": "key@", "token": "key"}),
        ((ABROAD, "12.0.0.1"), {"serves": lambda _: True}),
    ],
)
def test_those_whom_it_is_meant_for_play(ips, settings):
    relay, host, guest = meet(*ips, **settings)
    assert min(host.session.tick, guest.session.tick, relay.forwarded) > 0


def test_a_token_is_needed_on_the_relays_own_networks_too():
    _, host, _ = meet(HOME, HOME, token="key")
    assert "access token" in host.events[-1].message


def test_a_neighbours_packets_get_a_stranger_only_a_short_refusal():
    scene = Scene()
    neighbour = scene.enter(RED)
    for question in map(packets.encode, (scene.sent(Ping), scene.sent(Join))):
        [(answer, _)] = scene.answers_to(question, (ABROAD, 9))
        assert packets.decode(answer).reason == Reason.network
        assert len(answer) <= len(question)
    assert scene.answers_to(DATA + neighbour.id + b"hello", (ABROAD, 9)) == []


def test_a_member_cannot_take_its_place_abroad():
    net = tw.testing.Network()
    relay = virtual_relay(net)
    mover = Occupant(net, relay.address, RED, bind=HOME)
    run(net, [relay, mover], 1)
    mover.socket = net.open(ABROAD, 0)
    run(net, [relay, mover], 3)
    assert [ip for ip, _ in relay.forwarder.rooms.by_address] == [HOME]


def grant_under(key):
    return hmac.digest(key, b"tickwire relay room" + RED, "sha256")[:8]


@pytest.mark.parametrize("token", ["hush", "a" * 31])
def test_a_guess_at_a_short_token_costs_a_scrypt(token):
    stretched = hashlib.scrypt(token.encode(), salt=b"tickwire relay token", n=2**14, r=8, p=1, dklen=32)
    assert packets.grant_for(token, RED) == grant_under(stretched) != grant_under(token.encode())


def test_a_long_token_is_the_key_of_its_grants_as_it_is():
    assert packets.grant_for("0f" * 16, RED) == grant_under(b"0f" * 16)
