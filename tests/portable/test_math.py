import itertools
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tickwire as tw
from tests.portable import cases, reference

STORED = json.loads((Path(__file__).parent / "samples" / "bits.json").read_text())
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 2, -3, 5e-324, 1e308, -1e308, math.inf, -math.inf, math.nan, 10**400, "1"]


@pytest.mark.parametrize("name", cases.ARGUMENTS)
def test_the_error_is_at_most_two_ulps(name):
    for given in cases.arguments(name, 150):
        assert reference.error_in_ulps(name, given, getattr(tw.math, name)(*given)) <= 2, given


def test_the_float_closest_to_a_multiple_of_a_quarter_turn():
    worst = math.ldexp(6381956970095103, 797)
    assert reference.error_in_ulps("cos", [worst], tw.math.cos(worst)) <= 1


def test_the_stored_bits():
    assert cases.bits() == STORED


def test_the_stored_bits_under_the_other_maths_of_glibc():
    other = os.environ | {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4"}
    command = [sys.executable, "-m", "tests.portable.cases"]
    assert json.loads(subprocess.check_output(command, env=other, cwd=Path(__file__).parents[2])) == STORED


def outcome(function, given):
    try:
        return function(*given)
    except (ArithmeticError, ValueError, TypeError) as error:
        return type(error)


@pytest.mark.parametrize(
    ("name", "arity"),
    [(name, 1) for name in (*cases.ARGUMENTS, "radians", "degrees")]
    + [(name, 2) for name in ("atan2", "pow", "log", "hypot")],
)
def test_edges_and_errors_are_those_of_math(name, arity):
    for given in itertools.product(EDGES, repeat=arity):
        ours, theirs = outcome(getattr(tw.math, name), given), outcome(getattr(math, name), given)
        if isinstance(theirs, float) and math.isfinite(theirs) and theirs:
            # Windows rounds atan2(5e-324, 2) up, though it is just under half of the least float.
            slack = 5e-324 if (sys.platform, name) == ("win32", "atan2") else 0
            assert ours == pytest.approx(theirs, rel=1e-15, abs=slack), given
        else:
            assert repr(ours) == repr(theirs), given


def test_exact_results_are_exact():
    assert all(tw.math.pow(x, y) == x**y for x in range(-12, 13) for y in range(12))
    assert all(tw.math.pow(x * x, 0.5) == x for x in range(200))
    assert all(tw.math.log2(2**n) == tw.math.log10(10**n) == n for n in range(23))
    assert tw.math.hypot(3, 4) == tw.math.dist((1, 1, 0), [4, 5, 0]) == 5
    assert tw.math.sum([0.1] * 10) == tw.math.sin(tw.math.radians(90)) == 1
    with pytest.raises(ValueError, match="dimensions"):
        tw.math.dist((1,), (1, 2))
