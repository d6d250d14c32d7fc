"""Smooth motion between ticks, and after a rollback's correction."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, compress, product
from operator import is_, mul, sub
from typing import Any

from tickwire.base.arguments import is_number
from tickwire.base.errors import ArgumentError, Error
from tickwire.base.step_hook import step_observer
from tickwire.model.events import Event
from tickwire.pygame.positions import ANY_ITEM, Axes, Positions, Route, positions_in

# Half of a correction is gone after this long.
CORRECTION_HALF_LIFE_SECONDS = 0.05
# Items of one list that a correction has moved are paired by distance, which costs their number squared.
MAX_PAIRED_BY_DISTANCE = 50

_NEGLIGIBLE = 1e-4


class _Motion:
    """How far the last tick has moved each of some `positions`, and how far corrections have."""

    def __init__(self, positions: Positions, strides: Axes, errors: Axes, glides: bool) -> None:
        self.positions, self.strides, self.errors = positions, strides, errors
        self.glides = glides or not positions.may_be_cells
        moving = list(map(any, zip(*strides, *errors, strict=True)))
        self.write = positions.writer(moving) if self.glides and any(moving) else None
        self.true, self._strides, self._errors = (
            [list(compress(axis, moving)) for axis in axes] for axes in (positions.axes, strides, errors)
        )

    def shown(self, lag: float, fading: float) -> Axes:
        return [
            [
                round(shown) if type(number) is int else shown
                for number, stride, error in zip(*axis, strict=True)
                for shown in [number - stride * lag + error * fading]
            ]
            for axis in zip(self.true, self._strides, self._errors, strict=True)
        ]


class Smoother:
    """Lets drawing code see each position between its last two ticks, and eases a rollback's corrections.

    A thing that moves more than `jump` in one tick, or is corrected by more, has been put elsewhere and does
    not glide.
    """

    def __init__(self, jump: float = 100.0) -> None:
        if not is_number(jump) or not jump > 0:
            raise ArgumentError(f"jump= must be a distance above 0, not {jump!r}")
        self._jump = jump
        self._motions: dict[Route, _Motion] = {}
        # The share of the errors that is left.
        self._fading = 1.0
        self._session: Any = None
        self._game: object = None
        self._tick = 0
        self._alpha = 1.0

    def update(self, link: Any) -> list[Event]:
        """Call it in place of the `update()` of `link`, which may be a plain session. It returns the same events."""
        session = getattr(link, "session", link)

        def notice_correction() -> None:
            if session.tick == self._tick and session.game is not self._game:
                self._follow(session.game, session.tick)

        # A snapshot client has no game, and blends its entities itself.
        if not hasattr(session, "alpha"):
            return list(link.update())
        token = step_observer.set(notice_correction)
        try:
            events: list[Event] = link.update()
        finally:
            step_observer.reset(token)
        if session.tick != self._tick or session.game is not self._game:
            self._follow(session.game, session.tick)
        self._session, self._alpha = session, session.alpha
        return events

    @contextmanager
    def drawing(self, seconds: float) -> Iterator[None]:
        """Within the block the game holds the positions to draw. `seconds` is the time since the last frame."""
        self._fading *= 0.5 ** (seconds / CORRECTION_HALF_LIFE_SECONDS)
        moving = [(motion.write, motion) for motion in self._motions.values() if motion.write]
        if moving and self._session.tick != self._tick:
            # What is put back afterwards would be out of date.
            raise Error("the session has moved on by itself. Call the Smoother's update in place of its own.")
        try:
            for write, motion in moving:
                write(motion.shown(1 - self._alpha, self._fading))
            yield
        finally:
            for write, motion in moving:
                write(motion.true)

    def _follow(self, game: object, tick: int) -> None:
        ticks = tick - self._tick
        earlier = self._motions if ticks >= 0 else {}
        self._motions = {
            each.route: self._moved(earlier.get(each.route), each, ticks, game is self._game)
            for each in positions_in(game)
        }
        self._game, self._tick, self._fading = game, tick, 1.0

    def _moved(self, old: _Motion | None, new: Positions, ticks: int, is_same_game: bool) -> _Motion:
        """With no `ticks` between them, a difference is a correction."""
        zeros = [[0.0] * len(new.owners)] * len(new.axes)
        if old is None or len(old.strides) != len(new.axes):
            return _Motion(new, zeros, zeros, False)
        places, strides, errors = old.positions.axes, old.strides, old.errors
        if order := _pairing(old.positions, new, is_same_game):
            places, strides, errors = (
                _reordered(axes, order, others)
                for axes, others in ((places, new.axes), (strides, zeros), (errors, zeros))
            )
        changes = [list(map(sub, *axis)) for axis in zip(new.axes, places, strict=True)]
        if any(chain(*errors)):
            errors = [[e * self._fading if abs(e) > _NEGLIGIBLE else 0.0 for e in axis] for axis in errors]
        glides = old.glides
        if not ticks:
            errors = [list(map(sub, *axis)) for axis in zip(errors, changes, strict=True)]
        else:
            was_moving = list(map(any, zip(*strides, strict=True))) if not glides else []
            strides = changes if ticks == 1 else [[each / ticks for each in axis] for axis in changes]
            # Whole numbers count as pixels once one has moved by more than 1, straight after another move.
            glides = glides or any(
                1 < abs(each) <= self._jump for axis in strides for each in map(mul, axis, was_moving)
            )
        reach = self._jump * max(ticks, 1)
        # Not a number is no nearer than a jump.
        if not all(near := [distance <= reach for distance in map(math.hypot, *changes)]):
            strides, errors = (
                [
                    [each if is_near else 0.0 for each, is_near in zip(axis, near, strict=True)]
                    for axis in axes
                ]
                for axes in (strides, errors)
            )
        return _Motion(new, strides, errors, glides)


def _reordered(axes: Axes, order: list[int | None], others: Axes) -> Axes:
    return [
        [other if index is None else axis[index] for index, other in zip(order, instead, strict=True)]
        for axis, instead in zip(axes, others, strict=True)
    ]


def _pairing(old: Positions, new: Positions, is_same_game: bool) -> list[int | None] | None:
    """The old index of each new position, or None if all keep theirs. A rollback makes every object anew."""
    if len(old.owners) == len(new.owners) and all(map(is_, old.owners, new.owners)):
        return None
    is_listed = ANY_ITEM in new.route
    if old.labels == new.labels and (not is_listed or (not is_same_game and old.axes == new.axes)):
        return None
    indices = dict(zip(map(id, old.owners), range(len(old.owners)), strict=True))
    order: list[int | None] = [indices.pop(id(owner), None) for owner in new.owners]
    taken = set(order) - {None}
    # Where items live on, one that is new has been born, and is not one that has just gone.
    if is_same_game and is_listed and taken:
        return order
    old_places, new_places = (list(zip(*each.axes, strict=True)) for each in (old, new))
    unmoved: defaultdict[object, list[int]] = defaultdict(list)
    for index in reversed(range(len(old_places))):
        if index not in taken:
            unmoved[old.labels[index], old_places[index]].append(index)
    unpaired: defaultdict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for index, (label, place) in enumerate(zip(new.labels, new_places, strict=True)):
        if order[index] is None:
            if alike := unmoved.get((label, place)):
                order[index] = alike.pop()
            else:
                unpaired[label][1].append(index)
    for index in chain(*unmoved.values()):
        unpaired[old.labels[index]][0].append(index)
    for olds, news in unpaired.values():
        if max(len(olds), len(news)) <= MAX_PAIRED_BY_DISTANCE:
            pairs = sorted(
                product(olds, news), key=lambda pair: math.dist(old_places[pair[0]], new_places[pair[1]])
            )
            for before, index in pairs:
                if order[index] is None and before not in taken:
                    order[index] = before
                    taken.add(before)
    return order
