import io
import os
import random
import tracemalloc
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickwire as tw
from tests.replay.games import Table, Tally
from tickwire.model.declaration import spec_of
from tickwire.replay import blocks, reader, recorder, records
from tickwire.replay.blocks import HEADER, BlockWriter, read_records
from tickwire.replay.reader import Recording
from tickwire.replay.recorder import Recorder
from tickwire.replay.records import Check, End, TickBatch
from tickwire.replay.verification import verify
from tickwire.session.recording import RecordingFile
from tickwire.sim.checkpoint import Checkpoint, TickInput

SAMPLE = Path(__file__).parent / "samples" / "tally-1.replay"
WHOLE = SAMPLE.read_bytes()
RECORDS = list(read_records(io.BytesIO(WHOLE)))


def read(data):
    return Recording(read_records(io.BytesIO(data)))


def packed(encoded):
    """A file whose blocks are sound, whatever they hold."""
    return HEADER + b"".join(map(BlockWriter().pack, encoded))


def test_the_stored_sample_of_format_1_plays():
    replay = tw.Replay(SAMPLE, Tally)
    assert (replay.ticks, replay.complete) == (100, True)
    assert vars(replay.seek(100)) == {"total": 279217, "ticks": 100, "pressed": 50}
    recording = Recording.read(SAMPLE)
    assert (list(recording.repairs), recording.checked_count) == ([60], 100)
    assert verify(recording, spec_of(Tally)).last_equal_tick == 99


def test_a_file_cut_at_any_byte_is_truncated_or_plays_up_to_the_cut(tmp_path):
    start = len(packed(RECORDS[:2]))
    for length in range(start):
        with pytest.raises(tw.FormatError, match="truncated"):
            read(WHOLE[:length])
    whole = tw.Replay(SAMPLE, Tally)
    lengths = []
    for length in range(start, len(WHOLE)):
        (tmp_path / "cut").write_bytes(WHOLE[:length])
        replay = tw.Replay(tmp_path / "cut", Tally)
        assert not replay.complete
        if replay.ticks not in lengths:
            assert replay.seek(replay.ticks).pressed == whole.seek(replay.ticks).pressed
        lengths.append(replay.ticks)
    assert lengths == sorted(lengths)
    assert set(lengths) == {0, 15, 30, 45, 60, 75, 90, 100}


def test_a_tail_of_zeros_from_a_power_cut_is_a_cut():
    for length in range(len(WHOLE) - 100, len(WHOLE) - 4):
        recording = read(WHOLE[:length].ljust(4096, b"\0"))
        assert recording.reason is None
        assert recording.ticks >= read(WHOLE[:length]).ticks


def test_a_flipped_bit_anywhere_is_damage():
    for index in range(len(HEADER), len(WHOLE)):
        damaged = bytearray(WHOLE)
        damaged[index] ^= 1 << index % 8
        with pytest.raises(tw.FormatError, match="damaged"):
            read(damaged)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"GENREP" + bytes(100), "not a tickwire replay"),
        (b"tickwire save 1\n", "not a tickwire replay, but a save"),
        (WHOLE.replace(b"replay 1", b"replay 3"), "newer.*Upgrade"),
        (WHOLE + WHOLE, "damaged"),
        (packed([*RECORDS, RECORDS[2]]), "out of order"),
        (packed(RECORDS[2:]), "does not open with a header"),
        (
            packed([*RECORDS[:2], records.encode(TickBatch(1, {}, [Check([2], b"ab", 0, True)]))]),
            "do not fit",
        ),
        (packed([*RECORDS[:2], records.encode(TickBatch(2**40, {}, []))]), "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_says_what_is_wrong(data, message):
    with pytest.raises(tw.FormatError, match=message):
        read(data)


def test_a_match_that_never_started_says_so():
    never = Recorder(spec_of(Tally))
    never.finish(tw.EndReason.password)
    with pytest.raises(tw.FormatError, match=r"ended \(password\) before it started"):
        read(never.take())


def test_an_ending_that_a_later_release_adds_is_readable():
    assert read(packed([*RECORDS[:2], records.encode(End("surrendered"))])).reason == "surrendered"


def test_a_small_file_that_unpacks_to_a_huge_record_is_refused():
    bomb = packed([RECORDS[0], b"C" + bytes(blocks.MAX_RECORD_BYTES)])
    assert len(bomb) < 400_000
    with pytest.raises(tw.FormatError, match="too large: a record"):
        read(bomb)


def test_a_reader_holds_little_more_than_the_records_that_its_limit_counts():
    held_inputs = {player: [b"ab"] * 50 for player in range(100)}
    repairs = [records.encode(Checkpoint(0, 30, b"", tick, {}, 0, held_inputs, b"")) for tick in range(1, 30)]
    data = packed([*RECORDS[:-1], *repairs])
    tracemalloc.start()
    recording = read(data)
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(recording.repairs) == 30
    assert held_bytes < 2 * sum(map(len, repairs))


@pytest.mark.parametrize(
    ("modules", "limit", "value"),
    [
        ([blocks], "MAX_REPLAY_BYTES", 1000),
        ([records], "MAX_BATCH_BYTES", 120),
        ([reader, recorder], "MAX_TICKS", 50),
    ],
)
def test_the_recorder_stops_where_a_reader_would_refuse(monkeypatch, caplog, tmp_path, modules, limit, value):
    for module in modules:
        monkeypatch.setattr(module, limit, value)
    with pytest.raises(tw.FormatError, match=f"passes the limit of {value:,}"):
        read(WHOLE)
    table = Table().play(100)
    replay = tw.Replay(table.save(tmp_path / "capped"), Tally)
    assert not replay.complete
    assert 0 < replay.ticks < 100
    assert tw.checksum(replay.seek(replay.ticks)) == table.checksums[replay.ticks]
    assert ["size limit" in record.message for record in caplog.records] == [True]


def test_many_large_commands_in_half_a_second_are_all_kept():
    table = Table()
    tick_input = TickInput(tuple((player, bytes(1 << 20)) for player in range(3)))
    for _ in range(12):
        table.recorder.tick(tick_input)
    assert list(read(table.data + table.recorder.take()).tick_inputs()) == [tick_input] * 12


def test_a_crash_loses_under_half_a_second():
    table = Table()
    for tick in range(1, 50):
        assert tick - 15 < read(table.play(1).data).ticks <= tick


PLAIN = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.binary(max_size=8)
    | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.integers(-1, 20), inner, max_size=2),
    max_leaves=6,
)


