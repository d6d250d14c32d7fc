"""One client, as the server sees it: what it sent that no tick has used yet, and what it was shown."""

import math
from collections import Counter, deque
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from tickwire.base.errors import CommandError, EndReason, ProtocolError
from tickwire.model.declaration import GameSpec
from tickwire.model.inputs import OVERDUE_SECONDS, InputQueue
from tickwire.snapshot.arrays import Cells
from tickwire.snapshot.frames import FrameSender
from tickwire.snapshot.history import MAX_SPARSE_SEND_RATE, History
from tickwire.snapshot.messages import (
    USERFRAME,
    USERFRAME_WITHOUT_BASELINE,
    Channel,
    Command,
    FromClient,
    ModelHeld,
    Say,
    Slow,
    read_from_client,
)
from tickwire.snapshot.models import Learner
from tickwire.snapshot.pictures import Picture
from tickwire.snapshot.schema import Schema, Snapshot
from tickwire.snapshot.userframes import Change, UserFrameReceiver

# Covers a round trip of half a second with the longest drawing delay. No claim reaches further back.
MAX_REWIND_SECONDS = 1.0
# Input and commands wait for the tick they are meant for, but no longer than a client's largest margin.
MAX_EARLY_SECONDS = 0.3
# Changes of input that may wait so. Past it the oldest apply early.
MAX_EARLY_INPUTS = 64
# In a game that rewinds, a command may wait this long for a tick of its own.
MAX_SPREAD_TICKS = 4
# One player's share of a tick, far above any hand's. The rest wait for the next.
MAX_COMMANDS_PER_TICK = 1024
# A client with more than this waiting is flooding, and is dropped.
MAX_WAITING_COMMANDS = 1 << 16
MAX_WAITING_COMMAND_BYTES = 32 << 20
# While effects wait for somebody's link, each player's commands run no faster than this, in case they are echoed.
MAX_CONGESTED_BYTES_PER_SECOND = 32 << 10


class Rates(NamedTuple):
    tick_rate: int
    send_rate: int


class Sent(NamedTuple):
    """A command. It has a `serial` if its sender waits to hear what it spawned."""

    tick: int
    view: float
    value: Any
    serial: int
    size_bytes: int


