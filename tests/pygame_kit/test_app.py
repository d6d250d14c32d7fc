import random

import pytest

import tickwire as tw
from tickwire.service.worker import Worker

pygame = pytest.importorskip("pygame")

from tests.pygame_kit.desk import key, mouse  # noqa: E402
from tests.pygame_kit.games import MODES, Finish, Keys, Race, ServedRace, draw, runners  # noqa: E402
from tests.relay.rig import virtual_relay  # noqa: E402
from tickwire.pygame import Menu, Overlay, Smoother, run  # noqa: E402

in_each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def match(desk, game=Race, **settings):
    host = desk.open(game, draw, "--host", "--name=Ann", **settings)
    guest = desk.open(game, draw, "--join", host.app.link.invite, "--name=Bob", **settings)
    desk.until(lambda: host.is_playing and guest.is_playing and len(runners(guest.session)) == 2)
    return host, guest


@in_each_mode
def test_solo_by_keyboard(desk, mode):
    window = desk.open(draw=draw, controls=lambda session: Keys(right=True), **mode)
    window.press(pygame.K_RETURN)
    desk.run(1)
    x = runners(window.session)[0].x
    assert x > 60
    assert window.surface.get_at((round(x) + 2, 105)) == pygame.Color("tomato")


@in_each_mode
def test_hosting_and_joining_by_mouse_with_a_copied_invite(desk, mode):
    host, guest = (desk.open(draw=draw, players=2, **mode) for _ in range(2))
    host.click("Name")
    host.type("Ann")
    host.click("Host a match")
    host.click("Host")
    desk.until(lambda: host.shows("Waiting for 1 more player") and host.shows("Ann"))
    host.click("Copy the invite")
    assert host.shows("on the clipboard")
    guest.click("Join a match")
    guest.click("Paste")
    guest.click("Join")
    desk.until(lambda: host.is_playing and guest.is_playing and len(runners(guest.session)) == 2)
    assert (host.session.player, guest.session.player) == (0, 1)


@pytest.mark.parametrize("size", [(200, 150), (320, 240), (300, 900), (1600, 300)], ids=str)
def test_the_keyboard_brings_every_row_into_a_window_of_any_size(desk, size):
    window = desk.open(Race, draw, window=size)
    for words in "Host a match", "Join a match", "Quit", "Name":
        window.press(pygame.K_DOWN)
        assert window.surface.get_rect().contains(window.words[words])


def test_the_wheel_scrolls_a_small_window(desk):
    window = desk.open(Race, draw, window=(240, 160))
    assert not window.surface.get_rect().contains(window.words["Quit"])
    window.post(pygame.event.Event(pygame.MOUSEWHEEL, y=-9))
    pygame.event.clear()
    window.click("Quit")
    assert pygame.event.peek(pygame.QUIT)


def test_a_listed_match_asks_for_its_password_until_it_is_right(desk):
    desk.open(Race, draw, "--host", "--name=Ann", "--password=plum")
    guest = desk.open(Race, draw, "--find")
    desk.until(lambda: guest.shows("password · 1 of 2"))
    guest.click("Ann")
    assert guest.shows("needs its password")
    guest.type("pear")
    assert not guest.shows("pear")
    guest.press(pygame.K_RETURN)
    desk.until(lambda: guest.app.link is None and guest.shows("assword"))
    guest.post(key(pygame.K_BACKSPACE, pygame.KMOD_CTRL))
    guest.type("plum")
    guest.press(pygame.K_RETURN)
    desk.until(lambda: guest.is_playing)


@pytest.fixture
def relay(desk):
    relay = virtual_relay(desk.net)
    desk.others.append(relay.update)
    return relay.name


@in_each_mode
def test_the_waiting_room_shows_a_code_that_a_friend_types(desk, mode, relay):
    host = desk.open(draw=draw, players=2, relay=relay, **mode)
    host.click("Host a match")
    host.click("Host")
    desk.until(lambda: host.shows("Copy the code"))
    host.click("Copy the code")
    code = pygame.scrap.get_text()
    assert len(code) == 9
    assert code in host.words
    guest = desk.open(draw=draw, relay=relay, **mode)
    guest.click("Join a match")
    guest.type(code.lower())
    guest.press(pygame.K_RETURN)
    desk.until(lambda: host.is_playing and guest.is_playing)
    guest.press(pygame.K_ESCAPE)
    desk.until(lambda: code in guest.words)


