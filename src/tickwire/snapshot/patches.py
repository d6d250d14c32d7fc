"""A blob as its difference from the one that the receiver holds.

A patch is the whole blob or a list of edits, and may be deflated. An edit is a number of bytes to skip in the old
blob, a number to copy from it, and a number of new bytes, which follow.
"""

import zlib
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwire.base import envelope
from tickwire.base.errors import ProtocolError
from tickwire.base.varints import Cursor, varints

EDITS, DEFLATED = 1, 2
FORMS = 4
# What differs beyond this many places is sent as it is.
MAX_EDITS = 4096

# Fewer equal bytes than this are cheaper to send than to copy.
_MIN_COPY_BYTES = 4
# So many equal bytes are taken to be the same part of the value, moved.
_ANCHOR_BYTES = 12
_ANCHOR_PLACES = (0.5, 0.25, 0.75, 0.125, 0.375, 0.625, 0.875)
_MAX_SEARCHES = 256
_MIN_DEFLATED_BYTES = 128

# Where it starts in the old blob and in the new, and its length.
_Copy = tuple[int, int, int]


class Patch(NamedTuple):
    """`size_bytes` is the length of `data` before deflation."""

    form: int
    data: bytes
    size_bytes: int


def make_patch(old: bytes, new: bytes) -> Patch:
    form, body = 0, bytes(new)
    if min(len(old), len(new)) > _ANCHOR_BYTES:
        edits = _edits(new, _copies_in_place(old, new) or _copies_by_search(old, new))
        if len(edits) < len(new) * 3 // 4:
            form, body = EDITS, edits
    if len(body) >= _MIN_DEFLATED_BYTES:
        deflated = zlib.compress(body, 3, -zlib.MAX_WBITS)
        if len(deflated) < len(body):
            return Patch(form | DEFLATED, deflated, len(body))
    return Patch(form, body, len(body))


def apply_patch(
    old: bytes, form: int, data: bytes, max_inflated_bytes: int, max_bytes: int
) -> tuple[bytes, int]:
    """The new blob, and the patch's size once inflated. Raises ProtocolError if either passes its limit."""
    if form & DEFLATED:
        try:
            data = envelope.inflate(zlib.decompressobj(-zlib.MAX_WBITS), data, max_inflated_bytes)
        except zlib.error:
            raise ProtocolError("a patch does not inflate") from None
    if len(data) > max_inflated_bytes:
        raise ProtocolError("a patch is too large")
    new = _edited(old, data) if form & EDITS else data
    if len(new) > max_bytes:
        raise ProtocolError("a value is too large")
    return new, len(data)


def _edited(old: bytes, edits: bytes) -> bytes:
    cursor, parts, at = Cursor(edits), list[bytes](), 0
    while cursor.more:
        start = at + cursor.varint()
        at = start + cursor.varint()
        if at > len(old) or len(parts) >= 2 * MAX_EDITS:
            raise ProtocolError("a patch does not fit its value")
        parts += old[start:at], cursor.take(cursor.varint())
    return b"".join(parts)


def _edits(new: bytes, copies: list[_Copy]) -> bytes:
    copies = [copy for copy in copies if copy[2] >= _MIN_COPY_BYTES][: MAX_EDITS - 1]
    if not copies or copies[0][1]:
        copies.insert(0, (0, 0, 0))
    parts, old_at = list[bytes](), 0
    following = [new_start for _, new_start, _ in copies[1:]] + [len(new)]
    for (old_start, new_start, length), end in zip(copies, following, strict=True):
        parts += varints(old_start - old_at, length, end - new_start - length), new[new_start + length : end]
        old_at = old_start + length
    return b"".join(parts)


def _copies_in_place(old: bytes, new: bytes) -> list[_Copy]:
    """For values in which little has changed and nothing has moved, as in a map of tiles."""
    if len(old) != len(new):
        return []
    differing = (np.frombuffer(old, np.uint8) != np.frombuffer(new, np.uint8)).nonzero()[0]
    # A long stretch of differences is more likely a part that has moved.
    is_scattered = len(differing) <= _ANCHOR_BYTES or len(differing) * 3 < differing[-1] - differing[0]
    if not is_scattered or len(differing) > MAX_EDITS:
        return []
    edges = [-1, *differing.tolist(), len(new)]
    return [(last + 1, last + 1, end - last - 1) for last, end in pairwise(edges)]


def _copies_by_search(old: bytes, new: bytes) -> list[_Copy]:
    """Takes the equal ends off each stretch, then splits it at a part that both have."""
    old_bytes, new_bytes = np.frombuffer(old, np.uint8), np.frombuffer(new, np.uint8)
    copies: list[_Copy] = []
    stretches = [(0, len(old), 0, len(new))]
    for old_start, old_end, new_start, new_end in stretches:
        head = _equal_length(old_bytes[old_start:old_end], new_bytes[new_start:new_end])
        copies.append((old_start, new_start, head))
        old_start, new_start = old_start + head, new_start + head
        tail = _equal_length(old_bytes[old_start:old_end][::-1], new_bytes[new_start:new_end][::-1])
        old_end, new_end = old_end - tail, new_end - tail
        copies.append((old_end, new_end, tail))
        room = new_end - new_start - _ANCHOR_BYTES
        for share in _ANCHOR_PLACES if room > 0 and len(stretches) < _MAX_SEARCHES else ():
            new_at = new_start + int(room * share)
            anchor = new[new_at : new_at + _ANCHOR_BYTES]
            # Where a value repeats itself, the likeliest places come first.
            likely = old_start + new_at - new_start, old_end + new_at - new_end
            places = (at for at in likely if at >= old_start and old.startswith(anchor, at, old_end))
            if (old_at := next(places, -1)) >= 0 or (old_at := old.find(anchor, old_start, old_end)) >= 0:
                stretches += (old_start, old_at, new_start, new_at), (old_at, old_end, new_at, new_end)
                break
    return _joined(sorted(copy for copy in copies if copy[2]))


def _equal_length(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> int:
    length = min(len(first), len(second))
    differs = first[:length] != second[:length]
    return int(differs.argmax()) if differs.any() else length


def _joined(copies: list[_Copy]) -> list[_Copy]:
    joined: list[_Copy] = []
    for old_start, new_start, length in copies:
        if joined and (joined[-1][0] + joined[-1][2], joined[-1][1] + joined[-1][2]) == (
            old_start,
            new_start,
        ):
            joined[-1] = *joined[-1][:2], joined[-1][2] + length
        else:
            joined.append((old_start, new_start, length))
    return joined
