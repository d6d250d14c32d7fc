"""Several tests look at the same seeds, which need run only once."""

from functools import cache

import pytest

from soak.run import run
from tests.match.moves import recorded_moves

in_one_worker = pytest.mark.xdist_group("soak")


@cache
def _run_once(seed):
    with recorded_moves() as moves:
        return run(seed), moves


def outcome_of(seed):
    return _run_once(seed)[0]


def moves_of(seed):
    return _run_once(seed)[1]