def test_a_match_is_on_the_list_of_the_relay_only_if_its_host_says_so(desk, relay):
    desk.open(Race, draw, "--host", "--name=Shy", "--no-advertise", relay=relay)
    host = desk.open(Race, draw, "--name=Ann", "--no-advertise", relay=relay)
    for words in "Host a match", "List it on the relay, for anyone", "Host":
        host.click(words)
    guest = desk.open(Race, draw, "--find", "--relay", relay)
    desk.until(lambda: guest.shows("relay · 1 of 2"))
    assert not guest.shows("Shy")
    guest.click("Ann")
    desk.until(lambda: host.is_playing and guest.is_playing)


def test_the_menu_asks_a_worker_for_rooms_and_rejoins_one_by_its_code(desk):
    relay = virtual_relay(desk.net, token="key")
    desk.others.append(relay.update)
    first, second, third = (desk.open(ServedRace, draw, relay=relay.name, rooms=True) for _ in "123")
    first.click("Quick match")
    desk.until(lambda: first.shows("No worker on the relay"))
    first.click("Menu")
    desk.others.append(Worker(ServedRace, f"key@{relay.name}", network=desk.net).update)
    for window, button in ((first, "Quick match"), (second, "Quick match"), (third, "Private room")):
        window.click(button)
        desk.until(lambda window=window: window.is_playing and window.session.code)
    code = third.session.code
    assert first.session.code == second.session.code != code
    third.close()
    again = desk.open(ServedRace, draw, "--rejoin", relay=relay.name, rooms=True)
    desk.until(lambda: again.is_playing and again.session.code)
    assert (again.session.code, again.session.player) == (code, 0)


def test_the_waiting_room_says_that_the_relay_does_not_answer(desk):
    host = desk.open(ServedRace, draw, "--host", players=2, relay="10.9.9.9:7778")
    desk.until(lambda: host.shows("Asking the relay"))
    desk.until(lambda: host.shows("The relay does not answer"))


@pytest.mark.parametrize("guest_agrees", [True, False])
def test_a_direct_path_is_offered_with_its_warning_and_needs_both_ends(desk, relay, guest_agrees):
    host = desk.open(Race, draw, relay=relay, players=2, max_players=3)
    host.click("Host a match")
    assert host.shows("see each other's IP address")
    host.click("Connect directly to friends")
    host.click("Host")
    desk.until(lambda: host.app.link.code)
    guest = desk.open(Race, draw, "--find", relay=relay, punch=True)
    guest.type(host.app.link.code)
    if not guest_agrees:
        guest.click("Connect directly to friends")
    guest.click("Join")
    desk.until(lambda: guest.is_playing)
    guest.press(pygame.K_F3)
    desk.run(2)
    assert ("direct" if guest_agrees else "relay") in guest.words
    guest.close()
    desk.run(0.5)
    again = desk.open(Race, draw, "--rejoin", relay=relay, punch=True)
    desk.run(2)
    assert again.session.stats.route == ("direct" if guest_agrees else "relay")


def test_a_mistyped_address_is_explained(desk):
    window = desk.open(Race, draw, "--find")
    window.type("10.0.0.1:seven")
    window.press(pygame.K_RETURN)
    assert window.shows("is not an address")


def test_a_second_host_on_one_machine_takes_another_port(desk):
    first, second = (desk.open(Race, draw, "--host", bind="10.9.9.9") for _ in range(2))
    assert first.session.address[1] == 7777 != second.session.address[1]
    with pytest.raises(tw.Error, match="already in use"):
        desk.open(Race, draw, "--host", "--port=7777", bind="10.9.9.9")


@in_each_mode
def test_chat_takes_the_keys_from_the_game_and_stays_text(desk, mode):
    heard = []
    host, guest = match(desk, controls=lambda _: Keys(True), on_event=lambda e, _: heard.append(e), **mode)
    guest.post(key(pygame.K_t), pygame.event.Event(pygame.TEXTINPUT, text="t"))
    desk.run(0.5)
    x = runners(guest.session)[1].x
    guest.type("{0} <b>%s\0\u200b")
    guest.press(pygame.K_a)
    desk.run(0.2)
    assert runners(guest.session)[1].x == x
    guest.press(pygame.K_RETURN)
    desk.run(0.5)
    assert {"Bob: ", "{0} <b>%s"} <= host.words.keys()
    assert runners(guest.session)[1].x > x
    assert tw.Chat(1, "Bob", "{0} <b>%s") in heard
    assert [each.key for each in heard if getattr(each, "type", None) == pygame.KEYDOWN] == [pygame.K_t]


