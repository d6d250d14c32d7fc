"""Decides from two findings which line is the one to change, and says why.

A setting that differs but changes nothing in the game, such as the volume, is not blamed. Some faults do not show when
the tick runs again, because a key has been let go or the clock has moved on. The report then names a read that could
have led to the difference, and says that it was not seen to.

Running a tick again repeats what `step` does to module and class variables once or twice; after the further runs,
tickwire puts them back.
"""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from tickwire.desync.comparison import Descent, Root, Side, compare_flows, find_suspect
from tickwire.desync.finding import Finding
from tickwire.desync.flow import Origin, Read
from tickwire.desync.sites import Site
from tickwire.desync.work import SLICE_MICROSECONDS, Work

_PASS_IT_IN = (
    "Whatever step needs must be the same everywhere: keep it on the game, put it in the game's options, or send it "
    "with session.send or session.set_input."
)
_SAME_FILES = "Give every player the same version of the game and of its files."
# What each kind of read is, and its cure. A call's cure comes from the hazards.
_ORIGINS = {
    Origin.constant: ("which is not part of the game", _PASS_IT_IN),
    Origin.variable: ("which is not part of the game", _PASS_IT_IN),
    Origin.default: (
        "a default argument that is kept from call to call",
        "A default is built once, and a late joiner has a fresh one. Use None, and build the value in the function.",
    ),
    Origin.local_attribute: (
        "which is marked @tw.local",
        "An attribute marked @tw.local is each machine's own, so step must not read it. Send a command, or take the "
        "mark off.",
    ),
    Origin.cache: (
        "whose answers are cached",
        "Each machine's cache holds other answers. Cache only what depends on the arguments alone, or keep the cache "
        "in the game.",
    ),
    Origin.environment: ("from this machine's environment", _PASS_IT_IN),
    Origin.loaded_environment: ("which came from this machine's environment", _PASS_IT_IN),
    Origin.file: ("from a file", _PASS_IT_IN),
    Origin.loaded_file: ("which came from a file", _PASS_IT_IN),
    Origin.order: (
        "a set, whose order is not the same on every machine",
        "The order of a set reaches the state. Use tw.OrderedSet, or go through sorted() of it.",
    ),
    Origin.call: ("which is not the same on every machine", ""),
    Origin.maths: ("which rounds otherwise on another machine", ""),
}
_LIKELY = (
    (Origin.call, Origin.local_attribute, Origin.cache),
    (Origin.order, Origin.environment, Origin.file, Origin.default),
)


class Cause(NamedTuple):
    """`private_read` names what each machine may show of its own. It is a guess unless `is_seen` in both runs."""

    site: Site
    detail: str
    advice: str = ""
    private_read: str = ""
    write: Site | None = None
    is_seen: bool = True


class Edit(NamedTuple):
    """A line of one side's file that the other side does not have so. `owner` is its function or variable."""

    site: Site
    owner: str
    is_source: bool


def find_cause(right: Finding | None, wrong: Finding | None) -> Work[Cause | None]:
    numbers: dict[object, int] = {}
    sides: list[Side] = []
    for finding in wrong, right:
        if finding and finding.flow:
            yield SLICE_MICROSECONDS
            sides.append(Side(finding.flow, numbers))
    edits, descent = list(_edits(wrong, right)), None
    if right and wrong and len(sides) == 2 and (right.at_start or right.before == wrong.before):
        lines = [{str(edit.site) for edit in each} for each in (_edits(right, wrong), edits)]
        if found := (yield from compare_flows(sides[1], sides[0], *lines)):
            descent, is_wrongs = found
            if descent.root.is_explained:
                return _of_root(descent, edits, is_wrongs=is_wrongs, at_start=wrong.at_start)
    # A machine rounds the same way every time, so maths cannot explain a tick that it fails to repeat.
    is_repeated = all(each.rerun in (None, each.after) for each in (wrong, right) if each)
    last_resorts = (
        [(Origin.variable,), (Origin.maths,) * is_repeated] if descent is None and not edits else []
    )
    for is_suspect in _suspicions(sides, last_resorts):
        for side in sides:
            yield side.cost
            if suspect := find_suspect(side, is_suspect):
                return _of_suspect(suspect, edits)
    statements = [each for side in sides for each in side.flow.statements]
    used = {each.site.function.rpartition(".")[2] for each in statements}
    used |= {name.lstrip(".") for each in statements for name in each.loads}
    # An edit in code that the tick never came near is the last thing to blame.
    edit = min(edits, default=None, key=lambda each: 2 * (each.owner not in used) if each.is_source else 1)
    if edit and (edit.owner in used or not edit.is_source or descent is None):
        return _of_edit(edit, " That it led to the difference is a guess.")._replace(is_seen=False)
    detail = "Given the same values, this line gave another result on each side."
    return Cause(descent.root.site, detail, write=descent.write, is_seen=False) if descent else None


