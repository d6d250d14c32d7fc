"""The host's part in the sync check: compares the players' digests, has a difference diagnosed, and repairs."""

from collections import deque
from dataclasses import dataclass, field

from tickwire.base.errors import EndReason, ProtocolError
from tickwire.desync.report import Basis, Report, build_report, encode_report
from tickwire.lockstep.log import Agreed, CheckEvery
from tickwire.lockstep.member import Member, Phase
from tickwire.lockstep.router import Router
from tickwire.match import messages
from tickwire.match.host.diagnosis import Diagnosis, DiagnosisResult
from tickwire.match.host.transfers import Transfers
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


class ChecksumVote:
    """`outcome` is set when the match is over for everyone."""

    def __init__(
        self, router: Router, transfers: Transfers, game_config: GameConfig, game_class: type, clock: Clock
    ) -> None:
        self.outcome: messages.Finish | None = None
        self._router = router
        self._clock = clock
        self._transfers = transfers
        self._config = game_config
        self._game_class = game_class
        self._voters: dict[Member, Voter] = {}
        self._ready: set[Member] = set()
        # When a member's vote fell due, and the tick that it had reached then.
        self._overdue: dict[Member, tuple[float, int]] = {}
        self._round_ticks = ticks_per_round(router.config.tick_rate)
        self._next_round = 0
        self._every = router.log.state.check_every
        self._diagnoses: list[Diagnosis] = []
        self._diagnoses_begun = 0
        self._repair_times: dict[bytes, deque[float]] = {}
        self._removed: dict[Member, float] = {}

    @property
    def is_in_doubt(self) -> bool:
        """While players' digests differ, nobody is known to hold the right state."""
        return any(not diagnosis.is_private for diagnosis in self._diagnoses)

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
            case messages.TickChecksums() | messages.StateDump() | messages.TraceResult():
                for diagnosis in self._diagnoses:
                    if diagnosis.number == message.diagnosis:
                        diagnosis.handle(member, message)

    def poll(self) -> None:
        for diagnosis in self._diagnoses.copy():
            if result := diagnosis.poll(self._game_class):
                self._diagnoses.remove(diagnosis)
                self._act_on(diagnosis, result)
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
            Diagnosis(self._diagnoses_begun, round_number, first_tick, groups, self._router.host, self._clock)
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
        players = {} if member.player is None else {member.player: member.name}
        tick, right, wrong = mismatch.tick, mismatch.right, mismatch.wrong
        report = build_report(tick=tick, players=players, basis=Basis.confirmed, right=right, wrong=wrong)
        recipients = self._publish(report, [member])
        if not self.outcome and self._may_repair(member):
            for recipient in recipients:
                messages.send(recipient.link, messages.RepairDone(mismatch.tick + 1, report.players))

    def _publish(self, report: Report, wrong: list[Member]) -> list[Member]:
        """Returns those who were told. A spectator's desync is its own affair."""
        recipients = [
            member for member in (self._router.members if report.players else wrong) if member.gets_log
        ]
        message = messages.DesyncReport(encode_report(report))
        for member in recipients:
            messages.send(member.link, message)
        if report.players and not self._config.repair:
            self.outcome = messages.Finish(
                EndReason.desync, "the machines disagree, and repair is turned off"
            )
        return recipients

    def _act_on(self, diagnosis: Diagnosis, result: DiagnosisResult) -> None:
        self._publish(result.report, result.wrong)
        if not diagnosis.is_private:
            if not self._config.repair:
                return
            right = next((self._voters[member] for member in result.right if member in self._voters), None)
            if right and diagnosis.round in right.votes:
                self._agree(right.votes[diagnosis.round])
        wrong = [member for member in result.wrong if member.connected]
        copies = self._transfers.copies_from(result.wrong, result.report.tick)
        copies = [member for member in copies if member not in wrong]
        for member in [*wrong, *copies]:
            self.discard_game(member)
        for member in copies:
            self._transfers.load(member)
        self._transfers.repair([member for member in wrong if self._may_repair(member)])

    def _may_repair(self, member: Member) -> bool:
        """Removes the member if not."""
        awake, repair, most = self._clock.awake, self._config.repair, self._config.max_repairs
        self._repair_times = {
            key: times for key, times in self._repair_times.items() if awake - times[-1] < 60
        }
        times = self._repair_times.setdefault(member.key, deque(maxlen=most + 1))
        times.append(awake)
        if repair and (len(times) <= most or awake - times[0] >= 60):
            return True
        why = f"it needed more than {most} repairs in a minute, so the cause outlives repair"
        message = f"this machine disagrees with the match, and {why if repair else 'repair is off'}"
        messages.send(member.link, messages.Finish(EndReason.desync, message))
        self._removed[member] = self._clock.awake + REMOVAL_SECONDS
        return False
