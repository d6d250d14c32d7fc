"""`decode`: hex as people paste it, captures, and the explanation of stalls."""

import struct
import sys
import textwrap
from pathlib import Path

import dpkt
import pytest

from tests.classic import made_up
from tests.classic.made_up import MOVE, capture, crc, datagram, ethernet, ip
from tickwire.classic import generals as g

SAMPLES = Path(__file__).parent / "samples"
# The second datagram fills its rows of a dump exactly.
COMMANDS = [
    g.FrameInfo(2, frame=812, relay=1, slot=3, id=7),
    g.File("abcdefghijkl", b"1", slot=3, id=8),
    g.File("x", b"\0" * 8 + b"ab 12 cd" * 6 + b"1234", slot=3, id=9),
]
DATAGRAMS = [datagram(command) for command in COMMANDS]


def dump(data, offset, cells, column, start=0):
    rows = [(start + at, data[at : at + 16]) for at in range(0, len(data), 16)]
    return "\n".join(
        offset.format(at) + cells(row) + column.format("".join(chr(b) if 32 <= b < 127 else "." for b in row))
        for at, row in rows
    )


def wireshark(data, start=0, offset="{:04x}   "):
    return dump(data, offset, lambda row: row.hex(" ").ljust(47), "   {}", start)


FORMS = {
    "plain": bytes.hex,
    "upper spaced": lambda data: data.hex(" ").upper(),
    "words": lambda data: data.hex(" ", -2),
    "colons": lambda data: data.hex(":"),
    "dashes": lambda data: data.hex("-"),
    "no-break spaces": lambda data: data.hex(" ").replace(" ", "\xa0"),
    "one prefix": lambda data: "0x" + data.hex(),
    "prefixes": lambda data: " ".join(map(hex, data)),
    "escapes": lambda data: "b'" + "".join(f"\\x{byte:02x}" for byte in data) + "'",
    "c array": lambda data: (
        "char pkt[] = { /* 1 */\n" + textwrap.fill(", ".join(map("0x{:02x}".format, data))) + "};"
    ),
    "xxd -p": lambda data: textwrap.fill(data.hex(), 60),
    "rows of 16": lambda data: textwrap.fill(data.hex(" "), 48),
    "titled": lambda data: f"From the host, at 12:00:\n```\n{data.hex()}  # seen twice\n```",
    "xxd": lambda data: dump(data, "{:08x}: ", lambda row: row.hex(" ", -2).ljust(39), "  {}"),
    "hexdump -C": lambda data: (
        dump(data, "{:08x}  ", lambda row: row.hex(" ").ljust(48), "  |{}|") + f"\n{len(data):08x}"
    ),
    "od": lambda data: dump(data, "{:06x} ", lambda row: row.hex(" "), "") + f"\n{len(data):06x}",
    "xxd -c 12": lambda data: "\n".join(
        f"{at:08x}: {data[at : at + 12].hex(' ', -2)}" for at in range(0, len(data), 12)
    ),
    "xxd -i": lambda data: FORMS["c array"](data) + f"\nunsigned int pkt_len = {len(data)};",
    "in colour": lambda data: "\x1b[1;32m" + FORMS["xxd"](data).replace(": ", ": \x1b[0m"),
    "with a remark": lambda data: wireshark(data).replace("\n", "  <- вот здесь\n", 1),
    "wireshark": wireshark,
    "wireshark, whole frame": lambda data: "Frame 1: 60 bytes on wire\n\n" + wireshark(ethernet(data)),
    "whole frame": lambda data: ethernet(data).hex(),
    "tcpdump -X": lambda data: (
        "12:00:00.000000 IP 192.0.2.1.8088 > 192.0.2.2.8088: UDP\n"
        + dump(ip(data), "\t0x{:04x}:  ", lambda row: row.hex(" ", -2).ljust(39), "  {}")
    ),
}


def commands_in(shown):
    assert shown.status == 0, shown
    return [item["commands"] for item in shown.objects[:-1]]


