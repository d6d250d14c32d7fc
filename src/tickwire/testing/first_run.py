"""The first run of a check. It makes the transcript, and watches what `step` reaches for."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from tickwire.base.errors import StepError
from tickwire.desync.hazards import MAX_HAZARDS, CallWatch, Hazard
from tickwire.desync.sites import OwnCode, Place, Site, plain
from tickwire.desync.tracing import LineTracer
from tickwire.desync.variables import Change, Variables
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.sim.world import World
from tickwire.state import capture
from tickwire.testing.platforms import seed_random
from tickwire.testing.reruns import FIRST_MACHINE, MAX_TRACED_LINES_OFFLINE, Crash
from tickwire.testing.transcript import Transcript


@dataclass
class FirstRun:
    """It stops early when the game ends, raises or changes a variable, or when the bot changes the game."""

    hazards: list[Hazard] = field(default_factory=list)
    crash: Crash | None = None
    # The game as the bot left it, if the bot changed it.
    changed_by_bot: bytes | None = None


def record(
    spec: GameSpec,
    first: Checkpoint,
    next_input: Callable[[World], TickInput | None],
    transcript: Transcript,
    *,
    watch_bot: bool,
) -> FirstRun:
    own, run, state = OwnCode(spec.game_class), FirstRun(), first
    world, calls, variables = World(spec, first), CallWatch(own), Variables(spec.game_class, own)
    transcript.add(first)
    while not (world.ended or run.hazards) and (tick_input := next_input(world)) is not None:
        if watch_bot and (game := capture(world.game)) != state.game:
            run.changed_by_bot = game
            break
        if watch_bot and variables.changes():
            variables = Variables(spec.game_class, own)
        calls.tick = world.tick
        seed_random(FIRST_MACHINE, world.tick)
        try:
            with calls.watching():
                world.step(tick_input)
        except (StepError, SystemExit) as error:
            run.crash = Crash.of(error, own)
            break
        before, state = state, world.checkpoint()
        transcript.tick_inputs.append(tick_input)
        transcript.add(state)
        if changes := variables.changes():
            sites = _locate(variables, own, World(spec, before), tick_input)
            run.hazards = [Hazard(c.kind, plain(c.name), before.tick, sites.get(c)) for c in changes]
    faults = [hazard for hazard in calls.hazards + run.hazards if hazard.is_fault]
    run.hazards = sorted(faults, key=lambda hazard: hazard.tick)[:MAX_HAZARDS]
    return run


def _locate(variables: Variables, own: OwnCode, world: World, tick_input: TickInput) -> dict[Change, Site]:
    """Runs the tick again, to see which line makes each change."""
    sites: dict[Change, Site] = {}

    def look(place: Place | None, frame: object) -> None:
        for change in variables.changes():
            if place and change not in sites:
                sites[change] = Site.of(*place)

    variables.rewind()
    seed_random(FIRST_MACHINE, world.tick)
    tracer = LineTracer(own, look, MAX_TRACED_LINES_OFFLINE)
    tracer.cost += variables.size // 4
    with suppress(StepError, SystemExit), tracer.tracing():
        world.step(tick_input)
    return sites
