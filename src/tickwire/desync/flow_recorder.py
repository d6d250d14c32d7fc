"""Records the flow of a tick, in passes. Each pass runs the tick afresh, skims to where the last one stopped, and
records one slice.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any

from msgspec.structs import replace

from tickwire.desync.flow import (
    ENTRY,
    EXIT,
    MAX_FLOW_READS,
    MAX_FLOW_STATEMENTS,
    MAX_FLOW_STEPS,
    MAX_NAMES_PER_STATEMENT,
    Call,
    Flow,
    FlowStatement,
    FlowStep,
    Origin,
    Outcome,
    Read,
)
from tickwire.desync.lookup import Scope, has_readable_locals
from tickwire.desync.reads import MAX_READ_CHARS, PRIVATE, ReadFinder
from tickwire.desync.sites import OwnCode, Site, plain
from tickwire.desync.sources import GameSources, function_of
from tickwire.desync.statements import Function, Statement
from tickwire.desync.summaries import Summariser
from tickwire.desync.tracing import HOT_CALLS, Tracer
from tickwire.desync.values import describe

# The start of a tick is recorded whole, up to this many steps. After that only what is new or near a write is.
MAX_OPENING_STEPS = 3000
# For all the windows of a tick together.
MAX_WINDOW_STEPS = 4000
# A statement is new for this many runs.
COLD_RUNS = 3

# Estimates, in microseconds: of a step, of each value that it looks at, and of getting to know a statement.
_STEP_COST, _ITEM_COST, _STATEMENT_COST = 8, 2, 250
_POSITION_COST = 0.25


class _SliceOver(BaseException):
    """Ends a pass. The game's `except Exception` lets it through."""


class _Frame:
    """One call that is being traced, and the statement that it has reached."""

    def __init__(
        self, function: Function, code: CodeType, caller: "_Frame | None", number: int, *, is_hot: bool
    ):
        self.function, self.code, self.caller, self.number, self.is_hot = (
            function,
            code,
            caller,
            number,
            is_hot,
        )
        self.called_from = (caller.statement, caller.count) if caller else (None, 0)
        self.by_line = function.by_line
        self.counts: defaultdict[Statement, int] = defaultdict(int)
        self.statement: Statement | None = None
        self.count: int = 0
        self.began_at = 0
        self.index: int | None = None
        # Set while the statement is being recorded.
        self.reads: list[Read] | None = None
        self.outcome = 0
        self.is_private = False
        self.calls_made: Counter[Function] = Counter()
        self.sees_all_calls = False


