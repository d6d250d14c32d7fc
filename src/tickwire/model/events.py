"""What `update()` returns."""

from dataclasses import dataclass
from typing import Any

from tickwire.base.errors import EndReason


class Event:
    """The base of all that `update()` returns. Events are frozen dataclasses, made for `match`."""

    @property
    def type(self) -> str:
        """The name of its class. So `event.type == pygame.KEYDOWN` is safe where both kinds of event arrive."""
        return self.__class__.__name__


@dataclass(frozen=True)
class Started(Event):
    """There is a game to draw."""


@dataclass(frozen=True)
class PlayerJoined(Event):
    """A player has come into the match. `player` is their id, and `name` is what they are called."""

    player: int
    name: str


@dataclass(frozen=True)
class PlayerLeft(Event):
    """The player with the id `player` has gone. `reason` is the `EndReason` that says why."""

    player: int
    reason: EndReason


@dataclass(frozen=True)
class PlayerAbsent(Event):
    """The match plays on without the player with the id `player`, who is silent or far behind. The seat is kept."""

    player: int


@dataclass(frozen=True)
class PlayerBack(Event):
    """The player with the id `player`, who was absent, has caught up."""

    player: int


@dataclass(frozen=True)
class FilesDiffer(Event):
    """A joiner and the host, who both get this, do not have the same source or data. The match goes on.

    `player` is the other one's id, or None for a spectator. `files` are the names, from the game's folder.
    """

    player: int | None
    files: tuple[str, ...]


@dataclass(frozen=True)
class Chat(Event):
    """Someone called `chat`. `player` is their id, or None for a spectator. `name` and `text` are safe to print."""

    player: int | None
    name: str
    text: str


@dataclass(frozen=True)
class Stalled(Event):
    """The match waits for the ids in `players`, who time out in `seconds_left`. It comes again if they change.

    A snapshot client that waits for its server gets no ids.
    """

    players: tuple[int, ...]
    seconds_left: float


@dataclass(frozen=True)
class Resumed(Event):
    """The wait that `Stalled` announced is over."""


@dataclass(frozen=True)
class Paused(Event):
    """The player with the id `player` has paused the match."""

    player: int


@dataclass(frozen=True)
class Unpaused(Event):
    """The player with the id `player` has ended the pause."""

    player: int


@dataclass(frozen=True)
class Effect(Event):
    """`step` called `tick.emit`. `value` is what it passed, and `tick` is the number of that tick."""

    value: Any
    tick: int


@dataclass(frozen=True)
class Rejected(Event):
    """`step` turned down a `command` that this player sent. `reason` is what it passed to `tick.reject`."""

    command: Any
    reason: Any


@dataclass(frozen=True)
class Repaired(Event):
    """A desync is over: the ids in `players` hold the right state again, from tick number `tick` on."""

    tick: int
    players: tuple[int, ...]


@dataclass(frozen=True)
class HostChanged(Event):
    """The host has gone, and the player with the id `player` has taken over."""

    player: int


@dataclass(frozen=True)
class Ended(Event):
    """The last event, also of a join that fails.

    `reason` is an `EndReason`, and `message` explains it to a person. `result` is what `step` passed to
    `tick.end`, or None.
    """

    reason: EndReason
    message: str = ""
    result: Any = None
