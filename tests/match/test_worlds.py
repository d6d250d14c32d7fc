"""A world that lasts for weeks: resumed saves, `identity`, `hold_seats` and `autosave`."""

import os
import tracemalloc

import msgspec
import pytest

import tickwire as tw
from tests.match.games import Diary, Say
from tests.match.internet import HOME
from tests.match.table import Table
from tickwire.match.save import Save
from tickwire.sim.checkpoint import Checkpoint


def enter(table, **arguments):
    session = table.join(**arguments)
    table.until(lambda: session.confirmed_tick or not session.active)
    return session


def leave(table, *sessions):
    for session in sessions:
        session.close()
        table.run(1)


def test_friends_who_are_late_for_a_resumed_save_are_absent_until_they_come(table, sync):
    host, guest = table.start(2, sync=sync)
    later = Table()
    resumed = later.host(resume=host.save(), sync=sync, timeout=2, absent_after=1)
    later.run(5)
    assert (resumed.game.absent, later.events(resumed, tw.PlayerLeft)) == ((1,), [])
    friend = enter(later, seat=guest.seat)
    game = later.settle(resumed, friend)
    assert (friend.player, game.absent, game.seats) == (1, (), host.game.seats)


def test_a_resumed_save_can_wait_for_its_players_who_come_by_the_old_invite(table):
    host = table.host(players=2, bind=HOME)
    guest = enter(table, address=host.invite)
    invite, save = host.invite, host.save()
    leave(table, guest, host)
    resumed = table.host(resume=save, players=2, bind=HOME)
    table.run(1)
    assert resumed.tick <= host.tick
    friend = enter(table, address=invite)
    assert friend.player == 1
    table.settle(resumed, friend)


def test_an_identity_returns_to_its_id_after_quitting(table, tmp_path):
    host = table.host(max_players=3)
    leave(table, enter(table, identity=tmp_path / "ann.key", name="Ann"))
    namesake = enter(table, identity=tmp_path / "other.key", name="Ann")
    ann = enter(table, identity=tmp_path / "ann.key", name="Ann")
    assert (ann.player, namesake.player) == (1, 2)
    table.settle(host, ann, namesake)


def test_whoever_hosts_a_save_keeps_their_own_seat(table, tmp_path):
    ann_key, bob_key = tmp_path / "ann.key", tmp_path / "bob.key"
    ann = table.host(players=2, max_players=3, identity=ann_key)
    enter(table, identity=bob_key)
    save = ann.save()
    assert Save.read(save).seat_secret is None
    for key, player in (bob_key, 1), (tmp_path / "new.key", 2):
        later = Table()
        host = later.host(resume=save, identity=key, name=None)
        back = enter(later, identity=ann_key)
        assert (host.player, back.player) == (player, 0)
        assert later.settle(host, back).host == player


@pytest.mark.parametrize("hold_seats", [True, False])
def test_without_held_seats_those_who_are_away_take_no_room(table, tmp_path, hold_seats):
    host = table.host(players=2)
    enter(table, identity=tmp_path / "ann.key", name="Ann")
    later = Table()
    resumed = later.host(resume=host.save(), hold_seats=hold_seats)
    newcomer = enter(later, name="Bob")
    if hold_seats:
        assert later.ending(newcomer).reason == "full"
        return
    assert (newcomer.player, later.events(resumed, tw.PlayerLeft)) == (2, [tw.PlayerLeft(1, "closed")])
    assert later.ending(enter(later, identity=tmp_path / "ann.key")).reason == "full"
    leave(later, newcomer)
    assert enter(later, identity=tmp_path / "ann.key").player == 1


def test_an_identity_file_is_private_and_survives_an_editor(table, tmp_path):
    path = tmp_path / "keys" / "me.key"
    seat = table.host(identity=path).seat
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0
    text = path.read_text()
    for encoding in "utf-8-sig", "utf-16":
        path.write_text(text, encoding=encoding, newline="\r\n")
        assert table.host(identity=path).seat == seat
    path.write_text(text[:20])
    with pytest.raises(tw.FormatError, match="not an identity file"):
        table.host(identity=path)
    assert path.read_text() == text[:20]


def test_autosave_writes_every_minute_and_on_close(tmp_path):
    path, table = tmp_path / "world.save", Table()
    (host,) = table.start(1, autosave=path, tick_rate=2)
    host.send(Say("early"))
    table.run(58)
    assert not path.exists()
    table.run(3)
    copy = path.read_bytes()
    host.send(Say("late"))
    host.close()
    for save, texts in (copy, ["early"]), (path, ["early", "late"]):
        later = Table()
        resumed = later.host(resume=save, autosave=path)
        later.run(2)
        assert resumed.game.texts(0) == texts
    assert list(tmp_path.iterdir()) == [path]


def test_autosave_replaces_nothing_but_a_save_of_its_own_match(table, tmp_path):
    (other,) = table.start(1)
    path = tmp_path / "world.save"
    for content in b"my notes", other.save():
        path.write_bytes(content)
        with pytest.raises(tw.Error, match="not a save of this match"):
            table.host(autosave=path)
        assert path.read_bytes() == content
    with pytest.raises(tw.Error, match="cannot autosave"):
        table.host(autosave=tmp_path / "missing" / "world.save")


def test_a_game_that_raises_leaves_the_last_autosave_alone(table, tmp_path):
    path = tmp_path / "world.save"
    table.start(1, autosave=path)[0].close()
    saved = path.read_bytes()
    host = table.host(resume=path, autosave=path)
    table.run(0.5)
    host.send(Say("raise"))
    with pytest.raises(tw.StepError):
        table.run(1)
    host.close()
    assert path.read_bytes() == saved


def test_a_missing_save_is_named(table, tmp_path):
    with pytest.raises(tw.Error, match=r"cannot resume from .*gone\.save"):
        table.host(resume=tmp_path / "gone.save")


def test_a_forged_save_of_countless_parts_is_refused_before_they_are_built(table):
    save = Save.read(table.start(1)[0].save())
    checkpoint = msgspec.structs.replace(Checkpoint.decode(save.checkpoint), inputs={0: [b"ab"] * 2**20})
    data = msgspec.structs.replace(save, checkpoint=checkpoint.encode()).encode()
    tracemalloc.start()
    with pytest.raises(tw.FormatError, match="damaged"):
        table.host(resume=data)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 20 << 20


@pytest.mark.parametrize("advertise", [True, False])
def test_a_new_host_advertises_if_the_old_one_did(table, advertise):
    host, heir, _ = table.start(3, advertise=advertise)
    host.close()
    table.run(1)
    finder = tw.discover(Diary, network=table.net)
    table.run(2, finder.update)
    assert [match.address for match in finder.matches] == [heir.address] * advertise


def test_a_new_host_saves_reports_in_a_folder_of_its_own(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    host, heir, third, _ = table.start(4, check=tw.SyncCheck(report_dir=tmp_path / "chosen"))
    host.close()
    table.run(1)
    table.faults[third] = {"skips hits"}
    heir.send(Say("hit"))
    table.until(lambda: table.events(heir, tw.Desync))
    assert [path.parent.name for path in tmp_path.rglob("*.report")] == ["desync-reports"]
