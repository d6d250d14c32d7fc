"""Merges the findings of a right and a wrong machine into the data of one report."""

import math

from msgspec.structs import replace

from tickwire.desync.cause import Cause, find_cause
from tickwire.desync.divergence import Divergence, DivergenceKind, find_divergence, hazardous_write
from tickwire.desync.finding import MAX_PATH_CHARS, MAX_PATHS, Finding, Mismatch, Timing
from tickwire.desync.hazards import MAX_HAZARDS, Hazard, Kind
from tickwire.desync.report_data import Entry, ReportData
from tickwire.desync.sites import Site, plain
from tickwire.desync.work import Work

_ByPath = dict[str, Divergence]

_OUTSIDE_CAUSE = (
    "Drawing, interface or bot code changed the game. Outside step, only read it: send a command, or keep a "
    "player's own choice outside the game. What drawing works out anew may be marked @tw.local."
)
_GENERATOR_CAUSE = (
    "Drawing, interface or bot code took numbers from the game's generator. Give that code a "
    "generator of its own."
)
_INIT_CAUSE = (
    "__init__ uses something besides its setup: unshared randomness, the order of a set, a module or class "
    "variable, or a file that differs."
)
_ROUNDING_CAUSE = (
    "The values differ only in their last bits, as math.sin, ** and sum() of floats do between machines. Use "
    "tw.math, and x * x for a square."
)
_STEP_CAUSE = (
    "step depends on something that is not in the game: the order of a set (use tw.OrderedSet), a cache, a "
    "module or class variable, the local player, or code or files that differ."
)
_TRANSIENT_CAUSE = (
    "step reads something outside the game that has changed since, such as a variable that the main loop sets "
    "from the keyboard or the clock. Pass it in with session.set_input or session.send."
)
_CONSTANT_CAUSE = (
    "The game points to an object of {}, which lives outside it, and a restore makes a copy. Keep only its key or "
    "name in the game, store a copy of your own, or declare that very object with tw.asset."
)
_ENDING_CAUSE = (
    "The result given to tick.end, or the condition for calling it, depends on something that is not in the game, "
    "such as the order of a set or the local player."
)


def explain(
    tick: int,
    players: dict[int, str],
    headline: str,
    right: Finding | None,
    wrong: Finding | None,
    suspected: str = "",
    proven: Hazard | None = None,
) -> Work[ReportData]:
    """`suspected` is the advice to give, and `proven` the fault to blame, if the findings show no better."""
    sides = [side for side in (wrong, right) if side is not None]
    notes = [
        f"The {name} side {plain(side.problem, 160) if side else 'sent no findings'}."
        for name, side in (("expected", right), ("differing", wrong))
        if side is None or side.problem
    ]
    data = ReportData(tick, players, headline, notes=notes)
    known = next((side for side in sides if side.mismatches), None)
    if known is None and any(side.after is not None and side.after == side.other for side in sides):
        detail = "The states are the same, but the game did not end in the same way."
        return ReportData(tick, players, headline, detail=detail, cause=_ENDING_CAUSE)
    if known is None:
        return replace(data, detail="Which fields differ is not known.")
    divergences, found = _divergences(known.mismatches, right, wrong), (yield from find_cause(right, wrong))
    # That a variable changes does not show that it matters, and a suspect read does lead to the difference.
    if proven and proven.site and not (found and (found.is_seen or proven.kind is Kind.variable)):
        found = Cause(
            proven.site, f"It uses {proven.name}.", proven.advice, write=found.write if found else None
        )
    if known.at_start or (right and wrong and right.init and wrong.init and right.before != wrong.before):
        data = _in_init(data, known, divergences if known.at_start else {})
    else:
        outside = _outside(data, known, divergences, right, wrong, found)
        data, found = (
            (outside, None) if outside else (_in_step(data, known, divergences, sides, found), found)
        )
    if found:
        data = replace(
            data, cause_site=found.site.bounded(), cause_detail=plain(found.detail, 2 * MAX_PATH_CHARS)
        )
        data = replace(data, private_read=plain(found.private_read))
    hazards = list({(h.name, str(h.site)): h for side in sides for h in side.hazards}.values())
    placed = {hazard.name for hazard in hazards if hazard.site}
    hazards = [hazard for hazard in hazards if hazard.site or hazard.name not in placed]
    advice = _advice(replace(data.entries[0], site=data.cause_site or data.entries[0].site), hazards, found)
    if known.constant:
        advice = _CONSTANT_CAUSE.format(plain(known.constant, 60))
    cause = data.cause if data.outside_step else advice or suspected or data.cause
    faults = [hazard.bounded() for hazard in hazards if hazard.is_fault][:MAX_HAZARDS]
    entries, total = [entry.bounded() for entry in data.entries], max(known.total, len(data.entries))
    return replace(data, entries=entries, total=total, cause=cause, hazards=faults)