class ClientState:
    """A spectator has no `player`. No two clients of a server have one `serial`."""

    def __init__(
        self,
        serial: int,
        player: int | None,
        name: str,
        channel: Channel,
        spec: GameSpec,
        schema: Schema,
        learner: Learner,
        rates: Rates,
    ) -> None:
        self.serial, self.player, self.name, self.channel = serial, player, name, channel
        self.frames = FrameSender(channel, learner, schema.remembers, rates.send_rate <= MAX_SPARSE_SEND_RATE)
        self.input = UserFrameReceiver(spec.input)
        self.commands: deque[Sent] = deque()
        self.effects_told = 0
        # The world at each recent send, and this client's rows of it.
        self.shown: deque[tuple[Snapshot, Cells | None]] = deque(
            maxlen=math.ceil(MAX_REWIND_SECONDS * rates.send_rate) + 2
        )
        self.leaving: EndReason | None = None
        # The layer above sets the first from the link, and takes the lines of chat.
        self.is_silent = self.is_slow = False
        self.said: list[Say] = []
        self._commands_codec = spec.commands
        self._tick_rate, self._frame_seconds = rates.tick_rate, 1 / rates.send_rate
        self._rewind_ticks = MAX_REWIND_SECONDS * rates.tick_rate
        self._early_ticks = math.ceil(MAX_EARLY_SECONDS * rates.tick_rate)
        self._history = History(schema, *rates)
        self._held = InputQueue(spec.input)
        self._changes: deque[Change] = deque()
        self._command_bytes = 0
        self._allowance_bytes = 0.0
        self._lag_ticks = self._view = 0.0
        self._rewinds = False

    def inherit(self, commands: Iterable[Sent]) -> None:
        """Commands of the same player that have not run, from an earlier connection."""
        for command in commands:
            self.commands.append(command._replace(serial=0))
            self._command_bytes += command.size_bytes

    def leave(self, reason: EndReason) -> None:
        """The commands of a player who says goodbye still run."""
        self.leaving = self.leaving or reason
        if self.leaving != EndReason.closed:
            self.commands.clear()

    def remove(self, reason: EndReason, message: str) -> None:
        self.channel.close(reason, message)
        self.leave(reason)

    def tell(self, message: bytes) -> None:
        if not self.leaving and not self.channel.send(message):
            self.remove(EndReason.timeout, "the link was too slow for what the server sent")

    def receive(self, tick: int, drops: Counter[str]) -> None:
        for message in self.channel.receive():
            if self.leaving:
                return
            is_userframe = bool(message) and message[0] in (USERFRAME, USERFRAME_WITHOUT_BASELINE)
            try:
                if is_userframe:
                    self._receive_userframe(message, tick)
                else:
                    self._receive_control(read_from_client(message), tick)
            except (ProtocolError, CommandError):
                drops["bad_userframe" if is_userframe else "bad_message"] += 1

    def _receive_userframe(self, message: bytes, tick: int) -> None:
        userframe = self.input.receive(message, tick)
        (self.frames.start_afresh if userframe.needs_whole else self.frames.acknowledge)(userframe.tick)
        self._lag_ticks = tick - userframe.view
        for change in userframe.changes if self.player is not None else ():
            self._changes.append(change._replace(tick=min(change.tick, tick + self._early_ticks)))
            if len(self._changes) > MAX_EARLY_INPUTS:
                self._held.push(self._changes.popleft().value)

    def _receive_control(self, control: FromClient, tick: int) -> None:
        match control:
            case ModelHeld(number):
                self.frames.acknowledge_model(number)
            case Say():
                self.said.append(control)
            case Slow(is_slow):
                self.is_slow = is_slow
            case Command():
                self._receive_command(control, tick)

    def _receive_command(self, control: Command, tick: int) -> None:
        if not math.isfinite(control.view) or self.player is None:
            raise ProtocolError("the command is a spectator's, or its view is no moment")
        value = self._commands_codec.decode(control.payload)
        due = max(tick, min(control.tick, tick + self._early_ticks))
        self.commands.append(Sent(due, control.view, value, control.serial, len(control.payload)))
        self._command_bytes += len(control.payload)
        if len(self.commands) > MAX_WAITING_COMMANDS or self._command_bytes > MAX_WAITING_COMMAND_BYTES:
            self.remove(EndReason.protocol, "commands were sent faster than the server runs them")

    def take(self, tick: int, is_congested: bool) -> tuple[list[Sent], Any]:
        """The commands and the one input of a tick. However much was sent, a tick runs once."""
        commands = self._take_commands(tick, is_congested) if self.commands else []
        changes: list[Change] = []
        is_overdue = False
        while self._changes and self._changes[0].tick <= tick:
            changes.append(self._changes.popleft())
            late_seconds = (tick - changes[-1].tick) / self._tick_rate - self.channel.rtt
            # Behind one that is overdue, the rest were held up too.
            is_overdue = is_overdue or late_seconds > OVERDUE_SECONDS + self._frame_seconds
            self._held.push(changes[-1].value, overdue=is_overdue)
        self._view = (
            commands[0].view if commands else self._view_of(changes) if changes else tick - self._lag_ticks
        )
        held = self._held.next_tick()
        return commands, self._held.default() if self.is_silent else held

    def _view_of(self, changes: list[Change]) -> float:
        """Of several changes the tick gets the first flip of a trigger, but the last aim."""
        aims = [new for old, new in pairwise(changes) if not self._held.flips_a_switch(old.value, new.value)]
        return (aims[-1:] or changes)[0].view

    def _take_commands(self, tick: int, is_congested: bool) -> list[Sent]:
        commands: list[Sent] = []
        earned_bytes = MAX_CONGESTED_BYTES_PER_SECOND / self._tick_rate
        self._allowance_bytes = min(self._allowance_bytes, 0) + earned_bytes if is_congested else math.inf
        while self.commands and len(commands) < MAX_COMMANDS_PER_TICK and self._allowance_bytes > 0:
            command = self.commands[0]
            # A tick has one rewind for each player, so shots that a loss has bunched are spread out again.
            bunched = self._rewinds and commands and command.view - commands[0].view >= 1
            if tick < command.tick + (MAX_SPREAD_TICKS if bunched else 0):
                break
            commands.append(self.commands.popleft())
            self._command_bytes -= command.size_bytes
            self._allowance_bytes -= command.size_bytes
        return commands

    def seen(self, tick: int) -> Picture | None:
        """What the player was drawing when it did what this tick carries. None if it was shown nothing lately."""
        self._rewinds, history = True, self._history
        earliest = tick - self._rewind_ticks
        moment = max(earliest, min(self._view, tick))
        later = sum(world.tick <= moment for world, _ in self.shown)
        first = max(0, min(later - 1, len(self.shown) - 2))
        pair = list(self.shown)[first : first + 2]
        history.snapshots = [world if rows is None else world.take(rows) for world, rows in pair]
        return history.picture(moment) if pair and history.horizon >= earliest else None
