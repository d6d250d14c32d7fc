import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import tickwire as tw
from soak.__main__ import main, summarise
from soak.queues import BOUNDS
from soak.recovery import NOBODY_LEFT
from tests.match import test_absence, test_repair, test_seats
from tests.match.moves import recorded_moves
from tests.match.table import Table
from tests.soak.outcomes import in_one_worker, moves_of, outcome_of
from tickwire.lockstep import member
from tickwire.match import states

pytestmark = in_one_worker

SEEDS = range(25)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_match_survives_chaos(seed):
    outcome = outcome_of(seed)
    assert outcome.failure is None, f"replay it with: python -m soak --seed {seed}"


def test_every_queue_that_has_a_bound_is_found():
    assert set().union(*(outcome_of(seed).queues_seen for seed in SEEDS)) == BOUNDS.keys()


def test_the_seeds_bring_each_kind_of_trouble():
    counts = sum((outcome_of(seed).counts for seed in SEEDS), Counter())
    faults = [
        "link conditions",
        "partition",
        "freeze",
        "slow computer",
        "rebind",
        "big command",
        "crash",
        "host crash",
        "host close",
        "save",
        "resume",
        "relay restart",
        "direct paths cut",
        "drain",
    ]
    effects = ["spectator", "returner", "Paused", "Stalled", "HostChanged", "Desync", "Repaired"]
    effects += ["PlayerAbsent", "PlayerBack", "move to direct", "move to relay", "all dropped"]
    assert [what for what in faults + effects if not counts[what]] == []


def test_every_move_that_is_allowed_is_taken():
    """By the seeds, or by the scenes for those that only one seed in dozens takes."""
    with recorded_moves() as rare:
        test_absence.test_a_replaced_host_plays_on_as_a_guest(Table(), tw.Lockstep(), is_frozen=True)
        test_absence.test_a_slow_computer_that_has_missed_much_is_sent_the_state(Table())
        test_absence.test_a_joiner_who_falls_silent_before_it_has_caught_up_holds_nobody_up(Table())
        for company in (False, True):
            test_seats.test_a_claimant_who_has_become_the_host_gives_way_to_the_owner(company, relayed=False)
        test_repair.test_a_spectator_that_desyncs_is_the_only_one_told(Table(), tw.Lockstep())
    allowed = {
        (before, after) for before, afters in (member.MOVES | states.MOVES).items() for after in afters
    }
    assert allowed - rare.union(*map(moves_of, SEEDS)) == set()


@pytest.mark.parametrize("mode", ["lockstep", "rollback", "snapshot"])
def test_a_seed_replays_byte_for_byte_in_another_process(mode, monkeypatch):
    outcomes = [outcome_of(seed) for seed in SEEDS[:10]]
    outcome = max((o for o in outcomes if o.plan.mode == mode), key=lambda o: o.counts["Desync"])
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    command = [sys.executable, "-m", "soak", "--seed", str(outcome.seed)]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True).stdout
    assert "\n".join(outcome.trace) in printed
    assert f"{outcome.traffic:08x}" in printed


def test_a_run_fails_if_too_many_seeds_leave_nobody_alive(capsys):
    passed = replace(outcome_of(1), counts=Counter())
    empty = replace(passed, counts=Counter([NOBODY_LEFT]))
    assert summarise([empty] + 19 * [passed])
    assert not summarise([empty] + 18 * [passed])
    assert "5.3% left nobody alive" in capsys.readouterr().out


def test_a_failure_prints_its_seed(monkeypatch, capsys):
    monkeypatch.setattr("tickwire.session.session.Session.update", lambda _: 1 / 0)
    assert main(["--first", "40", "--seeds", "1"]) == 1
    assert "seed 40 (lockstep): exception: ZeroDivisionError" in capsys.readouterr().out
