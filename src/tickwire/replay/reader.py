"""A replay file, read and checked. It needs no game."""

import os
import struct
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from msgspec.structs import astuple

from tickwire.base.errors import ArgumentError, Error, FormatError
from tickwire.base.identity import MATCH_MODE, Identity
from tickwire.base.text import printable
from tickwire.model.declaration import GameSpec
from tickwire.replay import records
from tickwire.replay.blocks import damaged, read_records
from tickwire.replay.records import MAX_TICKS, Check, End, ReplayHeader, TickBatch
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
        self.checked_ticks = array("q")
        self.short_digests = array("H")
        # Batches and repairs stay encoded, at as little as a twentieth of the memory, until they are needed.
        self._repairs: dict[int, bytes] = {}
        self._batches: list[bytes] = []
        self._batch_starts = array("q")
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

    def require_game(self, spec: GameSpec) -> None:
        """Raises FormatError unless the match was played with these declarations."""
        recorded = Identity(MATCH_MODE, *astuple(self.header))
        if problem := spec.identity().mismatch(
            recorded, "the replay", "Open it with the code that recorded it."
        ):
            raise FormatError(problem)

    def tick_inputs(self, start: int | None = None) -> Iterator[TickInput]:
        """The tick input of each tick from `start` on, or from the first."""
        start = self.first.tick if start is None else start
        for index in range(max(bisect_right(self._batch_starts, start) - 1, 0), len(self._batches)):
            batch = self._batch(index)
            for offset in range(max(start - self._batch_starts[index], 0), batch.count):
                yield batch.tick_inputs.get(offset, _NO_INPUT)

    def checks(self) -> Iterator[Check]:
        """In order. Together they cover `checked_ticks`."""
        for index in range(len(self._batches)):
            yield from self._batch(index).checks

    def origin(self, tick: int) -> int:
        """The tick of the last checkpoint, at or before `tick`, from which the match itself played on."""
        index = bisect_right(self.repairs, tick)
        return self.repairs[index - 1] if index else self.first.tick

    def checkpoint(self, origin: int) -> Checkpoint:
        checkpoint = records.decode(self._repairs[origin]) if origin in self._repairs else self.first
        assert isinstance(checkpoint, Checkpoint)
        return checkpoint

    def next_digest(self, tick: int) -> tuple[int, int] | None:
        """The first checked tick from `tick` on, and the short digest of the state after it."""
        index = bisect_left(self.checked_ticks, tick)
        if index == len(self.checked_ticks):
            return None
        return self.checked_ticks[index], self.short_digests[index]

    def _batch(self, index: int) -> TickBatch:
        batch = records.decode(self._batches[index])
        assert isinstance(batch, TickBatch)
        return batch

    def _add(self, data: bytes) -> None:
        match records.decode(data) if self.reason is None else None:
            case TickBatch(count, _, checks):
                self._batches.append(data)
                self._batch_starts.append(self.ticks)
                self.ticks += count
                if self.ticks - self.first.tick > MAX_TICKS:
                    raise FormatError(f"the replay is too long: it passes the limit of {MAX_TICKS:,} ticks")
                for check in checks:
                    self._add_check(check)
            case Checkpoint() as repair:
                self._repairs[repair.tick] = data
            case End(reason):
                self.reason = reason
            case _:
                raise damaged("its records are out of order")

    def _add_check(self, check: Check) -> None:
        previous = self.checked_ticks[-1] if self.checked_ticks else self.first.tick - 1
        ticks = list(accumulate(check.gaps, initial=previous))[1:]
        if not ticks or ticks[-1] >= self.ticks or len(check.short_digests) != 2 * len(ticks):
            raise damaged("its checksums do not fit its ticks")
        self.checked_ticks.extend(ticks)
        self.short_digests.extend(struct.unpack(f"<{len(ticks)}H", check.short_digests))


def _read_opening(encoded: Iterator[bytes]) -> tuple[ReplayHeader, Checkpoint]:
    match [records.decode(data) for _, data in zip(range(2), encoded, strict=False)]:
        case [ReplayHeader() as header, Checkpoint() as first] if first.tick <= MAX_FIRST_TICK:
            return header, first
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
