"""`tw.Area`: who sees what."""

import math
import random
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickwire as tw
from tests.snapshot.games import Ball, Everything, Puppet, Stage
from tickwire.snapshot.grid import points_near


class Window(Puppet):
    def __init__(self, setup):
        super().__init__(setup)
        self.view = lambda player: tw.Area(0, 0, 100, 100, also=[9])

    def visible(self, player):
        return self.view(player)


numbers = st.floats(-50, 50) | st.floats(allow_nan=False) | st.integers(-3, 3).map(float)


@settings(max_examples=200)
@given(
    st.lists(st.tuples(numbers | st.just(math.nan), numbers), max_size=20),
    st.lists(st.tuples(numbers, numbers, numbers, numbers), max_size=20),
)
def test_the_grid_misses_no_point_and_offers_none_twice(points, corners):
    boxes = [(min(a, c), min(b, d), max(a, c), max(b, d)) for a, b, c, d in corners]
    found = points_near(np.array(points).reshape(-1, 2).T, np.array(boxes).reshape(-1, 4).T)
    offered = list(zip(*(each.tolist() for each in found), strict=True))
    inside = {
        (box, point)
        for box, (left, top, right, bottom) in enumerate(boxes)
        for point, (x, y) in enumerate(points)
        if left <= x <= right and top <= y <= bottom
    }
    assert inside <= set(offered)
    assert len(set(offered)) == len(offered)


def test_the_grid_offers_few_points_in_vain_though_one_rectangle_is_far_away():
    chance = np.random.default_rng(1)
    points, corners = chance.uniform(0, 10_000, (2, 20_000)), chance.uniform(0, 9500, (2, 40))
    corners[:, 0] = 1e15
    offered = len(points_near(points, np.concatenate((corners, corners + 500)))[0])
    assert offered < 2 * 39 * 20_000 / 400


def test_each_player_gets_what_is_inside_its_own_area_and_what_it_lists():
    stage, chance = Stage(Window, 3), random.Random(1)
    stage.game.world = {n: Ball(chance.randrange(300), chance.randrange(300)) for n in range(10, 400)}
    stage.game.world |= {8: Everything(), 9: Everything()}
    stage.game.view = lambda player: (
        tw.Area(90 * player, 50, 100, 70, also=iter([9, 5])) if player else [8, 8]
    )
    stage.run(0.5)
    assert set(stage.client.latest.entities) == {8}
    for client in stage.clients[1:]:
        balls = ((n, each) for n, each in stage.game.world.items() if n > 9)
        inside = {n for n, ball in balls if 0 <= ball.x - 90 * client.player <= 100 and 50 <= ball.y <= 120}
        assert set(client.latest.entities) == inside | {9}


def test_one_that_has_left_lingers_only_while_it_is_close_and_not_for_long():
    stage = Stage(Window)
    swaying, resting, far, never = balls = [Ball(99, 50), Ball(99, 50), Ball(99, 50), Ball(101, 50)]
    stage.game.world = dict(enumerate(balls))
    stage.run(3)
    resting.x, far.x, seen = 101, 120, []
    for picture, _ in enumerate(stage.frames(2)):
        swaying.x, never.y = 100 + math.sin(picture / 5), picture / 2
        seen.append(set(stage.client.latest.entities))
    assert all(0 in each and 3 not in each for each in seen)
    assert 50 < sum(1 in each for each in seen) < 70
    assert sum(2 in each for each in seen) < 6


def test_one_that_lingers_in_a_world_at_rest_still_goes():
    stage = Stage(Window)
    stage.game.world = {1: Ball(99, 50)}
    stage.run(0.5)
    stage.game.world[1].x = 101
    stage.run(1.3)
    assert stage.client.latest.entities == {}


def test_the_traffic_is_the_same_whatever_happens_outside():
    def traffic(is_busy):
        stage, chance = Stage(Window, latency=0.02), random.Random(1)
        sizes = stage.sizes_to(stage.client)

        def play(tick):
            stage.game.world[0] = Ball(min(tick.number, 60), 5)
            for n in range(10, 10 + 300 * is_busy):
                stage.game.world[n + tick.number] = Ball(101 + chance.random(), chance.random())

        stage.game.script = play
        stage.run(4)
        return sizes

    assert traffic(is_busy=True) == traffic(is_busy=False)


@pytest.mark.parametrize("number", [math.nan, math.inf, -math.inf, 10**400, -(10**400), 1e308, -1])
def test_no_number_in_an_area_or_a_place_ends_the_server(number):
    @dataclass
    class Mark:
        x: int | None = None
        y: float = 0.0

    stage = Stage(tw.game(replicated=(Ball, Mark))(type("Marks", (Window,), {})), 3)
    stage.game.world = {1: Ball(5, 5), 2: Mark(), 3: Mark(10**400), 4: Mark(5, math.nan), 2**70: Ball(5, 5)}
    areas = tw.Area(0, 0, 9, 9, also=[2**63]), tw.Area(number, number, 9, 9), tw.Area(0, 0, number, number)
    stage.game.view = areas.__getitem__
    stage.run(0.5)
    assert stage.client.latest.entities == {1: Ball(5, 5)}
    assert (1 in stage.clients[2].latest.entities) == (number > 0)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: tw.Area("0", 0, 1, 1), "left must be a number"),
        (lambda: tw.Area(0, 0, 1, 1, 7), r"also=\(7,\)"),
    ],
)
def test_an_area_checks_its_arguments(make, words):
    with pytest.raises(tw.Error, match=words):
        make()


def test_what_is_no_view_says_what_would_be():
    stage = Stage(Window)
    stage.game.view = lambda player: None
    with pytest.raises(tw.StateError, match=r"visible\(0\): must return a tw\.Area or the ids"):
        stage.run(0.2)
