"""A saved match: a checkpoint, its seats, and the secrets that let everyone back in.

It is the line `tickwire save 2`, then a zlib stream of one MessagePack map. Format 1 lacks `locked`, `accepting`,
`kicked`, `revoked` and `commands`: it resumes accepting, and a spectator's is taken to have had a password.
"""

from typing import Annotated

import msgspec

from tickwire.base import envelope
from tickwire.base.decoding import Decoder
from tickwire.base.errors import EndReason, Error, FormatError
from tickwire.base.identity import MATCH_MODE, Identity
from tickwire.lobby import MatchKeys, Seat, clean_name
from tickwire.lobby.keys import Key
from tickwire.lobby.seats import MAX_SEAT_KEYS
from tickwire.lockstep.limits import MAX_PLAYERS, MAX_SEATS, MAX_UNSEALED_COMMANDS
from tickwire.lockstep.log import LogState, PlayerId
from tickwire.model.declaration import GameSpec
from tickwire.sim.adapter import Adapter
from tickwire.sim.checkpoint import MAX_CHECKPOINT_BYTES, Checkpoint, encode_save

FORMAT_VERSION = 2
# All that a full match may have waiting for a tick.
MAX_SAVED_COMMANDS = MAX_PLAYERS * MAX_UNSEALED_COMMANDS


class SavedSeat(msgspec.Struct, frozen=True):
    name: str
    key: Key
    left: EndReason | None
    senior_keys: Annotated[tuple[Key, ...], msgspec.Meta(max_length=MAX_SEAT_KEYS - 1)] = ()

    @classmethod
    def of(cls, seat: Seat) -> "SavedSeat":
        return cls(seat.name, seat.key, seat.left, seat.senior_keys)


class Save(msgspec.Struct, frozen=True):
    """A spectator's save has no `player`, `seat_secret` or `keys`, and no save holds an identity's secret.

    A `locked` match had a password."""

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
    locked: bool = True
    accepting: bool = True
    kicked: Annotated[tuple[PlayerId, ...], msgspec.Meta(max_length=MAX_SEATS)] = ()
    revoked: Annotated[tuple[Key, ...], msgspec.Meta(max_length=MAX_SEATS * MAX_SEAT_KEYS)] = ()
    # Commands that were sent and had not run, as (player, payload). They run first.
    commands: Annotated[tuple[tuple[PlayerId, bytes], ...], msgspec.Meta(max_length=MAX_SAVED_COMMANDS)] = ()
    # The game's declarations and classes as they were, so that it can be opened after an edit.
    schema: str = ""
    definitions: str = ""

    def encode(self) -> bytes:
        if len(self.commands) > MAX_SAVED_COMMANDS:
            raise Error(
                f"over {MAX_SAVED_COMMANDS:,} commands have yet to run. Call update(), and save later."
            )
        return envelope.wrap("save", FORMAT_VERSION, encode_save(self))

    @classmethod
    def read(cls, data: bytes) -> "Save":
        """Of any game."""
        version, body = envelope.unwrap(data, "save", FORMAT_VERSION, MAX_CHECKPOINT_BYTES)
        save = _read_save(body)
        if version == 1:
            # A spectator's save does not say whether there was a password, so it is taken to have had one.
            keys = _read_version_1(body).keys
            save = msgspec.structs.replace(save, locked=keys is None or keys.get("password_key") is not None)
        return save

    @classmethod
    def decode(cls, data: bytes, spec: GameSpec) -> "Save":
        """Fitted to the game as it is today, and upgraded if it is of another version."""
        save = cls.read(data)
        saved = Identity(MATCH_MODE, save.game, save.version, save.declarations)
        adapter = Adapter(spec, "save", saved, save.schema, [save.definitions])
        commands = adapter.commands(save.commands)
        checkpoint = adapter.checkpoint(Checkpoint.decode(save.checkpoint))
        return msgspec.structs.replace(save, checkpoint=checkpoint.encode(), commands=commands)

    def player_with(self, key: bytes) -> int | None:
        """The seat that this key opens, unless its player was kicked."""
        opened = (player for player, seat in self.seats.items() if key in (seat.key, *seat.senior_keys))
        return next((player for player in opened if player not in self.kicked), None)

    def log_state(self, checkpoint: Checkpoint, host: int) -> LogState:
        """Every seat but the host's is open to its name, unless its owner had left and a namesake was playing."""
        if checkpoint.players.keys() != {player for player, seat in self.seats.items() if seat.left is None}:
            raise FormatError("the save is damaged: its seats are not those of its game")
        seats, playing = {}, set(checkpoint.players.values())
        for player, seat in self.seats.items():
            name = clean_name(checkpoint.players.get(player, seat.name))
            claimable = player != host and (seat.left is None or name not in playing)
            seats[player] = Seat(name, seat.key, seat.left, checkpoint.tick, claimable, seat.senior_keys)
        tick = checkpoint.tick
        absent = dict.fromkeys(sorted(checkpoint.players.keys() & checkpoint.absent), tick)
        return LogState(
            tick, checkpoint.host, seats, {}, ((0, tick),), self.paused_by, digest_end=tick, absent=absent
        )


class _Version1(msgspec.Struct):
    keys: dict[str, bytes | None] | None


def _damaged(problem: str) -> FormatError:
    return FormatError(f"the save is damaged: {problem}")


_read_save = Decoder[Save](Save, _damaged)
_read_version_1 = Decoder[_Version1](_Version1, _damaged)
