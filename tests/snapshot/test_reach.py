"""A server that is reached through relays, or found on the local network."""

import random

import pytest

import tickwire as tw
from tests.lobby.parties import run
from tests.relay.rig import Talker, Tally, Total, virtual_relay
from tests.relay.test_sessions import relayed_network
from tests.snapshot.games import Ball, Puppet


def test_killing_a_relay_loses_no_command_and_the_frames_go_on():
    net, relays = relayed_network(2, loss=0.05)
    server = tw.serve(Tally, relay=[relay.name for relay in relays], network=net)
    talker = Talker(tw.connect(Tally, server.invite, network=net))
    run(net, [server, talker, *relays], 5, lambda: talker.sent > 30)
    survivors = [server, talker, relays[1]]
    run(net, survivors, 1)
    talker.talking = False
    run(net, survivors, 6, lambda: talker.session.latest.entities == {0: Total(talker.sent)})
    assert server.game.said == {0: list(range(talker.sent))}


def test_a_frame_of_many_datagrams_fits_through_a_relay():
    net, relays = relayed_network(mtu=1200)
    server, chance = tw.serve(Puppet, relay=relays[0].name, network=net), random.Random(1)
    server.update()
    server.game.world = {n: Ball(heading=chance.random()) for n in range(3000)}
    client = tw.connect(Puppet, server.invite, network=net)
    run(net, [server, client, *relays], 5, lambda: client.latest)
    assert client.latest.entities == server.game.world


def test_a_relay_that_refuses_the_token_ends_the_server_with_the_cause():
    net = tw.testing.Network()
    relay = virtual_relay(net, token="right")
    server = tw.serve(Tally, relay=f"wrong@{relay.name}", network=net)
    events = []
    for _ in range(60):
        net.advance(1 / 60)
        relay.update()
        events += server.update()
    (ended,) = (event for event in events if isinstance(event, tw.Ended))
    assert (ended.reason, server.active) == (tw.EndReason.unreachable, False)
    assert "access token" in ended.message


def test_a_dead_relay_does_not_end_the_match_of_clients_who_came_directly():
    net = tw.testing.Network()
    relay = virtual_relay(net)
    server = tw.serve(Tally, relay=relay.name, network=net)
    client = tw.connect(Tally, server.address, network=net)
    run(net, [server, client], 12)
    assert server.active
    assert client.latest.tick > 11 * 30


@pytest.mark.parametrize("ending", ["close", "finish"])
def test_a_server_is_listed_until_it_ends(ending):
    net = tw.testing.Network()
    server = tw.serve(Puppet, max_players=3, password="secret", advertise=True, network=net)
    with tw.discover(Puppet, network=net) as lan:
        run(net, [server, lan], 2, lambda: lan.matches)
        (found,) = lan.matches
        assert (found.name, found.max_players, found.password) == ("Puppet", 3, True)
        if ending == "close":
            server.close()
        else:
            server.game.script = lambda tick: tick.end()
        run(net, [server, lan], 0.5, lambda: not lan.matches)
