"""What one machine learned about a desync. It crosses the network, so every part has a bound."""

from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from tickwire.desync.fingerprints import MAX_FILES_COMPARED, FileLines
from tickwire.desync.flow import Flow
from tickwire.desync.hazards import MAX_HAZARDS, Hazard
from tickwire.desync.sites import Site
from tickwire.desync.stray_writes import StrayWrite
from tickwire.desync.values import Value

# Each of these is watched on every traced line, and a screen shows no more.
MAX_PATHS = 8
# With the rest of a finding, they fit in 100 kB.
MAX_WRITES = 2400
MAX_SITES = 64
MAX_PATH_CHARS = 200


class Mismatch(msgspec.Struct, frozen=True):
    path: str
    expected: Value
    actual: Value
    # The path is a random generator, or part of one.
    generator: bool = False
    note: str = ""


class Write(msgspec.Struct, frozen=True, array_like=True):
    """A change of a watched value. `moment` counts the lines run so far, and `value` is a short digest."""

    tick: int
    moment: int
    # An index into `Finding.sites`, or None for a write that was seen only once its tick was over.
    site: int | None
    value: int


class WriteLog(msgspec.Struct, frozen=True):
    """The writes to one path, in order. If it is `cut`, more followed."""

    path: str
    writes: Annotated[list[Write], Meta(max_length=MAX_WRITES)]
    cut: bool = False
    # A digest of where the watched value began, and the write that moved its entity to `path` from there.
    start: int = 0
    moved: Write | None = None


class Timing(StrEnum):
    """Whether a machine's state changed between ticks, going by a comparison just before the step."""

    unknown = "unknown"
    untouched = "untouched"
    touched = "touched"


class Finding(msgspec.Struct):
    """One side's view. The checksums are of its game before, after, and after running those ticks again."""

    mismatches: Annotated[list[Mismatch], Meta(max_length=MAX_PATHS)] = []
    total: int = 0
    write_logs: Annotated[list[WriteLog], Meta(max_length=MAX_PATHS)] = []
    sites: Annotated[list[Site], Meta(max_length=MAX_SITES)] = []
    hazards: Annotated[list[Hazard], Meta(max_length=MAX_HAZARDS)] = []
    before: int | None = None
    after: int | None = None
    rerun: int | None = None
    other: int | None = None
    timing: Timing = Timing.unknown
    # What changed between ticks, where that was seen.
    touched: Annotated[list[Mismatch], Meta(max_length=MAX_PATHS)] = []
    # The game's `__init__`, given when `before` is the first state. If `after` is too, its writes are logged.
    init: Site | None = None
    at_start: bool = False
    # What kept this side from learning more.
    problem: str = ""
    # The module or class variable of whose object one side has a copy, if the sides differ in nothing else.
    constant: str = ""
    flow: Flow | None = None
    # Of the files that are known not to be the same on the two sides.
    files: Annotated[list[FileLines], Meta(max_length=MAX_FILES_COMPARED)] = []
    stray: StrayWrite | None = None

    def site_of(self, write: Write | None) -> Site | None:
        if write is None or write.site is None or not 0 <= write.site < len(self.sites):
            return None
        return self.sites[write.site]

    def write_log(self, path: str) -> WriteLog | None:
        return next((log for log in self.write_logs if log.path == path), None)

    def writes_to(self, path: str) -> list[Write]:
        return log.writes if (log := self.write_log(path)) else []
