"""Compares the players' logic CRCs.

The game declares a mismatch both when values differ and when one is absent, and blames nobody. Only the
first shows that the simulations diverged, so the two are kept apart here.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tickwire.base.errors import FormatError
from tickwire.classic.generals.message_names import LOGIC_CRC, SELF_DESTRUCT
from tickwire.classic.generals.replay import Record

# Eight slots and the engine's own sides make 16.
MAX_PLAYERS = 16


@dataclass(frozen=True)
class CrcMismatch:
    """Logic CRCs that differ. They executed on `frame`, and were taken a run-ahead earlier.

    `crcs` has each player's value. `players` are those outside the largest group, or everyone if there is a
    `tie` for the largest.
    """

    frame: int
    players: tuple[int, ...]
    tie: bool
    crcs: dict[int, int]


@dataclass(frozen=True)
class MissingCrc:
    """The `players` who owed a logic CRC on `frame` and sent none."""

    frame: int
    players: tuple[int, ...]


@dataclass(frozen=True)
class CrcComparison:
    """What `compare_logic_crcs` found.

    `crc_frames` counts the frames with reports, and `players` is everyone who reported. `mismatches` lists
    the frames on which values differ, and `missing` those on which some are absent.
    """

    crc_frames: int
    players: tuple[int, ...]
    mismatches: list[CrcMismatch]
    missing: list[MissingCrc]


def compare_logic_crcs(records: Iterable[Record], expected: Iterable[int] = ()) -> CrcComparison:
    """Compares the logic CRCs in a replay's `records`, frame by frame.

    Reports are due from the player indexes in `expected` and from whoever ever reports, until a player quits
    and falls silent.
    """
    reports: dict[int, dict[int, int]] = {}
    last_report: dict[int, int] = {}
    quitters = set()
    for frame, player, message in records:
        if message.number == SELF_DESTRUCT:
            quitters.add(player)
        elif message.number == LOGIC_CRC and (crc := message.logic_crc) is not None:
            reports.setdefault(frame, {})[player] = crc
            last_report[player] = max(frame, last_report.get(player, 0))
            if len(last_report) > MAX_PLAYERS:
                raise FormatError(
                    f"frame {frame}: damaged, more than {MAX_PLAYERS} players report a logic CRC"
                )
    everyone = sorted({*expected, *last_report})
    mismatches, missing = [], []
    for frame, crcs in sorted(reports.items()):
        if len(set(crcs.values())) > 1:
            mismatches.append(_blame(frame, crcs))
        # A defeated player may stay to watch, and so goes on reporting.
        gone = {player for player in everyone if player in quitters and last_report.get(player, -1) < frame}
        if absent := tuple(player for player in everyone if player not in crcs and player not in gone):
            missing.append(MissingCrc(frame, absent))
    return CrcComparison(len(reports), tuple(sorted(last_report)), mismatches, missing)


def _blame(frame: int, crcs: dict[int, int]) -> CrcMismatch:
    (leading_crc, votes), (_, next_votes) = Counter(crcs.values()).most_common(2)
    tie = votes == next_votes
    return CrcMismatch(frame, tuple(sorted(p for p in crcs if tie or crcs[p] != leading_crc)), tie, crcs)
