"""What a relay and its members say to each other.

Every packet begins with a byte of 0x80 or more, which no packet of the transport does, so both can share a
socket. DATA is that byte, a member's id and the transport's ciphertext: the id is the receiver's on the way
to the relay and the sender's on the way from it. The others are the structs below, as MessagePack arrays.
Each carries the member's nonce, so someone who cannot see the traffic cannot forge one. Each ends in a CRC-32,
since a refusal or a code with one wrong bit would be believed.

Whoever sees a grant can test guesses at the token. So a token of fewer than 32 characters first goes through scrypt,
once in each process, which makes each guess slow. A common word can still be found that way, and a long random token
cannot.

Room ids and grants cross the network in the clear. Someone on the path can use them to enter the room and use up its
rate limit, or can forge the relay's answers; it gains no access to the match. Four members of a room who say that they
host, from four addresses or from the host's own, can hide a new host from an old invite. The new host's own invite
still works. Anyone whom a relay serves can enter the room of a listed match, and can list a match under any name. A
member of that room can take over its listing while the match has none.

Rooms on demand take five of them. A worker repeats a Report, which the relay answers with Enlisted. A player sends
Seek, the relay passes it to one worker as an Order, the worker's next Report has the answer, and the player gets
that as Placed.
"""

import hashlib
import hmac
import zlib
from enum import IntEnum
from functools import lru_cache
from typing import Annotated

import msgspec
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from tickwire.base.decoding import Count, Decoder, Packed
from tickwire.lobby.public_listing import TOPIC_BYTES
from tickwire.lobby.reservations import CLAIM_BYTES
from tickwire.lobby.short_codes import HANDLE_BYTES

VERSION = 1

FIRST_BYTE = 0x80
DATA = b"\x80"
CONTROL = b"\x81"
ROOM_BYTES = 16
MEMBER_BYTES = 8
NONCE_BYTES = 8
RELAY_ID_BYTES = 8
OWNER_BYTES = 16
SEALED_BYTES = 48
CURSOR_BYTES = 8
CHECKSUM_BYTES = 4
DATA_HEADER_BYTES = len(DATA) + MEMBER_BYTES

# What fits every path on the internet. The transport leaves room in it for the header of DATA.
MAX_DATAGRAM_BYTES = 1200
# A ping is padded to this, so that no answer to an unproven address is larger than its request.
PING_BYTES = 64
# The same for the two questions, whose answers are longer. A page leaves room for its own header.
FIND_BYTES = 512
BROWSE_BYTES = 1120
PAGE_PLACES_BYTES = BROWSE_BYTES - 48
# Relays of a fleet that the answer for one code names.
MAX_FOUND_PLACES = 3
# Enough for the longest name.
MAX_LISTING_BYTES = 256
# Leave and a stop notice are not acknowledged. If all copies are lost, the other side notices the silence.
CLOSE_COPIES = 3
# Other relays of the fleet that one answer names.
MAX_REFERRALS = 4
# Any member can say that it hosts, so an answer names this many besides the last that did.
MAX_EARLIER_HOSTS = 3
# The latest of those that a room has lost.
MAX_GONE_HOSTS = 4
# As long as 128 random bits in hexadecimal. A shorter token may be a word, and is stretched.
LONG_TOKEN_CHARS = 32
# A room's options, encoded. They share a datagram with the rest of a Seek or an Order.
MAX_ROOM_OPTIONS_BYTES = 1000
# These two fill a Report. A worker with free seats under more kinds of options names those that need fewest players.
MAX_VACANCIES = 48
MAX_ANSWERS = 4
# A worker, or the host of one of its rooms, that is silent for this long is taken for dead.
WORKER_SILENCE_SECONDS = 3.0

