"""How `python -m fuzz` judges and reports its fuzzers."""

import sys
from pathlib import Path

import pytest

from fuzz.__main__ import main, summarise
from fuzz.outcome import Outcome
from fuzz.targets import TARGETS

PROGRESS = "#2\tINITED cov: 40 ft: 41\n#90\tNEW    cov: 52 ft: 70\n"
CLEAN = PROGRESS + "Done 1500 runs in 2 second(s)\nstat::number_of_executed_units: 1500\n"
RAISED = PROGRESS + " === Uncaught Python exception: ===\nKeyError: 3\nTest unit written to out/crash-1\n"
HUNG = PROGRESS + "==7== ERROR: libFuzzer: timeout after 31 seconds\n"


@pytest.mark.parametrize(
    ("status", "log", "says"),
    [
        (77, RAISED, "KeyError: 3"),
        (77, RAISED, "python -m fuzz state --input out/crash-1"),
        (70, HUNG, "timeout after 31 seconds"),
        (-9, PROGRESS, "status -9"),
        (0, "", "status 0"),
    ],
    ids=["raised", "repeat", "hung", "killed", "never ran"],
)
def test_anything_but_a_full_run_fails(capsys, status, log, says):
    assert not summarise(
        [("save", Outcome.read(0, CLEAN)), ("state", Outcome.read(status, log))], Path("out")
    )
    printed = capsys.readouterr().out
    assert says in printed
    assert "1 passed, 1 failed" in printed


def test_a_full_run_passes(capsys):
    assert summarise([("save", Outcome.read(0, CLEAN))], Path("out"))
    assert capsys.readouterr().out.splitlines()[1].split() == ["save", "1,500", "52", "0", "ok"]


def test_a_saved_input_can_be_repeated(tmp_path, capfd):
    (tmp_path / "input").write_bytes(TARGETS["command"].seeds()[0])
    assert main(["command", "--input", str(tmp_path / "input")]) == 0
    assert capfd.readouterr().out.split() == ["accepted"]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_saved_input_is_repeated_under_the_memory_cap(tmp_path, capfd):
    (tmp_path / "input").write_bytes(bytes(64 << 20))
    assert main(["beacon", "--input", str(tmp_path / "input"), "--memory", "64"]) == 1
    assert capfd.readouterr().out == ""


def test_an_unknown_target_is_named(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["saves"])
    assert "no target 'saves'" in capsys.readouterr().err


def test_the_docs_list_every_target():
    page = (Path(__file__).parents[2] / "docs" / "internals" / "fuzzing.md").read_text(encoding="utf-8")
    assert [name for name in TARGETS if f"`{name}`" not in page] == []
