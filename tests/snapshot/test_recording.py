"""`record=` on a server, and `tw.Playback`."""

import copy
import math
import random
from dataclasses import dataclass, make_dataclass, replace
from pathlib import Path

import pytest

import tickwire as tw
from tests.snapshot.games import Ball, Everything, Fog, Puppet, Stage, bits
from tests.snapshot.test_nested import Chest, Node, Vault
from tests.snapshot.test_replication import CHOICES
from tests.snapshot.test_seats import Village

SAMPLES = Path(__file__).parent / "samples"


def record(path, seconds):
    """Returns the stage, and the world on each tick."""
    stage, chance = Stage(Fog, 0, serve={"record": path, "tick_rate": 10}), random.Random(1)
    world, truth = stage.game.world, {0: {}, 1: {}}

    def churn(tick):
        entity, field = chance.choice([-(2**63), 1, 2, 2**63 - 1]), chance.choice(list(CHOICES))
        old = world.get(entity)
        world[entity] = replace(
            old if type(old) is Everything else Everything(), **{field: chance.choice(CHOICES[field])}
        )
        if chance.random() < 0.1:
            world[entity] = Ball(tick.number / 4)
        if chance.random() < 0.1:
            world.pop(chance.choice(list(world)))
        truth[tick.number + 1] = copy.copy(world)

    stage.game.script = churn
    for _ in range(seconds):
        stage.frame(1)
    return stage, truth


def test_every_tick_comes_back_in_any_order(tmp_path):
    stage, truth = record(tmp_path / "r", 35)
    stage.server.close()
    playback = tw.Playback(tmp_path / "r", Fog)
    assert (playback.first_tick, playback.ticks, playback.complete) == (0, stage.server.tick, True)
    for tick in [*truth, *random.Random(1).sample(list(truth), 30)]:
        assert bits(playback.seek(tick)) == bits(truth[tick])
    with pytest.raises(tw.Error, match="tick"):
        playback.seek(playback.ticks + 1)


def test_a_file_that_is_cut_short_plays_up_to_there_and_a_damaged_one_says_so(tmp_path):
    stage, truth = record(path := tmp_path / "r", 5)
    running = tw.Playback(path, Fog)
    assert (running.complete, running.ticks >= stage.server.tick - 10) == (False, True)
    stage.server.close()
    data = path.read_bytes()
    path.write_bytes(data[:-60])
    cut = tw.Playback(path, Fog)
    assert (cut.complete, bits(cut.seek(cut.ticks))) == (False, bits(truth[cut.ticks]))
    path.write_bytes(data[:-200] + bytes([data[-200] ^ 1]) + data[-199:])
    with pytest.raises(tw.FormatError, match="recording is damaged"):
        tw.Playback(path, Fog)


def test_the_wrong_file_or_game_is_named(tmp_path):
    record(path := tmp_path / "r", 1)[0].server.close()
    with pytest.raises(tw.FormatError, match="another game: Fog, not Puppet"):
        tw.Playback(path, Puppet)
    with pytest.raises(tw.FormatError, match=r"tw\.Playback"):
        tw.Replay(path, Fog)
    with pytest.raises(tw.Error, match="cannot open"):
        tw.Playback(tmp_path / "none", Fog)
    with pytest.raises(tw.Error, match="never overwrites"):
        record(path, 1)


def test_a_recording_follows_an_edit_or_says_what_to_declare(tmp_path):
    @dataclass
    class Orb:
        x: float = tw.field(default=0.0, precision=0.5)
        hp: int = 0

    def game(kind, **declared):
        return tw.game(replicated=(kind,), **declared)(type("Orbs", (Puppet,), {}))

    stage = Stage(game(Orb), 0, serve={"record": tmp_path / "r"})
    stage.game.world[1] = Orb(1.4, 7)
    stage.run(0.1)
    stage.server.close()
    edited = make_dataclass(
        "Sphere", [("life", float, 0.0), ("x", float, 0.0), ("tags", tuple[str, ...], ("new",))]
    )
    renamed = {"Orb": "Sphere", "Orb.hp": "life"}
    assert tw.Playback(tmp_path / "r", game(edited, renamed=renamed)).seek(3) == {1: edited(7.0, 1.5)}
    with pytest.raises(tw.FormatError, match=r"replicated= no longer has.*renamed"):
        tw.Playback(tmp_path / "r", game(edited)).seek(3)


def test_a_recording_follows_a_renamed_game_and_a_new_field_that_is_infinite(tmp_path):
    def game(name, *fields, **declared):
        orb = make_dataclass("Orb", [("hp", int, 0), *fields])
        return tw.game(replicated=(orb,), **declared)(type(name, (Puppet,), {})), orb

    old_game, old_orb = game("Orbs")
    stage = Stage(old_game, 0, serve={"record": tmp_path / "r"})
    stage.game.world[1] = old_orb(7)
    stage.run(0.1)
    stage.server.close()
    new_game, new_orb = game("Marbles", ("best", float, math.inf), renamed={"Orbs": "Marbles"})
    assert tw.Playback(tmp_path / "r", new_game).seek(3) == {1: new_orb(7, math.inf)}


def test_the_deepest_value_that_is_recorded_plays_back(tmp_path, caplog):
    stage, tree = Stage(Vault, 0, serve={"record": tmp_path / "r"}), None
    while not caplog.messages:
        stage.game.world[1] = Chest(tree=(tree := Node(below=tree)))
        stage.frame(0.04)
    stage.server.close()
    assert tw.Playback(tmp_path / "r", Vault).seek(stage.server.tick)[1].tree == tree.below


def test_a_resumed_servers_recording_begins_where_it_did(tmp_path):
    before = Stage(Village, 1)
    stage = Stage(Village, 0, serve={"resume": before.server.save(), "record": tmp_path / "r"})
    stage.server.close()
    playback = tw.Playback(tmp_path / "r", Village)
    assert (playback.first_tick, playback.seek(playback.ticks)) == (before.server.tick, stage.game.entities())


def test_files_of_the_first_formats_open(tmp_path):
    stage, truth = record(tmp_path / "r", 3)
    stage.server.close()
    stored = tw.Playback(SAMPLES / "format1.recording", Fog)
    assert [bits(stored.seek(tick)) for tick in truth] == list(map(bits, truth.values()))
    resumed = Stage(Village, 0, serve={"resume": SAMPLES / "format1.serversave"})
    assert (resumed.game.said, resumed.game.absent) == ([(0, 5)], (0,))
