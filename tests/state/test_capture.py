import collections
import functools
import itertools
import math
import os
import pathlib
import struct
import subprocess
import sys
import threading
import weakref
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings

import tickwire as tw
from tests.state.things import (
    Colour,
    Frozen,
    Named,
    Pair,
    Point,
    Rank,
    Slotted,
    Thing,
    Unit,
    build,
    copy,
    one_of_everything,
    plans,
)
from tickwire.state import capture, digest

SAMPLE = pathlib.Path(__file__).parent / "samples" / "everything-v1.capture"


@settings(max_examples=120)
@given(plans)
def test_a_restored_state_captures_alike(plan):
    state = build(plan)
    assert tw.checksum(copy(state)) == digest(capture(build(plan)))


def test_a_released_capture_of_tickwires_own_classes_opens_and_is_written_alike():
    """A capture names a class by its module, so moving one of these must not change its name."""
    data = SAMPLE.with_name("public-classes-v1.capture").read_bytes()
    held = tw.restore(data, Thing)
    assert held["ended"] == tw.Ended(tw.EndReason.kicked, "bye")
    assert {tw.Player, tw.Desync, tw.Lockstep} < set(held["classes"])
    assert tw.capture(held) == data


def test_everything_comes_back_with_its_value_and_type():
    state = one_of_everything()
    restored = copy(state)
    for name in (
        "scalars",
        "numbers",
        "enums",
        "queue",
        "counts",
        "ordered",
        "lists",
        "buffers",
        "namespace",
    ):
        assert repr(getattr(restored, name)) == repr(getattr(state, name))
    assert restored.sets == state.sets
    assert restored.units[1].target is restored.units[2]
    assert [unit.id for unit in restored.selected] == [2, 1]
    assert restored.threats[restored.units[1]] == 1.5
    assert restored.threats[Named("n")] == 2
    assert not hasattr(restored.records[0], "b")
    assert restored.subclasses[0].cost == 3
    assert restored.scores["new"] == 0
    assert restored.callbacks[2]() == []
    assert [rng.random() for rng in restored.generators] == [rng.random() for rng in state.generators]


def test_the_stored_sample_opens_and_is_still_what_capture_writes():
    assert tw.diff(one_of_everything(), tw.restore(SAMPLE.read_bytes(), Thing)) == []
    assert capture(one_of_everything()) == SAMPLE.read_bytes()


def test_a_cold_process_with_another_hash_seed_agrees():
    code = (
        "import sys, tickwire as tw, tests.state.things as things\n"
        "restored = tw.restore(open(sys.argv[1], 'rb').read(), things.Thing)\n"
        "print(tw.checksum(restored), tw.checksum(things.one_of_everything()))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code, SAMPLE], env=os.environ | {"PYTHONHASHSEED": "7"}, cwd=SAMPLE.parents[3]
    )
    assert list(map(int, printed.split())) == [digest(SAMPLE.read_bytes())] * 2


def test_values_that_python_calls_equal_are_told_apart():
    shared = []
    states = [1, 1.0, True, Rank.low, 0.0, -0.0, (1, 2), [1, 2], Pair(1, 2), b"a", bytearray(b"a"), {1}]
    states += [frozenset({1}), {1: 1, 2: 2}, {2: 2, 1: 1}, [shared, shared], [[], []]]
    states += [Thing(a=1, b=2), Thing(b=2, a=1)]
    assert len(set(map(tw.checksum, states))) == len(states)


def test_the_identity_of_immutable_values_is_not_state():
    def make():
        return [int("1000"), "".join("ab"), (1, float("2")), Frozen(1), frozenset([1]), bytes(2), Pair(1, 2)]

    once = make()
    assert tw.capture([*once, *once]) == tw.capture([*make(), *make()])


def test_all_nans_are_one():
    odd = struct.unpack("<d", b"\1\0\0\0\0\0\xf8\xff")[0]
    assert tw.capture([[odd], [odd, 1], {odd}]) == tw.capture([[math.nan], [math.nan, 1], {math.nan}])


def test_the_history_of_a_set_is_not_state():
    assert list({0, 8}) != list({8, 0})
    assert tw.capture({0, 8}) == tw.capture({8, 0})


