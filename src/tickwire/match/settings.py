"""How a match keeps its machines in step, and how it checks that they are."""

import os
from dataclasses import dataclass

from tickwire.base.arguments import whole_number
from tickwire.base.decoding import Count, Decoder, Packed, Positive
from tickwire.base.errors import ArgumentError
from tickwire.lockstep.limits import MAX_LEAD_TICKS

# Five minutes at the usual rate. Naming a line means running all the ticks since the last check again.
MAX_CHECK_EVERY_TICKS = 10_000
# A repair takes most of a second, so no more fit in a minute.
MAX_REPAIRS_PER_MINUTE = 1000


@dataclass(frozen=True)
class Lockstep:
    """Every machine waits for a tick's commands.

    They run `run_ahead` ticks after they are sent, which is fair, or with None as soon as each link allows.
    """

    run_ahead: int | None = None

    def __post_init__(self) -> None:
        if self.run_ahead is not None:
            whole_number("run_ahead", self.run_ahead, 0, MAX_LEAD_TICKS)


@dataclass(frozen=True)
class Rollback:
    """Every machine guesses up to `window` ticks ahead. Its own input shows after `delay` ticks."""

    window: int = 8
    delay: int = 2

    def __post_init__(self) -> None:
        whole_number("window", self.window, 1, MAX_LEAD_TICKS)
        whole_number("delay", self.delay, 0, MAX_LEAD_TICKS)


@dataclass(frozen=True)
class SyncCheck:
    """The whole state is compared every `every` ticks, or with None as often as its cost allows.

    A player who needs more than `max_repairs` in a minute is removed. Without `repair`, a desync ends the match.
    The host saves each report in `report_dir`.
    """

    every: int | None = None
    repair: bool = True
    max_repairs: int = 5
    report_dir: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.every is not None:
            whole_number("every", self.every, 1, MAX_CHECK_EVERY_TICKS)
        whole_number("max_repairs", self.max_repairs, 0, MAX_REPAIRS_PER_MINUTE)
        if not isinstance(self.repair, bool):
            raise ArgumentError(f"repair= must be True or False, not {self.repair!r}")
        if not isinstance(self.report_dir, str | os.PathLike | None):
            raise ArgumentError(f"report_dir= must be the path of a folder, not {self.report_dir!r}")


class GameConfig(Packed, frozen=True):
    """The host's settings for this layer, which every peer is told. No path is among them."""

    seed: int
    options: bytes
    every: Positive | None
    repair: bool
    max_repairs: Count
    advertises: bool = False
    saves_reports: bool = False
    listed: bool = False


read_game_config = Decoder[GameConfig](GameConfig)
