from contextlib import ExitStack
from urllib.parse import quote

import pytest

import tickwire as tw
from tests.pygame_kit.conftest import desk  # noqa: F401

pygame = pytest.importorskip("pygame")

from tests.pygame_kit.games import Race, draw  # noqa: E402
from tests.pygame_kit.test_assets import mint  # noqa: E402, F401
from tests.pygame_kit.test_smoothing import Named, Slotted  # noqa: E402
from tickwire.pygame import Smoother, assets, font, paint  # noqa: E402
from tickwire.pygame.chat import MAX_CHAT_LINES, Chat  # noqa: E402
from tickwire.pygame.menu import MAX_LISTED  # noqa: E402
from tickwire.pygame.netgraph import MAX_PLAYERS_SHOWN, NetGraph  # noqa: E402
from tickwire.pygame.notices import MAX_BANNERS, MAX_REPORT_LINES, Notices  # noqa: E402
from tickwire.pygame.overlay import MAX_PLAYERS_LISTED  # noqa: E402
from tickwire.pygame.positions import MAX_SEARCHED_COLUMNS, MAX_SMOOTHED_ALIKE, positions_in  # noqa: E402
from tickwire.pygame.profile import MAX_PROFILES, Profile  # noqa: E402
from tickwire.pygame.smoothing import MAX_PAIRED_BY_DISTANCE  # noqa: E402
from tickwire.pygame.window import MAX_PICTURE_SIDE, Canvas  # noqa: E402
from tickwire.state import registry  # noqa: E402


@pytest.fixture
def restore(mint, monkeypatch):  # noqa: F811
    """Restores an asset by a name that another machine chose, in a program that has loaded none."""
    pygame.quit()

    def run(key):
        with monkeypatch.context() as patch:
            patch.setattr(registry, "assets", {})
            data = tw.capture([tw.asset(key, pygame.Surface((1, 1)))])
        registry.assets.pop(repr(key), None)
        return tw.restore(data, mint.Mint)[0]

    yield run
    pygame.quit()


def test_a_font_may_be_only_so_large(restore):
    assert font(None, assets.MAX_FONT_SIZE).get_height() > 1000
    with pytest.raises(tw.Error, match="size"):
        font(None, assets.MAX_FONT_SIZE + 1)
    with pytest.raises(tw.StateError, match="not declared"):
        restore(f"font{assets.MAX_FONT_SIZE + 1}:")


def test_a_restore_opens_only_so_many_fonts(restore):
    assert all(restore(f"font{size + 1}:") for size in range(assets.MAX_FONTS_ON_DEMAND))
    with pytest.raises(tw.StateError, match="not declared"):
        restore(f"font{assets.MAX_FONTS_ON_DEMAND + 1}:")


def test_a_restore_loads_only_so_many_files(restore, monkeypatch):
    monkeypatch.setattr(assets, "MAX_ASSETS_ON_DEMAND", 1)
    assert restore("image:art/gold%20coin.png").get_size() == (3, 2)
    with pytest.raises(tw.StateError, match="not declared"):
        restore("sound:art/ding.wav")


@pytest.mark.parametrize("folder", ["./art", "art/", "art/../art", "../mint/art"])
def test_a_restore_does_not_load_one_file_under_many_names(restore, folder):
    with pytest.raises(tw.StateError, match="not declared"):
        restore("image:" + quote(f"{folder}/gold coin.png"))


def test_a_picture_may_be_only_so_wide():
    assert Canvas((MAX_PICTURE_SIDE, 1)).surface.get_width() == MAX_PICTURE_SIDE
    with pytest.raises(tw.Error, match="size= takes"):
        Canvas((MAX_PICTURE_SIDE + 1, 1))


def test_one_window_too_many_is_told_to_close_another(desk):  # noqa: F811
    with ExitStack() as stack:
        for _ in range(MAX_PROFILES):
            stack.callback(Profile(Race, None).close)
        with pytest.raises(tw.Error, match="Close one of its windows"):
            Profile(Race, None)


def test_a_line_that_is_too_long_is_cut_or_wrapped_whole(desk):  # noqa: F811
    words = "i" * (paint.MAX_LINE_CHARS + 1)
    assert paint.shortened(words, 12, 1e6) == words[:-1] + "…"
    assert paint.wrapped(words, 12, 1e6) == (words[:-1], "i")


