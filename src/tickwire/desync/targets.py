"""Chooses which differences to trace, and what to watch for each. Both sides choose alike."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from tickwire.desync.finding import MAX_PATHS
from tickwire.desync.values import contents_of, fields_of, form_of, is_mutable
from tickwire.desync.work import Work
from tickwire.desync.write_log import Target
from tickwire.state import ABSENT, Difference, Step, diff, follow
from tickwire.state.align import align
from tickwire.state.diff import MAX_DIFFERENCES, Comparison
from tickwire.state.paths import format_path

# Where each entity of a list is, by its id, and the entities to keep alive.
_Entities = tuple[dict[int, int], list[Any]]


def is_generator(difference: Difference) -> bool:
    """tw.Random, random.Random and NumPy's all have this method."""
    return hasattr(type(difference.expected), "shuffle") and form_of(difference.expected) == "whole"


def compare(expected: Any, actual: Any) -> Work[list[Difference]]:
    """Of two games whose captures differ. A diff can fill up with symptoms before it reaches their generator."""
    comparison = Comparison(expected, actual)
    yield from comparison.run()
    differences = comparison.differences
    if len(differences) >= MAX_DIFFERENCES:
        for name, ours in fields_of(expected).items():
            steps = (("attr", name),)
            extra = Difference(format_path(steps), ours, follow(actual, steps), steps=steps)
            listed = any(difference.steps == steps for difference in differences)
            if is_generator(extra) and not listed and diff(extra.expected, extra.actual):
                differences.append(extra)
    return differences


def choose(differences: list[Difference]) -> list[Difference]:
    """One of each kind of path, then a second of each. The rarest come first: symptoms are many, causes few."""
    kinds: dict[str, list[Difference]] = {}
    for difference in differences:
        kinds.setdefault(re.sub(r"\[[^]]*\]", "[]", difference.path), []).append(difference)
    ranked = sorted(kinds.values(), key=lambda kind: (not is_generator(kind[0]), len(kind)))
    rounds = itertools.zip_longest(*ranked)
    return list(itertools.islice(filter(None, itertools.chain.from_iterable(rounds)), MAX_PATHS))


def _is_ordered(value: object) -> bool:
    return form_of(value) in ("sequence", "members")


def _keys_diverge(expected: object, actual: object) -> bool:
    """Whether each of two dicts has a key that the other lacks."""
    if not (isinstance(expected, dict) and isinstance(actual, dict)):
        return False
    return not (expected.keys() <= actual.keys() or actual.keys() <= expected.keys())


class WatchPlanner:
    """Turns a difference into what to watch on one side."""

    def __init__(self, expected: Any, actual: Any, *, right: bool) -> None:
        self._games = expected, actual
        self._right = right
        self._places: dict[str, dict[int | None, int | None]] = {}

    def target(self, path: str, difference: Difference) -> Target:
        steps = self._steps(difference)
        owner = (
            follow(self._games[not self._right], steps[:-1]) if steps and steps[-1][0] == "attr" else ABSENT
        )
        return Target(path, steps, (), None if owner is ABSENT else type(owner))

    def _steps(self, difference: Difference) -> list[Step]:
        expected, actual = self._games
        lacking = difference.expected is ABSENT or difference.actual is ABSENT
        steps: list[Step] = []
        for number, (move, key) in enumerate(difference.steps, 1):
            own = key
            if move in ("item", "member") and _is_ordered(expected) and _is_ordered(actual):
                if lacking and number == len(difference.steps):
                    # The next item takes the place of one that is gone, so it is the list that tells.
                    break
                # A path counts items as the wrong side has them.
                own = self._place_in_expected(format_path(steps), expected, actual, key)
            elif lacking and number == len(difference.steps) and _keys_diverge(expected, actual):
                # Run again, a counter or a generator gives a third key, so it is the dict that tells.
                break
            expected, actual = follow(expected, [(move, own)]), follow(actual, [(move, key)])
            steps.append((move, own if self._right else key))
        return steps

    def _place_in_expected(self, path: str, expected: Any, actual: Any, index: int) -> int | None:
        if path not in self._places:
            pairs = align(list(contents_of(expected)), list(contents_of(actual)))
            self._places[path] = {theirs: ours for ours, theirs in pairs}
        return self._places[path].get(index, index)


def track_moves(targets: list[Target], game: Any, play: Work[None]) -> Work[list[Target]]:
    """Plays once unwatched, to learn which entities end up at the targets' places in their lists.

    Watching `units[5].hp` by index would blame the line that removes `units[2]` for all that was done to it.
    """
    lists: dict[int, _Entities] = {}
    starts = {target.path: _first_list(game, target.steps, lists) for target in targets}
    if not any(starts.values()):
        return targets
    yield from play
    tracked = []
    for path, steps, _, owner in targets:
        origin: Sequence[Step] = ()
        if start := starts[path]:
            depth, (places, _) = start
            move, end = steps[depth]
            place = places.get(id(follow(game, steps[: depth + 1])), end)
            origin = () if place == end else [*steps[:depth], (move, place)]
        tracked.append(Target(path, steps, origin, owner))
    return tracked


def _first_list(
    game: Any, steps: Sequence[Step], lists: dict[int, _Entities]
) -> tuple[int, _Entities] | None:
    """How far along `steps` the first list of entities is, and that list."""
    value = game
    for depth, step in enumerate(steps[:-1]):
        if step[0] in ("item", "member") and _is_ordered(value):
            if id(value) not in lists and (entities := list(contents_of(value))) and is_mutable(entities[0]):
                lists[id(value)] = dict(zip(map(id, entities), itertools.count())), entities
            if id(value) in lists:
                return depth, lists[id(value)]
        value = follow(value, [step])
    return None
