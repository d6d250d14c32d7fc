"""Interpolation, extrapolation, prediction and rewinding, as a player meets them."""

import math
from itertools import pairwise

import pytest

from tests.snapshot.games import SPEED, Ball, Controls, Everything, Puppet, Runners, Shoot, Stage

ROUGH = {"latency": 0.05, "jitter": 0.01, "loss": 0.1}
STEP = SPEED / 60


def rolling(game=Puppet, **conditions):
    """A stage on which ball 99 moves at SPEED."""
    stage = Stage(game, **conditions)
    stage.game.script = lambda tick: stage.game.world.update(
        {99: Ball(x=(tick.number + 1) * tick.dt * SPEED)}
    )
    stage.run(2)
    return stage


def drawn_steps(stage, seconds, entity=99):
    xs = [stage.client.entities[entity].x]
    xs += [stage.client.entities[entity].x for _ in stage.frames(seconds)]
    return [after - before for before, after in pairwise(xs)]


@pytest.mark.parametrize("seed", range(2))
def test_uniform_motion_is_drawn_smoothly_and_never_backwards(seed):
    steps = drawn_steps(rolling(seed=seed, **ROUGH), 10)
    assert min(steps) > 0.8 * STEP
    assert max(steps) < 1.2 * STEP


def test_the_delay_follows_the_jitter():
    def delay_seconds(stage):
        stage.run(6)
        return (stage.game.world[99].x - stage.client.entities[99].x) / SPEED

    stage = rolling(latency=0.1)
    calm = delay_seconds(stage)
    stage.network.link(stage.client, jitter=0.09)
    assert delay_seconds(stage) > calm + 0.05
    stage.network.link(stage.client, jitter=0.0)
    assert delay_seconds(stage) == pytest.approx(calm, abs=0.02)
    assert calm < 0.1 + 0.12


def test_an_outage_is_guessed_through_for_a_quarter_of_a_second():
    stage = rolling(latency=0.02)
    stage.network.isolate(stage.client)
    stage.run(1)
    assert stage.client.entities[99].x == pytest.approx(
        stage.client.latest.entities[99].x + SPEED / 4, abs=0.05
    )
    stage.network.heal()
    steps = drawn_steps(stage, 2)
    assert min(steps) >= 0
    assert steps[-1] == pytest.approx(STEP, rel=0.15)


def test_a_frozen_server_is_not_drawn_backwards():
    stage = rolling(latency=0.02)
    stage.frozen = {stage.server}
    steps = drawn_steps(stage, 3)
    stage.frozen = set()
    steps += drawn_steps(stage, 2)
    assert min(steps) >= 0
    assert steps[-30:] == pytest.approx([STEP] * 30, rel=0.15)


def test_a_wrong_guess_is_corrected_without_a_pop():
    stage = rolling(latency=0.02)
    stage.game.script = lambda tick: None
    stage.network.isolate(stage.client)
    stage.run(0.25)
    stage.network.heal()
    guessed = stage.client.entities[99].x
    steps = drawn_steps(stage, 1)
    assert guessed > stage.game.world[99].x + 4 * STEP
    assert stage.client.entities[99].x == pytest.approx(stage.game.world[99].x, abs=0.01)
    assert max(map(abs, steps)) < 2 * STEP


@pytest.mark.parametrize("outage", [0, 0.3])
def test_a_teleport_is_never_drawn_on_the_way(outage):
    stage = Stage(latency=0.05)
    stage.game.world[1] = Ball(10, 10)
    stage.run(10)
    stage.game.world[1] = Ball(500, 30)
    stage.network.isolate(stage.client)
    stage.run(outage)
    stage.network.heal()
    places = {(stage.client.entities[1].x, stage.client.entities[1].y) for _ in stage.frames(1)}
    assert places == {(10, 10), (500, 30)}


def test_each_kind_of_field_blends_in_its_own_way():
    stage = Stage()
    stage.game.world = {1: Ball(heading=math.tau - 0.1), 2: Everything(label=("", None), exact=math.inf)}
    stage.run(1)
    stage.game.world = {
        1: Ball(x=8, heading=0.1, fuel=1, hp=0),
        2: Everything(label=("", 9.0), exact=1, point=(4.0, -0.0)),
    }
    drawn = [stage.client.entities for _ in stage.frames(1)]
    assert any(0 < each[1].x < 8 for each in drawn)
    assert any(0 < each[2].point.x < 4 for each in drawn)
    assert all(math.cos(each[1].heading) > 0.99 for each in drawn)
    assert {(each[1].fuel, each[1].hp) for each in drawn} == {(0, 100), (1, 0)}
    assert {(each[2].label[1], each[2].exact) for each in drawn} == {(None, math.inf), (9, 1)}


