"""Choosing a new host.

When the router falls silent, peers dial each other. Each player that has then lost the router is a candidate, and
gives way to any candidate with a lower id. A vote binds the voter until its candidate gives way, disconnects or is
silent for the whole wait, and the winner needs over half of the other players. So two cannot both win.
A host that closes names a successor, who needs no votes, only that those who are out of its reach or have given
up on it are too few to elect another. Nobody leaves a host that it still hears, unless that host has signed a
handover, and nobody follows a winner without its proof. In a match that plays on, a peer gives up a silent host
after `absent_after` only if enough others would, and keeps dialling it until it has voted for another.

A modified candidate may keep its votes and never take over, so an election goes in rounds. When one ends, every vote
is withdrawn, and none is cast until a winner of that round would have been heard. Later rounds have one candidate:
the highest id, then the lowest, in turn. One player cannot be both.
"""

from dataclasses import dataclass
from functools import partial

from tickwire.base.errors import EndReason
from tickwire.lobby.seats import TAKEN_OVER_MESSAGE
from tickwire.lockstep import messages as m
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.limits import MAX_SUCCESSIONS
from tickwire.lockstep.log import EPOCHS_KEPT
from tickwire.lockstep.mesh import Mesh, MeshLink
from tickwire.lockstep.proofs import Signer, quorum
from tickwire.lockstep.tails import Tails
from tickwire.transport import Address, Closure

# Dialling starts after this much silence, or a third of the wait, so that the links are up in time.
SEARCH_AFTER_SECONDS = 2.0
# A peer heard within this time takes part.
FRESH_SECONDS = 1.5
# How long a winner waits to hear from every player, any of whom may hold a longer log.
GATHER_SECONDS = 0.7
# The same for a successor, whose peers have had no time to dial.
SUCCESSOR_WAIT_SECONDS = 2.0
# With no majority in reach for this long, the peer ends.
NO_QUORUM_SECONDS = 1.5
# However it goes, an election lasts no longer than this many timeouts, which is enough for two rounds.
MAX_ELECTION_TIMEOUTS = 8

_REFUSALS = EndReason.kicked, EndReason.full, EndReason.finished, EndReason.refused


@dataclass(frozen=True)
class Won:
    """This peer is the new host, and its follower's log is the longest that it could find."""

    epoch: int
    succession: m.Succession
    leavers: dict[int, EndReason]


@dataclass(frozen=True)
class Failed:
    message: str
    reason: EndReason = EndReason.timeout


