"""Replays, saves and recordings, as a stranger may send them and as a game may outgrow them."""

import enum
import struct
import zlib
from dataclasses import dataclass, make_dataclass

import msgspec
import pytest
from msgspec.structs import replace

import tickwire as tw
from tests.match.games import Diary
from tests.match.table import Table
from tests.replay import games
from tests.replay.test_files import read
from tests.replay.test_limits import file_of, one_tick
from tests.snapshot.games import Say
from tests.snapshot.test_seats import village
from tests.state.things import Thing
from tickwire.base import envelope
from tickwire.match import save as match_save
from tickwire.match.save import Save
from tickwire.model import schema
from tickwire.model.declaration import spec_of
from tickwire.model.schema import MAX_SCHEMA_CHARS, Schema, Type
from tickwire.replay import recorder, records
from tickwire.replay.blocks import framed
from tickwire.replay.records import (
    MAX_BATCH_BYTES,
    MAX_BATCH_TICKS,
    MAX_CODE_BYTES,
    MAX_TEXT_RECORD_BYTES,
    Check,
    Code,
    End,
    TickBatch,
)
from tickwire.server import playback, recording
from tickwire.server import save as server_save
from tickwire.server.playback import MAX_BLOCK_BYTES, MAX_HEADING_BYTES
from tickwire.server.recording import BLOCK_HEAD, Heading
from tickwire.server.save import ServerSave
from tickwire.sim.checkpoint import (
    MAX_CHECKPOINT_BYTES,
    MAX_HELD_INPUTS,
    MAX_ROSTER,
    MAX_ROSTER_NAME_CHARS,
    Checkpoint,
    TickInput,
)
from tickwire.snapshot.schema import MAX_CELLS
from tickwire.state.limits import MAX_DEFINITION_CHARS
from tickwire.state.setters import MAX_SETTER_NAMES


def of_size(make, size_bytes):
    """The record that `make` gives for a length of text, encoded in exactly that size."""
    spare_bytes = len(records.encode(make(size_bytes - 20))) - (size_bytes - 20)
    return make(size_bytes - spare_bytes)


def checks(count, ticks_each):
    return [Check([1] * ticks_each, bytes(2 * ticks_each), 0, True)] * count


