"""One error lists all that cannot be captured."""

import argparse
import os
import subprocess
import sys
import threading

import numpy
import pytest

import tickwire as tw
from tests.state.things import Thing

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
networkx, sortedcontainers = map(pytest.importorskip, ("networkx", "sortedcontainers"))
cluttered = pytest.importorskip("tests.state.cluttered")

CURES = {
    "Enemy": {"image": "tickwire.pygame.image(path)", "frames": "tw.asset", "on_death": "top of a module"},
    "Pickup": {"chime": "tickwire.pygame.sound(path)"},
    "Hud": {"font": "tickwire.pygame.font(path, size)", "scores": "top of a module"},
    "Cluttered": {"clock": "tick.dt", "pickups": "tw.OrderedSet", "log": "an open file"},
}


def listed(message):
    """By class and attribute, the words under it."""
    found = {}
    for section in message.split("\nIn class ")[1:]:
        head, *lines = section.splitlines()
        cures, waiting, was_cure = (
            found.setdefault(head.removesuffix(":").removesuffix("Later"), {}),
            [],
            False,
        )
        for line in lines:
            if is_cure := line.startswith("    "):
                cures.update({name: cures.get(name, "") + line[5:] for name in waiting})
            elif line:
                waiting = [*([] if was_cure else waiting), line.split(",")[0].strip()]
            was_cure = is_cure
    return found


def assert_lists_all(message):
    found = listed(message)
    assert {name: set(each) for name, each in found.items()} == {
        name: set(each) for name, each in CURES.items()
    }
    for name, cures in CURES.items():
        for attribute, cure in cures.items():
            assert cure in found[name][attribute]


def error_of(value):
    with pytest.raises(tw.StateError) as caught:
        tw.capture(value)
    return caught.value


def test_capture_lists_every_attribute_with_its_cure():
    error = error_of(cluttered.Cluttered(None))
    assert_lists_all(str(error))
    assert error.path == "game.clock"
    assert "frames, at game.enemies.sprites()[0].frames['walk'][0] and 5 more" in str(error)


@pytest.mark.parametrize("sync", [tw.Lockstep(), tw.Rollback()])
@pytest.mark.parametrize("game", [cluttered.Cluttered, cluttered.ClutteredLater])
def test_so_does_a_match_at_its_start_or_later(game, sync):
    network = tw.testing.Network()
    with pytest.raises(tw.StateError) as caught, tw.host(game, sync=sync, network=network) as session:  # noqa: PT012
        for _ in range(100):
            network.advance(1 / 30)
            session.update()
    assert_lists_all(str(caught.value))


@pytest.mark.parametrize("game", ["Cluttered", "ClutteredLater"])
def test_so_does_the_check(game):
    command = [sys.executable, "-m", "tickwire", "check", f"{cluttered.__file__}:{game}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert_lists_all(done.stderr)


def test_the_check_also_lists_what_comes_and_goes_after_the_first_offender():
    with pytest.raises(tw.StateError) as caught:
        tw.testing.check(cluttered.ClutteredBitByBit, ticks=12)
    found = {name: set(each) for name, each in listed(str(caught.value)).items()}
    assert found == {name: set(CURES[name]) for name in ("Hud", "Enemy", "Pickup")}


def test_a_lone_offender_in_a_list_is_named_by_its_class():
    assert "Thing.lock" in str(error_of(Thing(all=[1, Thing(lock=threading.Lock())])))


def test_thousands_of_one_class_take_no_more_lines():
    game = cluttered.Cluttered(None)
    few = str(error_of(game))
    game.furnish(5000)
    many = str(error_of(game))
    assert "image, at game.enemies.sprites()[0].image and 4,999 more" in many
    assert many.count("\n") == few.count("\n")


def test_nor_do_a_chain_or_thousands_of_attributes_or_of_messages():
    class Sealed:
        pass

    def fail(sealed):
        raise KeyError(id(sealed))

    tw.register(Sealed, save=fail, load=fail)
    chain, lock = None, threading.Lock()
    for _ in range(5000):
        chain = Thing(lock=lock, next=chain)
    wide = Thing(**{f"lock{number}": lock for number in range(5000)})
    for value, words in (
        (chain, "4,999 more"),
        (wide, "4,980 more attr"),
        ([Sealed() for _ in range(50)], "KeyError"),
    ):
        message = str(error_of(value))
        assert words in message
        assert message.count("\n") < 30


def test_each_sort_of_refusal_lets_the_search_go_on():
    class Aliased(dict):
        def __init__(self):
            self.__dict__ = self

    grid = numpy.zeros(4)
    odd = Thing()
    vars(odd)["a\n"] = 1
    method = (lambda self: 0).__get__(Thing())
    game = Thing(views=[grid, grid[1:]], aliased=Aliased(), odd=odd, method=method, mixed=[1, sys, iter(())])
    found = listed(str(error_of(game)))["Thing"]
    assert list(found) == ["aliased", "odd", "method", "mixed", "views"]
    assert "tw.local" in found["mixed"]
    assert "how far it has got" in found["mixed"]


@pytest.mark.parametrize("extra", [None, argparse.Namespace()])
def test_classes_that_a_restore_would_not_allow_are_listed_too(extra):
    @tw.game()
    class Borrower:
        def __init__(self, setup):
            self.roads, self.queue, self.extra = networkx.Graph(), sortedcontainers.SortedList(), extra

        def step(self, tick):
            pass

    with pytest.raises(tw.StateError) as caught, tw.host(Borrower) as session:
        session.update()
    (found,) = listed(str(caught.value)).values()
    assert "types=(Graph,)" in found["roads"]
    assert "types=(SortedList,)" in found["queue"]
    assert ("extra" in found) == (extra is not None)
