"""Lists, dicts, dataclasses and long bytes in replicated fields."""

import copy
import enum
import math
import random
from collections import OrderedDict
from dataclasses import dataclass, field

import numpy as np
import pytest

import tickwire as tw
from tests.snapshot.games import Ball, Puppet, Stage, Team, bits


@dataclass
class Place:
    x: float = tw.field(default=0.0, precision=0.5)
    y: float = 0.0


@dataclass
class Node:
    label: str = ""
    below: "Node | None" = None


@dataclass
class Chest:
    place: Place = field(default_factory=Place)
    scores: dict[str, float] = field(default_factory=dict)
    trail: list[Place] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    prize: Place | None = None
    tree: Node = field(default_factory=Node)


@dataclass
class Level:
    packed: bytes = b""
    rows: tuple[tuple[int, ...], ...] = ()
    lists: list[list[int]] = field(default_factory=list)
    teams: tuple[Team, ...] = ()


class Suit(enum.Enum):
    joker = None
    hearts = 1


class Rights(enum.IntFlag):
    build = 1


@dataclass
class Seating:
    trumps: dict[int, Suit | None] = field(default_factory=dict)
    rights: list[Rights] = field(default_factory=list)
    stakes: list[float] = tw.field(default_factory=list, precision=0.5)  # noqa: RUF009


@tw.game(replicated=(Chest, Level, Ball, Seating))
class Vault(Puppet):
    pass


def in_order(entities):
    return bits(entities), [list(each.scores) for each in entities.values()]


def test_every_change_in_place_arrives_exactly():
    stage, chance, truth = Stage(Vault, latency=0.04, loss=0.2), random.Random(1), {}
    chest = stage.game.world[1] = Chest(scores={"a": 0.0, "b": 1.0}, trail=[Place()], counts=[1])
    edits = [
        lambda: chest.scores.update(a=-chest.scores["a"]),
        lambda: chest.scores.update(b=chest.scores.pop("b")),
        lambda: chest.scores.update(a=chest.scores.pop("a"), c=math.nan),
        lambda: setattr(chest.trail[0], "y", -chest.trail[0].y),
        lambda: chest.trail.insert(0, Place(chance.randrange(9) / 2)),
        lambda: chest.counts.append(chance.choice([2**70, -1, 300])),
        lambda: setattr(chest, "prize", None if chest.prize else Place(1.5)),
        lambda: setattr(chest.tree, "below", Node("\ud800", chest.tree.below and chest.tree.below.below)),
    ]

    def edit(tick):
        chance.choice(edits)()
        truth[tick.number + 1] = copy.deepcopy(stage.game.world)

    stage.game.script = edit
    frames = {each.tick: each for each in (stage.client.latest for _ in stage.frames(5))}
    assert len(ticks := frames.keys() & truth) > 40
    assert [in_order(frames[tick].entities) for tick in ticks] == [in_order(truth[tick]) for tick in ticks]


def test_a_nested_dataclass_is_rounded_and_blends():
    stage = Stage(Vault)
    stage.game.world[1] = Chest(trail=[Place(0.7, 0.7)], counts=[np.int8(3), True])
    stage.run(1)
    stage.game.world[1].place.x = 8.1
    drawn = {stage.client.entities[1].place.x for _ in stage.frames(1)}
    assert {0.0, 8.0} < drawn
    assert bits(stage.client.entities[1]) == bits(Chest(Place(8.0), trail=[Place(0.5, 0.7)], counts=[3, 1]))


def test_a_change_to_what_is_drawn_does_not_reach_the_exact_frame():
    stage = Stage(Vault)
    stage.game.world[1] = Chest(counts=[2, 1])
    stage.run(1)
    stage.client.entities[1].counts.sort()
    stage.run(1)
    assert stage.client.latest.entities[1].counts == [2, 1]


def test_a_wrong_item_is_logged_with_its_whole_path(caplog):
    stage = Stage(Vault)
    stage.game.world[1] = Chest(trail=[Place(), Place(y="far")], counts=[5])
    stage.run(0.5)
    assert caplog.messages == ["entities[1].trail[1].y must be float, not str. Clients keep its last value."]
    assert stage.client.latest.entities == {1: Chest(counts=[5])}


