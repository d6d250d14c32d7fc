"""Runs one case, live or through `tickwire check`, and judges the reports."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import tickwire as tw
from bench.causes.cases import Machine, install

MAX_FRAMES = 450
SOUND_TICKS = 240
CHECK_TICKS = 120
MAX_CHECK_SECONDS = 300


@dataclass(frozen=True)
class Verdict:
    """`causes` are the marked lines. `reports` holds each report's `cause_at` and text, as the odd machine got them."""

    caught: bool
    named: bool
    causes: dict
    reports: list


def environment(machine):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    common = {
        "PYTHONPATH": str(Path(tw.__file__).parents[1]),
        "PYTHONHASHSEED": "1",
        "TZ": "UTC0",
        "OPENBLAS_NUM_THREADS": "1",
        "SDL_VIDEODRIVER": "dummy",
        "SDL_AUDIODRIVER": "dummy",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
        "PLAYER_CLICKS": json.dumps([machine.menu, machine.clicks, machine.habit]),
    }
    return inherited | common | machine.env


def desync_named(cause_at, causes):
    """The number of the desync whose marked line this is, or None."""
    return causes.get(Path(cause_at or "").name)


def judge(case, causes, reports):
    """Whether one player's reports name the cause, or None while that takes a further report."""
    found = [desync_named(cause_at, causes) for cause_at, _ in reports]
    if case.outside_step:
        return True if 1 in found[:2] else False if len(found) >= 2 else None
    expected = sorted(set(causes.values()))
    return found[: len(expected)] == expected if len(found) >= len(expected) else None


def boot(machine, folder, arguments):
    env = environment(machine)
    if machine.platform:
        # Outside the game's folder, as a system's libraries are.
        system = folder.parent / "system"
        system.mkdir()
        (system / "sitecustomize.py").write_text(machine.platform)
        env["PYTHONPATH"] += os.pathsep + str(system)
    command, pipe = [sys.executable, "main.py", json.dumps(arguments)], subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, env=env, stdin=pipe, stdout=pipe, text=True)


def frames(processes):
    """Runs every machine for a frame, carries their datagrams, and yields their answers."""
    inboxes = {ip: [] for ip in processes}
    for _ in range(MAX_FRAMES):
        for ip, process in processes.items():
            print(json.dumps(inboxes[ip]), file=process.stdin, flush=True)
            inboxes[ip].clear()
        lines = [process.stdout.readline() for process in processes.values()]
        if not all(lines):
            raise RuntimeError("a machine crashed, and its traceback is above")
        answers = [json.loads(line) for line in lines]
        for ip, answer in zip(processes, answers, strict=True):
            for destination, data in answer["sent"]:
                inboxes.get(destination, []).append((ip, data))
        yield answers


def play_live(case):
    """The cause is named only if every player's report names it."""
    ips = [f"192.0.2.{50 + seat}" for seat in range(case.players)]
    match = {"players": case.players, "sync": case.sync, "every": case.every, "host_ip": ips[0]}
    causes, processes, reports = {}, {}, [[] for _ in ips]
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for seat, ip in enumerate(ips):
            machine, folder = case.odd if seat == case.odd_seat else Machine(), root / str(seat) / case.game
            causes |= install(case, machine, folder)
            processes[ip] = stack.enter_context(boot(machine, folder, match | {"seat": seat}))
            stack.callback(processes[ip].kill)
        for answers in frames(processes):
            for received, answer in zip(reports, answers, strict=True):
                received += answer["reports"]
            ended = [text for answer in answers for text in answer["ended"]]
            judged = [judge(case, causes, received) for received in reports]
            played = min(answer["ticks"] for answer in answers) >= SOUND_TICKS
            if ended or (played if case.sound else None not in judged):
                break
    caught = any(reports)
    if not caught and (ended or not played):
        raise RuntimeError(f"{case.name} did not play through: {ended}")
    return Verdict(caught, caught and all(judged), causes, reports[case.odd_seat])


def run_check(case):
    """Checks the odd machine's copy, with its environment and its player's clicks."""
    command = [sys.executable, "-m", "tickwire", "check", "game.py:Game", "--bot", "player.py:play", "--json"]
    command += ["--players", str(case.players), "--ticks", str(CHECK_TICKS)]
    with tempfile.TemporaryDirectory() as root:
        folder, env = Path(root) / case.game, environment(case.odd)
        causes = install(case, case.odd, folder)
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, timeout=MAX_CHECK_SECONDS)
    if done.returncode not in (0, 1) or not done.stdout:
        raise RuntimeError(f"the check of {case.name} failed:\n{(done.stdout + done.stderr).decode()}")
    result = json.loads(done.stdout)
    report = result.get("report") or {}
    cause_at = result.get("cause_at") or report.get("cause_at")
    if result["ok"]:
        return Verdict(False, False, causes, [])
    reports = [(cause_at, report.get("text", ""))]
    named = desync_named(cause_at, causes) is not None
    # A false alarm fails the game with or without its bug, and so has caught nothing.
    caught = named or case.sound or wording(reports) != wording(run_check(replace(case, edit="")).reports)
    return Verdict(caught, named, causes, reports)


def wording(reports):
    """The words of the reports, without the line numbers that an edit shifts."""
    return [re.findall(r"[A-Za-z_]+", text) for _, text in reports]
