"""What goes on after `close()`: a machine stays until the match has its last commands, and has a host without it."""

import math
from collections.abc import Callable

from tickwire.base.errors import EndReason
from tickwire.lobby.linger import PATIENCE_SECONDS, Linger
from tickwire.lockstep.link import Link
from tickwire.match.match import Match
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.peer.peer import Peer
from tickwire.match.states import Joining, LiveState


class Departure(Match):
    """It runs no tick, but takes its part in a change of host, since the host may be closing at the same moment."""

    def __init__(
        self, me: LocalPlayer, state: LiveState, last_save: Callable[[], None] | None = None
    ) -> None:
        """A host with a `last_save` to make first waits for the commands that are on their way to it."""
        super().__init__(me, state)
        # The player has had `Ended`, which is the last event.
        self.events = []
        self._linger = Linger(me.clock)
        self._last_save = last_save
        rtt = max((link.rtt for link in self.connections), default=None)
        self._listens_until = me.clock.awake + rtt if last_save and rtt is not None else -math.inf
        # The link to the router that knows of this departure.
        self._told: Link | None = None
        if isinstance(state, Joining) or not self._must_stay(state.peer):
            self.end(EndReason.closed, "")

    def update(self) -> None:
        self._me.events = self.events
        super().update()
        if (peer := self._peer) and not self.ended:
            links = [*self.connections, *(other.link for other in peer.mesh if other.link.established)]
            if self._linger.is_over(links):
                self.end(EndReason.closed, "")
        if self.ended and self._last_save:
            self._last_save()

    def _must_stay(self, peer: Peer) -> bool:
        follower, has_spoken = peer.follower, bool(self._me.chat.unconfirmed)
        if self._host:
            self._told = follower.link
            # Ctrl-C may have cut short the reading of these. The router takes none of them twice.
            follower.resubmit()
            return self._host.seal_last_commands() or has_spoken or self._listens_until > -math.inf
        has_company = len(follower.player_list.players) > 2
        if not (has_spoken or (peer.can_play and (has_company or any(follower.outbox)))):
            return False
        self._say_goodbye(peer)
        return True

    def _play(self, peer: Peer) -> None:
        self._say_goodbye(peer)
        if self._host:
            if self._listens_until > -math.inf:
                self._host.seal_last_commands()
                peer.follow_only()
            players = (
                each for each in self._host.router.members if each.has_game and each.player is not None
            )
            is_sending = any(each.link.backlog_bytes for each in players if each.silence < PATIENCE_SECONDS)
            # One that may have been replaced has sealed them for nobody, and must find its successor.
            if not (is_sending or peer.mesh.dialled or self._me.clock.awake < self._listens_until):
                self.end(EndReason.closed, "")
            return
        peer.follow_only()
        if peer.finish:
            self.end(EndReason.closed, "")

    def _say_goodbye(self, peer: Peer) -> None:
        if self._told is not peer.follower.link:
            self._told = peer.follower.link
            self._host.seal_last_commands() if self._host else peer.follower.say_goodbye()
