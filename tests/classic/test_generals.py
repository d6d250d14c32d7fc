import io
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.classic import made_up
from tests.classic.made_up import MOVE, QUIT, Kind, crc
from tickwire.base.errors import ArgumentError, FormatError
from tickwire.classic import generals as g

SAMPLES = Path(__file__).parent / "samples"

small, signed = st.integers(0, 2), st.integers(-(2**31), 2**31 - 1)
real = st.floats(width=32, allow_nan=False)
argument = st.one_of(
    st.tuples(st.just(Kind.INTEGER), signed),
    st.tuples(st.just(Kind.BOOLEAN), st.booleans()),
    st.tuples(st.just(Kind.LOCATION), st.tuples(real, real, real)),
    st.tuples(st.just(Kind.PIXEL), st.tuples(signed, signed)),
)
message = st.builds(g.GameMessage, st.integers(1001, 1998), st.lists(argument, max_size=3).map(tuple))
ids = st.sampled_from([0, 1, 2, 65534, 65535])
command = st.one_of(
    st.builds(g.FrameInfo, st.integers(0, 1), frame=small, relay=small, slot=st.just(1), id=ids),
    st.builds(g.AckBoth, ids, small, slot=st.just(1)),
    st.builds(g.GameCommand, message, frame=small, relay=small, slot=small, id=ids),
    st.builds(g.Chat, st.text(max_size=5), signed, slot=small, id=ids),
    st.builds(g.KeepAlive, slot=small),
)


@settings(max_examples=60)
@given(st.lists(command, min_size=1, max_size=7))
def test_commands_survive_a_round_trip(commands):
    assert g.decode_payload(g.decode_datagram(made_up.datagram(*commands))) == commands


def test_known_bytes():
    assert g.packet_checksum(b"123456789") == 25541
    assert g.state_checksum([b"\x01", b"\x00\x00\x00\x03"]) == 0x05000000
    assert made_up.datagram(g.KeepAlive(relay=2)).hex() == "0000d28609540df2520244"
    infos = [g.FrameInfo(n, frame=30 + i, relay=0xFD, slot=1, id=64001 + i) for i, n in enumerate([2, 0, 0])]
    assert g.encode_payload(infos).hex() == "5403461e00000052fd50014301fa4402005a5a"
    assert g.decode_payload(g.encode_payload(infos)) == infos


@pytest.mark.parametrize(
    ("payload", "problem"),
    [
        (b"T\x09D!", "offset 3: unknown tag"),
        (b"T\x0cD", "offset 2: unknown command type 12"),
        (b"T\x03D\x01", "offset 3: cut short"),
        (b"T\x03Z", "offset 2: a Z"),
        (b"T\x04D\x00\x00\x00\x00\x01\x0b\x01", "offset 7: unknown argument kind 11"),
    ],
)
def test_a_bad_payload_names_the_offset(payload, problem):
    with pytest.raises(FormatError, match=problem):
        g.decode_payload(payload)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (g.Progress(256), "Progress.percent"),
        (g.FrameInfo(0, frame=-1), "FrameInfo.frame"),
        (g.File("a\0b", b""), "NUL"),
        (g.GameCommand(g.GameMessage(1001, ((Kind.LOCATION, 1.0),))), "GameCommand.message"),
        (g.File("big", bytes(500)), "wrap"),
    ],
)
def test_a_value_that_does_not_fit_is_named(bad, problem):
    with pytest.raises(ArgumentError, match=problem):
        g.encode_payload([bad])


@pytest.mark.parametrize("size", [*range(455, 465), 2000])
def test_a_command_of_any_size_gets_through(size):
    original = g.File("a", bytes(index % 251 for index in range(size)), relay=2, slot=1, id=9)
    sent = [g.decode_payload(g.encode_payload([part]))[0] for part in g.wrap(original, first_id=65535)]
    reassembler = g.Reassembler()
    results = sent if len(sent) == 1 else [reassembler.add(part) for part in [sent[-1], *sent[::-1]]]
    assert list(filter(None, results)) == [original]


def test_two_senders_may_wrap_the_same_id():
    files = [g.File("a", bytes([slot]) * 600, slot=slot, id=64001) for slot in (1, 2)]
    reassembler = g.Reassembler()
    chunks = [chunk for pair in zip(*(g.wrap(file, 1) for file in files), strict=True) for chunk in pair]
    assert [reassembler.add(chunk) for chunk in chunks] == [None, None, *files]


def test_reassembly_is_bounded():
    reassembler, chunk = g.Reassembler(), g.Wrapper(0, 0, 2, 20, 0, bytes(10))
    with pytest.raises(FormatError, match="limit"):
        reassembler.add(replace(chunk, total_bytes=2**32 - 1))
    for wrapped_id in range(70):
        reassembler.add(replace(chunk, wrapped_id=wrapped_id))
    assert reassembler.abandoned == 6


def test_the_gate_waits_then_runs_in_order():
    gate = g.FrameGate([0, 3], 812, local_slot=0)
    leave = g.PlayerLeave(3, frame=812, slot=3, id=1)
    theirs, ours = g.GameCommand(MOVE, frame=812, slot=3, id=2), g.GameCommand(MOVE, frame=812, id=9)
    assert all(map(gate.add, [g.FrameInfo(2, frame=812, slot=3), leave, leave, ours]))
    assert gate.poll() is g.Readiness.NOTREADY
    with pytest.raises(ArgumentError, match="frame 812 waits for slot 3: 2 announced, 1 seen"):
        gate.run()
    gate.add(theirs)
    assert (gate.poll(), gate.run()) == (g.Readiness.READY, [ours, theirs, leave])
    assert (gate.frame, gate.slots) == (813, {0})
    assert not any(map(gate.add, [ours, replace(ours, frame=813 + 258), replace(theirs, frame=813)]))


