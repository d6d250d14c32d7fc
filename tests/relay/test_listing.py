"""`listed=True` and `tw.discover(Game, relay=...)`."""

import pytest

import tickwire as tw
from tests.match.internet import ABROAD, at
from tests.relay.rig import Lobby, Occupant, Say, Tally, virtual_relay
from tickwire.lobby import Invite
from tickwire.relay import packets


def test_a_listed_match_is_found_and_joined_by_a_stranger_and_an_unlisted_one_is_not_found(lobby):
    lobby.host()
    host, found = lobby.host(listed=True), lobby.discover()
    lobby.run(1, lambda: found.matches)
    [match] = found.matches
    assert (match.max_players, match.password) == (8, False)
    assert match.mode == ("match" if isinstance(host, tw.Session) else "snapshot")
    assert lobby.join(match.address, relay=None).active
    lobby.run(2, lambda: found.matches[0].players == match.players + 1)
    assert found.problem is None


def test_a_listing_does_not_stand_in_for_the_password(lobby):
    lobby.host(listed=True, password="plum jam")
    found = lobby.discover()
    lobby.run(1, lambda: found.matches)
    [match] = found.matches
    assert match.password
    assert lobby.ending(lobby.join(match.address)).startswith("password")
    assert lobby.join(match.address, password="plum jam").active


@pytest.mark.parametrize(("leaving", "seconds"), [("close", 1.5), ("crash", 6)])
def test_a_match_leaves_the_list_with_its_host(lobby, leaving, seconds):
    host, found = lobby.host(listed=True), lobby.discover()
    lobby.run(1, lambda: found.matches)
    host.close() if leaving == "close" else lobby.parties.remove(host)
    lobby.run(seconds, lambda: not found.matches)


def test_a_match_is_listed_only_while_a_newcomer_could_join():
    lobby = Lobby("match")
    host, found = lobby.host(listed=True, max_players=2, name="Attic\x1b"), lobby.discover()
    lobby.run(1, lambda: [match.name for match in found.matches] == ["Attic\\x1b"])
    guest = lobby.join(host.code)
    lobby.run(2, lambda: not found.matches)
    host.kick(guest.player)
    lobby.run(2, lambda: found.matches)
    address, host.accepting = found.matches[0].address, False
    lobby.run(2, lambda: not found.matches)
    host.accepting = True
    assert lobby.join(address).active


def test_a_new_host_keeps_the_match_listed():
    lobby = Lobby("match")
    host, found = lobby.host(listed=True, name="Attic"), lobby.discover()
    lobby.join(host.code, name="Cellar")
    lobby.run(1)
    host.close()
    lobby.run(4, lambda: [match.name for match in found.matches] == ["Cellar"])
    assert lobby.join(found.matches[0].address).player == 2


def test_another_member_of_the_room_cannot_change_its_listing():
    lobby = Lobby("match")
    lobby.host(listed=True, name="Attic")
    found = lobby.discover()
    lobby.run(1, lambda: found.matches)
    room = Invite.parse(found.matches[0].address).relay_room.id
    other = lobby.add(Occupant(lobby.net, lobby.relay.address, room, token="key"))
    lobby.run(0.3)
    other.member.post(packets.Post(bytes(8), bytes(16), bytes(16), bytes(48), bytes(8), b""))
    lobby.run(1, lambda: packets.Posted in other.said)
    assert lobby.relay.forwarder.board.listed == 1


def test_other_games_and_versions_are_left_out():
    lobby = Lobby("match")
    lobby.host(listed=True)
    others = [
        tw.game(commands=(Say,), version=version)(
            type("Tally", (), {"__init__": Tally.__init__, "step": Tally.step})
        )
        for version in ("", "2")
    ]
    lists = [lobby.discover(game) for game in (Tally, *others)]
    lobby.run(1)
    assert [len(each.matches) for each in lists] == [1, 0, 0]


def test_a_long_list_comes_in_pages_that_are_no_larger_than_their_requests():
    lobby = Lobby("match", loss=0.1)
    names = {f"{number:02}" + "\u00e9" * 62 for number in range(22)}
    for name in sorted(names):
        lobby.add(
            tw.host(
                Tally, players=2, name=name, relay=f"key@{lobby.relay.name}", listed=True, network=lobby.net
            )
        )
    found = lobby.discover()
    lobby.run(6, lambda: {match.name for match in found.matches} == names)
    order = found.matches
    lobby.run(2)
    assert found.matches == order
    sizes = {kind: [] for kind in (packets.Browse, packets.Page)}
    for data, *_ in lobby.seen:
        sizes.get(type(packets.decode(data)), []).append(len(data))
    assert 800 < max(sizes[packets.Page]) <= min(sizes[packets.Browse]) <= 1200


def test_a_question_from_an_unproven_address_gets_only_a_challenge():
    lobby = Lobby("match")
    lobby.discover()
    lobby.join(lobby.host(listed=True).code)
    asked = {type(packet): (data, packet) for data, *_ in lobby.seen if (packet := packets.decode(data))}
    for data, packet in (asked[packets.Find], asked[packets.Browse]):
        packet.padding = b""
        questions = [(data, ("192.0.2.9", 9)), (packets.encode(packet), ("192.0.2.9", 9))]
        [(answer, _)] = lobby.relay.forwarder.handle(questions, lobby.net.now)
        assert isinstance(packets.decode(answer), packets.Challenge)
        assert len(answer) < len(data)


def test_a_relay_that_is_silent_or_refuses_is_a_problem_until_it_answers():
    lobby = Lobby("match")
    lobby.host(listed=True)
    found = lobby.discover()
    private = lobby.add(virtual_relay(lobby.net))
    outsider = lobby.add(tw.discover(Tally, relay=private.name, network=at(lobby.net, ABROAD)))
    lobby.run(1, lambda: found.matches and outsider.problem)
    assert "--open" in outsider.problem
    lobby.net.isolate(found)
    lobby.run(6, lambda: found.problem and not found.matches)
    assert lobby.relay.name in found.problem
    lobby.net.heal()
    lobby.run(3, lambda: found.matches and not found.problem)
    found.close()
    assert found.matches == []


def test_listed_needs_a_relay(lobby):
    with pytest.raises(tw.Error, match="needs relay="):
        lobby.host(listed=True, relay=None)
