"""The report of a desync, and its one encoding for files and the network."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import msgspec

from tickwire.base import envelope
from tickwire.base.decoding import Decoder
from tickwire.base.errors import FormatError
from tickwire.desync.explanation import explain
from tickwire.desync.finding import MAX_PATH_CHARS, Finding
from tickwire.desync.report_data import ReportData
from tickwire.desync.report_text import format_report
from tickwire.desync.sites import Site, plain
from tickwire.desync.work import Work
from tickwire.model.events import Event
from tickwire.state import Difference

FORMAT_VERSION = 1
# Packed or unpacked. Twice what two whole findings could bring.
MAX_REPORT_BYTES = 400_000
MAX_NAMES_SHOWN = 3


class Basis(StrEnum):
    """Why one side counts as right."""

    majority = "majority"
    reproducible = "reproducible"
    host = "host"
    confirmed = "confirmed"


_BASES = {
    Basis.majority: "from the majority.",
    Basis.reproducible: "from the rest. The vote was a tie, lost by the side that could not reproduce its own state.",
    Basis.host: "from the host. The vote was a tie, so the host's side was taken: it may be the faulty one.",
    Basis.confirmed: "from the confirmed game, in the guessed copy that it shows.",
}


@dataclass(frozen=True)
class Report:
    """What differed in a desync, and which line of the game is the cause.

    `str(report)` is one screen of text for people, and `bytes(report)` is a file for `tickwire report`.

    `tick`: the number of the first checked tick after which the states differed.
    `players`: the ids of those whose state was wrong.
    `differences`: the first few places that differ, each a `tw.Difference`, with causes before symptoms.
    `outside_step`: true if the state changed between two ticks, as when drawing code writes to the game.
    `cause_at`: the line to change, such as "units.py:42", which may lie far before the write. None if not known.

    The values are real for numbers, text, enum members and small containers of those. Anything else is a stand-in
    whose `repr` describes it. `str(report)` is ASCII, 100 columns wide.
    """

    tick: int
    players: tuple[int, ...]
    differences: list[Difference] = field(compare=False)
    outside_step: bool
    cause_at: str | None
    _data: ReportData = field(repr=False, hash=False)
    _own_value: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        return format_report(self._data, self._own_value)

    def __bytes__(self) -> bytes:
        """A file for `tickwire report`."""
        return encode_report(self)


@dataclass(frozen=True)
class Desync(Event):
    """The machines no longer hold the same state. Every player gets this event.

    `tick`: the number of the first checked tick after which the states differed.
    `players`: the ids of those whose state is wrong. A spectator that drifts is the only one told, and gets none.
    `report`: the `Report` that names the field and the line. Print it.
    """

    tick: int
    players: tuple[int, ...]
    report: Report


def build_report(
    *,
    tick: int,
    players: dict[int, str],
    basis: Basis,
    right: Finding | None,
    wrong: Finding | None,
    game_class: type | None = None,
) -> Work[Report]:
    """`players` names the wrong ones. With `game_class`, members of its enums are real values too."""
    players = {player: plain(name, 24) for player, name in sorted(players.items())}
    names = [
        name if name == f"Player {player}" else f"{name} (player {player})"
        for player, name in players.items()
    ]
    if len(names) > MAX_NAMES_SHOWN:
        names[MAX_NAMES_SHOWN - 1 :] = [f"{len(names) - MAX_NAMES_SHOWN + 1} more"]
    who = (
        f"{', '.join(names[:-1])} and {names[-1]} differ"
        if names[1:]
        else f"{(names or ['this spectator'])[0]} differs"
    )
    headline = f"Desync on tick {tick}: {who} {_BASES[basis]}"
    return report_of((yield from explain(tick, players, headline, right, wrong)), game_class)


def report_of(data: ReportData, game_class: type | None = None) -> Report:
    differences = [
        Difference(
            plain(entry.path, MAX_PATH_CHARS),
            entry.expected.unpack(game_class),
            entry.actual.unpack(game_class),
            _where(entry.site),
            note=plain(entry.note),
        )
        for entry in data.entries
    ]
    cause_at = _where(data.cause_site or data.site)
    return Report(data.tick, tuple(data.players), differences, data.outside_step, cause_at, data)


def with_own_value(report: Report, private_values: dict[str, str]) -> Report:
    """For the machine that read the value. It is in the text alone, and not in the bytes."""
    return replace(report, _own_value=private_values.get(report._data.private_read, ""))


def _where(site: Site | None) -> str | None:
    return str(site) if site else None


def encode_report(report: Report) -> bytes:
    return envelope.wrap("report", FORMAT_VERSION, msgspec.msgpack.encode(report._data))


def decode_report(data: bytes, game_class: type | None = None) -> Report:
    if len(data) > MAX_REPORT_BYTES:
        envelope.read_header(data, "report", FORMAT_VERSION)
        raise FormatError(f"the report is larger than the limit of {MAX_REPORT_BYTES:,} bytes")
    _, body = envelope.unwrap(data, "report", FORMAT_VERSION, MAX_REPORT_BYTES)
    return report_of(_read_data(body), game_class)


_read_data = Decoder[ReportData](
    ReportData, lambda problem: FormatError(f"the report is damaged: {plain(problem)}")
)


def report_as_json(report: Report) -> dict[str, Any]:
    """Values are given as Python would write them, since JSON cannot tell 1 from 1.0 or hold NaN."""
    data = report._data
    return {
        "tick": data.tick,
        "players": list(data.players),
        "names": list(data.players.values()),
        "outside_step": data.outside_step,
        "differences": [
            {
                "path": entry.path,
                "expected": entry.expected.text,
                "actual": entry.actual.text,
                "where": _where(entry.site),
                "source": entry.site and entry.site.source,
                "callers": list(entry.site.callers) if entry.site else [],
            }
            for entry in data.entries
        ],
        "total_differences": data.total,
        "where": _where(data.entries[0].site if data.entries else data.site),
        "cause_at": report.cause_at,
        "cause": data.cause or None,
        "hazards": [
            {"kind": hazard.kind, "name": hazard.name, "tick": hazard.tick, "where": _where(hazard.site)}
            for hazard in data.hazards
        ],
        "text": str(report),
    }
