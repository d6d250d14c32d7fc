"""Joining and leaving, commands, input, effects and endings."""

import argparse
import random
import subprocess
import sys
import time
from itertools import groupby

import pytest

import tickwire as tw
from tests.snapshot.games import SPEED, Ball, Controls, Everything, Puppet, Runners, Say, Stage

ROUGH = {"latency": 0.05, "jitter": 0.03, "loss": 0.2, "duplicate": 0.1}


def test_players_come_and_go_and_no_id_is_used_twice():
    stage = Stage(clients=0, serve={"max_players": 2})
    ann, bob = stage.join(name="Ann"), stage.join(name="Bob")
    late = stage.connect()
    stage.run(0.5)
    assert {player: entry.name for player, entry in stage.server.roster.items()} == {0: "Ann", 1: "Bob"}
    bob.close()
    stage.run(0.5)
    cy = stage.join(name="Cy")
    stage.server.kick(cy.player)
    stage.run(0.5)
    story = [
        tw.Started(),
        tw.PlayerJoined(0, "Ann"),
        tw.PlayerJoined(1, "Bob"),
        tw.PlayerLeft(1, tw.EndReason.closed),
        tw.PlayerJoined(2, "Cy"),
        tw.PlayerLeft(2, tw.EndReason.kicked),
    ]
    assert stage.events[ann] == stage.events[stage.server] == story
    assert [stage.events[end][-1].reason for end in (late, bob, cy)] == ["full", "closed", "kicked"]
    changes = [(tick.joined, tick.left) for tick in stage.game.ticks if tick.joined or tick.left]
    assert changes == [((0,), ()), ((1,), ()), ((), (1,)), ((2,), ()), ((), (2,))]
    with pytest.raises(tw.Error, match="no player 2"):
        stage.server.kick(2)
    with pytest.raises(tw.Error, match="no player False"):
        stage.server.kick(False)


def test_a_password_or_an_invite_lets_a_client_in():
    stage = Stage(clients=0, serve={"password": "sesame"})
    wrong = stage.connect(password="barley")
    invited = tw.connect(Puppet, stage.server.invite, network=stage.network)
    stage.clients.append(invited)
    stage.join(password="sesame")
    stage.run(0.3)
    assert [event.reason for event in stage.events[wrong]] == ["password"]
    assert invited.latest is not None


def test_before_the_start_there_is_nothing_to_draw_but_input_is_kept():
    stage = Stage(Runners, clients=0)
    client = stage.connect()
    assert (client.player, client.latest, client.entities, client.send(Say(1))) == (None, None, {}, False)
    client.set_input(Controls(right=True))
    stage.run(1)
    assert stage.game.ticks[-1].inputs == {0: Controls(right=True)}
    assert client.entities[0].x >= stage.game.world[0].x > 0


def test_commands_and_effects_of_any_size_arrive_once_and_in_order():
    stage = Stage(clients=2, **ROUGH)
    sender, other = stage.clients
    stage.game.script = lambda tick: [tick.emit(said, to=player) for player, said in tick.commands]
    sent = [Say(number, bytes(300_000 if number == 20 else number)) for number in range(40)]
    for command in sent:
        assert sender.send(command)
        stage.frame()
    stage.until(lambda: len(stage.told(sender, tw.Effect)) >= 40, seconds=30)
    assert [effect.value for effect in stage.told(sender, tw.Effect)] == sent
    assert stage.told(other, tw.Effect) == []


def test_an_effect_arrives_as_it_was_when_emitted():
    stage, hits = Stage(), [3, 4]

    def report(tick):
        if hits:
            tick.emit(hits)
            hits.clear()

    stage.game.script = report
    stage.run(0.2)
    for end in (stage.server, stage.client):
        assert [effect.value for effect in stage.told(end, tw.Effect)] == [[3, 4]]


def test_a_command_sent_just_before_closing_still_runs():
    stage = Stage(Runners, latency=0.05)
    stage.client.send(Say(1))
    stage.client.close()
    stage.run(1)
    (tick,) = (tick for tick in stage.game.ticks if tick.commands)
    assert tick.commands == ((0, Say(1)),)
    assert 0 in tick.players


@pytest.mark.parametrize("game", [Puppet, Runners])
def test_every_short_tap_is_seen(game):
    stage = Stage(game, **ROUGH)
    for turn in range(15):
        stage.client.set_input(Controls(fire=True, aim=turn))
        stage.client.set_input(Controls(aim=turn + 0.5))
        stage.run(0.2)
    stage.run(1)
    inputs = [tick.inputs[0] for tick in stage.game.ticks if tick.inputs]
    assert sum(fire for fire, _ in groupby(each.fire for each in inputs)) == 15
    assert inputs[-1] == Controls(aim=14.5)


