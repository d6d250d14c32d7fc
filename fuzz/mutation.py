"""Changes that leave an input well formed. Changed bytes mostly just break the MessagePack around them."""

import math

import msgspec

from fuzz.inputs import join, split

_NUMBERS = [-1, 0, 1, 2, 3, 7, 40, 255, 1000, 65_536, 2**31, 2**53, 2**63 - 1, 2**64 - 1, -(2**63)]
_FLOATS = [0.0, -1.0, 0.5, 1e-300, 1e9, 1e12, 1e308, math.inf, math.nan]
_TEXTS = ["", "closed", "finished", "\x1b[2J", "\0", "__class__", "x" * 300]
_LIKE = {int: _NUMBERS, float: _FLOATS, str: _TEXTS, bool: [False, True]}
_ANY = [None, True, 0, 1, 0.5, "", b"", [], [0], [0, 0], {}, {0: 1}]


def mutate(data, rng):
    """Repeats, drops or moves one piece, or changes one value in it. `rng` is a `random.Random`."""
    pieces = split(data)
    if len(pieces) > 2 and rng.random() < 0.25:
        return join(_rearranged(pieces, rng))
    index = rng.choice([index for index, piece in enumerate(pieces) if piece] or [0])
    pieces[index] = _changed_bytes(pieces[index], rng)
    return join(pieces)


def _changed_bytes(data, rng):
    # The MessagePack may be a capture's tokens, or follow a byte for its kind or a header line.
    if data.startswith(b"TWS"):
        spans = [(8 + int.from_bytes(data[4:8], "little"), -4)]
    else:
        spans = [(start, None) for start in (0, 1, data.find(b"\n") + 1)]
    for start, end in spans:
        try:
            changed = msgspec.msgpack.encode(_changed(msgspec.msgpack.decode(data[start:end]), rng))
        except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError):
            continue
        return data[:start] + changed + (data[end:] if end else b"")
    at = rng.randrange(len(data) + 1)
    return data[:at] + rng.randbytes(rng.randrange(3)) + data[at + 1 :]


def _changed(value, rng):
    if value and isinstance(value, dict):
        items = _changed([list(item) for item in value.items()], rng)
        return dict(items)
    if value and isinstance(value, list):
        if rng.random() < 0.15:
            return _rearranged(value, rng)
        index = rng.randrange(len(value))
        return [*value[:index], _changed(value[index], rng), *value[index + 1 :]]
    if rng.random() < 0.1:
        return rng.choice(_ANY)
    if isinstance(value, bytes):
        return _changed_bytes(value, rng)
    if type(value) is int and rng.random() < 0.4:
        return value + rng.choice([-2, -1, 1, 2])
    return rng.choice(_LIKE.get(type(value), _ANY))


def _rearranged(items, rng):
    items = list(items)
    item = items.pop(index := rng.randrange(len(items)))
    for place in rng.choice([[], [index, index], [rng.randrange(len(items) + 1)], [index, len(items)]]):
        items.insert(place, item)
    return items