def _divergences(mismatches: list[Mismatch], right: Finding | None, wrong: Finding | None) -> _ByPath:
    found = {}
    for path in (mismatch.path for mismatch in mismatches):
        divergence = find_divergence(path, right, wrong) if right and wrong else None
        for side in filter(None, (wrong, right)):
            divergence = divergence or hazardous_write(path, side)
        if divergence:
            found[path] = divergence
    return found


def _entry(mismatch: Mismatch, site: Site | None = None) -> Entry:
    return Entry(mismatch.path, mismatch.expected, mismatch.actual, site, mismatch.note)


def _in_order(mismatches: list[Mismatch], divergences: _ByPath) -> list[Entry]:
    placed = sorted((m for m in mismatches if m.path in divergences), key=lambda m: divergences[m.path][:2])
    return [
        *(_entry(mismatch, divergences[mismatch.path].site) for mismatch in placed),
        *(_entry(mismatch) for mismatch in mismatches if mismatch.path not in divergences),
    ]


def _in_init(data: ReportData, known: Finding, divergences: _ByPath) -> ReportData:
    entries = [replace(e, site=e.site or known.init) for e in _in_order(known.mismatches, divergences)]
    detail = "The states already differed when __init__ returned."
    return replace(data, entries=entries, detail=detail, cause=_INIT_CAUSE)


def _outside(
    data: ReportData,
    known: Finding,
    divergences: _ByPath,
    right: Finding | None,
    wrong: Finding | None,
    found: Cause | None,
) -> ReportData | None:
    for side, other in ((wrong, right), (right, wrong)):
        # A change that left no mark on the tick's result is not the cause.
        if side is None or side.rerun == side.after:
            continue
        agreed = side.rerun is not None and side.rerun in (side.other, other and other.rerun)
        is_seen = side.timing is Timing.touched or (side.timing is Timing.unknown and side.stray is not None)
        if is_seen:
            whose = "differing" if side is wrong else "expected"
            detail = f"It changed outside step, between two ticks, on the {whose} side. No line of step is to blame."
        elif side.timing is Timing.unknown and agreed and not (divergences or found or _transient_call(side)):
            detail = (
                "Running the same ticks again does not repeat the difference, so it probably changed outside step, "
                "between two ticks. That is an inference: the change itself was not seen, and step may instead read a "
                "variable that has changed since."
            )
        else:
            continue
        ordered = _outside_order(known.mismatches, side, swap=side is right)
        if side.timing is Timing.unknown and len(ordered) > 1:
            detail += " Which field came first is a guess."
        cause = _GENERATOR_CAUSE if ordered[0].generator else _OUTSIDE_CAUSE
        entries = list(map(_entry, ordered[:MAX_PATHS]))
        data = replace(data, entries=entries, detail=detail, cause=cause, outside_step=True)
        if side.stray is None and data.players:
            return replace(
                data, notes=[*data.notes, "If it happens again soon, the next report names the line."]
            )
        if side.stray is None:
            return data
        entries[0] = replace(entries[0], site=side.stray.write)
        return replace(
            data, cause_site=side.stray.cause.bounded(), cause_detail="It changes the game between ticks."
        )
    return None


