"""Classes for states to be made of, and strategies that make such states."""

import array
import collections
import enum
import functools
import random
import types
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from hypothesis import strategies as st

import tickwire as tw


class Thing:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def describe(self):
        return sorted(vars(self))


class Slotted:
    __slots__ = ("__secret", "a", "b")

    def __init__(self, a, *b):
        self.a = self.__secret = a
        if b:
            self.b = b[0]


class SlottedWithDict(Slotted):
    pass


@dataclass(frozen=True)
class Frozen:
    a: object


@dataclass(frozen=True, slots=True)
class Point:
    x: object
    y: object = 0


@dataclass(eq=False)
class Unit:
    id: int
    hp: int = 10
    target: object = None
    path: list = field(default_factory=list)


class Named:
    """Hashes itself, so it cannot go into a dict before it has its name."""

    def __init__(self, name):
        self.name = name

    def __hash__(self):
        return hash(self.name)

    def __eq__(self, other):
        return isinstance(other, Named) and self.name == other.name


class Pair(NamedTuple):
    left: object
    right: object


class Colour(enum.Enum):
    red = (1, 0)
    blue = "b"


class Rank(enum.IntEnum):
    low = 1


class Status(enum.Flag):
    burning = 1
    slowed = 2


class Path(list):
    def __iter__(self):
        raise AssertionError("capture ran a method of the game's")


class Inventory(dict):
    def __setitem__(self, key, value):
        raise AssertionError("restore ran a method of the game's")


class Money(int):
    pass


class Word(str):
    pass


def zero():
    return 0


def copy(state, game=Thing):
    data = tw.capture(state)
    restored = tw.restore(data, game)
    assert tw.capture(restored) == data
    return restored


def one_of_everything():
    """The state of the stored sample: it must stay as it is."""
    unit = Unit(1, path=[(0, 1), (2, 3)])
    unit.target = Unit(2, target=unit)
    path = Path([1, 2])
    path.cost = 3
    twister = random.Random(5)
    twister.random()
    return Thing(
        scalars=[
            None,
            True,
            1,
            1.0,
            -0.0,
            float("inf"),
            "é",
            "\ud800",
            2**64,
            -(2**200),
            b"\0",
            1j,
            range(3),
        ],
        numbers=(Fraction(1, 3), Decimal("1.50"), Decimal("1E+3"), Money(4), Word("w")),
        enums=[Colour.red, Rank.low, Status.burning | Status.slowed, Status(0)],
        sets=[{"a", "b", "c", None, 2.5, (1, "x"), Colour.blue, Point(1)}, frozenset({(2, 1), (1, 2)})],
        records=[Slotted(1), Slotted(1, 2), SlottedWithDict(3), Frozen([1]), Pair(1, "r")],
        units={1: unit, 2: unit.target},
        threats={unit: 1.5, Named("n"): 2},
        selected=tw.OrderedSet([unit.target, unit]),
        queue=collections.deque([1, 2], maxlen=3),
        counts=collections.Counter("abb"),
        ordered=collections.OrderedDict(b=1, a=2),
        lists=collections.defaultdict(list, a=[1]),
        scores=collections.defaultdict(zero),
        buffers=[bytearray(b"ab"), array.array("h", [1, -2]), array.array("d", [0.1])],
        subclasses=[path, Inventory(gold=1)],
        namespace=types.SimpleNamespace(z=1, a=2),
        view=types.MappingProxyType({"a": 1}),
        callbacks=[zero, Unit, Thing().describe, functools.partial(zero)],
        generators=[tw.Random("seed"), twister],
    )


scalars = st.one_of(
    st.sampled_from([None, True, False, 0, 1, 0.0, -0.0, 1.0, "", "a", b"a", "\udfff", 2**64, Money(1)]),
    st.sampled_from([*Colour, Rank.low, Status(3), Fraction(1), Decimal(1), Word("a")]),
    st.integers(),
    st.floats(),
)
_WRAPPERS = [
    tuple,
    frozenset,
    lambda parts: Frozen(tuple(parts)),
    lambda parts: Pair(len(parts), tuple(parts)),
]
keys = st.recursive(
    scalars,
    lambda inner: st.builds(lambda wrap, parts: wrap(parts), st.sampled_from(_WRAPPERS), st.lists(inner)),
    max_leaves=3,
)


def _put(holder, key, name, value):
    if isinstance(holder, dict):
        holder[key] = value
    elif isinstance(holder, set | tw.OrderedSet):
        holder.add(value if isinstance(holder, tw.OrderedSet) and type(value) is Thing else key)
    elif isinstance(holder, list | collections.deque):
        holder.append(value)
    else:
        setattr(holder, name, value)


_HOLDERS = [list, dict, set, Thing, Thing, collections.deque, collections.OrderedDict, tw.OrderedSet]
_HOLDERS += [lambda: Slotted(0), lambda: collections.defaultdict(int)]
_LINKS = [lambda x: x, lambda x: x, lambda x: (x, 1), Frozen, lambda x: Pair(x, x)]
_places = st.integers(0, 7)
# A plan is the objects to make, and what to put in them: a plain value, or a link to one of the objects.
plans = st.tuples(
    st.lists(st.sampled_from(_HOLDERS), min_size=1, max_size=6),
    st.lists(st.tuples(_places, keys, st.sampled_from("ab"), st.sampled_from([None, *_LINKS]), _places)),
)


def build(plan):
    """A graph with sharing and cycles."""
    makers, moves = plan
    holders = [make() for make in makers]
    for place, key, name, link, target in moves:
        value = link(holders[target % len(holders)]) if link else key
        _put(holders[place % len(holders)], key, name, value)
    return holders
