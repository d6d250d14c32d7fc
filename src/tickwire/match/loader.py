"""A peer's part in repair and late join: it gives its checkpoint to others, and takes theirs."""

from tickwire.base.errors import FormatError, StateError
from tickwire.lockstep.follower import Follower
from tickwire.match import notes, packing
from tickwire.match.tick_input import step, tick_input_for
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint
from tickwire.sim.world import World

_MAX_PROBLEM_CHARS = 1000


class CheckpointLoader:
    """`incoming` is a state that has been restored whole, and has not yet replaced the running game."""

    def __init__(self, spec: GameSpec, follower: Follower) -> None:
        self.awaited_tick: int | None = None
        self.incoming: World | None = None
        self._spec = spec
        self._follower = follower
        self._owed_ticks: set[int] = set()

    def hear(
        self, note: notes.CheckpointRequest | notes.CheckpointOffer | notes.CheckpointData
    ) -> World | None:
        """Returns the awaited state, if this is it."""
        follower = self._follower
        match note:
            case notes.CheckpointRequest(tick) if tick == follower.buffer.cursor:
                self._owed_ticks.add(tick)
            case notes.CheckpointOffer(tick) if tick == follower.buffer.cursor >= follower.log.start:
                self.awaited_tick, self.incoming = tick, None
                notes.post(follower.link, notes.CheckpointFetch(tick))
            case notes.CheckpointData() if note.tick == self.awaited_tick:
                try:
                    return self._restore(note)
                except (FormatError, StateError) as error:
                    notes.post(follower.link, notes.LoadFailed(str(error)[:_MAX_PROBLEM_CHARS]))
        return None

    def donate(self, world: World) -> None:
        for tick in [tick for tick in self._owed_ticks if tick <= world.tick or world.ended]:
            self._owed_ticks.remove(tick)
            notes.post(
                self._follower.link, notes.CheckpointData(tick, packing.pack(world.checkpoint().encode()))
            )

    def catch_up(self, tick: int, most_ticks: int) -> None:
        """Runs the incoming state towards `tick`, with its effects muted."""
        world = self.incoming
        assert world is not None
        end = min(tick, world.tick + most_ticks)
        while world.tick < end and not world.ended:
            step(world, tick_input_for(self._follower.log[world.tick], world))

    def stop_waiting(self) -> None:
        self.awaited_tick = self.incoming = None

    def forget_debts(self) -> None:
        self._owed_ticks.clear()

    def _restore(self, donation: notes.CheckpointData) -> World:
        checkpoint = Checkpoint.decode(packing.unpack(donation.checkpoint))
        ended_earlier = checkpoint.result is not None and checkpoint.tick < donation.tick
        if checkpoint.tick != donation.tick and not ended_earlier:
            raise FormatError("the checkpoint is of another tick")
        return World(self._spec, checkpoint)
