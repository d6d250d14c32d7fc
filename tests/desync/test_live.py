"""The gallery's games in real matches, on the virtual network."""

import functools
import json

import pytest

import tickwire as tw
from tests.desync.gallery import ambient, interface, ordering, outside
from tests.desync.gallery.base import FIRST_BAD_TICK
from tests.desync.gallery.interface import screen
from tests.desync.sides import marked

FRAME_SECONDS = 1 / 60


class Match:
    """Three players. `screens` gives the seats whose machines are unlike the rest."""

    def __init__(self, game, screens=None, **settings):
        self.network = tw.testing.Network(latency=0.02)
        settings.setdefault("check", tw.SyncCheck(every=1))
        host = tw.host(game, players=3, name="Ann", seed=1, network=self.network, **settings)
        self.sessions, self.events = [host], [[]]
        self._game, self.screens = game, screens or {}
        for name in ("Bea", "Cy"):
            self.join(name=name)

    def join(self, **how):
        self.sessions.append(tw.join(self._game, self.sessions[0].address, network=self.network, **how))
        self.events.append([])

    def play(self, seconds, draw=lambda session: None):
        usual = dict(vars(screen))
        for _ in range(round(seconds / FRAME_SECONDS)):
            self.network.advance(FRAME_SECONDS)
            for session, events in zip(self.sessions, self.events, strict=True):
                vars(screen).update(self.screens.get(session.player, {}))
                try:
                    events += session.update()
                finally:
                    vars(screen).update(usual)
                if session.game is not None:
                    draw(session)
        return self

    def seen(self, kind, by=0):
        return [event for event in self.events[by] if isinstance(event, kind)]


@pytest.mark.parametrize("sync", [tw.Lockstep(), tw.Rollback()], ids=["lockstep", "rollback"])
@pytest.mark.parametrize(
    ("game", "odd", "path", "values"),
    [
        (interface.Viewer, {"viewer": 1}, "game.units[7].hp", (90, 100)),
        (interface.Translated, {"language": "fr"}, "game.value", ("sword", "\u00e9p\u00e9e")),
        (interface.OtherBuild, {"build": 2}, "game.units[7].hp", (95, 90)),
    ],
)
def test_one_odd_machine_is_named_to_all_and_repaired(game, odd, path, values, sync):
    match = Match(game, {1: odd}, sync=sync).play(4)
    for seat in range(3):
        (desync,) = match.seen(tw.Desync, seat)
        first = desync.report.differences[0]
        assert (desync.tick, desync.players) == (FIRST_BAD_TICK, (1,))
        assert (first.path, (first.expected, first.actual), first.where) == (path, values, marked(game))
        assert match.seen(tw.Repaired, seat)
        assert match.sessions[seat].tick > 90


@pytest.mark.parametrize(
    ("game", "path", "cause"),
    [
        (ambient.GlobalRandom, "game.units[7].hp", "random.uniform()"),
        (ambient.NumpyRandom, "game.units[7].hp", "numpy.random"),
        (ambient.Uuid, "game.value", "uuid.uuid4()"),
        (ambient.Clock, "game.value", "time.perf_counter_ns()"),
        (ordering.IdAsName, "game.value", "id() differs"),
        (outside.ClassCounter, "game.value", "ClassCounter.next_id"),
        (outside.DefaultArgument, "game.value", "`fallen`"),
    ],
)
def test_machines_that_all_differ_get_the_line_and_the_cause(game, path, cause):
    desync = Match(game).play(2).seen(tw.Desync)[0]
    first = desync.report.differences[0]
    assert (desync.tick, first.path, first.where) == (FIRST_BAD_TICK, path, marked(game))
    assert cause in " ".join(str(desync.report).split())


def once_on_the_host(draw, ticks):
    def maybe(session):
        if session.player == 0 and session.tick >= 10 and not ticks:
            ticks.append(session.tick)
            draw(session.game)

    return maybe


