"""Recent snapshots, and the picture that they give of any moment. Clients draw by it, and servers rewind."""

from bisect import bisect_right
from operator import attrgetter

from tickwire.snapshot.interpolation import Correction, Picture, Segment
from tickwire.snapshot.schema import Schema, Snapshot

# Through loss, motion goes on for this long and then stops. Further guesses are more often wrong than right.
MAX_EXTRAPOLATION_SECONDS = 0.25


class History:
    """Holds only real snapshots. Guesses are worked out from them when asked for, so news rewrites them all."""

    def __init__(self, schema: Schema, tick_rate: int) -> None:
        self._schema = schema
        self._tick_rate = tick_rate
        self._snapshots: list[Snapshot] = []
        self._segment: Segment | None = None
        self._correction: Correction | None = None
        self._guessed_until = 0

    def __bool__(self) -> bool:
        return bool(self._snapshots)

    @property
    def horizon(self) -> float:
        """The last moment that may be guessed, in ticks."""
        return self._snapshots[-1].tick + MAX_EXTRAPOLATION_SECONDS * self._tick_rate

    def add(self, snapshot: Snapshot, drawn_at: float = 0.0) -> None:
        """If the moment `drawn_at` was a guess, pictures from there on close the gap to the truth gently."""
        guess = self.picture(drawn_at) if self and drawn_at > self._snapshots[-1].tick else None
        self._snapshots.append(snapshot)
        if guess is not None:
            self._guessed_until = snapshot.tick
            truth = self._uncorrected(drawn_at)
            self._correction = Correction(self._schema, guess, truth, drawn_at / self._tick_rate)

    def forget_before(self, tick: float) -> None:
        del self._snapshots[: self._older_index(tick)]

    def picture(self, tick: float) -> Picture:
        picture = self._uncorrected(tick)
        return self._correction.apply(picture, tick / self._tick_rate) if self._correction else picture

    def _uncorrected(self, tick: float) -> Picture:
        index = self._older_index(tick)
        pair = self._snapshots[index : index + 2]
        if self._segment is None or self._segment.ticks != (pair[0].tick, pair[-1].tick):
            self._segment = Segment(self._schema, pair[0], pair[-1])
        # An entity that was guessed onwards and proves to be gone has no true place to return to.
        return self._segment.at(min(tick, self.horizon), with_departing=tick >= self._guessed_until)

    def _older_index(self, tick: float) -> int:
        after = bisect_right(self._snapshots, tick, key=attrgetter("tick"))
        return max(0, min(after - 1, len(self._snapshots) - 2))
