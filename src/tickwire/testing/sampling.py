"""Chooses the ticks to play again, where there is not the time for all.

The sample has short runs all through the match, and ticks on which each suspect line ran. It is a twentieth of
the ticks, or more if the game is cheap to run. A stale `functools` cache that shows on only a few ticks may need
`--thorough`.
"""

import itertools
from collections.abc import Iterable, Sequence

# The number of the state to start from, and of the last to compare.
Span = tuple[int, int]

# Long enough for what one tick leaves behind to show in those after it.
SPAN_TICKS = 4


def spread(items: Sequence[int], count: int) -> list[int]:
    """At most `count` of them, evenly apart, with the first and the last."""
    if len(items) <= count:
        return list(items)
    return [items[number * (len(items) - 1) // max(count - 1, 1)] for number in range(count)]


def share_out(wishes: Iterable[Sequence[int]], count: int) -> list[int]:
    """About `count` ticks, and at least two of each list. A short list is taken whole, so that a rare event is met."""
    ordered, chosen = sorted(wishes, key=len), set[int]()
    if len(every := chosen.union(*ordered)) <= count:
        return sorted(every)
    for number, ticks in enumerate(ordered):
        share = max((count - len(chosen)) // (len(ordered) - number), 2)
        if len(chosen.intersection(ticks)) < min(share, len(ticks)):
            chosen.update(spread(ticks, share))
    return sorted(chosen)


def spans_of(ticks: int, count: int, notable: Iterable[int]) -> tuple[Span, ...]:
    """About `count` of the `ticks`, in short runs all through the match, and the `notable` ones."""
    starts = spread(range(max(ticks - SPAN_TICKS, 0) + 1), max(count // SPAN_TICKS, 2))
    chosen = {start + offset for start in starts for offset in range(SPAN_TICKS)}.union(notable)
    numbers = [tick for tick in range(ticks) if count >= ticks or tick in chosen]
    runs = (list(run) for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return tuple((run[0][1], run[-1][1] + 1) for run in runs) or ((0, 0),)
