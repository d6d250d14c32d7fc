"""A set that keeps its members in the order in which they were added."""

from collections.abc import Iterable, Iterator, MutableSet
from collections.abc import Set as AbstractSet
from itertools import chain
from reprlib import recursive_repr
from typing import Any, Self, TypeVar

T = TypeVar("T")


class OrderedSet(MutableSet[T]):
    """`set`, with an order that is the same on every machine and is part of the state.

    It starts with `members`, in their order. The result of an operation keeps the order of the left side,
    then that of the right. As with `set`, equality ignores order.
    """

    __slots__ = ("_members",)

    def __init__(self, members: Iterable[T] = ()) -> None:
        self._members = dict.fromkeys(members)

    def __contains__(self, member: object) -> bool:
        return member in self._members

    def __iter__(self) -> Iterator[T]:
        return iter(self._members)

    def __reversed__(self) -> Iterator[T]:
        return reversed(self._members)

    def __len__(self) -> int:
        return len(self._members)

    @recursive_repr()
    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self) if self else ''})"

    def add(self, value: T) -> None:
        """Adds `value` at the end. A member that is there already keeps its place."""
        self._members[value] = None

    def discard(self, value: T) -> None:
        """Removes `value` if it is a member."""
        self._members.pop(value, None)

    def pop(self) -> T:
        """Removes and returns the newest member."""
        if not self._members:
            raise KeyError("pop from an empty set")
        return self._members.popitem()[0]

    def clear(self) -> None:
        """Removes every member."""
        self._members.clear()

    def copy(self) -> Self:
        """A new set with the same members in the same order."""
        return type(self)(self)

    __copy__ = copy

    def union(self, *others: Iterable[T]) -> Self:
        """A new set of these members, then those of `others`."""
        return type(self)(chain(self, *others))

    def intersection(self, *others: Iterable[Any]) -> Self:
        """A new set of the members that are also in all of `others`."""
        common = set(self).intersection(*others)
        return type(self)(member for member in self if member in common)

    def difference(self, *others: Iterable[Any]) -> Self:
        """A new set of the members that are in none of `others`."""
        unwanted = set(chain(*others))
        return type(self)(member for member in self if member not in unwanted)

    def symmetric_difference(self, other: Iterable[T]) -> Self:
        """A new set of what is in this one or in `other`, but not in both."""
        theirs = OrderedSet(other)
        return self.difference(theirs).union(theirs.difference(self))

    def update(self, *others: Iterable[T]) -> None:
        """Adds the members of `others`."""
        self._members.update(dict.fromkeys(chain(*others)))

    def intersection_update(self, *others: Iterable[Any]) -> None:
        """Keeps only the members that are also in all of `others`."""
        self._members = self.intersection(*others)._members

    def difference_update(self, *others: Iterable[Any]) -> None:
        """Removes the members of `others`."""
        for member in list(chain(*others)):
            self.discard(member)

    def symmetric_difference_update(self, other: Iterable[T]) -> None:
        """Keeps what is in this set or in `other`, but not in both."""
        self._members = self.symmetric_difference(other)._members

    def issubset(self, other: Iterable[Any]) -> bool:
        """Whether every member is in `other`."""
        return set(self).issubset(other)

    def issuperset(self, other: Iterable[Any]) -> bool:
        """Whether everything in `other` is a member."""
        return all(member in self for member in other)

    def __and__(self, other: AbstractSet[Any]) -> Self:
        # The inherited one takes its order from `other`, which may be a plain set.
        return self.intersection(other) if isinstance(other, Iterable) else NotImplemented

    __rand__ = __and__
