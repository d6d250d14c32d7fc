"""A report names the line that the author must change, in a live match."""

import functools
import os
import random
import re
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

import tickwire as tw
from tests.desync.sides import marked
from tests.match.table import Table
from tickwire.desync.report import decode_report
from tickwire.match import compression
from tickwire.match.peer.diagnosis import MAX_WATCH_SECONDS

CAUSE, BAD_TICK, SECRET, PIN = "# cause", 40, "walrus-93b1", 7 * 1234567

menu = SimpleNamespace(detail=4, sound=True, name="")
played = []
plays = Counter()
WORD = re.compile("[a-z]+")


class Account:
    def __init__(self):
        self.pin = int(os.environ.get("HILL_PIN", "0"))


account = Account()


@tw.local("chosen")
class Ant:
    chosen = False

    def __init__(self, number):
        self.number, self.x, self.load = number, 0, 0

    def walk(self):
        self.x += 1

    def carry(self, crumbs):
        self.load += crumbs


class Hill:
    """Each machine's `menu` is set by the table."""

    size = 5

    def __init__(self, setup):
        self.rng = tw.Random(setup.seed)
        self.ants = [Ant(number) for number in range(self.size)]
        self.notes = []

    def step(self, tick):
        for ant in self.ants:
            ant.walk()
        if menu.sound:
            played.append(tick.number)
            del played[:-3]
        if tick.number == BAD_TICK:
            self.ants[-2].carry(self.crumbs())


def samples():
    count = menu.detail  # cause
    return [number * 3 % 7 for number in range(count)]


@tw.game()
class InHelper(Hill):
    def crumbs(self):
        return sum(samples())


@tw.game()
class InBranch(Hill):
    def crumbs(self):
        crumbs = 1
        if menu.detail > 4:  # cause
            crumbs = 2
        return crumbs


@tw.game()
class InGenerator(Hill):
    def workers(self):
        for ant in self.ants:
            if ant.number == 3 and menu.detail > 4:  # cause
                continue
            yield ant

    def crumbs(self):
        return len(list(self.workers()))


@tw.game()
class InLongStatement(Hill):
    def crumbs(self):
        return max(
            1,
            menu.detail,  # cause
            2,
        )


@tw.game()
class InConstructor(Hill):
    class Egg:
        def __init__(self):
            self.weight = menu.detail  # cause

    def crumbs(self):
        self.notes.append(self.Egg())
        return 0


@tw.game()
class Unshared(Hill):
    def crumbs(self):
        luck = random.random()  # cause
        return 1 + luck


@tw.game()
class LocalAttribute(Hill):
    def crumbs(self):
        if self.ants[0].chosen:  # cause
            return 2
        return 1


@functools.cache  # cause
def farthest(hill):
    return hill.ants[0].x


@tw.game()
class StaleCache(Hill):
    def crumbs(self):
        return farthest(self)


@tw.game()
class Login(Hill):
    def crumbs(self):
        login = os.environ.get("HILL_LOGIN", "")  # cause
        return len(login)


@tw.game()
class Nickname(Hill):
    def crumbs(self):
        return len(menu.name)  # cause


@tw.game()
class Pin(Hill):
    def crumbs(self):
        return 2 if account.pin else 1  # cause


@tw.game()
class AmongInnocentCalls(Hill):
    @property
    def tip(self):
        return menu.detail  # cause

    def crumbs(self):
        plays["crumbs"] += 1
        return sum(len(word) for word in ("an", "ant") if WORD.match(word)) + self.tip


@tw.game()
class Crowded(InHelper):
    size = 5000


@tw.game()
class Lasting(Hill):
    def step(self, tick):
        self.ants[0].carry(menu.detail if tick.number >= BAD_TICK else 0)  # cause


@tw.game()
class Sound(Hill):
    def crumbs(self):
        return 1


class Machines(Table):
    """Three players, of whom the last has other settings. `draw` runs on that one after each update."""

    def __init__(self, game, draw=lambda game: None, seed=0, loss=0.0, **settings):
        super().__init__(game, seed=seed, loss=loss)
        self.draw = draw
        self.odd = None
        self.sessions_by_id = self.start(3, **{"check": tw.SyncCheck(every=1), **settings})
        self.odd = self.sessions_by_id[2]

    def update(self, session):
        is_odd = session is self.odd
        vars(menu).update(detail=6 if is_odd else 4, sound=not is_odd, name=SECRET * is_odd)
        account.pin = PIN * is_odd
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HILL_LOGIN", SECRET * is_odd)
            super().update(session)
        if is_odd and session.game:
            self.draw(session.game)

    def reports(self, count=1):
        self.until(lambda: all(len(self.events(each, tw.Desync)) >= count for each in self.sessions))
        return [self.events(each, tw.Desync)[count - 1].report for each in self.sessions_by_id]


WAYS = {"lockstep": {}, "rollback": {"sync": tw.Rollback()}, "sparse": {"check": tw.SyncCheck(every=13)}}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("game", "holder"),
    [
        (InHelper, samples),
        *((each, each) for each in (InBranch, InGenerator, InLongStatement, InConstructor, Unshared)),
    ],
)
def test_a_read_from_outside_is_named_and_a_harmless_one_before_it_is_not(game, holder, way):
    reports = Machines(game, **WAYS[way]).reports()
    assert {report.cause_at for report in reports} == {marked(holder, CAUSE)}
    assert len(str(reports[0]).splitlines()) <= 30


