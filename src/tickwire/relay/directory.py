"""What relays know beyond their own rooms: named tables of rows, and where else a room is.

A row belongs to the relay that put it, and lasts until that relay deletes it or dies. Several relays may each have a
row under one key. Codes, the list of matches and the workers are such tables.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from tickwire.transport import Address


class Row(NamedTuple):
    """`relay` is the one that put it, or None for this one. Whoever reads `value` must check it."""

    key: bytes
    value: bytes
    relay: Address | None = None


class Directory:
    """That of one relay by itself, in memory. A fleet's adds the other relays' rows. No method may wait."""

    def __init__(self) -> None:
        self._tables: dict[str, dict[bytes, bytes]] = {}
        # For each table that has rows here and was read since it last changed: the others' rows, and all of them.
        self._merged: dict[str, tuple[Sequence[Row], Sequence[Row]]] = {}

    def put(self, table: str, key: bytes, value: bytes) -> None:
        rows = self._tables.setdefault(table, {})
        if rows.get(key) != value:
            rows[key] = value
            self._changed(table, key)

    def delete(self, table: str, key: bytes) -> None:
        """Of a row that this relay has put."""
        del self._tables[table][key]
        if not self._tables[table]:
            del self._tables[table]
        self._changed(table, key)

    def rows(self, table: str) -> Sequence[Row]:
        """By key, and this relay's first among equals. Those of other relays may be some seconds old."""
        others = self._rows_of_others(table)
        if table not in self._tables:
            return others
        if table not in self._merged or self._merged[table][0] is not others:
            own = [Row(key, value) for key, value in self._tables[table].items()]
            self._merged[table] = others, sorted([*own, *others], key=attrgetter("key"))
        return self._merged[table][1]

    def is_loading(self, table: str) -> bool:
        """Whether `rows` lacks those of other relays, and will soon have them."""
        return False

    def opened(self, room: bytes) -> None:
        """This relay now holds the room."""

    def closed(self, room: bytes) -> None:
        """It no longer does."""

    def referrals(self, room: bytes) -> tuple[Address, ...]:
        """Other relays that hold the room, then those to which it should move if this one dies."""
        return ()

    def standbys(self, key: bytes) -> tuple[Address, ...]:
        """Other relays to which the worker with this id should turn if this one dies."""
        return ()

    def _rows_of_others(self, table: str) -> Sequence[Row]:
        return ()

    def _changed(self, table: str, key: bytes) -> None:
        self._merged.pop(table, None)
