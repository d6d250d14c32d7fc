"""The frame gate: a frame runs once each player's commands for it number what that player announced."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from tickwire.base.errors import ArgumentError
from tickwire.classic.generals.commands import Command, FrameInfo, PlayerLeave

# The size of the game's own ring of frames.
MAX_FRAMES_AHEAD = 258


class Readiness(StrEnum):
    """Whether a frame may run: `READY`, `NOTREADY` with too few commands, or `RESEND` with too many."""

    READY = "READY"
    NOTREADY = "NOTREADY"
    RESEND = "RESEND"


@dataclass(frozen=True)
class SlotStatus:
    """The part that the player in `slot` has in `frame`.

    `announced` is their count of commands, or None until their FRAMEINFO comes. `seen` is how many are in.
    """

    frame: int
    slot: int
    announced: int | None
    seen: int

    @property
    def readiness(self) -> Readiness:
        """Whether this player's part lets the frame run."""
        if self.announced is None or self.seen < self.announced:
            return Readiness.NOTREADY
        return Readiness.READY if self.seen == self.announced else Readiness.RESEND

    def __str__(self) -> str:
        verb = {"READY": "is ready for", "NOTREADY": "waits for", "RESEND": "needs a resend from"}[
            self.readiness
        ]
        announced = "no count" if self.announced is None else self.announced
        return f"frame {self.frame} {verb} slot {self.slot}: {announced} announced, {self.seen} seen"


@dataclass
class _Part:
    announced: int | None = None
    commands: dict[int, Command] = field(default_factory=dict)


def execution_order(commands: Iterable[Command]) -> list[Command]:
    """`commands` by type, slot and id, without repeats. As in the retail game, id 0 runs before 65535."""
    distinct: dict[object, Command] = {}
    for command in commands:
        # The router changes `relay` as it forwards, so copies of a command need not be equal.
        distinct.setdefault(_rank(command) if command.needs_ack else command, command)
    return sorted(distinct.values(), key=_rank)


def _rank(command: Command) -> tuple[int, int, int]:
    return command.number, command.slot, command.id


class FrameGate:
    """Holds synchronized commands until their frame may run.

    `frame` is the next frame to run, and `slots` are the players it waits for. `local_slot` is always ready.
    """

    def __init__(self, slots: Iterable[int], frame: int, *, local_slot: int | None = None) -> None:
        self.slots = set(slots)
        self.frame = frame
        self._local_slot = local_slot
        self._frames: dict[int, dict[int, _Part]] = {}

    def add(self, command: Command) -> bool:
        """Holds `command`. False if it is unsynchronized, from a stranger, or for a past or far-off frame."""
        in_reach = 0 <= command.frame - self.frame < MAX_FRAMES_AHEAD
        if not (command.synchronized and in_reach and command.slot in self.slots):
            return False
        part = self._frames.setdefault(command.frame, {}).setdefault(command.slot, _Part())
        if isinstance(command, FrameInfo):
            part.announced = command.command_count
        else:
            part.commands.setdefault(command.id, command)
        return True

    def status(self, slot: int) -> SlotStatus:
        """What the player in `slot` has announced and sent for the next frame."""
        part = self._frames.get(self.frame, {}).get(slot) or _Part()
        seen = len(part.commands)
        return SlotStatus(self.frame, slot, seen if slot == self._local_slot else part.announced, seen)

    def blockers(self) -> list[SlotStatus]:
        """The players who hold up the frame. Unlike `poll`, this changes nothing."""
        statuses = map(self.status, sorted(self.slots))
        return [status for status in statuses if status.readiness is not Readiness.READY]

    def poll(self) -> Readiness:
        """Whether the frame may run. RESEND discards what every remote player sent for it: ask for it again."""
        states = {status.readiness for status in self.blockers()}
        if Readiness.RESEND in states:
            parts = self._frames[self.frame]
            self._frames[self.frame] = {slot: parts[slot] for slot in parts if slot == self._local_slot}
            return Readiness.RESEND
        return Readiness.NOTREADY if states else Readiness.READY

    def run(self) -> list[Command]:
        """The frame's commands in their order of execution. Moves on a frame, without those who left."""
        if blockers := self.blockers():
            raise ArgumentError(f"{blockers[0]}. Call run() only when poll() gives READY.")
        parts = self._frames.pop(self.frame, {})
        commands = execution_order(
            command for slot in parts.keys() & self.slots for command in parts[slot].commands.values()
        )
        self.slots -= {command.leaving_slot for command in commands if isinstance(command, PlayerLeave)}
        self.frame += 1
        return commands
