"""Faults that sit near a correct line, and faults that do not happen again when the tick is re-run."""

import itertools
import random
import time

import numpy as np
import pygame
import pytest

import tickwire as tw
from tests.desync.sides import evidence_of, findings_of, machine, marked, report_of
from tickwire.desync.blame import examine
from tickwire.desync.report import Basis, build_report, report_as_json
from tickwire.desync.work import finish
from tickwire.model.declaration import spec_of
from tickwire.testing.checker import run_check
from tickwire.testing.scripts import from_bot


def prose(report):
    return " ".join(str(report).split())


def checked(game, ticks=40):
    spec = spec_of(game)
    return run_check(spec, from_bot(spec, ticks=ticks, players=2, seed=0, options=None, bot=None)).report


class Unit:
    def __init__(self, number=0):
        self.id, self.hp = number, 100

    def hurt(self, amount):
        self.hp -= amount  # blamed


@tw.game()
class Helper:
    def __init__(self, setup):
        self.unit = Unit()

    def step(self, tick):
        if machine.faulty:
            self.unit.hurt(1)  # blamed
        self.unit.hurt(1)


def test_a_helper_is_shown_with_the_call_that_only_one_side_made():
    report = report_of(Helper)
    assert report.differences[0].where == marked(Unit)
    assert f"in Unit.hurt, called from {marked(Helper)}" in str(report)
    assert "on the differing side only" in prose(report)
    assert report_as_json(report)["differences"][0]["callers"] == [marked(Helper)]


@tw.game()
class TwoWrites:
    def __init__(self, setup):
        self.gold = 0

    def step(self, tick):
        self.gold += 1
        self.gold += 2 + machine.faulty  # blamed


def test_a_build_whose_lines_have_other_numbers_is_matched_by_their_text():
    findings = findings_of(TwoWrites)
    findings["right"].sites = [
        type(s)(s.file, s.line + 5, s.function, s.source) for s in findings["right"].sites
    ]
    report = finish(build_report(tick=0, players={1: "Bea"}, basis=Basis.majority, **findings))
    assert report.differences[0].where == marked(TwoWrites)


class Shot(pygame.sprite.Sprite):
    def __init__(self, *groups):
        super().__init__(*groups)


@tw.game()
class ExtraShot:
    def __init__(self, setup):
        self.shots = pygame.sprite.Group()

    def step(self, tick):
        if machine.faulty:
            Shot(self.shots)  # blamed


def test_an_extra_sprite_is_blamed_on_the_line_that_made_it():
    assert report_of(ExtraShot).differences[0].where == marked(ExtraShot)


serials = itertools.count()


@tw.game()
class KeyedByCounter:
    def __init__(self, setup):
        self.units = {}

    def step(self, tick):
        unit = Unit(next(serials))
        self.units[unit.id] = unit  # blamed


def test_a_key_that_is_new_on_every_run_still_has_a_line():
    assert report_of(KeyedByCounter).differences[0].where == marked(KeyedByCounter)
    assert checked(KeyedByCounter).differences[0].where == marked(KeyedByCounter)


@tw.game()
class RareHit:
    def __init__(self, setup):
        self.hp = 100

    def step(self, tick):
        if random.random() < 0.05:
            self.hp -= 1  # blamed


def test_the_check_traces_a_rare_roll_and_leaves_the_callers_generator_alone():
    state = random.getstate()
    assert checked(RareHit, ticks=400).differences[0].where == marked(RareHit)
    assert random.getstate() == state


def unrepeated_report(game, *, seen):
    """The fault has passed by the time that the wrong side runs the tick again."""
    right, wrong = (evidence_of(game, faulty=faulty, seen=seen) for faulty in (False, True))
    ours = examine(spec_of(game), right, wrong.after.game, right=True)
    theirs = examine(spec_of(game), wrong, right.after.game, right=False)
    return finish(build_report(tick=0, players={1: "Bea"}, basis=Basis.majority, right=ours, wrong=theirs))


@tw.game()
class Deadline:
    def __init__(self, setup):
        self.score = 0

    def step(self, tick):
        if time.monotonic() and machine.faulty:  # blamed
            self.score += 5
        self.score += 1


@pytest.mark.parametrize("seen", [True, False])
def test_a_clock_that_has_moved_on_is_named_and_not_taken_for_drawing_code(seen):
    report = unrepeated_report(Deadline, seen=seen)
    assert (report.differences[0].where, report.outside_step) == (marked(Deadline), False)
    assert "time.monotonic() reads this machine's clock" in prose(report)


def test_a_variable_that_has_changed_back_is_the_suspect_and_no_write_is_blamed():
    report = unrepeated_report(Helper, seen=True)
    assert report.differences[0].where is None
    assert report.cause_at == marked(Helper, "if machine.faulty:")
    assert "it was not seen to" in prose(report)


generator = np.random.default_rng(1)


@tw.game()
class ModuleGenerator:
    def __init__(self, setup):
        self.wind = 0.0

    def step(self, tick):
        self.wind = float(generator.random())


def test_a_numpy_generator_in_a_module_is_named():
    assert "generator changes during play" in prose(checked(ModuleGenerator))


@tw.game()
class Winners:
    def __init__(self, setup):
        self.alive = {f"player {number}" for number in range(20)}

    def step(self, tick):
        if tick.number == 5:
            tick.end(list(self.alive))


def test_the_check_compares_the_result_as_a_match_does():
    report = checked(Winners)
    assert report.tick == 5
    assert "did not end in the same way" in prose(report)
