"""Runs the code that the README and the guides show, and holds it to what they say."""

import subprocess
import sys
from pathlib import Path

import pygame
import pytest

import tickwire as tw
from tests.docs.desk import FRAME_SECONDS, Desk
from tests.docs.pages import ROOT, blocks, scripts, tutorial_stages

STAGES = tutorial_stages()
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


@pytest.mark.skipif(not blocks("README.md", "python"), reason="the README shows no Python")
def test_the_readme_examples_run(tmp_path):
    files = scripts("README.md")
    assert files, "no Python block in the README starts with `# NAME.py`"
    save(tmp_path, files)
    for name in files:
        python(tmp_path, ON_LOOPBACK, name)


class TestTutorial:
    def start(self, desk, step):
        save(desk.folder, {"coins.py": STAGES[step]})
        return desk.open("coins.py")

    @pytest.mark.parametrize("step", [0, 2, 3])
    def test_one_player_steers(self, desk, step):
        window = self.start(desk, step)
        desk.run(0.2)
        assert window.shows("tomato", (320, 240))
        window.keys[pygame.K_UP] = True
        desk.run(1.2)
        assert window.shows("tomato", (320, 16))
        assert not window.shows("tomato", (320, 240))

    def test_step_1_stops_with_the_error_shown(self, desk):
        with pytest.raises(tw.StateError) as raised:
            self.start(desk, 1)
        assert blocks("docs/tutorial.md", "text")[0] == f"tickwire.base.errors.StateError: {raised.value}\n"

    def test_the_check_fails_as_shown_and_passes_after_step_3(self, tmp_path):
        check = ("-m", "tickwire", "check", "coins.py:Game", "--ticks", "40")
        save(tmp_path, {"coins.py": STAGES[2]})
        assert blocks("docs/tutorial.md", "text")[1] in python(tmp_path, *check, status=1)
        save(tmp_path, {"coins.py": STAGES[3]})
        python(tmp_path, *check)

    def test_step_4_lets_friends_come_and_go(self, desk):
        host = self.start(desk, 4)
        desk.run(0.5)
        guest = desk.open("coins.py", "localhost")
        invited = desk.open("coins.py", host.printed[0].removeprefix("Invite: "))
        desk.until(lambda: len(host.session.game.heroes) == 3)
        guest.keys[pygame.K_DOWN] = True
        desk.run(1.5)
        hero = host.session.game.heroes[guest.session.player]
        assert hero.rect.bottom == 480
        color = host.module.COLORS[guest.session.player]
        assert all(window.shows(color, hero.rect.center) for window in (host, guest, invited))
        guest.post(pygame.QUIT)
        desk.run(0.5)
        assert list(invited.session.game.heroes) == [0, invited.session.player]

    def test_two_players_finish_the_last_step(self, desk):
        host = self.start(desk, 5)
        desk.run(1)
        guest = desk.open("coins.py", "localhost")
        desk.net.link(guest.session, latency=0.1)
        desk.until(lambda: guest.session.game and 1 in guest.session.game.heroes)
        while guest.is_open:
            assert desk.net.now < 60
            self.chase_a_coin(guest)
            desk.run(FRAME_SECONDS)
        desk.until(lambda: not host.is_open)
        assert host.printed[1:] == guest.printed == ["The skyblue player wins"]
        assert host.session.stats.rollbacks > 0

    def chase_a_coin(self, window):
        game = window.session.game
        here = pygame.Vector2(game.heroes[window.session.player].rect.center)
        dx, dy = min((coin.rect.center for coin in game.coins), key=here.distance_to, default=here) - here
        window.keys.update({pygame.K_LEFT: dx < -16, pygame.K_RIGHT: dx > 16})
        window.keys.update({pygame.K_UP: dy < -16, pygame.K_DOWN: dy > 16})

    def test_the_example_is_the_last_step(self):
        assert (ROOT / "examples" / "coins.py").read_text(encoding="utf-8") == STAGES[-1]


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
    first, second = python(tmp_path, ON_LOOPBACK, "dots_asyncio.py").splitlines()
    assert first == second
    assert first.startswith("finished 1")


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
    ((name, source),) = scripts(page).items()
    save(tmp_path, {name: source})
    python(tmp_path, ON_LOOPBACK, name)
