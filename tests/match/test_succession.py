"""A new host, when the old one closes, crashes or is cut off."""

import random
from itertools import combinations

import pytest

import tickwire as tw
from tests.match.games import Diary, Say
from tests.match.table import Table

TIMEOUT = 2


class Chatter:
    """Has every session send numbered commands, and checks later that each ran once and in order."""

    def __init__(self, sessions):
        self.sent = {session: [] for session in sessions}
        self._rng = random.Random(0)

    def __call__(self):
        for session, texts in self.sent.items():
            if self._rng.random() < 0.2 and session.send(Say(f"#{len(texts)}")):
                texts.append(f"#{len(texts)}")

    def check(self, game, survivors):
        for session in survivors:
            assert [text for text in game.texts(session.player) if text[0] == "#"] == self.sent[session]


def recorded_match(table, players, folder, **arguments):
    host = table.host(players=players, timeout=TIMEOUT, **arguments)
    guests = {table.join(record=folder / f"{number}"): folder / f"{number}" for number in range(1, players)}
    table.until(lambda: all(session.confirmed_tick for session in guests))
    return host, dict(sorted(guests.items(), key=lambda item: item[0].player))


def deafen(table, session):
    """Loses what is sent to the session, while it is still heard."""
    sources = set()
    table.net.tap(lambda data, source, destination: sources.add(source))
    session.send(Say("here"))
    table.update(session)
    table.net.tap(lambda data, source, destination: destination not in sources)


def check_replays(recordings, live):
    for session, path in recordings.items():
        session.close()
        replay = tw.Replay(path, Diary)
        replay.seek(replay.ticks)
        assert replay.complete
        assert tw.checksum(replay.game) == live


@pytest.mark.parametrize("how", ["close", "crash"])
def test_the_hosts_last_commands_survive_though_only_one_peer_had_them(table, sync, how):
    host, successor, informed = table.start(3, sync=sync, timeout=TIMEOUT)
    table.run(1)
    deafen(table, successor)
    host.send(Say("last words"))
    table.run(0.25)
    assert informed.confirmed_tick > max(tick for tick, *_ in informed.game.said)
    assert (informed.game.texts(0), successor.game.texts(0)) == (["last words"], [])
    host.close() if how == "close" else table.crash(host)
    table.run(0.05)
    table.net.tap(None)
    table.run(TIMEOUT + 1)
    game = table.settle(successor, informed)
    assert game.texts(0) == ["last words"]
    assert (game.host, game.seats[-1][1:]) == (1, ("left", 0))
    reason = tw.EndReason.closed if how == "close" else tw.EndReason.timeout
    for session in (successor, informed):
        assert table.events(session, tw.HostChanged | tw.PlayerLeft) == [
            tw.HostChanged(1),
            tw.PlayerLeft(0, reason),
        ]


PHASES = ["sealing", "diagnosis", "repair", "join", "paused", "big command", "election"]


@pytest.mark.parametrize("how", ["close", "crash"])
@pytest.mark.parametrize("phase", PHASES)
def test_survivors_agree_whenever_the_host_goes(lossy, sync, tmp_path, phase, how):
    host, recordings = recorded_match(lossy, 5, tmp_path, max_players=6, sync=sync)
    survivors = list(recordings)
    chatter = Chatter(survivors)
    host.send(Say("keep", random.Random(0).randbytes(60_000)))
    lossy.run(1, chatter)
    if phase in ("diagnosis", "repair"):
        lossy.faults = {survivors[0]: {"skips hits"}}
        survivors[1].send(Say("hit"))
        lossy.run(0.75, chatter) if phase == "diagnosis" else lossy.until(
            lambda: lossy.events(host, tw.Desync)
        )
    elif phase == "join":
        late = lossy.join()
        lossy.until(lambda: late.player is not None)
        lossy.run(0.1, chatter)
        assert late.game is None
    elif phase == "paused":
        lossy.settle(host, *survivors)
    elif phase == "big command":
        survivors[2].send(Say("big", bytes(500_000)))
        lossy.run(0.5, chatter)
    host.close() if how == "close" else lossy.crash(host)
    if phase == "election":
        lossy.run(TIMEOUT + 0.06 if how == "crash" else 0.2, chatter)
        lossy.crash(survivors[0])
        del recordings[survivors.pop(0)]
        lossy.run(2 * TIMEOUT, chatter)
    lossy.run(TIMEOUT + 3, chatter)
    gone = {0, 1} if phase == "election" else {0}
    assert not any(gone & session.roster.keys() for session in survivors)
    survivors[-1].unpause()
    game = lossy.settle(*survivors, *([late] if phase == "join" else []))
    chatter.check(game, survivors)
    assert game.hp == (93 if phase in ("diagnosis", "repair") else 100)
    assert [said[2] for said in game.said].count("big") == (phase == "big command")
    assert len({lossy.events(session, tw.HostChanged)[-1] for session in survivors}) == 1
    check_replays(recordings, tw.checksum(game))


