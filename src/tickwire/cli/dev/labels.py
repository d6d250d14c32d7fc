"""Puts a label before each line that a window prints."""

import codecs
import threading
from typing import IO

from rich.text import Text

from tickwire.cli.output import console

_COLOURS = "cyan", "magenta", "green", "yellow", "blue", "red"


class LabelledOutput:
    """Half a line is shown at once, since it may be a debugger's prompt."""

    def __init__(self) -> None:
        self._console = console()
        self._lock = threading.Lock()
        self._unfinished: str | None = None

    def say(self, message: str) -> None:
        self._write("dev", "bold", message + "\n")

    def copy(self, index: int, pipe: IO[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        with pipe:
            while chunk := pipe.read(65_536):
                self._write(f"player {index}", _COLOURS[index % len(_COLOURS)], decoder.decode(chunk))

    def _write(self, label: str, style: str, text: str) -> None:
        file = self._console.file
        with self._lock:
            for line in text.replace("\r\n", "\n").splitlines(keepends=True):
                if self._unfinished != label:
                    file.write("\n" * (self._unfinished is not None))
                    self._console.print(Text(f"{label:<8} | ", style), end="", soft_wrap=True)
                file.write(line)
                self._unfinished = None if line.endswith("\n") else label
            file.flush()
