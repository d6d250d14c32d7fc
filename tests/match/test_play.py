"""Commands, input, effects and endings mean the same in lockstep and under rollback."""

import random
from itertools import pairwise

import pytest

import tickwire as tw
from tests.match.games import Diary, Keys, Say
from tests.match.table import Table


def test_solo_play_opens_no_socket_and_runs_at_the_tick_rate(table, sync):
    solo = table.host(sync=sync, tick_rate=20)
    assert (solo.game, solo.address, solo.invite, solo.send(Say("early"))) == (None, None, None, False)
    table.frame()
    assert solo.send(Say("hello"))
    table.run(3)
    assert solo.tick == 60
    assert solo.game.texts(0) == ["hello"]
    assert table.events(solo) == [tw.Started(), tw.PlayerJoined(0, "host")]


def test_the_match_starts_when_all_are_in(table, sync):
    host = table.host(players=3, sync=sync)
    first = table.join(name="ann")
    table.run(1)
    assert host.game is None
    assert first.game is None
    assert {player: entry.name for player, entry in first.roster.items()} == {0: "host", 1: "ann"}
    second = table.join()
    table.until(lambda: second.tick)
    game = table.settle(host, first, second)
    assert game.founders == {0: "host", 1: "ann", 2: "Player 2"}
    assert game.seats == [(0, "joined", 0), (0, "joined", 1), (0, "joined", 2)]


def test_every_command_runs_once_and_in_order_on_a_bad_network(sync):
    table = Table(latency=0.05, jitter=0.02, loss=0.2, duplicate=0.05, corrupt=0.01)
    sessions = table.start(4, sync=sync)
    sent, rng = {session.player: [] for session in sessions}, random.Random(1)

    def chatter():
        session = rng.choice(sessions)
        for _ in range(rng.choice([0, 0, 1, 3])):
            sent[session.player].append(str(len(sent[session.player])))
            assert session.send(Say(sent[session.player][-1]))

    table.run(8, chatter)
    game = table.settle(*sessions)
    assert {player: game.texts(player) for player in sent} == sent
    assert [said[:2] for said in game.said] == sorted(said[:2] for said in game.said)
    assert not any(table.events(session, tw.Desync) for session in sessions)
    assert sum(sessions[0].stats.drops.values()) > 0


def test_a_burst_beyond_one_ticks_share_runs_whole(table, sync):
    host, guest = table.start(2, sync=sync)
    texts = [str(number) for number in range(3000)]
    for text in texts:
        guest.send(Say(text))
    table.run(1)
    assert table.settle(host, guest).texts(1) == texts


def test_send_refuses_past_its_limit_and_loses_nothing(table):
    host, guest = table.start(2)
    sent = 0
    with pytest.raises(tw.CommandError, match="already waiting"):  # noqa: PT012
        while guest.send(Say("x")):
            sent += 1
    table.run(3)
    assert len(table.settle(host, guest).said) == sent


def test_a_big_command_holds_up_only_its_senders_later_ones(lossy, sync):
    host, big, small = lossy.start(3, sync=sync)
    big.send(Say("big", bytes(1_000_000)))
    big.send(Say("after"))
    lossy.run(0.1)
    small.send(Say("other"))
    lossy.until(lambda: len(host.game.said) == 3)
    game = lossy.settle(host, big, small)
    assert [said[2:] for said in game.said] == [("other", 0), ("big", 1_000_000), ("after", 0)]
    assert not lossy.events(small, tw.Stalled)


def test_taps_survive_and_other_fields_take_their_latest_value(table, sync):
    host, guest = table.start(2, sync=sync)
    for keys in [Keys(True, 1.0), Keys(False, 2.0), Keys(True, 3.0), Keys(False, 4.0), Keys(False, 5.0)]:
        guest.set_input(keys)
    changes = table.settle(host, guest).keys
    first = changes[0][0]
    assert changes == [(first + step, 1, step % 2 == 0, 5.0) for step in range(4)]


def test_input_set_before_the_start_is_held(table, sync):
    host, guest = table.host(players=2, sync=sync), table.join()
    guest.set_input(Keys(True, 0.5))
    table.until(lambda: guest.tick)
    assert table.settle(host, guest).held == {1: (True, 0.5)}


def test_effects_arrive_once_and_only_where_addressed(lossy, sync):
    host, guest = lossy.start(2, sync=sync)
    guest.send(Say("emit"))
    lossy.run(1, lambda: host.set_input(Keys(aim=lossy.net.now)))
    tick = lossy.settle(host, guest).said[0][0]
    for session, values in [(host, ["bang", "bang", "sure"]), (guest, ["bang", "bang", "psst", "sure"])]:
        assert sorted((e.value, e.tick) for e in lossy.events(session, tw.Effect)) == [
            (v, tick) for v in values
        ]


