"""What a client draws: the others from history, its avatar by prediction, and what its own commands `show`.

A client draws the past, just far enough back that the next frame has come 95% of the time. Through loss it
extrapolates. Guesses are never stored as frames: when the truth arrives they are worked out anew, and the difference
fades out.

The avatar is drawn in the future, at the tick on which input sent now will reach the server. Input and commands are
stamped with that tick and wait for it, so on a steady link there is nothing to correct. Each frame restarts the
prediction from the server's avatar, and any difference fades out. An avatar that is removed vanishes as soon as a
frame says so. One that stops being an avatar falls back to the others' time at half speed, as a shown shot does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tickwire.base.errors import ArgumentError
from tickwire.model.declaration import GameSpec
from tickwire.snapshot.clock import ServerClockEstimate
from tickwire.snapshot.columns import Purpose
from tickwire.snapshot.frames import Frame
from tickwire.snapshot.history import History
from tickwire.snapshot.interpolation import FADE_SECONDS, Correction
from tickwire.snapshot.messages import Settled, Welcome
from tickwire.snapshot.pictures import Picture
from tickwire.snapshot.prediction import MAX_PREDICTION_SECONDS, Predictor
from tickwire.snapshot.reading import snapshot_of_one
from tickwire.snapshot.schema import LIVES, Schema

# However the clock errs, no older frames than this are kept for drawing.
MAX_HISTORY_SECONDS = 3.0
# What `show` draws at one time, and for how long without word from the server. Past either, the oldest vanishes.
MAX_SHOWN = 256
MAX_SHOWN_SECONDS = 5.0
# Until the server names it, what is shown has an id from here up, which no entity can have.
FIRST_SHOWN_ID = 1 << 63

# An entity that was drawn ahead falls back to the others' time at half speed, so it never runs backwards.
_HANDOVER_FACTOR = 2


@dataclass
class _Shown:
    show: Callable[[float], Any]
    sent_at: float
    outcome: Settled | None = None


class Scene:
    def __init__(self, spec: GameSpec, schema: Schema, welcome: Welcome, held_input: Any) -> None:
        self.clock = ServerClockEstimate(welcome.tick_rate, welcome.send_rate)
        self.tick_rate = welcome.tick_rate
        self._schema = schema
        self._history = History(schema, welcome.tick_rate, welcome.send_rate)
        self._predictor: Predictor | None = None
        if schema.predicts:
            self._predictor = Predictor(schema, spec.game_class.predict, spec.input, welcome.tick_rate)
            self._predictor.change_input(held_input, 0, 0)
        self._newest: Frame | None = None
        self._reconciled: Frame | None = None
        # An avatar that was removed, and the tick of the first frame without it.
        self._removed_avatar: tuple[int, int] | None = None
        self._handovers: list[Correction] = []
        self._shown: dict[int, _Shown] = {}
        self._now = 0.0

    @property
    def tick_for_input(self) -> int:
        """Without an avatar to keep in step, a tick that has passed: the server then acts at once."""
        if self._predictor and self._newest and self._newest.avatar is not None:
            return self._predictor.tick_for_input(self.clock.lead)
        return self._newest.snapshot.tick if self._newest else 0

    @property
    def drawn_tick(self) -> float:
        """How many ticks had run in the world that is being drawn."""
        return self._history.drawn_tick(self.clock.view) if self._newest else 0

    def change_input(self, value: Any, tick: int) -> None:
        if self._predictor:
            self._predictor.change_input(value, tick, self.clock.lead)

    def show(self, serial: int, show: Callable[[float], Any]) -> None:
        self._shown[serial] = _Shown(show, self._now)
        if len(self._shown) > MAX_SHOWN:
            del self._shown[next(iter(self._shown))]

    def settle(self, outcome: Settled) -> None:
        if shown := self._shown.get(outcome.serial):
            shown.outcome = outcome

    def add(self, frame: Frame) -> None:
        history, view = self._history, self.clock.view
        if frame.still_until and self._newest:
            history.add(self._newest.snapshot.at(frame.still_until), view)
            self.clock.skip_to(frame.still_until)
        history.add(frame.snapshot, view)
        history.forget_before(max(view, frame.snapshot.tick - MAX_HISTORY_SECONDS * self.tick_rate))
        self._newest = frame

    def advance(self, now: float, rtt: float) -> None:
        self._now, frame = now, self._newest
        if frame is None:
            return
        tick = frame.snapshot.tick
        if frame is not self._reconciled:
            self.clock.observe(now, tick)
            if self._predictor:
                self._release_avatar(self._predictor, frame)
                self._predictor.reconcile(frame, self._history.snapshots[-2:][0], self.clock.lead)
            self._reconciled = frame
        self.clock.advance(now, rtt, self._history.horizon, tick + MAX_PREDICTION_SECONDS * self.tick_rate)
        if self._handovers:
            self._handovers = [each for each in self._handovers if each.ends_at > self._view_seconds]
        if self._shown:
            self._release_shown()

    def entities(self) -> dict[int, Any]:
        picture = self._history.picture(self.clock.view)
        for handover in self._handovers:
            picture = handover.apply(picture, self._view_seconds)
        entities = picture.entities(Purpose.DRAWN)
        if self._removed_avatar and self.clock.view < self._removed_avatar[1]:
            # It was drawn in the future, so its past would be a leap backwards.
            entities.pop(self._removed_avatar[0], None)
        if self._predictor and (avatar := self._predictor.picture(self.clock.lead)):
            entities.update(avatar.entities(Purpose.DRAWN))
        for serial, shown in self._shown.items():
            entities[FIRST_SHOWN_ID + serial] = shown.show(self._now - shown.sent_at)
        return entities

    @property
    def _view_seconds(self) -> float:
        return self.clock.view / self.tick_rate

    def _release_avatar(self, predictor: Predictor, frame: Frame) -> None:
        avatar = self._reconciled.avatar if self._reconciled else None
        if avatar is None:
            return
        if frame.snapshot.row_of(avatar) is None:
            if self._reconciled and self._reconciled.snapshot.row_of(avatar) is not None:
                self._removed_avatar = avatar, frame.snapshot.tick
        elif avatar != frame.avatar and (drawn := predictor.picture(self.clock.lead)):
            self._hand_over(drawn, (self.clock.lead - self.clock.view) / self.tick_rate)

    def _release_shown(self) -> None:
        snapshot = self._history.picture(self.clock.view).snapshot
        for serial, shown in list(self._shown.items()):
            outcome, seconds = shown.outcome, self._now - shown.sent_at
            if outcome and snapshot.tick > outcome.tick:
                del self._shown[serial]
                if outcome.entity is not None and (row := snapshot.row_of(outcome.entity)) is not None:
                    life = int(snapshot.tags[row]) % LIVES
                    if drawn := snapshot_of_one(self._schema, 0, outcome.entity, shown.show(seconds), life):
                        self._hand_over(Picture.of(self._schema, drawn), seconds)
            elif seconds > MAX_SHOWN_SECONDS:
                del self._shown[serial]

    def _hand_over(self, drawn: Picture, ahead_seconds: float) -> None:
        duration = max(FADE_SECONDS, _HANDOVER_FACTOR * min(ahead_seconds, MAX_PREDICTION_SECONDS))
        self._handovers.append(
            Correction(drawn, self._history.picture(self.clock.view), self._view_seconds, duration)
        )


def require_show(show: object, spec: GameSpec) -> None:
    example = "as in show=lambda seconds: Shot(x + speed * seconds)"
    if not callable(show):
        raise ArgumentError(f"show= takes a function of the seconds since the command was sent, {example}")
    try:
        entity = show(0.0)
    except TypeError as error:
        raise ArgumentError(
            f"show= raised {error!r}. It is given the seconds since the command, {example}"
        ) from error
    if type(entity) not in spec.replicated:
        raise ArgumentError(
            f"show= must return an entity of a class in @tw.game(replicated=...), not {type(entity).__name__}"
        )
