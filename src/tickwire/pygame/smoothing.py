"""Smooth motion between ticks, and after a rollback's correction."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import add, sub
from typing import Any

from tickwire.base.errors import ArgumentError
from tickwire.base.step_hook import step_observer
from tickwire.model.events import Event
from tickwire.pygame.positions import ANY_ITEM, Numbers, Position, Route, positions_in

# Half of a correction is gone after this long.
CORRECTION_HALF_LIFE_SECONDS = 0.05
# Items of one list that a correction has moved are paired by distance, which costs their number squared.
MAX_PAIRED_BY_DISTANCE = 100

_NEGLIGIBLE = 1e-4


@dataclass(slots=True)
class _Track:
    position: Position
    # How far the last tick moved it, and how far corrections have.
    stride: Numbers | None = None
    error: Numbers | None = None
    # Whole numbers count as pixels once they have moved by more than one on two ticks in a row.
    glides: bool = False


class Smoother:
    """Lets drawing code see each position between its last two ticks, and eases a rollback's corrections.

    A thing that moves more than `jump` in one tick, or is corrected by more, has been put elsewhere and does
    not glide.
    """

    def __init__(self, jump: float = 100.0) -> None:
        if isinstance(jump, bool) or not isinstance(jump, int | float) or not jump > 0:
            raise ArgumentError(f"jump= must be a distance above 0, not {jump!r}")
        self._jump = jump
        self._tracks: list[_Track] = []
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
        self._alpha = session.alpha
        return events

    @contextmanager
    def drawing(self, seconds: float) -> Iterator[None]:
        """Within the block the game holds the positions to draw. `seconds` is the time since the last frame."""
        fading, undo = 0.5 ** (seconds / CORRECTION_HALF_LIFE_SECONDS), []
        try:
            for track in self._tracks:
                if track.error:
                    error = tuple(each * fading for each in track.error)
                    track.error = error if math.hypot(*error) > _NEGLIGIBLE else None
                if track.glides and (track.stride or track.error):
                    undo.append(track.position.show(self._shown(track)))
            yield
        finally:
            for put_back in reversed(undo):
                put_back()

    def _shown(self, track: _Track) -> Numbers:
        numbers = track.position.numbers
        if track.stride:
            numbers = tuple(
                n - step * (1 - self._alpha) for n, step in zip(numbers, track.stride, strict=True)
            )
        return tuple(map(add, numbers, track.error)) if track.error else numbers

    def _follow(self, game: object, tick: int) -> None:
        ticks, positions = tick - self._tick, positions_in(game)
        earlier = self._pair(positions, is_same_game=game is self._game) if ticks >= 0 else {}
        self._tracks = [self._moved(earlier.get(index), each, ticks) for index, each in enumerate(positions)]
        self._game, self._tick = game, tick

    def _moved(self, old: _Track | None, position: Position, ticks: int) -> _Track:
        if old is None:
            return _Track(position, glides=not position.may_be_cell)
        track = _Track(
            position, None if ticks else old.stride, old.error, old.glides or not position.may_be_cell
        )
        if position.numbers == old.position.numbers:
            return track
        change = tuple(map(sub, position.numbers, old.position.numbers))
        # Not a number is no nearer than a jump.
        if not math.hypot(*change) <= self._jump * max(ticks, 1):
            track.stride = track.error = None
        elif ticks:
            track.stride = tuple(each / ticks for each in change)
            track.glides |= bool(old.stride) and max(map(abs, track.stride)) > 1
        else:
            track.error = tuple(map(sub, old.error or (0,) * len(change), change))
        return track

    def _pair(self, positions: list[Position], *, is_same_game: bool) -> dict[int, _Track]:
        """The earlier track of each position, by index. A rollback makes every object anew."""
        by_anchor = {track.position.anchor: track for track in self._tracks}
        paired: dict[int, _Track] = {}
        unpaired: defaultdict[Route, list[int]] = defaultdict(list)
        lasting: set[Route] = set()
        for index, position in enumerate(positions):
            track = by_anchor.get(position.anchor)
            if track and track.position.route[-1] == position.route[-1]:
                paired[index] = by_anchor.pop(position.anchor)
                lasting.add(position.route)
            else:
                unpaired[position.route].append(index)
        left: defaultdict[Route, list[_Track]] = defaultdict(list)
        for track in by_anchor.values():
            left[track.position.route].append(track)
        for route, indices in unpaired.items():
            # Where items live on, one that is new has been born, and is not one that has just gone.
            if not (is_same_game and route in lasting and ANY_ITEM in route):
                paired |= _pair_nearest({index: positions[index].numbers for index in indices}, left[route])
        return paired


def _pair_nearest(places: dict[int, Numbers], tracks: list[_Track]) -> dict[int, _Track]:
    still: defaultdict[Numbers, list[_Track]] = defaultdict(list)
    for track in reversed(tracks):
        still[track.position.numbers].append(track)
    paired = {index: still[place].pop() for index, place in places.items() if still.get(place)}
    moved = [track for alike in still.values() for track in alike]
    rest = [index for index in places if index not in paired]
    if max(len(moved), len(rest)) <= MAX_PAIRED_BY_DISTANCE:
        taken = set()
        for _, index, which in sorted(
            (math.dist(places[index], track.position.numbers), index, which)
            for index in rest
            for which, track in enumerate(moved)
        ):
            if index not in paired and which not in taken:
                paired[index] = moved[which]
                taken.add(which)
    return paired
