import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh3_64_hexdigest

import tickwire as tw
from tickwire.base.errors import ProtocolError
from tickwire.snapshot.arithmetic import SLOT_BITS, STEPS_PER_BIT, Decoder, encode, listed_slots, slots_for


def encode_one(starts, lengths):
    """Between two other codes, which must not touch it."""
    top, whole = (1 << SLOT_BITS) - 1, SLOT_BITS * STEPS_PER_BIT
    ends = np.array([2, 3 + len(starts), 5 + len(starts)])
    return encode(np.r_[top, top, 0, starts, top, top], np.r_[whole, whole, 0, lengths, whole, whole], ends)[
        1
    ]


def only_symbol(length):
    starts, _, guide = listed_slots(np.array([1]))
    return starts, [length], guide


def written(weights, symbols):
    starts, lengths = slots_for(np.array(weights, np.int64))
    return encode_one(starts[symbols], lengths[symbols])


def read(weights, data, count):
    return Decoder(data).symbols([listed_slots(np.array(weights, np.int64))] * count, [])


def drawn(weights, count):
    return tw.Random(1).choices(range(len(weights)), weights, k=count)


@given(st.lists(st.integers(1, 9) | st.integers(1, 2**34), min_size=2, max_size=20), st.data())
def test_any_symbols_come_back_under_any_weights(weights, data):
    symbols = data.draw(st.lists(st.integers(0, len(weights) - 1), max_size=60))
    assert read(weights, written(weights, symbols), len(symbols)) == symbols


@pytest.mark.parametrize("weights", [(1, 1), (2**34, 1, 1), (1, 2**34, 1), (1, 1, 2**34), (3, 5, 7)])
def test_a_symbol_followed_by_the_top_of_every_interval_stays_in_its_slot_at_every_step(weights):
    """Raw bits that are all ones lose nothing to rounding, so they reach the very end of the slot."""
    starts, lengths = slots_for(np.array(weights, np.int64))
    table = listed_slots(np.array(weights, np.int64))
    top, whole = (1 << SLOT_BITS) - 1, SLOT_BITS * STEPS_PER_BIT
    for step in range(STEPS_PER_BIT):
        for symbol in range(len(weights)):
            data = encode_one(
                np.array([0, starts[symbol], top, top]), np.array([step, lengths[symbol], whole, whole])
            )
            decoder = Decoder(data)
            assert decoder.symbols([only_symbol(step), table], []) == [0, symbol]
            assert decoder.raw([SLOT_BITS] * 2) == [top, top]


@pytest.mark.parametrize("weights", [(1, 97, 2), (1,) * 256, (5, 1, 30, 9)])
def test_the_code_is_within_a_step_a_symbol_of_the_entropy(weights):
    symbols = drawn(weights, 20_000)
    entropy_bits = -np.log2(np.array(weights)[symbols] / sum(weights)).sum()
    data = written(weights, symbols)
    assert read(weights, data, len(symbols)) == symbols
    assert 8 * len(data) <= entropy_bits + 1.1 * len(symbols) / STEPS_PER_BIT + 8


def test_bytes_between_two_slots_are_refused():
    with pytest.raises(ProtocolError):
        read((1, 1, 1), b"\xff" * 9, 50)
    decoder = Decoder(b"\xff" * 9)
    decoder.symbols([only_symbol(1)], [])
    with pytest.raises(ProtocolError):
        decoder.raw([8])


def test_every_machine_writes_the_same_bytes():
    weights = (5, 1, 3000, 9)
    assert xxh3_64_hexdigest(written(weights, drawn(weights, 50_000))) == "3f74aaebdcfcc9fd"
