"""One desync, from a round whose digests differ to a verdict, and from there to a report.

Each side gives its checksums tick by tick, which is enough to tell who is wrong and to start the repair. Then one
right and one wrong machine swap their states at the first tick that differs, each traces its own, and the two
findings make the report.
"""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from tickwire.desync.report import Basis, Report, build_report
from tickwire.desync.work import SLICE_MICROSECONDS, Work
from tickwire.lockstep.member import Member
from tickwire.match import compression, messages
from tickwire.transport import Clock

# With no news for this long, or after the second limit in all, a diagnosis goes on with what it has.
MAX_IDLE_SECONDS = 3.0
MAX_DIAGNOSIS_SECONDS = 60.0
_RANKED_BY = Basis.majority, Basis.reproducible, Basis.host


@dataclass(eq=False)
class Side:
    """Peers whose digests agree. `sender`, the first to answer, speaks for them."""

    members: list[Member]
    sender: Member | None = None
    answer: messages.TickChecksums | None = None
    dump: messages.StateDump | None = None
    # Packed, and empty if it has none to give.
    finding: bytes | None = None

    @property
    def checksums(self) -> dict[int, int]:
        return self.answer.checksums if self.answer else {}

    @property
    def votes(self) -> int:
        return sum(member.player is not None for member in self.members)


@dataclass(frozen=True)
class Verdict:
    tick: int
    basis: Basis
    right: list[Member]
    wrong: list[Member]

    def report(self, game_class: type, right: bytes = b"", wrong: bytes = b"") -> Work[Report]:
        """From the two sides' packed findings."""
        findings = []
        for packed in right, wrong:
            yield min(len(packed), SLICE_MICROSECONDS)
            findings.append(compression.unpack_finding(packed))
        players = {member.player: member.name for member in self.wrong if member.player is not None}
        return (
            yield from build_report(
                tick=self.tick,
                players=players,
                basis=self.basis,
                right=findings[0],
                wrong=findings[1],
                game_class=game_class,
            )
        )


class Diagnosis:
    """`differing_files` names those that two members do not have alike."""

    def __init__(
        self,
        number: int,
        round_number: int,
        first_tick: int,
        groups: list[list[Member]],
        host: int,
        clock: Clock,
        differing_files: Callable[[Member, Member], tuple[str, ...]],
    ) -> None:
        self.number = number
        self.round = round_number
        self._sides = [Side(group) for group in groups]
        self._host = host
        self._clock = clock
        self._first_tick = first_tick
        self._differing_files = differing_files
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

    def handle(self, member: Member, message: messages.Answer) -> None:
        side = next((side for side in self._sides if member in side.members), None)
        if side is None or (side.sender and member is not side.sender):
            return
        if isinstance(message, messages.StillExamining):
            self._progress_at = self._clock.awake
        elif message.diagnosis != self.number:
            return
        elif isinstance(message, messages.TickChecksums) and side.sender is None and self._pair is None:
            side.sender, side.answer, self._progress_at = member, message, self._clock.awake
        elif self._pair and side in self._pair and side.sender:
            if isinstance(message, messages.TraceResult):
                side.finding = message.finding
            elif isinstance(message, messages.StateDump) and side.dump is None:
                side.dump = message
                self._swap_states(*self._pair)

    def _swap_states(self, right: Side, wrong: Side) -> None:
        """Only once both have answered, since a state on the bulk lane could overtake the request for one."""
        for side, other in (right, wrong), (wrong, right):
            if side.sender and side.dump and other.dump and side.finding is None:
                messages.send(side.sender.link, replace(other.dump, right=other is right))

    def decide(self) -> Verdict | None:
        """Once every side has answered. It then asks for the states."""
        is_awaited = any(
            not side.sender and any(each.connected for each in side.members) for side in self._sides
        )
        if not self._has_timed_out() and is_awaited:
            return None
        right, runner_up, *_ = ranked = sorted(self._sides, key=self._rank, reverse=True)
        ranks = zip(_RANKED_BY, self._rank(right), self._rank(runner_up), strict=True)
        basis = next((basis for basis, ours, theirs in ranks if ours != theirs), Basis.host)
        wrong = min(ranked[1:], key=lambda side: (side.sender is None, self._first_difference(right, side)))
        tick = self._first_difference(right, wrong)
        self._pair, self._progress_at = (right, wrong), self._clock.awake
        self._ask_for_states(right, wrong, tick)
        return Verdict(tick, basis, right.members, [each for side in ranked[1:] for each in side.members])

    def findings(self) -> tuple[bytes, bytes] | None:
        """The right side's and the wrong side's, once there is no more to wait for."""
        assert self._pair is not None
        right, wrong = self._pair
        is_reachable = all(side.sender and side.sender.connected for side in self._pair)
        if not self._has_timed_out() and is_reachable and None in (right.finding, wrong.finding):
            return None
        return right.finding or b"", wrong.finding or b""

    def _ask_for_states(self, right: Side, wrong: Side, tick: int) -> None:
        if not (right.sender and right.answer and wrong.sender and wrong.answer):
            return
        right.finding = b"" if self.is_private else None
        # A machine that was wrong from its first check may have gone wrong while it caught up.
        is_first = tick == min(wrong.checksums, default=None)
        loaded = [each.loaded_tick for each in (wrong.answer, right.answer) if each.loaded_tick is not None]
        since, files = (
            max(loaded) if is_first and loaded else None,
            self._differing_files(right.sender, wrong.sender),
        )
        for sender in right.sender, wrong.sender:
            request = messages.StateRequest(
                self.number, tick, sender is right.sender, self.is_private, since, files
            )
            messages.send(sender.link, request)

    def _has_timed_out(self) -> bool:
        links = [side.sender.link for side in self._pair or () if side.sender]
        traffic = [count for link in links for count in (link.bulk_bytes_received, link.bulk_backlog_bytes)]
        if traffic != self._traffic:
            self._traffic, self._progress_at = traffic, self._clock.awake
        awake = self._clock.awake
        return awake - self._progress_at > MAX_IDLE_SECONDS or awake - self._opened_at > MAX_DIAGNOSIS_SECONDS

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
        return min(differing or endings or [self._first_tick])
