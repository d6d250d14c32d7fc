"""A saved match: a checkpoint, its seats, and the secrets that let everyone back in."""

from typing import Annotated

import msgspec

from tickwire import envelope
from tickwire.decoding import DECODE_ERRORS
from tickwire.errors import EndReason, FormatError
from tickwire.lobby import MatchKeys, clean_name
from tickwire.lockstep.limits import MAX_PLAYERS
from tickwire.lockstep.log import PlayerId, Seat, Standing
from tickwire.match.packing import MAX_CHECKPOINT_BYTES
from tickwire.model.declaration import Rules
from tickwire.sim.checkpoint import Checkpoint
from tickwire.text import printable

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
        rules: Rules,
        checkpoint: Checkpoint,
        standing: Standing,
        max_players: int,
        owner: tuple[int, bytes, MatchKeys] | None,
    ) -> "Save":
        seats = {player: SavedSeat(seat.name, seat.key, seat.left) for player, seat in standing.seats.items()}
        identity = rules.game_class.__name__, rules.version, rules.fingerprint
        return cls(
            *identity, checkpoint.encode(), seats, standing.paused_by, max_players, *(owner or (None,) * 3)
        )

    def encode(self) -> bytes:
        return envelope.wrap("save", FORMAT_VERSION, msgspec.msgpack.encode(self))

    @classmethod
    def decode(cls, data: bytes, rules: Rules) -> "Save":
        _, body = envelope.unwrap(data, "save", FORMAT_VERSION, MAX_CHECKPOINT_BYTES)
        try:
            save = msgspec.msgpack.decode(body, type=cls)
        except DECODE_ERRORS as error:
            raise FormatError(f"the save is damaged: {printable(str(error), 200)}") from None
        if save.keys and len(save.keys.host_secret) != 32:
            raise FormatError("the save is damaged: its host key has the wrong length")
        name = rules.game_class.__name__
        if save.game != name:
            raise FormatError(f"the save is of another game: {printable(save.game, 100)}, not {name}")
        if save.version != rules.version:
            raise FormatError(
                f"the save is from version {printable(save.version, 100)!r} of {name}, and this is version "
                f"{rules.version!r}. Open it with the version that made it."
            )
        if save.declarations != rules.fingerprint:
            raise FormatError(
                f"the save is from another version of {name}: its commands, input or options differ. "
                "Open it with the version that made it."
            )
        return save

    def standing(self, checkpoint: Checkpoint, host: int) -> Standing:
        """Every seat but the host's is open to its owner's name."""
        if checkpoint.players.keys() != {player for player, seat in self.seats.items() if seat.left is None}:
            raise FormatError("the save is damaged: its seats are not those of its game")
        seats = {
            player: Seat(
                clean_name(seat.name), seat.key, seat.left, checkpoint.tick, claimable=player != host
            )
            for player, seat in self.seats.items()
        }
        return Standing(checkpoint.tick, checkpoint.host, seats, {}, ((0, checkpoint.tick),), self.paused_by)
