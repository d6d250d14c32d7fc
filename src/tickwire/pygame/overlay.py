"""All that the kit draws over a match: the waiting room, chat, notices, the graph, and the menu under Esc."""

from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pygame

import tickwire as tw
from tickwire.pygame import paint
from tickwire.pygame.chat import Chat
from tickwire.pygame.link import Link
from tickwire.pygame.netgraph import NetGraph
from tickwire.pygame.notices import Notices
from tickwire.pygame.paint import ACCENT, BAD, GOOD, GREY, RULE, WARN, WHITE
from tickwire.pygame.panel import ENTER_KEYS, Line, Panel
from tickwire.pygame.rows import Button, Entry, Text, heading, sentence
from tickwire.session.reports import SUCCESSORS_FOLDER

# Panels count the rest.
MAX_PLAYERS_LISTED = 8

_PLAYERS_INPUT = frozenset(
    {pygame.KEYDOWN, pygame.TEXTINPUT, pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION, pygame.MOUSEWHEEL}
)
# After these the match may well go on, with this player's seat in it.
_WORTH_REJOINING = frozenset({"timeout", "unreachable", "desync", "protocol", "closed"})
# A player who is still hitting keys as the match ends must not choose a button with them.
_DEAF_SECONDS = 0.7
_RELAY_SECONDS = 5.0


class View(Enum):
    WAITING = auto()
    PLAYING = auto()
    TYPING = auto()
    MENU = auto()
    ENDED = auto()


