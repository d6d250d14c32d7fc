"""What peers and the router say to each other. Messages are ordered and reliable unless they say otherwise.

The id of a submitted BulkCommand is the 12-byte BLAKE2b of the text `(player, sequence)` and the payload, so its
sender works that out and is not sent it back.
"""

import hashlib
from typing import Annotated

import msgspec

from tickwire.base.decoding import Count, Decoder, Packed
from tickwire.base.errors import EndReason
from tickwire.base.pacing import LagCause, Percent
from tickwire.lobby import MatchKeys
from tickwire.lobby.keys import Key
from tickwire.lockstep.limits import (
    MAX_BEHIND_SECONDS,
    MAX_HANDOVER_STEPS,
    MAX_LEAD_TICKS,
    MAX_LOG_TICKS,
    MAX_PLAYERS,
    MAX_SEATS,
    MAX_SPECTATORS,
    MAX_SUCCESSIONS,
)
from tickwire.lockstep.log import Joined, LogState, Notice, PlayerId, SealedTick

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
Signature = Annotated[bytes, msgspec.Meta(max_length=64)]
Digest = Annotated[bytes, msgspec.Meta(max_length=16)]
Lead = Annotated[int, msgspec.Meta(ge=0, le=MAX_LEAD_TICKS)]
Offset = Annotated[int, msgspec.Meta(ge=0, le=2 * MAX_LEAD_TICKS + 1)]


# On a close with `timeout`: the host has given up on this peer, which is not to dial it again.
FINAL = b"final"
BULK_ID_BYTES = 12


class MatchConfig(Packed, frozen=True):
    """The host's settings. `window` is 0 in lockstep, and `setup` belongs to the layer above."""

    tick_rate: Annotated[int, msgspec.Meta(ge=1, le=100_000)]
    run_ahead: Lead
    window: Lead
    timeout: Seconds
    max_lag: Seconds
    max_players: Annotated[int, msgspec.Meta(ge=1, le=MAX_PLAYERS)]
    spectators: Annotated[int, msgspec.Meta(ge=0, le=MAX_SPECTATORS)]
    setup: bytes
    locked: bool = False
    public: bool = False
    absent_after: Seconds | None = None
    hold_seats: bool = True
    screened: bool = False

    @property
    def plays_on(self) -> bool:
        """Whether the match goes on without a player before that player times out."""
        return self.patience_seconds < self.timeout

    @property
    def patience_seconds(self) -> float:
        """How long a silent machine holds up the others."""
        return self.timeout if self.absent_after is None else min(self.absent_after, self.timeout)

    @property
    def kept_seconds(self) -> float:
        """The most of its log that a router keeps."""
        return max(MAX_BEHIND_SECONDS, self.timeout, 2 * self.max_lag)


class HandoverStep(Packed, frozen=True):
    """The successor waits for the `awaited`."""

    successor: PlayerId
    awaited: Annotated[tuple[PlayerId, ...], msgspec.Meta(max_length=MAX_PLAYERS)]
    signature: Signature


class Handover(Packed, frozen=True):
    """Rides on a host's close. The host signs the first step, and a successor that closes too signs another."""

    steps: Annotated[tuple[HandoverStep, ...], msgspec.Meta(min_length=1, max_length=MAX_HANDOVER_STEPS)]

    @property
    def successor(self) -> int:
        return self.steps[-1].successor


class LogProof(Packed, frozen=True):
    """The `holder`'s signed word that its log ends at `end` with `digest`, and the `tag` that the host gave it."""

    holder: PlayerId
    end: Count
    digest: Digest
    tag: Count
    signature: Signature


class Succession(Packed, frozen=True):
    """Why `host` follows the host of `term`: the `handover` names it, or it has the `votes`, by voter."""

    term: Digest
    host: PlayerId
    handover: Handover | None
    ballot: Count
    votes: Annotated[dict[PlayerId, Signature], msgspec.Meta(max_length=MAX_PLAYERS)]
    log: LogProof


# Either way.


class MatchMessage(Packed, frozen=True, tag=0):
    """For the layer above."""

    body: bytes


# From the router.


class Command(Packed, frozen=True, tag=1):
    """A command for the tick `offset` after the next to be sealed. With `is_bulk`, `payload` is its id."""

    player: Count
    payload: bytes
    offset: Offset = 0
    is_bulk: bool = False


class Seal(Packed, frozen=True, tag=2):
    """The FRAMEINFO: how many commands of each player the next tick has.

    A player's copy has a `tag` if the tick goes into the log's digest. With it, the player can prove that digest.
    """

    tag: Count = 0
    counts: dict[Count, Count] = {}  # noqa: RUF012
    notices: tuple[Notice, ...] = ()


