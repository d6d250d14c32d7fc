"""Gives each command its tick, and sends the log to those who follow it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from tickwire.base.errors import ProtocolError
from tickwire.lobby import Seat
from tickwire.lockstep import messages as m
from tickwire.lockstep.limits import (
    MAX_COMMAND_BYTES_PER_TICK,
    MAX_COMMANDS_PER_TICK,
    MAX_LEAD_TICKS,
    MAX_UNSEALED_BYTES,
    MAX_UNSEALED_COMMANDS,
)
from tickwire.lockstep.log import Joined, Log, Notice, SealedTick
from tickwire.lockstep.member import Member, Phase, broadcast
from tickwire.lockstep.outbox import is_big
from tickwire.lockstep.proofs import tag_of


@dataclass
class BulkTransfer:
    """A big command on its way to the peers."""

    command: m.BulkCommand
    holders: set[Member]


@dataclass
class PendingCommands:
    """One player's commands that have no tick yet."""

    next_sequence: int
    waiting: dict[int, m.Submit] = field(default_factory=dict)
    waiting_bytes: int = 0
    transfer: BulkTransfer | None = None
    # The tick of its latest command, and how much of its share of that tick is used.
    last_tick: int = -1
    used_count: int = 0
    used_bytes: int = 0

    def add(self, submit: m.Submit) -> None:
        self.waiting[submit.sequence] = submit
        self.waiting_bytes += len(submit.payload)


@dataclass
class Scheduled:
    """A command that has its tick. A big one has the id under which it takes the bulk lane."""

    player: int
    payload: bytes
    bulk_id: bytes | None
    is_announced: bool = False


