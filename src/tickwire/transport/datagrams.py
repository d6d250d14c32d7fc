"""The two kinds of datagram: handshake packets in the clear, and encrypted packets."""

import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

Address = tuple[str, int]
Outbox = list[tuple[bytes, Address]]
# Ends the made-up name of a machine that is reached through a relay. No real machine has such a name.
RELAYED_SUFFIX = ".relay.invalid"
# The address of a connection that has none yet.
NOWHERE = ("", 0)

WIRE_VERSION = 2

# 1,200 bytes cross practically every path, and a relay adds up to 32.
MAX_DATAGRAM_BYTES = 1168
TAG_BYTES = 16

# Bits: 0, 1, size (11), connection id (19), sequence number (16).
ENCRYPTED_HEADER = struct.Struct(">IH")
ENCRYPTED_MARK = 1 << 30
ID_BITS = 19
ID_MASK = (1 << ID_BITS) - 1
ENCRYPTED_OVERHEAD_BYTES = ENCRYPTED_HEADER.size + TAG_BYTES
MAX_PAYLOAD_BYTES = MAX_DATAGRAM_BYTES - ENCRYPTED_OVERHEAD_BYTES

_HANDSHAKE_HEADER = struct.Struct(">BBHIIHH")
_CRC_BYTES = 4
_CRC_SEED = zlib.crc32(b"tickwire")
MIN_DATAGRAM_BYTES = _HANDSHAKE_HEADER.size + _CRC_BYTES

# A RESET quotes so many bytes from the end of the packet that it answers.
QUOTED_BYTES = 4

# Stamps are not authenticated, so they can suggest no longer a round trip than this.
MAX_SEED_RTT_SECONDS = 2.0


class DropError(Exception):
    """A datagram failed a check. `reason` names the counter."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Kind(IntEnum):
    HELLO = 1
    COOKIE = 2
    WELCOME = 3
    FINISH = 4
    VERSION = 5
    RESET = 6


_BODY_BYTES: dict[int, int] = {
    Kind.HELLO: 52,
    Kind.COOKIE: 16,
    Kind.WELCOME: 100,
    Kind.FINISH: 64,
    Kind.RESET: 0,
}


class Handshake(NamedTuple):
    """A handshake packet. Its header and CRC stay the same in every wire version."""

    kind: int
    to_id: int
    from_id: int
    body: bytes = b""
    stamp_ms: int = 0
    echo_ms: int = 0
    version: int = WIRE_VERSION

    def encode(self) -> bytes:
        size = MIN_DATAGRAM_BYTES + len(self.body)
        header = (self.kind, self.version, size, self.to_id, self.from_id, self.stamp_ms, self.echo_ms)
        packet = _HANDSHAKE_HEADER.pack(*header) + self.body
        return packet + _crc(packet)

    @classmethod
    def decode(cls, datagram: bytes) -> "Handshake":
        kind, version, size, to_id, from_id, stamp_ms, echo_ms = _HANDSHAKE_HEADER.unpack_from(datagram)
        if size != len(datagram):
            raise DropError("size")
        if _crc(datagram[:-_CRC_BYTES]) != datagram[-_CRC_BYTES:]:
            raise DropError("integrity")
        body = datagram[_HANDSHAKE_HEADER.size : -_CRC_BYTES]
        if version == WIRE_VERSION and _BODY_BYTES.get(kind) != len(body):
            raise DropError("handshake")
        return cls(kind, to_id, from_id, body, stamp_ms, echo_ms, version)

    def round_trip(self, now: float) -> float:
        return min((stamp(now) - self.echo_ms) % 0x10000 / 1000, MAX_SEED_RTT_SECONDS)


def is_relayed(address: Address | None) -> bool:
    return address is not None and address[0].endswith(RELAYED_SUFFIX)


def stamp(now: float) -> int:
    return int(now * 1000) % 0x10000


def prologue(dialler_id: int) -> bytes:
    return b"tickwire" + struct.pack(">BI", WIRE_VERSION, dialler_id)


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data, _CRC_SEED).to_bytes(_CRC_BYTES)
