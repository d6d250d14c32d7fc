"""The families of faults that the check names, and the sound code that looks like each of them.

A game has many at once, since one run must name them all. Lines to name end in `# fault`.
"""

import itertools
import sys
import textwrap

import esper
import pytest

from tickwire.model.declaration import spec_of
from tickwire.sim.world import World, with_new_game
from tickwire.testing import scripts
from tickwire.testing.checker import run_check
from tickwire.testing.importing import import_file

TEMPLATE = """\
import functools, glob, logging, math, os, sys, time
from pathlib import Path
import tickwire as tw
HERE = Path(__file__).parent
{top}
@tw.game()
class Game:
    def __init__(self, setup):
        self.kept = []
        keep = self.kept.append
{init}
    def step(self, tick):
        t = 1.1 + 0.37 * tick.number
        self.kept = []
        keep = self.kept.append
{step}
"""
numbers = itertools.count()


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Checks a game, and asserts that exactly the marked lines are named."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "maps").mkdir()
    for name in ("bay", "cove"):
        (tmp_path / "maps" / f"{name}.txt").write_text(name)
    name = f"checked_{next(numbers)}"

    def run(top="", init="", step="", *, ticks=6, replay=False, thorough=False, main=""):
        init, step = (textwrap.indent(textwrap.dedent(part), " " * 8) for part in (init, step))
        source = TEMPLATE.format(top=textwrap.dedent(top), init=init, step=step)
        (tmp_path / f"{name}.py").write_text(source)
        (tmp_path / "main.py").write_text(f"import {name} as rules\n{main}")
        module = import_file(tmp_path / f"{name}.py")
        spec, bot = spec_of(module.Game), getattr(module, "bot", None)
        script = scripts.from_bot(spec, ticks=ticks, players=2, seed=0, options=None, bot=bot)
        if replay:
            world = World(spec, with_new_game(spec, script.first))
            inputs = [script.next_input(world)]
            inputs += [type(inputs[0])(())] * (ticks - 1)
            script = scripts.from_replay(script.first, inputs, ticks)
        result = run_check(spec, script, thorough=thorough)
        lines = source.splitlines()
        named = {lines[fault.site.line - 1].strip() for fault in result.faults}
        marked = {line.strip() for line in lines if line.endswith("# fault")}
        assert named == marked, result.report and result.failure_text()
        assert (bool(result.report), result.skipped) == (bool(marked), ""), str(result.report)
        assert all(str(fault.site) in result.failure_text() for fault in result.faults)
        return result

    yield run
    sys.modules.pop(name, None)


def kept(text, mark="  # fault"):
    return "".join(f"keep({code.strip()}){mark}\n" for code in text.replace(";", "\n").strip().splitlines())


def test_the_machines_own_maths(check):
    check(
        """
        import cmath, operator
        from math import tanh as squash
        SINES = [math.sin(n) for n in range(9)]  # fault
        FOR_DRAWING = [math.cos(n) for n in range(9)]
        WHOLE = [round(9 * math.cos(n)) for n in range(9)]
        CURVES = {"soft": math.erfc}
        class Rules:
            ease = math.expm1
        """,
        kept("math.acosh(2.5); 1.7 ** 0.3") + "outline = [math.cos(n) for n in range(3)]",
        kept("""
            math.log2(t); math.gamma(t); math.hypot(t, 2); cmath.phase(t + 1j); squash(t); t ** 2; 2 ** t
            pow(t, 0.3); operator.pow(t, 3); CURVES["soft"](t); Rules.ease(t); list(map(math.atanh, [0.3]))
            functools.partial(math.pow, 2)(t); sum([0.1] * 10)
        """)
        + kept("SINES[1]; WHOLE[1]; 2 ** tick.number; 0.5 ** 3; 9 ** 0.5; pow(3, 5, 7); math.sqrt(t)", "")
        + "self.x = t\nself.x **= 1.5  # fault",
    )


