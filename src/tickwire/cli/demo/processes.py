"""Starts a demo's processes, listens to them, and leaves none behind."""

import queue
import subprocess
import sys
import threading
import time
from collections import deque
from typing import IO, Self

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.base.errors import Error
from tickwire.cli.demo.messages import Job, Message

# Time to say goodbye to the other players, on a busy machine.
EXIT_SECONDS = 3.0
# The end of a traceback, which is the part that says what went wrong.
MAX_LAST_LINES = 20
# A minute of messages. Past it the processes wait for the terminal.
MAX_UNREAD_MESSAGES = 8192


class ChildProcesses:
    """A process runs until its standard input closes, which happens even if this one is killed outright."""

    def __init__(self) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []
        self._inbox: queue.Queue[tuple[int, Message | Error]] = queue.Queue(MAX_UNREAD_MESSAGES)

    def start(self, job: Job) -> None:
        try:
            process = subprocess.Popen(
                # -P keeps the user's own files, such as a random.py, out of the imports.
                [sys.executable, "-P", "-m", "tickwire.cli.demo.worker", msgspec.json.encode(job).decode()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C comes here alone, and the rest are stopped in order
            )
        except OSError as error:
            raise Error(f"a player's process could not be started: {error}. Try fewer --players.") from None
        self._processes.append(process)
        # A thread for each pipe, because Windows cannot wait on several.
        threading.Thread(target=self._listen, args=(job.index, process, process.stdout), daemon=True).start()

    def next_message(self, timeout_seconds: float) -> tuple[int, Message] | None:
        """A job's index and what it said. Raises if a process has died."""
        try:
            index, message = self._inbox.get(timeout=timeout_seconds)
        except queue.Empty:
            return None
        if isinstance(message, Error):
            raise message
        return index, message

    def _listen(self, index: int, process: subprocess.Popen[bytes], pipe: IO[bytes]) -> None:
        last_lines: deque[str] = deque(maxlen=MAX_LAST_LINES)
        decoder = Decoder[Message](Message, json=True)
        with pipe:
            for line in pipe:
                if message := decoder.or_none(line):
                    self._inbox.put((index, message))
                else:
                    last_lines.append(line.decode(errors="replace").rstrip())
        headline = f"process {process.pid} of the demo died with exit status {process.wait()}"
        self._inbox.put((index, Error("\n".join([headline, *last_lines]))))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            assert process.stdin is not None
            process.stdin.close()
        deadline = time.monotonic() + EXIT_SECONDS
        for process in self._processes:
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
