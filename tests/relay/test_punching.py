"""`punch=True` on the virtual network, behind simulated routers."""

import itertools
from collections import Counter

import msgspec
import pytest

import tickwire as tw
from tests.lobby.parties import Guest, run
from tests.relay.nats import KINDS, Router, can_punch
from tests.relay.rig import Talker, Tally, virtual_relay
from tickwire.base.identity import Identity
from tickwire.model.declaration import spec_of
from tickwire.relay import direct_path
from tickwire.relay.probes import DIRECT, PROBE, Offer, Opened, Probe, Willing, decode_note, encode_note
from tickwire.snapshot.messages import Request

MODES = {"lockstep": {}, "rollback": {"sync": tw.Rollback()}, "snapshot": None}


class Pair:
    """A host and a guest behind routers, who count up in commands. `paths_work` cuts all but the relay's."""

    def __init__(
        self, kinds=("firewalled", "firewalled"), mode="lockstep", punch=(True, True), hops=1, **conditions
    ):
        self.net = net = tw.testing.Network(**{"latency": 0.025} | conditions)
        self.relay = virtual_relay(net, "192.0.2.1")
        self.routers = [Router(net, 1 + number, kind, hops) for number, kind in enumerate(kinds)]
        self.seen, self.paths_work = [], True
        net.tap(self._watch)
        opener, joiner = (tw.serve, tw.connect) if mode == "snapshot" else (tw.host, tw.join)
        settings = (MODES[mode] or {}) | {"max_players": 4, "relay": self.relay.name, "punch": punch[0]}
        self.host = opener(Tally, network=self.routers[0].machine(), **settings)
        self.guest = joiner(Tally, self.host.invite, punch=punch[1], network=self.routers[-1].machine())
        self.talker = Talker(self.guest)
        self.parties = [self.relay, self.host, self.talker]
        self.run(5, lambda: self.guest.player is not None)

    def _watch(self, data, source, destination):
        self.seen.append((data, source, destination))
        return self.paths_work or 7778 in (source[1], destination[1])

    @property
    def routes(self):
        return {self.host.stats.route, self.guest.stats.route}

    def run(self, seconds, until=None):
        return run(self.net, self.parties, seconds, until)

    def reach(self, route, seconds=2):
        return self.run(seconds, lambda: self.routes == {route})

    def finish(self):
        """Every command has run, once and in order."""
        self.run(0.5)
        self.talker.talking = False
        self.run(2, lambda: self.host.game.said.get(self.guest.player) == list(range(self.talker.sent)))
        assert self.talker.sent > 10

    @property
    def stalls(self):
        return [event for event in self.talker.events if isinstance(event, tw.Stalled | tw.PlayerAbsent)]


@pytest.mark.parametrize("kinds", list(itertools.product(KINDS, repeat=2)), ids="-".join)
def test_a_match_goes_direct_where_the_routers_allow_and_plays_either_way(kinds):
    pair = Pair(kinds)
    assert pair.routes == {"relay"}
    pair.reach("direct") if can_punch(*kinds) else pair.run(2)
    pair.finish()
    assert pair.routes == {"direct" if can_punch(*kinds) else "relay"}
    assert not pair.stalls


@pytest.mark.parametrize("kind", ["firewalled", "random"])
def test_two_players_behind_one_router_meet_on_their_own_network(kind):
    pair = Pair([kind])
    pair.reach("direct")
    pair.finish()
    assert {to[0][:8] for data, _, to in pair.seen if data.startswith(DIRECT)} == {"192.168."}


@pytest.mark.parametrize("latency", [0.0, 0.1])
def test_routers_that_an_early_probe_would_spoil_are_passed_at_any_distance(latency):
    Pair(["bare", "bare"], latency=latency).reach("direct")


def test_behind_a_second_nat_the_two_sides_start_together():
    pair = Pair(["bare", "bare"], hops=2, latency=0.05)
    pair.reach("direct")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", range(2))
def test_a_path_that_dies_is_left_within_two_seconds_and_found_again(mode, seed):
    pair = Pair(mode=mode, seed=seed, loss=0.05, jitter=0.01, mtu=1200)
    pair.reach("direct")
    pair.run(0.5)
    forwarded = pair.relay.forwarder.forwarded
    pair.run(0.2)
    assert pair.relay.forwarder.forwarded == forwarded
    assert not pair.stalls
    pair.paths_work = False
    pair.reach("relay")
    pair.run(2)
    pair.paths_work = True
    pair.reach("direct", 5)
    pair.finish()


def test_the_relay_takes_over_before_the_game_stalls():
    pair = Pair()
    pair.reach("direct")
    pair.paths_work = False
    pair.reach("relay")
    pair.finish()
    assert not pair.stalls


def test_a_quiet_match_keeps_its_mapping_and_its_place_on_the_relay():
    pair = Pair()
    pair.reach("direct")
    pair.talker.talking = False
    pair.host.pause()
    for _ in range(70):
        pair.run(1)
        assert pair.routes == {"direct"}
    assert len(pair.relay.forwarder.rooms.by_address) == 2


def test_a_direct_match_outlives_its_relay_and_still_ends_in_order():
    pair = Pair(mode="snapshot")
    pair.reach("direct")
    pair.parties.remove(pair.relay)
    pair.run(6)
    pair.finish()
    pair.host.kick(pair.guest.player)
    pair.run(1, lambda: not pair.guest.active)
    assert pair.talker.events[-1].reason == "kicked"


