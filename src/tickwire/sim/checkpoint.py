"""A game with all that its next tick depends on. Repair, late join, saves and replays all use it."""

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.base.errors import FormatError

# Thousands of years at any tick rate, and far from where counting on would overflow a message.
MAX_FIRST_TICK = 2**48


class TickInput(msgspec.Struct, frozen=True, array_like=True):
    """What one tick is given. `payloads` are commands and changes of input: by player, then as sent."""

    payloads: tuple[tuple[int, bytes], ...] = ()
    joined: tuple[tuple[int, str], ...] = ()
    left: tuple[int, ...] = ()
    host: int | None = None
    # Before this tick every machine replaces its game with a restored copy.
    reload: bool = False
    # Those who are absent from this tick on, and those who no longer are.
    absent: tuple[int, ...] = ()
    back: tuple[int, ...] = ()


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
    absent: tuple[int, ...] = ()

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "Checkpoint":
        checkpoint = _read_checkpoint(data)
        numbers = checkpoint.tick, checkpoint.tick_rate - 1, checkpoint.host, *checkpoint.players
        if not all(0 <= number <= MAX_FIRST_TICK for number in numbers):
            raise FormatError("the checkpoint is damaged: its tick, tick rate or an id is out of range")
        return checkpoint


_read_checkpoint = Decoder[Checkpoint](
    Checkpoint, lambda problem: FormatError(f"the checkpoint is damaged: {problem}")
)
