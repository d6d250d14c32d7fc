"""What `update()` returns."""

from dataclasses import dataclass
from typing import Any

from tickwire.base.errors import EndReason


class Event:
    """The base of all events, which are frozen dataclasses made for `match`."""


@dataclass(frozen=True)
class Started(Event):
    """There is a game to draw."""


@dataclass(frozen=True)
class PlayerJoined(Event):
    player: int
    name: str


@dataclass(frozen=True)
class PlayerLeft(Event):
    player: int
    reason: EndReason


@dataclass(frozen=True)
class Stalled(Event):
    """The match waits for `players`, who time out in `seconds_left`. It comes again if they change."""

    players: tuple[int, ...]
    seconds_left: float


@dataclass(frozen=True)
class Resumed(Event):
    """The stall is over."""


@dataclass(frozen=True)
class Paused(Event):
    player: int


@dataclass(frozen=True)
class Unpaused(Event):
    player: int


@dataclass(frozen=True)
class Effect(Event):
    """What `step` passed to `tick.emit` on `tick`."""

    value: Any
    tick: int


@dataclass(frozen=True)
class Repaired(Event):
    """`players` hold the right state again, from `tick` on."""

    tick: int
    players: tuple[int, ...]


@dataclass(frozen=True)
class HostChanged(Event):
    player: int


@dataclass(frozen=True)
class Ended(Event):
    """The last event. `result` is what `step` passed to `tick.end`."""

    reason: EndReason
    message: str = ""
    result: Any = None
