"""The one shell around a socket, which `Session`, `Server` and `Client` share."""

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

from tickwire.base.arguments import seconds
from tickwire.base.errors import EndReason, Error
from tickwire.model.events import Ended, Event
from tickwire.session.io import SessionIO
from tickwire.session.stats import Stats

if TYPE_CHECKING:
    from tickwire.match.match import Match
    from tickwire.server.client import RoomClient
    from tickwire.server.room import RoomServer

# The sans-IO part. It adds to its `events`, of which `Ended` is the last.
C = TypeVar("C", bound="Match | RoomServer | RoomClient")


class Leaving(Protocol):
    """What is left to do after a close. It is updated until it has `ended`."""

    @property
    def ended(self) -> bool: ...

    def update(self) -> None: ...


class SessionBase(Generic[C]):
    def __init__(self, io: SessionIO, core: C) -> None:
        """Not for games: call `tw.host`, `tw.join`, `tw.serve` or `tw.connect`."""
        io.claim(self)
        self._io = io
        self._core = core
        self._is_updating = False
        self._waited_seconds = 0.0
        self._leaving: Leaving | None = None

    @property
    def active(self) -> bool:
        """True until the match has ended on this machine."""
        return not self._core.ended

    @property
    def code(self) -> str | None:
        """Eight characters to read aloud, such as "K7QM-4WXD", which stand for the invite on this match's relay.

        None without a relay, until the relay has answered, and for a spectator. A kick replaces it.
        """
        return self._io.code

    @property
    def stats(self) -> Stats:
        """How the network is doing."""
        endpoint, links = self._io.endpoint, self._core.connections
        rtt, loss = (
            max((link.rtt for link in links), default=0.0),
            max((link.loss for link in links), default=0.0),
        )
        return Stats(
            rtt,
            loss,
            endpoint.bytes_sent,
            endpoint.bytes_received,
            endpoint.drops.copy(),
            self._core.rollbacks,
            self._io.route(links),
        )

    def update(self) -> list[Event]:
        """Exchanges packets, runs the ticks that are due, and returns what happened. It never blocks.

        Call it every frame. `Ended` is the last event. Raises `StepError` if the game's `step` raises.
        """
        if self._is_updating:
            raise Error(
                "update() was called from inside the game's own step or __init__. Call it from the loop."
            )
        if self.active:
            self._io.medium.run_update(self, self._update)
        # A game that calls `close` inside `step` still finishes that tick.
        events = sorted(self._core.events, key=lambda event: isinstance(event, Ended))
        self._core.events.clear()
        match events:
            case [*_, Ended(EndReason.unreachable) as ended] if failure := self._io.send_failure:
                events[-1] = replace(ended, message=failure)
        return events

    def wait(self, timeout: float) -> None:
        """Sleeps until a datagram arrives or a tick is due, for `timeout` seconds at most. Then call `update()`.

        It is for a loop that draws nothing. On `tw.testing.Network` it returns at once.
        """
        began_at = self._io.medium.now
        self._io.wait(self._wake_at(timeout))
        self._waited_seconds += self._io.medium.now - began_at

    async def wait_async(self, timeout: float) -> None:
        """As `wait`, for `timeout` seconds at most, while asyncio runs other tasks."""
        began_at = self._io.medium.now
        await self._io.wait_async(self._wake_at(timeout))
        self._waited_seconds += self._io.medium.now - began_at

    def close(self) -> None:
        """Leaves the match and tells the others. If a `Session` was the host, another player takes over.

        It returns once the others have its last commands and know of the close. That takes about two round trips,
        or about a second if they do not answer. If it is called inside `step`, that `update` waits in its place.
        """
        if self.active:
            self._close(_closed_message(self))
            if not self._is_updating:
                self._flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _update(self) -> None:
        self._is_updating = True
        try:
            self._io.read()
            self._core.update()
            self._io.tend(self._core.connections)
            if self._io.failure:
                self._end(self._io.failure_reason, self._io.failure)
        except Exception as error:
            # What the game raised may hold what players must not see, so they are told only that it did.
            self._end(EndReason.error, str(error), "the game raised an error on the other machine")
            raise
        except BaseException:
            self._close("the program was interrupted during update()")
            raise
        finally:
            self._is_updating = False
            self._flush()

    def _end(self, reason: EndReason, message: str, for_others: str = "") -> None:
        if self.active:
            self._core.end(reason, message, for_others)

    def _close(self, message: str) -> None:
        if self.active:
            self._leaving = self._leave(message)

    def _leave(self, message: str) -> Leaving:
        """Ends the core, with `closed`."""
        raise NotImplementedError

    def _wake_at(self, timeout: float) -> float:
        # What is left until a deadline may be less than nothing.
        is_over = isinstance(timeout, int | float) and timeout <= 0
        limit = self._io.medium.now + (0.0 if is_over else seconds("timeout", timeout))
        return min(limit, self._core.due_at) if self.active and not self._core.events else -math.inf

    def _flush(self) -> None:
        leaving, self._leaving = self._leaving, None
        if leaving:
            self._io.linger(partial(_is_staying, leaving))
        else:
            self._io.write() if self.active else self._io.close()


def hang_up(session: "SessionBase[RoomServer] | SessionBase[RoomClient]") -> None:
    """Closes without waiting to be heard, which a crowd of bots or of rooms would each do in turn."""
    if session.active:
        session._leave(_closed_message(session))
        session._flush()


def _closed_message(session: object) -> str:
    return f"this {type(session).__name__.lower()} was closed"


def _is_staying(leaving: Leaving) -> bool:
    if not leaving.ended:
        leaving.update()
    return not leaving.ended