@pytest.mark.parametrize("seed", range(4))
def test_end_reaches_everyone_with_the_same_game(sync, seed):
    table = Table(seed=seed, latency=0.05, loss=0.2)
    sessions = table.start(3, sync=sync)
    sessions[2].send(Say("end draw"))
    endings = [table.ending(session) for session in sessions]
    assert {(ended.reason, ended.result) for ended in endings} == {(tw.EndReason.finished, "draw")}
    assert len({(session.tick, tw.checksum(session.game)) for session in sessions}) == 1
    assert not sessions[0].active
    assert not sessions[0].send(Say("late"))


def test_a_step_that_raises_is_reported_on_every_machine(table, sync):
    sessions = table.start(3, sync=sync)
    sessions[1].send(Say("raise"))
    errors = []
    for _ in range(120):
        table.net.advance(1 / 60)
        for session in sessions:
            try:
                table.update(session)
            except tw.StepError as error:
                errors.append(error)
    assert [(e.commands, type(e.__cause__)) for e in errors] == [
        (((1, Say("raise")),), ZeroDivisionError)
    ] * 3
    assert len({error.tick for error in errors}) == 1
    assert {table.ending(session).reason for session in sessions} == {tw.EndReason.error}
    with pytest.raises(tw.Error, match="cannot be saved"):
        sessions[0].save()


def test_state_that_cannot_be_captured_fails_at_the_start(table):
    @tw.game()
    class Leaky:
        def __init__(self, setup):
            self.lines = (line for line in ())

        def step(self, tick):
            pass

    session = tw.host(Leaky, network=table.net)
    with pytest.raises(tw.StateError) as caught:
        session.update()
    assert caught.value.path == "game.lines"
    assert not session.active


def test_state_spoiled_later_fails_at_the_next_check(table, sync):
    (solo,) = table.start(1, sync=sync)
    solo.send(Say("spoil"))
    with pytest.raises(tw.StateError, match=r"game\.ballast"):
        table.run(1)


def test_pause_stops_everyone_on_one_tick_and_says_who(lossy, sync):
    sessions = lossy.start(3, sync=sync)
    sessions[1].pause()
    ticks = []
    lossy.run(2, lambda: ticks.append([session.tick for session in sessions]))
    assert all(list(column) == sorted(column) for column in zip(*ticks, strict=True))
    assert len(set(ticks[-1] + ticks[-30])) == 1
    sessions[0].send(Say("while paused"))
    sessions[2].unpause()
    lossy.run(1)
    for session in sessions:
        assert lossy.events(session, tw.Paused | tw.Unpaused | tw.Stalled) == [tw.Paused(1), tw.Unpaused(2)]
        assert session.game.texts(0) == ["while paused"]


def test_a_pause_may_outlast_the_timeout(table, sync):
    host, guest = table.start(2, sync=sync, timeout=2)
    paused_tick = table.settle(host, guest) and guest.tick
    table.run(6)
    guest.unpause()
    table.run(1)
    assert 20 < guest.tick - paused_tick <= 30


def test_alpha_moves_the_picture_evenly(table, sync):
    sessions = table.start(2, sync=sync)
    table.run(3)
    drawn = []
    table.run(1, lambda: drawn.append([session.tick + session.alpha for session in sessions]))
    for column in zip(*drawn, strict=True):
        assert [b - a for a, b in pairwise(column)] == pytest.approx([0.5] * 59, abs=0.05)


def test_a_session_is_a_context_manager_and_close_is_final(table):
    with tw.host(Diary, network=table.net) as session:
        session.update()
    session.close()
    assert not session.active
    assert [event.reason for event in session.update()] == [tw.EndReason.closed]
    assert session.update() == []
    assert session.game.hp == 100


def test_an_outage_across_the_last_tick_heals(table, sync):
    host, guest = table.start(2, sync=sync)
    host.send(Say("end draw"))
    table.net.isolate(guest)
    table.run(5)
    table.net.heal()
    assert [table.ending(session).result for session in (host, guest)] == ["draw", "draw"]


def test_players_can_pause_to_wait_for_one_who_is_cut_off(table, sync):
    host, guest, absent = table.start(3, sync=sync)
    table.net.isolate(absent)
    table.run(2)
    table.settle(guest, host)
    table.net.heal()
    table.settle(guest, host, absent)


@tw.game()
class Counts:
    def __init__(self, setup):
        self.position = [0]

    def step(self, tick):
        self.position[0] = tick.number
        tick.emit(self.position)
        if tick.number == 9:
            raise KeyboardInterrupt


def test_an_effect_is_a_copy_of_the_value_as_it_was_emitted(table, sync):
    session = tw.host(Counts, sync=sync, network=table.net)
    session.update()
    session.update()
    table.net.advance(0.1)
    effects = [event.value for event in session.update() if isinstance(event, tw.Effect)]
    assert effects == [[0], [1], [2]]
    assert effects[-1] is not session.game.position


def test_a_step_that_is_interrupted_ends_the_match_and_leaves_no_trace_in_a_save():
    table = Table(Counts)
    session = table.host()
    with pytest.raises(KeyboardInterrupt):
        table.run(1)
    assert not session.active
    later = Table(Counts)
    resumed = later.host(resume=session.save())
    later.until(lambda: resumed.game)
    assert (resumed.tick, resumed.game.position) == (9, [8])
