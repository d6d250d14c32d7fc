"""What two members say to find a direct path: notes over their encrypted connection, and probes on the path itself.

Each note is `p` and a MessagePack array:

- 1 Willing: A random key of 32 bytes. Once. The host sends it only to a peer that it has let in.
- 2 Offer: The attempt's number, from 1, and up to six addresses. After the other's Willing, and in answer to an Offer
  with a higher number.
- 3 Opened: The attempt's number. After the other's Offer, once each of its addresses has been sent two probes with a
  hop limit of 2.

- PROBE, 42 bytes: `0x83`, the sender's id (8), whether it is an answer (1), a rising number (8), a token (8), and 16
  bytes of HMAC-SHA256 of all that under the receiver's key.
- DIRECT: `0x84`, the sender's id, the transport's datagram. It is taken only from an address from which that member's
  probes have come.

A PROBE or DIRECT that fails a check is counted in `stats.drops` as `punch`, and any other packet of a relay as
`relay`.
"""

import hmac
import struct
from typing import Annotated, NamedTuple

import msgspec

from tickwire.base.decoding import Count, Decoder, Packed
from tickwire.relay.packets import MEMBER_BYTES, WireAddress

# Both are followed by the sender's id. After DIRECT comes the transport's datagram.
PROBE = b"\x83"
DIRECT = b"\x84"
PUNCH_NOTE = b"p"

KEY_BYTES = 32
TOKEN_BYTES = 8
# As a relay sees it in each family, and a few of its own networks'.
MAX_OFFERED_ADDRESSES = 6

_BODY = struct.Struct(f">c{MEMBER_BYTES}s?Q{TOKEN_BYTES}s")
_TAG_BYTES = 16


class Willing(Packed, frozen=True, tag=1):
    """Its sender has `punch=True`, and takes probes that are tagged with this key. It shows no address."""

    key: Annotated[bytes, msgspec.Meta(min_length=KEY_BYTES, max_length=KEY_BYTES)]


class Offer(Packed, frozen=True, tag=2):
    attempt: Count
    addresses: Annotated[tuple[WireAddress, ...], msgspec.Meta(max_length=MAX_OFFERED_ADDRESSES)]


class Opened(Packed, frozen=True, tag=3):
    """Its sender's router now expects the other's probes."""

    attempt: Count


Note = Willing | Offer | Opened

_read_note = Decoder[Note](Note)


def encode_note(note: Note) -> bytes:
    return PUNCH_NOTE + msgspec.msgpack.encode(note)


def decode_note(data: bytes) -> Note | None:
    return _read_note.or_none(data.removeprefix(PUNCH_NOTE)) if data.startswith(PUNCH_NOTE) else None


class Probe(NamedTuple):
    """An answer repeats the `token` of its question, which only that one address was sent."""

    sender: bytes
    is_answer: bool
    number: int
    token: bytes

    def encode(self, key: bytes) -> bytes:
        body = _BODY.pack(PROBE, *self)
        return body + _tag(key, body)

    @classmethod
    def decode(cls, datagram: bytes, key: bytes) -> "Probe | None":
        body, tag = datagram[: _BODY.size], datagram[_BODY.size :]
        return cls(*_BODY.unpack(body)[1:]) if hmac.compare_digest(tag, _tag(key, body)) else None


def _tag(key: bytes, body: bytes) -> bytes:
    return hmac.digest(key, body, "sha256")[:_TAG_BYTES]
