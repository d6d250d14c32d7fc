"""The count gate: a tick is ready when the commands held are exactly those that its seal counts."""

import enum
from collections import Counter, OrderedDict
from operator import itemgetter

from tickwire.base.errors import ProtocolError
from tickwire.lockstep.limits import (
    MAX_BULK_COMMAND_BYTES,
    MAX_LOG_BYTES,
    MAX_LOG_TICKS,
    MAX_SMALL_COMMAND_BYTES,
)
from tickwire.lockstep.log import Log, LogState, SealedTick
from tickwire.lockstep.messages import Command, LogProof, Seal

# What keeping a command costs beyond its payload, so that empty ones count too.
_COMMAND_OVERHEAD_BYTES = 100


class Gate(enum.Enum):
    READY = enum.auto()
    NOTREADY = enum.auto()
    RESEND = enum.auto()


class TickBuffer:
    """Keeps the router's commands and seals by tick, and moves each tick that is ready into `log`."""

    def __init__(self, state: LogState) -> None:
        self.log = Log(state)
        self.cursor = state.tick
        # What the router gave this peer to prove the log's digest with.
        self.tag = 0
        # A successor's proof of the old host's last ticks, and those of them that have come, with their tags.
        self._expected: LogProof | None = None
        self._unproven: list[tuple[SealedTick, int]] = []
        self._commands: dict[int, list[Command]] = {}
        self._seals: dict[int, Seal] = {}
        self._bulk_commands: OrderedDict[bytes, bytes] = OrderedDict()
        self._command_bytes = self._bulk_bytes = 0

    def begin(self, state: LogState) -> None:
        """Starts the log afresh. Bulk commands stay, since the bulk lane may have brought some already."""
        self.log, self.cursor = Log(state), state.tick

    @property
    def next_tick(self) -> int:
        return self.log.end + len(self._unproven)

    def add_command(self, command: Command) -> None:
        self._commands.setdefault(self.cursor + command.offset, []).append(command)
        self._command_bytes += _cost(command)
        if self._command_bytes > MAX_LOG_BYTES:
            raise ProtocolError("it sent commands without sealing them")

    def seal(self, seal: Seal) -> None:
        self._seals[self.cursor] = seal
        self.cursor += 1
        if len(self._seals) > MAX_LOG_TICKS:
            raise ProtocolError("it sealed ticks without sending their commands")

    def add_bulk_command(self, bulk_id: bytes, payload: bytes) -> None:
        self._forget_bulk(bulk_id)
        self._bulk_commands[bulk_id] = payload
        self._bulk_bytes += _bulk_cost(payload)
        while self._bulk_bytes > MAX_BULK_COMMAND_BYTES:
            self._forget_bulk(next(iter(self._bulk_commands)))

    def try_next(self) -> Gate:
        """Tries `next_tick`. READY adds it; RESEND discards what was held for it."""
        tick = self.next_tick
        seal = self._seals.get(tick)
        if seal is None:
            return Gate.NOTREADY
        commands = self._commands.get(tick, [])
        if commands or seal.counts:
            held, announced = Counter(command.player for command in commands), Counter(seal.counts)
            if held - announced:
                self._remove(tick)
                return Gate.RESEND
            if announced - held or any(c.is_bulk and c.payload not in self._bulk_commands for c in commands):
                return Gate.NOTREADY
        self.log.require_room()
        self._unproven.append((SealedTick(self.provisional(tick), seal.notices), seal.tag))
        self._remove(tick)
        if self._expected is None or self.next_tick >= self._expected.end:
            self._commit()
        return Gate.READY

    def provisional(self, tick: int) -> tuple[tuple[int, bytes], ...]:
        """The commands held so far for a tick that is not in the log, in the order of execution."""
        held = (
            (c.player, self._bulk_commands[c.payload] if c.is_bulk else c.payload)
            for c in self._commands.get(tick, ())
            if not c.is_bulk or c.payload in self._bulk_commands
        )
        return tuple(sorted(held, key=itemgetter(0)))

    def announced(self) -> list[tuple[int, bytes]]:
        """The commands held for all later ticks, in order. A player's end at a big one that has not arrived."""
        held, incomplete = [], set()
        for tick in sorted(tick for tick in self._commands if tick >= self.log.end):
            for command in self._commands[tick]:
                payload = self._bulk_commands.get(command.payload) if command.is_bulk else command.payload
                if payload is None:
                    incomplete.add(command.player)
                elif command.player not in incomplete:
                    held.append((command.player, payload))
        return held

    def change_router(self, handed_on: LogProof | None) -> None:
        """A new router decides afresh what comes after the log, and after the ticks that are `handed_on`."""
        self._expected = handed_on if handed_on and handed_on.end > self.log.end else None
        self._unproven.clear()
        self._commands.clear()
        self._seals.clear()
        self._bulk_commands.clear()
        self._command_bytes = self._bulk_bytes = 0
        self.cursor = self.log.end

    def _commit(self) -> None:
        ticks, self._unproven, expected, self._expected = self._unproven, [], self._expected, None
        if expected and self.log.state.after(sealed for sealed, _ in ticks).digest != expected.digest:
            raise ProtocolError("it handed on ticks that the old host did not seal")
        for sealed, tag in ticks:
            self.log.append(sealed)
            self.tag = tag or self.tag

    def _remove(self, tick: int) -> None:
        del self._seals[tick]
        for command in self._commands.pop(tick, ()):
            self._command_bytes -= _cost(command)
            if command.is_bulk:
                self._forget_bulk(command.payload)

    def _forget_bulk(self, bulk_id: bytes) -> None:
        if bulk_id in self._bulk_commands:
            self._bulk_bytes -= _bulk_cost(self._bulk_commands.pop(bulk_id))


def _bulk_cost(payload: bytes) -> int:
    """No true one is smaller, and empty ones must count too."""
    return max(len(payload), MAX_SMALL_COMMAND_BYTES)


def _cost(command: Command) -> int:
    return len(command.payload) + _COMMAND_OVERHEAD_BYTES
