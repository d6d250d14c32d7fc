"""Commands, input and options, and captured state."""

import array
import collections
import functools
import importlib.util
import types
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import numpy as np

import tickwire as tw
from fuzz.game import SPEC, Finish, Game, Gear, Hit, Keys, Order, Point, Ship, Team
from fuzz.inputs import SEPARATOR, accepts, capture_check, join
from tickwire.state import require_restorable


class Slotted:
    __slots__ = ("set", "unset")

    def __init__(self, value):
        self.set = value


class Route(list):
    pass


def command(data):
    """Whatever decodes must also encode, to bytes that stay the same from then on."""
    for codec in (SPEC.commands, SPEC.input, SPEC.options):
        if accepts(codec.decode, data, tw.CommandError):
            encoded = codec.encode(codec.decode(data))
            assert codec.encode(codec.decode(encoded)) == encoded
            return True
    return accepts(SPEC.decode, data, tw.CommandError)


def command_seeds():
    keys = Keys(True, 0.25, Team.blue)
    commands = [SPEC.commands.encode(each) for each in (Hit(), Finish(), Order(), Order(keys=keys))]
    return [*commands, SPEC.input.encode(keys), SPEC.encode_options(None)]


def state(data):
    """A capture's names and tokens, which get a true envelope. Without a separator, the capture itself."""
    names, separated, tokens = data.partition(SEPARATOR)
    if separated:
        body = b"TWS\1" + len(names).to_bytes(4, "little") + names + tokens
        data = body + capture_check(body)
    with suppress(tw.FormatError, tw.StateError):
        require_restorable(data, Game)
    with suppress(tw.FormatError, tw.StateError):
        tw.capture(tw.restore(data, Game))
        return True
    return False


def state_seeds():
    seeds = [tw.capture([1, "a"])]
    for data in map(tw.capture, _states()):
        end = 8 + int.from_bytes(data[4:8], "little")
        seeds.append(join([data[8:end], data[end:-4]]))
    return seeds


def _states():
    cycle = Route([1, 2])
    cycle.owner = {"route": cycle, "again": (cycle, Slotted(cycle))}
    yield cycle
    yield [None, True, 1, -0.0, "é", "\ud800", 2**70, b"\0", 1j, range(3)]
    yield Fraction(1, 3), Decimal("1.50"), Team.red, Gear.hat | Gear.boots
    yield {"a", 2.5, (1, "x"), Hit(1)}, frozenset({Point(1.0, 2.0)}), tw.OrderedSet([2, 1])
    yield {1: Ship(), 2: Ship(x=1.5)}, [Order(), Keys()]
    yield collections.deque([1], maxlen=3), collections.Counter("abb"), collections.OrderedDict(b=1)
    yield collections.defaultdict(list, a=[1]), types.SimpleNamespace(z=1), types.MappingProxyType({"a": 1})
    yield bytearray(b"ab"), array.array("h", [1, -2]), tw.Random(1)
    yield Ship, Game.predict, functools.partial(Game.predict, Ship(), dt=1.0), tw.Random(1).random
    shared = functools.partial(Game.predict, cycle)
    cycle.owner, shared.due = shared, 3
    yield [shared, shared], {functools.partial(Game.predict)}
    grid = np.arange(6, dtype="i2").reshape(2, 3)
    yield grid, grid.T.copy(order="F"), np.float32(1.5), np.array([None, "a"], dtype=object)
    yield np.zeros(2, dtype=[("x", "f4"), ("name", "U2")]), np.random.default_rng(1)
    if importlib.util.find_spec("pygame"):
        import pygame

        sprite = pygame.sprite.Sprite()
        yield (
            pygame.Rect(1, 2, 3, 4),
            pygame.Vector2(1, 2),
            pygame.Color(1, 2, 3),
            pygame.sprite.Group(sprite),
        )
