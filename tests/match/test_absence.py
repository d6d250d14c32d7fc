"""The match goes on without a silent player, and takes that player back."""

import gc
import weakref
from itertools import pairwise

import pytest

import tickwire as tw
from tests.match.games import Keys, Say
from tests.match.table import Table
from tickwire.match.host.host import MAX_SENT_RESULT_BYTES


def longest_wait(table, session, seconds):
    """The most seconds that passed without a confirmed tick."""
    times = {}
    table.run(seconds, lambda: times.setdefault(session.confirmed_tick, table.net.now))
    moments = [*times.values(), table.net.now]
    return max(later - earlier for earlier, later in pairwise(moments))


def absences(table, session):
    return table.events(session, tw.PlayerAbsent | tw.PlayerBack | tw.PlayerLeft)


def rejoin(table, host, earlier):
    session = table.join(host.invite, seat=earlier.seat)
    table.until(lambda: table.events(session, tw.Started))
    return session


def wake(table, session):
    table.frozen.discard(session)
    table.net.heal()


@pytest.mark.parametrize("players", [2, 3])
def test_a_crashed_guest_costs_little_more_than_absent_after(table, sync, players):
    host, *_, guest = table.start(players, sync=sync, absent_after=3)
    guest.set_input(Keys(fire=True))
    table.run(0.5)
    table.crash(guest)
    assert longest_wait(table, host, 6) < 3.5
    assert absences(table, host) == [tw.PlayerAbsent(guest.player)]
    assert host.game.absent == (guest.player,)
    assert host.game.held[guest.player] == (False, 0.0)


def test_by_default_the_match_plays_on_and_with_none_it_waits(sync):
    ticks = []
    for arguments in {}, {"absent_after": None}:
        table = Table()
        host, guest = table.start(2, sync=sync, **arguments)
        table.crash(guest)
        table.run(6)
        before = host.confirmed_tick
        table.run(1)
        ticks.append(host.confirmed_tick - before)
    assert ticks == [pytest.approx(30, abs=1), 0]


def test_the_seat_is_kept_until_the_timeout(table, sync):
    host, guest = table.start(2, sync=sync, absent_after=1, timeout=4)
    table.crash(guest)
    assert table.until(lambda: table.events(host, tw.PlayerLeft)) == pytest.approx(4, abs=0.4)
    assert absences(table, host) == [tw.PlayerAbsent(1), tw.PlayerLeft(1, tw.EndReason.timeout)]
    assert host.game.absent == ()


@pytest.mark.parametrize("is_frozen", [False, True], ids=["link", "sleep"])
def test_a_guest_comes_back_by_itself_with_its_commands_and_keys(table, sync, is_frozen):
    sessions = host, _, guest = table.start(3, sync=sync, absent_after=1)
    guest.set_input(Keys(fire=True))
    table.crash(guest) if is_frozen else table.net.isolate(guest)
    table.run(2)
    assert guest.send(Say("meanwhile"))
    table.run(3)
    wake(table, guest)
    table.until(lambda: table.events(host, tw.PlayerBack), within=4)
    game = table.settle(*sessions)
    assert [absences(table, each) for each in sessions] == [[tw.PlayerAbsent(2), tw.PlayerBack(2)]] * 3
    assert (game.absent, game.texts(2), game.held[2]) == ((), ["meanwhile"], (True, 0.0))
    assert not any(table.events(each, tw.Desync | tw.HostChanged) for each in sessions)


def test_a_laptop_that_slept_past_the_timeout_returns_to_its_id(table, sync):
    host, guest = table.start(2, sync=sync, absent_after=1, timeout=3)
    table.crash(guest)
    table.run(8)
    wake(table, guest)
    table.until(lambda: len(table.events(guest, tw.PlayerJoined)) == 3, within=3)
    assert guest.send(Say("morning"))
    game = table.settle(host, guest)
    assert [what for _, what, player in game.seats if player == 1] == ["joined", "left", "joined"]
    assert game.texts(1) == ["morning"]


def test_a_crashed_host_is_replaced_soon_after_absent_after(table, sync):
    host, first, second = table.start(3, sync=sync, absent_after=3)
    table.crash(host)
    assert longest_wait(table, second, 7) < 5
    assert table.events(second, tw.HostChanged) == [tw.HostChanged(1)]
    assert table.settle(first, second).absent == (0,)


