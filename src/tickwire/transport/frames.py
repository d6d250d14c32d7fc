"""The frames inside an encrypted packet."""

import struct
from typing import Final

PING: Final = 0
ORDERED: Final = 1
BULK: Final = 2
UNRELIABLE: Final = 3
FRAGMENT: Final = 4
CLOSE: Final = 5
CHALLENGE: Final = 6
RESPONSE: Final = 7

# Bits: 0, kind (4), length of the body (11).
HEADER_BYTES: Final = 2
LENGTH_BITS: Final = 11

# The body of an ORDERED or BULK frame starts with the low bits of its place in the stream.
OFFSET_BYTES: Final = 3
OFFSET_MASK: Final = (1 << 8 * OFFSET_BYTES) - 1

# An acknowledgement may open the payload. Bits: 1, bytes of bitmap (7), newest packet (16), delay (8).
ACK_HEADER = struct.Struct(">BHB")
ACK_MARK: Final = 0x80
MAX_BITMAP_BYTES: Final = 0x7F
ACK_DELAY_UNIT_SECONDS: Final = 0.002
MAX_ACK_DELAY_UNITS: Final = 0xFF


def frame(kind: int, body: bytes = b"") -> bytes:
    return (kind << LENGTH_BITS | len(body)).to_bytes(HEADER_BYTES) + body
