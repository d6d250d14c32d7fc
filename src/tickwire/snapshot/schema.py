"""Entities as tables: one for each replicated class, with a row for each entity, in order of id."""

import dataclasses
import inspect
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwire.base.errors import ArgumentError, StateError
from tickwire.model.declaration import GameSpec
from tickwire.model.shapes import Many, Maybe, Record, Row, Scalar, Shape, ShapeCompiler, ShapeError
from tickwire.snapshot.columns import Blobs, Cells, Flags, Floats, floats_of, integer_cells, layout_of
from tickwire.snapshot.fields import Style, style_of

# 100,000 entities of 19 numbers. Python takes a second to read so many, and a client holds 16 bytes for each.
MAX_CELLS = 2_000_000
# A level's tiles fit many times over, and a frame of them still fits the bulk lane.
MAX_BLOB_BYTES = 8 << 20


class Table(NamedTuple):
    """`blobs` has only the blob columns. No table's arrays are changed once it is built."""

    ids: Cells
    cells: Cells
    blobs: Blobs

    def take(self, rows: Cells | Flags) -> "Table":
        return Table(take_rows(self.ids, rows), take_rows(self.cells, rows), take_rows(self.blobs, rows))


def take_rows(array: NDArray[Any], rows: Cells | Flags) -> NDArray[Any]:
    """`array[rows]`, which is several times slower on rows as short as an entity's."""
    return array.compress(rows, axis=0) if rows.dtype.kind == "b" else array.take(rows, axis=0)


class Snapshot(NamedTuple):
    tick: int
    tables: tuple[Table, ...]

    def showing(self, ids: Cells) -> "Snapshot":
        """Only the entities in `ids`, which is sorted."""
        return Snapshot(self.tick, tuple(table.take(among(table.ids, ids)) for table in self.tables))

    def holds(self, entity: int) -> bool:
        return any(entity in table.ids for table in self.tables)


def locate(wanted: Cells, ids: Cells) -> tuple[Cells, Flags]:
    """For each of `wanted`, its row in the sorted `ids`, and whether it is there at all."""
    if not len(ids):
        return np.zeros(len(wanted), np.int64), np.zeros(len(wanted), np.bool_)
    if ids.tobytes() == wanted.tobytes():
        return np.arange(len(ids), dtype=np.int64), np.ones(len(ids), np.bool_)
    rows = np.minimum(ids.searchsorted(wanted), len(ids) - 1)
    return rows, ids[rows] == wanted


def among(wanted: Cells, ids: Cells) -> Flags:
    return locate(wanted, ids)[1]


class EntityType:
    """One replicated class."""

    def __init__(self, record: Record) -> None:
        self.type = record.kind
        self._layouts = {}
        for declared, shape in zip(dataclasses.fields(record.kind), record.items, strict=True):
            style = style_of(declared)
            if (style.precision or style.jump or style.blend == "angle") and not _has_floats(shape):
                raise ArgumentError(
                    f"{self.type.__name__}.{declared.name} holds no float, so precision=, jump= and "
                    'blend="angle" do not apply. Declare it as float, or drop them.'
                )
            self._layouts[declared.name] = layout_of(shape, style)
        self.columns = [column for layout in self._layouts.values() for column in layout.columns]
        self.blob_columns = [n for n, column in enumerate(self.columns) if column.is_blob]
        self.styles: dict[int, Style] = {n: c.style for n, c in enumerate(self.columns) if c.style}
        self._fallible = not all(isinstance(s, Scalar) and s.kind is not str for s in record.items)

    def blank(self, ids: Cells) -> Table:
        cells = np.zeros((len(ids), len(self.columns)), np.int64)
        return Table(ids, cells, np.full((len(ids), len(self.blob_columns)), b"", object))

    def tabulate(self, ids: Cells, entities: list[Any]) -> Table:
        table = self.blank(ids)
        if not entities:
            return table
        parts = [part for name in self._layouts for part in self._split(name, ids, entities)]
        for blob, column in enumerate(self.blob_columns):
            table.blobs[:, blob] = np.array(parts[column], object)
            parts[column] = list(map(len, parts[column]))
        for column, part in enumerate(parts):
            table.cells[:, column] = part
        return table if (ids[1:] > ids[:-1]).all() else table.take(ids.argsort())

    def _split(self, name: str, ids: Cells, entities: list[Any]) -> list[Any]:
        try:
            return self._layouts[name].split(list(map(attrgetter(name), entities)))
        except (ShapeError, AttributeError) as problem:
            if len(entities) == 1:
                path = f"entities[{ids[0]}].{name}"
                raise StateError(path, f"{self.type.__name__}.{name} {problem}") from None
        # The culprit is found by halving.
        half = len(entities) // 2
        self._split(name, ids[:half], entities[:half])
        return self._split(name, ids[half:], entities[half:])

    def floats(self, table: Table) -> Floats:
        """The values of the float columns."""
        values = np.empty((len(table.ids), len(self.styles)))
        for index, (column, style) in enumerate(self.styles.items()):
            values[:, index] = floats_of(table.cells[:, column], style)
        return values

    def check(self, table: Table) -> None:
        """Raises ShapeError for cells that no entity would give."""
        if self._fallible and len(table.ids):
            self._values(table, np.zeros((len(table.ids), len(self.styles))))

    def _values(self, table: Table, floats: Floats) -> dict[str, list[Any]]:
        plain: dict[int, list[Any]] = dict(zip(self.styles, floats.T.tolist(), strict=True))
        plain.update(zip(self.blob_columns, table.blobs.T.tolist(), strict=True))
        columns = (plain[n] if n in plain else table.cells[:, n].tolist() for n in range(len(self.columns)))
        return {name: layout.join(columns) for name, layout in self._layouts.items()}

    def build(self, table: Table, floats: Floats | None) -> dict[int, Any]:
        """New entities, made without their constructor so that they equal what was sent."""
        if not len(table.ids):
            return {}
        entities: list[Any] = list(map(object.__new__, repeat(self.type, len(table.ids))))
        for name, values in self._values(table, self.floats(table) if floats is None else floats).items():
            deque(map(object.__setattr__, entities, repeat(name), values), maxlen=0)
        return dict(zip(table.ids.tolist(), entities, strict=True))


