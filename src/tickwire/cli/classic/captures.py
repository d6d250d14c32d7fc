"""Reads pcap and pcapng files as a stream.

dpkt parses the records. Its own readers are not used, because they give every pcapng interface the first
one's link type, trust any length, and cannot tell that a file is cut off.
"""

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from tickwire.base.errors import Error, FormatError

# The same ceiling as Wireshark's for one block.
MAX_BLOCK_BYTES = 128 << 20

_PCAPNG_MAGIC = b"\n\r\r\n"
_PCAP_MAGICS = [bytes.fromhex(magic) for magic in ("a1b2c3d4", "a1b23c4d", "a1b2cd34")]
_BYTE_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
_LEAST_BLOCK_BYTES = SNIFF_BYTES = 12


class Frame(NamedTuple):
    seconds: float | None
    link_type: int
    data: bytes


class CutOffError(FormatError):
    """The capture ends inside a record. All frames before it are good."""


def is_capture(start: bytes) -> bool:
    is_pcapng = start[:4] == _PCAPNG_MAGIC and start[8:12] in _BYTE_ORDERS
    return is_pcapng or start[:4] in _PCAP_MAGICS or start[:4][::-1] in _PCAP_MAGICS


def read_frames(start: bytes, file: BinaryIO) -> Iterator[Frame]:
    """`start` is the first SNIFF_BYTES, which were read from `file` to recognise it."""
    try:
        import dpkt
    except ImportError:
        raise Error(
            "reading a capture needs dpkt. Install it with: pip install dpkt (hex works without it)"
        ) from None
    stream = _Stream(start, file)
    try:
        yield from _pcapng(stream, dpkt.pcapng) if start[:4] == _PCAPNG_MAGIC else _pcap(stream, dpkt.pcap)
    except (dpkt.Error, struct.error, ValueError, IndexError):
        raise stream.damaged("a record that cannot be parsed") from None


class _Stream:
    def __init__(self, start: bytes, file: BinaryIO) -> None:
        self._ahead, self._file = start, file
        self._offset = self._record_offset = 0

    def has_record(self) -> bool:
        self._record_offset = self._offset
        self._ahead = self._ahead or self._file.read(1)
        return bool(self._ahead)

    def take(self, size: int) -> bytes:
        if not 0 <= size <= MAX_BLOCK_BYTES:
            raise self.damaged("a record of impossible length")
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        data += self._file.read(size - len(data))
        if len(data) < size:
            raise CutOffError(f"capture, offset {self._record_offset}: cut off inside a record")
        self._offset += size
        return data

    def damaged(self, problem: str) -> FormatError:
        return FormatError(f"capture, offset {self._record_offset}: damaged, {problem}")


def _pcap(stream: _Stream, pcap: Any) -> Iterator[Frame]:
    start = stream.take(pcap.FileHdr.__hdr_len__)
    header = (pcap.FileHdr if start[:4] in _PCAP_MAGICS else pcap.LEFileHdr)(start)
    record_header = pcap.MAGIC_TO_PKT_HDR[int.from_bytes(start[:4])]
    per_second = 1e9 if header.magic == pcap.TCPDUMP_MAGIC_NANO else 1e6
    link_type = header.linktype & 0xFFFF  # The upper bits describe a frame check sequence.
    while stream.has_record():
        record = record_header(stream.take(record_header.__hdr_len__))
        yield Frame(record.tv_sec + record.tv_usec / per_second, link_type, stream.take(record.caplen))


def _pcapng(stream: _Stream, pcapng: Any) -> Iterator[Frame]:
    classes = {
        pcapng.PCAPNG_BT_IDB: {
            ">": pcapng.InterfaceDescriptionBlock,
            "<": pcapng.InterfaceDescriptionBlockLE,
        },
        pcapng.PCAPNG_BT_EPB: {">": pcapng.EnhancedPacketBlock, "<": pcapng.EnhancedPacketBlockLE},
        pcapng.PCAPNG_BT_PB: {">": pcapng.PacketBlock, "<": pcapng.PacketBlockLE},
    }
    order = "<"
    interfaces: list[tuple[int, int, int]] = []  # link type, clock units a second, offset in seconds
    while stream.has_record():
        data = stream.take(_LEAST_BLOCK_BYTES)
        if data[:4] == _PCAPNG_MAGIC:
            order, interfaces = _BYTE_ORDERS.get(data[8:], order), []
        kind, size = struct.unpack_from(order + "II", data)
        data += stream.take(size - _LEAST_BLOCK_BYTES)
        if data[-4:] != data[4:8]:
            raise stream.damaged("a block whose two lengths differ")
        if kind == pcapng.PCAPNG_BT_SPB:
            (original_bytes,) = struct.unpack_from(order + "I", data, 8)
            yield Frame(None, interfaces[0][0], data[12:-4][:original_bytes])
        elif kind == pcapng.PCAPNG_BT_IDB:
            block = classes[kind][order](data)
            options = {option.code: option.data for option in block.opts}
            exponent = options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\x06")[0]
            per_second = (2 if exponent & 0x80 else 10) ** (exponent & 0x7F)
            (offset,) = struct.unpack(order + "q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
            interfaces.append((block.linktype, per_second, offset))
        elif kind in classes:
            block = classes[kind][order](data)
            link_type, per_second, offset = interfaces[block.iface_id]
            yield Frame(offset + (block.ts_high << 32 | block.ts_low) / per_second, link_type, block.pkt_data)
