import importlib
import os
import shutil
import subprocess
import sys
import wave

import pytest

import tickwire as tw

pygame = pytest.importorskip("pygame")

SPRITES = """
import pygame
import tickwire as tw
from tickwire.pygame import font, image, sound

class Coin(pygame.sprite.Sprite):
    def __init__(self):
        super().__init__()
        self.image, self.ding, self.font = image("art/gold coin.png"), sound("art/ding.wav"), font(None, 17)
        self.born = tw.current().number

    def update(self):
        if tw.current().number == 9:
            self.ding.play()

def load(path):
    return image(path)
"""
GAME = """
import pygame
import tickwire as tw
from mint_parts.sprites import Coin

@tw.game()
class Mint:
    def __init__(self, setup):
        self.coins = pygame.sprite.Group()

    def step(self, tick):
        if tick.number == 2:
            self.coins.add(Coin())
        self.coins.update()
"""


@pytest.fixture
def mint(tmp_path, monkeypatch):
    folder = tmp_path / "mint"
    (folder / "art").mkdir(parents=True)
    (folder / "mint_parts").mkdir()
    (folder / "mint_parts" / "sprites.py").write_text(SPRITES)
    (folder / "mint.py").write_text(GAME)
    picture = pygame.Surface((3, 2), pygame.SRCALPHA)
    picture.fill((200, 100, 50, 128))
    pygame.image.save(picture, folder / "art" / "gold coin.png")
    with wave.open(str(folder / "art" / "ding.wav"), "wb") as file:
        file.setparams((1, 2, 22050, 0, "NONE", ""))
        file.writeframes(bytes(44100))
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module("mint")
    for name in "mint", "mint_parts", "mint_parts.sprites":
        del sys.modules[name]


def play(game, **settings):
    net = tw.testing.Network()
    session, events = tw.host(game, network=net, **settings), []
    while session.tick < 20:
        net.advance(1 / 30)
        events += session.update()
    return session, events


def restore_elsewhere(folder, data):
    code = (
        "import sys, mint, tickwire as tw\n"
        "game = tw.restore(sys.stdin.buffer.read(), mint.Mint)\n"
        "print(game.coins.sprites()[0].image.get_size(), tw.checksum(game))"
    )
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
        "SDL_AUDIODRIVER": "none",
    }
    done = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True, env=environment)
    return (done.stdout + done.stderr).decode()


def test_a_machine_that_never_loaded_them_restores_sprites_from_its_own_folder(mint, tmp_path):
    game = play(mint.Mint)[0].game
    copy = shutil.copytree(tmp_path / "mint", tmp_path / "another name")
    assert f"(3, 2) {tw.checksum(game)}" in restore_elsewhere(copy, tw.capture(game))


def test_a_restore_reads_no_file_outside_the_game(mint, tmp_path):
    game = play(mint.Mint)[0].game
    shutil.copy(tmp_path / "mint" / "art" / "gold coin.png", tmp_path / "private.png")
    game.coins.sprites()[0].image = sys.modules["mint_parts.sprites"].load("../private.png")
    assert "private.png' is not declared" in restore_elsewhere(tmp_path / "mint", tw.capture(game))


def test_a_file_is_loaded_once_however_its_path_is_written(mint, tmp_path):
    load = sys.modules["mint_parts.sprites"].load
    first = load("art/gold coin.png")
    assert first.get_at((0, 0)) == (200, 100, 50, 128)
    for path in (
        "./art\\gold coin.png",
        "art/../art/gold coin.png",
        tmp_path / "mint" / "art" / "gold coin.png",
    ):
        assert load(path) is first


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("art/none.png", "there is no file 'art/none.png'.*mint"),
        ("art/ding.wav", "as an image"),
        (7, "takes the path"),
    ],
)
def test_a_wrong_file_is_named(mint, path, message):
    with pytest.raises(tw.Error, match=message):
        sys.modules["mint_parts.sprites"].load(path)


def test_a_sound_played_under_step_is_one_effect_though_the_tick_runs_twice(mint):
    session, events = play(mint.Mint, sync=tw.Rollback())
    coin = session.game.coins.sprites()[0]
    assert coin.born == 2
    assert [event for event in events if isinstance(event, tw.Effect)] == [tw.Effect(coin.ding, 9)]
    assert coin.ding.get_num_channels() == 0


def test_the_kit_plays_that_effect(mint, desk):
    window = desk.open(mint.Mint, lambda *_: None, "--solo")
    desk.until(lambda: window.session.tick > 3)
    ding = window.session.game.coins.sprites()[0].ding
    desk.until(ding.get_num_channels, within=1)


def test_a_font_can_be_had_again_after_pygame_has_quit():
    from tickwire.pygame import font

    for _ in range(3):
        assert font(None, 20).size("tick")[0] > 0
        pygame.quit()
