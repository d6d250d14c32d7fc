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
    """`frame` is the one on which the reports executed. They were taken a run-ahead earlier."""

    frame: int
    players: tuple[int, ...]  # those outside the largest group. In a tie, everyone
    tie: bool
    crcs: dict[int, int]


@dataclass(frozen=True)
class MissingCrc:
    frame: int
    players: tuple[int, ...]


@dataclass(frozen=True)
class CrcComparison:
    crc_frames: int
    players: tuple[int, ...]  # everyone who reported
    mismatches: list[CrcMismatch]
    missing: list[MissingCrc]


def compare_logic_crcs(records: Iterable[Record], expected: Iterable[int] = ()) -> CrcComparison:
    """Reports are due from whoever is `expected` or ever reports, until a player quits and falls silent."""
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
