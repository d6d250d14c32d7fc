import os
import subprocess
import sys

import pytest

import tickwire as tw
from tickwire.state import copy as copy_for_rollback
from tickwire.state import follow

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
pygame = pytest.importorskip("pygame")
sprite = pygame.sprite

SHIP = tw.asset("test ship", pygame.Surface((4, 4)))
GROUPS = ["Group", "GroupSingle", "RenderUpdates", "OrderedUpdates", "LayeredUpdates", "LayeredDirty"]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Ship(sprite.DirtySprite):
    def __init__(self, x, *groups):
        self._layer = -x % 3
        super().__init__(*groups)
        self.image = SHIP
        self.rect = pygame.Rect(x, 0, 4, 4)
        self.velocity = pygame.Vector2(1, 0.5)

    def update(self):
        self.rect.move_ip(self.velocity)


@tw.local("image")
class Spark(sprite.Sprite):
    def __init__(self):
        super().__init__()
        self.image = pygame.Surface((2, 2))
        self.rect = pygame.Rect(1, 2, 2, 2)


class Hitbox(pygame.Rect):
    pass


class Game:
    def __init__(self, group="Group"):
        self.ships = getattr(sprite, group)()
        self.everything = sprite.Group()
        for x in range(6):
            Ship(x, self.everything, self.ships)


def copy(state):
    restored = tw.restore(tw.capture(state), Game)
    assert tw.capture(restored) == tw.capture(state)
    return restored


def test_geometry_and_colours_keep_their_values_and_sharing():
    box = Hitbox(1, 2, 3, 4)
    box.damage = 5
    values = [box, box, pygame.Rect(-1, 2, 3, 4), pygame.Vector2(0.1, -0.0), pygame.Vector3(1, 2, 3)]
    values += [pygame.Color(1, 2, 3, 4), getattr(pygame, "FRect", pygame.Rect)(0.1, 2, 3, 4)]
    restored = copy(values)
    assert restored == values
    assert list(map(type, restored)) == list(map(type, values))
    assert restored[0] is restored[1]
    assert restored[0].damage == 5


@pytest.mark.parametrize("group", GROUPS)
def test_drawing_never_changes_the_checksum(group):
    drawn, headless = Game(group), Game(group)
    screen = pygame.Surface((32, 32))
    for tick in range(4):
        drawn.ships.clear(screen, screen.copy())
        drawn.ships.draw(screen)
        drawn.ships.draw(screen)
        sprite.Group(drawn.everything).draw(screen)
        assert tw.diff(headless, drawn) == []
        for game in (drawn, headless):
            game.everything.update()
            game.everything.sprites()[0].kill()
        if tick == 1:
            drawn = copy(drawn)


@pytest.mark.parametrize("group", GROUPS)
def test_restored_groups_work(group):
    game = Game(group)
    restored = copy(game)
    assert [ship.rect for ship in restored.ships] == [ship.rect for ship in game.ships]
    last = restored.everything.sprites()[-1]
    assert last.image is SHIP
    assert set(last.groups()) == {restored.ships, restored.everything}
    if getattr(pygame, "IS_CE", False):
        assert last.groups() == [restored.everything, restored.ships]
    last.kill()
    assert last not in restored.ships
    assert len(restored.everything) == 5
    assert Ship(9, restored.ships) in restored.ships


@pytest.mark.parametrize("group", GROUPS)
def test_the_copy_for_a_rollback_is_a_restored_one(group):
    game = Game(group)
    first, second, third = game.everything.sprites()[:3]
    outside = sprite.Group(first)
    game.shared, game.boxes = first.rect, [Hitbox(1, 2, 3, 4)]
    game.boxes[0].damage = 5
    second.remove(game.everything)
    second.add(game.everything)
    third.dirty = 0
    copied, restored = copy_for_rollback(game, Game), copy(game)
    assert tw.capture(copied) == tw.capture(game)
    assert copied.shared is copied.everything.sprites()[0].rect is not first.rect
    for ship, twin in zip(copied.everything, restored.everything, strict=True):
        assert list(vars(ship)) == list(vars(twin))
        assert (ship.dirty, len(ship.groups())) == (twin.dirty, len(twin.groups()))
        assert outside not in ship.groups()
    *others, last = copied.everything
    last.kill()
    assert all(ship.alive() for ship in others)


def test_a_group_outside_the_state_is_left_out_though_it_equals_one_inside():
    class Team(sprite.Group):
        def __hash__(self):
            return 0

        def __eq__(self, other):
            return isinstance(other, Team)

    game, outside = Game(), Team()
    game.team = Team()
    first, second = game.everything.sprites()[:2]
    first.add(game.team)
    second.add(outside)
    for copied in copy(game), copy_for_rollback(game, Game):
        assert [len(ship.groups()) for ship in copied.everything][:2] == [3, 2]


def test_a_local_image_reads_as_none():
    restored = copy(Spark())
    assert restored.image is None
    assert restored.rect == (1, 2, 2, 2)


def test_paths_use_the_names_that_the_game_knows():
    expected, actual = Game(), Game()
    actual.ships.sprites()[2].rect.x = 99
    [difference] = tw.diff(expected, actual)
    assert difference.path == "game.ships.sprites()[2].rect.x"
    assert follow(actual, difference.steps) == 99


@pytest.mark.parametrize("name", ["Surface", "Sound", "Font", "Mask"])
def test_media_in_state_names_the_path_and_both_cures(name):
    pygame.font.init()
    pygame.mixer.init()
    game = Game()
    game.ships.sprites()[3].image = {
        "Surface": lambda: pygame.Surface((1, 1)),
        "Sound": lambda: pygame.mixer.Sound(buffer=bytes(16)),
        "Font": lambda: pygame.font.Font(None, 10),
        "Mask": lambda: pygame.Mask((1, 1)),
    }[name]()
    with pytest.raises(tw.StateError, match=rf"{name}.*tw\.asset.*tw\.local") as caught:
        tw.capture(game)
    pygame.mixer.quit()
    assert caught.value.path == "game.ships.sprites()[3].image"


def test_capturing_imports_neither_pygame_nor_numpy():
    code = (
        "import sys, tickwire as tw\n"
        "class Game: pass\n"
        "tw.diff(tw.restore(tw.capture([Game(), tw.Random(1)]), Game), [])\n"
        "assert not {'pygame', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
