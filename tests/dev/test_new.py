import runpy
import sys

import pytest

from tests.pygame_kit.conftest import desk  # noqa: F401


@pytest.mark.parametrize("mode", ["lockstep", "rollback", "snapshots"])
def test_the_new_game_is_playable_and_passes_its_test(command, mode, desk, monkeypatch, tmp_path):  # noqa: F811
    import pygame

    def open_window(*arguments, **settings):
        desk.open(*arguments, *flags, **settings)

    assert command("new", "Bob's $game", "--mode", mode)[0] == 0
    folder = tmp_path / "Bob's $game"
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr("tickwire.pygame.run", open_window)
    try:
        for flags in ["--host"], ["--join", "localhost"]:  # noqa: B007
            runpy.run_path(str(folder / "main.py"), run_name="__main__")
        host, guest = desk.windows
        desk.until(lambda: host.is_playing and guest.is_playing and len(host.app.link.host.game.heroes) == 2)
        before = host.app.link.host.game.heroes[1].x
        held = pygame.K_LEFT if before > 480 else pygame.K_RIGHT
        monkeypatch.setattr(pygame.key, "get_pressed", lambda: _Held(held))
        desk.until(lambda: abs(host.app.link.host.game.heroes[1].x - before) > 30, within=1)
        assert (
            pygame.mask.from_threshold(guest.surface, pygame.Color("#ff6b6b"), (9, 9, 9, 255)).count() > 100
        )
        runpy.run_path(str(folder / "test_game.py"))["test_every_machine_computes_the_same_game"]()
    finally:
        sys.modules.pop("game", None)


class _Held(int):
    def __getitem__(self, code):
        return code == self


def test_it_overwrites_nothing(command, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "main.py").write_text("mine")
    status, out = command("new", "mine")
    assert status == 2
    assert "main.py exists already" in out
    assert [(path.name, path.read_text()) for path in (tmp_path / "mine").iterdir()] == [("main.py", "mine")]
    status, out = command("new", "mine/main.py")
    assert status == 2
    assert "cannot write the game" in out
