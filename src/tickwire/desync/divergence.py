"""Finds where two machines' writes to one path first diverge."""

from enum import Enum
from itertools import zip_longest
from typing import NamedTuple

from tickwire.desync.finding import Finding, Write, WriteLog
from tickwire.desync.sites import Site


class DivergenceKind(Enum):
    value = "This line ran on both sides and wrote different values."
    extra = "This line changed it on the differing side only."
    skipped = "This line changed it on the expected side only."
    moved = "This line put different objects there on the two sides."
    hazard = "This line writes it, and uses something that differs between machines."
    suspect = (
        "The line that wrote it is not known, as the tick went another way when run again. This line ran on it, "
        "and uses something that differs between machines."
    )


class Divergence(NamedTuple):
    tick: int
    moment: int
    site: Site | None
    kind: DivergenceKind


def find_divergence(path: str, right: Finding, wrong: Finding) -> Divergence | None:
    ours, theirs = right.write_log(path), wrong.write_log(path)
    # Runs from unlike states diverge at the first line that copies the old difference.
    if ours is None or theirs is None or not (right.at_start or right.before == wrong.before):
        return None
    if ours.start != theirs.start:
        side, moved = (wrong, theirs.moved) if theirs.moved else (right, ours.moved)
        return (
            Divergence(moved.tick, moved.moment, side.site_of(moved), DivergenceKind.moved) if moved else None
        )
    by_text = _lines_have_moved(right, wrong)
    our_lines, their_lines = _lines(right, ours, by_text), _lines(wrong, theirs, by_text)
    for index, (expected, actual) in enumerate(zip_longest(ours.writes, theirs.writes)):
        if (expected is None and ours.cut) or (actual is None and theirs.cut):
            return None
        if expected and actual and expected.tick == actual.tick and our_lines[index] == their_lines[index]:
            if expected.value != actual.value:
                return Divergence(actual.tick, actual.moment, wrong.site_of(actual), DivergenceKind.value)
        elif _is_extra(ours.writes[index:], our_lines[index:], theirs.writes[index:], their_lines[index:]):
            return Divergence(actual.tick, actual.moment, wrong.site_of(actual), DivergenceKind.extra)
        else:
            return Divergence(expected.tick, expected.moment, right.site_of(expected), DivergenceKind.skipped)
    return None


def _lines(side: Finding, log: WriteLog, by_text: bool) -> list[str]:
    """What each write is matched by. A helper counts as another line for each line that calls it."""
    return [
        "" if site is None else f"{site.function} {site.source}" if by_text else f"{site} {site.callers}"
        for site in map(side.site_of, log.writes)
    ]


def _lines_have_moved(right: Finding, wrong: Finding) -> bool:
    """Whether the sides run different builds, in which one line has two numbers."""
    numbers: list[dict[tuple[str, str], set[Site]]] = [{}, {}]
    for side, found in zip((right, wrong), numbers, strict=True):
        for site in side.sites:
            found.setdefault((site.function, site.source), set()).add(site)
    ours, theirs = numbers
    return any(key[1] and ours[key].isdisjoint(theirs[key]) for key in ours.keys() & theirs.keys())


def _is_extra(
    expected: list[Write], our_lines: list[str], actual: list[Write], their_lines: list[str]
) -> bool:
    """Of two unlike writes, whether the wrong side's is one too many, or the right side's one it skipped."""
    if not expected or not actual:
        return bool(actual)
    tick = expected[0].tick
    if actual[0].tick != tick:
        return actual[0].tick < tick
    ours = [line for write, line in zip(expected, our_lines, strict=True) if write.tick == tick]
    theirs = [line for write, line in zip(actual, their_lines, strict=True) if write.tick == tick]
    # A line that both sides go on to run equally often is only waiting its turn.
    surplus = theirs.count(theirs[0]) > ours.count(theirs[0])
    shortfall = ours.count(ours[0]) > theirs.count(ours[0])
    if surplus and shortfall:
        # Where logs were cut at one length, a rare line has pushed a common one off the end.
        return theirs.count(theirs[0]) <= ours.count(ours[0])
    return surplus if surplus or shortfall else actual[0].moment <= expected[0].moment


def hazardous_write(path: str, side: Finding) -> Divergence | None:
    """A line that draws a random number may well agree with the other side when it is run again."""
    suspects = {str(hazard.site) for hazard in side.hazards if hazard.is_fault and hazard.site}
    for write in side.writes_to(path):
        if str(side.site_of(write)) in suspects:
            return Divergence(write.tick, write.moment, side.site_of(write), DivergenceKind.hazard)
    return None
