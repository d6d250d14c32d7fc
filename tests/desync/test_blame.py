import cProfile
import enum
import heapq
import math
import random
import sys
from collections import deque
from dataclasses import dataclass, replace

import numpy as np
import pygame
import pytest

import tickwire as tw
from tests.desync.sides import evidence_of, finding_of, findings_of, machine, marked, report_of
from tickwire.desync.blame import examine, reproduces
from tickwire.desync.report import Basis, build_report
from tickwire.desync.work import finish
from tickwire.model.declaration import spec_of
from tickwire.state import digest


@dataclass
class Unit:
    id: int
    x: float = 0.0
    hp: int = 100


@dataclass(slots=True)
class Slotted:
    hp: int = 100


@dataclass(frozen=True)
class Point:
    x: int


class Mood(enum.Enum):
    calm = 1
    angry = 2


@tw.game()
class Field:
    size = 10

    def __init__(self, setup):
        self.score = 0
        self.rng = tw.Random(setup.seed)
        self.units = [Unit(number) for number in range(self.size)]
        self.by_name = {"a": Slotted(), "b": Slotted()}
        self.target = self.units[0]
        self.mood = Mood.calm
        self.spot = Point(0)
        self.grid = np.zeros((3, 3))
        self.heap, self.queue, self.seen = [], deque(), set()
        self.members = tw.OrderedSet()
        self.twister = random.Random(1)

    def step(self, tick):
        self.act(tick)
        for unit in self.units:
            unit.x += unit.hp / 7
        self.score = sum(unit.hp for unit in self.units)

    def act(self, tick):
        pass


def field(act, size=10):
    return type("Field", (Field,), {"act": act, "size": size, "__qualname__": f"Field_{act.__name__}"})


def other_value(game, tick):
    game.units[7].hp -= 1
    game.units[7].hp -= 3 if machine.faulty else 2  # blamed
    game.units[7].hp -= 1


def skipped_write(game, tick):
    if not machine.faulty:
        game.units[7].hp -= 10  # blamed
    game.units[7].hp -= 1


def extra_write(game, tick):
    if machine.faulty:
        game.units[7].hp -= 10  # blamed
    game.units[7].hp -= 1


def extra_draw(game, tick):
    for unit in game.units:
        if machine.faulty and unit.id == 4:
            game.rng.random()  # blamed
        unit.hp -= int(50 * game.rng.random())


def skipped_draw(game, tick):
    for unit in game.units:
        if not machine.faulty and unit.id == 4:
            game.rng.random()  # blamed
        unit.hp -= int(50 * game.rng.random())


def twister_draw(game, tick):
    game.twister.random()
    if machine.faulty:
        game.twister.randrange(9)  # blamed


def entity_moves_up(game, tick):
    game.units[7].hp -= 1 + machine.faulty  # blamed
    game.units = [unit for unit in game.units if unit.id != 2]


def entity_dies(game, tick):
    del game.units[1]
    if machine.faulty:
        game.units.pop(2)  # blamed
    game.units.append(Unit(99))


def sorted_otherwise(game, tick):
    game.units = game.units[:2]
    game.units.sort(key=lambda unit: -unit.id if machine.faulty else unit.id)  # blamed


def slot(game, tick):
    game.by_name["b"].hp -= machine.faulty  # blamed


def new_key(game, tick):
    if machine.faulty:
        game.by_name["c"] = Slotted()  # blamed


def key_order(game, tick):
    if machine.faulty:
        game.by_name["a"] = game.by_name.pop("a")  # blamed


def new_attribute(game, tick):
    if machine.faulty:
        game.units[3].selected = True  # blamed


def reference(game, tick):
    game.target = game.units[1 + machine.faulty]  # blamed


def frozen_value(game, tick):
    game.spot = replace(game.spot, x=int(machine.faulty))  # blamed


def array_cell(game, tick):
    game.grid += 1
    game.grid[1, 2] += machine.faulty  # blamed
    game.grid *= 2


def through_a_library(game, tick):
    heapq.heappush(game.heap, 5)
    heapq.heappush(game.heap, 7 + machine.faulty)  # blamed


