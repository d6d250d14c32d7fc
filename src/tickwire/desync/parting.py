"""Finds where two machines' writes to one path first part."""

from enum import Enum
from itertools import zip_longest
from typing import NamedTuple

from tickwire.desync.finding import Finding, Write
from tickwire.desync.sites import Site


class How(Enum):
    value = "This line ran on both sides and wrote different values."
    extra = "This line changed it on the differing side only."
    skipped = "This line changed it on the expected side only."
    moved = "This line put different objects there on the two sides."
    hazard = "This line writes it, and uses something that differs between machines."


class Parting(NamedTuple):
    tick: int
    moment: int
    site: Site | None
    how: How


def find_parting(path: str, right: Finding, wrong: Finding) -> Parting | None:
    trails = [next((trail for trail in side.trails if trail.path == path), None) for side in (right, wrong)]
    ours, theirs = trails
    if ours is None or theirs is None:
        return None
    if ours.start != theirs.start:
        side, moved = (wrong, theirs.moved) if theirs.moved else (right, ours.moved)
        return Parting(moved.tick, moved.moment, side.site_of(moved), How.moved) if moved else None
    for index, (expected, actual) in enumerate(zip_longest(ours.writes, theirs.writes)):
        if (expected is None and ours.cut) or (actual is None and theirs.cut):
            return None
        lines = _line(right, expected), _line(wrong, actual)
        if expected and actual and expected.tick == actual.tick and lines[0] == lines[1]:
            if expected.value != actual.value:
                return Parting(actual.tick, actual.moment, wrong.site_of(actual), How.value)
        elif _is_extra(right, ours.writes[index:], wrong, theirs.writes[index:]):
            return Parting(actual.tick, actual.moment, wrong.site_of(actual), How.extra)
        else:
            return Parting(expected.tick, expected.moment, right.site_of(expected), How.skipped)
    return None


def _line(side: Finding, write: Write | None) -> str:
    return str(side.site_of(write))


def _is_extra(right: Finding, expected: list[Write], wrong: Finding, actual: list[Write]) -> bool:
    """Of two unlike writes, whether the wrong side's is one too many, or the right side's one it skipped."""
    if not expected or not actual:
        return bool(actual)
    tick = expected[0].tick
    if actual[0].tick != tick:
        return actual[0].tick < tick
    ours = [_line(right, write) for write in expected if write.tick == tick]
    theirs = [_line(wrong, write) for write in actual if write.tick == tick]
    # A line that both sides go on to run equally often is only waiting its turn.
    surplus = theirs.count(theirs[0]) > ours.count(theirs[0])
    shortfall = ours.count(ours[0]) > theirs.count(ours[0])
    if surplus and shortfall:
        # Where trails were cut at one length, a rare line has pushed a common one off the end.
        return theirs.count(theirs[0]) <= ours.count(ours[0])
    return surplus if surplus or shortfall else actual[0].moment <= expected[0].moment


def hazardous_write(path: str, side: Finding) -> Parting | None:
    """A line that draws a random number may well agree with the other side when it is run again."""
    suspects = {hazard.site for hazard in side.hazards if hazard.is_fault and hazard.site}
    for write in side.writes_to(path):
        if side.site_of(write) in suspects:
            return Parting(write.tick, write.moment, side.site_of(write), How.hazard)
    return None