class Schema:
    """A game's replicated classes. It `hides` if it has `visible`, and `predicts` if it has `predict`."""

    def __init__(self, spec: GameSpec) -> None:
        game = spec.game_class
        if not callable(getattr(game, "entities", None)):
            raise ArgumentError(
                f"{game.__name__} needs a method `entities(self)` that returns a dict of id to dataclass, "
                "with those classes listed in @tw.game(replicated=...)"
            )
        self.hides = callable(getattr(game, "visible", None))
        self.predicts = callable(getattr(game, "avatar", None)) and hasattr(game, "predict")
        if self.predicts and not isinstance(
            inspect.getattr_static(game, "predict"), staticmethod | classmethod
        ):
            raise ArgumentError(
                f"{game.__name__}.predict(entity, input, dt) runs on clients, which have no game. "
                "Put @staticmethod above it."
            )
        compiler = ShapeCompiler({known.__name__: known for known in game.__tickwire_types__})
        self.kinds = [EntityType(compiler.record(kind)) for kind in spec.replicated]

    def snapshot(self, tick: int, entities: Mapping[int, Any]) -> Snapshot:
        """Raises StateError, naming the entity and the field, for what does not fit."""
        if not isinstance(entities, Mapping):
            raise StateError("entities", f"must be a dict of id to entity, not {type(entities).__name__}")
        ids, values = entity_ids(entities, "entities"), list(entities.values())
        types = list(map(type, values))
        present = set(types)
        for unlisted in present.difference(kind.type for kind in self.kinds):
            path = f"entities[{ids[types.index(unlisted)]}]"
            raise StateError(path, f"{unlisted.__name__} is not listed in @tw.game(replicated=...)")
        tables = []
        for kind in self.kinds:
            if present == {kind.type}:
                tables.append(kind.tabulate(ids, values))
                continue
            chosen = [found is kind.type for found in types]
            tables.append(kind.tabulate(ids[np.array(chosen, np.bool_)], list(compress(values, chosen))))
        if excess := self.excess(tables):
            raise StateError("entities", excess)
        return Snapshot(tick, tuple(tables))

    def excess(self, tables: Sequence[Table]) -> str:
        """Which limit the tables pass, if any."""
        if sum(table.cells.size + len(table.ids) for table in tables) > MAX_CELLS:
            return f"the world has more than {MAX_CELLS:,} ids and field values. Replicate less of it."
        pairs = zip(self.kinds, tables, strict=True)
        if sum(int(table.cells[:, kind.blob_columns].sum()) for kind, table in pairs) > MAX_BLOB_BYTES:
            return (
                f"the world has more than {MAX_BLOB_BYTES >> 20} MB of text and bytes. Replicate less of it."
            )
        return ""

    def entities(self, snapshot: Snapshot) -> dict[int, Any]:
        return self.build((table, None) for table in snapshot.tables)

    def build(self, parts: Iterable[tuple[Table, Floats | None]]) -> dict[int, Any]:
        """The entities of each class's table, with blended floats where those are given."""
        built: dict[int, Any] = {}
        for kind, (table, floats) in zip(self.kinds, parts, strict=True):
            built.update(kind.build(table, floats))
        return built


def entity_ids(ids: Iterable[int], path: str) -> Cells:
    if not isinstance(ids, Iterable):
        raise StateError(path, f"must return the ids of entities, not {type(ids).__name__}")
    try:
        return integer_cells(list(ids))
    except ShapeError as misfit:
        raise StateError(path, f"an entity's id {misfit}") from None


def _has_floats(shape: Shape) -> bool:
    match shape:
        case Maybe(item) | Many(_, item):
            return _has_floats(item)
        case Row(items):
            return any(map(_has_floats, items))
    return shape == Scalar(float)
