"""The host's part in repair and late join, which are one procedure.

A reload is sealed at some tick. A peer that is in sync, the donor, sends its checkpoint from just before it, and the
host passes that on to those who need it. Nobody waits for them while they load.

A joiner that copied its state from a machine which is then found wrong is reloaded too, and is not blamed. If all who
were right leave before the transfer, the remaining state stands.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from tickwire.base.errors import EndReason
from tickwire.base.text import printable
from tickwire.lockstep.log import Reload
from tickwire.lockstep.member import Member, Phase
from tickwire.lockstep.router import Router
from tickwire.match import messages
from tickwire.transport import Clock

# Every peer pays a capture and a restore for a reload, so a crowd of joiners shares one.
RELOAD_INTERVAL_SECONDS = 0.25
MAX_LOAD_ATTEMPTS = 3
MAX_PROBLEM_CHARS = 300


class Source(NamedTuple):
    donor: Member
    tick: int


@dataclass(eq=False)
class Transfer:
    tick: int
    donor: Member
    progress_at: float
    received_bytes: int = 0
    data: messages.CheckpointData | None = None


@dataclass
class Load:
    """One member's way to having the game. It lives as long as it makes progress."""

    progress_at: float
    repair: bool
    transfer: Transfer | None = None
    asked: bool = False
    sent: bool = False
    attempts: int = 0
    backlog_bytes: int = 0
    least_behind_ticks: float = math.inf


@dataclass(eq=False)
class Repair:
    """Of these members, on the reload at `tick`. They are `repaired` once none is still loading."""

    members: list[Member]
    tick: int = 0
    repaired: list[Member] | None = None


