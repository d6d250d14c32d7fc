"""The header of a `.rep` file, and the players that its options list."""

import re
from dataclasses import dataclass
from typing import Annotated

from tickwire.classic._layout import (
    I32,
    U32,
    WORD,
    Cursor,
    Number,
    Repeated,
    Terminated,
    read_fields,
    write_fields,
)

_MAGIC = b"GENREP"
SLOTS = 8
# The engine lists the neutral and the civilian side first.
_FIRST_PLAYER_INDEX = 2
_FIELDS_AFTER_NAME = 8
_COMPUTER_NAMES = {"E": "Easy AI", "M": "Medium AI", "H": "Hard AI"}

_FLAG = Number("?")
_TEXT = Terminated("utf-8")
_WideText = Annotated[str, Terminated("utf-16-le", "surrogatepass", b"\0\0")]


class _Decimal:
    def read(self, cursor: Cursor) -> int:
        start, text = cursor.offset, _TEXT.read(cursor)
        if not re.fullmatch(r"-?[0-9]{1,10}", text):
            raise cursor.error("the recorder's slot is not a number, so it is damaged or from a port", start)
        return int(text)

    def write(self, value: int) -> bytes:
        return _TEXT.write(f"{value:d}")


@dataclass(frozen=True)
class ReplayPlayer:
    """The player called `name` in `slot`. `human` is false for a computer player.

    `index` is how records name this player. The file does not say, so it is inferred from the slots.
    """

    slot: int
    index: int
    name: str
    human: bool


@dataclass(frozen=True, kw_only=True)
class ReplayHeader:
    """What a replay file says about its match.

    `start_time` and `end_time` are Unix times, and `frames` is the length. The game fills in the last two
    when it closes the file, so a crash leaves them 0. `local_time` is the start on the recorder's clock:
    year, month, weekday, day, hour, minute, second and millisecond.

    `desync` says whether the game saw a mismatch, `quit_early` whether the recorder quit, and `disconnects`
    which slots were disconnected. `name` is the replay's title, and `local_slot` the recorder's slot.

    `version`, `build` and `version_number` identify the program, and `exe_crc` and `ini_crc` are checksums of
    it and of its data. `options` is the text that lists the map and the players. `difficulty` (0 easy to 2
    hard), the game `mode`, the `rank_points` and the frame limit `max_fps` are the other settings.
    """

    start_time: I32 = 0
    end_time: I32 = 0
    frames: U32 = 0
    desync: Annotated[bool, _FLAG] = False
    quit_early: Annotated[bool, _FLAG] = False
    disconnects: Annotated[tuple[bool, ...], Repeated(_FLAG, SLOTS)] = (False,) * SLOTS
    name: _WideText = ""
    local_time: Annotated[tuple[int, ...], Repeated(WORD, 8)] = (0,) * 8
    version: _WideText = ""
    build: _WideText = ""
    version_number: U32 = 0
    exe_crc: U32 = 0
    ini_crc: U32 = 0
    options: Annotated[str, _TEXT] = ""
    local_slot: Annotated[int, _Decimal()] = 0
    difficulty: I32 = 0
    mode: I32 = 0
    rank_points: I32 = 0
    max_fps: I32 = 0

    @property
    def settings(self) -> dict[str, str]:
        """`options`, by key."""
        pairs = (pair.partition("=") for pair in self.options.split(";") if pair)
        return {key: value for key, _, value in pairs}

    @property
    def map(self) -> str:
        """The path of the map."""
        return self.settings.get("M", "")[2:]

    @property
    def players(self) -> list[ReplayPlayer]:
        """The human and computer players, in order of slot."""
        players: list[ReplayPlayer] = []
        for slot, entry in enumerate(self.settings.get("S", "").split(":")[:SLOTS]):
            index = _FIRST_PLAYER_INDEX + len(players)
            if entry.startswith("H"):
                players.append(ReplayPlayer(slot, index, entry[1:].rsplit(",", _FIELDS_AFTER_NAME)[0], True))
            elif entry.startswith("C"):
                players.append(ReplayPlayer(slot, index, _COMPUTER_NAMES.get(entry[1:2], "AI"), False))
        return players


def encode_replay_header(header: ReplayHeader) -> bytes:
    """The bytes with which a replay file with this `header` starts."""
    return _MAGIC + write_fields(header)


def read_replay_header(cursor: Cursor) -> ReplayHeader:
    if not cursor.data.startswith(_MAGIC):
        raise cursor.error(
            "not a Generals replay, which starts with GENREP" if cursor.data else "the file is empty"
        )
    cursor.take(len(_MAGIC))
    return read_fields(ReplayHeader, cursor)
