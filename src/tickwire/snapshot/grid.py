"""Which points lie in which rectangles, without trying each point in each."""

import numpy as np

from tickwire.snapshot.arrays import NO_CELLS, Cells, Floats, spread

# Along each side. The cells of the grid are then numbered in 16 bits, which NumPy sorts by radix.
_MAX_CELLS = 254
# A finer grid offers fewer points in vain, and has more rows to look up.
_CELLS_PER_RECTANGLE = 6
_FAR = 1e300


def points_near(points: Floats, rectangles: Floats) -> tuple[Cells, Cells]:
    """Pairs of a rectangle and a point, by rectangle: all that are inside, and some that are close.

    `points` has the rows x and y. `rectangles` has the rows left, top, right and bottom, in order and without NaN.
    """
    if not (points.size and rectangles.size):
        return NO_CELLS, NO_CELLS
    lows, highs = np.clip(rectangles, -_FAR, _FAR).reshape(2, 2, -1)
    # One rectangle far away would make the cells huge, so the grid covers most of them. Its outer cells take the rest.
    outliers = lows.shape[1] // 16
    origin, end = np.sort(lows)[:, outliers, None], np.sort(highs)[:, -1 - outliers, None]
    usual = np.sort(highs - lows)[:, lows.shape[1] // 2, None]
    size = np.maximum(np.maximum(usual / _CELLS_PER_RECTANGLE, (end - origin) / _MAX_CELLS), 1 / _FAR)

    def cells_of(places: Floats) -> Cells:
        with np.errstate(all="ignore"):
            # Unlike `clip`, these turn NaN into a number.
            return np.fmin(np.fmax((places - origin) / size + 1, 0), _MAX_CELLS + 1).astype(np.int64)

    columns, rows = cells_of(points)
    cells = (rows << 8 | columns).astype(np.uint16)
    order = cells.argsort(kind="stable")
    cells = cells.take(order)
    (lefts, tops), (rights, bottoms) = cells_of(rectangles[:2]), cells_of(rectangles[2:])
    owners, down = spread(bottoms - tops + 1)
    row_starts = tops.take(owners) + down << 8
    firsts = cells.searchsorted((row_starts + lefts.take(owners)).astype(np.uint16))
    lasts = cells.searchsorted((row_starts + rights.take(owners)).astype(np.uint16), "right")
    runs, along = spread(lasts - firsts)
    return owners.take(runs), order.take(firsts.take(runs) + along)
