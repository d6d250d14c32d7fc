"""After a kick, a locked match trusts only seats and the new invite."""

import pytest

import tickwire as tw
from tests.match.internet import ABROAD, FAR_ABROAD, at
from tests.match.table import Table
from tests.match.test_access import PASSWORD
from tests.match.test_resuming import resumed, saved_with
from tests.match.test_seats import enter, refusal


@pytest.mark.parametrize("kicked", [False, True])
def test_in_a_locked_save_the_password_claims_a_seat_only_if_nobody_was_kicked(kicked):
    _, host, ann, pest = saved_with("Ann", "Max", password=PASSWORD)
    if kicked:
        host.kick(pest.player)
    host.accepting = False
    table, host = resumed(host.save(), password=PASSWORD)
    if kicked:
        assert refusal(table, name="Ann", password=PASSWORD) is tw.EndReason.full
        assert refusal(table, pest.invite, name="Ann", password=PASSWORD) is tw.EndReason.full
    back = enter(table, host.invite if kicked else None, name="Ann", password=PASSWORD)
    assert back.player == ann.player


@pytest.mark.parametrize("password", [None, PASSWORD])
@pytest.mark.parametrize("new_host", [False, True])
def test_after_a_kick_a_locked_match_is_watched_only_with_the_new_invite(password, new_host):
    table, host, ann, pest = saved_with("Ann", "Max", password=password, spectators=3)
    host.accepting = False
    enter(table, spectate=True, password=password)
    host.kick(pest.player)
    if new_host:
        host.close()
        table.until(lambda: table.events(ann, tw.HostChanged))
        host = ann
    # Ann came by invite, so as the host she has no password to check.
    reason = tw.EndReason.password if new_host and password else tw.EndReason.refused
    assert refusal(table, host.address, spectate=True, password=password) is reason
    enter(table, host.invite, spectate=True)


def test_a_spectator_with_the_new_invite_follows_a_locked_match_to_its_next_host():
    table, host, ann, pest = saved_with("Ann", "Max", spectators=1)
    host.accepting = False
    host.kick(pest.player)
    watcher = enter(table, host.invite, spectate=True)
    host.close()
    table.until(lambda: table.events(watcher, tw.HostChanged))
    table.settle(ann, watcher)


@pytest.mark.parametrize("locked", [False, True])
def test_a_kick_removes_the_spectators_at_that_address_or_all_of_a_locked_match(table, locked):
    host = table.host(max_players=2, spectators=2)
    old_invite = host.invite
    pest = enter(table, old_invite, network=at(table.net, ABROAD))
    near, far = (
        enter(table, old_invite, spectate=True, network=at(table.net, ip)) for ip in (ABROAD, FAR_ABROAD)
    )
    host.accepting = not locked
    host.kick(pest.player)
    table.run(0.3)
    assert (table.ending(near).reason, far.active) == (tw.EndReason.refused, not locked)
    assert refusal(table, old_invite, spectate=True) is tw.EndReason.refused
    enter(table, host.invite, spectate=True)


def test_an_earlier_seat_of_the_same_person_is_ended_by_a_kick_of_its_own(table):
    host = table.host(max_players=2)
    earlier = enter(table)
    earlier.close()
    table.run(0.3)
    host.kick(enter(table).player)
    host.kick(earlier.player)
    assert refusal(table, seat=earlier.seat) is tw.EndReason.kicked


def test_one_who_missed_its_kick_learns_of_it_from_the_next_host():
    table = Table()
    host, ann, _, _, pest = table.start(5, timeout=3, absent_after=None)
    table.net.isolate(pest)
    host.kick(pest.player)
    table.run(1.5)
    table.crash(host)
    table.net.heal()
    assert table.ending(pest, within=10).reason is tw.EndReason.kicked
    assert table.events(ann, tw.HostChanged)