def test_the_avatar_answers_within_a_tick_and_ends_where_the_server_has_it():
    stage = rolling(Runners, **ROUGH)
    for turn in range(8):
        stage.client.set_input(Controls(right=True))
        assert sum(drawn_steps(stage, 1 / 30, entity=0)) > 0
        steps = drawn_steps(stage, 0.3 + turn / 60, entity=0)
        assert 0.4 * STEP < min(steps) <= max(steps) < 1.6 * STEP
        stage.client.set_input(Controls())
        stage.run(0.9)
        assert stage.client.entities[0].x == pytest.approx(stage.game.world[0].x, abs=0.01)


def test_on_a_steady_link_the_avatar_is_never_corrected():
    stage = rolling(Runners, latency=0.08)
    steps = []
    for turn in range(10):
        stage.client.set_input(Controls(right=turn % 2 == 0))
        steps += drawn_steps(stage, (3 + turn) / 60, entity=0)
    steps += drawn_steps(stage, 1, entity=0)
    assert -0.1 * STEP < min(steps) <= max(steps) < 1.2 * STEP


def test_an_avatar_that_is_removed_is_not_drawn_back_where_it_was():
    stage = Stage(Runners, latency=0.05)
    stage.client.set_input(Controls(right=True))
    stage.run(1)
    stage.game.script = lambda tick: stage.game.world.pop(0)
    drawn = [stage.client.entities.get(0) for _ in stage.frames(0.5)]
    xs = [ball.x for ball in drawn if ball]
    assert len(xs) > 1
    assert xs == sorted(xs)
    assert drawn[-1] is None
    stage.game.script = lambda tick: None
    stage.until(lambda: 0 in stage.client.entities, seconds=0.3)


def test_a_player_who_has_just_joined_has_seen_nothing():
    class Strict(Runners):
        def avatar(self, player):
            return self.avatars[player]

    stage, seen = Stage(Strict, 0), []
    stage.game.avatars = {}

    def judge_then_spawn(tick):
        for player in tick.joined:
            seen.append(tick.seen_by(player))
            stage.game.avatars[player] = player

    stage.game.script = judge_then_spawn
    stage.join()
    assert seen == [{}]


def test_a_push_that_was_not_predicted_is_smoothed():
    stage = rolling(Runners, latency=0.05)
    stage.game.world[0].x += 20
    steps = drawn_steps(stage, 1, entity=0)
    assert sum(steps) == pytest.approx(20, abs=0.02)
    assert max(steps) < 4


@pytest.mark.parametrize("game", [Puppet, Runners])
@pytest.mark.parametrize("by_command", [True, False])
def test_a_shot_at_what_was_drawn_hits(game, by_command):
    stage = rolling(game, **ROUGH)
    roll, misses = stage.game.script, []

    def judge(tick):
        controls, before = tick.inputs[0], stage.game.ticks[-2].inputs[0]
        aims = [shot.x for _, shot in tick.commands] + [controls.aim] * (controls.fire != before.fire)
        misses.extend(abs(tick.seen_by(0)[99].x - aim) for aim in aims)
        roll(tick)

    stage.game.script = judge
    for turn in range(12):
        aim = stage.client.entities[99].x
        stage.client.send(Shoot(aim)) if by_command else stage.client.set_input(
            Controls(fire=turn % 2 == 0, aim=aim)
        )
        stage.run(0.31)
    stage.run(0.5)
    assert len(misses) == 12
    assert max(misses) < 0.25


def test_the_rewind_is_bounded():
    stage = rolling(latency=0.02)
    stage.frozen = {stage.client}
    stage.run(1.2)
    roll, lags = stage.game.script, []

    def judge(tick):
        lags.extend((stage.game.world[99].x - tick.seen_by(0)[99].x) / SPEED for _ in tick.commands)
        roll(tick)

    stage.game.script, stage.frozen = judge, set()
    stage.client.send(Shoot(0.0))
    stage.run(0.5)
    assert lags == [pytest.approx(1.0, abs=0.01)]


def test_shots_that_arrive_together_each_get_their_own_rewind():
    stage = rolling(latency=0.02)
    roll, misses = stage.game.script, []

    def judge(tick):
        seen = tick.seen_by(0)
        misses.extend(abs(seen[99].x - shot.x) for _, shot in tick.commands)
        roll(tick)

    stage.game.script = judge
    stage.run(0.1)
    stage.frozen = {stage.server}
    for _ in range(3):
        stage.client.send(Shoot(stage.client.entities[99].x))
        stage.run(0.05)
    stage.frozen = set()
    stage.run(0.5)
    assert misses == pytest.approx([0, 0, 0], abs=0.05)
