"""Reads the game's entities into a snapshot. What cannot be sent is logged and left as it was."""

import struct
from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from tickwire.base.errors import StateError
from tickwire.base.text import quoted_key
from tickwire.model.shapes import ShapeError
from tickwire.snapshot.arrays import NO_CELLS, Cells, locate, packed
from tickwire.snapshot.blobs import MAX_BLOB_BYTES, Memo
from tickwire.snapshot.columns import Part, integer_bytes, spread_out
from tickwire.snapshot.exact import swap_exact
from tickwire.snapshot.misfits import Misfits
from tickwire.snapshot.schema import LIVES, MAX_CELLS, QUAD, EntityType, Schema, Snapshot

# When there is too much text, values no longer than this are the last to be held back.
_SMALL_BLOB_BYTES = 4096
_NO_QUADS = NO_CELLS.reshape(0, QUAD)
_KEEPS_OLD = "Clients keep its last value"
_NOT_SENT = "The entity is not sent"


class _Misfit(NamedTuple):
    """In `columns` of the entity at `index`, among those of its class."""

    index: int  # type: ignore[assignment]
    columns: range
    problem: ShapeError


class _Arrangement(NamedTuple):
    """Where each entity goes. `picks` and `rows` have, for each class, its entities' places among values and ids."""

    keys: list[Any]
    types: list[type]
    ids: Cells
    tags: Cells
    starts: Cells
    picks: list[list[int]]
    rows: list[Cells]


