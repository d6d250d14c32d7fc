"""No command that `send` has accepted is lost to a close, a save or Ctrl-C."""

import pytest

import tickwire as tw
from tests.match.games import Say
from tests.match.table import Table

TEXTS = [f"word{number}" for number in range(600)]


def say_all(session, blob=b""):
    assert session.send(Say("first", blob))
    assert all(session.send(Say(text)) for text in TEXTS)
    return ["first", *TEXTS]


def unpaused_from(save, **settings):
    """The game of a save that was made in a pause, once it has run on."""
    table = Table()
    host = table.host(resume=save, **settings)
    table.until(lambda: table.is_paused(host))
    host.unpause()
    return table.settle(host)


@pytest.mark.parametrize("blob", [b"", bytes(200_000)], ids=["small", "big"])
@pytest.mark.parametrize(("players", "leaver"), [(2, 0), (2, 1), (3, 0), (3, 2)])
def test_commands_sent_just_before_close_run(lossy, sync, players, leaver, blob):
    sessions = lossy.start(players, sync=sync)
    said = say_all(sessions[leaver], blob)
    sessions.pop(leaver).close()
    lossy.until(lambda: lossy.events(sessions[0], tw.PlayerLeft))
    assert lossy.settle(*sessions).texts(leaver) == said


def test_one_who_closes_and_returns_while_the_host_passes_on_big_commands_loses_none(table, sync):
    host, slow, leaver = table.start(3, sync=sync)
    table.net.link(slow, bandwidth=40_000)
    for text in ("big", "second big"):
        assert leaver.send(Say(text, bytes(80_000)))
    assert leaver.send(Say("small"))
    leaver.close()
    table.run(1)
    returner = table.join(seat=leaver.seat)
    table.until(lambda: table.events(returner, tw.Started))
    assert "second big" not in host.game.texts(leaver.player)
    assert returner.send(Say("back"))
    table.until(lambda: "back" in slow.game.texts(leaver.player))
    game = table.settle(host, slow, returner)
    assert game.texts(leaver.player) == ["big", "second big", "small", "back"]


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 3)])
def test_two_who_close_together_lose_nothing(table, sync, order):
    sessions = table.start(4, sync=sync)
    said = [say_all(sessions[player]) for player in order]
    for player in order:
        sessions[player].close()
    rest = [each for each in sessions if each.active]
    table.until(lambda: len(table.events(rest[0], tw.PlayerLeft)) == 2, within=5)
    game = table.settle(*rest)
    assert [game.texts(player) for player in order] == said


@pytest.mark.parametrize("leaver", [0, 2])
def test_commands_of_one_who_closes_in_a_pause_run_after_it(table, sync, leaver):
    sessions = table.start(3, sync=sync)
    table.settle(*sessions)
    assert sessions[leaver].send(Say("bye"))
    sessions.pop(leaver).close()
    table.run(1)
    sessions[0].unpause()
    table.until(lambda: table.events(sessions[0], tw.PlayerLeft))
    assert table.settle(*sessions).texts(leaver) == ["bye"]


@pytest.mark.parametrize("saver", [0, 1])
def test_a_save_in_a_pause_holds_everyones_waiting_commands(table, sync, saver):
    sessions = table.start(2, sync=sync)
    table.settle(*sessions)
    said = [say_all(session) for session in sessions]
    table.run(1)
    game = unpaused_from(sessions[saver].save(), sync=sync)
    assert [game.texts(0), game.texts(1)] == said


def test_a_save_holds_the_waiting_commands_while_a_replaced_host_loads_the_match_afresh(table, sync):
    host, *guests = table.start(3, sync=sync, absent_after=1)
    table.net.isolate(host)
    table.until(lambda: table.events(guests[0], tw.HostChanged))
    table.run(0.5)
    assert host.send(Say("kept"))
    table.net.heal()
    table.until(lambda: table.events(host, tw.HostChanged))
    assert not host.send(Say("refused, since it is loading"))
    later = Table()
    assert later.settle(later.host(resume=host.save(), sync=sync)).texts(0) == ["kept"]


def test_a_solo_game_that_sends_closes_and_saves_keeps_the_commands(table, sync):
    (host,) = table.start(1, sync=sync)
    said = say_all(host)
    host.close()
    later = Table()
    assert later.settle(later.host(resume=host.save())).texts(0) == said


def test_after_ctrl_c_inside_step_a_save_has_the_last_whole_tick(table, sync):
    host, guest = table.start(2, sync=sync)
    table.faults[host] = {"is interrupted"}
    for text in "hit", "interrupt", "hit":
        guest.send(Say(text))
    with pytest.raises(KeyboardInterrupt):
        table.run(1)
    later = Table()
    game = later.settle(later.host(resume=host.save()))
    assert (game.texts(1), game.hp) == (["hit", "interrupt", "hit"], 86)


@pytest.mark.parametrize("leaver", [0, 1])
def test_a_close_outlasts_a_burst_of_loss(table, sync, leaver):
    sessions = table.start(2, sync=sync)
    table.run(1)
    table.net.isolate(sessions[leaver])
    sessions.pop(leaver).close()
    table.run(0.3)
    table.net.heal()
    table.until(lambda: table.events(sessions[0], tw.PlayerLeft), within=1)
    assert table.events(sessions[0], tw.PlayerLeft) == [tw.PlayerLeft(leaver, tw.EndReason.closed)]
    assert sessions[0].active


