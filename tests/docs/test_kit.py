"""Runs the README's game, and the code on the pages that use the kit, as their readers would."""

import runpy
import shlex
import shutil
import sys
from collections import defaultdict
from types import SimpleNamespace

import pygame
import pytest

import tickwire as tw
from tests.dev.conftest import command  # noqa: F401
from tests.docs.pages import ROOT, blocks, patched, porting_stages, scripts
from tests.pygame_kit.conftest import desk  # noqa: F401
from tests.relay.rig import virtual_relay

FILES = scripts("README.md") | scripts("docs/pygame.md") | scripts("docs/recipes.md")
STAGES = porting_stages()


class Reader:
    """Has the pages' files in one folder, and runs them in windows on the virtual network."""

    def __init__(self, windows, folder, monkeypatch):
        self.desk, self.folder, self.monkeypatch = windows, folder, monkeypatch
        self.held = defaultdict(lambda: defaultdict(bool))
        monkeypatch.setattr(pygame.key, "get_pressed", lambda: self.held[windows.drawing])
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.chdir(folder)
        shutil.copytree(ROOT / "examples" / "art", folder / "art")
        for name, source in FILES.items():
            self.save(name, source)

    def save(self, name, source):
        (self.folder / name).write_text(source, encoding="utf-8")

    def python(self, script, *flags):
        def run(*arguments, **settings):
            self.desk.open(*arguments, *flags, **{"size": (960, 540)} | settings)

        self.monkeypatch.setattr("tickwire.pygame.run", run)
        runpy.run_path(str(self.folder / script), run_name="__main__")
        return self.desk.windows[-1]

    def play(self, recipe, game, **settings):
        """Two windows, each with its own copy of the recipe's globals."""
        for flags in ["--host"], ["--join", "localhost"]:
            names = runpy.run_path(f"{recipe}.py", run_name=recipe)
            callbacks = {name: names.get(name) for name in ("controls", "on_event")}
            window = self.desk.open(names[game], lambda *_: None, *flags, **callbacks | settings)
            window.names = SimpleNamespace(**names)
        self.desk.until(lambda: all(window.is_playing for window in self.desk.windows))
        return self.desk.windows

    def forget_imports(self):
        for name in "race", "sprites", "game", "coins":
            sys.modules.pop(name, None)


@pytest.fixture
def reader(desk, tmp_path, monkeypatch):  # noqa: F811
    reader = Reader(desk, tmp_path, monkeypatch)
    yield reader
    reader.forget_imports()


def test_the_readme_game_has_at_most_40_lines_and_two_play_it(reader):
    assert len(FILES["race.py"].splitlines()) <= 40
    host, guest = reader.python("race.py", "--host"), reader.python("race.py", "--join", "localhost")
    reader.held[guest][pygame.K_LEFT] = True
    reader.desk.until(
        lambda: all(each.is_playing and each.session.game.scores == {1: 1} for each in (host, guest))
    )


def test_the_sprite_bumps(reader):
    shutil.copy("art/hero.png", "art/ship.png")
    shutil.copy("art/ding.wav", "art/bump.wav")
    import race
    import sprites

    @tw.game(input=race.Keys, types=(sprites,))
    class Fleet:
        def __init__(self, setup):
            self.ships = pygame.sprite.Group(sprites.Ship(0))

        def step(self, tick):
            self.ships.update()

    heard = []
    callbacks = {"controls": lambda _: race.Keys(dx=-1), "on_event": lambda event, _: heard.append(event)}
    reader.desk.open(Fleet, lambda screen, session: session.game.ships.draw(screen), "--solo", **callbacks)
    reader.desk.until(
        lambda: any(isinstance(getattr(each, "value", None), pygame.mixer.Sound) for each in heard)
    )


def test_the_own_loop_plays(reader, monkeypatch):
    def events():
        while pygame.display.get_surface().get_at((260, 255)) != pygame.Color("tomato"):
            yield []
        yield [pygame.event.Event(pygame.QUIT)]

    reader.held[None][pygame.K_RIGHT] = True
    monkeypatch.setattr(pygame.event, "get", events().__next__)
    monkeypatch.setattr(sys, "argv", ["own_loop.py", "--solo"])
    assert runpy.run_path("own_loop.py")["link"] is None


