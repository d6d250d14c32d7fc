"""One player's end of a match, which looks the same in all three modes."""

from collections.abc import Callable
from typing import Any

import tickwire as tw
from tickwire.pygame.profile import Profile


class Link:
    """A `session`, which is a `tw.Session` or a `tw.Client`, and the `server` if this player also runs one.

    `Menu` makes one. The waiting room stays open until `awaited` players are in.
    """

    def __init__(self, session: Any, server: "tw.Server[Any] | None" = None, awaited: int = 0) -> None:
        self.session, self.server, self.awaited = session, server, awaited
        # The menu sets these. Where this player joined, and how to join there again.
        self.profile: Profile | None = None
        self.dialled: Any = None
        self.dial: Callable[[Any], Link] | None = None
        self.is_solo = self.hosts_on_relay = False
        self._server_failure: tw.Ended | None = None

    @property
    def host(self) -> Any:
        """The server if this player runs one, and otherwise the session."""
        return self.server or self.session

    @property
    def invite(self) -> str | None:
        """The text with which a friend joins, if this machine knows it."""
        return None if self.is_solo else getattr(self.host, "invite", None)

    @property
    def code(self) -> str | None:
        """The eight characters with which a friend joins, once the relay has given them."""
        code: str | None = self.host.code
        return code

    @property
    def has_picture(self) -> bool:
        """Whether there is a game, or a frame of entities, to draw."""
        return (self.session.latest if isinstance(self.session, tw.Client) else self.session.game) is not None

    def update(self) -> list[tw.Event]:
        """Updates the server and the session, and returns the session's events."""
        for event in self.server.update() if self.server else ():
            # Its own player would otherwise hear only that it is gone, and not why.
            if isinstance(event, tw.Ended) and event.reason is not tw.EndReason.finished:
                self._server_failure = event
        events = [
            self._server_failure or event if isinstance(event, tw.Ended) else event
            for event in self.session.update()
        ]
        if (
            self.profile
            and isinstance(self.session, tw.Client)
            and not (self.server or self.dialled)
            and self.code
        ):
            # A room that a worker has opened is known by its code alone.
            self.dialled = self.code
            self.profile.remember(last_match=self.code)
        for event in events if self.profile and not self.is_solo else ():
            self._remember(event)
        return events

    def close(self) -> None:
        """Leaves the match, and stops the server."""
        if self.server:
            # The server goes first, since the session would wait for an answer from it.
            self.server.close()
        self.session.close()

    def way_back(self) -> Any:
        """What to join to come back to this match, or None if it ends with this player's server."""
        return None if self.server else self.invite or self.dialled

    def _remember(self, event: tw.Event) -> None:
        assert self.profile is not None
        if isinstance(event, tw.Ended) and event.reason in (tw.EndReason.finished, tw.EndReason.kicked):
            self.profile.remember(last_match="")
        elif isinstance(event, tw.Started | tw.HostChanged | tw.PlayerJoined | tw.PlayerLeft):
            # A host with no guests leaves no match behind.
            has_others = self.session.player is not None and (self.dialled or len(self.host.roster) > 1)
            self.profile.remember(last_match=(has_others and self.way_back()) or "")