@pytest.mark.parametrize(
    ("draw", "path"),
    [
        (interface.draw_sparks, "game.rng"),
        (interface.draw_sorted, "game.units["),
        (interface.draw_selection, "game.units[3].selected"),
        (interface.draw_kills, "game.kills[1]"),
        (interface.draw_army_size, "game.army_size"),
    ],
)
def test_drawing_that_writes_outvotes_even_the_host_and_blames_no_line(draw, path):
    ticks = []
    match = Match(interface.Drawn).play(3, once_on_the_host(draw, ticks))
    (desync,) = match.seen(tw.Desync, by=2)
    assert (desync.tick, desync.players, desync.report.outside_step) == (ticks[0], (0,), True)
    assert desync.report.differences[0].path.startswith(path)
    assert {difference.where for difference in desync.report.differences} == {None}
    assert match.seen(tw.Repaired)


def test_a_stale_cache_shows_when_a_spectator_joins_late(monkeypatch):
    # The peers share this process, so the spectator, who has no seat, is given a cache of its own.
    route_cost = outside.route_cost.__wrapped__
    caches = [functools.cache(route_cost), functools.cache(route_cost)]
    monkeypatch.setattr(outside, "route_cost", lambda *route: caches[screen.viewer](*route))
    match = Match(outside.StaleCache, spectators=1).play(1)
    match.screens[None] = {"viewer": 1}
    match.join(spectate=True)
    first = match.play(3).seen(tw.Desync, by=3)[0].report.differences[0]
    assert (first.path, first.expected, first.actual) == ("game.value", 10, 11)
    assert not match.seen(tw.Desync)


def test_the_fixed_twins_raise_no_alarm():
    for game in (interface.ScreenFixed, ambient.RandomFixed, outside.CounterFixed, outside.ListFixed):
        match = Match(game, {1: {"viewer": 1, "language": "fr"}}).play(1.5)
        assert not match.seen(tw.Desync)
        assert match.sessions[0].tick > 30
    match = Match(interface.Drawn).play(1.5, lambda session: interface.draw_fixed(session.game))
    assert not match.seen(tw.Desync)
    assert match.sessions[0].tick > 30


def test_changing_a_command_after_sending_it_is_harmless():
    match, route = Match(interface.KeptCommand).play(0.7), [1, 2]
    assert match.sessions[0].send(interface.March(route))
    route.append(3)
    match.play(1.5)
    assert [session.game.value for session in match.sessions] == [[1, 2]] * 3
    assert not match.seen(tw.Desync)


def test_a_saved_report_shows_as_it_did_in_the_match(python, tmp_path):
    check = tw.SyncCheck(every=1, report_dir=tmp_path / "reports")
    match = Match(interface.Viewer, {1: {"viewer": 1}}, check=check).play(3)
    file = next((tmp_path / "reports").iterdir())
    assert python("-m", "tickwire", "report", file).stdout == f"{match.seen(tw.Desync)[0].report}\n"


def test_the_check_plays_the_commands_of_a_replay(python, tmp_path, request):
    match = Match(interface.Marching, record=tmp_path / "match.replay").play(0.7)
    match.sessions[1].send(interface.March([40_404]))
    tick = match.play(0.5).sessions[0].game.value
    match.sessions[0].close()
    game = f"{request.path.parent / 'gallery' / 'interface.py'}:Marching"
    done = python("-m", "tickwire", "check", game, "--replay", "match.replay", "--json")
    report = json.loads(done.stdout)["report"]
    assert (done.returncode, report["tick"], report["where"]) == (1, tick, marked(interface.Marching))


TOWERS = {"arrow": {"cost": 30}}


@tw.game()
class Defence:
    def __init__(self, setup):
        self.towers = []

    def step(self, tick):
        if tick.number % 20 == 0:
            self.towers.append(TOWERS["arrow"])


def test_a_constant_that_a_restore_copies_is_named_with_its_cure():
    with pytest.raises(AssertionError, match=r"(?s)an object of TOWERS.*tw\.asset"):
        tw.testing.check(Defence, ticks=25)