_Bytes8 = Annotated[bytes, msgspec.Meta(min_length=8, max_length=8)]
_Host = Annotated[str, msgspec.Meta(max_length=45, pattern=r"\A[0-9a-f.:]+\Z")]
_Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]
WireAddress = tuple[_Host, _Port]
_Room = Annotated[bytes, msgspec.Meta(min_length=ROOM_BYTES, max_length=ROOM_BYTES)]
_Handle = Annotated[bytes, msgspec.Meta(min_length=HANDLE_BYTES, max_length=HANDLE_BYTES)]
_Topic = Annotated[bytes, msgspec.Meta(min_length=TOPIC_BYTES, max_length=TOPIC_BYTES)]
_Cursor = Annotated[bytes, msgspec.Meta(max_length=CURSOR_BYTES)]
_Body = Annotated[bytes, msgspec.Meta(max_length=MAX_LISTING_BYTES)]
_Claim = Annotated[bytes, msgspec.Meta(min_length=CLAIM_BYTES, max_length=CLAIM_BYTES)]
_Options = Annotated[bytes, msgspec.Meta(max_length=MAX_ROOM_OPTIONS_BYTES)]
_Number = Annotated[int, msgspec.Meta(ge=0, le=0xFFFF)]


class Reason(IntEnum):
    version = 1
    token = 2
    rooms = 3
    peers = 4
    stopping = 5
    network = 6
    worker_token = 7
    no_workers = 8
    workers = 9


class Outcome(IntEnum):
    """Of a Seek. `elsewhere` names another relay, and `failed` means that the game raised as the room opened."""

    placed = 1
    elsewhere = 2
    no_worker = 3
    version = 4
    full = 5
    address_limit = 6
    options = 7
    failed = 8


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
    """Enters a room, and opens it if need be. The signature makes the id the member's own on any relay.

    A member that `is_watched` asks to be reported as gone after `WORKER_SILENCE_SECONDS`.
    """

    hosting: bool
    cookie: bytes
    room: _Room
    grant: bytes
    key: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    signature: bytes = b""
    is_watched: bool = False

    def signed_part(self) -> bytes:
        return b"tickwire relay join" + self.nonce + self.room + self.cookie


class Welcome(_Control, tag=4):
    """`host` is the member that last said that it hosts, if any, and `earlier_hosts` are others that have.

    `seen` is the address from which the relay hears this member. Hosts that are `gone` have been restarted, or
    were watched and fell silent.
    """

    host: _Bytes8 | None
    referrals: Annotated[tuple[WireAddress, ...], msgspec.Meta(max_length=MAX_REFERRALS)]
    earlier_hosts: Annotated[tuple[_Bytes8, ...], msgspec.Meta(max_length=MAX_EARLIER_HOSTS)] = ()
    seen: WireAddress | None = None
    gone: Annotated[tuple[_Bytes8, ...], msgspec.Meta(max_length=MAX_GONE_HOSTS)] = ()


class Refusal(_Control, tag=5):
    reason: Reason


class Leave(_Control, tag=6):
    pass


class Post(_Control, tag=7):
    """A host files its `sealed` invite under a code's `handle`, and its `listing`, if any, under a game's `topic`.

    Only one who gives the same `owner` can file under that handle again.
    """

    handle: _Handle
    owner: Annotated[bytes, msgspec.Meta(min_length=OWNER_BYTES, max_length=OWNER_BYTES)]
    sealed: Annotated[bytes, msgspec.Meta(min_length=SEALED_BYTES, max_length=SEALED_BYTES)]
    topic: _Topic
    listing: _Body


class Posted(_Control, tag=8):
    """The handle `is_taken` if it is another match's."""

    handle: _Handle
    is_taken: bool


class Query(_Control):
    """From an address that need not be a member's. Without a good `cookie` it is answered with Challenge."""

    version: int
    cookie: bytes


class Find(Query, tag=9):
    handle: _Handle
    padding: bytes = bytes(FIND_BYTES)


class Place(Packed, frozen=True):
    """Where a match is. `relay` is None for the one that answers. `body` is the sealed invite or the listing."""

    room: _Room
    host: _Bytes8
    grant: _Bytes8
    relay: WireAddress | None
    body: _Body


