"""The variants in which a check plays a game again, and what a difference under each of them suggests.

Each way in which the game is played again, and what it finds:

- Played twice in one process: Unshared randomness, clocks, addresses, counters on a class.
- Restored from a capture before every tick: The order of a set of ints, `@tw.local` attributes that `step` relies on.
- Played with its `functools` caches emptied: Caches that go stale.
- Played under another hash seed: The order of a set of strings or enum members, `hash()`.
- Joined halfway by a fresh process: Whatever `__init__` or earlier ticks left outside the game.
- Played as another machine would: Maths, sums and file listings in libraries and on import. Only x86-64 glibc has a
  second maths library.

The last three need a fresh process, which imports the game's file. If it cannot, the check does the rest and says so,
with a warning from the function and `skipped` from the command. That happens to a game defined inside a function, in a
script that checks itself with no `if __name__ == "__main__":`, or patched or set up by the test that checks it.

The check seeds the `random` module before each tick, differently in each run, so that it can trace a rare roll.
Afterwards it puts the module's state back.
"""

import msgspec
from msgspec.structs import replace

from tickwire.testing.platforms import PlatformTrait, available_traits
from tickwire.testing.reruns import RerunPlan
from tickwire.testing.sampling import Span


class Variant(msgspec.Struct, frozen=True):
    """`name` completes "the game differs when". The hash seed and the traits need a process of their own."""

    name: str = ""
    cause: str = ""
    plan: RerunPlan = RerunPlan(())
    hash_seed: int = 0
    traits: tuple[PlatformTrait, ...] = ()


def in_this_process(opening: tuple[Span, ...], spans: tuple[Span, ...]) -> list[Variant]:
    return [
        Variant(
            "played twice in one process",
            "The game depends on where objects lie in memory (id(), or a set of objects: use tw.OrderedSet), or "
            "keeps something outside the game object.",
            RerunPlan(opening),
        ),
        Variant(
            "restored from a capture before every tick",
            "step depends on something that a capture leaves out: the order of a set (use tw.OrderedSet), an "
            "attribute marked @tw.local, a stale cache on a frozen dataclass, or the identity of an object.",
            RerunPlan(spans, restore_each_tick=True),
        ),
        Variant(
            "its caches are emptied",
            "A functools cache holds answers that have gone stale, and a late joiner will work out new ones. Cache "
            "only what depends on the arguments alone, or keep the cache in the game.",
            RerunPlan(spans, restore_each_tick=True, empty_caches=True),
        ),
    ]


# Fresh processes that must all agree before this one is taken for the odd one out. A set of two strings passes
# for a game that needs setting up once in 256 times.
CONTROL_SEEDS = ((11,), (12, 13, 14), (15, 16, 17))

_HASH_SEED = Variant(
    "played under another hash seed",
    "The order of a set, or hash() of a string, reaches the state. Use tw.OrderedSet or sorted(). A module "
    "variable that is worked out anew in each process does the same.",
    hash_seed=1,
)
_LATE_JOIN = Variant(
    "joined halfway by a fresh process",
    "step depends on something that __init__ or earlier ticks left outside the game object. A late joiner runs "
    "neither. Keep it on the game, or set it up when the module is imported.",
    hash_seed=2,
)
_TRAITS = {
    PlatformTrait.maths: (
        "played with another CPU's maths library",
        "math.sin and its kin, and ** on floats, differ in the last bit between CPUs. Use tw.math, and x * x for a "
        "square.",
    ),
    PlatformTrait.summing: (
        "played with another Python version's sum()",
        "sum() of floats rounds differently from Python 3.12 on. Use math.fsum.",
    ),
    PlatformTrait.listing: (
        "files are listed in another order",
        "os.listdir() has no fixed order. Sort what it returns.",
    ),
}


def in_other_processes(spans: tuple[Span, ...]) -> list[Variant]:
    traits = available_traits()
    maths = "maths library, " if PlatformTrait.maths in traits else ""
    name = f"played with another machine's {maths}sum() and file order"
    return [
        replace(_HASH_SEED, plan=RerunPlan(spans)),
        replace(_LATE_JOIN, plan=RerunPlan(_halves(spans)[1])),
        Variant(name, plan=RerunPlan(spans), hash_seed=3, traits=traits),
    ]


def all_at_once(spans: tuple[Span, ...]) -> Variant:
    """One process for all of those. It joins halfway, and only then builds the game and plays the first half."""
    first, second = _halves(spans)
    plan, traits = RerunPlan(second + first), available_traits()
    return Variant("played in a fresh process", plan=plan, hash_seed=_HASH_SEED.hash_seed, traits=traits)


def _halves(spans: tuple[Span, ...]) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    middle = spans[-1][1] // 2
    first = tuple((start, min(stop, middle)) for start, stop in spans if start < middle)
    return first, tuple((max(start, middle), stop) for start, stop in spans if stop > middle)


def parts_of(variant: Variant) -> list[Variant]:
    """Each process has its own hash seed too, which must be ruled out first."""
    if variant.name == _HASH_SEED.name:
        return []
    plan = RerunPlan(variant.plan.spans if variant.traits else ((0, variant.plan.spans[-1][1]),))
    traits = [Variant(*_TRAITS[trait], plan, variant.hash_seed, (trait,)) for trait in variant.traits]
    return [replace(_HASH_SEED, plan=plan, hash_seed=variant.hash_seed), *traits]
