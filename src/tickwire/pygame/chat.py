"""The lines at the bottom left: what players say, what happens to them, and the field to type in."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from pygame import Rect, Surface

from tickwire.lobby.chat import MAX_CHAT_CHARS
from tickwire.pygame import paint
from tickwire.pygame.paint import ACCENT, NIGHT, WARN, WHITE
from tickwire.pygame.rows import Field, Row

# The oldest lines go.
MAX_CHAT_LINES = 30
LINE_SECONDS = 8.0

_SIZE, _LINE_HEIGHT = 14, 21


class _Line(NamedTuple):
    name: str
    words: str
    colour: str
    until: float


class Chat(Row):
    """As a row of the waiting room, it shows its last lines."""

    def __init__(self, send: Callable[[str], bool]) -> None:
        self.field = Field("Chat", "type, then Enter", max_chars=MAX_CHAT_CHARS, submit=self.send)
        self.now = 0.0
        self._send = send
        self._lines: deque[_Line] = deque(maxlen=MAX_CHAT_LINES)

    def add(self, words: str, colour: str = WHITE, name: str = "") -> None:
        self._lines.append(_Line(name, words, colour, self.now + LINE_SECONDS))

    def send(self) -> bool:
        """False, with the words kept, if they could not go."""
        if self.field.value.strip() and not self._send(self.field.value):
            self.add("That was not sent. Wait a moment, and try again.", WARN)
            return False
        self.field.value = ""
        return True

    def height(self, width: int, scale: float) -> float:
        return (3 * _LINE_HEIGHT + 8) * scale

    def draw(self, surface: Surface, area: Rect, scale: float, focused: bool) -> None:
        paint.box(surface, area, NIGHT, radius=8 * scale)
        self._draw_lines(surface, area.inflate(-12 * scale, -6 * scale), scale, list(self._lines))

    def draw_over_game(self, surface: Surface, *, is_typing: bool) -> None:
        scale, (width, height) = paint.scale_of(surface), surface.get_size()
        area = Rect(
            10 * scale, 0, min(440 * scale, width - 20 * scale), min(8 * _LINE_HEIGHT * scale, height / 2)
        )
        area.bottom = height - round(50 * scale)
        lines = [line for line in self._lines if is_typing or line.until > self.now]
        self._draw_lines(surface, area, scale, lines)
        if is_typing:
            self.field.draw(
                surface, Rect(area.left, area.bottom + 5 * scale, area.width, 36 * scale), scale, True
            )

    def _draw_lines(self, surface: Surface, area: Rect, scale: float, lines: list[_Line]) -> None:
        size, padding, height = _SIZE * scale, round(8 * scale), int(_LINE_HEIGHT * scale)
        bottom = area.bottom
        for line in reversed(lines):
            # The name is drawn apart, in its own colour, so that no text can pass for another player's.
            name = paint.shortened(line.name, size, area.width / 3) + ": " if line.name else ""
            indent = paint.width_of(name, size)
            parts = paint.wrapped(line.words, size, area.width - 2 * padding - indent)
            room = (bottom - area.top) // height
            for index, part in reversed(list(enumerate(parts[:room]))):
                strip = Rect(
                    area.left, bottom - height, indent + paint.width_of(part, size) + 2 * padding, height
                )
                paint.box(surface, strip, NIGHT, radius=4 * scale, alpha=205)
                if not index:
                    paint.text(surface, name, size, ACCENT, midleft=(area.left + padding, strip.centery))
                paint.text(
                    surface, part, size, line.colour, midleft=(area.left + padding + indent, strip.centery)
                )
                bottom -= height
            if len(parts) >= room:
                return
