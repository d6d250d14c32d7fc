import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from itertools import combinations

import psutil
import pytest

from tests.docs.pages import scripts
from tickwire.cli.dev.sources import Sources
from tickwire.cli.dev.supervisor import MAX_CRASHES_FROM_ONE_STATE

COUNTER = scripts("docs/dev.md")["counter.py"]
SERVED = """
from dataclasses import dataclass
import tickwire as tw

@dataclass
class Total:
    count: int

@tw.game(replicated=(Total,))
class Counter:
    def __init__(self, setup):
        self.count = 0

    def step(self, tick):
        self.count += len(tick.players)
        if tick.number % 15 == 0:
            tick.emit(f"{len(tick.players)} in after tick {tick.number}")

    def entities(self):
        return {0: Total(self.count)}

with tw.serve(Counter) as server, tw.connect(Counter, server.address) as client:
    while client.active:
        server.update()
        for event in client.update():
            if isinstance(event, tw.Effect):
                print("I am", client.player, "and see", event.value)
        client.wait(0.01)
"""
# Only a command that hangs takes this long.
PATIENCE_SECONDS = 120

posix_only = pytest.mark.skipif(os.name != "posix", reason="it sends signals")


class Dev:
    def __init__(self, folder, source, *flags):
        self.script, self.lines, self.seen = folder / "counter.py", queue.Queue(), []
        self.script.write_text(source)
        # A shell that runs tests in the background has them ignore Ctrl-C, and children would inherit that.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tickwire", "dev", "counter.py", *flags],
            cwd=folder,
            env={key: value for key, value in os.environ.items() if key != "PYTHONBREAKPOINT"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        signal.signal(signal.SIGINT, before)
        threading.Thread(target=lambda: [*map(self.lines.put, self.process.stdout)], daemon=True).start()

    def expect(self, pattern):
        while True:
            try:
                self.seen.append(self.lines.get(timeout=PATIENCE_SECONDS))
            except queue.Empty:
                pytest.fail(f"no {pattern!r} in:\n{''.join(self.seen)}")
            assert len(self.seen) < 1000, f"no {pattern!r} in:\n{''.join(self.seen)}"
            if found := re.search(pattern, self.seen[-1]):
                return found

    def edit(self, old, new):
        assert old in self.script.read_text()
        self.script.write_text(self.script.read_text().replace(old, new))

    def end_with(self, number):
        windows = psutil.Process(self.process.pid).children()
        assert len(windows) == 2
        self.process.send_signal(number)
        status = self.process.wait(PATIENCE_SECONDS)
        _, left = psutil.wait_procs(windows, 0 if number == signal.SIGINT else 5)
        assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


@posix_only
def test_a_game_with_its_own_loop_carries_on_through_edits_until_ctrl_c(tmp_path):
    with Dev(tmp_path, COUNTER, "--delay=20", "--loss=5") as dev:
        dev.expect(r"^player 1 \| I am 1 and see 32 after tick 15$")
        dev.edit("import tickwire", "import (tickwire")
        dev.expect(r"^dev +\| Not restarting: counter.py:2")
        dev.edit("import (tickwire", "import tickwire")
        dev.edit("+= len(tick.players)", "+= 1000")
        tick = int(dev.expect(r"^player 0 \| Carrying on from tick (\d+)")[1])
        count, later = map(int, dev.expect(r"I am 1 and see (\d+) after tick (\d+)").groups())
        assert tick > 15
        assert count == 2 * tick + 1000 * (later + 1 - tick)

        dev.edit("+= 1000", "+= 1 // 0")
        dev.expect(r"ZeroDivisionError")
        dev.expect(r"stopped with an error")
        assert not any("runpy" in line or "playout.py" in line for line in dev.seen)
        dev.edit("+= 1 // 0", "+= 1")
        dev.edit("self.count", "self.total")
        dev.expect(r"Starting a new match, since the old state does not fit")
        dev.expect(r"has count, which the class no longer has")
        dev.expect(r"I am 1 and see 1 after tick 0")
        assert dev.end_with(signal.SIGINT) == 130
    assert len(list((tmp_path / ".tickwire" / "replays").glob("*.replay"))) >= 4


@posix_only
def test_a_state_that_crashes_the_game_twice_is_given_up(tmp_path):
    with Dev(tmp_path, COUNTER) as dev:
        dev.expect(r"I am 1 and see 32 after tick 15$")
        line = "+= len(tick.players)"
        for attempt in range(MAX_CRASHES_FROM_ONE_STATE):
            # It fails on any state that was saved, and on the first tick of no new match.
            dev.edit(line, line := f"+= {attempt + 1} // (tick.number < 15)")
            dev.expect(r"Carrying on from tick")
            dev.expect(r"stopped with an error")
        dev.edit(line, "+= 1")
        dev.expect(r"Starting a new match, since the game has twice crashed with the old state")
        dev.expect(r"I am 1 and see 1 after tick 0")
        assert dev.end_with(signal.SIGINT) == 130


@posix_only
def test_lines_of_two_windows_stay_whole_where_python_is_unbuffered(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    slow_line = "import time\nprint('begun', end='')\ntime.sleep(1)\nprint(' and ended')\n"
    with Dev(tmp_path, slow_line + COUNTER) as dev:
        for _ in range(2):
            assert dev.expect(r"\| begun(.*)")[1] == " and ended"
        assert dev.end_with(signal.SIGINT) == 130


@posix_only
def test_a_breakpoint_times_nobody_out_and_a_killed_command_leaves_no_window(tmp_path):
    source = COUNTER.replace("tw.host(Counter)", "tw.host(Counter, timeout=0.5, absent_after=0.5)")
    source = source.replace(
        "        if tick.number %", "        tick.number == 5 and breakpoint()\n        if tick.number %"
    )
    with Dev(tmp_path, source) as dev:
        dev.expect("-> if tick.number")
        dev.process.stdin.write("!import time; time.sleep(2)\np 'count', self.count\ncontinue\n")
        dev.process.stdin.flush()
        dev.expect(r"^player \d \| .*\('count', 12\)")
        dev.expect("I am 1 and see 92 after tick 45")
        assert sum("skips its breakpoints" in line for line in dev.seen) == 1
        dev.end_with(signal.SIGKILL)


@posix_only
def test_a_snapshot_game_carries_on_too(tmp_path):
    with Dev(tmp_path, SERVED) as dev:
        dev.expect("I am 1 and see 2 in")
        dev.edit(" in after", " here after")
        tick = int(dev.expect(r"Carrying on from tick (\d+)")[1])
        assert int(dev.expect(r"^player 1 \| I am 1 and see 2 here after tick (\d+)")[1]) >= tick > 0
        assert dev.end_with(signal.SIGINT) == 130


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("none.py", "there is no file none.py"),
        ("main.py --players 0", "--players must be from 1 to 16"),
        ("main.py --loss 90", "--loss must be from 0 to 50"),
        ("main.py --delay nan", "--delay must be from 0 to 1000"),
    ],
)
def test_a_wrong_flag_is_named(command, tmp_path, flags, message):
    (tmp_path / "main.py").touch()
    status, out = command("dev", *flags.split())
    assert status == 2
    assert message in out


