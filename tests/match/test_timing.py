"""Run-ahead, stalls, frozen loops and leaving."""

from itertools import pairwise

import pytest

import tickwire as tw
from tests.match.games import Keys, Say
from tests.match.table import Table


def delay_seconds(table, session):
    count = len(session.game.texts(session.player))
    session.send(Say("timed"))
    return table.until(lambda: len(session.game.texts(session.player)) > count)


def test_a_fixed_run_ahead_is_the_same_for_all(table):
    sessions = table.start(3, sync=tw.Lockstep(run_ahead=8))
    table.net.link(sessions[2], latency=0.07)
    table.run(3)
    sent_at = [session.tick for session in sessions]
    for session in sessions:
        session.send(Say("now"))
    landed = {player: tick for tick, player, _, _ in table.settle(*sessions).said}
    assert [landed[player] - sent_at[player] for player in range(3)] == [8, 8, 8]


@pytest.mark.parametrize("latency", [0.032, 0.035, 0.065, 0.068, 0.099, 0.101])
def test_only_the_distant_players_commands_get_slower_and_nobody_stutters(latency):
    table = Table(latency=0.01)
    _, near, far = table.start(3)
    table.net.link(far, latency=latency)
    table.run(5)
    ticks = []
    table.run(2, lambda: ticks.append((near.tick, far.tick)))
    for column in zip(*ticks, strict=True):
        assert all(later > earlier for earlier, later in zip(column, column[3:], strict=False))
    assert delay_seconds(table, near) < 0.09
    assert 2 * latency <= delay_seconds(table, far) < 2 * latency + 0.09


def test_an_outage_just_under_the_timeout_heals_under_heavy_traffic(table, sync):
    sessions = table.start(8, sync=sync, timeout=4)
    sent = []

    def chatter():
        sent.append(str(len(sent)))
        for session in sessions:
            session.send(Say(sent[-1], bytes(40)))

    table.net.isolate(sessions[5])
    table.run(3.5, chatter)
    table.net.heal()
    table.run(2)
    game = table.settle(*sessions)
    for session in sessions:
        assert game.texts(session.player) == sent
        first, *_, last = table.events(session, tw.Stalled | tw.Resumed)
        assert first.players == ((0,) if session.player == 5 else (5,))
        assert 2.5 < first.seconds_left <= 4
        assert last == tw.Resumed()


@pytest.mark.parametrize("frozen", [0, 1], ids=["host", "guest"])
def test_a_frozen_loop_drops_nobody_and_catches_up_in_bounded_steps(table, sync, frozen):
    sessions = table.start(3, sync=sync, timeout=5)
    table.frozen.add(sessions[frozen])
    table.run(3)
    table.frozen.clear()
    ticks = []
    table.run(2, lambda: ticks.append(sessions[frozen].tick))
    assert max(later - earlier for earlier, later in pairwise(ticks)) <= 11
    assert ticks[-1] - ticks[0] > 50
    table.settle(*sessions)
    assert not any(table.events(session, tw.PlayerLeft | tw.HostChanged) for session in sessions)


def test_time_outside_update_is_not_the_other_sides_silence(table, sync):
    sessions = table.start(2, sync=sync, timeout=2)
    table.net.advance(3600)
    table.run(2)
    table.settle(*sessions)
    assert sessions[0].tick < 130


@pytest.mark.parametrize("reason", [tw.EndReason.closed, tw.EndReason.timeout, tw.EndReason.kicked])
def test_a_leave_happens_on_one_tick_everywhere(lossy, sync, reason):
    host, stays, goes = lossy.start(3, sync=sync, timeout=2)
    if reason is tw.EndReason.closed:
        goes.send(Say("goodbye"))
        goes.close()
    elif reason is tw.EndReason.timeout:
        lossy.net.isolate(goes)
    else:
        host.kick(2)
    assert lossy.ending(goes).reason is reason
    lossy.run(1)
    game = lossy.settle(host, stays)
    assert game.seats[-1][1:] == ("left", 2)
    assert game.texts(2) == (["goodbye"] if reason is tw.EndReason.closed else [])
    for session in (host, stays):
        assert lossy.events(session, tw.PlayerLeft) == [tw.PlayerLeft(2, reason)]
        assert list(session.roster) == [0, 1]


def test_the_roster_tells_a_slow_link_from_a_slow_computer(table):
    host, distant, slow = table.start(3)
    table.net.link(distant, latency=0.2)
    for _ in range(12):
        table.frozen.add(slow)
        table.run(0.45)
        table.frozen.clear()
        table.frame()
    roster = distant.roster
    assert roster[1].rtt == pytest.approx(0.4, abs=0.06)
    assert roster[1].behind < 0.2 < roster[2].behind
    assert host.stats.rtt >= roster[1].rtt - 0.05


def test_a_peer_whose_address_changes_keeps_its_seat(table, sync):
    host, guest = table.start(2, sync=sync, timeout=2)
    table.net.rebind(guest)
    table.run(3)
    guest.set_input(Keys(True))
    assert table.settle(host, guest).held == {1: (True, 0.0)}


def test_the_hosts_own_freeze_does_not_count_against_a_lagging_player(table):
    host, guest = table.start(2, timeout=5)
    table.frozen.add(guest)
    table.run(2)
    table.net.advance(60)
    table.frozen.clear()
    table.settle(host, guest)
