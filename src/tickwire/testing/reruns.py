"""Plays a transcript's tick inputs again in some other way, and examines the first state that differs."""

import functools
import secrets
import traceback
from collections.abc import Callable
from typing import Any

import msgspec

from tickwire.base.errors import StepError
from tickwire.desync.blame import Evidence, examine
from tickwire.desync.finding import Finding
from tickwire.desync.report_text import MAX_SENTENCE_CHARS
from tickwire.desync.sites import OwnCode, Site, plain
from tickwire.desync.values import describe
from tickwire.desync.variables import Variables
from tickwire.model.declaration import GameSpec
from tickwire.sim.checkpoint import Checkpoint
from tickwire.sim.world import World, with_new_game
from tickwire.testing.platforms import seed_random
from tickwire.testing.sampling import Span
from tickwire.testing.transcript import Transcript, checksum_of

# Nobody is playing, so a trace may take some seconds.
MAX_TRACED_LINES_OFFLINE = 3_000_000
# For `seed_random`, the run that is recorded. Every other has a number of its own.
FIRST_MACHINE = 0


class RerunPlan(msgspec.Struct, frozen=True):
    """Each span begins with a restore, or with `__init__` if it is the start of the match."""

    spans: tuple[Span, ...]
    restore_each_tick: bool = False
    empty_caches: bool = False


class Crash(msgspec.Struct, frozen=True):
    error: str
    site: Site | None
    commands: str = ""

    @classmethod
    def of(cls, error: BaseException, own: OwnCode) -> "Crash":
        commands = ""
        if isinstance(error, StepError) and error.__cause__:
            commands = ", ".join(
                f"{describe(command)} from player {player}" for player, command in error.commands
            )
            error = error.__cause__
        places = [
            (frame.f_code, n) for frame, n in traceback.walk_tb(error.__traceback__) if own.runs_in(frame)
        ]
        return cls(
            plain(f"{type(error).__name__}: {error}", MAX_SENTENCE_CHARS),
            Site.of(*places[-1]) if places else None,
            commands,
        )


class Deviation(msgspec.Struct, frozen=True):
    """State number `index` came out as the capture `game`, or not at all."""

    index: int
    game: bytes = b""
    finding: Finding | None = None
    crash: Crash | None = None
    result: bytes | None = None


class Rerun:
    """Plays a transcript by one plan."""

    def __init__(
        self, spec: GameSpec, transcript: Transcript, plan: RerunPlan, machine: int | None = None
    ) -> None:
        self._spec = spec
        self._transcript = transcript
        self._plan = plan
        self._machine = secrets.randbits(64) if machine is None else machine
        self._own = OwnCode(spec.game_class)

    @functools.cached_property
    def caches(self) -> list[Any]:
        return Variables(self._spec.game_class, self._own).caches

    def compare(self, progress: Callable[[float], None] = lambda done: None) -> Deviation | None:
        total, done = sum(stop - start for start, stop in self._plan.spans), 0
        for index, stop in self._plan.spans:
            try:
                world = World(self._spec, self._state_at(index))
                while checksum_of(state := world.checkpoint()) == self._transcript.checksums[index]:
                    if index == stop:
                        break
                    index, done = index + 1, done + 1
                    world = self._prepare(world, state)
                    world.step(self._transcript.tick_inputs[index - 1])
                    progress(done / total)
                else:
                    break
            except (Exception, SystemExit) as error:
                return Deviation(index, crash=Crash.of(error, self._own))
        else:
            return None
        other = self._transcript.state(index).game
        finding = self.examine(index, state, other, right=False)
        return Deviation(index, state.game, finding, result=state.result)

    def examine(self, index: int, after: Checkpoint, other: bytes, *, right: bool) -> Finding:
        before = self._transcript.state(index - 1) if index else None
        evidence = Evidence(before, self._transcript.tick_inputs[index - 1 : index], after, untouched=True)

        def look(world: Callable[[], World] | None) -> Finding:
            seed_random(self._machine, -1)
            return examine(
                self._spec, evidence, other, right=right, max_lines=MAX_TRACED_LINES_OFFLINE, world=world
            )

        finding = look((lambda: self._seeded(World(self._spec, before))) if before else None)
        if before is None or finding.rerun == finding.after:
            return finding
        # A capture leaves out what a set or a cache has been through. Playing from the start brings that back.
        again = look(lambda: self._world_at(index - 1))
        return again if again.rerun == again.after else finding

    def _state_at(self, start: int) -> Checkpoint:
        state = self._transcript.state(start)
        return state if state.tick else construct(self._spec, state, self._machine)

    def _prepare(self, world: World, state: Checkpoint | None = None) -> World:
        if self._plan.empty_caches:
            self._empty_caches()
        if self._plan.restore_each_tick:
            world = World(self._spec, state or world.checkpoint())
        return self._seeded(world)

    def _seeded(self, world: World) -> World:
        seed_random(self._machine, world.tick)
        return world

    def _world_at(self, index: int) -> World:
        self._empty_caches()
        start = max((start for start, _ in self._plan.spans if start <= index), default=0)
        world = World(self._spec, self._transcript.state(start))
        for tick_input in self._transcript.tick_inputs[start:index]:
            world = self._prepare(world)
            world.step(tick_input)
        return self._prepare(world)

    def _empty_caches(self) -> None:
        for cache in self.caches:
            cache.cache_clear()


def construct(spec: GameSpec, like: Checkpoint, machine: int) -> Checkpoint:
    """A new game, with the setup of `like`."""
    seed_random(machine, -1)
    return with_new_game(spec, like)
