"""The exceptions that tickwire raises, and the reasons for which a match ends."""

from enum import StrEnum
from typing import Any


class Error(Exception):
    """The base of everything tickwire raises. The message names the cause and the cure."""


class ArgumentError(Error, ValueError, TypeError):
    """A wrong argument or declaration. It is also the two built-in errors that callers expect for one."""


class StateError(Error):
    """The game holds something that cannot be captured or restored.

    `path` says where it is, as in "game.units[7].image". `problem` is the rest of the message. If a capture met
    several, `path` is the first and `problem` lists them all.
    """

    def __init__(self, path: str, problem: str = "") -> None:
        super().__init__(path, problem)
        self.path = path

    def __str__(self) -> str:
        return ": ".join(filter(None, self.args))


class CommandError(Error):
    """A command or input that does not fit its declaration or a limit. Nothing was queued."""


class StepError(Error):
    """The game's `step` raised an exception, which is this error's `__cause__`.

    `tick` is the number of that tick, and `commands` are the (player, command) pairs that it was given.
    """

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
    """Why a session ended, or why a player left. Each member is also its own name as a string.

    `finished`: the game called `tick.end`.
    `closed`: the session was closed, here or at the other end.
    `unreachable`: no host answered at that address, or the address or the relay could not be used.
    `timeout`: a machine was silent, or too far behind, for too long.
    `password`: the password or the seat was missing or wrong.
    `refused`: the host will not have this joiner, and `Ended.message` says why.
    `full`: the host has no room, or is not accepting new players.
    `version`: the two machines have different games, or different releases of tickwire.
    `kicked`: the host removed the player.
    `desync`: the states differed, and were not repaired.
    `protocol`: a machine sent something that it should not have.
    `error`: the game raised an exception, or its state could not be loaded.
    """

    finished = "finished"
    closed = "closed"
    unreachable = "unreachable"
    timeout = "timeout"
    password = "password"
    refused = "refused"
    full = "full"
    version = "version"
    kicked = "kicked"
    desync = "desync"
    protocol = "protocol"
    error = "error"