class Seek(Packed, frozen=True, tag=3):
    """The next seal is that of `tick`."""

    tick: Count


class BulkCommand(Packed, frozen=True, tag=4):
    """A big command, on the bulk lane."""

    id: Annotated[bytes, msgspec.Meta(max_length=BULK_ID_BYTES)]
    payload: bytes


class Welcome(Packed, frozen=True, tag=5):
    """The first message. `term` names this host's time in office, and `successions` lead up to it.

    With `resumes_at`, a peer whose log ends at that tick keeps it and its game. Any other waits for `LogStart`.
    `session_number` tells this session from the player's earlier and later ones. It is 0 for a seat's first.
    """

    player: Count | None
    host: Count
    epoch: Count
    term: Digest
    config: MatchConfig
    next_sequence: Count
    resumes_at: Count | None
    successions: Annotated[tuple[Succession, ...], msgspec.Meta(max_length=MAX_SUCCESSIONS)] = ()
    session_number: Count = 0

    @property
    def resumes(self) -> bool:
        return self.resumes_at is not None


class LogStart(Packed, frozen=True, tag=6):
    """The log starts here. With `build` the peer constructs the game; otherwise a checkpoint follows."""

    state: LogState
    build: bool


class PlayerEntry(Packed, frozen=True):
    """`tag_key` checks the tags that this player was given, so it goes to every player but this one."""

    name: str
    key: bytes
    signing_key: bytes
    address: tuple[str, int] | None
    tag_key: Digest = b""


class PlayerList(Packed, frozen=True, tag=7):
    """The connected players, and what a successor must know that the log may not say yet, as in a pause.

    Only players get addresses, `spectators` (by key) and `keys`. The `unseated` have come, sent commands and gone.
    """

    players: dict[Count, PlayerEntry] = {}  # noqa: RUF012
    accepting: bool = True
    next_id: Count = 0
    kicked: frozenset[Count] = frozenset()
    departures: dict[Count, EndReason] = {}  # noqa: RUF012
    spectators: Annotated[
        dict[bytes, tuple[str, int] | None], msgspec.Meta(max_length=2 * MAX_SPECTATORS)
    ] = {}  # noqa: RUF012
    keys: MatchKeys | None = None
    revoked: frozenset[Key] = frozenset()
    unseated: Annotated[tuple[Joined, ...], msgspec.Meta(max_length=MAX_SEATS)] = ()
    # The latest of each player who has joined more than once.
    session_numbers: Annotated[dict[Count, Count], msgspec.Meta(max_length=MAX_SEATS)] = {}  # noqa: RUF012

    def senders(self) -> dict[int, PlayerEntry | Joined]:
        """Who may have commands waiting, whether or not the log has heard of them."""
        return {**{each.player: each for each in self.unseated}, **self.players}


class SpectatorChange(Packed, frozen=True, tag=24):
    """One entry of the last PlayerList's `spectators` is new, has another address, or is gone."""

    key: Key
    is_present: bool
    address: tuple[str, int] | None


class LagReport(Packed, frozen=True, tag=8):
    """Unreliable. All peers hold the ticks before `stable`.

    `lags` has each player's round trip and how far it is behind, in milliseconds, and why if it lags.
    """

    stable: Count
    lags: dict[Count, tuple[Count, Count, LagCause]]


class Waiting(Packed, frozen=True, tag=9):
    """Sealing has stopped for `players`, or goes on if there are none."""

    players: tuple[Count, ...]
    seconds_left: Seconds


class ClockDelay(Packed, frozen=True, tag=10):
    """Lockstep: the router's clock stood still for this long before the next seal."""

    seconds: Seconds


class ClockSync(Packed, frozen=True, tag=11):
    """Rollback, unreliable: the router's clock in ticks, and whose commands the next seal needs."""

    position: Seconds
    running: bool
    awaited: tuple[Count, ...] = ()


class PauseAhead(Packed, frozen=True, tag=12):
    """Rollback: a pause is coming, so guess no tick from `tick` on."""

    tick: Count


class Speed(Packed, frozen=True, tag=21):
    """From now on the router's clock runs at this share of the tick rate, for a computer that cannot keep up."""

    percent: Percent


class Vacated(Packed, frozen=True, tag=23):
    """On the bulk lane, in place of a welcome: the host had this joiner's seat by its name, and is leaving.

    The joiner is to dial the successor at `address`, which must prove `key`, or else to host the `save`.
    """

    config: MatchConfig
    address: tuple[str, Annotated[int, msgspec.Meta(ge=1, le=65535)]] | None
    key: bytes
    save: bytes


