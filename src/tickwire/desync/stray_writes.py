"""Watches drawing and interface code, between two updates, for the line that changes the game."""

import atexit
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from operator import is_
from types import FrameType
from typing import Any, NamedTuple

import msgspec

from tickwire.base.errors import StateError
from tickwire.desync.lookup import Scope, has_readable_locals
from tickwire.desync.sites import OwnCode, Site
from tickwire.desync.sources import function_of, sources_of
from tickwire.desync.statements import Chain, Statement
from tickwire.desync.values import contents_of, fields_of, form_of
from tickwire.state import capture
from tickwire.state.pygame_types import groups_of
from tickwire.state.writer import objects_in

# Between two updates, in traced lines. A look at a statement's objects counts for more. The rest runs unwatched.
MAX_WATCHED_LINES = 40_000
# Lines that are remembered to have changed the game. Later ones are passed over.
MAX_STRAY_WRITES = 8

# When other sessions have updated this often and a watch's own has not, that one has been abandoned.
_MAX_UNFOLLOWED_UPDATES = 32
_LOOK_COST = 10
_ITEMS_PER_LINE = 50
# A state is searched for new objects once in as many updates as it has thousands of them.
_OBJECTS_PER_UPDATE = 1000
_SCALARS = int, float, str, bytes, complex


class StrayWrite(msgspec.Struct, frozen=True):
    """`write` changed the game. `cause` is that line, or the call with which the interface entered the rules."""

    write: Site
    cause: Site


class _Change(NamedTuple):
    target: Any
    before: list[Any]
    stray: StrayWrite
    names: set[str]


class StrayWatch:
    """`follow` has it watch a game whenever the tracing is on, until `end`."""

    def __init__(self, game_class: type) -> None:
        self.own = OwnCode(game_class)
        self._sources = sources_of(game_class)
        self._game: Any = None
        self._objects: dict[int, Any] = {}
        self._updates_left = self.unfollowed_updates = 0
        self._changes: dict[int, _Change] = {}
        self._found: dict[StrayWrite, set[str]] = {}
        # Statements that set an attribute of an object which only running them could tell.
        self._unclear: dict[StrayWrite, set[str]] = {}

    def follow(self, game: Any) -> None:
        self._updates_left, self.unfollowed_updates = self._updates_left - 1, 0
        if game is not self._game or self._updates_left < 0:
            try:
                objects = objects_in(game)
            except StateError:  # the next check says so
                objects = []
            self._game, self._objects = game, dict(zip(map(id, objects), objects, strict=True))
            self._updates_left = len(objects) // _OBJECTS_PER_UPDATE
        if self not in _tracer.watches:
            _tracer.watches.append(self)

    @contextmanager
    def watching(self, game: Any) -> Iterator[None]:
        """For one piece of code, in place of the time between two updates."""
        self._updates_left = 0
        self._unclear.clear()
        self.follow(game)
        start_tracing()
        try:
            yield
        finally:
            stop_tracing()
            self.end()

    def end(self) -> None:
        self._game, self._objects = None, {}
        if self in _tracer.watches:
            _tracer.watches.remove(self)
        if not _tracer.watches:
            stop_tracing()

    def best(self, names: set[str]) -> StrayWrite | None:
        """Preferably one that changed an attribute among `names`."""
        named = (stray for stray, changed in (self._found | self._unclear).items() if changed & names)
        return next(named, None) or next(iter(self._found), None)

    def holds(self, value: Any) -> bool:
        return id(value) in self._objects

    def note(self, target: Any, before: list[Any], statement: Statement, frame: FrameType) -> None:
        if (
            self.holds(target)
            and id(target) not in self._changes
            and len(self._changes) < 100 * MAX_STRAY_WRITES
        ):
            self._changes[id(target)] = _Change(
                target, before, self._stray(statement, frame), statement.uses.changes
            )

    def note_unclear(self, statement: Statement, frame: FrameType) -> None:
        if len(self._unclear) < MAX_STRAY_WRITES:
            self._unclear[self._stray(statement, frame)] = statement.uses.changes

    def settle(self) -> None:
        """A change that was put back, such as a shift for the camera, does no harm."""
        for target, before, stray, names in self._changes.values():
            if len(self._found) < MAX_STRAY_WRITES and not _same(before, _shallow(target)):
                self._found[stray] = names
        self._changes.clear()

    def _stray(self, statement: Statement, frame: FrameType) -> StrayWrite:
        write = cause = Site.of(frame.f_code, statement.line)
        each: FrameType | None = frame
        while each and (not self.own.runs_in(each) or self._is_rule(each)):
            each = each.f_back
        if each and each is not frame:
            cause = Site.of(each.f_code, each.f_lineno)
        return StrayWrite(write, cause)

    def _is_rule(self, frame: FrameType) -> bool:
        """A window's `update` shares only its name with a unit's."""
        code = frame.f_code
        is_method = code.co_varnames[:1] == ("self",) and has_readable_locals(code)
        return self._sources.may_be_rule(code) and (not is_method or self.holds(frame.f_locals.get("self")))


