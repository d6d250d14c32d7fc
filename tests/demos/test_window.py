import sys
from contextlib import closing

import pytest

import tickwire as tw
from tests.pygame_kit.conftest import desk  # noqa: F401
from tickwire.cli.main import main
from tickwire.demos import fault
from tickwire.demos.arena.rules import Bolt
from tickwire.demos.catalog import ARENA, DUEL, SKIRMISH
from tickwire.demos.link import Link
from tickwire.demos.rounds import Options, Phase, Ready

pygame = pytest.importorskip("pygame")
if not hasattr(pygame.draw, "aacircle"):
    pytest.skip("the windows need pygame-ce", allow_module_level=True)

from tests.demos.table import Table  # noqa: E402
from tests.pygame_kit.desk import mouse  # noqa: E402
from tickwire.demos import paint  # noqa: E402
from tickwire.demos.app import SIZE, DemoApp  # noqa: E402
from tickwire.demos.paint import colour_of  # noqa: E402


@pytest.fixture
def sit(desk, monkeypatch):  # noqa: F811
    """Opens a guest's window at a table."""
    text = paint.text

    def note(surface, words, *arguments, **anchor):
        desk.drawing.words[words] = area = text(surface, words, *arguments, **anchor)
        return area

    def sit(table, *flags):
        desk.net = table.network
        desk.others.append(table.update)
        flags = flags or ["--join", table.host.host.invite]
        return desk.add(DemoApp(table.demo, flags, name="Guest", network=table.network), SIZE)

    monkeypatch.setattr(paint, "text", note)
    return sit


def lobby(demo):
    return Table(demo, players=1, options=Options(min_players=2, countdown_seconds=0))


def fight_in_a_window(sit, demo):
    table = lobby(demo)
    window = sit(table)
    window.desk.until(lambda: window.shows("Guest (you)"))
    table.host.act([Ready()])
    window.press(pygame.K_RETURN)
    window.desk.until(lambda: Link(demo, window.session).scoreboard()[0].phase is Phase.FIGHT)
    return table, window


def test_a_fight_is_drawn_and_drawing_changes_nothing(sit, demo):
    table, window = fight_in_a_window(sit, demo)
    table.bots = [table.host]
    window.press(pygame.K_F3)
    window.desk.run(1)
    world = Link(demo, window.session).world
    before = tw.checksum(world)
    window.desk.drawing = window
    window.app.draw(pygame.Surface(SIZE), window.session)
    assert tw.checksum(world) == before
    # A write that every frame repeats leaves that checksum alone, but the other player does not share it.
    assert not any(isinstance(event, tw.Desync) for event in table.events)
    assert pygame.mask.from_threshold(window.surface, colour_of(1), (2, 2, 2, 255)).count() > 200


def test_the_winner_is_shown_and_enter_starts_a_rematch(sit):
    table, window = fight_in_a_window(sit, DUEL)
    table.bots = [table.host]
    while table.game.rounds.current.phase is not Phase.RESULT:
        table.run()
        window.app.link.update()
    window.desk.run(0.3)
    assert {"Host wins", "won 1", "Press Enter for a rematch"} <= window.words.keys()
    window.press(pygame.K_RETURN)
    window.desk.until(lambda: table.game.rounds.fighting)
    assert [fighter.health for fighter in table.game.fighters.values()] == [100, 100]


def test_f3_shows_the_network_graph(sit):
    table, window = fight_in_a_window(sit, DUEL)
    table.network.link(window.session, latency=0.04)
    table.bots = [table.host]
    window.desk.run(2)
    labels = {"command delay", "loss", "rollbacks", "round trip"}
    assert not labels & window.words.keys()
    window.press(pygame.K_F3)
    assert labels <= window.words.keys()
    assert "0 ms" not in window.words, "the command delay and the round trip have been measured"


@pytest.mark.parametrize("name", ["\u200b", "\ufe0f"], ids=ascii)
def test_a_guest_with_an_invisible_name_does_not_crash_the_others_windows(sit, name):
    table = lobby(SKIRMISH)
    table.add_guest(name)
    window = sit(table)
    window.desk.until(lambda: name in window.words)


