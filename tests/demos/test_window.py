import sys
from contextlib import closing

import pytest

import tickwire as tw
from tests.demos.table import FRAME_SECONDS, Table, fighting
from tickwire.cli.main import main
from tickwire.demos import fault
from tickwire.demos.catalog import ARENA, DUEL, SKIRMISH
from tickwire.demos.link import Link
from tickwire.demos.rounds import Options, Phase, Ready

pygame = pytest.importorskip("pygame")
if not hasattr(pygame.draw, "aacircle"):
    pytest.skip("the windows need pygame-ce", allow_module_level=True)

from tickwire.demos import paint  # noqa: E402
from tickwire.demos.paint import colour_of  # noqa: E402
from tickwire.demos.window.app import Window  # noqa: E402
from tickwire.demos.window.join_screen import JoinScreen  # noqa: E402
from tickwire.demos.window.screen import open_screen  # noqa: E402


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with open_screen("test") as screen:
        yield screen


def key(code):
    return pygame.Event(pygame.KEYDOWN, key=code, mod=0)


def mouse(kind, button, x, y):
    return pygame.Event(kind, button=button, pos=(x, y))


def fight_in_a_window(screen, demo):
    table = Table(demo)
    window = table.windows[table.links[1]] = Window(screen, table.links[1])
    table.host.act([Ready()])
    window.frame([key(pygame.K_RETURN)], FRAME_SECONDS)
    table.run_until(lambda: window.link.scoreboard()[0].seconds_left > 0)
    return table, window


def test_a_fight_is_drawn_and_drawing_changes_nothing(screen, demo):
    table, window = fight_in_a_window(screen, demo)
    table.bots = [table.host]
    window.frame([key(pygame.K_n)], FRAME_SECONDS)
    table.run(1)
    before = tw.checksum(window.link.world)
    window.draw(FRAME_SECONDS)
    assert tw.checksum(window.link.world) == before
    # A write that every frame repeats leaves that checksum alone, but the other player does not share it.
    assert not any(isinstance(event, tw.Desync) for event in table.events)
    field = window.field.copy()
    assert pygame.mask.from_threshold(field, colour_of(1), (2, 2, 2, 255)).count() > 200


def words_drawn(window, monkeypatch):
    drawn, text = [], paint.text

    def note(surface, words, *arguments, **anchor):
        drawn.append(words)
        return text(surface, words, *arguments, **anchor)

    with monkeypatch.context() as patch:
        patch.setattr(paint, "text", note)
        window.draw(FRAME_SECONDS)
    return set(drawn)


def test_the_winner_is_shown_and_enter_starts_a_rematch(screen, monkeypatch):
    table = fighting(DUEL)
    table.bots = [table.host]
    table.run_until(lambda: table.links[1].scoreboard()[0].phase is Phase.RESULT, seconds=60)
    window = Window(screen, table.links[1])
    assert {"Host wins", "won 1", "Press Enter for a rematch"} <= words_drawn(window, monkeypatch)
    window.frame([key(pygame.K_RETURN)], FRAME_SECONDS)
    table.run_until(lambda: table.game.rounds.fighting)
    assert [fighter.health for fighter in table.game.fighters.values()] == [100, 100]


def test_n_shows_the_network_graph(screen, monkeypatch):
    table = fighting(DUEL, latency=0.03)
    table.run(2)
    window = Window(screen, table.host)
    labels = {"command delay", "loss", "rollbacks", "Host"}
    assert not labels & words_drawn(window, monkeypatch)
    window.frame([key(pygame.K_n)], FRAME_SECONDS)
    words = words_drawn(window, monkeypatch)
    assert labels <= words
    assert "0 ms" not in words, "the command delay and the round trip have been measured"


@pytest.mark.parametrize("name", ["\u200b", "\ufe0f"], ids=ascii)
def test_a_guest_with_an_invisible_name_does_not_crash_the_others_windows(screen, name, monkeypatch):
    table = Table(SKIRMISH, players=1, options=Options())
    table.add_guest(name)
    assert name in words_drawn(Window(screen, table.host), monkeypatch)