def test_input_that_changes_back_or_is_large_ends_up_right():
    stage = Stage(**ROUGH)
    for turn in range(60):
        stage.client.set_input(Controls(aim=turn % 2, note=bytes(20_000 * (turn == 30 or turn > 50))))
        stage.frame()
    stage.until(lambda: stage.game.ticks[-1].inputs[0] == Controls(aim=1.0, note=bytes(20_000)))


def test_more_input_gives_no_more_speed():
    stage = Stage(Runners)
    started = stage.server.tick
    for _ in stage.frames(1):
        for aim in range(20):
            stage.client.set_input(Controls(right=True, fire=aim % 2 == 0, aim=aim))
            stage.client.update()
    assert 0.7 * SPEED < stage.game.world[0].x <= (stage.server.tick - started) * SPEED / 30 <= SPEED


def test_wrong_commands_and_input_raise_at_the_call():
    client = Stage().client
    with pytest.raises(tw.CommandError, match=r"Say\.number"):
        client.send(Say("one"))
    with pytest.raises(tw.CommandError, match=r"Controls\.aim"):
        client.set_input(Controls(aim=float("nan")))
    with pytest.raises(tw.CommandError, match="too many commands"):
        all(client.send(Say(0, bytes(1_000_000))) for _ in range(40))


def test_the_end_brings_the_last_frame_and_the_result():
    stage = Stage(**ROUGH)

    def finish(tick):
        stage.game.world[1] = Ball(hp=0)
        tick.emit("boom")
        tick.end({"winner": 0})

    stage.game.script = finish
    stage.until(lambda: not (stage.client.active or stage.server.active))
    ended = tw.Ended(tw.EndReason.finished, "the game has ended", {"winner": 0})
    ending = [tw.Effect("boom", stage.server.tick - 1), ended]
    assert stage.events[stage.client][-2:] == stage.events[stage.server][-2:] == ending
    assert (stage.client.latest.tick, stage.client.entities) == (stage.server.tick, {1: Ball(hp=0)})
    assert stage.client.update() == stage.server.update() == []


def test_a_server_closed_while_it_delivers_the_result_still_reports_it():
    stage = Stage(**ROUGH)
    results = [{"winner": 0}]
    stage.game.script = lambda tick: tick.end(results.pop())
    stage.until(lambda: not results)
    assert stage.server.active
    stage.server.close()
    assert stage.server.update() == [tw.Ended(tw.EndReason.finished, "the game has ended", {"winner": 0})]


@pytest.mark.parametrize(
    ("script", "error", "words"),
    [
        (lambda game: 1 / 0, tw.StepError, "ZeroDivisionError"),
        (lambda game: setattr(game, "world", [Ball()]), tw.StateError, "must return a dict"),
    ],
)
def test_a_fault_in_the_game_raises_on_the_server_and_ends_the_clients(script, error, words):
    stage = Stage()
    stage.game.script = lambda tick: script(stage.game)
    with pytest.raises(error, match=words):
        stage.run(1)
    stage.run(0.2)
    assert not stage.server.active
    assert stage.events[stage.client][-1].reason == tw.EndReason.error


def test_silence_stalls_a_client_and_then_ends_it():
    stage = Stage(serve={"timeout": 4.0})
    stage.network.isolate(stage.client)
    stage.run(2)
    stage.network.heal()
    stage.run(1)
    stage.network.isolate(stage.client)
    stage.run(5)
    assert [type(event) for event in stage.events[stage.client][2:]] == [
        tw.Stalled,
        tw.Resumed,
        tw.Stalled,
        tw.Ended,
    ]
    assert stage.events[stage.server][-1] == tw.PlayerLeft(0, tw.EndReason.timeout)


def test_a_frozen_server_catches_up_a_bounded_amount_and_drops_nobody():
    stage = Stage()
    stage.game.script = lambda tick: stage.game.world.update({0: Ball(hp=tick.number)})
    tick = stage.server.tick
    stage.frame(3600)
    assert stage.server.tick == tick + 30
    stage.run(1)
    assert stage.client.latest.tick > tick + 55


@pytest.mark.parametrize(
    "arguments", [{"max_players": 0}, {"tick_rate": 0}, {"send_rate": 1.5}, {"timeout": -1}, {"options": 3}]
)
def test_serve_checks_its_arguments(arguments):
    with pytest.raises(tw.Error, match=next(iter(arguments))):
        tw.serve(Puppet, network=tw.testing.Network(), **arguments)


