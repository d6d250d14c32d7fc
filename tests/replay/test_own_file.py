"""`record=` removes and writes to no file but its own."""

import sys

import pytest

import tickwire as tw
from tests.match.games import Diary
from tests.match.table import Table

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody remove an open file")


def replace(path):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content)


def link_to_it(path):
    path.symlink_to(path.rename(path.with_name("moved")))


def copy_onto(path):
    path.write_bytes(b"another evening's replay" * 40)


def copy_as_many_bytes_onto(path):
    path.write_bytes(b"x" * path.stat().st_size)


def waiting_for_a_guest(path):
    table = Table()
    host = table.host(players=2, record=path)
    table.run(1)
    return table, host


def test_a_match_that_never_started_frees_its_name_wherever_the_game_has_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, host = waiting_for_a_guest("match")
    (tmp_path / "levels").mkdir()
    (tmp_path / "levels/match").write_text("precious")
    monkeypatch.chdir("levels")
    host.close()
    assert list(tmp_path.rglob("match")) == [tmp_path / "levels/match"]


@pytest.mark.parametrize("change", [replace, link_to_it, copy_onto, copy_as_many_bytes_onto])
def test_a_match_that_never_started_leaves_what_has_taken_its_name(tmp_path, change):
    _, host = waiting_for_a_guest(path := tmp_path / "match")
    change(path)
    theirs = path.read_bytes()
    host.close()
    assert path.read_bytes().startswith(theirs)


def test_a_file_that_is_copied_onto_a_recording_is_not_written_to(tmp_path, caplog):
    table, host = waiting_for_a_guest(path := tmp_path / "match")
    copy_onto(path)
    theirs = path.read_bytes()
    table.join()
    table.run(2)
    assert host.tick
    host.close()
    assert path.read_bytes() == theirs
    assert ["something else has written" in message for message in caplog.messages] == [True]


def test_a_recording_that_was_removed_is_reported_and_one_that_was_moved_goes_on(tmp_path, caplog):
    table = Table()
    removed, moved = (table.host(record=tmp_path / name) for name in ("removed", "moved"))
    table.run(1)
    (tmp_path / "removed").unlink()
    (tmp_path / "moved").rename(tmp_path / "kept")
    table.run(1)
    moved.close()
    assert (tw.Replay(tmp_path / "kept", Diary).ticks, caplog.messages) == (moved.tick, [])
    removed.close()
    assert ["the replay is lost" in message for message in caplog.messages] == [True]


def test_a_recording_that_filled_the_disk_removes_no_later_file(tmp_path, full_disk):
    full_disk(room_bytes=0)
    _, host = waiting_for_a_guest(path := tmp_path / "match")
    replace(path)
    host.close()
    assert path.exists()
