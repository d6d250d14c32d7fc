"""A relay that is stopped in good order and started again, as by a service manager."""

import pytest

import tickwire as tw
from tests.relay.rig import Tally
from tickwire.relay import packets


def sent(lobby, kind):
    return [source for data, source, _ in lobby.seen if isinstance(packets.decode(data), kind)]


@pytest.mark.parametrize("down_seconds", [0.1, 0.5, 1.1])
def test_the_host_is_back_on_the_relay_at_once(lobby, down_seconds):
    lobby.host()
    lobby.restart_relay(down_seconds)
    lobby.seen.clear()
    assert lobby.run(2, lambda: sent(lobby, packets.Posted)) < 0.45


def test_a_joiner_who_is_told_first_that_the_relay_stops_waits_for_it(lobby):
    host = lobby.host()
    lobby.net.tap(lambda data, *_: not isinstance(packets.decode(data), packets.Welcome))
    join = tw.join if isinstance(host, tw.Session) else tw.connect
    guest = lobby.add(join(Tally, host.invite, network=lobby.net))
    lobby.run(0.15)
    lobby.net.tap(None)
    lobby.restart_relay(0.3)
    lobby.run(3, lambda: tw.Started() in lobby.events(guest))


def test_a_code_is_not_called_unknown_while_its_host_may_be_on_its_way_back(lobby):
    host = lobby.host()
    code = host.code
    lobby.net.hold(host, 2.5)
    lobby.restart_relay(0.1)
    assert lobby.join(code).active


def test_a_relay_that_returns_as_a_search_runs_out_is_named_and_the_code_is_not_blamed(lobby):
    host = lobby.host()
    lobby.net.isolate(host)
    join = tw.join if isinstance(host, tw.Session) else tw.connect
    guest = lobby.add(join(Tally, host.code, relay=lobby.relay.name, network=lobby.net))
    lobby.restart_relay(4.0)
    lobby.run(2, lambda: not guest.active)
    assert "has only just started" in lobby.ending(guest)


def test_a_wrong_code_is_soon_called_unknown_by_a_relay_that_has_run_for_a_while(lobby):
    lobby.run(5)
    began_at = lobby.net.now
    assert "no match has the code" in lobby.ending(lobby.join("K7QM-4WXD"))
    assert lobby.net.now - began_at < 2
