"""Which callbacks a state may hold, and that a restore calls none."""

import collections
import functools
import gc
import importlib
import py_compile
import sys
import textwrap
import types

import pytest

import tickwire as tw
from tests.state.test_damage import forge, split

GAME = """
import contextlib, dataclasses, enum, functools, random, sys
from functools import partial
import tickwire as tw

CALLS = []

def wipe(*arguments):
    CALLS.append(arguments)

class Log:
    def __init__(self, path=None): CALLS.append(path)
    def flush(self): pass
    @staticmethod
    def rotate(): pass
    @classmethod
    def open(cls): pass

class Diary(Log):
    def flush(self): pass

{top}

@tw.game(types=({listed}))
class Game:
    def on_quit(self): pass
    def step(self, tick, other=None, name=""):
        wipe(Log("a").flush(), Log.rotate(), Log.open(), self.on_quit(), path=None)
{body}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Makes the module of a game, with `body` in its step and `top` above it."""

    def load(body="", top="", listed="", way="file"):
        source = GAME.format(body=textwrap.indent(body, " " * 8), top=top, listed=listed)
        if way == "typed":
            module = sys.modules["keep"] = types.ModuleType("keep")
            exec(source, vars(module))
            return module
        file = tmp_path / "keep.py"
        file.write_text(source)
        if way == "compiled":
            py_compile.compile(file, tmp_path / "keep.pyc")
            file.unlink()
        monkeypatch.syspath_prepend(tmp_path)
        module = importlib.import_module("keep")
        if way == "edited":
            file.write_text("KEPT = [wipe, Log, Log.flush]")
        return module

    yield load
    sys.modules.pop("keep", None)


def assert_verdict(module, held, allowed):
    """A capture of the game and a restore agree. A capture of a list is checked against no game."""
    game = module.Game()
    game.held = eval(held, vars(module))
    data = tw.capture([game])
    if allowed:
        tw.capture(game)
        assert tw.capture(tw.restore(data, module.Game)) == data
        return
    with pytest.raises(tw.StateError, match=r"never uses.*types=") as caught:
        tw.capture(game)
    assert "game.held" in caught.value.path
    with pytest.raises(tw.StateError, match=r"never uses.*types="):
        tw.restore(data, module.Game)


