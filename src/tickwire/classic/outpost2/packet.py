"""The 14-byte header and its checksum.

u32 source id | u32 destination id | u8 payload size | u8 type | u32 checksum | payload
"""

import struct
from dataclasses import dataclass

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.classic._layout import BYTE, DWORD, write_field

HEADER_BYTES = 14
# The header gives the size in one byte.
MAX_PAYLOAD_BYTES = 255
CONTROL_TYPE = 1

_HEADER = struct.Struct("<IIBBI")
_KEY = 0xFDE24ACB


class PacketChecksumError(FormatError):
    """A datagram was damaged on its way, or is not from Outpost 2."""


@dataclass(frozen=True)
class Packet:
    """A `payload` from the net id `source` to the net id `destination`, which is 0 for everybody.

    The low three bits of an id are the player's slot. `type` is 1 for protocol control.
    """

    source: int
    destination: int
    type: int
    payload: bytes

    @property
    def is_control(self) -> bool:
        """True for protocol control, type 1. Every other type is for the game engine."""
        return self.type == CONTROL_TYPE

    @property
    def checksum(self) -> int:
        """The checksum that belongs in its header."""
        header_sum = self.source + self.destination + len(self.payload) + (self.type << 8)
        return ((header_sum ^ _KEY) + payload_checksum(self.payload)) & 0xFFFFFFFF


def slot_of(net_id: int) -> int:
    return net_id & 7


def payload_checksum(data: bytes) -> int:
    total = sum(int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4))
    return (total ^ _KEY if len(data) % 4 else total) & 0xFFFFFFFF


def verify_checksum(stated: int, actual: int, offset: int) -> None:
    if stated != actual:
        raise PacketChecksumError(
            f"datagram, offset {offset}: bad checksum, {stated:08X} stated, {actual:08X} computed"
        )


def encode_packet(packet: Packet) -> bytes:
    """The datagram of `packet`: its header, then its payload."""
    if len(packet.payload) > MAX_PAYLOAD_BYTES:
        raise ArgumentError(f"a payload takes at most {MAX_PAYLOAD_BYTES} bytes, not {len(packet.payload)}")
    ids = write_field(packet, "source", DWORD) + write_field(packet, "destination", DWORD)
    size_and_type = BYTE.write(len(packet.payload)) + write_field(packet, "type", BYTE)
    return ids + size_and_type + DWORD.write(packet.checksum) + packet.payload


def decode_packet(datagram: bytes) -> Packet:
    """The packet in `datagram`. Raises FormatError if it is damaged or cut short.

    Bytes past the stated size are ignored, as the game ignores them.
    """
    if len(datagram) < HEADER_BYTES:
        raise FormatError(
            f"datagram, offset {len(datagram)}: cut short inside the {HEADER_BYTES}-byte header"
        )
    source, destination, size, packet_type, checksum = _HEADER.unpack_from(datagram)
    payload = bytes(datagram[HEADER_BYTES : HEADER_BYTES + size])
    if len(payload) < size:
        raise FormatError(f"datagram, offset 8: the size field says {size} bytes, but {len(payload)} follow")
    packet = Packet(source, destination, packet_type, payload)
    verify_checksum(checksum, packet.checksum, offset=10)
    return packet
