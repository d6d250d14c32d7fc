"""Capture, restore, checksum and diff, beside pickle at its highest protocol.

A plain unit is an instance of an ordinary class with ten fields: five ints, three floats, a str and a bool.
A varied unit has ten too, among them a tuple position, an enum, a target that is None or another unit, and a
list of up to three waypoints. The game keeps its units in a dict by id. With many classes, each unit is of one of 50,
drawn at random, which have from five to twelve fields. The sprites are those of `bench.sprites`. The contenders take
turns, and the least CPU time of each counts. The garbage collector is on, as in a game, but tickwire pauses it
while it works.
"""

import enum
import pickle
from importlib.util import find_spec

import tickwire as tw
from bench.figures import Figure, Skipped, best_seconds


class Order(enum.Enum):
    idle = 0
    move = 1
    attack = 2


class PlainUnit:
    def __init__(self, number, rng):
        self.id = number
        self.owner = number % 8
        self.kind = rng.choice(("tank", "scout", "worker"))
        self.x = rng.uniform(0, 1000)
        self.y = rng.uniform(0, 1000)
        self.heading = rng.uniform(0, 6)
        self.hp = rng.randrange(100)
        self.ammo = rng.randrange(1000)
        self.cooldown = rng.randrange(30)
        self.moving = rng.random() < 0.5


class VariedUnit:
    def __init__(self, number, rng):
        self.id = number
        self.owner = number % 8
        self.kind = rng.choice(("tank", "scout", "worker"))
        self.position = (rng.uniform(0, 1000), rng.uniform(0, 1000))
        self.heading = rng.uniform(0, 6)
        self.hp = rng.randrange(100)
        self.order = rng.choice(list(Order))
        self.target = None
        self.waypoints = [(rng.randrange(1000), rng.randrange(1000)) for _ in range(rng.randrange(4))]
        self.moving = rng.random() < 0.5


def _unit_class(number):
    """It has some of a plain unit's fields, and up to two of its own."""
    dropped = ("ammo", "heading", "cooldown", "kind", "moving")[: number % 6]

    def __init__(self, unit, rng):  # noqa: N807
        for name, value in vars(PlainUnit(unit, rng)).items():
            if name not in dropped:
                setattr(self, name, value)
        for extra in range(number % 3):
            setattr(self, f"skill{number}_{extra}", rng.randrange(100))

    return type(f"Unit{number}", (), {"__init__": __init__, "__module__": __name__})


CLASSES = [_unit_class(number) for number in range(50)]
globals().update({cls.__name__: cls for cls in CLASSES})  # where pickle looks for them


def any_unit(number, rng):
    return rng.choice(CLASSES)(number, rng)


# Each with its name, and the target for a capture and a restore.
KINDS = (
    (PlainUnit, "plain units", 0.6),
    (VariedUnit, "varied units", 0.6),
    (any_unit, "units of 50 classes", 0.75),
)


class World:
    def __init__(self, unit_class, count):
        rng = tw.Random(1)
        self.units = {number: unit_class(number, rng) for number in range(count)}
        if unit_class is VariedUnit:
            for unit in self.units.values():
                if unit.order is Order.attack:
                    unit.target = self.units[rng.randrange(count)]


def _ratio(name, ours, theirs, unit, at_most=None):
    seconds, peer_seconds = best_seconds(ours, theirs, rounds=25)
    note = f"{seconds * 1e3:.2f} ms against {peer_seconds * 1e3:.2f} ms"
    return Figure(name, seconds / peer_seconds, unit, at_most=at_most, note=note)


def _dumps(world):
    return pickle.dumps(world, pickle.HIGHEST_PROTOCOL)


def round_trip(world, what, at_most=None):
    return _ratio(
        f"Capture plus restore, {len(world.units):,} {what}",
        lambda: tw.restore(tw.capture(world), World),
        lambda: pickle.loads(_dumps(world)),
        "x pickle",
        at_most,
    )


def _checksum(world, what, at_most=None):
    name = f"Checksum, {len(world.units):,} {what}"
    return _ratio(name, lambda: tw.checksum(world), lambda: _dumps(world), "x pickle.dumps", at_most)


def _sprites():
    if not find_spec("pygame"):
        yield Skipped("Capture plus restore, sprites", "pygame is not installed: pip install pygame-ce")
        return
    from bench.sprites import Level, Size, pickled_copy

    for size in Size(500, 100), Size(5000, 100), Size(5000, 5000):
        game = Level(tw.Setup(1, 30, size, {}))
        yield _ratio(
            f"Capture plus restore, {size.sprites:,} sprites in groups, {size.moving:,} of them monsters",
            lambda game=game: tw.restore(tw.capture(game), Level),
            lambda game=game: pickled_copy(game),
            "x pickle",
            0.75,
        )


def measure():
    for unit_class, what, target in KINDS:
        yield round_trip(World(unit_class, 1_000), what, target)
        world = World(unit_class, 10_000)
        yield round_trip(world, what, target)
        yield _checksum(world, what, 0.75 if unit_class is PlainUnit else None)
    yield from _sprites()
    world, other = World(PlainUnit, 10_000), World(PlainUnit, 10_000)
    size = len(tw.capture(world))
    yield Figure(
        "Capture size, 10,000 plain units", size / len(_dumps(world)), "x pickle", note=f"{size:,} B"
    )
    other.units[7_000].hp += 1
    yield _ratio(
        "Diff, one of 10,000 plain units differs",
        lambda: tw.diff(world, other),
        lambda: pickle.loads(_dumps(world)),
        "x pickle",
    )
