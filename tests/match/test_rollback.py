"""What only rollback does."""

import random
from dataclasses import dataclass

import pytest

import tickwire as tw
from tests.match.games import Keys, Machine, Say
from tests.match.table import Table


@tw.game(input=Keys)
class Fight:
    """Player 0 is knocked out on tick 60, unless player 1 holds fire."""

    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.shots = {}

    def step(self, tick):
        for player, keys in tick.inputs.items():
            if keys.fire:
                self.shots[tick.number, player] = Shot(self.rng.randrange(9))
        for shot in self.shots.values():
            shot.life -= 1
        self.shots = {key: shot for key, shot in self.shots.items() if shot.life > 0}
        if tick.number == 60 and not tick.inputs[1].fire:
            self.knock_out(tick)

    def knock_out(self, tick):
        pass


@dataclass
class Shot:
    life: int


class Ends(Fight):
    def knock_out(self, tick):
        tick.emit("knockout", confirmed=True)
        tick.end("knockout")


class Raises(Fight):
    def knock_out(self, tick):
        raise RuntimeError("knockout")


@pytest.mark.parametrize(("latency", "delay"), [(0.0, 0), (0.05, 0), (0.05, 2), (0.11, 3)])
def test_local_input_shows_after_exactly_the_delay(latency, delay):
    table = Table(latency=latency)
    sessions = table.start(2, sync=tw.Rollback(window=10, delay=delay))
    table.run(2)
    expected = []
    for press in range(8):
        session = sessions[press % 2]
        keys = Keys(aim=press + 1.0) if press < 4 else Keys(True, press + 1.0)
        session.set_input(keys)
        expected.append((session.tick + delay, session.player, keys.fire, keys.aim))
        table.until(lambda: session.tick > expected[-1][0])  # noqa: B023
        assert expected[-1] in session.game.keys
        table.run(0.12)
    assert table.settle(*sessions).keys == sorted(expected)
    assert not any(table.events(session, tw.Stalled) for session in sessions)


def test_pause_works_with_no_delay(table):
    sessions = table.start(2, sync=tw.Rollback(window=4, delay=0))
    table.settle(*sessions)
    paused_tick = sessions[0].tick
    sessions[1].unpause()
    table.until(lambda: sessions[1].confirmed_tick > paused_tick + 10)


def test_a_right_guess_causes_no_rollback():
    table = Table(latency=0.08)
    host, guest = table.start(2, sync=tw.Rollback(delay=0))
    table.run(3, lambda: host.set_input(Keys(aim=table.net.now)))
    assert host.tick > host.confirmed_tick
    assert host.stats.rollbacks == 0
    assert guest.stats.rollbacks > 0


def test_all_run_the_same_tick_and_share_the_rolling_back():
    table = Table(latency=0.08, jitter=0.01)
    sessions = table.start(2, sync=tw.Rollback(delay=1))
    rng, gaps = random.Random(0), []

    def mash():
        gaps.append(sessions[0].tick - sessions[1].tick)
        for session in sessions:
            if rng.random() < 0.1:
                session.set_input(Keys(aim=rng.random()))

    table.run(15, mash)
    assert max(map(abs, gaps[120:])) <= 1
    rollbacks = sorted(session.stats.rollbacks for session in sessions)
    assert rollbacks[0] > 0.5 * rollbacks[1] > 10


def test_a_full_window_stalls_and_still_rolls_back_its_oldest_guess(table):
    host, guest = table.start(2, sync=tw.Rollback(window=6, delay=0))
    table.run(1)
    table.net.isolate(guest)
    guest.send(Say("contradiction"))
    stamp = guest.tick
    table.run(0.6)
    assert (host.confirmed_tick, host.tick) == (stamp, stamp + 6)
    assert [event.players for event in table.events(host, tw.Stalled)] == [(1,)]
    table.net.heal()
    assert table.settle(host, guest).said == [(stamp, 1, "contradiction", 0)]
    assert host.stats.rollbacks == 1
    assert table.events(host, tw.Resumed)


def test_a_link_longer_than_the_window_stalls_but_plays():
    table = Table(latency=0.3)
    host, guest = table.start(2, sync=tw.Rollback(window=4, delay=1))
    table.run(5)
    assert table.events(host, tw.Stalled)[0].players == (1,)
    assert table.events(guest, tw.Stalled)[0].players == (0,)
    assert 20 < host.confirmed_tick < 100