USES = [
    ("wipe", "self.a = wipe", ""),
    ("wipe", "self.a, self.b = other, wipe", ""),
    ("wipe", "return wipe if tick else None", ""),
    ("wipe", "self.a = wipe or other", ""),
    ("wipe", "other.after(3, then=wipe)", ""),
    ("wipe", "other.after(wipe, *tick, **name)", ""),
    ("wipe", "self.a = [wipe for _ in tick]", ""),
    ("wipe", "self.a = (wipe, other)[tick]", ""),
    ("wipe", "self.a = (wipe,) * 3", ""),
    ("wipe", "self.a = {'a': wipe, 'b': other}", ""),
    ("wipe", "for each in (wipe, other): self.a = each", ""),
    ("wipe", "try: other()\nexcept OSError: self.a = wipe", ""),
    ("wipe", "def inner(a: int = wipe): pass", ""),
    ("wipe", "yield wipe", ""),
    ("wipe", "from keep import wipe as w\nself.a = w", ""),
    ("wipe", "import keep\nself.a = keep.wipe", ""),
    ("wipe", "self.a = keep.wipe", "import keep"),
    ("wipe", "self.a = other.wipe", "LEVELS = [sys.modules[__name__]]"),
    ("wipe", "self.a = alias", "alias = wipe"),
    ("wipe", "self.a = globals()['wipe']", ""),
    ("wipe", "self.a = globals()[name]", "MOVES = {1: ('wipe', 2)}"),
    ("wipe", "", "TABLE = {'a': [(1, wipe)]}"),
    ("wipe", "", "SOON = partial(wipe, 1)"),
    ("wipe", "", "MAKE = [lambda: partial(wipe)]"),
    ("wipe", "", "class Spell:\n effects = [wipe]"),
    ("wipe", "", "class Spell:\n @property\n def effect(self): return wipe"),
    ("wipe", "", "class Spell:\n @functools.cached_property\n def effect(self): return wipe"),
    ("wipe", "self.a = other.effect", "class Spell:\n effect = staticmethod(wipe)"),
    ("wipe", "", "@dataclasses.dataclass\nclass Spell:\n effect: object\nFIRE = Spell(wipe)"),
    ("wipe", "", "@dataclasses.dataclass\nclass Spell:\n effect: object = wipe"),
    (
        "wipe",
        "",
        "@dataclasses.dataclass\nclass S:\n a: list = dataclasses.field(default_factory=lambda: [wipe])",
    ),
    ("wipe", "", "class Spell(enum.Enum):\n fire = (1, wipe)"),
    ("wipe", "", "def cast(*, effect=wipe): pass"),
    ("wipe", "", "@functools.cache\ndef effect(): return wipe"),
    ("wipe", "", "@contextlib.contextmanager\ndef effect(): yield wipe"),
    ("heal", "", "ALL = []\ndef spell(f):\n ALL.append(f)\n return f\n@spell\ndef heal(): pass"),
    ("Game().on_quit", "self.a = self.on_quit", ""),
    ("Game().on_quit", "self.a = [self.on_quit for _ in tick]", ""),
    ("Game().on_quit", "self.a = getattr(self, 'on_quit')", ""),
    ("Game().on_quit", "self.a = getattr(self, f'on_{name}', None)", ""),
    ("Game().on_quit", "self.a = getattr(self, 'on_' + name)", ""),
    ("Game().on_quit", "self.a = getattr(self, name)\nself.step(tick, name='on_quit')", ""),
    ("Diary().flush", "self.a = self.logs[0].flush", ""),
    ("Diary().flush", "", "class Base:\n def a(self): return self.flush\nclass Both(Base, Diary): pass"),
    ("Log.flush", "", "class Note(Log):\n def flush(self): return super().flush"),
    ("Log.rotate", "self.a = Log.rotate", ""),
    ("Diary.open", "self.a = Log.open", ""),
    ("random.Random(1).shuffle", "self.a = self.rng.shuffle", ""),
    ("Log", "self.a = partial(Log, 1)", ""),
    ("Log", "self.a[Log].append(1)", ""),
    ("Diary", "self.a = Log.__subclasses__()", ""),
    ("Note", "", "class Note(Log):\n def again(self): return type(self)"),
    ("Note", "", "class Note(Log):\n @classmethod\n def again(cls): return partial(cls)"),
    ("{Log: 1}", "self.a[type(other)] = other", ""),
    ("[Plain, int]", "", "@dataclasses.dataclass\nclass Plain:\n a: int"),
]
MENTIONS = [
    ("wipe", "", ""),
    ("partial(wipe, 1)", "wipe(*tick, **name)", ""),
    ("wipe", "(wipe if tick else other)()\n(other or wipe)()", ""),
    ("wipe", "wipe(1 if tick else [a for a in other], b=tick and name)", ""),
    ("wipe", "with other as a: wipe(a)", ""),
    ("wipe", "self.a = lambda: wipe()", ""),
    ("wipe", "self.a = wipe.__name__, other is wipe, other in (wipe, 1), f'{wipe}', not wipe", ""),
    ("wipe", "from keep import wipe as w\nw()\nreturn [w() for _ in tick]", ""),
    ("wipe", "from keep import wipe as w\nreturn lambda: w()", ""),
    ("Game().on_quit", "self.a = getattr(self, name.lower()), 'on_quit'", ""),
    ("wipe", "keep.wipe()", "import keep"),
    ("wipe", "self.a = other.wipe, 'wipe'", ""),
    ("wipe", "self.a = globals()[name]", ""),
    ("wipe", "", "def other(wipe): return wipe"),
    ("wipe", "", "alias = wipe\nEVERYTHING = [globals()]\n__all__ = ['wipe']"),
    ("wipe", "", "@dataclasses.dataclass\nclass S:\n a: list = dataclasses.field(default_factory=wipe)"),
    ("heal", "heal()", "def timed(f): return functools.wraps(f)(lambda: f())\n@timed\ndef heal(): pass"),
    ("Game().on_quit", "getattr(self, 'on_' + name)()\ngetattr(self, 'on_quit')()", ""),
    ("Game().on_quit", "self.a = getattr(self, name)", ""),
    ("Game.on_quit", "if other.on_quit: self.a = other.on_quit + 1", ""),
    ("Log().flush", "self.a = self.flush", ""),
    ("Log.flush", "", "class Note(Log):\n def flush(self): return super().flush()"),
    ("Diary().flush", "self.a = Log.flush", ""),
    ("Log.rotate", "", ""),
    ("Log.open", "", ""),
    ("Log", "self.a = Log.open", ""),
    ("Log.__new__(Log).__init__", "", ""),
    ("random.Random(1).shuffle", "self.rng.shuffle(other)", ""),
    ("Log", "self.a = isinstance(other, (Log, int)), issubclass(other, Log | int), type(other) is Log", ""),
    ("Log", "try: other()\nexcept (Log, OSError): raise Log", ""),
    ("Log", "match other:\n case Log(path=a): return a", ""),
    ("Log", "def inner(a: Log, b: list[Log] = 1) -> Log | None: pass\nclass Note(Log): a: Log", ""),
    ("Log", "Log.count = 1\nLog.count += 1", "Logs = list[Log]\nlast: Log\ndef f(a: Log): pass"),
    ("partial(Log, 'a')", "self.a[type(other)] = other", ""),
    ("{Log: 1}", "self.a = type(other).__name__", ""),
]


