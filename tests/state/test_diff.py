import collections
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickwire as tw
from tests.state.things import Colour, Pair, Point, Slotted, Thing, Unit, build, copy, plans
from tickwire.state import ABSENT, follow


def paths(expected, actual):
    return [difference.path for difference in tw.diff(expected, actual)]


def army(size=1000):
    game = Thing(leader=None, units=[Unit(number) for number in range(size)])
    game.leader = game.units[3]
    for unit in game.units:
        unit.target = game.units[unit.id % 5]
    return game


@settings(max_examples=120)
@given(plans, st.integers(0, 50))
def test_there_are_differences_exactly_when_checksums_differ(plan, dropped):
    makers, moves = plan
    place = dropped % (len(moves) or 1)
    expected, actual = build(plan), build((makers, moves[:place] + moves[place + 1 :]))
    differences = tw.diff(expected, actual)
    assert bool(differences) == (tw.checksum(expected) != tw.checksum(actual))
    assert all(difference.steps for difference in differences)


def test_one_field():
    expected, actual = army(), army()
    actual.units[7].hp = 9
    [difference] = tw.diff(expected, actual)
    assert (difference.path, difference.expected, difference.actual) == ("game.units[7].hp", 10, 9)
    assert difference.where is None
    assert follow(actual, difference.steps) == 9


@pytest.mark.parametrize(
    ("expected", "actual", "path"),
    [
        (1, 1.0, ""),
        (1, True, ""),
        (0.0, -0.0, ""),
        ((1,), [1], ""),
        (Colour.red, Colour.blue, ""),
        ({1: 0, 2: 0}, {2: 0, 1: 0}, ""),
        (Thing(a=1, b=2), Thing(b=2, a=1), ""),
        ({"a", "b"}, {"a", "c"}, ""),
        (tw.Random(1), tw.Random(2), ""),
        (random.Random(1), random.Random(2), ""),
        (Thing(), Thing(new=1), ".new"),
        (Slotted(1, 2), Slotted(1), ".b"),
        (Point(1, 2), Point(1, 3), ".y"),
        (Pair(1, 2), Pair(1, 3), ".right"),
        ({(1, 2): "a"}, {(1, 2): "b"}, "[1, 2]"),
        ({Colour.red: 1}, {Colour.red: 2}, "[Colour.red]"),
        ({"\x1b": 1}, {"\x1b": 2}, r"['\x1b']"),
        (bytearray(b"abc"), bytearray(b"abd"), "[2]"),
        (collections.deque([1], 2), collections.deque([1], 3), ".maxlen"),
    ],
)
@pytest.mark.parametrize("crowd", [1, 40])
def test_each_kind_of_difference(expected, actual, path, crowd):
    games = [
        [*(Thing(nan=float("nan"), x=copy(expected)) for _ in range(crowd)), Thing(nan=float("nan"), x=value)]
        for value in (expected, actual)
    ]
    [difference] = tw.diff(*games)
    assert difference.path == f"game[{crowd}].x{path}"
    assert repr(follow(games[1], difference.steps)) == repr(difference.actual)


def test_sharing():
    shared = []
    [difference] = tw.diff([shared, shared], [[], []])
    assert difference.path == "game[1]"
    assert "copy" in difference.note


def test_a_reference_to_another_unit_is_one_difference():
    expected, actual = army(), army()
    actual.leader = actual.units[4]
    actual.units[10].target = actual.units[900]
    assert paths(expected, actual) == ["game.leader", "game.units[10].target"]


@pytest.mark.parametrize("make", [Unit, lambda n: Thing(at=(n, 0)), lambda n: (n, n), lambda n: n])
@pytest.mark.parametrize("place", [0, 400, 999])
def test_one_entity_more_or_less_is_one_difference(make, place):
    full = [make(number) for number in range(1000)]
    short = copy(full)
    del short[place]
    [missing], [extra] = tw.diff(full, short), tw.diff(short, full)
    assert missing.path == extra.path == f"game[{place}]"
    assert missing.actual is extra.expected is ABSENT
    assert missing.expected is extra.actual is full[place]


def test_one_entity_gone_and_another_added():
    expected, actual = army(), army()
    del actual.units[500]
    actual.units.append(Unit(1000))
    assert paths(expected, actual) == ["game.units[500]", "game.units[999]"]


def test_one_key_more_or_less_is_one_difference():
    full = {number: Unit(number) for number in range(1000)}
    short = copy(full)
    del short[5]
    assert paths(full, short) == paths(short, full) == ["game[5]"]
    assert repr(tw.diff(full, short)[0].actual) == "<absent>"


def test_objects_as_keys_and_members():
    expected = Thing(threats={Unit(1): 1, Unit(2): 2}, chosen=tw.OrderedSet([Unit(3)]))
    actual = copy(expected)
    actual.threats[list(actual.threats)[1]] = 5
    next(iter(actual.chosen)).hp = 0
    differences = tw.diff(expected, actual)
    assert [each.path for each in differences] == [
        "list(game.threats.values())[1]",
        "list(game.chosen)[0].hp",
    ]
    assert [follow(actual, each.steps) for each in differences] == [5, 0]


def test_the_end_of_a_long_chain():
    chains = [1, 2]
    for _ in range(5000):
        chains = [Thing(rest=chain) for chain in chains]
    [difference] = tw.diff(*chains)
    assert len(difference.path) < 300
    assert follow(chains[1], difference.steps) == 2


def test_following_changes_nothing_and_runs_nothing():
    class Trapped(Thing):
        @property
        def hp(self):
            raise AssertionError

    game = Trapped(scores=collections.defaultdict(int), units=[])
    before = tw.checksum(game)
    for steps in (
        [("attr", "hp")],
        [("attr", "scores"), ("item", 1)],
        [("attr", "units"), ("item", 0), ("attr", "hp")],
        [("item", 0)],
    ):
        assert follow(game, steps) is ABSENT
    assert tw.checksum(game) == before
