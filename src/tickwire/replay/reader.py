"""A replay file, read and checked. It needs no game."""

import os
import struct
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice

from tickwire.base.errors import ArgumentError, Error, FormatError
from tickwire.base.text import printable
from tickwire.replay import records
from tickwire.replay.blocks import damaged, read_records, too_large
from tickwire.replay.pages import RecordPages
from tickwire.replay.records import (
    MAX_CODE_BYTES,
    MAX_TICKS,
    BatchOutline,
    Check,
    CheckpointOutline,
    Code,
    End,
    ReplayHeader,
)
from tickwire.sim.checkpoint import MAX_FIRST_TICK, Checkpoint, TickInput

_NO_INPUT = TickInput()
_SHOWN_CHARS = 100


class Recording:
    """The ticks from `first.tick` up to `ticks`. `reason` is why the match ended, or None if the file is cut."""

    def __init__(self, encoded: Iterable[bytes]) -> None:
        remaining = iter(encoded)
        self.header, self.first = _read_opening(remaining)
        self.ticks = self.first.tick
        self.reason: str | None = None
        self.checked_count = 0
        self.code: list[Code] = []
        self._code_bytes = 0
        self._last_checked_tick = self.first.tick - 1
        self._records = RecordPages()
        self._repairs: dict[int, int] = {}
        # For each batch: the number of its record, its first tick, and the last tick checked before it.
        self._batches, self._batch_starts, self._checked_before = (array("q") for _ in range(3))
        for data in remaining:
            self._add(data)
        self.repairs = sorted(tick for tick in self._repairs if self.first.tick <= tick <= self.ticks)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Recording":
        if not isinstance(path, str | os.PathLike):
            raise ArgumentError(f"a replay is opened by its path, not by {type(path).__name__}")
        try:
            with open(path, "rb") as file:
                return cls(read_records(file))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise Error(f"cannot read the replay {os.fspath(path)!r}: {cause}. Check the path.") from None

    def tick_inputs(self, start: int | None = None) -> Iterator[TickInput]:
        """The tick input of each tick from `start` on, or from the first."""
        start = self.first.tick if start is None else start
        for index in range(max(bisect_right(self._batch_starts, start) - 1, 0), len(self._batches)):
            batch = self._batch(index)
            for offset in range(max(start - self._batch_starts[index], 0), batch.count):
                encoded = batch.tick_inputs.get(offset)
                yield _NO_INPUT if encoded is None else records.decode_tick_input(encoded)

    def busy_ticks(self) -> Iterator[tuple[int, TickInput]]:
        """Only the ticks that have tick input, each with its number."""
        for index, start in enumerate(self._batch_starts):
            batch = self._batch(index)
            for offset in sorted(batch.tick_inputs):
                if 0 <= offset < batch.count:
                    yield start + offset, records.decode_tick_input(batch.tick_inputs[offset])

    def checks(self, first_batch: int = 0) -> Iterator[tuple[Check, list[tuple[int, int]]]]:
        """In order, each with its ticks and the short digests of the states after them."""
        for index in range(first_batch, len(self._batches)):
            previous = self._checked_before[index]
            for check in self._batch(index).checks:
                ticks = list(accumulate(check.gaps, initial=previous))[1:]
                digests = struct.unpack(f"<{len(ticks)}H", check.short_digests)
                yield check, list(zip(ticks, digests, strict=True))
                previous = ticks[-1]

    def origin(self, tick: int) -> int:
        """The tick of the last checkpoint, at or before `tick`, from which the match itself played on."""
        index = bisect_right(self.repairs, tick)
        return self.repairs[index - 1] if index else self.first.tick

    def checkpoint(self, origin: int) -> Checkpoint:
        if origin not in self._repairs:
            return self.first
        return records.decode_checkpoint(self._records.get(self._repairs[origin]))

    def next_digest(self, tick: int) -> tuple[int, int] | None:
        return next(self.digests(tick), None)

    def digests(self, start: int) -> Iterator[tuple[int, int]]:
        """The checked ticks from `start` on, each with the short digest of the state after it."""
        if start <= self._last_checked_tick:
            checks = self.checks(max(bisect_left(self._checked_before, start) - 1, 0))
            yield from (pair for _, pairs in checks for pair in pairs if pair[0] >= start)

    def _batch(self, index: int) -> BatchOutline:
        batch = records.outline(self._records.get(self._batches[index]))
        assert isinstance(batch, BatchOutline)
        return batch

    def _add(self, data: bytes) -> None:
        match records.outline(data) if self.reason is None else None:
            case BatchOutline(count, _, checks):
                self._batches.append(self._records.add(data))
                self._checked_before.append(self._last_checked_tick)
                self._batch_starts.append(self.ticks)
                self.ticks += count
                if self.ticks - self.first.tick > MAX_TICKS:
                    raise FormatError(f"the replay is too long: it passes the limit of {MAX_TICKS:,} ticks")
                for check in checks:
                    self._add_check(check)
            case CheckpointOutline(tick=tick):
                self._repairs[tick] = self._records.add(data)
            case Code() as code:
                self.code.append(code)
                self._code_bytes += len(data)
                if self._code_bytes > MAX_CODE_BYTES:
                    raise too_large("what it says of the game's code", MAX_CODE_BYTES)
            case End(reason):
                self.reason = reason
            case _:
                raise damaged("its records are out of order")

    def _add_check(self, check: Check) -> None:
        count = len(check.gaps)
        self._last_checked_tick += sum(check.gaps)
        if not count or self._last_checked_tick >= self.ticks or len(check.short_digests) != 2 * count:
            raise damaged("its checksums do not fit its ticks")
        self.checked_count += count


def _read_opening(encoded: Iterator[bytes]) -> tuple[ReplayHeader, Checkpoint]:
    opening = list(islice(encoded, 2))
    match [records.outline(data) for data in opening]:
        case [ReplayHeader() as header, CheckpointOutline(tick=tick)] if tick <= MAX_FIRST_TICK:
            return header, records.decode_checkpoint(opening[1])
        case [ReplayHeader(), End(reason)]:
            raise FormatError(
                f"the replay holds no match: it ended ({printable(reason, _SHOWN_CHARS)}) before it started"
            )
        case [] | [ReplayHeader()]:
            raise FormatError(
                "the replay is truncated: it ends before the match starts. "
                "Get a whole copy, or wait for the start if it is being recorded."
            )
    raise damaged("it does not open with a header and a first checkpoint")
