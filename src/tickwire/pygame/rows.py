"""The rows of a panel: text, buttons, switches and fields. Sizes are those of a usual window."""

from collections.abc import Callable
from dataclasses import dataclass

import pygame
from pygame import Rect, Surface

from tickwire.pygame import paint
from tickwire.pygame.paint import ACCENT, GOOD, GREY, NIGHT, RAISED, RULE, WHITE

# Several times the longest invite.
MAX_TYPED_CHARS = 2000

_ROW_HEIGHT, _PADDING, _TEXT_SIZE = 38, 14, 16


class Row:
    """One with a `key` can have the focus, and keeps it while the rows around it change."""

    @property
    def key(self) -> object:
        return None

    def height(self, width: int, scale: float) -> float:
        return _ROW_HEIGHT * scale

    def draw(self, surface: Surface, area: Rect, scale: float, focused: bool) -> None:
        raise NotImplementedError

    def activate(self) -> None:
        """Enter was pressed on it."""


@dataclass
class Text(Row):
    words: str
    colour: str = GREY
    size: float = 14
    max_lines: int = 8

    def height(self, width: int, scale: float) -> float:
        return len(self._lines(width, scale)) * self.size * 1.35 * scale

    def draw(self, surface: Surface, area: Rect, scale: float, focused: bool) -> None:
        lines = self._lines(area.width, scale)
        for index, line in enumerate(lines):
            middle = area.centerx, area.top + (index + 0.5) * area.height / len(lines)
            paint.text(surface, line, self.size * scale, self.colour, center=middle)

    def _lines(self, width: int, scale: float) -> tuple[str, ...]:
        lines = paint.wrapped(self.words, self.size * scale, width)
        if len(lines) <= self.max_lines:
            return lines
        rest = " ".join(lines[self.max_lines - 1 :])
        return *lines[: self.max_lines - 1], paint.shortened(rest, self.size * scale, width)


def heading(words: str, size: float = 26) -> Text:
    return Text(words, WHITE, size, max_lines=2)


def sentence(message: str) -> str:
    """An error's message, as a line of its own. It names arguments, which the kit passes for the player."""
    for words, instead in (
        (" with seat= or identity=, or", ""),
        (" with seat=", ""),
        ("password=", "the password"),
    ):
        message = message.replace(words, instead)
    return message[:1].upper() + message[1:] + "." * (not message.endswith("."))


@dataclass
class Entry(Row):
    """A line of a list, such as a player."""

    words: str
    detail: str = ""
    colour: str = GOOD

    def height(self, width: int, scale: float) -> float:
        return 20 * scale

    def draw(self, surface: Surface, area: Rect, scale: float, focused: bool) -> None:
        dot = Rect(0, 0, 10 * scale, 10 * scale)
        dot.midleft = area.left + round(_PADDING * scale), area.centery
        paint.box(surface, dot, self.colour, radius=5 * scale)
        rest = Rect(area.left + 20 * scale, area.top, area.width - 20 * scale, area.height)
        _labels(surface, rest, scale, self.words, self.detail, GREY if self.colour == RULE else WHITE, GREY)


@dataclass
class Button(Row):
    words: str
    action: Callable[[], object]
    detail: str = ""
    # For buttons whose words may be the same, or may change.
    identity: object = None

    @property
    def key(self) -> object:
        return self.identity or self.words

    def draw(self, surface: Surface, area: Rect, scale: float, focused: bool) -> None:
        paint.box(surface, area, ACCENT if focused else RAISED, radius=8 * scale)
        ink, size = NIGHT if focused else WHITE, _TEXT_SIZE * scale
        if self.detail:
            _labels(surface, area, scale, self.words, self.detail, ink, NIGHT if focused else GREY)
        else:
            words = paint.shortened(self.words, size, area.width - 8 * scale)
            paint.text(surface, words, size, ink, center=area.center)

    def activate(self) -> None:
        self.action()


@dataclass
class Switch(Row):
    words: str
    on: bool = False

    @property
    def key(self) -> object:
        return self.words

    def height(self, width: int, scale: float) -> float:
        return 30 * scale

    def draw(self, surface: Surface, area: Rect, scale: float, focused: bool) -> None:
        if focused:
            paint.box(surface, area, RAISED, ACCENT, 8 * scale)
        track = Rect(0, 0, 34 * scale, 18 * scale)
        track.midright = area.right - round(_PADDING * scale), area.centery
        knob = Rect(0, 0, track.height, track.height)
        knob.topleft = track.right - knob.width if self.on else track.left, track.top
        paint.box(surface, track, ACCENT if self.on else RULE, radius=9 * scale)
        paint.box(surface, knob.inflate(-4 * scale, -4 * scale), NIGHT if self.on else GREY, radius=7 * scale)
        rest = Rect(area.topleft, (track.left - area.left, area.height))
        _labels(surface, rest, scale * 15 / 16, self.words, "", WHITE, GREY)

    def activate(self) -> None:
        self.on = not self.on


@dataclass
class Field(Row):
    """A line to type or paste into."""

    label: str
    hint: str = ""
    value: str = ""
    max_chars: int = MAX_TYPED_CHARS
    is_secret: bool = False
    submit: Callable[[], object] | None = None

    @property
    def key(self) -> object:
        return self.label

    def handle(self, event: pygame.event.Event) -> None:
        is_command = event.type == pygame.KEYDOWN and getattr(event, "mod", 0) & (
            pygame.KMOD_CTRL | pygame.KMOD_META
        )
        if event.type == pygame.TEXTINPUT:
            self.write(event.text)
        elif is_command and event.key == pygame.K_v:
            self.write(pygame.scrap.get_text())
        elif event.type == pygame.KEYDOWN and event.key == pygame.K_BACKSPACE:
            self.value = "" if is_command else self.value[:-1]

    def write(self, words: str) -> None:
        spaced = words[: self.max_chars].replace("\n", " ")
        self.value = (self.value + "".join(filter(str.isprintable, spaced)))[: self.max_chars]

    def draw(self, surface: Surface, area: Rect, scale: float, focused: bool) -> None:
        paint.box(surface, area, NIGHT, ACCENT if focused else RULE, 8 * scale)
        size, padding = _TEXT_SIZE * scale, _PADDING * scale
        label = paint.text(surface, self.label, 13 * scale, GREY, midleft=(area.left + padding, area.centery))
        start, room = (
            (label.right + 10 * scale, area.centery),
            area.right - padding - label.right - 10 * scale,
        )
        shown = "•" * len(self.value) if self.is_secret else self.value
        typed = paint.text(surface, paint.shortened(shown, size, room, keep_end=True), size, midleft=start)
        if not shown:
            hint = paint.shortened(self.hint, 14 * scale, room)
            paint.text(surface, hint, 14 * scale, "#66739a", midleft=(start[0] + 5 * scale, start[1]))
        if focused:
            surface.fill(ACCENT, (typed.right + 1, area.centery - 9 * scale, max(2 * scale, 1), 18 * scale))


def _labels(
    surface: Surface, area: Rect, scale: float, words: str, detail: str, ink: str, detail_ink: str
) -> None:
    padding, size = _PADDING * scale, _TEXT_SIZE * scale
    detail = paint.shortened(detail, 13 * scale, area.width * 0.55)
    right = paint.text(surface, detail, 13 * scale, detail_ink, midright=(area.right - padding, area.centery))
    words = paint.shortened(words, size, right.left - area.left - padding * (1 + bool(detail)))
    paint.text(surface, words, size, ink, midleft=(area.left + padding, area.centery))