@pytest.mark.parametrize("is_frozen", [False, True], ids=["link", "sleep"])
def test_a_replaced_host_plays_on_as_a_guest(table, sync, is_frozen):
    sessions = host, first, _ = table.start(3, sync=sync, absent_after=1)
    table.crash(host) if is_frozen else table.net.isolate(host)
    assert host.send(Say("unheard"))
    table.run(5)
    wake(table, host)
    table.until(lambda: table.events(first, tw.PlayerBack), within=6)
    assert host.send(Say("back"))
    game = table.settle(*sessions)
    assert (host.player, table.events(host, tw.HostChanged)) == (0, [tw.HostChanged(1)])
    assert (game.host, game.absent, game.texts(0)) == (1, (), ["unheard", "back"])
    assert host.address == first.address


def test_the_host_of_two_that_slept_finds_its_guest_waiting(table, sync):
    host, guest = table.start(2, sync=sync, absent_after=1)
    table.crash(host)
    table.run(6)
    wake(table, host)
    assert guest.send(Say("at last"))
    table.run(2)
    game = table.settle(host, guest)
    assert (game.host, game.absent, game.texts(1)) == (0, (), ["at last"])


def test_one_guest_with_a_bad_link_does_not_unseat_the_host(table, sync):
    host, first, second, third = table.start(4, sync=sync, absent_after=1)
    table.net.partition([first])
    table.run(4)
    table.net.heal()
    table.until(lambda: table.events(host, tw.PlayerBack))
    assert table.settle(host, first, second, third).host == 0


@pytest.mark.parametrize("frames_apart", [0, 1, 3])
def test_a_host_and_its_heir_who_quit_together_cost_no_timeout(table, sync, frames_apart):
    host, heir, *rest = table.start(4, sync=sync, absent_after=None)
    host.close()
    table.run(frames_apart / 60)
    heir.close()
    assert longest_wait(table, rest[1], 4) < 1.5
    assert table.settle(*rest).host == 2


def test_a_computer_that_is_far_too_slow_becomes_absent_and_holds_nobody_up(table):
    host, guest = table.start(2, absent_after=1)
    table.net.slow(guest, step=0.2)
    table.until(lambda: table.events(host, tw.PlayerAbsent), within=5)
    table.run(2)
    before = host.tick
    table.run(2)
    assert host.tick - before == pytest.approx(60, abs=2)
    table.net.slow(guest)
    table.until(lambda: table.events(host, tw.PlayerBack), within=5)
    table.settle(host, guest)


def test_a_slow_computer_that_has_missed_much_is_sent_the_state(table):
    host, guest = table.start(2, absent_after=1)
    table.net.slow(guest, step=1 / 40)
    table.crash(guest)
    table.run(12)
    wake(table, guest)
    # Running what it missed, at a third above the tick rate, would take over half a minute.
    table.until(lambda: table.events(host, tw.PlayerBack), within=5)
    table.settle(host, guest)
    assert not table.events(host, tw.Desync | tw.Repaired)


def test_nobody_is_sent_the_state_before_the_game_has_heard_of_the_absence(table):
    """The absence begins between two seals, with the guest already too far behind to catch up."""
    host, guest = table.start(2, tick_rate=10, absent_after=1.0, sync=tw.Rollback(window=16))
    table.net.slow(guest, step=0.12)
    table.net.spike(guest, 1.0, latency=0.7)
    ticks = []
    table.run(5, lambda: ticks.append(guest.confirmed_tick))
    assert max(later - earlier for earlier, later in pairwise(ticks)) > 5
    assert table.events(host, tw.PlayerAbsent)


def test_a_joiner_who_falls_silent_before_it_has_caught_up_holds_nobody_up(table):
    host, guest = table.start(2, absent_after=1)
    table.crash(guest)
    late = table.join(seat=guest.seat)
    table.until(lambda: late.game)
    # Its word that it has the game is stale when it arrives.
    table.net.hold(host, 0.8, direction="down")
    table.frozen.add(late)
    assert longest_wait(table, host, 3) < 0.5
    assert host.game.absent == (1,)
    table.frozen.remove(late)
    table.until(lambda: not host.game.absent)
    table.settle(host, late)


def test_a_match_of_three_outlasts_an_outage_of_the_heir_as_the_host_quits(table, sync):
    host, heir, third = table.start(3, sync=sync)
    table.net.isolate(heir)
    table.run(0.3)
    host.close()
    table.run(8)
    table.net.heal()
    table.until(lambda: table.events(third, tw.HostChanged), within=4)
    assert table.settle(heir, third).host == 1


@pytest.mark.parametrize(
    ("chars", "is_sent"), [(3, True), (MAX_SENT_RESULT_BYTES - 1000, True), (MAX_SENT_RESULT_BYTES, False)]
)
def test_one_who_is_loading_the_match_afresh_as_it_ends_is_sent_the_result(table, sync, chars, is_sent):
    host, other, sleeper = table.start(3, sync=sync, absent_after=0.5, timeout=1.5)
    table.frozen.add(sleeper)
    table.until(lambda: table.events(other, tw.PlayerLeft))
    table.run(1)
    table.frozen.remove(sleeper)
    table.net.link(sleeper, latency=0.15)
    table.until(lambda: sleeper.player in host.roster)
    host.send(Say(f"end w {chars}"))
    results = [table.ending(each).result for each in (host, other, sleeper)]
    assert results == ["w" * chars, "w" * chars, "w" * chars if is_sent else None]