@pytest.fixture
def expected(run):
    found = commands_in(run("generals decode --json", SAMPLES / "three_datagrams.hex"))
    assert [commands[0]["id"] for commands in found] == [7, 8, 9]
    return found


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_hex(run, expected, form):
    for separator in ("\n", "\n\n"):
        text = separator.join(map(FORMS[form], DATAGRAMS))
        assert commands_in(run("generals decode --json", text.encode())) == expected


def test_a_followed_stream_counts_on_between_datagrams(run, expected):
    starts = [sum(map(len, DATAGRAMS[:index])) for index in range(3)]
    text = "\n".join(
        wireshark(data, start, "{:08X}  ") for data, start in zip(DATAGRAMS, starts, strict=True)
    )
    assert commands_in(run("generals decode --json", text.encode())) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(run, expected, encoding):
    text = "# café\r\n" + "\n".join(map(wireshark, DATAGRAMS)).replace("\n", "\r\n")
    assert commands_in(run("generals decode --json", stdin=text.encode(encoding))) == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_a_text_column_of_accents_and_signs_is_still_text(run, expected, encoding):
    def column(row):
        return "".join(chr(byte) if 32 <= byte < 127 or byte > 0xA0 else "." for byte in row)

    rows = [(at, data[at : at + 16]) for data in DATAGRAMS for at in range(0, len(data), 16)]
    text = "\n".join(f"{at:04x}   {row.hex(' '):47}   {column(row)}" for at, row in rows)
    assert commands_in(run("generals decode --json", stdin=text.encode(encoding))) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_colour_codes_and_accents_together_are_still_text(run, expected, encoding):
    text = "# café\n" + "\n".join(map(FORMS["in colour"], DATAGRAMS))
    assert commands_in(run("generals decode --json", stdin=text.encode(encoding))) == expected


@pytest.mark.parametrize("form", ["plain", "xxd -p", "rows of 16"])
@pytest.mark.parametrize("framed", [ethernet, ip])
def test_a_pasted_frame_does_not_swallow_the_next(run, form, framed):
    for size in range(9, 17):
        sent = [datagram(g.File("a", bytes(size - 9), id=number)) for number in (2, 3, 4)]
        shown = run("generals decode --json", "\n".join(FORMS[form](framed(data)) for data in sent).encode())
        assert [commands[0]["id"] for commands in commands_in(shown)] == [2, 3, 4]


def test_pasted_frames_skip_and_count_other_traffic(run, expected):
    tcp = bytes(12) + b"\x08\x00" + bytes(dpkt.ip.IP(p=6, data=dpkt.tcp.TCP()))
    arp = bytes(12) + b"\x08\x06" + bytes(dpkt.arp.ARP())
    text = "\n".join(map(wireshark, [tcp, arp, ethernet(DATAGRAMS[1]) + bytes(50)]))
    shown = run("generals decode --json", text.encode())
    assert commands_in(shown) == expected[1:2]
    assert shown.objects[-1]["skipped"] == {"not UDP": 2, "byte(s) past the end of a frame": 50}


@pytest.mark.parametrize("form", ["xxd", "rows of 16"])
def test_zeros_that_leave_the_checksum_alone_do_not_end_a_datagram(run, form):
    data = datagram(g.File("abcdefghijklmnop", bytes(66), id=1))
    assert g.decode_datagram(data[:32])
    assert len(commands_in(run("generals decode --json", FORMS[form](data).encode()))) == 1


@pytest.mark.parametrize("filler", ["\r", " ", "/* "])
def test_long_filler_does_not_hang(run, expected, filler):
    # Patterns that rescan the rest of a line from each character would take many minutes over this.
    for form in ("plain", "xxd"):
        text = f"{FORMS[form](DATAGRAMS[0])}\n{filler * 200_000}z"
        assert commands_in(run("generals decode --json", text.encode())) == expected[:1]


def test_a_good_checksum_ends_a_datagram_that_is_malformed(run):
    line = g.encode_datagram(b"?" * 10).hex()
    assert run("generals decode --json", line, line).objects[-1]["malformed"] == 2


