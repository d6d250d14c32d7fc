import json
import os
import sys
from pathlib import Path

import pytest

import tickwire as tw
from tests.replay.games import Add, Pedal, Table, Tally
from tickwire.cli.main import main
from tickwire.sim.checkpoint import TickInput

SAMPLE = Path(__file__).parent / "samples" / "tally-1.replay"
TALLY = "tests.replay.games:Tally"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tickwire", "replay", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def edited(monkeypatch):
    """Tally after an edit that shows on tick 42, and a forgotten print."""
    original = Tally.step

    def step(self, tick):
        original(self, tick)
        if tick.number == 42:
            self.total += 1
            print("debugging")

    return lambda: monkeypatch.setattr(Tally, "step", step)


def test_without_a_game_it_describes_the_file(run):
    assert run(SAMPLE) == (
        0,
        "Game       Tally, version 1\n"
        "Length     100 ticks (0:03 at 30 a second)\n"
        "Ending     complete: finished\n"
        "Seed       7\n"
        "Checksums  for 100 ticks\n"
        "Repairs    at tick 60\n"
        "Player 0   red, 0 command(s)\n"
        "Player 1   blue, 34 command(s)\n",
        "",
    )


def test_a_faithful_game_passes_with_the_final_checksum(run, tmp_path):
    table = Table().play(50)
    table.step(TickInput(joined=((2, "green"),), left=(1,)))
    code, out, _ = run(table.save(tmp_path / "match"), "--game", TALLY, "--json")
    result = json.loads(out)
    assert (code, result["ticks"], result["complete"]) == (0, 51, True)
    assert [(each["joined"], each["left"]) for each in result["players"]] == [(0, None), (0, 50), (50, None)]
    assert result["check"] == {
        "ok": True,
        "last_equal_tick": 50,
        "differing_tick": None,
        "error": None,
        "checksum": f"{table.checksums[51]:016x}",
    }


def test_an_edited_game_fails_on_the_first_tick_that_differs(run, edited):
    edited()
    code, out, _ = run(SAMPLE, "--game", TALLY)
    assert code == 1
    assert "first differs from the recording after tick 42." in out
    assert "may lie" not in out
    code, out, err = run(SAMPLE, "--game", TALLY, "--json")
    assert (code, json.loads(out)["check"]["differing_tick"], err) == (1, 42, "debugging\n")


def test_sparse_checksums_give_a_range(run, edited, tmp_path):
    path = Table(every=10).play(60).save(tmp_path / "match")
    edited()
    code, out, _ = run(path, "--game", TALLY)
    assert code == 1
    assert "after tick 49." in out
    assert "any tick from 40 on" in out
    assert "No other machine had confirmed" in out


def test_a_crash_is_reproduced_with_its_traceback_and_commands(run, tmp_path):
    table = Table().play(10)
    table.recorder.tick(TickInput(((1, table.spec.commands.encode(Add(0))),)))
    code, out, _ = run(table.save(tmp_path / "match", tw.EndReason.error), "--game", TALLY)
    assert code == 1
    assert "ZeroDivisionError" in out
    assert "step raised on tick 10, where the match itself ended in an error." in out
    assert "player 1 had sent Add(amount=0)" in out


def test_a_game_that_exits_does_not_pass(run, monkeypatch):
    original = Tally.step
    monkeypatch.setattr(
        Tally, "step", lambda game, tick: sys.exit() if tick.number == 42 else original(game, tick)
    )
    code, out, _ = run(SAMPLE, "--game", TALLY)
    assert code == 1
    assert "SystemExit\nstep raised on tick 42.\n  player 1 had sent Add(amount=43)" in out


def test_a_late_start_is_not_counted_in_the_length(run, tmp_path):
    table = Table(first=Table().play(90).world.checkpoint()).play(60)
    assert "60 ticks, from tick 90 (0:02 at" in run(table.save(tmp_path / "match"))[1]


def test_the_game_is_imported_without_a_window_or_sound(run, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"SDL_VIDEODRIVER": "chosen"})
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "noisy.py").write_text(
        "import os\nfrom tests.replay.games import Tally\n"
        "print(os.environ['SDL_VIDEODRIVER'], os.environ['SDL_AUDIODRIVER'])"
    )
    code, _, err = run(SAMPLE, "--game", tmp_path / "noisy.py")
    assert (code, err) == (0, "chosen dummy\n")


def test_a_cut_file_is_incomplete_and_still_checks(run, tmp_path):
    (tmp_path / "cut").write_bytes(SAMPLE.read_bytes()[:-100])
    code, out, _ = run(tmp_path / "cut", "--game", TALLY)
    assert code == 0
    assert "incomplete" in out
    assert "Every recorded checksum matches" in out


@tw.game(commands=(Add,), input=Pedal)
class Other(Tally):
    pass


def test_bad_input_is_one_line_and_exit_2(run, tmp_path):
    for arguments, message in [
        ((SAMPLE, "--game", f"{__name__}:Other"), "from another game: Tally, not Other"),
        ((__file__,), "not a tickwire replay"),
        ((tmp_path / "absent",), "cannot read"),
        ((tmp_path,), "cannot read"),
    ]:
        code, out, err = run(*arguments)
        assert (code, out, err.count("\n")) == (2, "", 1)
        assert message in err


def test_names_from_the_file_stay_text(run, tmp_path):
    _, out, _ = run(Table(players={0: "\x1b[2J[red]\nx"}).play(1).save(tmp_path / "match"))
    assert "Player 0   \\x1b[2J[red]\\nx, 0 command(s)\n" in out