def test_chat_works_in_the_waiting_room(desk):
    host = desk.open(Race, draw, "--host", players=3)
    guest = desk.open(Race, draw, "--join", host.app.link.invite)
    desk.until(lambda: guest.shows("Chat"))
    guest.click("Chat")
    guest.type("ready?")
    guest.press(pygame.K_RETURN)
    desk.until(lambda: host.shows("ready?"))


def test_a_game_keeps_a_key_by_returning_true(desk):
    host, _ = match(desk, on_event=lambda event, _: getattr(event, "key", None) == pygame.K_t)
    host.press(pygame.K_t)
    assert host.is_playing
    host.press(pygame.K_ESCAPE)
    assert host.shows("Back to the game")


def test_the_game_gets_the_mouse_in_its_own_picture(desk, monkeypatch):
    seen = {}

    def on_event(event, session):
        if getattr(event, "type", None) == pygame.MOUSEBUTTONDOWN:
            seen.update(
                event=event.pos, asked=pygame.mouse.get_pos(), size=pygame.display.get_surface().get_size()
            )

    monkeypatch.setattr(pygame.mouse, "get_pos", lambda: (300, 50))
    window = desk.open(Race, draw, "--solo", on_event=on_event, size=(100, 100), window=(600, 400))
    desk.until(lambda: window.is_playing)
    window.post(mouse(pygame.MOUSEBUTTONDOWN, (300, 50)))
    assert seen == {"event": (50, 12), "asked": (50, 12), "size": (100, 100)}
    assert pygame.mouse.get_pos() == (300, 50)
    assert [window.surface.get_at((x, 5)) for x in (50, 300)] == [
        pygame.Color("black"),
        pygame.Color("darkgreen"),
    ]


def test_it_says_who_lags_and_why(desk):
    host, guest = match(desk, absent_after=2.0)
    desk.net.link(guest.session, latency=0.25)
    desk.until(lambda: host.shows("Bob's connection is slow") and guest.shows("Your connection is slow"))
    desk.net.link(guest.session, latency=0.02)
    desk.net.isolate(guest.session)
    desk.until(lambda: host.shows("Waiting for Bob: nothing is getting through"))
    desk.net.heal()
    desk.net.slow(guest.session, step=0.045)
    desk.until(lambda: host.shows("Bob's computer cannot keep up"))


def test_it_says_who_comes_and_goes(desk):
    host, guest = match(desk, max_players=3, players=2, absent_after=1.0)
    assert not host.shows("joined")
    third = desk.open(Race, draw, "--join", host.app.link.invite, "--name=Cy")
    desk.until(lambda: guest.shows("Cy joined"))
    desk.net.isolate(third.session)
    desk.until(lambda: guest.shows("Playing on without Cy"))
    desk.net.heal()
    desk.until(lambda: guest.shows("Cy is back") and not guest.shows("without"))
    host.press(pygame.K_ESCAPE)
    host.click("Leave")
    desk.until(lambda: guest.shows("Ann left") and guest.shows("is now the host"))
    assert host.shows("Rejoin the last match")


def test_the_menu_pauses_for_everyone(desk):
    host, guest = match(desk)
    guest.press(pygame.K_ESCAPE)
    guest.click("Pause")
    desk.until(lambda: host.shows("Bob paused") and guest.shows("Unpause"))
    guest.click("Unpause")
    desk.until(lambda: not host.shows("paused"))


FAULTY = []


@tw.game()
class Drifting(Race):
    def step(self, tick):
        self.runners["luck"] = FAULTY[0].drawing is FAULTY[1] and tick.number == 20 and random.random()


