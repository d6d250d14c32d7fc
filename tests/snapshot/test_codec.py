import math
import random
import re
import struct
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tickwire as tw
from bench import quake3
from tests.snapshot.games import Ball, Everything, Fog, Gear, Point, Puppet, Team, bits
from tickwire.model.declaration import spec_of
from tickwire.snapshot.baselines import EMPTY
from tickwire.snapshot.columns import Purpose
from tickwire.snapshot.decoder import decode
from tickwire.snapshot.delta import context_count
from tickwire.snapshot.encoder import Encoder
from tickwire.snapshot.exact import swap_exact
from tickwire.snapshot.misfits import Misfits
from tickwire.snapshot.models import Learner, Model
from tickwire.snapshot.patches import apply_patch, make_patch
from tickwire.snapshot.pictures import Picture
from tickwire.snapshot.reading import WorldReader
from tickwire.snapshot.schema import Schema
from tickwire.snapshot.store import Store, Versions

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


class Codec:
    """Both ends of it. `show` makes a world the present one."""

    def __init__(self, game=Puppet):
        self.schema, self.tick = Schema(spec_of(game)), 0
        self.reader, self.learner = WorldReader(self.schema, Misfits()), Learner(context_count(self.schema))
        self.server, self.client = Store(self.schema), Store(self.schema)
        self.versions = Versions(self.server)
        self.encoder = Encoder(self.server, self.versions)

    def show(self, world):
        self.tick += 1
        self.versions.update(snapshot := self.reader.read(self.tick, world))
        return self.entities(snapshot)

    def encode(self, *baselines):
        seen = np.ones((len(baselines), len(self.versions.ids) + 1), bool)
        seen[:, -1] = False
        return self.encoder.encode(self.tick, seen, baselines, [Model()] * len(baselines))

    def entities(self, snapshot):
        return Picture.of(self.schema, snapshot).entities(Purpose.LATEST)


@settings(max_examples=60)
@given(st.sampled_from([Puppet, Fog]), st.lists(st.tuples(worlds, st.integers(0, 3)), min_size=1, max_size=6))
def test_any_world_survives_against_any_earlier_baseline(game, steps):
    codec, sent, received = Codec(game), [EMPTY], [EMPTY]
    for tick, (world, back) in enumerate(steps, 1):
        base, learnt = max(0, tick - 1 - back), codec.learner.model
        codec.show(world)
        (encoded,) = codec.encoder.encode(
            tick, np.arange(len(world) + 1)[None] < len(world), [sent[base]], [learnt]
        )
        model = Model().changed_by(learnt.changes_since(Model())) if learnt.number else Model()
        received.append(decode(codec.client, encoded.data, tick, received[base], model))
        sent.append(encoded.result)
        codec.learner.observe(encoded.written)
        if back == 1:
            codec.server.sweep([codec.versions.versions, *(each.held_versions for each in sent)])
            codec.client.sweep(each.held_versions for each in received)
        for baseline, store in (sent[-1], codec.server), (received[-1], codec.client):
            assert bits(codec.entities(baseline.snapshot(store))) == bits(world)


@given(st.binary(max_size=300) | st.text("ab", max_size=300).map(str.encode), st.data())
def test_a_patch_turns_any_blob_into_any_other_and_is_small_for_a_small_edit(old, data):
    new, edits = bytearray(old), data.draw(st.integers(0, 4))
    for _ in range(edits):
        start = data.draw(st.integers(0, len(new)))
        new[start : start + data.draw(st.integers(0, 20))] = data.draw(st.binary(max_size=8))
    patch = make_patch(old, bytes(new))
    assert apply_patch(old, patch.form, patch.data, 400, 400) == (new, patch.size_bytes)
    assert len(patch.data) <= len(new)
    assert edits > 1 or len(patch.data) <= 24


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
def test_frames_that_are_written_in_one_pass_are_those_that_each_would_be_alone(history):
    codec, baselines = Codec(Fog), [EMPTY]
    for world in history:
        codec.show(world)
        together, alone = codec.encode(*baselines), [codec.encode(each)[0] for each in baselines]
        assert [each.data for each in together] == [each.data for each in alone]
        assert [each.result.table.tolist() for each in together] == [
            each.result.table.tolist() for each in alone
        ]
        baselines += [each.result for each in together]


