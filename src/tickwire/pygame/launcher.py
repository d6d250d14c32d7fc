"""Turns the game's settings, and what the player chose, into a call of `host`, `serve`, `join` or `connect`."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import tickwire as tw
from tickwire.base.arguments import flag, whole_number
from tickwire.base.errors import ArgumentError
from tickwire.model.declaration import spec_of
from tickwire.net import format_address
from tickwire.pygame.link import Link
from tickwire.pygame.profile import Profile
from tickwire.session import client, server, start
from tickwire.session.discovery import Discovery
from tickwire.session.files import unused_path

LOOPBACK = "127.0.0.1"

# What a match for one does without.
_FOR_FRIENDS = "relay", "advertise", "listed", "punch", "public", "password", "spectators", "admit"


def _arguments_of(function: Callable[..., Any]) -> set[str]:
    return set(inspect.signature(function).parameters) - {"Game", "address"}


class Launcher:
    def __init__(self, game_class: type, title: str | None, settings: dict[str, Any]) -> None:
        self.game_class, self.settings = game_class, settings
        self.has_server = bool(spec_of(game_class).replicated)
        self._for_host = _arguments_of(server.serve if self.has_server else start.host)
        self._for_guest = _arguments_of(client.connect if self.has_server else start.join)
        if unknown := sorted(settings.keys() - self._for_host - self._for_guest - {"players", "rooms"}):
            callee = "tw.serve, which runs a game with replicated=," if self.has_server else "tw.host"
            raise ArgumentError(
                f"{callee} has no setting {unknown[0]}=. Check its spelling, or leave it out."
            )
        if flag("rooms", settings.get("rooms")) and not (self.has_server and settings.get("relay")):
            raise ArgumentError(
                "rooms=True needs a game with replicated=, and the relay= that has its workers."
            )
        self.profile = Profile(game_class, title)

    def solo(self, **choices: Any) -> Link:
        settings = {key: value for key, value in (self.settings | choices).items() if key not in _FOR_FRIENDS}
        link = self._open(settings | {"players": 1, "max_players": 1, "bind": LOOPBACK, "port": 0})
        link.is_solo = True
        return link

    def host(self, **choices: Any) -> Link:
        settings = self.settings | choices
        if not self.has_server and not settings.get("max_players"):
            # The default of tw.host is a match that nobody can join.
            settings.setdefault("players", 2)
        if "port" not in settings:
            # Another match may have the usual port. Invites, codes and lists carry any other.
            with suppress(tw.Error):
                return self._open(settings)
            settings["port"] = 0
        return self._open(settings)

    def join(self, address: Any, **choices: Any) -> Link:
        settings = self._with_own_files(self.settings | choices)
        if settings.get("spectate") or settings.get("seat"):
            del settings["identity"]
        arguments = {key: settings[key] for key in settings.keys() & self._for_guest}
        link = Link((tw.connect if self.has_server else tw.join)(self.game_class, address, **arguments))
        if not isinstance(address, tw.Room):
            link.dialled = address if isinstance(address, str) else format_address(address)
        link.profile, link.dial = self.profile, partial(self.join, **choices)
        return link

    def discover(self, relay: Any) -> Discovery:
        return tw.discover(self.game_class, relay=relay, network=self.settings.get("network"))

    def _open(self, settings: dict[str, Any]) -> Link:
        settings = self._with_own_files(settings)
        if settings.get("resume") is None and os.path.isfile(settings.get("autosave") or ""):
            settings["resume"] = settings["autosave"]
        arguments = {key: settings[key] for key in settings.keys() & self._for_host}
        if self.has_server:
            link = self._serve(arguments, settings)
        else:
            link = Link(tw.host(self.game_class, **arguments), awaited=settings.get("players", 1))
            link.dial = partial(self.join, name=settings.get("name"))
        link.profile, link.hosts_on_relay = self.profile, bool(settings.get("relay"))
        return link

    def _serve(self, arguments: dict[str, Any], settings: dict[str, Any]) -> Link:
        awaited = whole_number("players", settings.get("players", 1), 1, server.MAX_CLIENTS)
        room: tw.Server[Any] = tw.serve(self.game_class, **arguments)
        try:
            assert room.address is not None
            address = room.address if settings.get("bind") else (LOOPBACK, room.address[1])
            own = {"name", "password", "identity", "ticket", "network"} & settings.keys()
            return Link(
                tw.connect(self.game_class, address, **{key: settings[key] for key in own}), room, awaited
            )
        except BaseException:
            room.close()
            raise

    def _with_own_files(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Each match gets a recording of its own, since a replay never overwrites a file."""
        record = settings.get("record")
        if isinstance(record, str | os.PathLike) and os.path.isfile(record):
            settings = settings | {"record": unused_path(Path(record))}
        return settings | {"identity": settings.get("identity") or self.profile.identity}
