"""On the virtual network, work takes the time that the test says, whatever it takes on this computer."""

import time
from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace

import pytest

import tickwire as tw
from tests.match.games import Say
from tests.match.table import Table

# The game calls these, and a test replaces them.
work = SimpleNamespace(in_step=lambda: None, in_capture=lambda score: None)


@dataclass
class Score:
    ticks: int
    points: int


def save_score(score):
    work.in_capture(score)
    return score.ticks, score.points


tw.register(Score, save=save_score, load=lambda saved: Score(*saved))


@tw.game(commands=(Say,))
class Scoring:
    def __init__(self, setup):
        self.score = Score(0, 0)

    def step(self, tick):
        work.in_step()
        self.score.ticks += 1
        self.score.points += len(tick.commands)


@pytest.mark.parametrize("sync", [tw.Lockstep(), tw.Rollback()], ids=["lockstep", "rollback"])
def test_a_seed_sends_the_same_datagrams_however_long_steps_and_captures_really_take(sync, monkeypatch):
    def play():
        table, datagrams = Table(Scoring, seed=3), []
        table.net.tap(lambda *datagram: datagrams.append((table.net.now, *datagram)))
        host, guest = table.start(2, sync=sync)
        table.run(1.5, lambda: guest.send(Say("point")))
        assert host.game.score.points > 60
        return datagrams

    quick = play()
    # Several times what the adaptive check allows itself in a tick.
    monkeypatch.setattr(work, "in_capture", lambda score: time.sleep(0.003))
    monkeypatch.setattr(work, "in_step", lambda: time.sleep(0.003))
    assert play() == quick


def test_the_check_interval_follows_the_virtual_time_that_a_capture_takes(monkeypatch):
    table = Table(Scoring)
    host, guest = table.start(2)

    def ticks_between_checks(capture_seconds):
        captured_ticks = set()

        def capture(score):
            captured_ticks.add(score.ticks)
            table.net.advance(capture_seconds)

        monkeypatch.setattr(work, "in_capture", capture)
        table.run(6)
        captured_ticks.clear()
        table.run(2)
        return {later - earlier for earlier, later in pairwise(sorted(captured_ticks))}

    # A check may take 3% of the time, which is 1 ms for each tick at 30 a second.
    assert [ticks_between_checks(seconds) for seconds in (0, 0.0095, 0)] == [{1}, {10}, {1}]
    table.settle(host, guest)