def test_the_report_gives_the_cause_first_with_both_values():
    report = Machines(InHelper).reports()[0]
    text = " ".join(str(report).split())
    assert text.index("count = menu.detail") < text.index("self.load += crumbs")
    assert (
        "menu.detail, which is not part of the game. It is 4 on the expected side, and 6 on the differing"
        in text
    )
    assert decode_report(bytes(report)).cause_at == report.cause_at


def test_a_sum_and_a_regex_are_not_blamed_and_a_counter_is_left_alone():
    plays.clear()
    assert Machines(AmongInnocentCalls).reports()[0].cause_at == marked(AmongInnocentCalls, CAUSE)
    # Once on each machine, and at most twice more on each of the two that examine it.
    assert 3 <= plays["crumbs"] <= 7


def test_a_local_attribute_that_the_interface_sets():
    def choose(game):
        game.ants[0].chosen = True

    assert Machines(LocalAttribute, choose).reports()[0].cause_at == marked(LocalAttribute, CAUSE)


def test_a_cache_that_drawing_fills():
    assert Machines(StaleCache, farthest).reports()[0].cause_at == marked(farthest.__wrapped__, CAUSE)


@pytest.mark.parametrize(("game", "secret"), [(Login, SECRET), (Nickname, SECRET), (Pin, str(PIN))])
def test_a_private_value_is_shown_only_on_the_machine_that_read_it(game, secret, monkeypatch):
    findings, unpack = [], compression.unpack_finding
    monkeypatch.setattr(
        compression, "unpack_finding", lambda data: findings.append(unpack(data)) or findings[-1]
    )
    host, guest, odd = Machines(game).reports()
    assert host.cause_at == marked(game, CAUSE)
    assert secret in str(odd)
    assert any(findings)
    shared = str(host), str(guest), repr(odd), str(decode_report(bytes(odd))), repr(findings)
    assert not any(secret[:6] in text for text in shared)


def test_a_cause_that_outlives_the_repair_is_named_each_time():
    table = Machines(Lasting)
    assert [table.reports(count)[0].cause_at for count in (1, 2, 3)] == [marked(Lasting, CAUSE)] * 3


def test_a_large_game_is_repaired_before_its_cause_is_known_and_told_in_order():
    table = Machines(Crowded, check=tw.SyncCheck(every=10))
    host, odd = table.sessions_by_id[0], table.odd
    table.until(lambda: odd.game.ants[-2].load)
    table.until(lambda: odd.game.ants[-2].load == host.game.ants[-2].load)
    assert not table.events(odd, tw.Desync)
    table.until(lambda: table.events(odd, tw.Repaired))
    desync, _ = table.events(odd, tw.Desync | tw.Repaired)
    assert (desync.report.cause_at, desync.report.differences[0].path) == (
        marked(samples, CAUSE),
        "game.ants[4998].load",
    )


def test_a_desync_is_told_though_the_host_leaves_before_its_report():
    table = Machines(Crowded, check=tw.SyncCheck(every=10))
    host, guest, odd = table.sessions_by_id
    table.until(lambda: odd.game.ants[-2].load)
    table.until(lambda: odd.game.ants[-2].load == host.game.ants[-2].load)
    host.close()
    table.until(lambda: table.events(guest, tw.HostChanged))
    assert [(each.tick, each.players) for each in table.events(guest, tw.Desync)] == [(BAD_TICK, (2,))]


def assigns(game):
    game.ants[1].load = 9  # cause


def sorts(game):
    ants = game.ants
    ants.sort(key=lambda ant: -ant.number)  # cause


def draws_a_number(game):
    game.ants[0].x += 5
    game.ants[0].x -= 5
    return game.rng.random()  # cause


def calls_a_rule(game):
    game.ants[3].carry(1)  # cause


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("draw", [assigns, sorts, draws_a_number, calls_a_rule])
def test_a_write_by_drawing_code_is_named_when_it_comes_again(draw, way):
    table = Machines(Sound, draw, **WAYS[way])
    report = table.reports(2)[0]
    assert (report.outside_step, report.cause_at) == (True, marked(draw, CAUSE))
    for session in table.sessions:
        session.close()
    assert sys.gettrace() is None


def test_the_watch_on_drawing_code_ends_by_itself():
    table = Machines(Sound, tick_rate=2)
    table.odd.game.ants[0].load = 1
    table.reports()
    assert sys.gettrace() is not None
    table.run(MAX_WATCH_SECONDS + 1)
    assert sys.gettrace() is None


def test_a_program_that_ends_during_the_watch_ends_quietly(python, request):
    program = f"""
import sys
sys.path.append({str(request.config.rootpath)!r})
from tests.desync.test_causes import Machines, Sound

table = Machines(Sound, tick_rate=2)
table.odd.game.ants[0].load = 1
table.reports()
print(sys.gettrace() is not None)
# Python takes apart the modules that something still holds.
sys.held = list(sys.modules.values())
"""
    done = python("-c", program)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_a_sound_game_raises_no_alarm(caplog):
    table = Machines(Sound)
    table.run(3)
    assert not any(table.events(each, tw.Desync | tw.FilesDiffer) for each in table.sessions)
    assert not caplog.records


@pytest.mark.parametrize("seed", range(4))
def test_the_cause_is_named_on_a_link_that_loses_much(seed):
    table = Machines(InHelper, seed=seed, loss=0.25)
    assert table.reports()[0].differences[0].where is not None
