"""Capture: walks an object graph depth first, a column at a time.

It walks on past what it must refuse, so that one error can list it all. A refusal that is raised ends the walk.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from math import isnan
from operator import ne
from types import FunctionType
from typing import Any, Self

from msgspec import Raw

from tickwire.base.errors import StateError
from tickwire.state import envelope, keys, layouts, names, partials, registry
from tickwire.state.codec import Writing
from tickwire.state.columns import CollectorPaused, Column, flatten, group, is_one_class
from tickwire.state.envelope import SCALARS, Name
from tickwire.state.layouts import ClassLayout
from tickwire.state.limits import MAX_KEY_DEPTH, MAX_NAMES, MAX_OBJECTS, MAX_STATE_BYTES, MAX_VALUES
from tickwire.state.offenders import Offenders
from tickwire.state.paths import SAME, Label, RefusalError
from tickwire.state.references import ReferenceTable, is_own_key
from tickwire.state.scope import scope_of

_SMALLER = "keep what never changes out of the state with tw.asset, and big grids in NumPy arrays"
_TIE = (
    "this set holds two partials that are alike, and one is held elsewhere too: use tw.OrderedSet, or a list"
)


def capture(obj: Any, define: Callable[..., str] | None = None) -> bytes:
    """The exact state of `obj`, for the same code to restore. Raises StateError as `tw.capture` does."""
    try:
        return Writer(type(obj)).capture(obj, define)
    except StateError as error:
        failure = error
    require_allowed(obj)
    raise failure


def require_allowed(obj: Any) -> None:
    """Raises one StateError for all in a game that a capture or a restore would refuse."""
    if hasattr(type(obj), "__tickwire_types__"):
        _Auditor(type(obj)).capture(obj)


def error_of_all(games: Iterable[Any]) -> StateError | None:
    """As `require_allowed` raises, but for a game as it stood at several moments."""
    offenders: Offenders | None = None
    for game in games:
        auditor = _Auditor(type(game))
        with suppress(StateError):
            auditor.write(game)
        if found := auditor.offenders:
            offenders = offenders or found
            offenders.include(found)
    return offenders.error() if offenders else None


def objects_in(obj: Any) -> Column:
    """Every mutable object that a capture of `obj` would hold, some more than once. Raises StateError."""
    writer = Writer(type(obj))
    writer.capture(obj)
    return flatten(writer.references.columns)


def checksum(obj: Any) -> int:
    """A 64-bit digest of all the state of `obj`."""
    return envelope.digest(capture(obj))


def _require_at_most(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise RefusalError(f"the state is too large, with over {limit:,} {what}: {_SMALLER}")


class Writer:
    """One capture. Codecs see it as a `ColumnWriter`."""

    is_copy = False

    def __init__(self, root_class: type, view: keys.View = keys.TODAY) -> None:
        self._view = view
        self.tokens: list[Any] = []
        self.names: dict[Name, int] = {}
        self.labels: list[Label] = []
        self.notes: dict[Any, Any] = {}
        self.deferred: list[Writing] = []
        self.references = ReferenceTable()
        self._game = root_class if hasattr(root_class, "__tickwire_types__") else None
        self._classes: dict[Name, type] = {}
        self._unfinished: set[Any] = set()
        self.offenders: Offenders | None = None
        # Finding out that a function or class is refused can take a search of the game's source.
        self._refused: dict[tuple[Any, ...], str] = {}
        self._values = 0
        self._bytes = 0
        self._deepest = 0

    def capture(self, root: Any, define: Callable[..., str] | None = None) -> bytes:
        """`define(game, *classes)` gives the definitions to add."""
        with CollectorPaused():
            self.write(root)
        try:
            if define and (defined := define(self._game, *self._classes.values())):
                self._index((envelope.DEFINITIONS, defined))
            data = envelope.pack(list(self.names), self.tokens)
            _require_at_most(len(data), MAX_STATE_BYTES, "bytes")
        except RefusalError as refusal:
            raise StateError("game", refusal.problem) from None
        return data

    def write(self, root: Any) -> Self:
        """Fills `names` and `tokens`."""
        try:
            self._walk(root)
        except RefusalError as refusal:
            self.refuse(refusal, refusal.index)
        if self.offenders:
            raise self.offenders.error() from self.offenders.cause
        return self

    def _walk(self, root: Any) -> None:
        labels = self.labels
        stack: list[Writing] = [self._write_root(root)]
        while stack:
            for column, label in stack[-1]:
                if column:
                    labels.append(label)
                    if (writing := self._begin(column)) is not None:
                        stack.append(writing)
                        break
                    labels.pop()
            else:
                self._deepest = max(self._deepest, len(stack))
                stack.pop()
                del labels[-1:]

    def put(self, scalars: Column) -> None:
        self.tokens.append(scalars)

    def put_if_scalars(self, column: Column) -> bool:
        """A short cut for a column of one scalar type. If it returns False, the column must be yielded."""
        if type(column[0]) not in SCALARS or not is_one_class(column):
            return False
        self.put_scalars(column)
        return True

    def put_scalars(self, column: Column) -> None:
        """In place of yielding a column that is known to be of one scalar type."""
        self._values += len(column)
        if self._values > MAX_VALUES:
            _require_at_most(self._values, MAX_VALUES, "values")
        # The sum is a quick sieve for NaN.
        self._encode(_with_one_nan(column) if type(column[0]) is float and isnan(sum(column)) else column)

    def put_lengths(self, lengths: list[int]) -> list[int]:
        _require_at_most(self._values + sum(lengths), MAX_VALUES, "values")
        self.tokens.append(lengths)
        return lengths

    def put_blobs(self, blobs: Column) -> None:
        lengths = [memoryview(blob).nbytes for blob in blobs]
        self._bytes += sum(lengths)
        _require_at_most(self._bytes, MAX_STATE_BYTES, "bytes")
        self.tokens += lengths, b"".join(blobs)

    def put_name(self, name: Name) -> None:
        self.tokens.append(self._index(name))

    def refuse(
        self, refusal: RefusalError, index: int = 0, count: int = 1, labels: list[Label] | None = None
    ) -> None:
        """Notes `count` values of the column in hand, or of that at `labels`, of which the first is at `index`."""
        self.offenders = self.offenders or Offenders()
        refusal.index = index
        self.offenders.add(self.labels if labels is None else labels, refusal, count)

    def require_callback(self, callback: Any) -> None:
        if self._game:
            self._require(callback, scope_of(self._game).callbacks.require, callback, self.labels)

    def _require(self, subject: Any, check: Callable[..., object], *arguments: Any) -> None:
        question = id(subject), check, self.labels[-1][0]
        if question in self._refused:
            raise RefusalError(self._refused[question])
        try:
            check(*arguments)
        except RefusalError as refusal:
            self._refused[question] = refusal.problem
            raise

    def sort_sets(self, sets: list[Collection[Any]]) -> list[Column]:
        ordered: list[Column] = []
        for members in sets:
            try:
                ordered.append(keys.sort_members(members, self._view))
            except RefusalError as refusal:
                self.refuse(refusal, len(ordered))
                # The objects will stay in the state, in another container.
                ordered.append(list(members) if isinstance(refusal, keys.UnorderedError) else [])
        if partial in map(type, flatten(ordered)) and not self.offenders:
            self.deferred.append(self._refuse_ties(ordered, self.labels.copy()))
        return ordered

    def _refuse_ties(self, sets: list[Column], labels: list[Label]) -> Writing:
        yield from ()
        for index, members in enumerate(sets):
            if keys.has_tie(members, self.notes.get(partials.MET_AGAIN, set()), self._view):
                self.refuse(RefusalError(_TIE), index, labels=labels)

    def require_shallow(self, column: Column) -> None:
        if self._deepest > MAX_KEY_DEPTH:
            try:
                keys.require_shallow(column)
            except RefusalError as refusal:
                self.refuse(refusal)

    def _write_root(self, root: Any) -> Writing:
        yield [root], SAME
        for later in self.deferred:
            yield from later

    def _index(self, name: Name) -> int:
        index = self.names.setdefault(name, len(self.names))
        if index >= MAX_NAMES:
            _require_at_most(index + 1, MAX_NAMES, "classes, attribute layouts and assets")
        return index

    def _begin(self, column: Column) -> Writing | None:
        """Writes a column of scalars outright. For any other, returns what writes it."""
        cls = type(column[0])
        if cls in SCALARS and self.put_if_scalars(column):
            return None
        self._values += len(column)
        _require_at_most(self._values, MAX_VALUES, "values")
        if len(column) == 1 or is_one_class(column):
            if cls not in registry.asset_classes:
                return self._begin_class(cls, column)
            are_assets = set(
                map(registry.asset_keys.__contains__, map(id, set(column) if is_own_key(cls) else column))
            )
            if len(are_assets) == 1:
                return self._put_named(column) if True in are_assets else self._begin_class(cls, column)
        sorts: list[Any] = list(map(type, column))
        classes = set(sorts)
        if classes <= SCALARS:
            self._encode(
                _with_one_nan(column) if float in classes and any(map(ne, column, column)) else column
            )
            return None
        if len(classes & SCALARS) > 1:
            sorts = [None if sort in SCALARS else sort for sort in sorts]
        if not classes.isdisjoint(registry.asset_classes):
            known = registry.asset_keys
            sorts = [id(value) in known or sort for value, sort in zip(column, sorts, strict=True)]
        marks, groups = group(sorts, column)
        if len(groups) > 1:
            return self._write_mixed(marks, list(groups.values()))
        return self._put_named(column) if sorts[0] is True else self._begin_class(cls, column)

    def _begin_class(self, cls: type, column: Column) -> Writing | None:
        if cls is FunctionType or issubclass(cls, type):
            return self._put_named(column)
        try:
            layout = self._view.layout_of(cls)
            if layout.codec.singly and len(column) > 1:
                self.tokens.append(envelope.SINGLY)
                self._values -= len(column)
                return (([value], ("at", index)) for index, value in enumerate(column))
            if self._classes.get(layout.name) is not cls:
                self._add_class(layout.name, cls)
        except RefusalError as refusal:
            self.refuse(refusal, 0, len(column))
            return None
        self.tokens.append(self.names[layout.name])
        if layout.shared and not layout.codec.marks_itself:
            return self._write_shared(layout, column)
        return self._write_values(layout, column)

    def _add_class(self, name: Name, cls: type) -> None:
        if self._classes.setdefault(name, cls) is not cls:
            raise RefusalError(
                f"the state holds two classes named {name[1]}.{name[2]}. Give each its own name, and do not "
                "import the file that is being run as a script"
            )
        if names.latest.get(name) is not cls and self._view is keys.TODAY:
            names.latest[name] = cls
        self._index(name)

    def _encode(self, scalars: Column) -> None:
        try:
            encoded = envelope.encode(scalars)
        except (OverflowError, UnicodeEncodeError):
            marks, escaped = zip(*map(_escape, scalars), strict=True)
            self.tokens += envelope.ESCAPED, marks
            encoded = envelope.encode(escaped)
        self._bytes += len(encoded)
        if self._bytes > MAX_STATE_BYTES:
            _require_at_most(self._bytes, MAX_STATE_BYTES, "bytes")
        self.tokens.append(Raw(encoded))

    def _put_named(self, column: Column) -> Writing:
        ids = column if all(map(is_own_key, set(map(type, column)))) else list(map(id, column))
        indexes: dict[Any, int] = {}
        refusals: dict[Any, RefusalError] = {}
        for key, value in dict(zip(ids, column, strict=True)).items():
            try:
                name = self._name_of(value)
            except RefusalError as refusal:
                refusals[key] = refusal
            else:
                indexes[key] = self._index(name)
        for place, key in enumerate(ids) if refusals else ():
            if key in refusals:
                self.refuse(refusals[key], place)
        self.tokens += envelope.NAMED, list(map(indexes.get, ids))
        return iter(())

    def _name_of(self, constant: Any) -> Name:
        name = self._view.constant_name(constant)
        assert name is not None
        if name[0] == envelope.CLASS:
            self._add_class(name, constant)
        if name[0] != envelope.ASSET:
            self.require_callback(constant)
        return name

    def _write_mixed(self, marks: list[int], groups: list[Column]) -> Writing:
        self.tokens += envelope.MIXED, marks
        self._values -= len(marks)
        for mark, part in enumerate(groups):
            yield part, ("among", marks, mark)

    def _write_values(self, layout: ClassLayout, column: Column) -> Writing:
        # Immutable values are written in full at each reference, so a cycle of nothing else would never end.
        visit = None
        if len(self.labels) > MAX_KEY_DEPTH:
            visit = (self.references.objects, hash(tuple(map(id, column))))
            if visit in self._unfinished:
                raise RefusalError(
                    f"a {layout.cls.__name__} is captured by value, so it cannot hold itself: if it is a frozen "
                    "dataclass, declare it with eq=False"
                )
            self._unfinished.add(visit)
        yield from layout.codec.write(self, column)
        if layout.attributes:
            yield from layout.attributes.write(self, column)
        self._unfinished.discard(visit)

    def _write_shared(self, layout: ClassLayout, column: Column) -> Writing:
        if layout.codec.singly and id(column[0]) in self._unfinished:
            refusal = RefusalError(
                f"what is saved of a {layout.cls.__name__} leads back to it, so it could never be loaded: "
                "have its registered save return ids in place of the objects that point to it"
            )
            self.refuse(refusal)
            return
        marks, fresh = self.references.mark(column)
        _require_at_most(self.references.objects, MAX_OBJECTS, "objects")
        self.tokens.append(marks)
        if not fresh:
            return
        self.labels.append(("among", marks, 0))
        if layout.codec.singly:
            self._unfinished.add(id(fresh[0]))
        yield from layout.codec.write(self, fresh)
        if layout.attributes:
            yield from layout.attributes.write(self, fresh)
        self._unfinished.discard(id(fresh[0]))
        self.labels.pop()


class _Auditor(Writer):
    """Also refuses the classes and functions that a restore would not find, or not allow."""

    def _begin_class(self, cls: type, column: Column) -> Writing | None:
        if cls is not FunctionType and not issubclass(cls, type) and layouts.can_capture(cls):
            try:
                self._require_found(cls, names.class_name(cls))
            except RefusalError as refusal:
                self.refuse(refusal, 0, len(column))
                return None
        return super()._begin_class(cls, column)

    def _name_of(self, constant: Any) -> Name:
        name = super()._name_of(constant)
        self._require_found(constant, name)
        return name

    def _require_found(self, subject: Any, name: Name) -> None:
        assert self._game is not None
        self._require(subject, scope_of(self._game).resolve, name)


def _with_one_nan(column: Column) -> Column:
    """The sign and payload of a NaN depend on the processor that made it. Each is its own object, as when read."""
    return [value if value == value else float("nan") for value in column]


def _escape(scalar: Any) -> tuple[int, Any]:
    if type(scalar) is int and not -(2**63) <= scalar < 2**64:
        return envelope.HEX_INT, f"{scalar:x}"
    if type(scalar) is str and not scalar.isascii():
        return envelope.HEX_TEXT, scalar.encode("utf-8", "surrogatepass").hex()
    return envelope.AS_IS, scalar
