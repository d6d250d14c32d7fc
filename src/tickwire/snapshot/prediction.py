"""The player's own entity, run ahead of the newest frame on the input that the server is about to apply."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tickwire.base.errors import StateError
from tickwire.model.commands import Codec
from tickwire.model.inputs import InputQueue
from tickwire.snapshot.frames import Frame
from tickwire.snapshot.interpolation import Correction, Picture, Segment
from tickwire.snapshot.schema import Schema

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
            self.reconcile(self._frame, lead)

    def avatar(self, lead: float) -> dict[int, Any]:
        """The avatar under its id, or nothing if the newest frame has none."""
        picture = self._picture(lead)
        return {} if picture is None else self._schema.build(picture)

    def reconcile(self, frame: Frame | None, lead: float) -> None:
        """Predicts afresh from `frame`, and fades out the difference from what was drawn."""
        drawn = self._picture(lead)
        self._frame, self._segment, self._correction = frame, None, None
        while frame and self._changes and self._changes[0][0] < frame.snapshot.tick:
            self._held = self._changes.pop(0)[1]
        known = self._picture(lead)
        if drawn is not None and known is not None:
            self._correction = Correction(self._schema, drawn, known, lead / self._tick_rate)

    def _picture(self, lead: float) -> Picture | None:
        if self._frame is None or self._frame.avatar is None:
            return None
        lead = max(lead, self._frame.snapshot.tick)
        if self._segment is None or self._segment.ticks[0] != int(lead):
            self._segment = self._replay(self._frame, self._frame.avatar, int(lead))
        if self._segment is None:
            return None
        picture = self._segment.from_newer(lead)
        return self._correction.apply(picture, lead / self._tick_rate) if self._correction else picture

    def _replay(self, frame: Frame, avatar: int, last_tick: int) -> Segment | None:
        """From the frame to the end of `last_tick`, through the same kind of queue as the server's."""
        entity = self._schema.entities(frame.snapshot.showing(np.array([avatar], np.int64))).get(avatar)
        if entity is None:
            return None
        queue, changes = InputQueue(self._inputs), self._changes[::-1]
        queue.load([self._held])
        for tick in range(frame.snapshot.tick, last_tick + 1):
            while changes and changes[-1][0] <= tick:
                queue.push(changes.pop()[1])
            before, entity = entity, self._predict(copy.copy(entity), queue.next_tick(), 1 / self._tick_rate)
            if type(entity) is not type(before):
                raise StateError(
                    "predict", f"must return a {type(before).__name__}, not {type(entity).__name__}"
                )
        snapshot = self._schema.snapshot
        return Segment(
            self._schema, snapshot(last_tick, {avatar: before}), snapshot(last_tick + 1, {avatar: entity})
        )
