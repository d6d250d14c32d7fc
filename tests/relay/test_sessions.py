"""`relay=` as a game uses it."""

import pytest

import tickwire as tw
from tests.lobby.parties import run
from tests.relay.rig import Say, Talker, Tally, Total, all_heard, virtual_relay


def relayed_network(relays=1, **conditions):
    """Only traffic with a relay gets through, as if every player were behind a NAT."""
    net = tw.testing.Network(latency=0.02, **conditions)
    net.tap(lambda _, source, destination: 7778 in (source[1], destination[1]))
    return net, [virtual_relay(net) for _ in range(relays)]


def start(net, relays, players, **settings):
    host = tw.host(Tally, players=players, relay=[each.name for each in relays], network=net, **settings)
    guests = [tw.join(Tally, f' "{host.invite}"\n', network=net) for _ in range(players - 1)]
    talkers = [Talker(session) for session in (host, *guests)]
    run(net, talkers + relays, 5, lambda: all(each.sent > 30 for each in talkers))
    return talkers


def finish(net, relays, talkers):
    for talker in talkers:
        talker.talking = False
    run(net, talkers + relays, 3, lambda: all_heard(talkers))
    assert all(talker.session.active for talker in talkers)


@pytest.mark.parametrize("sync", ["Lockstep", "Rollback"])
def test_killing_a_relay_mid_match_loses_no_command(sync):
    net, relays = relayed_network(2, loss=0.05, mtu=1200)
    talkers = start(net, relays, 3, sync=getattr(tw, sync)())
    del relays[0]
    resumed = talkers[0].session.confirmed_tick + 45
    run(net, talkers + relays, 5, lambda: all(each.session.confirmed_tick > resumed for each in talkers))
    finish(net, relays, talkers)


@pytest.mark.parametrize("leaving", ["close", "crash"])
def test_a_new_host_takes_over_through_the_relay_and_both_invites_lead_to_it(leaving):
    net, relays = relayed_network()
    old_host, *talkers = start(net, relays, 3, max_players=6, timeout=3.0)
    old_invite = old_host.session.invite
    if leaving == "close":
        old_host.session.close()

    def taken_over():
        return all(any(isinstance(event, tw.HostChanged) for event in each.events) for each in talkers)

    run(net, talkers + relays, 10, taken_over)
    talkers.append(Talker(tw.join(Tally, old_invite, network=net)))
    run(net, talkers + relays, 6, lambda: talkers[-1].sent)
    [new_invite] = {each.session.invite for each in talkers}
    talkers.append(Talker(tw.join(Tally, new_invite, network=net)))
    run(net, talkers + relays, 6, lambda: all(each.sent > 10 for each in talkers))
    finish(net, relays, talkers)


def test_snapshots_go_through_a_relay():
    net, relays = relayed_network(mtu=1200)
    server = tw.serve(Tally, relay=relays[0].name, password="secret", network=net)
    client = tw.connect(Tally, server.invite, network=net)
    run(net, [server, client, *relays], 3, lambda: client.latest)
    client.send(Say(0))
    run(net, [server, client, *relays], 3, lambda: client.latest.entities == {client.player: Total(1)})


@pytest.mark.parametrize("opener", ["host", "serve"])
def test_a_dead_relay_ends_both_sides_with_its_address(opener):
    net = tw.testing.Network()
    if opener == "host":
        host = tw.host(Tally, players=2, relay="192.0.2.8:7778", network=net)
        guest = tw.join(Tally, host.invite, network=net)
    else:
        host = tw.serve(Tally, relay="192.0.2.8:7778", network=net)
        guest = tw.connect(Tally, host.invite, network=net)
    talkers = [Talker(host), Talker(guest)]
    for talker in talkers:
        talker.talking = False
    run(net, talkers, 6, lambda: not host.active and not guest.active)
    for talker in talkers:
        assert talker.events[-1].reason == tw.EndReason.unreachable
        assert "relay at 192.0.2.8:7778" in talker.events[-1].message


def test_a_handshake_that_times_out_names_the_relay_and_no_made_up_address():
    net, relays = relayed_network()
    host = tw.host(Tally, players=2, relay=relays[0].name, network=net)
    run(net, [host, *relays], 0.5)
    guest = Talker(tw.join(Tally, host.invite, network=net))
    # The host's first answer is the last that gets through.
    run(net, [host, guest, *relays], 1, lambda: host.stats.bytes_sent)
    net.isolate(host)
    run(net, [guest, *relays], 6, lambda: not guest.session.active)
    assert guest.events[-1].message.startswith("No answer from the host through the relay")


def test_the_old_invite_and_seat_reach_a_save_that_is_resumed_on_the_same_relay():
    net, relays = relayed_network()
    talkers = start(net, relays, 3)
    host, named, seated = (each.session for each in talkers)
    invite, save = host.invite, host.save()
    for talker in talkers:
        talker.session.close()
    run(net, relays, 1)
    sessions = [
        tw.host(Tally, resume=save, players=3, relay=relays[0].name, network=net),
        tw.join(Tally, invite, seat=seated.seat, network=net),
    ]
    run(net, sessions + relays, 5, lambda: sessions[1].player is not None)
    sessions.append(tw.join(Tally, invite, network=net))
    run(net, sessions + relays, 5, lambda: all(each.confirmed_tick > host.tick for each in sessions))
    assert [each.player for each in sessions] == [0, seated.player, named.player]