class Sequencer:
    """Owns the router's log. A command is announced with its seal or, with `announce_early`, once it has its tick.

    In a pause all are announced early, so that any peer's save holds them, and so does a successor.
    """

    def __init__(
        self, log: Log, config: m.MatchConfig, members: list[Member], *, announce_early: bool
    ) -> None:
        self.log = log
        self._config = config
        self._members = members
        self._announce_early = announce_early
        self._pending: dict[int, PendingCommands] = {}
        self._scheduled: dict[int, list[Scheduled]] = {}
        self._has_unannounced = False
        # Those who have sent commands before they are in the game, as in a pause. The next tick seats them.
        self.arriving: dict[int, Joined] = {}

    def discard_waiting(self, player: int) -> None:
        """Drops the player's commands that have no tick yet."""
        pending = self._pending_of(player)
        pending.waiting, pending.waiting_bytes, pending.transfer = {}, 0, None

    def resume(self, player: int) -> int:
        """For a new connection: the sequence of its first command. Earlier ones stay, up to any that never came."""
        pending = self._pending_of(player)
        end = next(each for each in count(pending.next_sequence) if each not in pending.waiting)
        for sequence in [each for each in pending.waiting if each > end]:
            pending.waiting_bytes -= len(pending.waiting.pop(sequence).payload)
        return end

    def has_waiting(self, player: int) -> bool:
        return bool(self._pending_of(player).waiting)

    def has_unsealed(self, player: int) -> bool:
        return self.has_commands_from(player, self.log.end)

    def has_commands_from(self, player: int, tick: int) -> bool:
        """Whether a command of the player lands on `tick` or later."""
        pending = self._pending_of(player)
        is_waiting = pending.next_sequence in pending.waiting and self.log.state.is_present(player)
        return pending.last_tick >= tick or is_waiting

    def has_received(self, player: int, next_sequence: int) -> bool:
        pending = self._pending_of(player)
        return len(pending.waiting) >= next_sequence - pending.next_sequence

    def carry_over(
        self, commands: Iterable[tuple[int, bytes]], senders: Mapping[int, Seat | m.PlayerEntry | Joined]
    ) -> None:
        """Takes (player, payload) pairs that an earlier host or a save had not sealed, before any peer is in."""
        for player, payload in commands:
            if sender := senders.get(player):
                self.expect(player, sender.name, sender.key)
            pending = self._pending_of(player)
            pending.add(m.Submit(pending.next_sequence + len(pending.waiting), 0, payload))
        self.schedule()

    def expect(self, player: int, name: str, key: bytes) -> None:
        """Lets a player who is not in the game have commands on the next tick."""
        if self.log.end and not self.log.state.is_present(player):
            self.arriving[player] = Joined(player, name, key)

    def accept(self, player: int, submit: m.Submit) -> None:
        pending = self._pending_of(player)
        if submit.sequence < pending.next_sequence or submit.sequence in pending.waiting:
            return
        pending.add(submit)
        if len(pending.waiting) > MAX_UNSEALED_COMMANDS or pending.waiting_bytes > MAX_UNSEALED_BYTES:
            raise ProtocolError("it flooded the match with commands")

    def acknowledge(self, member: Member, bulk_id: bytes) -> None:
        for pending in self._pending.values():
            if pending.transfer and pending.transfer.command.id == bulk_id:
                pending.transfer.holders.add(member)

    def schedule(self, *, hurry: bool = False) -> None:
        """With `hurry`, a big command does not wait until the players hold it."""
        for player, pending in self._pending.items():
            while pending.next_sequence in pending.waiting and self._schedule_next(player, pending, hurry):
                self._has_unannounced = True
        if self._has_unannounced and (self._announce_early or self.log.state.paused_by is not None):
            self._has_unannounced = False
            for tick, scheduled in sorted(self._scheduled.items()):
                self._announce(tick, scheduled)

    def seal(self, notices: tuple[Notice, ...]) -> None:
        scheduled = sorted(self._scheduled.get(self.log.end, ()), key=attrgetter("player"))
        self._announce(self.log.end, scheduled)
        sealed = SealedTick(tuple((each.player, each.payload) for each in scheduled), notices)
        self.log.append(sealed)
        self._scheduled.pop(self.log.end - 1, None)
        seal, digest = _seal_of(sealed), self.log.digest_after(self.log.end - 1)
        untagged = m.encode(seal)
        for member in self._members:
            if member.gets_log:
                member.link.send(_tagged(seal, digest, member) if digest else untagged)
        self.schedule()

    def broadcast(self, message: m.FromRouter) -> None:
        broadcast([member for member in self._members if member.gets_log], message)

    def send_log(self, member: Member, start: int) -> None:
        """Sends `member` the log from `start`, with all that is known of later ticks, and keeps it posted."""
        member.held, member.tick = start, max(member.tick, start)
        self.resend(member, start, self.log.end)
        for tick, scheduled in self._scheduled.items():
            for each in scheduled:
                if each.bulk_id:
                    member.link.send_bulk(m.encode(m.BulkCommand(each.bulk_id, each.payload)))
                if each.is_announced:
                    member.link.send(
                        m.encode(_command(each.player, tick - self.log.end, each.payload, each.bulk_id))
                    )
        for pending in self._pending.values():
            if pending.transfer:
                member.link.send_bulk(m.encode(pending.transfer.command))

    def resend(self, member: Member, start: int, end: int) -> None:
        link = member.link
        link.send(m.encode(m.Seek(start)))
        for tick in range(start, end):
            sealed = self.log[tick]
            for index, (player, payload) in enumerate(sealed.commands):
                bulk_id = m.bulk_command_id((player, tick, index), payload) if is_big(payload) else None
                if bulk_id:
                    link.send_bulk(m.encode(m.BulkCommand(bulk_id, payload)))
                link.send(m.encode(_command(player, 0, payload, bulk_id)))
            link.send(_tagged(_seal_of(sealed), self.log.digest_after(tick), member))
        link.send(m.encode(m.Seek(self.log.end)))

    def _pending_of(self, player: int) -> PendingCommands:
        if player not in self._pending:
            self._pending[player] = PendingCommands(self.log.state.sequences.get(player, 0))
        return self._pending[player]

    def _announce(self, tick: int, scheduled: list[Scheduled]) -> None:
        for each in scheduled:
            if not each.is_announced:
                each.is_announced = True
                self.broadcast(_command(each.player, tick - self.log.end, each.payload, each.bulk_id))

    def _schedule_next(self, player: int, pending: PendingCommands, hurry: bool) -> bool:
        submit = pending.waiting[pending.next_sequence]
        if not (self.log.state.is_present(player) or player in self.arriving):
            return False
        if is_big(submit.payload) and not self._all_hold(player, pending, submit) and not hurry:
            return False
        latest = self.log.end + self._config.run_ahead + self._config.window + 1
        is_full = (
            pending.used_count >= MAX_COMMANDS_PER_TICK or pending.used_bytes >= MAX_COMMAND_BYTES_PER_TICK
        )
        tick = max(min(submit.stamp, latest), self.log.end, pending.last_tick + is_full)
        if tick > max(latest, self.log.end + MAX_LEAD_TICKS):
            return False
        if tick > pending.last_tick:
            pending.last_tick, pending.used_count, pending.used_bytes = tick, 0, 0
        bulk_id = pending.transfer.command.id if pending.transfer else None
        pending.used_count += 1
        pending.used_bytes += len(submit.payload)
        pending.waiting_bytes -= len(pending.waiting.pop(submit.sequence).payload)
        pending.next_sequence += 1
        pending.transfer = None
        self._scheduled.setdefault(tick, []).append(Scheduled(player, submit.payload, bulk_id))
        return True

    def _all_hold(self, player: int, pending: PendingCommands, submit: m.Submit) -> bool:
        """A big command gets its tick only once the players hold it, so that it never stalls them."""
        if pending.transfer is None:
            command = m.BulkCommand(
                m.bulk_command_id((player, submit.sequence), submit.payload), submit.payload
            )
            senders = {
                each
                for each in self._members
                if each.player == player and each.first_sequence <= submit.sequence
            }
            pending.transfer = BulkTransfer(command, senders)
            data = m.encode(command)
            for member in self._members:
                if member.gets_log and member not in senders:
                    member.link.send_bulk(data)
        missing = (
            member
            for member in self._members
            if member.phase is Phase.ACTIVE and member not in pending.transfer.holders
        )
        return not any(member.link.bulk_backlog_bytes for member in missing)


def _command(player: int, offset: int, payload: bytes, bulk_id: bytes | None) -> m.Command:
    return m.Command(player, bulk_id or payload, offset, bulk_id is not None)


def _seal_of(sealed: SealedTick) -> m.Seal:
    return m.Seal(0, dict(Counter(player for player, _ in sealed.commands)), sealed.notices)


def _tagged(seal: m.Seal, digest: bytes, member: Member) -> bytes:
    tag = tag_of(digest, member.tag_key) if digest and member.tag_key else 0
    return m.encode(m.Seal(tag, seal.counts, seal.notices))