def test_the_order_of_attributes_survives():
    restored = copy([Thing(a=1, b=2), Thing(b=2, a=1), Thing()])
    assert [list(vars(thing)) for thing in restored] == [["a", "b"], ["b", "a"], []]


@pytest.mark.parametrize(
    ("link", "step", "length"),
    [
        (lambda rest: Thing(rest=rest), lambda node: node.rest, 100_000),
        (lambda rest: [rest], lambda node: node[0], 100_000),
        (lambda rest: (rest,), lambda node: node[0], 5_000),
        (lambda rest: {"rest": rest}, lambda node: node["rest"], 5_000),
        (Frozen, lambda node: node.a, 5_000),
    ],
)
def test_long_chains(link, step, length):
    node = None
    for _ in range(length):
        node = link(node)
    node = tw.restore(tw.capture(node), Thing)
    for _ in range(length):
        node = step(node)
    assert node is None


def test_a_key_that_hashes_itself_may_lead_back_to_its_dict():
    key = Named("n")
    key.index = {key: 1, (key, 2): 2}
    key.members = tw.OrderedSet([key])
    key.name = vars(key).pop("name")
    restored = copy(key)
    assert restored.index[restored, 2] == 2
    assert restored in restored.members


def test_restoring_runs_none_of_the_games_hooks():
    class Guarded:
        def __init__(self):
            vars(self)["hp"] = 1

        def fail(self, *_):
            raise AssertionError

        hp = property(fail, fail)
        __setattr__ = __getattr__ = __reduce_ex__ = fail

    guarded = Guarded()
    Guarded.__init__ = Guarded.fail
    assert vars(copy(guarded)) == {"hp": 1}


@pytest.mark.parametrize(
    ("value", "cure"),
    [
        ({Thing()}, "tw.OrderedSet"),
        (frozenset({(1, Thing())}), "tw.OrderedSet"),
        (lambda: 0, "top of a module"),
        (itertools.count(), "a number"),
        (threading.Lock(), "tw.register"),
        (pathlib.PurePath("a"), "tw.register"),
        (object(), "tw.asset"),
        (math.sqrt, "wrap it"),
        (weakref.ref(Thing), "ordinary reference"),
        (sys, "tw.local"),
        (type("Failure", (Exception,), {})(), "tw.register"),
    ],
)
def test_what_cannot_be_captured_names_its_path_and_the_cure(value, cure):
    shared = Unit(0)
    game = Thing(first=shared, units={3: shared, 5: Unit(1, path=[1]), 7: Unit(2, path=[None, {"k": value}])})
    with pytest.raises(tw.StateError, match=cure) as caught:
        tw.capture(game)
    assert caught.value.path == "game.units[7].path[1]['k']"


def test_any_printable_name_is_restored_as_a_name_and_never_as_code():
    names = ["a b", "x = 1; import os", "class", "__class__", "__dict__", "é", *map(str, range(70))]
    for count in 3, 4, 6, len(names):
        thing = Thing()
        vars(thing).update(zip(names[:count], range(count), strict=True))
        restored = copy(thing)
        assert type(restored) is Thing
        assert list(vars(restored).items()) == list(vars(thing).items())


def test_a_property_that_a_class_gains_later_is_not_run_by_a_restore(monkeypatch):
    data = capture(Thing(a=1, b=2))
    tw.restore(data, Thing)
    monkeypatch.setattr(Thing, "a", property(None, lambda self, value: 1 / 0), raising=False)
    assert vars(tw.restore(data, Thing)) == {"a": 1, "b": 2}


def test_the_portable_maths_functions_may_be_held():
    assert copy(tw.math.sin) is tw.math.sin


def test_a_lambda_factory_is_named():
    with pytest.raises(tw.StateError) as caught:
        tw.capture(Thing(scores=collections.defaultdict(lambda: 0)))
    assert caught.value.path == "game.scores.default_factory"


def test_a_frozen_value_that_holds_itself_is_refused():
    loop = Frozen(None)
    object.__setattr__(loop, "a", loop)
    with pytest.raises(tw.StateError, match="eq=False"):
        tw.capture(loop)


def test_a_state_over_the_limit_is_refused():
    row = (0,) * 10_000
    for state in ([row] * 10_000, [bytes(2**20)] * 65):
        with pytest.raises(tw.StateError, match="too large"):
            tw.capture(state)