def test_the_mouse_selects_units_and_sends_them(sit):
    table, window = fight_in_a_window(sit, SKIRMISH)
    chosen, *others = table.game.army(1)
    unit = table.game.units[chosen]
    click = [mouse(kind, (unit.x, unit.y)) for kind in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP)]
    window.post(*click, mouse(pygame.MOUSEBUTTONDOWN, (100, 500), pygame.BUTTON_RIGHT))
    window.desk.run(0.3)
    assert table.game.units[chosen].goal == pytest.approx((100, 500), abs=25)
    assert any(table.game.units[other].goal[0] > 600 for other in others)


def test_a_click_in_the_arena_shows_a_bolt_before_the_server_has_it(sit):
    table, window = fight_in_a_window(sit, ARENA)
    table.network.link(window.session, latency=0.1)
    window.post(mouse(pygame.MOUSEBUTTONDOWN, (480, 300)))
    assert any(isinstance(entity, Bolt) for entity in window.session.entities.values())
    assert table.game.bolts_fired == 0
    window.desk.until(lambda: table.game.bolts_fired == 1)


def test_a_key_tapped_within_one_frame_reaches_the_game(sit):
    table, window = fight_in_a_window(sit, DUEL)
    window.press(pygame.K_w)
    window.desk.run(0.3)
    assert table.game.fighters[1].y > 0


@pytest.mark.parametrize("demo", [SKIRMISH, DUEL], ids=lambda demo: demo.name)
def test_x_plants_a_desync_that_is_named_and_repaired(sit, demo, monkeypatch):
    _, window = fight_in_a_window(sit, demo)
    # The fault belongs to a process, and here both players share one.
    is_due = fault.is_due
    monkeypatch.setattr(fault, "is_due", lambda tick: window.desk.drawing is window and is_due(tick))
    window.press(pygame.K_x)
    window.desk.until(lambda: window.shows("Repaired Guest"))
    assert window.shows("-= random.uniform(1, 5)")
    if demo is DUEL:  # the fight goes on, so the report must not hide it
        blue = pygame.mask.from_threshold(window.surface, colour_of(0), (2, 2, 2, 255))
        assert blue.overlap_area(pygame.Mask((960, 200), fill=True), (0, 300)) > 2000


def test_x_in_the_lobby_plants_nothing(sit):
    window = sit(lobby(SKIRMISH))
    window.desk.until(lambda: window.shows("Guest (you)"))
    tick = window.session.tick
    window.press(pygame.K_x)
    assert not fault.is_due(tick)
    assert window.shows("Start a round")


@pytest.mark.parametrize("demo", [SKIRMISH, ARENA], ids=lambda demo: demo.name)
def test_the_join_screen_lists_a_match_and_joins_it(sit, demo):
    table = lobby(demo)
    window = sit(table, "--find")
    window.desk.until(lambda: window.shows(f"1 of {demo.max_players}"))
    window.press(pygame.K_UP, pygame.K_RETURN)
    window.desk.until(lambda: len(table.game.rounds.seats) == 2)


def test_a_friend_gets_in_with_the_line_that_the_host_prints(demo, monkeypatch, capsys):
    def play_the_friend():
        yield []
        *command, invite = capsys.readouterr().out.splitlines()[-1].split()
        assert command == ["tickwire", "demo", demo.name, "--join"]
        with closing(Link(demo, demo.join(invite, name="Friend"))) as friend:
            while friend.world is None or len(friend.scoreboard()[1]) < 2:
                assert not any(isinstance(event, tw.Ended) for event in friend.endpoint.update())
                yield []
            assert {seat.name for seat in friend.scoreboard()[1].values()} == {"Host", "Friend"}
        yield [pygame.Event(pygame.QUIT)]

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(pygame.event, "get", play_the_friend().__next__)
    flags = ["--host", "--bind=127.0.0.1", "--port=0", "--name=Host"]
    monkeypatch.setattr(sys, "argv", ["tickwire", "demo", demo.name, *flags])
    with pytest.raises(SystemExit) as leaving:
        main()
    assert leaving.value.code == 0
