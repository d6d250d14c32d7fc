"""The scoreboard, the lobby, the countdown, the winner and notices."""

import pygame
from pygame import Color, Surface

from tickwire.demos import paint
from tickwire.demos.paint import GOOD, GREY, NIGHT, WHITE
from tickwire.demos.rounds import HEIGHT, WIDTH, Phase, Round, Seat

BAR_HEIGHT = 40
MIDDLE = WIDTH // 2
# What the scoreboard has room for with eight players.
SHORT_NAME_CHARS = 8


def draw_bar(bar: Surface, current: Round, seats: dict[int, Seat], me: int) -> None:
    left, middle = 14, BAR_HEIGHT // 2
    size, name_chars = (22, 2 * SHORT_NAME_CHARS) if len(seats) <= 4 else (17, SHORT_NAME_CHARS)
    for seat in seats.values():
        colour = paint.colour_of(seat.colour)
        paint.disc(bar, colour, (left + 5, middle - 1), 5)
        name = "You" if seat.player == me else seat.name[:name_chars]
        label = paint.text(bar, name, size, WHITE if seat.player == me else GREY, midleft=(left + 16, middle))
        left = paint.text(bar, str(seat.score), size, colour, midleft=(label.right + 6, middle)).right + size
    if current.phase is Phase.FIGHT:
        minutes, seconds = divmod(current.seconds_left, 60)
        paint.text(bar, f"{minutes}:{seconds:02}", 26, midright=(WIDTH - 14, middle))


def draw_lobby(
    field: Surface, title: str, current: Round, seats: dict[int, Seat], me: int, hints: list[str]
) -> None:
    """The lobby, which is also where the winner is shown and a rematch agreed."""
    area = pygame.Rect(0, 0, 620, 170 + 32 * len(seats) + 24 * len(hints))
    area.center = MIDDLE, HEIGHT // 2
    paint.panel(field, area)
    colour, prompt = Color(WHITE), "Press Enter when you are ready"
    if current.phase is Phase.RESULT:
        title, prompt = "A draw", "Press Enter for a rematch"
        if current.winner in seats:
            winner = seats[current.winner]
            title = "You win" if winner.player == me else f"{winner.name[:20]} wins"
            colour = paint.colour_of(winner.colour)
    if me in seats and seats[me].ready:
        prompt = "Waiting for the others" if len(seats) > 1 else "Waiting for another player"
    paint.text(field, title, 60, colour, center=(MIDDLE, area.top + 48))
    y = area.top + 102
    for seat in seats.values():
        paint.disc(field, paint.colour_of(seat.colour), (MIDDLE - 200, y - 1), 7)
        paint.text(field, seat.name[:18] + " (you)" * (seat.player == me), 26, midleft=(MIDDLE - 182, y))
        if seat.wins:
            paint.text(field, f"won {seat.wins}", 22, GREY, midright=(MIDDLE + 115, y))
        state, state_ink = ("ready", GOOD) if seat.ready else ("not ready", GREY)
        paint.text(field, state, 22, state_ink, midright=(MIDDLE + 207, y))
        y += 32
    paint.text(field, prompt, 28, GOOD, center=(MIDDLE, y + 16))
    for index, hint in enumerate(hints):
        paint.text(field, hint, 20, GREY, center=(MIDDLE, y + 54 + 24 * index))


def draw_countdown(field: Surface, seconds_left: int) -> None:
    for colour, drop in ((NIGHT, 4), (WHITE, 0)):
        paint.text(field, str(seconds_left), 170, colour, center=(MIDDLE + drop, HEIGHT // 3 + drop))
