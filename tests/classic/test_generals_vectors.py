"""Against the output of the game's own source, compiled, and against real replays."""

import io
import json
from collections import Counter
from dataclasses import asdict, fields

import pytest

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.classic import generals as g

TYPES = {kind.number: kind for kind in vars(g).values() if isinstance(kind, type) and hasattr(kind, "tags")}
OUR_NAMES = {
    "original_player": "original_slot", "average_latency": "latency_seconds", "average_fps": "fps",
    "slot": "target_slot", "player": "slot", "player_mask": "recipients", "total_length": "total_bytes",
    "progress": "percent", "frame_to_resend": "first_frame", "new_frame": "resumed_frame",
}  # fmt: skip
unhex = bytes.fromhex


@pytest.fixture
def vectors(shared_data):
    return json.loads((shared_data / "generals" / "vectors.json").read_bytes())["from_compiled_original"]


def build(case, carried_only=False):
    kind = TYPES[case["type"]]
    assert kind.name == case["name"]
    values = {OUR_NAMES.get(key, key): value for key, value in case.items()}
    values["data"] = unhex(case.get("data_hex", ""))
    values["stuck_frame"] = case.get("disconnect_frame")
    if "args" in case:
        arguments = [
            (g.ArgumentKind[k.upper()], tuple(v) if isinstance(v, list) else v) for k, v in case["args"]
        ]
        values["message"] = g.GameMessage(case["message_type"], tuple(arguments))
    for name, tag in {"frame": "F", "relay": "R", "id": "C"}.items():
        if carried_only and tag not in kind.tags:
            values[name] = 0
    return kind(**{field.name: values[field.name] for field in fields(kind)})


def assert_decodes(case):
    decoded = g.decode_payload(g.decode_datagram(unhex(case["datagram_hex"])))
    assert set(decoded) == {build(command, carried_only=True) for command in case["decoded"]}


def test_checksums_and_scrambling(vectors):
    for case in vectors["transport_crc"]:
        assert g.packet_checksum(unhex(case["input_hex"])) == case["crc"]
    for case in vectors["state_checksum"]:
        assert g.state_checksum(map(unhex, case["writes_hex"])) == case["checksum"]
    for case in vectors["scramble"]:
        assert g.scramble(unhex(case["plain_hex"])).hex() == case["scrambled_hex"]
        assert g.unscramble(unhex(case["scrambled_hex"])).hex() == case["plain_hex"]


@pytest.mark.parametrize(
    ("group", "convert", "given", "wanted", "refusal"),
    [
        ("datagram_send", g.encode_datagram, "payload_hex", "datagram_hex", ArgumentError),
        ("datagram_receive", g.decode_datagram, "datagram_hex", "payload_hex", FormatError),
    ],
)
def test_datagrams(vectors, group, convert, given, wanted, refusal):
    for case in vectors[group]:
        if case[wanted] is None:
            with pytest.raises(refusal):
                convert(unhex(case[given]))
        else:
            assert convert(unhex(case[given])).hex() == case[wanted]


def test_type_flags_and_message_names(vectors):
    assert set(range(31)) - TYPES.keys() == {12, 13, 22, 30}
    for number, kind in TYPES.items():
        case = vectors["type_flags"][number]
        assert kind.needs_ack == case["needs_ack"] == case["needs_id"]
        assert (kind.synchronized, kind.direct) == (case["synchronized"], case["direct_send"])
    for name, number in vectors["game_message_numbers"].items():
        assert "NETWORK_MESSAGES" in name or g.GameMessage(number).name == name.removeprefix("MSG_")


@pytest.mark.parametrize("group", ["single", "game_arguments", "sequences", "quirks"])
def test_payloads(vectors, group):
    for case in vectors[f"packet_{group}"]:
        writer = g.PayloadWriter()
        assert sum(writer.add(build(command)) for command in case["commands"]) == case["accepted"]
        assert writer.payload.hex() == case["payload_hex"], case["case"]
        if case["accepted"]:
            assert g.encode_datagram(writer.payload).hex() == case["datagram_hex"]
            assert_decodes(case)


