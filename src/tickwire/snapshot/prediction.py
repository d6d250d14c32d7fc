"""The player's own entity, run ahead of the newest frame on the input that the server is about to apply."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from tickwire.base.errors import StateError
from tickwire.model.commands import Codec
from tickwire.model.inputs import InputQueue
from tickwire.snapshot.columns import Purpose
from tickwire.snapshot.frames import Frame
from tickwire.snapshot.interpolation import Correction, Segment, moving_rows
from tickwire.snapshot.pictures import Picture
from tickwire.snapshot.reading import snapshot_of_one
from tickwire.snapshot.schema import LIVES, Schema, Snapshot

# How far the avatar runs on without news. It is also the longest round trip that prediction hides.
MAX_PREDICTION_SECONDS = 1.0
# Changes of input kept for replay: several for each drawn picture of that second.
MAX_REPLAYED_INPUTS = 1024

# Input takes effect on the next tick, or on this one if it has barely begun. So it shows within one tick even
# while the clock runs slow, and takes back next to nothing of what was drawn.
_BARELY_BEGUN = 0.15


class Predictor:
    """Times are in ticks. The avatar at tick n is the one before tick number n runs."""

    def __init__(self, schema: Schema, predict: Callable[..., Any], inputs: Codec, tick_rate: int) -> None:
        self._schema = schema
        self._predict = predict
        self._inputs = inputs
        self._tick_rate = tick_rate
        self._frame: Frame | None = None
        self._course: _Course | None = None
        self._held = InputQueue(inputs).next_tick()
        self._changes: list[tuple[int, Any]] = []
        self._segment: Segment | None = None
        self._correction: Correction | None = None

    @staticmethod
    def tick_for_input(lead: float) -> int:
        return math.ceil(lead - _BARELY_BEGUN)

    def change_input(self, value: Any, tick: int, lead: float) -> None:
        self._changes.append((tick, value))
        if len(self._changes) > MAX_REPLAYED_INPUTS:
            self._held = self._changes.pop(0)[1]
        if tick <= lead:
            self._start_again(self.picture(lead), lead)

    def reconcile(self, frame: Frame, before: Snapshot, lead: float) -> None:
        """Predicts afresh from `frame`. `before` is an earlier snapshot, which shows how the others are moving."""
        drawn = self.picture(lead)
        self._frame, self._course = frame, _Course(self._schema, before, frame)
        while self._changes and self._changes[0][0] < frame.snapshot.tick:
            self._held = self._changes.pop(0)[1]
        self._start_again(drawn, lead)

    def picture(self, lead: float) -> Picture | None:
        """The avatar alone. None if there is none, or if it has become something that cannot be sent."""
        if self._frame is None or self._frame.avatar is None:
            return None
        lead = max(lead, self._frame.snapshot.tick)
        if self._segment is None or self._segment.ticks[0] != int(lead):
            self._segment = self._replay(self._frame.snapshot, self._frame.avatar, int(lead))
        if self._segment is None:
            return None
        picture = self._segment.from_newer(lead)
        return self._correction.apply(picture, lead / self._tick_rate) if self._correction else picture

    def _start_again(self, drawn: Picture | None, lead: float) -> None:
        """Fades out the difference from what was drawn."""
        self._segment = self._correction = None
        if drawn is not None and (known := self.picture(lead)) is not None:
            self._correction = Correction(drawn, known, lead / self._tick_rate)

    def _replay(self, snapshot: Snapshot, avatar: int, last_tick: int) -> Segment | None:
        """From the frame to the end of `last_tick`, through the same kind of queue as the server's."""
        schema, row = self._schema, snapshot.row_of(avatar)
        if row is None or self._course is None:
            return None
        entity = Picture.of(schema, snapshot.take(np.array([row]))).entities(Purpose.PREDICTED)[avatar]
        queue, changes, life = InputQueue(self._inputs), self._changes[::-1], int(snapshot.tags[row]) % LIVES
        queue.load([self._held])
        for tick in range(snapshot.tick, last_tick + 1):
            while changes and changes[-1][0] <= tick:
                queue.push(changes.pop()[1])
            if tick == last_tick:
                before = snapshot_of_one(schema, tick, avatar, entity, life)
            kind, world = type(entity), [self._course.at(tick + 1)] * schema.predicts_with_world
            entity = self._predict(copy.copy(entity), queue.next_tick(), 1 / self._tick_rate, *world)
            if type(entity) is not kind:
                raise StateError("predict", f"must return a {kind.__name__}, not {type(entity).__name__}")
        after = snapshot_of_one(schema, last_tick + 1, avatar, entity, life)
        return Segment(Picture.of(schema, before), Picture.of(schema, after)) if before and after else None


class _Course:
    """The others, if each goes on as it was going. Nothing is worked out until `predict` looks."""

    def __init__(self, schema: Schema, before: Snapshot, frame: Frame) -> None:
        self._schema, self._before, self._frame = schema, before, frame
        self._worlds: dict[int, Mapping[int, Any]] = {}

    def at(self, tick: int) -> Mapping[int, Any]:
        return self._worlds.setdefault(tick, _World(lambda: self._entities(tick)))

    @cached_property
    def _split(self) -> tuple[dict[int, Any], Segment]:
        """All the entities, and the line of those that move. Only these are built again for each tick."""
        schema, snapshot = self._schema, self._frame.snapshot
        before, after = Picture.of(schema, self._before), Picture.of(schema, snapshot)
        movers = Picture.of(schema, snapshot.take(moving_rows(before, after)))
        return after.entities(Purpose.DRAWN), Segment(before, movers)

    def _entities(self, tick: int) -> dict[int, Any]:
        everything, movers = self._split
        entities = everything | movers.from_newer(tick).entities(Purpose.DRAWN)
        entities.pop(self._frame.avatar, None)  # type: ignore[arg-type]
        return entities


class _World(Mapping[int, Any]):
    def __init__(self, build: Callable[[], dict[int, Any]]) -> None:
        self._build = build

    @cached_property
    def _entities(self) -> dict[int, Any]:
        return self._build()

    def __getitem__(self, entity: int) -> Any:
        return self._entities[entity]

    def __iter__(self) -> Iterator[int]:
        return iter(self._entities)

    def __len__(self) -> int:
        return len(self._entities)

    def values(self) -> Any:
        return self._entities.values()

    def items(self) -> Any:
        return self._entities.items()
