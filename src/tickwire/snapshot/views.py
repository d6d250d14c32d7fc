"""Turns what `visible` returned for each client into pairs of a client and an id."""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from tickwire.base.errors import StateError
from tickwire.snapshot.area import Area, bounds_of
from tickwire.snapshot.arrays import NO_CELLS, Cells, distinct, locate, packed
from tickwire.snapshot.grid import points_near
from tickwire.snapshot.misfits import Misfits
from tickwire.snapshot.reading import ids_of

# An entity that has left an Area stays in view for this long, while it is within this share of the Area's size.
MAX_LINGER_SECONDS = 1.0
LINGER_MARGIN = 0.05

_Bounds = tuple[float, float, float, float]


class View(NamedTuple):
    """What `visible(player)` returned. `serial` stands for that client from one frame to the next."""

    serial: int
    player: int | None
    seen: object


class Sight(NamedTuple):
    """`owners` are places among the views. `wanted` has each of `ids` once, in order."""

    owners: Cells
    ids: Cells
    wanted: list[int]


class Sights:
    def __init__(self, tick_rate: int, misfits: Misfits) -> None:
        self._misfits = misfits
        self._areas = _Areas(MAX_LINGER_SECONDS * tick_rate)
        self._given: object = None
        self._sight = Sight(NO_CELLS, NO_CELLS, [])

    def resolve(self, tick: int, views: Sequence[View], entities: Mapping[int, Any]) -> Sight:
        """The same object as last time, if nothing has changed. Raises StateError for what is no view."""
        lists = list(map(self._listed, views))
        areas = [
            (n, view.serial, bounds_of(view.seen))
            for n, view in enumerate(views)
            if isinstance(view.seen, Area)
        ]
        keys, places = (list(entities), _places_of(list(entities.values()))) if areas else ([], b"")
        given = lists, areas, keys, places
        if given == self._given and not self._areas.has_lingerers:
            self._areas.confirm(tick)
            return self._sight
        ids = np.frombuffer(b"".join(lists), np.int64)
        owners = np.arange(len(views)).repeat([len(each) // 8 for each in lists])
        if areas:
            all_ids, unfit = ids_of(keys, "entities[{}]", "The entity is not sent", self._misfits)
            points = np.frombuffer(bytearray(places), np.float64).reshape(2, -1)
            points[:, unfit] = math.nan
            more_owners, more_ids = self._areas.contents(tick, areas, all_ids, points)
            owners, ids = np.concatenate((owners, more_owners)), np.concatenate((ids, more_ids))
        self._given, self._sight = given, Sight(owners, ids, distinct(ids).tolist())
        return self._sight

    def _listed(self, view: View) -> bytes:
        seen = view.seen.also if isinstance(view.seen, Area) else view.seen
        if not isinstance(seen, list | tuple):
            if not isinstance(seen, Iterable):
                problem = f"must return a tw.Area or the ids of entities, not {type(seen).__name__}"
                raise StateError(f"visible({view.player})", problem)
            seen = list(seen)
        try:
            return packed(seen, "q")
        except (struct.error, TypeError):
            ids, unfit = ids_of(
                list(seen), f"visible({view.player})[{{}}]", "It is passed over", self._misfits
            )
            return np.delete(ids, unfit).tobytes()


class _Areas:
    """Remembers when each client last had each entity inside its Area."""

    def __init__(self, linger_ticks: float) -> None:
        self.has_lingerers = False
        self._linger_ticks = linger_ticks
        # A key is a client's serial times the number of ids, plus a place among the sorted ids.
        self._ids = self._keys = self._inside_at = NO_CELLS
        self._confirmed_at = 0

    def confirm(self, tick: int) -> None:
        """All that was inside still is."""
        self._confirmed_at = tick

    def contents(
        self, tick: int, areas: list[tuple[int, int, _Bounds]], ids: Cells, points: Any
    ) -> tuple[Cells, Cells]:
        areas = [each for each in areas if each[2][0] <= each[2][2] and each[2][1] <= each[2][3]]
        owners, serials = np.array([each[:2] for each in areas], np.int64).reshape(-1, 2).T
        bounds = np.array([each[2] for each in areas]).reshape(-1, 4).T
        with np.errstate(all="ignore"):
            margins = np.nan_to_num((bounds[2:] - bounds[:2]) * LINGER_MARGIN, posinf=0)
            wide = bounds + np.concatenate((-margins, margins))
        which, near = points_near(points, wide)
        places = points.take(near, axis=1)
        is_close = _contains(wide.take(which, axis=1), places)
        which, near, places = (
            which.compress(is_close),
            near.compress(is_close),
            places.compress(is_close, axis=1),
        )
        ids, serials = ids.take(near), serials.take(which)

        inside_at = np.full(len(ids), tick)
        outside = (~_contains(bounds.take(which, axis=1), places)).nonzero()[0]
        inside_at[outside] = self._last_inside(serials.take(outside), ids.take(outside))
        stays = (inside_at >= max(1, tick - self._linger_ticks)).nonzero()[0]
        ids, inside_at = ids.take(stays), inside_at.take(stays)
        self._ids = distinct(ids)
        keys = serials.take(stays) * len(self._ids) + locate(ids, self._ids)[0]
        order = keys.argsort()
        self._keys, self._inside_at, self._confirmed_at = keys.take(order), inside_at.take(order), 0
        self.has_lingerers = bool((inside_at < tick).any())
        return owners.take(which.take(stays)), ids

    def _last_inside(self, serials: Cells, ids: Cells) -> Cells | int:
        if not len(self._ids):
            return 0
        rows, is_known = locate(ids, self._ids)
        pairs, was_seen = locate(serials * len(self._ids) + rows, self._keys)
        return np.maximum(self._inside_at.take(pairs, mode="clip"), self._confirmed_at) * (
            is_known & was_seen
        )


def _contains(bounds: Any, places: Any) -> Any:
    within = (bounds[:2] <= places) & (places <= bounds[2:])
    return within[0] & within[1]


def _places_of(entities: list[Any]) -> bytes:
    """Every x, and then every y. What has none is at NaN, which is nowhere."""
    return b"".join(
        _coordinates(list(map(getattr, entities, repeat(name), repeat(math.nan)))) for name in "xy"
    )


def _coordinates(values: list[Any]) -> bytes:
    try:
        return packed(values, "d")
    except (struct.error, TypeError, OverflowError):
        if len(values) == 1:
            return packed([math.nan], "d")
    return _coordinates(values[: len(values) // 2]) + _coordinates(values[len(values) // 2 :])
