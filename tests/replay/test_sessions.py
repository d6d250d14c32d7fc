"""Replays of real sessions."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import tickwire as tw
from tests.replay.games import Add, Pedal, Tally
from tickwire.model.declaration import spec_of
from tickwire.replay.reader import Recording
from tickwire.replay.verification import verify

ROOT = Path(__file__).parents[2]


class Match:
    """Every peer records, and notes the checksum of each state that it shows."""

    def __init__(self, folder, players=2, **settings):
        self.folder = folder
        self.network = tw.testing.Network(seed=3, latency=0.03, jitter=0.01, loss=0.05)
        self.host = tw.host(Tally, players=players, record=folder / "0", network=self.network, **settings)
        self.sessions = [self.host]
        self.events = []
        self.checksums = {}
        for _ in range(1, players):
            self.join()

    def join(self, **arguments):
        path = self.folder / str(len(self.sessions))
        self.sessions.append(
            tw.join(Tally, self.host.address, record=path, network=self.network, **arguments)
        )

    def play(self, seconds):
        for frame in range(int(seconds * 60)):
            self.network.advance(1 / 60)
            for number, session in enumerate(self.sessions):
                if frame % 11 == number and session.player is not None:
                    session.send(Add(frame + 1))
                    session.set_input(Pedal(frame % 2 == 0))
                self.events += session.update()
            if self.host.game is not None:
                self.checksums[self.host.tick] = tw.checksum(self.host.game)
        return self

    def close(self):
        for session in self.sessions:
            session.close()
        return [self.folder / str(number) for number in range(len(self.sessions))]


def assert_checks_out(path):
    recording = Recording.read(path)
    verification = verify(recording, spec_of(Tally))
    assert verification.checksum is not None, verification
    assert recording.ticks - verification.last_equal_tick < 30
    return recording


def assert_shows(path, checksums):
    replay = tw.Replay(path, Tally)
    ticks = [tick for tick in checksums if replay.first_tick <= tick <= replay.ticks]
    assert len(ticks) > 30
    assert [tw.checksum(replay.seek(tick)) for tick in ticks] == [checksums[tick] for tick in ticks]
    return replay


def test_every_peer_records_the_match_that_was_played(tmp_path):
    match = Match(tmp_path, players=3).play(4)
    for path, session in zip(match.close(), match.sessions, strict=True):
        replay = assert_shows(path, match.checksums)
        assert (replay.complete, replay.ticks) == (True, session.tick)
        assert_checks_out(path)


def test_under_rollback_only_confirmed_ticks_are_recorded(tmp_path):
    match = Match(tmp_path, sync=tw.Rollback(delay=0)).play(4)
    assert all(session.stats.rollbacks for session in match.sessions)
    replays = [tw.Replay(path, Tally) for path in match.close() if assert_checks_out(path)]
    assert [replay.ticks for replay in replays] == [session.confirmed_tick for session in match.sessions]
    assert len({tw.checksum(replay.seek(100)) for replay in replays}) == 1


def test_late_players_and_spectators_record_from_where_they_came_in(tmp_path):
    match = Match(tmp_path, max_players=3, spectators=1).play(2)
    match.join()
    match.join(spectate=True)
    paths = match.play(4).close()
    assert [assert_shows(path, match.checksums).first_tick > 0 for path in paths] == [
        False,
        False,
        True,
        True,
    ]
    for path in paths:
        assert_checks_out(path)


def test_a_resumed_save_records_from_its_tick(tmp_path):
    earlier = Match(tmp_path, players=1).play(1)
    (tmp_path / "later").mkdir()
    match = Match(tmp_path / "later", players=1, resume=earlier.host.save()).play(2)
    earlier.close()
    (path,) = match.close()
    assert assert_shows(path, match.checksums).first_tick == earlier.host.tick
    assert_checks_out(path)


def test_after_a_repair_even_the_wrong_machines_replay_shows_the_true_match(tmp_path):
    match = Match(tmp_path, players=3).play(2)
    match.sessions[2].game.total += 1
    match.play(5)
    assert any(isinstance(event, tw.Repaired) for event in match.events)
    for path in match.close():
        assert_shows(path, match.checksums)
        assert assert_checks_out(path).repairs


def test_a_step_that_raises_is_in_the_replay(tmp_path):
    match = Match(tmp_path, players=1).play(1)
    match.host.send(Add(0))
    with pytest.raises(tw.StepError) as live:
        match.play(1)
    replay = tw.Replay(tmp_path / "0", Tally)
    assert replay.complete
    with pytest.raises(tw.StepError) as replayed:
        replay.seek(replay.ticks)
    assert (replayed.value.tick, replayed.value.commands) == (live.value.tick, live.value.commands)


def test_a_full_disk_does_not_end_the_match(tmp_path, full_disk, caplog):
    full_disk(room_bytes=700)
    match = Match(tmp_path, players=1).play(6)
    assert match.host.active
    assert not assert_shows(match.close()[0], match.checksums).complete
    assert ["No space" in record.message for record in caplog.records] == [True]


def test_a_refused_join_leaves_no_file_behind(tmp_path):
    match = Match(tmp_path, players=1, max_players=2, password="sesame")
    match.join(password="barley")
    assert [path.exists() for path in match.play(3).close()] == [True, False]


def test_an_existing_file_stops_the_match_before_it_starts(tmp_path):
    (tmp_path / "0").write_text("precious")
    with pytest.raises(tw.Error, match="exists"):
        Match(tmp_path)
    assert (tmp_path / "0").read_text() == "precious"


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


RECORD_AND_WAIT = """
import json, pathlib, sys
from tests.replay.test_sessions import Match
match = Match(pathlib.Path(sys.argv[1])).play(3)
print(json.dumps(list(match.checksums.items())), flush=True)
sys.stdin.read()
"""


def test_a_file_still_being_recorded_and_that_of_a_killed_process_play(tmp_path):
    with python(RECORD_AND_WAIT, tmp_path) as child:
        checksums = dict(json.loads(child.stdout.readline()))
        replays = [assert_shows(tmp_path / "0", checksums)]
        child.kill()
    replays.append(assert_shows(tmp_path / "0", checksums))
    for replay in replays:
        assert not replay.complete
        assert max(checksums) - replay.ticks < 15


PRINT_FINAL_CHECKSUMS = """
import sys, tickwire as tw
from tests.replay.games import Tally
for path in sys.argv[1:]:
    replay = tw.Replay(path, Tally)
    print(tw.checksum(replay.seek(replay.ticks)))
"""


def test_matches_in_a_row_each_replay_with_their_own_seed_in_a_fresh_process(tmp_path):
    network = tw.testing.Network()
    paths, live = [tmp_path / name for name in "abc"], []
    for path, seed in zip(paths, [None, None, 0], strict=True):
        with tw.host(Tally, seed=seed, record=path, network=network) as session:
            while session.tick < 20:
                session.send(Add(3))
                network.advance(1 / 30)
                session.update()
        live.append(tw.checksum(session.game))
    seeds = [Recording.read(path).first.seed for path in paths]
    assert (len(set(seeds)), seeds[2]) == (3, 0)
    with python(PRINT_FINAL_CHECKSUMS, *paths) as child:
        assert list(map(int, child.stdout)) == live
