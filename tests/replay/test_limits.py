"""Small files that stand for a great deal."""

import tracemalloc
from contextlib import contextmanager

import pytest

import tickwire as tw
from tests.replay.games import Table, Tally
from tests.replay.test_files import RECORDS, packed, read
from tickwire.base import envelope
from tickwire.replay import records
from tickwire.replay.records import MAX_TICK_ITEMS, Check, End, TickBatch
from tickwire.sim.checkpoint import MAX_ROSTER, Checkpoint, TickInput

MB = 1 << 20


@contextmanager
def peak_under(limit_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit_bytes
    finally:
        tracemalloc.stop()


def file_of(*later):
    return packed([*RECORDS[:2], *map(records.encode, later)])


def one_tick(**parts):
    return TickBatch(1, {0: TickInput(**parts)}, [])


def repair(players=(), inputs=()):
    return Checkpoint(0, 30, b"", 0, dict(players), 0, dict(inputs), b"")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (lambda: one_tick(payloads=((0, b""),) * MB), "limit of 32,768 commands"),
        (lambda: one_tick(joined=((0, "ab"),) * MB), "limit of 32,768 commands"),
        (lambda: one_tick(left=(300,) * MB), "limit of 32,768 commands"),
        (lambda: repair(inputs={0: [b"ab"] * MB}), "passes a limit.*64"),
        (lambda: repair(players=dict.fromkeys(range(MAX_ROSTER + 1), "")), "passes a limit.*1024"),
        (lambda: End("a" * MB), "limit of 65,536 bytes"),
    ],
)
def test_a_record_of_countless_parts_is_refused_before_they_are_built(record, message):
    data = file_of(record())
    with peak_under(15 * MB), pytest.raises(tw.FormatError, match=message):
        read(data)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (one_tick(left=(5,) * (MAX_TICK_ITEMS + 1)), "a tick passes"),
        (one_tick(joined=((5, "a" * 1000),)), "name passes"),
        (one_tick(joined=tuple((player, "") for player in range(MAX_ROSTER + 1))), "roster passes"),
    ],
)
def test_a_small_tick_past_a_limit_is_refused_when_it_is_played(tmp_path, batch, message):
    (tmp_path / "match").write_bytes(file_of(batch))
    with pytest.raises(tw.FormatError, match=message):
        tw.Replay(tmp_path / "match", Tally).seek(1)


def test_many_full_ticks_are_not_held_unpacked():
    full = TickInput(((0, b"ab"),) * MAX_TICK_ITEMS)
    data = file_of(*[TickBatch(2, {0: full, 1: full}, [])] * 50)
    with peak_under(3 * MB):
        recording = read(data)
    assert list(recording.tick_inputs(97)) == [full] * 3


def test_many_checksums_are_not_held_unpacked():
    data = file_of(*[TickBatch(1000, {}, [Check([1] * 1000, b"\1\0" * 1000, 0, True)])] * 1000)
    with peak_under(2 * MB):
        recording = read(data)
    assert recording.checked_count == 1_000_000
    assert [recording.next_digest(tick) for tick in (0, 654_000, 10**6)] == [(0, 1), (654_000, 1), None]


def test_the_fullest_tick_of_a_match_is_recorded_and_a_fuller_one_ends_the_replay(caplog):
    table = Table()
    fullest = TickInput(tuple((player, bytes(64)) for player in range(64) for _ in range(256)))
    for tick_input in (fullest, TickInput(fullest.payloads * 3)):
        table.recorder.tick(tick_input)
    assert list(read(table.data + table.recorder.take()).tick_inputs()) == [fullest]
    assert ["size limit" in message for message in caplog.messages] == [True]


def test_a_body_past_its_limit_is_not_held_twice():
    data = envelope.wrap("save", 1, bytes(40 * MB))
    with peak_under(28 * MB), pytest.raises(tw.FormatError, match="more than the limit"):
        envelope.unwrap(data, "save", 1, 20 * MB)
