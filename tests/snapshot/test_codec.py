import math
import random
import struct
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tickwire as tw
from bench import quake3
from tests.snapshot.games import Ball, Everything, Fog, Gear, Point, Puppet, Team, bits
from tickwire.model.declaration import spec_of
from tickwire.snapshot.columns import swap_exact
from tickwire.snapshot.delta import DeltaCodec
from tickwire.snapshot.frames import SharedEncoder
from tickwire.snapshot.models import Learner, Model
from tickwire.snapshot.schema import Schema

int64 = st.integers(-(2**63), 2**63 - 1) | st.sampled_from([-(2**63), 2**63 - 1, 0, -1])
any_bits = int64.map(lambda number: struct.unpack("d", struct.pack("q", number))[0])
floats = st.floats() | st.floats(width=32) | any_bits | st.sampled_from([-0.0, math.nan, 5e-324, 2.0**31])
texts = st.text(st.characters(), max_size=4)
everything = st.builds(
    Everything,
    st.booleans(),
    int64,
    floats,
    st.integers(-(2**50), 2**50).map(lambda steps: steps / 4),
    texts,
    st.binary(max_size=4),
    st.sampled_from(Team),
    st.integers(0, 3).map(Gear),
    st.builds(Point, floats, floats),
    st.none() | int64,
    st.none() | st.tuples(texts, st.none() | floats),
    st.lists(st.tuples(floats, st.sampled_from(Team), st.none() | texts), max_size=2).map(tuple),
)
worlds = st.dictionaries(st.integers(0, 3) | int64, everything | st.builds(Ball, hp=int64), max_size=4)


@settings(max_examples=60)
@given(st.sampled_from([Puppet, Fog]), st.lists(st.tuples(worlds, st.integers(0, 3)), min_size=1, max_size=6))
def test_any_world_survives_against_any_earlier_baseline(game, steps):
    schema = Schema(spec_of(game))
    codec, learner = DeltaCodec(schema), Learner()
    sent, received = [codec.empty], [codec.empty]
    for tick, (world, back) in enumerate(steps, 1):
        base = max(0, tick - 1 - back)
        encoded = codec.encode(schema.snapshot(tick, world), sent[base], learner.model)
        model = Model().changed_by(learner.model.changes_since(Model())) if learner.model.number else Model()
        received.append(codec.decode(encoded.data, tick, received[base], model))
        sent.append(encoded.result)
        learner.observe(encoded.contexts, encoded.symbols)
        assert bits(schema.entities(received[-1].snapshot)) == bits(world)
        assert received[-1].digest == sent[-1].digest


@given(
    int64 | st.integers(-(2**35), 2**35) | floats.map(lambda f: struct.unpack("q", struct.pack("d", f))[0])
)
@example(2**33)
@example(2**33 + 2**31)
@example(2**33 + 0x7FC00000)
def test_the_float_mapping_is_its_own_inverse(number):
    assert swap_exact(swap_exact(np.array([number], np.int64))).tolist() == [number]


@settings(max_examples=40)
@given(st.lists(worlds, min_size=4, max_size=4))
def test_clients_that_reached_a_tick_by_different_frames_get_what_each_would_alone(history):
    schema = Schema(spec_of(Puppet))
    codec, model = DeltaCodec(schema), Model()
    *earlier, third, newest = (schema.snapshot(tick, world) for tick, world in enumerate(history, 1))
    starts = [codec.empty, *(codec.encode(snapshot, codec.empty, model).result for snapshot in earlier)]
    encoder = SharedEncoder(codec)
    for baseline in starts + [codec.encode(third, start, model).result for start in starts]:
        shared, alone = encoder.encode(newest, baseline, model), codec.encode(newest, baseline, model)
        assert (shared.data, shared.result.digest) == (alone.data, alone.result.digest)


