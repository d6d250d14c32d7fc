"""A player's own commands, kept until they are sealed so that a new router can be given them again."""

from collections import deque
from collections.abc import Iterator

from tickwire.lockstep.limits import MAX_SMALL_COMMAND_BYTES, MAX_UNSEALED_BYTES, MAX_UNSEALED_COMMANDS
from tickwire.lockstep.messages import Submit


def is_big(payload: bytes) -> bool:
    return len(payload) > MAX_SMALL_COMMAND_BYTES


class Outbox:
    def __init__(self, next_sequence: int) -> None:
        self.next_sequence = next_sequence
        self._last_stamp = 0
        self._unsealed: deque[Submit] = deque()
        self._size_bytes = 0

    def __iter__(self) -> Iterator[Submit]:
        return iter(self._unsealed)

    @property
    def first_sequence(self) -> int:
        return self._unsealed[0].sequence if self._unsealed else self.next_sequence

    def has_room(self, payload: bytes) -> bool:
        return (
            len(self._unsealed) < MAX_UNSEALED_COMMANDS
            and self._size_bytes + len(payload) <= MAX_UNSEALED_BYTES
        )

    def add(self, payload: bytes, stamp: int) -> Submit:
        self._last_stamp = max(stamp, self._last_stamp)
        submit = Submit(self.next_sequence, self._last_stamp, payload)
        self.next_sequence += 1
        self._unsealed.append(submit)
        self._size_bytes += len(payload)
        return submit

    def renumber(self, next_sequence: int, *, any_sealed: bool) -> None:
        """Closes up to the sequence that a new router expects.

        That is lower than this outbox's if an earlier connection of the player left commands that were never
        sealed. It is higher only if the router has sealed some of these, which `retire` will learn.
        """
        first = self.first_sequence
        is_continuous = any_sealed and next_sequence <= self.next_sequence
        shift = min(0, next_sequence - first) if is_continuous else next_sequence - first
        self._unsealed = deque(
            Submit(each.sequence + shift, each.stamp, each.payload) for each in self._unsealed
        )
        self.next_sequence += shift

    def take_back(self, payloads: list[bytes]) -> None:
        """Puts back the latest sealed commands, whose ticks a new router may never have seen."""
        first = self.first_sequence - len(payloads)
        self._unsealed.extendleft(reversed([Submit(first + n, 0, each) for n, each in enumerate(payloads)]))
        self._size_bytes += sum(map(len, payloads))

    def retire(self, sealed_count: int) -> None:
        while self._unsealed and self._unsealed[0].sequence < sealed_count:
            self._size_bytes -= len(self._unsealed.popleft().payload)

    def expected(self, tick: int, first_unsealed: int) -> Iterator[bytes]:
        """The commands likely to run on `tick`. Nobody knows when a big one will, or those behind it."""
        for submit in self._unsealed:
            if is_big(submit.payload) or submit.stamp > tick:
                return
            if max(submit.stamp, first_unsealed) == tick:
                yield submit.payload
