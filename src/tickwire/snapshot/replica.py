"""A client's copy of the world: messages and the time go in, entities and events come out."""

import math
from collections import Counter
from functools import cached_property
from typing import Any

from tickwire.base.errors import CommandError, EndReason, FormatError, ProtocolError, StateError
from tickwire.base.pacing import MatchTime
from tickwire.base.text import printable
from tickwire.model.declaration import GameSpec
from tickwire.model.events import (
    Effect,
    Ended,
    Event,
    PlayerAbsent,
    PlayerBack,
    PlayerJoined,
    PlayerLeft,
    Rejected,
    Started,
)
from tickwire.model.tick import MAX_EFFECTS_PER_TICK
from tickwire.snapshot.clock import ServerClockEstimate
from tickwire.snapshot.delta import DeltaCodec
from tickwire.snapshot.frames import Frame, FrameReceiver, UselessFrameError
from tickwire.snapshot.history import History
from tickwire.snapshot.messages import (
    FRAME,
    GAME_OVER,
    MODEL,
    Absence,
    Channel,
    Command,
    Emitted,
    Finished,
    Joined,
    Left,
    ModelHeld,
    Said,
    Slow,
    Speed,
    Welcome,
    read_from_server,
)
from tickwire.snapshot.prediction import MAX_PREDICTION_SECONDS, Predictor
from tickwire.snapshot.schema import Schema, Snapshot
from tickwire.snapshot.userframes import UserFrameSender
from tickwire.state import restore

USERFRAMES_PER_SECOND = 15
# However the clock errs, no older frames than this are kept for drawing.
MAX_HISTORY_SECONDS = 3.0
# Events wait for the first frame so that Started leads them. Past this many they stop waiting.
MAX_EARLY_EVENTS = MAX_EFFECTS_PER_TICK
# A loop whose frames take longer than this, on average, is a slow computer.
SLOW_FRAME_SECONDS = 0.1

_MALFORMED: dict[int | None, str] = {FRAME: "bad_frame", MODEL: "bad_model"}


class Latest:
    """The newest frame, exactly as the server had it for this player when `server.tick` was `tick`."""

    def __init__(self, schema: Schema, snapshot: Snapshot) -> None:
        self.tick = snapshot.tick
        self._schema = schema
        self._snapshot = snapshot

    @cached_property
    def entities(self) -> dict[int, Any]:
        """The entities that this player was sent, by id."""
        return self._schema.entities(self._snapshot)

    def __repr__(self) -> str:
        return f"<frame of tick {self.tick}>"


class _Scene:
    """What is drawn: the others from history, and the avatar by prediction."""

    def __init__(self, spec: GameSpec, schema: Schema, welcome: Welcome, held_input: Any) -> None:
        self.clock = ServerClockEstimate(welcome.tick_rate, welcome.send_rate)
        self.tick_rate = welcome.tick_rate
        self._schema = schema
        self._history = History(schema, welcome.tick_rate)
        self._predictor: Predictor | None = None
        if schema.predicts:
            self._predictor = Predictor(schema, spec.game_class.predict, spec.input, welcome.tick_rate)
            self._predictor.change_input(held_input, 0, 0)
        self._newest: Frame | None = None
        self._has_new_frame = False
        # An avatar that was removed, and the tick of the first frame without it.
        self._removed_avatar: tuple[int, int] | None = None

    @property
    def tick_for_input(self) -> int:
        """Without an avatar to keep in step, a tick that has passed: the server then acts at once."""
        if self._predictor and self._newest and self._newest.avatar is not None:
            return self._predictor.tick_for_input(self.clock.lead)
        return self._newest.snapshot.tick if self._newest else 0

    def change_input(self, value: Any, tick: int) -> None:
        if self._predictor:
            self._predictor.change_input(value, tick, self.clock.lead)

    def add(self, frame: Frame) -> None:
        self._history.add(frame.snapshot, self.clock.view)
        self._history.forget_before(
            max(self.clock.view, frame.snapshot.tick - MAX_HISTORY_SECONDS * self.tick_rate)
        )
        avatar = self._newest.avatar if self._newest else None
        if avatar is not None and not frame.snapshot.holds(avatar):
            self._removed_avatar = avatar, frame.snapshot.tick
        self._newest, self._has_new_frame = frame, True

    def advance(self, now: float, rtt: float) -> None:
        if self._newest is None:
            return
        tick = self._newest.snapshot.tick
        if self._has_new_frame:
            self._has_new_frame = False
            self.clock.observe(now, tick)
            if self._predictor:
                self._predictor.reconcile(self._newest, self.clock.lead)
        self.clock.advance(now, rtt, self._history.horizon, tick + MAX_PREDICTION_SECONDS * self.tick_rate)

    def entities(self) -> dict[int, Any]:
        entities = self._schema.build(self._history.picture(self.clock.view))
        if self._removed_avatar and self.clock.view < self._removed_avatar[1]:
            # It was drawn in the future, so its past would be a leap backwards.
            entities.pop(self._removed_avatar[0], None)
        return entities | self._predictor.avatar(self.clock.lead) if self._predictor else entities


