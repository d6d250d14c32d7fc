"""What a demo's process is asked to do, and the lines of JSON in which it answers."""

import msgspec

from tickwire.demos.rounds import Options

LOOPBACK = "127.0.0.1"


class Plan(msgspec.Struct, frozen=True):
    demo: str
    players: int
    seconds: float | None  # None: play until told to stop
    loss: float
    delay_seconds: float
    seed: int
    desync: bool = False
    repair: bool = True

    def options(self, tick_rate: int) -> Options:
        if self.seconds is None:
            return Options(min_players=self.players)
        return Options(self.players, countdown_seconds=0, match_ticks=round(self.seconds * tick_rate))


class Job(msgspec.Struct, frozen=True):
    """Process 0 hosts or serves. The others join it at `address`."""

    plan: Plan
    index: int
    address: str | None = None


class Listening(msgspec.Struct, tag=True):
    address: str


class Status(msgspec.Struct, tag=True):
    """`player` is None for the snapshot server. The median delay and the rates cover the last 20 s."""

    player: int | None
    colour: int | None
    tick: int
    delay_seconds: float | None
    rtt_seconds: float
    loss: float
    bytes_up_per_second: float
    bytes_down_per_second: float
    rollbacks: int


class Mark(msgspec.Struct, array_like=True):
    x: float
    y: float
    glyph: str
    colour: int | None = None


class Scene(msgspec.Struct, tag=True):
    ticks_played: int
    marks: list[Mark]


class Planted(msgspec.Struct, tag=True):
    tick: int
    player: int


class Desynced(msgspec.Struct, tag=True):
    tick: int
    players: tuple[int, ...]
    report: str


class Repaired(msgspec.Struct, tag=True):
    tick: int
    players: tuple[int, ...]


class View(msgspec.Struct):
    """One tick of a snapshot server: each entity's checksum, and the ids that each player must have."""

    checksums: dict[int, int]
    due: dict[int, list[int]]


class Done(msgspec.Struct, tag=True):
    status: Status
    reason: str
    message: str
    checksum: str | None
    # From a snapshot server, for each recent tick.
    views: dict[int, View] = {}
    # From a snapshot client: those of its latest frame.
    entity_ids: list[int] = []


Message = Listening | Status | Scene | Planted | Desynced | Repaired | Done
