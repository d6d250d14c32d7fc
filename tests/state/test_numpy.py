from contextlib import nullcontext
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickwire as tw
from tests.state.things import Thing, copy
from tickwire.state import follow

GRID = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "array",
    [
        GRID,
        GRID.T,
        GRID[::2, 1:],
        GRID.astype("f2"),
        GRID.astype("c8"),
        GRID > 3,
        np.array(5),
        np.zeros((0, 3), "u1"),
        np.array(["a", "bc"]),
        np.array([(1, (2.5, 3))], [("id", "i4"), ("at", "f4", 2)]),
        np.array([[None, (1, 2)], ["a", 2**70]], object),
    ],
)
def test_arrays_come_back_writable(array):
    restored, again = copy([array, array])
    assert restored is again
    assert (restored.dtype, restored.shape) == (array.dtype, array.shape)
    assert (restored == array).all()
    assert restored.flags.writeable


def test_scalars_keep_their_types():
    scalars = [np.float64(1), np.float32(0.1), np.int8(-1), np.bool_(True), np.str_("a"), {np.int64(1), 2}]
    assert repr(copy(scalars)) == repr(scalars)
    assert [type(each) for each in copy([np.longlong(1), np.intc(1)])] == [np.longlong, np.intc]
    assert copy(Fraction(np.int64(1), 2)) == 0.5


def test_layout_in_memory_is_not_state():
    assert tw.checksum(GRID) == tw.checksum(np.asfortranarray(GRID)) == tw.checksum(GRID.astype(">f8"))
    assert tw.checksum(np.array([np.nan])) == tw.checksum(-np.array([np.nan]))


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_generators(make):
    game = Thing(rng=make(1))
    restored = copy(game)
    drawn = game.rng.random()
    assert [difference.path for difference in tw.diff(game, restored)] == ["game.rng"]
    assert restored.rng.random() == drawn


def test_overlapping_views_are_refused_and_separate_ones_are_not():
    copy([GRID[0], GRID[1]])
    with pytest.raises(tw.StateError, match="shares memory") as caught:
        tw.capture(Thing(grid=GRID, row=GRID[1]))
    assert caught.value.path == "game.row"


SLICES = st.slices(4) | st.integers(0, 3).map(lambda index: slice(index, index + 1))


@pytest.mark.parametrize("others", [0, 100])
@given(cuts=st.lists(st.tuples(SLICES, SLICES, st.booleans()), min_size=2, max_size=4))
def test_views_are_refused_exactly_if_numpy_says_that_they_overlap(cuts, others):
    grid, *rest = np.zeros((1 + others, 4, 4), "i2")
    views = [grid[rows, columns].T if turned else grid[rows, columns] for rows, columns, turned in cuts]
    overlap = any(np.shares_memory(*pair) for pair in combinations(views, 2))
    with pytest.raises(tw.StateError, match="shares memory") if overlap else nullcontext():
        tw.capture(views + rest)


@pytest.mark.parametrize(
    "whole", [np.zeros((2, 30_000)).T, np.zeros(30_000, [("hp", "i4")])], ids=["columns", "rows"]
)
def test_one_overlap_is_found_among_more_views_than_could_be_compared_in_pairs(whole):
    with pytest.raises(tw.StateError, match="shares memory") as caught:
        tw.capture(Thing(parts=[*whole, whole[7]]))
    assert caught.value.path == "game.parts[30000]"


def test_a_row_of_named_fields_or_an_array_over_bytes_is_refused_beside_what_it_views():
    units, raw = np.zeros(3, [("hp", "i4")]), bytearray(4)
    for whole, view in (units, units[0]), (raw, np.frombuffer(raw, "u1")):
        copy(Thing(view=view, again=view))
        copy(Thing(whole=whole, view=view.copy()))
        with pytest.raises(tw.StateError, match="shares memory") as caught:
            tw.capture(Thing(whole=whole, view=view))
        assert caught.value.path == "game.view"


def test_elements_are_named_by_index():
    expected, actual = Thing(grid=GRID), Thing(grid=GRID.copy())
    actual.grid[0, 0] = -0.0
    actual.grid[2, 1] = 7
    differences = tw.diff(expected, actual)
    assert [difference.path for difference in differences] == ["game.grid[0, 0]", "game.grid[2, 1]"]
    assert follow(actual, differences[1].steps) == differences[1].actual == 7
    assert [each.path for each in tw.diff(expected, Thing(grid=GRID.astype("f4")))] == ["game.grid"]
