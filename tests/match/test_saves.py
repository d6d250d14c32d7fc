import random
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickwire as tw
from tests.match.games import Diary, Keys, Say
from tests.match.table import Table
from tickwire.base import envelope
from tickwire.sim.checkpoint import Checkpoint

SAMPLE = Path(__file__).parent / "samples" / "version-1.save"


def played(table, **arguments):
    sessions = table.start(3, tick_rate=20, **arguments)
    sessions[2].send(Say("hit"))
    table.run(1.3)
    return sessions


@pytest.mark.parametrize("saver", [0, 2])
def test_a_match_resumes_with_the_same_seats_and_tick(sync, saver):
    sessions = played(Table(), sync=sync)
    data, tick = sessions[saver].save(), sessions[saver].confirmed_tick
    table = Table(seed=9)
    host = table.host(resume=data, players=3, sync=sync)
    guests = [table.join(seat=session.seat) for session in sessions if session.player != saver]
    table.until(lambda: host.game)
    assert (host.player, host.tick, host.seat) == (saver, tick, sessions[saver].seat)
    table.until(lambda: all(guest.game for guest in guests))
    guests[0].send(Say("hit"))
    game = table.settle(host, *guests)
    assert (game.hp, game.host, len(game.seats)) == (86, saver, 3)
    assert {guest.player for guest in guests} == {0, 1, 2} - {saver}
    assert not table.events(host, tw.Desync)


def test_players_return_by_name_only_with_the_invite_or_password():
    sessions = played(Table())
    names = {player: entry.name for player, entry in sessions[0].roster.items()}
    table = Table()
    host = table.host(resume=sessions[0].save())
    assert table.ending(table.join(name=names[1])).reason is tw.EndReason.full
    assert (host.game.seats[3:], host.game.absent) == ([], (1, 2))
    back = table.join(sessions[0].invite, name=names[2])
    table.until(lambda: back.game)
    assert back.player == 2
    assert table.ending(table.join(host.invite, name=names[2])).reason is tw.EndReason.full

    table = Table()
    host = table.host(resume=sessions[0].save(), password="new", players=2)
    back = table.join(name=names[1], password="new")
    table.until(lambda: back.game)
    assert back.player == 1
    assert table.settle(host, back).absent == (2,)


def test_a_match_saved_in_a_pause_resumes_paused(table, sync):
    host, guest = table.start(2, sync=sync)
    table.settle(guest, host)
    later = Table()
    resumed = later.host(resume=host.save(), sync=sync)
    back = later.join(seat=guest.seat)
    later.run(1)
    assert later.events(resumed) == later.events(back) == [tw.Started(), tw.Paused(1)]
    assert resumed.tick == host.tick
    back.unpause()
    assert len(later.settle(resumed, back).seats) == 2


def test_a_spectators_save_resumes_in_the_hosts_seat(table):
    host, guest = table.start(2, spectators=1)
    watcher = table.join(spectate=True)
    table.until(lambda: watcher.game)
    later = Table(seed=5)
    resumed = later.host(resume=watcher.save(), players=2)
    back = later.join(seat=guest.seat)
    later.until(lambda: back.game)
    assert (resumed.player, back.player) == (host.player, 1)
    later.settle(resumed, back)


def test_there_is_nothing_to_save_before_the_start(table):
    with pytest.raises(tw.Error, match="before the match has started"):
        table.host(players=2).save()


def test_the_stored_sample_opens(table):
    host = table.host(resume=SAMPLE.read_bytes())
    table.run(1)
    assert (host.game.hp, host.game.texts(2), host.game.founders[0]) == (93, ["hit"], "host")


def diary_like(**declaration):
    return tw.game(**{"commands": (Say,), "input": Keys, "version": "1", **declaration})(
        type("Diary", (Diary,), {})
    )


@pytest.mark.parametrize(
    ("game", "spoil", "message"),
    [
        (diary_like(version="2"), bytes, "from version '1'"),
        (diary_like(input=None), bytes, "another version"),
        (type("Other", (Diary,), {}), bytes, "another game"),
        (Diary, lambda data: data[:-20], "truncated"),
        (Diary, lambda data: b"", "truncated"),
        (Diary, lambda data: data[:-2] + b"\0\0", "damaged"),
        (Diary, lambda data: data.replace(b"save 1", b"save 3"), "newer"),
        (Diary, lambda data: data.replace(b"save 1", b"replay 1"), "but a replay"),
        (Diary, lambda data: b"PK\3\4" + data, "not a tickwire save"),
    ],
)
def test_a_save_that_does_not_fit_says_why(game, spoil, message):
    with pytest.raises(tw.FormatError, match=message):
        Table(game).host(resume=spoil(SAMPLE.read_bytes()))


@given(st.integers(0, 10_000), st.binary(min_size=1, max_size=3))
def test_damage_under_the_checksum_raises_only_the_documented_errors(place, junk):
    _, body = envelope.unwrap(SAMPLE.read_bytes(), "save", 1, 1 << 20)
    place %= len(body)
    try:
        host = Table().host(resume=envelope.wrap("save", 1, body[:place] + junk + body[place + len(junk) :]))
    except (tw.FormatError, tw.StateError):
        return
    assert host.update()[0] == tw.Started()


def test_a_returning_players_download_may_take_longer_than_the_timeout(table):
    host, guest = table.start(2)
    host.send(Say("keep", random.Random(0).randbytes(300_000)))
    table.until(lambda: guest.game.ballast)
    later = Table()
    resumed, back = later.host(resume=host.save(), players=2, timeout=2), later.join(seat=guest.seat)
    later.net.link(back, bandwidth=60_000)
    assert later.until(lambda: back.game) > 4
    later.settle(resumed, back)


@pytest.mark.parametrize("change", [{"tick": 2**60}, {"host": -1}, {"tick_rate": 0}])
def test_a_checkpoint_with_a_number_out_of_range_is_damaged(table, change):
    save = msgspec.msgpack.decode(envelope.unwrap(SAMPLE.read_bytes(), "save", 1, 1 << 20)[1])
    save["checkpoint"] = msgspec.structs.replace(Checkpoint.decode(save["checkpoint"]), **change).encode()
    with pytest.raises(tw.FormatError, match="out of range"):
        table.host(resume=envelope.wrap("save", 1, msgspec.msgpack.encode(save)))