class Replica:
    def __init__(self, spec: GameSpec, schema: Schema, channel: Channel, drops: Counter[str]) -> None:
        self.welcome: Welcome | None = None
        self.latest: Latest | None = None
        self.ended: Ended | None = None
        self._spec = spec
        self._schema = schema
        self._channel = channel
        self._drops = drops
        self._frames = FrameReceiver(DeltaCodec(schema))
        self._input = UserFrameSender(spec.input)
        self._scene: _Scene | None = None
        self._drawn: dict[int, Any] | None = None
        self._events: list[Event] = []
        self._userframe_due = self._last_userframe = -math.inf
        self._switch_sent = 0
        # Lines of chat, for the layer above to take.
        self.said: list[Said] = []
        self._time = MatchTime()
        self._now: float | None = None
        self._frame_seconds = 0.0

    @property
    def entities(self) -> dict[int, Any]:
        if self._scene is None or self.latest is None:
            return {}
        if self._drawn is None:
            self._drawn = self._scene.entities()
        return self._drawn

    @property
    def due_at(self) -> float:
        return self._userframe_due if self._scene else math.inf

    def send(self, command: object, running: bool) -> bool:
        payload = self._spec.commands.encode(command)
        if not (running and self._scene and self.latest):
            return False
        if not self._channel.send(
            Command(self._scene.tick_for_input, self._scene.clock.view, payload).encode()
        ):
            raise CommandError("too many commands are waiting for the server. Send fewer, or smaller ones.")
        return True

    def set_input(self, value: object) -> None:
        scene = self._scene
        tick, view = (scene.tick_for_input, scene.clock.view) if scene else (0, 0.0)
        if self._input.set(value, tick, view) and scene:
            scene.change_input(self._input.value, tick)
            # A mouse changes with every drawn picture, and the server can use only one value a tick.
            pause = 0.0 if self._input.switch_waiting > self._switch_sent else 0.9 / scene.tick_rate
            self._userframe_due = min(self._userframe_due, self._last_userframe + pause)

    def update(self, now: float) -> list[Event]:
        self._drawn = None
        self._measure_frame(now)
        for message in self._channel.receive():
            if not self.ended:
                self._receive(message)
        if self._scene:
            self._scene.advance(self._time.at(now), self._channel.rtt * self._time.speed)
            if now >= self._userframe_due:
                self._send_userframe(now, self._scene)
        if self.latest is None and len(self._events) < MAX_EARLY_EVENTS:
            return []
        events, self._events = self._events, []
        return events

    def _measure_frame(self, now: float) -> None:
        was_slow = self._frame_seconds > SLOW_FRAME_SECONDS
        # One long hitch does not make a slow computer.
        seconds = 0.0 if self._now is None else min(now - self._now, 3 * SLOW_FRAME_SECONDS)
        self._now, self._frame_seconds = now, self._frame_seconds + (seconds - self._frame_seconds) / 8
        if was_slow != (self._frame_seconds > SLOW_FRAME_SECONDS):
            self._channel.send(Slow(not was_slow).encode())

    def _send_userframe(self, now: float, scene: _Scene) -> None:
        frames, interval = self._frames, 1 / USERFRAMES_PER_SECOND
        self._channel.send_latest(
            self._input.userframe(
                frames.tick, frames.needs_whole, scene.clock.view, with_changes=not self._channel.busy
            )
        )
        on_schedule = self._last_userframe + interval / 2 < self._userframe_due > now - interval
        self._userframe_due = (self._userframe_due if on_schedule else now) + interval
        self._last_userframe = now
        if self._input.switch_waiting > self._switch_sent:
            # One early repeat, so that a single loss hardly delays a key.
            self._switch_sent, self._userframe_due = self._input.switch_waiting, now + interval / 5

    def _receive(self, message: bytes) -> None:
        kind = message[0] if message else None
        try:
            if kind == FRAME:
                self._receive_frame(message)
            elif kind == MODEL:
                self._channel.send(ModelHeld(self._frames.receive_model(message)).encode())
            else:
                self._receive_control(read_from_server(message))
        except UselessFrameError as useless:
            self._drops[str(useless)] += 1
        except (ProtocolError, FormatError, StateError):
            self._drops[_MALFORMED.get(kind, "bad_message")] += 1

    def _receive_frame(self, message: bytes) -> None:
        if self._scene is None:
            raise UselessFrameError("early_frame")
        if self._frames.needs_whole:
            self._userframe_due = -math.inf
        frame = self._frames.receive(message)
        if self.latest is None:
            self._events.insert(0, Started())
        self.latest = Latest(self._schema, frame.snapshot)
        self._input.confirm(frame.input_held)
        self._scene.add(frame)

    def _receive_control(self, control: object) -> None:
        match control:
            case Welcome(players=players):
                if self.welcome:
                    raise ProtocolError("a second welcome")
                self.welcome, self._scene = (
                    control,
                    _Scene(self._spec, self._schema, control, self._input.value),
                )
                self._events += [PlayerJoined(player, printable(name)) for player, name in players.items()]
            case Joined(player, name):
                self._events.append(PlayerJoined(player, printable(name)))
            case Left(player, reason):
                self._events.append(PlayerLeft(player, reason))
            case Emitted(tick, capture, False):
                self._events.append(Effect(restore(capture, self._spec.game_class), tick))
            case Emitted(_, capture):
                pair = restore(capture, self._spec.game_class)
                if not (isinstance(pair, tuple) and len(pair) == 2):
                    raise ProtocolError("a rejection is not a command and a reason")
                self._events.append(Rejected(*pair))
            case Absence(player, is_absent):
                self._events.append((PlayerAbsent if is_absent else PlayerBack)(player))
            case Speed(percent):
                self._time.set_speed(self._now or 0.0, percent)
            case Said():
                self.said.append(control)
            case Finished(capture):
                self.ended = Ended(EndReason.finished, GAME_OVER, restore(capture, self._spec.game_class))
