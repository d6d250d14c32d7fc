"""`Session`: one machine's handle on a lockstep or rollback match."""

import logging
import os
from typing import Any, Generic, TypeVar

from tickwire.base.arguments import flag, is_whole
from tickwire.base.errors import ArgumentError, Error
from tickwire.desync import stray_writes
from tickwire.desync.report import Desync
from tickwire.lobby import seat_text
from tickwire.lobby.chat import require_text
from tickwire.match.departure import Departure
from tickwire.match.match import Match
from tickwire.model.events import Event, FilesDiffer
from tickwire.session.autosave import Autosave
from tickwire.session.base import SessionBase
from tickwire.session.io import SessionIO
from tickwire.session.recording import RecordingFile
from tickwire.session.reports import SUCCESSORS_FOLDER, save_report
from tickwire.session.stats import RosterEntry, roster_of
from tickwire.transport import Address
from tickwire.transport.datagrams import NOWHERE

G = TypeVar("G")

_log = logging.getLogger("tickwire")
_FILES_DIFFER = (
    "%s has another version of %s. If step depends on what differs, the machines will drift apart."
)


class Session(SessionBase[Match], Generic[G]):
    """This machine's part in a match, made by `tw.host` or `tw.join`. Call `update()` every frame while `active`."""

    def __init__(
        self,
        io: SessionIO,
        match: Match,
        recording: RecordingFile | None,
        report_dir: str | os.PathLike[str] | None = None,
        autosave: Autosave | None = None,
    ) -> None:
        """Not for games: call `tw.host` or `tw.join`."""
        super().__init__(io, match)
        self._recording = recording
        self._report_dir = report_dir
        self._autosave = autosave
        self._update_role()

    def update(self) -> list[Event]:
        stray_writes.stop_tracing()
        events = super().update()
        for event in events:
            if isinstance(event, FilesDiffer):
                _log.warning(
                    _FILES_DIFFER,
                    "a spectator" if event.player is None else f"player {event.player}",
                    ", ".join(event.files),
                )
            if isinstance(event, Desync) and (folder := self._folder_for_reports()) is not None:
                save_report(event.report, folder)
        if (watch := self._core.stray_watch) and self.game is not None:
            watch.follow(self.game)
        stray_writes.start_tracing()
        return events

    def send(self, command: Any) -> bool:
        """Queues `command` to run once, on one tick, everywhere. False if this machine is not playing."""
        return self._core.send(command)

    def set_input(self, value: Any) -> None:
        """Makes `value` this player's held input. It stays as it is until it is set again."""
        self._core.set_input(value)

    def chat(self, text: str) -> bool:
        """Says `text` to everyone, as a `Chat` event. It works before the start, in a pause and in a stall.

        False, with nothing sent, if the text is blank or over 500 characters, if lines come faster than anyone
        types, or if this machine is not in a match.
        """
        require_text(text)
        return self._core.chat(text)

    def pause(self) -> None:
        """Stops the match on one tick everywhere. Any player may; it does nothing for a spectator."""
        self._core.request_pause(True)

    def unpause(self) -> None:
        """Ends a pause, whoever began it."""
        self._core.request_pause(False)

    def kick(self, player: int) -> None:
        """Removes `player` for good, or frees the seat held for one who timed out. Only the host may.

        That player knows the invite, so `invite` and `code` change. Other seats and the password go on working.

        It also removes the spectators at that player's IP address. With `accepting` False it removes every spectator,
        and from then on it takes the new invite to watch, or to claim a seat of a save by its name.
        """
        self._require_host("kick")
        if is_whole(player) and player == self.player:
            raise ArgumentError("the host cannot kick itself. Call close(), and another player takes over.")
        if not (is_whole(player) and self._core.kick(player)):
            raise ArgumentError(f"there is no player {player!r} to kick. The ids are the keys of `roster`.")

    def save(self) -> bytes:
        """The match at its last confirmed tick, for `tw.host(Game, resume=...)`. It holds secrets.

        Commands that were sent and have not run yet are saved too, and run first.
        """
        return self._core.save()

    @property
    def game(self) -> G | None:
        """The game to draw, or None until `Started`. It may be a new object after any `update()`, so keep ids."""
        world = self._core.shown_world
        return world.game if world else None

    @property
    def player(self) -> int | None:
        """This machine's id. None for a spectator, and until the host has answered."""
        return self._core.player

    @property
    def tick(self) -> int:
        """The ticks run so far, guessed ones included."""
        world = self._core.shown_world
        return world.tick if world else 0

    @property
    def confirmed_tick(self) -> int:
        """The ticks run so far that no rollback can take back. In lockstep it equals `tick`."""
        world = self._core.confirmed_world
        return world.tick if world else 0

    @property
    def alpha(self) -> float:
        """How far to draw from the tick before towards `game`, from 0 to 1."""
        position = self._core.position
        return 1.0 if position is None else min(1.0, max(0.0, position - self.tick))

    @property
    def address(self) -> Address | None:
        """Where the match's host is, as (host, port). None if nobody can join, or while a code is looked up."""
        address = self._core.host_address or self._io.address
        return None if address == NOWHERE else address

    @property
    def invite(self) -> str | None:
        """Text for `tw.join` that proves the host and stands in for the password.

        A kick replaces it on every machine. Spectators have none.
        """
        keys = self._core.keyring.keys
        return self._io.invite(keys, self._core.host_address) if keys and self.address else None

    @property
    def seat(self) -> str | None:
        """A secret with which `tw.join(..., seat=)` returns to this player's id."""
        return None if self.player is None else seat_text(self._core.key)

    @property
    def accepting(self) -> bool:
        """Whether new players may join, if there is room. Only the host may set it."""
        return self._core.accepting

    @accepting.setter
    def accepting(self, accepting: bool) -> None:
        self._require_host("set `accepting`")
        self._core.set_accepting(flag("accepting", accepting))

    @property
    def roster(self) -> dict[int, RosterEntry]:
        """The players who are connected, by id, with their lag as the host measured it in the last second."""
        return roster_of(self._core.roster)

    def _require_host(self, action: str) -> None:
        if not self._core.is_host:
            raise Error(f"only the host may {action}")

    def _folder_for_reports(self) -> str | os.PathLike[str] | None:
        config = self._core.game_config
        is_inherited = self._report_dir is None and self._core.is_host and config and config.saves_reports
        return SUCCESSORS_FOLDER if is_inherited else self._report_dir

    def _update_role(self) -> None:
        config = self._core.game_config if self._core.is_host else None
        self._io.set_hosting(self._core.is_host, self._core.listing if config and config.advertises else None)
        self._io.publish(self._core.keyring, self._core.listing if config and config.listed else None)

    def _leave(self, message: str) -> Departure:
        return Departure(*self._core.leave(message), self._save_if_due if self._autosave else None)

    def _save_if_due(self) -> None:
        if self._autosave and self._core.is_worth_saving:
            self._autosave.update(self._io.endpoint.clock.now, self._core.save, is_last=not self.active)

    def _flush(self) -> None:
        # The files come first, since a second Ctrl-C may cut short the wait for the others.
        self._save_if_due()
        if self._recording and self._core.recorder:
            self._recording.write(self._core.recorder.take())
            if not self.active:
                self._recording.close() if self._core.has_loaded else self._recording.discard()
        if self.active:
            self._update_role()
        super()._flush()