@pytest.mark.parametrize(
    ("members", "words"),
    [({"entities": None}, "needs a method"), ({"predict": lambda *_: None}, "staticmethod")],
)
def test_a_game_that_cannot_be_served_is_told_what_it_lacks(members, words):
    with pytest.raises(tw.Error, match=words):
        tw.serve(type("Lacking", (Runners,), members), network=tw.testing.Network())


def test_over_real_sockets():
    with tw.serve(Runners, port=0, bind="127.0.0.1") as server, tw.connect(Runners, server.address) as client:
        client.set_input(Controls(right=True))
        for _ in range(5000):
            server.update()
            client.update()
            if client.latest and client.latest.entities[0].x > 0:
                break
            time.sleep(0.002)
        assert client.latest.entities[0].x > 0
    assert not server.active


def test_declaring_a_game_loads_no_numpy():
    code = "import sys, tickwire as tw; tw.field(); tw.serve; print({'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_effect_that_clients_could_not_rebuild_raises_on_the_server():
    stage = Stage()
    stage.game.script = lambda tick: tick.emit(argparse.Namespace())
    with pytest.raises(tw.StepError, match="Namespace"):
        stage.run(0.2)


def test_a_client_that_cannot_take_its_effects_misses_them_and_is_not_dropped(caplog):
    stage = Stage(clients=2)
    stage.network.isolate(stage.client)
    stage.game.script = lambda tick: tick.emit(bytes(1_000_000), to=0)
    for _ in range(4):
        stage.frame(0.25)
    assert list(stage.server.roster) == [0, 1]
    assert stage.server.stats.drops["effect"] > 10
    assert caplog.text.count("effects waiting") == 1


def test_big_commands_that_are_echoed_cost_no_other_client_its_seat_or_an_effect():
    stage = Stage(clients=2, latency=0.01)
    sender, slow = stage.clients
    stage.network.link(slow, bandwidth=125_000)

    def echo(tick):
        stage.game.world[0] = Ball(hp=tick.number)
        for player, said in tick.commands:
            tick.emit(said, to=1 - player)

    stage.game.script = echo
    for number in range(18):
        sender.send(Say(number, bytes(950_000)))
        stage.run(0.3)
    slow.send(Say(7))
    stage.run(2)
    assert (sender.active, slow.active, stage.server.stats.drops["effect"]) == (True, True, 0)
    assert stage.server.tick - slow.latest.tick < 30
    assert [effect.value for effect in stage.told(sender, tw.Effect)] == [Say(7)]


@pytest.mark.parametrize(("tick_rate", "size_bytes"), [(5, 0), (30, 30_000)])
def test_the_last_frame_waits_for_a_reliable_one_that_was_lost(tick_rate, size_bytes):
    stage = Stage(serve={"tick_rate": tick_rate}, latency=0.1)
    stage.run(1)
    stage.network.isolate(stage.client)
    stage.game.world[1] = Everything(data=random.Random(1).randbytes(size_bytes), count=1)
    ticks = stage.server.tick + 2
    stage.until(lambda: stage.server.tick >= ticks)
    stage.game.world[2] = Ball()
    stage.game.script = lambda tick: tick.end("won")
    stage.network.heal()
    stage.until(lambda: not stage.client.active)
    assert stage.events[stage.client][-1].result == "won"
    assert stage.client.entities == stage.game.world


def test_very_large_effects_that_wait_for_a_link_do_not_drop_its_client():
    stage = Stage(clients=2)
    stage.network.isolate(stage.client)
    stage.game.script = lambda tick: tick.emit(bytes(9_000_000), to=0)
    stage.frame(0.11)
    stage.game.script = lambda tick: None
    stage.clients[1].chat("still there?")
    stage.run(0.2)
    assert [line.text for line in stage.told(stage.server, tw.Chat)] == ["still there?"]
    assert list(stage.server.roster) == [0, 1]


def test_commands_that_make_too_many_effects_do_not_end_the_server(monkeypatch, caplog):
    monkeypatch.setattr("tickwire.model.tick.MAX_EFFECTS_PER_TICK", 10)
    stage = Stage()
    stage.game.script = lambda tick: [tick.emit(said.number) for _, said in tick.commands]
    for number in range(25):
        stage.client.send(Say(number))
    stage.run(1)
    assert [effect.value for effect in stage.told(stage.client, tw.Effect)] == list(range(10))
    assert stage.server.stats.drops["effect"] == 15
    assert caplog.messages == ["step emits more than 10 effects in one tick. Further ones are left out."]
