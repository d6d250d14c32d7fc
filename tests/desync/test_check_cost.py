"""What `tickwire check` says that a tick costs. Time here is a number that the game itself moves on."""

import json
import subprocess
import sys

import pytest

import tickwire as tw
from tickwire.model.declaration import spec_of
from tickwire.testing.checker import run_check
from tickwire.testing.scripts import from_bot

MS = 0.001


def cost_of(tick_rate, first_tick_ms=0):
    spent = []

    def think(milliseconds):
        spent.append(milliseconds * MS)

    class Cargo:
        pass

    def save(cargo):
        think(2)

    tw.register(Cargo, save=save, load=lambda saved: Cargo())

    class Walker:
        def walk(self):
            think(1)

    class Orc(Walker):
        pass

    class Cart(Walker):
        def __init__(self):
            self.load = {"back": [Cargo()]}

    @tw.game()
    class Town:
        def __init__(self, setup):
            self.walkers = [Orc(), Cart(), Orc(), Orc()]

        def step(self, tick):
            think(0.5 if tick.number else 0.5 + first_tick_ms)
            for walker in self.walkers:
                walker.walk()

    now = 0.0

    def stopwatch():
        nonlocal now
        now += sum(spent)
        spent.clear()
        return now

    spec = spec_of(Town)
    script = from_bot(spec, ticks=12, players=1, seed=0, options=None, bot=None, tick_rate=tick_rate)
    result = run_check(spec, script, stopwatch=stopwatch)
    assert result.report is None, result.failure_text()
    return result.cost


def test_time_goes_to_the_class_of_the_object_that_spent_it():
    cost = cost_of(30)
    assert cost.mean == pytest.approx((4.5 * MS, 2 * MS, 2 * MS))
    assert dict(cost.by_class) == {
        "Orc": pytest.approx((3 * MS, 0, 0)),
        "Cart": pytest.approx((1 * MS, 2 * MS, 0)),
        "Town": pytest.approx((0.5 * MS, 0, 0)),
    }
    assert cost.by_class[-1][0] == "Town"


@pytest.mark.parametrize(
    ("tick_rate", "fits"), [(20, (True, True)), (30, (True, False)), (200, (False, False))]
)
def test_each_mode_is_held_to_the_tick_rate_and_one_slow_tick_does_not_count(tick_rate, fits):
    cost = cost_of(tick_rate, first_tick_ms=500)
    assert cost.needed_seconds == pytest.approx({"lockstep": 6.5 * MS, "rollback": 42.5 * MS})
    assert (cost.fits("lockstep"), cost.fits("rollback")) == fits


GAME = """\
import tickwire as tw

class Ant:
    x = 0
    def crawl(self, dt):
        self.x += dt

@tw.game()
class Hill:
    def __init__(self, setup):
        assert setup.tick_rate == 50
        self.ants = [Ant() for _ in range(9)]
    def step(self, tick):
        for ant in self.ants:
            ant.crawl(tick.dt)
"""


def test_the_command_says_it_in_words_and_in_json(tmp_path):
    (tmp_path / "hill.py").write_text(GAME)
    command = [sys.executable, "-m", "tickwire", "check", tmp_path / "hill.py", "--ticks=5", "--tick-rate=50"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for words in "  Ant ", "  Hill ", "At 50 ticks a second", "20.0 ms", "  Lockstep ", "  Rollback ":
        assert words in text
    cost = json.loads(subprocess.run([*command, "--json"], capture_output=True, check=True).stdout)["cost"]
    assert (cost["tick_rate"], cost["ticks_timed"]) == (50, 5)
    assert {row["name"] for row in cost["classes"]} == {"Ant", "Hill"}
    for part in "step_seconds", "capture_seconds":
        assert sum(row[part] for row in cost["classes"]) == pytest.approx(cost[part])
    for mode in "lockstep", "rollback":
        assert cost[mode]["fits"] == (cost[mode]["seconds"] <= 1 / 50)
