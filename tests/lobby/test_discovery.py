import msgspec
import pytest

import tickwire as tw
from tests.lobby.parties import Host, run
from tests.relay.rig import Say, Tally
from tickwire.lobby import Listing
from tickwire.lobby.beacon import DISCOVERY_PORT, Beacon
from tickwire.model.declaration import spec_of
from tickwire.session import discovery

LISTING = Listing(spec_of(Tally).identity(), "Attic", 1, 4, False)


@pytest.fixture
def net():
    return tw.testing.Network(latency=0.002)


def test_matches_of_both_modes_are_listed_and_can_be_joined(net):
    @tw.game(commands=(Say,))
    class Other(Tally):
        pass

    hosts = [
        tw.host(Tally, players=3, name="Attic", password="secret", advertise=True, network=net),
        tw.serve(Tally, max_players=8, advertise=True, network=net),
        tw.host(Tally, players=2, network=net),
        tw.host(Other, players=2, advertise=True, network=net),
    ]
    with tw.discover(Tally, network=net) as lan:
        run(net, [*hosts, lan], 1)
        match, served = lan.matches
        assert (match.name, match.players, match.max_players, match.password) == ("Attic", 1, 3, True)
        assert (match.mode, served.mode, served.players) == ("match", "snapshot", 0)
        guest = tw.join(Tally, match.address, password="secret", network=net)
        client = tw.connect(Tally, served.address, network=net)
        run(net, [*hosts, lan, guest, client], 2, lambda: [each.players for each in lan.matches] == [2, 1])


def test_a_match_goes_at_once_when_closed_and_soon_when_its_host_crashes(net):
    closing, crashing = [Host(net, advertise=lambda: LISTING) for _ in range(2)]
    lan = tw.discover(Tally, network=net)
    run(net, [closing, crashing, lan], 1, lambda: len(lan.matches) == 2)
    closing.io.close()
    run(net, [crashing, lan], 0.1)
    assert [match.address for match in lan.matches] == [crashing.address]
    run(net, [lan], 5, lambda: not lan.matches)


def test_garbage_other_versions_and_floods_of_beacons_do_no_harm(net):
    seen = []
    net.tap(lambda *datagram: seen.append(datagram))
    lan, stranger = tw.discover(Tally, network=net), net.open(None, 0)
    rude = Beacon(b"rude", msgspec.structs.replace(LISTING, name="\x1b[2J" + "x" * 900)).encode()
    newer = msgspec.structs.replace(LISTING, identity=msgspec.structs.replace(LISTING.identity, version="2"))
    for datagram in [rude[:length] for length in range(60)] + [Beacon(b"newer", newer).encode()]:
        stranger.broadcast(datagram, DISCOVERY_PORT)
    run(net, [lan], 0.1)
    assert lan.matches == []
    for number in range(300):
        net.inject(rude.replace(b"rude", number.to_bytes(4)), ("192.0.2.1", number + 1), seen[0][2])
    lan.update()
    assert len(lan.matches) == discovery.MAX_MATCHES
    assert lan.matches[0].name == "\\x1b[2J" + "x" * 57
    assert {source for _, source, _ in seen} == {stranger.address}
