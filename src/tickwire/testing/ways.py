"""The ways in which a check plays a game again, and what a difference under each of them suggests."""

import msgspec

from tickwire.testing.machines import Quirk, available_quirks
from tickwire.testing.trials import Trial


class Way(msgspec.Struct, frozen=True):
    """`name` completes "the game differs when". The hash seed and the quirks need a process of their own."""

    name: str = ""
    cause: str = ""
    trial: Trial = Trial()
    hash_seed: int = 0
    quirks: tuple[Quirk, ...] = ()


IMPROVISED_CAUSE = (
    "The commands were made up, as a player's could be: step must ignore those that make no sense, such as an id "
    "that does not exist. To choose the commands yourself, give the check a bot."
)
EXIT_CAUSE = "step ends the program. Call tick.end(), and leave the main loop when the session has ended."
IN_THIS_PROCESS = (
    Way(
        "played twice in one process",
        "The game depends on where objects lie in memory (id(), or a set of objects: use tw.OrderedSet), or keeps "
        "something outside the game object.",
    ),
    Way(
        "restored from a capture before every tick",
        "step depends on something that a capture leaves out: the order of a set (use tw.OrderedSet), an attribute "
        "marked @tw.local, or the identity of an object.",
        Trial(restore_each_tick=True),
    ),
    Way(
        "its caches are emptied",
        "A functools cache holds answers that have gone stale, and a late joiner will work out new ones. Cache only "
        "what depends on the arguments alone, or keep the cache in the game.",
        Trial(restore_each_tick=True, empty_caches=True),
    ),
)
# Fresh processes that must all agree before this one is taken for the odd one out. A set of two strings passes
# for a game that needs setting up once in 256 times.
WITNESS_SEEDS = ((11,), (12, 13, 14), (15, 16, 17))

_HASH_SEED = Way(
    "played under another hash seed",
    "The order of a set, or hash() of a string, reaches the state. Use tw.OrderedSet or sorted(). A module "
    "variable that is worked out anew in each process does the same.",
    hash_seed=1,
)
_COLD = Way(
    "joined halfway by a fresh process",
    "step depends on something that __init__ or earlier ticks left outside the game object. A late joiner runs "
    "neither. Keep it on the game, or set it up when the module is imported.",
    hash_seed=2,
)
_QUIRKS = {
    Quirk.maths: (
        "played with another CPU's maths library",
        "math.sin and its kin, and ** on floats, differ in the last bit between CPUs. Use tw.math, and x * x for a "
        "square.",
    ),
    Quirk.summing: (
        "played with another Python version's sum()",
        "sum() of floats rounds differently from Python 3.12 on. Use math.fsum.",
    ),
    Quirk.listing: (
        "files are listed in another order",
        "os.listdir() has no fixed order. Sort what it returns.",
    ),
}


def in_other_processes(ticks: int) -> list[Way]:
    quirks = available_quirks()
    maths = "maths library, " if Quirk.maths in quirks else ""
    return [
        _HASH_SEED,
        msgspec.structs.replace(_COLD, trial=Trial(start=ticks // 2)),
        Way(f"played with another machine's {maths}sum() and file order", hash_seed=3, quirks=quirks),
    ]


def parts_of(way: Way) -> list[Way]:
    """Each process has its own hash seed too, which must be ruled out first."""
    if way == _HASH_SEED:
        return []
    quirks = [Way(*_QUIRKS[quirk], hash_seed=way.hash_seed, quirks=(quirk,)) for quirk in way.quirks]
    return [msgspec.structs.replace(_HASH_SEED, hash_seed=way.hash_seed), *quirks]
