"""Puts a capture's commands through the frame gate, and explains each frame that was held up.

A capture differs from what a peer sees: it starts and ends anywhere, and may miss packets that the game got.
So each frame is judged once the whole input is in, and the search goes on past one that never opened.

The `outcome` of a stall is one of these:

- `recovered`: The frame was complete a second or more after the one before it. Needs a capture's timestamps.
- `resend`: More commands than announced. The game discards the frame and asks for it again.
- `dropped`: The player was then disconnected.
- `uncaptured`: The match ran over 128 frames further, so the game had what the capture lacks.
- `waiting`: Still so where the input ends. With no count announced, that may be just where the capture stopped.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tickwire.classic import generals
from tickwire.classic.generals import Command, FrameGate, Readiness, SlotStatus
from tickwire.classic.generals.timing import MAX_RUN_AHEAD

# Shorter waits are ordinary batching: the game sends at least twice a second, and retries after two seconds.
LEAST_STALL_SECONDS = 1.0
# Nobody can run past the stalled player's last count, or announce more than a run-ahead past that.
_FURTHEST_LEAD_FRAMES = 2 * MAX_RUN_AHEAD

_OUTCOMES = {
    "recovered": "the rest came after {seconds:.1f} s",
    "resend": "more than announced, so the game discards the frame and asks for it again",
    "dropped": "the player was then disconnected",
    "uncaptured": "the match went on, so the capture missed it",
    "waiting": "still so where the input ends",
}


@dataclass(frozen=True)
class Stall:
    status: SlotStatus
    outcome: str
    seconds: float | None = None

    def __str__(self) -> str:
        return f"{self.status} ({_OUTCOMES[self.outcome].format(seconds=self.seconds)})"


class _Arrival(NamedTuple):
    seconds: float
    command: Command


class CapturedMatch:
    """The commands of one match, in the order in which they were captured."""

    def __init__(self) -> None:
        self._frames: defaultdict[int, list[_Arrival]] = defaultdict(list)
        self._heard_from: set[int] = set()
        self._first_frames: dict[int, int] = {}
        self._leave_frames: dict[int, int] = {}
        self._disconnected: set[int] = set()

    def is_followed_by(self, command: Command) -> bool:
        """Whether `command` shows that the next match is loading."""
        return isinstance(command, generals.Progress) and len(self._frames) > _FURTHEST_LEAD_FRAMES

    def add(self, command: Command, seconds: float | None) -> None:
        if not isinstance(command, generals.Ack):  # An ack's slot is not always filled in.
            self._heard_from.add(command.slot)
        if command.synchronized:
            self._frames[command.frame].append(_Arrival(seconds or 0.0, command))
            self._first_frames[command.slot] = min(
                command.frame, self._first_frames.get(command.slot, command.frame)
            )
        if isinstance(command, generals.PlayerLeave):
            self._leave_frames[command.leaving_slot] = command.frame
        elif isinstance(command, generals.DisconnectPlayer):
            self._disconnected.add(command.target_slot)

    def compare_logic_crcs(self) -> generals.CrcComparison:
        """By slot. A report is missing only if all that its player announced for that frame is here."""
        records = [
            generals.Record(frame, command.slot, command.message)
            for frame in sorted(self._frames)
            for command in generals.execution_order(arrival.command for arrival in self._frames[frame])
            if isinstance(command, generals.GameCommand)
        ]
        found = generals.compare_logic_crcs(records, self._first_frames)
        missing = []
        for absence in found.missing:
            gate = self._gate(absence.frame, set(absence.players))
            if slots := gate.slots - {status.slot for status in gate.blockers()}:
                missing.append(generals.MissingCrc(absence.frame, tuple(sorted(slots))))
        return generals.CrcComparison(found.crc_frames, found.players, found.mismatches, missing)

    def stalls(self) -> Iterator[Stall]:
        frames = sorted(self._frames)
        # Of a stretch of frames that nobody mentions, the first speaks for all.
        frames = sorted({*frames, *(frame + 1 for frame, later in pairwise(frames) if later > frame + 1)})
        last_frames = {
            arrival.command.slot: frame for frame in frames for arrival in self._frames.get(frame, ())
        }
        dropped: set[int] = set()
        silent: set[int] = set()
        opened_at: float | None = None
        for frame in frames:
            slots = {slot for slot in self._heard_from - dropped if self._is_playing(slot, frame)}
            blockers = self._gate(frame, slots).blockers()
            for status in blockers:
                outcome = "uncaptured" if frames[-1] - frame > _FURTHEST_LEAD_FRAMES else "waiting"
                if status.readiness is Readiness.RESEND:
                    outcome = "resend"
                elif status.slot in self._disconnected and frame >= last_frames.get(status.slot, 0):
                    outcome = "dropped"
                    dropped.add(status.slot)
                if status.announced is not None or status.slot not in silent:
                    yield Stall(status, outcome)
            silent = {status.slot for status in blockers if status.announced is None}
            if blockers or frame not in self._frames:
                opened_at = None
                continue
            complete_at = self._complete_at(frame)
            if opened_at is not None and complete_at - opened_at >= LEAST_STALL_SECONDS:
                for status in self._gate(frame, slots, until=opened_at + LEAST_STALL_SECONDS / 2).blockers():
                    yield Stall(status, "recovered", round(complete_at - opened_at, 3))
            opened_at = max(complete_at, opened_at or 0.0)

    def _is_playing(self, slot: int, frame: int) -> bool:
        return self._first_frames.get(slot, 0) <= frame <= self._leave_frames.get(slot, frame)

    def _gate(self, frame: int, slots: set[int], until: float = float("inf")) -> FrameGate:
        gate = FrameGate(slots, frame)
        for seconds, command in self._frames.get(frame, ()):
            if seconds <= until:
                gate.add(command)
        return gate

    def _complete_at(self, frame: int) -> float:
        """When the last new part of the frame came. Retries and relayed copies do not count."""
        first_seen: dict[tuple[int, int | None], float] = {}
        for seconds, command in self._frames[frame]:
            part = None if isinstance(command, generals.FrameInfo) else command.id
            first_seen.setdefault((command.slot, part), seconds)
        return max(first_seen.values())
