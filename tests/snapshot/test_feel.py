"""What a player sees when a shot is fired, a world wakes up, or an entity becomes something else."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest

import tickwire as tw
from tests.snapshot.games import SPEED, Ball, Controls, Everything, Fog, Puppet, Runners, Say, Stage
from tests.snapshot.test_drawing import STEP, drawn_steps, rolling


class Walled(Runners):
    """A ball cannot pass ball 99."""

    def step(self, tick):
        Puppet.step(self, tick)
        for player, controls in tick.inputs.items():
            others = {99: self.world.get(99, Ball())}
            self.world[player] = self.predict(self.world.get(player, Ball()), controls, tick.dt, others)

    @staticmethod
    def predict(ball, controls, dt, world):
        assert 0 not in world
        return replace(ball, x=min(ball.x + controls.right * 3 * SPEED * dt, world.get(99, Ball()).x))


def test_the_avatar_is_never_drawn_through_a_wall():
    stage = Stage(Walled, latency=0.08)
    stage.game.world[99] = Ball(x=150)
    stage.run(1)
    stage.client.set_input(Controls(right=True))
    assert max(stage.client.entities[0].x for _ in stage.frames(2)) == 150


def test_an_avatar_that_follows_a_moving_wall_moves_evenly():
    stage = rolling(Walled, latency=0.08)
    stage.client.set_input(Controls(right=True))
    stage.run(3)
    assert drawn_steps(stage, 2, entity=0) == pytest.approx([STEP] * 120, rel=0.15)


def shooting(**conditions):
    stage = Stage(Runners, 2, **conditions)

    def fire(tick):
        for _, say in tick.commands:
            if say.number:
                stage.game.world[say.number] = Ball(y=1)
                tick.spawned(say, say.number)
        for shot in stage.game.world.values():
            shot.x += shot.y * 5 * SPEED * tick.dt

    stage.game.script = fire
    stage.run(2)
    return stage


def shots(client):
    return [each.x for each in client.entities.values() if each.y]


@pytest.mark.parametrize("latency", [0, 0.1])
def test_a_shot_is_drawn_on_the_frame_of_the_click_and_never_twice_or_backwards(latency):
    stage = shooting(latency=latency)
    assert shots(stage.client) == []
    stage.client.send(Say(50), show=lambda seconds: Ball(5 * SPEED * seconds, 1))
    places = [x for (x,) in [shots(stage.client), *(shots(stage.client) for _ in stage.frames(1.5))]]
    assert all(STEP < later - earlier < 6 * STEP for earlier, later in pairwise(places))
    assert stage.client.entities[50].x == pytest.approx(stage.clients[1].entities[50].x, abs=10)


@pytest.mark.parametrize("named", [0, 2**63])
def test_a_shot_that_the_server_does_not_name_vanishes(named):
    stage = shooting(latency=0.05)
    stage.client.send(Say(named), show=lambda seconds: Ball(y=1))
    stage.until(lambda: not shots(stage.client), seconds=0.5)


@pytest.mark.parametrize(
    ("show", "words"),
    [(Ball(), "takes a function"), (lambda: Ball(), "seconds"), (lambda _: 3, "replicated")],
)
def test_a_wrong_show_raises_at_the_call_and_sends_nothing(show, words):
    stage = Stage()
    with pytest.raises(tw.Error, match=words):
        stage.client.send(Say(1), show=show)
    stage.run(0.2)
    assert not any(tick.commands for tick in stage.game.ticks)


def test_an_effect_comes_with_the_picture_of_its_tick():
    stage, offsets = rolling(latency=0.05), []
    roll = stage.game.script
    stage.game.script = lambda tick: (roll(tick), tick.number % 7 or tick.emit(stage.game.world[99].x))
    for _ in stage.frames(3):
        offsets += [stage.client.entities[99].x - each.value for each in stage.told(stage.client, tw.Effect)]
        stage.events.clear()
    assert len(offsets) > 10
    assert -0.02 <= min(offsets) <= max(offsets) <= 1.2 * STEP


def test_an_effect_waits_for_its_frame_if_that_is_lost():
    stage = rolling(latency=0.05, serve={"send_rate": 10})
    stage.until(lambda: stage.server.tick % 3 == 0)
    stage.game.script = lambda tick: (stage.game.world.update({1: Ball()}), tick.emit("born"))
    stage.until(lambda: 1 in stage.game.world)
    stage.game.script = lambda tick: None
    stage.network.isolate(stage.client)
    stage.run(0.35)
    stage.network.heal()
    stage.until(lambda: stage.told(stage.client, tw.Effect))
    stage.until(lambda: 1 in stage.client.entities, seconds=0.1)


def test_an_effect_does_not_wait_for_ever_in_a_world_at_rest():
    stage = Stage(latency=0.05)
    stage.run(2)
    stage.game.script = lambda tick: tick.emit("ding")
    stage.until(lambda: stage.told(stage.client, tw.Effect), seconds=0.25)


@pytest.mark.parametrize("outage", [0, 0.2])
def test_an_entity_that_changes_its_class_is_in_every_picture(outage):
    stage = rolling(latency=0.05)
    stage.game.script = lambda tick: stage.game.world.update({99: Everything()})
    stage.network.isolate(stage.client)
    kinds = [type(stage.client.entities[99]) for _ in stage.frames(outage)]
    stage.network.heal()
    kinds += [type(stage.client.entities[99]) for _ in stage.frames(0.5)]
    assert kinds == sorted(kinds, key=[Ball, Everything].index)
    assert kinds[-1] is Everything


def test_an_id_that_is_used_again_during_an_outage_does_not_slide():
    stage = Stage(latency=0.05)
    stage.game.script = lambda tick: stage.game.world.update({2: Ball(hp=tick.number)})
    stage.game.world[1] = Ball(10)
    stage.run(2)
    stage.network.isolate(stage.client)
    del stage.game.world[1]
    stage.run(0.1)
    stage.game.world[1] = Ball(40)
    stage.network.heal()
    assert {stage.client.entities[1].x for _ in stage.frames(1)} == {10, 40}


@pytest.mark.parametrize("delay_seconds", [0, 0.2])
def test_an_id_that_is_used_again_late_in_a_long_outage_does_not_slide(delay_seconds):
    stage = Stage(latency=0.03)
    stage.game.world[1] = Ball(10)
    stage.run(1)
    stage.network.isolate(stage.client)
    stage.run(1.75 + delay_seconds)
    del stage.game.world[1]
    stage.run(0.1)
    stage.game.world[1] = Ball(40)
    stage.network.heal()
    assert {stage.client.entities[1].x for _ in stage.frames(2)} == {10, 40}


def test_an_id_that_is_freed_out_of_view_during_an_outage_does_not_slide():
    stage = Stage(Fog, latency=0.05)
    stage.game.world[1] = Ball(10)
    stage.run(1)
    stage.network.isolate(stage.client)
    stage.game.sees = lambda player, entity: False
    stage.run(0.1)
    del stage.game.world[1]
    stage.run(0.1)
    stage.game.world[1], stage.game.sees = Ball(40), lambda player, entity: True
    stage.network.heal()
    assert {stage.client.entities[1].x for _ in stage.frames(1)} == {10, 40}


def test_an_entity_that_stops_being_an_avatar_does_not_leap_back():
    stage = Stage(Runners, latency=0.08)
    stage.client.set_input(Controls(right=True))
    stage.run(2)
    stage.game.avatar = lambda player: None
    steps = drawn_steps(stage, 2, entity=0)
    assert 0.3 * STEP < min(steps) <= max(steps) < 1.2 * STEP


def test_an_avatar_that_the_client_cannot_work_out_ends_nobody():
    class Aimed(Runners):
        @staticmethod
        def predict(ball, controls, dt):
            return replace(ball, x=controls.aim)

    stage = Stage(Aimed, latency=0.05)
    stage.client.set_input(Controls(aim=1e17))
    assert all(0 in stage.client.entities for _ in stage.frames(1))


@pytest.mark.parametrize("count", [150, 3000])
def test_a_mass_spawn_is_sent_once(count):
    stage, chance = rolling(latency=0.1), random.Random(1)
    sizes = stage.sizes_to(stage.client)
    stage.run(3)
    usual = sum(sizes)
    stage.game.world |= {
        n: Ball(heading=chance.random(), fuel=chance.random()) for n in range(100, 100 + count)
    }
    stage.run(3)
    assert len(stage.client.latest.entities) == count + 1
    assert sum(sizes) - 2 * usual < 1.6 * 16 * count + 500


def test_motion_after_a_rest_starts_from_the_resting_place():
    stage = Stage(latency=0.05)
    stage.game.world[99] = ball = Ball()
    for rest in 2, 2.07, 2.14, 2.2:
        stage.game.script = lambda tick: None
        stage.run(rest)
        stage.game.script = lambda tick: setattr(ball, "x", ball.x + SPEED * tick.dt)
        assert max(drawn_steps(stage, 0.5)) < 1.2 * STEP


@pytest.mark.parametrize(("tick_rate", "send_rate"), [(30, 15), (60, 60), (30, 5), (10, 10), (2, 2), (1, 1)])
def test_an_idle_room_sends_at_most_four_datagrams_a_second_each_way(tick_rate, send_rate):
    stage = Stage(Runners, serve={"tick_rate": tick_rate, "send_rate": send_rate}, latency=0.03, jitter=0.005)
    stage.run(6)
    for end in stage.client, stage.server:
        sizes = stage.sizes_to(end)
        stage.run(10)
        assert 20 <= len(sizes) <= 41
    assert not stage.told(stage.client, tw.Stalled | tw.PlayerAbsent)


@pytest.mark.parametrize("loss", [0, 0.3])
def test_at_a_low_tick_rate_a_move_shows_as_soon_as_it_arrives(loss):
    stage = Stage(serve={"tick_rate": 1}, latency=0.03, loss=loss, seed=2)
    stage.game.script = lambda tick: (
        stage.game.world.update({1: Ball(hp=tick.number)}),
        tick.emit(tick.number),
    )
    stage.run(1)
    for _ in range(6):
        stage.until(lambda number=stage.server.tick: stage.server.tick > number)
        stage.until(lambda: stage.client.latest.tick == stage.server.tick, seconds=0.7 if loss else 0.05)
        assert stage.client.entities == stage.game.world
        assert loss or stage.told(stage.client, tw.Effect)[-1].value == stage.server.tick - 1


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"visible": lambda self: []}, r"def visible\(self, player\)"),
        ({"predict": staticmethod(lambda entity, dt: entity)}, r"\(entity, input, dt, world\)"),
    ],
)
def test_a_method_with_the_wrong_parameters_is_refused_at_once(members, words):
    with pytest.raises(tw.Error, match=words):
        tw.connect(type("Wrong", (Runners,), members), "192.0.2.1", network=tw.testing.Network())
