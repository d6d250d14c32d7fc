"""Plays a replay in the game's own `draw`, with pause, speed and a bar to seek."""

import math
import os
import traceback
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import pygame
from pygame import Rect, Surface

import tickwire as tw
from tickwire.pygame import paint
from tickwire.pygame.paint import ACCENT, BAD, FLOOR, GREY, NIGHT, RULE, WHITE
from tickwire.pygame.recorded import open_recorded
from tickwire.pygame.rows import Button, sentence
from tickwire.pygame.smoothing import Smoother
from tickwire.pygame.window import Canvas, Events, run_window

SPEEDS = 0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0
SKIP_SECONDS = 5
# A frame that took longer, as after a far seek, moves the replay by only this much.
MAX_FRAME_SECONDS = 0.1

_CONTROLS_HEIGHT = 62
_HINTS = "Space: pause    Left, Right: 5 s    Comma, full stop: one tick    Up, Down: speed    Tab: player"


def watch(
    path: str | os.PathLike[str],
    game_class: type,
    draw: Callable[[Surface, Any], object],
    size: tuple[int, int],
    smooth: bool,
    settings: Mapping[str, Any],
) -> None:
    """Opens a window in which the picture has its own size, above the controls."""
    viewer = Viewer(path, game_class, draw, size, smooth, settings)
    height = size[1] + round(_CONTROLS_HEIGHT * paint.scale_of(Surface(size)))
    run_window((size[0], height), f"{game_class.__name__} - {os.path.basename(path)}", viewer.frame)


