"""What a check found, and its text."""

import itertools
import textwrap
from dataclasses import dataclass, field

from tickwire.desync.hazards import Hazard
from tickwire.desync.report import Report
from tickwire.desync.report_text import WIDTH
from tickwire.desync.sites import plain
from tickwire.testing.cost import Cost


@dataclass
class Result:
    """`skipped` says why some variants could not be tried. Each of the others played `ticks_again` ticks."""

    ticks: int = 0
    ticks_again: int = 0
    passed: list[str] = field(default_factory=list)
    skipped: str = ""
    reports: list[Report] = field(default_factory=list)
    faults: list[Hazard] = field(default_factory=list)
    cost: Cost | None = None

    @property
    def report(self) -> Report | None:
        """None if nothing was found."""
        return self.reports[0] if self.reports else None

    def failure_text(self) -> str:
        """The reports, and then every line to change unless they have told of all."""
        parts = list(map(str, self.reports))
        if len(self.faults) > 1 or not all(
            fault.advice in " ".join(parts[0].split()) for fault in self.faults
        ):
            parts.append(f"To change ({len(self.faults)} in all):")
            kinds = list(dict.fromkeys(fault.kind for fault in self.faults))
            ordered = sorted(self.faults, key=lambda fault: kinds.index(fault.kind))
            parts += (_of_one_kind(list(alike)) for _, alike in itertools.groupby(ordered, lambda f: f.kind))
        return "\n\n".join(parts)


def _of_one_kind(faults: list[Hazard]) -> str:
    lines = textwrap.wrap(faults[0].advice, WIDTH, initial_indent="  ", subsequent_indent="  ")
    for fault in faults:
        place = f" at {fault.site} | {fault.site.source}" if fault.site else ""
        lines.append(f"    {plain(fault.name, 40)}{place}"[:WIDTH])
    return "\n".join(lines)
