"""The exit statuses, and printing that no name, path or file can turn into escapes or markup."""

import io
import json
import sys

from rich.console import Console

from tickwire.base.text import printable

EXIT_DIFFERS = 1
EXIT_BAD_INPUT = 2


def tolerate_any_console() -> None:
    """Spell out what the console cannot encode, where Python would raise."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def console(*, stderr: bool = False) -> Console:
    """A Rich console on which strings are text, never markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(value: object) -> None:
    """One object on one line, in ASCII."""
    print(json.dumps(value))


def print_error(message: str) -> None:
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
