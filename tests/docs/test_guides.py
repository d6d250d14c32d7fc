"""Runs the code that the README and the guides show, and holds it to what they say."""

import subprocess
import sys
from pathlib import Path

import pygame
import pytest

import tickwire as tw
from tests.docs.desk import Desk
from tests.docs.pages import scripts

ON_LOOPBACK = Path(__file__).with_name("on_loopback.py")


@pytest.fixture
def desk(tmp_path, monkeypatch):
    desk = Desk(tmp_path, monkeypatch)
    yield desk
    desk.close()
    sys.modules.pop("lobby", None)


def save(folder, files):
    for name, source in files.items():
        (folder / name).write_text(source, encoding="utf-8")


def python(folder, *arguments, status=0):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


class TestLobby:
    @pytest.fixture(autouse=True)
    def _ann_and_bob(self, desk):
        save(desk.folder, scripts("docs/lobby.md"))
        self.desk = desk
        self.ann = desk.open("lobby_window.py", "Ann")
        self.bob = self.join("Bob")

    def join(self, name):
        window = self.desk.open("lobby_window.py", name, "localhost")
        self.desk.until(lambda: not window.is_open or "Joining..." not in self.lines(window))
        return window

    def lines(self, window):
        return [text for text, _ in window.module.lines(window.session)]

    def press(self, window, *buttons):
        for button in buttons:
            window.click(20, self.lines(window).index(button) * window.module.LINE_HEIGHT + 5)
            self.desk.run(0.25)

    def start_a_round(self):
        self.press(self.bob, "Play Blue", "Ready")
        self.press(self.ann, "Ready", "Start")

    def test_a_round_a_late_joiner_and_a_rematch(self):
        self.bob.post(pygame.TEXTINPUT, text="hello!")
        self.bob.post(pygame.KEYDOWN, key=pygame.K_BACKSPACE)
        self.bob.post(pygame.KEYDOWN, key=pygame.K_RETURN)
        self.start_a_round()
        self.press(self.bob, "Pull", "Pull")
        cy = self.join("Cy")
        assert self.lines(cy) == [
            "Ann (Red), ready",
            "Bob (Blue), ready",
            "Cy (Red)",
            "Rope: -2",
            "Bob: hello",
        ]
        self.press(self.bob, "Pull", "Pull", "Pull")
        assert "Blue wins. Rematch?" in self.lines(self.ann)
        self.press(cy, "Ready")
        self.start_a_round()
        self.press(cy, "Pull")
        assert "Rope: +1" in self.lines(self.bob)

    def test_step_refuses_what_the_window_does_not_offer(self):
        lobby = sys.modules["lobby"]
        self.ann.session.send(lobby.Start())
        self.press(self.bob, "Play Blue", "Ready")
        self.press(self.ann, "Ready")
        self.bob.session.send(lobby.Start())
        for _ in range(10):
            self.bob.session.send(lobby.Say("\0" + "a" * 1000))
        self.desk.run(0.5)
        assert "Start" in self.lines(self.ann)
        assert self.ann.session.game.chat == ["Bob: \0" + "a" * 59] * 6

    def test_kick_and_lock(self):
        self.start_a_round()
        self.press(self.ann, "Kick Bob", "Lock")
        assert self.bob.printed[0].startswith("kicked: ")
        assert self.lines(self.ann)[-2:] == ["Bob left", "One side has left"]
        assert self.join("Bob").printed[0].startswith("full: ")
        self.press(self.ann, "Unlock")
        assert self.join("Bob").session.player == 2

    def test_a_seat_opens_a_locked_match(self):
        self.press(self.ann, "Lock")
        self.desk.net.isolate(self.bob.session)
        with tw.join(sys.modules["lobby"].Lobby, "localhost", seat=self.bob.session.seat) as back:
            self.desk.until(lambda: tw.Started() in back.update())
            assert back.player == 1

    def test_the_buttons_move_with_the_host(self):
        cy = self.join("Cy")
        assert "Lock" not in self.lines(self.bob)
        self.ann.post(pygame.QUIT)
        self.desk.until(lambda: "Kick Cy" in self.lines(self.bob))
        self.press(self.bob, "Kick Cy")
        assert cy.printed[0].startswith("kicked: ")


def test_the_three_modes_rank_as_the_page_says(tmp_path):
    save(tmp_path, scripts("docs/choosing.md"))
    lines = python(tmp_path, ON_LOOPBACK, "three_modes.py").splitlines()
    virtual_ms = {mode: int(delay) for mode, delay, _ in map(str.split, lines)}
    assert virtual_ms["snapshots:"] < virtual_ms["rollback:"] < 150 <= virtual_ms["lockstep:"]


def test_the_asyncio_recipe_ends_alike_for_both(tmp_path):
    save(tmp_path, scripts("docs/recipes.md"))
    first, second = python(tmp_path, ON_LOOPBACK, "countdown.py").splitlines()
    assert first == second == "Lift-off"


def test_the_turn_based_recipe_takes_only_legal_moves(desk):
    save(desk.folder, scripts("docs/recipes.md"))
    x, o = desk.open("noughts.py"), desk.open("noughts.py", "localhost")
    desk.until(lambda: o.session.tick)
    out_of_turn, taken, off_the_board = (o, 8), (o, 0), (o, 9)
    for window, square in [out_of_turn, (x, 0), taken, off_the_board, (o, 3), (x, 1), (o, 4), (x, 2)]:
        window.click(square % 3 * 100 + 50, square // 3 * 100 + 50)
        desk.run(0.5)
    assert o.session.game.board == {0: "X", 3: "O", 1: "X", 4: "O", 2: "X"}
    assert x.printed == o.printed == ["X wins"]


@pytest.mark.parametrize("page", ["docs/snapshots.md", "docs/servers.md"])
def test_the_snapshot_examples_run(page, tmp_path):
    files = scripts(page)
    assert files
    save(tmp_path, files)
    for name in files:
        python(tmp_path, ON_LOOPBACK, name)
