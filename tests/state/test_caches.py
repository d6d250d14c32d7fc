"""Caches on the objects of the state."""

import copy
from dataclasses import dataclass
from functools import cached_property

import pytest

import tickwire as tw


def play(game_class, draw, **settings):
    """Two players, of whom only the guest draws. Returns their games, having seen no desync."""
    net = tw.testing.Network(seed=1, latency=0.02)
    host = tw.host(game_class, players=2, network=net, **settings)
    guest = tw.join(game_class, host.invite, network=net)
    for _ in range(70):
        net.advance(1 / 30)
        events = [*host.update(), *guest.update()]
        assert not [event for event in events if isinstance(event, tw.Desync | tw.Ended)]
        if guest.game is not None:
            draw(guest.game)
    assert guest.tick > 45
    return host.game, guest.game


class Herd:
    def __init__(self):
        self.heads = 1

    @cached_property
    def feed(self):
        return 2 * self.heads

    @cached_property
    def picture(self):
        return iter([self.heads])

    @cached_property
    def brands(self):
        return []


@dataclass(frozen=True)
class Breed:
    weight: int

    @cached_property
    def price(self):
        return 3 * self.weight


class Calf(Herd):
    @cached_property
    def age(self):
        return self.heads


@tw.game()
class Ranch:
    def __init__(self, setup):
        self.herd = Herd()
        self.herd.brands.append("bar")
        self.breeds = [Breed(2)] * 2
        self.others = []
        self.bills = []

    def step(self, tick):
        self.herd.heads += 1
        if tick.number == 8:
            self.others += copy.copy(self.herd), Calf()
        if tick.number == 20:
            del self.herd.feed
        if 10 <= tick.number < 22:
            self.bills.append(self.herd.feed + self.breeds[0].price)


def draw(ranch):
    return ranch.herd.feed, ranch.herd.picture, ranch.breeds[1].price, [calf.age for calf in ranch.others[1:]]


@pytest.mark.parametrize("settings", [{}, {"sync": tw.Rollback()}, {"check": tw.SyncCheck(every=15)}])
def test_what_drawing_reads_first_does_not_reach_step(settings):
    for ranch in play(Ranch, draw, **settings):
        assert ranch.bills == [30] * 10 + [50] * 2


def test_what_the_rules_cached_survives_a_restore_though_it_is_stale():
    ranch, _ = play(Ranch, lambda game: None)
    restored = tw.restore(tw.capture(ranch), Ranch)
    assert (restored.herd.feed, restored.herd.brands) == (44, ["bar"])
    assert tw.restore(tw.capture(Ranch(None)), Ranch).herd.brands == ["bar"]


def test_drawing_keeps_its_cache_and_changes_no_capture():
    ranch = Ranch(None)
    assert ranch.herd.picture is ranch.herd.picture
    assert (tw.capture(ranch), tw.diff(ranch, Ranch(None))) == (tw.capture(Ranch(None)), [])
    assert ranch.herd.feed == 2
    ranch.herd.heads = 5
    assert ranch.herd.feed == 2
    del ranch.herd.feed
    assert ranch.herd.feed == 10
    del ranch.herd.feed
    with pytest.raises(AttributeError):
        del ranch.herd.feed
    ranch.herd.heads, ranch.herd.feed = 1, 7
    assert [difference.path for difference in tw.diff(ranch, Ranch(None))] == ["game.herd.feed"]


@dataclass(frozen=True)
class Pen:
    animals: list

    @cached_property
    def count(self):
        return len(self.animals)


@tw.game()
class Crowding:
    def __init__(self, setup):
        self.pen = Pen([])
        self.total = 0

    def step(self, tick):
        self.pen.animals.append(0)
        self.total += self.pen.count


def test_the_check_blames_a_stale_cache_on_a_value():
    with pytest.raises(AssertionError, match=r"(?s)Likely cause.*cache"):
        tw.testing.check(Crowding, ticks=4)


def test_a_deep_copy_leaves_out_what_drawing_has_cached():
    class Banner:
        @cached_property
        def cloth(self):
            return (stripe for stripe in "rgb")  # a generator cannot be copied, as a font cannot

    banner = Banner()
    tw.capture(banner)
    drawn = banner.cloth
    assert list(copy.deepcopy(banner).cloth) == ["r", "g", "b"]
    assert banner.cloth is drawn
