"""Whatever the bytes, a parser returns or raises FormatError. Noise alone stops at the first check, so each
also gets a good input with pieces of noise spliced in."""

import io
import re
from contextlib import suppress
from pathlib import Path

import dpkt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.classic import made_up, test_decode, test_outpost2
from tickwire.base.errors import FormatError
from tickwire.classic import generals, outpost2
from tickwire.cli.classic import captures, hexdumps, links


def read_commands(data):
    reassembler = generals.Reassembler()
    for command in generals.decode_payload(data):
        if isinstance(command, generals.Wrapper):
            reassembler.add(command)


def read_replay(data):
    reader = generals.ReplayReader(io.BytesIO(data))
    generals.compare_logic_crcs(reader, [player.index for player in reader.header.players])


def read_capture(data):
    start, file = data[: captures.SNIFF_BYTES], io.BytesIO(data[captures.SNIFF_BYTES :])
    for frame in captures.read_frames(start, file) if captures.is_capture(start) else ():
        links.udp_in(frame.data, frame.link_type)


def read_hex(data):
    hexdumps.read_hex(hexdumps.decode_text(data), generals.has_magic)


FRAMES = [made_up.ethernet(data) for data in test_decode.DATAGRAMS[:2]]
MOVE = generals.GameCommand(made_up.MOVE, frame=1)
CHUNK = generals.Wrapper(1, 0, 1, 3, 0, b"T\x09D")
PLAYERS = outpost2.encode_control(test_outpost2.MESSAGES["players_list"])
CASES = {
    "generals datagram": (generals.decode_datagram, made_up.datagram(MOVE)),
    "generals payload": (read_commands, generals.encode_payload([MOVE, CHUNK, *test_decode.COMMANDS[:2]])),
    "replay": (read_replay, made_up.replay()),
    "outpost2 packet": (outpost2.decode_packet, test_outpost2.datagram(outpost2.StartGame())),
    "control": (outpost2.decode_control, PLAYERS),
    "engine": (
        outpost2.decode_engine,
        outpost2.encode_engine(test_outpost2.MESSAGES["game_turn_nop_then_chat"]),
    ),
    "discovery": (outpost2.decode_discovery, outpost2.encode_discovery(test_outpost2.DISCOVERY[0])),
    "pcap": (read_capture, made_up.capture(FRAMES)),
    "pcapng": (read_capture, made_up.capture(FRAMES, module=dpkt.pcapng)),
    "frame": (links.udp_in_any_link, FRAMES[0]),
    "plain hex": (read_hex, test_decode.FORMS["c array"](FRAMES[0]).encode()),
    "dump": (read_hex, test_decode.wireshark(FRAMES[0]).encode()),
}
splices = st.lists(
    st.tuples(st.integers(0, 999), st.binary(max_size=4), st.booleans()), min_size=1, max_size=3
)


def spliced(good, edits):
    data = bytearray(good)
    for place, noise, keep_length in edits:
        at = place % len(good)
        data[at : at + (len(noise) if keep_length else 2)] = noise
    return bytes(data)


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=40)
@given(st.binary(max_size=80), splices)
def test_only_format_errors(name, noise, edits):
    parse, good = CASES[name]
    parse(good)
    for data in (noise, spliced(good, edits), good[: edits[0][0] % len(good)]):
        with suppress(FormatError):
            parse(data)


@settings(max_examples=40)
@given(st.binary(max_size=80), splices)
def test_the_receiver_accounts_for_any_datagram(noise, edits):
    receiver = outpost2.Receiver(test_outpost2.GUEST)
    packets = [
        outpost2.encode_packet(outpost2.Packet(1, 0, 1, data)) for data in (noise, spliced(PLAYERS, edits))
    ]
    for data in (noise, *packets):
        receipt = receiver.receive(data)
        assert receipt.dropped or receipt.control or receiver.pop()


@pytest.mark.parametrize("package", [generals, outpost2])
def test_the_docs_list_every_public_name(package):
    page = (Path(__file__).parents[2] / "docs" / "internals" / "classic.md").read_text(encoding="utf-8")
    assert set(package.__all__) <= set(re.findall(r"`(\w+)", page))
