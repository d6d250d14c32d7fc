"""Messages of the sync check and of checkpoint transfer. They travel inside the lockstep layer's notes."""

from tickwire.desync.finding import Finding
from tickwire.errors import EndReason
from tickwire.lockstep import messages
from tickwire.lockstep.link import Link
from tickwire.lockstep.log import Count, Packed, Positive

# (the last tick, a checksum of the result), for a game that has called `end`.
Ending = tuple[Count, int]


# To the host.


class Ballot(Packed, frozen=True, tag=0):
    """The digest of one round's checksums, and the check interval that this machine can afford."""

    round: Count
    digest: int
    every: Positive
    ending: Ending | None = None


class Ready(Packed, frozen=True, tag=1):
    """This peer has the game and has caught up. Ballots follow from `first_round`."""

    first_round: Count
    every: Positive


class Drifted(Packed, frozen=True, tag=2):
    """A spectator's digest is not the one that the players agreed."""

    round: Count


class Testimony(Packed, frozen=True, tag=3):
    """Each checksum of a round. `reproduces` says whether running the round again gave the same."""

    case: Count
    checksums: dict[Count, int]
    ending: Ending | None
    reproduces: bool


class Findings(Packed, frozen=True, tag=4):
    case: Count
    finding: Finding | None


class Strayed(Packed, frozen=True, tag=5):
    """Under rollback: this peer's guessed game differed from its confirmed one, and has been replaced."""

    tick: Count
    right: Finding
    wrong: Finding


class Fetch(Packed, frozen=True, tag=6):
    tick: Count


class LoadFailed(Packed, frozen=True, tag=7):
    problem: str


# To the host on the bulk lane, and passed on by it.


class Exhibit(Packed, frozen=True, tag=8):
    """One side's game after `tick`, for the other to compare; empty if it is no longer kept."""

    case: Count
    tick: Count
    right: bool
    game: bytes


class Donation(Packed, frozen=True, tag=9):
    tick: Count
    checkpoint: bytes


# From the host.


class Inquiry(Packed, frozen=True, tag=10):
    case: Count
    round: Count
    rerun: bool


class Examine(Packed, frozen=True, tag=11):
    case: Count
    tick: Count
    right: bool


class Verdict(Packed, frozen=True, tag=12):
    report: bytes


class Donate(Packed, frozen=True, tag=13):
    """Send the checkpoint from just before `tick`."""

    tick: Count


class Offer(Packed, frozen=True, tag=14):
    """This peer needs the checkpoint from just before `tick`. It answers with `Fetch`, so that the checkpoint
    cannot overtake this on the bulk lane."""

    tick: Count


class Mended(Packed, frozen=True, tag=15):
    tick: Count
    players: tuple[Count, ...]


class Finish(Packed, frozen=True, tag=16):
    reason: EndReason
    message: str


class Reprieve(Packed, frozen=True, tag=17):
    """Those who held the right state have left, so this peer's stands."""


ToHost = Ballot | Ready | Drifted | Strayed | Testimony | Findings | Fetch | LoadFailed | Exhibit | Donation
FromHost = Inquiry | Examine | Verdict | Donate | Offer | Mended | Finish | Reprieve | Exhibit | Donation

read_to_host = messages.Reader[ToHost](ToHost)
read_from_host = messages.Reader[FromHost](FromHost)


def post(link: Link, note: ToHost | FromHost) -> None:
    send = link.send_bulk if isinstance(note, Exhibit | Donation) else link.send
    send(messages.encode(messages.Note(messages.encode(note))))
