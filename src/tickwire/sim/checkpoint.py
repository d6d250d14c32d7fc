"""A game with all that its next tick depends on. Repair, late join, saves and replays all use it."""

import msgspec

from tickwire.errors import FormatError


class Orders(msgspec.Struct, frozen=True, array_like=True):
    """What one tick is given. `payloads` are commands and changes of input: by player, then as sent."""

    payloads: tuple[tuple[int, bytes], ...] = ()
    joined: tuple[tuple[int, str], ...] = ()
    left: tuple[int, ...] = ()
    host: int | None = None
    # Before this tick every machine replaces its game with a restored copy.
    reload: bool = False


class Checkpoint(msgspec.Struct, frozen=True, array_like=True):
    """The state before tick number `tick`. `game` and `result` are captures."""

    seed: int
    tick_rate: int
    options: bytes
    tick: int
    players: dict[int, str]
    host: int
    inputs: dict[int, list[bytes]]
    game: bytes
    # Set once the game has called `end`.
    result: bytes | None = None

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "Checkpoint":
        try:
            checkpoint = msgspec.msgpack.decode(data, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise FormatError(f"the checkpoint is damaged: {error}") from None
        if checkpoint.tick < 0 or checkpoint.tick_rate < 1:
            raise FormatError("the checkpoint is damaged: its tick or tick rate is out of range")
        return checkpoint
