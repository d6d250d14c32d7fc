"""Sends a peer's checksums to the host, and compares them with what the players agreed.

`tick.end` is checked as well: the players get `Ended` once they agree on the last state and the result. If one of them
is cut off just then, the host waits for it as on any tick, and the others end after 3 s.

A spectator compares its digests with the sealed ones. If it drifts it alone is told, with empty `players`. The players
trace nothing for it, so its report names the field, and at best a suspect for the cause.
"""

from tickwire.lockstep.follower import Follower
from tickwire.lockstep.log import Agreed
from tickwire.match import messages
from tickwire.match.peer.checksum_history import ROUNDS_KEPT_FOR_SPECTATORS, ChecksumHistory
from tickwire.match.peer.diagnosis import Examiner
from tickwire.match.settings import read_game_config
from tickwire.replay.recorder import Recorder
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World
from tickwire.transport.timing import Stopwatch


class ChecksumReporter:
    """Of one world, from the moment that it has caught up until it is replaced."""

    def __init__(
        self,
        world: World,
        follower: Follower,
        examiner: Examiner,
        recorder: Recorder | None,
        stopwatch: Stopwatch,
    ) -> None:
        config = follower.config
        kept_rounds = ROUNDS_KEPT_FOR_SPECTATORS if config.spectators else 0
        self.history = ChecksumHistory(
            world, config.tick_rate, read_game_config(config.setup).every, kept_rounds, stopwatch
        )
        self._follower = follower
        self._examiner = examiner
        self._recorder = recorder
        # The latest agreed round that showed this world to be wrong.
        self._refuted_by: int | None = None

    def introduce(self) -> None:
        self._refuted_by = None
        for message in self.history.introduce():
            self._send(message)

    def after_step(self, tick_input: TickInput, every: int) -> None:
        vote = self.history.after_step(tick_input, every)
        if vote and self._follower.player is not None:
            self._send(vote)

    def settle(self, agreed: Agreed) -> None:
        self._examiner.look_for_misprediction(self.history, agreed.round, agreed.digest)
        checksums = self.history.settle(agreed.round, agreed.digest)
        if checksums is None:
            self._differs(agreed.round, agreed)
        elif checksums and self._recorder:
            self._recorder.checked(checksums, agreed.digest, self.history.names)

    def check_own_ending(self, tick: int) -> None:
        """A spectator has no vote, so it learns that its game ended by mistake from the rounds after `tick`."""
        last_round = self.history.last_round
        for sealed in self._follower.log.since(tick):
            for notice in sealed.notices:
                if isinstance(notice, Agreed) and last_round is not None and notice.round > last_round:
                    self._differs(last_round, notice)

    def record_unsettled(self) -> None:
        """At the end, the last checksums go into the replay though nobody has confirmed them."""
        if self._recorder and self._refuted_by is None:
            self._recorder.checked(self.history.unsettled(), None, self.history.names)

    def _differs(self, round_number: int, agreed: Agreed) -> None:
        """A spectator says so after every round, as a host whose players are all loading cannot act on it."""
        if self._refuted_by is None or agreed.round > self._refuted_by:
            self._refuted_by = agreed.round
            if self._follower.player is None:
                self._send(messages.SpectatorDesync(round_number))

    def _send(self, message: messages.ToHost) -> None:
        messages.send(self._follower.link, message)
