"""The host's part in repair and late join, which are one procedure.

A reload is sealed at some tick. A peer in good standing donates its checkpoint from just before it, and the
host passes that on to those who need it. Nobody waits for them while they load.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from tickwire.base.errors import EndReason
from tickwire.base.text import printable
from tickwire.lockstep import messages
from tickwire.lockstep.log import Reload
from tickwire.lockstep.member import Member
from tickwire.lockstep.router import Router
from tickwire.match import notes

# Every peer pays a capture and a restore for a reload, so a crowd of joiners shares one.
RELOAD_INTERVAL_SECONDS = 0.25
MAX_LOAD_ATTEMPTS = 3
MAX_PROBLEM_CHARS = 300


class Source(NamedTuple):
    donor: Member
    tick: int


@dataclass(eq=False)
class Shipment:
    tick: int
    donor: Member
    news_at: float
    received_bytes: int = 0
    donation: notes.CheckpointData | None = None


@dataclass
class Load:
    """One member's way to having the game. It lives as long as it makes progress."""

    news_at: float
    repair: bool
    shipment: Shipment | None = None
    asked: bool = False
    sent: bool = False
    attempts: int = 0
    backlog_bytes: int = 0
    least_behind_ticks: float = math.inf


@dataclass
class Repair:
    members: list[Member]
    tick: int = 0


class Transfers:
    def __init__(self, router: Router) -> None:
        self._router = router
        # Where each member last got its state. A player is taken off once it has voted with the others.
        self.sources: dict[Member, Source] = {}
        self._loads: dict[Member, Load] = {}
        self._repairs: list[Repair] = []
        self._reloaded_at = -math.inf

    @property
    def is_repairing_players(self) -> bool:
        return any(member.player is not None for repair in self._repairs for member in repair.members)

    def load(self, member: Member, now: float) -> None:
        """Gives the member the game. The others are told only of a `repair`."""
        member.loaded, member.counts, member.downloading = False, False, True
        self._loads[member] = Load(now, repair=member.has_game)

    def repair(self, members: list[Member], now: float) -> None:
        for member in members:
            self.load(member, now)
        if members:
            self._repairs.append(Repair(members))

    def is_awaited_by(self, member: Member) -> bool:
        """While its checkpoint has not even been sent, a member cannot be ready."""
        load = self._loads.get(member)
        return load is not None and not (load.shipment and load.sent)

    def copies_from(self, donors: list[Member], tick: int) -> list[Member]:
        """Those who took their state from one of `donors` at `tick` or later, and so took its fault too."""
        return [
            member
            for member in self._router.members
            if (source := self.sources.get(member)) and source.donor in donors and source.tick >= tick
        ]

    def hear(self, member: Member, note: notes.ToHost, now: float) -> None:
        load = self._loads.get(member)
        match note:
            case notes.CheckpointData():
                for each in self._loads.values():
                    if each.shipment and (each.shipment.donor, each.shipment.tick) == (member, note.tick):
                        each.shipment.donation = note
            case notes.CheckpointFetch(tick) if load and load.shipment and load.shipment.tick == tick:
                load.asked = True
            case notes.LoadFailed(problem) if load and load.attempts < MAX_LOAD_ATTEMPTS:
                load.shipment, load.news_at = None, now
            case notes.LoadFailed(problem) if load:
                message = f"the game's state could not be loaded: {printable(problem, MAX_PROBLEM_CHARS)}"
                self._router.drop(member, EndReason.desync if load.repair else EndReason.error, message)

    def poll(self, now: float, *, may_start: bool) -> None:
        if not self._loads:
            return
        for member, load in list(self._loads.items()):
            if member.loaded or not member.connected:
                member.downloading = False
                del self._loads[member]
            elif load.shipment is None and not may_start:
                load.news_at = now  # The wait is the host's, and a case has its own limit.
            else:
                self._serve(member, load, now)
        self._report_repairs()
        if may_start and now - self._reloaded_at >= RELOAD_INTERVAL_SECONDS:
            self._start_reload(now)

    def _start_reload(self, now: float) -> None:
        router = self._router
        needy = {member: load for member, load in self._loads.items() if load.shipment is None}
        donors = [member for member in router.members if member.loaded and member.player is not None]
        if not needy:
            return
        if not donors:
            self._reprieve()
            return
        self._reloaded_at = now
        self.sources = {member: source for member, source in self.sources.items() if member.connected}
        donor = min(
            donors, key=lambda member: (member in self.sources, member.link.rtt + member.link.silence)
        )
        shipment = Shipment(router.log.end, donor, now)
        router.announce(
            Reload(any(load.repair and member.player is not None for member, load in needy.items()))
        )
        notes.post(shipment.donor.link, notes.CheckpointRequest(shipment.tick))
        for member, load in needy.items():
            if not member.following:
                member.link.send(messages.encode(messages.LogStart(router.log.state, build=False)))
                router.sequencer.follow(member, shipment.tick)
            notes.post(member.link, notes.CheckpointOffer(shipment.tick))
            self.sources[member] = Source(donor, shipment.tick)
            self._loads[member] = Load(now, load.repair, shipment, attempts=load.attempts + 1)
        for repair in self._repairs:
            if needy.keys() & set(repair.members):
                repair.tick = shipment.tick

    def _reprieve(self) -> None:
        """With nobody left in good standing, the first player who has a game at all keeps it."""
        holders = [member for member in self._router.members if member.has_game and member.player is not None]
        if holders and all(member in self._loads and not self._loads[member].sent for member in holders):
            holders[0].downloading = False
            del self._loads[holders[0]]
            notes.post(holders[0].link, notes.KeepState())

    def _serve(self, member: Member, load: Load, now: float) -> None:
        shipment, timeout = load.shipment, self._router.config.timeout
        if shipment and shipment.donation is None:
            donor = shipment.donor
            if donor.link.bulk_bytes_received != shipment.received_bytes:
                shipment.received_bytes, shipment.news_at = donor.link.bulk_bytes_received, now
            load.news_at = now
            if not donor.loaded or now - shipment.news_at > timeout:
                load.shipment = None
        elif shipment and shipment.donation and load.asked and not load.sent:
            notes.post(member.link, shipment.donation)
            load.sent, load.news_at, load.backlog_bytes = True, now, len(shipment.donation.checkpoint)
            load.least_behind_ticks = math.inf
        self._note_progress(member, load, now)
        if now - load.news_at > timeout:
            self._router.drop(member, EndReason.timeout, "loading the game's state made no progress")

    def _note_progress(self, member: Member, load: Load, now: float) -> None:
        backlog_bytes, behind_ticks = member.link.bulk_backlog_bytes, self._router.log.end - member.tick
        if backlog_bytes and load.backlog_bytes:
            if backlog_bytes != load.backlog_bytes:
                load.backlog_bytes, load.news_at = backlog_bytes, now
            load.least_behind_ticks = math.inf
        elif behind_ticks < load.least_behind_ticks:
            load.least_behind_ticks, load.news_at = behind_ticks, now

    def _report_repairs(self) -> None:
        for repair in [repair for repair in self._repairs if not self._loads.keys() & set(repair.members)]:
            self._repairs.remove(repair)
            mended = [member for member in repair.members if member.loaded]
            players = tuple(sorted(member.player for member in mended if member.player is not None))
            for member in self._router.members if players else mended:
                if member.following:
                    notes.post(member.link, notes.RepairDone(repair.tick, players))
