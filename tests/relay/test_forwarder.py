import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.lobby.parties import run
from tests.relay.rig import Occupant, virtual_relay
from tickwire.net.virtual import Network
from tickwire.relay import forwarder, packets
from tickwire.relay.fairness import origin_of
from tickwire.relay.packets import DATA, Join, Leave, Ping, Reason, Refusal
from tickwire.relay.settings import Limits

RED, BLUE = b"r" * 16, b"b" * 16


class Scene:
    def __init__(self, **settings):
        self.net = Network()
        self.relay = virtual_relay(self.net, **settings)
        self.counts = self.relay.forwarder
        self.parties = [self.relay]
        self.seen = []
        self.net.tap(lambda *datagram: self.seen.append(datagram))

    def enter(self, room, **options):
        occupant = Occupant(self.net, self.relay.address, room, **options)
        self.parties.append(occupant)
        self.run(0.1)
        return occupant

    def run(self, seconds):
        run(self.net, self.parties, seconds)

    def answers_to(self, datagram, source):
        self.run(0.01)
        self.relay.update()
        self.seen.clear()
        self.net.inject(datagram, source, self.relay.address)
        self.relay.update()
        return [(data, destination) for data, _, destination in self.seen]

    def sent(self, kind):
        return next(packet for data, *_ in self.seen if isinstance(packet := packets.decode(data), kind))


def test_a_request_with_any_wrong_bit_gets_no_answer():
    scene = Scene()
    address = scene.enter(RED).socket.address
    post = packets.Post(
        scene.sent(Ping).nonce, bytes(16), bytes(16), bytes(packets.SEALED_BYTES), bytes(8), b""
    )
    for request in map(packets.encode, (scene.sent(Ping), scene.sent(Join), post)):
        assert scene.answers_to(request, address)
        for bit in range(8 * len(request)):
            damaged = (int.from_bytes(request) ^ 1 << bit).to_bytes(len(request))
            scene.net.advance(0.01)
            assert scene.counts.handle([(damaged, address)], scene.net.now) == []


def test_only_members_of_one_room_reach_each_other():
    scene = Scene()
    one, two, outsider = scene.enter(RED), scene.enter(RED), scene.enter(BLUE)
    datagram = DATA + two.id + b"hello"
    assert scene.answers_to(datagram, one.socket.address) == [(DATA + one.id + b"hello", two.socket.address)]
    assert scene.answers_to(datagram, outsider.socket.address) == []
    assert scene.answers_to(datagram, ("192.0.2.1", 9)) == []
    assert scene.answers_to(datagram + bytes(1200), one.socket.address) == []
    assert scene.counts.drops == {"no_receiver": 1, "stranger": 1, "size": 1}


def test_an_unproven_address_gets_no_state_and_no_more_than_it_sent():
    scene = Scene()
    scene.enter(RED)
    join, nonce = scene.sent(Join), bytes(8)
    smallest_join = Join(nonce, False, b"", RED, b"", bytes(32))
    for question in (Ping(nonce, packets.VERSION, False), Ping(nonce, 99, False), join, smallest_join):
        [(answer, _)] = scene.answers_to(packets.encode(question), ("192.0.2.1", 9))
        assert len(answer) <= len(packets.encode(question))
    assert scene.answers_to(packets.encode(Ping(nonce, packets.VERSION, False, b"")), ("192.0.2.1", 9)) == []
    assert len(scene.counts.rooms.by_address) == 1


def test_a_members_id_cannot_be_taken_without_its_key():
    scene = Scene()
    owner = scene.enter(RED)
    join, elsewhere = scene.sent(Join), ("192.0.2.1", 9)
    [(answer, _)] = scene.answers_to(packets.encode(join), elsewhere)
    join.cookie = packets.decode(answer).cookie
    assert scene.answers_to(packets.encode(join), elsewhere) == []
    assert scene.answers_to(packets.encode(Leave(bytes(8))), owner.socket.address) == []
    assert list(scene.counts.rooms.by_address) == [owner.socket.address]
    assert scene.counts.drops["signature"] == 1


