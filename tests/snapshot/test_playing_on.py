"""A server and its clients on slow computers and bad links, and what they are told beside the world."""

from itertools import pairwise

import pytest

import tickwire as tw
from tests.snapshot.games import Controls, Runners, Say, Stage


def test_a_silent_client_is_absent_and_its_keys_are_let_go():
    stage = Stage(clients=2, serve={"absent_after": 1}, latency=0.03)
    watcher, sleeper = stage.clients
    sleeper.set_input(Controls(right=True))
    stage.run(0.5)
    stage.frozen.add(sleeper)
    stage.run(1.3)
    assert (stage.game.ticks[-1].absent, stage.game.ticks[-1].inputs[1]) == ((1,), Controls())
    assert stage.server.roster[1].lag == "link"
    stage.frozen.clear()
    stage.run(0.5)
    assert (stage.game.ticks[-1].absent, stage.game.ticks[-1].inputs[1]) == ((), Controls(right=True))
    for end in stage.server, watcher:
        assert stage.told(end, tw.PlayerAbsent | tw.PlayerBack) == [tw.PlayerAbsent(1), tw.PlayerBack(1)]


def test_a_heavy_step_slows_the_world_evenly_and_keeps_the_frame_rate():
    stage = Stage(Runners, serve={"tick_rate": 60}, latency=0.02)
    stage.game.script = lambda tick: stage.network.advance(0.02)
    ticks = []
    while stage.network.now < 8:
        stage.frame(0.001)
        ticks += [stage.server.tick] * (stage.network.now > 5)
    assert len(ticks) >= 0.7 * 3 / 0.021
    assert max(later - earlier for earlier, later in pairwise(ticks)) <= 2
    assert not stage.told(stage.client, tw.Stalled)


def test_the_roster_names_a_slow_computer():
    stage = Stage(clients=2)
    stage.network.slow(stage.clients[1], frame=0.2)
    stage.run(3)
    assert [entry.lag for entry in stage.server.roster.values()] == [None, "computer"]


def test_keys_pressed_in_an_uplink_stall_are_not_played_out_afterwards():
    stage = Stage(latency=0.03)
    stage.run(1)
    stage.network.hold(stage.client, 0.9, direction="up")
    for turn in range(27):
        stage.client.set_input(Controls(fire=turn % 2 == 0))
        stage.run(1 / 30)
    stage.client.set_input(Controls())
    stage.run(0.25)
    settled = len(stage.game.ticks)
    stage.run(1)
    assert any(tick.inputs[0].fire for tick in stage.game.ticks[settled - 8 : settled])
    assert not any(tick.inputs[0].fire for tick in stage.game.ticks[settled:])


def test_chat_reaches_the_server_and_every_client():
    stage = Stage(clients=0, latency=0.05, loss=0.1)
    ann, bob = stage.join(name="Ann"), stage.join(name="Bob")
    assert (ann.chat("one"), ann.chat("\x1b[0mtwo"), ann.chat("a" * 501)) == (True, True, False)
    stage.run(1)
    for end in stage.server, ann, bob:
        first, second = stage.told(end, tw.Chat)
        assert (first, second.text.isprintable()) == (tw.Chat(0, "Ann", "one"), True)


def test_only_the_sender_hears_of_a_rejection():
    stage = Stage(clients=2)
    stage.game.script = lambda tick: [tick.reject(say, ["gold", 5]) for _, say in tick.commands if say.number]
    for number in 0, 7:
        stage.clients[1].send(Say(number))
    stage.run(0.5)
    told = [stage.told(end, tw.Rejected) for end in (stage.server, *stage.clients)]
    assert told == [[], [], [tw.Rejected(Say(7), ["gold", 5])]]


def test_rejecting_what_nobody_sent_is_an_error():
    stage = Stage()
    stage.game.script = lambda tick: tick.reject(Say(1), "no")
    with pytest.raises(tw.StepError, match="cannot tell who sent"):
        stage.run(0.1)


def test_commands_sent_just_before_close_run():
    stage = Stage(latency=0.05, loss=0.1)
    sent = [Say(0, bytes(200_000)), *map(Say, range(1, 300))]
    assert all(map(stage.client.send, sent))
    stage.client.close()
    stage.until(lambda: stage.told(stage.server, tw.PlayerLeft))
    assert [say for tick in stage.game.ticks for _, say in tick.commands] == sent


def test_a_server_runs_no_tick_twice_after_ctrl_c():
    stage = Stage()

    def interrupt(tick):
        raise KeyboardInterrupt

    stage.game.script = interrupt
    with pytest.raises(KeyboardInterrupt):
        stage.run(0.1)
    stage.run(0.5)
    numbers = [tick.number for tick in stage.game.ticks]
    assert numbers == sorted(set(numbers))
    assert stage.told(stage.client, tw.Ended)[0].reason == "closed"