def test_assets_are_captured_as_their_keys():
    level = tw.asset(("level", 1), {"walls": list(range(1000))})
    lock = tw.asset("lock", threading.Lock())
    restored = copy([level, {"walls": []}, lock])
    assert restored[0] is level
    assert restored[2] is lock
    assert len(tw.capture(level)) < 50
    again = tw.asset("lock", threading.Lock())
    assert copy(lock) is again


def test_an_asset_that_is_not_declared_here_is_named():
    code = "import sys, tickwire as tw; sys.stdout.write(tw.capture({'a': [1, tw.asset('gone', [])]}).hex())"
    data = bytes.fromhex(subprocess.check_output([sys.executable, "-c", code], text=True))
    with pytest.raises(tw.StateError, match=r"game\['a'\]\[1\]: the asset 'gone'.*tw\.asset"):
        tw.restore(data, Thing)


def test_local_attributes_are_left_out_and_come_back_as_defaults():
    @tw.local("selected", "sound", "trail", "area", "shade")
    @dataclass
    class Base:
        hp: int = 1
        selected: bool = False
        trail: list = field(default_factory=list)

        @functools.cached_property
        def area(self):
            return self.hp * 2

        @property
        def shade(self):
            return self._shade

    @tw.local("b")
    class Derived(Base, Slotted):
        pass

    touched = Derived(3, selected=True, trail=[threading.Lock()])
    touched.sound = touched._shade = touched.b = threading.Lock()
    assert touched.area == 6
    assert tw.checksum([touched, Derived(3)]) == tw.checksum([Derived(3), Derived(3)])
    restored = copy(touched)
    assert (restored.selected, restored.trail, restored.area) == (False, [], 6)
    assert restored.sound is restored.shade is restored.b is None


class Handle:
    def __init__(self, held):
        self.held = list(held)
        self.lock = threading.Lock()


tw.register(Handle, save=lambda handle: list(handle.held), load=Handle)


def test_registered_objects_keep_their_sharing():
    unit = Unit(1)
    inner = Handle([unit, Point(1), Colour.red])
    first, outer, again, restored_unit = copy([inner, Handle([inner]), inner, unit])
    assert first is again is outer.held[0]
    assert first.held[0] is restored_unit


def test_a_registered_object_that_is_saved_as_itself_is_refused():
    handle = Handle([])
    handle.held.append(handle)
    with pytest.raises(tw.StateError, match="leads back"):
        tw.capture(handle)


@pytest.mark.parametrize(
    "call",
    [
        lambda: tw.asset(Thing(), "swapped"),
        lambda: tw.local(Thing),
        lambda: tw.register(Thing(), save=str, load=str),
        lambda: tw.register(Thing, save=None, load=None),
        lambda: tw.restore("text", Thing),
        lambda: tw.restore(tw.capture(1), Thing()),
    ],
)
def test_wrong_arguments(call):
    with pytest.raises(tw.Error):
        call()


def test_a_frozen_key_may_hash_an_object_that_is_still_being_restored():
    @dataclass(frozen=True)
    class Grudge:
        unit: Thing

        def __hash__(self):
            return self.unit.id

    unit = Thing(grudges={}, id=3)
    unit.grudges[Grudge(unit)] = 1
    restored = tw.restore(tw.capture(unit), type("Game", (), {"__tickwire_types__": (Grudge, Thing)}))
    assert restored.grudges[Grudge(restored)] == 1


def test_a_dict_that_is_its_own_attributes_is_refused():
    class Stats(dict):
        pass

    stats = Stats(hp=1)
    stats.__dict__ = stats
    with pytest.raises(tw.StateError, match=r"game\[1\].*__getattr__"):
        tw.capture([Stats(), stats])


def test_the_parts_of_an_asset_are_assets_only_if_they_could_not_be_state():
    lock = threading.Lock
    sheet = {"walk": [lock(), lock()], Colour.red: (lock(),), "speeds": [1, 2]}
    sheet["itself"] = tw.asset("sheet", sheet)
    tw.asset("sheet", sheet)
    parts = [sheet["walk"], sheet["walk"][1], sheet[Colour.red][0], sheet["speeds"]]
    assert [new is old for new, old in zip(copy(parts), parts, strict=True)] == [True, True, True, False]
    assert tw.checksum(sheet["walk"][0]) != tw.checksum(sheet["walk"][1])
