"""Several tests look at the same seeds, which need run only once."""

from functools import cache

from soak.run import run

outcome_of = cache(run)