def test_a_router_that_restarts_is_punched_again():
    pair = Pair()
    pair.reach("direct")
    pair.routers[1].restart()
    pair.reach("relay")
    pair.reach("direct", 7)
    pair.finish()


def test_a_frozen_game_has_its_path_back_when_it_wakes():
    pair = Pair()
    pair.reach("direct")
    run(pair.net, [pair.relay, pair.host], 3)
    assert pair.host.stats.route == "relay"
    pair.reach("direct", 0.5)


def test_a_new_host_is_punched_to_and_one_relayed_guest_makes_the_hosts_route_relay():
    pair = Pair()
    routers = [Router(pair.net, number, "firewalled") for number in (8, 9)]
    pair.run(1, lambda: pair.host.code)
    willing, shy = (
        tw.join(Tally, pair.host.code, relay=pair.relay.name, punch=punch, network=router.machine())
        for router, punch in zip(routers, (True, False), strict=True)
    )
    pair.parties += [willing, shy]
    pair.run(3)
    assert [each.stats.route for each in (pair.host, pair.guest, willing, shy)] == [
        "relay",
        "direct",
        "direct",
        "relay",
    ]
    pair.host.close()
    pair.run(3)
    assert willing.stats.route == "direct"
    assert any(d.startswith(DIRECT) and to[0] == pair.routers[1].ip for d, _, to in pair.seen[-50:])


@pytest.mark.parametrize("punch", [(True, False), (False, True)])
@pytest.mark.parametrize("mode", ["lockstep", "snapshot"])
def test_one_end_alone_sends_nothing_past_the_relay(mode, punch):
    pair = Pair(["open", "open"], mode, punch)
    pair.finish()
    assert pair.routes == {"relay"}
    assert all(7778 in (source[1], to[1]) for _, source, to in pair.seen)


def test_the_route_of_a_match_without_a_relay_is_direct():
    net = tw.testing.Network()
    host = tw.host(Tally, players=2, punch=True, network=net)
    guest = tw.join(Tally, host.invite, punch=True, network=net)
    run(net, [host, guest], 2, lambda: guest.tick)
    assert host.stats.route == guest.stats.route == "direct"


class Modified:
    """A guest that writes its own notes, and a host with `punch=True`. `sent` counts what went past the relay."""

    def __init__(self, invited=True):
        self.net = net = tw.testing.Network(latency=0.01)
        self.relay = virtual_relay(net, "192.0.2.1")
        self.host = tw.serve(Tally, relay=self.relay.name, punch=True, timeout=100, network=net)
        identity = spec_of(Tally).identity("snapshot") if invited else Identity("snapshot", "Other", "", b"")
        self.guest = Guest(
            net, self.host.invite, identity=identity, request=msgspec.msgpack.encode(Request())
        )
        self.sent = []
        net.tap(lambda data, source, to: 7778 in (source[1], to[1]) or self.sent.append((data, to)))

    def say(self, *notes, seconds=1.0):
        for note in notes:
            self.guest.connection.send_note(encode_note(note))
        run(self.net, [self.relay, self.host, self.guest], seconds)

    @property
    def heard(self):
        return list(filter(None, map(decode_note, self.guest.connection.notes)))


def test_a_host_shows_no_address_to_a_guest_that_is_not_willing():
    modified = Modified()
    modified.say(Offer(1, (("192.0.2.9", 9999),)), Opened(1))
    assert [type(note) for note in modified.heard] == [Willing]
    assert modified.sent == []


def test_one_who_was_not_let_in_cannot_make_the_host_send_anything():
    modified = Modified(invited=False)
    modified.say(Willing(bytes(32)), Offer(1, (("192.0.2.9", 9999),)), Opened(1))
    assert modified.guest.closure.reason == "version"
    assert modified.heard == modified.sent == []


def test_a_guest_can_cause_only_a_few_small_probes_and_only_where_a_player_could_be():
    modified, third_party = Modified(), ("192.0.2.9", 9999)
    others = (
        ("127.0.0.1", 9999),
        ("224.0.0.1", 9999),
        ("255.255.255.255", 9999),
        ("fe80::1", 9999),
        ("192.0.2.9", 53),
    )
    modified.say(Willing(bytes(32)), seconds=0.3)
    for attempt in range(1, 11):
        modified.say(Offer(attempt, (third_party, *others)), Opened(attempt), seconds=1.5)
    assert Counter(to for _, to in modified.sent) == {third_party: 10 * direct_path.MAX_ATTEMPTS_AT_ONCE}
    assert max(len(data) for data, _ in modified.sent) < 50


def test_probes_with_a_forged_source_move_no_traffic_there():
    modified, third_party = Modified(), ("192.0.2.9", 9999)
    modified.say(Willing(bytes(32)))
    key = modified.heard[0].key
    [own_id] = [each.id for each in modified.relay.forwarder.rooms.by_address.values() if not each.hosting]
    first = Probe(own_id, False, 1, bytes(8))
    modified.net.inject(first.encode(bytes(32)), third_party, modified.host.address)
    modified.say(seconds=0.1)
    assert modified.sent == []
    for number in range(1, 50):
        for is_answer in (False, True):
            modified.net.inject(
                Probe(own_id, is_answer, number, bytes(8)).encode(key), third_party, modified.host.address
            )
        modified.net.inject(first.encode(key), ("192.0.2.10", 9999), modified.host.address)
        modified.say(seconds=0.05)
    assert modified.host.stats.route == "relay"
    assert {(data[:1], to) for data, to in modified.sent} == {(PROBE, third_party)}
    assert len(modified.sent) <= 16
    assert modified.host.stats.drops["punch"] == 50
