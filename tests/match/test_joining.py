"""Admission, late join, rejoin and spectators."""

import random

import pytest

import tickwire as tw
from tests.match.games import Diary, Keys, Say
from tests.match.table import Table
from tickwire.lobby import Seat, clean_name
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import MAX_SEATS
from tickwire.lockstep.log import LogState
from tickwire.transport import MAX_MESSAGE_BYTES


def playing(table, session):
    table.until(lambda: session.game is not None)
    return session


def test_a_late_joiner_gets_the_game_and_a_new_id(lossy, sync):
    host, guest = lossy.start(2, max_players=3, sync=sync)
    guest.send(Say("emit"))
    guest.set_input(Keys(True))
    lossy.run(1)
    late = playing(lossy, lossy.join(name="late"))
    assert late.game.seats[-1][1:] == ("joined", 2)
    assert late.send(Say("hello"))
    game = lossy.settle(host, guest, late)
    assert (game.texts(2), game.held) == (["hello"], {1: (True, 0.0)})
    assert lossy.events(late)[:2] == [tw.Started(), tw.PlayerJoined(2, "late")]
    assert lossy.events(guest, tw.PlayerJoined)[-1] == tw.PlayerJoined(2, "late")
    assert not lossy.events(late, tw.Effect | tw.Desync)


@tw.game(commands=(Say,), input=Keys, version="2")
class Newer(Diary):
    pass


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"password": "wrong"}, "password"),
        ({}, "password"),
        ({"password": "open", "game": Newer}, "version"),
        ({"password": "open", "spectate": True}, "full"),
        ({"address": "nowhere.invalid:7777"}, "unreachable"),
        ({"address": "127.0.0.1:9"}, "unreachable"),
    ],
)
def test_a_refusal_arrives_as_ended_with_a_message(table, arguments, reason):
    host = table.host(players=2, password="open")
    ended = table.ending(table.join(**arguments))
    assert ended.reason == reason
    assert ended.message
    assert list(host.roster) == [0]


def test_an_invite_stands_in_for_the_password_and_a_guest_can_pass_it_on(table):
    host = table.host(players=2, max_players=3, password="open")
    guest = playing(table, table.join(host.invite))
    assert playing(table, table.join(guest.invite)).player == 2


def test_a_full_or_closed_match_refuses_and_ids_are_never_reused(table):
    host, guest = table.start(2)
    assert table.ending(table.join()).reason is tw.EndReason.full
    guest.close()
    host.accepting = False
    assert "not accepting" in table.ending(table.join()).message
    host.accepting = True
    late = playing(table, table.join())
    assert (late.player, late.accepting) == (2, True)


def test_only_the_host_kicks_and_a_kicked_seat_stays_out(table):
    host, guest = table.start(2)
    with pytest.raises(tw.Error, match="only the host"):
        guest.kick(0)
    with pytest.raises(tw.Error, match="only the host"):
        guest.accepting = False
    with pytest.raises(tw.Error, match="no player 7"):
        host.kick(7)
    with pytest.raises(tw.Error, match="no player True"):
        host.kick(True)
    host.kick(1)
    assert table.ending(table.join(seat=guest.seat)).reason is tw.EndReason.kicked


def test_a_founder_who_leaves_before_the_start_frees_its_place(table):
    host, first = table.host(players=3), table.join()
    table.run(1)
    first.close()
    guests = [table.join(), table.join()]
    assert list(playing(table, guests[0]).game.founders) == [0, 2, 3]
    host.close()


def test_a_host_that_closes_before_the_start_tells_those_who_wait(table):
    host, guest = table.host(players=3), table.join()
    table.run(1)
    host.close()
    assert table.ending(guest).reason is tw.EndReason.closed


@pytest.mark.parametrize("after_seconds", [0.5, 4], ids=["before its timeout", "after it"])
def test_a_crashed_player_returns_to_its_seat_and_nobody_else_can(table, sync, after_seconds):
    host = table.host(players=2, sync=sync, timeout=3, password="open")
    guest = playing(table, table.join(name="ann", password="open"))
    guest.send(Say("before"))
    guest.set_input(Keys(True))
    table.run(1)
    table.crash(guest)
    table.run(after_seconds)
    assert table.ending(table.join(host.invite, name="ann")).reason is tw.EndReason.full
    back = playing(table, table.join(seat=guest.seat))
    back.send(Say("after"))
    game = table.settle(host, back)
    assert (back.player, game.texts(1), game.held[1]) == (1, ["before", "after"], (False, 0.0))
    assert [change[1] for change in game.seats[2:]] == (["left", "joined"] if after_seconds > 3 else [])
    assert host.roster[1].name == "ann"


def test_a_founder_who_returns_before_the_first_tick_does_not_inherit_its_held_keys(table):
    host = table.host(players=3, sync=tw.Rollback(delay=0))
    guest, slow = table.join(), table.join()
    table.until(lambda: slow.game)
    table.frozen.add(slow)
    guest.set_input(Keys(True))
    table.run(0.3)
    table.crash(guest)
    back = table.join(seat=guest.seat)
    table.until(lambda: table.events(back, tw.Started))
    assert back.confirmed_tick == 0
    table.frozen.remove(slow)
    assert table.settle(host, back, slow).held[back.player] == (False, 0.0)


