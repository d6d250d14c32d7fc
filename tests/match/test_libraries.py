"""Players whose NumPy or pygame is of another kind. `make platforms` runs the tests with the real ones."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest

import tickwire as tw
from tests.match.table import Table

pygame = pytest.importorskip("pygame")
from tickwire.pygame import Vector2  # noqa: E402

HEIGHTS = np.arange(3)


def draw(game):
    return pygame.Rect(np.zeros(4))


@functools.cache
def cached_sum():
    return np.float32(3) + 3.0


def imports_its_own():
    import numpy

    return numpy.pi


class Crate(pygame.sprite.Sprite):
    pass


@dataclass
class Level:
    builders: dict


LEVEL = Level({"wall": [lambda: pygame.Rect(0, 0, 1, 1)]})


def game_that_calls(rule):
    """A new class each time, as each player's program has its own."""

    @tw.game()
    class Game:
        def __init__(self, setup):
            pass

        def step(self, tick):
            rule()

    return Game


def joined(monkeypatch, rule, library):
    table = Table(game_that_calls(rule))
    monkeypatch.setattr(np, "__version__", "2.1.0")
    monkeypatch.setattr(pygame, "IS_CE", 1, raising=False)
    table.host(players=2, advertise=True)
    monkeypatch.setattr(*{"numpy": (np, "__version__", "1.26.4"), "pygame": (pygame, "IS_CE", 0)}[library])
    game = game_that_calls(rule)
    with tw.discover(game, network=table.net) as discovery:
        table.run(1.5, discovery.update)
        guest = table.join(discovery.matches[0].address, game)
    table.until(lambda: guest.confirmed_tick or not guest.active)
    return guest, table.events(guest)[-1]


@pytest.mark.parametrize("rule", [lambda: np.zeros(1), lambda: HEIGHTS[0], cached_sum, imports_its_own])
def test_rules_that_use_numpy_refuse_its_other_generation(monkeypatch, rule):
    _, ended = joined(monkeypatch, rule, "numpy")
    assert ended.reason == "version"
    assert "the host has NumPy 2 and you have NumPy 1" in ended.message
    assert ended.message.endswith("pip install -U numpy")


@pytest.mark.parametrize("rule", [Crate, lambda: pygame.Vector2(), lambda: LEVEL.builders])
def test_rules_that_use_pygame_refuse_the_other_pygame(monkeypatch, rule):
    _, ended = joined(monkeypatch, rule, "pygame")
    assert ended.reason == "version"
    assert "the host has pygame-ce and you have pygame." in ended.message
    assert ended.message.endswith("pip install pygame-ce")


@pytest.mark.parametrize(
    ("rule", "library"),
    [
        (lambda: Vector2(3, 4).length(), "pygame"),
        (lambda: Vector2(3, 4).length(), "numpy"),
        (lambda: pygame.Color("red"), "pygame"),
        (Crate, "numpy"),
        (cached_sum, "pygame"),
    ],
)
def test_a_library_that_only_the_drawing_uses_may_differ(monkeypatch, rule, library):
    guest, _ = joined(monkeypatch, rule, library)
    assert guest.confirmed_tick
