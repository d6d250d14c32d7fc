import os
import subprocess
import sys
from pathlib import Path

import pytest

import tickwire as tw
from tests.pygame_kit.conftest import desk  # noqa: F401

pygame = pytest.importorskip("pygame")

from tests.pygame_kit.desk import mouse  # noqa: E402
from tests.pygame_kit.games import Keys, Race, ServedRace, draw, runners  # noqa: E402
from tickwire.pygame.viewer import Viewer  # noqa: E402


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    """Twelve seconds in which Ann runs, and Bob stands."""
    path, net = tmp_path_factory.mktemp("watch") / "race.replay", tw.testing.Network()
    with tw.host(Race, players=2, name="Ann", record=path, network=net) as host:
        guest = tw.join(Race, host.address, name="Bob", network=net)
        host.set_input(Keys(right=True))
        while host.tick < 360:
            net.advance(1 / 30)
            host.update()
            guest.update()
    return path


def watch(desk, replay, game=Race):  # noqa: F811
    def note(screen, session):
        draw(screen, session)
        drawn[:] = session.player, runners(session)[0].x

    drawn = []
    window = desk.add(Viewer(replay, game, note, (480, 200)), (480, 260))
    window.drawn = drawn
    return window, window.app.session


def test_it_plays_smoothly_pauses_steps_and_changes_speed(desk, replay):  # noqa: F811
    window, session = watch(desk, replay)
    desk.run(1)
    assert session.tick == pytest.approx(32, abs=1)
    before = window.drawn[1]
    desk.run()
    assert window.drawn[1] - before == pytest.approx(1.5)
    window.press(pygame.K_SPACE)
    tick = session.tick
    desk.run(0.3)
    window.press(pygame.K_PERIOD, pygame.K_PERIOD)
    window.press(pygame.K_COMMA)
    assert session.tick == tick + 1
    window.press(pygame.K_UP)
    window.click("+")
    window.click("Play")
    desk.run(1)
    assert session.tick == pytest.approx(tick + 125, abs=3)
    tick = session.tick
    window.press(pygame.K_SPACE, pygame.K_LEFT)
    assert session.tick == pytest.approx(tick - 150, abs=1)


def test_the_bar_seeks_both_ways_and_the_end_pauses(desk, replay):  # noqa: F811
    window, session = watch(desk, replay)
    window.post(mouse(pygame.MOUSEBUTTONDOWN, (356, 224)))
    assert session.tick == pytest.approx(270, abs=3)
    window.post(pygame.event.Event(pygame.MOUSEMOTION, pos=(124, 10)))
    assert session.tick == pytest.approx(90, abs=3)
    assert window.drawn[1] == tw.Replay(replay, Race).seek(session.tick).runners[0].x
    window.post(mouse(pygame.MOUSEBUTTONUP, (124, 10)))
    window.press(pygame.K_END)
    assert window.shows("0:12 / 0:12")
    window.click("Play")
    assert session.tick < 5
    window.click("Ann")
    assert window.drawn[0] == 1
    assert window.shows("Bob")


def test_it_stops_and_says_so_where_edited_rules_play_differently(desk, replay, monkeypatch):  # noqa: F811
    step = Race.step
    monkeypatch.setattr(Race, "step", lambda self, tick: tick.number == 10 or step(self, tick))
    window, session = watch(desk, replay)
    desk.until(lambda: window.shows("no longer plays as recorded"))
    assert session.tick <= 10
    window.press(pygame.K_END)
    assert session.tick <= 10


def test_it_plays_the_recording_of_a_server_and_outlasts_a_draw_that_misses_its_player(desk, tmp_path):  # noqa: F811
    net = tw.testing.Network(latency=0.05)
    with tw.serve(ServedRace, record=tmp_path / "race.replay", network=net) as server:
        client = tw.connect(ServedRace, server.address, network=net)
        client.set_input(Keys(right=True))
        while server.tick < 90:
            net.advance(1 / 30)
            server.update()
            client.update()
    window, _ = watch(desk, tmp_path / "race.replay", ServedRace)
    assert window.shows("draw raised KeyError(0) for Player 0")
    desk.run(1.5)
    before = window.drawn[1]
    desk.run()
    assert window.drawn[1] - before == pytest.approx(1.5)
    assert not window.shows("raised")


SCRIPT = """
import pygame, tickwire as tw
from tests.pygame_kit.games import Race
from tickwire.pygame import run

def draw(screen, session):
    if session.tick > 3:
        print("drew", screen.get_size(), len(session.game.runners))
        pygame.event.post(pygame.event.Event(pygame.QUIT))

if __name__ == "__main__":
"""


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("run(Race, draw, size=(80, 60))", 0, "drew (80, 60) 2"),
        ("pygame.display.set_mode((70, 50)); tw.host(Race); print(1 / 0)", 0, "drew (70, 50) 2"),
        ("del draw; tw.host(Race)", 2, "main.py has no function draw(screen, session)"),
    ],
)
def test_the_command_finds_the_draw_of_the_game(replay, tmp_path, ending, status, message):
    (tmp_path / "main.py").write_text(f"{SCRIPT}    {ending}\n")
    paths = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    environment = os.environ | {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "PYTHONPATH": paths}
    command = [sys.executable, "-m", "tickwire", "replay", str(replay), "--watch"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, message in done.stdout + done.stderr) == (status, True), done.stderr


def test_the_command_asks_for_the_script(command, replay):
    status, out = command("replay", replay, "--watch")
    assert status == 2
    assert "--game main.py" in out