@st.composite
def altered_files(draw):
    """The sample with some bytes, or some value at any depth of a record, replaced. Its checksums hold."""
    encoded, chance = list(RECORDS), random.Random(draw(st.integers()))
    index = chance.choice([1, chance.randrange(len(encoded))])
    record = encoded[index]
    if draw(st.booleans()):
        at = chance.randrange(len(record))
        encoded[index] = record[:at] + draw(st.binary(max_size=4)) + record[at + 1 :]
    else:
        holder = root = [msgspec.msgpack.decode(record[1:])]
        key = 0
        while isinstance(holder[key], list | dict) and holder[key] and chance.random() < 0.9:
            holder = holder[key]
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = draw(PLAIN)
        encoded[index] = record[:1] + msgspec.msgpack.encode(root[0])
    return packed(encoded)


@settings(max_examples=200)
@given(st.binary() | st.binary().map(HEADER.__add__) | altered_files() | altered_files())
def test_any_bytes_raise_only_format_error(data):
    with suppress(tw.FormatError):
        verify(read(data), spec_of(Tally))


def test_recording_never_overwrites(tmp_path):
    (tmp_path / "kept").write_text("precious")
    with pytest.raises(tw.Error, match=r"exists.*another name"):
        RecordingFile(tmp_path / "kept")
    assert (tmp_path / "kept").read_text() == "precious"


@pytest.mark.parametrize(
    ("name", "message"), [("absent/a", "folder does not exist"), (".", "is a folder"), ("a\0", "null")]
)
def test_an_unusable_path_names_the_cure(tmp_path, name, message):
    with pytest.raises(tw.Error, match=message):
        RecordingFile(tmp_path / name)


@pytest.mark.parametrize("path", [True, 3, "", io.BytesIO()])
def test_what_is_no_path_is_refused(path):
    with pytest.raises(tw.Error, match="must be a path"):
        RecordingFile(path)


def test_a_discarded_recording_frees_its_name_once(tmp_path):
    first = RecordingFile(tmp_path / "match")
    first.write(HEADER)
    first.discard()
    RecordingFile(tmp_path / "match").close()
    first.discard()
    assert os.listdir(tmp_path) == ["match"]


def test_a_full_disk_is_reported_once_and_leaves_a_file_that_plays(tmp_path, caplog, full_disk):
    full_disk(room_bytes=700)
    file = RecordingFile(tmp_path / "match")
    for start in range(0, len(WHOLE), 90):
        file.write(WHOLE[start : start + 90])
    file.close()
    assert [(r.name, r.levelname, "No space" in r.message) for r in caplog.records] == [
        ("tickwire", "WARNING", True)
    ]
    assert (tmp_path / "match").read_bytes() == WHOLE[:700]
    replay = tw.Replay(tmp_path / "match", Tally)
    assert not replay.complete
    assert replay.seek(replay.ticks).ticks > 0


def test_a_recording_that_is_stopped_keeps_every_tick_says_why_and_is_incomplete(tmp_path, caplog):
    table = Table().play(20)
    table.recorder.stop("the reason")
    replay = tw.Replay(table.play(20).save(tmp_path / "match"), Tally)
    assert (replay.ticks, replay.complete) == (20, False)
    assert ["the reason" in message for message in caplog.messages] == [True]
