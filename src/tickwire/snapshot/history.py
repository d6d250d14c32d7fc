"""Recent snapshots, and the picture that they give of any moment. Clients draw by it, and servers rewind."""

import math
from bisect import bisect_right
from operator import attrgetter

from tickwire.snapshot.interpolation import Correction, Segment
from tickwire.snapshot.pictures import Picture
from tickwire.snapshot.schema import Schema, Snapshot

# Through loss, motion goes on for this long and then stops. Further guesses are more often wrong than right.
MAX_EXTRAPOLATION_SECONDS = 0.25
# With this many frames a second or fewer, a frame shows as soon as it comes. Only its floats take their time.
MAX_SPARSE_SEND_RATE = 5


class History:
    """Holds only real snapshots. Guesses are worked out from them when asked for, so news rewrites them all."""

    def __init__(self, schema: Schema, tick_rate: int, send_rate: int) -> None:
        self.is_sparse = send_rate <= MAX_SPARSE_SEND_RATE
        self.snapshots: list[Snapshot] = []
        self._schema = schema
        self._tick_rate, self._frame_ticks = tick_rate, math.ceil(tick_rate / send_rate)
        self._segment: Segment | None = None
        self._correction: Correction | None = None
        self._guessed_until = 0

    @property
    def horizon(self) -> float:
        """The last moment that may be guessed, in ticks."""
        return self.snapshots[-1].tick + MAX_EXTRAPOLATION_SECONDS * self._tick_rate

    def add(self, snapshot: Snapshot, drawn_at: float = 0.0) -> None:
        """If the moment `drawn_at` was a guess, pictures from there on close the gap to the truth gently."""
        guess = self.picture(drawn_at) if self.snapshots and drawn_at > self.snapshots[-1].tick else None
        self.snapshots.append(snapshot)
        if self.is_sparse:
            del self.snapshots[:-2]
        if guess is not None:
            self._guessed_until = snapshot.tick
            self._correction = Correction(guess, self._uncorrected(drawn_at), drawn_at / self._tick_rate)

    def forget_before(self, tick: float) -> None:
        del self.snapshots[: self._older_index(tick)]

    def drawn_tick(self, tick: float) -> float:
        """Motion goes on where frames were lost, but nothing is born or hit there, so those ticks do not count."""
        if self.is_sparse or tick >= self.snapshots[-1].tick:
            return self.snapshots[-1].tick
        index = self._older_index(tick)
        older, newer = self.snapshots[index], self.snapshots[min(index + 1, len(self.snapshots) - 1)]
        return tick if newer.tick - tick < self._frame_ticks else min(tick, older.tick)

    def picture(self, tick: float) -> Picture:
        picture = self._uncorrected(tick)
        return self._correction.apply(picture, tick / self._tick_rate) if self._correction else picture

    def _uncorrected(self, tick: float) -> Picture:
        index, segment = self._older_index(tick), self._segment
        older, newer = self.snapshots[index], self.snapshots[min(index + 1, len(self.snapshots) - 1)]
        if segment is None or segment.ticks != (older.tick, newer.tick):
            before = (
                segment.after
                if segment and segment.ticks[1] == older.tick
                else Picture.of(self._schema, older)
            )
            after = Picture.of(self._schema, newer)
            segment = self._segment = Segment(before, after, was_guessed=newer.tick <= self._guessed_until)
        tick = min(tick, self.horizon)
        return segment.from_newer(tick) if self.is_sparse else segment.at(tick)

    def _older_index(self, tick: float) -> int:
        after = bisect_right(self.snapshots, tick, key=attrgetter("tick"))
        return max(0, min(after - 1, len(self.snapshots) - 2))
