"""Runs the code on the kit's page."""

import runpy
import sys
import wave

import pygame
import pytest

import tickwire as tw
from tests.docs.pages import scripts
from tests.pygame_kit.conftest import desk  # noqa: F401

FILES = scripts("docs/pygame.md")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, source in FILES.items():
        (tmp_path / name).write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in "coins", "sprites":
        sys.modules.pop(name, None)


def hold(monkeypatch, held):
    monkeypatch.setattr(pygame.key, "get_pressed", lambda: {code: code == held for code in ARROWS})


ARROWS = pygame.K_LEFT, pygame.K_RIGHT, pygame.K_UP, pygame.K_DOWN


def test_the_whole_game_has_at_most_40_lines_and_two_play_it(folder, desk, monkeypatch):  # noqa: F811
    def open_window(*arguments, **settings):
        desk.open(*arguments, *flags, size=(960, 540), **settings)

    assert len(FILES["coins.py"].splitlines()[1:]) <= 40
    monkeypatch.setattr("tickwire.pygame.run", open_window)
    hold(monkeypatch, pygame.K_RIGHT)
    for flags in ["--host"], ["--join", "localhost"]:  # noqa: B007
        runpy.run_path(str(folder / "coins.py"), run_name="__main__")
    desk.until(lambda: all(each.is_playing and each.session.game.scores == {0: 1} for each in desk.windows))


def test_the_sprite_bumps(folder, desk):  # noqa: F811
    (folder / "art").mkdir()
    pygame.image.save(pygame.Surface((4, 4)), folder / "art" / "ship.png")
    with wave.open(str(folder / "art" / "bump.wav"), "wb") as file:
        file.setparams((1, 2, 22050, 0, "NONE", ""))
        file.writeframes(bytes(100))
    import coins
    import sprites

    @tw.game(input=coins.Keys, types=(sprites,))
    class Fleet:
        def __init__(self, setup):
            self.ships = pygame.sprite.Group(sprites.Ship(0))

        def step(self, tick):
            self.ships.update()

    heard = []
    callbacks = {"controls": lambda _: coins.Keys(dx=-1), "on_event": lambda event, _: heard.append(event)}
    desk.open(Fleet, lambda screen, session: session.game.ships.draw(screen), "--solo", **callbacks)
    desk.until(lambda: any(isinstance(getattr(each, "value", None), pygame.mixer.Sound) for each in heard))


def test_the_own_loop_plays(folder, desk, monkeypatch):  # noqa: F811
    def events():
        while pygame.display.get_surface().get_at((260, 255)) != pygame.Color("tomato"):
            yield []
        yield [pygame.event.Event(pygame.QUIT)]

    hold(monkeypatch, pygame.K_RIGHT)
    monkeypatch.setattr(pygame.event, "get", events().__next__)
    monkeypatch.setattr(sys, "argv", ["own_loop.py", "--solo"])
    assert runpy.run_path(str(folder / "own_loop.py"))["link"] is None
