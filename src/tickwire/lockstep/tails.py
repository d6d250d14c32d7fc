"""What a peer in an election learns from those who hold more of the old host's log than it does."""

import math
from collections.abc import Iterable

from tickwire.lockstep import messages as m
from tickwire.lockstep.follower import Follower
from tickwire.lockstep.log import Back, Joined, LogState
from tickwire.lockstep.mesh import MeshLink
from tickwire.lockstep.proofs import Signer


class Tails:
    """A tail is the ticks past the end of this peer's log. `left` holds the voters whose leave some tail proves."""

    def __init__(self, follower: Follower) -> None:
        self.left: set[int] = set()
        self._follower = follower
        self._asked: set[MeshLink] = set()
        self._read_for_leaves: set[MeshLink] = set()
        self._leaves_due_at = self._longest_due_at = math.inf

    def learn_of_leaves(
        self, peers: Iterable[MeshLink], electorate: set[int], now: float, wait_seconds: float
    ) -> bool:
        """Whether `electorate` stands. It does not while a peer that counts fewer voters has yet to show why.

        Otherwise this peer could vote for that one, find its votes too few, and elect another with those who left.
        """
        is_waiting = False
        for other in self._longer(peers):
            if other.status and other.status.lost and other.status.voters < len(electorate):
                self._ask(other)
                self._leaves_due_at = min(self._leaves_due_at, now + wait_seconds)
                is_waiting |= other.tail is None and now < self._leaves_due_at
                if other.tail and other not in self._read_for_leaves:
                    self._read_for_leaves.add(other)
                    self._take_leaves(other, electorate)
        return not is_waiting and self.left.isdisjoint(electorate)

    def adopt_longest(self, peers: Iterable[MeshLink], signer: Signer, now: float) -> m.LogProof | None:
        """Returns the proof of the log that this peer then has, or None while a longer one is on its way."""
        follower, log = self._follower, self._follower.log
        longer = self._longer(peers)
        for other in longer:
            self._ask(other)
            self._longest_due_at = min(self._longest_due_at, now + follower.config.timeout)
        if now < self._longest_due_at and not all(other.tail for other in longer):
            return None
        # Anyone can make up a few empty ticks, so the log with the latest digest wins.
        best, tail = log.state, None
        for other in longer:
            state = self._proven_state(other)
            if state and (state.digest_end, state.tick) > (best.digest_end, best.tick):
                best, tail = state, other.tail
        own = follower.prove_log(signer)
        for sealed in tail.ticks if tail else ():
            log.append(sealed)
        if tail is None or tail.proof.digest == own.digest:
            return follower.prove_log(signer)
        return tail.proof

    def _take_leaves(self, other: MeshLink, electorate: set[int]) -> None:
        """Not if anyone has joined too. This peer cannot count newcomers, so its quorum would be too small."""
        if other.tail and (state := self._proven_state(other)):
            notices = (notice for sealed in other.tail.ticks for notice in sealed.notices)
            arrivals = {each.player for each in notices if isinstance(each, Joined | Back)}
            if not any(map(state.is_present, arrivals - electorate)):
                self.left |= electorate - state.present().keys()

    def _longer(self, peers: Iterable[MeshLink]) -> list[MeshLink]:
        own = self._follower.log.state.epoch, self._follower.log.end
        return [each for each in peers if each.status and (each.status.log_epoch, each.status.log_end) > own]

    def _ask(self, other: MeshLink) -> None:
        if other not in self._asked:
            self._asked.add(other)
            log = self._follower.log
            other.link.send(m.encode(m.TailRequest(log.state.epoch, log.end)))

    def _proven_state(self, other: MeshLink) -> LogState | None:
        """After the ticks that `other` has sent, if the old host sealed them."""
        follower, tail = self._follower, other.tail
        if not (tail and tail.proof.holder == other.player and follower.is_proven(tail.proof)):
            return None
        state = follower.log.state.after(tail.ticks)
        return state if (state.tick, state.digest) == (tail.proof.end, tail.proof.digest) else None
