"""Messages of the sync check, checkpoint transfer and chat. They travel in the lockstep layer's `MatchMessage`."""

from tickwire.base.decoding import Count, Decoder, Packed, Positive
from tickwire.base.errors import EndReason
from tickwire.desync.finding import Finding
from tickwire.lobby.chat import Line
from tickwire.lockstep import messages as m
from tickwire.lockstep.link import Link

# (the last tick, a checksum of the result), for a game that has called `end`.
Ending = tuple[Count, int]


# To the host.


class RoundDigest(Packed, frozen=True, tag=0):
    """The digest of one round's checksums, and the check interval that this machine can afford."""

    round: Count
    digest: int
    every: Positive
    ending: Ending | None = None


class Ready(Packed, frozen=True, tag=1):
    """This peer has the game and has caught up. Digests follow from `first_round`."""

    first_round: Count
    every: Positive


class SpectatorDesync(Packed, frozen=True, tag=2):
    """A spectator's digest is not the one that the players agreed."""

    round: Count


class TickChecksums(Packed, frozen=True, tag=3):
    """Each checksum of a round. `reproduces` says whether running the round again gave the same."""

    diagnosis: Count
    checksums: dict[Count, int]
    ending: Ending | None
    reproduces: bool


class TraceResult(Packed, frozen=True, tag=4):
    diagnosis: Count
    finding: Finding | None


class PredictionMismatch(Packed, frozen=True, tag=5):
    """Under rollback: this peer's guessed game differed from its confirmed one, and has been replaced."""

    tick: Count
    right: Finding
    wrong: Finding


class CheckpointFetch(Packed, frozen=True, tag=6):
    tick: Count


class LoadFailed(Packed, frozen=True, tag=7):
    problem: str


class Say(Packed, frozen=True, tag=18):
    line: Line


# To the host on the bulk lane, and passed on by it.


class StateDump(Packed, frozen=True, tag=8):
    """One side's game after `tick`, for the other to compare; empty if it is no longer kept."""

    diagnosis: Count
    tick: Count
    right: bool
    game: bytes


class CheckpointData(Packed, frozen=True, tag=9):
    tick: Count
    checkpoint: bytes


# From the host.


class ChecksumRequest(Packed, frozen=True, tag=10):
    diagnosis: Count
    round: Count
    rerun: bool


class StateRequest(Packed, frozen=True, tag=11):
    diagnosis: Count
    tick: Count
    right: bool


class DesyncReport(Packed, frozen=True, tag=12):
    report: bytes


class CheckpointRequest(Packed, frozen=True, tag=13):
    """Send the checkpoint from just before `tick`."""

    tick: Count


class CheckpointOffer(Packed, frozen=True, tag=14):
    """This peer needs the checkpoint from just before `tick`. It answers with `CheckpointFetch`, so that the checkpoint
    cannot overtake this on the bulk lane."""

    tick: Count


class RepairDone(Packed, frozen=True, tag=15):
    tick: Count
    players: tuple[Count, ...]


class Finish(Packed, frozen=True, tag=16):
    reason: EndReason
    message: str


class KeepState(Packed, frozen=True, tag=17):
    """Those who held the right state have left, so this peer's stands."""


class Said(Packed, frozen=True, tag=19):
    player: Count | None
    name: str
    line: Line


ToHost = (
    RoundDigest
    | Ready
    | SpectatorDesync
    | PredictionMismatch
    | TickChecksums
    | TraceResult
    | CheckpointFetch
    | LoadFailed
    | Say
    | StateDump
    | CheckpointData
)
FromHost = (
    ChecksumRequest
    | StateRequest
    | DesyncReport
    | CheckpointRequest
    | CheckpointOffer
    | RepairDone
    | Finish
    | KeepState
    | Said
    | StateDump
    | CheckpointData
)

read_to_host = Decoder[ToHost](ToHost)
read_from_host = Decoder[FromHost](FromHost)


def send(link: Link, message: ToHost | FromHost) -> None:
    send = link.send_bulk if isinstance(message, StateDump | CheckpointData) else link.send
    send(m.encode(m.MatchMessage(m.encode(message))))
