"""The host's part in the sync check: compares the players' digests, has a difference diagnosed, and repairs."""

from collections import deque
from dataclasses import dataclass, field

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.desync.report import Basis, Report, encode_report
from tickwire.desync.work import Task, finish
from tickwire.lockstep.log import Agreed, CheckEvery
from tickwire.lockstep.member import Member, Phase
from tickwire.lockstep.router import Router
from tickwire.match import messages
from tickwire.match.host.diagnosis import Diagnosis, Verdict
from tickwire.match.host.file_check import FileCheck
from tickwire.match.host.transfers import Repair, Transfers
from tickwire.match.rounds import MAX_CHECK_INTERVAL_SECONDS, MAX_OPEN_ROUNDS, ticks_per_round
from tickwire.match.settings import GameConfig
from tickwire.transport import Clock

# A peer that is told to end has this long to do so, having read why, before its link is closed.
REMOVAL_SECONDS = 2.0
# The check interval shrinks only when it can shrink by this much, so that it does not flutter.
_SHRINK_FACTOR = 0.7


@dataclass
class Voter:
    first_round: int
    every: int
    votes: dict[int, messages.RoundDigest] = field(default_factory=dict)


@dataclass
class Inquiry:
    """A desync that has its verdict, and not yet its report. Players hear of what follows from it only after that."""

    number: int
    verdict: Verdict
    diagnosis: Diagnosis | None
    report: Task[Report] | None = None
    repair: Repair | None = None
    # Those who are not to be repaired again.
    removals: list[Member] = field(default_factory=list)