def test_numpy(check):
    faults = """
        np.cos(t); np.log1p(a); a ** 1.5; np.power(a, t); a @ a; a.dot(a); np.einsum("i,i", a, a); np.convolve(a, a)
        np.linalg.norm(a); np.linalg.inv(np.eye(2) * t); np.fft.fft(a).real; np.argsort(n % 3); (n % 3).argsort()
        np.argpartition(n, 3); np.random.default_rng(1).normal()
    """
    sound = """
        n @ n; np.dot(n * 1.0, n); a ** 2; n ** 3; np.sqrt(a); (a * a).sum(); np.sort(a); np.argsort(-n)
        np.argsort(n % 3, kind="stable"); np.random.default_rng(1).integers(9)
    """
    check("import numpy as np", step="n = np.arange(9)\na = n / t\n" + kept(faults) + kept(sound, ""))


def test_pygames_vectors(check):
    faults = """
        v.length(); v.magnitude_squared(); v.normalize(); v.cross(v); v * v; v.move_towards((1, 2), 0.1)
        v.project((1, 2)); v.clamp_magnitude(0.1); Vector3(t, 1, 2).rotate_x(5); max([v, v], key=Vector2.length)
    """
    faults += "v.angle" * hasattr(pytest.importorskip("pygame").Vector2, "angle")
    sound = "v * t + v / 3; Vector2(3, 4).length(); Vector2(1, 2) * Vector2(3, 4)"
    step = "v = Vector2(t, 0.3)\n" + kept(faults) + kept(sound, "") + "v.normalize_ip()  # fault"
    check("from pygame import Vector2, Vector3", step=step)


def test_listings(check):
    faults = """
        os.listdir(MAPS); [entry.name for entry in os.scandir(MAPS)]; next(os.walk(MAPS))[2]
        next(glob.iglob("*", root_dir=MAPS)); [path.name for path in MAPS.iterdir()]; next(MAPS.rglob("*")).name
    """
    sound = 'sorted(os.listdir(MAPS)); len(glob.glob("*", root_dir=MAPS)); min(MAPS.glob("*")).name'
    check('MAPS = HERE / "maps"', kept('glob.glob("*.txt", root_dir=MAPS)'), kept(faults) + kept(sound, ""))


def test_sets_of_two_addresses_and_hashes(check):
    faults = """
        [name for name in {"a", "b"}]; "".join({"c", "d"}); {"e", "f"}.pop(); [*{("g", 1), ("h", 1)}]
        max({"i", "j"}, key=len); next(iter(set(self.pair))).name; min(self.pair, key=id).name; hash("k") % 2
        list(self.growing)
    """
    sound = """
        sorted({"a", "b"}); sum(len(name) for name in {"a", "bc"}); list({1, 2, tick.number}); hash((1, 2))
        len({id(unit) for unit in self.pair}); max({"i", "jk"}, key=len); dict.fromkeys([1], frozenset("ab"))
    """
    check(
        "class Unit:\n    def __init__(self, name): self.name = name",
        "self.pair, self.growing = [Unit('x'), Unit('y')], set()",
        "self.growing.add(tick.number)\n" + kept(faults) + kept(sound, ""),
    )


def test_clocks_and_randomness_that_change_nothing_yet(check):
    faults = 'time.localtime().tm_year > 0; time.strftime("%Y") > "0"; secrets.choice([1])'
    check("import secrets", step=kept(faults) + kept('time.strftime("%M", time.gmtime(tick.number))', ""))


def test_the_environment_and_files(check):
    check(
        """
        HARD = os.environ.get("NO_SUCH_LEVEL") == "hard"
        SPEED = 3 if HARD else 2
        """,
        kept('os.getenv("NO_SUCH_NAME")') + kept('(HERE / "maps" / "bay.txt").read_text()', ""),
        kept("""
            os.environ.get("NO_SUCH_SPEED"); "NO_SUCH_CHEAT" in os.environ; sys.platform; SPEED
            (HERE / "maps" / "bay.txt").read_text(); os.path.exists(HERE / "cheats")
        """)
        + 'if tick.number == 2: keep((HERE / "maps" / "cove.txt").read_text())',
    )


def test_what_the_interface_sets(check):
    result = check(
        """
        import types
        detail, volume = 1, 1
        ui, picked = types.SimpleNamespace(zoom=1), []
        @tw.local("hovered", "glow")
        class Unit:
            hovered = glow = False
            speed = 1
        def bot(game, player, rng):
            global detail, volume
            detail, volume, ui.zoom, Unit.speed, game.unit.hovered = 2, 5, 3, 4, True
        """,
        "self.unit = Unit()",
        "self.unit.glow = volume > 1 and self.unit.hovered\n"
        + kept("detail; ui.zoom; self.unit.speed; self.unit.hovered"),
    )
    assert {fault.kind for fault in result.faults} == {"setting", "local"}


