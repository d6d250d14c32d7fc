"""Turns a running match into the bytes of its replay.

- If the match never starts: The file is removed, so the name is free for the next attempt. Another file that has taken
  the name meanwhile is left alone.
- If the file is removed, or another is copied onto it: One warning on the `tickwire` logger. The match goes on without
  a replay. A file that is only renamed is recorded to its end.
- If the disk fills, or the replay reaches a limit: One warning on the `tickwire` logger. The match goes on, and the
  file plays up to there.
"""

import logging
import struct
from collections.abc import Iterable, Sequence
from itertools import pairwise

from tickwire.base.errors import EndReason, FormatError
from tickwire.model.declaration import GameSpec
from tickwire.model.schema import Schema
from tickwire.replay import records
from tickwire.replay.blocks import HEADER, BlockWriter
from tickwire.replay.records import (
    MAX_BATCH_TICKS,
    MAX_CODE_BYTES,
    MAX_TICKS,
    Check,
    Code,
    End,
    Record,
    ReplayHeader,
    TickBatch,
)
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.sim.digests import combine
from tickwire.state.envelope import Name
from tickwire.state.stored import definitions_of

# A batch is written early once its commands take this much, so that it never nears its limit.
_FULL_BATCH_BYTES = 64 << 10
_NO_INPUT = TickInput()
_FULL = "the replay has reached its size limit"

_log = logging.getLogger("tickwire")


class Recorder:
    """Holds half a second of the match at most. It never writes a file that a reader would refuse."""

    def __init__(self, spec: GameSpec) -> None:
        self._spec = spec
        self._defined: set[Name] = set()
        self._code_bytes = 0
        self._blocks = BlockWriter()
        self._output = [HEADER]
        self._stopped = False
        self._unwritten_first: Checkpoint | None = None
        self._first_tick = self._next_tick = 0
        self._last_checked_tick = -1
        self._ticks_per_batch = 1
        self._start_batch()
        self._write(ReplayHeader(spec.game_class.__name__, spec.version, spec.fingerprint))

    def begin(self, first: Checkpoint) -> None:
        """Until a tick is recorded another may replace it, as when the host changes during a join."""
        self._first_tick = self._next_tick = first.tick
        self._last_checked_tick = first.tick - 1
        self._ticks_per_batch = min(max(first.tick_rate // 2, 1), MAX_BATCH_TICKS)
        self._unwritten_first = first

    def tick(self, tick_input: TickInput) -> None:
        """The next confirmed tick, just before it runs."""
        self._write_first()
        if self._next_tick - self._first_tick == MAX_TICKS:
            self.stop(_FULL)
        if tick_input != _NO_INPUT:
            self._tick_inputs[self._count] = tick_input
            self._payload_bytes += sum(len(payload) for _, payload in tick_input.payloads)
        self._count += 1
        self._next_tick += 1
        if self._count == self._ticks_per_batch or self._payload_bytes >= _FULL_BATCH_BYTES:
            self._end_batch()

    def checked(
        self, digests: Sequence[tuple[int, int]], agreed: int | None, names: Iterable[Name] = ()
    ) -> None:
        """(tick, checksum after it) pairs, ascending. `agreed` is their combination, if all confirmed it.

        Ticks that are not in the replay, or not after the last one checked, are passed over. `names` are those that the
        checked states held.
        """
        if self._defined:
            self._define(names)
        fresh = [pair for pair in digests if self._last_checked_tick < pair[0] < self._next_tick]
        for start in range(0, len(fresh), MAX_BATCH_TICKS):
            part = fresh[start : start + MAX_BATCH_TICKS]
            ticks = [self._last_checked_tick, *(tick for tick, _ in part)]
            self._checks.append(
                Check(
                    [later - earlier for earlier, later in pairwise(ticks)],
                    struct.pack(f"<{len(part)}H", *(records.shorten(checksum) for _, checksum in part)),
                    agreed if agreed is not None and len(part) == len(digests) else combine(part),
                    agreed is not None,
                )
            )
            self._last_checked_tick = ticks[-1]
            if len(self._checks) == MAX_BATCH_TICKS:
                self._end_batch()

    def repaired(self, checkpoint: Checkpoint) -> None:
        """A repair's winning state, before or after the tick that it belongs to."""
        self._write_first()
        self._define(checkpoint.names())
        self._write(checkpoint)

    def finish(self, reason: EndReason) -> None:
        self._write_first()
        self._end_batch()
        self._write(End(str(reason)))
        self._stopped = True

    def stop(self, why: str) -> None:
        """Ends the replay while the match goes on. That leaves it incomplete, and a warning says `why`."""
        self._write_first()
        self._end_batch()
        self._give_up(why)

    def take(self) -> bytes:
        """What to append to the file now."""
        output, self._output = self._output, []
        return b"".join(output)

    def _write_first(self) -> None:
        first, self._unwritten_first = self._unwritten_first, None
        if first is None:
            return
        try:
            schema = Schema.of(self._spec).encode()
        except FormatError as error:
            self._give_up(str(error).removesuffix("."))
        else:
            self._write(first)
            self._define(first.names(), schema)

    def _define(self, names: Iterable[Name], schema: str = "") -> None:
        fresh = sorted(set(names) - self._defined)
        self._defined.update(fresh)
        if fresh and ((definitions := definitions_of(self._spec.game_class, fresh)) or schema):
            self._write(Code(definitions, schema))

    def _start_batch(self) -> None:
        self._count = self._payload_bytes = 0
        self._tick_inputs: dict[int, TickInput] = {}
        self._checks: list[Check] = []

    def _end_batch(self) -> None:
        if self._count or self._checks:
            self._write(TickBatch(self._count, self._tick_inputs, self._checks))
        self._start_batch()

    def _write(self, record: Record) -> None:
        if self._stopped:
            return
        data = records.encode(record)
        self._code_bytes += len(data) * isinstance(record, Code)
        if self._code_bytes <= MAX_CODE_BYTES and self._blocks.fits(data) and records.is_within_limits(data):
            self._output.append(self._blocks.pack(data))
        else:
            self._give_up(_FULL)

    def _give_up(self, why: str) -> None:
        if not self._stopped:
            _log.warning(
                "recording stopped near tick %d: %s. It plays up to there, and the match goes on.",
                self._next_tick,
                why,
            )
        self._stopped = True
