"""How a game's entities lie in memory, so that one NumPy call serves all their classes.

An entity is a run of *quads*, which are rows of four cells. A *slot* is a place in a class: its first quad, its
second, and so on. What a cell means follows from its quad's slot. An entity's *tag* gives its class and its *life*,
which changes when its id is used again.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tickwire.base.errors import ArgumentError
from tickwire.model.declaration import GameSpec
from tickwire.model.shapes import ShapeCompiler
from tickwire.snapshot.arrays import Cells, Floats, spread
from tickwire.snapshot.blobs import Blobs
from tickwire.snapshot.columns import Column, Records, layout_of
from tickwire.snapshot.documents import scale_of
from tickwire.snapshot.exact import swap_exact
from tickwire.snapshot.fields import Style

# 100,000 entities of 19 numbers. Python takes a second to read so many, and a client holds 16 bytes for each.
MAX_CELLS = 2_000_000

QUAD = 4
LIVES = 4


class Snapshot:
    """Entities in order of id. Each one's quads begin at its `starts`, in an array that others may share."""

    __slots__ = ("blobs", "ids", "quads", "starts", "tags", "tick")

    def __init__(self, tick: int, ids: Cells, tags: Cells, starts: Cells, quads: Cells, blobs: Blobs) -> None:
        self.tick, self.ids, self.tags, self.starts, self.quads, self.blobs = (
            tick,
            ids,
            tags,
            starts,
            quads,
            blobs,
        )

    def take(self, rows: Cells) -> "Snapshot":
        ids, tags, starts = self.ids.take(rows), self.tags.take(rows), self.starts.take(rows)
        return Snapshot(self.tick, ids, tags, starts, self.quads, self.blobs)

    def at(self, tick: int) -> "Snapshot":
        """The same entities, on another tick."""
        return Snapshot(tick, self.ids, self.tags, self.starts, self.quads, self.blobs)

    def row_of(self, entity: int) -> int | None:
        row = int(self.ids.searchsorted(entity))
        return row if row < len(self.ids) and self.ids[row] == entity else None


class EntityType:
    """One replicated class."""

    def __init__(self, layout: Records, first_slot: int) -> None:
        self.layout, self.type, self.columns = layout, layout.type, layout.columns
        self.first_slot = first_slot
        self.quad_count = math.ceil(len(self.columns) / QUAD)
        styles = {n: column.style for n, column in enumerate(self.columns) if column.style}
        self.float_columns = np.array(list(styles), np.int64)[:, None]
        self.other_columns = np.array([n for n in range(len(self.columns)) if n not in styles], np.int64)[
            :, None
        ]
        self.exact_columns = [n for n, style in styles.items() if style.precision is None]
        self.rounded_columns = [n for n, style in styles.items() if style.precision]
        self.precisions = np.array([styles[n].precision for n in self.rounded_columns])[:, None]
        self.is_fallible = any(column.is_fallible for column in self.columns)