@pytest.mark.parametrize("leavers", [[0], [1], [0, 1]])
def test_a_close_that_is_answered_is_not_repeated(table, leavers):
    sessions = table.start(2)
    table.run(1)
    for leaver in leavers:
        sessions[leaver].close()
    table.run(0.12)
    sent = [sessions[leaver].stats.bytes_sent for leaver in leavers]
    table.run(1)
    assert [sessions[leaver].stats.bytes_sent for leaver in leavers] == sent


def test_close_gives_up_on_a_host_that_is_gone(table):
    host, guest = table.start(2)
    table.crash(host)
    guest.send(Say("anyone?"))
    guest.close()
    table.net.heal()
    table.run(2)
    sent = guest.stats.bytes_sent
    table.run(1)
    assert guest.stats.bytes_sent == sent


def test_one_who_joins_in_a_pause_loses_nothing_to_a_save_or_a_close(table, sync):
    host, guest = table.start(2, max_players=3, sync=sync)
    table.settle(host, guest)
    late = table.join()
    table.run(1)
    assert late.send(Say("early"))
    table.run(1)
    for save in [each.save() for each in (host, guest, late)]:
        assert unpaused_from(save).texts(2) == ["early"]
    late.close()
    table.run(1)
    host.unpause()
    game = table.settle(host, guest)
    assert (game.texts(2), [what for _, what, player in game.seats if player == 2]) == (
        ["early"],
        ["joined", "left"],
    )


@pytest.mark.parametrize("then", ["closes", "closes in a pause", "is saved in a pause"])
@pytest.mark.parametrize("seed", range(4))
def test_a_command_sent_on_starting_is_kept(sync, then, seed):
    table = Table(seed=seed, loss=0.1)
    host, guest = table.start(2, max_players=3, sync=sync)
    if "pause" in then:
        table.settle(host, guest)
    late = table.join()
    table.until(lambda: table.events(late, tw.Started))
    assert late.send(Say("early"))
    if "closes" in then:
        late.close()
    table.run(2)
    if "saved" in then:
        save, table = host.save(), Table()
        host = table.host(resume=save)
        table.until(lambda: table.is_paused(host))
    host.unpause()
    table.run(1)
    assert table.settle(host).texts(2) == ["early"]


@pytest.mark.parametrize("host_goes_by", ["close", "crash"])
def test_one_who_came_and_went_in_a_pause_loses_nothing_to_a_guests_save_or_a_new_host(
    table, sync, host_goes_by
):
    host, *guests = table.start(3, max_players=4, sync=sync)
    table.settle(host, *guests)
    late = table.join(name="brief")
    table.run(1)
    assert late.send(Say("early"))
    late.close()
    table.run(1)
    assert unpaused_from(guests[1].save()).texts(3) == ["early"]

    host.close() if host_goes_by == "close" else table.crash(host)
    table.until(lambda: table.events(guests[1], tw.HostChanged))
    guests[0].unpause()
    table.run(1)
    assert table.settle(*guests).texts(3) == ["early"]
    assert [each.name for each in table.events(guests[1], tw.PlayerJoined) if each.player == 3] == ["brief"]
    assert 3 in [each.player for each in table.events(guests[1], tw.PlayerLeft)]


@pytest.mark.parametrize("host_goes_by", ["close", "crash"])
@pytest.mark.parametrize("sender", [1, 2], ids=["successor", "other"])
def test_commands_of_an_earlier_connection_run_once_after_a_new_host_in_the_same_pause(
    lossy, sync, sender, host_goes_by
):
    sessions = lossy.start(3, sync=sync)
    lossy.settle(*sessions)
    assert sessions[sender].send(Say("before", bytes(5000)))
    sessions[sender].close()
    lossy.run(2)
    sessions[sender] = lossy.join(seat=sessions[sender].seat)
    lossy.until(lambda: lossy.events(sessions[sender], tw.Started))
    assert sessions[sender].send(Say("after"))
    lossy.run(2)
    host, *guests = sessions
    assert sessions[sender].send(Say("on its way"))
    host.close() if host_goes_by == "close" else lossy.crash(host)
    lossy.until(lambda: all(lossy.events(each, tw.HostChanged) for each in guests))
    guests[0].unpause()
    lossy.run(1)
    assert lossy.settle(*guests).texts(sender) == ["before", "after", "on its way"]


@pytest.mark.parametrize(("sleeper", "seconds"), [(0, 3), (1, 6)])
def test_one_who_wakes_sends_and_closes_loses_nothing(table, sync, sleeper, seconds):
    sessions = table.start(3, sync=sync, absent_after=1, timeout=5)
    table.frozen.add(woken := sessions.pop(sleeper))
    table.run(seconds)
    woken.update()
    assert woken.send(Say("bye"))
    woken.close()
    table.run(3)
    assert table.settle(*sessions).texts(sleeper) == ["bye"]


def test_the_autosave_holds_the_last_command_of_a_guest_who_quits_with_the_host(table, sync, tmp_path):
    host, guest = table.start(2, sync=sync, autosave=tmp_path / "world")
    table.run(1)
    assert guest.send(Say("last"))
    guest.close()
    host.close()
    table.run(2)
    later = Table()
    assert later.settle(later.host(resume=tmp_path / "world")).texts(1) == ["last"]
