"""A snapshot with its floats worked out, from which entities are built. Blending changes only those floats."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tickwire.snapshot.arrays import Cells, Floats
from tickwire.snapshot.columns import Purpose
from tickwire.snapshot.schema import LIVES, QUAD, EntityType, Schema, Snapshot


class _Group(NamedTuple):
    """One class's entities. `columns` has gaps for the floats, which lie at `float_places`."""

    kind: EntityType
    ids: list[int]
    columns: list[Any]
    float_places: Cells


class Table:
    """A snapshot whose quads lie end to end, in the order of its entities. `rows` says whose each quad is."""

    def __init__(self, schema: Schema, snapshot: Snapshot) -> None:
        self.schema, tags = schema, snapshot.tags
        self.rows, depths = schema.spread(tags)
        self.slots = schema.first_slots.take(tags).take(self.rows) + depths
        quads = snapshot.quads.take(snapshot.starts.take(self.rows) + depths, axis=0)
        self.snapshot = Snapshot(
            snapshot.tick, snapshot.ids, tags, (depths == 0).nonzero()[0], quads, snapshot.blobs
        )

    @cached_property
    def groups(self) -> list[_Group]:
        snapshot, groups, start = self.snapshot, [], 0
        codes = snapshot.tags // LIVES
        order = codes.argsort(kind="stable")
        ids, firsts = snapshot.ids.take(order).tolist(), snapshot.starts.take(order) * QUAD
        for kind, count in zip(self.schema.kinds, np.bincount(codes).tolist(), strict=False):
            if count:
                own, columns = firsts[start : start + count], list[Any]([None] * len(kind.columns))
                others = snapshot.quads.take(kind.other_columns + own).tolist()
                for (column,), cells in zip(kind.other_columns.tolist(), others, strict=True):
                    is_blob = kind.columns[column].is_blob
                    columns[column] = list(map(snapshot.blobs.__getitem__, cells)) if is_blob else cells
                groups.append(_Group(kind, ids[start : start + count], columns, kind.float_columns + own))
                start += count
        return groups


class Picture(NamedTuple):
    """`floats` has a row for each quad of the table."""

    table: Table
    floats: Floats

    @classmethod
    def of(cls, schema: Schema, snapshot: Snapshot) -> "Picture":
        table = Table(schema, snapshot)
        return cls(table, schema.floats(table.snapshot.quads, table.slots))

    @property
    def snapshot(self) -> Snapshot:
        return self.table.snapshot

    def entities(self, purpose: Purpose) -> dict[int, Any]:
        """New objects. Raises ShapeError for cells that no entity would give."""
        entities: dict[int, Any] = {}
        for kind, ids, columns, float_places in self.table.groups:
            floats = iter(self.floats.take(float_places).tolist())
            filled = iter([next(floats) if column is None else column for column in columns])
            entities.update(zip(ids, kind.layout.join(filled, purpose), strict=True))
        return entities
