"""A report as it is stored and sent. Later releases may add fields with defaults, and nothing else."""

from typing import Annotated

import msgspec
from msgspec import Meta

from tickwire.desync.finding import MAX_PATH_CHARS, MAX_PATHS
from tickwire.desync.hazards import MAX_HAZARDS, Hazard
from tickwire.desync.sites import Site, plain
from tickwire.desync.values import Value

MAX_NOTES = 4


class Entry(msgspec.Struct, frozen=True):
    path: str
    expected: Value
    actual: Value
    site: Site | None = None
    note: str = ""

    def bounded(self) -> "Entry":
        """Within the limits, whatever the finding that it came from held."""
        path, site = plain(self.path, MAX_PATH_CHARS), self.site and self.site.bounded()
        return Entry(path, self.expected.bounded(), self.actual.bounded(), site, plain(self.note))


class ReportData(msgspec.Struct, frozen=True):
    """`entries` are the first of `total` differences, causes before symptoms. `detail` is about the first."""

    tick: int
    players: dict[int, str]
    headline: str
    entries: Annotated[list[Entry], Meta(max_length=MAX_PATHS)] = []
    total: int = 0
    outside_step: bool = False
    # The line at fault, when there are no entries.
    site: Site | None = None
    detail: str = ""
    cause: str = ""
    hazards: Annotated[list[Hazard], Meta(max_length=MAX_HAZARDS)] = []
    notes: Annotated[list[str], Meta(max_length=MAX_NOTES)] = []
    # The line to change, what it does wrong, and the name of a value that only the machine that read it may show.
    cause_site: Site | None = None
    cause_detail: str = ""
    private_read: str = ""