class Election:
    """One search for a router. It is dropped if the old one speaks again."""

    def __init__(self, follower: Follower, mesh: Mesh, signer: Signer, now: float) -> None:
        self.lost_at: float | None = None
        self._follower = follower
        self._mesh = mesh
        self._signer = signer
        self._me = follower.player
        self._leavers = {follower.host: EndReason.timeout}
        self._handover: m.Handover | None = None
        # The longest that was seen. It stays when its successor is given up on.
        self._last_handover: m.Handover | None = None
        self._ballot = 0
        self._vote: tuple[int, int] | None = None
        self._vote_signature = b""
        self._voted_on: MeshLink | None = None
        self._round = 0
        self._round_opens_at = now
        self._tails = Tails(follower)
        # When each later epoch was first heard of.
        self._epochs_heard_at: dict[int, float] = {}
        self._now = self._quorum_at = self._handover_at = now

    @staticmethod
    def is_needed(follower: Follower, mesh: Mesh) -> bool:
        link = follower.link
        silent = link.silence > search_after_seconds(follower.config)
        return silent or link.closure is not None or any(_relayed_handover(other, follower) for other in mesh)

    @staticmethod
    def status_at_rest(follower: Follower) -> m.ElectionStatus:
        handover = follower.successions[-1].handover if follower.successions else None
        return m.ElectionStatus(follower.epoch, follower.term, False, False, False, 0, 0, 0, None, handover)

    def poll(self, now: float, has_game: bool) -> Won | MeshLink | Failed | None:
        """A `MeshLink` is the link to the new host."""
        follower, self._now = self._follower, now
        self._learn_of_closes()
        if refusal := self._refusal():
            return refusal
        electorate = self._electorate()
        self._mesh.dial(
            self._reachable(electorate),
            self._status(electorate, has_game),
            lease_seconds(follower.config),
            now,
        )
        peers = self._searching_peers()
        voters = {player: other for player, other in peers.items() if player in electorate}
        if self._gives_up_host(electorate, voters):
            follower.link.close(EndReason.timeout)
        if follower.link.closure and self.lost_at is None:
            self.lost_at = self._round_opens_at = now
        if self._has_quorum_in_reach(electorate, voters):
            self._quorum_at = now
        if self.lost_at is not None:
            may_follow = partial(follower.may_follow, electorate=electorate)
            if host := self._mesh.new_host(may_follow, self._passed_over(electorate, voters)):
                return host
            self._end_round_if_due(electorate)
            knows_electorate = self._tails.learn_of_leaves(
                peers.values(), electorate, now, lease_seconds(follower.config)
            )
            if self._me in electorate and now >= self._round_opens_at and knows_electorate:
                vote = self._vote
                self._cast_vote(voters, has_game)
                if self._vote != vote:
                    self._vote_signature = self._signer.vote(follower.term, self._vote) if self._vote else b""
            if self.is_committed:
                self._mesh.hang_up(follower.host)
            if self._has_won(electorate, peers) and (
                log := self._tails.adopt_longest(peers.values(), self._signer, now)
            ):
                succession = m.Succession(
                    follower.term, self._me or 0, self._last_handover, self._ballot, self._votes(peers), log
                )
                return Won(self._next_epoch(peers), succession, self._leavers)
            if failure := self._failure(electorate):
                return failure
        self._mesh.tell(self._status(electorate - self._tails.left, has_game))
        return None

    def _status(self, electorate: set[int], has_game: bool) -> m.ElectionStatus:
        log = self._follower.log
        return m.ElectionStatus(
            epoch=self._follower.epoch,
            term=self._follower.term,
            searching=True,
            lost=self.lost_at is not None,
            has_game=has_game,
            log_epoch=log.state.epoch,
            log_end=log.end,
            ballot=self._ballot,
            vote=self._vote,
            handover=self._handover,
            vote_signature=self._vote_signature,
            overdue=self._is_overdue(),
            voters=len(electorate),
        )

    @property
    def is_committed(self) -> bool:
        """Whether a successor counts on this peer. It then holds that successor to the ticks that it has run."""
        is_awaited = self._handover is not None and self._me in self._handover.steps[-1].awaited
        return is_awaited or self._voted_on is not None

    def _is_overdue(self) -> bool:
        link, config = self._follower.link, self._follower.config
        return link.closure is not None or link.silence >= config.patience_seconds

    def _gives_up_host(self, electorate: set[int], voters: dict[int, MeshLink]) -> bool:
        """Early, in a match that plays on: if there is a new host or a new link to the old, or could be an election."""
        follower = self._follower
        if follower.link.closure or not follower.config.plays_on:
            return False
        statuses = {other.player: other.status for other in self._mesh if other.status and not other.joiner}
        if follower.host in statuses or any(each.epoch > follower.epoch for each in statuses.values()):
            return True
        # The host may be playing on with the others, since it does not count the absent among those it has lost.
        willing = {player for player, other in voters.items() if other.status and other.status.overdue}
        counted = (willing | {self._me}) & electorate - follower.log.state.absent.keys()
        return self._is_overdue() and len(counted) >= quorum(electorate)

    def _refusal(self) -> Failed | None:
        """The old host's answer to a peer that dials it again, if that is no.

        A later host that refuses has not proved that it is one, so a true one has a timeout in which to do better.
        """
        follower = self._follower
        has_waited = self.lost_at is not None and self._now - self.lost_at > follower.config.timeout
        is_decided = has_waited and any(
            each.status and each.status.epoch > follower.epoch for each in self._mesh
        )
        for player, other in self._mesh.dialled.items():
            if (closure := other.link.closure) and closure.by_peer and not other.welcome:
                is_kick = is_decided and closure.reason is EndReason.kicked
                if is_kick or (player == follower.host and closure.reason in _REFUSALS):
                    return Failed(closure.message, closure.reason)
        return None

    def handover(self) -> bytes:
        """The payload of its close, if this peer is the successor and closes before taking over."""
        if self._handover is None or self._handover.successor != self._me:
            return b""
        rest = tuple(player for player in self._handover.steps[-1].awaited if player != self._me)
        return self._signer.handover(self._follower.term, self._handover, min(rest), rest) if rest else b""

    def _reachable(self, electorate: set[int]) -> dict[int, tuple[Address, bytes]]:
        """A spectator is told no address, and learns the new host's from its call."""
        follower, players = self._follower, electorate - {self._me}
        callers: dict[int | None, Address | None] = {
            each.player: each.link.address for each in self._mesh.accepted
        }
        if (
            follower.config.plays_on
            and self._me is not None
            and not (self._last_handover or self.is_committed)
        ):
            callers[follower.host] = follower.link.address
            players |= {follower.host} & follower.player_list.players.keys()
        entries = ((player, follower.player_list.players[player]) for player in players)
        return {
            p: (address, entry.key) for p, entry in entries if (address := entry.address or callers.get(p))
        }

    def _signed(self, handover: m.Handover | None) -> m.Handover | None:
        return handover if handover and self._follower.verifier.handover(handover) else None

    def _connected(self) -> set[int]:
        """A newcomer among these has no vote, but it may be the only one to hold the tick that seats it."""
        return self._follower.player_list.players.keys() - self._leavers.keys()

    def _electorate(self) -> set[int]:
        return (self._connected() & self._follower.log.state.present().keys()) - self._tails.left

    def _learn_of_closes(self) -> None:
        follower = self._follower
        for player, link in [
            (follower.host, follower.link),
            *((c.player, c.link) for c in self._all()),
        ]:
            if player is not None and link.closure and (handover := self._signed(handover_in(link.closure))):
                self._leavers[player] = link.closure.reason
                self._accept(handover)
        for other in self._mesh:
            if handover := _relayed_handover(other, follower):
                if follower.link.closure is None:
                    self._leavers[follower.host] = EndReason.closed
                    follower.link.close(EndReason.timeout)
                self._accept(handover)
        if self._handover and self._handover.successor != self._me:
            # A successor that is silent for the whole wait counts as a host that crashed.
            successor = self._mesh.dialled.get(self._handover.successor)
            if successor and successor.link.established and successor.link.closure is None:
                self._handover_at = max(self._handover_at, self._now - successor.link.silence)
            is_replaceable = len(self._electorate() - {self._handover.successor}) >= quorum(())
            wait_seconds = lease_seconds(follower.config) if is_replaceable else follower.config.timeout
            if self._now - self._handover_at > wait_seconds:
                self._leavers.setdefault(self._handover.successor, EndReason.timeout)
                self._handover = None

    def _all(self) -> list[MeshLink]:
        return [*self._mesh.dialled.values(), *self._mesh.accepted]

    def _accept(self, handover: m.Handover) -> None:
        is_news = self._last_handover is None or len(handover.steps) > len(self._last_handover.steps)
        if is_news and (not self._round or self._last_handover is None):
            self._handover = self._last_handover = handover
            self._handover_at = self._now

    def _searching_peers(self) -> dict[int, MeshLink]:
        """The players who take part, each by the link that it dialled if there is one."""
        others = self._connected() - {self._me}
        return {
            other.player: other
            for other in self._mesh
            if other.player in others
            and other.status
            and other.status.searching
            and other.link.unheard_seconds < FRESH_SECONDS
        }

    def _has_quorum_in_reach(self, electorate: set[int], voters: dict[int, MeshLink]) -> bool:
        follower = self._follower
        if self._handover:
            return (
                self._handover.successor != self._me
                or self._now - self._handover_at < follower.config.timeout
            )
        if (
            self._me is None
            and len(electorate) >= 2
            and self._now - (self.lost_at or self._now) < follower.config.timeout
        ):
            return True  # A spectator sees nothing of the election, and waits to be called by its winner.
        if self._me is None and any(other.player is not None for other in self._mesh):
            return True  # It has been called, and the welcome is on its way.
        if (
            follower.config.plays_on
            and follower.link.silence < follower.config.timeout
            and not self._last_handover
        ):
            return True  # The host may yet answer.
        return (
            self._expects_new_host()
            or bool(self._voted_on)
            or len(voters) + (self._me in electorate) >= quorum(electorate)
        )

    def _expects_new_host(self) -> bool:
        """For one timeout. A peer that has missed who left and came may not reach that host, or count its votes."""
        follower, now = self._follower, self._now
        # A later host no longer holds the proofs that this peer would ask for.
        provable = range(follower.epoch + 1, follower.epoch + 1 + MAX_SUCCESSIONS)
        epochs = (other.status.epoch for other in self._mesh if other.status and not other.joiner)
        heard_at = [self._epochs_heard_at.setdefault(epoch, now) for epoch in epochs if epoch in provable]
        return bool(heard_at) and now - max(self.lost_at or now, *heard_at) < follower.config.timeout

    def _end_round_if_due(self, electorate: set[int]) -> None:
        config = self._follower.config
        if self._now - self._round_opens_at < round_seconds(config, self._round):
            return
        if self._handover:
            successor = self._handover.successor
            if successor == self._me or len(electorate - {successor}) < quorum(()):
                return
            self._leavers.setdefault(successor, EndReason.timeout)
        self._handover = self._voted_on = self._vote = None
        self._round, self._round_opens_at = self._round + 1, self._now + lease_seconds(config)

    def _passed_over(self, electorate: set[int], voters: dict[int, MeshLink]) -> set[int]:
        """Whose welcome must wait, since it may rest on withdrawn votes while this round elects another."""
        if not self._round or self._handover or self._now < self._round_opens_at:
            return set()
        dialled = self._mesh.dialled
        if self._voted_on:
            return {player for player in dialled if player != self._voted_on.player}
        hosts = {player for player, other in dialled.items() if other.welcome}
        searching = (_contenders(voters) | {self._me}) & electorate - hosts
        return hosts if len(searching) >= quorum(electorate) else set()

    def _cast_vote(self, voters: dict[int, MeshLink], has_game: bool) -> None:
        assert self._me is not None
        bound = self._voted_on
        if bound and bound.link.closure is None and bound.status and bound.status.vote == self._vote:
            return
        if self._handover:
            self._voted_on = self._vote = None
            return
        candidates = {
            player: other
            for player, other in self._mesh.dialled.items()
            if player in voters and other.link.closure is None and _is_candidate(other)
        }
        eligible = (_contenders(voters) if self._round else candidates.keys()) | (
            {self._me} if has_game else set()
        )
        best = (max if self._round % 2 else min)(eligible, default=None)
        if best in candidates:
            self._voted_on = candidates[best]
            assert self._voted_on.status
            self._ballot, self._vote = self._ballot + 1, self._voted_on.status.vote
        elif bound or (has_game and self._vote is None):
            self._ballot += 1
            self._voted_on, self._vote = None, (self._me, self._ballot) if has_game else None

    def _has_won(self, electorate: set[int], peers: dict[int, MeshLink]) -> bool:
        """A winner also waits for those who are about to follow it, or it would seal their leave."""
        assert self.lost_at is not None
        ready = {player: c.status for player, c in peers.items() if c.joiner and c.status and c.status.lost}
        missing = self._connected() - {self._me, *ready}
        if self._handover:
            gathered = (
                missing.isdisjoint(self._handover.steps[-1].awaited)
                or self._now - self._handover_at > SUCCESSOR_WAIT_SECONDS
            )
            loyal = {
                p for p, status in ready.items() if status.handover == self._handover and not status.vote
            }
            rivals = electorate - {self._handover.successor}
            could_elect_another = len(rivals - loyal) >= quorum(rivals)
            return self._handover.successor == self._me and gathered and not could_elect_another
        if self._vote != (self._me, self._ballot) or len(electorate & self._votes(peers).keys()) < quorum(
            electorate
        ):
            return False
        patience = self._follower.config.patience_seconds if len(ready) < len(peers) else GATHER_SECONDS
        return not missing or self._now - self.lost_at > patience

    def _votes(self, peers: dict[int, MeshLink]) -> dict[int, bytes]:
        """The signed votes for this peer, of those who have dialled it and have lost the host."""
        if self._me is None or self._vote is None:
            return {}
        ready = {
            p: other.status
            for p, other in peers.items()
            if other.joiner and other.status and other.status.lost
        }
        signed = {p: status.vote_signature for p, status in ready.items() if status.vote == self._vote}
        verify = self._follower.verifier.vote
        return {self._me: self._vote_signature} | {
            p: each for p, each in signed.items() if verify(p, self._vote, each)
        }

    def _next_epoch(self, peers: dict[int, MeshLink]) -> int:
        """Past every peer's, within reason: one false claim must not use up the numbers."""
        own = self._follower.epoch
        claims = (other.status.epoch for other in peers.values() if other.status)
        return max([own, *(epoch for epoch in claims if epoch <= own + EPOCHS_KEPT)]) + 1

    def _failure(self, electorate: set[int]) -> Failed | None:
        assert self.lost_at is not None
        timeout = self._follower.config.timeout
        too_few = not self._handover and len(electorate) < 2 and self._quorum_at < self._now
        no_quorum = self._now - self._quorum_at > NO_QUORUM_SECONDS
        if (
            too_few
            or no_quorum
            or self._now - self.lost_at > MAX_ELECTION_TIMEOUTS * timeout + NO_QUORUM_SECONDS
        ):
            if self._mesh.taken_over_at:
                return Failed(TAKEN_OVER_MESSAGE, EndReason.refused)
            if self._me is not None and self._epochs_heard_at:
                return Failed("the match went on under a host that is out of reach. Join again with seat=.")
            if self._me is None:
                return Failed("the host is out of reach, and no new one has called. To watch, join again.")
            return Failed(
                "the host is out of reach, and so are too many of the other players to choose a new one. "
                "Save the match, or join again with seat=."
            )
        return None


