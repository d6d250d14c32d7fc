"""Every fuzz target on its seeds and on a few mutations of them. It needs no atheris."""

import random
from functools import cache

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickwire as tw
from fuzz.game import Game
from fuzz.inputs import reseal_captures
from fuzz.limits import OutOfMemory, expose_shortages
from fuzz.mutation import mutate
from fuzz.scenes import SCENES, record
from fuzz.targets import TARGETS
from tickwire.state.reader import Reader

EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.binary(min_size=1, max_size=3), st.sampled_from([None, None, None, 0, 4])),
    max_size=2,
)


@cache
def seeds_of(name):
    return TARGETS[name].seeds()


@pytest.mark.parametrize("name", TARGETS)
def test_the_product_accepts_every_seed(name):
    assert {TARGETS[name].run(seed) for seed in seeds_of(name)} == {True}


@pytest.mark.parametrize("name", TARGETS)
def test_the_product_refuses_noise(name):
    assert TARGETS[name].run(b"\xff" * 3) is False


@pytest.mark.parametrize("name", TARGETS)
@settings(max_examples=10)
@given(st.integers(0, 2**32), EDITS)
def test_a_mutated_seed_raises_nothing(name, number, edits):
    chance = random.Random(number)
    data = bytearray(mutate(chance.choice(seeds_of(name)), chance))
    for place, noise, replaced in edits:
        at = int(place * len(data))
        data[at : at + (len(noise) if replaced is None else replaced)] = noise
    assert TARGETS[name].run(bytes(data)) in (True, False)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("datagram", b"\x01\x02\x00\x48", b"\x01\x02\x00\x00"),
        ("invite", b"game.example", b"fame.example"),
        ("state", b"builtins\xa4list", b"builtins\xd9\x04list"),
        ("replay", b"guest", b"ghost"),
        ("save", b"guest", b"ghost"),
        ("report", b"game.hp", b"game.xp"),
        ("match-to-joiner", b"game.hp", b"game.xp"),
    ],
)
def test_a_harmless_change_gets_past_the_checksums(name, before, after):
    seed = next(seed for seed in reversed(seeds_of(name)) if before in seed)
    assert TARGETS[name].run(seed.replace(before, after))


def test_a_capture_is_resealed_inside_other_data():
    data = msgspec.msgpack.encode([1, tw.capture("before" * 50), tw.capture("before")])
    _, *captures = msgspec.msgpack.decode(reseal_captures(data.replace(b"before", b"behind")))
    assert [tw.restore(each, Game) for each in captures] == ["behind" * 50, "behind"]


@pytest.mark.parametrize("scene", SCENES)
def test_every_scene_has_a_desync(scene):
    assert record(scene).reports


@pytest.mark.parametrize("name", ["state", "frame", "match-to-joiner"])
def test_a_handled_error_cannot_hide_that_memory_ran_out(name, monkeypatch):
    seeds, walk = TARGETS[name].seeds(), Reader.walk
    expose_shortages(monkeypatch.setattr)
    monkeypatch.setattr(Reader, "walk", lambda reader: bytes(1 << 60) and walk(reader))
    with pytest.raises(OutOfMemory):
        list(map(TARGETS[name].run, seeds))
