"""`close()` makes sure that it is heard."""

import random

import pytest

import tickwire as tw
from tests.lobby.parties import run
from tests.match.table import Table
from tests.relay.rig import Say, Tally, Total
from tickwire.net.udp import RealMedium


@tw.game(commands=(Say,), replicated=(Total,))
class Fireworks:
    def __init__(self, setup):
        self.rockets = 0

    def step(self, tick):
        while self.rockets:
            self.rockets -= 1
            tick.emit(random.Random(self.rockets).randbytes(800))

    def entities(self):
        return {}


def served():
    table = Table(Fireworks)
    server = table.add(tw.serve(Fireworks, network=table.net))
    client = table.add(tw.connect(Fireworks, server.address, network=table.net))
    table.run(1)
    return table, server, client


@pytest.mark.parametrize("leaver", ["server", "client"])
def test_a_close_outlasts_a_burst_of_loss(leaver):
    table, server, client = served()
    closer, other = (server, client) if leaver == "server" else (client, server)
    table.net.isolate(closer)
    closer.close()
    table.run(0.3)
    table.net.heal()
    table.run(0.5)
    assert table.events(other, tw.Ended | tw.PlayerLeft)[-1].reason == "closed"


def test_a_close_does_not_overtake_the_last_effects_on_a_slow_uplink():
    table, server, client = served()
    table.net.uplink(server, 16_000, queue=3.0)
    table.net.isolate(server)
    server.game.rockets = 25
    table.until(lambda: not server.game.rockets)
    table.net.heal()
    server.close()
    assert table.ending(client).reason == "closed"
    assert len(table.events(client, tw.Effect)) == 25


def test_it_does_not_wait_for_a_peer_on_this_machine(monkeypatch):
    host = tw.host(Tally, players=2, bind="127.0.0.1", port=0)
    with host, tw.join(Tally, host.address) as guest:
        run(None, [host, guest], 30, lambda: guest.confirmed_tick)
        waits = []
        monkeypatch.setattr(RealMedium, "wait", lambda *arguments: waits.append(arguments))
        guest.close()
        assert not waits


def test_a_kicked_player_is_told_so_after_a_second_of_loss():
    table = Table()
    host, _, kicked = table.start(3)
    table.net.isolate(kicked)
    host.kick(kicked.player)
    table.run(1)
    table.net.heal()
    assert table.ending(kicked, within=0.3).reason == "kicked"