class _FrameWatch:
    def __init__(self, tracer: "_Tracer", by_line: dict[int, Statement]) -> None:
        self._tracer = tracer
        self._by_line = by_line
        self._statement: Statement | None = None
        self._before: list[tuple[Any, list[Any]]] = []

    def __call__(self, frame: FrameType, event: str, argument: object) -> Any:
        try:
            self._on_event(frame, event)
        except Exception:  # it would be raised in the game's drawing code
            sys.settrace(None)

    def _on_event(self, frame: FrameType, event: str) -> None:
        tracer = self._tracer
        statement = self._by_line.get(frame.f_lineno) if event == "line" else None
        if event == "return":
            frame.f_trace = None
        if statement is self._statement or event == "exception":
            return
        for target, before in self._before:
            if self._statement and not _same(before, _shallow(target)):
                for watch in tracer.watches:
                    watch.note(target, before, self._statement, frame)
        self._statement, self._before = statement, []
        tracer.lines_left -= 1
        if tracer.lines_left < 0:
            sys.settrace(None)
        elif statement and (chains := tracer.chains_of(statement)):
            self._look(statement, chains, frame)

    def _look(self, statement: Statement, chains: list[tuple[Chain, bool]], frame: FrameType) -> None:
        tracer, scope = self._tracer, Scope(frame, frame.f_locals)
        tracer.lines_left -= _LOOK_COST
        for chain, is_written in chains:
            target, _, is_whole = scope.find(chain)
            # A view of an array writes to the array.
            while type(target).__name__ == "ndarray" and not tracer.holds(target) and target.base is not None:
                target = target.base
            if tracer.holds(target) and (is_written or isinstance(target, defaultdict)):
                self._before.append((target, before := _shallow(target)))
                tracer.lines_left -= len(before) // _ITEMS_PER_LINE
            if is_written and not is_whole and chain.steps[-1][0] == "item" and tracer.holds(target):
                for watch in tracer.watches:
                    watch.note_unclear(statement, frame)


class _Tracer:
    """A thread has one trace function, so the sessions of a process share this."""

    def __init__(self) -> None:
        self.watches: list[StrayWatch] = []
        self.lines_left = 0
        self.frames: list[FrameType] | None = None
        self._chains: dict[Statement, list[tuple[Chain, bool]]] = {}

    def holds(self, value: Any) -> bool:
        return any(watch.holds(value) for watch in self.watches)

    def chains_of(self, statement: Statement) -> list[tuple[Chain, bool]]:
        """To what it may change, and to what it looks up items in, which a defaultdict takes for a change."""
        if statement not in self._chains:
            uses = statement.uses
            holders = [chain._replace(steps=chain.steps[:-1]) for chain in uses.written if chain.steps]
            changed = [
                chain for chain in uses.written if chain.steps or chain.root in uses.changes | uses.loads
            ]
            indexed = [
                chain._replace(steps=chain.steps[:place])
                for chain in uses.read
                for place, (move, _) in enumerate(chain.steps)
                if move == "item"
            ]
            self._chains[statement] = [
                *((each, True) for each in holders + changed),
                *((each, False) for each in indexed),
            ]
        return self._chains[statement]

    def on_call(self, frame: FrameType, event: str = "", argument: object = None) -> _FrameWatch | None:
        self.lines_left -= 1
        try:
            if self.lines_left >= 0:
                is_own = any(watch.own.runs_in(frame) for watch in self.watches)
                function = function_of(frame.f_code) if is_own and has_readable_locals(frame.f_code) else None
                return _FrameWatch(self, function.by_line) if function else None
        except Exception:  # it would be raised in the game's drawing code
            pass
        sys.settrace(None)
        return None


_tracer = _Tracer()


def start_tracing() -> None:
    """Of the callers and of all that they call, until `stop_tracing`. It gives way to a debugger."""
    for watch in _tracer.watches.copy():
        watch.unfollowed_updates += 1
        if watch.unfollowed_updates > _MAX_UNFOLLOWED_UPDATES:
            watch.end()
    if _tracer.watches and sys.gettrace() is None:
        _tracer.lines_left, _tracer.frames = MAX_WATCHED_LINES, []
        frame = sys._getframe().f_back
        while frame:
            if frame_watch := _tracer.on_call(frame):
                frame.f_trace = frame_watch
                _tracer.frames.append(frame)
            frame = frame.f_back
        sys.settrace(_tracer.on_call)


def stop_tracing() -> None:
    if _tracer.frames is not None:
        if sys.gettrace() == _tracer.on_call:
            sys.settrace(None)
        for frame in _tracer.frames:
            frame.f_trace = None
        _tracer.frames = None
        for watch in _tracer.watches:
            watch.settle()


# A program can end between two updates. The tracer must not run while Python takes its modules apart.
atexit.register(stop_tracing)


def _shallow(value: Any) -> list[Any]:
    form = form_of(value)
    if form in ("whole", "array", "saved"):
        try:
            return [capture(value)]
        except StateError:
            return []
    contents = contents_of(value)
    items = [*dict.keys(contents), *dict.values(contents)] if form == "mapping" else list(contents)
    return [*items, *fields_of(value).values(), *groups_of(value)]


def _same(before: Any, after: Any) -> bool:
    if before is after or type(before) is not type(after):
        return before is after
    if type(before) in (list, tuple):
        return len(before) == len(after) and (all(map(is_, before, after)) or all(map(_same, before, after)))
    return type(before) in _SCALARS and ascii(before) == ascii(after)
