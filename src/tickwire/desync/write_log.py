"""Records which lines write to the paths that differ."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from operator import call, is_not
from types import FrameType
from typing import Any, NamedTuple

from xxhash import xxh32_intdigest

from tickwire.desync.finding import MAX_SITES, MAX_WRITES, Write, WriteLog
from tickwire.desync.new_objects import NewObjects
from tickwire.desync.probes import Probe
from tickwire.desync.sites import OwnCode, Place, Site
from tickwire.desync.tracing import SKIM_STRIDE, LineTracer
from tickwire.state import ABSENT, Step, follow
from tickwire.state.paths import format_path

_WINDOWS_PER_PATH = 2
_LEAD_UP_POSITIONS = 100


class Target(NamedTuple):
    """What to watch for `path`. If an entity on the way moves within its list, `origin` is where it starts."""

    path: str
    steps: Sequence[Step]
    origin: Sequence[Step] = ()
    # The class of the object whose attribute it is.
    owner: type | None = None


class _Watch:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.writes: list[Write] = []
        self.cut = False
        # Set if the path's object is yet to be made.
        self.new_objects: NewObjects | None = None
        self.owner_steps: Sequence[Step] = ()


class WriteRecorder:
    """Keeps a write log for each target while the game's code runs."""

    def __init__(self, own: OwnCode, game: Callable[[], Any], targets: list[Target], max_lines: int) -> None:
        self._game = game
        self._targets = targets
        self._tracer = LineTracer(own, self._look, 0, self._skim)
        self.lines_left = max_lines
        # In positions.
        self.longest_tick = 0
        # The most of the budget that one tick has taken.
        self.most_lines = 0
        # By tick, the positions that lead up to the first writes to each path.
        self.windows: dict[int, list[range]] = {}
        self._when_spent: Callable[[], None] | None = None
        self._tick = 0
        self.sites: dict[Site, int] = {}
        self._indexes: dict[Place, int | None] = {}
        self._writes_left = MAX_WRITES
        self._values: dict[str, _Watch] = {}
        self._lists: dict[str, _Watch] = {}
        for path, steps, origin, owner in targets:
            if origin:
                entity = repeat(follow(game(), origin)).__next__
                self._values[path] = _Watch(Probe(entity, steps[len(origin) :]))
                self._lists[path] = _Watch(Probe(game, steps[: len(origin)]))
            else:
                watch = self._values[path] = _Watch(Probe(game, steps))
                if owner and follow(game(), steps[:-1]) is ABSENT:
                    watch.new_objects = NewObjects(owner, steps[-1][1])
                    watch.owner_steps = steps[:-1]
        self._new_objects = [watch.new_objects for watch in self._values.values() if watch.new_objects]
        self._active = [*self._values.values(), *self._lists.values()]
        self._collect_readers()

    @contextmanager
    def watching(self, tick: int, max_lines: int, when_spent: Callable[[], None]) -> Iterator[None]:
        """After `max_lines` it only skims, and no longer knows which line wrote."""
        self._tick, self._when_spent = tick, when_spent
        self._tracer.budget = budget = min(max_lines, self.lines_left)
        with self._tracer.tracing():
            yield
        self.lines_left -= budget - self._tracer.budget
        self.most_lines = max(self.most_lines, budget - self._tracer.budget)
        self.longest_tick = max(self.longest_tick, self._tracer.position)
        self.catch_up(tick)

    def catch_up(self, tick: int) -> None:
        """Takes note of whatever was written since the last look."""
        self._tick = tick
        for watch in self._active:
            self._update(watch, None)
        self._collect_readers()

    def write_logs(self) -> list[WriteLog]:
        write_logs = []
        for path, steps, origin, _ in self._targets:
            watch, moves = self._values[path], self._lists[path].writes if origin else []
            start = xxh32_intdigest(format_path([*origin, *steps[len(origin) :]]).encode())
            write_logs.append(WriteLog(path, watch.writes, watch.cut, start, moves[-1] if moves else None))
        return write_logs

    def _look(self, place: Place | None, frame: FrameType) -> None:
        for new_objects in self._new_objects:
            new_objects.look(place, frame)
        self._poll(place)

    def _skim(self) -> None:
        if self._when_spent:
            self._when_spent()
            self._when_spent = None
        self._poll(None)

    def _poll(self, place: Place | None) -> None:
        try:
            if not any(map(is_not, map(call, self._readers), self._readings)):
                return
        except Exception:  # the probe concerned will find itself stale
            pass
        for watch in self._active:
            if watch.probe.is_stale():
                self._update(watch, place)
        self._collect_readers()

    def _update(self, watch: _Watch, place: Place | None) -> None:
        before = watch.probe.digest
        watch.probe.refresh()
        self._tracer.budget -= 4 + watch.probe.size // 8
        if watch.probe.digest == before:
            return
        # A busy path may not take all the room from the others.
        if len(watch.writes) >= 4 * self._writes_left:
            watch.cut = True
            self._active = [other for other in self._active if other is not watch]
            return
        if watch.new_objects and not watch.writes:
            place = watch.new_objects.setter_of(follow(self._game(), watch.owner_steps)) or place
        elif watch.probe.holds_collection and not watch.new_objects:
            # A sprite joins its groups in its constructor, but the line that made it is the one to look at.
            while place and place[0].co_name == "__init__" and place[2]:
                place = place[2]
        if sum(write.tick == self._tick for write in watch.writes[-_WINDOWS_PER_PATH:]) < _WINDOWS_PER_PATH:
            end, stride = self._tracer.position + 1, SKIM_STRIDE * self._tracer.cost
            self.windows.setdefault(self._tick, []).append(range(end - stride - _LEAD_UP_POSITIONS, end))
        self._writes_left -= 1
        site = self._index_of(place) if place else None
        watch.writes.append(Write(self._tick, self._tracer.moment, site, watch.probe.digest))

    def _index_of(self, place: Place) -> int | None:
        if place not in self._indexes:
            site = Site.of(*place)
            if len(self.sites) < MAX_SITES:
                self.sites.setdefault(site, len(self.sites))
            self._indexes[place] = self.sites.get(site)
        return self._indexes[place]

    def _collect_readers(self) -> None:
        probes = [watch.probe for watch in self._active]
        self._readers = [reader for probe in probes for reader in probe.readers]
        self._readings = [reading for probe in probes for reading in probe.readings]
        self._tracer.cost = 1 + sum(probe.cost for probe in probes)
