"""A few busy addresses must not lock the others out of a relay. They are only labels on the virtual network."""

import itertools

import pytest

from tests.relay.rig import Occupant
from tests.relay.test_forwarder import BLUE, RED, Scene
from tickwire.relay import fairness, forwarder, packets
from tickwire.relay.packets import Join, Ping
from tickwire.relay.settings import Limits


class Crowd:
    """Addresses that have proved themselves, and ask to join from ten ports each in every update."""

    def __init__(self, scene, count):
        self._scene, self._joins = scene, []
        for number in range(count):
            for port in range(1, 11):
                source, ping = (f"198.51.100.{number}", port), Ping(bytes(8), packets.VERSION, False)
                [(answer, _)] = scene.counts.handle([(packets.encode(ping), source)], scene.net.now)
                join = Join(bytes(8), False, packets.decode(answer).cookie, BLUE, bytes(8), bytes(32))
                self._joins.append((packets.encode(join), source))
            scene.run(0.05)

    def update(self):
        for datagram, source in self._joins:
            self._scene.net.inject(datagram, source, self._scene.relay.address)


@pytest.mark.parametrize("token", ["", "key"])
@pytest.mark.parametrize("addresses", [8, 100])
def test_a_crowd_that_is_always_first_does_not_keep_a_newcomer_out(token, addresses):
    scene = Scene(token=token or None)
    crowd = Crowd(scene, addresses)
    # Whatever the newcomer sends arrives behind the crowd's.
    scene.parties += [crowd]
    scene.run(0.2)
    honest = scene.enter(RED, token=token)
    scene.run(0.2)
    assert honest.socket.address in scene.counts.rooms.by_address
    checked = scene.counts.drops["signature"]
    assert checked == 0 if token else 0 < checked <= forwarder.MAX_JOINS_PER_SECOND * 0.6


def test_addresses_that_use_up_their_challenges_leave_some_for_the_others():
    scene, ping = Scene(), packets.encode(Ping(bytes(8), packets.VERSION, False))
    flood = [(ping, (f"198.51.100.{number}", 1)) for number in range(40) for _ in range(50)]
    answers = scene.counts.handle([*flood, (ping, ("192.0.2.1", 1))], 0.0)
    assert answers[-1][1] == ("192.0.2.1", 1)
    assert len(answers) <= forwarder.MAX_CHALLENGES_PER_SECOND / fairness.WINDOWS_PER_SECOND


@pytest.mark.parametrize("limit", ["rooms", "peers", "room_peers"])
def test_one_address_cannot_take_the_last_places(limit):
    scene = Scene(limits=Limits(**{limit: 16}))
    rooms = [number.to_bytes(16) if limit == "rooms" else RED for number in range(16)]
    scene.parties += [Occupant(scene.net, scene.relay.address, room, bind="192.0.2.6") for room in rooms]
    scene.run(0.3)
    assert len(scene.counts.rooms.by_address) == 14
    assert scene.enter(RED).socket.address in scene.counts.rooms.by_address


def scan(guesses, sources, seconds):
    """Each source tries a new code every second. Returns how many were looked up."""
    handles = (number.to_bytes(16) for number in itertools.count())
    return sum(guesses.take((source, 1), next(handles), now) for now in range(seconds) for source in sources)


def test_one_address_or_one_ipv6_site_gets_a_guess_in_ten_seconds():
    expected = pytest.approx(fairness.MAX_WRONG_CODES_AT_ONCE + 60, abs=1)
    assert scan(fairness.Guesses(), ["192.0.2.1"], 600) == expected
    assert scan(fairness.Guesses(), [f"2001:db8:0:{number}::1" for number in range(9)], 600) == expected


def test_a_scan_from_many_addresses_is_held_to_the_total_and_keeps_no_newcomer_out():
    guesses = fairness.Guesses()
    tried = scan(guesses, [f"10.0.{number // 250}.{number % 250}" for number in range(300)], 120)
    assert 1000 < tried <= fairness.MAX_WRONG_CODES_PER_SECOND * 130
    assert all(guesses.take((f"192.0.2.{number}", 1), bytes(16), 119) for number in range(50))


def test_right_codes_and_repeated_questions_cost_nothing():
    guesses, source = fairness.Guesses(), ("192.0.2.1", 1)
    for number in range(500):
        assert guesses.take(source, bytes(16), 0.0)
        assert guesses.take(source, (1 + number).to_bytes(16), 0.0)
        guesses.refund(source, (1 + number).to_bytes(16), 0.0)
