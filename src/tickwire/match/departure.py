"""What goes on after `close()`: a machine stays until the match has its last commands, and has a host without it."""

from tickwire.base.errors import EndReason
from tickwire.lobby.linger import PATIENCE_SECONDS, Linger
from tickwire.lockstep.link import Link
from tickwire.match.match import Match
from tickwire.match.peer.local_player import LocalPlayer
from tickwire.match.peer.peer import Peer
from tickwire.match.states import Hosting, Joining, LiveState


class Departure(Match):
    """It runs no tick, but takes its part in a change of host, since the host may be closing at the same moment."""

    def __init__(self, me: LocalPlayer, state: LiveState) -> None:
        super().__init__(me, state)
        # The player has had `Ended`, which is the last event.
        self.events = []
        self._linger = Linger(me.clock)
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

    def _must_stay(self, peer: Peer) -> bool:
        follower, has_spoken = peer.follower, bool(self._me.chat.unconfirmed)
        if self._host:
            self._told = follower.link
            return self._host.seal_last_commands() or has_spoken
        has_company = len(follower.player_list.players) > 2
        if not (has_spoken or (peer.can_play and (has_company or any(follower.outbox)))):
            return False
        self._say_goodbye(peer)
        return True

    def _play(self, peer: Peer) -> None:
        self._say_goodbye(peer)
        if isinstance(self._state, Hosting):
            players = (
                each for each in self._state.host.router.members if each.has_game and each.player is not None
            )
            if not any(each.link.backlog_bytes for each in players if each.silence < PATIENCE_SECONDS):
                self.end(EndReason.closed, "")
            return
        peer.follow_only()
        if peer.finish:
            self.end(EndReason.closed, "")

    def _say_goodbye(self, peer: Peer) -> None:
        if self._told is not peer.follower.link:
            self._told = peer.follower.link
            self._host.seal_last_commands() if self._host else peer.follower.say_goodbye()
