"""Tells the first reference to a mutable object from the later ones, so that a capture keeps sharing."""

from itertools import count
from typing import Any

from tickwire.state.columns import Column


class ReferenceTable:
    """Every reference has a number, from 1. An object is known by that of its first."""

    def __init__(self) -> None:
        self.objects = 0
        self._next_number = 1
        self._tables: dict[type, dict[Any, int]] = {}
        # Most objects are met once. Until one of a class is met again, a set does in place of the table.
        self._unshared: dict[type, tuple[set[Any], list[tuple[Column, int]]]] = {}
        self.columns: list[Column] = []  # kept so that no id passes to another object during the walk

    def mark(self, column: Column) -> tuple[list[int], Column]:
        """Marks objects of one class with 0 if new and with their number if not, and picks out the new."""
        cls, size, first = type(column[0]), len(column), self._next_number
        self._next_number += size
        self.columns.append(column)
        own_keys = is_own_key(cls)
        if cls not in self._tables:
            seen, columns = self._unshared.setdefault(cls, (set(), []))
            expected = len(seen) + size
            if (column[0] if own_keys else id(column[0])) not in seen:
                seen.update(column if own_keys else map(id, column))
            if len(seen) == expected:
                columns.append((column, first))
                self.objects += size
                return [0] * size, column
        table = self._table(cls)
        known = len(table)
        marks = list(map(table.setdefault, column if own_keys else map(id, column), count(first)))
        added = len(table) - known
        self.objects += added
        if not added:
            return marks, []
        if added == size:
            return [0] * size, column
        marks = [0 if mark == own else mark for own, mark in enumerate(marks, first)]
        return marks, [value for value, mark in zip(column, marks, strict=True) if not mark]

    def number_of(self, obj: Any) -> int:
        """The number of an object, or 0 if it has not been met."""
        return self._table(type(obj)).get(obj if is_own_key(type(obj)) else id(obj), 0)

    def _table(self, cls: type) -> dict[Any, int]:
        table = self._tables.setdefault(cls, {})
        if cls in self._unshared:
            for column, first in self._unshared.pop(cls)[1]:
                table.update(zip(column if is_own_key(cls) else map(id, column), count(first)))
        return table


def is_own_key(cls: Any) -> bool:
    """Whether instances hash by address, which is quicker than `id`. No two collide, so no `__eq__` runs."""
    return cls.__hash__ is object.__hash__
