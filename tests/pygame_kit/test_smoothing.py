from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import pytest

import tickwire as tw

pygame = pytest.importorskip("pygame")

from tickwire.pygame import Smoother, Vector2  # noqa: E402

FRAME_SECONDS = 1 / 120
STRIDE = 8


@dataclass(frozen=True)
class Keys:
    right: bool = False


@dataclass(frozen=True)
class Frozen:
    x: float


@dataclass(slots=True)
class Slotted:
    x: float
    y: int = 0


class Named(NamedTuple):
    x: float
    y: float


class Walker(pygame.sprite.Sprite):
    def __init__(self):
        super().__init__()
        self.rect = pygame.Rect(0, 0, 4, 4)


class Crate(pygame.Rect):
    pass


@tw.game(input=Keys)
class Parade:
    def __init__(self, setup):
        self.sprites = pygame.sprite.Group(Walker())
        self.slotted, self.ball, self.things = Slotted(0.0), Vector2(), [{"x": 0.0}]
        self.crate = Crate(0, 0, 4, 4)
        self.crate.weight = 0
        self.steered, self.bullets = {}, []
        self.velocity, self.piece, self.portal = Vector2(), Slotted(0), Slotted(0.0)

    def step(self, tick):
        x = STRIDE * tick.number
        self.sprites.sprites()[0].rect.x = self.paddle_x = self.crate.x = x
        self.slotted.x = self.ball.x = self.things[0]["x"] = float(x)
        self.frozen, self.named, self.pos = {7: Frozen(float(x))}, [Named(float(x), 0.0)], (float(x), 0.0)
        self.velocity.x, self.piece.x = (-1) ** tick.number, tick.number // 5 * 3
        self.portal.x = tick.number // 5 * 500.0
        self.bullets = [*self.bullets[-3:], Slotted(0.0, tick.number * 30)]
        for bullet in self.bullets:
            bullet.x += STRIDE
        for player, keys in tick.inputs.items():
            self.steered.setdefault(player, Slotted(0.0)).x += STRIDE * keys.right


MOVERS = {
    "a sprite's rect": lambda game: game.sprites.sprites()[0].rect.x,
    "a rect with attributes": lambda game: game.crate.x + game.crate.weight,
    "slots": lambda game: game.slotted.x,
    "a vector": lambda game: game.ball.x,
    "a dict in a list": lambda game: game.things[0]["x"],
    "a frozen dataclass": lambda game: game.frozen[7].x,
    "a named tuple": lambda game: game.named[0].x,
    "a pair": lambda game: game.pos[0],
    "whole pixels": lambda game: game.paddle_x,
}


def watch(sync, seconds=1.5, smoother=None):
    """Yields the host's game as it is drawn, while the guest keeps changing its mind."""
    net = tw.testing.Network(latency=0.06)
    host = tw.host(Parade, players=2, sync=sync, network=net)
    guest, smoother = tw.join(Parade, host.address, network=net), smoother or Smoother()
    while host.tick < 20 + seconds * 30:
        net.advance(FRAME_SECONDS)
        guest.set_input(Keys(guest.tick // 9 % 2 == 1))
        events = smoother.update(host) + guest.update()
        assert not any(isinstance(event, tw.Desync) for event in events)
        if host.tick > 20:
            before = tw.capture(host.game)
            with smoother.drawing(FRAME_SECONDS):
                yield host.game
            assert tw.capture(host.game) == before
    assert (host.stats.rollbacks > 3) == isinstance(sync, tw.Rollback)


def steps(values):
    return [after - before for before, after in pairwise(values)]


@pytest.mark.parametrize("sync", [tw.Lockstep(), tw.Rollback(delay=0)], ids=["lockstep", "rollback"])
def test_every_usual_way_to_hold_a_position_moves_evenly(sync):
    frames = [{name: read(game) for name, read in MOVERS.items()} for game in watch(sync)]
    for name in MOVERS:
        moves = steps([frame[name] for frame in frames])
        assert 1 <= min(moves) <= max(moves) <= 3, name
    assert {type(frame["whole pixels"]) for frame in frames} == {int}


def test_a_correction_is_spread_over_several_frames():
    def largest_move(smoother):
        return max(map(abs, steps([game.steered[1].x for game in watch(tw.Rollback(delay=0), 2, smoother)])))

    assert largest_move(Smoother(jump=0.001)) >= 2 * STRIDE
    assert largest_move(Smoother()) < 0.7 * STRIDE


@pytest.mark.parametrize("sync", [tw.Lockstep(), tw.Rollback(delay=0)], ids=["lockstep", "rollback"])
def test_items_of_a_list_are_followed_while_others_come_and_go(sync):
    paths = {}
    for game in watch(sync):
        for bullet in game.bullets:
            paths.setdefault(bullet.y, []).append(bullet.x)
    assert all(y % 30 == 0 for y in paths)
    assert {round(move) for path in paths.values() for move in steps(path)} == {0, 2}


def test_cells_velocities_and_teleports_are_left_as_they_are():
    for game in watch(tw.Rollback(delay=0)):
        assert game.piece.x % 3 == 0
        assert abs(game.velocity.x) == 1
        assert game.portal.x % 500 == 0


def test_the_game_is_put_back_when_drawing_raises():
    net, smoother = tw.testing.Network(), Smoother()
    session = tw.host(Parade, network=net)
    for _ in range(22):
        net.advance(FRAME_SECONDS)
        smoother.update(session)
    before = tw.capture(session.game)

    def draw():
        with smoother.drawing(FRAME_SECONDS):
            assert tw.capture(session.game) != before
            raise KeyError

    with pytest.raises(KeyError):
        draw()
    assert tw.capture(session.game) == before


def test_drawing_after_an_update_behind_its_back_is_an_error_and_spoils_nothing():
    net, smoother = tw.testing.Network(), Smoother()
    session = tw.host(Parade, network=net)
    for update in [lambda: smoother.update(session)] * 9 + [session.update]:
        net.advance(1 / 20)
        update()
    before = tw.capture(session.game)
    with pytest.raises(tw.Error, match="in place of its own"), smoother.drawing(FRAME_SECONDS):
        pass
    assert tw.capture(session.game) == before
