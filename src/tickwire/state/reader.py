"""Restore: the mirror of the writer. It trusts nothing in the data, and calls no constructor of the game's."""

import gc
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from typing import Any

from tickwire.base.errors import ArgumentError, Error, FormatError, StateError
from tickwire.base.text import printable
from tickwire.state import envelope, keys, writer
from tickwire.state.callbacks import has_constructor
from tickwire.state.codec import Reading, Unfinished
from tickwire.state.columns import CollectorPaused, Column, consume, cut, is_plain, map_distinct
from tickwire.state.edits import Edits
from tickwire.state.envelope import SCALARS
from tickwire.state.layouts import ClassLayout, layout_of
from tickwire.state.limits import MAX_KEY_DEPTH, MAX_OBJECTS, MAX_VALUES
from tickwire.state.paths import SAME, Label, RefusalError, trace
from tickwire.state.rehearsal import Rehearsal, runs_code
from tickwire.state.scope import Scope, scope_of

# Is given the definitions that a capture holds, which are empty if it has none.
EditsOf = Callable[[Scope, str], Edits]

_SHOWN_CHARS = 300
_BUILT_IN_HASHES = (None, object.__hash__, tuple.__hash__)


def restore(data: bytes, Game: type) -> Any:  # noqa: N803
    """A new copy of what the same code captured. It raises as `tw.restore` does."""
    return read(data, scope_for(Game))


def read(
    data: bytes, scope: Scope, edits_of: EditsOf | None = None, unfinished: Unfinished | None = None
) -> Any:
    """With `edits_of`, it follows edits of the code. With `unfinished`, what those leave open is listed there."""
    with CollectorPaused():
        return finish(Reader(data, scope, edits_of, unfinished))


def finish(reader: "Reader") -> Any:
    """Runs a reader to its end."""
    try:
        return reader.walk()
    except _RehearsalError as failure:
        raise failure.error from failure.error.__cause__
    except RefusalError as refusal:
        path = trace(reader.labels, refusal.index, lambda key: isinstance(key, Enum) or is_plain([key]))
        raise StateError(path, refusal.problem) from None
    except Exception as error:
        # Forged data can make any built-in, and any `__hash__` or `load` of the game's, raise anything.
        reason = printable(str(error) or type(error).__name__, _SHOWN_CHARS)
        raise FormatError(f"the capture is damaged: {reason}") from error


class _RehearsalError(Exception):
    """Carries the error of a rehearsal out through the restore that asked for it."""

    def __init__(self, error: Error) -> None:
        self.error = error


def _rehearse(data: bytes, scope: Scope, edits_of: EditsOf | None, upgrades: bool, finalizes: bool) -> None:
    rehearsal = Rehearsal()
    try:
        copy = finish(Reader(data, scope, edits_of, {} if upgrades else None, rehearsal))
        if finalizes:
            gc.collect(0)  # a forged capture may make objects that the copy does not hold
    except Error as error:
        if not rehearsal.called:
            raise _RehearsalError(error) from None
    if rehearsal.called:
        problem = (
            f"restoring this capture would call {rehearsal.called[0].__qualname__}, which it holds as a "
            "callback. Either it is forged, or a __hash__, __eq__ or registered load calls a callback, and "
            "must not"
        )
        raise _RehearsalError(StateError("game", problem))
    del copy  # only now, since the __del__ of an object that it holds may call a callback


def require_restorable(data: bytes, Game: type, captured: Any = None) -> list[envelope.Name]:  # noqa: N803
    """Raises the StateError that `restore` would for a class or asset. It reads and returns only the names.

    Given the game that was `captured`, the error lists them all.
    """
    scope = scope_for(Game)
    held, is_restorable = envelope.open_names(data), True
    try:
        for name in held:
            if name[0] not in (envelope.FIELDS, envelope.DEFINITIONS):
                scope.resolve(name)
    except (RefusalError, LookupError, ValueError):
        is_restorable = False
    if not is_restorable:
        writer.require_allowed(captured)
        restore(data, Game)  # to find the path
    return held


