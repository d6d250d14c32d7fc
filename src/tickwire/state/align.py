"""Pairs the items of two sequences, so that one item more or less does not shift all that follow."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice, zip_longest
from typing import Any

from tickwire.state.envelope import SCALARS
from tickwire.state.keys import constant_name
from tickwire.state.layouts import layout_of

# Matching takes quadratic time at worst. Beyond this many items in the part that differs, pair by position.
MAX_MATCHED_ITEMS = 20_000

_SAMPLES = 16
_STRIDES = 400
_IDENTIFY_DEPTH = 2
_IDENTIFY_ITEMS = 8

Pair = tuple[int | None, int | None]


def align(expected: Sequence[Any], actual: Sequence[Any]) -> Iterator[Pair]:
    """An index into each sequence for every item, with None on the side that lacks it."""
    if len(expected) == len(actual) and _in_step(expected, actual):
        yield from zip(range(len(expected)), range(len(actual)), strict=True)
        return
    shorter = min(len(expected), len(actual))
    start = _common_length(lambda n: _identify(expected[n]) == _identify(actual[n]), shorter)
    tail = _common_length(lambda n: _identify(expected[-1 - n]) == _identify(actual[-1 - n]), shorter - start)
    left_end, right_end = len(expected) - tail, len(actual) - tail
    blocks = [(0, start, 0, start)]
    middle = [(start, left_end, start, right_end)]
    if max(left_end, right_end) - start <= MAX_MATCHED_ITEMS:
        left, right = (
            list(map(_identify, part)) for part in (expected[start:left_end], actual[start:right_end])
        )
        opcodes = SequenceMatcher(None, left, right).get_opcodes()
        middle = [(start + a, start + b, start + c, start + d) for _, a, b, c, d in opcodes]
    for a, b, c, d in (*blocks, *middle, (left_end, len(expected), right_end, len(actual))):
        yield from zip_longest(range(a, b), range(c, d))


def _in_step(expected: Sequence[Any], actual: Sequence[Any]) -> bool:
    """Whether sequences of one length are best compared position by position."""
    if len(expected) <= 2 or type(expected[0]) in SCALARS:
        return True
    samples = range(0, len(expected), max(1, len(expected) // _SAMPLES))
    return all(_identify(expected[index]) == _identify(actual[index]) for index in (*samples, -1))


def _common_length(is_alike: Callable[[int], bool], most: int) -> int:
    """Once the two are out of step they stay so, so a long pair is first searched in strides."""
    stride = max(1, most // _STRIDES)
    near = next((n for n in range(0, most, stride) if not is_alike(n)), most)
    return next((n for n in range(max(0, near - stride), near) if not is_alike(n)), near)


def _identify(value: Any, depth: int = _IDENTIFY_DEPTH) -> Hashable:
    """What an item is recognised by: its `id` attribute, or else the values near its surface."""
    cls = type(value)
    if cls in SCALARS:
        return value if value == value else "nan"
    if name := constant_name(value):
        return name
    layout = layout_of(cls)
    fields = layout.fields(value)
    if type(fields.get("id")) in (int, str):
        return layout.name, fields["id"]
    parts = list(fields.values())
    if layout.codec.form in ("sequence", "mapping"):
        contents = layout.codec.contents(value)
        parts += islice(contents.values() if layout.codec.form == "mapping" else contents, _IDENTIFY_ITEMS)
    elif layout.codec.form == "whole" and not layout.shared:
        parts.append(layout.codec.contents(value))
    return layout.name, *(_identify(part, depth - 1) for part in parts if depth > 1 or type(part) in SCALARS)