def test_a_file_name_cannot_add_a_line(run):
    assert run("generals replay", "a\nb.rep").error.count("\n") == 1


def test_a_typo_in_an_argument_is_not_a_missing_file(run):
    assert "column 19" in run("generals decode 0000d28609540df252O244").error
    assert "cannot read" in run("generals decode 202401011200.pcap").error


def test_hex_as_arguments_and_without_dpkt(run, expected, monkeypatch):
    file, frame = capture([ethernet(DATAGRAMS[0])]), ethernet(DATAGRAMS[0])
    monkeypatch.setitem(sys.modules, "dpkt", None)
    assert commands_in(run("generals decode --json", *frame.hex(" ").split())) == expected[:1]
    assert commands_in(run("generals decode --json", *map(bytes.hex, DATAGRAMS))) == expected
    assert "pip install dpkt" in run("generals decode", file).error


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "found neither"),
        (b"hello, world", "found neither"),
        (b"0000d28609540df2520244\n0000d28609540df252O244", "line 2, column 19"),
        (b"0000d28609540df252024", "odd number"),
        (b"0000  00 00 d2 8g 09 54 0d f2   ........", "line 1, column 17"),
        (b"0000 " + b" 11" * 16 + b"\n0020  11", "line 2: offset 0x20 where 0x10 is due"),
        (b"\x1f\x8b\x08", "gzip"),
        (bytes(range(255)), "save it as UTF-8"),
        (made_up.replay(), "generals replay"),
        (capture([]) + b"\xff" * 16, "offset 24: damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_says_where(run, content, problem):
    shown = run("generals decode", content)
    assert shown.status == 2
    assert problem in shown.error


LINKS = {
    "ethernet": (1, bytes(12) + b"\x08\x00"),
    "two vlans": (1, bytes(12) + b"\x88\xa8\x00\x01\x81\x00\x00\x02\x08\x00"),
    "cooked": (113, bytes(14) + b"\x08\x00"),
    "cooked 2": (276, b"\x08\x00" + bytes(18)),
    "loopback": (0, b"\x02\x00\x00\x00"),
    "raw": (101, b""),
}


@pytest.mark.parametrize("module", [dpkt.pcap, dpkt.pcapng])
@pytest.mark.parametrize("link", LINKS)
def test_captures_skip_and_count_other_traffic(run, expected, module, link):
    link_type, prefix = LINKS[link]
    packets = [
        ip(b"a name query", 53),
        bytes(40),
        ip(DATAGRAMS[0])[:-3],
        *(ip(data, 1234) for data in DATAGRAMS),
    ]
    shown = run("generals decode --json", capture([prefix + packet for packet in packets], link_type, module))
    assert commands_in(shown) == expected
    assert [shown.objects[0][key] for key in ("packet", "seconds", "from")] == [4, 0.03, "192.0.2.1:1234"]
    assert list(shown.objects[-1]["skipped"].values()) == [1, 1, 1]


def test_a_cut_off_capture_with_two_kinds_of_link(run, expected):
    first = capture([ethernet(DATAGRAMS[0])], 1, dpkt.pcapng)
    interface = dpkt.pcapng.InterfaceDescriptionBlockLE(linktype=101)
    blocks = [dpkt.pcapng.EnhancedPacketBlockLE(iface_id=1, pkt_data=ip(data)) for data in DATAGRAMS[1:]]
    shown = run("generals decode --json", first + b"".join(map(bytes, [interface, *blocks]))[:-5])
    assert commands_in(shown) == expected[:2]
    assert "cut off" in shown.objects[-1]["notes"][0]


def test_each_interface_has_its_own_offset_in_time(run):
    def block(kind, body):
        size = struct.pack("<I", len(body) + 12)
        return struct.pack("<I", kind) + size + body + size

    data = capture([], 1, dpkt.pcapng)
    for number, (offset, microseconds) in enumerate([(1000, 0), (-5, 1_007_000_000)], 1):
        data += block(1, struct.pack("<HHIHHqI", 101, 0, 0, 14, 8, offset, 0))
        data += bytes(
            dpkt.pcapng.EnhancedPacketBlockLE(iface_id=number, ts_low=microseconds, pkt_data=ip(DATAGRAMS[0]))
        )
    shown = run("generals decode --json", data)
    assert [each["seconds"] for each in shown.objects[:2]] == [0, 2]


def stalls_in(run, *timed):
    frames = [ethernet(datagram(command)) for _, command in timed]
    summary = run("generals decode --json", capture(frames, times=[time for time, _ in timed])).objects[-1]
    return [(stall["text"], stall["outcome"]) for stall in summary["stalls"]]


def quiet(frames, slots=(0, 3)):
    return [(frame / 30, g.FrameInfo(0, frame=frame, slot=slot)) for frame in frames for slot in slots]


def move(number, frame=812):
    return g.GameCommand(MOVE, frame=frame, slot=3, id=number)


def test_stalls_are_explained(run):
    short = [*quiet([811]), *quiet([812], [0]), (27.1, COMMANDS[0]), (27.1, move(1)), (27.2, move(1))]
    waits = "frame 812 waits for slot 3: 2 announced, 1 seen"
    assert stalls_in(run, *short) == [(waits, "waiting")]
    assert stalls_in(run, *short, (29.1, move(2))) == [(waits, "recovered")]
    assert stalls_in(run, *short, (27.3, move(2)), (29.3, move(2))) == []
    assert stalls_in(run, *short, *quiet(range(813, 950))) == [(waits, "uncaptured")]
    assert stalls_in(run, *short, (90, g.DisconnectPlayer(3, 812)), *quiet([813], [0])) == [
        (waits, "dropped")
    ]
    assert stalls_in(run, *short, (28, move(2)), (28, move(3))) == [
        ("frame 812 needs a resend from slot 3: 2 announced, 3 seen", "resend")
    ]


def test_silence_is_one_stall_and_leaving_is_none(run):
    alone = quiet(range(11, 20), [0])
    assert stalls_in(run, *quiet([10]), *alone) == [
        ("frame 11 waits for slot 3: no count announced, 0 seen", "waiting")
    ]
    leaving = [(0, g.FrameInfo(1, frame=10, slot=3)), (0, g.PlayerLeave(3, frame=10, slot=3))]
    assert stalls_in(run, *leaving, *quiet([10], [0]), *alone) == []
    assert len(stalls_in(run, *quiet([1, 2**32 - 1]))) == 2


def test_a_wrapped_command_counts_once(run):
    selection = g.GameMessage(1001, ((g.ArgumentKind.OBJECT_ID, 5),) * 200)
    chunks = g.wrap(g.GameCommand(selection, frame=812, slot=3, id=1), first_id=2)
    shown = run("generals decode", *(datagram(command).hex() for command in [COMMANDS[0], *chunks, *chunks]))
    assert "reassembled: GAMECOMMAND" in shown.out
    assert "frame 812 waits for slot 3: 2 announced, 1 seen" in shown.out


def test_a_bad_packet_crc_is_not_a_logic_crc_mismatch(run):
    reports = [
        datagram(g.GameCommand(crc(value), frame=111, slot=slot)) for slot, value in enumerate([5, 6, 5])
    ]
    diverged = run("generals decode", *map(bytes.hex, reports))
    damaged = run("generals decode", reports[0].hex(), reports[1][:-1].hex() + "ff", reports[2].hex())
    assert (diverged.status, damaged.status) == (1, 1)
    assert "In the minority: slot 1" in diverged.out
    assert "packet CRC" not in diverged.out
    assert "bad packet CRC" in damaged.out
    assert "mismatch" not in damaged.out


def test_odd_values_stay_text_and_json(run):
    nan = g.GameMessage(1068, ((g.ArgumentKind.REAL, float("nan")),))
    text = datagram(g.Chat("\x1b[2J\ud800", 1), g.GameCommand(nan)).hex()
    assert r'text="\x1b[2J\ud800"' in run("generals decode", text).out
    assert run("generals decode --json", text).objects[0]["commands"][1]["arguments"] == [["real", "nan"]]
