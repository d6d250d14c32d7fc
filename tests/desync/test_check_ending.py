"""`tickwire check` tells how far it is, and always comes to an end."""

import os
import signal
import subprocess
import sys

import pytest

GAME = """\
import time
import pygame
import tickwire as tw

pygame.init()

@tw.game()
class Game:
    def __init__(self, setup):
        pass

    def step(self, tick):
        time.sleep(0.05)
"""


def test_a_main_loop_that_runs_on_import_is_named(python, tmp_path):
    loop = "def main():\n    while True:\n        pygame.event.wait()\nmain()\n"
    (tmp_path / "game.py").write_text(GAME + loop)
    done = python("-m", "tickwire", "check", "game.py")
    assert done.returncode == 2
    assert "game.py:15" in done.stderr
    assert "__main__" in done.stderr


def test_a_call_of_the_kit_on_import_is_named_by_the_games_line(python, tmp_path):
    (tmp_path / "game.py").write_text(GAME + "from tickwire.pygame import run\nrun(Game, print, argv=[])\n")
    assert "main loop, at game.py:15" in python("-m", "tickwire", "check", "game.py").stderr


def test_an_error_of_tickwires_under_init_is_given_the_games_lines(python, tmp_path):
    (tmp_path / "game.py").write_text(GAME.replace("pass", "now()") + "def now():\n    tw.current()\n")
    done = python("-m", "tickwire", "check", "game.py")
    assert done.returncode == 2
    assert "At game.py:15, called from game.py:10." in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_progress_reaches_a_pipe_and_sigterm_leaves_nothing_behind(tmp_path):
    (tmp_path / "game.py").write_text(GAME)
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "tickwire", "check", "game.py"]
    variables = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("playing: ") for line in process.stderr)
        assert list(temporary.iterdir())
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert not list(temporary.iterdir())