def test_a_wrong_item_of_a_dict_is_logged_by_its_key_and_each_field_has_its_own_lines(caplog):
    stage = Stage(Vault)
    stage.game.world.update({n: Chest(counts=["many"]) for n in range(2, 20)})
    stage.run(0.2)
    caplog.clear()
    stage.game.world.update({0: Chest(scores={"ann": 1.0, "bob\n": None}), 1: Chest(scores={7: 1.0})})
    stage.run(0.2)
    assert caplog.messages == [
        "entities[0].scores['bob\\n'] must be float, not NoneType. Clients keep its last value.",
        "entities[1].scores[7]'s key must be str, not int. Clients keep its last value.",
    ]


def test_a_flag_with_too_many_bits_does_not_end_the_server(caplog):
    stage = Stage(Vault)
    stage.game.world[1] = Seating(rights=[Rights(2**64)], stakes=[1.4])
    stage.run(0.5)
    assert caplog.messages == ["entities[1].rights[0] must fit 64 bits. Clients keep its last value."]
    assert stage.client.entities == {1: Seating(stakes=[1.5])}


def test_a_new_order_and_a_member_whose_value_is_none_are_changes():
    stage = Stage(Vault)
    stage.game.world.update({1: Chest(scores=OrderedDict(a=1.0, b=2.0)), 2: Seating({0: None})})
    stage.run(0.5)
    stage.game.world[1].scores.move_to_end("a")
    stage.game.world[2].trumps[0] = Suit.joker
    stage.run(0.5)
    assert list(stage.client.entities[1].scores) == ["b", "a"]
    assert stage.client.entities[2].trumps == {0: Suit.joker}


def changed(tiles, kind):
    return {
        "packed": lambda: Level(packed=bytearray(tiles.tobytes())),
        "rows": lambda: Level(rows=tuple(map(tuple, tiles.tolist()))),
        "lists": lambda: Level(lists=tiles.tolist()),
        "teams": lambda: Level(teams=tuple(np.array(list(Team))[tiles.ravel() % 3])),
    }[kind]()


@pytest.mark.parametrize("kind", ["packed", "rows", "lists", "teams"])
def test_one_changed_tile_of_a_large_map_costs_under_a_hundred_bytes(kind):
    stage = Stage(Vault, latency=0.05)
    tiles = np.random.default_rng(1).integers(0, 8, (512, 512), np.uint8)
    stage.game.world[1] = changed(tiles, kind)
    stage.until(lambda: stage.client.latest.entities)
    stage.run(2)
    sizes = stage.sizes_to(stage.client)
    stage.run(2)
    at_rest = sum(sizes)
    tiles[300, 200] += 200
    stage.game.world[1] = changed(tiles, kind)
    stage.run(2)
    assert stage.client.entities == stage.game.world
    assert sum(sizes) - 2 * at_rest < 100


def test_a_list_that_shifts_travels_as_its_ends():
    stage, chance = Stage(Vault, latency=0.03), random.Random(1)
    counts = [chance.getrandbits(40) for _ in range(2000)]
    stage.game.world[1] = Chest(counts=counts)
    stage.run(2)
    stage.game.script = lambda tick: (counts.pop(0), counts.append(chance.getrandbits(40)))
    sizes = stage.sizes_to(stage.client)
    stage.run(2)
    assert max(sizes) < 120


def test_a_style_belongs_on_the_nested_field_and_a_class_cannot_hold_itself_for_ever():
    @dataclass
    class Styled:
        place: Place = tw.field(precision=0.1)  # noqa: RUF009

    @dataclass
    class Endless:
        inner: "Endless"

    for kind, words in (Styled, "on the float fields of Place"), (Endless, r"Add `\| None`"):
        with pytest.raises(tw.Error, match=words):
            tw.serve(tw.game(replicated=(kind,))(type("Wrong", (Puppet,), {})), network=tw.testing.Network())