def test_learning_shrinks_frames():
    schema, chance = Schema(spec_of(Puppet)), random.Random(1)
    codec, learner = DeltaCodec(schema), Learner()
    world, baseline = {n: Ball() for n in range(200)}, codec.empty
    for tick in range(1, 60):
        for n in range(20):
            world[n].x += chance.choice([-1, 1])
        unlearnt = codec.encode(schema.snapshot(tick, world), baseline, Model())
        learnt = codec.encode(schema.snapshot(tick, world), baseline, learner.model)
        learner.observe(learnt.contexts, learnt.symbols)
        baseline = learnt.result
    assert len(learnt.data) < len(unlearnt.data) / 2


def test_a_recorded_match_is_lossless_and_smaller_than_quake_made_it(shared_data):
    totals = quake3.play(shared_data / "quake3" / "q3-lagged-acks.bin.xz", limit=800)
    assert totals.frame_bytes + totals.model_bytes < totals.quake_bytes


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("flag", 1),
        ("count", 2**63),
        ("count", -(2**63) - 1),
        ("count", 1.5),
        ("count", True),
        ("exact", "1"),
        ("exact", 10**400),
        ("exact", None),
        ("rounded", math.nan),
        ("rounded", math.inf),
        ("rounded", 1e300),
        ("text", b""),
        ("data", bytearray()),
        ("team", "red"),
        ("point", [0.0, 0.0]),
        ("point", (0.0,)),
        ("target", "7"),
        ("label", ("a", "b")),
        ("path", ((0.0, Team.red, 7),)),
    ],
)
def test_a_value_that_does_not_fit_names_its_entity_and_field(field, value):
    world = {n: Everything() for n in range(20)} | {7: Everything(**{field: value})}
    with pytest.raises(tw.StateError) as raised:
        Schema(spec_of(Puppet)).snapshot(1, world)
    assert raised.value.path == f"entities[7].{field}"


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ([Ball()], "must be a dict"),
        ({"a": Ball()}, "id must be int"),
        ({2**64: Ball()}, "64 bits"),
        ({3: Point(0, 0)}, r"entities\[3\]: Point is not listed"),
        ({3: Everything(data=bytes(9 << 20))}, "8 MB"),
    ],
)
def test_a_world_that_cannot_be_sent_says_why(world, words):
    with pytest.raises(tw.StateError, match=words):
        Schema(spec_of(Puppet)).snapshot(1, world)


@pytest.mark.parametrize(("wrong", "words"), [(math.nan, "nan, which is not finite"), (1e300, "too large")])
def test_of_a_tuple_of_floats_the_error_quotes_the_one_that_does_not_fit(wrong, words):
    @dataclass
    class Trail:
        xs: tuple[float, ...] = tw.field(precision=0.5)

    schema = Schema(spec_of(tw.game(replicated=(Trail,))(type("Trails", (Puppet,), {}))))
    with pytest.raises(tw.StateError, match=words) as raised:
        schema.snapshot(1, {1: Trail((2.5, wrong))})
    assert str(wrong) in str(raised.value)


def test_floats_are_rounded_to_the_nearest_decimal_and_numpy_scalars_are_welcome():
    schema = Schema(spec_of(Puppet))
    world = {np.int32(1): Ball(x=0.349, y=np.float32(7), heading=3, hp=np.uint8(5))}
    assert bits(schema.entities(schema.snapshot(1, world))) == bits({1: Ball(0.35, 7.0, 3.0, hp=5)})


@pytest.mark.parametrize(
    "arguments",
    [{"precision": 0}, {"precision": math.nan}, {"jump": -1}, {"jump": "far"}, {"blend": "cubic"}],
)
def test_field_checks_its_arguments(arguments):
    with pytest.raises(tw.Error, match=next(iter(arguments))):
        tw.field(**arguments)


def test_precision_is_refused_where_there_is_no_float():
    @dataclass
    class Tile:
        x: int = tw.field(precision=0.5)

    with pytest.raises(tw.Error, match=r"Tile\.x holds no float"):
        Schema(spec_of(tw.game(replicated=(Tile,))(type("Tiles", (Puppet,), {}))))
