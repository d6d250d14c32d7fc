"""`tickwire demo` with real processes, on loopback."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tickwire.cli.main import main

TIMEOUT_SECONDS = 120
COMMAND = [sys.executable, "-P", "-m", "tickwire", "demo"]

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="finds the players' processes in /proc")


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tickwire", "demo", *arguments])
        with pytest.raises(SystemExit) as leaving:
            main()
        return leaving.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("game", ["duel", "arena"])
def test_bots_end_in_sync_even_beside_a_users_random_py(run, game, tmp_path, monkeypatch):
    (tmp_path / "random.py").write_text("raise SystemExit('the wrong random')")
    monkeypatch.chdir(tmp_path)
    status, out, _ = run(game, "--players=2", "--seconds=1", "--delay=10", "--json")
    result = json.loads(out)
    assert (status, result["in_sync"], result["incidents"]) == (0, True, [])
    assert len(result["players"]) == 2
    for player in result["players"]:
        assert player["checksum"] == player["expected_checksum"] is not None
        assert player["ended"] == "finished"
        assert player["bytes_down_per_second"] > 0


def test_a_terminal_shows_the_match_live_and_a_planted_fault_named_and_repaired(run, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80", "LINES": "24"}.items():
        monkeypatch.setenv(name, value)
    status, out, _ = run("--desync", "--players=3", "--seconds=4", "--delay=5", "--loss=0")
    assert status == 0
    out = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", out)
    assert max(map(len, out.splitlines())) <= 80
    for words in (
        "round trip",
        "@",  # a base, in the picture
        "rules.py:",
        "unit.hp -= random.uniform(1, 5)",
        "repaired player 2",
        "in sync: every player",
    ):
        assert words in out


def test_a_fault_left_alone_gives_different_checksums_and_exit_1(run):
    status, out, _ = run("duel", "--desync", "--no-repair", "--seconds=4", "--delay=5", "--json")
    result = json.loads(out)
    assert (status, result["in_sync"]) == (1, False)
    assert len({player["checksum"] for player in result["players"]}) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("duel --players 3", "--players must be 2"),
        ("--loss 101", "--loss must be from 0 to 40"),
        ("--delay nan", "--delay must be from 0 to 400"),
        ("--desync --seconds 1", "--seconds must be from 4"),
        ("arena --desync", "only the server runs the arena"),
        ("--play --host", "choose one of --play and --host"),
        ("--play --json", "--json is for bots in the terminal"),
        ("--play --port 0", "--port needs --host"),
    ],
)
def test_wrong_flags_are_explained(run, arguments, words):
    status, out, err = run(*arguments.split())
    assert (status, out) == (2, "")
    assert words in err


@pytest.mark.parametrize("command", ["", "demo", "generals replay"])
def test_help_shows_no_value_beside_a_switch(command, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["tickwire", *command.split(), "--help"])
    with pytest.raises(SystemExit):
        main()
    out = capsys.readouterr().out
    assert "Show this message" in out
    assert "bool" not in out.lower()


def test_a_window_without_pygame_names_the_package(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    status, _, err = run("--play")
    assert status == 2
    assert "pip install pygame-ce" in err


def test_the_terminal_demo_loads_no_pygame():
    code = "import sys, tickwire.cli.demo.terminal, tickwire.cli.demo.worker; print('pygame' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def parent_of(pid):
    """None once the process is gone."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return None
    return None if state == "Z" else int(parent)


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def running(*arguments, children):
    def all_children():
        found = [
            int(name) for name in os.listdir("/proc") if name.isdigit() and parent_of(name) == parent.pid
        ]
        assert parent.poll() is None, parent.stderr.read()
        return len(found) == children and found

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell that runs tests in the background has them ignore Ctrl-C, and children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        [*COMMAND, *arguments], env=os.environ | {"SDL_VIDEODRIVER": "dummy"}, **pipes
    ) as parent:
        signal.signal(signal.SIGINT, before)
        try:
            players = wait_for(all_children)
            yield parent, players
            wait_for(lambda: all(parent_of(pid) is None for pid in players))
        finally:
            parent.kill()


@needs_proc
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_demo_leaves_no_process(name, status):
    with running("duel", "--seconds=600", children=2) as (parent, _):
        parent.send_signal(signal.Signals[name])
        assert parent.wait(TIMEOUT_SECONDS) == status
        assert parent.stderr.read() == ""


@needs_proc
@pytest.mark.parametrize(("flag", "children"), [("--seconds=600", 2), ("--play", 1)])
def test_a_crashed_player_is_reported_and_the_rest_are_stopped(flag, children):
    if flag == "--play":
        pytest.importorskip("pygame")
    with running("--players=2", flag, children=children) as (parent, players):
        os.kill(players[-1], signal.SIGKILL)
        assert parent.wait(TIMEOUT_SECONDS) == 2
        assert f"process {players[-1]} of the demo died" in parent.stderr.read()


def test_a_player_loads_numpy_before_a_thread_waits_for_input():
    """On Windows the other order can hang."""
    code = """
import sys, threading
from tickwire.cli.demo import worker

start = threading.Thread.start
threading.Thread.start = lambda thread: print("numpy" in sys.modules, file=sys.stderr) or start(thread)
worker.main()
"""
    plan = {"demo": "arena", "players": 2, "seconds": 1, "loss": 0, "delay_seconds": 0, "seed": 1}
    job = json.dumps({"plan": plan, "index": 0})
    done = subprocess.run(
        [sys.executable, "-c", code, job], input="", capture_output=True, text=True, check=True
    )
    assert done.stderr.split() == ["True"]
