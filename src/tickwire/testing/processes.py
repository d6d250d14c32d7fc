"""Runs variants of the check in fresh Python processes."""

import linecache
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from tickwire.desync.sites import plain
from tickwire.testing.importing import HEADLESS_VARIABLES
from tickwire.testing.platforms import environment
from tickwire.testing.reruns import Deviation
from tickwire.testing.transcript import Transcript
from tickwire.testing.variants import Variant

WORKER_VARIABLE = "TICKWIRE_CHECK_WORKER"
# The search path comes first, since tickwire itself may be found only through it.
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[2:]; from tickwire.testing.worker import main; main(sys.argv[1])"
)
_POLL_SECONDS = 0.5

# Given what is being done, and how much of it is done, from 0 to 1.
Progress = Callable[[str, float], None]


class NoProcessError(Exception):
    """A fresh process cannot play this game. The message says why."""


class Job(msgspec.Struct, frozen=True):
    module: str
    file: str
    name: str
    transcript: Transcript
    variant: Variant


class Processes:
    def __init__(
        self, game_class: type, transcript: Transcript, timeout_seconds: float, progress: Progress
    ) -> None:
        self._progress = progress
        self._location = _location_of(game_class)
        self._transcript = transcript
        self._timeout_seconds = timeout_seconds

    def run(self, variants: Sequence[Variant]) -> Generator[Deviation | None, None, None]:
        """Starts them all, and yields their results in order. Closing the iterator ends the rest."""
        with ExitStack() as stack:
            for process, file in [self._start(variant, n, stack) for n, variant in enumerate(variants)]:
                self._wait(process, file.with_suffix(".progress"))
                if not file.with_suffix(".result").exists():
                    said = file.with_suffix(".log").read_text(errors="replace").strip().rpartition("\n")[2]
                    raise NoProcessError(
                        f"a fresh process failed with {plain(said, 160) or process.returncode}"
                    )
                yield msgspec.msgpack.decode(file.with_suffix(".result").read_bytes(), type=Deviation | None)

    def _wait(self, process: subprocess.Popen[bytes], progress_file: Path) -> None:
        deadline = time.monotonic() + self._timeout_seconds
        while process.poll() is None:
            if time.monotonic() > deadline:
                raise NoProcessError("a fresh process did not finish. Does importing the game start it?")
            self._progress("played in a fresh process", progress_file.stat().st_size / 100)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)

    def _start(self, variant: Variant, number: int, stack: ExitStack) -> tuple[subprocess.Popen[bytes], Path]:
        file = Path(self._transcript.file).with_name(f"{number}.job")
        file.write_bytes(msgspec.msgpack.encode(Job(*self._location, self._transcript, variant)))
        file.with_suffix(".result").unlink(missing_ok=True)
        # The process makes it a byte longer for each hundredth that it has played.
        file.with_suffix(".progress").write_bytes(b"")
        variables = {
            **os.environ,
            **environment(variant.traits),
            **HEADLESS_VARIABLES,
            "PYTHONHASHSEED": str(variant.hash_seed),
            WORKER_VARIABLE: "1",
        }
        command = [sys.executable, *["-O"] * sys.flags.optimize, "-c", _BOOTSTRAP, str(file)]
        command += map(str, sys.path)
        try:
            with file.with_suffix(".log").open("wb") as log:
                process = subprocess.Popen(
                    command, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log
                )
        except OSError as error:
            raise NoProcessError(f"Python could not be started: {error}") from None
        stack.callback(process.wait)
        stack.callback(process.kill)
        return process, file


def _location_of(game_class: type) -> tuple[str, str, str]:
    name, module = game_class.__qualname__, game_class.__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if getattr(sys, "frozen", False) or not sys.executable:
        raise NoProcessError("this program has no Python to start")
    if "<locals>" in name or file is None or not Path(file).is_file():
        raise NoProcessError(
            f"{game_class.__name__} cannot be imported. Define it at the top level of a file."
        )
    if module == "__main__" and not any(
        re.match(r"if\W.*__main__", line) for line in linecache.getlines(file)
    ):
        raise NoProcessError(
            'importing the script would run it. Put its work under `if __name__ == "__main__":`.'
        )
    return module, str(Path(file).resolve()), name