def test_a_list_that_the_interface_fills(check):
    top = "picked = []\ndef bot(game, player, rng): picked.append(player)"
    assert "picked" in str(check(top, step=kept("len(picked)")).report)


def test_what_an_interface_that_is_not_run_would_set(check):
    check(
        """
        ME, SOUND, TILE, level = 0, True, 0, 1
        MENU = {"gore": False}
        @tw.local("selected", "scratch")
        class Unit:
            selected = scratch = False
        def set_up():
            global TILE
            TILE = 32
        set_up()
        def click(unit):
            unit.selected = unit.scratch = MENU["gore"] = True
        """,
        "self.unit, self.level = Unit(), 1",
        "self.unit.scratch = False\nif SOUND: beep = 1\n"
        + kept('ME == 0; self.unit.selected; MENU["gore"]')
        + kept("TILE; self.level; self.unit.scratch", ""),
        main="rules.ME, rules.SOUND, rules.level = int(input()), False, 3",
    )


def test_memos_and_logs_pass(check):
    check(
        """
        SQUARES, TABLE, HISTORY, WARNED, steps, DEBUG = {}, None, [], set(), 0, os.getenv("NO_SUCH_DEBUG")
        def memoize(function):
            known = {}
            def call(n):
                if n not in known:
                    known[n] = function(n)
                return known[n]
            return call
        @memoize
        def cube(n):
            return n * n * n
        def table():
            global TABLE
            if TABLE is None:
                TABLE = list(range(9))
            return TABLE
        """,
        step="""
        global steps
        started = time.perf_counter()
        n = tick.number % 3
        keep((SQUARES.setdefault(n, n * n), cube(n), table()[n]))
        steps += 1
        HISTORY.append(f"tick {tick.number}")
        if len(HISTORY) > 3:
            del HISTORY[0]
        if n not in WARNED:
            WARNED.add(n)
            logging.getLogger().info("first %d, at an angle of %f", n, math.atan(t))
        if DEBUG or os.environ.get("NO_SUCH_TRACE"):
            print(steps, id(self))
        with open(HERE / "game.log", "a") as file:
            file.write(f"{time.perf_counter() - started:.3f}")
        """,
    )


def test_a_memo_that_goes_stale(check):
    step = """
        if "cost" not in COSTS:
            COSTS["cost"] = tick.number // 4  # fault
        keep(COSTS["cost"])
    """
    check("COSTS = {}", step=step)


def test_a_world_in_espers_module(check):
    result = check("import esper", "esper.create_entity(1.5)", "esper.get_component(float)  # fault")
    esper.clear_database()
    assert "esper" in str(result.report)


def test_containers_that_init_sets(check):
    top = "import pygame\nclass Rock(pygame.sprite.Sprite): pass"
    result = check(top, "self.rocks = pygame.sprite.Group()\nRock.containers = (self.rocks,)  # fault")
    assert "Rock.containers is a sprite group" in str(result.report)


def test_a_local_attribute_that_is_none_is_blamed_for_the_error(check):
    top = '@tw.local("route")\nclass Guard:\n    def __init__(self): self.route = [1]'
    result = check(top, "self.guard = Guard()", "route = self.guard.route  # fault\nkeep(route[0])")
    assert "Guard.route, which is marked @tw.local" in str(result.report)


def test_a_sampled_replay_still_meets_a_fault_of_one_tick(check, monkeypatch):
    monkeypatch.setattr("tickwire.testing.checker.SAMPLE_SECONDS", 1e-9)
    step = """
        if tick.number == 137: keep(list({"a", "b"}))  # fault
        if tick.number == 211: keep(math.exp(t))  # fault
    """
    assert check(step=step, ticks=400, replay=True).ticks_again == 20


def test_a_thorough_check_plays_all_of_a_replay_again(check, monkeypatch):
    monkeypatch.setattr("tickwire.testing.checker.SAMPLE_SECONDS", 1e-9)
    result = check(step="keep(t)", ticks=100, replay=True, thorough=True)
    assert (result.ticks_again, len(result.passed)) == (100, 5)
