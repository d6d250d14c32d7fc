"""Puts a match's events into words: who came and went, who lags and why, and what a desync was."""

import os
from collections.abc import Iterator
from pathlib import Path

from pygame import Rect, Surface

import tickwire as tw
from tickwire.pygame import paint
from tickwire.pygame.chat import Chat
from tickwire.pygame.paint import BAD, GOOD, GREY, NIGHT, WARN, WHITE
from tickwire.session.reports import save_report

# A shorter stall is over before it could be read.
STALL_SECONDS = 0.3
REPORT_SECONDS = 15.0
# More would hide the game. The saved report has the rest.
MAX_REPORT_LINES = 10
# The most urgent are shown.
MAX_BANNERS = 4

# A longer timeout means "never", as at a breakpoint.
_LONGEST_COUNTDOWN_SECONDS = 600
_WHY_LEFT = {"closed": "left", "timeout": "lost the connection", "kicked": "was removed"}


class Notices:
    def __init__(self, chat: Chat, reports: Path) -> None:
        self.roster: dict[int, tw.RosterEntry] = {}
        self.paused_by: int | None = None
        self.report = ""
        self._chat, self._reports = chat, reports
        self._names: dict[int, str] = {}
        self._present: set[int] = set()
        self._absent: set[int] = set()
        self._stall: tuple[tw.Stalled, float] | None = None
        self._report_ending, self._report_until = ("", BAD), 0.0
        self._saved = ""
        self._tick, self._moved_at = 0, 0.0

    def follow(self, roster: dict[int, tw.RosterEntry], tick: int) -> None:
        self.roster = roster
        if tick != self._tick:
            self._tick, self._moved_at = tick, self._chat.now
        self._names |= {player: entry.name for player, entry in roster.items()}

    def note(self, event: tw.Event, me: int | None) -> None:
        say, now = self._chat.add, self._chat.now
        match event:
            case tw.Started():
                self._present = set(self.roster)
            case tw.Chat(player, name, text):
                say(text, WHITE, name + " (watching)" * (player is None))
            case tw.PlayerJoined(player, name):
                if player != me and player not in self._present:
                    say(f"{name} joined", GREY)
                self._names[player] = name
            case tw.PlayerLeft(player, reason):
                say(f"{self._named(player)} {_WHY_LEFT.get(reason, f'left ({reason})')}", GREY)
                self._absent.discard(player)
                self._present.discard(player)
            case tw.PlayerAbsent(player):
                self._absent.add(player)
            case tw.PlayerBack(player):
                say(f"{self._named(player)} is back", GOOD)
                self._absent.discard(player)
            case tw.HostChanged(player):
                say(f"{self._named(player)} is now the host", GREY)
            case tw.FilesDiffer(player, files):
                who = "A spectator" if player is None else self._named(player)
                say(f"{who} has another version of {', '.join(files)}", WARN)
            case tw.Stalled() | tw.Resumed():
                self._stall = (event, now) if isinstance(event, tw.Stalled) else None
            case tw.Paused(player) | tw.Unpaused(player):
                self.paused_by = player if isinstance(event, tw.Paused) else None
            case tw.Desync(report=report):
                self._note_desync(report)
            case tw.Repaired(tick, players):
                self._report_ending = (
                    f"Repaired {self._named(*players)} on tick {tick}. Esc closes this.",
                    GOOD,
                )

    def draw(self, surface: Surface, me: int | None) -> None:
        scale = paint.scale_of(surface)
        top = self._draw_report(surface, scale) if self.has_report else 0
        for _, (words, colour) in zip(range(MAX_BANNERS), self._banners(me), strict=False):
            lines = paint.wrapped(words, 15 * scale, surface.get_width() - 44 * scale)[:2]
            width = max(paint.width_of(line, 15 * scale) for line in lines)
            area = Rect(0, top + 8 * scale, width + 28 * scale, (10 + 20 * len(lines)) * scale)
            area.centerx = surface.get_width() // 2
            paint.box(surface, area, NIGHT, colour, 10 * scale, 235)
            for index, line in enumerate(lines):
                paint.text(
                    surface,
                    line,
                    15 * scale,
                    colour,
                    center=(area.centerx, area.top + (15 + 20 * index) * scale),
                )
            top = area.bottom - round(3 * scale)

    @property
    def has_report(self) -> bool:
        return bool(self.report) and self._chat.now < self._report_until

    def _named(self, *players: int) -> str:
        return ", ".join(self._names.get(player) or f"Player {player}" for player in players)

    def _note_desync(self, report: tw.Report) -> None:
        self.report = str(report)
        self._report_ending, self._report_until = ("Esc closes this.", GREY), self._chat.now + REPORT_SECONDS
        path = save_report(report, self._reports)
        shown = str(path).replace(os.path.expanduser("~"), "~", 1)
        self._saved = f"The report is saved as {shown}" if path else "The report could not be saved."
        if path:
            print(
                f"{report}\n\nThis report is saved as {path}".encode("ascii", "backslashreplace").decode(),
                flush=True,
            )

    def _banners(self, me: int | None) -> Iterator[tuple[str, str]]:
        told = set(self._absent)
        if self._stall and (waited := self._chat.now - self._stall[1]) >= STALL_SECONDS:
            players, left = self._stall[0].players, max(self._stall[0].seconds_left - waited, 0)
            told |= set(players)
            entry = self.roster.get(players[0]) if len(players) == 1 else None
            is_slow = entry is not None and entry.lag == "computer"
            why = "their computer cannot keep up" if is_slow else "the connection cannot keep up"
            if not is_slow and self._chat.now - self._moved_at >= STALL_SECONDS:
                why = "nothing is getting through"
            countdown = f" ({left:.0f} s left)" if left < _LONGEST_COUNTDOWN_SECONDS else ""
            if players == (me,):
                yield "Everyone waits for this computer to catch up", BAD
            else:
                yield f"Waiting for {self._named(*players) or 'the server'}: {why}{countdown}", BAD
        if self.paused_by is not None:
            yield f"{self._named(self.paused_by)} paused the match. Esc has the menu.", WHITE
        if absent := sorted(self._absent - {me}):
            yield f"Playing on without {self._named(*absent)}", WARN
        for player, entry in self.roster.items():
            whose = "Your" if player == me else f"{entry.name}'s"
            if entry.lag == "computer" and player not in told:
                yield f"{whose} computer cannot keep up", WARN
            elif entry.lag and player not in told:
                yield f"{whose} connection is slow ({entry.rtt * 1000:.0f} ms)", WARN

    def _draw_report(self, surface: Surface, scale: float) -> int:
        size, padding = 13 * scale, 12 * scale
        width = min(760 * scale, surface.get_width() - 16 * scale)
        room = width - 2 * padding
        most = int(min(MAX_REPORT_LINES, max(surface.get_height() / 2 / (17 * scale) - 3, 2)))
        # The headline and the cause, and the first difference if it fits.
        headline, *others = self.report.split("\n\n")[:3]
        parts = [paint.wrapped(part, size, room) for part in (headline.replace("\n", " "), *others)]
        shown = parts if sum(map(len, parts)) <= most else parts[:2]
        lines = [(line, WHITE if index else BAD) for index, part in enumerate(shown) for line in part][:most]
        lines.append((paint.shortened(self._saved, size, room, keep_end=True), GREY))
        lines.append((paint.shortened(self._report_ending[0], size, room), self._report_ending[1]))
        area = Rect(
            (surface.get_width() - width) / 2, 8 * scale, width, 2 * padding + 17 * scale * len(lines)
        )
        paint.box(surface, area, NIGHT, BAD, 10 * scale, 240)
        for index, (line, colour) in enumerate(lines):
            paint.text(
                surface,
                line,
                size,
                colour,
                midleft=(area.left + padding, area.top + padding + 17 * scale * (index + 0.5)),
            )
        return area.bottom
