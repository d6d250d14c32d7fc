"""Captures of `World()` that were written with the other NumPy or pygame. `make platforms` reads them with each."""

from pathlib import Path

import numpy as np
import pytest

import tickwire as tw

pygame = pytest.importorskip("pygame")
from tickwire.pygame import Vector2  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Crate(pygame.sprite.Sprite):
    def __init__(self, *groups):
        super().__init__(*groups)
        self.rect = pygame.Rect(1, 2, 3, 4)
        self.velocity = Vector2(0.1, -2)


class World:
    def __init__(self):
        self.walls = np.array([[True, False]])
        self.has_walls = self.walls.any()
        self.weight = np.float32(0.1)
        self.groups = [
            pygame.sprite.RenderPlain(),
            pygame.sprite.RenderClear(),
            pygame.sprite.OrderedUpdates(),
        ]
        Crate(*reversed(self.groups))


@pytest.mark.parametrize("kinds", ["numpy1-pygame-ce", "numpy2-pygame-ce", "numpy2-pygame"])
def test_a_capture_opens_under_either_kind(kinds):
    world = tw.restore((Path(__file__).parent / "samples" / f"{kinds}.capture").read_bytes(), World)
    assert world.walls.tolist() == [[True, False]]
    assert world.has_walls is np.True_
    assert (type(world.weight), world.weight) == (np.float32, np.float32(0.1))
    [crate] = world.groups[0]
    assert set(crate.groups()) == set(world.groups)
    assert (crate.rect, type(crate.velocity), tuple(crate.velocity)) == ((1, 2, 3, 4), Vector2, (0.1, -2))
    crate.kill()
    assert not any(world.groups)