def test_the_old_game_is_let_go_once_the_match_has_been_loaded_afresh(table, sync):
    host, other, sleeper = table.start(3, sync=sync, absent_after=0.5, timeout=1.5)
    table.frozen.add(sleeper)
    table.until(lambda: table.events(other, tw.PlayerLeft))
    table.run(1)
    table.frozen.remove(sleeper)
    table.until(lambda: sleeper.player in host.roster)
    old_game = weakref.ref(sleeper.game)
    table.settle(host, other, sleeper)
    gc.collect()
    assert old_game() is None


@pytest.mark.parametrize(
    "meanwhile", ["nothing", "timed out", "pause", "handover", "crash", "election", "left and handover"]
)
def test_a_sleeper_whose_seat_has_been_used_since_neither_takes_it_back_nor_repeats_a_command(
    table, sync, meanwhile
):
    players, timeout = (3, 1.5) if meanwhile == "timed out" else (4, 10.0)
    host, *others, sleeper = table.start(players, sync=sync, absent_after=0.5, timeout=timeout)
    if meanwhile == "pause":
        table.settle(host, *others, sleeper)
    assert sleeper.send(Say("once"))
    table.frame()
    table.crash(sleeper)
    table.run(2)
    if meanwhile == "timed out":
        assert table.events(others[0], tw.PlayerLeft)
    second = rejoin(table, host, sleeper)
    assert second.send(Say("again"))
    table.run(1)
    if meanwhile == "left and handover":
        second.close()
        table.run(1)
    if "handover" in meanwhile:
        host.close()
    elif meanwhile in ("crash", "election"):
        table.crash(host)
    table.run(0.3 if meanwhile == "election" else 3)
    wake(table, sleeper)
    table.until(lambda: not sleeper.active, 3 if meanwhile == "timed out" else 30)
    assert table.ending(sleeper).reason is tw.EndReason.refused
    assert "taken over" in table.ending(sleeper).message
    others[0].unpause()
    table.run(3)
    staying = others if meanwhile == "left and handover" else [*others, second]
    assert table.settle(*staying).texts(second.player) == ["once", "again"]


def test_a_player_who_has_joined_anew_follows_one_new_host_after_another(table, sync):
    *hosts, other, first = table.start(4, sync=sync)
    first.close()
    table.run(1)
    second = rejoin(table, hosts[0], first)
    for host in hosts:
        table.run(1)
        host.close()
    table.run(1)
    assert second.send(Say("still here"))
    table.run(1)
    assert table.settle(other, second).texts(second.player) == ["still here"]


def test_a_sleeper_from_before_a_save_was_resumed_does_not_take_its_seat_back(table):
    host, first = table.start(2)
    sleeper = rejoin(table, host, first)
    table.crash(sleeper)
    save, ip = host.save(), host.address[0]
    host.close()
    table.run(2)
    host = table.host(resume=save, bind=ip)
    latest = rejoin(table, host, sleeper)
    wake(table, sleeper)
    assert "taken over" in table.ending(sleeper).message
    table.settle(host, latest)


def test_a_new_host_that_missed_two_rejoins_keeps_the_latest_session(table):
    host, heir, *others, first = table.start(5, timeout=10.0, absent_after=0.5)
    table.crash(heir)
    sleeper = rejoin(table, host, first)
    table.run(0.5)
    assert sleeper.send(Say("once"))
    table.frame()
    table.crash(sleeper)
    table.run(1)
    latest = rejoin(table, host, sleeper)
    table.run(1)
    wake(table, heir)
    table.crash(host)
    table.net.isolate(sleeper)
    table.until(lambda: table.events(latest, tw.HostChanged) == [tw.HostChanged(heir.player)])
    table.run(1)
    wake(table, sleeper)
    assert "taken over" in table.ending(sleeper, within=30).message
    assert table.settle(heir, *others, latest).texts(latest.player) == ["once"]


def test_a_sleeping_host_whose_player_has_joined_anew_ends_when_it_wakes(table, sync):
    sleeper, heir, other = table.start(3, sync=sync, timeout=10.0, absent_after=0.5)
    table.crash(sleeper)
    table.until(lambda: table.events(other, tw.HostChanged))
    latest = rejoin(table, heir, sleeper)
    wake(table, sleeper)
    assert "taken over" in table.ending(sleeper, within=5).message
    table.settle(heir, other, latest)
