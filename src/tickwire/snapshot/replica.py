"""A client's copy of the world: messages and the time go in, entities and events come out."""

import math
from collections import Counter, deque
from collections.abc import Callable
from functools import cached_property
from typing import Any

from tickwire.base.errors import CommandError, EndReason, FormatError, ProtocolError, StateError
from tickwire.base.pacing import LagCause, MatchTime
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
from tickwire.snapshot import messages as m
from tickwire.snapshot.columns import Purpose
from tickwire.snapshot.frames import Frame, FrameReceiver, UselessFrameError
from tickwire.snapshot.pictures import Picture
from tickwire.snapshot.scene import Scene, require_show
from tickwire.snapshot.schema import Schema, Snapshot
from tickwire.snapshot.userframes import UserFrameSender
from tickwire.state import restore

# While the server lacks a change of input. Otherwise a USERFRAME only answers a frame, at no higher a rate.
USERFRAMES_PER_SECOND = 15
# Events wait for the first frame so that Started leads them, and effects wait for their picture. Past this many
# they stop waiting.
MAX_EARLY_EVENTS = MAX_EFFECTS_PER_TICK
# An effect waits no longer than this, beyond the time between two frames.
MAX_EFFECT_WAIT_SECONDS = 0.6
# A loop whose frames take longer than this, on average, is a slow computer.
SLOW_FRAME_SECONDS = 0.1

_MALFORMED: dict[int | None, str] = {m.FRAME: "bad_frame", m.MODEL: "bad_model"}


class Latest:
    """The newest frame, exactly as the server had it for this player when `server.tick` was `tick`."""

    def __init__(self, schema: Schema, snapshot: Snapshot) -> None:
        self.tick = snapshot.tick
        self._schema = schema
        self._snapshot = snapshot

    @cached_property
    def entities(self) -> dict[int, Any]:
        """The entities that this player was sent, by id."""
        return Picture.of(self._schema, self._snapshot).entities(Purpose.LATEST)

    def __repr__(self) -> str:
        return f"<frame of tick {self.tick}>"


