"""Seeded arguments for the maths functions and calls for Random. Run it to print the bits that they give."""

import hashlib
import json
import math

import tickwire as tw


def _any_size(rng, low=-1070, high=1023):
    return math.ldexp(rng.uniform(1, 2), rng.randrange(low, high))


def _signed(rng, x):
    return x * rng.choice((-1, 1))


def _near_one(rng):
    return 1 + _signed(rng, _any_size(rng, -52, -1))


def _angle(rng):
    near_axis = rng.randrange(1, 10**6) * (math.pi / 2) + rng.choice((0, _any_size(rng, -30, -5)))
    return (
        _signed(rng, rng.choice((rng.uniform(0, 7), rng.uniform(0, 2e6), near_axis, _any_size(rng, -40)))),
    )


def _sine(rng):
    return (_signed(rng, rng.choice((rng.random(), 1 - _any_size(rng, -53, -1), _any_size(rng, -40, -1)))),)


def _positive(rng):
    return (rng.choice((rng.uniform(0, 10), _near_one(rng), _any_size(rng))),)


def _power(rng):
    (x,) = _positive(rng)
    return x, rng.uniform(-740, 700) * rng.choice((1, 0.01)) / tw.math.log(x)


def _point(rng):
    size = rng.choice((0, 0, rng.randrange(-1040, 990)))
    spread = rng.choice((1, 3, 30))
    return tuple(_signed(rng, _any_size(rng, size - spread, size + spread)) for _ in range(2))


ARGUMENTS = {
    "sin": _angle,
    "cos": _angle,
    "tan": _angle,
    "asin": _sine,
    "acos": _sine,
    "atan": lambda rng: (_signed(rng, _any_size(rng, *rng.choice(((-6, 6), (-70, 70))))),),
    "atan2": _point,
    "exp": lambda rng: (rng.choice((rng.uniform(-745, 709), rng.uniform(-2, 2))),),
    "log": lambda rng: _positive(rng) + rng.choice(((), (), _positive(rng))),
    "log2": _positive,
    "log10": _positive,
    "pow": _power,
    "hypot": lambda rng: _point(rng) + rng.choice(((), _point(rng))),
}

CALLS = {
    "random": (),
    "getrandbits": (70,),
    "randbytes": (3,),
    "randrange": (100, -100, -7),
    "randint": (1, 6),
    "choice": ("abcde",),
    "choices": ("abc", (1, 2.5, 3)),
    "sample": (range(10), 4),
    "uniform": (-1, 3),
    "triangular": (0, 10, 2),
    "gauss": (1, 2),
    "normalvariate": (1, 2),
    "lognormvariate": (0, 0.5),
    "expovariate": (2,),
    "paretovariate": (5,),
    "weibullvariate": (2, 1.5),
    "gammavariate": (0.5, 2),
    "betavariate": (2, 3),
    "binomialvariate": (1000, 0.3),
    "vonmisesvariate": (3, 2),
}


def arguments(name, count):
    rng = tw.Random(name)
    return [ARGUMENTS[name](rng) for _ in range(count)]


def _summary(results):
    """The first results in full, and a digest of them all."""
    texts = [result.hex() if isinstance(result, float) else repr(result) for result in results]
    return [*texts[:3], hashlib.sha256(" ".join(texts).encode()).hexdigest()[:16]]


def bits():
    found = {
        f"math.{name}": _summary([getattr(tw.math, name)(*given) for given in arguments(name, 1000)])
        for name in ARGUMENTS
    }
    for name, given in CALLS.items():
        method = getattr(tw.Random(1), name)
        found[f"Random.{name}"] = _summary([method(*given) for _ in range(300)])
    deck = list(range(52))
    tw.Random(1).shuffle(deck)
    found["Random.shuffle"] = _summary(deck)
    found["Random.seed"] = _summary([tw.Random(seed).random() for seed in (0, "é", b"a", -1, 2**80, 0.5)])
    return found


if __name__ == "__main__":
    print(json.dumps(bits(), indent=1))