class FlowRecorder(Tracer):
    """`last_names` end the paths that differ, and `path_names` lie anywhere on them."""

    def __init__(
        self,
        own: OwnCode,
        sources: GameSources,
        states: list[bytes],
        last_names: set[str],
        path_names: set[str],
        write_sites: set[str],
    ) -> None:
        super().__init__(own)
        self.flow = Flow()
        self._sources = sources
        self._summariser = Summariser(states, sources.texts)
        self._finder = ReadFinder(sources, self._summariser)
        self.private_values = self._finder.private_values
        self._last_names, self._path_names, self._write_sites = last_names, path_names, write_sites
        self._statements: dict[Statement, int] = {}
        self._indexes: dict[Call | Read, int] = {}
        self._runs: Counter[Statement] = Counter()
        self._private_variables: dict[Function, set[str]] = {}
        self._top: _Frame | None = None
        self.begin_tick(0, ())

    @property
    def is_full(self) -> bool:
        """With room for the calls that are open."""
        flow = self.flow
        return (
            max(len(flow.steps), len(flow.calls)) > 0.95 * MAX_FLOW_STEPS
            or len(flow.statements) > 0.9 * MAX_FLOW_STATEMENTS
        )

    def begin_tick(self, tick: int, windows: Sequence[range]) -> None:
        """`windows` are the positions that lead up to a write."""
        self._tick = tick
        self._windows: list[range] = []
        for window in sorted(windows, key=lambda each: each.start):
            overlaps = bool(self._windows) and window.start <= self._windows[-1].stop
            self._windows.append(range(self._windows.pop().start, window.stop) if overlaps else window)
        self._window_steps = 0
        self._resume_at = 0
        # The positions at which the statements began that were still running when the last pass ended.
        self._unfinished: set[int] = set()

    def run_pass(self, run: Callable[[], object], microseconds: float) -> bool:
        """Whether the tick ran to its end."""
        self._top, self._cost, self._allowed = None, 0, microseconds
        self._summariser.items_seen = 0
        self._finder.forget_objects()
        self._wake_at = self._resume_at
        try:
            with self.tracing():
                run()
        except _SliceOver:
            return False
        return True

    def _records_all(self) -> bool:
        """Whether every statement is wanted just now. If not, it works out when that may change."""
        position, windows = self.position, self._windows
        if position < self._resume_at:
            return False
        if len(self.flow.steps) < MAX_OPENING_STEPS:
            return True
        while windows and (position >= windows[0].stop or self._window_steps > MAX_WINDOW_STEPS):
            del windows[0]
        self._wake_at = windows[0].start if windows else math.inf
        return position >= self._wake_at

    def _enter(self, frame: FrameType, calls: int) -> Any:
        is_hot, records_all, code = calls > HOT_CALLS, self._records_all(), frame.f_code
        if is_hot and not records_all:
            return None
        function = function_of(code) if has_readable_locals(code) else None
        if function is None:  # a comprehension, which is part of the statement that holds it
            return None if is_hot else self._on_unrecorded_line
        caller = self._top
        # Calls are numbered within their statement, unless some of its calls may have been passed over.
        if caller and caller.reads is not None and (caller.sees_all_calls or not is_hot):
            caller.calls_made[function] += 1
            calls = -caller.calls_made[function]
        self._top = top = _Frame(function, code, caller, calls if caller else self._tick, is_hot=is_hot)
        if self.position >= self._resume_at and (records_all or self._runs[function.entry] < COLD_RUNS):
            self._record_entry(top, frame)
        return self._on_event

    def _on_unrecorded_line(self, frame: FrameType, event: str, argument: object) -> Any:
        self.position += event == "line"
        if event == "return":
            frame.f_trace = None

    def _on_event(self, frame: FrameType, event: str, argument: object) -> Any:
        top = self._top
        assert top is not None
        if event == "line":
            self.position = position = self.position + (not top.is_hot)
            statement = top.by_line.get(frame.f_lineno)
            if statement is not top.statement and statement is not None:
                if top.reads is not None:
                    self._finish(top, frame, [])
                top.statement, counts = statement, top.counts
                top.count = counts[statement] = count = counts[statement] + 1
                if count <= COLD_RUNS or position >= self._wake_at or position in self._unfinished:
                    self._begin(top, statement, frame)
        elif event == "return":
            frame.f_trace = None
            self._record_return(top, frame, argument)
        elif event == "exception":
            top.outcome |= Outcome.raised

    def _begin(self, top: _Frame, statement: Statement, frame: FrameType) -> None:
        records_all = self._records_all()
        if self.position < self._resume_at:
            if self.position not in self._unfinished:
                return
        elif not records_all and self._runs[statement] >= COLD_RUNS:
            return
        else:
            self._end_pass_if_due(top)
        top.reads = self._finder.find(top.function, statement, Scope(frame, frame.f_locals))
        top.outcome, top.began_at = 0, self.position
        top.sees_all_calls = records_all
        top.calls_made.clear()
        private = self._private_variables.get(top.function)
        top.is_private = bool(private and not private.isdisjoint(statement.uses.loads))

    def _end_pass_if_due(self, top: _Frame) -> None:
        spent = self._cost + _ITEM_COST * self._summariser.items_seen
        skimmed = self.position * _POSITION_COST
        # After a long skim it records less, but never so little that the skims are all it does.
        allowed = max(self._allowed - skimmed, self._allowed / 4, skimmed / 4)
        if (spent < allowed or self.position == self._resume_at) and not self.is_full:
            return
        open_frames, caller = [], top.caller
        while caller:
            open_frames.append(caller)
            caller = caller.caller
        # A hot call has no positions of its own, so no pass can take up in the middle of one.
        if spent > 2 * allowed or self.is_full or not any(each.is_hot for each in (top, *open_frames)):
            self._unfinished = {each.began_at for each in open_frames if each.reads is not None}
            self._resume_at = self.position + top.is_hot
            raise _SliceOver

    def _finish(self, top: _Frame, frame: FrameType, results: list[Any]) -> None:
        statement, reads = top.statement, top.reads or []
        assert statement is not None
        top.reads = None
        scope, uses = Scope(frame, frame.f_locals), statement.uses
        is_entered = not results and frame.f_lineno in statement.body_lines
        # A loop that has run out has bound nothing.
        written = (
            uses.written
            if is_entered or not statement.body_lines or statement.line in statement.body_lines
            else ()
        )
        values = [*(scope.find(chain).value for chain in written), *results]
        direct = next((read for read in reads if read.origin in (Origin.environment, Origin.file)), None)
        if direct and values:
            self.private_values.setdefault(direct.name, plain(describe(values[0], 1), MAX_READ_CHARS))
            reads = [*reads, replace(direct, mark=self._summariser.mark(values[0]))]
        if top.is_private or any(read.origin in PRIVATE for read in reads):
            top.is_private = True
            self._private_variables.setdefault(top.function, set()).update(
                uses.binds, uses.changes - {"self"}
            )
        digest, masked = self._digest(values, is_private=top.is_private)
        outcome = top.outcome | masked | is_entered
        self._add(top, statement, top.count, outcome, digest.to_bytes(4)[:2], reads)

    def _record_entry(self, top: _Frame, frame: FrameType) -> None:
        caller, variables, parameters = (
            top.caller,
            frame.f_locals,
            top.function.parameters[:MAX_NAMES_PER_STATEMENT],
        )
        reads = caller.reads if caller and caller.reads else []
        is_private = bool(caller and caller.is_private) or any(read.origin in PRIVATE for read in reads)
        if is_private:
            self._private_variables.setdefault(top.function, set()).update(set(parameters) - {"self"})
        digests = [self._digest([variables.get(name)], is_private=is_private) for name in parameters]
        # A byte of zero stands for an argument that is masked.
        marks = bytes(0 if masked else digest % 255 + 1 for digest, masked in digests)
        self._add(top, top.function.entry, ENTRY, 0, marks, reads)

    def _record_return(self, top: _Frame, frame: FrameType, result: object) -> None:
        if top.reads is not None:
            self._finish(top, frame, [result])
            is_private = top.is_private and result is not None
            digest, masked = self._digest([result], is_private=is_private)
            self._add(top, top.function.entry, EXIT, masked, digest.to_bytes(4)[:2], [])
            if top.caller:
                top.caller.is_private |= is_private
        self._top = top.caller

    def _digest(self, values: list[Any], *, is_private: bool) -> tuple[int, int]:
        if is_private:
            return 0, Outcome.masked
        self._summariser.is_masked = False
        return self._summariser.digest(values), Outcome.masked * self._summariser.is_masked

    def _add(
        self, top: _Frame, statement: Statement, count: int, outcome: int, digest: bytes, reads: list[Read]
    ) -> None:
        flow = self.flow
        if len(flow.steps) >= MAX_FLOW_STEPS or len(flow.statements) >= 0.95 * MAX_FLOW_STATEMENTS:
            return
        self._runs[statement] += 1
        self._cost += _STEP_COST + _ITEM_COST * len(statement.uses.read)
        self._window_steps += bool(self._windows) and self.position in self._windows[0]
        known = [
            read for read in reads if read in self._indexes or len(flow.reads) < MAX_FLOW_READS - len(reads)
        ]
        indexes = tuple(self._read_index(read, top, count) for read in known[:MAX_NAMES_PER_STATEMENT])
        call, place = self._call_index(top), self._statement_index(top, statement)
        flow.steps.append(FlowStep(call, place, count, int(outcome), digest, indexes))

    def _read_index(self, read: Read, top: _Frame, count: int) -> int:
        if read not in self._indexes:
            reader = top.caller if count == ENTRY and top.caller else top
            is_first = reader.statement is not None and read.line == reader.statement.line
            self._indexes[read] = len(self.flow.reads)
            has_site = is_first or read.site
            self.flow.reads.append(read if has_site else replace(read, site=Site.of(reader.code, read.line)))
        return self._indexes[read]

    def _call_index(self, top: _Frame) -> int:
        if top.index is None:
            caller, (statement, count), key = top.caller, top.called_from, top.function.entry.key
            if caller and statement:
                call = Call(
                    self._call_index(caller), self._statement_index(caller, statement), count, key, top.number
                )
            else:
                call = Call(None, 0, 0, key, top.number)
            top.index = self._indexes.setdefault(call, len(self.flow.calls))
            self.flow.calls += [call] * (top.index == len(self.flow.calls))
        return top.index

    def _statement_index(self, top: _Frame, statement: Statement) -> int:
        if statement not in self._statements:
            self._statements[statement] = len(self.flow.statements)
            self.flow.statements.append(self._describe(top, statement))
            self._cost += _STATEMENT_COST
        return self._statements[statement]

    def _describe(self, top: _Frame, statement: Statement) -> FlowStatement:
        site, uses, decided = Site.of(top.code, statement.line), statement.uses, statement.decides
        if statement is top.function.entry:
            return FlowStatement(
                statement.key, site, binds=tuple(top.function.parameters[:MAX_NAMES_PER_STATEMENT])
            )
        is_write = str(site) in self._write_sites or bool(uses.changes & self._last_names)
        reached = self._sources.changed_by(decided) | self._sources.changed_by(uses)
        return FlowStatement(
            statement.key,
            site,
            _bounded(uses.loads),
            tuple(sorted(_bounded(uses.binds))),
            _bounded(uses.changes),
            _bounded(decided.binds | decided.changes),
            2 if is_write else int(bool(uses.changes & self._path_names)),
            is_write or not reached.isdisjoint(self._last_names),
        )


def _bounded(names: set[str]) -> frozenset[str]:
    return frozenset(sorted(names)[:MAX_NAMES_PER_STATEMENT])
