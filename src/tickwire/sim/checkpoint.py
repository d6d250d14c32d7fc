"""A game with all that its next tick depends on. Repair, late join, saves and replays all use it."""

from typing import Annotated

import msgspec

from tickwire.base.decoding import Decoder
from tickwire.base.errors import Error, FormatError
from tickwire.state import MAX_STATE_BYTES
from tickwire.state.envelope import Name, open_names

# A checkpoint is a game's capture, a result, and a little more.
MAX_CHECKPOINT_BYTES = 2 * MAX_STATE_BYTES
# Thousands of years at any tick rate, and far from where counting on would overflow a message.
MAX_FIRST_TICK = 2**48
# The players in the game at one time, and for each its name and its changes of input that wait for a tick.
MAX_ROSTER = 1024
MAX_ROSTER_NAME_CHARS = 128
MAX_HELD_INPUTS = 64

# These take far more memory decoded than encoded, so a forged file is refused while it is read.
_ROSTER = msgspec.Meta(max_length=MAX_ROSTER)
Names = Annotated[dict[int, Annotated[str, msgspec.Meta(max_length=MAX_ROSTER_NAME_CHARS)]], _ROSTER]
HeldInputs = Annotated[dict[int, Annotated[list[bytes], msgspec.Meta(max_length=MAX_HELD_INPUTS)]], _ROSTER]
Ids = Annotated[tuple[int, ...], _ROSTER]


class TickInput(msgspec.Struct, frozen=True, array_like=True):
    """What one tick is given. `payloads` are commands and changes of input: by player, then as sent."""

    payloads: tuple[tuple[int, bytes], ...] = ()
    # After tick 0, one who is in the game already only takes the new name.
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
    players: Names
    host: int
    inputs: HeldInputs
    game: bytes
    # Set once the game has called `end`.
    result: bytes | None = None
    absent: Ids = ()

    def names(self) -> list[Name]:
        """Those that its captures hold."""
        return [name for data in (self.game, self.result) if data for name in open_names(data)]

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "Checkpoint":
        checkpoint = _read_checkpoint(data)
        numbers = checkpoint.tick, checkpoint.tick_rate - 1, checkpoint.host, *checkpoint.players
        if not all(0 <= number <= MAX_FIRST_TICK for number in numbers):
            raise FormatError("the checkpoint is damaged: its tick, tick rate or an id is out of range")
        return checkpoint


def encode_save(save: msgspec.Struct) -> bytes:
    """The body of a save, of a match or of a server. One that could not be read again must replace no other."""
    body = msgspec.msgpack.encode(save)
    if len(body) > MAX_CHECKPOINT_BYTES:
        raise Error(
            f"the game and the commands that have yet to run take over {MAX_CHECKPOINT_BYTES >> 20} MB. "
            "Call update(), and save later."
        )
    return body


_read_checkpoint = Decoder[Checkpoint](
    Checkpoint, lambda problem: FormatError(f"the checkpoint is damaged: {problem}")
)