def test_another_protocol_version_is_told_so():
    [(answer, _)] = Scene().answers_to(packets.encode(Ping(bytes(8), 2, False)), ("192.0.2.1", 9))
    assert packets.decode(answer) == Refusal(bytes(8), Reason.version)


@pytest.mark.parametrize(
    ("limit", "room", "words"),
    [
        ("rooms", BLUE, "another match"),
        ("address_rooms", BLUE, "another match"),
        ("peers", RED, "another player"),
        ("room_peers", RED, "another player"),
        ("address_peers", RED, "another player"),
    ],
)
def test_each_limit_refuses_and_is_freed_by_expiry(limit, room, words):
    scene = Scene(limits=Limits(**{limit: 1}, idle_seconds=3))
    first, second = scene.enter(RED, bind="192.0.2.1"), scene.enter(room, bind="192.0.2.1")
    scene.run(5)
    assert first.member.failure is None
    assert words in second.member.failure
    scene.parties.remove(first)
    scene.run(6)
    assert list(scene.counts.rooms.by_address) == [second.socket.address]
    assert len(scene.counts.rooms) == 1


def test_an_ipv6_line_counts_as_one_sender():
    assert (
        origin_of(("2001:db8::1", 1))
        == origin_of(("2001:db8::ffff:2", 2))
        != origin_of(("2001:db8:0:1::1", 1))
    )


def test_a_noisy_member_is_held_to_its_share_and_the_rest_lose_nothing():
    scene = Scene(limits=Limits(rate=1000))
    noisy, victim, mate, one, two = [scene.enter(room) for room in (RED, RED, RED, BLUE, BLUE)]
    for _ in range(120):
        for sender, receiver, count in ((noisy, victim, 100), (victim, mate, 1), (one, two, 1)):
            for _ in range(count):
                sender.socket.send(DATA + receiver.id, scene.relay.address)
        scene.run(0.01)
    assert len(mate.inbox) == len(two.inbox) == 120
    assert len(victim.inbox) == pytest.approx(750 * 2.5, rel=0.05)


def test_a_flood_of_room_requests_holds_up_only_its_own_address(monkeypatch):
    monkeypatch.setattr(forwarder, "MAX_JOINS_PER_ADDRESS_PER_SECOND", 20)
    scene = Scene()
    rooms = [number.to_bytes(16) for number in range(50)]
    scene.parties += [Occupant(scene.net, scene.relay.address, room, bind="192.0.2.6") for room in rooms]
    scene.run(0.3)
    honest = scene.enter(RED)
    assert honest.socket.address in scene.counts.rooms.by_address
    assert 2 <= len(scene.counts.rooms) <= 1 + 20 * 0.4


@given(st.integers(0, 2**32), st.binary(max_size=40))
def test_damaged_packets_raise_nothing_at_either_end(seed, noise):
    scene, chance = Scene(), random.Random(seed)
    one, two = scene.enter(RED), scene.enter(RED)
    for data, source, destination in list(scene.seen):
        at = chance.randrange(len(data))
        for damaged in (noise, data[:at], data[:at] + noise + data[at + 1 :]):
            scene.net.inject(damaged, source, destination)
    scene.run(1.5)
    one.socket.send(DATA + two.id + b"still here", scene.relay.address)
    scene.run(0.05)
    assert (b"still here", one.id) in two.inbox


def test_moving_to_a_full_address_is_refused_but_a_new_port_there_is_not():
    scene = Scene(limits=Limits(address_peers=1))
    settled, mover = scene.enter(RED, bind="192.0.2.1"), scene.enter(RED, bind="192.0.2.2")
    before = mover.socket.address
    for occupant in (settled, mover):
        occupant.socket = scene.net.open("192.0.2.1", 0)
    scene.run(3)
    assert set(scene.counts.rooms.by_address) == {settled.socket.address, before}
    assert scene.counts.refusals["peers"]
