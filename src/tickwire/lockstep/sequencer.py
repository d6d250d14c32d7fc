"""Gives each command its tick, and sends the log to those who follow it."""

from collections import Counter
from dataclasses import dataclass, field
from operator import itemgetter

from tickwire.errors import ProtocolError
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import (
    MAX_COMMAND_BYTES_PER_TICK,
    MAX_COMMANDS_PER_TICK,
    MAX_UNSEALED_BYTES,
    MAX_UNSEALED_COMMANDS,
)
from tickwire.lockstep.log import Log, Notice, SealedTick
from tickwire.lockstep.member import Member
from tickwire.lockstep.outbox import is_big


@dataclass
class Shipment:
    """A big command on its way to the peers."""

    parcel: m.Parcel
    holders: set[Member]


@dataclass
class Intake:
    """One player's commands that have no tick yet."""

    next_sequence: int
    waiting: dict[int, m.Submit] = field(default_factory=dict)
    waiting_bytes: int = 0
    shipment: Shipment | None = None
    # The tick of its latest command, and how much of its share of that tick is used.
    last_tick: int = -1
    used_count: int = 0
    used_bytes: int = 0


class Sequencer:
    """Owns the router's log. Under rollback a command is announced when it lands; in lockstep, with its seal."""

    def __init__(self, log: Log, terms: m.Terms, members: list[Member]) -> None:
        self.log = log
        self._terms = terms
        self._members = members
        self._intakes: dict[int, Intake] = {}
        # For each unsealed tick: (player, payload, parcel id or None).
        self._landed: dict[int, list[tuple[int, bytes, bytes | None]]] = {}

    def restart(self, player: int) -> int:
        """Drops the player's commands that have no tick yet. Returns the sequence that its next must have."""
        intake = self._intake(player)
        intake.waiting, intake.waiting_bytes, intake.shipment = {}, 0, None
        return intake.next_sequence

    def has_unsealed(self, player: int) -> bool:
        return self._intake(player).last_tick >= self.log.end

    def accept(self, player: int, submit: m.Submit) -> None:
        intake = self._intake(player)
        if submit.sequence < intake.next_sequence or submit.sequence in intake.waiting:
            return
        intake.waiting[submit.sequence] = submit
        intake.waiting_bytes += len(submit.payload)
        if len(intake.waiting) > MAX_UNSEALED_COMMANDS or intake.waiting_bytes > MAX_UNSEALED_BYTES:
            raise ProtocolError("it flooded the match with commands")

    def acknowledge(self, member: Member, parcel: bytes) -> None:
        for intake in self._intakes.values():
            if intake.shipment and intake.shipment.parcel.id == parcel:
                intake.shipment.holders.add(member)

    def land(self) -> None:
        for player, intake in self._intakes.items():
            while intake.next_sequence in intake.waiting and self._land_next(player, intake):
                pass

    def seal(self, notices: tuple[Notice, ...]) -> None:
        landed = sorted(self._landed.pop(self.log.end, ()), key=itemgetter(0))
        if not self._terms.window:
            for player, payload, parcel in landed:
                self.broadcast(_command(player, 0, payload, parcel))
        sealed = SealedTick(tuple((player, payload) for player, payload, _ in landed), notices)
        self.broadcast(_seal_of(sealed))
        self.log.append(sealed)
        self.land()

    def broadcast(self, message: m.FromRouter) -> None:
        data = m.encode(message)
        for member in self._members:
            if member.following:
                member.link.send(data)

    def follow(self, member: Member, start: int) -> None:
        """Sends `member` the log from `start`, with all that is known of later ticks, and keeps it posted."""
        member.following, member.held = True, start
        member.tick = max(member.tick, start)
        self.resend(member, start, self.log.end)
        for tick, landed in self._landed.items():
            for player, payload, parcel in landed:
                if parcel:
                    member.link.send_bulk(m.encode(m.Parcel(parcel, payload)))
                if self._terms.window:
                    member.link.send(m.encode(_command(player, tick - self.log.end, payload, parcel)))
        for intake in self._intakes.values():
            if intake.shipment:
                member.link.send_bulk(m.encode(intake.shipment.parcel))

    def resend(self, member: Member, start: int, end: int) -> None:
        link = member.link
        link.send(m.encode(m.Seek(start)))
        for tick in range(start, end):
            sealed = self.log[tick]
            for index, (player, payload) in enumerate(sealed.commands):
                parcel = m.parcel_id((player, tick, index), payload) if is_big(payload) else None
                if parcel:
                    link.send_bulk(m.encode(m.Parcel(parcel, payload)))
                link.send(m.encode(_command(player, 0, payload, parcel)))
            link.send(m.encode(_seal_of(sealed)))
        link.send(m.encode(m.Seek(self.log.end)))

    def _intake(self, player: int) -> Intake:
        if player not in self._intakes:
            self._intakes[player] = Intake(self.log.standing.sequences.get(player, 0))
        return self._intakes[player]

    def _land_next(self, player: int, intake: Intake) -> bool:
        submit = intake.waiting[intake.next_sequence]
        big = is_big(submit.payload)
        if not self.log.standing.is_present(player) or (big and not self._all_hold(player, intake, submit)):
            return False
        latest = self.log.end + self._terms.run_ahead + self._terms.window + 1
        tick = max(min(submit.stamp, latest), self.log.end, intake.last_tick)
        if tick > intake.last_tick:
            intake.last_tick, intake.used_count, intake.used_bytes = tick, 0, 0
        if intake.used_count >= MAX_COMMANDS_PER_TICK or intake.used_bytes >= MAX_COMMAND_BYTES_PER_TICK:
            return False
        parcel = intake.shipment.parcel.id if intake.shipment else None
        intake.used_count += 1
        intake.used_bytes += 0 if big else len(submit.payload)
        intake.waiting_bytes -= len(intake.waiting.pop(submit.sequence).payload)
        intake.next_sequence += 1
        intake.shipment = None
        self._landed.setdefault(tick, []).append((player, submit.payload, parcel))
        if self._terms.window:
            self.broadcast(_command(player, tick - self.log.end, submit.payload, parcel))
        return True

    def _all_hold(self, player: int, intake: Intake, submit: m.Submit) -> bool:
        """A big command gets its tick only once the players hold it, so that it never stalls them."""
        if intake.shipment is None:
            parcel = m.Parcel(m.parcel_id((player, submit.sequence), submit.payload), submit.payload)
            intake.shipment = Shipment(
                parcel, {member for member in self._members if member.player == player}
            )
            data = m.encode(parcel)
            for member in self._members:
                if member.following and member.player != player:
                    member.link.send_bulk(data)
        missing = (
            member for member in self._members if member.counts and member not in intake.shipment.holders
        )
        return not any(member.link.bulk_backlog_bytes for member in missing)


def _command(player: int, offset: int, payload: bytes, parcel: bytes | None) -> m.Command:
    return m.Command(player, offset, parcel or payload, parcel is not None)


def _seal_of(sealed: SealedTick) -> m.Seal:
    return m.Seal(dict(Counter(player for player, _ in sealed.commands)), sealed.notices)