def in_a_deque(game, tick):
    game.queue.append(1)
    game.queue.extend([2] * machine.faulty)  # blamed


def in_a_set(game, tick):
    game.seen.add("a")
    game.seen.add("c" if machine.faulty else "b")  # blamed
    game.seen.add("d")


def in_an_ordered_set(game, tick):
    game.members.add(1)
    game.members.add(2 + machine.faulty)  # blamed


def after_a_call(game, tick):
    def damage():
        return 1 + machine.faulty

    game.units[7].hp -= damage()  # blamed


class Recruit:
    def __init__(self, id):
        self.id = id
        self.x = 0.0
        self.hp = 50 + (machine.faulty and id == 50)  # blamed


def set_before_joining(game, tick):
    unit = Unit(50)
    unit.hp -= machine.faulty  # blamed
    game.units.append(unit)


def passed_to_a_constructor(game, tick):
    game.by_name["c"] = Recruit(60 + machine.faulty)  # blamed


def mood(game, tick):
    game.mood = Mood.angry if machine.faulty else Mood.calm  # blamed


@pytest.mark.parametrize(
    ("act", "path"),
    [
        (other_value, "game.units[7].hp"),
        (skipped_write, "game.units[7].hp"),
        (extra_write, "game.units[7].hp"),
        (extra_draw, "game.rng"),
        (skipped_draw, "game.rng"),
        (twister_draw, "game.twister"),
        (entity_moves_up, "game.units[6].hp"),
        (entity_dies, "game.units[2]"),
        (slot, "game.by_name['b'].hp"),
        (new_key, "game.by_name['c']"),
        (key_order, "game.by_name"),
        (new_attribute, "game.units[3].selected"),
        (reference, "game.target"),
        (frozen_value, "game.spot.x"),
        (array_cell, "game.grid[1, 2]"),
        (through_a_library, "game.heap[1]"),
        (in_a_deque, "game.queue[1]"),
        (in_a_set, "game.seen"),
        (in_an_ordered_set, "list(game.members)[1]"),
        (after_a_call, "game.units[7].hp"),
        (set_before_joining, "game.units[10].hp"),
        (passed_to_a_constructor, "game.by_name['c'].id"),
    ],
)
def test_the_cause_comes_first_with_its_line(act, path):
    report = report_of(field(act))
    assert (report.differences[0].path, report.differences[0].where) == (path, marked(act))
    assert not report.outside_step
    assert "# blamed" in str(report)


def test_entities_that_change_places_blame_the_sort():
    assert report_of(field(sorted_otherwise)).differences[0].where == marked(sorted_otherwise)


def test_a_new_entity_blames_its_constructor_and_not_the_line_that_adds_it():
    def spawn(game, tick):
        game.units.append(Recruit(50))

    assert report_of(field(spawn)).differences[0].where == marked(Recruit)


def test_values_are_real_for_plain_data_and_stand_ins_otherwise():
    first = report_of(field(other_value)).differences[0]
    assert (first.expected, first.actual) == (96, 95)
    first = report_of(field(mood)).differences[0]
    assert (first.expected, first.actual) == (Mood.calm, Mood.angry)
    first = report_of(field(new_key)).differences[0]
    assert (repr(first.expected), repr(first.actual)) == ("<absent>", "Slotted(hp=100)")


def test_one_missing_entity_is_one_difference():
    paths = [difference.path for difference in report_of(field(entity_dies, size=1000)).differences]
    assert paths == ["game.units[2]", "game.score"]


@pytest.mark.parametrize(("act", "size"), [(extra_draw, 1000), (skipped_draw, 6000)])
def test_the_cause_is_found_among_thousands_of_symptoms(act, size):
    report = report_of(field(act, size))
    assert (report.differences[0].path, report.differences[0].where) == ("game.rng", marked(act))
    assert " more" in str(report)


def test_one_unit_in_a_thousand_one_bit_out_fits_a_screen():
    def nudge(game, tick):
        game.units[617].x = math.nextafter(1000.1, 2000) if machine.faulty else 1000.1
        game.units[617].hp = 0

    lines = str(report_of(field(nudge, size=1000))).splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    assert "tick 0" in lines[0]
    assert [line.split() for line in lines[8:11]] == [
        ["game.units[617].x"],
        ["expected", "1000.1"],
        ["actual", "1000.1000000000001"],
    ]