def test_the_mouse_selects_units_and_sends_them(screen):
    table, window = fight_in_a_window(screen, SKIRMISH)
    chosen, *others = table.game.army(1)
    unit = table.game.units[chosen]
    click = [
        mouse(kind, pygame.BUTTON_LEFT, unit.x, unit.y)
        for kind in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP)
    ]
    window.frame([*click, mouse(pygame.MOUSEBUTTONDOWN, pygame.BUTTON_RIGHT, 100, 500)], FRAME_SECONDS)
    table.run(0.3)
    assert table.game.units[chosen].goal == pytest.approx((100, 500), abs=25)
    assert any(table.game.units[other].goal[0] > 600 for other in others)


def test_a_key_tapped_within_one_frame_reaches_the_game(screen):
    table, window = fight_in_a_window(screen, DUEL)
    window.frame([key(pygame.K_w)], FRAME_SECONDS)
    table.run(0.3)
    assert table.game.fighters[1].y > 0


@pytest.mark.parametrize("demo", [SKIRMISH, DUEL], ids=lambda demo: demo.name)
def test_x_plants_a_desync_that_is_named_and_repaired(screen, demo, monkeypatch):
    table, window = fight_in_a_window(screen, demo)
    # The fault belongs to a process, and here both players share one.
    is_due = fault.is_due
    monkeypatch.setattr(fault, "is_due", lambda tick: table.updating is window.link and is_due(tick))
    table.updating = window.link
    window.frame([key(pygame.K_x)], FRAME_SECONDS)
    table.run_until(lambda: window.notice.startswith("Repaired Guest"))
    assert "-= random.uniform(1, 5)" in window.report
    if demo is DUEL:  # the fight goes on, so the report must not hide it
        blue = pygame.mask.from_threshold(window.field, colour_of(0), (2, 2, 2, 255))
        assert blue.overlap_area(pygame.Mask((960, 200), fill=True), (0, 300)) > 2000


def test_x_in_the_lobby_plants_nothing(screen):
    table = Table(SKIRMISH)
    window = Window(screen, table.host)
    tick = table.host.tick
    window.frame([key(pygame.K_x)], FRAME_SECONDS)
    assert not fault.is_due(tick)
    assert "Start a round" in window.notice


@pytest.mark.parametrize("demo", [SKIRMISH, ARENA], ids=lambda demo: demo.name)
def test_the_join_screen_lists_a_match_and_joins_it(screen, demo):
    table = Table(demo, players=1, options=None)
    finder = JoinScreen(screen, demo, "Guest", table.network)
    table.run(2)
    assert finder.frame([]) is None
    assert [match.players for match in finder.matches] == [1]
    guest = finder.frame([key(pygame.K_RETURN)])
    table.run_until(lambda: guest.update() is None or len(table.game.rounds.seats) == 2)


def test_the_join_screen_explains_a_mistyped_address(screen):
    finder = JoinScreen(screen, DUEL, None, tw.testing.Network())
    assert finder.frame([pygame.Event(pygame.TEXTINPUT, text="10.0.0.1:seven"), key(pygame.K_RETURN)]) is None
    assert "is not an address" in finder.problem


def test_a_friend_gets_in_with_the_line_that_the_host_prints(demo, monkeypatch, capsys):
    def play_the_friend():
        *command, invite = capsys.readouterr().out.splitlines()[-1].split()
        assert command == ["tickwire", "demo", demo.name, "--join"]
        with closing(Link(demo, demo.join(invite, name="Friend"))) as friend:
            while friend.world is None or len(friend.scoreboard()[1]) < 2:
                assert not any(isinstance(event, tw.Ended) for event in friend.endpoint.update())
                yield []
            assert {seat.name for seat in friend.scoreboard()[1].values()} == {"Host", "Friend"}
        yield [key(pygame.K_ESCAPE)]

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(pygame.event, "get", play_the_friend().__next__)
    flags = ["--host", "--bind=127.0.0.1", "--port=0", "--name=Host"]
    monkeypatch.setattr(sys, "argv", ["tickwire", "demo", demo.name, *flags])
    with pytest.raises(SystemExit) as leaving:
        main()
    assert leaving.value.code == 0