class Overlay:
    """The waiting room, chat, notices, network graph and menu of a `link`, or of a plain session or client.

    `ended` is the match's `Ended` event, once it has come. `choice` is None until the player asks to "leave"
    or to "rejoin".
    """

    def __init__(self, link: Any) -> None:
        self._link = link if isinstance(link, Link) else Link(link)
        self._session, profile = self._link.session, self._link.profile
        self.ended: tw.Ended | None = None
        self.choice: Literal["leave", "rejoin"] | None = None
        self._chat = Chat(self._session.chat)
        self._notices = Notices(self._chat, profile.reports if profile else Path(SUCCESSORS_FOLDER))
        self._graph, self._graph_is_shown = NetGraph(), False
        self._view, self._shown_at = View.WAITING, 0.0
        self._show(View.WAITING)

    @property
    def has_focus(self) -> bool:
        """Whether the keys and the mouse are the overlay's, as while the player types."""
        return self._view is not View.PLAYING

    @property
    def is_waiting(self) -> bool:
        """Whether the waiting room covers the screen."""
        return self._view is View.WAITING or not self._link.has_picture

    def handle(self, event: pygame.event.Event | tw.Event) -> bool:
        """Give it each `event`, of pygame and of tickwire. True for a key or a click that it has used."""
        if isinstance(event, tw.Event):
            self._note(event)
            return False
        if event.type not in _PLAYERS_INPUT:
            return False
        key = event.key if event.type == pygame.KEYDOWN else None
        if key == pygame.K_F3:
            self._toggle_graph()
        elif self._view is View.PLAYING:
            return self._press_in_play(key)
        elif key == pygame.K_ESCAPE and self._view in (View.TYPING, View.MENU):
            self._show(View.PLAYING)
        elif key == pygame.K_ESCAPE and (self._view is View.ENDED or self._session.player is None):
            self._choose("leave")
        elif self._view is View.TYPING:
            if key in ENTER_KEYS:
                self._show(View.PLAYING if self._chat.send() else View.TYPING)
            # The key that opened the field also arrives as text.
            elif self._chat.now > self._shown_at or getattr(event, "text", "") not in ("t", "T"):
                self._chat.field.handle(event)
            else:
                self._shown_at = -1.0
        elif self._view is not View.ENDED or key is None or self._chat.now - self._shown_at > _DEAF_SECONDS:
            self._panel.handle(event, self._lines())
        return True

    def say(self, words: str) -> None:
        """Shows `words` among the chat's lines, to this player alone."""
        self._chat.add(words, GREY)

    def plot(self, name: str, unit: str, value: float) -> None:
        """Adds a line called `name` to the network graph. `value`, in `unit`, holds until the next call."""
        self._graph.extra[name, unit] = value

    def draw(self, screen: pygame.Surface, seconds: float) -> None:
        """Draws on `screen`, over the game. `seconds` is the time since the last frame."""
        self._chat.now += seconds
        link, notices = self._link, self._notices
        if self._session.active:
            self._follow()
            if self._graph.is_due(self._chat.now):
                self._graph.read(self._chat.now, link.host.stats)
        if (
            self._view is View.WAITING
            and link.has_picture
            and (not link.server or len(notices.roster) >= link.awaited)
        ):
            self._start_playing()
        if self.is_waiting:
            paint.backdrop(screen)
        elif self._view is not View.ENDED:
            self._chat.draw_over_game(screen, is_typing=self._view is View.TYPING)
            if self._graph_is_shown:
                self._graph.draw(screen, notices.roster)
            if not link.is_solo or notices.has_report:
                notices.draw(screen, self._session.player)
        if self._view not in (View.PLAYING, View.TYPING):
            # The game shows who has won, so a finished match stays in sight.
            is_finished = self.ended is not None and self.ended.reason is tw.EndReason.finished
            if not is_finished and not self.is_waiting:
                paint.dim(screen)
            self._panel.draw(screen, self._lines(), at_bottom=is_finished)

    def _follow(self) -> None:
        clock = self._session.latest if isinstance(self._session, tw.Client) else self._session
        self._notices.follow(self._link.host.roster, clock.tick if clock else 0)

    def _show(self, view: View) -> None:
        if self._link.is_solo and isinstance(self._session, tw.Session) and View.MENU in (view, self._view):
            self._session.pause() if view is View.MENU else self._session.unpause()
        self._view, self._panel, self._shown_at = view, Panel(), self._chat.now
        self._status: Text | None = None

    def _start_playing(self) -> None:
        self._show(View.PLAYING)
        if self._link.is_solo:
            self.say("Esc: menu")
            # A match that was saved from the menu is paused.
            if isinstance(self._session, tw.Session):
                self._session.unpause()
        else:
            self.say(
                "T: chat     F3: network     Esc: menu"
                + " and invite" * bool(self._link.invite or self._link.code)
            )

    def _note(self, event: tw.Event) -> None:
        if isinstance(event, tw.Started):
            self._follow()
        self._notices.note(event, self._session.player)
        if isinstance(event, tw.Effect) and isinstance(event.value, pygame.mixer.Sound):
            event.value.play()
        elif isinstance(event, tw.Ended):
            self.ended = event
            self._show(View.ENDED)

    def _press_in_play(self, key: int | None) -> bool:
        if key == pygame.K_ESCAPE and self._notices.has_report:
            self._notices.report = ""
        elif key == pygame.K_ESCAPE:
            self._show(View.MENU)
        elif key == pygame.K_t and not self._link.is_solo:
            self._show(View.TYPING)
        else:
            return False
        return True

    def _lines(self) -> list[Line]:
        pages = {View.WAITING: self._waiting_room, View.MENU: self._menu, View.ENDED: self._ending}
        return [*pages[self._view](), *([self._status] if self._status else [])]

    def _waiting_room(self) -> list[Line]:
        link, roster = self._link, self._notices.roster
        leave = Button("Leave", partial(self._choose, "leave"))
        if link.is_solo or not roster or (not link.dialled and link.awaited == 1):
            return [heading("Starting…" if link.is_solo or link.server else "Connecting…"), leave]
        missing = max(link.awaited - len(roster), 0)
        title = (
            f"Waiting for {missing} more player{'s' * (missing > 1)}" if missing else "Waiting for the start"
        )
        start = (Button("Start now", self._start_playing),) if link.server and link.has_picture else ()
        return [
            heading(title),
            *self._invitation(),
            *self._players(),
            *[Entry("Free seat", colour=RULE)] * min(missing, MAX_PLAYERS_LISTED - len(roster)),
            self._chat,
            self._chat.field,
            (*start, leave),
        ]

    def _menu(self) -> list[Line]:
        link, is_paused = self._link, self._notices.paused_by is not None
        actions = [Button("Network", self._toggle_graph)] * (not link.is_solo) + self._save_button()
        if isinstance(self._session, tw.Session) and self._session.player is not None and not link.is_solo:
            pausing = self._session.unpause if is_paused else self._session.pause
            actions.insert(0, Button("Unpause" if is_paused else "Pause", pausing, identity="pause"))
        return [
            heading("Paused" if is_paused else "The match goes on"),
            Button("Back to the game", partial(self._show, View.PLAYING)),
            *([] if link.is_solo else [*self._invitation(), *self._players()]),
            *([tuple(actions)] if actions else []),
            Button(
                "Leave",
                partial(self._choose, "leave"),
                "ends the match for all" if link.server and not link.is_solo else "",
            ),
        ]

    def _ending(self) -> list[Line]:
        assert self.ended is not None
        link, reason, result = self._link, self.ended.reason, self.ended.result
        back = Button("Menu", partial(self._choose, "leave"))
        if reason is tw.EndReason.finished:
            return [heading(result if isinstance(result, str) and result else "The match is over", 22), back]
        may_rejoin = reason in _WORTH_REJOINING and link.dial and link.way_back()
        rejoin = [Button("Rejoin", partial(self._choose, "rejoin"))] if may_rejoin else []
        return [
            heading("The match has ended" if link.has_picture else "Could not join"),
            Text(sentence(self.ended.message or reason), BAD),
            (*rejoin, *self._save_button(), back),
        ]

    def _invitation(self) -> list[Line]:
        invite, code = self._link.invite, self._link.code
        copies = tuple(
            Button(f"Copy the {what}", partial(self._copy, words, what))
            for what, words in (("code", code), ("invite", invite))
            if words
        )
        if code:
            return [Text("Friends join with this code"), Text(code, ACCENT, 40), copies]
        if self._link.hosts_on_relay and self._chat.now < _RELAY_SECONDS:
            return [Text("Asking the relay for a code…")]
        if self._link.hosts_on_relay:
            return [Text("The relay does not answer, so only your own network can join for now.", WARN)]
        return [Text("Send the invite to your friends. They paste it under Join."), copies] if invite else []

    def _players(self) -> list[Line]:
        roster, lines = self._notices.roster, list[Line]()
        for player, entry in list(roster.items())[:MAX_PLAYERS_LISTED]:
            detail = (
                "you" if player == self._session.player else f"{entry.rtt * 1000:.0f} ms" * bool(entry.rtt)
            )
            lines.append(
                Entry(entry.name, f"slow {entry.lag}" if entry.lag else detail, WARN if entry.lag else GOOD)
            )
        return lines + [Text(f"and {len(roster) - len(lines)} more")] * (len(roster) > len(lines))

    def _save_button(self) -> list[Button]:
        can_save = (
            self._link.profile and self._link.has_picture and not isinstance(self._link.host, tw.Client)
        )
        return [Button("Save", self._save)] if can_save else []

    def _save(self) -> None:
        assert self._link.profile is not None
        try:
            self._link.profile.add_save(self._link.host.save())
        except (tw.Error, OSError) as error:
            self._status = Text(f"It could not be saved: {error}", BAD)
        else:
            self._status = Text("Saved. Resume it from the start screen.", GOOD)

    def _copy(self, words: str, what: str) -> None:
        try:
            pygame.scrap.put_text(words)
        except pygame.error:
            self._status = Text(f"There is no clipboard. The {what} is {words}", WHITE)
        else:
            self._status = Text(f"The {what} is on the clipboard", GOOD)

    def _toggle_graph(self) -> None:
        self._graph_is_shown = not self._graph_is_shown
        if self._view is View.MENU:
            self._show(View.PLAYING)

    def _choose(self, choice: Literal["leave", "rejoin"]) -> None:
        self.choice = choice