def test_a_desync_is_shown_and_its_report_saved(desk, capsys):
    host = desk.open(Drifting, lambda *_: None, "--host")
    guest = desk.open(Drifting, lambda *_: None, "--join", host.app.link.invite, "--name=Bob")
    FAULTY[:] = desk, guest
    desk.until(lambda: host.shows("Repaired Bob"))
    assert host.shows("Desync on tick 20")
    report = desk.folder / "reports" / "desync-tick20.report"
    assert report.read_bytes().startswith(b"tickwire report")
    assert str(report) in capsys.readouterr().out
    host.press(pygame.K_ESCAPE)
    assert host.is_playing
    assert not host.shows("Desync")


def test_a_player_who_timed_out_rejoins_in_the_same_seat(desk):
    host, guest = match(desk, timeout=1.5, max_players=3, players=2)
    desk.net.isolate(guest.session)
    desk.until(lambda: "Rejoin" in guest.words and host.shows("Bob lost the connection"))
    assert not guest.shows("seat=")
    guest.click("Rejoin")
    desk.until(lambda: guest.is_playing)
    assert guest.session.player == 1


@pytest.mark.parametrize("game", [Race, ServedRace])
def test_a_player_whose_program_was_closed_rejoins_in_the_same_seat(desk, game):
    _, guest = match(desk, game, max_players=3, players=2)
    guest.close()
    desk.run(0.5)
    again = desk.open(game, draw)
    again.click("Rejoin the last match")
    desk.until(lambda: again.is_playing)
    assert again.session.player == 1


@in_each_mode
def test_a_finished_match_shows_its_result_and_is_not_offered_again(desk, mode):
    host, guest = match(desk, **mode)
    guest.session.send(Finish("Bob wins"))
    desk.until(lambda: host.shows("Bob wins") and guest.shows("Bob wins"))
    guest.press(pygame.K_SPACE)
    assert guest.shows("Bob wins"), "a key that was meant for the game does not close it"
    guest.click("Menu")
    assert guest.shows("Play solo")
    assert not guest.shows("Rejoin")


@pytest.mark.parametrize("button", ["Host", "Play solo"])
def test_a_match_is_saved_and_resumed_from_the_menus(desk, button):
    host, guest = match(desk, controls=lambda _: Keys(True))
    desk.run(0.5)
    guest.press(pygame.K_ESCAPE)
    guest.click("Save")
    saved = guest.session.tick
    host.close()
    guest.close()
    host, guest = (desk.open(Race, draw) for _ in range(2))
    guest.click("Resume a saved match")
    guest.press(pygame.K_RETURN)
    guest.click(button)
    if button == "Host":
        pygame.scrap.put_text(guest.app.link.invite)
        host.click("Join a match")
        host.post(key(pygame.K_v, pygame.KMOD_CTRL), key(pygame.K_RETURN))
        desk.until(lambda: host.is_playing)
        assert host.session.player == 0
    desk.until(lambda: guest.is_playing and guest.session.tick > saved + 5, within=1)
    assert guest.session.player == 1
    assert guest.session.game.runners[1].x > 50


def test_a_save_is_offered_as_soon_as_its_match_is_left(desk):
    window = desk.open(Race, draw, "--solo")
    desk.until(lambda: window.is_playing)
    window.press(pygame.K_ESCAPE)
    window.click("Save")
    window.click("Leave")
    assert window.shows("Resume a saved match")


def test_on_event_may_ask_every_event_for_its_type(desk):
    types = []
    window = desk.open(Race, draw, "--solo", on_event=lambda event, _: types.append(event.type))
    desk.until(lambda: window.is_playing)
    window.press(pygame.K_SPACE)
    assert {"Started", pygame.KEYDOWN} <= set(types)


def test_a_served_match_is_saved_and_resumed_by_its_host(desk):
    host, guest = match(desk, ServedRace, controls=lambda _: Keys(True))
    desk.run(0.5)
    assert not guest.shows("Ann joined")
    for window in host, guest:
        window.press(pygame.K_ESCAPE)
    assert guest.shows("Ann")
    assert "Save" not in guest.words
    host.click("Save")
    host.close()
    guest.close()
    host = desk.open(ServedRace, draw)
    host.click("Resume a saved match")
    host.press(pygame.K_RETURN, pygame.K_RETURN)
    guest = desk.open(ServedRace, draw, "--join", host.app.link.invite)
    desk.until(lambda: host.is_playing and guest.is_playing)
    assert (host.session.player, guest.session.player) == (0, 1)
    assert guest.session.entities[1].x > 40


