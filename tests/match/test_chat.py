"""What players are told beside the game: chat, rejected commands, and who lags and why."""

import pytest

import tickwire as tw
from tests.match.games import Say
from tickwire.lobby.chat import MAX_CHAT_CHARS, MAX_LINES_AT_ONCE


def heard(table, session):
    return [(chat.player, chat.name, chat.text) for chat in table.events(session, tw.Chat)]


def test_chat_reaches_everyone_once_and_in_order_before_the_start(lossy):
    host = lossy.host(players=3, spectators=1)
    sessions = host, guest, watcher = host, lossy.join(name="Ann"), lossy.join(name="Bob", spectate=True)
    assert not guest.chat("too soon")
    lossy.run(2)
    assert all(guest.chat(f"line {number}") for number in range(5))
    lossy.run(1)
    assert watcher.chat("hello")
    lossy.run(1)
    expected = [*((1, "Ann", f"line {number}") for number in range(5)), (None, "Bob", "hello")]
    assert [heard(lossy, each) for each in sessions] == [expected] * 3
    assert host.game is None


@pytest.mark.parametrize("stop", ["pause", "stall"])
def test_chat_works_while_no_tick_runs(table, sync, stop):
    host, guest, third = table.start(3, sync=sync, absent_after=None)
    host.pause() if stop == "pause" else table.crash(third)
    table.run(2)
    tick = host.tick
    assert guest.chat("still there?")
    table.run(0.3)
    assert (heard(table, host), host.tick) == ([(guest.player, guest.roster[1].name, "still there?")], tick)


def test_a_line_that_the_lost_host_never_passed_on_arrives_once(table):
    host, first, second = table.start(3, absent_after=1)
    assert second.chat("before")
    table.run(0.5)
    table.crash(host)
    assert second.chat("during")
    table.run(4)
    assert [[text for *_, text in heard(table, each)] for each in (first, second)] == [
        ["before", "during"]
    ] * 2


def test_chat_is_bounded_and_stays_text(table):
    host, guest = table.start(2)
    assert not any(guest.chat(text) for text in ("", " \n", "a" * (MAX_CHAT_CHARS + 1)))
    with pytest.raises(tw.Error, match="takes text"):
        guest.chat(b"bytes")
    assert guest.chat("\x1b[2J\ud800 gg\r\n")
    assert guest.chat("é" * MAX_CHAT_CHARS)
    assert sum(guest.chat("spam") for _ in range(100)) == MAX_LINES_AT_ONCE - 2
    table.run(1)
    texts = [text for *_, text in heard(table, host)]
    assert (texts[0].isprintable(), "gg" in texts[0], texts[1]) == (True, True, "é" * MAX_CHAT_CHARS)
    assert len(texts) == MAX_LINES_AT_ONCE
    assert guest.chat("later")


def test_only_the_sender_hears_of_a_rejection_and_once(lossy, sync):
    host, guest, third = lossy.start(3, sync=sync)
    for session, times in (guest, 2), (third, 1):
        for _ in range(times):
            session.send(Say("cheat"))
    lossy.run(2)
    rejected = tw.Rejected(Say("cheat"), "not here")
    assert [lossy.events(each, tw.Rejected) for each in (host, guest, third)] == [
        [],
        [rejected] * 2,
        [rejected],
    ]


def test_the_roster_tells_a_bad_link_from_a_slow_computer(table, sync):
    host, far, slow, fine = table.start(4, sync=sync, absent_after=None)
    table.net.slow(slow, step=0.04)
    table.run(4)
    assert [entry.lag for entry in fine.roster.values()] == [None, None, "computer", None]
    table.net.slow(slow)
    table.net.link(far, latency=0.3)
    table.run(6)
    assert [entry.lag for entry in fine.roster.values()] == [None, "link", None, None]
    table.crash(host)
    table.run(1)
    assert fine.roster[0].lag == "link"


@pytest.mark.parametrize("leaver", [0, 1])
def test_a_goodbye_said_just_before_close_arrives(lossy, leaver):
    sessions = lossy.start(2)
    assert sessions[leaver].chat("gg")
    sessions.pop(leaver).close()
    lossy.run(1)
    assert [text for *_, text in heard(lossy, sessions[0])] == ["gg"]


def test_what_a_replaced_host_says_on_waking_reaches_the_others_once(table):
    sessions = host, *_ = table.start(3, absent_after=1)
    assert host.chat("brb")
    table.run(0.5)
    table.frozen.add(host)
    table.run(4)
    table.frozen.clear()
    assert host.chat("back")
    table.run(3)
    assert [[text for *_, text in heard(table, each)] for each in sessions] == [["brb", "back"]] * 3