def test_standalone_form(vectors):
    for case in vectors["standalone_form"]:
        assert g.encode_standalone(build(case["command"])).hex() == case["bytes_hex"]


def test_what_a_connection_sends(vectors):
    for case in vectors["connection"]:
        queued = [build(command) for command in case["queued"]]
        sent = [datagram for send in case["sends"] for datagram in send["datagrams"]]
        for datagram in sent:
            assert_decodes(datagram)
        if case["case"].startswith("wrapped"):
            chunks = g.wrap(queued[0], first_id=sent[0]["decoded"][0]["id"])
            assert {g.encode_payload([chunk]).hex() for chunk in chunks} == {d["payload_hex"] for d in sent}
            reassembler = g.Reassembler()
            assert [reassembler.add(chunk) for chunk in chunks][-1] == queued[0]
        elif "sorted" in case["case"]:
            assert g.encode_payload(g.execution_order(queued)).hex() == sent[0]["payload_hex"]
        elif "477" in case["case"]:
            assert len(g.wrap(queued[0], first_id=1)) == 2  # The game loses this command.


def test_order_and_readiness(vectors):
    for case in vectors["ordering"]:
        assert g.execution_order(map(build, case["inserted"])) == list(map(build, case["result"]))
    for case in vectors["frame_readiness"]:
        gate = g.FrameGate([1], 40)
        if case["announced"] is not None:
            gate.add(g.FrameInfo(case["announced"], frame=40, slot=1))
        for number in case["received_ids"]:
            gate.add(g.GameCommand(g.GameMessage(1001), frame=40, slot=1, id=number))
        assert (gate.poll(), gate.status(1).seen) == (case["result"], case["held_after"])


def test_timing(vectors):
    last = vectors["execution_frame"][0]["initial_last"]
    for call in vectors["execution_frame"][0]["calls"]:
        last = g.execution_frame(call["logic_frame"], call["run_ahead"], last)
        assert last == call["result"]
    for case in vectors["run_ahead"]:
        metrics = [
            g.RunAheadMetrics(s["latency_s"], s["fps"], slot=slot) for slot, s in enumerate(case["slots"])
        ]
        limits = {"slack_percent": case["slack_percent"], "fps_limit": case["fps_limit"]}
        others, slowest = case["commands"]
        assert g.plan_run_ahead(metrics, case["current_frame_rate"], **limits) == g.RunAheadPlan(
            others["run_ahead"],
            others["frame_rate"],
            slowest["relay"].bit_length() - 1,
            slowest["frame_rate"],
        )


@pytest.mark.parametrize("index", range(7))
def test_real_replays(shared_data, run, index):
    folder = shared_data / "generals" / "replays"
    case = json.loads((folder / "expected.json").read_bytes())[index]
    data, observed = (folder / case["file"]).read_bytes(), case["observed"]
    reader = g.ReplayReader(io.BytesIO(data))
    records, header = list(reader), g.encode_replay_header(reader.header)
    assert json.loads(json.dumps(asdict(reader.header))) | {"header_bytes": len(header)} == observed["header"]
    assert header + b"".join(map(g.encode_record, records)) == data
    assert Counter(str(record.message.number) for record in records) == observed["records_by_type"]
    first = [[r.player, r.message.logic_crc] for r in records if r.frame == observed["first_crc"]["frame"]]
    assert [pair for pair in first if pair[1] is not None] == observed["first_crc"]["values"]

    (shown,) = run("generals replay --json", folder / case["file"]).objects
    assert (shown["frames"], shown["complete"]) == (observed["header"]["frames"], True)
    assert (shown["records"], shown["crc_frames"]) == (observed["records"], observed["crc_frames"])
    assert [player["index"] for player in shown["players"] if player["human"]] == observed["crc_players"]
    assert shown["mismatches"] == shown["missing"] == observed["disagreeing_frames"]
