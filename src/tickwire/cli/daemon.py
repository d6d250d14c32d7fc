"""What the commands that run until they are stopped have in common."""

import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from tickwire.base.errors import Error

MetricsPort = Annotated[
    int | None, typer.Option(min=1, max=65535, help="Serve Prometheus metrics on this TCP port.")
]
MetricsBind = Annotated[str, typer.Option(help="The address for the metrics.")]

# The most that every release of macOS grants.
_OPEN_FILES = 10_240


def catch_stop_signals() -> list[int]:
    """Returns the list to which each is added as it comes."""
    signals: list[int] = []
    # Windows asks a program to stop with SIGBREAK, which no other system has.
    numbers = [signal.SIGTERM, signal.SIGINT, getattr(signal, "SIGBREAK", signal.SIGINT)]
    # SIGHUP says that the terminal has closed. Under `nohup` that is no reason to stop.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda received, _: signals.append(received))
    return signals


def with_flags(message: str, command: Callable[..., None]) -> str:
    """The library's messages name its arguments, as in `max_players=`, where the command has flags."""
    return re.sub(
        rf"\b({'|'.join(command.__annotations__)})=(?:True|(\"))?",
        lambda found: f"--{found[1].replace('_', '-')}" + (' "' if found[2] else ""),
        message,
    )


@contextmanager
def naming_flags(command: Callable[..., None]) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(with_flags(str(error), command)) from error


def allow_many_sockets() -> None:
    """Each room and each bot has its own, and macOS starts a program with room for only 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
