"""Choosing a new host.

When the router falls silent, peers dial each other. Each player that has then lost the router is a candidate, and
gives way to any candidate with a lower id. A vote binds the voter until its candidate gives way, disconnects or is
silent for the whole timeout, and the winner needs over half of the other players. So two cannot both win.
A host that closes names a successor, who needs no votes, only that those who are out of its reach or have given
up on it are too few to elect another.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tickwire.base.errors import EndReason
from tickwire.lockstep import messages as m
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.log import EPOCHS_KEPT, SealedTick
from tickwire.lockstep.mesh import Mesh, MeshLink
from tickwire.transport import Closure

# Dialling starts after this much silence, or a third of the timeout, so that the links are up in time.
SEARCH_AFTER_SECONDS = 2.0
# A peer heard within this time takes part.
FRESH_SECONDS = 1.5
# How long a winner waits to hear from every player, any of whom may hold a longer log.
GATHER_SECONDS = 0.7
# The same for a successor, whose peers have had no time to dial.
SUCCESSOR_WAIT_SECONDS = 2.0
# With no majority in reach for this long, the peer ends.
NO_QUORUM_SECONDS = 1.5
# However it goes, an election lasts no longer than this many timeouts, each a candidate that fell silent.
MAX_ELECTION_TIMEOUTS = 4


@dataclass(frozen=True)
class Won:
    """This peer is the new host, and its follower's log is the longest that it could find."""

    epoch: int
    leavers: dict[int, EndReason]


@dataclass(frozen=True)
class Failed:
    message: str


