"""The interface between the column walk and each built-in type.

Writing and reading are generators that yield the columns they need, and so a deep state takes no Python stack.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import repeat, starmap
from typing import Any, Literal, Protocol, TypeVar

from tickwire.state.columns import Column
from tickwire.state.envelope import Name
from tickwire.state.paths import Label, RefusalError
from tickwire.state.references import ReferenceTable

T = TypeVar("T")

Writing = Iterator[tuple[Column, Label]]  # yields the columns to write next
Reading = Generator[tuple[int, Label], Column, T]  # yields the size of a column, and is sent that column
# By id, the objects that lack what only an upgrade can give them, each with what checks it afterwards.
Unfinished = dict[int, tuple[Any, Callable[[Any], None]]]
# How `diff` compares the contents. "whole" is one difference, whatever differs within.
Form = Literal["fields", "whole", "sequence", "members", "mapping", "set", "array", "saved"]


class ColumnWriter(Protocol):
    """What a codec may use of the capture in progress."""

    is_copy: bool  # The reader will get the tokens themselves, so `put` takes any values.
    names: dict[Name, int]
    labels: list[Label]
    notes: dict[Any, Any]  # what a codec remembers from one column to the next
    deferred: list[Writing]  # what can be written only once all objects are known
    references: ReferenceTable

    def put(self, scalars: Column) -> None: ...
    def put_if_scalars(self, column: Column) -> bool: ...
    def put_scalars(self, column: Column) -> None: ...
    def put_lengths(self, lengths: list[int]) -> list[int]: ...
    def put_blobs(self, blobs: Column) -> None: ...
    def put_name(self, name: Name) -> None: ...
    def refuse(
        self, refusal: RefusalError, index: int = 0, count: int = 1, labels: list[Label] | None = None
    ) -> None: ...
    def require_callback(self, callback: Any) -> None: ...
    def sort_sets(self, sets: Column) -> list[Column]: ...
    def require_shallow(self, column: Column) -> None: ...


class ColumnReader(Protocol):
    """What a codec may use of the restore in progress."""

    is_copy: bool
    labels: list[Label]
    # Insertions that must wait until their keys, which hash themselves, have their attributes.
    postponed: list[tuple[Column, Iterator[Any]]]
    deferred: list[Reading[None]]
    notes: dict[Any, Any]
    unfinished: Unfinished | None  # None if no upgrade follows

    def take(self, count: int) -> Column: ...
    def take_if_listed(self, count: int) -> Column | None: ...
    def take_if_scalars(self, count: int) -> Column | None: ...
    def take_lengths(self, count: int) -> list[int]: ...
    def take_blobs(self, count: int) -> Iterator[bytes]: ...
    def take_attribute_names(self) -> tuple[str, ...]: ...
    def admit_callback(self, callback: Any) -> Any: ...
    def reserve(self, count: int) -> None: ...
    def require_shallow(self, column: Column) -> None: ...
    def when_hashable(self, column: Column, insertions: Iterator[Any]) -> None: ...
    def finish_postponed(self, start: int) -> None: ...
    def changed(self, cls: type, what: str) -> Exception: ...


class TypeCodec:
    """What an object holds apart from its attributes. This base is that of a plain class: nothing."""

    base: Any = object
    # Mutable, so that its identity is state.
    shared = True
    # Shared, but `write` and `create` see every reference, and tell them apart themselves.
    marks_itself = False
    # Built from its parts in one go, so each must be complete before the next begins.
    singly = False
    form: Form = "fields"

    def write(self, writer: ColumnWriter, column: Column) -> Writing:
        return iter(())

    def create(self, reader: ColumnReader, cls: type, count: int) -> Reading[Column]:
        """Makes the objects. Mutable ones are still empty, so that their contents can point back at them."""
        yield from ()
        return list(starmap(self.base.__new__, repeat((cls,), count)))

    def fill(self, reader: ColumnReader, column: Column) -> Reading[None]:
        yield from ()

    def fields(self, value: Any) -> dict[str, Any]:
        """The parts that read as attributes."""
        return {}

    def contents(self, value: Any) -> Any:
        """The other parts, as `form` describes them. No method of a subclass is called."""
        return ()