class Transfers:
    def __init__(self, router: Router, clock: Clock) -> None:
        self._clock = clock
        self._router = router
        # Where each member last got its state. A player is taken off once it has voted with the others.
        self.sources: dict[Member, Source] = {}
        self._loads: dict[Member, Load] = {}
        self._repairs: list[Repair] = []
        self._announcements: list[Repair] = []
        self._reloaded_at = -math.inf

    @property
    def is_repairing_players(self) -> bool:
        return any(member.player is not None for repair in self._repairs for member in repair.members)

    def load(self, member: Member) -> None:
        """Gives the member the game. The others are told only of a `repair`."""
        if member.phase is not Phase.DOWNLOADING:
            member.move(Phase.REPAIRING if member.has_game else Phase.QUEUED)
        self._loads[member] = Load(self._clock.awake, repair=member.has_game)

    def repair(self, members: list[Member]) -> Repair:
        for member in members:
            self.load(member)
        self._repairs.append(Repair(members))
        return self._repairs[-1]

    def announce_once_done(self, repair: Repair) -> None:
        self._announcements.append(repair)

    def is_awaited_by(self, member: Member) -> bool:
        """While its checkpoint has not even been sent, a member cannot be ready."""
        load = self._loads.get(member)
        return load is not None and not (load.transfer and load.sent)

    def copies_from(self, donors: list[Member], tick: int) -> list[Member]:
        """Those who took their state from one of `donors` at `tick` or later, and so took its fault too."""
        return [
            member
            for member in self._router.members
            if (source := self.sources.get(member)) and source.donor in donors and source.tick >= tick
        ]

    def handle(self, member: Member, message: messages.ToHost) -> None:
        load = self._loads.get(member)
        match message:
            case messages.CheckpointData():
                for each in self._loads.values():
                    if each.transfer and (each.transfer.donor, each.transfer.tick) == (member, message.tick):
                        each.transfer.data = message
            case messages.CheckpointFetch(tick) if load and load.transfer and load.transfer.tick == tick:
                load.asked = True
            case messages.LoadFailed(problem) if load and load.attempts < MAX_LOAD_ATTEMPTS:
                load.transfer, load.progress_at = None, self._clock.awake
            case messages.LoadFailed(problem) if load:
                why = f"the game's state could not be loaded: {printable(problem, MAX_PROBLEM_CHARS)}"
                self._router.membership.drop(
                    member, EndReason.desync if load.repair else EndReason.error, why
                )

    def poll(self, *, may_start: bool) -> None:
        if not (self._loads or self._repairs or self._announcements):
            return
        for member, load in list(self._loads.items()):
            if member.in_sync or not member.connected:
                del self._loads[member]
            elif load.transfer is None and not may_start:
                load.progress_at = self._clock.awake  # The wait is the host's, and has its own limit.
            else:
                self._serve(member, load)
        self._report_repairs()
        if may_start and self._clock.awake - self._reloaded_at >= RELOAD_INTERVAL_SECONDS:
            self._start_reload()

    def _start_reload(self) -> None:
        router = self._router
        waiting = {member: load for member, load in self._loads.items() if load.transfer is None}
        donors = [member for member in router.members if member.in_sync and member.player is not None]
        if not waiting:
            return
        if not donors:
            self._keep_a_state()
            return
        self._reloaded_at = self._clock.awake
        self.sources = {member: source for member, source in self.sources.items() if member.connected}
        donor = min(
            donors,
            key=lambda member: (
                member.phase is Phase.ABSENT,
                member in self.sources,
                member.link.rtt + member.silence,
            ),
        )
        transfer = Transfer(router.log.end, donor, self._clock.awake)
        router.announce(
            Reload(any(load.repair and member.player is not None for member, load in waiting.items()))
        )
        messages.send(transfer.donor.link, messages.CheckpointRequest(transfer.tick))
        for member, load in waiting.items():
            if member.phase is Phase.QUEUED:
                member.move(Phase.DOWNLOADING)
                router.start_log(member, build=False)
            messages.send(member.link, messages.CheckpointOffer(transfer.tick))
            self.sources[member] = Source(donor, transfer.tick)
            self._loads[member] = Load(self._clock.awake, load.repair, transfer, attempts=load.attempts + 1)
        for repair in self._repairs:
            if waiting.keys() & set(repair.members):
                repair.tick = transfer.tick

    def _keep_a_state(self) -> None:
        """With nobody left in sync, the first player who has a game at all keeps it."""
        holders = [member for member in self._router.members if member.has_game and member.player is not None]
        if holders and all(member in self._loads and not self._loads[member].sent for member in holders):
            del self._loads[holders[0]]
            messages.send(holders[0].link, messages.KeepState())

    def _serve(self, member: Member, load: Load) -> None:
        transfer, timeout, awake = load.transfer, self._router.config.timeout, self._clock.awake
        if transfer and transfer.data is None:
            donor = transfer.donor
            if donor.link.bulk_bytes_received != transfer.received_bytes:
                transfer.received_bytes, transfer.progress_at = donor.link.bulk_bytes_received, awake
            load.progress_at = awake
            is_gone = not donor.in_sync or donor.silence > self._router.config.patience_seconds
            if is_gone or awake - transfer.progress_at > timeout:
                load.transfer = None
        elif transfer and transfer.data and load.asked and not load.sent:
            messages.send(member.link, transfer.data)
            load.sent, load.progress_at, load.backlog_bytes = True, awake, len(transfer.data.checkpoint)
            load.least_behind_ticks = math.inf
        self._note_progress(member, load)
        if awake - load.progress_at > timeout:
            self._router.membership.drop(
                member, EndReason.timeout, "loading the game's state made no progress"
            )

    def _note_progress(self, member: Member, load: Load) -> None:
        backlog_bytes, behind_ticks = member.link.bulk_backlog_bytes, self._router.log.end - member.tick
        if backlog_bytes and load.backlog_bytes:
            if backlog_bytes != load.backlog_bytes:
                load.backlog_bytes, load.progress_at = backlog_bytes, self._clock.awake
            load.least_behind_ticks = math.inf
        elif behind_ticks < load.least_behind_ticks:
            load.least_behind_ticks, load.progress_at = behind_ticks, self._clock.awake

    def _report_repairs(self) -> None:
        for repair in [repair for repair in self._repairs if not self._loads.keys() & set(repair.members)]:
            self._repairs.remove(repair)
            repair.repaired = [member for member in repair.members if member.in_sync]
        while self._announcements and (repaired := self._announcements[0].repaired) is not None:
            repair = self._announcements.pop(0)
            players = tuple(sorted(member.player for member in repaired if member.player is not None))
            for member in self._router.members if players else repaired:
                if member.gets_log:
                    messages.send(member.link, messages.RepairDone(repair.tick, players))
