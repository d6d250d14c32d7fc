import bisect
import collections
import random

import pytest

import tickwire as tw
from tests.portable.cases import CALLS

DRAWS = 2000


def test_it_has_every_method_of_the_standard_generator():
    assert {name for name in dir(random.Random) if name.islower() and name[0] != "_"} <= set(dir(tw.Random))


def test_the_bits_are_those_of_splitmix64():
    rng = tw.Random(0)
    rng.setstate(0)
    assert [rng.getrandbits(64), rng.getrandbits(64)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


@pytest.mark.parametrize(("name", "given"), [*CALLS.items(), ("gammavariate", (4, 1))])
def test_each_distribution_is_that_of_the_standard_generator(name, given):
    peer = random.Random(1)
    if name == "binomialvariate":  # which Python 3.11 lacks
        given = (100, 0.3)
        peer.binomialvariate = lambda n, p: sum(peer.random() < p for _ in range(n))
    ours, theirs = (sorted(getattr(rng, name)(*given) for _ in range(DRAWS)) for rng in (tw.Random(1), peer))
    gap = max(abs(bisect.bisect(ours, value) - bisect.bisect(theirs, value)) for value in ours) / DRAWS
    assert gap < 1.95 * (2 / DRAWS) ** 0.5  # Kolmogorov-Smirnov, at 0.1%


def test_shuffles_are_even():
    rng, counts = tw.Random(1), collections.Counter()
    for _ in range(6000):
        deck = [1, 2, 3]
        rng.shuffle(deck)
        counts[tuple(deck)] += 1
    assert len(counts) == 6
    assert all(900 < count < 1100 for count in counts.values())


def test_samples_do_not_repeat():
    assert sorted(tw.Random(1).sample(range(50), 50)) == list(range(50))
    assert sorted(tw.Random(1).sample("abc", 3, counts=[2, 0, 1])) == ["a", "a", "c"]


def test_seeds_of_each_type_differ():
    seeds = (1, -1, 2**64 + 1, "1", b"1", 1.5)
    assert len({tw.Random(seed).random() for seed in seeds}) == len(seeds)


def test_the_state_is_small_and_whole():
    rng = tw.Random(1)
    rng.gauss()
    data = tw.capture(rng)
    assert len(data) < 80
    assert tw.restore(data, tw.Random).gauss() == rng.gauss()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda rng: rng.seed(None), tw.Error),
        (lambda rng: rng.randint(2, 1), ValueError),
        (lambda rng: rng.randrange(1.5), TypeError),
        (lambda rng: rng.choice([]), IndexError),
        (lambda rng: rng.choices("ab", [0, 0]), ValueError),
        (lambda rng: rng.sample({1, 2}, 1), TypeError),
        (lambda rng: rng.sample([1], 2), ValueError),
    ],
)
def test_wrong_arguments(call, error):
    with pytest.raises(error):
        call(tw.Random(1))
