"""Several tests look at the same seeds, which need run only once."""

from functools import cache

import pytest

from soak.run import run

outcome_of = cache(run)
in_one_worker = pytest.mark.xdist_group("soak")
