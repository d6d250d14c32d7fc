"""Game messages: what a player did. Datagrams and replays share the block that holds their arguments.

u8 number of runs | u8 kind and u8 count for each run | the values
"""

import struct
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from tickwire.classic._layout import BYTE, LONG, Cursor
from tickwire.classic.generals.message_names import LOGIC_CRC, NAMES

# The game counts a message's arguments in one byte.
MAX_ARGUMENTS = 255


class ArgumentKind(IntEnum):
    """The type of a game message's argument.

    `INTEGER`, `OBJECT_ID`, `DRAWABLE_ID`, `TEAM_ID`, `TIMESTAMP` and `WIDE_CHAR` are ints, `REAL` is a float
    and `BOOLEAN` a bool. `LOCATION` is a tuple of three floats, `PIXEL` of two ints and `PIXEL_REGION` of
    four.
    """

    INTEGER = 0
    REAL = 1
    BOOLEAN = 2
    OBJECT_ID = 3
    DRAWABLE_ID = 4
    TEAM_ID = 5
    LOCATION = 6
    PIXEL = 7
    PIXEL_REGION = 8
    TIMESTAMP = 9
    WIDE_CHAR = 10


_FORMATS = dict(zip(ArgumentKind, ["i", "f", "?", "I", "I", "I", "fff", "ii", "iiii", "I", "H"], strict=True))

# A location, pixel or region is a tuple of numbers. Any other value is one number or bool.
Argument = tuple[ArgumentKind, int | float | tuple[float, ...]]
ArgumentReader = Callable[[bytes, int], tuple[Argument, ...]]


class GameMessage(NamedTuple):
    """Something that a player did. `number` is its type, and `arguments` are pairs of a kind and a value."""

    number: int
    arguments: tuple[Argument, ...] = ()

    @property
    def name(self) -> str:
        """The game's name for it without `MSG_`, or else MESSAGE_ and its number."""
        return NAMES.get(self.number) or f"MESSAGE_{self.number}"

    @property
    def logic_crc(self) -> int | None:
        """The unsigned checksum that a LOGIC_CRC message reports. None for any other message."""
        if self.number == LOGIC_CRC and self.arguments and isinstance(crc := self.arguments[0][1], int):
            return crc & 0xFFFFFFFF
        return None


@lru_cache(maxsize=1024)
def compile_runs(runs: bytes) -> tuple[int, ArgumentReader]:
    """The size of the values that `runs` describes, and a function that reads them at an offset.

    A match repeats a few hundred shapes of message, so one `Struct` for each makes replays quick to read.
    """
    if sum(runs[1::2]) > MAX_ARGUMENTS:
        raise ValueError(f"a message has more than {MAX_ARGUMENTS} arguments")
    if max(runs[::2], default=0) not in _FORMATS:
        raise ValueError(f"unknown argument kind {max(runs[::2])}")
    kinds = [ArgumentKind(kind) for kind, count in struct.iter_unpack("BB", runs) for _ in range(count)]
    values = struct.Struct("<" + "".join(_FORMATS[kind] for kind in kinds))
    places: list[int | slice] = []
    width = 0
    for kind in kinds:
        parts = len(_FORMATS[kind])
        places.append(width if parts == 1 else slice(width, width + parts))
        width += parts
    unpack = values.unpack_from

    def read_one(data: bytes, offset: int) -> tuple[Argument, ...]:
        return ((kinds[0], unpack(data, offset)[places[0]]),)

    def read_many(data: bytes, offset: int) -> tuple[Argument, ...]:
        return tuple(zip(kinds, group(unpack(data, offset))))  # noqa: B905 (a keyword slows the call)

    group: Callable[[Any], Any] = itemgetter(*places) if places else tuple
    return values.size, read_one if len(kinds) == 1 else read_many


class ArgumentsCodec:
    def read(self, cursor: Cursor) -> tuple[Argument, ...]:
        start = cursor.offset
        try:
            size, read = compile_runs(cursor.take(2 * BYTE.read(cursor)))
        except ValueError as error:
            raise cursor.error(str(error), start) from None
        return read(cursor.take(size), 0)

    def write(self, value: tuple[Argument, ...]) -> bytes:
        if len(value) > MAX_ARGUMENTS:
            raise ValueError(f"a message takes at most {MAX_ARGUMENTS} arguments")
        runs = [bytes([kind, len(list(run))]) for kind, run in groupby(kind for kind, _ in value)]
        values = [
            struct.pack(
                "<" + _FORMATS[ArgumentKind(kind)], *(item if isinstance(item, tuple | list) else [item])
            )
            for kind, item in value
        ]
        return b"".join([bytes([len(runs)]), *runs, *values])


ARGUMENTS = ArgumentsCodec()


class MessageCodec:
    def read(self, cursor: Cursor) -> GameMessage:
        return GameMessage(LONG.read(cursor), ARGUMENTS.read(cursor))

    def write(self, value: GameMessage) -> bytes:
        return LONG.write(value.number) + ARGUMENTS.write(value.arguments)
