"""A saved server: its game, its seats, and the secrets that let everyone back in."""

from typing import Annotated

import msgspec

from tickwire.base import envelope
from tickwire.base.decoding import Count, Decoder
from tickwire.base.errors import CommandError, EndReason, FormatError
from tickwire.base.identity import MATCH_MODE, Identity
from tickwire.lobby import Keyring, MatchKeys, Seat, clean_name
from tickwire.lobby.keys import Key
from tickwire.lobby.seats import MAX_SEAT_KEYS
from tickwire.model.declaration import GameSpec
from tickwire.model.events import Ended
from tickwire.model.schema import Schema
from tickwire.model.tick import Setup
from tickwire.server.seats import MAX_KEPT_SEATS, RoomSeats
from tickwire.sim.adapter import Adapter
from tickwire.sim.checkpoint import MAX_CHECKPOINT_BYTES, MAX_ROSTER, Checkpoint, encode_save
from tickwire.snapshot.authority import Authority, Start
from tickwire.snapshot.messages import GAME_OVER
from tickwire.state import capture, restore
from tickwire.state.stored import definitions_of

KIND, FORMAT_VERSION = "serversave", 1
# A server runs this many a second for each of 16 players. Any more that wait are a flood, and are not saved.
MAX_SAVED_COMMANDS = 1 << 19

_ALL_SEATS = msgspec.Meta(max_length=MAX_KEPT_SEATS + 2 * MAX_ROSTER)


class SavedSeat(msgspec.Struct, frozen=True):
    name: str
    key: Key
    left: EndReason | None
    left_tick: Count
    senior_keys: Annotated[tuple[Key, ...], msgspec.Meta(max_length=MAX_SEAT_KEYS - 1)]
    has_identity: bool


class ServerSave(msgspec.Struct, frozen=True):
    """A `locked` server had a password. `schema` and `definitions` let it be opened after an edit."""

    game: str
    version: str
    declarations: bytes
    checkpoint: bytes
    seats: Annotated[dict[Count, SavedSeat], _ALL_SEATS]
    next_id: Count
    max_players: Annotated[int, msgspec.Meta(ge=1, le=MAX_ROSTER)]
    keys: MatchKeys
    locked: bool
    accepting: bool
    kicked: Annotated[tuple[Count, ...], _ALL_SEATS]
    revoked: Annotated[tuple[Key, ...], msgspec.Meta(max_length=MAX_KEPT_SEATS * MAX_SEAT_KEYS)]
    commands: Annotated[tuple[tuple[Count, bytes], ...], msgspec.Meta(max_length=MAX_SAVED_COMMANDS)]
    schema: str
    definitions: str

    @classmethod
    def of(cls, authority: Authority, seats: RoomSeats, keyring: Keyring) -> "ServerSave":
        """Raises StateError for a game that cannot be captured."""
        authority.require_whole()
        assert keyring.keys is not None
        spec, setup, ended = authority.spec, authority.setup, authority.ended
        checkpoint = Checkpoint(
            setup.seed,
            setup.tick_rate,
            spec.encode_options(setup.options),
            authority.tick,
            {player: known.name for player, known in authority.playing.items()},
            host=0,
            inputs={},
            game=capture(authority.game),
            result=capture(ended.result) if ended else None,
        )
        commands = authority.waiting_commands[:MAX_SAVED_COMMANDS]
        return cls(
            spec.game_class.__name__,
            spec.version,
            spec.fingerprint,
            checkpoint.encode(),
            {
                player: SavedSeat(s.name, s.key, s.left, s.left_tick, s.senior_keys, player in seats.lasting)
                for player, s in seats.seats.items()
            },
            seats.next_id,
            seats.max_players,
            keyring.keys,
            keyring.locked,
            seats.accepting,
            tuple(sorted(seats.kicked)),
            tuple(sorted(seats.revoked)),
            tuple((player, spec.commands.encode(command)) for player, command in commands),
            Schema.of(spec).encode(),
            definitions_of(spec.game_class, checkpoint.names()),
        )

    def encode(self) -> bytes:
        return envelope.wrap(KIND, FORMAT_VERSION, encode_save(self))

    @classmethod
    def read(cls, data: bytes) -> "ServerSave":
        """Of any game."""
        return _read(envelope.unwrap(data, KIND, FORMAT_VERSION, MAX_CHECKPOINT_BYTES)[1])

    @classmethod
    def decode(cls, data: bytes, spec: GameSpec) -> "ServerSave":
        """Fitted to the game as it is today, and upgraded if it is of another version."""
        save = cls.read(data)
        saved = Identity(MATCH_MODE, save.game, save.version, save.declarations)
        adapter = Adapter(spec, "save", saved, save.schema, [save.definitions])
        commands, checkpoint = adapter.commands(save.commands), Checkpoint.decode(save.checkpoint)
        if not {player for player, _ in commands} <= checkpoint.players.keys() <= save.seats.keys():
            raise _damaged("its seats are not those of its game")
        return msgspec.structs.replace(
            save, checkpoint=adapter.checkpoint(checkpoint).encode(), commands=commands
        )

    def start(self, spec: GameSpec) -> Start:
        checkpoint = Checkpoint.decode(self.checkpoint)
        try:
            setup = Setup(checkpoint.seed, checkpoint.tick_rate, spec.decode_options(checkpoint.options), {})
        except CommandError as error:
            raise _damaged(f"its options are not valid ({error})") from None
        game, result = restore(checkpoint.game, spec.game_class), checkpoint.result
        if not isinstance(game, spec.game_class):
            raise FormatError(f"the save holds no {spec.game_class.__name__}")
        return Start(
            setup,
            game,
            checkpoint.tick,
            {player: clean_name(checkpoint.players[player]) for player in sorted(checkpoint.players)},
            [(player, spec.commands.decode(payload)) for player, payload in self.commands],
            None
            if result is None
            else Ended(EndReason.finished, GAME_OVER, restore(result, spec.game_class)),
        )

    def seat_table(self, playing: dict[int, str], max_players: int) -> RoomSeats:
        """Every seat is open to its name, unless its owner had left and a namesake was playing."""
        seats, names = {}, set(playing.values())
        for player, saved in self.seats.items():
            name, left = clean_name(saved.name), None if player in playing else saved.left or EndReason.closed
            claimable = left is None or name not in names
            seats[player] = Seat(name, saved.key, left, saved.left_tick, claimable, saved.senior_keys)
        table = RoomSeats(
            seats, [player for player, saved in self.seats.items() if saved.has_identity], max_players
        )
        table.accepting, table.next_id = self.accepting, max(table.next_id, self.next_id)
        table.kicked, table.revoked = set(self.kicked), set(self.revoked)
        return table


def _damaged(problem: str) -> FormatError:
    return FormatError(f"the save is damaged: {problem}")


_read = Decoder[ServerSave](ServerSave, _damaged)