class TestTutorial:
    @pytest.fixture(autouse=True)
    def _new_game(self, reader, command, monkeypatch):  # noqa: F811
        self.lines = [
            shlex.split(line) for block in blocks("docs/tutorial.md", "sh") for line in block.splitlines()
        ]
        assert command(*self.lines[0][1:])[0] == 0
        self.reader, self.tickwire = reader, command
        reader.folder /= self.lines[1][1]
        monkeypatch.chdir(reader.folder)
        monkeypatch.syspath_prepend(reader.folder)

    def edit(self, count):
        names = "game.py", "game.py", "main.py", "game.py"
        for name, diff in list(zip(names, blocks("docs/tutorial.md", "diff"), strict=True))[:count]:
            self.reader.save(name, patched((self.reader.folder / name).read_text(encoding="utf-8"), diff))

    def test_the_first_try_desyncs_and_is_repaired(self):
        self.edit(3)
        host, guest = self.reader.python("main.py", "--host"), self.reader.python("main.py", "--find")
        self.reader.desk.until(lambda: guest.shows("1 of 6"))
        guest.click(next(words for words in guest.words if "1 of 6" in words))
        self.reader.desk.until(lambda: guest.is_playing)
        guest.press(pygame.K_SPACE)
        self.reader.desk.until(lambda: host.shows("Repaired"))
        assert host.shows("coin.x = random.uniform")

    @pytest.mark.parametrize(("edits", "status"), [(3, 1), (4, 0)])
    def test_the_check_fails_as_shown_and_then_passes(self, edits, status):
        self.edit(edits)
        found, out = self.tickwire("check", "game.py:Game", "--ticks", 60)
        assert (found, blocks("docs/tutorial.md", "text")[0].strip() in out) == (status, bool(status)), out

    def test_a_friend_joins_by_code_and_scatters_the_coins(self):
        self.edit(4)
        windows = self.reader.desk
        relay = virtual_relay(windows.net, token=self.lines[-3][-1])
        windows.others.append(relay.update)
        host, guest = (
            self.reader.python(*(word.replace("relay.example.org:7778", relay.name) for word in line[1:]))
            for line in self.lines[-2:]
        )
        host.click("Host a match")
        host.click("Host")
        windows.until(lambda: host.app.link.code in host.words)
        guest.click("Join a match")
        guest.type(host.app.link.code)
        guest.press(pygame.K_RETURN)
        windows.until(lambda: host.is_playing and guest.is_playing)
        before = {coin.x for coin in host.session.game.coins}
        guest.press(pygame.K_SPACE)
        windows.run(1)
        assert not before & {coin.x for coin in host.session.game.coins}
        assert host.session.game.coins == guest.session.game.coins


