"""The sealed log, and the membership that follows from it."""

import hashlib
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Annotated

import msgspec

from tickwire.base.decoding import Count, Packed, Positive
from tickwire.base.errors import EndReason, ProtocolError
from tickwire.lobby import Seat
from tickwire.lockstep.limits import MAX_LOG_BYTES, MAX_LOG_TICKS, MAX_SEATS

PlayerId = Annotated[int, msgspec.Meta(ge=0, lt=MAX_SEATS)]

# A peer more host changes behind than this cannot be told apart from a stranger.
EPOCHS_KEPT = 16
# Empty ticks go into the log's digest only this often. So no more of them can be made up than this.
MAX_UNDIGESTED_TICKS = 32


class Joined(Packed, frozen=True, tag=0):
    player: PlayerId
    name: str
    key: bytes


class Left(Packed, frozen=True, tag=1):
    player: PlayerId
    reason: EndReason


class NewHost(Packed, frozen=True, tag=2):
    player: PlayerId
    epoch: Count


class Pause(Packed, frozen=True, tag=3):
    """No tick follows this one until one that carries `Unpause`."""

    player: PlayerId


class Unpause(Packed, frozen=True, tag=4):
    player: PlayerId


class Reload(Packed, frozen=True, tag=5):
    """Before this tick, every peer replaces its game with a restored copy."""

    repair: bool


class CheckEvery(Packed, frozen=True, tag=6):
    ticks: Positive


class Agreed(Packed, frozen=True, tag=7):
    round: Count
    digest: int


class Absent(Packed, frozen=True, tag=8):
    player: PlayerId


class Back(Packed, frozen=True, tag=9):
    player: PlayerId


Notice = Joined | Left | NewHost | Pause | Unpause | Reload | CheckEvery | Agreed | Absent | Back


class SealedTick(Packed, frozen=True):
    """`commands` are (player, payload): by player, then in the order sent."""

    commands: tuple[tuple[Count, bytes], ...] = ()
    notices: tuple[Notice, ...] = ()

    @property
    def size_bytes(self) -> int:
        return sum(len(payload) for _, payload in self.commands)


class LogState(msgspec.Struct, array_like=True):
    """All that the log says, up to but not including `tick`."""

    tick: Count = 0
    host: Count = 0
    seats: dict[Count, Seat] = {}
    # How many commands of each player are sealed.
    sequences: dict[Count, Count] = {}
    # (epoch, its first tick) for the latest hosts.
    epochs: Annotated[tuple[tuple[Count, Count], ...], msgspec.Meta(min_length=1)] = ((0, 0),)
    paused_by: Count | None = None
    check_every: Positive = 1
    # A running hash of the ticks so far, and the tick after the last one that went into it.
    digest: bytes = b""
    digest_end: Count = 0
    # The players whom the match goes on without, and the tick from which it has.
    absent: dict[Count, Count] = {}

    @property
    def epoch(self) -> int:
        return self.epochs[-1][0]

    def present(self) -> dict[int, Seat]:
        return {player: seat for player, seat in self.seats.items() if seat.left is None}

    def is_present(self, player: int | None) -> bool:
        return player in self.seats and self.seats[player].left is None

    def copy(self) -> "LogState":
        return msgspec.structs.replace(
            self, seats=dict(self.seats), sequences=dict(self.sequences), absent=dict(self.absent)
        )

    def apply(self, sealed: SealedTick) -> None:
        for player, _ in sealed.commands:
            self.sequences[player] = self.sequences.get(player, 0) + 1
        for notice in sealed.notices:
            self._apply_notice(notice)
        self.tick += 1
        if sealed.commands or sealed.notices or self.tick - self.digest_end >= MAX_UNDIGESTED_TICKS:
            content = msgspec.msgpack.encode((self.digest, self.tick, sealed))
            self.digest, self.digest_end = hashlib.blake2b(content, digest_size=16).digest(), self.tick

    def after(self, ticks: Iterable[SealedTick]) -> "LogState":
        state = self.copy()
        for sealed in ticks:
            state.apply(sealed)
        return state

    def _apply_notice(self, notice: Notice) -> None:
        match notice:
            case Joined(player, name, key):
                keys = self.seats[player].keys_with(key) if player in self.seats else (key,)
                self.seats[player] = Seat(name, key, senior_keys=keys[:-1])
            case Left(player, reason) if player in self.seats:
                self.seats[player] = msgspec.structs.replace(
                    self.seats[player], left=reason, left_tick=self.tick
                )
                self.absent.pop(player, None)
            case Absent(player) if self.is_present(player):
                self.absent[player] = self.tick
            case Back(player):
                self.absent.pop(player, None)
            case NewHost(player, epoch):
                self.host = player
                self.epochs = (*self.epochs[-EPOCHS_KEPT:], (epoch, self.tick))
            case Pause(player):
                self.paused_by = player
            case Unpause():
                self.paused_by = None
            case CheckEvery(ticks):
                self.check_every = ticks


class Log:
    """The sealed ticks from `start` up to `end`, and the state after them."""

    def __init__(self, state: LogState) -> None:
        self.state = state.copy()
        self._ticks: deque[SealedTick] = deque()
        self._digests: deque[bytes] = deque()
        self._size_bytes = 0

    @property
    def start(self) -> int:
        return self.state.tick - len(self._ticks)

    @property
    def end(self) -> int:
        return self.state.tick

    def __getitem__(self, tick: int) -> SealedTick:
        assert self.start <= tick < self.end
        return self._ticks[tick - self.start]

    def digest_after(self, tick: int) -> bytes:
        """Empty if `tick` did not go into the digest."""
        return self._digests[tick - self.start]

    def since(self, tick: int) -> list[SealedTick]:
        return list(islice(self._ticks, tick - self.start, None))

    def continues(self, epoch: int, end: int) -> bool:
        """Whether a log that ends at tick `end`, in `epoch`, is a prefix of this one, and the rest is kept."""
        epochs = self.state.epochs
        ends = [first for _, first in epochs[1:]] + [self.end]
        spans = zip(epochs, ends, strict=True)
        return any(known == epoch and self.start <= end <= last for (known, _), last in spans)

    def append(self, sealed: SealedTick) -> None:
        self._size_bytes += sealed.size_bytes
        self._ticks.append(sealed)
        self.state.apply(sealed)
        self._digests.append(self.state.digest if self.state.digest_end == self.end else b"")

    def require_room(self) -> None:
        if len(self._ticks) > MAX_LOG_TICKS or self._size_bytes > MAX_LOG_BYTES:
            raise ProtocolError("more ticks arrived than this machine could run or keep")

    def forget_before(self, tick: int) -> None:
        for _ in range(min(tick, self.end) - self.start):
            self._size_bytes -= self._ticks.popleft().size_bytes
            self._digests.popleft()

    def copy(self) -> "Log":
        twin = Log(self.state)
        twin._ticks, twin._digests, twin._size_bytes = (
            self._ticks.copy(),
            self._digests.copy(),
            self._size_bytes,
        )
        return twin