SPLITS = [side for size in (1, 2, 3, 4) for side in combinations(range(1, 5), size)]


@pytest.mark.parametrize("host_lives", [True, False], ids=["host alive", "host dead"])
@pytest.mark.parametrize("side", SPLITS, ids=lambda side: "".join(map(str, side)))
def test_however_the_peers_split_only_a_majority_gets_a_successor(side, host_lives):
    table = Table(seed=len(side))
    sessions = table.start(5, timeout=TIMEOUT)
    apart = [sessions[player] for player in side]
    rest = [session for session in sessions if session not in apart]
    chatter = Chatter(sessions)
    table.run(0.3, chatter)
    table.net.partition(apart, rest)
    if not host_lives:
        table.crash(rest.pop(0))
    table.run(TIMEOUT + 2, chatter)
    table.net.heal()
    table.run(0.5, chatter)
    for group in filter(None, (apart, rest)):
        successors = {event for session in group for event in table.events(session, tw.HostChanged)}
        if sessions[0] in group or len(group) >= 3:
            game = table.settle(*group)
            chatter.check(game, group)
            assert list(group[0].roster) == [session.player for session in group]
            assert successors == (set() if sessions[0] in group else {tw.HostChanged(game.host)})
        else:
            assert not successors
            assert {table.ending(session).reason for session in group} == {tw.EndReason.timeout}


def test_the_last_player_inherits_from_a_host_that_closes_but_not_from_one_that_crashes(table, sync):
    host, guest = table.start(2, sync=sync, timeout=TIMEOUT)
    host.close()
    table.run(1)
    assert table.settle(guest).host == 1
    guest.unpause()
    late = table.join(guest.invite)
    table.until(lambda: late.game)
    table.crash(guest)
    assert table.ending(late).reason is tw.EndReason.timeout
    assert late.save()


def test_hosts_can_go_one_after_another_and_spectators_follow(lossy, sync):
    sessions = lossy.start(5, sync=sync, timeout=TIMEOUT, spectators=2, password=None)
    watchers = [lossy.join(spectate=True), lossy.join(spectate=True)]
    lossy.run(2)
    sessions[0].close()
    lossy.run(2)
    lossy.crash(sessions[1])
    lossy.run(TIMEOUT + 2)
    game = lossy.settle(*sessions[2:], *watchers)
    assert [event.player for event in lossy.events(watchers[0], tw.HostChanged)] == [1, game.host]


def test_a_spectator_whom_the_new_host_calls_late_waits_for_its_welcome(table):
    host, *guests = table.start(3, timeout=TIMEOUT, spectators=1)
    watcher = table.join(spectate=True)
    table.until(lambda: watcher.game)
    table.net.partition([watcher], guests)
    host.close()
    table.run(TIMEOUT)
    table.net.heal()
    table.net.link(watcher, latency=0.35)
    table.run(6)
    assert table.settle(*guests, watcher).host == 1


def test_a_spectator_that_saw_more_than_the_players_starts_afresh(table):
    host, *guests = table.start(3, timeout=TIMEOUT, spectators=1)
    watcher = table.join(spectate=True)
    table.until(lambda: watcher.game)
    table.net.partition([host, watcher], guests)
    host.send(Say("lost"))
    table.run(0.3)
    table.frozen.add(host)
    table.net.heal()
    table.net.isolate(host)
    assert watcher.game.said
    table.run(TIMEOUT + 2)
    assert not table.settle(*guests, watcher).said
    assert len(table.events(watcher, tw.Started)) == 1