class WorldReader:
    def __init__(self, schema: Schema, misfits: Misfits) -> None:
        self._schema = schema
        self._misfits = misfits
        self._codes = _Codes((kind.type, code) for code, kind in enumerate(schema.kinds))
        self._memo = Memo()
        self._arrangement = self._arrange([], [], is_checked=True)
        self._columns: list[list[bytes]] | None = None
        self._last = Snapshot(0, NO_CELLS, NO_CELLS, NO_CELLS, _NO_QUADS, self._memo.blobs)

    def read(self, tick: int, entities: Mapping[int, Any], wanted: list[int] | None = None) -> Snapshot:
        """All entities, or those of the ids `wanted`, which ascend. If none has changed, `quads` is the last one's."""
        keys = list(entities) if wanted is None else wanted
        values = list(entities.values() if wanted is None else map(entities.get, wanted))
        types, arrangement = list(map(type, values)), self._arrangement
        if keys != arrangement.keys or types != arrangement.types:
            arrangement = self._arrangement = self._arrange(keys, types, is_checked=wanted is not None)
            self._columns = None
        memo = self._memo = Memo(self._memo)
        misfits: list[list[_Misfit]] = [[] for _ in arrangement.picks]
        columns = [
            _split(kind, [values[pick] for pick in picks], memo, found) if picks else []
            for kind, picks, found in zip(self._schema.kinds, arrangement.picks, misfits, strict=True)
        ]
        if columns == self._columns and not any(misfits):
            return self._last.at(tick)
        self._columns = None if any(misfits) else columns
        quads = np.concatenate([_NO_QUADS, *map(_quads, self._schema.kinds, columns, misfits)])
        snapshot = Snapshot(tick, arrangement.ids, arrangement.tags, arrangement.starts, quads, memo.blobs)
        for kind, rows, found in zip(self._schema.kinds, arrangement.rows, misfits, strict=True):
            for misfit in found:
                self._keep_old(snapshot, kind, int(rows[misfit.index]), misfit)
        if memo.size_bytes > MAX_BLOB_BYTES:
            self._hold_back_blobs(snapshot)
        self._last = snapshot
        return snapshot

    def _arrange(self, keys: list[Any], types: list[type], *, is_checked: bool) -> _Arrangement:
        kinds = self._schema.kinds
        codes = np.frombuffer(packed(list(map(self._codes.__getitem__, types)), "h"), np.int16).copy()
        for place in (codes < 0).nonzero()[0].tolist():
            # `visible` may name what does not exist.
            if not (is_checked and types[place] is type(None)):
                problem = f"is a {types[place].__name__}, which is not listed in @tw.game(replicated=...)"
                self._misfits.report(f"entities[{quoted_key(keys[place])}]", problem, _NOT_SENT)
        ids, unfit = ids_of(keys, "entities[{}]", _NOT_SENT, self._misfits)
        codes[unfit] = -1
        places = (codes >= 0).nonzero()[0]
        if not is_checked:
            places = places.take(ids.take(places).argsort(kind="stable"))
        places = self._within_limit(places, codes)
        codes = codes.take(places)
        by_class = codes.argsort(kind="stable")
        tags = codes.astype(np.int64) * LIVES
        quad_counts = self._schema.quad_counts.take(tags.take(by_class))
        starts = np.empty(len(places), np.int64)
        starts[by_class] = quad_counts.cumsum() - quad_counts
        ends = np.bincount(codes, minlength=len(kinds)).cumsum().tolist()
        rows = [by_class[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        picks = [places.take(each).tolist() for each in rows]
        return _Arrangement(keys, types, ids.take(places), tags, starts, picks, rows)

    def _within_limit(self, places: Cells, codes: Any) -> Cells:
        widths = [len(kind.columns) + 1 for kind in self._schema.kinds]
        if len(places) * max(widths, default=0) <= MAX_CELLS:
            return places
        fitting = int(np.take(widths, codes.take(places)).cumsum().searchsorted(MAX_CELLS, "right"))
        if fitting < len(places):
            problem = f"has more than {MAX_CELLS:,} ids and values"
            self._misfits.report("entities", problem, "Those with the highest ids are not sent")
        return places[:fitting]

    def _keep_old(self, snapshot: Snapshot, kind: EntityType, row: int, misfit: _Misfit) -> None:
        entity = int(snapshot.ids[row])
        field = kind.type.__name__ + kind.columns[misfit.columns[0]].path
        self._misfits.report(
            f"entities[{entity}]{misfit.problem.path}", str(misfit.problem), _KEEPS_OLD, field
        )
        if (old := self._old_cells(snapshot, row)) is None:
            return
        cells = snapshot.quads[snapshot.starts[row] :].ravel()
        for column in misfit.columns:
            cells[column] = cell = int(old[column])
            if kind.columns[column].is_blob:
                self._memo.cells([self._last.blobs[cell]])

    def _old_cells(self, snapshot: Snapshot, row: int) -> Cells | None:
        last = self._last
        old_row = last.row_of(int(snapshot.ids[row]))
        if old_row is None or last.tags[old_row] != snapshot.tags[row]:
            return None
        return last.quads[last.starts[old_row] :].ravel()

    def _hold_back_blobs(self, snapshot: Snapshot) -> None:
        """Those that have grown the most go, so that a newcomer's text cannot push out the map."""
        schema, last = self._schema, self._last
        rows, depths = schema.spread(snapshot.tags)
        quads, within = schema.is_blob.take(
            schema.first_slots.take(snapshot.tags).take(rows) + depths, 0
        ).nonzero()
        rows, columns = rows.take(quads), depths.take(quads) * QUAD + within
        places = snapshot.starts.take(rows) * QUAD + columns
        sizes = np.array(
            [len(snapshot.blobs[cell]) for cell in snapshot.quads.take(places).tolist()], np.int64
        )
        old_rows, found = locate(snapshot.ids.take(rows), last.ids)
        growths = sizes.copy()
        for n in (found & (sizes > _SMALL_BLOB_BYTES)).nonzero()[0]:
            if last.tags[old_rows[n]] == snapshot.tags[rows[n]]:
                growths[n] -= len(
                    last.blobs[int(last.quads.take(last.starts[old_rows[n]] * QUAD + columns[n]))]
                )
        order = np.lexsort((growths, sizes > _SMALL_BLOB_BYTES))
        for n in order[sizes.take(order).cumsum() > MAX_BLOB_BYTES]:
            snapshot.quads.put(places[n], 0)
            column = schema.kinds[snapshot.tags[rows[n]] // LIVES].columns[columns[n]]
            problem = f"takes the world past {MAX_BLOB_BYTES >> 20} MB of text, bytes, lists and dicts"
            self._misfits.report(
                f"entities[{snapshot.ids[rows[n]]}]{column.path}", problem, "It is sent empty"
            )


class _Codes(dict[type, int]):
    def __missing__(self, unlisted: type) -> int:
        return -1


def require_mapping(entities: object) -> Mapping[int, Any]:
    if type(entities) is not dict and not isinstance(entities, Mapping):
        raise StateError("entities", f"must return a dict of id to entity, not {type(entities).__name__}")
    return entities


def ids_of(keys: list[Any], path: str, outcome: str, misfits: Misfits) -> tuple[Cells, list[int]]:
    """The ids, with zeros for those that do not fit, and the places of those. `path` has a gap for the id."""
    try:
        return np.frombuffer(packed(keys, "q"), np.int64), []
    except (struct.error, TypeError):
        ids, unfit = np.zeros(len(keys), np.int64), []
    for place, key in enumerate(keys):
        try:
            ids[place] = np.frombuffer(integer_bytes([key]), np.int64)[0]
        except ShapeError as misfit:
            misfits.report(path.format(quoted_key(key)), f"is no id: an id {misfit}", outcome)
            unfit.append(place)
    return ids, unfit


def snapshot_of_one(schema: Schema, tick: int, entity_id: int, entity: Any, life: int) -> Snapshot | None:
    """For what a client has worked out itself. None if it does not fit."""
    for code, kind in enumerate(schema.kinds):
        if type(entity) is kind.type:
            memo, misfits = Memo(), list[_Misfit]()
            quads = _quads(kind, _split(kind, [entity], memo, misfits), misfits)
            ids, tags, starts = np.array([[entity_id], [code * LIVES + life], [0]], np.int64)
            return None if misfits else Snapshot(tick, ids, tags, starts, quads, memo.blobs)
    return None


def _split(kind: EntityType, entities: list[Any], memo: Memo, misfits: list[_Misfit]) -> list[bytes]:
    columns: list[bytes] = []
    for part in kind.layout.parts:
        size_bytes = memo.size_bytes
        try:
            columns += part.split(entities, memo)
        except ShapeError:
            own, fits = range(len(columns), len(columns) + len(part.layout.columns)), [True] * len(entities)
            for index, problem in _culprits(part, entities, 0, memo):
                misfits.append(_Misfit(index, own, problem))
                fits[index] = False
            memo.size_bytes = size_bytes
            columns += spread_out(part.split(list(compress(entities, fits)), memo), fits)
    return columns or [bytes(8 * len(entities))]


def _culprits(part: Part, entities: list[Any], first: int, memo: Memo) -> list[tuple[int, ShapeError]]:
    """Found by halving."""
    try:
        part.split(entities, memo)
    except ShapeError as problem:
        if len(entities) == 1:
            return [(first, problem)]
        half = len(entities) // 2
        return _culprits(part, entities[:half], first, memo) + _culprits(
            part, entities[half:], first + half, memo
        )
    return []


def _quads(kind: EntityType, columns: list[bytes], misfits: list[_Misfit]) -> Cells:
    if not columns:
        return _NO_QUADS
    cells = np.frombuffer(bytearray().join(columns), np.int64).reshape(len(columns), -1)
    if kind.exact_columns:
        cells[kind.exact_columns] = swap_exact(cells[kind.exact_columns])
    if kind.rounded_columns:
        floats = cells.take(kind.rounded_columns, axis=0).view(np.float64)
        with np.errstate(all="ignore"):
            steps = np.rint(floats / kind.precisions)
        if not np.abs(steps).max() < 2.0**63:
            for which, index in zip(*(~(np.abs(steps) < 2.0**63)).nonzero(), strict=True):
                column, value, steps[which, index] = kind.rounded_columns[which], floats[which, index], 0
                reason = "too large" if np.isfinite(value) else "not finite"
                problem = ShapeError(
                    f"is {value}, which is {reason} for precision={kind.precisions[which, 0]}"
                )
                problem.path = kind.columns[column].path
                misfits.append(_Misfit(int(index), range(column, column + 1), problem))
        cells[kind.rounded_columns] = steps
    quads = np.zeros((cells.shape[1], kind.quad_count * QUAD), np.int64)
    quads[:, : len(columns)] = cells.T
    return quads.reshape(-1, QUAD)
