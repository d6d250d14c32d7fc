"""Runs the recipe in docs/state.md, and holds it to what the page says."""

import re
from pathlib import Path

import pytest

import tickwire as tw
from tests.state.things import copy

pymunk = pytest.importorskip("pymunk")


@pytest.fixture(scope="module", autouse=True)
def _recipe():
    page = (Path(__file__).parents[2] / "docs" / "state.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(import pymunk.*?)```", page, re.DOTALL)[1], {})


class Pile:
    def __init__(self):
        self.bodies = [pymunk.Body(1, 50) for _ in range(20)]
        self.space = pymunk.Space()
        self.space.gravity = (0, -300)
        self.space.add(pymunk.Segment(self.space.static_body, (-500, 0), (500, 0), 2))
        for number, body in enumerate(self.bodies):
            body.position = (number % 3 * 7, 10 + number * 9)
            shape = pymunk.Circle(body, 5) if number % 2 else pymunk.Poly.create_box(body, (8, 8))
            self.space.add(body, shape)
        for shape in self.space.shapes:
            shape.friction = 0.7

    def run(self, ticks):
        for _ in range(ticks):
            self.space.step(1 / 60)
        return self


def test_restored_copies_agree_with_each_other_and_not_with_the_original():
    original = Pile().run(60)
    first, second = copy(original), copy(original)
    assert first.bodies == list(first.space.bodies)[:20]
    for _ in range(3):
        assert tw.checksum(first.run(60)) == tw.checksum(second.run(60))
        first, second = copy(first), copy(first)
    assert tw.checksum(original.run(180)) != tw.checksum(first)
    assert all(body.position.y > 0 for body in first.bodies)


def test_a_fault_in_the_space_is_found():
    expected = Pile().run(10)
    actual = copy(expected)
    actual.bodies[4].angular_velocity += 1
    [difference] = tw.diff(expected, actual)
    assert "game.bodies[4]" in difference.path


@tw.game()
class Physics:
    def __init__(self, setup):
        self.pile = Pile()

    def step(self, tick):
        self.pile.run(2)


def test_a_match_survives_a_late_join_and_a_repair():
    network = tw.testing.Network(latency=0.02)
    host = tw.host(Physics, players=2, max_players=3, check=tw.SyncCheck(every=5), network=network)
    sessions = [host, tw.join(Physics, host.address, network=network)]
    events = []
    for frame in range(360):
        if frame == 70:
            sessions.append(tw.join(Physics, host.address, network=network))
        if frame == 160:
            sessions[1].game.pile.bodies[3].angular_velocity += 1
        network.advance(1 / 60)
        events += host.update()
        for session in sessions[1:]:
            session.update()
    alarms = [(type(event), event.players) for event in events if isinstance(event, tw.Desync | tw.Repaired)]
    assert alarms == [(tw.Desync, (1,)), (tw.Repaired, (1,))]
    assert all(session.active and session.tick > 150 for session in sessions)
