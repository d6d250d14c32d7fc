"""Settles the first run's suspicions: runs one tick twice, with one thing changed, and compares the states.

What the game uses, and the other answer that a trial gives it:

- The order of a set, however small: The reverse order.
- `os.listdir`, `os.walk`, `glob` or `Path.iterdir`: The reverse order.
- `id()` or `hash()`: Other numbers.
- `sum()` of floats: The rounding of other Python versions.
- A variable or a `@tw.local` attribute that the bot sets: Its value on a machine with no bot.
- A number, flag or text that your menu, main loop or environment sets, found in the source: Another value.
- A memo: a dict or variable that `step` only fills in: An empty one, which must fill with the same values.

So `sorted(os.listdir(...))` and a memo of a pure function pass. So does a value that is only printed or logged, and a
list or counter in a module that `step` writes and never reads.
"""

import functools
from collections.abc import Callable, Iterable, Iterator

from tickwire.desync.hazards import ROUNDING_KINDS, Hazard, Kind
from tickwire.desync.values import describe
from tickwire.model.declaration import GameSpec
from tickwire.sim.world import World
from tickwire.testing.first_run import FirstRun, StepChange
from tickwire.testing.platforms import seed_random
from tickwire.testing.probes import INIT_TICK, Probe, Trial, is_outline
from tickwire.testing.reruns import FIRST_MACHINE, construct
from tickwire.testing.sampling import share_out, spread
from tickwire.testing.transcript import Transcript, checksum_of

# An emptied memo is worked out anew on each of these ticks, which may be slow. A thorough check takes every tick.
MAX_MEMO_TRIALS = 60


class Trials:
    """`count` is how many ticks to try, of those on which something was suspect."""

    def __init__(
        self,
        spec: GameSpec,
        transcript: Transcript,
        run: FirstRun,
        count: int,
        progress: Callable[[float], None],
    ) -> None:
        self._spec = spec
        self._transcript = transcript
        self._run = run
        # `__init__` counts as one more.
        self._count = count + 1
        self._progress = progress
        self._first_tick = transcript.state(0).tick
        self._end_tick = self._first_tick + len(transcript.tick_inputs)

    def suspects(self) -> Iterator[Hazard]:
        left = {probe: set(self._played(probe.ticks)) for probe in self._run.probes.suspects}
        for tick in self._each(share_out(map(sorted, left.values()), self._count)):
            if active := [probe for probe, ticks in left.items() if tick in ticks]:
                for probe in self._guilty(
                    tick, active, frozenset(self._run.probes.suspects).difference(left)
                ):
                    assert probe.kind
                    del left[probe]
                    yield probe.hazard(probe.kind, probe.name, tick)

    def _guilty(self, tick: int, active: list[Probe], settled: frozenset[Probe]) -> list[Probe]:
        @functools.cache
        def outcome(*flipped: Probe) -> int | None:
            return self._outcome(tick, Trial(frozenset(flipped), settled=settled))

        # A state that differs with nothing changed proves nothing.
        if outcome() in (None, outcome(*active)) or outcome() != self._outcome(tick, Trial()):
            return []
        # A made-up setting may well be one that the game cannot have, and so may raise.
        guilty = [p for p in active if outcome(p) != outcome() and (outcome(p) or p.kind in ROUNDING_KINDS)]
        addresses = [probe for probe in guilty if probe.kind is Kind.identity and probe.name == "id()"]
        if len(addresses) > 1:
            harmless = [p for p in addresses if self._outcome(tick, Trial(moved=p)) == outcome()]
            guilty = [probe for probe in guilty if probe not in harmless] if harmless != addresses else guilty
        return guilty

    def memos(self, *, thorough: bool) -> Iterator[Hazard]:
        """A memo is pure if a tick does the same without it, and fills it with what it held before."""
        for name, memo in self._run.set_by_step.items():
            if memo.like_a_memo and memo.hazard.kind is Kind.variable:
                ticks = self._played(self._run.ticks_reading(name) or range(memo.hazard.tick, self._end_tick))
                chosen = ticks if thorough else spread(ticks, min(self._count, MAX_MEMO_TRIALS))
                if not all(self._is_pure(memo, tick) for tick in self._each(chosen)):
                    yield memo.hazard

    def _is_pure(self, memo: StepChange, tick: int) -> bool:
        filled, entries = memo.changed.as_it_is_now(), memo.changed.entries()
        expected = self._outcome(tick, Trial())
        memo.changed.reset()
        actual, refilled = self._outcome(tick, Trial()), memo.changed.entries()
        filled.reset()
        pairs = ((entries[key], new) for key, new in refilled.items() if key in entries and new is not None)
        if any(old is not new and describe(old) != describe(new) for old, new in pairs):
            return False
        if expected == actual:
            return True
        again = self._outcome(tick, Trial())
        filled.reset()
        return again != expected

    def outside_reads(self, known_tick: int | None, *, guess: bool) -> Iterator[Hazard]:
        """The reads that gave the first run something that a machine with no interface does not get.

        A read is to blame if its first values bring the first run's state back. Objects cannot be put back, so
        with `guess` the first read that differed is taken where none does.
        """
        left: dict[Probe, list[int]] = {}
        for tick in self._played(self._run.reads):
            for probe in self._run.reads[tick]:
                left.setdefault(probe, []).append(tick)
        names = {probe: name for probe in left if (name := self._run.outside_name(probe))}
        ticks = {known_tick, *share_out((left[probe] for probe in names), self._count)}
        for tick in self._each(self._played(sorted(each for each in ticks if each is not None))):
            first = {probe: values for probe, values in self._run.reads[tick].items() if probe in names}
            expected = self._transcript.checksums[tick - self._first_tick + 1]
            if not first or self._outcome(tick, Trial(alters=False)) == expected:
                continue
            now = self._run.probes.reads
            differing = [probe for probe, values in first.items() if values != now.get(probe)]
            plain = [probe for probe in differing if not any(map(is_outline, first[probe]))]

            def outcome(forced: list[Probe], tick: int = tick) -> int | None:
                values = {probe: iter(self._run.reads[tick][probe]) for probe in forced}
                return self._outcome(tick, Trial(forced=values, alters=False))

            if plain and outcome(plain) == expected:
                guilty = [p for p in plain if outcome([each for each in plain if each is not p]) != expected]
            else:
                guilty = (differing or list(first))[:1] if guess else []
            for probe in guilty:
                guess = False
                yield probe.hazard(*names.pop(probe), tick)

    def _played(self, ticks: Iterable[int]) -> list[int]:
        """Without the tick on which the game raised."""
        return [tick for tick in ticks if tick < self._end_tick]

    def _each(self, ticks: list[int]) -> Iterator[int]:
        for number, tick in enumerate(ticks):
            self._progress(number / len(ticks))
            yield tick

    def _outcome(self, tick: int, trial: Trial) -> int | None:
        """The checksum after `tick`, or None if the game raised."""
        index = max(tick - self._first_tick, 0)
        state = self._transcript.state(index)
        try:
            if tick == INIT_TICK:
                with self._run.probes.running(tick, trial):
                    return checksum_of(construct(self._spec, state, FIRST_MACHINE))
            world = World(self._spec, state)
            seed_random(FIRST_MACHINE, tick)
            with self._run.probes.running(tick, trial):
                world.step(self._transcript.tick_inputs[index])
            return checksum_of(world.checkpoint())
        except (Exception, SystemExit):
            return None
