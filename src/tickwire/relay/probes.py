"""What two members say to find a direct path: notes over their encrypted connection, and probes on the path itself."""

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
