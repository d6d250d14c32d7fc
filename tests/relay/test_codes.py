"""Joining with eight characters."""

import re

import pytest
from msgspec.structs import replace

import tickwire as tw
from tests.match.internet import at
from tests.relay.rig import Lobby, Occupant, Tally, virtual_relay
from tickwire.lobby import Invite
from tickwire.relay import packets
from tickwire.relay.fairness import MAX_WRONG_CODES_AT_ONCE


def test_a_code_stands_for_the_invite_and_the_relay_is_told_neither(lobby):
    host = lobby.host(password="plum jam")
    assert re.fullmatch("[0-9A-Z]{4}-[0-9A-Z]{4}", host.code)
    guest = lobby.join(host.code.lower().replace("-", " "))
    lobby.run(1, lambda: guest.code == host.code)
    assert guest.player is not None
    secrets = host.code.encode(), host.code.replace("-", "").encode(), Invite.parse(host.invite).token
    assert not any(secret in data for data, *_ in lobby.seen for secret in secrets)


@pytest.mark.parametrize("seed", range(3))
def test_a_code_works_on_a_bad_link(seed):
    lobby = Lobby("match", seed=seed, latency=0.05, jitter=0.02, loss=0.15, duplicate=0.1)
    assert lobby.join(lobby.host().code).player == 1


def test_there_is_no_code_without_a_relay_or_before_it_answers():
    lobby = Lobby("match")
    plain = lobby.add(tw.host(Tally, players=2, network=lobby.net))
    unanswered = lobby.add(tw.host(Tally, players=2, relay="192.0.2.8", network=lobby.net))
    lobby.run(1)
    assert plain.code is unanswered.code is None


def test_a_kick_replaces_the_code_everywhere_but_on_the_kicked_machine(lobby):
    host = lobby.host()
    old = host.code
    friend, pest = lobby.join(old), lobby.join(old)
    host.kick(pest.player)
    assert host.code not in (old, None)
    assert lobby.join(host.code).active
    assert (friend.code, pest.code) == (host.code, old)
    assert lobby.ending(lobby.join(old)).startswith("refused: this invite has been replaced")


def test_a_seat_works_with_a_replaced_code_and_a_spectator_has_none():
    lobby = Lobby("match")
    host = lobby.host(spectators=1)
    old = host.code
    friend, pest = lobby.join(old), lobby.join(old)
    host.kick(pest.player)
    friend.close()
    assert lobby.join(old, seat=friend.seat).player == friend.player
    spectator = lobby.join(host.code, spectate=True)
    assert spectator.active
    assert spectator.code is None


@pytest.mark.parametrize("leaving", ["close", "crash"])
def test_a_code_outlives_the_first_host(leaving):
    lobby = Lobby("match")
    host = lobby.host(absent_after=1.0)
    code = host.code
    guests = [lobby.join(code), lobby.join(code)]
    lobby.run(1)
    host.close() if leaving == "close" else lobby.parties.remove(host)
    lobby.run(8, lambda: tw.HostChanged(1) in lobby.events(guests[1]))
    assert {guest.code for guest in guests} == {code}
    assert lobby.join(code).player == 3


def test_an_old_invite_leads_past_a_replaced_host_who_plays_on():
    lobby = Lobby("match")
    host = lobby.host(absent_after=1.0)
    invite, guests = host.invite, [lobby.join(host.invite) for _ in range(2)]
    lobby.run(1)
    lobby.parties.remove(host)
    lobby.run(8, lambda: tw.HostChanged(1) in lobby.events(guests[1]))
    lobby.add(host)
    lobby.run(8, lambda: tw.HostChanged(1) in lobby.events(host))
    assert lobby.join(invite).player == 3


def test_a_code_outlives_a_save_and_is_unknown_in_between():
    lobby = Lobby("match")
    host = lobby.host()
    code, save = host.code, host.save()
    host.close()
    assert lobby.ending(lobby.join(code)).startswith(f"unreachable: no match has the code {code}")
    assert lobby.host(resume=save).code == code
    assert lobby.join(code).player == 1


def test_a_code_outlives_a_restart_of_the_relay(lobby):
    host = lobby.host()
    lobby.restart_relay()
    lobby.run(1)
    assert lobby.join(host.code).active


def test_any_of_several_relays_may_be_the_one_that_knows_the_code(lobby):
    other = lobby.add(virtual_relay(lobby.net))
    assert lobby.join(lobby.host().code, relay=["192.0.2.8", other.name, lobby.relay.name]).active


@pytest.mark.parametrize(
    ("relay", "words"),
    [("192.0.2.8", "no answer from the relay at 192.0.2.8"), ("relay.invalid", "name .* is unknown")],
)
def test_a_relay_that_cannot_be_asked_is_named(lobby, relay, words):
    assert re.match(f"unreachable: .*{words}", lobby.ending(lobby.join("K7QM-4WXD", relay=relay)))


def test_a_code_without_a_relay_is_told_what_it_needs(lobby):
    for typed in ("K7QM-4WXD", "k7qm 4wxd"):
        with pytest.raises(tw.Error, match="relay="):
            lobby.join(typed, relay=None)
    assert "relay=" in lobby.ending(lobby.join("k7qm4wxd", relay=None))


def test_a_joiner_may_close_while_its_code_is_looked_up():
    lobby = Lobby("match")
    guest = tw.join(Tally, "K7QM-4WXD", relay=lobby.relay.name, network=lobby.net)
    assert guest.update() == []
    assert guest.address is guest.invite is guest.code is None
    guest.close()
    assert guest.update()[-1].reason == "closed"


@pytest.mark.parametrize("same_room", [True, False])
def test_one_who_holds_the_code_cannot_move_it(same_room):
    lobby = Lobby("match")
    host = lobby.host()
    post = next(packet for data, *_ in lobby.seen if isinstance(packet := packets.decode(data), packets.Post))
    room = Invite.parse(host.invite).relay_room.id if same_room else b"r" * 16
    other = lobby.add(Occupant(lobby.net, lobby.relay.address, room, token="key"))
    lobby.run(0.3)
    other.member.post(replace(post, owner=bytes(16), sealed=bytes(48)))
    lobby.run(0.3)
    assert packets.decode(other.said[packets.Posted]).is_taken
    assert lobby.join(host.code).player == 1


def test_an_address_that_has_guessed_too_often_is_not_told_even_of_a_right_code():
    lobby = Lobby("match")
    host, home = lobby.host(), at(lobby.net, "192.0.2.50")
    for number in range(MAX_WRONG_CODES_AT_ONCE):
        lobby.add(tw.join(Tally, f"{number:08}", relay=lobby.relay.name, network=home))
    lobby.run(1)
    assert "too many wrong codes" in lobby.ending(lobby.join(host.code, network=home))
    assert lobby.join(host.code).active
    lobby.run(5)
    assert lobby.join(host.code, network=home).active
