"""Turns `set_input` calls, which may come every frame, into few commands that keep every tap."""

from tickwire.lockstep.follower import Follower
from tickwire.model.commands import OVERDUE
from tickwire.model.declaration import GameSpec
from tickwire.model.inputs import OVERDUE_SECONDS, InputQueue


class InputSender:
    def __init__(self, spec: GameSpec) -> None:
        self._codec = spec.input
        self._switches = InputQueue(spec.input)
        records = spec.input.records
        self._default = self._codec.encode(records[0].kind()) if records else b""
        self._wanted = self._default
        self._sent: bytes | None = self._default
        self._sent_stamp = -1
        # The sequence and the time of the oldest change that may still be unsealed.
        self._oldest = -1, 0.0

    def set(self, value: object) -> bool:
        """Says whether the change flips a switch, and so must be sent before another can undo it."""
        before, self._wanted = self._wanted, self._codec.encode(value)
        decode = self._codec.decode
        return before != self._wanted and self._switches.flips_a_switch(decode(before), decode(self._wanted))

    def forget_sent(self) -> None:
        """The match may hold any input for this seat, or none."""
        self._sent = None if self._default else self._default

    def send(self, follower: Follower, stamp: int, now: float, *, urgent: bool) -> None:
        """What is not urgent is sent once a tick at most."""
        is_due = self._wanted != self._sent and (urgent or stamp != self._sent_stamp)
        if is_due and follower.outbox.has_room(self._wanted):
            follower.submit(OVERDUE * self._is_held_up(follower, now) + self._wanted, stamp)
            self._sent = self._wanted
            self._sent_stamp = self._sent_stamp if urgent else stamp

    def _is_held_up(self, follower: Follower, now: float) -> bool:
        outbox, config = follower.outbox, follower.config
        if self._oldest[0] < outbox.first_sequence:
            self._oldest = outbox.next_sequence, now
        usual_seconds = follower.link.rtt + (config.run_ahead + config.window + 1) / config.tick_rate
        return now - self._oldest[1] > usual_seconds + OVERDUE_SECONDS