def _edits(ours: Finding | None, theirs: Finding | None) -> Iterator[Edit]:
    others = {file.name: file for file in theirs.files} if theirs else {}
    for file in ours.files if ours else ():
        for line, owner in file.differing_from(others.get(file.name, file)):
            yield Edit(Site(PurePosixPath(file.name).name, line), owner, file.is_source)


def _suspicions(
    sides: list[Side], last_resorts: list[tuple[Origin, ...]]
) -> Iterator[Callable[[Read], bool]]:
    """The likeliest first."""
    if len(sides) == 2:
        marks: list[dict[str, set[int | None]]] = [{}, {}]
        for side, by_name in zip(sides, marks, strict=True):
            for read in side.flow.reads:
                by_name.setdefault(read.name, set()).add(read.mark)
        ours, theirs = marks
        yield (
            lambda read: (
                read.name in ours and read.name in theirs and ours[read.name].isdisjoint(theirs[read.name])
            )
        )
    for origins in *_LIKELY, *last_resorts:
        yield lambda read, origins=origins: read.origin in origins  # type: ignore[misc]


def _of_root(descent: Descent, edits: list[Edit], *, is_wrongs: bool, at_start: bool) -> Cause:
    root = descent.root
    if root.is_edited:
        function = root.site.function.rpartition(".")[2]
        near = (edit for edit in edits if (edit.owner, edit.site.file) == (function, root.site.file.lower()))
        own = Edit(root.site, function, is_source=True)
        # A statement of several lines comes after the values in it, and the other side's lines may lie elsewhere.
        first = next((each for each in near if each.site.line >= root.site.line or not is_wrongs), own)
        return _of_edit(own if is_wrongs and first.site.line == own.site.line else first)._replace(
            write=descent.write
        )
    pair = root.differing
    read = pair[0] if pair else root.unshared
    assert read is not None
    cause = _of_read(root, read, descent.write)
    if pair and (edit := _edit_behind(read, edits)):
        if read.origin is not Origin.file or at_start:
            return _of_edit(edit, f" It is read as {read.name}, at {cause.site}.")._replace(
                write=descent.write
            )
        return cause._replace(detail=f"{cause.detail} The two machines' copies first differ at {edit.site}.")
    if pair and pair[0].text and pair[1].text:
        expected, actual = (each.text for each in (reversed(pair) if is_wrongs else pair))
        values = f" It is {expected} on the expected side, and {actual} on the differing side."
        return cause._replace(detail=cause.detail + values)
    return cause._replace(detail=cause.detail + " Its value is not the same on the two sides." * bool(pair))


def _of_suspect(descent: Descent, edits: list[Edit]) -> Cause:
    read = descent.root.reads[0]
    if edit := _edit_behind(read, edits):
        return _of_edit(edit)
    cause = _of_read(descent.root, read, None)
    detail = f"{cause.detail} The difference could come of that, though it was not seen to when the tick ran again."
    return cause._replace(detail=detail, is_seen=False)


def _of_read(root: Root, read: Read, write: Site | None) -> Cause:
    what, advice = _ORIGINS[read.origin]
    site = read.site or root.site
    verb = "calls" if read.name.endswith(")") and read.origin is not Origin.order else "reads"
    who = str(root.site) if read.origin is Origin.cache else "It"
    return Cause(site, f"{who} {verb} {read.name}, {what}.", advice, "" if read.text else read.name, write)


def _edit_behind(read: Read, edits: list[Edit]) -> Edit | None:
    if read.origin in (Origin.file, Origin.loaded_file):
        data = [
            each for each in edits if not each.is_source and (each.site.file in read.files or not read.files)
        ]
        if len({each.site.file for each in data}) == 1 or (data and read.files):
            return data[0]
    names = read.name.replace("[", ".").split(".")
    return next((edit for edit in edits if edit.is_source and edit.owner in names), None)


def _of_edit(edit: Edit, more: str = "") -> Cause:
    return Cause(edit.site, f"The two machines' copies of {edit.site.file} differ here.{more}", _SAME_FILES)
