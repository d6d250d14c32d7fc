"""Refuses NumPy arrays that share memory, since a restore would give each its own."""

import sys
from array import array as PackedArray  # noqa: N812
from typing import Any, NamedTuple

from tickwire.state.codec import ColumnWriter, Writing
from tickwire.state.columns import Column
from tickwire.state.paths import Label, RefusalError

_SHARES_MEMORY = (
    "this array shares memory with something else in the state, and would not after a restore: keep a "
    ".copy(), or keep the index and take the view when it is needed"
)
# Up to this many views of one array, comparing each pair is quicker than marking their bytes.
_MAX_PAIRED_VIEWS = 64


class _View(NamedTuple):
    array: Any
    labels: list[Label]
    place: int


def require_separate(writer: ColumnWriter, column: Column) -> None:
    """The check is made once all objects are known."""
    if _View not in writer.notes:
        writer.notes[_View] = {}
        writer.deferred.append(_refuse_overlaps(writer, writer.notes[_View]))
    labels = writer.labels.copy()
    for place, array in enumerate(column):
        views = writer.notes[_View].setdefault(id(_owner_of(array)), {})
        views.setdefault(id(array), _View(array, labels, place))


def _owner_of(array: Any) -> Any:
    while getattr(array, "base", None) is not None:
        array = array.base
    return array.obj if isinstance(array, memoryview) else array


def _refuse_overlaps(writer: ColumnWriter, by_owner: dict[int, dict[int, _View]]) -> Writing:
    yield from ()
    for by_id in by_owner.values():
        views = list(by_id.values())
        owner = _owner_of(views[0].array)
        is_held = isinstance(owner, bytearray | PackedArray) and writer.references.number_of(owner)
        for view in views if is_held else _overlapping(views):
            writer.refuse(RefusalError(_SHARES_MEMORY), view.place, labels=view.labels)


def _overlapping(views: list[_View]) -> list[_View]:
    """Those that use a byte of an earlier one."""
    if len(views) == 1:
        return []
    numpy = sys.modules["numpy"]
    arrays = [numpy.asarray(view.array) for view in views]
    if len(views) <= _MAX_PAIRED_VIEWS:
        return [
            view
            for count, view in enumerate(views)
            if any(numpy.shares_memory(arrays[count], earlier) for earlier in arrays[:count])
        ]
    starts = [array.__array_interface__["data"][0] for array in arrays]
    lows, highs = zip(*map(_bounds, arrays, starts), strict=True)
    lowest = min(lows)
    used = numpy.zeros(max(highs) - lowest, bool)
    overlapping = []
    for view, array, start in zip(views, arrays, starts, strict=True):
        own = numpy.ndarray((*array.shape, array.itemsize), bool, used, start - lowest, (*array.strides, 1))
        if own.any():
            overlapping.append(view)
        else:
            own[...] = True
    return overlapping


def _bounds(array: Any, start: int) -> tuple[int, int]:
    """The lowest address that it uses, and the one past the highest. A stride may be negative."""
    low, high = start, start + array.itemsize
    for length, stride in zip(array.shape, array.strides, strict=True):
        reach = max(length - 1, 0) * stride
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high