def test_the_seat_of_another_match_is_refused(table):
    _, guest = table.start(2)
    other = table.host(players=2, port=7000)
    assert "seat" in table.ending(table.join(other.address, seat=guest.seat)).message


def test_kick_frees_a_seat_that_is_held_for_a_player_who_timed_out(table):
    host, guest = table.start(2, timeout=1)
    table.crash(guest)
    table.run(2)
    host.kick(1)
    assert playing(table, table.join()).player == 2


def test_a_player_who_returns_during_a_pause_can_end_it(table, sync):
    host, guest = table.start(2, sync=sync, timeout=1)
    table.crash(guest)
    table.run(2)
    table.settle(host)
    back = playing(table, table.join(seat=guest.seat))
    assert table.events(back) == [tw.Started(), tw.Paused(0)]
    back.send(Say("back"))
    back.unpause()
    table.until(lambda: not table.is_paused(host))
    assert table.settle(host, back).texts(1) == ["back"]


def test_a_slow_download_outlives_many_timeouts_and_stalls_nobody(sync):
    table = Table()
    host, guest = table.start(2, max_players=3, sync=sync, timeout=2, check=tw.SyncCheck(every=60))
    for part in range(5):
        host.send(Say("keep", random.Random(part).randbytes(1_000_000)))
    table.until(lambda: len(guest.game.ballast) == 5_000_000)
    late = table.join()
    table.net.link(late, bandwidth=600_000)
    assert table.until(lambda: late.game is not None, within=60) > 6
    table.settle(host, guest, late)
    assert not table.events(guest, tw.Stalled)


def test_spectators_watch_but_cannot_send_pause_or_stall(table, sync):
    host = table.host(players=2, spectators=2, sync=sync)
    early, guest = table.join(spectate=True), table.join()
    table.run(1)
    late = playing(table, table.join(spectate=True))
    assert (late.player, late.seat, late.invite, late.send(Say("boo"))) == (None, None, None, False)
    late.pause()
    table.frozen.add(early)
    guest.send(Say("emit"))
    began = host.tick
    table.run(3)
    assert host.tick - began == 90
    table.frozen.clear()
    assert table.settle(host, guest, early, late).founders.keys() == {0, 1}
    assert sorted(effect.value for effect in table.events(late, tw.Effect)) == ["bang", "bang", "sure"]
    guest.unpause()
    guest.send(Say("end draw"))
    assert table.ending(late).result == "draw"


def test_names_stay_text(table):
    host = table.host(players=2)
    guest = playing(table, table.join(name="\x1b[2Jevil\nline" + "x" * 500))
    table.run(0.5)
    for name in (host.roster[1].name, guest.game.founders[1], table.events(host, tw.PlayerJoined)[1].name):
        assert name.isprintable()
        assert len(name) < 100


@pytest.mark.parametrize(
    "arguments",
    [
        {"players": 0},
        {"players": 3, "max_players": 2},
        {"players": "2"},
        {"tick_rate": 0},
        {"timeout": float("nan")},
        {"max_lag": -1},
        {"spectators": True},
        {"port": 70000},
        {"sync": tw.Rollback},
        {"check": None},
        {"seed": "abc"},
        {"name": 5},
        {"options": Keys()},
        {"resume": "match.save"},
        {"record": 3},
    ],
    ids=lambda arguments: list(arguments)[-1],
)
def test_a_wrong_argument_is_named(table, arguments):
    with pytest.raises(tw.Error, match=list(arguments)[-1]):
        table.host(**arguments)


@pytest.mark.parametrize("seed", range(6))
def test_a_big_command_may_overtake_a_joiners_first_messages(seed):
    table = Table(seed=seed, latency=0.05, jitter=0.02, loss=0.1)
    (host,) = table.start(1, max_players=2)
    late = table.join()
    table.run(2, lambda: host.send(Say("big", bytes(1010))))
    table.until(lambda: late.game and len(late.game.said) == 120)


def test_a_spectator_who_comes_or_goes_costs_a_player_only_a_short_message(table):
    host, guest = table.start(2, spectators=6)
    table.run(1)
    sizes, addresses = [], set()
    table.net.tap(lambda data, source, destination: addresses.add(destination))
    table.run(0.2)
    [guest_address] = addresses - {host.address}
    table.net.tap(lambda data, source, destination: destination != guest_address or sizes.append(len(data)))
    watchers = [playing(table, table.join(spectate=True)) for _ in range(6)]
    watchers.pop().close()
    table.run(1)
    assert max(sizes) < 200
    host.close()
    table.until(lambda: all(table.events(each, tw.HostChanged) for each in (guest, *watchers)))


def test_a_spectator_gets_the_big_command_before_the_end(table):
    (host,) = table.start(1, spectators=1)
    watcher = playing(table, table.join(spectate=True))
    table.net.link(watcher, bandwidth=100_000)
    host.send(Say("end late", bytes(300_000)))
    assert table.ending(watcher).result == "late"


def test_all_the_seats_of_a_match_fit_in_the_message_that_begins_it():
    most = 2**53
    seat = Seat(clean_name("\N{GRINNING FACE}" * 1000), bytes(32), max(tw.EndReason, key=len), most)
    ids = range(MAX_SEATS)
    state = LogState(most, 0, dict.fromkeys(ids, seat), dict.fromkeys(ids, most))
    assert len(m.encode(m.LogStart(state, False))) < MAX_MESSAGE_BYTES
