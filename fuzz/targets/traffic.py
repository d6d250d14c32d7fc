"""Hex dumps and packet captures, through the whole of `generals decode` and `outpost2 decode`."""

import io
import struct
import tempfile
import textwrap
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from fuzz.inputs import accepts
from fuzz.targets.classic import LOGIC_CRC, MOVE, outpost2_seeds
from tickwire.base.errors import FormatError
from tickwire.classic import generals
from tickwire.cli.classic import generals_decode, outpost2_decode
from tickwire.cli.classic.captures import is_capture
from tickwire.cli.classic.printing import Printer

ETHERNET, RAW_IP = 1, 101
GENERALS_PORT, OUTPOST2_PORT = 8088, 47800


def hexdump(data):
    return not is_capture(data) and _decode(data)


def hexdump_seeds():
    datagrams = [data for data, _ in _datagrams()]
    frame = _ethernet(datagrams[0], GENERALS_PORT)
    plain = "\n".join(data.hex(" ") for data in datagrams)
    texts = [
        f"From the host:\n{plain}  # twice\n",
        textwrap.fill(frame.hex(), 60),
        "char a[] = { /* 1 */\n" + textwrap.fill(", ".join(map(hex, datagrams[0]))) + "};",
        "b'" + "".join(f"\\x{byte:02x}" for byte in datagrams[0]) + "'",
        "\n\n".join(_dump(data, "{:04x}   {:47}   {}", 1) for data in (frame, datagrams[-1])),
        _dump(datagrams[0], "\x1b[1m{:08x}: \x1b[0m{:39}  {}", 2),
        _dump(bytes(16), "{:08x}  {:48}  |{}|", 1) + "\n*\n00000040\n",
    ]
    return [*(text.encode() for text in texts), plain.encode("utf-16")]


def capture(data):
    return is_capture(data) and _decode(data)


def capture_seeds():
    import dpkt

    frames = [_ethernet(*each) for each in _datagrams()]
    files = []
    for module in (dpkt.pcap, dpkt.pcapng):
        writer = module.Writer(file := io.BytesIO(), linktype=ETHERNET)
        for seconds, frame in enumerate(frames):
            writer.writepkt(frame, ts=seconds)
        files.append(file.getvalue())
    blocks, ipv6 = dpkt.pcapng, _ipv6(*_datagrams()[0])
    nanoseconds = [
        blocks.PcapngOption(code=blocks.PCAPNG_OPT_IF_TSRESOL, data=b"\x09"),
        blocks.PcapngOption(),
    ]
    big_endian_section = [
        blocks.SectionHeaderBlock(),
        blocks.InterfaceDescriptionBlock(linktype=RAW_IP, opts=nanoseconds),
        blocks.EnhancedPacketBlock(pkt_data=ipv6),
        blocks.PacketBlock(pkt_data=ipv6),
    ]
    size = 16 + len(ipv6)
    simple_block = struct.pack(f">III{len(ipv6)}sI", blocks.PCAPNG_BT_SPB, size, len(ipv6), ipv6, size)
    return [*files, b"".join(map(bytes, big_endian_section)) + simple_block]


def _decode(data):
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()) as printed:
        path = Path(folder, "traffic")
        path.write_bytes(data)
        printer = Printer(as_json=len(data) % 2 == 0)
        accepted = [
            accepts(partial(game.decode, printer=printer), [str(path)], FormatError)
            for game in (generals_decode, outpost2_decode)
        ]
    assert "\x1b" not in printed.getvalue(), "traffic can send escapes to the terminal"
    return any(accepted)


def _datagrams():
    """Pairs of a datagram and its port: a Generals frame that stalls and recovers, then Outpost 2."""
    payloads = [
        [generals.FrameInfo(2, frame=31, slot=1, id=1), generals.GameCommand(MOVE, frame=31, slot=1, id=2)],
        [generals.FrameInfo(0, frame=31, slot=0, id=1)],
        [generals.GameCommand(LOGIC_CRC, frame=31, slot=1, id=3)],
    ]
    sealed = [generals.encode_datagram(generals.encode_payload(commands)) for commands in payloads]
    return [*((data, GENERALS_PORT) for data in sealed), (outpost2_seeds()[0], OUTPOST2_PORT)]


def _dump(data, row_format, group_bytes):
    rows = [(at, data[at : at + 16]) for at in range(0, len(data), 16)]
    return "\n".join(row_format.format(at, row.hex(" ", -group_bytes), _column(row)) for at, row in rows)


def _column(row):
    return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)


def _udp(data, port):
    return struct.pack(">HHHxx", port, port, 8 + len(data)) + data


def _ethernet(data, port):
    udp = _udp(data, port)
    return struct.pack(">12xHBxH5xB10x", 0x0800, 0x45, 20 + len(udp), 17) + udp


def _ipv6(data, port):
    udp = _udp(data, port)
    return struct.pack(">B3xHB33x", 0x60, len(udp), 17) + udp
