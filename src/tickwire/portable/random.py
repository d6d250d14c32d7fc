"""A seeded generator whose every method gives the same bits on every machine and version of Python.

The source of bits is SplitMix64, so the whole state is one 64-bit number. Stored outputs in the tests hold
each algorithm fixed: a change would break every replay.
"""

import hashlib
import math
import operator
from bisect import bisect_right
from collections.abc import Iterable, MutableSequence, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from tickwire.base.errors import ArgumentError
from tickwire.portable.exponential import exp, log, power
from tickwire.portable.trigonometry import acos, cos

T = TypeVar("T")
Seed = int | float | str | bytes | bytearray

_MASK = 2**64 - 1
_GOLDEN_GAMMA = 0x9E3779B97F4A7C15
_UNIT = 1 / 2**53
# Up to this many trials, a binomial draw plays each of them.
_FEW_TRIALS = 32


class Random:
    """The methods of `random.Random`, with the same results on every machine. It is not for secrets.

    `seed` is an int, float, str or bytes that all machines share, such as `setup.seed`.
    """

    __slots__ = ("_state",)

    def __init__(self, seed: Seed) -> None:
        self.seed(seed)

    def __repr__(self) -> str:
        return f"<Random at state {self._state:016x}>"

    def seed(self, a: Seed) -> None:
        """Starts over from the seed `a`: an int, float, str or bytes."""
        if isinstance(a, str):
            material = b"s" + a.encode("utf-8", "surrogatepass")
        elif isinstance(a, bytes | bytearray):
            material = b"b" + a
        elif isinstance(a, float):
            material = b"f" + a.hex().encode()
        elif hasattr(a, "__index__"):
            material = b"i%x" % operator.index(a)
        else:
            raise ArgumentError(
                f"a seed is an int, str or bytes that all share, such as setup.seed, not {a!r}"
            )
        self._state = int.from_bytes(hashlib.sha256(material).digest()[:8], "little")

    def getstate(self) -> int:
        """The whole state, as one number for `setstate`."""
        return self._state

    def setstate(self, state: int) -> None:
        """Goes back to `state`, which `getstate` returned."""
        if not isinstance(state, int) or not 0 <= state <= _MASK:
            raise ArgumentError("setstate takes what getstate returned")
        self._state = state

    def _next(self) -> int:
        bits = self._state = (self._state + _GOLDEN_GAMMA) & _MASK
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK
        return bits ^ bits >> 31

    def _below(self, bound: int) -> int:
        size = (bound - 1).bit_length()
        while (drawn := self.getrandbits(size)) >= bound:
            pass
        return drawn

    def _above_zero(self) -> float:
        return 1.0 - self.random()

    def random(self) -> float:
        """A float from 0 up to, but not including, 1."""
        return (self._next() >> 11) * _UNIT

    def getrandbits(self, k: int) -> int:
        """An int of `k` random bits."""
        k = operator.index(k)
        if k < 0:
            raise ValueError("number of bits must be non-negative")
        if k <= 64:
            return self._next() >> (64 - k)
        words = b"".join(self._next().to_bytes(8, "big") for _ in range((k + 63) // 64))
        return int.from_bytes(words, "big") >> (-k % 64)

    def randbytes(self, n: int) -> bytes:
        """`n` random bytes."""
        return self.getrandbits(n * 8).to_bytes(n, "big")

    def randrange(self, start: int, stop: int | None = None, step: int = 1) -> int:
        """One of the numbers that `range` gives for `start`, `stop` and `step`."""
        if stop is None and step != 1:
            raise TypeError("randrange() needs a stop to go with its step")
        span = range(start) if stop is None else range(start, stop, step)
        if not span:
            raise ValueError(f"empty {span} for randrange()")
        return span.start + span.step * self._below((span[-1] - span.start) // span.step + 1)

    def randint(self, a: int, b: int) -> int:
        """An int from `a` to `b`, both included."""
        return self.randrange(a, b + 1)

    def choice(self, seq: Sequence[T]) -> T:
        """One item of the sequence `seq`."""
        if not len(seq):
            raise IndexError("cannot choose from an empty sequence")
        return seq[self._below(len(seq))]

    def choices(
        self,
        population: Sequence[T],
        weights: Iterable[float] | None = None,
        *,
        cum_weights: Sequence[float] | None = None,
        k: int = 1,
    ) -> list[T]:
        """`k` items of `population`, which may repeat.

        `weights` gives each item's relative chance, or `cum_weights` their running totals. With neither, all
        items are equally likely.
        """
        if weights is not None:
            if cum_weights is not None:
                raise TypeError("cannot specify both weights and cumulative weights")
            cum_weights = list(accumulate(weights))
        if cum_weights is None:
            return [self.choice(population) for _ in range(k)]
        if len(cum_weights) != len(population):
            raise ValueError("the number of weights does not match the population")
        total = float(cum_weights[-1])
        if not 0 < total < math.inf:
            raise ValueError("the total of the weights must be finite and greater than zero")
        last = len(population) - 1
        return [population[bisect_right(cum_weights, self.random() * total, 0, last)] for _ in range(k)]

    def shuffle(self, x: MutableSequence[Any]) -> None:
        """Puts the list `x` in a random order, in place."""
        for place in range(len(x) - 1, 0, -1):
            other = self._below(place + 1)
            x[place], x[other] = x[other], x[place]

    def sample(self, population: Sequence[T], k: int, *, counts: Iterable[int] | None = None) -> list[T]:
        """`k` items of `population`, none drawn twice. `counts` says how many there are of each."""
        if not isinstance(population, Sequence):
            raise TypeError("the population must be a sequence: for a dict or a set, use sorted(d)")
        if counts is not None:
            ends = list(accumulate(counts))
            if len(ends) != len(population):
                raise ValueError("the number of counts does not match the population")
            return [population[bisect_right(ends, n)] for n in self.sample(range(ends[-1] if ends else 0), k)]
        size = len(population)
        if not 0 <= k <= size:
            raise ValueError("the sample is larger than the population, or negative")
        # The first k steps of a shuffle, noting only the places that changed.
        moved: dict[int, int] = {}
        chosen = []
        for place in range(k):
            other = place + self._below(size - place)
            chosen.append(population[moved.get(other, other)])
            moved[other] = moved.get(place, place)
        return chosen

    def uniform(self, a: float, b: float) -> float:
        """A float between `a` and `b`."""
        return a + (b - a) * self.random()

    def triangular(self, low: float = 0.0, high: float = 1.0, mode: float | None = None) -> float:
        """A float between `low` and `high`, most likely near `mode`, which defaults to the middle."""
        drawn = self.random()
        if high == low:
            return low
        peak = 0.5 if mode is None else (mode - low) / (high - low)
        if drawn <= peak:
            return low + (high - low) * math.sqrt(drawn * peak)
        return high - (high - low) * math.sqrt((1.0 - drawn) * (1.0 - peak))

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        """A normally distributed float with mean `mu` and standard deviation `sigma`."""
        # By Marsaglia's polar method. The second value is dropped, to keep the state small.
        while True:
            x, y = 2.0 * self.random() - 1.0, 2.0 * self.random() - 1.0
            if 0.0 < (square := x * x + y * y) < 1.0:
                return mu + sigma * x * math.sqrt(-2.0 * log(square) / square)

    normalvariate = gauss

    def lognormvariate(self, mu: float, sigma: float) -> float:
        """A float whose logarithm is normal, with mean `mu` and standard deviation `sigma`."""
        return exp(self.gauss(mu, sigma))

    def expovariate(self, lambd: float = 1.0) -> float:
        """An exponentially distributed float with rate `lambd`, and so a mean of its inverse."""
        return -log(self._above_zero()) / lambd

    def paretovariate(self, alpha: float) -> float:
        """A float from the Pareto distribution with shape `alpha`."""
        return power(self._above_zero(), -1.0 / alpha)

    def weibullvariate(self, alpha: float, beta: float) -> float:
        """A float from the Weibull distribution with scale `alpha` and shape `beta`."""
        return alpha * power(self.expovariate(), 1.0 / beta)

    def gammavariate(self, alpha: float, beta: float) -> float:
        """A float from the gamma distribution with shape `alpha` and scale `beta`."""
        # By the method of Marsaglia and Tsang.
        if not (0.0 < alpha < math.inf and beta > 0.0):
            raise ValueError("gammavariate: alpha and beta must be > 0.0")
        if alpha < 1.0:
            return self.gammavariate(alpha + 1.0, beta) * power(self._above_zero(), 1.0 / alpha)
        shape = alpha - 1.0 / 3.0
        while True:
            normal = self.gauss()
            root = 1.0 + normal / math.sqrt(9.0 * shape)
            cube = root * root * root
            if cube > 0.0 and log(self._above_zero()) < normal * normal / 2 + shape * (1 - cube + log(cube)):
                return shape * cube * beta

    def betavariate(self, alpha: float, beta: float) -> float:
        """A float from 0 to 1, from the beta distribution with shapes `alpha` and `beta`."""
        first, second = self.gammavariate(alpha, 1.0), self.gammavariate(beta, 1.0)
        return first / (first + second) if first else 0.0

    def binomialvariate(self, n: int = 1, p: float = 0.5) -> int:
        """The number of successes in `n` trials that each succeed with probability `p`."""
        # Halves the trials at their median, which has a beta distribution, until few are left.
        if n < 0 or not 0.0 <= p <= 1.0:
            raise ValueError("binomialvariate: n must be non-negative, and p from 0 to 1")
        successes = 0
        while n > _FEW_TRIALS and 0.0 < p < 1.0:
            rank = (n + 1) // 2
            median = self.betavariate(rank, n + 1 - rank)
            if median >= p:
                n, p = rank - 1, p / median
            else:
                successes, n, p = successes + rank, n - rank, (p - median) / (1.0 - median)
        if not 0.0 < p < 1.0:
            return successes + (n if p else 0)
        return successes + sum(self.random() < p for _ in range(n))

    def vonmisesvariate(self, mu: float, kappa: float) -> float:
        """An angle from 0 to 2 pi around the mean `mu`. The larger `kappa` is, the nearer it lies."""
        # By the method of Best and Fisher.
        if not kappa > 1e-6:
            return math.tau * self.random()
        half = 0.5 / kappa
        radius = half + math.sqrt(1.0 + half * half)
        if radius == 1.0:
            return mu % math.tau
        while True:
            cosine = cos(math.pi * self.random())
            folded = (1.0 + radius * cosine) / (radius + cosine)
            gap = kappa * (radius - folded)
            if self.random() <= gap * exp(1.0 - gap):
                angle = acos(max(-1.0, min(1.0, folded)))
                return (mu + (angle if self.getrandbits(1) else -angle)) % math.tau