def test_learning_shrinks_frames():
    codec, chance = Codec(), random.Random(1)
    world, baseline = {n: Ball() for n in range(200)}, EMPTY
    for _ in range(60):
        for n in range(20):
            world[n].x += chance.choice([-1, 1])
        codec.show(world)
        seen = np.arange(201) < 200
        unlearnt, learnt = codec.encoder.encode(
            codec.tick, np.array([seen, seen]), [baseline] * 2, [Model(), codec.learner.model]
        )
        codec.learner.observe(learnt.written)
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
        ("exact", "1"),
        ("exact", 10**400),
        ("exact", None),
        ("rounded", math.nan),
        ("rounded", math.inf),
        ("rounded", 1e300),
        ("text", b""),
        ("data", ""),
        ("team", "red"),
        ("point", [0.0, 0.0]),
        ("point", (0.0,)),
        ("target", "7"),
        ("label", ("a", "b")),
        ("path", ((0.0, Team.red, 7),)),
    ],
)
def test_a_value_that_does_not_fit_is_logged_once_and_keeps_its_last_value(field, value, caplog):
    codec = Codec()
    sound = Everything(True, 3, 0.5, 1.25, "a", b"b", Team.blue, Gear.boots, Point(1.0, 2.0), 4, ("c", 5.0))
    world = dict.fromkeys(range(20), replace(sound, path=((0.5, Team.red, "d"),)))
    assert codec.show(world) == world
    for _ in range(3):
        assert codec.show(world | {7: replace(world[7], **{field: value}), 8: Ball()}) == world | {8: Ball()}
    (line,) = caplog.messages
    assert line.startswith(f"entities[7].{field}")


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"a": Ball()}, r"entities\['a'\].*id must be int"),
        ({2**64: Ball()}, "64 bits"),
        ({10**5000: Ball()}, "a huge number"),
        ({3: Point(0, 0)}, r"entities\[3\] is a Point, which is not listed"),
        ({3: None}, r"entities\[3\] is a NoneType"),
    ],
)
def test_an_entity_that_cannot_be_sent_is_logged_and_left_out(extra, words, caplog):
    assert Codec().show({1: Ball(hp=1)} | extra) == {1: Ball(hp=1)}
    assert re.search(words, caplog.text)


def test_of_too_much_text_what_has_grown_the_most_is_held_back(caplog):
    codec, tiles = Codec(), bytes(3 << 20)
    codec.show({0: Everything(data=tiles)})
    world = {n: Everything(text="a" * 950_000, count=n) for n in range(1, 9)}
    shown = codec.show(world | {0: Everything(data=tiles + b"\1"), 9: Everything(text="hello")})
    assert (len(shown[0].data), shown[9].text) == (len(tiles) + 1, "hello")
    assert [bool(shown[n].text) for n in world] == [True] * 5 + [False] * 3
    assert [shown[n].count for n in world] == list(world)
    assert "entities[8].text takes the world past 8 MB" in caplog.text


def test_one_player_cannot_fill_the_log(caplog):
    Codec().show({n: Ball(x=math.inf) for n in range(500)})
    assert len(caplog.messages) == 10
    assert "No more like it" in caplog.messages[-1]


@pytest.mark.parametrize(("wrong", "words"), [(math.nan, "nan, which is not finite"), (1e300, "too large")])
def test_a_float_that_does_not_suit_its_precision_is_logged_alone_and_kept_exact_in_a_list(
    wrong, words, caplog
):
    @dataclass
    class Trail:
        xs: tuple[float, ...] = tw.field(precision=0.5)
        head: tuple[float, float] = tw.field(precision=0.5)

    codec = Codec(tw.game(replicated=(Trail,))(type("Trails", (Puppet,), {})))
    assert bits(codec.show({1: Trail((2.4, wrong), (2.4, wrong))})) == bits(
        {1: Trail((2.5, wrong), (2.5, 0.0))}
    )
    assert f"entities[1].head[1] is {wrong}" in caplog.text
    assert words in caplog.text


def test_floats_are_rounded_to_the_nearest_decimal_and_numpy_scalars_are_welcome():
    world = {np.int32(1): Ball(x=0.349, y=np.float32(7), heading=3, hp=np.uint8(5))}
    assert bits(Codec().show(world)) == bits({1: Ball(0.35, 7.0, 3.0, hp=5)})


@pytest.mark.parametrize(
    "arguments",
    [
        {"precision": 0},
        {"precision": math.nan},
        {"jump": -1},
        {"jump": "far"},
        {"blend": "cubic"},
        {"default_factory": []},
        {"default_factory": list, "default": ()},
    ],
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
