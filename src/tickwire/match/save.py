"""A saved match: a checkpoint, its seats, and the secrets that let everyone back in."""

from typing import Annotated

import msgspec

from tickwire.base import envelope
from tickwire.base.decoding import Decoder
from tickwire.base.errors import EndReason, FormatError
from tickwire.base.identity import MATCH_MODE, Identity
from tickwire.lobby import MatchKeys, Seat, clean_name
from tickwire.lockstep.limits import MAX_PLAYERS
from tickwire.lockstep.log import LogState, PlayerId
from tickwire.match.compression import MAX_CHECKPOINT_BYTES
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint

FORMAT_VERSION = 1

Key = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


class SavedSeat(msgspec.Struct, frozen=True):
    name: str
    key: Key
    left: EndReason | None


class Save(msgspec.Struct, frozen=True):
    """A spectator's save has no `player`, `seat_secret` or `keys`."""

    game: str
    version: str
    declarations: bytes
    checkpoint: bytes
    seats: dict[PlayerId, SavedSeat]
    paused_by: PlayerId | None
    max_players: Annotated[int, msgspec.Meta(ge=1, le=MAX_PLAYERS)]
    player: PlayerId | None
    seat_secret: Key | None
    keys: MatchKeys | None

    @classmethod
    def of(
        cls,
        spec: GameSpec,
        checkpoint: Checkpoint,
        state: LogState,
        max_players: int,
        owner: tuple[int, bytes, MatchKeys] | None,
    ) -> "Save":
        seats = {player: SavedSeat(seat.name, seat.key, seat.left) for player, seat in state.seats.items()}
        identity = spec.game_class.__name__, spec.version, spec.fingerprint
        return cls(
            *identity, checkpoint.encode(), seats, state.paused_by, max_players, *(owner or (None,) * 3)
        )

    def encode(self) -> bytes:
        return envelope.wrap("save", FORMAT_VERSION, msgspec.msgpack.encode(self))

    @classmethod
    def decode(cls, data: bytes, spec: GameSpec) -> "Save":
        _, body = envelope.unwrap(data, "save", FORMAT_VERSION, MAX_CHECKPOINT_BYTES)
        save = _read_save(body)
        if save.keys and len(save.keys.host_secret) != 32:
            raise FormatError("the save is damaged: its host key has the wrong length")
        saved = Identity(MATCH_MODE, save.game, save.version, save.declarations)
        if problem := spec.identity().mismatch(saved, "the save", "Open it with the code that made it."):
            raise FormatError(problem)
        return save

    def state(self, checkpoint: Checkpoint, host: int) -> LogState:
        """Every seat but the host's is open to its owner's name."""
        if checkpoint.players.keys() != {player for player, seat in self.seats.items() if seat.left is None}:
            raise FormatError("the save is damaged: its seats are not those of its game")
        seats = {
            player: Seat(
                clean_name(seat.name), seat.key, seat.left, checkpoint.tick, claimable=player != host
            )
            for player, seat in self.seats.items()
        }
        return LogState(checkpoint.tick, checkpoint.host, seats, {}, ((0, checkpoint.tick),), self.paused_by)


_read_save = Decoder[Save](Save, lambda problem: FormatError(f"the save is damaged: {problem}"))