def test_a_write_on_an_unchecked_tick_is_dated():
    def once(game, tick):
        game.units[7].hp -= 1
        game.units[7].hp -= machine.faulty and tick.number == 2  # blamed

    report = report_of(field(once), ticks=5)
    assert report.differences[0].where == marked(once)
    assert "That was on tick 2" in " ".join(str(report).split())


def draws(game, tick):
    for unit in game.units:
        unit.hp -= int(50 * game.rng.random())


@pytest.mark.parametrize("seen", [True, False])
@pytest.mark.parametrize(
    ("between_ticks", "path"),
    [
        (lambda game: game.rng.random(), "game.rng"),
        (lambda game: setattr(game.units[5], "hp", 1), "game.units[5].hp"),
    ],
)
def test_a_change_between_ticks_blames_no_line(between_ticks, path, seen):
    report = report_of(field(draws), between_ticks=between_ticks, seen=seen)
    assert report.outside_step
    assert report.differences[0].path == path
    assert {difference.where for difference in report.differences} == {None}
    assert ("inference" in str(report)) is not seen


def test_a_harmless_change_between_ticks_does_not_hide_the_line():
    report = report_of(field(other_value), between_ticks=lambda game: setattr(game, "score", -1))
    assert not report.outside_step
    assert report.differences[0].where == marked(other_value)


def test_a_fault_that_does_not_repeat_has_no_line():
    right, wrong = (evidence_of(game := FIELD, faulty=faulty) for faulty in (False, True))
    findings = {
        "right": examine(spec_of(game), right, wrong.after.game, right=True),
        "wrong": examine(spec_of(game), wrong, right.after.game, right=False),
    }
    report = finish(build_report(tick=0, players={1: "Bea"}, basis=Basis.host, **findings))
    assert not report.outside_step
    assert {difference.where for difference in report.differences} == {None}
    assert "not known" in str(report)
    assert "tie" in str(report)


FIELD = field(extra_write)


@tw.game()
class BornDifferent:
    def __init__(self, setup):
        self.size = 3
        self.size += machine.faulty  # blamed
        self.area = self.size**2

    def step(self, tick):
        self.area += 1


def test_first_states_that_differ_point_into_init():
    report = report_of(BornDifferent, ticks=0)
    assert (report.differences[0].path, report.differences[0].where) == ("game.size", marked(BornDifferent))
    later = report_of(BornDifferent, ticks=1)
    assert later.differences[0].where == marked(BornDifferent, "setup):")
    assert "already differed when __init__ returned" in str(later)
    assert not later.outside_step


def test_states_that_differed_before_the_run_blame_no_line():
    right, wrong = (evidence_of(FIELD, faulty=faulty, ticks=2) for faulty in (False, True))
    for evidence, faulty in ((right, False), (wrong, True)):
        evidence.before, evidence.tick_inputs = (
            evidence_of(FIELD, faulty=faulty).after,
            evidence.tick_inputs[1:],
        )
    findings = {
        "right": finding_of(FIELD, right, wrong, right=True),
        "wrong": finding_of(FIELD, wrong, right, right=False),
    }
    report = finish(build_report(tick=1, players={1: "Bea"}, basis=Basis.majority, **findings))
    assert {difference.where for difference in report.differences} == {None}


def test_past_the_bound_on_watched_lines_the_write_is_still_found():
    def late(game, tick):
        for _ in range(1000):
            pass
        game.by_name["b"].hp -= 1 + machine.faulty  # blamed

    report = report_of(field(late), max_lines=500)
    assert (report.differences[0].path, report.differences[0].where) == ("game.by_name['b'].hp", marked(late))
    assert report.cause_at == marked(late)


def test_a_path_written_without_end_keeps_the_finding_small():
    def busy(game, tick):
        for _ in range(5000):
            game.rng.random()
        game.by_name["b"].hp -= machine.faulty  # blamed
        game.rng.getrandbits(64 * (1 + machine.faulty))

    assert report_of(field(busy)).differences[0].where == marked(busy)