def scope_for(game: type) -> Scope:
    if not isinstance(game, type):
        raise ArgumentError(f"restore takes the game's class, not an instance of {type(game).__name__}")
    return scope_of(game)


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class Reader:
    """One restore. Codecs see it as a `ColumnReader`."""

    is_copy = False

    def __init__(
        self,
        data: Any,
        scope: Scope,
        edits_of: EditsOf | None,
        unfinished: Unfinished | None,
        rehearsal: Rehearsal | None = None,
    ) -> None:
        self.unfinished = unfinished
        self.labels: list[Label] = []
        self.notes: dict[Any, Any] = {}
        self.postponed: list[tuple[Column, Iterator[Any]]] = []
        self.deferred: list[Reading[None]] = []
        self._names, tokens, most_values = self._open(data)
        self._tokens = deque(tokens)
        self._data = data
        self._scope = scope
        self._edits_of, self._edits = edits_of, None
        if edits_of and self._names:
            last = self._names[-1]
            self._edits = edits_of(scope, last[-1] if last[0] == envelope.DEFINITIONS else "")
        self._resolve = (self._edits or scope).resolve
        self._rehearsal = rehearsal
        self._holds_callbacks = False
        self._layouts: dict[int, ClassLayout] = {}
        self._references: Column = [None]
        self._values_left = self._unreserved = most_values
        self._objects_left = MAX_OBJECTS
        self._deepest = 0
        self._has_own_hashes = False

    def _open(self, data: Any) -> tuple[list[envelope.Name], list[Any], int]:
        """The names, the tokens, and how many values they can honestly stand for."""
        return envelope.open_names(data), envelope.open_tokens(data), min(MAX_VALUES, len(data))

    def walk(self) -> Any:
        labels = self.labels
        stack = [self._read_root()]
        column: Any = None
        while True:
            try:
                count, label = stack[-1].send(column)
            except StopIteration as finished:
                column = finished.value
                if len(stack) > self._deepest:
                    self._deepest = len(stack)
                stack.pop()
                if not stack:
                    return column[0]
                labels.pop()
                continue
            if not count:
                column = []
                continue
            self._values_left -= count
            if self._values_left < 0:
                raise ValueError("it claims too many values")
            column = self._tokens.popleft()
            if type(column) is list:
                if len(column) != count:
                    raise ValueError("a column has the wrong length")
            else:
                labels.append(label)
                stack.append(self._read_column(column, count))
                column = None

    def take(self, count: int) -> Column:
        token = self._tokens.popleft()
        if type(token) is not list or len(token) != count:
            raise ValueError("a column is missing or has the wrong length")
        return token

    def take_if_listed(self, count: int) -> Column | None:
        """For marks that may be left out, before a column that is not of scalars."""
        return self.take(count) if type(self._tokens[0]) is list else None

    def take_if_scalars(self, count: int) -> Column | None:
        """A short cut for a column of scalars. If it returns None, the column must be asked for."""
        column = self._tokens[0]
        if type(column) is not list or len(column) != count or self._values_left < count:
            return None
        self._values_left -= count
        self._tokens.popleft()
        return column

    def take_lengths(self, count: int) -> list[int]:
        lengths = self.take(count)
        if min(set(lengths)) < 0 or type(sum(lengths)) is not int:
            raise ValueError("a length is not a count")
        return lengths

    def take_blobs(self, count: int) -> Iterator[bytes]:
        lengths = self.take_lengths(count)
        joined = self._tokens.popleft()
        _require(type(joined) is bytes and len(joined) == sum(lengths), "some bytes are missing")
        return cut(joined, lengths)

    def take_attribute_names(self) -> tuple[str, ...]:
        sort, *layout = self._names[self._tokens.popleft()]
        if sort != envelope.FIELDS:
            raise ValueError("a list of attributes is missing")
        return tuple(map(sys.intern, layout))

    def admit_callback(self, callback: Any) -> Any:
        """What the copy is to hold for a function or class, if it is allowed."""
        self._scope.callbacks.require(callback, self.labels)
        if self._rehearsal:
            is_inert = isinstance(callback, type) and not has_constructor(callback)
            return callback if is_inert else self._rehearsal.stand_in(callback)
        if not self._holds_callbacks and (not isinstance(callback, type) or has_constructor(callback)):
            self._holds_callbacks = True
            if not self.is_copy and (hooked := list(self._classes_that_run_code())):
                finalizes = any(hasattr(cls, "__del__") for cls in hooked)
                _rehearse(self._data, self._scope, self._edits_of, self.unfinished is not None, finalizes)
        return callback

    def reserve(self, count: int) -> None:
        """Counts room that is made before its values are read, so that nested claims add up."""
        self._unreserved -= count
        _require(self._unreserved >= 0, "it claims too many values")

    def require_shallow(self, column: Column) -> None:
        if self._deepest > MAX_KEY_DEPTH:
            try:
                keys.require_shallow(column)
            except RefusalError as refusal:
                raise ValueError(refusal.problem) from None

    def when_hashable(self, column: Column, insertions: Iterator[Any]) -> None:
        if self._has_own_hashes and not SCALARS.issuperset(map(type, column)):
            self.postponed.append((column, insertions))
        else:
            self.require_shallow(column)
            consume(insertions)

    def finish_postponed(self, start: int) -> None:
        for column, insertions in self.postponed[start:]:
            self.require_shallow(column)
            consume(insertions)
        del self.postponed[start:]

    def changed(self, cls: type, what: str) -> RefusalError:
        return RefusalError(
            f"the capture's {cls.__name__} has {printable(what, _SHOWN_CHARS)}, unlike this one: run the same "
            "version of the game"
        )

    def _classes_that_run_code(self) -> Iterator[type]:
        for name in self._names:
            if name[0] == envelope.CLASS:
                with suppress(RefusalError):  # the walk will say where
                    if runs_code(layout := layout_of(self._resolve(name))):
                        yield layout.cls

    def _read_root(self) -> Reading[Column]:
        column = yield 1, SAME
        self.finish_postponed(0)
        for later in self.deferred:
            yield from later
        _require(not self._tokens, "something follows its end")
        return column

    def _read_column(self, head: int, count: int) -> Reading[Column]:
        if head >= 0:
            layout = self._layouts.get(head) or self._learn_layout(head)
            if layout.shared and not layout.codec.marks_itself:
                return self._read_shared(layout, count)
            return self._read_values(layout, count)
        if head == envelope.MIXED:
            return self._read_mixed(count)
        if head == envelope.SINGLY:
            return self._read_singly(count)
        return self._read_leaves(head, count)

    def _learn_layout(self, index: int) -> ClassLayout:
        name = self._names[index]
        if name[0] != envelope.CLASS:
            raise ValueError("a class is missing")
        cls = self._resolve(name)
        layout = self._layouts[index] = (
            self._edits.stored_layout(name, cls) if self._edits else layout_of(cls)
        )
        if (layout.shared or layout.attributes) and cls.__hash__ not in _BUILT_IN_HASHES:
            self._has_own_hashes = True
        return layout

    def _read_leaves(self, head: int, count: int) -> Reading[Column]:
        yield from ()
        marks = self.take(count)
        if head == envelope.ESCAPED:
            return list(map(_unescape, marks, self.take(count)))
        _require(head == envelope.NAMED, "a column is of no known sort")
        return list(map_distinct(self._find_named, marks))

    def _find_named(self, index: int) -> Any:
        name = self._names[index]
        found = self._resolve(name)
        return found if name[0] == envelope.ASSET else self.admit_callback(found)

    def _read_mixed(self, count: int) -> Reading[Column]:
        marks = self.take(count)
        self._values_left += count
        groups = {}
        for mark, size in Counter(marks).items():
            groups[mark] = iter((yield size, ("among", marks, mark)))
        return list(map(next, map(groups.__getitem__, marks)))

    def _read_singly(self, count: int) -> Reading[Column]:
        self._values_left += count
        column = []
        for index in range(count):
            column += yield 1, ("at", index)
        return column

    def _read_values(self, layout: ClassLayout, count: int) -> Reading[Column]:
        column = yield from layout.codec.create(self, layout.cls, count)
        if layout.attributes:
            yield from layout.attributes.fill(self, column)
        return column

    def _read_shared(self, layout: ClassLayout, count: int) -> Reading[Column]:
        marks = self.take(count)
        references = self._references
        fresh_count = marks.count(0)
        if not fresh_count:
            column = list(map(references.__getitem__, marks))
            references += column
            return column
        self._objects_left -= fresh_count
        if self._objects_left < 0:
            raise ValueError("it claims too many objects")
        first = len(references)
        references += [None] * count
        self.labels.append(("among", marks, 0))
        column = fresh = yield from layout.codec.create(self, layout.cls, fresh_count)
        if fresh_count == count:
            references[first : first + count] = fresh
        else:
            unplaced = iter(fresh)
            for number, mark in enumerate(marks, first):
                references[number] = references[mark] if mark else next(unplaced)
            column = references[first : first + count]
        yield from layout.codec.fill(self, fresh)
        if layout.attributes:
            yield from layout.attributes.fill(self, fresh)
        self.labels.pop()
        return column


def _unescape(mark: int, scalar: Any) -> Any:
    if mark == envelope.HEX_INT:
        return int(scalar, 16)
    return bytes.fromhex(scalar).decode("utf-8", "surrogatepass") if mark == envelope.HEX_TEXT else scalar
