"""Starts the windows, restarts them when a source file is saved, and leaves none behind."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from tickwire.base.errors import Error
from tickwire.cli.dev.job import EXIT_SECONDS, LOOPBACK, POLL_SECONDS, Job
from tickwire.cli.dev.labels import LabelledOutput
from tickwire.cli.dev.sources import Sources, syntax_error_in
from tickwire.session.files import unused_path

LOOK_SECONDS = 0.25
# A state with which the game has crashed this often, before it was saved again, is given up.
MAX_CRASHES_FROM_ONE_STATE = 2


class Windows:
    """The processes of one run."""

    def __init__(self, job: Job, own_folder: Path, output: LabelledOutput) -> None:
        self._job, self._own_folder, self._output = job, own_folder, output
        self._processes: list[subprocess.Popen[bytes]] = []
        self._readers: list[threading.Thread] = []
        self._told: set[int] = set()
        self.has_crashed = False

    def start(self) -> None:
        for index in range(self._job.players):
            job = msgspec.json.encode(msgspec.structs.replace(self._job, index=index)).decode()
            try:
                with _ctrl_c_held():
                    process = subprocess.Popen(
                        # -B, since a cached module passes for current after two edits within a second.
                        [sys.executable, "-B", "-P", "-m", "tickwire.cli.dev.window", job],
                        stdout=subprocess.PIPE,
                        stderr=subprocess.STDOUT,
                        bufsize=0,
                        env=self._environment(index),
                        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                    )
            except OSError as error:
                raise Error(f"a window could not be started: {error}. Try fewer --players.") from None
            self._processes.append(process)
            # A thread for each pipe, because Windows cannot wait on several.
            self._readers.append(
                threading.Thread(target=self._output.copy, args=(index, process.stdout), daemon=True)
            )
            self._readers[-1].start()

    @property
    def have_ended(self) -> bool:
        return len(self._told) == len(self._processes)

    def notice_exits(self) -> None:
        for index, process in enumerate(self._processes):
            if index not in self._told and (status := process.poll()) is not None:
                self._told.add(index)
                self._readers[index].join(EXIT_SECONDS)
                if status and not self.has_crashed:
                    self._output.say(f"Player {index} stopped with an error. Save a file to start again.")
                self.has_crashed |= bool(status)
                if not index and not self._job.note("port").exists():
                    if not status and self._job.players > 1:
                        self._output.say("The script ended before it had hosted or joined a match.")
                    # The others would wait for it for ever.
                    self.stop()

    def stop(self) -> None:
        try:
            self._ask_to_stop()
        finally:
            # Also when a second Ctrl-C has cut the wait short.
            for process in self._processes:
                process.kill()
                process.wait()
        for reader in self._readers:
            reader.join(EXIT_SECONDS)
        self._told = set(range(len(self._processes)))

    def _ask_to_stop(self) -> None:
        """The host saves before the others go, or the save would lack them."""
        note, processes = self._job.note, self._processes
        note("stop-0").touch()
        _wait_until(
            lambda: note("saved").exists() or not processes or processes[0].poll() is not None, EXIT_SECONDS
        )
        for index in range(len(processes)):
            note(f"stop-{index}").touch()
        _wait_until(lambda: all(process.poll() is not None for process in processes), EXIT_SECONDS + 1)

    def _environment(self, index: int) -> dict[str, str]:
        # The kit skips its menu. Where a guest joins is for `Seating` to say.
        flags = ["--join", LOOPBACK] if index else ["--host"]
        return os.environ | {
            "TICKWIRE_FLAGS": shlex.join(flags),
            "TICKWIRE_DATA": str(self._own_folder),
            "PYTHONIOENCODING": "utf-8",
            "PYGAME_HIDE_SUPPORT_PROMPT": "1",
            # A restart leaves the keyboard with the editor.
            "SDL_WINDOW_NO_ACTIVATION_WHEN_SHOWN": str(int(self._job.run > 0)),
        }


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Ctrl-C reaches every process of the terminal, and a window is to be deaf to it from its first instruction.

    A child inherits the blocked signal. On Windows a new process group does the same.
    """
    if sys.platform == "win32":
        yield
    else:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _wait_until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def supervise(job: Job, *, fresh: bool) -> None:
    """Returns when the player has closed every window."""
    output, sources = LabelledOutput(), Sources(Path(job.script))
    own_folder = _make_own_folder(Path(job.script).parent)
    link = f"{job.delay_seconds * 1000:g} ms each way, {job.loss * 100:g}% loss"
    output.say(f"{job.players} window(s), {link}. Save a file to restart them. Ctrl-C ends them.")
    crashes = 0
    while True:
        replay = unused_path(own_folder / "replays" / time.strftime(f"%Y%m%d-%H%M%S-{os.getpid()}.replay"))
        job = msgspec.structs.replace(job, replay=str(replay.absolute()))
        output.say(f"Recording to {replay}")
        state, windows = _state_of(job), Windows(job, own_folder.absolute(), output)
        try:
            windows.start()
            if not _wait_for_edit(windows, sources, output):
                return
        finally:
            windows.stop()
        crashes = crashes + 1 if windows.has_crashed and state and state == _state_of(job) else 0
        if crashes == MAX_CRASHES_FROM_ONE_STATE:
            output.say("Starting a new match, since the game has twice crashed with the old state.")
        if fresh or crashes == MAX_CRASHES_FROM_ONE_STATE:
            job.save.unlink(missing_ok=True)
        job = msgspec.structs.replace(job, run=job.run + 1)


def _state_of(job: Job) -> bytes | None:
    return job.save.read_bytes() if job.save.exists() else None


def _wait_for_edit(windows: Windows, sources: Sources, output: LabelledOutput) -> bool:
    """False if the windows were closed instead."""
    edited: set[Path] = set()
    while not windows.have_ended or windows.has_crashed:
        time.sleep(LOOK_SECONDS)
        windows.notice_exits()
        if changed := sources.changed():
            # An editor may write a file in several steps, and a formatter may follow it.
            while changed:
                edited |= set(changed)
                time.sleep(2 * POLL_SECONDS)
                changed = sources.changed()
            if problem := next(filter(None, map(syntax_error_in, sorted(edited))), None):
                output.say(f"Not restarting: {problem}")
                continue
            output.say(f"{', '.join(sorted(path.name for path in edited))} changed. Restarting.")
            return True
    return False


def _make_own_folder(beside: Path) -> Path:
    folder = beside / ".tickwire"
    try:
        (folder / "replays").mkdir(parents=True, exist_ok=True)
        if not (ignored := folder / ".gitignore").exists():
            ignored.write_text("*\n", encoding="ascii")
    except OSError as error:
        raise Error(
            f"cannot record in {str(folder)!r}: {error.strerror}. Copy the game to a folder that you can write to."
        ) from None
    return folder