def test_an_excess_clears_every_remote_player_but_not_the_local_one():
    gate = g.FrameGate([0, 1, 2], 5, local_slot=0)
    for slot, count in enumerate([1, 1, 0]):
        gate.add(g.FrameInfo(count, frame=5, slot=slot))
        gate.add(g.GameCommand(MOVE, frame=5, slot=slot))
    assert [gate.poll(), gate.poll()] == ["RESEND", "NOTREADY"]
    assert [gate.status(slot).seen for slot in range(3)] == [1, 0, 0]


def test_a_forwarded_copy_executes_once():
    sent = g.GameCommand(MOVE, frame=5, relay=0xFD, slot=1, id=9)
    assert g.execution_order([sent, replace(sent, relay=4)]) == [sent]


def test_timing():
    assert [g.execution_frame(3, 10, last=32), g.execution_frame(23, 10, last=32)] == [32, 33]
    metrics = [
        g.RunAheadMetrics(0.5, 30),
        g.RunAheadMetrics(1.5, 20, slot=1),
        g.RunAheadMetrics(0.1, 20, slot=2),
    ]
    assert g.plan_run_ahead(metrics, 30) == g.RunAheadPlan(22, 20, 1, 22)


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 7))


def test_the_stored_replay_reads_and_is_written_alike():
    data = (SAMPLES / "three_players.rep").read_bytes()
    reader = g.ReplayReader(Trickle(data))
    assert (reader.header, list(reader), reader.complete) == (made_up.header(), made_up.records(), True)
    assert made_up.replay() == data


def test_a_long_replay_is_read_as_a_stream():
    records = [g.Record(frame, 2, MOVE) for frame in range(6000)]
    file = io.BytesIO(g.encode_replay_header(made_up.header()) + b"".join(map(g.encode_record, records)))
    reader = g.ReplayReader(file)
    assert next(iter(reader)) == records[0]
    assert file.tell() < len(file.getvalue()) / 2
    assert list(reader) == records[1:]


def test_a_replay_cut_anywhere_gives_its_whole_records():
    data, records = made_up.replay(), made_up.records()
    ends = [len(g.encode_replay_header(made_up.header()))]
    for record in records:
        ends.append(ends[-1] + len(g.encode_record(record)))
    for size in range(ends[0]):
        with pytest.raises(FormatError, match="offset"):
            g.ReplayReader(io.BytesIO(data[:size]))
    for size in range(ends[0], len(data)):
        reader, count = g.ReplayReader(io.BytesIO(data[:size])), sum(end <= size for end in ends) - 1
        assert (list(reader), reader.complete, reader.leftover_bytes) == (
            records[:count],
            False,
            size - ends[count],
        )


def test_zeros_at_the_end_are_a_cut_but_in_the_middle_are_damage():
    start = made_up.replay()[:-13]
    reader = g.ReplayReader(io.BytesIO(start + bytes(70_000)))
    assert (list(reader), reader.complete, reader.leftover_bytes) == (made_up.records()[:-1], False, 70_000)
    with pytest.raises(FormatError, match=f"offset {len(start)}"):
        list(g.ReplayReader(io.BytesIO(start + bytes(70_000) + b"!")))


def test_a_minority_a_tie_and_a_missing_report_are_told_apart():
    found = g.compare_logic_crcs(
        made_up.records({(111, 3): None, (211, 2): crc(1), (311, 2): crc(1), (311, 4): None})
    )
    assert [(m.frame, m.players, m.tie) for m in found.mismatches] == [
        (211, (2,), False),
        (311, (2, 3), True),
    ]
    assert found.missing == [g.MissingCrc(111, (3,)), g.MissingCrc(311, (4,))]


def test_a_player_who_quit_owes_no_report():
    assert g.compare_logic_crcs(made_up.records({(250, 4): QUIT, (311, 4): None})).missing == []


def test_replay_command_names_the_minority(run):
    data = made_up.replay({(211, 3): crc(7)})
    shown = run("generals replay", data)
    assert shown.status == 1
    assert "differ are on frame 211" in shown.out
    assert "In the minority: green (player 3)" in shown.out
    (found,) = run("generals replay --json", data).objects
    assert (found["frames"], found["records"], found["crc_frames"]) == (1800, 11, 3)
    assert [(item["frame"], item["players"]) for item in found["mismatches"]] == [(211, [3])]
    assert [(player["commands"], player["apm"]) for player in found["players"]] == [(1, 1.0), (0, 0), (0, 0)]


def test_replay_command_notices_a_player_who_never_reports(run):
    shown = run("generals replay", made_up.replay({(frame, 4): None for frame in (111, 211, 311)}))
    assert shown.status == 0
    assert "Missing logic CRC reports on 3 frame(s), first on frame 111 from blue" in shown.out


def test_replay_command_reads_a_crashed_recording_and_goes_on_past_a_bad_file(run):
    shown = run("generals replay --json", b"PK\x03\x04", "absent.rep", made_up.replay(frames=0)[:-20])
    (found,) = shown.objects
    assert (found["frames"], found["records"], found["complete"], found["missing"]) == (311, 9, False, [])
    assert shown.status == 2
    assert "offset 0: not a Generals replay" in shown.error
    assert "cannot read absent.rep" in shown.error
    assert "cut off" in run("generals replay", made_up.replay()[:-20]).out


def test_names_print_safely(run):
    out = run("generals replay", made_up.replay(names=["玩家", "\x1b[2J[b]\n", "\udcff\u202e"])).out
    assert all(name in out for name in ["玩家", r"\x1b[2J[b]\n", r"\udcff\u202e"])
