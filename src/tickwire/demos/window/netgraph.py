"""The network graph: delay, loss, rollbacks, and who lags."""

import pygame
from pygame import Surface

from tickwire.demos import paint
from tickwire.demos.link import Link
from tickwire.demos.meter import MAX_READINGS
from tickwire.demos.paint import BAD, GREY, RULE, WHITE
from tickwire.demos.rounds import WIDTH

PLOT_WIDTH, PLOT_HEIGHT, ROW_HEIGHT = 240, 46, 18
# A player whose computer is this far behind is the one that the others will soon wait for.
LAGGING_SECONDS = 0.25


def draw(field: Surface, link: Link) -> None:
    meter, readings = link.meter, list(link.meter.readings)
    if not readings:
        return
    plots = [
        ("command delay", "ms", 100, [(reading.delay or 0) * 1000 for reading in readings]),
        ("round trip", "ms", 100, [reading.rtt * 1000 for reading in readings]),
        ("loss", "%", 10, [reading.loss * 100 for reading in readings]),
    ]
    if link.demo.mode == "rollback":
        plots.append(
            ("rollbacks", "/s", 10, [meter.rate("rollbacks", i, span=4) for i in range(len(readings))])
        )
    rows = [("up, down", f"{meter.rate('bytes_sent'):,.0f}, {meter.rate('bytes_received'):,.0f} B/s", WHITE)]
    # A snapshot client knows only its own link.
    if roster_owner := link.session or link.server:
        for entry in roster_owner.roster.values():
            lag = f"{entry.rtt * 1000:.0f} ms, {entry.behind * 1000:.0f} ms behind"
            rows.append((entry.name[:12], lag, BAD if entry.behind > LAGGING_SECONDS else WHITE))
    area = pygame.Rect(0, 56, PLOT_WIDTH + 24, 20 + PLOT_HEIGHT * len(plots) + ROW_HEIGHT * len(rows))
    area.right = WIDTH - 10
    paint.panel(field, area)
    left, right, y = area.left + 12, area.right - 12, area.top + 12

    def label(name: str, value: str, colour: str = WHITE) -> None:
        paint.text(field, name, 18, GREY, topleft=(left, y))
        paint.text(field, value, 18, colour, topright=(right, y))

    for index, (name, unit, least_top, values) in enumerate(plots):
        label(name, f"{values[-1]:.0f} {unit}")
        floor, scale = y + PLOT_HEIGHT - 8, (PLOT_HEIGHT - 24) / max(least_top, *values)
        pygame.draw.line(field, RULE, (left, floor), (right, floor))
        points = [
            (right - age * PLOT_WIDTH / MAX_READINGS, floor - v * scale) for age, v in enumerate(values[::-1])
        ]
        pygame.draw.aalines(field, paint.colour_of(index), False, [points[0], *points])
        y += PLOT_HEIGHT
    for row in rows:
        label(*row)
        y += ROW_HEIGHT
