"""`admit=` and `ticket=`."""

import pytest

import tickwire as tw
from tests.docs.pages import scripts
from tests.lobby.parties import IDENTITY, Guest, Host, run
from tests.match.internet import ABROAD, at
from tests.relay.rig import Lobby
from tickwire.lobby import JoinAttempt, Target, tickets
from tickwire.transport import KeyPair


def by_ticket(name, ticket):
    if not ticket:
        raise tw.Error("Log in first.")
    return ticket


def names(host):
    return {player: entry.name for player, entry in host.roster.items()}


def test_the_signed_ticket_of_the_docs(lobby, caplog):
    accounts, forger = {}, {}
    for module in (accounts, forger):
        exec(scripts("docs/security.md")["accounts.py"], module)
    host = lobby.host(admit=accounts["admit"])
    ticket = accounts["issue_ticket"]("ada")
    guest = lobby.join(host.code, name="root", ticket=ticket)
    assert names(host)[guest.player] == "ada"
    assert not any(ticket[-20:].encode() in data for data, *_ in lobby.seen)
    for bad in (None, "", "nonsense", forger["issue_ticket"]("ada")):
        assert lobby.ending(lobby.join(host.invite, ticket=bad)) == "refused: Log in first."
    expired = lobby.join(host.code, ticket=accounts["issue_ticket"]("ada", seconds=-5))
    assert lobby.ending(expired) == "refused: Your login has expired. Log in again."
    assert not caplog.records


def test_admit_opens_the_match_to_the_internet_and_is_asked_once(lobby):
    asked = []
    host = lobby.host(admit=lambda *given: asked.append(given) or "\x1b" + "x" * 99)
    lobby.net.tap(None)
    ticket = "\u00e9" * 2048
    guest = lobby.join(host.address, name="Zo\u00eb", ticket=ticket, network=at(lobby.net, ABROAD))
    assert asked == [("Zo\u00eb", ticket)]
    assert names(host)[guest.player] == "\\x1b" + "x" * 60


@pytest.mark.parametrize("admit", [lambda name, ticket: {}["hush"], lambda name, ticket: None, lambda: "x"])
def test_a_faulty_admit_refuses_that_player_alone_and_is_logged_within_a_limit(
    lobby, caplog, monkeypatch, admit
):
    monkeypatch.setattr(tickets, "MAX_LOGGED_FAULTS_AT_ONCE", 1)
    host = lobby.host(admit=lambda name, ticket: ticket or admit(name, ticket))
    friend = lobby.join(host.code, ticket="friend")
    for _ in range(2):
        assert (
            lobby.ending(lobby.join(host.code))
            == "refused: the host could not check this player. Try again later."
        )
    assert host.active
    assert friend.active
    [record] = caplog.records
    assert record.exc_info


def test_a_password_comes_first_and_the_ticket_is_still_needed(lobby):
    asked = []
    host = lobby.host(password="plum jam", admit=lambda *given: asked.append(given) or by_ticket(*given))
    lobby.net.tap(None)
    assert lobby.ending(lobby.join(host.address, password="wrong", ticket="ada")).startswith("password")
    assert lobby.ending(lobby.join(host.address, ticket="ada")).startswith("password")
    assert asked == []
    assert lobby.ending(lobby.join(host.address, password="plum jam")) == "refused: Log in first."
    for address in (host.address, host.code):
        guest = lobby.join(address, password="plum jam", ticket="ada")
        assert names(host)[guest.player] == "ada"


@pytest.mark.parametrize(("password", "is_shown"), [("plum jam", False), (None, True)])
def test_a_host_that_has_not_proved_the_password_is_not_shown_the_ticket(password, is_shown):
    net = tw.testing.Network()
    impostor = Host(net)
    joiner = Guest(net, ("192.0.2.9", 9))
    target, key = Target((impostor.address,)), KeyPair(b"k" * 32)
    joiner.attempt = JoinAttempt(
        joiner.io.endpoint, target, key, IDENTITY, name="", password=password, ticket="hush"
    )
    links = []
    for _ in range(10):
        impostor.io.read()
        links += impostor.io.endpoint.accept()
        impostor.io.write()
        run(net, [joiner], 0.01)
    [hello] = links[0].receive()
    assert (b"hush" in hello) == is_shown


def test_a_seat_needs_no_ticket_and_cannot_choose_its_name():
    lobby = Lobby("match")
    host = lobby.host(admit=by_ticket, spectators=1)
    guest = lobby.join(host.code, ticket="ada")
    lobby.run(0.5)
    guest.close()
    lobby.run(0.5)
    back = lobby.join(host.code, seat=guest.seat, name="root")
    assert names(host)[back.player] == "ada"
    assert lobby.ending(lobby.join(host.code, spectate=True)) == "refused: Log in first."


def test_those_who_were_cut_off_come_back_without_being_asked_again():
    lobby, asked = Lobby("match"), []
    host = lobby.host(
        admit=lambda name, ticket: asked.append(ticket) or ticket, spectators=1, absent_after=1.0
    )
    guests = [lobby.join(host.code, ticket="ada"), lobby.join(host.code, ticket="bo", spectate=True)]
    lobby.run(0.5)
    for guest in guests:
        lobby.net.isolate(guest)
    lobby.run(4)
    lobby.net.heal()
    tick = host.tick
    lobby.run(8, lambda: all(guest.tick > tick + 30 for guest in guests))
    assert asked == ["ada", "bo"]
    assert names(host)[1] == "ada"


def test_a_new_host_keeps_the_names_and_takes_no_newcomer():
    lobby = Lobby("match")
    host, found = lobby.host(admit=by_ticket, listed=True), lobby.discover()
    first, second = (lobby.join(host.code, name="root", ticket=ticket) for ticket in ("ada", "bo"))
    lobby.run(1)
    assert found.matches
    host.close()
    lobby.run(3)
    assert names(first) == names(second) == {1: "ada", 2: "bo"}
    assert not found.matches
    assert "only players who have a seat" in lobby.ending(lobby.join(first.code, ticket="cy"))
    second.close()
    assert lobby.join(first.code, seat=second.seat, ticket="root").player == 2
    assert names(first)[2] == "bo"


async def later(name, ticket):
    return name


def test_wrong_arguments_are_named(lobby):
    for admit in ("yes", later, lambda ticket: "Ann", lambda name, ticket, secret: name):
        with pytest.raises(tw.Error, match="admit= takes a plain function"):
            lobby.host(admit=admit)
    for ticket in (b"hush", "hush" + "\u00e9" * 2047, "hush\udc80"):
        with pytest.raises(tw.Error, match="ticket=") as refusal:
            lobby.join("192.0.2.9", ticket=ticket)
        assert "hush" not in str(refusal.value)