class Found(_Control, tag=10):
    """No places means that the code is unknown, or with `is_limited` that it was not looked up.

    With `is_early`, the relay has only just started, and the host may not yet have posted its code again.
    """

    places: Annotated[tuple[Place, ...], msgspec.Meta(max_length=MAX_FOUND_PLACES)]
    is_limited: bool = False
    is_early: bool = False


class Browse(Query, tag=11):
    topic: _Topic
    after: _Cursor
    padding: bytes = bytes(BROWSE_BYTES)


class Page(_Control, tag=12):
    """`next` is the `after` of the following page, or None on the last."""

    after: _Cursor
    places: tuple[Place, ...]
    next: _Cursor | None


class Seek(Query, tag=13):
    """Asks for a seat under the `claim`, on a worker that runs this `program` of the `game`.

    Both are digests, as is the `kind`, which is the same for equal `options` and None for a private room. A player
    who `was_referred` by another relay is not sent on again.
    """

    claim: _Claim
    game: _Bytes8
    program: _Bytes8
    kind: _Bytes8 | None
    options: _Options
    was_referred: bool = False


class Order(_Control, tag=14):
    """`origin` stands for the player's IP address, and is None for one that is not global."""

    claim: _Claim
    is_private: bool
    options: _Options
    origin: _Bytes8 | None


class Answer(Packed, frozen=True):
    """To an Order. With `placed` it has the room, its host's id and the fingerprint of that host's key."""

    claim: _Claim
    outcome: Outcome
    room: tuple[_Room, _Bytes8, Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]] | None = None


class Load(Packed, frozen=True):
    """What a worker runs and how full it is. `vacancies` has the free seats of its open rooms, by their kind."""

    program: _Bytes8
    rooms: _Number
    max_rooms: _Number
    room_seats: Annotated[int, msgspec.Meta(ge=1, le=0xFFFF)]
    is_overloaded: bool
    vacancies: Annotated[dict[_Bytes8, _Number], msgspec.Meta(max_length=MAX_VACANCIES)]


class Report(Query, tag=15):
    """From a worker. `proof` covers all the rest, and `sequence` rises, so that none can be changed or replayed."""

    worker: _Bytes8
    sequence: Count
    game: _Bytes8
    load: Load
    answers: Annotated[tuple[Answer, ...], msgspec.Meta(max_length=MAX_ANSWERS)]
    proof: bytes = b""

    def proof_under(self, token: str) -> bytes:
        signed = b"tickwire relay worker" + encode(msgspec.structs.replace(self, proof=b""))
        return hmac.digest(_grant_key(token), signed, "sha256")[:16]


class Enlisted(_Control, tag=16):
    """`standbys` are the relays of the fleet to which the worker should turn if this one dies."""

    standbys: Annotated[tuple[WireAddress, ...], msgspec.Meta(max_length=MAX_REFERRALS)]


class Placed(_Control, tag=17):
    """With `placed`, the body of `place` is the host's fingerprint. With `elsewhere`, ask the `relay`."""

    outcome: Outcome
    place: Place | None = None
    relay: WireAddress | None = None


Control = (
    (Ping | Challenge | Join | Welcome | Refusal | Leave)
    | (Post | Posted | Find | Found | Browse | Page)
    | (Seek | Order | Report | Enlisted | Placed)
)

_DECODER = Decoder[Control](Control)


def encode(packet: Control) -> bytes:
    return with_checksum(CONTROL + msgspec.msgpack.encode(packet))


def decode(datagram: bytes) -> Control | None:
    """None for anything but a well-formed control packet."""
    body = datagram[:-CHECKSUM_BYTES]
    is_whole = body.startswith(CONTROL) and with_checksum(body) == datagram
    return _DECODER.or_none(body[len(CONTROL) :]) if is_whole else None


def with_checksum(body: bytes) -> bytes:
    return body + zlib.crc32(body).to_bytes(CHECKSUM_BYTES)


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