class Schema:
    """A game's replicated classes. It `hides` if it has `visible`, and `predicts` if it has `predict`.

    The arrays here are indexed by tag, or by slot and then by a quad's cell.
    """

    def __init__(self, spec: GameSpec, field_layout: Any = layout_of) -> None:
        game = spec.game_class
        _require_methods(spec)
        self.hides = hasattr(game, "visible") and game.visible is not None
        self.predicts = callable(getattr(game, "avatar", None)) and hasattr(game, "predict")
        self.predicts_with_world = self.predicts and _takes(game.predict, 4)
        compiler = ShapeCompiler({known.__name__: known for known in game.__tickwire_types__})
        self.records = [compiler.record(kind) for kind in spec.replicated]
        self.kinds: list[EntityType] = []
        columns: list[Column] = []
        for record in self.records:
            self.kinds.append(kind := EntityType(Records(record, field_layout), len(columns) // QUAD))
            columns += [*kind.columns, *[Column()] * (-len(kind.columns) % QUAD)]
        self.slot_count = len(columns) // QUAD
        self.first_slots = np.array([kind.first_slot for kind in self.kinds], np.int64).repeat(LIVES)
        self.quad_counts = np.array([kind.quad_count for kind in self.kinds], np.int64).repeat(LIVES)
        self.has_single_quads = self.slot_count == len(self.kinds)
        # An entity of one quad that comes back into view is as cheap to send anew as to keep track of.
        self.remembers = self.hides and not self.has_single_quads
        self.is_fallible = np.array([kind.is_fallible for kind in self.kinds], np.bool_).repeat(LIVES)

        def by_cell(of_column: Callable[[Column], Any]) -> Any:
            return np.array(list(map(of_column, columns or [Column()] * QUAD))).reshape(-1, QUAD)

        def by_style(of_style: Callable[[Style], Any]) -> Any:
            return by_cell(lambda column: of_style(column.style or Style(1.0, "none")))

        self.is_blob = by_cell(lambda column: column.is_blob)
        self.is_float = by_cell(lambda column: column.style is not None)
        self.guards = by_cell(lambda column: column.guard if column.style else 0)
        self.blends = by_style(lambda style: style.blend != "none")
        self.is_angle = by_style(lambda style: style.blend == "angle")
        self.jumps = by_style(lambda style: style.jump or math.inf)
        self._is_exact = by_style(lambda style: style.precision is None)
        self._multipliers = by_style(lambda style: scale_of(style.precision or 1.0)[0])
        self._divisors = by_style(lambda style: scale_of(style.precision or 1.0)[1])
        self.has_blobs, self.has_guards = bool(self.is_blob.any()), bool(self.guards.any())
        self.has_angles, self.has_jumps = bool(self.is_angle.any()), bool((self.jumps < math.inf).any())
        self._has_exact = bool(self._is_exact.any())

    def spread(self, tags: Cells) -> tuple[Cells, Cells]:
        """For each quad of the entities that have these tags: which entity it is, and which of its quads."""
        if self.has_single_quads:
            return np.arange(len(tags)), np.zeros(len(tags), np.int64)
        return spread(self.quad_counts.take(tags))

    def floats(self, quads: Cells, slots: Cells) -> Floats:
        """The value of each cell that holds a float."""
        with np.errstate(over="ignore"):
            floats: Floats = (
                quads * self._multipliers.take(slots, axis=0) / self._divisors.take(slots, axis=0)
            )
        if self._has_exact:
            is_exact = self._is_exact.take(slots, axis=0)
            floats[is_exact] = swap_exact(quads[is_exact]).view(np.float64)
        return floats


def _require_methods(spec: GameSpec) -> None:
    game, name = spec.game_class, spec.game_class.__name__
    if not callable(getattr(game, "entities", None)):
        raise ArgumentError(
            f"{name} needs a method `entities(self)` that returns a dict of id to dataclass, with those classes "
            "listed in @tw.game(replicated=...). A game without them is played with tw.host and tw.join."
        )
    for method, parameters in ("entities", "self"), ("visible", "self, player"), ("avatar", "self, player"):
        found = inspect.getattr_static(game, method, None)
        if inspect.isfunction(found) and not _takes(found, len(parameters.split())):
            raise ArgumentError(f"{name}.{method} must be declared as `def {method}({parameters})`")
    if callable(getattr(game, "avatar", None)) and hasattr(game, "predict"):
        if not isinstance(inspect.getattr_static(game, "predict"), staticmethod | classmethod):
            raise ArgumentError(
                f"{name}.predict runs on clients, which have no game. Put @staticmethod above it, and leave out "
                "`self`: def predict(entity, input, dt)."
            )
        if not (_takes(game.predict, 3) or _takes(game.predict, 4)):
            raise ArgumentError(f"{name}.predict must take (entity, input, dt) or (entity, input, dt, world)")


def _takes(function: Callable[..., Any], count: int) -> bool:
    """A fourth parameter with a default is the game's own, unless it is called `world`."""
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*[None] * count)
    except TypeError:
        return False
    return count < 4 or list(bound.arguments)[3:] == ["world"] or not _takes(function, 3)
