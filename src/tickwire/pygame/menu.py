"""The start screen, and the pages for hosting, joining and resuming."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any

import pygame

import tickwire as tw
from tickwire.lobby.messages import MAX_NAME_CHARS
from tickwire.net import format_address
from tickwire.pygame import paint
from tickwire.pygame.flags import SETTING_FLAGS, parse_flags
from tickwire.pygame.launcher import Launcher
from tickwire.pygame.link import Link
from tickwire.pygame.paint import BAD, WARN
from tickwire.pygame.panel import Line, Panel
from tickwire.pygame.rows import Button, Field, Switch, Text, heading, sentence
from tickwire.session.discovery import Discovery, FoundMatch

# Of each list. Other matches are joined by invite or code, and older saves with --resume.
MAX_LISTED = 30

_PUNCH_WARNING = (
    "Less delay, if both ends choose it. You and those you play with then see each other's IP address."
)


class Page(Enum):
    START = auto()
    HOST = auto()
    JOIN = auto()
    SAVES = auto()


class Menu:
    """The screens before a match of `Game`, under the heading `title`. Call `frame` until it returns a `Link`.

    `argv` are the flags, by default the program's own, and `settings` are those of `run`.
    """

    def __init__(
        self,
        Game: type,  # noqa: N803
        *,
        title: str | None = None,
        argv: Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        self.title = title or getattr(Game, "__name__", "")
        self.flags = parse_flags(argv, self.title)
        given = {key: value for key in SETTING_FLAGS if (value := getattr(self.flags, key)) is not None}
        settings |= given
        self._launcher = launcher = Launcher(Game, title, settings)
        self._profile = launcher.profile
        memory = self._profile.memory
        name = settings.get("name") or memory.name
        self._name = Field("Name", "what the others see you as", name, MAX_NAME_CHARS)
        self._address = Field(
            "Code" if settings.get("relay") else "Invite",
            "paste an invite, or type an address",
            submit=self._join_typed,
        )
        self._password = Field("Password", "optional", settings.get("password") or "", is_secret=True)
        self._advertise = Switch("List it on the local network", settings.get("advertise", True))
        self._listed = Switch("List it on the relay, for anyone", bool(settings.get("listed")))
        # Whether to show their address is for the player to say, and not for the game.
        punch = settings.get("punch") if "punch" in given or memory.punch is None else memory.punch
        self._punch = Switch("Connect directly to friends", bool(punch))
        self._spectate = Switch("Only watch", bool(settings.get("spectate")))
        self._offered_punch = self._punch.on
        self._save: Path | None = None
        self._finders: list[Discovery] = []
        self._link: Link | None = None
        self._flags_are_pending = True
        self._show(Page.START)

    def frame(self, screen: pygame.Surface, events: Iterable[pygame.event.Event]) -> Link | None:
        """Acts on pygame's `events` and draws on `screen`. Returns the `Link` once the player has chosen a match.

        Its Quit button posts `pygame.QUIT`.
        """
        if self._flags_are_pending:
            self._flags_are_pending = False
            self._obey_flags()
        for event in events:
            if self._link:
                break
            if event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE:
                self._show(Page.START)
            else:
                self._panel.handle(event, self._lines())
        for finder in self._finders:
            finder.update()
        paint.backdrop(screen)
        link, self._link = self._link, None
        if link:
            self._show(Page.START)
        else:
            self._panel.draw(screen, self._lines())
        return link

    def report(self, link: Link, ended: tw.Ended) -> None:
        """Shows why a `link` never got into its match, as `ended` tells, on the page for trying again."""
        self._show(Page.JOIN if link.dialled else Page.START)
        self._address.value = link.dialled or ""
        self._problem = sentence(ended.message or ended.reason)
        if ended.reason is tw.EndReason.password:
            self._panel = Panel(self._password.key)

    def close(self) -> None:
        """Stops looking for matches, and frees this player's identity for another window."""
        self._show(Page.START)
        self._profile.close()

    def _obey_flags(self) -> None:
        """A mistake in a flag is raised, for the terminal that it was typed in."""
        flags = self.flags
        self._save = Path(flags.resume) if flags.resume else None
        if flags.solo:
            self._link = self._solo()
        elif flags.host or flags.resume:
            self._link = self._host()
        elif flags.join is not None:
            self._link = self._join(flags.join)
        elif flags.rejoin:
            if not self._profile.memory.last_match:
                raise tw.Error("there is no match to rejoin. Join one with --join, or from the menu.")
            self._link = self._join(self._profile.memory.last_match)
        elif flags.find:
            self._show(Page.JOIN)

    def _show(self, page: Page, save: Path | None = None) -> None:
        self._page, self._save, self._problem = page, save, ""
        self._panel = Panel({Page.START: "Play solo", Page.HOST: "Host"}.get(page))
        if page is Page.START:
            self._password.value = self._launcher.settings.get("password") or ""
        self._password.submit = self._join_typed if page is Page.JOIN else None
        self._known_saves: list[Path] | None = None
        while self._finders:
            self._finders.pop().close()
        relay = self._launcher.settings.get("relay")
        for source in [None, *([relay] if relay else [])] if page is Page.JOIN else []:
            try:
                self._finders.append(self._launcher.discover(source))
            except tw.Error as error:
                self._problem = sentence(str(error))

    @property
    def _saves(self) -> list[Path]:
        """Read when a page is first drawn, so that the saves of the match just played are among them."""
        if self._known_saves is None:
            self._known_saves = self._profile.saves()[:MAX_LISTED]
            if os.path.isfile(autosave := self._launcher.settings.get("autosave") or ""):
                self._known_saves.insert(0, Path(autosave))
        return self._known_saves

    def _lines(self) -> list[Line]:
        pages = {
            Page.START: self._start_page,
            Page.HOST: self._host_page,
            Page.JOIN: self._join_page,
            Page.SAVES: self._saves_page,
        }
        title, *rest = pages[self._page]()
        return [title, *([Text(self._problem, BAD)] if self._problem else []), *rest]

    def _start_page(self) -> list[Line]:
        lines: list[Line] = [
            heading(self.title, 40),
            self._name,
            Button("Play solo", partial(self._attempt, self._solo)),
            *self._room_buttons(),
            Button("Host a match", partial(self._show, Page.HOST)),
            Button("Join a match", partial(self._show, Page.JOIN)),
        ]
        if last_match := self._profile.memory.last_match:
            lines.append(Button("Rejoin the last match", partial(self._attempt, self._join, last_match)))
        if self._saves:
            lines.append(Button("Resume a saved match", partial(self._show, Page.SAVES)))
        return [*lines, Button("Quit", lambda: pygame.event.post(pygame.event.Event(pygame.QUIT)))]

    def _room_buttons(self) -> list[Line]:
        settings = self._launcher.settings
        buttons = tuple(
            Button(label, partial(self._attempt, self._join, tw.Room(settings.get("options"), private)))
            for label, private in (("Quick match", False), ("Private room", True))
        )
        return [buttons] if settings.get("rooms") else []

    def _host_page(self) -> list[Line]:
        has_relay = self._launcher.settings.get("relay")
        reach = (
            "You get a code to read out, with which friends join from anywhere."
            if has_relay
            else "You get an invite to send. Friends outside your network need a forwarded port, or a relay."
        )
        solo = (Button("Play solo", partial(self._attempt, self._solo)),) if self._save else ()
        return [
            heading(f"Resume {_name_of(self._save)}" if self._save else "Host a match"),
            Text(reach),
            self._password,
            self._advertise,
            *([self._listed, *self._punch_offer()] if has_relay else []),
            (Button("Host", partial(self._attempt, self._host)), *solo, self._back()),
        ]

    def _join_page(self) -> list[Line]:
        settings = self._launcher.settings
        if settings.get("relay"):
            self._address.hint = "type a code, or paste an invite"
        found = [match for finder in self._finders for match in finder.matches[:MAX_LISTED]]
        where = "nearby and on the relay" if settings.get("relay") else "on the local network"
        return [
            heading("Join a match"),
            self._address,
            self._password,
            *([self._spectate] if settings.get("spectators") or self._spectate.on else []),
            *(self._punch_offer() if settings.get("relay") else []),
            (Button("Join", self._join_typed, identity="go"), Button("Paste", self._paste), self._back()),
            Text(f"Matches {where}" if found else f"Looking for matches {where}…"),
            *map(self._match_button, found),
            *(Text(sentence(finder.problem), WARN, 13) for finder in self._finders if finder.problem),
        ]

    def _saves_page(self) -> list[Line]:
        buttons = [
            Button(_name_of(save), partial(self._show, Page.HOST, save), identity=save)
            for save in self._saves
        ]
        return [heading("Resume a saved match"), *buttons, self._back()]

    def _punch_offer(self) -> list[Line]:
        return [self._punch, Text(_PUNCH_WARNING, WARN if self._punch.on else paint.GREY, 13)]

    def _back(self) -> Button:
        return Button("Back", partial(self._show, Page.START))

    def _match_button(self, match: FoundMatch) -> Button:
        place = "relay" if isinstance(match.address, str) else format_address(match.address)
        detail = " · ".join(
            [place, *["password"] * match.password, f"{match.players} of {match.max_players}"]
        )
        return Button(match.name or "A match", partial(self._join_found, match), detail, match.address)

    def _join_found(self, match: FoundMatch) -> None:
        if match.password and not self._password.value:
            self._address.value = (
                match.address if isinstance(match.address, str) else format_address(match.address)
            )
            self._problem, self._panel = "This match needs its password.", Panel(self._password.key)
        else:
            self._password.value *= match.password
            self._attempt(self._join, match.address)

    def _paste(self) -> None:
        self._address.value = ""
        self._address.write(pygame.scrap.get_text())
        self._panel = Panel("go")

    def _join_typed(self) -> None:
        if self._address.value.strip():
            self._attempt(self._join, self._address.value.strip())
        else:
            self._problem = "Paste your friend's invite first, or pick a match from the list."

    def _attempt(self, open_link: Callable[..., Link], *arguments: Any) -> None:
        settings = self._launcher.settings
        # What the program or a flag has set is not the player's choice.
        if self._name.value != settings.get("name"):
            self._profile.remember(name=self._name.value)
        if self._punch.on != self._offered_punch:
            self._offered_punch = self._punch.on
            self._profile.remember(punch=self._punch.on)
        try:
            self._link = open_link(*arguments)
        except tw.Error as error:
            self._problem = sentence(str(error))

    def _choices(self) -> dict[str, Any]:
        choices = {"name": self._name.value.strip() or None, "password": self._password.value or None}
        punch = {"punch": self._punch.on} if self._launcher.settings.get("relay") else {}
        # A save has its own, and the game's may have changed since.
        saved = {"resume": self._save, "seed": None, "options": None} if self._save else {}
        return choices | punch | saved

    def _solo(self) -> Link:
        return self._launcher.solo(**self._choices())

    def _host(self) -> Link:
        listed = {"listed": self._listed.on} if self._launcher.settings.get("relay") else {}
        return self._launcher.host(advertise=self._advertise.on, **listed, **self._choices())

    def _join(self, address: Any) -> Link:
        spectate = self._spectate.on and not isinstance(address, tw.Room)
        return self._launcher.join(address, spectate=spectate, **self._choices())


def _name_of(save: Path) -> str:
    return re.sub(r"(\d\d)\.(\d\d)\.(\d\d)", r"\1:\2:\3", save.stem)