def search_after_seconds(config: m.MatchConfig) -> float:
    # An idle link is heard four times a second.
    return min(SEARCH_AFTER_SECONDS, config.timeout / 3, max(config.patience_seconds / 3, 0.3))


def lease_seconds(config: m.MatchConfig) -> float:
    """How long a vote binds to a silent candidate. It outlasts the time for which that candidate counts the vote."""
    return min(config.timeout, max(config.patience_seconds, 2 * FRESH_SECONDS))


def round_seconds(config: m.MatchConfig, number: int) -> float:
    """Time for one candidate to fall silent and another to win. It grows, so that peers who began apart overlap."""
    return (number + 1) * 2 * lease_seconds(config) + GATHER_SECONDS


def handover_in(closure: Closure) -> m.Handover | None:
    return m.read_handover.or_none(closure.payload) if closure.by_peer else None


def _relayed_handover(other: MeshLink, follower: Follower) -> m.Handover | None:
    """Another player's word that this peer's host has closed, in case the host's own CLOSE was lost."""
    handover = other.status.handover if other.status else None
    return handover if handover and follower.verifier.handover(handover) else None


def _is_candidate(other: MeshLink) -> bool:
    return other.status is not None and other.status.vote == (other.player, other.status.ballot)


def _contenders(voters: dict[int, MeshLink]) -> set[int]:
    return {p for p, other in voters.items() if other.status and other.status.lost and other.status.has_game}