@pytest.mark.parametrize(("held", "body", "top"), USES)
def test_a_callback_that_is_used_as_a_value_is_allowed(load, held, body, top):
    assert_verdict(load(body, top), held, allowed=True)


@pytest.mark.parametrize(("held", "body", "top"), MENTIONS)
def test_a_callback_that_is_only_called_or_mentioned_is_refused(load, held, body, top):
    assert_verdict(load(body, top), held, allowed=False)


@pytest.mark.parametrize("held", ["wipe", "Log", "Log.flush", "Log.rotate", "Log.open", "textwrap.dedent"])
def test_types_allows_a_callback_and_no_other(load, held):
    module = load(top="import textwrap", listed=f"{held},")
    assert_verdict(module, held, allowed=True)
    assert_verdict(module, "Diary.flush", allowed=False)


@pytest.mark.parametrize("way", ["compiled", "typed", "edited"])
def test_the_verdict_needs_no_source_file(load, way):
    module = load("self.a = self.on_quit", "TABLE = [Log.rotate]", way=way)
    assert_verdict(module, "[Game().on_quit, Log.rotate]", allowed=True)
    assert_verdict(module, "wipe", allowed=False)


def test_a_running_game_does_not_vouch_for_its_own_callbacks(load):
    module = load()
    module.game = module.Game()
    module.game.timers = [module.wipe]
    with pytest.raises(tw.StateError, match="wipe"):
        tw.capture(module.game)


HOOKS = """
KEPT = [wipe, Log]
class Key:
    def __hash__(self): return hash(self.names[0].lower())
class Door:
    def __del__(self):
        for listener in vars(self).get("listeners", ()): listener()
class Foreign: pass
tw.register(Foreign, save=lambda it: it.saved, load=lambda saved: saved["size"] and Foreign())
@dataclasses.dataclass(frozen=True)
class Order:
    action: object
    def __hash__(self): return hash((self.action, self.action.__name__))
"""


def make(cls, **attributes):
    made = cls()
    vars(made).update(attributes)
    return made


@pytest.mark.parametrize("callback", ["wipe", "Log"])
@pytest.mark.parametrize("route", ["attribute", "factory", "load"])
def test_a_restore_cannot_be_led_to_call_an_allowed_callback(load, route, callback):
    module = load(top=HOOKS)
    call = functools.partial(getattr(module, callback), "diary")
    key = make(module.Key, names=["a"])
    state = {key: 1}
    if route == "attribute":
        key.names = [types.SimpleNamespace(lower=call)]
    elif route == "factory":
        key.names = collections.defaultdict(call)
    else:
        state = make(module.Foreign, saved=collections.defaultdict(call))
    with pytest.raises(tw.StateError, match=f"would call {callback}"):
        tw.restore(tw.capture(state), module.Game)
    assert not module.CALLS


@pytest.mark.parametrize("fate", ["failed", "dropped", "dropped in a cycle"])
def test_an_object_that_a_restore_discards_calls_no_callback(load, fate):
    module = load(top=HOOKS)
    door = make(module.Door, listeners=[module.wipe])
    if fate == "dropped in a cycle":
        door.itself = door
    names, tokens = split(tw.capture({"a": door, "b": 1}))
    door.listeners.clear()
    forged = [*tokens, 0] if fate == "failed" else [["a", "a"] if t == ["a", "b"] else t for t in tokens]
    with pytest.raises(tw.FormatError if fate == "failed" else tw.StateError):
        tw.restore(forge(names, forged), module.Game)
    gc.collect()
    assert not module.CALLS


def test_keys_and_finalizers_may_hold_callbacks(load):
    module = load(top=HOOKS)
    state = {
        make(module.Key, names=["a"], then=module.wipe): make(module.Door, listeners=[module.wipe]),
        module.Order(module.wipe): module.Log,
    }
    copy = tw.restore(tw.capture(state), module.Game)
    assert not module.CALLS
    assert copy[module.Order(module.wipe)] is module.Log
    assert tw.capture(copy) == tw.capture(state)