class ChecksumVote:
    """`outcome` is set when the match is over for everyone."""

    def __init__(
        self,
        router: Router,
        transfers: Transfers,
        game_config: GameConfig,
        game_class: type,
        files: FileCheck,
        clock: Clock,
    ) -> None:
        self.outcome: messages.Finish | None = None
        self._router = router
        self._clock = clock
        self._transfers = transfers
        self._config = game_config
        self._game_class = game_class
        self._files = files
        self._voters: dict[Member, Voter] = {}
        self._ready: set[Member] = set()
        # When a member's vote fell due, and the tick that it had reached then.
        self._overdue: dict[Member, tuple[float, int]] = {}
        self._round_ticks = ticks_per_round(router.config.tick_rate)
        self._next_round = 0
        self._every = router.log.state.check_every
        self._diagnoses: list[Diagnosis] = []
        self._inquiries: list[Inquiry] = []
        self._diagnoses_begun = 0
        self._worked_at: float | None = None
        self._repair_times: dict[bytes, deque[float]] = {}
        self._removed: dict[Member, float] = {}

    @property
    def is_in_doubt(self) -> bool:
        """While players' digests differ, nobody is known to hold the right state."""
        is_ending = not self._config.repair and self.is_explaining
        return is_ending or any(not diagnosis.is_private for diagnosis in self._diagnoses)

    @property
    def is_explaining(self) -> bool:
        return bool(self._inquiries)

    def handle(self, member: Member, message: messages.ToHost) -> None:
        voter = self._voters.get(member)
        match message:
            case messages.Ready() if self._may_be_ready(member):
                self._add_voter(member, message)
            case messages.RoundDigest() if voter and message.round >= self._next_round:
                voter.votes[message.round], voter.every = message, message.every
                if len(voter.votes) > 2 * MAX_OPEN_ROUNDS:
                    raise ProtocolError("it flooded the sync check")
            case messages.SpectatorDesync(round_number) if member.player is None and member.in_sync:
                self._require_begun(round_number)
                players = [voter for voter in self._voters if voter.phase is Phase.ACTIVE]
                if players:
                    member.move(Phase.REPAIRING)
                    self._diagnose(round_number, [players[:1], [member]])
            case messages.PredictionMismatch() if (
                member.in_sync and member not in self._removed and not self.outcome
            ):
                self._report_misprediction(member, message)
            case _ if isinstance(message, messages.Answer):
                for diagnosis in filter(
                    None, [*self._diagnoses, *(each.diagnosis for each in self._inquiries)]
                ):
                    diagnosis.handle(member, message)

    def poll(self) -> None:
        for diagnosis in self._diagnoses.copy():
            if verdict := diagnosis.decide():
                self._diagnoses.remove(diagnosis)
                self._act_on(diagnosis, verdict)
        self._explain()
        while not self.outcome and not self.is_in_doubt and self._count_votes():
            pass
        for member, deadline in list(self._removed.items()):
            if self._clock.awake > deadline:
                del self._removed[member]
                if member in self._router.members:
                    self._router.membership.drop(member, EndReason.desync)

    def discard_game(self, member: Member) -> None:
        """The member has no say until it has loaded another state."""
        if member.has_game:
            member.move(Phase.REPAIRING)
        self._voters.pop(member, None)
        self._ready.discard(member)

    def _may_be_ready(self, member: Member) -> bool:
        """Once for each state that it is given, so that repeating it buys nothing."""
        expected = member.gets_log and member not in self._ready and member not in self._removed
        return expected and not self._transfers.is_awaited_by(member)

    def _add_voter(self, member: Member, ready: messages.Ready) -> None:
        self._require_begun(ready.first_round - 1)
        self._ready = {each for each in self._ready if each.connected} | {member}
        if not member.in_sync:
            member.move(Phase.CATCHING_UP)
        if member.player is not None:
            # A copy must not second its donor on the round in which it was taken.
            source = self._transfers.sources.get(member)
            earliest = source.tick // self._round_ticks + 1 if source else 0
            self._voters[member] = Voter(max(ready.first_round, earliest), ready.every)
            self._adapt_interval()

    def _require_begun(self, round_number: int) -> None:
        if round_number * self._round_ticks > self._router.log.end:
            raise ProtocolError("it spoke of ticks that are still to come")

    def _wait_for_vote(self, member: Member, round_number: int) -> None:
        """A player that runs on and never votes would switch the check off for all. One that stands is late."""
        if member.tick < (round_number + 2) * self._round_ticks:
            self._overdue.pop(member, None)
            return
        config, awake = self._router.config, self._clock.awake
        due_at, due_tick = self._overdue.setdefault(member, (awake, member.tick))
        if min(awake - due_at, (member.tick - due_tick) / config.tick_rate) > config.timeout:
            self._router.membership.expel(member, ProtocolError("it takes no part in the sync check"))

    def _count_votes(self) -> bool:
        """Decides the next round if all who vote on it have, and says whether it did."""
        for member in self._router.members:
            if member.phase is Phase.ACTIVE and member not in self._voters:
                self._wait_for_vote(member, self._next_round)
                return False
        voters = {member: voter for member, voter in self._voters.items() if member.phase is Phase.ACTIVE}
        if not voters:
            return False
        number = self._next_round = max(self._next_round, min(voter.first_round for voter in voters.values()))
        groups: dict[object, list[Member]] = {}
        for member, voter in voters.items():
            if voter.first_round <= number:
                if number not in voter.votes:
                    self._wait_for_vote(member, number)
                    return False
                groups.setdefault((voter.votes[number].digest, voter.votes[number].ending), []).append(member)
        if len(groups) > 1:
            self._diagnose(number, list(groups.values()))
        else:
            self._agree(voters[next(iter(groups.values()))[0]].votes[number])
        return True

    def _diagnose(self, round_number: int, groups: list[list[Member]]) -> None:
        self._diagnoses_begun += 1
        first_tick = round_number * self._round_ticks
        self._diagnoses.append(
            Diagnosis(
                self._diagnoses_begun,
                round_number,
                first_tick,
                groups,
                self._router.host,
                self._clock,
                self._files.differing,
            )
        )

    def _agree(self, vote: messages.RoundDigest) -> None:
        self._router.announce(Agreed(vote.round, vote.digest))
        self._next_round = vote.round + 1
        self._voters = {member: voter for member, voter in self._voters.items() if member.connected}
        self._overdue.clear()
        for member, voter in self._voters.items():
            if voter.votes.pop(vote.round, None) and voter.first_round <= vote.round:
                self._transfers.sources.pop(member, None)
        if vote.ending:
            self.outcome = messages.Finish(EndReason.finished, "the game has ended")
        self._adapt_interval()

    def _adapt_interval(self) -> None:
        """The slowest machine sets it."""
        wanted = max((voter.every for voter in self._voters.values()), default=self._every)
        wanted = self._config.every or min(wanted, MAX_CHECK_INTERVAL_SECONDS * self._router.config.tick_rate)
        if wanted > self._every or wanted < _SHRINK_FACTOR * self._every:
            self._every = wanted
            self._router.announce(CheckEvery(wanted))

    def _report_misprediction(self, member: Member, mismatch: messages.PredictionMismatch) -> None:
        """The peer has repaired itself, so there is nothing to vote on and nothing to send it."""
        if any(member in each.removals for each in self._inquiries):
            return
        self._diagnoses_begun += 1
        verdict = Verdict(mismatch.tick, Basis.confirmed, [], [member])
        inquiry = Inquiry(
            self._diagnoses_begun,
            verdict,
            None,
            Task(verdict.report(self._game_class, mismatch.right, mismatch.wrong)),
        )
        if self._may_repair(member):
            inquiry.repair = Repair([member], mismatch.tick + 1, [member])
        else:
            inquiry.removals.append(member)
        self._inquiries.append(inquiry)

    def _act_on(self, diagnosis: Diagnosis, verdict: Verdict) -> None:
        self._inquiries.append(inquiry := Inquiry(diagnosis.number, verdict, diagnosis))
        self._publish(inquiry, finish(verdict.report(self._game_class)), is_final=False)
        if not diagnosis.is_private:
            if not self._config.repair:
                return
            right = next((self._voters[member] for member in verdict.right if member in self._voters), None)
            if right and diagnosis.round in right.votes:
                self._agree(right.votes[diagnosis.round])
        wrong = [member for member in verdict.wrong if member.connected]
        copies = self._transfers.copies_from(verdict.wrong, verdict.tick)
        copies = [member for member in copies if member not in wrong]
        for member in [*wrong, *copies]:
            self.discard_game(member)
        for member in copies:
            self._transfers.load(member)
        inquiry.removals = [member for member in wrong if not self._may_repair(member)]
        inquiry.repair = self._transfers.repair(
            [member for member in wrong if member not in inquiry.removals]
        )

    def _explain(self) -> None:
        """Reports go out in the order of their verdicts."""
        for inquiry in self._inquiries:
            if inquiry.diagnosis and (findings := inquiry.diagnosis.findings()):
                inquiry.diagnosis, inquiry.report = (
                    None,
                    Task(inquiry.verdict.report(self._game_class, *findings)),
                )
        # The host is polled twice in an update, and works in only one of them.
        if self._inquiries and (task := self._inquiries[0].report) and self._worked_at != self._clock.now:
            self._worked_at = self._clock.now
            task.run_slice()
            if task.result:
                self._conclude(self._inquiries.pop(0), task.result)

    def _conclude(self, inquiry: Inquiry, report: Report) -> None:
        self._publish(inquiry, report, is_final=True)
        if report.players and not self._config.repair:
            self.outcome = messages.Finish(
                EndReason.desync, "the machines disagree, and repair is turned off"
            )
            return
        if inquiry.repair:
            self._transfers.announce_once_done(inquiry.repair)
        why = f"it needed more than {self._config.max_repairs} repairs in a minute, so the cause outlives repair"
        message = (
            f"this machine disagrees with the match, and {why if self._config.repair else 'repair is off'}"
        )
        for member in inquiry.removals:
            messages.send(member.link, messages.Finish(EndReason.desync, message))
            self._removed[member] = self._clock.awake + REMOVAL_SECONDS

    def _publish(self, inquiry: Inquiry, report: Report, *, is_final: bool) -> None:
        """A spectator's desync is its own affair."""
        message = messages.DesyncReport(inquiry.number, encode_report(report), is_final)
        for member in self._router.members if report.players else inquiry.verdict.wrong:
            if member.gets_log:
                messages.send(member.link, message)

    def _may_repair(self, member: Member) -> bool:
        """It counts as one more repair."""
        awake, most = self._clock.awake, self._config.max_repairs
        self._repair_times = {
            key: times for key, times in self._repair_times.items() if awake - times[-1] < 60
        }
        times = self._repair_times.setdefault(member.key, deque(maxlen=most + 1))
        times.append(awake)
        return self._config.repair and (len(times) <= most or awake - times[0] >= 60)
