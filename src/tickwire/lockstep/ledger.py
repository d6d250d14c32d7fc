"""The count gate: a tick is ready when the commands held are exactly those that its seal counts."""

import enum
from collections import Counter
from operator import itemgetter

from tickwire.errors import ProtocolError
from tickwire.lockstep.limits import MAX_LOG_BYTES, MAX_LOG_TICKS, MAX_PARCEL_BYTES
from tickwire.lockstep.log import Log, SealedTick, Standing
from tickwire.lockstep.messages import Command, Seal

# What keeping a command costs beyond its payload, so that empty ones count too.
_COMMAND_OVERHEAD_BYTES = 100


class Gate(enum.Enum):
    READY = enum.auto()
    NOTREADY = enum.auto()
    RESEND = enum.auto()


class Ledger:
    """Files the router's commands and seals by tick, and moves each tick that is ready into `log`."""

    def __init__(self, standing: Standing) -> None:
        self.log = Log(standing)
        self.cursor = standing.tick
        self._commands: dict[int, list[Command]] = {}
        self._seals: dict[int, Seal] = {}
        self._parcels: dict[bytes, bytes] = {}
        self._filed_bytes = 0

    def begin(self, standing: Standing) -> None:
        """Starts the log afresh. Parcels stay, since the bulk lane may have brought some already."""
        self.log, self.cursor = Log(standing), standing.tick

    def file(self, command: Command) -> None:
        self._commands.setdefault(self.cursor + command.offset, []).append(command)
        self._filed_bytes += _cost(command)
        if self._filed_bytes > MAX_LOG_BYTES:
            raise ProtocolError("it sent commands without sealing them")

    def seal(self, seal: Seal) -> None:
        self._seals[self.cursor] = seal
        self.cursor += 1
        if len(self._seals) > MAX_LOG_TICKS:
            raise ProtocolError("it sealed ticks without sending their commands")

    def hold(self, parcel: bytes, payload: bytes) -> None:
        self._parcels[parcel] = payload
        while sum(map(len, self._parcels.values())) > MAX_PARCEL_BYTES:
            del self._parcels[next(iter(self._parcels))]

    def try_next(self) -> Gate:
        """Tries the first tick that is not in the log. READY adds it; RESEND discards what was held for it."""
        tick = self.log.end
        seal = self._seals.get(tick)
        if seal is None:
            return Gate.NOTREADY
        commands = self._commands.get(tick, [])
        if commands or seal.counts:
            held, announced = Counter(command.player for command in commands), Counter(seal.counts)
            if held - announced:
                self._remove(tick)
                return Gate.RESEND
            if announced - held or any(c.parcel and c.payload not in self._parcels for c in commands):
                return Gate.NOTREADY
        self.log.require_room()
        self.log.append(SealedTick(self.provisional(tick), seal.notices))
        self._remove(tick)
        return Gate.READY

    def provisional(self, tick: int) -> tuple[tuple[int, bytes], ...]:
        """The commands held so far for a tick that is not in the log, in the order of execution."""
        held = (
            (c.player, self._parcels[c.payload] if c.parcel else c.payload)
            for c in self._commands.get(tick, ())
            if not c.parcel or c.payload in self._parcels
        )
        return tuple(sorted(held, key=itemgetter(0)))

    def forget_unsealed(self) -> None:
        """A new router decides afresh what comes after the log."""
        self._commands.clear()
        self._seals.clear()
        self._parcels.clear()
        self._filed_bytes = 0
        self.cursor = self.log.end

    def _remove(self, tick: int) -> None:
        del self._seals[tick]
        for command in self._commands.pop(tick, ()):
            self._filed_bytes -= _cost(command)
            if command.parcel:
                self._parcels.pop(command.payload, None)


def _cost(command: Command) -> int:
    return len(command.payload) + _COMMAND_OVERHEAD_BYTES
