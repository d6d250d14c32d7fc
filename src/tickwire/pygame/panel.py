"""A card of rows that fits any window, and works by keyboard and by mouse."""

from collections.abc import Sequence

import pygame
from pygame import Rect, Surface

from tickwire.pygame import paint
from tickwire.pygame.rows import Field, Row

# A row, or several side by side.
Line = Row | tuple[Row, ...]

ENTER_KEYS = pygame.K_RETURN, pygame.K_KP_ENTER
_WIDTH, _PADDING, _GAP, _MARGIN = 440, 22, 8, 8


class Panel:
    """It holds only the focus and the scrolling. Its owner passes the rows as they are now."""

    def __init__(self, focus: object = None) -> None:
        self._focus = focus
        self._scroll = 0.0
        self._follows_focus = True
        self._drawn: list[tuple[Rect, object]] = []

    def handle(self, event: pygame.event.Event, lines: Sequence[Line]) -> None:
        rows = _focusable(lines)
        if not rows:
            return
        row = self._focused(rows)
        if event.type == pygame.MOUSEWHEEL:
            self._scroll, self._follows_focus = self._scroll - 40 * event.y, False
        elif event.type in (pygame.MOUSEMOTION, pygame.MOUSEBUTTONDOWN):
            self._point(event, rows, row)
        elif event.type == pygame.KEYDOWN and (step := _step_of(event)):
            self._move(rows, row, step)
        elif event.type == pygame.KEYDOWN and event.key in ENTER_KEYS and isinstance(row, Field):
            row.submit() if row.submit else self._move(rows, row, 1)
        elif isinstance(row, Field):
            row.handle(event)
        elif event.type == pygame.KEYDOWN and event.key in (*ENTER_KEYS, pygame.K_SPACE):
            row.activate()

    def draw(self, surface: Surface, lines: Sequence[Line], *, at_bottom: bool = False) -> Rect:
        window, scale = surface.get_rect(), paint.scale_of(surface)
        width, heights = _measure(lines, window, scale)
        whole = sum(heights) + (_GAP * (len(lines) - 1) + 2 * _PADDING + 2 * _MARGIN) * scale
        if whole > window.height:
            scale = max(scale * window.height / whole - 0.02, paint.LEAST_SCALE)
            width, heights = _measure(lines, window, scale)
        gap, padding, margin = round(_GAP * scale), round(_PADDING * scale), round(_MARGIN * scale)
        content = sum(heights) + gap * (len(lines) - 1) + 2 * padding
        card = Rect(0, 0, width + 2 * padding, min(content, window.height - 2 * margin))
        card.center = window.center
        if at_bottom:
            card.bottom = window.bottom - margin
        placed, top = [], padding
        for line, height in zip(lines, heights, strict=True):
            beside = line if isinstance(line, tuple) else (line,)
            each = (width + gap) / len(beside)
            placed += [
                (row, Rect(padding + i * each, top, each - gap, height)) for i, row in enumerate(beside)
            ]
            top += height + gap
        rows = _focusable(lines)
        focused = self._focused(rows) if rows else None
        for row, area in placed:
            if row is focused and self._follows_focus:
                wanted = 0 if row is rows[0] else min(self._scroll, area.top - padding)
                self._scroll = max(wanted, area.bottom + padding - card.height)
        self._scroll = max(min(self._scroll, content - card.height), 0)
        paint.box(surface, card, paint.FLOOR, paint.RULE, 14 * scale, 245)
        clip, self._drawn = surface.get_clip(), []
        surface.set_clip(card.inflate(0, -4))
        for row, area in placed:
            area.move_ip(card.left, card.top - self._scroll)
            row.draw(surface, area, scale, row is focused)
            self._drawn.append((area.clip(card), row.key))
        if content > card.height:
            share = (card.height - 2 * padding) / content
            thumb = Rect(
                card.right - gap - 2, card.top + padding + self._scroll * share, 4, card.height * share
            )
            paint.box(surface, thumb, paint.GREY, radius=2)
        surface.set_clip(clip)
        return card

    def _focused(self, rows: list[Row]) -> Row:
        return next((row for row in rows if row.key == self._focus), rows[0])

    def _move(self, rows: list[Row], row: Row, step: int) -> None:
        index = next(index for index, each in enumerate(rows) if each is row)
        self._focus, self._follows_focus = rows[(index + step) % len(rows)].key, True

    def _point(self, event: pygame.event.Event, rows: list[Row], focused: Row) -> None:
        keys = [key for area, key in self._drawn if area.collidepoint(event.pos)]
        is_click = event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT
        row = next((row for row in rows if row.key in keys), None)
        # A nudge of the mouse must not take the keys away from someone who is typing.
        if row and (is_click or not (isinstance(focused, Field) or isinstance(row, Field))):
            self._focus, self._follows_focus = row.key, False
            if is_click:
                row.activate()


def _focusable(lines: Sequence[Line]) -> list[Row]:
    rows = (row for line in lines for row in (line if isinstance(line, tuple) else (line,)))
    return [row for row in rows if row.key is not None]


def _step_of(event: pygame.event.Event) -> int:
    if event.key == pygame.K_TAB:
        return -1 if getattr(event, "mod", 0) & pygame.KMOD_SHIFT else 1
    return (event.key in (pygame.K_DOWN, pygame.K_RIGHT)) - (event.key in (pygame.K_UP, pygame.K_LEFT))


def _measure(lines: Sequence[Line], window: Rect, scale: float) -> tuple[int, list[int]]:
    width = max(round(min(_WIDTH * scale, window.width - 2 * _MARGIN * scale) - 2 * _PADDING * scale), 40)
    return width, [
        round((line[0] if isinstance(line, tuple) else line).height(width, scale)) for line in lines
    ]