def test_only_the_games_own_source_is_watched(tmp_path):
    own = [tmp_path / "main.py", tmp_path / "parts" / "ship.py"]
    others = [tmp_path / name for name in ("notes.txt", ".git/hook.py", "env/lib.py", "env/pyvenv.cfg")]
    sources = Sources(own[0])
    for path in own + others:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert sources.changed() == own
    assert sources.changed() == []


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7])
def test_windows_lie_side_by_side_on_the_screen(count):
    pygame = pytest.importorskip("pygame")
    from tickwire.cli.dev.tiling import tile

    screen = pygame.Rect(0, 0, 1366, 768)
    for may_shrink in True, False:
        areas = [
            pygame.Rect(tile(n, count, (960, 540), screen.size, may_shrink=may_shrink)) for n in range(count)
        ]
        assert all(map(screen.contains, areas))
        assert len({area.topleft for area in areas}) == count
        assert not may_shrink or not any(a.colliderect(b) for a, b in combinations(areas, 2))


@posix_only
def test_ctrl_c_is_quiet_while_the_windows_are_starting(tmp_path):
    with Dev(tmp_path, COUNTER) as dev:
        dev.expect("Recording to")
        command = psutil.Process(dev.process.pid)
        # As a terminal does, but at each stage of the windows' imports.
        while len(windows := command.children()) < 2:
            time.sleep(0.01)
        for _ in range(10):
            for window in windows:
                window.send_signal(signal.SIGINT)
            time.sleep(0.02)
        dev.expect(r"I am 1 and see")
        assert dev.end_with(signal.SIGINT) == 130
    assert not re.search("Traceback|KeyboardInterrupt|error", "".join(dev.seen))


@posix_only
def test_a_second_ctrl_c_ends_windows_that_are_slow_to_stop(tmp_path):
    with Dev(tmp_path, "import time\nprint('loading')\ntime.sleep(600)\n") as dev:
        dev.expect("loading")
        dev.expect("loading")
        dev.process.send_signal(signal.SIGINT)
        time.sleep(0.3)
        assert dev.end_with(signal.SIGINT) == 130