def test_the_old_host_returns_to_its_seat_under_the_new_one(table, sync):
    host = table.host(players=3, sync=sync, timeout=TIMEOUT, password="open")
    guests = [table.join(password="open"), table.join(host.invite)]
    table.run(1)
    table.crash(host)
    table.run(TIMEOUT + 1)
    back = table.join(guests[1].address, seat=host.seat)
    table.until(lambda: back.game)
    assert back.player == 0
    assert table.ending(table.join(guests[1].address)).reason is tw.EndReason.password
    table.settle(back, *guests)


def test_a_successor_that_closes_too_passes_the_match_on(table):
    host, successor, second, third = table.start(4, timeout=10)
    table.frozen.add(third)
    host.close()
    table.run(0.6)
    successor.close()
    table.frozen.clear()
    table.run(1)
    assert table.settle(second, third).host == 2


def test_a_hosts_last_command_runs_though_it_closes_at_once(table, sync):
    host, guest = table.start(2, sync=sync)
    host.send(Say("resign"))
    host.close()
    assert table.settle(guest).texts(0) == ["resign"]


def test_a_player_who_quits_with_the_host_does_not_hold_up_the_successor(table):
    host, successor, other = table.start(3)
    host.close()
    other.close()
    assert table.until(lambda: len(table.events(successor, tw.PlayerLeft)) == 2) < 3


def test_a_successor_that_is_cut_off_does_not_become_a_second_host(table):
    host, successor, *rest = table.start(4, timeout=TIMEOUT)
    host.close()
    table.run(0.05)
    table.net.isolate(successor)
    assert table.ending(successor).reason is tw.EndReason.timeout
    assert not table.events(successor, tw.HostChanged)
    assert table.settle(*rest).host == 2


@pytest.mark.parametrize("frames", range(112, 120, 2))
def test_a_successor_that_wakes_as_the_rest_give_up_on_it_does_not_become_a_second_host(table, frames):
    host, successor, *rest = table.start(4, timeout=TIMEOUT)
    host.close()
    table.run(0.05)
    table.frozen.add(successor)
    table.run(frames / 60)
    table.frozen.clear()
    table.run(1)
    assert (
        len({event for session in (successor, *rest) for event in table.events(session, tw.HostChanged)}) == 1
    )
    table.settle(successor, *rest)


def test_a_spectator_that_misses_the_election_finds_the_new_host(table):
    host, *guests = table.start(3, timeout=6, spectators=1)
    watcher = table.join(spectate=True)
    table.until(lambda: watcher.game)
    table.crash(host)
    table.frozen.add(watcher)
    table.run(3)
    table.frozen.remove(watcher)
    table.run(7)
    table.settle(*guests, watcher)


def test_a_pause_asked_for_between_hosts_takes_effect(table):
    host, *guests = table.start(3, timeout=TIMEOUT)
    table.crash(host)
    guests[1].pause()
    table.until(lambda: table.events(guests[0], tw.Paused) == [tw.Paused(2)])


def test_what_a_host_decides_during_a_pause_outlives_it(table):
    host, successor, kicked = table.start(3, max_players=5)
    table.settle(host, successor, kicked)
    passer_by = table.join()
    table.run(1)
    passer_by.close()
    late = table.join()
    table.run(1)
    host.kick(2)
    host.accepting = False
    host.close()
    table.run(1)
    assert (late.player, successor.accepting) == (4, False)
    assert table.ending(table.join(successor.address, seat=kicked.seat)).reason is tw.EndReason.kicked
    successor.unpause()
    table.until(lambda: not table.is_paused(late))
    table.settle(successor, late)
    assert tw.PlayerLeft(2, tw.EndReason.kicked) in table.events(successor)