class Viewer:
    def __init__(
        self,
        path: str | os.PathLike[str],
        game_class: type,
        draw: Callable[[Surface, Any], object],
        size: tuple[int, int],
        smooth: bool = True,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.session = open_recorded(path, game_class, settings or {})
        self._draw, self._canvas, self._smooth = draw, Canvas(size), smooth
        self._smoother = Smoother()
        self._speed, self._is_paused, self._is_dragging = 1.0, False, False
        self._problem, self._has_draw_raised = "", False
        self._bar = Rect(0, 0, 0, 0)
        self._buttons: list[tuple[Rect, Button]] = []

    def frame(self, window: Surface, events: Events, seconds: float) -> bool:
        session = self.session
        for event in events:
            if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE):
                return False
            self._handle(event)
        if not self._is_paused and not self._is_dragging:
            ticks = min(seconds, MAX_FRAME_SECONDS) * self._speed * session.tick_rate
            session.position = min(session.position + ticks, session.last_tick)
            self._is_paused = session.position == session.last_tick
        self._catch_up()
        scale, (width, height) = paint.scale_of(window), window.get_size()
        controls = Rect(
            0, max(height - round(_CONTROLS_HEIGHT * scale), 1), width, round(_CONTROLS_HEIGHT * scale)
        )
        above = window.subsurface(0, 0, width, min(controls.top, height))
        self._canvas.fit(above)
        with self._canvas.as_display(), self._smoother.drawing(seconds) if self._smooth else nullcontext():
            failure = self._draw_game()
        self._canvas.show(above)
        self._draw_controls(window, controls, scale)
        if problem := self._problem or failure:
            _draw_problem(window, problem, scale)
        return True

    def _draw_game(self) -> str:
        """Live, `draw` never sees a tick on which its player is missing. Here it may, and the replay goes on."""
        try:
            self._draw(self._canvas.surface, self.session)
        except Exception as error:
            if not self._has_draw_raised:
                self._has_draw_raised = True
                traceback.print_exception(error)
            return (
                f"draw raised {error!r} for {self.session.player_name} on this tick. Tab changes the player."
            )
        return ""

    def _catch_up(self) -> None:
        """Stops before the tick on which the game raises, or no longer plays as recorded."""
        session, good = self.session, self.session.tick
        try:
            self._smoother.update(session)
        except (tw.StepError, tw.FormatError) as error:
            self._problem, self._is_paused = sentence(str(error)), True
            last_good = error.tick if isinstance(error, tw.StepError) else good
            self._seek(min(last_good, math.ceil(session.position) - 1), keep_problem=True)
            self._catch_up()

    def _seek(self, tick: float, *, keep_problem: bool = False) -> None:
        self.session.position = min(max(round(tick), self.session.first_tick), self.session.last_tick)
        self._smoother = Smoother()
        self._problem *= keep_problem

    def _toggle(self) -> None:
        if self.session.position == self.session.last_tick:
            self._seek(self.session.first_tick)
        self._is_paused = not self._is_paused

    def _step(self, ticks: int) -> None:
        self._is_paused = True
        self._seek(math.ceil(self.session.position) + ticks)

    def _change_speed(self, steps: int) -> None:
        self._speed = SPEEDS[min(max(SPEEDS.index(self._speed) + steps, 0), len(SPEEDS) - 1)]

    def _handle(self, event: pygame.event.Event) -> None:
        session = self.session
        if event.type == pygame.KEYDOWN:
            skip = SKIP_SECONDS * session.tick_rate
            actions: dict[int, Callable[[], None]] = {
                pygame.K_SPACE: self._toggle,
                pygame.K_LEFT: lambda: self._seek(session.position - skip),
                pygame.K_RIGHT: lambda: self._seek(session.position + skip),
                pygame.K_HOME: lambda: self._seek(session.first_tick),
                pygame.K_END: lambda: self._seek(session.last_tick),
                pygame.K_COMMA: lambda: self._step(-1),
                pygame.K_PERIOD: lambda: self._step(1),
                pygame.K_UP: lambda: self._change_speed(1),
                pygame.K_DOWN: lambda: self._change_speed(-1),
                pygame.K_TAB: session.next_player,
            }
            actions.get(event.key, lambda: None)()
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._is_dragging = self._bar.inflate(16, 20).collidepoint(event.pos)
            for area, button in self._buttons:
                if area.collidepoint(event.pos):
                    button.activate()
        elif event.type == pygame.MOUSEBUTTONUP:
            self._is_dragging = False
        if self._is_dragging and event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION):
            share = (event.pos[0] - self._bar.left) / max(self._bar.width, 1)
            self._seek(session.first_tick + share * (session.last_tick - session.first_tick))

    def _draw_controls(self, window: Surface, area: Rect, scale: float) -> None:
        session, margin = self.session, round(12 * scale)
        window.fill(FLOOR, area)
        self._bar = bar = Rect(margin, area.top + 10 * scale, area.width - 2 * margin, 6 * scale)
        share = (session.position - session.first_tick) / max(session.last_tick - session.first_tick, 1)
        pygame.draw.rect(window, RULE, bar, border_radius=bar.height)
        pygame.draw.rect(
            window, ACCENT, (bar.topleft, (bar.width * share, bar.height)), border_radius=bar.height
        )
        knob = Rect(0, 0, 14 * scale, 14 * scale)
        knob.center = round(bar.left + bar.width * share), bar.centery
        paint.box(window, knob, WHITE, radius=7 * scale)
        left, top, height, size = float(margin), area.top + 27 * scale, 28 * scale, 13 * scale
        self._buttons = []
        for width, button in (
            (64, Button("Play" if self._is_paused else "Pause", self._toggle)),
            (28, Button("\N{EN DASH}", lambda: self._change_speed(-1))),
            (58, Button(f"{self._speed:g}\N{MULTIPLICATION SIGN}", lambda: setattr(self, "_speed", 1.0))),
            (28, Button("+", lambda: self._change_speed(1))),
            (110, Button(session.player_name, session.next_player)),
        ):
            place = Rect(left, top, width * scale, height)
            button.draw(window, place, scale * 0.85, not self._buttons)
            self._buttons.append((place, button))
            left = place.right + 4 * scale
        middle, time = top + height / 2, f"{self._time(session.tick)} / {self._time(session.last_tick)}"
        room = area.right - margin - left
        if room > 200 * scale:
            time = f"tick {session.tick}     {time}"
        paint.text(window, time, size, midright=(area.right - margin, middle))
        if paint.width_of(_HINTS, 10 * scale) < room - 150 * scale:
            paint.text(window, _HINTS, 10 * scale, GREY, midleft=(left + 6 * scale, middle))

    def _time(self, tick: int) -> str:
        minutes, seconds = divmod(tick // self.session.tick_rate, 60)
        return f"{minutes}:{seconds:02}"


def _draw_problem(window: Surface, problem: str, scale: float) -> None:
    size, margin = 13 * scale, round(12 * scale)
    lines = paint.wrapped(problem, size, window.get_width() - 4 * margin)[:6]
    card = Rect(margin, margin, window.get_width() - 2 * margin, 2 * margin + 18 * scale * len(lines))
    paint.box(window, card, NIGHT, BAD, 10 * scale, 240)
    for index, line in enumerate(lines):
        paint.text(window, line, size, BAD, topleft=(2 * margin, 2 * margin + 18 * scale * index))
