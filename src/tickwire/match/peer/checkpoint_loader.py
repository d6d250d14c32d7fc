"""A peer's part in repair and late join: it gives its checkpoint to others, and takes theirs."""

from tickwire.base.errors import FormatError, StateError
from tickwire.base.pacing import StepBudget
from tickwire.lockstep.follower import Follower
from tickwire.match import compression, messages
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
        self._requested_ticks: set[int] = set()

    def handle(self, message: messages.FromHost) -> World | None:
        """Returns the awaited state, if this is it."""
        follower = self._follower
        match message:
            case messages.CheckpointRequest(tick) if tick == follower.buffer.cursor:
                self._requested_ticks.add(tick)
            case messages.CheckpointOffer(tick) if tick == follower.buffer.cursor >= follower.log.start:
                self.awaited_tick, self.incoming = tick, None
                messages.send(follower.link, messages.CheckpointFetch(tick))
            case messages.CheckpointData() if message.tick == self.awaited_tick:
                try:
                    return self._restore(message)
                except (FormatError, StateError) as error:
                    messages.send(follower.link, messages.LoadFailed(str(error)[:_MAX_PROBLEM_CHARS]))
        return None

    def send_requested(self, world: World) -> None:
        for tick in [tick for tick in self._requested_ticks if tick <= world.tick or world.ended]:
            self._requested_ticks.remove(tick)
            messages.send(
                self._follower.link,
                messages.CheckpointData(tick, compression.pack(world.reload_point().encode())),
            )

    def catch_up(self, tick: int, most_ticks: int, budget: StepBudget) -> None:
        """Runs the incoming state towards `tick`, with its effects muted."""
        world = self.incoming
        assert world is not None
        # The running game takes a tick in each update too, so with fewer than three this would hardly gain on it.
        least, end = world.tick + 3, min(tick, world.tick + most_ticks)
        while world.tick < end and not world.ended and (world.tick < least or budget.allows_step()):
            budget.count_step()
            step(world, tick_input_for(self._follower.log[world.tick], world))

    def stop_waiting(self) -> None:
        self.awaited_tick = self.incoming = None

    def forget_requests(self) -> None:
        self._requested_ticks.clear()

    def _restore(self, data: messages.CheckpointData) -> World:
        checkpoint = Checkpoint.decode(compression.unpack(data.checkpoint))
        ended_earlier = checkpoint.result is not None and checkpoint.tick < data.tick
        if checkpoint.tick != data.tick and not ended_earlier:
            raise FormatError("the checkpoint is of another tick")
        return World(self._spec, checkpoint, is_reload_point=True)
