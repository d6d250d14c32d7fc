import itertools
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.relay.namespaces import Machine, require
from tests.relay.nats import KINDS, can_punch
from tests.relay.rig import RelayProcess

PLAYER = (sys.executable, "-m", "tests.relay.player")


@pytest.fixture
def stack(monkeypatch):
    require("unshare", "nsenter", "ip")
    monkeypatch.chdir(Path(__file__).parents[2])
    with ExitStack() as opened:
        yield opened


def line(process):
    return process.stdout.readline().strip()


def test_players_behind_two_nats_cannot_connect_directly_and_play_through_the_relay(stack):
    require("nft")
    internet = Machine(stack)
    one, other = internet.add_home(1), internet.add_home(2)
    relay = stack.enter_context(RelayProcess(bind="10.1.0.1", prefix=internet.prefix))
    host = one.start(*PLAYER, "host", relay.name)
    invite = line(host)
    direct, guest = other.start(*PLAYER, "join", "10.1.0.2:7777"), other.start(*PLAYER, "join", invite)
    assert line(direct) == "unreachable"
    assert line(guest) == "heard [0, 1]"
    assert line(host) == "heard [0, 1]"


def test_a_match_is_discovered_and_joined_on_a_lan_with_no_router(stack):
    one = Machine(stack)
    other = Machine(stack, one)
    one.plug("eth", "192.168.7.1", other, "eth", "192.168.7.2")
    one.start(*PLAYER, "host")
    seeker = other.start(*PLAYER, "discover")
    assert line(seeker) == "Attic 192.168.7.1 7777"
    assert line(seeker) == "heard [0, 1]"


@pytest.mark.parametrize(("flags", "outcome"), [([], "unreachable"), (["--open"], "heard [0, 1]")])
def test_only_an_open_relay_serves_a_global_address_beyond_its_subnets(stack, flags, outcome):
    """The global addresses exist only inside these namespaces. The host has one in the relay's subnet."""
    server = Machine(stack)
    router = Machine(stack, server)
    far = Machine(stack, server)
    server.plug("eth", "11.0.0.1", router, "near", "11.0.0.2")
    router.plug("far", "12.0.0.1", far, "eth", "12.0.0.2")
    server.set_up("ip route add default via 11.0.0.2")
    far.set_up("ip route add default via 12.0.0.1")
    router.set_up("echo 1 > /proc/sys/net/ipv4/ip_forward")
    relay = stack.enter_context(RelayProcess(*flags, bind="11.0.0.1", prefix=server.prefix))
    host = router.start(*PLAYER, "host", relay.name)
    invite = line(host)
    assert line(far.start(*PLAYER, "join", invite)) == outcome
    if not flags:
        assert line(router.start(*PLAYER, "join", invite)) == "heard [0, 1]"


def start_punching(stack, internet, one, other):
    relay = stack.enter_context(RelayProcess(bind="10.1.0.1", prefix=internet.prefix))
    host = one.start(*PLAYER, "punch", relay.name)
    guest = other.start(*PLAYER, "punch", relay.name, code := line(host))
    assert line(guest) == code
    return host, guest


def routes_of(players, awaited, seconds=20):
    for player in players:
        print(awaited, seconds, file=player.stdin, flush=True)
    return {line(player) for player in players}


@pytest.mark.parametrize("kinds", list(itertools.combinations_with_replacement(KINDS, 2)), ids="-".join)
def test_players_go_direct_through_the_real_nats_that_allow_it(stack, kinds):
    require("nft")
    internet = Machine(stack)
    players = start_punching(stack, internet, internet.add_home(1, kinds[0]), internet.add_home(2, kinds[1]))
    if can_punch(*kinds):
        assert routes_of(players, "direct") == {"direct in order"}
    else:
        assert routes_of(players, "direct", seconds=2) == {"relay in order"}


def test_two_players_behind_one_real_router_go_direct(stack):
    require("nft")
    internet = Machine(stack)
    router = internet.add_router(1, "random")
    players = start_punching(stack, internet, router.add_player(1, 2), router.add_player(1, 3))
    assert routes_of(players, "direct") == {"direct in order"}


def test_players_fall_back_when_a_real_path_dies(stack):
    require("nft")
    internet = Machine(stack)
    players = start_punching(stack, internet, *(internet.add_home(number, "firewalled") for number in (1, 2)))
    assert routes_of(players, "direct") == {"direct in order"}
    internet.set_up("echo 0 > /proc/sys/net/ipv4/ip_forward")
    assert routes_of(players, "relay") == {"relay in order"}
