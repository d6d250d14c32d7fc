"""One desync, from a round whose digests differ to a report.

Each side gives its checksums tick by tick. Then one right and one wrong machine swap their states at the first
tick that differs, each traces its own, and the two findings make the report.
"""

from dataclasses import dataclass

from tickwire.desync.finding import Finding
from tickwire.desync.report import Basis, Report, build_report
from tickwire.lockstep.member import Member
from tickwire.match import notes

# With no news for this long, or after the second limit in all, the case goes on with what it has.
PATIENCE_SECONDS = 3.0
MAX_CASE_SECONDS = 30.0
_RANKED_BY = Basis.majority, Basis.reproducible, Basis.host


@dataclass(eq=False)
class Side:
    """Peers whose digests agree. The first to testify speaks for them."""

    members: list[Member]
    speaker: Member | None = None
    testimony: notes.TickChecksums | None = None
    exhibited: bool = False
    finding: Finding | None = None
    done: bool = False

    @property
    def checksums(self) -> dict[int, int]:
        return self.testimony.checksums if self.testimony else {}

    @property
    def votes(self) -> int:
        return sum(member.player is not None for member in self.members)


@dataclass(frozen=True)
class DiagnosisResult:
    report: Report
    right: list[Member]
    wrong: list[Member]


class Diagnosis:
    def __init__(
        self,
        number: int,
        round_number: int,
        first_tick: int,
        groups: list[list[Member]],
        host: int,
        now: float,
    ) -> None:
        self.number = number
        self.round = round_number
        self._sides = [Side(group) for group in groups]
        self._host = host
        self._tick = first_tick
        self._basis = Basis.majority
        self._pair: tuple[Side, Side] | None = None
        self._opened_at = self._news_at = now
        self._traffic: list[int] = []
        sizes = sorted(side.votes for side in self._sides)
        for side in self._sides:
            for member in side.members:
                notes.post(
                    member.link, notes.ChecksumRequest(number, round_number, rerun=sizes[-1] == sizes[-2])
                )

    @property
    def is_private(self) -> bool:
        """A spectator's case, which must cost the players next to nothing."""
        return any(not side.votes for side in self._sides)

    def hear(
        self, member: Member, note: notes.TickChecksums | notes.StateDump | notes.TraceResult, now: float
    ) -> None:
        side = next((side for side in self._sides if member in side.members), None)
        if side is None:
            return
        if isinstance(note, notes.TickChecksums) and side.speaker is None and self._pair is None:
            side.speaker, side.testimony, self._news_at = member, note, now
        elif self._pair and side in self._pair and member is side.speaker:
            right, wrong = self._pair
            other = wrong if side is right else right
            if isinstance(note, notes.TraceResult):
                side.finding, side.done = note.finding, True
            elif (
                isinstance(note, notes.StateDump) and not side.exhibited and other.speaker and not other.done
            ):
                side.exhibited = True
                notes.post(
                    other.speaker.link, notes.StateDump(self.number, self._tick, side is right, note.game)
                )

    def poll(self, game_class: type, now: float) -> DiagnosisResult | None:
        impatient = self._is_impatient(now)
        if self._pair is None:
            awaited = [
                s for s in self._sides if not s.speaker and any(member.connected for member in s.members)
            ]
            if awaited and not impatient:
                return None
            self._pair, self._news_at, impatient = self._choose_pair(), now, False
        right, wrong = self._pair
        reachable = all(side.speaker and side.speaker.connected for side in self._pair)
        if reachable and not impatient and not (right.done and wrong.done):
            return None
        guilty = [member for side in self._sides if side is not right for member in side.members]
        report = build_report(
            tick=self._tick,
            players={member.player: member.name for member in guilty if member.player is not None},
            basis=self._basis,
            right=right.finding,
            wrong=wrong.finding,
            game_class=game_class,
        )
        return DiagnosisResult(report, right.members, guilty)

    def _is_impatient(self, now: float) -> bool:
        links = [side.speaker.link for side in self._pair or () if side.speaker]
        traffic = [count for link in links for count in (link.bulk_bytes_received, link.bulk_backlog_bytes)]
        if traffic != self._traffic:
            self._traffic, self._news_at = traffic, now
        return now - self._news_at > PATIENCE_SECONDS or now - self._opened_at > MAX_CASE_SECONDS

    def _choose_pair(self) -> tuple[Side, Side]:
        right, runner_up, *_ = ranked = sorted(self._sides, key=self._rank, reverse=True)
        for basis, ours, theirs in zip(_RANKED_BY, self._rank(right), self._rank(runner_up), strict=True):
            self._basis = basis
            if ours != theirs:
                break
        wrong = min(ranked[1:], key=lambda side: (side.speaker is None, self._first_difference(right, side)))
        self._tick = self._first_difference(right, wrong)
        right.done = self.is_private
        if right.speaker and wrong.speaker:
            notes.post(right.speaker.link, notes.StateRequest(self.number, self._tick, right=True))
            if not self.is_private:
                notes.post(wrong.speaker.link, notes.StateRequest(self.number, self._tick, right=False))
        return right, wrong

    def _rank(self, side: Side) -> tuple[tuple[int, ...], bool, bool]:
        """One item for each of `_RANKED_BY`. Among equal sides, one that left the majority earlier loses."""
        ticks = sorted({tick for each in self._sides for tick in each.checksums})
        heard_all = all(each.testimony for each in self._sides)
        support = (
            sum(each.votes for each in self._sides if each.checksums.get(tick) == side.checksums.get(tick))
            for tick in (ticks if heard_all else ())
        )
        reproduces = side.testimony is None or side.testimony.reproduces
        return (side.votes, *support), reproduces, any(member.player == self._host for member in side.members)

    def _first_difference(self, right: Side, wrong: Side) -> int:
        ours, theirs = right.checksums, wrong.checksums
        differing = [tick for tick in ours.keys() & theirs.keys() if ours[tick] != theirs[tick]]
        endings = [
            side.testimony.ending[0] for side in (right, wrong) if side.testimony and side.testimony.ending
        ]
        return min(differing or endings or [self._tick])
