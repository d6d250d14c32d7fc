"""Restoring data that no capture wrote."""

import collections
import contextlib
import functools
import struct
import tracemalloc

import msgspec
import pytest

import tickwire as tw
from tests.state.things import Colour, Status, Thing, one_of_everything
from tickwire.state import MAX_STATE_BYTES, digest, require_restorable

DATA = tw.capture(one_of_everything())
LIST, TUPLE, SET, DICT = (["c", "builtins", name] for name in ("list", "tuple", "set", "dict"))


def forge(names, tokens):
    """Builds a capture from the format as state/envelope.py describes it."""
    table = msgspec.msgpack.encode(names)
    body = b"TWS\1" + struct.pack("<I", len(table)) + table + msgspec.msgpack.encode(tokens)
    return body + struct.pack("<I", digest(body) % 2**32)


def test_the_documented_format():
    assert forge([LIST], [0, [0], [2], [1, "a"]]) == tw.capture([1, "a"])


@pytest.mark.parametrize("open_it", [tw.restore, require_restorable])
@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"", "cut short"),
        (DATA[:-1], "cut short"),
        (b"\x80\x05pickled, perhaps", "not a tickwire capture"),
        (DATA[:3] + b"\3" + DATA[4:], "newer"),
    ],
    ids=["empty", "short", "foreign", "newer"],
)
def test_the_error_says_what_is_wrong(open_it, data, says):
    with pytest.raises(tw.FormatError, match=says):
        open_it(data, Thing)


def test_oversized_data():
    with pytest.raises(tw.FormatError, match="too large"):
        tw.restore(DATA + bytes(MAX_STATE_BYTES), Thing)


def test_any_flipped_bit_is_noticed():
    for place in range(len(DATA)):
        damaged = bytearray(DATA)
        damaged[place] ^= 1 << place % 8
        with pytest.raises(tw.FormatError):
            tw.restore(damaged, Thing)


def test_forged_tokens_give_only_the_documented_errors():
    rng = tw.Random(1)
    junk = [-5, -4, -3, -2, -1, 0, 1, 2, 7, 2**40, 0.5, None, "x", "__class__", b"", [], [0], [2**40]]
    refused = 0
    for _ in range(800):
        names, tokens = split(DATA)
        target = rng.choice(
            [tokens, rng.choice(names), *rng.sample([t for t in tokens if type(t) is list], 3)]
        )
        if target:
            target[rng.randrange(len(target))] = rng.choice(junk)
        data = forge(names, tokens)
        with contextlib.suppress(tw.FormatError, tw.StateError):
            require_restorable(data, Thing)
        try:
            tw.restore(data, Thing)
        except (tw.FormatError, tw.StateError):
            refused += 1
    assert refused > 400


@pytest.mark.parametrize("inner", [[0], [1], [-1], [-2, [1]], [2]])
def test_a_small_capture_cannot_claim_much_memory(inner):
    data = forge([LIST, TUPLE, ["c", "tests.state.things", "Frozen"]], [0, [0], [10_000_000], *inner])
    tracemalloc.start()
    with pytest.raises(tw.FormatError):
        tw.restore(data, Thing)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


@pytest.mark.parametrize("name", [["c", "builtins", "range"], ["c", "builtins", "complex"]])
def test_a_forged_range_is_never_unpacked(name):
    endless = [1, 2, [3], [0, 2**40, 1]]
    with pytest.raises(tw.FormatError) as caught:
        tw.restore(forge([name, ["c", "builtins", "range"], TUPLE], [0, *endless]), Thing)
    assert not isinstance(caught.value.__cause__, MemoryError)


def test_a_key_too_deep_to_hash_is_refused_both_ways():
    deep = [1, [1]] * 500
    for names, tail in (([SET, TUPLE], []), ([DICT, TUPLE], [[0]])):
        with pytest.raises(tw.FormatError, match="deep"):
            tw.restore(forge(names, [0, [0], [1], *deep, [0], *tail]), Thing)
    key = tw.restore(forge([LIST, TUPLE], [*deep, [0]]), Thing)
    for state in ({key}, {key: 1}, tw.OrderedSet([key])):
        with pytest.raises(tw.StateError, match="deep"):
            tw.capture(state)


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        (["c", "subprocess", "Popen"], [0, [0], [0], 1]),
        (["c", "builtins", "type"], [-3, [0]]),
        (["f", "os", "makedirs"], [-3, [0]]),
        (["f", "tests.state.things", "dataclass"], [-3, [0]]),
        (["c", "never\x1b[2Jimported", "Thing"], [-3, [0]]),
    ],
)
def test_names_from_outside_the_game_are_refused(name, tokens):
    with pytest.raises(tw.StateError, match="types=") as caught:
        tw.restore(forge([name, ["."]], tokens), Thing)
    assert "\x1b" not in str(caught.value)


CALLS = []


def note_the_call():
    CALLS.append(1)
    return 1


def split(data):
    end = 8 + struct.unpack_from("<I", data, 4)[0]
    return msgspec.msgpack.decode(data[8:end]), msgspec.msgpack.decode(data[end:-4])


def traps():
    """Values that call a function when they are indexed or printed."""
    indexed, printed = collections.defaultdict(note_the_call), collections.Counter("a")
    printed.most_common = note_the_call
    return indexed, printed, (note_the_call, (), (indexed,))


@pytest.mark.parametrize(
    "value", [1j, Colour.red, Status(1), Thing().describe, functools.partial(note_the_call)], ids=type
)
def test_forged_parts_of_a_built_in_type_run_nothing(value):
    for trap in traps():
        names, tokens = split(tw.capture(trap))
        forged = forge([*names, split(tw.capture(value))[0][0]], [len(names), *tokens])
        with pytest.raises(tw.FormatError):
            tw.restore(forged, Thing)
    assert not CALLS


def test_the_path_of_an_error_prints_no_forged_key():
    names, tokens = split(tw.capture(traps()[1]))
    names += DICT, ["a", "'never declared'"]
    forged = forge(names, [len(names) - 2, [0], [1], *tokens, -3, [len(names) - 1]])
    with pytest.raises(tw.StateError, match="never declared"):
        tw.restore(forged, Thing)
    assert not CALLS


def test_nested_arrays_cannot_each_claim_the_whole_allowance():
    pytest.importorskip("numpy")
    cells = 10_000
    # Two arrays, of which the first holds the next two, and the second waits with its room made.
    layouts = [1, [2, 2], -1, [0, 1, 0, 1], ["|O", "|O"], 1, [1, 1], [1, cells]]
    level = [2, [0], [2], 0, [0, 0], *layouts, [0, 0], b""]
    data = forge([["c", "numpy", "ndarray"], TUPLE, LIST], level * 500)
    tracemalloc.start()
    with pytest.raises(tw.FormatError, match="too many"):
        tw.restore(data, Thing)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(data)