@pytest.mark.parametrize("absent_after", [1, None])
def test_a_host_that_wakes_to_find_itself_replaced_confirms_no_tick_of_its_own(table, sync, absent_after):
    host, *guests = table.start(3, sync=sync, timeout=2, absent_after=absent_after)
    table.run(1)
    table.frozen.add(host)
    slept_at = host.confirmed_tick
    table.until(lambda: table.events(guests[0], tw.HostChanged))
    table.frozen.remove(host)
    while host.active and not table.events(host, tw.HostChanged):
        assert host.confirmed_tick <= slept_at + 1
        table.frame()


@pytest.mark.parametrize("is_passed_on", [True, False])
def test_a_player_who_rejoined_is_still_heard_by_the_next_host(table, sync, is_passed_on):
    host, successor, guest = table.start(3, sync=sync)
    table.settle(host, successor, guest)
    if not is_passed_on:
        table.net.isolate(successor)
    guest.send(Say("unsealed"))
    table.run(0.2)
    table.crash(guest)
    back = table.join(seat=guest.seat)
    table.until(lambda: back.game)
    back.send(Say("heard"))
    if is_passed_on:
        host.close()
    else:
        table.net.heal()
        table.crash(host)
    successor.unpause()
    table.until(lambda: not table.is_paused(back))
    assert table.settle(successor, back).texts(2) == ["unsealed"] * is_passed_on + ["heard"]


def test_a_player_who_finds_the_new_host_late_comes_back_with_its_commands(table, sync):
    host, successor, slow = table.start(3, sync=sync)
    table.frozen.add(slow)
    table.run(0.2)
    slow.send(Say("kept"))
    host.close()
    table.run(4)
    table.frozen.clear()
    table.run(2)
    game = table.settle(successor, slow)
    assert (game.texts(2), game.absent) == (["kept"], ())
    assert table.events(successor, tw.PlayerAbsent | tw.PlayerBack) == [tw.PlayerAbsent(2), tw.PlayerBack(2)]


def join_while_the_others_hear_nothing(table, others, *, after_they_know_of_it):
    late = table.join()
    if after_they_know_of_it:
        table.until(lambda: all(len(other.roster) == len(others) + 2 for other in others))
    for other in others:
        table.net.isolate(other)
    table.until(lambda: late.game)
    late.send(Say("here"))
    table.run(0.2)
    return late


@pytest.mark.parametrize("how", ["close", "crash"])
def test_a_newcomer_that_alone_holds_the_tick_of_its_join_plays_on(table, how):
    host, *guests = table.start(3, max_players=4, timeout=TIMEOUT)
    late = join_while_the_others_hear_nothing(table, guests, after_they_know_of_it=True)
    assert late.game.texts(3) == ["here"]
    said = late.game.said.copy()
    table.frozen.add(host)
    table.run(0.1)
    table.net.heal()
    host.close() if how == "close" else table.crash(host)
    table.run(TIMEOUT + 2)
    assert table.settle(*guests, late).said == said
    assert table.events(guests[0], tw.PlayerJoined).count(tw.PlayerJoined(3, "Player 3")) == 1


def test_a_newcomer_whose_ticks_no_successor_has_loads_the_match_afresh_and_keeps_its_commands(table):
    host, *guests = table.start(3, max_players=4, timeout=TIMEOUT)
    late = join_while_the_others_hear_nothing(table, guests, after_they_know_of_it=False)
    table.net.heal()
    table.crash(host)
    table.until(lambda: table.events(late, tw.HostChanged))
    table.run(1)
    assert (late.player, table.settle(*guests, late).texts(3)) == (3, ["here"])


def test_a_player_who_started_in_a_pause_never_gets_another_id(table):
    host, *guests = table.start(3, max_players=5, timeout=TIMEOUT)
    table.settle(host, *guests)
    table.net.partition(guests)
    passer_by = table.join()
    table.until(lambda: passer_by.player == 3)
    passer_by.close()
    late = table.join()
    table.until(lambda: late.game)
    late.send(Say("as player 4"))
    table.net.heal()
    table.crash(host)
    assert (table.ending(late).reason, late.player) == (tw.EndReason.timeout, 4)
    guests[0].unpause()
    table.until(lambda: not table.is_paused(guests[0]))
    assert not table.settle(*guests).said


