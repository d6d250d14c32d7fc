"""One client, as the server sees it: what it sent that no tick has used yet, and what it was shown."""

import math
from collections import Counter, deque
from itertools import pairwise
from typing import Any

from tickwire.base.errors import CommandError, EndReason, ProtocolError
from tickwire.model.declaration import GameSpec
from tickwire.model.inputs import OVERDUE_SECONDS, InputQueue
from tickwire.snapshot.frames import FrameSender, SharedEncoder
from tickwire.snapshot.history import History
from tickwire.snapshot.interpolation import Picture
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


class ClientState:
    def __init__(
        self,
        name: str,
        channel: Channel,
        spec: GameSpec,
        schema: Schema,
        encoder: SharedEncoder,
        tick_rate: int,
        send_rate: int,
    ) -> None:
        self._frame_seconds = 1 / send_rate
        self.name = name
        self.channel = channel
        self.frames = FrameSender(channel, encoder)
        self.input = UserFrameReceiver(spec.input)
        self.leaving: EndReason | None = None
        # The layer above sets the first from the link, and takes the lines of chat.
        self.is_silent = self.is_slow = False
        self.said: list[Say] = []
        self._commands_codec = spec.commands
        self._tick_rate = tick_rate
        self._rewind_ticks = MAX_REWIND_SECONDS * tick_rate
        self._early_ticks = math.ceil(MAX_EARLY_SECONDS * tick_rate)
        self._shown = History(schema, tick_rate)
        self._held = InputQueue(spec.input)
        self._changes: deque[Change] = deque()
        self._commands: deque[tuple[Change, int]] = deque()
        self._command_bytes = 0
        self._lag_ticks = 0.0
        self._view = 0.0
        self._rewinds = False

    @property
    def has_commands(self) -> bool:
        return bool(self._commands)

    def leave(self, reason: EndReason) -> None:
        """The commands of a player who says goodbye still run."""
        self.leaving = self.leaving or reason
        if self.leaving != EndReason.closed:
            self._commands.clear()

    def remove(self, reason: EndReason, message: str) -> None:
        self.channel.close(reason, message)
        self.leave(reason)

    def tell(self, message: bytes) -> None:
        if not self.leaving and not self.channel.send(message):
            self.remove(EndReason.timeout, "the link was too slow for the effects that the server sent")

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
        self.frames.acknowledge(userframe.acknowledged)
        self._lag_ticks = tick - userframe.view
        for change in userframe.changes:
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
        if not math.isfinite(control.view):
            raise ProtocolError("the command's view is no moment")
        value = self._commands_codec.decode(control.payload)
        self._commands.append(
            (
                Change(max(tick, min(control.tick, tick + self._early_ticks)), control.view, value),
                len(control.payload),
            )
        )
        self._command_bytes += len(control.payload)
        if len(self._commands) > MAX_WAITING_COMMANDS or self._command_bytes > MAX_WAITING_COMMAND_BYTES:
            self.remove(EndReason.protocol, "commands were sent faster than the server runs them")

    def take(self, tick: int) -> tuple[list[Any], Any]:
        """The commands and the one input of a tick. However much was sent, a tick runs once."""
        commands, changes = self._take_commands(tick), list[Change]()
        is_overdue = False
        while self._changes and self._changes[0].tick <= tick:
            changes.append(self._changes.popleft())
            late_seconds = (tick - changes[-1].tick) / self._tick_rate - self.channel.rtt
            # Behind one that is overdue, the rest were held up too.
            is_overdue = is_overdue or late_seconds > OVERDUE_SECONDS + self._frame_seconds
            self._held.push(changes[-1].value, overdue=is_overdue)
        # Of several changes the tick gets the first flip of a trigger, but the last aim.
        aims = [new for old, new in pairwise(changes) if not self._held.flips_a_switch(old.value, new.value)]
        acts = commands or aims[-1:] or changes
        self._view = acts[0].view if acts else tick - self._lag_ticks
        held = self._held.next_tick()
        return [command.value for command in commands], self._held.default() if self.is_silent else held

    def _take_commands(self, tick: int) -> list[Change]:
        commands: list[Change] = []
        while self._commands and len(commands) < MAX_COMMANDS_PER_TICK:
            command, size_bytes = self._commands[0]
            # A tick has one rewind for each player, so shots that a loss has bunched are spread out again.
            bunched = self._rewinds and commands and command.view - commands[0].view >= 1
            if tick < command.tick + (MAX_SPREAD_TICKS if bunched else 0):
                break
            self._commands.popleft()
            self._command_bytes -= size_bytes
            commands.append(command)
        return commands

    def show(self, view: Snapshot) -> None:
        self._shown.add(view)
        self._shown.forget_before(view.tick - self._rewind_ticks)

    def seen(self, tick: int) -> Picture | None:
        """What the player was drawing when it did what this tick carries. None if it was shown nothing lately."""
        self._rewinds = True
        earliest = tick - self._rewind_ticks
        if not self._shown or self._shown.horizon < earliest:
            return None
        return self._shown.picture(max(earliest, min(self._view, tick)))
