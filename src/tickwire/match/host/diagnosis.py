"""One desync, from a round whose digests differ to a report.

Each side gives its checksums tick by tick. Then one right and one wrong machine swap their states at the first
tick that differs, each traces its own, and the two findings make the report.
"""

from dataclasses import dataclass

from tickwire.desync.finding import Finding
from tickwire.desync.report import Basis, Report, build_report
from tickwire.lockstep.member import Member
from tickwire.match import messages
from tickwire.transport import Clock

# With no news for this long, or after the second limit in all, a diagnosis goes on with what it has.
MAX_IDLE_SECONDS = 3.0
MAX_DIAGNOSIS_SECONDS = 30.0
_RANKED_BY = Basis.majority, Basis.reproducible, Basis.host


@dataclass(eq=False)
class Side:
    """Peers whose digests agree. `sender`, the first to answer, speaks for them."""

    members: list[Member]
    sender: Member | None = None
    answer: messages.TickChecksums | None = None
    sent_state: bool = False
    finding: Finding | None = None
    done: bool = False

    @property
    def checksums(self) -> dict[int, int]:
        return self.answer.checksums if self.answer else {}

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
        clock: Clock,
    ) -> None:
        self.number = number
        self.round = round_number
        self._sides = [Side(group) for group in groups]
        self._host = host
        self._clock = clock
        self._tick = first_tick
        self._basis = Basis.majority
        self._pair: tuple[Side, Side] | None = None
        self._opened_at = self._progress_at = self._clock.awake
        self._traffic: list[int] = []
        sizes = sorted(side.votes for side in self._sides)
        for side in self._sides:
            for member in side.members:
                messages.send(
                    member.link, messages.ChecksumRequest(number, round_number, rerun=sizes[-1] == sizes[-2])
                )

    @property
    def is_private(self) -> bool:
        """A spectator's desync, which must cost the players next to nothing."""
        return any(not side.votes for side in self._sides)

    def handle(self, member: Member, message: messages.ToHost) -> None:
        side = next((side for side in self._sides if member in side.members), None)
        if side is None:
            return
        if isinstance(message, messages.TickChecksums) and side.sender is None and self._pair is None:
            side.sender, side.answer, self._progress_at = member, message, self._clock.awake
        elif self._pair and side in self._pair and member is side.sender:
            right, wrong = self._pair
            other = wrong if side is right else right
            if isinstance(message, messages.TraceResult):
                side.finding, side.done = message.finding, True
            elif (
                isinstance(message, messages.StateDump)
                and not side.sent_state
                and other.sender
                and not other.done
            ):
                side.sent_state = True
                messages.send(
                    other.sender.link,
                    messages.StateDump(self.number, self._tick, side is right, message.game),
                )

    def poll(self, game_class: type) -> DiagnosisResult | None:
        timed_out = self._has_timed_out()
        if self._pair is None:
            awaited = [
                s for s in self._sides if not s.sender and any(member.connected for member in s.members)
            ]
            if awaited and not timed_out:
                return None
            self._pair, self._progress_at, timed_out = self._choose_pair(), self._clock.awake, False
        right, wrong = self._pair
        reachable = all(side.sender and side.sender.connected for side in self._pair)
        if reachable and not timed_out and not (right.done and wrong.done):
            return None
        wrong_members = [member for side in self._sides if side is not right for member in side.members]
        report = build_report(
            tick=self._tick,
            players={member.player: member.name for member in wrong_members if member.player is not None},
            basis=self._basis,
            right=right.finding,
            wrong=wrong.finding,
            game_class=game_class,
        )
        return DiagnosisResult(report, right.members, wrong_members)

    def _has_timed_out(self) -> bool:
        links = [side.sender.link for side in self._pair or () if side.sender]
        traffic = [count for link in links for count in (link.bulk_bytes_received, link.bulk_backlog_bytes)]
        if traffic != self._traffic:
            self._traffic, self._progress_at = traffic, self._clock.awake
        awake = self._clock.awake
        return awake - self._progress_at > MAX_IDLE_SECONDS or awake - self._opened_at > MAX_DIAGNOSIS_SECONDS

    def _choose_pair(self) -> tuple[Side, Side]:
        right, runner_up, *_ = ranked = sorted(self._sides, key=self._rank, reverse=True)
        for basis, ours, theirs in zip(_RANKED_BY, self._rank(right), self._rank(runner_up), strict=True):
            self._basis = basis
            if ours != theirs:
                break
        wrong = min(ranked[1:], key=lambda side: (side.sender is None, self._first_difference(right, side)))
        self._tick = self._first_difference(right, wrong)
        right.done = self.is_private
        if right.sender and wrong.sender:
            messages.send(right.sender.link, messages.StateRequest(self.number, self._tick, right=True))
            if not self.is_private:
                messages.send(wrong.sender.link, messages.StateRequest(self.number, self._tick, right=False))
        return right, wrong

    def _rank(self, side: Side) -> tuple[tuple[int, ...], bool, bool]:
        """One item for each of `_RANKED_BY`. Among equal sides, one that left the majority earlier loses."""
        ticks = sorted({tick for each in self._sides for tick in each.checksums})
        heard_all = all(each.answer for each in self._sides)
        support = (
            sum(each.votes for each in self._sides if each.checksums.get(tick) == side.checksums.get(tick))
            for tick in (ticks if heard_all else ())
        )
        reproduces = side.answer is None or side.answer.reproduces
        return (side.votes, *support), reproduces, any(member.player == self._host for member in side.members)

    def _first_difference(self, right: Side, wrong: Side) -> int:
        ours, theirs = right.checksums, wrong.checksums
        differing = [tick for tick in ours.keys() & theirs.keys() if ours[tick] != theirs[tick]]
        endings = [side.answer.ending[0] for side in (right, wrong) if side.answer and side.answer.ending]
        return min(differing or endings or [self._tick])
