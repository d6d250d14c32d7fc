"""The exceptions that tickwire raises, and the reasons for which a match ends."""

from enum import StrEnum
from typing import Any


class Error(Exception):
    """The base of everything tickwire raises. The message names the cause and the cure."""


class ArgumentError(Error, ValueError, TypeError):
    """A wrong argument or declaration. It is also the two built-in errors that callers expect for one."""


class StateError(Error):
    """The game holds something that cannot be captured or restored. `path` says where."""

    def __init__(self, path: str, problem: str = "") -> None:
        super().__init__(path, problem)
        self.path = path

    def __str__(self) -> str:
        return ": ".join(filter(None, self.args))


class CommandError(Error):
    """A command or input that does not fit its declaration or a limit. Nothing was queued."""


class StepError(Error):
    """The game's `step` raised, on `tick`, given `commands`. The original error is `__cause__`."""

    def __init__(self, tick: int, commands: tuple[tuple[int, Any], ...] = ()) -> None:
        super().__init__(tick, commands)
        self.tick = tick
        self.commands = commands

    def __str__(self) -> str:
        cause = f" {self.__cause__!r}" if self.__cause__ else ""
        return f"step raised{cause} on tick {self.tick}, which had {len(self.commands)} command(s)"


class FormatError(Error):
    """A capture, save, replay, report or invite that is cut short, damaged, foreign or too new."""


class ProtocolError(Error):
    """A peer sent what no correct peer sends. It ends that peer's connection and never reaches the game."""


class EndReason(StrEnum):
    """Why a session ended, or why a player left."""

    finished = "finished"
    closed = "closed"
    unreachable = "unreachable"
    timeout = "timeout"
    password = "password"
    full = "full"
    version = "version"
    kicked = "kicked"
    desync = "desync"
    protocol = "protocol"
    error = "error"