def _outside_order(mismatches: list[Mismatch], side: Finding, *, swap: bool) -> list[Mismatch]:
    """What was seen to change, then generators, then what step never wrote, then by step's first write."""

    def suspicion(mismatch: Mismatch) -> tuple[bool, list[tuple[int, int]]]:
        return not mismatch.generator, [(w.tick, w.moment) for w in side.writes_to(mismatch.path)[:1]]

    rest = {mismatch.path: mismatch for mismatch in sorted(mismatches, key=suspicion)}
    touched = [replace(m, expected=m.actual, actual=m.expected) if swap else m for m in side.touched]
    touched.sort(key=lambda mismatch: mismatch.path not in rest)
    return [*(rest.pop(mismatch.path, mismatch) for mismatch in touched), *rest.values()]


def _transient_call(side: Finding) -> Hazard | None:
    """The first call that could explain why a side did not repeat itself."""
    calls = (hazard for hazard in side.hazards if hazard.is_transient and hazard.site)
    return next(calls, None)


def _in_step(
    data: ReportData, known: Finding, divergences: _ByPath, sides: list[Finding], found: Cause | None
) -> ReportData:
    unrepeated = [side for side in sides if side.rerun not in (None, side.after)]
    if not divergences and (suspect := next(filter(None, map(_transient_call, unrepeated)), None)):
        divergences = {
            known.mismatches[0].path: Divergence(data.tick, 0, suspect.site, DivergenceKind.suspect)
        }
    entries = _in_order(known.mismatches, divergences)
    first, divergence = entries[0], divergences.get(entries[0].path)
    if divergence and divergence.site:
        detail = divergence.kind.value
    elif found and found.write:
        entries[0] = replace(first, site=found.write)
        detail = "This is the first line that wrote a difference into the game."
    elif found:
        detail = "The line that wrote it is not known."
    elif divergence:
        detail = "The line is not known: there was too much to trace."
    elif unrepeated:
        # The writes seen this time are not those that did the harm.
        detail = "The line is not known: the tick went another way when run again."
        return replace(data, entries=entries, detail=detail, cause=_TRANSIENT_CAUSE)
    else:
        writers = dict.fromkeys(str(site) for site in map(known.site_of, known.writes_to(first.path)) if site)
        listed = f" It is written at {', '.join(list(writers)[:3])}." if writers else ""
        detail = f"The line is not known.{listed}"
    if divergence and divergence.tick != data.tick:
        detail += f" That was on tick {divergence.tick}, which was not checked."
    cause = _ROUNDING_CAUSE if _is_rounding(first) else _STEP_CAUSE
    return replace(data, entries=entries, detail=detail, cause=cause)


def _advice(entry: Entry, hazards: list[Hazard], found: Cause | None) -> str:
    """A hazard on the blamed line explains it best, then what it read, then a hazard nearby, then any fault."""

    def distance(hazard: Hazard) -> int:
        if hazard.site is None or entry.site is None or hazard.site.file != entry.site.file:
            return 2
        if hazard.site.line == entry.site.line:
            return 0
        return 1 if hazard.site.function == entry.site.function else 2

    def could_explain(hazard: Hazard) -> bool:
        if hazard.is_rounding:
            return distance(hazard) == 0 or _is_rounding(entry)
        return hazard.is_fault or distance(hazard) < 2

    best = min(filter(could_explain, hazards), key=distance, default=None)
    is_apt = best and (
        distance(best) == 0 or (found and any(word in found.detail for word in _words(best.name)))
    )
    if found and found.advice and not is_apt:
        return found.advice
    return best.advice if best else ""


def _words(name: str) -> list[str]:
    """A default argument's name is the part in backquotes."""
    return name.split("`")[1::2] or [name]


def _is_rounding(entry: Entry) -> bool:
    try:
        expected, actual = float(entry.expected.text), float(entry.actual.text)
    except ValueError:
        return False
    return "." in entry.expected.text and expected != actual and math.isclose(expected, actual, rel_tol=1e-13)