# To the router.


class Submit(Packed, frozen=True, tag=13):
    """A command for tick `stamp` or later. A big one takes the bulk lane; `sequence` restores the order."""

    sequence: Count
    stamp: Count
    payload: bytes


class Progress(Packed, frozen=True, tag=14):
    """Ticks run, and ticks held beyond them. Unreliable in lockstep.

    Under rollback it is ordered, as it promises that no later command is stamped before `promise`.
    `backlog` counts the ticks that were due and that its last update had no time for.
    """

    tick: Count
    held: Count = 0
    promise: Count = 0
    backlog: Count = 0


class BulkAck(Packed, frozen=True, tag=15):
    """That BulkCommand has arrived."""

    bulk_id: bytes


class Resend(Packed, frozen=True, tag=16):
    """The gate found more commands than the Seal counts. The router sends that tick again between two Seeks."""

    tick: Count


class PauseRequest(Packed, frozen=True, tag=17):
    """Asks for a pause, or for its end."""

    paused: bool


class Goodbye(Packed, frozen=True, tag=22):
    """This player is closing. The router closes the link once it holds the commands before `next_sequence`."""

    next_sequence: Count


# Between peers that look for a new host.


class ElectionStatus(Packed, frozen=True, tag=18):
    """`vote` is (candidate, the candidate's `ballot`). A peer's ballot grows whenever its own vote changes.

    An `overdue` peer has not heard the host for `absent_after`, and gives it up if enough others would.
    """

    epoch: Count
    term: Digest
    searching: bool
    lost: bool
    has_game: bool
    log_epoch: Count
    log_end: Count
    ballot: Count
    vote: tuple[Count, Count] | None
    handover: Handover | None
    vote_signature: Signature = b""
    overdue: bool = False
    # The size of the electorate, as this peer knows it.
    voters: Count = 0


class Request(Packed, frozen=True):
    """Rides on the lobby's hello. A `migrating` peer was in the match and is losing its router: this is its status."""

    spectate: bool = False
    returning: bool = False
    migrating: ElectionStatus | None = None
    signing_key: Annotated[bytes, msgspec.Meta(max_length=32)] = b""
    # Its key is the player's for good, so a seat that does not know it is somebody else's.
    has_identity: bool = False
    # From this session's first Welcome, if it is `migrating`.
    session_number: Annotated[int, msgspec.Meta(ge=0, le=2**48)] = 0


class TailRequest(Packed, frozen=True, tag=19):
    """The winner asks for a longer log."""

    log_epoch: Count
    log_end: Count


class Tail(Packed, frozen=True, tag=20):
    """On the bulk lane: the ticks that the asker lacks. Empty if the two logs do not join."""

    ticks: Annotated[list[SealedTick], msgspec.Meta(max_length=MAX_LOG_TICKS)]
    proof: LogProof


FromRouter = (
    MatchMessage
    | Command
    | Seal
    | Seek
    | BulkCommand
    | Welcome
    | LogStart
    | PlayerList
    | SpectatorChange
    | LagReport
    | Waiting
    | ClockDelay
    | ClockSync
    | PauseAhead
    | Speed
    | Vacated
)
ToRouter = MatchMessage | Submit | Progress | BulkAck | Resend | PauseRequest | Goodbye
BetweenPeers = ElectionStatus | TailRequest | Tail

_EMPTY_SEAL = Seal()
_encoder = msgspec.msgpack.Encoder()
# What was said in an election may still be on its way when the link becomes a router's.
_read_from_router = Decoder[FromRouter | BetweenPeers](FromRouter | BetweenPeers)
read_to_router = Decoder[ToRouter | BetweenPeers](ToRouter | BetweenPeers)
read_request = Decoder[Request](Request)
read_handover = Decoder[Handover](Handover)


def read_from_router(data: bytes) -> FromRouter | BetweenPeers:
    return _read_from_router(data) if data else _EMPTY_SEAL


def encode(message: Packed) -> bytes:
    """The three messages that go many times a second leave off their empty last fields, which have defaults."""
    if message == _EMPTY_SEAL:
        return b""  # The commonest message of all.
    if not isinstance(message, Seal | Command | Progress):
        return _encoder.encode(message)
    fields = [message.__struct_config__.tag, *msgspec.structs.astuple(message)]
    for _ in message.__struct_defaults__:
        if not fields[-1]:
            fields.pop()
    return _encoder.encode(fields)


def bulk_command_id(label: object, payload: bytes) -> bytes:
    """A sender can work out the id of its own bulk command, so the router need not send it back."""
    return hashlib.blake2b(repr(label).encode() + payload, digest_size=BULK_ID_BYTES).digest()
