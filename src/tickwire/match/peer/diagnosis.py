"""A peer's part in the diagnosis of a desync. It answers from its checksum history, a slice in each update.

A `step` cannot be paused, so each slice runs the tick afresh, skims to where the last one stopped, and records a
little more. In a long tick only the start, the statements not seen before, and the lead-up to the differing writes are
recorded.

A change between ticks is proved by a second checksum just before each step. That is taken with `every=1`, and whenever
it costs under 1% of a tick. Otherwise it is inferred from a re-run that gives the right state, and the report words it
as an inference.

If the cause outlives the repair, it may strike again during the fast-forward. So every machine keeps the reloaded
state for 20 s, and the next diagnosis runs the ticks again from there.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import msgspec

from tickwire.base.errors import FormatError
from tickwire.desync.blame import Evidence, Examination, Replayed, replay, reproduces
from tickwire.desync.finding import Finding, Timing
from tickwire.desync.fingerprints import MAX_FILES_COMPARED
from tickwire.desync.report import Report, with_own_value
from tickwire.desync.sources import sources_of
from tickwire.desync.stray_writes import StrayWatch
from tickwire.desync.work import SLICE_MICROSECONDS, Task, Work, cost_of
from tickwire.lockstep.link import Link
from tickwire.match import compression, messages
from tickwire.match.peer.checksum_history import ChecksumHistory
from tickwire.match.peer.local_player import LocalPlayer

Question = messages.ChecksumRequest | messages.StateRequest | messages.StateDump

# Past this many, a desync is reported without this machine's findings.
MAX_OPEN_CASES = 8
# After a change outside step, drawing code is watched for this long.
MAX_WATCH_SECONDS = 30.0

_NEWS_SECONDS = 1.0
# Drawing code that changes the game in every frame is caught within this many updates.
_UPDATES_TO_CATCH = 4


@dataclass
class _Case:
    evidence: Evidence
    files: tuple[str, ...]
    replayed: Replayed = field(default_factory=Replayed)


class Examiner:
    """It outlives the game that it examines, which a repair replaces meanwhile."""

    def __init__(self, me: LocalPlayer) -> None:
        self.watch: StrayWatch | None = None
        self._me = me
        self._watch_until = self._news_at = -math.inf
        self._has_waited = self._knows_sources = False
        self._cases: dict[int, _Case] = {}
        self._tasks: deque[Task[list[messages.ToHost]]] = deque()
        self._private_values: dict[str, str] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    def handle(self, history: ChecksumHistory | None, question: Question) -> None:
        if len(self._tasks) >= 3 * MAX_OPEN_CASES:
            return
        match question:
            case messages.ChecksumRequest() if history:
                # The repair waits for this answer, and for no other.
                self._tasks.appendleft(Task(self._list_checksums(history, question)))
            case messages.StateRequest():
                self._open_case(history, question)
            case messages.StateDump():
                self._tasks.append(Task(self._trace(question)))

    def look_for_misprediction(self, history: ChecksumHistory, round_number: int, agreed: int) -> None:
        """Once the players agree with this peer's confirmed game, a predicted one that differed was at fault."""
        vote = history.votes.get(round_number)
        for tick, _ in history.checksums(round_number) if vote and vote.digest == agreed else ():
            state, predicted = history.checks[tick].state, history.checks[tick].predicted
            if state and predicted and len(self._tasks) < MAX_OPEN_CASES:
                seen = Evidence(*history.lead_up(tick, tick), msgspec.structs.replace(state, game=predicted))
                self._tasks.append(Task(self._trace_misprediction(tick, seen, state.game)))
                return

    def poll(self, link: Link, *, is_short_of_time: bool) -> None:
        awake = self._me.clock.awake
        if self.watch and awake > self._watch_until:
            self.stop_watching()
        self._has_waited = is_short_of_time and not self._has_waited
        if not self._tasks or self._has_waited:
            return
        task = self._tasks[0]
        task.run_slice()
        if task.result is not None:
            self._tasks.remove(task)
            self._news_at = awake + _NEWS_SECONDS
        elif awake >= self._news_at:
            self._news_at = awake + _NEWS_SECONDS
            messages.send(link, messages.StillExamining())
        for message in task.result or ():
            messages.send(link, message)

    def complete(self, report: Report, player: int | None) -> Report:
        """Adds what this machine alone may be shown."""
        if report.outside_step and (player in report.players or not report.players):
            self._start_watching()
        return with_own_value(report, self._private_values)

    def forget(self) -> None:
        """The host that asked has gone."""
        self._cases.clear()
        self._tasks.clear()

    def stop_watching(self) -> None:
        if self.watch:
            self.watch.end()
        self.watch = None

    def _start_watching(self) -> None:
        self.watch = self.watch or StrayWatch(self._me.spec.game_class)
        self._watch_until = self._me.clock.awake + MAX_WATCH_SECONDS

    def _list_checksums(
        self, history: ChecksumHistory, request: messages.ChecksumRequest
    ) -> Work[list[messages.ToHost]]:
        checksums, vote, repeatable = history.checksums(request.round), history.votes.get(request.round), True
        loaded_tick = history.unproven_since(checksums[0][0]) if checksums else None
        if request.rerun and checksums:
            before, tick_inputs = history.lead_up(checksums[0][0], checksums[-1][0])
            if before:
                repeatable = yield from reproduces(self._me.spec, before, tick_inputs, checksums[-1][1])
        ending = vote.ending if vote else None
        return [messages.TickChecksums(request.diagnosis, dict(checksums), ending, repeatable, loaded_tick)]

    def _open_case(self, history: ChecksumHistory | None, request: messages.StateRequest) -> None:
        case = None
        if evidence := history and history.evidence(request.tick, request.since):
            case = self._cases[request.diagnosis] = _Case(evidence, request.files[:MAX_FILES_COMPARED])
            if evidence.between:
                self._start_watching()
        if len(self._cases) > MAX_OPEN_CASES:
            del self._cases[next(iter(self._cases))]
        # Nobody compares a spectator's state.
        is_wanted = request.right or not request.is_private
        self._tasks.append(Task(self._dump(case if is_wanted else None, request)))

    def _dump(self, case: _Case | None, request: messages.StateRequest) -> Work[list[messages.ToHost]]:
        game, replayed = b"", Replayed()
        if case:
            if not request.is_private:
                replayed = case.replayed = yield from replay(self._me.spec, case.evidence)
            yield cost_of(case.evidence.after.game)
            game = compression.pack(case.evidence.after.game)
        return [messages.StateDump(request.diagnosis, request.right, game, replayed)]

    def _trace(self, other: messages.StateDump) -> Work[list[messages.ToHost]]:
        case, finding = self._cases.pop(other.diagnosis, None), None
        try:
            other_game = compression.unpack(other.game)
        except FormatError:
            case = None
        if case:
            finding = yield from self._examine(case, other_game, other.replayed, right=not other.right)
            yield SLICE_MICROSECONDS
        return [messages.TraceResult(other.diagnosis, compression.pack_finding(finding))]

    def _trace_misprediction(
        self, tick: int, seen: Evidence, confirmed: bytes
    ) -> Work[list[messages.ToHost]]:
        state = msgspec.structs.replace(seen.after, game=confirmed)
        evidence = Evidence(seen.before, seen.tick_inputs, state, untouched=True)
        wrong = yield from self._examine(_Case(seen, ()), confirmed, Replayed(), right=False)
        right = yield from self._examine(_Case(evidence, ()), seen.after.game, Replayed(), right=True)
        yield SLICE_MICROSECONDS
        return [messages.PredictionMismatch(tick, *map(compression.pack_finding, (right, wrong)))]

    def _examine(self, case: _Case, other: bytes, theirs: Replayed, *, right: bool) -> Work[Finding]:
        if not self._knows_sources:
            yield from sources_of(self._me.spec.game_class).analyse()
            self._knows_sources = True
        examination = Examination(self._me.spec, case.evidence, other, right=right, in_slices=True)
        finding = yield from examination.run(case.replayed, theirs)
        finding.files = [self._me.files[name] for name in case.files if name in self._me.files]
        self._private_values = examination.private_values
        if finding.rerun not in (None, finding.after) and finding.timing is not Timing.untouched:
            self._start_watching()
            for _ in range(_UPDATES_TO_CATCH):
                finding.stray = self.watch.best(examination.names) if self.watch else None
                yield 0 if finding.stray else SLICE_MICROSECONDS
        return finding
