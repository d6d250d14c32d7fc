"""A peer's half of the talk about checksums: what its witness tells the host, and what the host decides."""

from tickwire.lockstep.follower import Follower
from tickwire.lockstep.log import Agreed
from tickwire.match import notes
from tickwire.match.settings import read_game_config
from tickwire.match.witness import ROUNDS_KEPT_FOR_SPECTATORS, ChecksumHistory, Stopwatch
from tickwire.replay.recorder import Recorder
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World


class ChecksumReporter:
    """Of one world, from the moment that it has caught up until it is replaced."""

    def __init__(
        self, world: World, follower: Follower, recorder: Recorder | None, stopwatch: Stopwatch
    ) -> None:
        config = follower.config
        kept_rounds = ROUNDS_KEPT_FOR_SPECTATORS if config.spectators else 0
        self.witness = ChecksumHistory(
            world, config.tick_rate, read_game_config(config.setup).every, kept_rounds, stopwatch
        )
        self._follower = follower
        self._recorder = recorder
        # The latest agreed round that showed this world to be wrong.
        self._refuted_by: int | None = None

    def introduce(self) -> None:
        self._refuted_by = None
        for note in self.witness.introduce():
            self._post(note)

    def answer(self, note: notes.ChecksumRequest | notes.StateRequest | notes.StateDump) -> None:
        match note:
            case notes.ChecksumRequest():
                self._post(self.witness.testify(note))
            case notes.StateRequest():
                self._post(self.witness.exhibit(note))
            case notes.StateDump():
                self._post(self.witness.examine(note))

    def after_step(self, tick_input: TickInput, every: int) -> None:
        ballot = self.witness.after_step(tick_input, every)
        if ballot and self._follower.player is not None:
            self._post(ballot)

    def settle(self, agreed: Agreed) -> None:
        if stray := self.witness.stray_in(agreed.round, agreed.digest):
            self._post(stray)
        checksums = self.witness.settle(agreed.round, agreed.digest)
        if checksums is None:
            self._drifted(agreed.round, agreed)
        elif checksums and self._recorder:
            self._recorder.checked(checksums, agreed.digest)

    def doubt_ending(self, tick: int) -> None:
        """A spectator has no vote, so it learns that its game ended by mistake from the rounds after `tick`."""
        last_round = self.witness.last_round
        for sealed in self._follower.log.since(tick):
            for notice in sealed.notices:
                if isinstance(notice, Agreed) and last_round is not None and notice.round > last_round:
                    self._drifted(last_round, notice)

    def record_unsettled(self) -> None:
        """At the end, the last checksums go into the replay though nobody has confirmed them."""
        if self._recorder and self._refuted_by is None:
            self._recorder.checked(self.witness.unsettled(), None)

    def _drifted(self, round_number: int, agreed: Agreed) -> None:
        """A spectator says so after every round, as a host whose players are all loading cannot act on it."""
        if self._refuted_by is None or agreed.round > self._refuted_by:
            self._refuted_by = agreed.round
            if self._follower.player is None:
                self._post(notes.SpectatorDesync(round_number))

    def _post(self, note: notes.ToHost) -> None:
        notes.post(self._follower.link, note)
