"""tw.testing.check and `tickwire check`, as their users meet them."""

import copy
import enum
import json
import logging
import random
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pytest

import tickwire as tw
from tests.desync.gallery import interface
from tests.desync.sides import marked
from tickwire.cli.loading import load_game

log = logging.getLogger(__name__)
in_this_process = pytest.mark.filterwarnings("ignore:.*this process only")


class Stance(enum.Flag):
    brave = 1
    fast = 2


class Spot(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Move:
    unit: int
    to: Spot


@dataclass
class Plan:
    name: str
    stance: Stance
    steps: "list[Plan]"
    weights: dict[str, float]
    extra: bytes | None


@dataclass(frozen=True)
class Keys:
    left: bool = False


@dataclass(frozen=True)
class Options:
    units: int = 3


@dataclass(frozen=True)
class Cell:
    x: int

    def __hash__(self):
        return hash(self.x)


class Balance:
    @cached_property
    def reach(self):
        return 2


BALANCE = Balance()
# A module variable, which the check watches. Only step may not change it.
BOT_NOTES = []


@dataclass
class Unit:
    place: Spot
    plans: list = field(default_factory=list)


@tw.game(commands=(Move, Plan), input=Keys, options=Options)
class Careful:
    """It does much that looks suspicious, and all of it is sound."""

    def __init__(self, setup):
        self.rng = random.Random(setup.seed)
        self.units = {7000 + n: Unit(Spot(0, 0)) for n in range(setup.options.units)}
        self.moved = self.refused = self.lefts = 0
        self.visited = set()

    def step(self, tick):
        log.warning("tick %d", tick.number)
        print("tick", tick.number)
        warnings.warn("old level format", ResourceWarning, stacklevel=1)
        for _, command in tick.commands:
            if isinstance(command, Plan):
                self.units[7000].plans = [copy.copy(command), command.stance | Stance.fast]
            elif command.unit in self.units:
                self.units[command.unit].place = command.to
                self.moved += BALANCE.reach
            else:
                self.refused += 1
        self.lefts += sum(keys.left for keys in tick.inputs.values())
        self.visited.add(self.rng.choice("abc"))
        self.picks = (
            self.rng.sample(range(500), 8),
            len({id(unit) for unit in self.units.values()}),
            Cell(1) in {Cell(1)},
        )


def nested(act, **declared):
    @tw.game(**declared)
    class Nested:
        def __init__(self, setup):
            self.value = 0
            self.units = {7000: 1}

        step = act

    return Nested


@pytest.mark.filterwarnings("error:.*this process only", "ignore::ResourceWarning")
def test_a_sound_game_in_a_test_module_passes_in_every_way():
    tw.testing.check(Careful, ticks=60, players=3, options=Options(units=5))


@tw.game()
class SetInInit:
    def __init__(self, setup):
        self.order = "".join(set("abcdefghijkl"))  # blamed

    def step(self, tick):
        pass


def test_a_game_in_a_test_module_meets_other_hash_seeds():
    with pytest.raises(AssertionError, match="already differed when __init__") as caught:
        tw.testing.check(SetInInit, ticks=2)
    assert marked(SetInInit) in str(caught.value)


def test_a_game_that_the_test_has_patched_raises_no_alarm(monkeypatch):
    monkeypatch.setattr(interface.screen, "build", 5)
    with pytest.warns(UserWarning, match="agree with each other"):
        tw.testing.check(interface.OtherBuild, ticks=5)


def test_a_game_inside_a_function_is_checked_here_with_a_warning():
    def step(self, tick):
        self.value += 1

    with pytest.warns(UserWarning, match="top level"):
        tw.testing.check(nested(step), ticks=5)


@in_this_process
def test_a_closure_variable_is_noticed():
    calls = 0

    def step(self, tick):
        nonlocal calls
        calls += 1  # blamed

    with pytest.raises(AssertionError, match=f"calls at {marked(step)}"):
        tw.testing.check(nested(step))


@in_this_process
def test_made_up_commands_reach_real_ids_missing_ids_and_input():
    def step(self, tick):
        self.value |= 4 * tick.inputs[1].left
        for _, move in tick.commands:
            self.value |= 1 if move.unit in self.units else 2
        if self.value == 7:
            raise RuntimeError("saw all three")

    with pytest.raises(AssertionError, match="saw all three"):
        tw.testing.check(nested(step, commands=(Move,), input=Keys), ticks=100)


def test_a_step_that_trusts_its_commands_is_told_so():
    def step(self, tick):
        for _, move in tick.commands:
            self.units[move.unit] += 1  # blamed

    with pytest.raises(AssertionError) as caught:
        tw.testing.check(nested(step, commands=(Move,)))
    for part in (marked(step), "KeyError", "made up", "Move(unit="):
        assert part in str(caught.value)


def test_a_fault_elsewhere_is_listed_but_not_blamed_for_a_trusted_command():
    def step(self, tick):
        self.value = random.random()
        for _, move in tick.commands:
            self.units[move.unit] += 1

    with pytest.raises(AssertionError) as caught:
        tw.testing.check(nested(step, commands=(Move,)))
    assert "Likely cause: The commands were made up" in str(caught.value)
    assert "random.random()" in str(caught.value)


@in_this_process
@pytest.mark.parametrize(
    "answer",
    [
        lambda move, keys: ([move], keys),
        lambda move, keys: [keys, move],
        lambda move, keys: iter([move, None, keys]),
    ],
)
def test_a_bot_gives_commands_and_input_and_may_keep_notes(answer):
    BOT_NOTES.clear()

    def bot(game, player, rng):
        BOT_NOTES.append(game.value)
        return answer(Move(player, Spot(rng.random(), 0)), Keys(left=True))

    def step(self, tick):
        self.value += len(tick.commands) + tick.inputs[1].left + 10 * len(tick.joined)
        if tick.number == 2:
            tick.end()

    tw.testing.check(nested(step, commands=(Move,), input=Keys), bot=bot)
    assert BOT_NOTES == [0, 0, 23, 23, 26, 26]


@pytest.mark.parametrize(
    "arguments", [{"ticks": 0}, {"players": 0}, {"seed": "1"}, {"bot": 3}, {"options": Keys()}]
)
def test_a_wrong_argument_is_named(arguments):
    with pytest.raises(tw.Error, match=next(iter(arguments))):
        tw.testing.check(Careful, **arguments)


def test_state_that_cannot_be_captured_gives_its_path():
    def step(self, tick):
        self.value = iter([])

    with pytest.raises(tw.StateError, match=r"game\.value"):
        tw.testing.check(nested(step))


SCRIPT = """\
from dataclasses import dataclass
import tickwire as tw

print("a banner")

@dataclass
class Name:
    text: str

@dataclass
class Options:
    sort: bool = False

@tw.game(commands=(Name,), options=Options)
class Game:
    def __init__(self, setup):
        self.sort, self.order = setup.options.sort, ""

    def step(self, tick):
        for _, name in tick.commands:
            self.order = "".join(sorted(name.text) if self.sort else set(name.text))

def bot(game, player, rng):
    return Name("\\u00e9abcdefghijkl")
"""


def test_a_script_checks_itself_in_other_processes_if_it_can_be_imported(python, tmp_path):
    call = "tw.testing.check(Game, ticks=3, bot=bot)\n"
    (tmp_path / "guarded.py").write_text(f'{SCRIPT}if __name__ == "__main__":\n    {call}')
    assert "guarded.py:21" in python("guarded.py").stderr
    (tmp_path / "bare.py").write_text(SCRIPT + call)
    assert "bare.py:21" in python("bare.py").stderr
    (tmp_path / "bare.py").write_text(SCRIPT + call.replace("bot=bot", "bot=bot, options=Options(sort=True)"))
    bare = python("bare.py")
    assert (bare.returncode, "this process only" in bare.stderr) == (0, True)


@pytest.fixture
def command(python, tmp_path):
    (tmp_path / "game.py").write_text(SCRIPT)
    return lambda *arguments: python("-m", "tickwire", "check", *arguments)


def test_the_command_exits_with_1_and_the_report(command):
    done = command("game.py:Game", "--bot", "game.py:bot", "--ticks", 3)
    assert done.returncode == 1
    assert done.stdout.startswith("Desync on tick 0")
    assert "game.py:21" in done.stdout


def test_the_command_prints_json_alone(command):
    done = command("game:Game", "--options", '{"sort": true}', "--ticks", 30, "--json")
    facts = json.loads(done.stdout)
    assert (done.returncode, facts["ok"], facts["ticks"], facts["skipped"]) == (0, True, 30, None)
    assert len(facts["passed"]) == 5


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("missing.py:Game", "no file missing.py"),
        ("missing:Game", "no module missing"),
        ("C:\\games\\missing.py", "no file C:"),
        ("cases.py:Gmae", "Did you mean Game"),
        ("cases.py:Name", "@tw.game"),
        ("broken.py:Game", r"ZeroDivisionError.*broken\.py:1"),
        ("quits.py:Game", "__main__"),
        (":", "game.py:Game"),
    ],
)
def test_a_game_that_cannot_be_loaded_is_explained(target, message, tmp_path, monkeypatch):
    for name, text in {"cases": SCRIPT, "broken": "1 / 0", "quits": "raise SystemExit"}.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(tw.Error, match=message):
        load_game(target)


@pytest.mark.parametrize(
    ("init", "step", "code", "said"),
    [
        ("pass", "sys.exit()", 1, "Call tick.end()"),
        ("{}[3]", "pass", 2, "KeyError"),
        ("sys.exit()", "pass", 2, "SystemExit"),
    ],
)
def test_a_game_that_exits_or_cannot_be_built_does_not_pass(command, tmp_path, init, step, code, said):
    (tmp_path / "stops.py").write_text(
        "import sys, tickwire as tw\n@tw.game()\nclass Game:\n"
        f"    def __init__(self, setup): {init}\n    def step(self, tick): {step}\n"
    )
    done = command("stops.py", "--ticks", 3)
    assert done.returncode == code
    assert said in done.stdout + done.stderr
