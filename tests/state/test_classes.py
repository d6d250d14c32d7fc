"""Which classes a game may hold, and how they are named."""

import importlib
import importlib.util
import subprocess
import sys
from dataclasses import dataclass

import pytest

import tickwire as tw
from tests.state.things import Thing
from tickwire.state import require_restorable

SCRIPT = """
import tickwire as tw
class Unit: pass
class Game:
    __tickwire_types__ = ()
    def __init__(self): self.units = [Unit()]
if __name__ == "__main__": print(tw.capture(Game()).hex())
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes and imports modules, and forgets them afterwards."""
    before = set(sys.modules)

    def add(path, text="class Unit: pass", root=""):
        file = tmp_path / root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        monkeypatch.syspath_prepend(tmp_path / root)
        return importlib.import_module(path.removesuffix(".py").removesuffix("/__init__").replace("/", "."))

    yield add
    for name in set(sys.modules) - before:
        if tmp_path.name in repr(sys.modules[name]) or name in ("red", "blue", "games"):
            del sys.modules[name]


def load(path, name):
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("path", ["duel.py", "games/duel.py", "pack/duel.py"])
def test_a_file_captures_alike_however_it_was_loaded(project, path):
    project("pack/__init__.py", "")
    imported = project(path, SCRIPT)
    data = bytes.fromhex(subprocess.check_output([sys.executable, imported.__file__], text=True))
    for module in (imported, load(imported.__file__, "__mp_main__"), load(imported.__file__, "any_name")):
        assert type(tw.restore(data, module.Game).units[0]) is module.Unit
        assert tw.capture(module.Game()) == data


def test_classes_of_one_name_in_different_modules(project):
    game = project("duel.py", SCRIPT)
    classes = [game.Unit, *(project(path).Unit for path in ("other.py", "red/units.py", "blue/units.py"))]
    assert [type(unit) for unit in tw.restore(tw.capture([cls() for cls in classes]), game.Game)] == classes


def make_game():
    @dataclass(slots=True)
    class Unit:
        hp: int = 1

    class Game:
        def __init__(self):
            self.unit = Unit()

    return Game, Unit


def test_classes_of_a_function_that_ran_twice():
    made = [make_game(), make_game()]
    captures = [tw.capture(game()) for game, _ in made]
    assert captures[0] == captures[1]
    for game, unit in made:
        restored = tw.restore(captures[0], game)
        assert (type(restored), type(restored.unit)) == (game, unit)
    for _, unit in made:
        assert type(tw.restore(tw.capture(unit()), Thing)) is unit
    with pytest.raises(tw.StateError, match="two classes named"):
        tw.capture([unit() for _, unit in made])


@pytest.mark.parametrize("root", ["elsewhere", "game/venv/lib/site-packages"])
def test_a_foreign_class_needs_declaring(project, root):
    game = project("duel.py", SCRIPT, root="game").Game
    library = project("library.py", root=root)
    state = game()
    state.units += [1, {"pet": library.Unit()}]
    data = tw.capture(state)
    for open_it in (tw.restore, require_restorable):
        with pytest.raises(tw.StateError, match=r"library\.Unit.*types=") as caught:
            open_it(data, game)
        assert caught.value.path == "game.units[2]['pet']"
    for declared in (library, library.Unit):
        game.__tickwire_types__ = (declared,)
        require_restorable(data, game)
        assert type(tw.restore(data, game).units[2]["pet"]) is library.Unit


def test_a_package_allows_its_own_modules_and_not_its_neighbours(project):
    project("pack/__init__.py", "")
    project("pack/rules/__init__.py", "")
    game = project("pack/rules/duel.py", SCRIPT).Game
    require_restorable(tw.capture(project("pack/units.py").Unit()), game)
    with pytest.raises(tw.StateError, match="types="):
        tw.restore(tw.capture(project("neighbour.py").Unit()), game)


def test_a_class_that_has_changed_is_named(project):
    text = "import enum\nclass Game: pass\nclass Kind(enum.Enum): {} = 1"
    old = project("duel.py", text.format("archer"))
    data = tw.capture([old.Kind.archer])
    new = load(project("duel.py", text.format("crossbowman")).__file__, "duel")
    with pytest.raises(tw.StateError, match=r"archer.*same version"):
        tw.restore(data, type("Game", (), {"__tickwire_types__": (new.Kind,)}))


def test_a_function_under_a_decorator_from_another_module(project):
    project("tools.py", "import functools\ndef timed(f): return functools.wraps(f)(lambda: f())")
    game = project(
        "duel.py", "import tools\nclass Game: pass\n@tools.timed\ndef chase(): pass\nMOVES = [chase]"
    )
    assert tw.restore(tw.capture(game.chase), game.Game) is game.chase


@pytest.mark.parametrize("typed", ["Pack/Duel.py", "pack/DUEL.PY"])
def test_the_letter_case_in_which_a_script_was_typed_is_not_state(project, tmp_path, typed):
    project("pack/__init__.py", "")
    imported = project("pack/duel.py", SCRIPT)
    # As Windows and macOS run it, whatever this file system does.
    code = f"__file__ = {str(tmp_path / typed)!r}\n{SCRIPT}"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert bytes.fromhex(output) == tw.capture(imported.Game())


def test_a_file_with_a_capital_keeps_it(project):
    assert b"Siege" in tw.capture(project("Siege.py", SCRIPT).Game())
