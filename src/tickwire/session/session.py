"""`Session`: one machine's handle on a lockstep or rollback match."""

import os
from types import TracebackType
from typing import Any, Generic, Self, TypeVar

from tickwire.base.errors import ArgumentError, EndReason, Error
from tickwire.desync.report import Desync
from tickwire.lobby import Listing, clean_name, seat_text
from tickwire.match.hosting import Hosting
from tickwire.match.match import Match
from tickwire.match.playhead import Playout
from tickwire.match.save import Save
from tickwire.model.events import Event
from tickwire.replay.recorder import Recorder
from tickwire.session.common import RosterEntry, Stats
from tickwire.session.io import SessionIO
from tickwire.session.recording import RecordingFile
from tickwire.session.reports import save_report
from tickwire.sim.world import World
from tickwire.transport import Address, Connection

G = TypeVar("G")


class Session(Generic[G]):
    """Made by `tw.host` and `tw.join`. Call `update()` every frame while it is `active`."""

    _io: SessionIO
    _match: Match
    _recording: tuple[Recorder, RecordingFile] | None = None
    _report_dir: str | os.PathLike[str] | None = None
    _now = 0.0
    _is_updating = False

    def update(self) -> list[Event]:
        """Exchanges packets and runs the ticks that are due. It never blocks."""
        if self._is_updating:
            raise Error(
                "update() was called from inside the game's own step or __init__. Call it from the loop."
            )
        if self.active:
            self._is_updating = True
            try:
                self._now = self._io.read()
                self._match.update(self._now)
                if self._match.hosting:
                    self._io.take_over()
                if self._io.failure:
                    self._match.end(EndReason.unreachable, self._io.failure)
            except Exception as error:
                self._match.end(EndReason.error, str(error), "the game raised an error on the other machine")
                raise
            except BaseException:
                self._match.end(EndReason.closed, "the program was interrupted during update()")
                raise
            finally:
                self._is_updating = False
                self._flush()
        events = self._match.events.copy()
        self._match.events.clear()
        for event in events:
            if isinstance(event, Desync) and self._report_dir is not None:
                save_report(event.report, self._report_dir)
        return events

    def send(self, command: Any) -> bool:
        """Queues a command, to run once, on one tick, everywhere. False if this peer is not playing."""
        payload = self._match.spec.commands.encode(command)
        follower = self._match.follower
        if not (self.active and follower and self._match.participant.can_play(follower)):
            return False
        self._match.participant.send(follower, payload)
        return True

    def set_input(self, value: Any) -> None:
        """Sets the held input, which stays as it is until set again."""
        match = self._match
        if match.participant.controls.set(value) and self.active and match.follower:
            match.participant.send_input(match.follower, urgent=True)

    def pause(self) -> None:
        """Stops the match on one tick everywhere. Any player may; it does nothing for a spectator."""
        self._wish_pause(True)

    def unpause(self) -> None:
        self._wish_pause(False)

    def kick(self, player: int) -> None:
        """Removes a player for good, or frees the seat held for one who timed out. Only the host may."""
        hosting = self._hosting("kick")
        if player == self.player:
            raise ArgumentError("the host cannot kick itself. Call close(), and another player takes over.")
        if not isinstance(player, int) or not hosting.seating.kick(player):
            raise ArgumentError(f"there is no player {player!r} to kick. The ids are the keys of `roster`.")

    def save(self) -> bytes:
        """The match at its last confirmed tick, for `tw.host(Game, resume=...)`. It holds secrets."""
        match, follower, playhead = self._match, self._match.follower, self._playhead
        if not (follower and playhead and playhead.world):
            raise Error("there is nothing to save before the match has started. Wait for Started.")
        if not playhead.is_between_ticks:
            raise Error("the game is in the middle of a step, or raised in one, so it cannot be saved")
        keys, player = follower.welcome.keys, follower.player
        owner = (player, match.me.key.secret, keys) if keys and player is not None else None
        checkpoint = playhead.world.checkpoint()
        return Save.of(match.spec, checkpoint, playhead.state, follower.config.max_players, owner).encode()

    def close(self) -> None:
        """Leaves the match. If this is the host, another player takes over."""
        if self.active:
            self._match.end(EndReason.closed, "this session was closed")
            self._flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    @property
    def active(self) -> bool:
        return self._match.ended is None

    @property
    def game(self) -> G | None:
        """None until started. It may be a new object after any `update()`, so keep ids, not references."""
        world = self._shown_world
        return world.game if world else None

    @property
    def player(self) -> int | None:
        """This machine's id. None for a spectator, and until the host has answered."""
        return self._match.follower.player if self._match.follower else None

    @property
    def tick(self) -> int:
        """Ticks run so far, guessed ones included."""
        return self._shown_world.tick if self._shown_world else 0

    @property
    def confirmed_tick(self) -> int:
        playhead = self._playhead
        return playhead.world.tick if playhead and playhead.world else 0

    @property
    def alpha(self) -> float:
        """How far to draw from the tick before towards `game`, from 0 to 1."""
        follower = self._match.follower
        if not (self.active and follower and self._playhead):
            return 1.0
        return min(1.0, max(0.0, follower.position(self._now) - self.tick))

    @property
    def address(self) -> Address | None:
        """Where the match's host is, as (host, port). None if nobody can join."""
        holder = self._match.follower or self._match.joining
        return self._io.address if self._match.hosting or holder is None else holder.link.address

    @property
    def invite(self) -> str | None:
        """Text for `tw.join` that proves the host and stands in for the password. Spectators have none."""
        keys = self._match.follower.welcome.keys if self._match.follower else None
        if keys is None or self.address is None:
            return None
        return self._io.invite(keys, None if self._match.hosting else self.address)

    @property
    def seat(self) -> str | None:
        """A secret with which `tw.join(..., seat=)` returns to this player's id."""
        return None if self.player is None else seat_text(self._match.me.key)

    @property
    def accepting(self) -> bool:
        """Whether new players may join, if there is room. Only the host may set it."""
        match = self._match
        if match.hosting:
            return match.hosting.router.accepting
        return match.follower is not None and match.follower.player_list.accepting

    @accepting.setter
    def accepting(self, accepting: bool) -> None:
        self._hosting("set `accepting`").router.accepting = bool(accepting)

    @property
    def roster(self) -> dict[int, RosterEntry]:
        """The players who are connected, with their lag as the host measured it in the last second."""
        follower = self._match.follower
        roster = {}
        for player, entry in follower.player_list.players.items() if follower else ():
            rtt_ms, behind_ms = follower.lag_report.lags.get(player, (0, 0)) if follower else (0, 0)
            roster[player] = RosterEntry(clean_name(entry.name), rtt_ms / 1000, behind_ms / 1000)
        return dict(sorted(roster.items()))

    @property
    def stats(self) -> Stats:
        match, playhead = self._match, self._playhead
        holders = (
            match.hosting.router.members if match.hosting else [match.follower] if match.follower else []
        )
        links = [holder.link for holder in holders if isinstance(holder.link, Connection)]
        rollbacks = playhead.prediction.rollbacks if playhead and playhead.prediction else 0
        return Stats.gather(self._io.endpoint, links, rollbacks)

    @property
    def _playhead(self) -> Playout | None:
        playhead = self._match.participant.playhead
        return playhead if playhead and playhead.started else self._match.participant.last_shown

    @property
    def _shown_world(self) -> World | None:
        playhead = self._playhead
        if playhead and playhead.prediction and self.active:
            return playhead.prediction.world
        return playhead.world if playhead else None

    def _hosting(self, action: str) -> Hosting:
        if self._match.hosting is None:
            raise Error(f"only the host may {action}")
        return self._match.hosting

    def _wish_pause(self, paused: bool) -> None:
        follower = self._match.follower
        if self.active and follower and self._match.participant.can_play(follower):
            follower.request_pause(paused)

    def _listing(self) -> Listing:
        match = self._match
        assert match.follower is not None
        config, keys = match.follower.config, match.follower.welcome.keys
        locked = bool(keys and keys.password_key)
        return Listing(
            match.me.identity,
            self.roster[self.player or 0].name,
            len(self.roster),
            config.max_players,
            locked,
        )

    def _flush(self) -> None:
        if self.active:
            self._io.write()
        else:
            self._io.close()
        if self._recording:
            recorder, file = self._recording
            file.write(recorder.take())
            if not self.active:
                file.close() if self._match.participant.has_loaded else file.discard()
