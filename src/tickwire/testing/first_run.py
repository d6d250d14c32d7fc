"""The first run of a check. It makes the transcript, and watches what the game reaches for on every tick.

These fail the check at once, even if every run on this computer agrees:

- A clock: `time.time()`, `datetime.now()`, `pygame.time.get_ticks()`.
- `random`, `numpy.random`, `uuid4` or `secrets`.
- pygame's keyboard, mouse, events or window.
- `math.sin`, `exp`, `log2`, `hypot` and their kin, `cmath`, or a table of floats made with them on import.
- `**` or `pow` on floats, unless the result is exact.
- A pygame vector's `rotate`, `angle_to` and their kin. Also `length`, `normalize`, `dot`, `lerp` and others that add
  up products.
- NumPy's `sin`, `exp`, `power` and their kin, `fft`, `linalg`, or bell-shaped random numbers.
- NumPy's `dot`, `@`, `einsum` or `convolve` on floats.
- NumPy's `argsort` with equal values, or `partition`.
- An environment variable, `sys.argv`, `sys.platform` or the computer's name.
- A file. Loading one from the game's folder once is fine, unless it was just written or is named like settings or a
  save.
- A module or class variable, default argument or closure variable that it also changes.
- A sprite group on a module or a class, such as `Rock.containers`, or entities that stay in esper's module between
  ticks.
- `sys.exit`, or it raises.

`__init__` is held to the same rules for maths that reaches the state, for the environment and for sprite groups.
Without the game's source files, it sees calls but no operators, sets or settings.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from msgspec.structs import replace

from tickwire.base.errors import StepError
from tickwire.desync.hazards import CallWatch, Hazard, Kind
from tickwire.desync.sites import OwnCode, Place, Site, plain
from tickwire.desync.stray_writes import StrayWatch
from tickwire.desync.tracing import LineTracer
from tickwire.desync.variables import Changed, Variables
from tickwire.model.commands import is_input
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint, TickInput
from tickwire.sim.world import World
from tickwire.state import capture
from tickwire.testing.platforms import seed_random
from tickwire.testing.probes import INIT_TICK, Probe, Probes, Reads
from tickwire.testing.reruns import FIRST_MACHINE, MAX_TRACED_LINES_OFFLINE, Crash, construct
from tickwire.testing.sources import Sources, identifier_of
from tickwire.testing.transcript import Transcript


@dataclass
class StepChange:
    """A variable that `step` changes, as it first did."""

    changed: Changed
    hazard: Hazard
    like_a_memo: bool


class FirstRun:
    """It stops early only when the game ends or raises."""

    def __init__(self, spec: GameSpec, transcript: Transcript) -> None:
        self.crash: Crash | None = None
        self.crash_needs_commands = False
        # The number of the state that the bot first changed, and the game as the bot left it.
        self.changed_by_bot: tuple[int, bytes] | None = None
        self.stray_writes = StrayWatch(spec.game_class)
        # By tick.
        self.reads: dict[int, Reads] = {}
        self.set_by_step: dict[str, StepChange] = {}
        self.set_by_bot: dict[str, Changed] = {}
        self._spec = spec
        self._transcript = transcript
        self._own = OwnCode(spec.game_class)
        self._variables = Variables(spec.game_class, self._own)
        self._groups_of_init: list[Hazard] = []
        sources = Sources(spec.game_class, self._own, self._variables.modules)
        self.probes = Probes(sources)
        # A game with no source, as in a frozen program, can only have its calls watched.
        self._calls = (
            None if any(source.file == sources.game_file for source in sources) else CallWatch(self._own)
        )

    def construct(self, setup: Checkpoint) -> Checkpoint:
        with self.probes.running(INIT_TICK):
            first = construct(self._spec, setup, FIRST_MACHINE)
        if changes := self._variables.changed():
            groups = Variables(self._spec.game_class, self._own).groups
            names = {c.name for c in changes if any(_is_within(group, c.name) for group in groups)}
            sites = self._locate(lambda: construct(self._spec, setup, FIRST_MACHINE)) if names else {}
            self._groups_of_init = [
                Hazard(Kind.group, plain(n), INIT_TICK, sites.get(n)) for n in sorted(names)
            ]
            self._variables = Variables(self._spec.game_class, self._own)
        return first

    def play(
        self, state: Checkpoint, next_input: Callable[[World], TickInput | None], *, has_bot: bool
    ) -> None:
        world = World(self._spec, state)
        self._transcript.add(state)
        while not world.ended and (tick_input := self._ask(next_input, world, has_bot=has_bot)) is not None:
            if has_bot:
                world = self._after_bot(world, state)
            try:
                with self._watching(world.tick):
                    world.step(tick_input)
            except (StepError, SystemExit) as error:
                self.crash = Crash.of(error, self._own)
                self.crash_needs_commands = bool(self.crash.commands) and self._passes_without_commands(
                    state, tick_input
                )
                break
            before, state = state, world.checkpoint()
            self._transcript.tick_inputs.append(tick_input)
            self._transcript.add(state)
            self._after_step(before, tick_input)
        # The runs that follow are those of a machine whose player has done nothing.
        for name, changed in self.set_by_bot.items():
            if self.ticks_reading(name):
                changed.reset()

    def ticks_reading(self, name: str) -> list[int]:
        word = identifier_in(name)
        return [
            tick for tick, reads in self.reads.items() if any(identifier_of(p.node) == word for p in reads)
        ]

    def faults(self) -> list[Hazard]:
        """Those that need no trial. A variable that `step` only writes, such as a log, is none."""
        changes = [
            each.hazard
            for name, each in self.set_by_step.items()
            if each.hazard.kind is not Kind.variable
            or each.changed.container is None
            or (not each.like_a_memo and (self._calls or self.ticks_reading(name)))
        ]
        groups = [h for h in self._groups_of_init if not any(_is_within(c.name, h.name) for c in changes)]
        calls = [hazard for hazard in self._calls.hazards if hazard.is_fault] if self._calls else []
        return [*self.probes.faults.values(), *calls, *changes, *groups]

    def outside_name(self, probe: Probe) -> tuple[Kind, str] | None:
        """What a probe reads, if it is something that the interface may set."""
        if probe in self.probes.locals:
            return Kind.local, self.probes.locals[probe]
        set_by_bot = {identifier_in(name) for name in self.set_by_bot.keys() - self.set_by_step.keys()}
        return (Kind.setting, probe.text) if identifier_of(probe.node) in set_by_bot else None

    @contextmanager
    def _watching(self, tick: int) -> Iterator[None]:
        seed_random(FIRST_MACHINE, tick)
        with ExitStack() as stack:
            stack.enter_context(self.probes.running(tick))
            if self._calls:
                self._calls.tick = tick
                stack.enter_context(self._calls.watching())
            self.reads[tick] = self.probes.reads
            yield

    def _passes_without_commands(self, state: Checkpoint, tick_input: TickInput) -> bool:
        inputs = tuple((player, data) for player, data in tick_input.payloads if is_input(data))
        seed_random(FIRST_MACHINE, state.tick)
        try:
            World(self._spec, state).step(replace(tick_input, payloads=inputs))
        except (StepError, SystemExit):
            return False
        return True

    def _ask(
        self, next_input: Callable[[World], TickInput | None], world: World, *, has_bot: bool
    ) -> TickInput | None:
        if not has_bot or self.changed_by_bot:
            return next_input(world)
        with self.stray_writes.watching(world.game):
            return next_input(world)

    def _after_bot(self, world: World, state: Checkpoint) -> World:
        if changes := self._variables.changed():
            for changed in changes:
                self.set_by_bot.setdefault(changed.name, changed)
            self.probes.watch(identifier_in(changed.name) for changed in changes)
            self._variables.accept(changes)
        if (game := capture(world.game)) == state.game:
            return world
        self.changed_by_bot = self.changed_by_bot or (len(self._transcript.tick_inputs), game)
        return World(self._spec, state)

    def _after_step(self, before: Checkpoint, tick_input: TickInput) -> None:
        if not (changes := self._variables.changed()):
            return
        if new := [changed for changed in changes if changed.name not in self.set_by_step]:
            self.probes.watch(identifier_in(changed.name) for changed in new)
            world, noted = World(self._spec, before), self.reads[before.tick]

            def step_again() -> None:
                with self._watching(before.tick):
                    world.step(tick_input)

            sites = self._locate(step_again)
            # The names that have only now been watched, with the rest as the real game read them.
            self.reads[before.tick] = {**self.reads[before.tick], **noted}
            for changed in new:
                hazard = Hazard(changed.kind, plain(changed.name), before.tick, sites.get(changed.name))
                self.set_by_step[changed.name] = StepChange(changed, hazard, changed.like_a_memo)
            self._variables = Variables(self._spec.game_class, self._own)
        else:
            self._variables.accept(changes)
        for changed in changes:
            self.set_by_step[changed.name].like_a_memo &= changed.like_a_memo

    def _locate(self, run_again: Callable[[], object]) -> dict[str, Site]:
        """Undoes the changes, and sees which line makes each of them once more."""
        sites: dict[str, Site] = {}

        def look(place: Place | None, frame: object) -> None:
            for change in self._variables.changes():
                if place and change.name not in sites:
                    sites[change.name] = Site.of(*place)

        self._variables.rewind()
        tracer = LineTracer(self._own, look, MAX_TRACED_LINES_OFFLINE)
        tracer.cost += self._variables.size // 4
        with suppress(Exception, SystemExit), tracer.tracing():
            run_again()
        return sites


def identifier_in(name: str) -> str:
    """The word by which code reads a variable: `counts` for `Stats.counts['a']`."""
    quoted = re.search(r"`(\w+)`", name)
    return quoted[1] if quoted and name.startswith("the ") else re.sub(r"\[.*\]", "", name).rpartition(".")[2]


def _is_within(name: str, holder: str) -> bool:
    return name == holder or name.startswith((f"{holder}[", f"{holder}."))
