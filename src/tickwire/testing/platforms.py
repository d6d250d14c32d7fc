"""Makes a process behave as another machine would."""

import builtins
import math
import os
import platform
import random
import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from tickwire.testing.alterations import Entries

_builtin_sum = builtins.sum
_listdir, _scandir = os.listdir, os.scandir


class PlatformTrait(StrEnum):
    """Something that another CPU, Python or file system does differently."""

    maths = "maths"
    summing = "summing"
    listing = "listing"


def seed_random(machine: int, tick: int) -> None:
    """Gives the `random` module a machine's own numbers for a tick, so that a trace sees the same ones again."""
    random.seed(f"{machine} {tick}")


def available_traits() -> tuple[PlatformTrait, ...]:
    two_libraries = platform.libc_ver()[0] == "glibc" and platform.machine() == "x86_64"
    return tuple(trait for trait in PlatformTrait if two_libraries or trait is not PlatformTrait.maths)


def environment(traits: Iterable[PlatformTrait]) -> dict[str, str]:
    """glibc has two builds of its maths functions, and picks one by whether the CPU can fuse a multiply and an add."""
    return {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4"} if PlatformTrait.maths in traits else {}


def emulate(traits: Iterable[PlatformTrait]) -> None:
    """For good, so only in a process made for the purpose."""
    if PlatformTrait.summing in traits:
        vars(builtins)["sum"] = sum_of_other_python
    if PlatformTrait.listing in traits:
        vars(os)["listdir"] = lambda path=None: _listdir(path)[::-1]
        vars(os)["scandir"] = lambda path=None: Entries(list(_scandir(path))[::-1])


def sum_of_other_python(values: Iterable[Any], /, start: Any = 0) -> Any:
    """Python 3.11 adds floats one by one. Later ones carry the rounding error along (Neumaier's method)."""
    items = [start, *values]
    kinds = set(map(type, items))
    if float not in kinds or not kinds <= {int, float}:
        return _builtin_sum(items[1:], start)
    total, lost = 0, 0.0
    for item in items:
        rounded = total + item
        if type(item) is type(total) is float:
            lost += (total - rounded) + item if abs(total) >= abs(item) else (item - rounded) + total
        total = rounded
    return total + lost if sys.version_info < (3, 12) and lost and math.isfinite(lost) else total