@pytest.mark.parametrize("frames", range(30, 66, 6))
def test_a_replaced_host_that_seals_while_its_welcome_is_on_its_way_keeps_none_of_those_ticks(table, frames):
    host, heir, voter, loyal = sessions = table.start(4, absent_after=1.0, timeout=10.0)
    table.settle(*sessions)
    table.net.partition([host, loyal], [heir, voter])
    table.until(lambda: table.events(voter, tw.HostChanged))
    table.net.link(heir, latency=0.15)
    table.net.heal()
    for _ in range(frames):
        table.frame()
    host.send(Say("hi"))
    host.unpause()
    table.until(lambda: table.events(host, tw.HostChanged))
    table.run(1)
    heir.unpause()
    table.run(3)
    assert table.settle(*sessions).texts(host.player) == ["hi"]
    assert not table.events(heir, tw.Desync)


def test_a_voter_who_missed_that_others_left_learns_it_from_the_longer_log(table, sync):
    host, first, stale, *leavers = table.start(5, sync=sync, timeout=5.0, absent_after=1.0)
    table.run(1)
    table.crash(stale)
    for leaver in leavers:
        leaver.close()
    table.until(lambda: len(table.events(first, tw.PlayerLeft)) == 2)
    table.net.heal()
    table.crash(host)
    table.frozen.remove(stale)
    table.until(lambda: table.events(stale, tw.HostChanged | tw.Ended))
    assert table.events(stale, tw.HostChanged | tw.Ended) == [tw.HostChanged(first.player)]
    table.settle(first, stale)


@pytest.mark.parametrize("held_seats", [0, 2])
def test_a_voter_who_missed_leaves_and_joins_cannot_win_with_a_minority(table, held_seats):
    settings = {"timeout": 10.0, "absent_after": 1.0, "max_players": 9}
    players = table.start(7 + held_seats, **settings)
    late_seats = [each.seat for each in players[7:]] or [None, None]
    if held_seats:
        earlier, table = players, Table()
        players = [table.host(resume=earlier[0].save(), **settings)]
        players += [table.join(seat=each.seat) for each in earlier[1:7]]
        table.until(lambda: all(each.game for each in players))
    host, stale, voter, heir, *leavers = players
    table.run(0.5)
    table.crash(stale)
    for leaver in leavers:
        leaver.close()
    table.run(1.5)
    newcomers = [table.join(host.invite, seat=seat) for seat in late_seats]
    table.until(lambda: all(each.game for each in newcomers))
    table.run(1)
    table.net.heal()
    table.net.partition([stale, voter], [heir, *newcomers])
    table.crash(host)
    table.frozen.remove(stale)
    assert table.ending(stale).reason == "timeout"
    assert not table.events(stale, tw.HostChanged)
    assert table.events(heir, tw.HostChanged) == [tw.HostChanged(heir.player)]


def test_one_who_missed_that_others_left_and_cannot_check_the_new_host_ends_soon_and_may_return(table):
    """It counts six voters where there are three, so the winner's two votes prove nothing to it."""
    host, first, second, absent, *leavers = table.start(7, timeout=3.0)
    table.run(1)
    table.crash(absent)
    for leaver in leavers:
        leaver.close()
    table.run(1)
    table.crash(host)
    table.until(lambda: table.events(second, tw.HostChanged))
    table.net.heal()
    table.frozen.remove(absent)
    assert "went on under a host" in table.ending(absent, within=9).message
    returned = table.join(first.invite, seat=absent.seat)
    table.until(lambda: returned.game)
    assert returned.player == absent.player


def test_one_who_hears_of_a_new_host_at_an_address_that_it_never_learnt_ends_soon(table):
    host, heir, absent, other = table.start(4, timeout=3.0, absent_after=1.0)
    table.run(1)
    table.crash(absent)
    heir.close()
    table.run(2)
    heir = table.join(host.invite, seat=heir.seat)
    table.until(lambda: table.events(other, tw.PlayerJoined)[-1].player == heir.player)
    table.run(1)
    host.close()
    table.until(lambda: table.events(other, tw.HostChanged) == [tw.HostChanged(heir.player)])
    table.net.heal()
    table.frozen.remove(absent)
    assert "went on under a host" in table.ending(absent, within=9).message