def test_a_solo_match_stands_still_under_the_menu_and_goes_on_from_its_autosave(desk, tmp_path):
    settings = {"controls": lambda _: Keys(True), "autosave": tmp_path / "world.save"}
    window = desk.open(Race, draw, "--solo", **settings)
    desk.run(0.5)
    window.press(pygame.K_ESCAPE)
    desk.run(0.2)
    tick = window.session.tick
    desk.run(0.5)
    assert window.session.tick == tick
    window.close()
    window = desk.open(Race, draw, "--solo", **settings)
    desk.run(0.3)
    assert window.session.tick > tick


def test_the_name_is_kept_unless_a_flag_gave_it(desk):
    for flags, typed in ((), "Ann"), (("--name=Other",), ""):
        window = desk.open(Race, draw, *flags)
        window.click("Name")
        window.type(typed)
        window.click("Play solo")
        window.close()
    assert desk.open(Race, draw).shows("Ann")


def test_each_match_gets_a_recording_of_its_own(desk, tmp_path):
    for _ in range(2):
        window = desk.open(Race, draw, "--solo", record=tmp_path / "race.replay")
        desk.run(0.2)
        window.close()
    assert sorted(path.name for path in tmp_path.glob("*.replay")) == ["race-2.replay", "race.replay"]


@pytest.mark.parametrize("game", [Race, ServedRace])
def test_a_spectator_is_asked_for_no_controls(desk, game):
    host, _ = match(desk, game, spectators=1)
    flags = "--join", host.app.link.invite, "--spectate"
    watcher = desk.open(game, draw, *flags, controls=lambda session: 1 / 0)
    desk.until(lambda: watcher.is_playing)
    desk.run(0.1)
    assert watcher.session.player is None


@pytest.mark.parametrize(
    ("game", "arguments", "message"),
    [
        (Race, {"tickrate": 60}, "tw.host has no setting tickrate="),
        (ServedRace, {"sync": tw.Rollback()}, "tw.serve, .* has no setting sync="),
        (Race, {"size": 640}, "size= takes a width and a height"),
        (Race, {"controls": Keys()}, "controls must be a function"),
        (Keys, {}, "is not a game"),
    ],
)
def test_a_wrong_argument_is_named_before_any_window(desk, game, arguments, message):
    with pytest.raises(tw.Error, match=message):
        run(game, draw, argv=[], **arguments)


def test_run_plays_until_the_window_is_closed(desk, capsys, monkeypatch):
    def draw_then_quit(screen, session):
        sizes.add(screen.get_size())
        pygame.event.post(pygame.event.Event(pygame.QUIT))

    sizes = set()
    monkeypatch.setattr("sys.argv", ["main.py", "--host", "--bind=127.0.0.1", "--port=0"])
    assert run(Race, draw_then_quit, size=(64, 48), max_players=2) is None
    assert sizes == {(64, 48)}
    assert "Invite: tw" in capsys.readouterr().out


def test_a_game_with_its_own_loop_uses_the_parts_alone(desk):
    screen, menu = pygame.Surface((480, 400), depth=32), Menu(Race, argv=[], network=desk.net, name="Ann")
    assert menu.frame(screen, []) is None
    link = menu.frame(screen, map(key, [pygame.K_DOWN, pygame.K_RETURN, pygame.K_RETURN]))
    guest = tw.join(Race, link.invite, network=desk.net)
    overlay, smoother = Overlay(guest), Smoother()

    def frame():
        link.update()
        for event in smoother.update(guest):
            overlay.handle(event)
        overlay.draw(screen, 1 / 60)

    desk.others.append(frame)
    desk.until(lambda: not overlay.has_focus)
    assert overlay.handle(key(pygame.K_ESCAPE))
    for code in pygame.K_UP, pygame.K_RETURN:
        overlay.handle(key(code))
    assert overlay.choice == "leave"
    menu.close()


def test_state_that_cannot_be_captured_comes_with_a_short_traceback(desk):
    @tw.game()
    class Painted:
        def __init__(self, setup):
            self.image = pygame.Surface((1, 1))

        def step(self, tick):
            pass

    with pytest.raises(tw.StateError, match=r"game\.image") as caught:
        run(Painted, draw, argv=["--solo"])
    assert len(caught.traceback) <= 3
