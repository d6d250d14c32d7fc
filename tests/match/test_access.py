"""Who gets into a match with default settings, and what a kick takes away."""

import pytest

import tickwire as tw
from tests.match.games import Diary, Say
from tests.match.internet import ABROAD, FAR_ABROAD, HOME, at
from tests.match.table import Table
from tests.relay import rig
from tests.relay.rig import Tally, virtual_relay
from tickwire.lobby import Invite
from tickwire.lobby.keys import MAX_RETIRED_KEYS

PASSWORD = "plum jam"


class Hosted:
    """A host of either kind, and joiners that come from a chosen address."""

    def __init__(self, snapshots, **settings):
        self.table = Table(Tally)
        self._join = tw.connect if snapshots else tw.join
        start = tw.serve if snapshots else tw.host
        self.host = self.table.add(start(Tally, max_players=8, network=self.table.net, **settings))

    def join(self, ip, address=None, game=Tally, **arguments):
        network = at(self.table.net, ip)
        return self.table.add(self._join(game, address or self.host.address, network=network, **arguments))

    def outcome(self, *where, **arguments):
        return outcome(self.table, self.join(*where, **arguments))


def outcome(table, session):
    """None once it plays, or its Ended."""
    table.until(lambda: table.events(session, tw.Started | tw.Ended))
    return next(iter(table.events(session, tw.Ended)), None)


@pytest.fixture(params=[False, True], ids=["host", "serve"])
def host_with(request):
    return lambda **settings: Hosted(request.param, **settings)


def test_by_address_alone_only_the_hosts_own_networks_get_in(host_with):
    hosted = host_with()
    assert [hosted.outcome(ip) for ip in ("192.168.1.20", "100.64.3.4", "fd00::7")] == [None] * 3
    assert hosted.outcome(ABROAD, hosted.host.invite) is None
    refusal = hosted.outcome(FAR_ABROAD)
    assert refusal.reason is tw.EndReason.refused
    assert "invite" in refusal.message


@pytest.mark.parametrize("settings", [{"public": True}, {"password": PASSWORD}], ids=str)
def test_a_public_match_or_the_password_lets_the_internet_in(host_with, settings):
    assert host_with(**settings).outcome(ABROAD, password=settings.get("password")) is None


def test_a_public_match_still_asks_for_its_password(host_with):
    assert host_with(public=True, password=PASSWORD).outcome(ABROAD).reason is tw.EndReason.password


@pytest.mark.parametrize(("settings", "guess"), [({}, None), ({}, "x"), ({"password": PASSWORD}, "x")])
def test_a_stranger_is_told_the_same_whatever_game_it_runs(host_with, settings, guess):
    other = tw.game(commands=(rig.Say,), replicated=(rig.Total,), version="9")
    hosted, other_game = host_with(**settings), other(type("Chess", (Tally,), {}))
    refusals = {hosted.outcome(ABROAD, None, game, password=guess) for game in (Tally, other_game)}
    assert len(refusals) == 1
    assert "Tally" not in refusals.pop().message


def test_a_stranger_cannot_pass_for_a_neighbour_by_forging_its_source_after_the_handshake(host_with):
    hosted = host_with()

    def forge(data, source, destination):
        is_encrypted = data[0] >= 0x40
        if source[0] == ABROAD and is_encrypted:
            hosted.table.net.inject(data, ("192.168.1.20", 5), destination)
            return False
        return True

    hosted.table.net.tap(forge)
    hosted.join(ABROAD)
    hosted.table.run(2)
    assert len(hosted.host.roster) == isinstance(hosted.host, tw.Session)


def test_coming_through_a_relay_does_not_make_a_stranger_a_neighbour(table):
    relay = virtual_relay(table.net)
    host = table.host(max_players=2, relay=relay.name)
    invite = Invite.parse(host.invite)
    stranger = table.join(Invite(invite.fingerprint, bytes(16), relay_room=invite.relay_room).text())
    table.run(2, relay.update)
    assert table.ending(stranger).reason is tw.EndReason.refused


def test_a_joiner_with_a_password_does_not_join_a_host_that_has_none(host_with):
    hosted = host_with(public=True)
    refusal = hosted.outcome(ABROAD, password=PASSWORD)
    assert refusal.reason is tw.EndReason.password
    assert "leave out password=" in refusal.message
    assert hosted.outcome(ABROAD, hosted.host.invite, password=PASSWORD) is None


@pytest.mark.parametrize("settings", [{"password": ""}, {"public": "no"}], ids=str)
def test_a_setting_that_would_open_the_match_by_mistake_is_refused(host_with, settings):
    with pytest.raises(tw.Error, match=f"{next(iter(settings))}="):
        host_with(**settings)


def test_a_password_costs_one_round_trip_more_than_an_invite():
    def round_trips(by_password):
        table = Table(latency=0.1)
        host = table.host(max_players=2, password=PASSWORD)
        guest = table.join(host.address, password=PASSWORD) if by_password else table.join(host.invite)
        return round(table.until(lambda: guest.player is not None) / 0.2)

    assert (round_trips(False), round_trips(True)) == (3, 4)


def test_a_kick_replaces_the_invite_and_keeps_the_password(host_with):
    hosted = host_with(password=PASSWORD)
    old_invite = hosted.host.invite
    pest = hosted.join(ABROAD, old_invite)
    assert outcome(hosted.table, pest) is None
    hosted.host.kick(pest.player)
    for ip in (ABROAD, "192.168.1.20"):
        refusal = hosted.outcome(ip, old_invite)
        assert (refusal.reason, "new one" in refusal.message) == (tw.EndReason.refused, True)
    assert hosted.outcome(FAR_ABROAD, hosted.host.invite) is None
    assert hosted.outcome(FAR_ABROAD, password=PASSWORD) is None
    assert hosted.outcome(FAR_ABROAD, old_invite, password=PASSWORD) is None


