"""What the router knows of one peer, and the phases that a peer goes through."""

import enum
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from tickwire.lobby.chat import host_limit
from tickwire.lockstep import messages as m
from tickwire.lockstep.link import Link
from tickwire.transport import TokenBucket


class Phase(enum.Enum):
    ADMITTED = enum.auto()  # It has a seat, and nothing else yet.
    QUEUED = enum.auto()  # It waits for a checkpoint to be taken.
    BUILDING = enum.auto()  # It gets the log, and makes the first state by itself.
    DOWNLOADING = enum.auto()  # It gets the log and a checkpoint.
    CATCHING_UP = enum.auto()  # It has the game, by its own word. A spectator stays here.
    ACTIVE = enum.auto()  # A player that the router waits for, and that votes on checksums.
    ABSENT = enum.auto()  # A player that was silent or behind for too long. The match goes on without it.
    REPAIRING = enum.auto()  # Its game is wrong. It runs on while it gets another.
    GONE = enum.auto()


# A new host takes back those who have the game straight from ADMITTED. Any phase may also become GONE.
MOVES = {
    Phase.ADMITTED: (Phase.QUEUED, Phase.BUILDING, Phase.CATCHING_UP, Phase.ACTIVE, Phase.ABSENT),
    Phase.QUEUED: (Phase.DOWNLOADING,),
    Phase.BUILDING: (Phase.CATCHING_UP,),
    Phase.DOWNLOADING: (Phase.CATCHING_UP,),
    Phase.CATCHING_UP: (Phase.ACTIVE, Phase.ABSENT, Phase.REPAIRING),
    Phase.ACTIVE: (Phase.ABSENT, Phase.REPAIRING),
    Phase.ABSENT: (Phase.ACTIVE, Phase.REPAIRING),
    Phase.REPAIRING: (Phase.CATCHING_UP,),
    Phase.GONE: (),
}
_IN_SYNC = Phase.ACTIVE, Phase.CATCHING_UP, Phase.ABSENT
_WITH_GAME = *_IN_SYNC, Phase.REPAIRING
_WITH_LOG = *_WITH_GAME, Phase.BUILDING, Phase.DOWNLOADING


@dataclass(eq=False)
class Member:
    """A player, or with `player` None a spectator. `inbox` has its messages for the layer above.

    A player that closes its link to look for another host stays a member, as silent, until it times out.
    """

    link: Link
    player: int | None
    name: str
    key: bytes
    signing_key: bytes
    # Under it, this player's seals are tagged. A spectator has none.
    tag_key: bytes
    phase: Phase = Phase.ADMITTED
    # Ticks it has run, ticks it holds, and the tick before which it will stamp no more commands.
    tick: int = 0
    held: int = 0
    promise: int = 0
    # Ticks that wait for its processor.
    backlog: int = 0
    resends: int = 0
    # Commands before this one came over an earlier connection.
    first_sequence: int = 0
    # Set once it has said goodbye: the sequence after its last command.
    last_sequence: int | None = None
    chat_limit: TokenBucket = field(default_factory=host_limit)
    inbox: list[bytes] = field(default_factory=list)

    def move(self, phase: Phase) -> None:
        assert phase in (self.phase, Phase.GONE, *MOVES[self.phase]), f"{self.phase} cannot become {phase}"
        self.phase = phase

    @property
    def connected(self) -> bool:
        return self.link.closure is None

    @property
    def silence(self) -> float:
        return self.link.silence if self.connected else math.inf

    @property
    def gets_log(self) -> bool:
        return self.phase in _WITH_LOG

    @property
    def has_game(self) -> bool:
        return self.phase in _WITH_GAME

    @property
    def in_sync(self) -> bool:
        """It has a game that is not known to be wrong."""
        return self.phase in _IN_SYNC

    def seconds_behind(self, sealed: int, tick_rate: int) -> float:
        """How far it trails the router, beyond the round trip that makes any report look old."""
        return max(0.0, (sealed - self.tick) / tick_rate - self.link.rtt)


def broadcast(members: Iterable[Member], message: m.FromRouter, *, reliable: bool = True) -> None:
    data = m.encode(message)
    for member in members:
        (member.link.send if reliable else member.link.send_unreliable)(data)


def player_ids(members: Iterable[Member]) -> tuple[int, ...]:
    return tuple(sorted(member.player for member in members if member.player is not None))
