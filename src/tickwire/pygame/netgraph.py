"""The network graph: round trip, loss, rollbacks, traffic, and each player's lag."""

from collections import defaultdict, deque

import pygame
from pygame import Rect, Surface

import tickwire as tw
from tickwire.pygame import paint
from tickwire.pygame.paint import ACCENT, BAD, GOOD, GREY, NIGHT, RULE, WARN, WHITE

READING_SECONDS = 0.25
# Twenty seconds: the width of the graph.
MAX_READINGS = 80
# The graph lists the players whose lag is worst.
MAX_PLAYERS_SHOWN = 8

_RATE_READINGS = 4
_COLOURS = ACCENT, BAD, WARN, GOOD
# A plot's top is at least this, so that a calm link looks calm.
_LEAST_TOP = {"ms": 100.0}


class NetGraph:
    def __init__(self) -> None:
        self.extra: dict[tuple[str, str], float] = {}
        self._plots: defaultdict[tuple[str, str], deque[float]] = defaultdict(
            lambda: deque(maxlen=MAX_READINGS)
        )
        self._totals: deque[tuple[float, tw.Stats]] = deque(maxlen=_RATE_READINGS + 1)

    def is_due(self, now: float) -> bool:
        return not self._totals or now - self._totals[-1][0] >= READING_SECONDS

    def read(self, now: float, stats: tw.Stats) -> None:
        self._totals.append((now, stats))
        values = {("round trip", "ms"): stats.rtt * 1000, ("loss", "%"): stats.loss * 100}
        if stats.rollbacks:
            values["rollbacks", "/s"] = self._rate("rollbacks")
        for plot, value in (values | self.extra).items():
            self._plots[plot].append(value)

    def draw(self, surface: Surface, roster: dict[int, tw.RosterEntry]) -> None:
        scale = paint.scale_of(surface)
        rows = [
            ("up, down", f"{self._rate('bytes_sent'):,.0f}, {self._rate('bytes_received'):,.0f} B/s", WHITE)
        ]
        if self._totals:
            rows.append(("route", self._totals[-1][1].route, WHITE))
        worst = sorted(roster, key=lambda player: roster[player].lag is None)[:MAX_PLAYERS_SHOWN]
        for entry in (roster[player] for player in sorted(worst)):
            lag = f"{entry.rtt * 1000:.0f} ms, {entry.behind * 1000:.0f} ms behind"
            rows.append((entry.name, lag, BAD if entry.lag else WHITE))
        row_height, size, padding = 18 * scale, 12 * scale, 12 * scale
        spare = surface.get_height() - 4 * padding - row_height * len(rows)
        plot_height = min(46 * scale, max(spare / max(len(self._plots), 1), 30 * scale))
        area = Rect(
            0, 0, 250 * scale, 1.6 * padding + plot_height * len(self._plots) + row_height * len(rows)
        )
        area.topright = (
            surface.get_width() - round(10 * scale),
            round(min(56 * scale, max(spare - area.height, 8))),
        )
        paint.box(surface, area, NIGHT, RULE, 10 * scale, 235)
        left, right, y = area.left + padding, area.right - padding, area.top + padding

        def label(name: str, value: str, colour: str = WHITE) -> None:
            taken = paint.text(surface, value, size, colour, topright=(right, y))
            paint.text(
                surface, paint.shortened(name, size, taken.left - left - 6), size, GREY, topleft=(left, y)
            )

        for index, ((name, unit), values) in enumerate(self._plots.items()):
            label(name, f"{values[-1]:.0f} {unit}")
            floor, top = y + plot_height - 7 * scale, max(_LEAST_TOP.get(unit, 10.0), *values)
            pygame.draw.line(surface, RULE, (left, floor), (right, floor))
            points = [
                (
                    right - age * (right - left) / MAX_READINGS,
                    floor - value / top * (plot_height - 22 * scale),
                )
                for age, value in enumerate(reversed(values))
            ]
            pygame.draw.aalines(surface, _COLOURS[index % len(_COLOURS)], False, [points[0], *points])
            y += plot_height
        for row in rows:
            label(*row)
            y += row_height

    def _rate(self, total: str) -> float:
        if len(self._totals) < 2:
            return 0.0
        (then, old), (now, new) = self._totals[0], self._totals[-1]
        return float(getattr(new, total) - getattr(old, total)) / (now - then)
