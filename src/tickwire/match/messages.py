"""Messages of the sync check, checkpoint transfer and chat. They travel in the lockstep layer's `MatchMessage`."""

from typing import Annotated

from msgspec import Meta

from tickwire.base.decoding import Count, Decoder, Packed, Positive
from tickwire.base.errors import EndReason
from tickwire.desync.blame import Replayed
from tickwire.desync.fingerprints import MAX_FILES, FileName, Fingerprints
from tickwire.lobby.chat import Line
from tickwire.lockstep import messages as m
from tickwire.lockstep.link import Link

# (the last tick, a checksum of the result), for a game that has called `end`.
Ending = tuple[Count, int]
FileNames = Annotated[tuple[FileName, ...], Meta(max_length=MAX_FILES)]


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
    """Each checksum of a round. `reproduces` says whether running the round again gave the same.

    A peer that has not been shown right since it loaded the game gives the `loaded_tick`.
    """

    diagnosis: Count
    checksums: dict[Count, int]
    ending: Ending | None
    reproduces: bool
    loaded_tick: Count | None


class TraceResult(Packed, frozen=True, tag=4):
    """Bulk. What it found by comparing a StateDump with its own game, and by tracing."""

    diagnosis: Count
    finding: bytes


class PredictionMismatch(Packed, frozen=True, tag=5):
    """Under rollback: this peer's guessed game differed from its confirmed one, and has been replaced."""

    tick: Count
    right: bytes
    wrong: bytes


class StillExamining(Packed, frozen=True, tag=20):
    """An answer is being worked on."""


class Files(Packed, frozen=True, tag=21):
    """Its source and data files. A peer that comes from an earlier host has been told already if they differ."""

    fingerprints: Fingerprints
    is_joining: bool


class CheckpointFetch(Packed, frozen=True, tag=6):
    """Answers a CheckpointOffer, so that the CheckpointData cannot overtake that."""

    tick: Count


class LoadFailed(Packed, frozen=True, tag=7):
    problem: str


class Say(Packed, frozen=True, tag=18):
    """Chat. It is sent again to a new host until it has come back."""

    line: Line


# To the host on the bulk lane, and passed on by it.


class StateDump(Packed, frozen=True, tag=8):
    """One side's game after the first tick that differs, for the other to compare; empty if it is no longer kept."""

    diagnosis: Count
    right: bool
    game: bytes
    replayed: Replayed


class CheckpointData(Packed, frozen=True, tag=9):
    """Bulk. Answers a CheckpointRequest, and the host passes it to those who fetched it."""

    tick: Count
    checkpoint: bytes


# From the host.


class ChecksumRequest(Packed, frozen=True, tag=10):
    """The digests of a round differ."""

    diagnosis: Count
    round: Count
    rerun: bool


class StateRequest(Packed, frozen=True, tag=11):
    """Ticks are run again from the reload on the tick `since`, if there is one. The sides' `files` differ."""

    diagnosis: Count
    tick: Count
    right: bool
    is_private: bool
    since: Count | None
    files: FileNames


class DesyncReport(Packed, frozen=True, tag=12):
    """One that is not `is_final` says only who is wrong, and is shown if the host goes before it has found more."""

    diagnosis: Count
    report: bytes
    is_final: bool


class OtherFiles(Packed, frozen=True, tag=22):
    """To a joiner and the host, if files that both have differ."""

    player: Count | None
    files: FileNames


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
    """The match is over for this peer. `result` is a capture, for one that cannot run the last ticks."""

    reason: EndReason
    message: str
    result: bytes = b""


class KeepState(Packed, frozen=True, tag=17):
    """Those who held the right state have left, so this peer's stands."""


class Said(Packed, frozen=True, tag=19):
    """To everyone. A peer shows each line once."""

    player: Count | None
    name: str
    line: Line


Answer = TickChecksums | StateDump | TraceResult | StillExamining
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
    | StillExamining
    | Files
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
    | OtherFiles
    | StateDump
    | CheckpointData
)

read_to_host = Decoder[ToHost](ToHost)
read_from_host = Decoder[FromHost](FromHost)


def send(link: Link, message: ToHost | FromHost) -> None:
    is_big = isinstance(message, StateDump | CheckpointData | TraceResult | PredictionMismatch)
    send = link.send_bulk if is_big else link.send
    send(m.encode(m.MatchMessage(m.encode(message))))