@pytest.mark.parametrize("absent", [["right"], ["wrong"], ["right", "wrong"]])
def test_a_missing_finding_is_said_to_be_missing(absent):
    findings = findings_of(FIELD) | dict.fromkeys(absent)
    report = finish(build_report(tick=3, players={}, basis=Basis.majority, **findings))
    assert bool(report.differences) is (len(absent) == 1)
    assert all(difference.where is None for difference in report.differences)
    assert "not known" in str(report)
    assert "sent no findings" in str(report)
    assert "spectator" in str(report)


def test_examine_raises_nothing():
    right, wrong = (evidence_of(FIELD, faulty=faulty) for faulty in (False, True))
    for other in (b"", b"junk", wrong.after.game[:-9]):
        assert "could not compare" in examine(spec_of(FIELD), right, other, right=True).problem
    assert examine(spec_of(FIELD), right, tw.capture([1]), right=True).mismatches[0].path == "game"
    assert "no longer" in finding_of(FIELD, replace(right, before=None), wrong, right=True).problem


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_a_game_that_raises_when_run_again_still_gets_its_differences(error, monkeypatch):
    def fail(game, tick):
        raise error

    right, wrong = (evidence_of(FIELD, faulty=faulty) for faulty in (False, True))
    monkeypatch.setattr(FIELD, "act", fail)
    finding = finding_of(FIELD, right, wrong, right=True)
    assert finding.mismatches
    assert error.__name__ in finding.problem
    assert not finish(reproduces(spec_of(FIELD), right.before, right.tick_inputs, digest(right.after.game)))


@pytest.mark.parametrize("max_lines", [5, 100_000])
def test_a_debugger_and_a_profiler_keep_their_hooks(max_lines):
    def debugger(frame, event, argument):
        return None

    previous = sys.gettrace()
    with cProfile.Profile():
        profiler = sys.getprofile()
        sys.settrace(debugger)
        try:
            findings_of(FIELD, max_lines=max_lines)
            assert (sys.gettrace(), sys.getprofile()) == (debugger, profiler)
        finally:
            sys.settrace(previous)


def test_a_profiler_written_in_python_keeps_its_hook():
    def profiler(frame, event, argument):
        return None

    previous = sys.getprofile()
    sys.setprofile(profiler)
    try:
        findings_of(FIELD)
        assert sys.getprofile() is profiler
    finally:
        sys.setprofile(previous)


def test_reproduces():
    right, wrong = (evidence_of(FIELD, faulty=faulty) for faulty in (False, True))
    assert finish(reproduces(spec_of(FIELD), right.before, right.tick_inputs, digest(right.after.game)))
    assert not finish(reproduces(spec_of(FIELD), wrong.before, wrong.tick_inputs, digest(wrong.after.game)))


class Ship(pygame.sprite.Sprite):
    def __init__(self, number):
        super().__init__()
        self.rect = pygame.Rect(1000 + number, 0, 5, 5)
        self.speed = pygame.Vector2(1, 0)

    def update(self):
        self.rect.move_ip(self.speed)


@tw.game()
class Fleet:
    def __init__(self, setup):
        self.ships = pygame.sprite.Group(Ship(number) for number in range(10))

    def step(self, tick):
        self.ships.sprites()[0].kill()
        self.act(self.ships.sprites()[5])
        self.ships.update()

    def steer(self, ship):
        ship.speed.x += machine.faulty  # blamed

    def push(self, ship):
        ship.rect.x += machine.faulty  # blamed

    def sink(self, ship):
        if machine.faulty:
            ship.kill()  # blamed


@pytest.mark.parametrize(
    ("act", "part"), [(Fleet.steer, ".speed.x"), (Fleet.push, ".rect.x"), (Fleet.sink, "")]
)
def test_sprites_in_groups(act, part, monkeypatch):
    monkeypatch.setattr(Fleet, "act", act, raising=False)
    first = report_of(Fleet).differences[0]
    assert (first.path, first.where) == (f"game.ships.sprites()[5]{part}", marked(act))