FULL_BATCH = TickBatch(MAX_BATCH_TICKS, {}, [])
REPLAYS = {
    "ticks of a batch": lambda past: [TickBatch(MAX_BATCH_TICKS + past, {}, [])],
    "checks of a batch": lambda past: [FULL_BATCH, TickBatch(1, {}, checks(MAX_BATCH_TICKS + past, 1))],
    "ticks of a check": lambda past: [FULL_BATCH, TickBatch(1, {}, checks(1, MAX_BATCH_TICKS + past))],
    "a batch": lambda past: [of_size(lambda n: one_tick(payloads=((0, bytes(n)),)), MAX_BATCH_BYTES + past)],
    "the ending": lambda past: [FULL_BATCH, of_size(lambda n: End("a" * n), MAX_TEXT_RECORD_BYTES + past)],
    "code": lambda past: [FULL_BATCH, of_size(lambda n: Code("a" * n), MAX_CODE_BYTES + past)],
    "all code": lambda past: [
        FULL_BATCH,
        *(of_size(lambda n: Code("a" * n), MAX_CODE_BYTES // 2 + more) for more in (0, past)),
    ],
    "a name": lambda past: [one_tick(joined=((5, "a" * (MAX_ROSTER_NAME_CHARS + past)),))],
}


@pytest.mark.parametrize("part", REPLAYS)
def test_a_replay_is_read_up_to_each_limit(part):
    assert list(read(file_of(*REPLAYS[part](0))).tick_inputs())
    with pytest.raises(tw.FormatError, match=r"passes (a|the) limit"):
        list(read(file_of(*REPLAYS[part](1))).tick_inputs())


def test_a_large_tick_of_endless_fields_is_refused():
    fields = [[[0, bytes(MAX_BATCH_BYTES // 2)]], *[None] * 100_000]
    with pytest.raises(tw.FormatError, match="limit"):
        list(read(file_of(TickBatch(1, {0: fields}, []))).tick_inputs())


def test_more_checksums_at_once_than_a_batch_holds_are_all_recorded():
    table, count = games.Table(), 2 * (MAX_BATCH_TICKS + 1)
    for _ in range(count):
        table.recorder.tick(TickInput())
    table.recorder.checked([(tick, 7) for tick in range(count // 2)], None)
    for tick in range(count // 2, count):
        table.recorder.checked([(tick, 7)], None)
    table.recorder.finish(tw.EndReason.closed)
    assert list(read(table.data + table.recorder.take()).digests(0)) == [(tick, 7) for tick in range(count)]


def test_a_match_that_meets_too_many_classes_leaves_a_replay_that_opens(monkeypatch, caplog):
    table = games.Table().play(30)
    monkeypatch.setattr(recorder, "definitions_of", lambda *_: "a" * (MAX_CODE_BYTES // 2))
    for name in "AB":
        table.recorder.checked([], None, [("class", "game", name)])
    assert read(table.data + table.recorder.take()).ticks == 30
    assert ["size limit" in message for message in caplog.messages] == [True]


@pytest.fixture(scope="module")
def save():
    return Save.read(Table().start(1)[0].save())


def with_checkpoint(save, **changes):
    return replace(save, checkpoint=replace(Checkpoint.decode(save.checkpoint), **changes).encode())


def forged(kind, save):
    return envelope.wrap(kind, 2 if kind == "save" else 1, msgspec.msgpack.encode(save))


HELD = spec_of(Diary).input.encode(spec_of(Diary).input.records[0].kind())
SAVES = {
    "declarations": lambda save, past: replace(save, schema=save.schema.ljust(MAX_SCHEMA_CHARS + past)),
    "definitions": lambda save, past: replace(
        save, definitions=save.definitions.ljust(MAX_DEFINITION_CHARS + past)
    ),
    "held input": lambda save, past: with_checkpoint(save, inputs={0: [HELD] * (MAX_HELD_INPUTS + past)}),
    "a name": lambda save, past: with_checkpoint(save, players={0: "a" * (MAX_ROSTER_NAME_CHARS + past)}),
    "the absent": lambda save, past: with_checkpoint(save, absent=(5,) * (MAX_ROSTER + past)),
}


@pytest.mark.parametrize("part", SAVES)
def test_a_save_resumes_up_to_each_limit(save, part):
    table = Table()
    host = table.host(resume=forged("save", SAVES[part](save, 0)))
    table.until(lambda: host.game)
    with pytest.raises(tw.FormatError, match=r"take over [\d,]+ characters|length <= \d+"):
        Table().host(resume=forged("save", SAVES[part](save, 1)))


def test_a_save_holds_only_so_many_commands(save):
    most = ((0, b""),) * match_save.MAX_SAVED_COMMANDS
    assert Save.read(replace(save, commands=most).encode()).commands == most
    fuller = replace(save, commands=(*most, (0, b"")))
    with pytest.raises(tw.Error, match="save later"):
        fuller.encode()
    with pytest.raises(tw.FormatError, match="length <="):
        Table().host(resume=forged("save", fuller))


def test_a_servers_save_of_too_many_commands_is_refused():
    save, most = ServerSave.read(village().server.save()), ((0, b""),) * server_save.MAX_SAVED_COMMANDS
    assert ServerSave.read(replace(save, commands=most).encode()).commands == most
    with pytest.raises(tw.FormatError, match="length <="):
        village(resume=forged("serversave", replace(save, commands=(*most, (0, b"")))))


def test_a_server_with_too_many_commands_waiting_saves_the_first(monkeypatch):
    monkeypatch.setattr(server_save, "MAX_SAVED_COMMANDS", 2)
    stage = village(1, tick_rate=1)
    for number in range(3):
        stage.client.send(Say(number))
    stage.run(0.2)
    later = village(resume=stage.server.save())
    later.run(1.1)
    assert later.game.said == [(0, 0), (0, 1)]


@pytest.mark.parametrize("kind", [Save, ServerSave])
def test_no_save_is_written_that_is_too_large_to_be_read(save, kind):
    empty = save if kind is Save else ServerSave.read(village().server.save())
    with pytest.raises(tw.Error, match="save later"):
        replace(empty, commands=((0, bytes(1 << 20)),) * (MAX_CHECKPOINT_BYTES >> 20)).encode()


@dataclass(frozen=True)
class Route:
    stops: tuple[int, ...] = ()


@tw.game(commands=(Route,), replicated=(Route,))
class Map:
    def __init__(self, setup):
        self.routes = []

    def step(self, tick):
        self.routes += [route for _, route in tick.commands]

    def entities(self):
        return {}


def route_schema(*field_types, spare_fields=(), copies=1):
    """The first of the types is that of `stops`."""
    route = Type(schema.RECORD, (1,) * (1 + len(spare_fields)), "Route", ("stops", *spare_fields))
    return Schema([route, *field_types], [0] * copies, [], []).encode()


def test_declarations_too_long_to_read_back_are_neither_saved_nor_recorded(tmp_path, caplog):
    words = enum.Enum("Word", [f"w{number:0999}" for number in range(MAX_SCHEMA_CHARS // 1000)])
    pick = make_dataclass("Pick", [("word", words)], frozen=True)

    @tw.game(commands=(pick,))
    class Quiz:
        def __init__(self, setup):
            pass

        def step(self, tick):
            pass

    (host,) = Table(Quiz).start(1, record=tmp_path / "quiz.replay")
    assert "recording stopped" in caplog.text
    with pytest.raises(tw.FormatError, match="very large enum"):
        host.save()
    host.close()
    assert not host.active


def resumed_with(declarations, fields, count=1):
    table = Table(Map)
    payload = msgspec.msgpack.encode([spec_of(Map).commands.first_tag, *fields])
    save = replace(Save.read(table.start(1)[0].save()), schema=declarations, commands=((0, payload),) * count)
    return Save.decode(save.encode(), spec_of(Map)).commands


LIST_OF_INT = Type(schema.LIST, (2,)), Type("int")


def test_the_longest_declarations_do_not_multiply_a_list():
    with pytest.raises(tw.FormatError, match="not what the file says"):
        resumed_with(route_schema(Type(schema.LIST, (2,) * 400_000), Type("int")), [[0] * 10_000])


def test_the_longest_declarations_cost_their_length_once():
    names = [f"{number:x}" for number in range(65_000)]
    assert len(resumed_with(route_schema(*LIST_OF_INT, spare_fields=names), [[]] * 65_001)) == 1
    assert len(resumed_with(route_schema(*LIST_OF_INT, copies=400_000), [[]], count=20_000)) == 20_000


def play_recording(tmp_path, ticks, declarations=None, precisions=((None,),)):
    """`ticks` is the MessagePack of one block."""
    heading = Heading("Map", declarations or route_schema(*LIST_OF_INT), "", precisions)
    blocks = msgspec.msgpack.encode(heading), BLOCK_HEAD.pack(0, 1, True) + zlib.compress(ticks, 1)
    path = tmp_path / "forged.recording"
    path.write_bytes(envelope.header(recording.KIND, 1) + b"".join(map(framed, blocks)))
    return tw.Playback(path, Map).seek(0)


def array_of(item, count):
    return b"\xdd" + struct.pack(">I", count) + item * count


def ticks_of(*changes):
    return msgspec.msgpack.encode([[[], changes]])


ONE_ROUTE = ticks_of([0, [7], [[b""]]])


def test_a_block_of_a_recording_is_read_up_to_its_limit(tmp_path):
    def block(size_bytes):
        padding = bytes(size_bytes - len(ONE_ROUTE) - 5)
        return b"\x92" + ONE_ROUTE[1:] + msgspec.msgpack.encode(padding)

    assert play_recording(tmp_path, block(MAX_BLOCK_BYTES)) == {7: Route()}
    with pytest.raises(tw.FormatError, match="unpacks to over"):
        play_recording(tmp_path, block(MAX_BLOCK_BYTES + 1))


COUNTLESS = MAX_BLOCK_BYTES - 100
BLOCKS = {
    "ticks": lambda: array_of(b"\0", COUNTLESS),
    "removed": lambda: b"\x91\x92" + array_of(b"\xe0", COUNTLESS) + b"\x90",
    "changes": lambda: b"\x91\x92\x90" + array_of(b"\x93\0\x90\x90", COUNTLESS // 4),
    "ids": lambda: b"\x91\x92\x90\x91\x93\0" + array_of(b"\xe0", COUNTLESS) + b"\x90",
    "columns": lambda: b"\x91\x92\x90\x91\x93\0\x91\0" + array_of(b"\x90", COUNTLESS),
    "cells": lambda: b"\x91\x92\x90\x91\x93\0\x91\0" + array_of(array_of(b"\xe0", MAX_CELLS), 24),
}


@pytest.mark.parametrize("part", BLOCKS)
def test_a_small_recording_of_countless_parts_is_refused_before_they_are_built(tmp_path, part):
    with pytest.raises(tw.FormatError, match="damaged"):
        play_recording(tmp_path, BLOCKS[part]())


def test_a_heading_of_countless_parts_is_refused(tmp_path):
    with pytest.raises(tw.FormatError, match="heading takes over"):
        play_recording(tmp_path, ONE_ROUTE, precisions=msgspec.Raw(array_of(b"\x90", MAX_HEADING_BYTES)))


@pytest.mark.parametrize("shape", ["doubling", "endless"])
def test_a_recording_whose_classes_nest_without_end_is_refused(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(playback, "MAX_CELLS", 10_000)  # Counting to millions takes seconds.
    levels = [Type(schema.TUPLE, (place + (shape == "doubling"),) * 2) for place in range(1, 50)]
    with pytest.raises(tw.FormatError, match="damaged"):
        play_recording(tmp_path, ONE_ROUTE, route_schema(*levels, Type("int")))


@pytest.mark.parametrize("count", [MAX_SETTER_NAMES, MAX_SETTER_NAMES + 1])
def test_objects_with_any_number_of_attributes_are_restored_whole(count):
    things = [Thing(**{f"a{number}": first + number for number in range(count)}) for first in range(100)]
    assert list(map(vars, tw.restore(tw.capture(things), Thing))) == list(map(vars, things))