@pytest.fixture
def drawn(desk, monkeypatch):  # noqa: F811
    words, text = [], paint.text
    monkeypatch.setattr(
        paint,
        "text",
        lambda surface, line, *more, **anchor: words.append(line) or text(surface, line, *more, **anchor),
    )
    return words


def test_the_oldest_line_of_chat_goes(drawn):
    chat, surface = Chat(bool), pygame.Surface((400, 2000))
    for number in range(MAX_CHAT_LINES + 1):
        chat.add(str(number))
    chat.draw(surface, surface.get_rect(), 1.0, False)
    assert sorted(map(int, filter(None, drawn))) == [*range(1, MAX_CHAT_LINES + 1)]


def roster(lags):
    return {player: tw.RosterEntry(f"p{player}", 0.1, 0.0, lag) for player, lag in enumerate(lags)}


def test_the_graph_leaves_out_a_player_who_does_not_lag(drawn):
    NetGraph().draw(pygame.Surface((960, 540)), roster([None] * MAX_PLAYERS_SHOWN + ["link"]))
    shown = [int(line[1:]) for line in drawn if line.startswith("p")]
    assert shown == [*range(MAX_PLAYERS_SHOWN - 1), MAX_PLAYERS_SHOWN]


def test_banners_and_a_report_take_only_so_many_lines(drawn, tmp_path):
    class Report:
        tick = 1

        def __bytes__(self):
            return b""

        def __str__(self):
            return "headline\n\n" + "\n".join(["cause"] * MAX_REPORT_LINES)

    notices = Notices(Chat(bool), tmp_path)
    notices.follow(roster(["link"] * (MAX_BANNERS + 1)), 1)
    notices.note(tw.Desync(1, (0,), Report()), None)
    notices.draw(pygame.Surface((960, 1000)), None)
    assert sum("connection is slow" in line for line in drawn) == MAX_BANNERS
    assert drawn.count("headline") + drawn.count("cause") == MAX_REPORT_LINES


def test_the_waiting_room_counts_the_players_that_it_does_not_list(desk):  # noqa: F811
    host = desk.open(Race, draw, "--host", players=MAX_PLAYERS_LISTED + 2, window=(480, 1200))
    desk.others += [
        tw.join(Race, host.app.link.invite, network=desk.net).update for _ in range(MAX_PLAYERS_LISTED)
    ]
    desk.until(lambda: host.shows("and 1 more"))


def test_the_menu_leaves_out_the_oldest_save(desk):  # noqa: F811
    (desk.folder / "saves").mkdir(parents=True)
    for number in range(MAX_LISTED + 1):
        (desk.folder / "saves" / f"s{number:03}.save").touch()
    window = desk.open(Race, draw, window=(480, 2400))
    window.click("Resume a saved match")
    assert [number for number in range(MAX_LISTED + 1) if not window.shows(f"s{number:03}")] == [0]


@pytest.mark.parametrize("past", [0, 1])
def test_a_swarm_is_not_smoothed_and_the_rest_is(past):
    state = {"hero": Slotted(0.0), "swarm": [Slotted(0.0) for _ in range(MAX_SMOOTHED_ALIKE + past)]}
    assert sum(len(each.owners) for each in positions_in(state)) == 1 + (0 if past else MAX_SMOOTHED_ALIKE)


@pytest.mark.parametrize("past", [0, 1])
def test_a_position_that_lies_too_deep_is_not_smoothed(past):
    state = Slotted(0.0)
    for _ in range(MAX_SEARCHED_COLUMNS - 1 + past):
        state = [state]
    assert len(positions_in(state)) == 1 - past


@tw.game()
class Flock:
    """Its birds are made anew on every tick, so only their places tell which is which."""

    def __init__(self, setup):
        self.count, self.birds = setup.seed, []

    def step(self, tick):
        self.birds = [Named(float(tick.number), 100.0 * row) for row in range(self.count)]


@pytest.mark.parametrize("past", [0, 1])
def test_too_many_items_to_pair_by_distance_are_drawn_where_they_are(past):
    net, smoother, drawn_at = tw.testing.Network(), Smoother(), set()
    host = tw.host(Flock, seed=MAX_PAIRED_BY_DISTANCE + past, network=net)
    while host.tick < 10:
        net.advance(1 / 100)
        smoother.update(host)
        with smoother.drawing(1 / 100):
            drawn_at |= {bird.x for bird in host.game.birds} if host.game else set()
    assert all(x.is_integer() for x in drawn_at) == bool(past)
