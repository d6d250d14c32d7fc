"""The live sync check, and repair."""

import inspect
import random

import pytest

import tickwire as tw
from tests.match import games
from tests.match.games import Diary, Say
from tests.match.table import Table
from tickwire.match import compression, messages
from tickwire.match.peer import checksum_history

EVERY_TICK = tw.SyncCheck(every=1)
HIT_LINE = next(n for n, line in enumerate(inspect.getsourcelines(games)[0], 1) if "# the hit" in line)


def skip_one_hit(table, *wrong, by):
    """Returns once the desync is reported to `by`."""
    reported = len(table.events(by, tw.Desync))
    table.faults = {session: {"skips hits"} for session in wrong}
    by.send(Say("hit"))
    table.until(lambda: len(table.events(by, tw.Desync)) > reported)
    table.run(0.1)
    table.faults = {}


def withhold(monkeypatch, kind):
    send = messages.send
    monkeypatch.setattr(
        messages, "send", lambda link, message: isinstance(message, kind) or send(link, message)
    )


@pytest.mark.parametrize("wrong", [0, 2], ids=["host", "guest"])
def test_the_outvoted_player_is_named_and_repaired_while_play_goes_on(lossy, sync, wrong):
    sessions = lossy.start(3, sync=sync, check=EVERY_TICK)
    lossy.faults = {sessions[wrong]: {"skips hits"}}
    sessions[1].send(Say("hit"))
    sent = []

    def chatter():
        sent.append(str(len(sent)))
        assert sessions[wrong].send(Say(sent[-1]))

    lossy.run(3, chatter)
    game = lossy.settle(*sessions)
    assert (game.hp, game.texts(wrong)) == (93, sent)
    hit_tick = next(tick for tick, _, text, _ in game.said if text == "hit")
    for session in sessions:
        desync, repaired = lossy.events(session, tw.Desync | tw.Repaired | tw.Stalled)
        assert (desync.tick, desync.players, repaired.players) == (hit_tick, (wrong,), (wrong,))
        (difference,) = desync.report.differences
        assert (difference.path, difference.expected, difference.actual) == ("game.hp", 93, 100)
        assert difference.where == f"games.py:{HIT_LINE}"
        assert not desync.report.outside_step


def test_a_change_between_ticks_is_reported_as_that(table, sync):
    host, *guests = table.start(3, sync=sync, check=EVERY_TICK)
    table.run(0.5)
    tick = host.tick
    host.game.rng.random()
    table.until(lambda: table.events(guests[0], tw.Repaired))
    (desync,) = table.events(guests[0], tw.Desync)
    assert (desync.tick, desync.players, desync.report.outside_step) == (tick, (0,), True)
    assert [(each.path, each.where) for each in desync.report.differences] == [("game.rng", None)]
    table.settle(host, *guests)


def test_a_tie_goes_against_the_side_that_cannot_reproduce_itself(table, sync):
    host, guest = table.start(2, sync=sync, check=EVERY_TICK)
    host.game.hp = 1
    table.until(lambda: table.events(guest, tw.Repaired))
    assert table.events(guest, tw.Desync)[0].players == (0,)
    assert table.settle(host, guest).hp == 100


def test_any_other_tie_goes_to_the_host_and_the_report_says_so(table, sync):
    host, guest = table.start(2, sync=sync)
    skip_one_hit(table, host, by=guest)
    (desync,) = table.events(guest, tw.Desync)
    assert desync.players == (1,)
    assert "tie" in str(desync.report)
    assert table.settle(host, guest).hp == 100


def test_two_wrong_players_are_repaired_together(table, sync):
    sessions = table.start(5, sync=sync)
    skip_one_hit(table, sessions[0], sessions[3], by=sessions[1])
    assert table.settle(*sessions).hp == 93
    assert [event.players for event in table.events(sessions[4], tw.Desync | tw.Repaired)] == [(0, 3), (0, 3)]