class TestPorting:
    def test_the_single_player_game_plays(self, reader, monkeypatch):
        def events():
            for _ in range(100):
                yield []
            yield [pygame.event.Event(pygame.QUIT)]

        reader.save("coins.py", STAGES[0])
        reader.held[None][pygame.K_LEFT] = True
        monkeypatch.setattr(pygame.event, "get", events().__next__)
        monkeypatch.setattr(pygame.time, "Clock", lambda: SimpleNamespace(tick=lambda _: None))
        assert runpy.run_path("coins.py", run_name="__main__")["screen"].get_at((16, 240)) == pygame.Color(
            "tomato"
        )

    def test_step_1_stops_with_the_error_shown(self, reader):
        reader.save("coins.py", STAGES[1])
        with pytest.raises(tw.StateError, match=blocks("docs/porting.md", "text")[0].strip()):  # noqa: PT012
            reader.python("coins.py", "--solo")
            reader.desk.run(0.1)

    @pytest.mark.parametrize("step", [2, 3])
    def test_one_player_steers(self, reader, step):
        reader.save("coins.py", STAGES[step])
        window = reader.python("coins.py", "--solo")
        reader.held[window][pygame.K_LEFT] = True
        reader.desk.until(lambda: window.is_playing and window.session.game.hero.rect.left == 0, within=2)

    @pytest.mark.parametrize(("step", "status"), [(2, 1), (3, 0), (4, 0)])
    def test_the_check_fails_as_shown_and_passes_after_step_3(self, reader, command, step, status):  # noqa: F811
        reader.save("coins.py", STAGES[step])
        found, out = command("check", "coins.py:Game", "--tick-rate", 60, "--ticks", 40)
        assert found == status, out
        assert all(
            (line in out) == bool(status) for line in blocks("docs/porting.md", "text")[1].splitlines()
        ), out

    def test_friends_come_and_go_and_one_wins(self, reader):
        reader.save("coins.py", STAGES[-1])
        host = reader.python("coins.py", "--host")
        reader.desk.run(0.5)
        guest, third = (
            reader.python("coins.py", "--join", "localhost", "--name", name) for name in ("Bob", "Cy")
        )
        reader.desk.until(lambda: len(host.session.game.heroes) == 3 and guest.is_playing)
        reader.desk.net.link(guest.session, latency=0.1)
        third.close()
        reader.desk.until(lambda: list(guest.session.game.heroes) == [0, guest.session.player])
        while not host.shows("Bob wins"):
            assert reader.desk.net.now < 40
            game = guest.session.game
            here = game.heroes[guest.session.player].rect.centerx
            gap = min((coin.rect.centerx - here for coin in game.coins), key=abs, default=0)
            reader.held[guest].update({pygame.K_LEFT: gap < 0, pygame.K_RIGHT: gap > 0})
            reader.desk.run()
        assert host.session.stats.rollbacks > 0

    def test_the_example_is_the_last_step(self):
        assert (ROOT / "examples" / "coins.py").read_text(encoding="utf-8") == STAGES[-1]


class TestRecipes:
    def test_every_place_of_the_mouse_arrives(self, reader):
        host, guest = reader.play("sketch", "Sketch")
        reader.desk.net.link(guest.session, latency=0.05, loss=0.2)
        for x in range(20):
            guest.post(*(pygame.event.Event(pygame.MOUSEMOTION, pos=(x, y)) for y in range(5)))
        reader.desk.run(1)
        points = host.session.game.lines[1]
        assert len(set(points)) == 100
        assert points == sorted(points)

    def test_two_people_share_a_keyboard(self, reader):
        host, guest = reader.play("couch", "Couch")
        reader.held[guest].update({pygame.K_w: True, pygame.K_DOWN: True})
        reader.desk.run(0.5)
        heights = {who: paddle.y for who, paddle in host.session.game.paddles.items()}
        assert heights[1, 0] < heights[0, 0] == heights[0, 1] < heights[1, 1]

    def test_a_bot_plays_until_the_player_is_back(self, reader):
        host, guest = reader.play("chase", "Chase")
        reader.desk.net.isolate(guest.session)
        reader.desk.until(lambda: host.session.game.places.get(1) == 300)
        reader.desk.net.heal()
        guest.session.set_input(guest.names.Keys(dx=1))
        reader.desk.until(lambda: guest.session.game.places.get(1, 0) > 320)
        assert host.session.game.places[0] == 0

    def test_each_sees_only_their_own_hand_and_plays_in_turn(self, reader):
        events = []
        windows = reader.play(
            "cards", "Cards", players=2, max_players=2, on_event=lambda event, _: events.append(event)
        )
        host, guest = windows
        reader.desk.run(0.3)
        assert [set(window.session.entities) for window in windows] == [{-1, 0}, {-1, 1}]
        first, second = (window.session.entities[window.session.player].cards[0] for window in windows)
        for window, card in (guest, second), (host, second), (host, first), (guest, second):
            window.session.send(window.names.Play(card))
            reader.desk.run(0.4)
        assert [event.type for event in events].count("Rejected") == 2
        assert guest.session.entities[-1].pile == [first, second]

    def test_the_garden_is_there_on_the_next_evening(self, reader):
        heights = [0]
        for _ in range(2):
            host = reader.python("garden.py", "--host")
            guest = reader.python("garden.py", "--join", host.app.link.invite)
            reader.desk.run(1.5)
            assert guest.session.player == 1
            heights.append(guest.session.game.heights[1])
            guest.close()
            host.close()
            reader.desk.run(0.5)
        assert heights[2] > heights[1] + 0.5 > 1