class Replica:
    def __init__(self, spec: GameSpec, schema: Schema, channel: m.Channel, drops: Counter[str]) -> None:
        self.welcome: m.Welcome | None = None
        self.options: Any = None
        self.latest: Latest | None = None
        self.ended: Ended | None = None
        self.names: dict[int, str] = {}
        self.lags: dict[int, tuple[int, int, LagCause] | None] = {}
        # Lines of chat, for the layer above to take.
        self.said: list[m.Said] = []
        # Since the last update. Time spent in `wait` does not make a slow computer.
        self.waited_seconds = 0.0
        self._spec = spec
        self._schema = schema
        self._channel = channel
        self._drops = drops
        self._frames = FrameReceiver(schema)
        self._input = UserFrameSender(spec.input)
        self._scene: Scene | None = None
        self._early_frame: Frame | None = None
        self._drawn: dict[int, Any] | None = None
        self._events: list[Event] = []
        # Each with the time at which it stops waiting for its picture.
        self._effects: deque[tuple[Effect, float]] = deque()
        self._userframe_due, self._last_userframe = math.inf, -math.inf
        self._switch_sent = self._shows = 0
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
        if self._scene is None:
            return math.inf
        effects_due = (self._now or 0.0) + 1 / self._scene.tick_rate if self._effects else math.inf
        return min(self._userframe_due, effects_due, self._effects[0][1] if self._effects else math.inf)

    def send(self, command: object, running: bool, show: Callable[[float], Any] | None = None) -> bool:
        payload, scene = self._spec.commands.encode(command), self._scene
        if show is not None:
            require_show(show, self._spec)
        if not (running and scene and self.latest and self.welcome and self.welcome.player is not None):
            return False
        serial = 0 if show is None else self._shows + 1
        if not self._channel.send(
            m.Command(scene.tick_for_input, scene.clock.view, payload, serial).encode()
        ):
            raise CommandError("too many commands are waiting for the server. Send fewer, or smaller ones.")
        if show is not None:
            self._shows, self._drawn = serial, None
            scene.show(serial, show)
        return True

    def set_input(self, value: object) -> None:
        scene = self._scene
        tick, view = (scene.tick_for_input, scene.clock.view) if scene else (0, 0.0)
        if self._input.set(value, tick, view) and scene:
            scene.change_input(self._input.value, tick)
            # A mouse changes with every drawn picture, and the server can use only one value a tick.
            self._answer_after(
                0.0 if self._input.switch_waiting > self._switch_sent else 0.9 / scene.tick_rate
            )

    def update(self, now: float) -> list[Event]:
        self._drawn = None
        self._measure_frame(now)
        for message in self._channel.receive():
            if not self.ended:
                self._receive(message)
        if scene := self._scene:
            scene.advance(self._time.at(now), self._channel.rtt * self._time.speed)
            if now >= self._userframe_due:
                self._send_userframe(now, scene)
            effects = self._effects
            while effects and (
                effects[0][0].tick + 1 <= scene.drawn_tick
                or now >= effects[0][1]
                or len(effects) > MAX_EARLY_EVENTS
            ):
                self._events.append(effects.popleft()[0])
        if self.latest is None and len(self._events) < MAX_EARLY_EVENTS:
            return []
        events, self._events = self._events, []
        return events

    def last_effects(self) -> list[Effect]:
        """Those whose picture will never be drawn, as the match is over."""
        effects, self._effects = self._effects, deque()
        return [effect for effect, _ in effects] if self.latest else []

    def _measure_frame(self, now: float) -> None:
        was_slow = self._frame_seconds > SLOW_FRAME_SECONDS
        # One long hitch does not make a slow computer.
        seconds = (
            0.0 if self._now is None else min(now - self._now - self.waited_seconds, 3 * SLOW_FRAME_SECONDS)
        )
        self._now, self.waited_seconds = now, 0.0
        self._frame_seconds += (seconds - self._frame_seconds) / 8
        if was_slow != (self._frame_seconds > SLOW_FRAME_SECONDS):
            self._channel.send(m.Slow(not was_slow).encode())

    def _answer_after(self, pause_seconds: float) -> None:
        self._userframe_due = min(self._userframe_due, self._last_userframe + pause_seconds)

    def _send_userframe(self, now: float, scene: Scene) -> None:
        failed, interval = self._frames.failed_tick, 1 / USERFRAMES_PER_SECOND
        tick = self._frames.tick if failed is None else failed
        self._channel.send_latest(
            self._input.userframe(
                tick, failed is not None, scene.clock.view, with_changes=not self._channel.busy
            )
        )
        self._last_userframe = now
        self._userframe_due = math.inf if self._input.is_confirmed else now + interval
        if self._input.switch_waiting > self._switch_sent:
            # One early repeat, so that a single loss hardly delays a key.
            self._switch_sent, self._userframe_due = self._input.switch_waiting, now + interval / 5

    def _receive(self, message: bytes) -> None:
        kind = message[0] if message else None
        try:
            if kind == m.FRAME:
                # A little early, since frames come unevenly.
                self._answer_after(0.7 / USERFRAMES_PER_SECOND)
                self._show(self._frames.receive(message))
            elif kind == m.MODEL:
                self._channel.send(m.ModelHeld(self._frames.receive_model(message)).encode())
            else:
                self._receive_control(m.read_from_server(message))
        except UselessFrameError as useless:
            self._drops[str(useless)] += 1
        except (ProtocolError, FormatError, StateError, CommandError):
            self._drops[_MALFORMED.get(kind, "bad_message")] += 1

    def _show(self, frame: Frame) -> None:
        if self._scene is None:
            self._early_frame = frame  # It has overtaken the welcome.
            return
        if self.latest is None:
            self._events.insert(0, Started())
        self.latest = Latest(self._schema, frame.snapshot)
        self._input.confirm(frame.input_held)
        self._scene.add(frame)

    def _greet(self, welcome: m.Welcome) -> None:
        if self.welcome:
            raise ProtocolError("a second welcome")
        self.options = self._spec.decode_options(welcome.options)
        self.welcome, self._scene = welcome, Scene(self._spec, self._schema, welcome, self._input.value)
        for player, name in welcome.players.items():
            self._receive_control(m.Joined(player, name))
        self._answer_after(0.0)
        if self._early_frame:
            self._show(self._early_frame)

    def _receive_control(self, control: object) -> None:
        match control:
            case m.Welcome():
                self._greet(control)
            case m.Joined(player, name):
                self._events += [] if player in self.names else [PlayerJoined(player, printable(name))]
                self.names[player], self.lags[player] = printable(name), (0, 0, LagCause.none)
            case m.Left(player, reason):
                self._events.append(PlayerLeft(player, reason))
                self.names.pop(player, None)
                self.lags.pop(player, None)
            case m.Lags(players):
                self.lags.update((player, players[player]) for player in players.keys() & self.names.keys())
            case m.Emitted(tick, capture, False):
                wait_seconds = MAX_EFFECT_WAIT_SECONDS + (1 / self.welcome.send_rate if self.welcome else 0)
                effect = Effect(restore(capture, self._spec.game_class), tick)
                self._effects.append((effect, (self._now or 0.0) + wait_seconds))
            case m.Emitted(_, capture):
                pair = restore(capture, self._spec.game_class)
                if not (isinstance(pair, tuple) and len(pair) == 2):
                    raise ProtocolError("a rejection is not a command and a reason")
                self._events.append(Rejected(*pair))
            case m.Settled() if self._scene:
                self._scene.settle(control)
            case m.Absence(player, is_absent):
                self._events.append((PlayerAbsent if is_absent else PlayerBack)(player))
            case m.Speed(percent):
                self._time.set_speed(self._now or 0.0, percent)
            case m.Said():
                self.said.append(control)
            case m.Finished(capture):
                self.ended = Ended(EndReason.finished, m.GAME_OVER, restore(capture, self._spec.game_class))
