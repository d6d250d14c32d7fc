"""The host's part in the sync check: compares ballots, opens cases, and orders repairs."""

from collections import deque
from dataclasses import dataclass, field

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.desync.report import Basis, Report, build_report, encode_report
from tickwire.lockstep.log import Agreed, CheckEvery
from tickwire.lockstep.member import Member
from tickwire.lockstep.router import Router
from tickwire.match import notes
from tickwire.match.case import Diagnosis, DiagnosisResult
from tickwire.match.settings import GameConfig
from tickwire.match.transfers import Transfers
from tickwire.match.witness import MAX_CHECK_INTERVAL_SECONDS, MAX_OPEN_ROUNDS, ticks_per_round

# A peer that is told to end has this long to do so, having read why, before its link is closed.
DISMISSAL_SECONDS = 2.0
# The check interval shrinks only when it can shrink by this much, so that it does not flutter.
_SHRINK_FACTOR = 0.7


@dataclass
class Voter:
    first_round: int
    every: int
    ballots: dict[int, notes.RoundDigest] = field(default_factory=dict)


class ChecksumVote:
    """`outcome` is set when the match is over for everyone."""

    def __init__(self, router: Router, transfers: Transfers, charter: GameConfig, game_class: type) -> None:
        self.outcome: notes.Finish | None = None
        self._router = router
        self._transfers = transfers
        self._charter = charter
        self._game_class = game_class
        self._voters: dict[Member, Voter] = {}
        self._ready: set[Member] = set()
        # When a member's ballot fell due, and the tick that it had reached then.
        self._overdue: dict[Member, tuple[float, int]] = {}
        self._round_ticks = ticks_per_round(router.config.tick_rate)
        self._next_round = 0
        self._every = router.log.state.check_every
        self._cases: list[Diagnosis] = []
        self._cases_opened = 0
        self._repair_times: dict[bytes, deque[float]] = {}
        self._dismissed: dict[Member, float] = {}

    @property
    def is_in_doubt(self) -> bool:
        """While players' digests differ, nobody is known to hold the right state."""
        return any(not case.is_private for case in self._cases)

    def hear(self, member: Member, note: notes.ToHost, now: float) -> None:
        voter = self._voters.get(member)
        match note:
            case notes.Ready() if self._may_be_ready(member):
                self._welcome(member, note)
            case notes.RoundDigest() if voter and note.round >= self._next_round:
                voter.ballots[note.round], voter.every = note, note.every
                if len(voter.ballots) > 2 * MAX_OPEN_ROUNDS:
                    raise ProtocolError("it flooded the sync check")
            case notes.SpectatorDesync(round_number) if member.player is None and member.loaded:
                self._require_begun(round_number)
                players = [voter for voter in self._voters if voter.counts]
                if players:
                    member.loaded = False
                    self._open_case(round_number, [players[:1], [member]], now)
            case notes.PredictionMismatch() if (
                member.loaded and member not in self._dismissed and not self.outcome
            ):
                self._report_stray(member, note, now)
            case notes.TickChecksums() | notes.StateDump() | notes.TraceResult():
                for case in self._cases:
                    if case.number == note.case:
                        case.hear(member, note, now)

    def poll(self, now: float) -> None:
        for case in self._cases.copy():
            if ruling := case.poll(self._game_class, now):
                self._cases.remove(case)
                self._enforce(case, ruling, now)
        while not self.outcome and not self.is_in_doubt and self._count_ballots(now):
            pass
        for member, deadline in list(self._dismissed.items()):
            if now > deadline:
                del self._dismissed[member]
                if member in self._router.members:
                    self._router.drop(member, EndReason.desync)

    def _may_be_ready(self, member: Member) -> bool:
        """Once for each state that it is given, so that repeating it buys nothing."""
        expected = member.following and member not in self._ready and member not in self._dismissed
        return expected and not self._transfers.is_awaited_by(member)

    def _welcome(self, member: Member, ready: notes.Ready) -> None:
        self._require_begun(ready.first_round - 1)
        self._ready = {each for each in self._ready if each.connected} | {member}
        member.loaded = member.has_game = True
        if member.player is not None:
            # A copy must not second its donor on the round in which it was taken.
            source = self._transfers.sources.get(member)
            earliest = source.tick // self._round_ticks + 1 if source else 0
            self._voters[member] = Voter(max(ready.first_round, earliest), ready.every)
            self._adapt_interval()

    def _require_begun(self, round_number: int) -> None:
        if round_number * self._round_ticks > self._router.log.end:
            raise ProtocolError("it spoke of ticks that are still to come")

    def _wait_for_ballot(self, member: Member, round_number: int, now: float) -> None:
        """A player that runs on and never votes would switch the check off for all. One that stands is only late."""
        if member.tick < (round_number + 2) * self._round_ticks:
            self._overdue.pop(member, None)
            return
        config, (due_at, due_tick) = self._router.config, self._overdue.setdefault(member, (now, member.tick))
        if min(now - due_at, (member.tick - due_tick) / config.tick_rate) > config.timeout:
            self._router.expel(member, ProtocolError("it takes no part in the sync check"))

    def _count_ballots(self, now: float) -> bool:
        """Decides the next round if all who vote on it have, and says whether it did."""
        for member in self._router.members:
            if member.counts and member not in self._voters:
                self._wait_for_ballot(member, self._next_round, now)
                return False
        voters = {member: voter for member, voter in self._voters.items() if member.counts}
        if not voters:
            return False
        number = self._next_round = max(self._next_round, min(voter.first_round for voter in voters.values()))
        groups: dict[object, list[Member]] = {}
        for member, voter in voters.items():
            if voter.first_round <= number:
                if number not in voter.ballots:
                    self._wait_for_ballot(member, number, now)
                    return False
                groups.setdefault((voter.ballots[number].digest, voter.ballots[number].ending), []).append(
                    member
                )
        if len(groups) > 1:
            self._open_case(number, list(groups.values()), now)
        else:
            self._agree(voters[next(iter(groups.values()))[0]].ballots[number])
        return True

    def _open_case(self, round_number: int, groups: list[list[Member]], now: float) -> None:
        self._cases_opened += 1
        first_tick = round_number * self._round_ticks
        self._cases.append(
            Diagnosis(self._cases_opened, round_number, first_tick, groups, self._router.host, now)
        )

    def _agree(self, ballot: notes.RoundDigest) -> None:
        self._router.announce(Agreed(ballot.round, ballot.digest))
        self._next_round = ballot.round + 1
        self._voters = {member: voter for member, voter in self._voters.items() if member.connected}
        self._overdue.clear()
        for member, voter in self._voters.items():
            if voter.ballots.pop(ballot.round, None) and voter.first_round <= ballot.round:
                self._transfers.sources.pop(member, None)
        if ballot.ending:
            self.outcome = notes.Finish(EndReason.finished, "the game has ended")
        self._adapt_interval()

    def _adapt_interval(self) -> None:
        """The slowest machine sets it."""
        wanted = max((voter.every for voter in self._voters.values()), default=self._every)
        wanted = self._charter.every or min(
            wanted, MAX_CHECK_INTERVAL_SECONDS * self._router.config.tick_rate
        )
        if wanted > self._every or wanted < _SHRINK_FACTOR * self._every:
            self._every = wanted
            self._router.announce(CheckEvery(wanted))

    def _report_stray(self, member: Member, stray: notes.PredictionMismatch, now: float) -> None:
        """The peer has mended itself, so there is nothing to vote on and nothing to send it."""
        players = {} if member.player is None else {member.player: member.name}
        report = build_report(
            tick=stray.tick, players=players, basis=Basis.confirmed, right=stray.right, wrong=stray.wrong
        )
        audience = self._publish(report, [member])
        if not self.outcome and self._may_repair(member, now):
            for listener in audience:
                notes.post(listener.link, notes.RepairDone(stray.tick + 1, report.players))

    def _publish(self, report: Report, wrong: list[Member]) -> list[Member]:
        """Returns those who were told. A spectator's desync is its own affair."""
        audience = [
            member for member in (self._router.members if report.players else wrong) if member.following
        ]
        verdict = notes.DesyncReport(encode_report(report))
        for member in audience:
            notes.post(member.link, verdict)
        if report.players and not self._charter.repair:
            self.outcome = notes.Finish(EndReason.desync, "the machines disagree, and repair is turned off")
        return audience

    def _enforce(self, case: Diagnosis, ruling: DiagnosisResult, now: float) -> None:
        self._publish(ruling.report, ruling.wrong)
        if not case.is_private:
            if not self._charter.repair:
                return
            right = next((self._voters[member] for member in ruling.right if member in self._voters), None)
            if right and case.round in right.ballots:
                self._agree(right.ballots[case.round])
        wrong = [member for member in ruling.wrong if member.connected]
        copies = [
            each
            for each in self._transfers.copies_from(ruling.wrong, ruling.report.tick)
            if each not in wrong
        ]
        for member in [*wrong, *copies]:
            member.loaded = member.counts = False
            self._voters.pop(member, None)
            self._ready.discard(member)
        for member in copies:
            self._transfers.load(member, now)
        self._transfers.repair([member for member in wrong if self._may_repair(member, now)], now)

    def _may_repair(self, member: Member, now: float) -> bool:
        """Dismisses the member if not."""
        self._repair_times = {key: times for key, times in self._repair_times.items() if now - times[-1] < 60}
        times = self._repair_times.setdefault(member.key, deque(maxlen=self._charter.max_repairs + 1))
        times.append(now)
        if self._charter.repair and (len(times) <= self._charter.max_repairs or now - times[0] >= 60):
            return True
        why = f"it needed more than {self._charter.max_repairs} repairs in a minute, so the cause outlives repair"
        message = (
            f"this machine disagrees with the match, and {why if self._charter.repair else 'repair is off'}"
        )
        notes.post(member.link, notes.Finish(EndReason.desync, message))
        self._dismissed[member] = now + DISMISSAL_SECONDS
        return False