@pytest.mark.parametrize("game", [Ends, Raises])
def test_a_guessed_knockout_never_ends_the_match(game):
    table = Table(game, latency=0.09)
    host, guest = table.start(2, sync=tw.Rollback(delay=0))
    table.until(lambda: guest.tick == 60)
    guest.set_input(Keys(fire=True))
    table.run(1)
    assert host.stats.rollbacks
    assert host.confirmed_tick > 80
    assert not table.events(host, tw.Effect | tw.Ended)


@pytest.mark.parametrize("delay", [0, 2])
def test_a_confirmed_knockout_does(delay):
    table = Table(Ends, latency=0.09)
    for session in table.start(2, sync=tw.Rollback(delay=delay)):
        assert table.ending(session).result == "knockout"
        assert table.events(session, tw.Effect) == [tw.Effect("knockout", 60)]
        assert session.tick == 61


def test_wrong_guesses_raise_no_false_alarm_and_the_history_is_that_of_an_offline_run(tmp_path):
    table = Table(Fight, latency=0.05, jitter=0.02, loss=0.2)
    check = tw.SyncCheck(every=1)
    sessions = table.start(
        2, sync=tw.Rollback(window=24, delay=1), check=check, tick_rate=120, record=tmp_path / "r"
    )
    rng = random.Random(0)
    while sessions[0].confirmed_tick < 10_000:
        rng.choice(sessions).set_input(Keys(rng.random() < 0.3))
        table.run(0.1)
    live = tw.checksum(table.settle(*sessions))
    assert min(session.stats.rollbacks for session in sessions) > 100
    assert not table.events(sessions[0], tw.Desync)
    sessions[0].close()
    replay = tw.Replay(tmp_path / "r", Fight)
    replay.seek(replay.ticks)
    assert tw.checksum(replay.game) == live


class Flaky(Fight):
    """Tick 30 goes wrong on one machine, on one of its two runs there."""

    def step(self, tick):
        super().step(tick)
        if tick.number == 30 and Machine.faults and Machine.faults.pop(0):
            self.rng.random()


@pytest.mark.parametrize("runs", [[True, False], [False, True]], ids=["guessed", "confirmed"])
def test_a_fault_in_either_copy_of_the_game_is_found_and_repaired(runs):
    table = Table(Flaky, latency=0.08)
    sessions = table.start(3, sync=tw.Rollback(delay=0), check=tw.SyncCheck(every=1))
    table.faults = {sessions[2]: list(runs)}
    table.until(lambda: table.events(sessions[0], tw.Repaired))
    (desync,) = table.events(sessions[0], tw.Desync)
    assert (desync.tick, desync.players, desync.report.differences[0].path) == (30, (2,), "game.rng")
    table.settle(*sessions)


class Leaks(Fight):
    def step(self, tick):
        if Machine.faults:
            self.rng.random()


def test_a_fault_that_begins_between_a_guess_and_its_confirmation_is_named():
    table = Table(Leaks, latency=0.08)
    sessions = table.start(3, sync=tw.Rollback(delay=0), check=tw.SyncCheck(every=1))
    table.run(1)
    first_wrong_tick = sessions[2].confirmed_tick
    assert first_wrong_tick < sessions[2].tick
    table.faults = {sessions[2]: {"leaks"}}
    table.until(lambda: table.events(sessions[0], tw.Desync))
    (desync,) = table.events(sessions[0], tw.Desync)
    (difference,) = desync.report.differences
    assert (desync.tick, difference.path, desync.report.outside_step) == (first_wrong_tick, "game.rng", False)
    assert difference.where.startswith("test_rollback.py:")


@pytest.mark.parametrize("writers", [[0], [1], [0, 1]], ids=["host", "guest", "both"])
def test_an_outside_write_to_the_guessed_game_is_one_report_against_each_writer(table, writers):
    sessions = table.start(2, sync=tw.Rollback(), check=tw.SyncCheck(every=3))
    table.run(1)
    for writer in writers:
        sessions[writer].game.hp = 1
    table.run(3)
    desyncs = table.events(sessions[1], tw.Desync)
    assert sorted(desync.players for desync in desyncs) == [(writer,) for writer in writers]
    assert {(desync.report.differences[0].path, desync.report.outside_step) for desync in desyncs} == {
        ("game.hp", True)
    }
    assert len(table.events(sessions[0], tw.Repaired)) == len(writers)
    assert table.settle(*sessions).hp == 100