class Election:
    """One search for a router. It is dropped if the old one speaks again."""

    def __init__(
        self, follower: Follower, mesh: Mesh, could_be_sealed: Callable[[list[SealedTick]], bool], now: float
    ) -> None:
        self.lost_at: float | None = None
        self._follower = follower
        self._mesh = mesh
        self._could_be_sealed = could_be_sealed
        self._me = follower.player
        self._leavers = {follower.host: EndReason.timeout}
        self._handover: m.Handover | None = None
        self._handover_rank = -1
        self._ballot = 0
        self._vote: tuple[int, int] | None = None
        self._voted_on: MeshLink | None = None
        self._asked: set[MeshLink] = set()
        self._now = self._quorum_at = self._handover_at = now

    @staticmethod
    def is_needed(follower: Follower, mesh: Mesh) -> bool:
        link = follower.link
        silent = link.silence > min(SEARCH_AFTER_SECONDS, follower.config.timeout / 3)
        return silent or link.closure is not None or any(_relayed_handover(other, follower) for other in mesh)

    @staticmethod
    def status_at_rest(follower: Follower) -> m.ElectionStatus:
        return m.ElectionStatus(follower.epoch, False, False, False, 0, 0, 0, None, None)

    def poll(self, now: float, has_game: bool) -> Won | MeshLink | Failed | None:
        """A `MeshLink` is the link to the new host."""
        follower, self._now = self._follower, now
        self._learn_of_closes()
        if follower.link.closure and self.lost_at is None:
            self.lost_at = now
        electorate = self._electorate()
        addresses = {p: follower.player_list.players[p].address for p in electorate if p != self._me}
        self._mesh.dial(
            {p: a for p, a in addresses.items() if a},
            self._status(has_game),
            follower.config.timeout,
            now,
        )
        peers = self._searching_peers()
        voters = {player: other for player, other in peers.items() if player in electorate}
        if self._has_quorum_in_reach(electorate, voters):
            self._quorum_at = now
        if self.lost_at is not None:
            if host := next((other for other in self._mesh.dialled.values() if other.welcome), None):
                return host
            if self._me in electorate:
                self._cast_vote(voters, has_game)
            if self._has_won(electorate, peers) and self._adopt_longest_log(peers):
                return Won(self._next_epoch(peers), self._leavers)
            if failure := self._failure(electorate):
                return failure
        self._mesh.tell(self._status(has_game))
        return None

    def _status(self, has_game: bool) -> m.ElectionStatus:
        log = self._follower.log
        return m.ElectionStatus(
            epoch=self._follower.epoch,
            searching=True,
            lost=self.lost_at is not None,
            has_game=has_game,
            log_epoch=log.state.epoch,
            log_end=log.end,
            ballot=self._ballot,
            vote=self._vote,
            handover=self._handover,
        )

    def handover(self) -> m.Handover | None:
        """Whom this peer names, if it is the successor and closes before taking over."""
        if self._handover is None or self._handover.successor != self._me:
            return None
        rest = tuple(player for player in self._handover.awaited if player != self._me)
        return m.Handover(min(rest), rest, self._handover.rank + 1) if rest else None

    def _connected(self) -> set[int]:
        """A newcomer among these has no vote, but it may be the only one to hold the tick that seats it."""
        return self._follower.player_list.players.keys() - self._leavers.keys()

    def _electorate(self) -> set[int]:
        return self._connected() & self._follower.log.state.present().keys()

    def _learn_of_closes(self) -> None:
        follower = self._follower
        for player, link in [
            (follower.host, follower.link),
            *((c.player, c.link) for c in self._all()),
        ]:
            if player is not None and link.closure and (handover := handover_in(link.closure)):
                self._leavers[player] = link.closure.reason
                self._accept(handover)
        for other in self._mesh:
            if handover := _relayed_handover(other, follower):
                if follower.link.closure is None:
                    self._leavers[follower.host] = EndReason.closed
                    follower.link.close(EndReason.timeout)
                self._accept(handover)
        if self._handover and self._handover.successor != self._me:
            # A successor that is silent for a whole timeout counts as a host that crashed.
            successor = self._mesh.dialled.get(self._handover.successor)
            if successor and successor.link.established and successor.link.closure is None:
                self._handover_at = max(self._handover_at, self._now - successor.link.silence)
            if self._now - self._handover_at > follower.config.timeout:
                self._leavers.setdefault(self._handover.successor, EndReason.timeout)
                self._handover = None

    def _all(self) -> list[MeshLink]:
        return [*self._mesh.dialled.values(), *self._mesh.accepted]

    def _accept(self, handover: m.Handover) -> None:
        if handover.rank > self._handover_rank:
            self._handover, self._handover_rank, self._handover_at = handover, handover.rank, self._now

    def _searching_peers(self) -> dict[int, MeshLink]:
        """The players who take part, each by the link that it dialled if there is one."""
        others = self._connected() - {self._me}
        return {
            other.player: other
            for other in self._mesh
            if other.player in others
            and other.status
            and other.status.searching
            and other.link.silence < FRESH_SECONDS
        }

    def _has_quorum_in_reach(self, electorate: set[int], voters: dict[int, MeshLink]) -> bool:
        follower = self._follower
        if self._handover:
            return (
                self._handover.successor != self._me
                or self._now - self._handover_at < follower.config.timeout
            )
        has_new_host = any(c.status and c.status.epoch > follower.epoch for c in self._mesh if not c.joiner)
        return (
            has_new_host
            or bool(self._voted_on)
            or len(voters) + (self._me in electorate) >= _quorum(electorate)
        )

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
        lowest = min(candidates, default=None)
        if lowest is not None and (lowest < self._me or not has_game):
            self._voted_on = candidates[lowest]
            assert self._voted_on.status
            self._ballot, self._vote = self._ballot + 1, self._voted_on.status.vote
        elif bound or (has_game and self._vote is None):
            self._ballot += 1
            self._voted_on, self._vote = None, (self._me, self._ballot) if has_game else None

    def _has_won(self, electorate: set[int], peers: dict[int, MeshLink]) -> bool:
        """A winner also waits for those who are about to follow it, or it would seal their leave."""
        assert self.lost_at is not None
        ready = {player: c.status for player, c in peers.items() if c.joiner and c.status and c.status.lost}
        timeout = self._follower.config.timeout
        missing = self._connected() - {self._me, *ready}
        if self._handover:
            gathered = (
                missing.isdisjoint(self._handover.awaited)
                or self._now - self._handover_at > SUCCESSOR_WAIT_SECONDS
            )
            loyal = {
                p for p, status in ready.items() if status.handover == self._handover and not status.vote
            }
            rivals = electorate - {self._handover.successor}
            could_elect_another = len(rivals - loyal) >= _quorum(rivals)
            return self._handover.successor == self._me and gathered and not could_elect_another
        votes = 1 + sum(ready[player].vote == self._vote for player in electorate & ready.keys())
        if self._vote != (self._me, self._ballot) or votes < _quorum(electorate):
            return False
        patience = timeout if len(ready) < len(peers) else GATHER_SECONDS
        return not missing or self._now - self.lost_at > patience

    def _adopt_longest_log(self, peers: dict[int, MeshLink]) -> bool:
        """False while a longer log is still on its way."""
        log = self._follower.log
        longer = [other for other in peers.values() if _extent(other) > (log.state.epoch, log.end)]
        for other in sorted(longer, key=_extent, reverse=True):
            if other.tail is None:
                if other not in self._asked:
                    self._asked.add(other)
                    other.link.send(m.encode(m.TailRequest(log.state.epoch, log.end)))
                return False
            if other.tail.ticks and other.tail.start == log.end and self._could_be_sealed(other.tail.ticks):
                for sealed in other.tail.ticks:
                    log.append(sealed)
                break
        return True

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
            return Failed(
                "the host is out of reach, and so are too many of the other players to choose a new one. "
                "Save the match, or join again with seat=."
            )
        return None


def handover_in(closure: Closure) -> m.Handover | None:
    return m.read_handover.or_none(closure.payload) if closure.by_peer else None


def _relayed_handover(other: MeshLink, follower: Follower) -> m.Handover | None:
    """Another player's word that this peer's host has closed, in case the host's own CLOSE was lost."""
    status = other.status
    trusted = status and other.player in follower.player_list.players and status.epoch == follower.epoch
    return status.handover if status and trusted else None


def _quorum(electorate: set[int]) -> int:
    return max(2, len(electorate) // 2 + 1)


def _is_candidate(other: MeshLink) -> bool:
    return other.status is not None and other.status.vote == (other.player, other.status.ballot)


def _extent(other: MeshLink) -> tuple[int, int]:
    return (other.status.log_epoch, other.status.log_end) if other.status else (0, 0)