def with_a_pest(table, **settings):
    host = table.host(max_players=6, spectators=2, bind=HOME, timeout=2, **settings)
    guests = [
        table.join(host.invite, name=name, network=at(table.net, ABROAD)) for name in ("a", "b", "pest")
    ]
    table.until(lambda: all(guest.game for guest in guests))
    return host, *guests


@pytest.mark.parametrize("spectate", [False, True])
def test_nothing_that_a_kicked_player_holds_gets_them_in(table, spectate):
    host, *_, pest = with_a_pest(table)
    held = [host.invite, pest.invite]
    host.kick(pest.player)
    network = at(table.net, ABROAD)
    attempts = [table.join(text, spectate=spectate, network=network) for text in held]
    attempts += [
        table.join(text, seat=pest.seat, network=network) for text in (*held, host.address, host.invite)
    ]
    reasons = [outcome(table, attempt).reason for attempt in attempts]
    assert reasons == [tw.EndReason.refused] * 2 + [tw.EndReason.kicked] * 4


def test_every_machine_has_the_new_invite_and_a_seat_works_with_the_old_one(table):
    host, friend, other, pest = with_a_pest(table)
    old_invite = friend.invite
    host.kick(pest.player)
    table.run(0.2)
    assert friend.invite == other.invite == host.invite != old_invite
    table.crash(friend)
    back = table.join(old_invite, seat=friend.seat, network=at(table.net, ABROAD))
    assert outcome(table, back) is None
    assert (back.player, back.invite) == (friend.player, host.invite)


def test_an_invite_from_before_too_many_kicks_is_only_unknown(table):
    host, friend, *_ = with_a_pest(table)
    old_invite = friend.invite
    for _ in range(MAX_RETIRED_KEYS + 1):
        pest = table.join(host.invite)
        table.until(lambda pest=pest: pest.player is not None)
        host.kick(pest.player)
    assert outcome(table, table.join(old_invite, seat=friend.seat)).reason is tw.EndReason.unreachable
    assert outcome(table, table.join(host.invite, seat=friend.seat)) is None


def test_a_kicked_players_save_does_not_answer_the_new_invite(table):
    host, *_, pest = with_a_pest(table)
    host.kick(pest.player)
    table.run(0.2)
    elsewhere = Table(seed=2)
    elsewhere.host(resume=pest.save(), bind=HOME)
    assert outcome(elsewhere, elsewhere.join(host.invite)).reason is tw.EndReason.unreachable


@pytest.mark.parametrize("how", ["close", "crash", "save"])
def test_a_kick_outlives_the_host(table, how):
    host, *friends, pest = with_a_pest(table)
    old_invite = host.invite
    table.settle(host, *friends, pest)
    host.kick(pest.player)
    if how == "save":
        table = Table(seed=2)
        successor = table.host(resume=host.save(), bind=HOME)
    else:
        host.close() if how == "close" else (table.run(0.1), table.crash(host))
        table.until(lambda: table.events(friends[1], tw.HostChanged))
        successor = min(friends, key=lambda friend: friend.player)
    old = Invite.parse(old_invite)
    redirected = Invite(old.fingerprint, old.token, (successor.address,)).text()
    assert outcome(table, table.join(redirected)).reason is tw.EndReason.refused
    assert outcome(table, table.join(successor.address, seat=pest.seat)).reason is tw.EndReason.kicked
    assert Invite.parse(successor.invite).token == Invite.parse(host.invite).token
    assert outcome(table, table.join(successor.invite)) is None


def test_a_successor_that_learns_of_a_kick_only_from_the_log_replaces_the_keys_itself(table):
    host, *friends, pest = with_a_pest(table)
    successor, informed = sorted(friends, key=lambda friend: friend.player)
    old_token = Invite.parse(host.invite).token
    table.net.isolate(successor)
    host.kick(pest.player)
    table.run(0.3)
    table.net.heal()
    table.crash(host)
    table.until(lambda: table.events(informed, tw.HostChanged))
    table.run(0.2)
    assert Invite.parse(informed.invite).token == Invite.parse(successor.invite).token != old_token


@pytest.mark.parametrize("knows_password", [False, True])
def test_a_successor_admits_by_password_only_if_it_proved_that_itself(table, knows_password):
    host = table.host(players=2, max_players=4, password=PASSWORD)
    guest = table.join(
        host.address if knows_password else host.invite, password=PASSWORD if knows_password else "x"
    )
    table.until(lambda: guest.game)
    table.run(0.5)
    host.close()
    table.until(lambda: table.events(guest, tw.HostChanged))
    for wrong in (None, "x"):
        assert outcome(table, table.join(guest.address, password=wrong)).reason is tw.EndReason.password
    assert (outcome(table, table.join(guest.address, password=PASSWORD)) is None) == knows_password
    newcomer = table.join(guest.invite)
    assert outcome(table, newcomer) is None
    newcomer.send(Say("in"))
    assert table.settle(guest, newcomer).texts(newcomer.player) == ["in"]


@pytest.mark.parametrize("public", [False, True])
def test_a_successor_is_as_open_as_the_host_was(table, public):
    host, guest = table.start(2, max_players=3, public=public)
    host.close()
    table.until(lambda: table.events(guest, tw.HostChanged))
    stranger = table.add(tw.join(Diary, guest.address, network=at(table.net, ABROAD)))
    assert (outcome(table, stranger) is None) == public
