"""What a relay and its members say to each other.

Every packet begins with a byte of 0x80 or more, which no packet of the transport does, so both can share a
socket. DATA is that byte, a member's id and the transport's ciphertext: the id is the receiver's on the way
to the relay and the sender's on the way from it. The others are the structs below, as MessagePack arrays.
Each carries the member's nonce, so someone who cannot see the traffic cannot forge one.
"""

import hashlib
import hmac
from enum import IntEnum
from functools import lru_cache
from typing import Annotated

import msgspec
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from tickwire.base.decoding import Decoder

VERSION = 1

FIRST_BYTE = 0x80
DATA = b"\x80"
CONTROL = b"\x81"
ROOM_BYTES = 16
MEMBER_BYTES = 8
NONCE_BYTES = 8
RELAY_ID_BYTES = 8
DATA_HEADER_BYTES = len(DATA) + MEMBER_BYTES

# What fits every path on the internet. The transport leaves room in it for the header of DATA.
MAX_DATAGRAM_BYTES = 1200
# A ping is padded to this, so that no answer to an unproven address is larger than its request.
PING_BYTES = 64
# Leave and a stop notice are not acknowledged. If all copies are lost, the other side notices the silence.
CLOSE_COPIES = 3
# Other relays of the fleet that one answer names.
MAX_REFERRALS = 4
# Any member can say that it hosts, so an answer names this many besides the last that did.
MAX_EARLIER_HOSTS = 3
# As long as 128 random bits in hexadecimal. A shorter token may be a word, and is stretched.
LONG_TOKEN_CHARS = 32

_Bytes8 = Annotated[bytes, msgspec.Meta(min_length=8, max_length=8)]
_Host = Annotated[str, msgspec.Meta(max_length=45, pattern=r"\A[0-9a-f.:]+\Z")]
_Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]


class Reason(IntEnum):
    version = 1
    token = 2
    rooms = 3
    peers = 4
    stopping = 5
    network = 6


class _Control(msgspec.Struct, array_like=True):
    nonce: _Bytes8


class Ping(_Control, tag=1):
    """Answered with Welcome if the sender is a member at that address, and otherwise with Challenge."""

    version: int
    hosting: bool
    padding: bytes = bytes(PING_BYTES)


class Challenge(_Control, tag=2):
    """`relay` is the same at all the addresses of one relay process."""

    cookie: Annotated[bytes, msgspec.Meta(max_length=32)]
    relay: _Bytes8


class Join(_Control, tag=3):
    """Enters a room, and opens it if need be. The signature makes the id the member's own on any relay."""

    hosting: bool
    cookie: bytes
    room: Annotated[bytes, msgspec.Meta(min_length=ROOM_BYTES, max_length=ROOM_BYTES)]
    grant: bytes
    key: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    signature: bytes = b""

    def signed_part(self) -> bytes:
        return b"tickwire relay join" + self.nonce + self.room + self.cookie


class Welcome(_Control, tag=4):
    """`host` is the member that last said that it hosts, if any, and `earlier_hosts` are others that have."""

    host: _Bytes8 | None
    referrals: Annotated[tuple[tuple[_Host, _Port], ...], msgspec.Meta(max_length=MAX_REFERRALS)]
    earlier_hosts: Annotated[tuple[_Bytes8, ...], msgspec.Meta(max_length=MAX_EARLIER_HOSTS)] = ()


class Refusal(_Control, tag=5):
    reason: Reason


class Leave(_Control, tag=6):
    pass


Control = Ping | Challenge | Join | Welcome | Refusal | Leave

_DECODER = Decoder[Control](Control)


def encode(packet: Control) -> bytes:
    return CONTROL + msgspec.msgpack.encode(packet)


def decode(datagram: bytes) -> Control | None:
    """None for anything but a well-formed control packet."""
    return _DECODER.or_none(datagram[len(CONTROL) :]) if datagram.startswith(CONTROL) else None


def member_id(public_key: bytes) -> bytes:
    return hashlib.sha256(public_key).digest()[:MEMBER_BYTES]


def grant_for(token: str, room: bytes) -> bytes:
    """Opens this one room. Guests get it in the invite, and the relay's access token stays with the host."""
    return hmac.digest(_grant_key(token), b"tickwire relay room" + room, "sha256")[:8]


@lru_cache(maxsize=16)
def _grant_key(token: str) -> bytes:
    """Whoever sees a grant can test guesses at the token, so each guess at a short one must cost a scrypt.

    The salt is fixed, since one for each room would let any stranger make the relay run scrypt.
    """
    typed = token.encode(errors="surrogatepass")
    if not 0 < len(token) < LONG_TOKEN_CHARS:
        return typed
    return Scrypt(salt=b"tickwire relay token", length=32, n=2**14, r=8, p=1).derive(typed)


def room_label(room: bytes) -> str:
    """For logs and the directory. The id itself would let their readers in."""
    return hashlib.sha256(room).hexdigest()[:16]