def test_with_sparse_checks_the_first_checked_tick_is_named_and_the_line_still_is(table, sync):
    sessions = table.start(3, sync=sync, check=tw.SyncCheck(every=20))
    skip_one_hit(table, sessions[2], by=sessions[1])
    (desync,) = table.events(sessions[1], tw.Desync)
    assert desync.tick == -(-sessions[1].game.said[0][0] // 20) * 20
    assert desync.report.differences[0].where == f"games.py:{HIT_LINE}"


@pytest.mark.parametrize("wrong", [0, 2], ids=["host", "guest"])
def test_a_cause_that_outlives_repair_ends_that_player_alone(table, sync, wrong):
    sessions = table.start(3, sync=sync, check=tw.SyncCheck(max_repairs=2))
    table.faults = {sessions[wrong]: {"skips hits"}}
    table.run(6, lambda: sessions[1].send(Say("hit")))
    ended = table.ending(sessions[wrong])
    assert ended.reason is tw.EndReason.desync
    assert "2 repairs" in ended.message
    kinds = [type(event) for event in table.events(sessions[1], tw.Desync | tw.Repaired)]
    assert kinds == [tw.Desync, tw.Repaired, tw.Desync, tw.Repaired, tw.Desync]
    assert table.events(sessions[1], tw.PlayerLeft) == [tw.PlayerLeft(wrong, tw.EndReason.desync)]
    table.settle(*(session for session in sessions if session.active))


def test_without_repair_a_desync_ends_the_match_for_all(lossy, sync):
    sessions = lossy.start(3, sync=sync, check=tw.SyncCheck(repair=False))
    skip_one_hit(lossy, sessions[2], by=sessions[1])
    for session in sessions:
        assert lossy.ending(session).reason is tw.EndReason.desync
        assert lossy.events(session, tw.Desync)[0].report.differences[0].path == "game.hp"


@pytest.mark.parametrize("wrong", [0, 2], ids=["host", "guest"])
def test_a_desync_in_the_last_tick_is_repaired_before_the_end(table, sync, wrong):
    sessions = table.start(3, sync=sync)
    table.faults = {sessions[wrong]: {"never ends"}}
    sessions[1].send(Say("end draw"))
    assert [table.ending(session).result for session in sessions] == ["draw"] * 3
    assert len({(session.tick, tw.checksum(session.game)) for session in sessions}) == 1
    assert table.events(sessions[1], tw.Desync)[0].players == (wrong,)


@pytest.mark.parametrize("wrong", [0, 2], ids=["host", "guest"])
def test_a_machine_that_alone_thinks_the_game_is_over_plays_on(table, sync, wrong):
    sessions = table.start(3, sync=sync)
    table.faults = {sessions[wrong]: {"ends early"}}
    sessions[1].send(Say("end?"))
    table.run(5)
    assert table.events(sessions[wrong], tw.Repaired)
    table.settle(*sessions)


@pytest.mark.parametrize("damaged", [1, 99])
def test_a_damaged_transfer_leaves_the_running_game_untouched(table, monkeypatch, damaged):
    sessions = table.start(3)
    skip_one_hit(table, sessions[2], by=sessions[1])
    table.settle(*sessions)
    sessions[0].unpause()
    pack, budget = compression.pack, iter(range(damaged))

    def damage_checkpoints(data):
        is_checkpoint = b"guest1" in data[:100]
        return pack(data)[:-9] if is_checkpoint and next(budget, None) is not None else pack(data)

    monkeypatch.setattr(compression, "pack", damage_checkpoints)
    skip_one_hit(table, sessions[2], by=sessions[1])
    table.run(2)
    assert next(budget, None) != 0
    if damaged == 1:
        assert table.settle(*sessions).hp == 86
    else:
        assert table.ending(sessions[2]).reason is tw.EndReason.desync
        assert sessions[2].game.hp == 93
        assert table.settle(*sessions[:2]).hp == 86


def test_a_spectator_that_desyncs_is_the_only_one_told(table, sync):
    host, guest = table.start(2, sync=sync, spectators=1)
    watcher = table.join(spectate=True)
    table.until(lambda: watcher.game)
    table.run(1)
    table.faults = {watcher: {"skips hits"}}
    host.send(Say("hit"))
    table.until(lambda: table.events(watcher, tw.Repaired))
    (desync,) = table.events(watcher, tw.Desync)
    assert (desync.players, desync.report.differences[0].path) == ((), "game.hp")
    assert table.settle(host, guest, watcher).hp == 93
    assert not table.events(host, tw.Desync | tw.Repaired)


def test_a_spectator_whose_first_request_comes_to_nothing_is_still_repaired(table, monkeypatch):
    """A host can do nothing about one that arrives while all the players are loading."""
    (host,) = table.start(1, spectators=1)
    watcher = table.join(spectate=True)
    table.run(2)
    send, requests = messages.send, []

    def lose_the_first_request(link, message):
        if isinstance(message, messages.SpectatorDesync):
            requests.append(message.round)
        if not isinstance(message, messages.SpectatorDesync) or len(requests) > 1:
            send(link, message)

    monkeypatch.setattr(messages, "send", lose_the_first_request)
    watcher.game.hp = 1
    table.until(lambda: table.events(watcher, tw.Repaired), within=5)
    assert table.settle(host, watcher).hp == 100
    assert len(table.events(watcher, tw.Desync)) == 1
    assert len(requests) == len(set(requests)) > 1


def test_a_big_state_is_repaired_and_the_wrong_machines_replay_holds_the_right_match(lossy, sync, tmp_path):
    host = lossy.host(players=3, sync=sync, check=tw.SyncCheck(every=5))
    guest, wrong = lossy.join(), lossy.join(record=tmp_path / "r")
    lossy.until(lambda: wrong.tick and guest.tick)
    host.send(Say("keep", random.Random(0).randbytes(300_000)))
    lossy.until(lambda: guest.game.ballast)
    skip_one_hit(lossy, wrong, by=guest)
    lossy.until(lambda: lossy.events(guest, tw.Repaired))
    live = tw.checksum(lossy.settle(host, guest, wrong))
    wrong.close()
    replay = tw.Replay(tmp_path / "r", Diary)
    replay.seek(replay.ticks)
    assert tw.checksum(replay.game) == live


def test_reports_are_saved_side_by_side(tmp_path):
    reports = []
    for wrong in (1, 2):
        table = Table()
        sessions = table.start(3, check=tw.SyncCheck(report_dir=tmp_path / "new"))
        skip_one_hit(table, sessions[wrong], by=sessions[0])
        reports.append(table.events(sessions[wrong], tw.Desync)[0].report)
    name = f"desync-tick{reports[0].tick}"
    assert {path.name: path.read_bytes() for path in (tmp_path / "new").iterdir()} == {
        f"{name}.report": bytes(reports[0]),
        f"{name}-2.report": bytes(reports[1]),
    }


def test_a_report_that_cannot_be_saved_does_not_end_the_match(table, tmp_path, caplog):
    (tmp_path / "file").touch()
    sessions = table.start(3, check=tw.SyncCheck(report_dir=tmp_path / "file"))
    skip_one_hit(table, sessions[2], by=sessions[0])
    assert "could not be saved" in caplog.text
    table.settle(*sessions)


@pytest.mark.parametrize("frames", range(0, 30, 5))
def test_a_joiner_that_copied_the_wrong_state_neither_spreads_it_nor_is_blamed(table, frames):
    host, guest = table.start(2, max_players=3, check=EVERY_TICK)
    table.run(frames / 60)
    late = table.join()
    table.run(0.1)
    host.game.hp = 1
    table.run(3)
    assert table.settle(host, guest, late).hp == 100
    assert [event.players for event in table.events(guest, tw.Desync)] == [(0,)]


def test_the_wrong_state_stands_if_the_only_right_player_leaves_first(table, monkeypatch):
    withhold(monkeypatch, messages.CheckpointData)
    host, guest = table.start(2, check=EVERY_TICK, timeout=2)
    host.game.hp = 1
    table.until(lambda: table.events(host, tw.Desync))
    guest.close()
    table.run(3)
    assert table.settle(host).hp == 1


def test_a_spectator_whose_game_ends_by_mistake_is_repaired(table):
    (host,) = table.start(1, spectators=1)
    watcher = table.join(spectate=True)
    table.run(2)
    table.faults = {watcher: {"ends early"}}
    host.send(Say("end?"))
    table.run(5)
    assert table.events(watcher, tw.Repaired)
    table.settle(host, watcher)


def test_a_player_that_never_votes_cannot_switch_the_check_off(table, monkeypatch):
    sessions = table.start(3, timeout=2)
    send = messages.send

    def withhold_votes(link, message):
        if not (isinstance(message, messages.RoundDigest) and games.Machine.faults):
            send(link, message)

    monkeypatch.setattr(messages, "send", withhold_votes)
    table.faults = {sessions[2]: {"never votes"}}
    assert table.ending(sessions[2]).reason is tw.EndReason.protocol
    sessions[1].game.hp = 1
    table.until(lambda: table.events(sessions[0], tw.Desync))


def test_a_joiner_outwaits_a_diagnosis_that_takes_longer_than_the_timeout(table, monkeypatch):
    host, guest = table.start(2, max_players=3, timeout=1.5)
    withhold(monkeypatch, messages.TickChecksums)
    guest.game.hp = 1
    table.run(0.7)
    late = table.join()
    assert table.until(lambda: table.events(late, tw.Started | tw.Ended)) > 2
    table.settle(host, guest, late)


def test_a_player_whose_votes_are_only_late_is_not_removed(table, monkeypatch):
    sessions = table.start(3, timeout=2)
    send, late = messages.send, []

    def delay_votes(link, message):
        is_late = isinstance(message, messages.RoundDigest) and games.Machine.faults
        late.append((link, message)) if is_late else send(link, message)

    monkeypatch.setattr(messages, "send", delay_votes)
    table.faults = {sessions[2]: {"votes late"}}
    table.run(0.5)
    table.settle(*sessions)
    table.run(3)
    table.faults = {}
    for link, message in late:
        send(link, message)
    sessions[0].unpause()
    table.settle(*sessions)
    assert sessions[2].active


def test_a_desync_is_still_repaired_when_the_evidence_is_too_big_to_keep(table, monkeypatch):
    monkeypatch.setattr(checksum_history, "MAX_EVIDENCE_BYTES", 1)
    sessions = table.start(3, check=EVERY_TICK)
    table.run(0.25)
    skip_one_hit(table, sessions[2], by=sessions[1])
    (desync,) = table.events(sessions[1], tw.Desync)
    assert (desync.tick, desync.report.differences) == (sessions[1].game.said[0][0], [])
    assert "not known" in str(desync.report)
    assert table.settle(*sessions).hp == 93
