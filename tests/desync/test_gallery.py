"""The offline check on each game of the gallery."""

import inspect
import math
import os
import subprocess
import sys

import pytest

import tickwire as tw
from tests.desync.gallery import ambient, floats, interface, ordering, outside, sprites
from tests.desync.gallery.base import FIRST_BAD_TICK
from tests.desync.sides import marked
from tickwire.desync.report import report_as_json
from tickwire.model.declaration import spec_of
from tickwire.testing import platforms, scripts
from tickwire.testing.checker import run_check


def checked(game, bot=None):
    spec = spec_of(game)
    return run_check(spec, scripts.from_bot(spec, ticks=8, players=2, seed=0, options=None, bot=bot))


@pytest.fixture(scope="module")
def two_maths_libraries():
    code = f"import math; print(math.sin({floats.ANGLE}))"
    variables = {**os.environ, **platforms.environment(platforms.available_traits())}
    other = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, check=True)
    return float(other.stdout) != math.sin(floats.ANGLE)


DIFFERING = [
    (ordering.SetOfStrings, "game.gold['", "tw.OrderedSet"),
    (ordering.SetOfEnums, "game.value", "tw.OrderedSet"),
    (ordering.SetOfObjects, "game.value", "tw.OrderedSet"),
    (ordering.SetOfInts, "game.value", "tw.OrderedSet"),
    (ordering.SetWithNone, "game.value", "tw.OrderedSet"),
    (ordering.IdAsName, "game.value", "id() differs"),
    (ordering.HashAsName, "game.value", "hash() differs"),
    (ordering.HeapTies, "game.value", "hash()"),
    (ordering.FileOrder, "game.value", "os.listdir()"),
    (floats.Sine, "game.value", "math.sin()"),
    (floats.Power, "game.value", "x * x"),
    (floats.Gauss, "game.value", "random.gauss()"),
    (floats.FloatSum, "game.value", "math.fsum"),
    (ambient.GlobalRandom, "game.units[7].hp", "random.uniform()"),
    (ambient.NumpyRandom, "game.units[7].hp", "numpy.random"),
    (ambient.Uuid, "game.value", "uuid.uuid4()"),
    (ambient.Secrets, "game.value", "secrets.token_hex()"),
    (ambient.Clock, "game.value", "time.perf_counter_ns()"),
    (outside.ClassCounter, "game.value", "ClassCounter.next_id"),
    (outside.ModuleCounter, "game.value", "SERIALS"),
    (outside.ModuleList, "game.value", "FALLEN"),
    (outside.DefaultArgument, "game.value", "`fallen`"),
    (outside.StaleCache, "game.value", "cache"),
    (outside.LocalAttribute, "game.value", "@tw.local"),
]


@pytest.mark.parametrize(("game", "path", "cause"), DIFFERING, ids=[row[0].__name__ for row in DIFFERING])
def test_a_game_that_drifts_is_caught_with_tick_path_line_and_cause(game, path, cause, two_maths_libraries):
    if game in (floats.Sine, floats.Power, floats.Gauss) and not two_maths_libraries:
        pytest.skip("this machine has one maths library")
    if game is ordering.SetWithNone and sys.version_info >= (3, 12):
        pytest.skip("hash(None) is a constant from Python 3.12 on")
    report = checked(game).report
    assert report.tick == FIRST_BAD_TICK
    assert report.differences[0].path.startswith(path)
    assert report.differences[0].where == marked(game)
    given = report_as_json(report)["cause"]
    assert cause in given
    assert "something that is not in the game" not in given, "the catch-all cause names sets and caches too"
    assert not report.outside_step


@pytest.mark.parametrize(
    ("game", "holder", "cause"),
    [
        (ambient.RareClock, None, "datetime.now() reads this machine's clock"),
        (outside.ModuleMemo, None, "ROUTES changes during play"),
        (sprites.GroupOnClass, None, "Shot.everyone is a sprite group"),
        (sprites.Containers, sprites.Alien, "Alien.containers[0] is a sprite group"),
        (sprites.GetTicks, None, "pygame.time.get_ticks() reads this machine's clock"),
        (sprites.Keyboard, None, "pygame.key.get_pressed() reads this machine's keyboard"),
        (sprites.Rotate, None, "Vector2.rotate() uses this machine's trigonometry"),
    ],
)
def test_a_trap_is_named_even_if_no_run_differs(game, holder, cause):
    facts = report_as_json(checked(game).report)
    assert (facts["tick"], facts["where"]) == (FIRST_BAD_TICK, marked(holder or game))
    assert facts["cause"].startswith(cause)


def test_the_line_that_changes_a_class_variable_is_named_too():
    assert f"next_id at {marked(outside.ClassCounter, '# changes')}" in str(
        checked(outside.ClassCounter).report
    )


def drawing_bot(draw):
    def bot(game, player, rng):
        if game.units[0].hp < 100 and player == 0:
            draw(game)

    return bot


@pytest.mark.parametrize(
    ("draw", "path"),
    [
        (interface.draw_sorted, "game.units["),
        (interface.draw_sparks, "game.rng"),
        (interface.draw_selection, "game.units[3].selected"),
        (interface.draw_kills, "game.kills[1]"),
        (interface.draw_army_size, "game.army_size"),
    ],
)
def test_a_bot_that_changes_the_game_is_caught_and_its_line_is_named(draw, path):
    report = checked(interface.Drawn, drawing_bot(draw)).report
    assert (report.tick, report.outside_step) == (FIRST_BAD_TICK + 1, True)
    assert report.differences[0].path.startswith(path)
    lines, first = inspect.getsourcelines(draw)
    assert report.cause_at in [f"interface.py:{first + offset}" for offset in range(1, len(lines))]


TWINS = {
    name: game
    for module in (ambient, floats, interface, ordering, outside, sprites)
    for name, game in vars(module).items()
    if name.endswith("Fixed") or game is interface.KeptCommand
}


@tw.game(commands=(interface.March,), input=sprites.Keys)
class AllTwins:
    """One game, so that they share the check's processes."""

    def __init__(self, setup):
        self.twins = {name: game(setup) for name, game in TWINS.items()}
        self.drawn = interface.Drawn(setup)

    def step(self, tick):
        for twin in (*self.twins.values(), self.drawn):
            twin.step(tick)


@pytest.mark.filterwarnings("error:.*this process only")
def test_no_fixed_twin_raises_an_alarm():
    def bot(game, player, rng):
        interface.draw_fixed(game.drawn)
        return interface.March([rng.randrange(9)]), sprites.Keys(rng.random() < 0.5)

    assert len(TWINS) > 20
    tw.testing.check(AllTwins, ticks=40, bot=bot)
